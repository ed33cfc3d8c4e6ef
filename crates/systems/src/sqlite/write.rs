//! Adds rows to the real file.

use futures_util::FutureExt;
use rigorrun_generate::clone::PlannedRow;
use rigorrun_judge::catalog::TableInfo;
use rigorrun_judge::value::Row;
use rusqlite::types::Value as Stored;
use rusqlite::{Connection, OptionalExtension, params_from_iter};

use super::catalog::Table;
use super::file::{LiveFile, failed};
use super::mirror::Mirror;
use super::rows::{self, columns};
use super::snapshot::CopiedSnapshot;
use super::transaction::Transaction;
use crate::SystemError;
use crate::batch::{self, Statements};
use crate::source::{BeforeCommit, Filter};
use crate::sql::{self, joined, quote};

/// Commits if `write` returns true with its result.
fn transact<T>(
    mirror: &mut Mirror,
    what: &str,
    write: impl FnOnce(&Connection, &CopiedSnapshot) -> Result<(bool, T), SystemError>,
) -> Result<T, SystemError> {
    let (failed, live) = (|error| failed(what, &error), LiveFile::open(&mirror.path)?);
    let enforce_links = |db: &Connection| db.pragma_update(None, "foreign_keys", true);
    let transaction = Transaction::begin(&live, enforce_links).map_err(failed)?;
    let (commits, outcome) = write(&transaction.db, &mirror.snapshot)?;
    if commits {
        transaction
            .commit(&mut mirror.follower, &mirror.snapshot)
            .map_err(failed)?;
    }
    Ok(outcome)
}

pub fn located(table: &Table) -> String {
    let tests = table.locator.iter().map(|name| format!("{name} = ?"));
    format!("WHERE {}", joined(tests, " AND "))
}

pub fn locator(table: &Table, row: &rusqlite::Row, from: usize) -> rusqlite::Result<Vec<Stored>> {
    (0..table.locator.len())
        .map(|n| row.get(from + n))
        .collect()
}

pub fn insert(mirror: &mut Mirror, table: &str, row: &Row) -> Result<Row, SystemError> {
    transact(mirror, &format!("insert into `{table}`"), |db, snapshot| {
        Ok((
            true,
            insert_row(db, sql::table(&snapshot.tables, table)?, row)?,
        ))
    })
}

pub fn insert_all(
    mirror: &mut Mirror,
    rows: &[PlannedRow],
    before_commit: BeforeCommit,
) -> Result<Vec<Row>, SystemError> {
    transact(mirror, "insert the new rows", |db, snapshot| {
        let stored = batch::insert_all(&mut Batch { db, snapshot }, rows)
            .now_or_never()
            .expect("SQLite's statements never wait")?;
        Ok((before_commit(&stored)?, stored))
    })
}

/// A table's own `ON CONFLICT REPLACE` would delete a row that is not ours. `OR ABORT` is used only
/// then, since it overrides the statements in triggers too.
fn on_conflict(table: &Table) -> &'static str {
    let squeezed = table.sql.to_uppercase().replace(char::is_whitespace, "");
    if squeezed.contains("ONCONFLICTREPLACE") {
        "OR ABORT"
    } else {
        ""
    }
}

fn insert_row(db: &Connection, table: &Table, row: &Row) -> Result<Row, SystemError> {
    let columns = columns(table, row.keys())?;
    let arguments = (columns.iter().zip(row.values())).map(|(c, value)| rows::stored(c, value));
    let names = joined(row.keys().map(|name| quote(name)), ", ");
    let values = match row.len() {
        0 => "DEFAULT VALUES".into(),
        count => format!("({names}) VALUES ({})", vec!["?"; count].join(", ")),
    };
    let sql = format!(
        "INSERT {} INTO {} {values}",
        on_conflict(table),
        quote(&table.name)
    );
    let write = || {
        let arguments = params_from_iter(arguments);
        let location = if table.has_rowid {
            (db.execute(&sql, arguments)? == 1).then(|| vec![db.last_insert_rowid().into()])
        } else {
            let sql = format!("{sql} RETURNING {}", table.locator.join(", "));
            (db.query_row(&sql, arguments, |row| locator(table, row, 0))).optional()?
        };
        // Read again, since a trigger may have rewritten it.
        let sql = format!("{} {}", table.select(), located(table));
        let read = |at| db.query_row(&sql, params_from_iter(at), |r| Ok(rows::decode(table, r)));
        let stored = location
            .map(|at| read(at).optional())
            .transpose()?
            .flatten();
        Ok(stored)
    };
    let written =
        write().map_err(|error| failed(&format!("insert into `{}`", table.name), &error))?;
    written.ok_or_else(|| sql::not_stored(&table.name))
}

struct Batch<'a> {
    db: &'a Connection,
    snapshot: &'a CopiedSnapshot,
}

impl Batch<'_> {
    fn table(&self, name: &str) -> Result<&Table, SystemError> {
        sql::table(&self.snapshot.tables, name)
    }
}

impl Statements for Batch<'_> {
    fn info(&self, table: &str) -> Result<TableInfo, SystemError> {
        Ok(self.table(table)?.info.clone())
    }

    async fn insert(&mut self, table: &str, row: &Row) -> Result<Row, SystemError> {
        insert_row(self.db, self.table(table)?, row)
    }

    async fn update(
        &mut self,
        table: &str,
        selected: &Row,
        values: &Row,
    ) -> Result<(), SystemError> {
        let table = self.table(table)?;
        let (assignments, mut arguments) = rows::equal_to(table, values, ", ")?;
        let (tests, key) = rows::equal_to(table, selected, " AND ")?;
        arguments.extend(key);
        let sql = format!(
            "UPDATE {} {} SET {assignments} WHERE {tests}",
            on_conflict(table),
            quote(&table.name)
        );
        let updated = self.db.execute(&sql, params_from_iter(arguments));
        updated
            .map(drop)
            .map_err(|error| failed(&format!("insert into `{}`", table.name), &error))
    }

    async fn find(&mut self, table: &str, selected: &Row) -> Result<Vec<Row>, SystemError> {
        rows::select(self.db, self.table(table)?, &Filter::of(selected), 2)
    }

    async fn existed(&mut self, table: &str, selected: &Row) -> Result<bool, SystemError> {
        Ok(!rows::select(
            &self.snapshot.copy.db,
            self.table(table)?,
            &Filter::of(selected),
            1,
        )?
        .is_empty())
    }
}
