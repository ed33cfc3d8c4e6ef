//! Filters as SQL.

use rigorrun_judge::catalog::ColumnKind;
use rigorrun_judge::value::Row;
use serde_json::Value;

use super::column::{Storage, StoredColumn};
use super::connection::{MyConnection, QueryError, bytes_literal, quote};
use super::table::Table;
use crate::SystemError;
use crate::source::Filter;
use crate::sql::{filter_text, joined};

/// MariaDB turns a longer list into a join, which may not use an index.
pub const TUPLES_AT_ONCE: usize = 400;

/// A test of some columns against tuples of values.
pub struct Matcher<'a> {
    columns: Vec<&'a StoredColumn>,
}

impl<'a> Matcher<'a> {
    pub fn new<'n>(
        table: &'a Table,
        names: impl IntoIterator<Item = &'n String>,
    ) -> Result<Self, SystemError> {
        let columns = names.into_iter().map(|name| table.column(name));
        Ok(Self {
            columns: columns.collect::<Result<_, _>>()?,
        })
    }

    /// Whether `exact` is true only of the rows that `matches` accepts.
    pub fn is_complete(&self) -> bool {
        self.columns.iter().all(|it| it.is_comparable())
    }

    /// True of the rows that equal a tuple by their collations, as a foreign key compares them.
    pub fn collated(&self, tuples: &[Vec<Value>]) -> String {
        self.among(tuples, |column, value| {
            (column.is_comparable()).then(|| (column.quoted(), column.compared(value)))
        })
    }

    /// Like `collated`, but case, accents and trailing spaces count.
    pub fn exact(&self, tuples: &[Vec<Value>]) -> String {
        let is_text = |it: &StoredColumn| matches!(it.storage, Storage::Text { .. });
        if !self.columns.iter().any(|it| is_text(it)) {
            return self.collated(tuples);
        }
        let exact = self.among(tuples, |column, value| match is_text(column) {
            true => Some((
                format!(
                    "CAST(CONVERT({} USING utf8mb4) AS BINARY)",
                    column.selected()
                ),
                (!value.is_null()).then(|| bytes_literal(filter_text(value).as_bytes())),
            )),
            false => (column.is_comparable()).then(|| (column.quoted(), column.compared(value))),
        });
        format!("{} AND {exact}", self.collated(tuples))
    }

    /// `sides` gives an expression and the literal that it must equal, or `None` to skip a column.
    fn among(
        &self,
        tuples: &[Vec<Value>],
        sides: impl Fn(&StoredColumn, &Value) -> Option<(String, Option<String>)>,
    ) -> String {
        let (mut stored, mut given) = (Vec::new(), Vec::new());
        for tuple in tuples {
            let pairs = self.columns.iter().zip(tuple);
            let pairs = pairs.filter_map(|(column, value)| sides(column, value));
            let literals: Vec<Option<String>>;
            (stored, literals) = pairs.unzip();
            given.extend(literals.into_iter().collect::<Option<Vec<_>>>());
        }
        match (&stored[..], &given[..]) {
            (_, []) => "FALSE".into(),
            ([], _) => "TRUE".into(),
            ([only], _) => format!("{only} IN ({})", given.concat().join(", ")),
            // In `UPDATE` and `DELETE`, a list of rows may not use an index.
            _ => {
                let equal = |(stored, given): (&String, &String)| format!("{stored} = {given}");
                let all =
                    |tuple: &Vec<String>| joined(stored.iter().zip(tuple).map(equal), " AND ");
                format!("({})", joined(given.iter().map(all), " OR "))
            }
        }
    }

    /// Tests the columns that SQL cannot, on a row that `exact` has found.
    pub fn matches(&self, row: &Row, tuples: &[Vec<Value>]) -> bool {
        let is_equal = |(column, value): (&&StoredColumn, &Value)| {
            let stored = &row[&column.name];
            !value.is_null() && (stored == value || filter_text(stored) == filter_text(value))
        };
        self.is_complete() || (tuples.iter()).any(|it| self.columns.iter().zip(it).all(is_equal))
    }
}

