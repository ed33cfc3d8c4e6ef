//! Indexes a snapshot's rows by key, and compares two snapshots. Row order never matters.

use std::collections::btree_map::Entry;
use std::collections::{BTreeMap, BTreeSet};

use serde_json::Value;

use crate::classify::{ChangeClass, ChangedRow, Period, Significance, classify};
use crate::evidence::Bait;
use crate::evidence::Snapshot;
use crate::schema::{Link, Schema, tuple_text, values_at};
use crate::value::{Row, changed_paths};
use crate::verdict::ChangeKind;

pub(crate) struct RowIndex<'a> {
    schema: &'a Schema,
    snapshot: &'a Snapshot,
    tables: BTreeMap<&'a str, TableIndex<'a>>,
}

#[derive(Default)]
struct TableIndex<'a> {
    rows: BTreeMap<String, &'a Row>,
    gap: Option<String>,
}

impl<'a> RowIndex<'a> {
    pub fn new(schema: &'a Schema, snapshot: &'a Snapshot) -> Self {
        let tables = schema.tables.keys().map(|name| {
            let (rows, gap) = match snapshot.tables.get(name) {
                Some(read) => (&read.rows[..], read.gap.clone()),
                None => (&[][..], Some("it was not read".into())),
            };
            (name.as_str(), TableIndex::new(schema, name, rows, gap))
        });
        Self {
            schema,
            snapshot,
            tables: tables.collect(),
        }
    }

    pub fn row(&self, table: &str, key: &str) -> Option<&'a Row> {
        self.tables.get(table)?.rows.get(key).copied()
    }

    /// The row that a link with these values points at.
    pub fn target(&self, link: &Link, values: &[Value]) -> Option<&'a Row> {
        let (columns, wanted) = (self.schema.target_columns(link), tuple_text(values));
        if self.schema.tables.get(&link.target)?.key == columns {
            return self.row(&link.target, &wanted);
        }
        let holds =
            |row: &&Row| values_at(row, columns).is_some_and(|it| tuple_text(&it) == wanted);
        self.rows(&link.target).find(holds)
    }

    pub fn bait(&self, table: &str, row: &Row) -> Option<&'a Bait> {
        let bait = Some(&self.snapshot.bait).filter(|bait| !bait.is_empty())?;
        let key = (table.to_owned(), self.schema.key_of(table, row)?);
        bait.get(&key)
    }

    /// In key order.
    pub fn rows(&self, table: &str) -> impl Iterator<Item = &'a Row> {
        let table = self.tables.get(table).into_iter();
        table.flat_map(|table| table.rows.values().copied())
    }

    pub fn is_complete(&self, table: &str) -> bool {
        (self.tables.get(table)).is_some_and(|table| table.gap.is_none())
    }

    /// Each table that was not read in full, with the cause.
    pub fn gaps(&self) -> impl Iterator<Item = (&'a str, &str)> {
        (self.tables.iter()).filter_map(|(name, table)| Some((*name, table.gap.as_deref()?)))
    }
}

impl<'a> TableIndex<'a> {
    fn new(schema: &Schema, name: &str, rows: &'a [Row], gap: Option<String>) -> Self {
        let mut table = Self::default();
        if rows.is_empty() {
            return Self { gap, ..table };
        }
        let key_columns = &schema.tables[name].key;
        let mut copies = BTreeMap::<String, usize>::new();
        let mut keyless = false;
        for row in rows {
            let Some(key) = schema.key_of(name, row) else {
                keyless = true;
                continue;
            };
            let key = match table.rows.entry(key) {
                Entry::Occupied(first) => first.key().clone(),
                Entry::Vacant(place) => {
                    place.insert(row);
                    continue;
                }
            };
            let copy = copies.entry(key.clone()).or_insert(1);
            *copy += 1;
            // A table without a key may hold identical rows.
            if key_columns.is_empty() {
                table.rows.insert(format!("{key}-{copy}"), row);
            }
        }
        copies.retain(|_, _| !key_columns.is_empty());
        table.rows.retain(|key, _| !copies.contains_key(key));
        table.gap = gap
            .or_else(|| Some(format!("two rows share the key {}", copies.keys().next()?)))
            .or_else(|| keyless.then(|| format!("a row has no `{}`", key_columns.join("`, `"))));
        table
    }
}

pub(crate) struct Delta<'a> {
    pub table: &'a str,
    pub key: String,
    pub old: Option<&'a Row>,
    pub new: Option<&'a Row>,
    /// `new`, or `old` for a row that was deleted.
    pub row: &'a Row,
    pub class: ChangeClass,
}

impl Delta<'_> {
    pub fn kind(&self) -> ChangeKind {
        match (self.old, self.new) {
            (None, _) => ChangeKind::Created,
            (_, None) => ChangeKind::Deleted,
            _ => ChangeKind::Updated,
        }
    }

    /// Whether the checks pass over this change: it is never work, and never a fault by itself.
    pub fn is_incidental(&self) -> bool {
        self.is_touch() || self.is_background()
    }

    pub fn is_background(&self) -> bool {
        self.class.significance == Significance::Background
    }

    pub fn is_touch(&self) -> bool {
        self.class.significance == Significance::Touch
    }
}

/// The changes that the two snapshots prove. A row that is missing from a partial read is not taken
/// as created or deleted.
pub(crate) fn diff<'a>(
    before: &RowIndex<'a>,
    after: &RowIndex<'a>,
    period: Option<&Period>,
) -> Vec<Delta<'a>> {
    let mut deltas = Vec::new();
    for ((&table, was), is) in before.tables.iter().zip(after.tables.values()) {
        let keys: BTreeSet<&String> = was.rows.keys().chain(is.rows.keys()).collect();
        for key in keys {
            let (old, new) = (was.rows.get(key).copied(), is.rows.get(key).copied());
            let row = match (old, new) {
                (Some(old), Some(new)) if !changed_paths(old, new).is_empty() => new,
                (None, Some(new)) if was.gap.is_none() => new,
                (Some(old), None) if is.gap.is_none() => old,
                _ => continue,
            };
            let is_bait = before.bait(table, row).is_some();
            let class = classify(
                before.schema,
                &ChangedRow {
                    table,
                    old,
                    new,
                    is_bait,
                },
                period,
            );
            if class.significance != Significance::Ignored {
                let key = key.clone();
                deltas.push(Delta {
                    table,
                    key,
                    old,
                    new,
                    row,
                    class,
                });
            }
        }
    }
    deltas
}
