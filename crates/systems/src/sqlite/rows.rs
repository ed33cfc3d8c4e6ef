//! SQLite's values as JSON and back, and finding rows by them.

use std::collections::BTreeSet;

use rigorrun_judge::catalog::{Column, ColumnKind};
use rigorrun_judge::value::Row;
use rusqlite::types::{Value as Stored, ValueRef};
use rusqlite::{Connection, StatementStatus, params_from_iter};
use serde_json::Value;

use super::catalog::Table;
use super::file::failed;
use crate::SystemError;
use crate::source::Filter;
use crate::sql::{self, exact_json, filter_text, joined, quote};

/// Well under SQLite's limit on the arguments of one statement.
const VALUES_AT_ONCE: usize = 5000;

/// Reads a row that `Table::select` gave.
pub fn decode(table: &Table, row: &rusqlite::Row) -> Row {
    let columns = table.info.columns.iter().enumerate();
    columns
        .map(|(at, column)| (column.name.clone(), json(column, row.get_ref_unwrap(at))))
        .collect()
}

pub fn json(column: &Column, value: ValueRef) -> Value {
    match value {
        ValueRef::Null => Value::Null,
        ValueRef::Integer(flag @ 0..=1) if column.kind == ColumnKind::Bool => (flag == 1).into(),
        ValueRef::Integer(number) => number.into(),
        ValueRef::Real(number) if number.is_finite() => number.into(),
        ValueRef::Real(number) => number.to_string().into(),
        ValueRef::Blob(bytes) => format!("\\x{}", hex::encode(bytes)).into(),
        ValueRef::Text(bytes) => {
            // Invalid bytes are escaped, since one replacement character would hide a change.
            let chunks = bytes.utf8_chunks();
            let chunks = chunks.map(|c| format!("{}{}", c.valid(), c.invalid().escape_ascii()));
            let text = joined(chunks, "");
            match column.kind == ColumnKind::Json && text.starts_with(['{', '[']) {
                true => exact_json(&text),
                false => text.into(),
            }
        }
    }
}

fn blob(text: &str) -> Option<Stored> {
    hex::decode(text.strip_prefix("\\x")?)
        .ok()
        .map(Stored::Blob)
}

pub fn stored(column: &Column, value: &Value) -> Stored {
    match value {
        Value::Null => Stored::Null,
        Value::Bool(flag) => Stored::Integer((*flag).into()),
        Value::Number(number) => (number.as_i64().map(Stored::Integer))
            .or(number
                .as_f64()
                .filter(|_| number.is_f64())
                .map(Stored::Real))
            .unwrap_or_else(|| Stored::Text(number.to_string())),
        Value::String(text) => (blob(text).filter(|_| column.kind == ColumnKind::Bytes))
            .unwrap_or_else(|| Stored::Text(text.clone())),
        nested => Stored::Text(nested.to_string()),
    }
}

/// A value as it is compared. SQLite's flags are 0 and 1.
pub fn comparable(value: &Value) -> Option<String> {
    match value {
        Value::Null => None,
        Value::Bool(flag) => Some(u8::from(*flag).to_string()),
        other => Some(filter_text(other)),
    }
}

/// Each way in which a column might store this text.
fn representations(text: &str) -> impl Iterator<Item = Stored> {
    let number = (text.parse().map(Stored::Integer).ok()).or(text.parse().map(Stored::Real).ok());
    [Some(Stored::Text(text.into())), number, blob(text)]
        .into_iter()
        .flatten()
}

/// Calls `found` with each row whose columns equal one of the tuples, until it returns false.
/// Here a null equals a null. Returns how many rows a query stepped through for want of an index.
pub fn find<'v>(
    db: &Connection,
    table: &Table,
    columns: &[&Column],
    tuples: impl Iterator<Item = Vec<&'v Value>>,
    mut found: impl FnMut(Row, &rusqlite::Row) -> rusqlite::Result<bool>,
) -> rusqlite::Result<usize> {
    let mut scanned = 0;
    let tuples = tuples.map(|tuple| tuple.into_iter().map(comparable).collect());
    let tuples: Vec<Vec<Option<String>>> = Vec::from_iter(tuples.collect::<BTreeSet<_>>());
    for tuples in tuples.chunks(VALUES_AT_ONCE.div_ceil(columns.len().max(1))) {
        // SQL narrows the rows down by index, and the exact comparison is made here.
        let (mut sql, mut arguments) = (format!("{} WHERE 1", table.select()), Vec::new());
        for (at, column) in columns.iter().enumerate() {
            let texts = tuples.iter().map(|tuple| tuple.get(at)?.as_deref());
            if let Some(texts) = texts.collect::<Option<BTreeSet<_>>>()
                && column.kind != ColumnKind::Json
                // Text with invalid bytes is not stored in its escaped form.
                && !texts.iter().any(|it| it.contains("\\x") && blob(it).is_none())
            {
                let values: Vec<Stored> = texts.into_iter().flat_map(representations).collect();
                let marks = vec!["?"; values.len()].join(",");
                sql += &format!(" AND {} IN ({marks})", quote(&column.name));
                arguments.extend(values);
            }
        }
        let mut statement = db.prepare_cached(&sql)?;
        statement.reset_status(StatementStatus::FullscanStep);
        let mut rows = statement.query(params_from_iter(arguments))?;
        while let Some(raw) = rows.next()? {
            let row = decode(table, raw);
            let tuple = columns.iter().map(|c| comparable(&row[&c.name])).collect();
            if tuples.binary_search(&tuple).is_ok() && !found(row, raw)? {
                return Ok(scanned);
            }
        }
        drop(rows);
        scanned = statement.get_status(StatementStatus::FullscanStep) as usize;
    }
    Ok(scanned)
}

