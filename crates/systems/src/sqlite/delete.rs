//! Deletes rows in the real file.
//!
//! Foreign keys are off, so none can cascade or set a null, and are checked here instead. Temporary
//! triggers count what the database's own triggers delete.

use std::collections::{BTreeMap, HashSet};

use rigorrun_judge::value::Row;
use rusqlite::types::Value as Stored;
use rusqlite::{Connection, params_from_iter};

use super::catalog::Table;
use super::file::{LiveFile, failed};
use super::mirror::Mirror;
use super::rows::{self, columns};
use super::snapshot::CopiedSnapshot;
use super::transaction::Transaction;
use super::write::{located, locator};
use crate::deletion::{self, DeleteError, Deletion, Lookup, Target};
use crate::sql::{joined, quote};

/// A row, and its values for the table's locator.
type Located = (Row, Vec<Stored>);

impl From<rusqlite::Error> for DeleteError {
    fn from(error: rusqlite::Error) -> Self {
        failed("delete", &error).into()
    }
}

pub fn delete(mirror: &mut Mirror, deletion: &Deletion) -> Result<(), DeleteError> {
    let (live, snapshot) = (LiveFile::open(&mirror.path)?, &mirror.snapshot);
    let has_triggers = snapshot
        .all_tables()
        .any(|table| !table.triggers.is_empty());
    let transaction = Transaction::begin(&live, |db| {
        db.pragma_update(None, "foreign_keys", false)?;
        match has_triggers {
            true => count_deletions(db, snapshot),
            false => Ok(()),
        }
    })?;
    let db = &transaction.db;
    for (target, columns) in &deletion.unlinks {
        unlink(db, snapshot.table(&target.table)?, &target.values, columns)?;
    }
    let orphans = locate_all(db, snapshot, &deletion.orphans)?;
    let mut lost = BTreeMap::<String, usize>::new();
    for step in &deletion.steps {
        let step = locate_all(db, snapshot, step)?;
        let may_point = (step.iter().chain(&orphans))
            .flat_map(|(table, rows)| rows.iter().map(|(_, location)| name(table, location)));
        let may_point = may_point.collect();
        for (table, rows) in &step {
            check_referrers(db, snapshot, table, rows, &may_point)?;
        }
        for (table, rows) in step {
            let sql = format!("DELETE FROM {} {}", quote(&table.name), located(table));
            let mut statement = db.prepare(&sql)?;
            for (_, location) in rows {
                let deleted = statement.execute(params_from_iter(location))?;
                *lost.entry(table.name.clone()).or_default() += deleted;
            }
        }
    }
    if has_triggers {
        let mut counts = db.prepare("SELECT name, count(*) FROM rigorrun_deleted GROUP BY name")?;
        let count = |row: &rusqlite::Row| Ok((row.get(0)?, row.get::<_, u32>(1)? as usize));
        lost = counts.query_map([], count)?.collect::<Result<_, _>>()?;
    }
    deletion.check(&lost)?;
    Ok(transaction.commit(&mut mirror.follower, snapshot)?)
}

fn count_deletions(db: &Connection, snapshot: &CopiedSnapshot) -> rusqlite::Result<()> {
    db.execute_batch("CREATE TEMP TABLE IF NOT EXISTS rigorrun_deleted (name text)")?;
    for (at, table) in snapshot
        .all_tables()
        .filter(|it| !it.is_virtual)
        .enumerate()
    {
        let (target, name) = (quote(&table.name), table.name.replace('\'', "''"));
        db.execute_batch(&format!(
            "CREATE TEMP TRIGGER IF NOT EXISTS rigorrun_{at} AFTER DELETE ON main.{target}
             BEGIN INSERT INTO rigorrun_deleted VALUES ('{name}'); END"
        ))?;
    }
    Ok(())
}

fn name(table: &Table, location: &[Stored]) -> String {
    format!("{:?}", (&table.name, location))
}

fn location_of(table: &Table, row: &rusqlite::Row) -> rusqlite::Result<Vec<Stored>> {
    locator(table, row, table.info.columns.len())
}

fn locate(db: &Connection, table: &Table, rows: &[&Row]) -> Result<Vec<Located>, DeleteError> {
    let mut picked = Vec::new();
    for lookup in Lookup::of(&table.name, &table.info, rows)? {
        let searched = columns(table, lookup.columns.iter().copied())?;
        let mut found = Vec::new();
        rows::find(db, table, &searched, lookup.tuples(), |row, raw| {
            found.push((row, location_of(table, raw)?));
            Ok(true)
        })?;
        picked.extend(lookup.pick(found));
    }
    Ok(picked)
}

fn locate_all<'a>(
    db: &Connection,
    snapshot: &'a CopiedSnapshot,
    targets: &[Target],
) -> Result<Vec<(&'a Table, Vec<Located>)>, DeleteError> {
    let of_table = |(name, rows): (&str, Vec<&Row>)| {
        let table = snapshot.table(name)?;
        Ok((table, locate(db, table, &rows)?))
    };
    deletion::by_table(targets)
        .into_iter()
        .map(of_table)
        .collect()
}

fn unlink(db: &Connection, table: &Table, row: &Row, names: &[String]) -> Result<(), DeleteError> {
    let found = locate(db, table, &[row])?.pop();
    let (_, location) = found.ok_or_else(|| deletion::not_deleted(&table.name))?;
    let nulls = joined(names.iter().map(|it| format!("{} = NULL", quote(it))), ", ");
    let sql = format!(
        "UPDATE {} SET {nulls} {}",
        quote(&table.name),
        located(table)
    );
    db.execute(&sql, params_from_iter(location))?;
    Ok(())
}

/// Refuses if a foreign key, in any table, leads to these rows from one outside `may_point`.
fn check_referrers(
    db: &Connection,
    snapshot: &CopiedSnapshot,
    table: &Table,
    rows: &[Located],
    may_point: &HashSet<String>,
) -> Result<(), DeleteError> {
    for child in snapshot.all_tables() {
        for key in (child.info.foreign_keys.iter()).filter(|key| key.target == table.name) {
            let tuples = rows.iter().filter_map(|(row, _)| {
                let values = key.target_columns.iter().map(|column| row.get(column));
                values.map(|it| it.filter(|it| !it.is_null())).collect()
            });
            let mut is_free = true;
            rows::find(
                db,
                child,
                &columns(child, &key.columns)?,
                tuples,
                |_, raw| {
                    is_free = may_point.contains(&name(child, &location_of(child, raw)?));
                    Ok(is_free)
                },
            )?;
            if !is_free {
                return Err(DeleteError::Affects(child.name.clone()));
            }
        }
    }
    Ok(())
}
