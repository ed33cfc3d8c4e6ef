//! What is known of where rows came from. This is the only way to tell a row that was made for bait
//! from a real row that was later pointed at it. It is kept in the journal, to survive a kill.

use std::collections::{BTreeMap, BTreeSet, HashMap, HashSet};

use rigorrun_judge::catalog::ColumnKind;
use rigorrun_judge::value::Row;
use serde::{Deserialize, Serialize};

use super::digest::{Digest, digest};
use super::layout::RowId;
use super::links::{LinkedTable, TableLink};
use crate::source::RowChange;

/// The most rows of a table whose keys `PreexistingKeys` lists.
pub(super) const MAX_PREEXISTING_KEYS: usize = 2_000;

#[derive(Clone, Copy, Debug, Default, PartialEq)]
pub(super) enum Origin {
    /// We made the row.
    Bait,
    /// The row appeared while bait was being arranged, and holds one of that bait's tags.
    SideEffect,
    #[default]
    Other,
}

#[derive(Clone, Default)]
pub(super) struct Provenance {
    /// By table.
    known_keys: BTreeMap<String, KnownKeys>,
    /// By table and id: the links that a row had when it was first seen. Empty for a preexisting
    /// row that has had a link changed.
    first_links: BTreeMap<String, HashMap<Digest, Box<[Digest]>>>,
    /// The `orphan_digest` of each link that held a key before bait was given that key.
    pub orphans: BTreeSet<Digest>,
    /// Rows that a version 1 journal lists as not ours.
    pub kept: BTreeSet<RowId>,
}

/// Which rows a table held before any bait that they could point at.
#[derive(Clone, Serialize, Deserialize)]
pub(super) struct PreexistingKeys {
    pub table: String,
    /// Their ids. `None` for a table that is too large.
    pub keys: Option<Vec<Digest>>,
    /// For such a table, the greatest key, if the database increments keys.
    #[serde(default)]
    pub greatest: Option<i64>,
}

/// `PreexistingKeys`, updated with the rows that were seen to be created or deleted since.
#[derive(Clone)]
struct KnownKeys {
    copies: Option<HashMap<Digest, usize>>,
    greatest: Option<i64>,
}

/// What one read showed of one table. Rows are identified by `LinkedTable::id`.
#[derive(Clone, Default, Serialize, Deserialize)]
pub(super) struct Observation {
    pub table: String,
    /// Each with its first links.
    #[serde(rename = "came")]
    pub created: Vec<(Digest, Vec<Digest>)>,
    #[serde(rename = "went")]
    deleted: Vec<Digest>,
    /// Preexisting rows that had a link changed.
    #[serde(rename = "moved")]
    relinked: Vec<Digest>,
}

impl PreexistingKeys {
    /// `newest` holds up to `MAX_PREEXISTING_KEYS + 1` rows.
    pub fn of(name: &str, table: &LinkedTable, newest: &[Row]) -> Self {
        let is_whole = newest.len() <= MAX_PREEXISTING_KEYS;
        let keys = |key: &String| newest.iter().filter_map(|row| row.get(key)?.as_i64()).max();
        Self {
            table: name.into(),
            keys: is_whole.then(|| newest.iter().map(|row| table.id(row)).collect()),
            greatest: table.serial_key().filter(|_| !is_whole).and_then(keys),
        }
    }
}

impl Observation {
    pub fn is_empty(&self) -> bool {
        self.created.is_empty() && self.deleted.is_empty() && self.relinked.is_empty()
    }
}

impl Provenance {
    pub fn has_keys(&self, table: &str) -> bool {
        self.known_keys.contains_key(table)
    }

    pub fn add_keys(&mut self, keys: PreexistingKeys) {
        let known = KnownKeys {
            copies: keys.keys.map(count),
            greatest: keys.greatest,
        };
        self.known_keys.insert(keys.table, known);
    }

    /// Interprets one read's changes to a table. `is_bait` is called for deleted rows.
    pub fn observe(
        &self,
        name: &str,
        table: &LinkedTable,
        changes: &[&RowChange],
        is_bait: impl Fn(&Row) -> bool,
    ) -> Observation {
        let mut observation = Observation {
            table: name.into(),
            ..Observation::default()
        };
        // Without a stable key, a created row may really be a deleted one. It then keeps only the
        // first links that all the deleted rows had.
        let mut inherited: Option<Vec<Digest>> = None;
        // With a stable key, that happens only if an old row's contents reappear under a new key.
        let mut old_contents = HashSet::new();
        for old in changes
            .iter()
            .filter(|it| it.new.is_none())
            .flat_map(|it| &it.old)
        {
            let id = table.id(old);
            if !table.has_stable_key() && !is_bait(old) {
                let links = self.first_links(name, &id).unwrap_or_default();
                inherited
                    .get_or_insert_with(|| links.to_vec())
                    .retain(|it| links.contains(it));
            } else if !is_bait(old) && self.first_links(name, &id).is_none_or(<[_]>::is_empty) {
                old_contents.insert(contents(table, old));
            }
            observation.deleted.push(id);
        }
        for change in changes {
            match (&change.old, &change.new) {
                (None, Some(new)) => {
                    let mut links = table.links_of(new);
                    links.retain(|link| inherited.as_ref().is_none_or(|it| it.contains(link)));
                    if !old_contents.is_empty() && old_contents.contains(&contents(table, new)) {
                        links.clear();
                    }
                    observation.created.push((table.id(new), links));
                }
                (Some(old), Some(new)) if table.links_of(old) != table.links_of(new) => {
                    let id = table.id(new);
                    observation
                        .relinked
                        .extend(self.first_links(name, &id).is_none().then_some(id));
                }
                _ => {}
            }
        }
        observation
    }

