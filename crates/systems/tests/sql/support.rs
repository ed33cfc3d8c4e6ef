use std::path::PathBuf;

use rigorrun_judge::value::Row;
use rigorrun_systems::SystemError;
use rigorrun_systems::deletion::{Deletion, Target};
use rigorrun_systems::postgres::Postgres;
use rigorrun_systems::selection::TableSelection;
use rigorrun_systems::source::{Changes, Filter, Source};
use rigorrun_systems::sqlite::Sqlite;
use serde_json::{Value, json};
use tempfile::TempDir;
use tokio_postgres::{Client, NoTls};

pub fn variable(name: &str) -> String {
    std::env::var(name).unwrap_or_else(|_| panic!("{name} is unset: use scripts/with-postgres"))
}

pub fn fresh_name() -> String {
    format!("t{:x}", rand::random::<u64>())
}

pub async fn client(url: &str) -> Client {
    let (client, connection) = tokio_postgres::connect(url, NoTls).await.unwrap();
    tokio::spawn(connection);
    client
}

pub async fn connect(url: &str, scope: &TableSelection) -> Result<Postgres, SystemError> {
    Postgres::connect(&url.into(), scope).await
}

/// A Postgres database of one test's own.
pub struct Database {
    pub name: String,
    pub url: String,
    pub admin: Client,
}

impl Database {
    pub async fn new(schema: &str) -> Self {
        let (server, name) = (variable("RIGORRUN_TEST_POSTGRES"), fresh_name());
        let create = format!("CREATE DATABASE {name}");
        client(&server).await.batch_execute(&create).await.unwrap();
        let url = format!("{}/{name}", server.rsplit_once('/').unwrap().0);
        let admin = client(&url).await;
        let database = Self { name, url, admin };
        // A lock of ours that is in the way fails a test, rather than hanging it.
        database.run("SET lock_timeout = '20s'").await;
        database.run(schema).await;
        database
    }

    pub async fn run(&self, sql: &str) {
        self.admin.batch_execute(sql).await.unwrap();
    }

    pub async fn source(&self) -> Postgres {
        connect(&self.url, &TableSelection::default())
            .await
            .unwrap()
    }

    /// Makes a role, which `grants` calls `ROLE_`, and returns its URL.
    pub async fn role(&self, grants: &str) -> String {
        let role = fresh_name();
        let sql = format!("CREATE ROLE ROLE_ LOGIN PASSWORD 'p@ss/w?rd'; {grants}");
        self.run(&sql.replace("ROLE_", &role)).await;
        let place = self.url.rsplit_once('@').unwrap().1;
        format!("postgres://{role}:p%40ss%2Fw%3Frd@{place}")
    }
}

/// An SQLite database of one test's own.
pub struct File {
    pub folder: TempDir,
    pub path: PathBuf,
}

impl File {
    pub fn new(schema: &str) -> Self {
        let folder = TempDir::new().unwrap();
        let path = folder.path().join("shop.db");
        let file = Self { folder, path };
        file.run(schema);
        file
    }

    /// It does not wait, so any lock of ours fails it.
    pub fn connection(&self) -> rusqlite::Connection {
        let connection = rusqlite::Connection::open(&self.path).unwrap();
        connection.busy_timeout(Default::default()).unwrap();
        connection
    }

    pub fn run(&self, sql: &str) {
        self.connection().execute_batch(sql).unwrap();
    }

    pub fn source(&self) -> Sqlite {
        Sqlite::open(&self.path, &TableSelection::default()).unwrap()
    }
}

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
    source
        .delete(&deletion)
        .await
        .map_err(|error| error.to_string())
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
