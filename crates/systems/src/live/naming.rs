//! Which attempt a change names: by a fresh value in it, or by a link to that attempt's rows.

use std::collections::HashMap;
use std::hash::BuildHasher;

use rigorrun_judge::schema::{Schema, tuple_text, values_at};
use rigorrun_judge::value::{Row, row_text};
use serde_json::Value;

use crate::source::RowChange;

/// Every fresh text starts with this, so that bait can be recognised without the journal.
pub const BAIT_TAG: &str = "rgrn";
const TAGGED_LENGTH: usize = 16;

pub(super) fn words(text: &str) -> impl Iterator<Item = String> {
    text.split(|c: char| !c.is_ascii_alphanumeric())
        .map(str::to_ascii_lowercase)
}

/// The fresh texts in a row.
pub(super) fn tags(row: &Row) -> Vec<String> {
    let is_tagged = |word: &String| word.len() == TAGGED_LENGTH && word.starts_with(BAIT_TAG);
    words(&row_text(row.values())).filter(is_tagged).collect()
}

/// One way to point at a row: its table, some columns, and their values.
pub(super) type Handle = (String, Vec<String>, String);

pub(super) fn handle(table: &str, columns: &[String], values: &[Value]) -> Handle {
    (table.into(), columns.into(), tuple_text(values))
}

/// The ways in which other rows can point at this one.
fn handles(schema: &Schema, table: &str, row: &Row) -> Vec<Handle> {
    let incoming = schema
        .tenancy
        .links
        .iter()
        .filter(|link| link.target == table);
    let key = schema.tables.get(table).map(|it| &it.key[..]);
    (incoming.map(|link| schema.target_columns(link)).chain(key))
        .filter(|columns| !columns.is_empty())
        .filter_map(|columns| Some(handle(table, columns, &values_at(row, columns)?)))
        .collect()
}

fn pointers(schema: &Schema, table: &str, row: &Row) -> Vec<Handle> {
    (schema.links_from(table))
        .filter_map(|link| {
            Some(handle(
                &link.target,
                schema.target_columns(link),
                &link.values(row)?,
            ))
        })
        .collect()
}

/// Attempts by their position in the run.
#[derive(Default)]
pub(super) struct Names {
    /// By digest, since a long run keeps them all.
    ids: HashMap<u64, usize>,
    rows: HashMap<Handle, usize>,
}

impl Names {
    pub fn add_ids(&mut self, ids: &[String], attempt: usize) {
        // Of an id in several parts, such as a uuid, the longest is enough.
        let longest = ids
            .iter()
            .filter_map(|id| words(id).max_by_key(String::len));
        for word in longest {
            self.ids.insert(self.digest(&word), attempt);
        }
    }

    /// True if that is news.
    pub fn add_row(&mut self, schema: &Schema, table: &str, row: &Row, attempt: usize) -> bool {
        let added = handles(schema, table, row).into_iter();
        added
            .filter(|it| self.rows.insert(it.clone(), attempt) != Some(attempt))
            .count()
            > 0
    }

    /// A database may hand a deleted row's key to the next new one.
    pub fn remove_row(&mut self, schema: &Schema, table: &str, row: &Row) {
        for handle in handles(schema, table, row) {
            self.rows.remove(&handle);
        }
    }

    pub fn remove_all_rows(&mut self) {
        self.rows.clear();
    }

    pub fn attempt_of_id(&self, id: &str) -> Option<usize> {
        self.ids.get(&self.digest(id)).copied()
    }

    fn digest(&self, id: &str) -> u64 {
        self.ids.hasher().hash_one(id)
    }

    /// The latest attempt that a change names. A text that an update left alone names nothing.
    pub fn attempt_of(&self, schema: &Schema, change: &RowChange) -> Option<usize> {
        let rows = || change.old.iter().chain(&change.new);
        let by_row = rows()
            .flat_map(|row| {
                [
                    handles(schema, &change.table, row),
                    pointers(schema, &change.table, row),
                ]
            })
            .flatten()
            .filter_map(|handle| self.rows.get(&handle).copied());
        let written = rows()
            .last()
            .into_iter()
            .flatten()
            .filter(|(column, value)| {
                let both = change.old.as_ref().zip(change.new.as_ref());
                both.is_none_or(|(old, _)| old.get(*column) != Some(value))
            });
        let text = row_text(written.map(|(_, value)| value));
        let by_id = words(&text).filter_map(|word| self.attempt_of_id(&word));
        by_row.chain(by_id).max()
    }
}
