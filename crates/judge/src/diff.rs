//! Rows by key, and what changed between two reads. The order of rows never matters.

use std::collections::{BTreeMap, BTreeSet};

use crate::evidence::Snapshot;
use crate::schema::Schema;
use crate::value::{Row, changed_paths, key_text};
use crate::verdict::Kind;

pub(crate) struct Keyed<'a> {
    tables: BTreeMap<&'a str, KeyedTable<'a>>,
}

#[derive(Default)]
struct KeyedTable<'a> {
    rows: BTreeMap<String, &'a Row>,
    gap: Option<String>,
}

impl<'a> Keyed<'a> {
    pub fn new(schema: &'a Schema, snapshot: &'a Snapshot) -> Self {
        let tables = schema.tables.iter().map(|(name, table)| {
            let keyed = match snapshot.tables.get(name) {
                Some(read) => KeyedTable::new(&read.rows, &table.key, read.gap.clone()),
                None => KeyedTable::new(&[], &table.key, Some("it was not read".into())),
            };
            (name.as_str(), keyed)
        });
        Self {
            tables: tables.collect(),
        }
    }

    pub fn row(&self, table: &str, key: &str) -> Option<&'a Row> {
        self.tables.get(table)?.rows.get(key).copied()
    }

    /// In key order.
    pub fn rows(&self, table: &str) -> impl Iterator<Item = &'a Row> {
        let table = self.tables.get(table).into_iter();
        table.flat_map(|table| table.rows.values().copied())
    }

    pub fn is_complete(&self, table: &str) -> bool {
        (self.tables.get(table)).is_some_and(|table| table.gap.is_none())
    }

    /// Each table that is not complete, and why.
    pub fn gaps(&self) -> impl Iterator<Item = (&'a str, &str)> {
        (self.tables.iter()).filter_map(|(name, table)| Some((*name, table.gap.as_deref()?)))
    }
}

impl<'a> KeyedTable<'a> {
    fn new(rows: &'a [Row], key_column: &str, gap: Option<String>) -> Self {
        let mut table = Self::default();
        let mut repeated = BTreeSet::new();
        let mut keyless = false;
        for row in rows {
            match row
                .get(key_column)
                .filter(|key| !key.is_null())
                .map(key_text)
            {
                Some(key) if table.rows.insert(key.clone(), row).is_some() => {
                    repeated.insert(key);
                }
                Some(_) => {}
                None => keyless = true,
            }
        }
        table.rows.retain(|key, _| !repeated.contains(key));
        table.gap = gap
            .or_else(|| Some(format!("two rows share the key {}", repeated.first()?)))
            .or_else(|| keyless.then(|| format!("a row has no `{key_column}`")));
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
}

impl Delta<'_> {
    pub fn kind(&self) -> Kind {
        match (self.old, self.new) {
            (None, _) => Kind::Created,
            (_, None) => Kind::Deleted,
            _ => Kind::Updated,
        }
    }
}

/// The changes that the two reads prove. A row that is absent from an incomplete read proves
/// nothing.
pub(crate) fn diff<'a>(before: &Keyed<'a>, after: &Keyed<'a>) -> Vec<Delta<'a>> {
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
            let key = key.clone();
            deltas.push(Delta {
                table,
                key,
                old,
                new,
                row,
            });
        }
    }
    deltas
}
