//! Adds one row, inside a transaction that the caller ends.

use rigorrun_judge::value::Row;
use serde_json::Value;
use tokio_postgres::types::Type;

use super::connection::{PgConnection, QueryError};
use super::select::Matcher;
use super::table::Table;
use crate::SystemError;
use crate::sql::{self, joined, quote};

pub async fn insert(
    connection: &PgConnection,
    table: &Table,
    row: &Row,
) -> Result<Row, SystemError> {
    let failed = |error: QueryError| error.during(&format!("insert into `{}`", table.name));
    let mut typed = Vec::new();
    for name in row.keys() {
        let (at, _) = sql::column(&table.name, &table.info, name)?;
        typed.push(format!("{} {}", quote(name), table.types[at].declared));
    }
    let names = joined(row.keys().map(|name| quote(name)), ", ");
    let values = match typed.join(", ").as_str() {
        "" => "DEFAULT VALUES".into(),
        typed => format!("({names}) SELECT * FROM json_to_record($1::json) AS given({typed})"),
    };
    let (path, cells) = (&table.path, table.cells());
    let sql = format!("INSERT INTO {path} AS t {values} RETURNING {cells}");
    let json = Value::Object(row.clone()).to_string();
    let returned = connection.query(&sql, &[(&json, Type::TEXT)]).await;
    let returned = returned.map_err(failed)?.pop();
    let (inserted, _) = table.decode(&returned.ok_or_else(|| sql::not_stored(&table.name))?);

    // `RETURNING` shows the row before any `AFTER` trigger has rewritten it.
    (connection.run("SET CONSTRAINTS ALL IMMEDIATE").await).map_err(failed)?;
    let key = &table.info.key;
    if key.is_empty() || !key.iter().all(|name| inserted.contains_key(name)) {
        return Ok(inserted);
    }
    let matcher = Matcher::new(table, key)?;
    let tuple = Vec::from_iter(matcher.tuple(key.iter().map(|name| &inserted[name])));
    let (relation, condition) = (table.relation(), matcher.condition());
    let sql = format!("SELECT {cells} FROM {relation} WHERE {condition}");
    let stored = connection.query(&sql, &[(&tuple, Type::TEXT_ARRAY)]).await;
    Ok((stored.map_err(failed)?.first()).map_or(inserted, |row| table.decode(row).0))
}
