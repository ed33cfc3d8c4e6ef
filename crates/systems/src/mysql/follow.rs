//! Compares the rows that the binary log names, and those that their foreign keys reach.
//!
//! InnoDB does not log the rows that a foreign key deletes or updates. So for each row that was
//! deleted, or whose referenced columns changed, its children in the old snapshot are compared too.

use std::collections::{BTreeMap, BTreeSet, HashMap, HashSet};

use rigorrun_judge::catalog::ForeignKey;
use rigorrun_judge::schema::values_at;
use rigorrun_judge::value::Row;
use serde_json::Value;

use super::log::{Suspects, Trail, key_text};
use super::scan::{Both, Difference, read_both};
use super::select::{Matcher, TUPLES_AT_ONCE};
use super::snapshot::HeldSnapshot;
use super::table::{StoredRow, Table};
use crate::sql::ChangeSize;

/// One more than can be reported.
const MAX_CHILDREN: usize = 10_001;

/// A row in the old snapshot and in the new one.
type Versions = [Option<StoredRow>; 2];

#[derive(Default)]
pub struct Followed {
    /// By table and `key_text`.
    rows: BTreeMap<String, HashMap<String, Versions>>,
    /// The tables in which any row may have changed.
    pub whole: BTreeSet<String>,
    /// The large tables, and those from which a cascade can reach one. The rest are summed anyway.
    pub reaching_large: BTreeSet<String>,
}

impl Followed {
    pub async fn read(before: &HeldSnapshot, after: &HeldSnapshot, suspects: &Suspects) -> Self {
        let tables = &before.schema;
        let links = Vec::from_iter(
            (tables.all_tables())
                .flat_map(|child| child.info.foreign_keys.iter().map(move |it| (child, it))),
        );
        let large = tables.tables.keys().filter(|it| before.is_large(it));
        let mut followed = Self {
            reaching_large: large.cloned().collect(),
            whole: suspects.whole_tables().cloned().collect(),
            ..Self::default()
        };
        spread(
            &mut followed.reaching_large,
            links.iter().map(|(child, key)| (&child.name, &key.target)),
        );

        let both = [&before.connection, &after.connection];
        let mut queue = Vec::new();
        for table in tables.all_tables() {
            let is_needed = tables.tables.contains_key(&table.name)
                || followed.reaching_large.contains(&table.name);
            if let Some(trails) = suspects.rows.get(&table.name).filter(|_| is_needed) {
                queue.push((
                    table,
                    Vec::from_iter(trails.values().map(|it| it.key.clone())),
                ));
            }
        }
        while let Some((table, keys)) = queue.pop() {
            let Ok(loaded) = followed.load(both, table, &keys).await else {
                followed.whole.insert(table.name.clone());
                continue;
            };
            let children = (links.iter()).filter(|(child, key)| {
                key.target == table.name && followed.reaching_large.contains(&child.name)
            });
            for (child, key) in Vec::from_iter(children) {
                let parents = loaded.iter().filter_map(|name| {
                    let trail = suspects.rows.get(&table.name).and_then(|it| it.get(name));
                    lost_values(table, key, &followed.rows[&table.name][name], trail)
                });
                match children_of(before, child, key, &Vec::from_iter(parents)).await {
                    Some(keys) if keys.is_empty() => {}
                    Some(keys) => queue.push((child, keys)),
                    None => drop(followed.whole.insert(child.name.clone())),
                }
            }
        }
        spread(
            &mut followed.whole,
            links.iter().map(|(child, key)| (&key.target, &child.name)),
        );
        followed
    }

