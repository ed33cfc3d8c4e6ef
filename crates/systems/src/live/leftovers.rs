//! How the databases differ from when a run began, so that it can report what it left changed.

use std::collections::{BTreeMap, BTreeSet, HashMap};

use rigorrun_judge::text::{counted, listed};
use rigorrun_judge::value::Row;

use super::digest::Digest;
use super::links::{LinkedTable, LinkedTables};

use crate::source::{Changes, RowChange, Sequences};

/// The most rows whose first values are kept. Any other is reported even if it is changed back.
const MAX_FIRST_VALUES: usize = 10_000;
const MAX_KEYS_NAMED: usize = 5;

#[derive(Default)]
pub(super) struct Leftovers {
    /// By table and id.
    rows: BTreeMap<String, HashMap<Digest, Difference>>,
    first_values: usize,
    /// The tables in which a change may have gone unseen.
    gaps: BTreeSet<String>,
    altered: BTreeSet<String>,
    /// As they were at the start.
    sequences: Option<Sequences>,
}

#[derive(Default)]
struct Difference {
    key: Option<Box<str>>,
    /// How many more rows have this id.
    added: isize,
    /// The row as it was at the start, if it existed.
    first: Option<Box<Row>>,
    changed: BTreeSet<String>,
}

impl Leftovers {
    pub fn new(sequences: Option<Sequences>) -> Self {
        Self {
            sequences,
            ..Self::default()
        }
    }

    pub fn add(&mut self, tables: &LinkedTables, changes: &Changes) {
        let gaps = changes.gaps.keys().filter(|it| tables.get(it).is_some());
        self.gaps.extend(gaps.cloned());
        self.altered.extend(changes.altered.iter().cloned());
        for change in &changes.rows {
            if let Some(table) = tables.get(&change.table) {
                self.add_row(table, change);
            }
        }
    }

    fn add_row(&mut self, table: &LinkedTable, change: &RowChange) {
        let (name, old, new) = (&change.table, &change.old, &change.new);
        let Some(row) = change.last_version() else {
            return;
        };
        let (rows, id) = (self.rows.entry(name.clone()).or_default(), table.id(row));
        let difference = rows.entry(id).or_default();
        difference.key = table.shown_key(row).map(Into::into);
        let is_first_change = difference.added == 0 && difference.changed.is_empty();
        if is_first_change && old.is_some() && self.first_values < MAX_FIRST_VALUES {
            difference.first = old.clone().map(Box::new);
            self.first_values += 1;
        }
        difference.added += isize::from(new.is_some()) - isize::from(old.is_some());
        if let Some(new) = new.as_ref().filter(|_| difference.added == 0) {
            if difference.first.is_some() {
                difference.changed.clear();
            }
            let was = difference.first.as_deref().or(old.as_ref());
            let differs =
                |(column, value): &(&String, _)| was.and_then(|it| it.get(*column)) != Some(*value);
            difference
                .changed
                .extend(new.iter().filter(differs).map(|it| it.0.clone()));
        }
        if difference.added == 0 && difference.changed.is_empty() {
            self.first_values -= usize::from(difference.first.is_some());
            rows.remove(&id);
        }
    }

    /// Counts a row that we have just deleted as new, so that its deletion cancels out. This is
    /// needed in a resumed run, where bait is older than the first read.
    pub fn record_removed(&mut self, table: &str, id: Digest, copies: usize) {
        let difference = self
            .rows
            .entry(table.into())
            .or_default()
            .entry(id)
            .or_default();
        difference.added = difference.added.max(copies.cast_signed());
        difference.changed.clear();
    }

    pub fn has_new_rows(&self, table: &str) -> bool {
        let mut rows = self.rows.get(table).into_iter().flat_map(HashMap::values);
        self.gaps.contains(table) || rows.any(|it| it.added > 0)
    }

    pub fn notes(&self, sequences: Option<Sequences>) -> Vec<String> {
        let known = self
            .rows
            .iter()
            .filter(|(table, _)| !self.gaps.contains(*table));
        let tables =
            known.filter_map(|(table, rows)| Some(format!("{table} ({})", describe(rows)?)));
        let (mut moved, mut created) = (Vec::new(), Vec::new());
        let (first, last) = self.sequences.clone().zip(sequences).unwrap_or_default();
        for (name, value) in &last {
            match first.get(name) {
                None => created.push(format!("sequence {name} was created")),
                Some(was) if was != value => moved.push(name.clone()),
                Some(_) => {}
            }
        }
        let dropped = first.keys().filter(|it| !last.contains_key(*it));
        let dropped = dropped.map(|name| format!("sequence {name} was dropped"));
        let altered = self.altered.iter().cloned().chain(created).chain(dropped);
        let lists: [(&str, Vec<String>); 4] = [
            ("Changed during the run, and not put back", tables.collect()),
            (
                "May have changed during the run",
                self.gaps.iter().cloned().collect(),
            ),
            ("Changed in the schema, and not put back", altered.collect()),
            ("Sequences that moved on", moved),
        ];
        let lists = lists.into_iter().filter(|(_, items)| !items.is_empty());
        lists
            .map(|(heading, items)| format!("{heading}: {}.", items.join(", ")))
            .collect()
    }
}

/// As in "2 rows added: 7, 8; 1 row changed in stock: 3".
fn describe(rows: &HashMap<Digest, Difference>) -> Option<String> {
    let mut parts = Vec::new();
    for (sign, verb) in [(1, "added"), (0, "changed"), (-1, "deleted")] {
        let rows = Vec::from_iter(rows.values().filter(|it| it.added.signum() == sign));
        let mut part = match rows.iter().map(|it| it.added.unsigned_abs().max(1)).sum() {
            0 => continue,
            count => format!("{} {verb}", counted(count, "row")),
        };
        if sign == 0 {
            let columns = BTreeSet::from_iter(rows.iter().flat_map(|it| it.changed.clone()));
            part += &format!(" in {}", Vec::from_iter(columns).join(", "));
        }
        if let Some(mut keys) = rows
            .iter()
            .map(|it| it.key.as_deref().map(String::from))
            .collect::<Option<Vec<_>>>()
        {
            keys.sort_by(|a, b| (a.len(), a).cmp(&(b.len(), b)));
            part += &format!(": {}", listed(&keys, MAX_KEYS_NAMED));
        }
        parts.push(part);
    }
    (!parts.is_empty()).then(|| parts.join("; "))
}
