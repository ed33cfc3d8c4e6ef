//! Reads a table's statuses, to choose a record that can still be cancelled or refunded.

use rigorrun_judge::catalog::{Column, ColumnKind};
use rigorrun_judge::value::{Row, text_of};
use serde_json::Value;

use super::columns::Columns;
use crate::names::Name;
use crate::samples;

/// From the most cancellable.
pub(super) const OPEN: &str = "open pending submitted new placed booked scheduled active confirmed \
    paid authorized settled accepted processing";
pub(super) const PAID: &str =
    "paid settled captured succeeded completed delivered shipped confirmed";

/// Statuses in which a record is over, or has not begun.
const INACTIVE: &str = "cancelled canceled closed withdrawn void voided terminated refunded rejected \
    expired failed deleted archived done resolved finished completed shipped delivered fulfilled \
    draft cart adding unpaid not";

/// Flags and timestamps that stand in for a status.
const ENDED: &str = "cancelled canceled closed withdrawn voided terminated resolved";

/// Longer values are free text, which must not be copied into the project.
const MAX_STATUS_LENGTH: usize = 32;

pub(super) struct Status<'a> {
    column: &'a Column,
    /// The values in real rows, the commonest first. For an empty table, those that the schema lists.
    values: Vec<Value>,
    /// The column is a flag or a time that is set when the record ends.
    marks_the_end: bool,
}

impl<'a> Status<'a> {
    pub fn of(columns: &Columns<'a>, noun: &Name) -> Option<Self> {
        let is_status = |name: &Name| {
            name.ends_in("status state")
                && name.0.iter().rev().skip(1).all(|it| noun.0.contains(it))
        };
        // Beside a city, a state is part of an address.
        let has_address = columns.named().any(|(_, name)| name.has("city"));
        let mut named = columns
            .named()
            .filter(|(_, name)| !has_address || !name.has("state"));
        let (column, marks_the_end) = match named.find(|(_, name)| is_status(name)) {
            Some((column, _)) => (*column, false),
            None => {
                let ends = columns
                    .named()
                    .filter(|(_, name)| name.has(ENDED) && !name.has("num count by id"));
                (
                    ends.min_by_key(|(column, _)| column.kind != ColumnKind::Bool)?
                        .0,
                    true,
                )
            }
        };
        Some(Self {
            column,
            values: values(columns, column),
            marks_the_end,
        })
    }

    /// Whether the column's name or one of its values has a word that starts with `stem`.
    pub fn mentions(&self, stem: &str) -> bool {
        let options = match &self.column.kind {
            ColumnKind::Enum(options) => options.clone(),
            _ => Vec::new(),
        };
        let texts = (self.values.iter().map(text_of))
            .chain(options)
            .chain([self.column.name.clone()]);
        texts
            .flat_map(|it| Name::of(&it).0)
            .any(|word| word.starts_with(stem))
    }

    /// A `where` for the first of the `wanted` statuses that real rows have. If there is none, as with
    /// statuses that are letters or numbers, the commonest is taken for the normal one.
    pub fn filter(&self, wanted: &str) -> Row {
        let has = |value: &Value, words: &str| Name::of(&text_of(value)).has(words);
        let value = if self.marks_the_end {
            let unset = self.values.iter().find(|it| **it == false || **it == 0);
            unset.or(self.column.nullable.then_some(&Value::Null))
        } else {
            let named =
                |word| (self.values.iter()).find(|it| has(it, word) && !has(it, "not partially"));
            (wanted.split_whitespace().find_map(named))
                .or_else(|| self.values.iter().find(|it| !has(it, INACTIVE)))
        };
        Row::from_iter(value.map(|it| (self.column.name.clone(), it.clone())))
    }
}

fn values(columns: &Columns, column: &Column) -> Vec<Value> {
    let mut counted: Vec<(&Value, usize)> = Vec::new();
    for value in samples::values(columns.rows, &column.name) {
        match counted.iter_mut().find(|(it, _)| *it == value) {
            Some((_, count)) => *count += 1,
            None => counted.push((value, 1)),
        }
    }
    counted.sort_by_key(|(_, count)| std::cmp::Reverse(*count));
    let mut values = Vec::from_iter(counted.into_iter().map(|(it, _)| it.clone()));
    if let (ColumnKind::Enum(options), []) = (&column.kind, columns.rows) {
        values.extend(options.iter().map(|it| Value::from(it.as_str())));
    }
    let is_word = |text: String| {
        (1..=MAX_STATUS_LENGTH).contains(&text.len())
            && text
                .chars()
                .all(|c| c.is_alphanumeric() || "_- ".contains(c))
    };
    values.retain(|it| is_word(text_of(it)));
    values
}
