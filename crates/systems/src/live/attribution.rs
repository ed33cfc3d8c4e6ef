//! Decides which attempt a changed row belongs to. It does no I/O.
//!
//! Attempts are identified by their position in the run.

use std::collections::{BTreeMap, HashMap, HashSet};
use std::fmt;
use std::hash::{BuildHasher, Hash};

use rigorrun_judge::schema::{Schema, tuple_text, values_at};
use rigorrun_judge::value::{Row, row_text};
use serde_json::Value;

use super::tags::words;
use super::windows::{Candidates, Windows};
use crate::source::RowChange;

/// A word of a code identifies it alone from this length on.
const MIN_LONE_WORD: usize = 8;

#[derive(Debug, PartialEq)]
pub(super) struct Attribution {
    /// Several only for `Reason::Several` and `Reason::Stray`. Never empty.
    pub attempts: Vec<usize>,
    pub reason: Reason,
    /// The row is some attempt's, or links to one that is.
    pub is_on_bait: bool,
    /// That row is a decoy of the attempt.
    pub is_decoy: bool,
}

#[derive(Clone, Copy, PartialEq)]
pub(super) struct RowOwner {
    pub attempt: usize,
    pub is_decoy: bool,
}

#[derive(Debug, PartialEq)]
pub(super) enum Reason {
    /// The row is the attempt's bait, or was created for that bait.
    OwnRow,
    /// The row links to one of the attempt's rows in this table.
    LinksTo(String),
    /// The change wrote, or deleted, an id that was generated for the attempt.
    GeneratedId,
    /// The source says that the change was made during the attempt.
    Dated,
    /// The change mentions no attempt, and only this one can be at work.
    Unnamed,
    /// The change mentions several open attempts.
    Several,
    /// The change mentions no attempt, and several can be at work.
    Stray,
}

impl fmt::Display for Reason {
    fn fmt(&self, f: &mut fmt::Formatter) -> fmt::Result {
        match self {
            Self::OwnRow => f.write_str("it is one of that attempt's rows"),
            Self::LinksTo(table) => write!(f, "it links to that attempt's row in `{table}`"),
            Self::GeneratedId => f.write_str("it holds a value generated for that attempt"),
            Self::Dated => f.write_str("it was made during that attempt"),
            Self::Unnamed => f.write_str("it mentions no attempt, and that is the latest"),
            Self::Several => f.write_str("it mentions each of them"),
            Self::Stray => {
                f.write_str("it mentions no attempt, and may be the work of any of them")
            }
        }
    }
}

/// A change belongs to the open attempts that it mentions, or else to the latest that it mentions.
/// If it mentions none, it belongs to the attempt `during` which its source says that it was made, or
/// else to the `candidates`.
pub(super) fn attribute(
    schema: &Schema,
    index: &AttemptIndex,
    change: &RowChange,
    during: Option<usize>,
    windows: &Windows,
    candidates: &Candidates,
) -> Attribution {
    index
        .mentioned_by(schema, change, windows)
        .unwrap_or_else(|| {
            let (attempts, reason) = match during {
                Some(during) => (vec![during], Reason::Dated),
                None if candidates.is_certain => (candidates.attempts.clone(), Reason::Unnamed),
                None => (candidates.attempts.clone(), Reason::Stray),
            };
            Attribution {
                attempts,
                reason,
                is_on_bait: false,
                is_decoy: false,
            }
        })
}

/// The ids and rows by which a change can mention an attempt.
#[derive(Default)]
pub(super) struct AttemptIndex {
    /// Both are keyed by hash to save memory, since a long run keeps every id and row.
    ids: HashMap<u64, usize>,
    rows: HashMap<u64, RowOwner>,
    /// Those of `rows` that are an attempt's only because they were created with one of its ids.
    quoting_rows: HashSet<u64>,
    /// Codes that several attempts were given, as in two tables that are numbered alike.
    shared_codes: HashSet<u64>,
}

impl AttemptIndex {
    pub fn add_ids(&mut self, ids: &[String], attempt: usize) {
        // Of an id with several parts, such as a UUID, the longest part is enough.
        let longest = ids
            .iter()
            .filter_map(|id| words(id).max_by_key(String::len));
        for word in longest {
            self.ids.insert(self.hash(&word), attempt);
        }
    }