/// The newest rows, of those with one of `texts` in any value that is stored as text.
fn newest(
    db: &Connection,
    table: &Table,
    texts: Option<&[String]>,
    limit: usize,
) -> rusqlite::Result<Vec<Row>> {
    let mut sql = table.select();
    if let Some(texts) = texts {
        let names = table.info.columns.iter().map(|column| quote(&column.name));
        let tests = names.map(|name| {
            let each =
                (1..=texts.len()).map(|at| format!(" OR instr(lower({name}), lower(?{at}))"));
            format!("(typeof({name}) = 'text' AND (0{}))", joined(each, ""))
        });
        sql += &format!(" WHERE {}", joined(tests, " OR "));
    }
    if let Some(first) = table.locator.first() {
        sql += &format!(" ORDER BY {first} DESC");
    }
    let mut statement = db.prepare(&sql)?;
    let rows = statement.query_map(params_from_iter(texts.unwrap_or_default()), |row| {
        Ok(decode(table, row))
    })?;
    rows.take(limit).collect()
}

pub fn columns<'a, 'n>(
    table: &'a Table,
    names: impl IntoIterator<Item = &'n String>,
) -> Result<Vec<&'a Column>, SystemError> {
    let column = |name: &String| Ok(sql::column(&table.name, &table.info, name)?.1);
    names.into_iter().map(column).collect()
}

pub fn select(
    db: &Connection,
    table: &Table,
    filter: &Filter,
    limit: usize,
) -> Result<Vec<Row>, SystemError> {
    let rows = match filter {
        _ if limit == 0 || table.info.hidden.is_some() => Ok(Vec::new()),
        Filter::All => newest(db, table, None, limit),
        Filter::Contains(text) => newest(db, table, Some(std::slice::from_ref(text)), limit),
        Filter::Mentions(texts) => newest(db, table, Some(texts), limit),
        Filter::In(names, tuples) => return Ok(matching(db, table, names, tuples, limit)?.0),
    };
    rows.map_err(|error| failed(&format!("read `{}`", table.name), &error))
}

/// The rows for a `Filter::In`, and the count that `find` returns.
pub fn matching(
    db: &Connection,
    table: &Table,
    names: &[String],
    tuples: &[Vec<Value>],
    limit: usize,
) -> Result<(Vec<Row>, usize), SystemError> {
    let tuples = tuples.iter().filter(|t| !t.iter().any(Value::is_null));
    let tuples = tuples.map(|tuple| tuple.iter().collect());
    let mut found = Vec::new();
    let scanned = find(db, table, &columns(table, names)?, tuples, |row, _| {
        found.push(row);
        Ok(found.len() < limit)
    });
    let scanned = scanned.map_err(|error| failed(&format!("read `{}`", table.name), &error))?;
    Ok((found, scanned))
}

/// A test that each of these columns has its value, and the arguments for it.
pub fn equal_to(
    table: &Table,
    values: &Row,
    separator: &str,
) -> Result<(String, Vec<Stored>), SystemError> {
    let arguments = (columns(table, values.keys())?
        .into_iter()
        .zip(values.values()))
    .map(|(column, value)| stored(column, value));
    let tests = values.keys().map(|name| format!("{} = ?", quote(name)));
    Ok((joined(tests, separator), arguments.collect()))
}

/// The least and the greatest integer, and the number of steps that SQLite took to find them.
pub fn range(
    db: &Connection,
    table: &Table,
    column: &str,
    scope: &Row,
) -> Result<(Option<(i64, i64)>, usize), SystemError> {
    let ((tests, arguments), column) = (equal_to(table, scope, " AND ")?, quote(column));
    let scope = if scope.is_empty() { "1" } else { &tests };
    let rows = format!(
        "FROM {} WHERE typeof({column}) = 'integer' AND {scope}",
        quote(&table.name)
    );
    // Apart, since only then can SQLite take each from the end of an index.
    let sql = format!("SELECT (SELECT min({column}) {rows}), (SELECT max({column}) {rows})");
    let range = db.prepare(&sql).and_then(|mut statement| {
        let arguments = params_from_iter(arguments.iter().chain(&arguments));
        let bounds =
            statement.query_row(arguments, |row| Ok(Option::zip(row.get(0)?, row.get(1)?)))?;
        Ok((
            bounds,
            statement.get_status(StatementStatus::VmStep) as usize,
        ))
    });
    range.map_err(|error| failed(&format!("read `{}`", table.name), &error))
}
