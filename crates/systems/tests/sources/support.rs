use rigorrun_judge::value::Row;
use rigorrun_systems::SystemError;
use rigorrun_systems::deletion::{Deletion, Target};
use rigorrun_systems::source::{Changes, Filter, Source};
use serde_json::{Value, json};

pub fn row(value: Value) -> Row {
    serde_json::from_value(value).unwrap()
}

pub fn names(names: &[&str]) -> Vec<String> {
    names.iter().map(|name| name.to_string()).collect()
}

pub fn tables(source: &dyn Source) -> Vec<&str> {
    source.catalog().keys().map(String::as_str).collect()
}

pub fn gaps(changes: &Changes) -> Vec<&str> {
    changes.gaps.keys().map(String::as_str).collect()
}

fn sorted(mut values: Vec<Value>) -> Value {
    values.sort_by_key(Value::to_string);
    values.into()
}

/// Each change as `[table, old, new]`.
pub fn listed(changes: &Changes) -> Value {
    let rows = changes.rows.iter();
    sorted(rows.map(|c| json!([c.table, c.old, c.new])).collect())
}

/// Advances, with no gap.
pub async fn changed(source: &mut dyn Source) -> Value {
    let changes = source.advance().await.unwrap();
    assert!(changes.gaps.is_empty(), "{:?}", changes.gaps);
    listed(&changes)
}

pub async fn selected(source: &mut dyn Source, table: &str, filter: Filter) -> Value {
    let rows = source.select(table, &filter, usize::MAX).await.unwrap();
    sorted(rows.into_iter().map(Value::Object).collect())
}

/// How many rows have one of these values in this column.
pub async fn matches(source: &mut dyn Source, table: &str, column: &str, values: Value) -> usize {
    let tuples = values.as_array().unwrap().iter().map(|v| vec![v.clone()]);
    let filter = Filter::In(names(&[column]), tuples.collect());
    source.select(table, &filter, 100).await.unwrap().len()
}

/// Deletes one row, as a deletion of its own.
pub async fn delete(source: &mut dyn Source, table: &str, values: &Row) -> Result<(), String> {
    let (table, values) = (table.into(), values.clone());
    let deletion = Deletion {
        steps: vec![vec![Target { table, values }]],
        ..Deletion::default()
    };
    let deleted = source.as_cleanable().unwrap().delete(&deletion).await;
    deleted.map_err(|error| error.to_string())
}

#[track_caller]
pub fn refusal<T>(result: Result<T, SystemError>) -> String {
    match result.err() {
        Some(SystemError::Refused(why)) => why,
        other => panic!("not refused: {other:?}"),
    }
}

#[track_caller]
pub fn unreachable<T>(result: Result<T, SystemError>) -> String {
    match result.err() {
        Some(SystemError::Unreachable(why)) => why,
        other => panic!("not unreachable: {other:?}"),
    }
}