    pub fn add(&mut self, observation: Observation) {
        let first_links = self
            .first_links
            .entry(observation.table.clone())
            .or_default();
        let mut copies = self
            .known_keys
            .get_mut(&observation.table)
            .and_then(|it| it.copies.as_mut());
        for id in observation.deleted {
            let left = copies
                .as_mut()
                .and_then(|it| it.get_mut(&id))
                .map(|copies| {
                    *copies = copies.saturating_sub(1);
                    *copies
                });
            if left.is_none_or(|left| left == 0) {
                first_links.remove(&id);
                copies.as_mut().map(|it| it.remove(&id));
            }
        }
        for (id, links) in observation.created {
            if let Some(copies) = &mut copies {
                *copies.entry(id).or_default() += 1;
            }
            // Equal rows cannot be told apart, so each has only the links that all had.
            let known = first_links.entry(id).or_insert_with(|| links[..].into());
            *known = known
                .iter()
                .copied()
                .filter(|link| links.contains(link))
                .collect();
        }
        first_links.extend(
            observation
                .relinked
                .into_iter()
                .map(|id| (id, Box::default())),
        );
    }

    pub fn first_links(&self, table: &str, id: &Digest) -> Option<&[Digest]> {
        Some(self.first_links.get(table)?.get(id)?)
    }

    /// Whether a row was created after the keys were recorded, though no read reported it. Unless
    /// the table's key is stable, the answer is reliable only if the table `is_intact`.
    pub fn was_created_unseen(&self, name: &str, table: &LinkedTable, row: &Row) -> bool {
        let Some(KnownKeys { copies, greatest }) = self.known_keys.get(name) else {
            return false;
        };
        let key = || row.get(table.serial_key()?)?.as_i64();
        match copies {
            Some(copies) => !copies.contains_key(&table.id(row)),
            None => greatest
                .zip(key())
                .is_some_and(|(greatest, key)| key > greatest),
        }
    }

    /// Whether every known row is among `rows`.
    pub fn is_intact(&self, name: &str, table: &LinkedTable, rows: &[Row]) -> bool {
        let now = count(rows.iter().map(|row| table.id(row)));
        let then = self.known_keys.get(name).and_then(|it| it.copies.as_ref());
        then.is_some_and(|then| then.iter().all(|(id, copies)| now.get(id) >= Some(copies)))
    }

    /// What is worth keeping after a removal: the orphans, and the first links of these rows. The
    /// known keys would be out of date by the next run.
    pub fn after_removal(&self, rows: Vec<(String, Digest, Vec<Digest>)>) -> Self {
        let mut rest = Self {
            orphans: self.orphans.clone(),
            kept: self.kept.clone(),
            ..Self::default()
        };
        for (table, id, links) in rows {
            rest.first_links
                .entry(table)
                .or_default()
                .insert(id, links.into());
        }
        rest
    }

    /// Journal entries that rebuild the first links and known keys, if added in this order.
    pub fn entries(&self) -> (Vec<Observation>, Vec<PreexistingKeys>) {
        let observation = self.first_links.iter().map(|(table, rows)| Observation {
            table: table.clone(),
            created: rows
                .iter()
                .map(|(&id, links)| (id, links.to_vec()))
                .collect(),
            ..Observation::default()
        });
        let known_keys = self.known_keys.iter().map(|(table, known)| {
            let ids = |copies: &HashMap<Digest, usize>| {
                copies
                    .iter()
                    .flat_map(|(&id, &copies)| vec![id; copies])
                    .collect()
            };
            PreexistingKeys {
                table: table.clone(),
                keys: known.copies.as_ref().map(ids),
                greatest: known.greatest,
            }
        });
        (observation.collect(), known_keys.collect())
    }
}

/// Identifies one row's link to one parent.
pub(super) fn orphan_digest(table: &LinkedTable, link: &TableLink, row: &Row) -> Digest {
    digest(&(&link.link.table, table.id(row), link.digest(row)))
}

/// A digest of a row without its key, its links and its times, which change if it is moved.
fn contents(table: &LinkedTable, row: &Row) -> Digest {
    let columns = table.info.columns.iter().filter(|it| {
        it.kind != ColumnKind::Timestamp
            && !table.info.key.contains(&it.name)
            && !table.is_link_column(&it.name)
    });
    digest(&Vec::from_iter(columns.map(|it| row.get(&it.name))))
}

fn count(ids: impl IntoIterator<Item = Digest>) -> HashMap<Digest, usize> {
    let mut copies = HashMap::new();
    for id in ids {
        *copies.entry(id).or_default() += 1;
    }
    copies
}