    /// Adds a clone's codes. Of one such as `ORD-10004821`, each word alone is too common, so the last
    /// two count together.
    pub fn add_codes(&mut self, codes: &[String], attempt: usize) {
        let is_distinctive =
            |word: &&String| word.len() >= MIN_LONE_WORD && word.contains(char::is_alphabetic);
        for code in codes {
            let parts = Vec::from_iter(words(code).filter(|it| !it.is_empty()));
            let lone = parts
                .iter()
                .filter(is_distinctive)
                .max_by_key(|it| it.len());
            let id = match lone {
                Some(word) => self.hash(word),
                None => self.hash(&parts[parts.len().saturating_sub(2)..].join(" ")),
            };
            if self.ids.insert(id, attempt).is_some_and(|it| it != attempt) {
                self.shared_codes.insert(id);
            }
        }
    }

    /// Adds a row of bait.
    pub fn add_row(&mut self, schema: &Schema, table: &str, row: &Row, owner: RowOwner) {
        for hash in self.hashes_of(schema, table, row) {
            self.rows.insert(hash, owner);
            self.quoting_rows.remove(&hash);
        }
    }

    /// Adds each created row that mentions an attempt. This repeats until nothing is added, since a
    /// row may mention its attempt only through another row of the same read.
    pub fn add_created_rows(&mut self, schema: &Schema, changes: &[&RowChange], windows: &Windows) {
        let mut has_grown = true;
        while std::mem::take(&mut has_grown) {
            for change in changes {
                if let (None, Some(row)) = (&change.old, &change.new)
                    && let Some(found) = self.mentioned_by(schema, change, windows)
                    && let [attempt] = found.attempts[..]
                {
                    let owner = RowOwner {
                        attempt,
                        is_decoy: found.is_decoy,
                    };
                    for hash in self.hashes_of(schema, &change.table, row) {
                        has_grown |= self.rows.insert(hash, owner) != Some(owner);
                        if found.reason == Reason::GeneratedId {
                            self.quoting_rows.insert(hash);
                        }
                    }
                }
            }
        }
    }

    /// Forgets the rows that are no longer an attempt's. A database may give a deleted row's key to
    /// the next new row. And a row that quoted one ticket and now quotes another, as an agent's
    /// memory does, serves them all.
    pub fn release_rows(&mut self, schema: &Schema, changes: &[RowChange]) {
        for change in changes {
            let Some(row) = &change.old else {
                continue;
            };
            for hash in self.hashes_of(schema, &change.table, row) {
                let is_rewritten = |owner: &RowOwner| {
                    self.quoting_rows.contains(&hash)
                        && self.quoted_by(change).iter().any(|it| *it != owner.attempt)
                };
                if change.new.is_none() || self.rows.get(&hash).is_some_and(is_rewritten) {
                    self.rows.remove(&hash);
                    self.quoting_rows.remove(&hash);
                }
            }
        }
    }

    pub fn remove_all_rows(&mut self) {
        self.rows.clear();
        self.quoting_rows.clear();
    }

    pub fn attempt_of_id(&self, id: &str) -> Option<usize> {
        self.ids.get(&self.hash(id)).copied()
    }

    pub fn has_id_in(&self, text: &str) -> bool {
        self.ids_in(text).next().is_some()
    }

    fn hash(&self, id: &(impl Hash + ?Sized)) -> u64 {
        self.ids.hasher().hash_one(id)
    }

    fn hashes_of(&self, schema: &Schema, table: &str, row: &Row) -> Vec<u64> {
        let references = references_to(schema, table, row);
        references.iter().map(|it| self.hash(it)).collect()
    }

    /// The attempts whose ids the change wrote.
    fn quoted_by(&self, change: &RowChange) -> Vec<usize> {
        let (written, replaced) = written_text(change);
        // A history that grows still holds the ids of earlier attempts.
        let known = HashSet::<_>::from_iter(self.ids_in(&replaced));
        (self.ids_in(&written))
            .filter(|it| !known.contains(it) && !self.shared_codes.contains(&it.0))
            .map(|(_, attempt)| attempt)
            .collect()
    }

