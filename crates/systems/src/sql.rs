//! What the databases share: names, exact values, and pairing a row's versions.

use std::collections::BTreeMap;

use rigorrun_judge::catalog::{Column, TableInfo};
use rigorrun_judge::suggest;
use rigorrun_judge::value::{MAX_DEPTH, Row, text_of};
use serde_json::Value;
use serde_json::value::RawValue;

use crate::SystemError;
use crate::source::{Changes, RowChange};

const MAX_CHANGED_ROWS: usize = 10_000;
const MAX_CHANGED_MIB: usize = 16;

pub const NEW_TABLE: &str = "the table is new";
pub const DROPPED_TABLE: &str = "the table was dropped or renamed";
pub const ALTERED_TABLE: &str = "the table's definition changed";

pub fn quote(name: &str) -> String {
    format!("\"{}\"", name.replace('"', "\"\""))
}

pub fn joined(parts: impl IntoIterator<Item = String>, separator: &str) -> String {
    parts.into_iter().collect::<Vec<_>>().join(separator)
}

pub fn table<'a, T>(tables: &'a BTreeMap<String, T>, name: &str) -> Result<&'a T, SystemError> {
    tables.get(name).ok_or_else(|| {
        let instead = suggest::instead(name, tables.keys());
        SystemError::Refused(format!("no table `{name}` is read; {instead}"))
    })
}

/// A column, and its position in the table.
pub fn column<'a>(
    table: &str,
    info: &'a TableInfo,
    name: &str,
) -> Result<(usize, &'a Column), SystemError> {
    let found = info.columns.iter().enumerate().find(|c| c.1.name == name);
    found.ok_or_else(|| {
        let instead = suggest::instead(name, info.columns.iter().map(|column| &column.name));
        SystemError::Refused(format!("`{table}` has no column `{name}`; {instead}"))
    })
}

pub fn not_stored(table: &str) -> SystemError {
    SystemError::Refused(format!("a trigger or rule kept the row out of `{table}`"))
}

/// What a database holds besides rows, by name, each with a text that changes when it does.
pub type Objects = BTreeMap<String, String>;

pub fn altered(before: &Objects, after: &Objects) -> Vec<String> {
    let changed = after
        .iter()
        .filter_map(|(name, state)| match before.get(name) {
            None => Some(format!("{name} was created")),
            Some(was) => {
                (was != state).then(|| format!("{name} changed in its definition or grants"))
            }
        });
    let dropped = before.keys().filter(|name| !after.contains_key(*name));
    changed
        .chain(dropped.map(|name| format!("{name} was dropped")))
        .collect()
}

/// A value as it compares in a filter, where `7`, `7.0` and `"7"` are equal.
pub fn filter_text(value: &Value) -> String {
    match value.as_f64() {
        Some(float) if value.is_f64() => float.to_string(),
        _ => text_of(value),
    }
}

/// Parses JSON without rounding. A number that would not survive stays text, and so does
/// whatever is malformed or nested too deeply.
pub fn exact_json(text: &str) -> Value {
    exact_at(text, 1)
}

fn exact_at(text: &str, depth: usize) -> Value {
    let inner = |raw: &RawValue| exact_at(raw.get(), depth + 1);
    let parsed = match text.trim_start().bytes().next() {
        Some(b'{' | b'[') if depth >= MAX_DEPTH => None,
        Some(b'{') => (serde_json::from_str::<BTreeMap<String, &RawValue>>(text).ok())
            .map(|members| members.into_iter().map(|(k, v)| (k, inner(v))).collect()),
        Some(b'[') => (serde_json::from_str::<Vec<&RawValue>>(text).ok())
            .map(|items| items.into_iter().map(inner).collect()),
        Some(b'-' | b'0'..=b'9') => exact_number(text.trim()),
        _ => serde_json::from_str(text).ok(),
    };
    parsed.unwrap_or_else(|| text.into())
}

fn exact_number(text: &str) -> Option<Value> {
    let digits = |number: &str| {
        let mantissa = number.chars().take_while(|c| !matches!(c, 'e' | 'E'));
        let digits: String = mantissa.filter(char::is_ascii_digit).collect();
        digits.trim_matches('0').to_owned()
    };
    let whole = (text.parse::<i64>().map(Value::from)).or(text.parse::<u64>().map(Value::from));
    whole.ok().or_else(|| {
        let float = text.parse::<f64>().ok().filter(|float| float.is_finite())?;
        (digits(&format!("{float:e}")) == digits(text)).then(|| float.into())
    })
}

/// How many changed rows and bytes one `advance` has loaded.
#[derive(Clone, Copy, Default)]
pub struct ChangeSize {
    pub rows: usize,
    pub bytes: usize,
}

impl ChangeSize {
    /// The error is the reason for a gap.
    pub fn check(self) -> Result<(), String> {
        if self.rows > MAX_CHANGED_ROWS || self.bytes > MAX_CHANGED_MIB << 20 {
            return Err(format!(
                "more than {MAX_CHANGED_ROWS} rows or {MAX_CHANGED_MIB} MiB changed at once"
            ));
        }
        Ok(())
    }
}

pub fn all_gaps<'a>(tables: impl Iterator<Item = &'a String>, why: &str) -> Changes {
    Changes {
        gaps: tables.map(|name| (name.clone(), why.into())).collect(),
        ..Changes::default()
    }
}

/// Pairs the removed row versions with the added ones: by key, or else by their contents.
pub fn pair(table: &str, key: &[String], removed: Vec<Row>, added: Vec<Row>) -> Vec<RowChange> {
    let identity = |row: &Row| {
        let values = key
            .iter()
            .map(|name| row.get(name).filter(|v| !v.is_null()));
        // SQLite lets a primary key be null, in any number of rows.
        match values.collect::<Option<Vec<_>>>() {
            Some(values) if !values.is_empty() => joined(values.iter().map(|v| v.to_string()), ","),
            _ => joined(row.values().map(Value::to_string), ","),
        }
    };
    let mut unpaired = BTreeMap::<String, Vec<Row>>::new();
    for row in removed {
        unpaired.entry(identity(&row)).or_default().push(row);
    }
    let change = |old, new| RowChange {
        table: table.into(),
        old,
        new,
    };
    let mut changes = Vec::new();
    for row in added {
        let old = unpaired.get_mut(&identity(&row)).and_then(Vec::pop);
        changes.push(change(old, Some(row)));
    }
    let deleted = unpaired.into_values().flatten();
    changes.extend(deleted.map(|row| change(Some(row), None)));
    changes
}
