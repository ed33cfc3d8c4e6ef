//! Adds rows, inside a transaction that the caller ends.

use rigorrun_generate::clone::PlannedRow;
use rigorrun_judge::catalog::TableInfo;
use rigorrun_judge::value::Row;
use serde_json::Value;
use tokio_postgres::types::Type;

use super::connection::{PgConnection, QueryError};
use super::select::{self, Matcher};
use super::snapshot::HeldSnapshot;
use super::table::Table;
use crate::SystemError;
use crate::batch::{self, Statements};
use crate::source::Filter;
use crate::sql::{self, joined, quote};

const CHECK_CONSTRAINTS: &str = "SET CONSTRAINTS ALL IMMEDIATE";

pub async fn insert(
    connection: &PgConnection,
    table: &Table,
    row: &Row,
) -> Result<Row, SystemError> {
    let inserted = insert_row(connection, table, row, "").await?;
    // `RETURNING` shows the row before any `AFTER` trigger has rewritten it.
    (connection.run(CHECK_CONSTRAINTS).await).map_err(|error| failed(table, error))?;
    as_stored(connection, table, inserted).await
}

pub async fn insert_all(
    connection: &PgConnection,
    snapshot: &HeldSnapshot,
    rows: &[PlannedRow],
) -> Result<Vec<Row>, SystemError> {
    let failed = |error: QueryError| error.during("insert the new rows");
    connection
        .run("SET CONSTRAINTS ALL DEFERRED")
        .await
        .map_err(failed)?;
    let stored = batch::insert_all(
        &mut Transaction {
            connection,
            snapshot,
        },
        rows,
    )
    .await?;
    connection.run(CHECK_CONSTRAINTS).await.map_err(failed)?;
    Ok(stored)
}

fn failed(table: &Table, error: QueryError) -> SystemError {
    error.during(&format!("insert into `{}`", table.name))
}

/// A row's columns, and a query for its values in the JSON object that is the argument `json`.
fn columns_and_values(
    table: &Table,
    row: &Row,
    json: &str,
) -> Result<(String, String), SystemError> {
    let mut typed = Vec::new();
    for name in row.keys() {
        let (at, _) = sql::column(&table.name, &table.info, name)?;
        typed.push(format!("{} {}", quote(name), table.types[at].declared));
    }
    let names = joined(row.keys().map(|name| quote(name)), ", ");
    Ok((
        names,
        format!(
            "SELECT * FROM json_to_record({json}::json) AS given({})",
            typed.join(", ")
        ),
    ))
}

async fn insert_row(
    connection: &PgConnection,
    table: &Table,
    row: &Row,
    options: &str,
) -> Result<Row, SystemError> {
    let values = match columns_and_values(table, row, "$1")? {
        _ if row.is_empty() => "DEFAULT VALUES".into(),
        (names, values) => format!("({names}) {options} {values}"),
    };
    let sql = format!(
        "INSERT INTO {} AS t {values} RETURNING {}",
        table.path,
        table.cells()
    );
    let json = Value::Object(row.clone()).to_string();
    let returned = connection.query(&sql, &[(&json, Type::TEXT)]).await;
    let returned = returned.map_err(|error| failed(table, error))?.pop();
    Ok(table
        .decode(&returned.ok_or_else(|| sql::not_stored(&table.name))?)
        .0)
}

async fn as_stored(
    connection: &PgConnection,
    table: &Table,
    inserted: Row,
) -> Result<Row, SystemError> {
    let key = table
        .info
        .key
        .iter()
        .map(|name| Some((name.clone(), inserted.get(name)?.clone())));
    match key.collect::<Option<Row>>().filter(|it| !it.is_empty()) {
        Some(key) => Ok(find(connection, table, &key)
            .await?
            .pop()
            .unwrap_or(inserted)),
        None => Ok(inserted),
    }
}

async fn find(
    connection: &PgConnection,
    table: &Table,
    selected: &Row,
) -> Result<Vec<Row>, SystemError> {
    let matcher = Matcher::new(table, selected.keys())?;
    let tuple = Vec::from_iter(matcher.tuple(selected.values()));
    let sql = format!(
        "SELECT {} FROM {} WHERE {}",
        table.cells(),
        table.relation(),
        matcher.condition()
    );
    let rows = connection.query(&sql, &[(&tuple, Type::TEXT_ARRAY)]).await;
    let rows = rows.map_err(|error| failed(table, error))?;
    Ok(rows.iter().map(|row| table.decode(row).0).collect())
}

struct Transaction<'a> {
    connection: &'a PgConnection,
    snapshot: &'a HeldSnapshot,
}

impl Transaction<'_> {
    fn table(&self, name: &str) -> Result<&Table, SystemError> {
        sql::table(&self.snapshot.tables, name)
    }
}

impl Statements for Transaction<'_> {
    fn info(&self, table: &str) -> Result<TableInfo, SystemError> {
        Ok(self.table(table)?.info.clone())
    }

    /// A row that is tried a second time has the key that an identity column gave it.
    async fn insert(&mut self, table: &str, row: &Row) -> Result<Row, SystemError> {
        let table = self.table(table)?;
        let inserted = insert_row(self.connection, table, row, "OVERRIDING SYSTEM VALUE").await?;
        as_stored(self.connection, table, inserted).await
    }

    async fn update(
        &mut self,
        table: &str,
        selected: &Row,
        values: &Row,
    ) -> Result<(), SystemError> {
        let table = self.table(table)?;
        let matcher = Matcher::new(table, selected.keys())?;
        let tuple = Vec::from_iter(matcher.tuple(selected.values()));
        let (names, query) = columns_and_values(table, values, "$2")?;
        let sql = format!(
            "UPDATE {} SET ({names}) = ({query}) WHERE {}",
            table.relation(),
            matcher.condition()
        );
        let json = Value::Object(values.clone()).to_string();
        let updated = self
            .connection
            .execute(&sql, &[(&tuple, Type::TEXT_ARRAY), (&json, Type::TEXT)])
            .await;
        updated.map(drop).map_err(|error| failed(table, error))
    }

    async fn find(&mut self, table: &str, selected: &Row) -> Result<Vec<Row>, SystemError> {
        find(self.connection, self.table(table)?, selected).await
    }

    async fn existed(&mut self, table: &str, selected: &Row) -> Result<bool, SystemError> {
        let rows = select::select(
            &self.snapshot.connection,
            self.table(table)?,
            &Filter::of(selected),
            1,
        )
        .await?;
        Ok(!rows.is_empty())
    }
}
