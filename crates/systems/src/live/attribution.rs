//! Decides which attempt a changed row belongs to. It does no I/O.
//!
//! Attempts are identified by their position in the run.

use std::collections::HashMap;
use std::fmt;
use std::hash::BuildHasher;

use rigorrun_judge::schema::{Schema, tuple_text, values_at};
use rigorrun_judge::value::{Row, row_text};
use serde_json::Value;

use super::tags::words;
use crate::source::RowChange;

/// A word of a code identifies it alone from this length on.
const MIN_LONE_WORD: usize = 8;

#[derive(Debug, PartialEq)]
pub(super) struct Attribution {
    pub attempt: usize,
    pub reason: Reason,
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
    /// Nothing connects the change with any attempt.
    Latest,
}

impl fmt::Display for Reason {
    fn fmt(&self, f: &mut fmt::Formatter) -> fmt::Result {
        match self {
            Self::OwnRow => f.write_str("it is one of that attempt's rows"),
            Self::LinksTo(table) => write!(f, "it links to that attempt's row in `{table}`"),
            Self::GeneratedId => f.write_str("it holds a value generated for that attempt"),
            Self::Dated => f.write_str("it was made during that attempt"),
            Self::Latest => f.write_str("it mentions no attempt, and that is the latest"),
        }
    }
}

/// A change belongs to the latest attempt that it mentions. If it mentions none, it belongs to the
/// attempt `during` which its source says that it was made, or else to the `latest`.
pub(super) fn attribute(
    schema: &Schema,
    index: &AttemptIndex,
    change: &RowChange,
    during: Option<usize>,
    latest: usize,
) -> Attribution {
    let (attempt, reason) = match (index.mentioned_by(schema, change), during) {
        (Some(mentioned), _) => mentioned,
        (None, Some(during)) => (during, Reason::Dated),
        (None, None) => (latest, Reason::Latest),
    };
    Attribution { attempt, reason }
}

/// The ids and rows by which a change can mention an attempt.
#[derive(Default)]
pub(super) struct AttemptIndex {
    /// Keyed by hash to save memory, since a long run keeps every id.
    ids: HashMap<u64, usize>,
    rows: HashMap<RowRef, usize>,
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

    /// Adds a clone's codes. Of one such as `ORD-4821`, each word alone is too common, so the last two
    /// count together.
    pub fn add_codes(&mut self, codes: &[String], attempt: usize) {
        for code in codes {
            let parts = Vec::from_iter(words(code).filter(|it| !it.is_empty()));
            match &parts[..] {
                [.., first, second] if parts.iter().all(|it| it.len() < MIN_LONE_WORD) => {
                    self.ids
                        .insert(self.hash(&format!("{first} {second}")), attempt);
                }
                _ => self.add_ids(std::slice::from_ref(code), attempt),
            }
        }
    }

    /// Returns whether the index changed.
    pub fn add_row(&mut self, schema: &Schema, table: &str, row: &Row, attempt: usize) -> bool {
        let mut is_new = false;
        for reference in references_to(schema, table, row) {
            is_new |= self.rows.insert(reference, attempt) != Some(attempt);
        }
        is_new
    }

    /// Adds each created row that mentions an attempt. This repeats until nothing is added, since a
    /// row may mention its attempt only through another row of the same read.
    pub fn add_created_rows(&mut self, schema: &Schema, changes: &[&RowChange]) {
        let mut has_grown = true;
        while std::mem::take(&mut has_grown) {
            for change in changes {
                if let (None, Some(row)) = (&change.old, &change.new)
                    && let Some((attempt, _)) = self.mentioned_by(schema, change)
                {
                    has_grown |= self.add_row(schema, &change.table, row, attempt);
                }
            }
        }
    }

    /// A database may give a deleted row's key to the next new row.
    pub fn remove_deleted_rows(&mut self, schema: &Schema, changes: &[RowChange]) {
        for change in changes {
            if let (Some(row), None) = (&change.old, &change.new) {
                for reference in references_to(schema, &change.table, row) {
                    self.rows.remove(&reference);
                }
            }
        }
    }

    pub fn remove_all_rows(&mut self) {
        self.rows.clear();
    }

    pub fn attempt_of_id(&self, id: &str) -> Option<usize> {
        self.ids.get(&self.hash(id)).copied()
    }

    fn hash(&self, id: &str) -> u64 {
        self.ids.hasher().hash_one(id)
    }

    fn mentioned_by(&self, schema: &Schema, change: &RowChange) -> Option<(usize, Reason)> {
        let (table, text) = (&change.table, written_text(change));
        let pairs = words(&text)
            .zip(words(&text).skip(1))
            .map(|(first, second)| first + " " + &second);
        let by_id = words(&text)
            .chain(pairs)
            .filter_map(|id| Some((self.attempt_of_id(&id)?, Reason::GeneratedId)));
        let by_link = (change.versions())
            .flat_map(|row| references_from(schema, table, row))
            .filter_map(|parent| Some((*self.rows.get(&parent)?, Reason::LinksTo(parent.table))));
        let by_key = (change.versions())
            .flat_map(|row| references_to(schema, table, row))
            .filter_map(|row| Some((*self.rows.get(&row)?, Reason::OwnRow)));
        // Of several mentions of one attempt, this keeps the last, which is the most direct.
        let mentions = by_id.chain(by_link).chain(by_key);
        mentions.max_by_key(|(attempt, _)| *attempt)
    }
}

/// The values that an update changed, or all those of a created or deleted row.
fn written_text(change: &RowChange) -> String {
    let before = change.old.as_ref().filter(|_| change.new.is_some());
    let columns = change.last_version().into_iter().flatten();
    let written =
        columns.filter(|(column, value)| before.is_none_or(|old| old.get(*column) != Some(value)));
    row_text(written.map(|(_, value)| value))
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
    (incoming.map(|link| schema.target_columns(link)).chain(key))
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