/// The rows of a held snapshot.
pub async fn select(
    connection: &MyConnection,
    table: &Table,
    filter: &Filter,
    limit: usize,
) -> Result<Vec<Row>, SystemError> {
    let read = async |clauses: &str, limit: usize| {
        let rows = connection
            .read(&table.select(&format!("{clauses} LIMIT {limit}")))
            .await;
        let rows = rows.map_err(|error| failed(table, error))?;
        Ok::<_, SystemError>(Vec::from_iter(rows.iter().map(|it| table.decode(it).row)))
    };
    let is_text = |it: &ColumnKind| matches!(it, ColumnKind::Text(_));
    match filter {
        Filter::All => read(&newest_first(table), limit).await,
        Filter::Contains(text) => read(&containing(table, is_text, &[text]), limit).await,
        Filter::Mentions(texts) => {
            let has_text = |it: &ColumnKind| is_text(it) || *it == ColumnKind::Json;
            read(&containing(table, has_text, &Vec::from_iter(texts)), limit).await
        }
        Filter::In(names, tuples) => {
            let (matcher, mut rows) = (Matcher::new(table, names)?, Vec::new());
            for tuples in distinct(tuples).chunks(TUPLES_AT_ONCE) {
                let wanted = match matcher.is_complete() {
                    true => limit.saturating_sub(rows.len()),
                    false => usize::MAX,
                };
                let found = read(&format!("WHERE {}", matcher.exact(tuples)), wanted).await?;
                rows.extend(found.into_iter().filter(|it| matcher.matches(it, tuples)));
            }
            rows.truncate(limit);
            Ok(rows)
        }
    }
}

/// So that no row is found by two queries.
pub fn distinct(tuples: &[Vec<Value>]) -> Vec<Vec<Value>> {
    let mut seen = std::collections::HashSet::new();
    let is_new = |tuple: &&Vec<Value>| seen.insert(Vec::from_iter(tuple.iter().map(filter_text)));
    tuples.iter().filter(is_new).cloned().collect()
}

pub async fn range(
    connection: &MyConnection,
    table: &Table,
    column: &str,
    scope: &Row,
) -> Result<Option<(i64, i64)>, SystemError> {
    // By collation, since that is how a unique key would compare the scope.
    let scope = Matcher::new(table, scope.keys())?.collated(&[scope.values().cloned().collect()]);
    let (column, path) = (table.column(column)?.quoted(), &table.path);
    let sql = format!("SELECT MIN({column}), MAX({column}) FROM {path} WHERE {scope}");
    let rows = connection.read(&sql).await;
    let rows = rows.map_err(|error| failed(table, error))?;
    let end = |at| Some(i64::try_from(rows.first()?.number::<i128>(at)?).unwrap_or(i64::MAX));
    Ok(end(0).zip(end(1)))
}

fn failed(table: &Table, error: QueryError) -> SystemError {
    error.during(&format!("read `{}`", table.name))
}

fn newest_first(table: &Table) -> String {
    let order = match table.auto_increment() {
        Some(column) => vec![&column.name],
        None => table.info.key.iter().collect(),
    };
    match order.is_empty() {
        true => String::new(),
        false => format!(
            "ORDER BY {}",
            joined(order.iter().map(|it| quote(it) + " DESC"), ", ")
        ),
    }
}

fn containing(
    table: &Table,
    is_searched: impl Fn(&ColumnKind) -> bool,
    texts: &[&String],
) -> String {
    let columns = table.columns.iter().filter(|it| is_searched(&it.kind));
    let lowered = |it: &StoredColumn| {
        format!(
            ", CAST(LOWER(CONVERT({} USING utf8mb4)) AS BINARY)",
            it.quoted()
        )
    };
    let columns = joined(columns.map(lowered), "");
    let tests = texts.iter().filter(|_| !columns.is_empty()).map(|text| {
        let text = bytes_literal(text.to_lowercase().as_bytes());
        // No UTF-8 text holds that byte.
        format!(" OR LOCATE({text}, CONCAT_WS(X'ff'{columns})) > 0")
    });
    format!("WHERE FALSE{}", joined(tests, ""))
}