    /// Loads those of the rows that are not loaded yet, and returns their keys.
    async fn load(
        &mut self,
        both: Both<'_>,
        table: &Table,
        keys: &[Vec<Value>],
    ) -> Result<HashSet<String>, String> {
        let rows = self.rows.entry(table.name.clone()).or_default();
        let keys = Vec::from_iter(
            keys.iter()
                .filter(|it| !rows.contains_key(&key_text(it)))
                .cloned(),
        );
        let matcher = Matcher::new(table, &table.info.key).map_err(|it| it.to_string())?;
        let (mut loaded, mut size) = (HashMap::<String, Versions>::new(), ChangeSize::default());
        for keys in keys.chunks(TUPLES_AT_ONCE) {
            let sql = table.select(&format!("WHERE {}", matcher.collated(keys)));
            for (side, found) in read_both(both, &sql).await?.into_iter().enumerate() {
                for row in table.decode_all(&found) {
                    size.bytes += row.bytes;
                    let name = key_text(&table.key_of(&row.row));
                    loaded.entry(name).or_default()[side] = Some(row);
                }
            }
            size.check()?;
        }
        let names = loaded.keys().cloned().collect();
        rows.extend(loaded);
        Ok(names)
    }

    fn versions(&self, table: &str) -> impl Iterator<Item = (&String, &Versions)> {
        self.rows.get(table).into_iter().flatten()
    }

    pub fn has_changed(&self, table: &str, key: &str) -> bool {
        self.rows
            .get(table)
            .and_then(|it| it.get(key))
            .is_some_and(differ)
    }

    /// In the order of their keys.
    pub fn difference(&self, table: &str) -> Difference {
        let mut changed = Vec::from_iter(self.versions(table).filter(|it| differ(it.1)));
        changed.sort_by_key(|(key, _)| (key.len(), *key));
        let side = |side: usize| changed.iter().filter_map(|it| it.1[side].clone()).collect();
        Difference {
            removed: side(0),
            added: side(1),
        }
    }

    /// The rows that were changed and changed back.
    pub fn undone(&self, table: &str, suspects: &Suspects) -> Vec<Row> {
        let is_undone = |key: &String| {
            let trail = suspects.rows.get(table).and_then(|it| it.get(key));
            trail.is_some_and(Trail::is_undone)
        };
        let same = self
            .versions(table)
            .filter(|(key, it)| !differ(it) && is_undone(key));
        same.filter_map(|(_, [old, _])| Some(old.as_ref()?.row.clone()))
            .collect()
    }
}

fn differ([old, new]: &Versions) -> bool {
    old.as_ref().map(|it| it.hash) != new.as_ref().map(|it| it.hash)
}

/// Adds to the set whatever these edges lead to from it.
fn spread<'a>(
    set: &mut BTreeSet<String>,
    edges: impl Iterator<Item = (&'a String, &'a String)> + Clone,
) {
    loop {
        let size = set.len();
        for (from, to) in edges.clone() {
            if set.contains(from) {
                set.insert(to.clone());
            }
        }
        if set.len() == size {
            return;
        }
    }
}

/// The values by which children pointed at this row, if it lacked them at some moment since.
fn lost_values(
    parent: &Table,
    key: &ForeignKey,
    [old, new]: &Versions,
    trail: Option<&Trail>,
) -> Option<Vec<Value>> {
    let values = |row: &Option<StoredRow>| values_at(&row.as_ref()?.row, &key.target_columns);
    let was_lost = trail.is_some_and(|trail| {
        let mut columns = key
            .target_columns
            .iter()
            .filter_map(|it| parent.position(it));
        trail.is_replaced || columns.any(|it| trail.updated.contains(&it))
    });
    values(old).filter(|_| was_lost || values(old) != values(new))
}

/// The keys of the old snapshot's rows that point at these values. `None` if they cannot be listed.
async fn children_of(
    before: &HeldSnapshot,
    child: &Table,
    key: &ForeignKey,
    parents: &[Vec<Value>],
) -> Option<Vec<Vec<Value>>> {
    let (matcher, mut keys) = (Matcher::new(child, &key.columns).ok()?, Vec::new());
    let has_key =
        !child.info.key.is_empty() && Matcher::new(child, &child.info.key).ok()?.is_complete();
    for parents in parents.chunks(TUPLES_AT_ONCE) {
        let clauses = format!("WHERE {} LIMIT {MAX_CHILDREN}", matcher.collated(parents));
        let found = before.connection.read(&child.select(&clauses)).await.ok()?;
        keys.extend(found.iter().map(|it| child.key_of(&child.decode(it).row)));
        if keys.len() >= MAX_CHILDREN || !(has_key || keys.is_empty()) {
            return None;
        }
    }
    Some(keys)
}
