//! Selecting among rows that are held in memory.

use std::collections::HashSet;

use rigorrun_judge::value::{Row, lookup, text_of};
use serde_json::Value;

use crate::source::Filter;

/// The last `limit` rows that match.
pub(crate) fn select<'a>(
    rows: impl IntoIterator<Item = &'a Row>,
    filter: &Filter,
    limit: usize,
) -> Vec<Row> {
    let rows = rows.into_iter();
    let mut found: Vec<&Row> = match filter {
        Filter::All => rows.collect(),
        Filter::In(columns, tuples) => {
            let wanted: HashSet<Vec<String>> = (tuples.iter())
                .map(|tuple| tuple.iter().map(text_of).collect())
                .collect();
            let matches = |row: &&Row| texts(row, columns).is_some_and(|has| wanted.contains(&has));
            rows.filter(matches).collect()
        }
        Filter::Mentions(texts) => rows
            .filter(|row| {
                row.values()
                    .any(|value| texts.iter().any(|it| contains(value, it)))
            })
            .collect(),
        Filter::Contains(text) => rows
            .filter(|row| row.values().any(|value| contains(value, text)))
            .collect(),
    };
    let last = found.split_off(found.len().saturating_sub(limit));
    last.into_iter().cloned().collect()
}

/// A row's values in these columns, unless one is missing or null.
pub(crate) fn texts(row: &Row, columns: &[String]) -> Option<Vec<String>> {
    let text = |column: &String| lookup(row, column).filter(|v| !v.is_null()).map(text_of);
    columns.iter().map(text).collect()
}

fn contains(value: &Value, text: &str) -> bool {
    match value {
        Value::String(whole) => whole
            .to_ascii_lowercase()
            .contains(&text.to_ascii_lowercase()),
        Value::Array(items) => items.iter().any(|item| contains(item, text)),
        Value::Object(members) => members.values().any(|member| contains(member, text)),
        _ => false,
    }
}
