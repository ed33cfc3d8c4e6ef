//! Adds one row to the real file.

use std::path::Path;

use rigorrun_judge::value::Row;
use rusqlite::types::Value as Stored;
use rusqlite::{Connection, OptionalExtension, TransactionBehavior, params_from_iter};

use super::catalog::Table;
use super::file::{self, failed};
use super::rows::{self, columns};
use crate::SystemError;
use crate::sql::{self, joined, quote};

/// Commits unless SQLite or `write` returns an error.
fn transact<T>(
    path: &Path,
    write: impl FnOnce(&Connection) -> rusqlite::Result<Result<T, SystemError>>,
) -> rusqlite::Result<Result<T, SystemError>> {
    let mut live = file::connect(path)?;
    let transaction = live.transaction_with_behavior(TransactionBehavior::Immediate)?;
    let outcome = write(&transaction)?;
    if outcome.is_ok() {
        transaction.commit()?;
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

pub fn insert(path: &Path, table: &Table, row: &Row) -> Result<Row, SystemError> {
    let columns = columns(table, row.keys())?;
    let arguments = (columns.iter().zip(row.values())).map(|(c, value)| rows::stored(c, value));
    let names = joined(row.keys().map(|name| quote(name)), ", ");
    let values = match row.len() {
        0 => "DEFAULT VALUES".into(),
        count => format!("({names}) VALUES ({})", vec!["?"; count].join(", ")),
    };
    // A table's own `ON CONFLICT REPLACE` would delete a row that is not ours. `OR ABORT` is
    // used only then, since it overrides the statements in triggers too.
    let squeezed = table.sql.to_uppercase().replace(char::is_whitespace, "");
    let verb = match squeezed.contains("ONCONFLICTREPLACE") {
        true => "INSERT OR ABORT",
        false => "INSERT",
    };
    let sql = format!("{verb} INTO {} {values}", quote(&table.name));
    let written = transact(path, |db| {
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
        Ok(stored.ok_or_else(|| sql::not_stored(&table.name)))
    });
    written.map_err(|error| failed(&format!("insert into `{}`", table.name), &error))?
}