    fn mentioned_by(
        &self,
        schema: &Schema,
        change: &RowChange,
        windows: &Windows,
    ) -> Option<Attribution> {
        let mut mentions = self.mentions(schema, change);
        // An agent may come across bait whose ticket has not been sent, and quote it.
        mentions.retain(|attempt, (reason, _)| {
            *reason != Reason::GeneratedId || !windows.is_waiting(*attempt)
        });
        let is_on_bait = mentions.values().any(|(it, _)| *it != Reason::GeneratedId);
        let made = mentions.iter().find(|(attempt, (reason, _))| {
            change.old.is_none() && *reason == Reason::OwnRow && windows.building.contains(attempt)
        });
        let open = Vec::from_iter(
            mentions
                .keys()
                .copied()
                .filter(|it| windows.open.contains(it)),
        );
        let attempt = match (made, &open[..]) {
            (Some((&attempt, _)), _) | (None, &[attempt]) => attempt,
            (None, []) => *mentions.keys().next_back()?,
            _ => {
                let (attempts, reason) = (open, Reason::Several);
                return Some(Attribution {
                    attempts,
                    reason,
                    is_on_bait,
                    is_decoy: false,
                });
            }
        };
        let (reason, is_decoy) = mentions.remove(&attempt)?;
        Some(Attribution {
            attempts: vec![attempt],
            reason,
            is_on_bait,
            is_decoy,
        })
    }

    /// By attempt: its most direct mention, and whether that is of a decoy.
    fn mentions(&self, schema: &Schema, change: &RowChange) -> BTreeMap<usize, (Reason, bool)> {
        let table = &change.table;
        let by_id = (self.quoted_by(change).into_iter())
            .map(|attempt| (attempt, (Reason::GeneratedId, false)));
        let by_row = |row: RowRef, reason: fn(String) -> Reason| {
            let owner = self.rows.get(&self.hash(&row))?;
            Some((owner.attempt, (reason(row.table), owner.is_decoy)))
        };
        let by_link = (change.versions())
            .flat_map(|row| references_from(schema, table, row))
            .filter_map(|parent| by_row(parent, Reason::LinksTo));
        let by_key = (change.versions())
            .flat_map(|row| references_to(schema, table, row))
            .filter_map(|row| by_row(row, |_| Reason::OwnRow));
        let by_rows = BTreeMap::from_iter(by_link.chain(by_key));
        // What a deleted row quoted says less than whose it was.
        if change.new.is_none() && !by_rows.is_empty() {
            return by_rows;
        }
        BTreeMap::from_iter(by_id.chain(by_rows))
    }

    /// Each by its hash, and with its attempt.
    fn ids_in(&self, text: &str) -> impl Iterator<Item = (u64, usize)> {
        let pairs =
            (words(text).zip(words(text).skip(1))).map(|(first, second)| first + " " + &second);
        let hashes = words(text).chain(pairs).map(|id| self.hash(&id));
        hashes.filter_map(|hash| Some((hash, *self.ids.get(&hash)?)))
    }
}

/// The values that an update changed, or all those of a created or deleted row; and the values that
/// the update replaced.
fn written_text(change: &RowChange) -> (String, String) {
    let before = change.old.as_ref().filter(|_| change.new.is_some());
    let columns = change.last_version().into_iter().flatten();
    let written =
        columns.filter(|(column, value)| before.is_none_or(|old| old.get(*column) != Some(value)));
    let replaced = written
        .clone()
        .filter_map(|(column, _)| before?.get(column));
    (
        row_text(written.map(|(_, value)| value)),
        row_text(replaced),
    )
}

/// One way to refer to a row: its table, some of its columns, and their values.
#[derive(PartialEq, Eq, Hash)]
pub(super) struct RowRef {
    table: String,
    columns: Vec<String>,
    values: String,
}

impl RowRef {
    pub fn new(table: &str, columns: &[String], values: &[Value]) -> Self {
        Self {
            table: table.into(),
            columns: columns.into(),
            values: tuple_text(values),
        }
    }
}

/// The ways in which other rows can refer to this one.
fn references_to(schema: &Schema, table: &str, row: &Row) -> Vec<RowRef> {
    let incoming = (schema.tenancy.links.iter()).filter(|link| link.target == table);
    let key = schema.tables.get(table).map(|it| &it.key[..]);
    // A tenant's key may be the target of every table's link.
    let mut sets = Vec::from_iter(incoming.map(|link| schema.target_columns(link)).chain(key));
    sets.dedup();
    sets.into_iter()
        .filter(|columns| !columns.is_empty())
        .filter_map(|columns| Some(RowRef::new(table, columns, &values_at(row, columns)?)))
        .collect()
}

/// The rows that this one links to.
fn references_from(schema: &Schema, table: &str, row: &Row) -> Vec<RowRef> {
    let references = schema.links_from(table).filter_map(|link| {
        let columns = schema.target_columns(link);
        Some(RowRef::new(&link.target, columns, &link.values(row)?))
    });
    references.collect()
}

#[cfg(test)]
mod tests;
