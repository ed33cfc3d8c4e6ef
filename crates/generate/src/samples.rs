//! Recent rows of each table, and what their values look like.

use std::collections::BTreeMap;
use std::sync::LazyLock;

use regex::Regex;
use rigorrun_judge::value::Row;
use serde_json::Value;

/// How many rows to sample. A table with fewer in its sample is taken to be there in full.
pub const SAMPLE_ROWS: usize = 200;

/// By table name, newest first.
pub type Samples = BTreeMap<String, Vec<Row>>;

pub(crate) fn rows<'a>(samples: &'a Samples, table: &str) -> &'a [Row] {
    samples.get(table).map_or(&[], Vec::as_slice)
}

pub(crate) fn cell<'a>(row: &'a Row, column: &str) -> Option<&'a Value> {
    row.get(column).filter(|value| !value.is_null())
}

pub(crate) fn values<'a>(rows: &'a [Row], column: &str) -> impl Iterator<Item = &'a Value> {
    rows.iter().filter_map(move |row| cell(row, column))
}

pub(crate) fn pattern(source: &str) -> Regex {
    Regex::new(source).expect("a valid pattern")
}

/// With dashes or without.
pub(crate) fn is_uuid(text: &str) -> bool {
    static UUID: LazyLock<Regex> =
        LazyLock::new(|| pattern("^[[:xdigit:]]{8}(-?[[:xdigit:]]{4}){3}-?[[:xdigit:]]{12}$"));
    UUID.is_match(text)
}

/// A date, a time of day or both, and nothing else.
pub(crate) fn is_moment(text: &str) -> bool {
    static MOMENT: LazyLock<Regex> = LazyLock::new(|| {
        pattern("^([0-9]{4}-[0-9]{2}-[0-9]{2}|[0-9]{2}:[0-9]{2})[0-9:.+ TZ-]*(UTC)?$")
    });
    MOMENT.is_match(text)
}
