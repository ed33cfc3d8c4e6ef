//! Deletes rows, inside a transaction that the caller ends.
//!
//! Foreign keys are off, so none can cascade or set a null, and are checked here instead. The rows
//! are locked first, which keeps others from adding children. The session counts the rows that it
//! deletes, also through triggers that our user may not see.

use std::collections::{BTreeMap, HashMap};

use rigorrun_judge::schema::values_at;
use rigorrun_judge::value::Row;
use serde_json::Value;

use super::connection::{MyConnection, QueryError, code, quote};
use super::select::{Matcher, TUPLES_AT_ONCE, distinct};
use super::snapshot::HeldSnapshot;
use super::table::Table;
use super::triggers;
use crate::SystemError;
use crate::deletion::{self, DeleteError, DeleteFailure, Deletion, Lookup, Target};
use crate::sql::joined;

/// A row, and its hash.
type Located = (Row, u64);
type Counts = BTreeMap<String, usize>;

impl From<QueryError> for DeleteFailure {
    fn from(error: QueryError) -> Self {
        match error.is_any(&code::CONFLICT) {
            true => Self::Conflict(SystemError::Refused(format!("cannot delete: {error}"))),
            false => error.during("delete").into(),
        }
    }
}

pub fn affects(table: &str) -> DeleteFailure {
    DeleteFailure::Failed(DeleteError::Affects(table.into()))
}

struct Transaction<'a> {
    connection: &'a MyConnection,
    snapshot: &'a HeldSnapshot,
}

/// What one pass over a deletion did.
struct Outcome {
    /// How many rows our statements deleted from each table.
    deleted: Counts,
    /// How many triggers deleted, apart from those in system-versioned tables.
    by_triggers: usize,
    /// Triggers may have deleted rows of a system-versioned table.
    may_hide_more: bool,
}

pub async fn delete(
    connection: &MyConnection,
    snapshot: &HeldSnapshot,
    deletion: &Deletion,
) -> Result<(), DeleteFailure> {
    let transaction = Transaction {
        connection,
        snapshot,
    };
    triggers::check(connection, snapshot, deletion).await?;
    connection
        .execute("SET foreign_key_checks = 0; SAVEPOINT deleting")
        .await?;
    let outcome = transaction.carry_out(deletion).await?;
    if outcome.by_triggers == 0 && !outcome.may_hide_more {
        return (deletion.check(&outcome.deleted)).map_err(DeleteFailure::Failed);
    }
    // To learn which tables lost rows, it is done again between two counts.
    connection.execute("ROLLBACK TO deleting").await?;
    let before = transaction.count_rows().await?;
    let dangling = transaction.count_dangling(deletion).await?;
    let (outcome, mut lost) = (transaction.carry_out(deletion).await?, Counts::new());
    lost.extend(outcome.deleted.clone());
    for (table, after) in transaction.count_rows().await? {
        let count = lost.entry(table.clone()).or_default();
        *count = before[&table].saturating_sub(after).max(*count);
    }
    deletion.check(&lost).map_err(DeleteFailure::Failed)?;
    let refused = |why: &str| {
        let why = format!("deleting it would make a trigger delete other rows, {why}");
        Err(SystemError::Refused(why).into())
    };
    let [lost, ours] = [&lost, &outcome.deleted].map(|it| it.values().sum::<usize>());
    if lost < ours + outcome.by_triggers {
        return refused("in a table that we cannot tell");
    }
    let now_dangling = transaction.count_dangling(deletion).await?;
    match now_dangling.iter().find(|it| *it.1 > dangling[it.0]) {
        Some((child, _)) => refused(&format!("to which rows of `{child}` refer")),
        None => Ok(()),
    }
}

impl Transaction<'_> {
    async fn carry_out(&self, deletion: &Deletion) -> Result<Outcome, DeleteFailure> {
        let [earlier_deletes, earlier_updates] = self.session_counts().await?;
        for (target, columns) in &deletion.unlinks {
            self.unlink(target, columns).await?;
        }
        let (orphans, mut deleted) = (self.locate_all(&deletion.orphans).await?, Counts::new());
        // What cannot be rolled back is deleted last.
        let mut last = Vec::new();
        for step in &deletion.steps {
            let located = self.locate_all(step).await?;
            if let Some(short) = deletion::by_table(step)
                .iter()
                .zip(&located)
                .find(|(wanted, found)| found.1.len() < wanted.1.len())
            {
                return Err(deletion::not_deleted(short.0.0).into());
            }
            for (table, rows) in &located {
                self.check_referrers(table, rows, located.iter().chain(&orphans))
                    .await?;
            }
            let (now, later): (Vec<_>, Vec<_>) =
                located.into_iter().partition(|it| it.0.has_snapshots());
            for (table, rows) in &now {
                *deleted.entry(table.name.clone()).or_default() +=
                    self.delete_rows(table, rows).await?;
            }
            // A trigger may have added a child.
            for (table, rows) in &now {
                self.check_referrers(table, rows, orphans.iter()).await?;
            }
            last.extend(later);
        }
        for (table, rows) in last {
            *deleted.entry(table.name.clone()).or_default() +=
                self.delete_rows(table, &rows).await?;
        }
        let [deletes, updates] = self.session_counts().await?;
        let versioned = Vec::from_iter(self.snapshot.all_tables().filter(|it| it.is_versioned));
        let as_updates: usize = versioned
            .iter()
            .filter_map(|it| deleted.get(&it.name))
            .sum();
        let as_deletes = deleted.values().sum::<usize>() - as_updates;
        Ok(Outcome {
            by_triggers: deletes.saturating_sub(earlier_deletes + as_deletes),
            may_hide_more: !versioned.is_empty() && updates > earlier_updates + as_updates,
            deleted,
        })
    }

    /// How many rows this session has deleted, and how many it has updated.
    async fn session_counts(&self) -> Result<[usize; 2], DeleteFailure> {
        let sql = "SHOW SESSION STATUS WHERE Variable_name IN ('Handler_delete', 'Handler_update')";
        let rows = self.connection.query(sql).await?;
        let count = |name| rows.iter().find(|it| it.text(0) == name)?.number(1);
        let counts = count("Handler_delete").zip(count("Handler_update"));
        let why = "the server does not count the rows that a session deletes";
        Ok(counts.ok_or(SystemError::Refused(why.into()))?.into())
    }

    async fn count(&self, from: &str) -> Result<usize, QueryError> {
        let sql = format!("SELECT COUNT(*) FROM {from}");
        let rows = self.connection.query(&sql).await?;
        Ok(rows.iter().filter_map(|it| it.number::<usize>(0)).sum())
    }

    async fn count_rows(&self) -> Result<Counts, QueryError> {
        let mut counts = Counts::new();
        for table in self.snapshot.all_tables() {
            counts.insert(table.name.clone(), self.count(&table.path).await?);
        }
        Ok(counts)
    }

    /// By table, the rows whose foreign key finds no parent in one of the `trigger_tables`.
    async fn count_dangling(&self, deletion: &Deletion) -> Result<Counts, DeleteFailure> {
        let mut counts = Counts::new();
        for child in self.snapshot.all_tables() {
            let keys = child.info.foreign_keys.iter();
            for key in keys.filter(|it| deletion.trigger_tables.contains(&it.target)) {
                let pairs = key.columns.iter().zip(&key.target_columns);
                let equal = pairs.map(|(c, p)| format!("c.{} = p.{}", quote(c), quote(p)));
                let from = format!(
                    "{} c WHERE NOT EXISTS (SELECT 1 FROM {} p WHERE {})",
                    child.path,
                    self.snapshot.table(&key.target)?.path,
                    joined(equal, " AND ")
                );
                *counts.entry(child.name.clone()).or_default() += self.count(&from).await?;
            }
        }
        Ok(counts)
    }

    /// Also locks the rows.
    async fn locate(&self, table: &Table, rows: &[&Row]) -> Result<Vec<Located>, DeleteFailure> {
        let mut located = Vec::new();
        for lookup in Lookup::of(&table.name, &table.info, rows)? {
            let matcher = Matcher::new(table, lookup.columns.iter().copied())?;
            let tuples = lookup.tuples().map(|it| it.into_iter().cloned().collect());
            let tuples = distinct(&Vec::from_iter(tuples));
            let mut found = Vec::new();
            // Where SQL cannot test every column, two queries could find the same row.
            let at_once = if matcher.is_complete() {
                TUPLES_AT_ONCE
            } else {
                usize::MAX
            };
            for tuples in tuples.chunks(at_once) {
                let sql = table.select(&format!("WHERE {} FOR UPDATE", matcher.exact(tuples)));
                let rows = table.decode_all(&self.connection.query(&sql).await?);
                found.extend(rows.into_iter().map(|it| (it.row, it.hash)));
            }
            located.extend(lookup.pick(found));
        }
        Ok(located)
    }

    /// In the order of the tables' names.
    async fn locate_all(
        &self,
        targets: &[Target],
    ) -> Result<Vec<(&Table, Vec<Located>)>, DeleteFailure> {
        let mut located = Vec::new();
        for (name, rows) in deletion::by_table(targets) {
            let table = self.snapshot.table(name)?;
            located.push((table, self.locate(table, &rows).await?));
        }
        Ok(located)
    }

    async fn unlink(&self, target: &Target, columns: &[String]) -> Result<(), DeleteFailure> {
        let table = self.snapshot.table(&target.table)?;
        let mut assignments = Vec::new();
        for name in columns {
            assignments.push(format!("{} = NULL", table.column(name)?.quoted()));
        }
        // Assigning such a column to itself keeps it from being set to the present.
        let stamps = table
            .columns
            .iter()
            .filter(|it| it.is_stamped && !columns.contains(&it.name));
        assignments.extend(stamps.map(|it| format!("{0} = {0}", it.quoted())));
        let located = self.locate(table, &[&target.values]).await?;
        let (path, assignments) = (&table.path, assignments.join(", "));
        let sql = format!(
            "UPDATE {path} SET {assignments} WHERE {} LIMIT 1",
            exactly(table, &located)?
        );
        match self.connection.execute(&sql).await?.affected {
            1 => Ok(()),
            _ => Err(deletion::not_deleted(&table.name).into()),
        }
    }

    async fn delete_rows(&self, table: &Table, rows: &[Located]) -> Result<usize, DeleteFailure> {
        let mut rows = rows.to_vec();
        rows.sort_by_key(|it| it.1);
        // Without a key, each set of equal rows needs a limit of its own.
        let batches: Vec<&[Located]> = match table.info.key.is_empty() {
            true => rows.chunk_by(|a, b| a.1 == b.1).collect(),
            false => rows.chunks(TUPLES_AT_ONCE).collect(),
        };
        let mut deleted = 0;
        for rows in batches {
            let sql = format!(
                "DELETE FROM {} WHERE {} LIMIT {}",
                table.path,
                exactly(table, rows)?,
                rows.len()
            );
            deleted += self.connection.execute(&sql).await?.affected as usize;
        }
        Ok(deleted)
    }

    /// Refuses if a foreign key, in any table, leads to these rows from one outside `may_point`.
    async fn check_referrers<'t>(
        &self,
        table: &Table,
        rows: &[Located],
        may_point: impl Iterator<Item = &'t (&'t Table, Vec<Located>)> + Clone,
    ) -> Result<(), DeleteFailure> {
        for child in self.snapshot.all_tables() {
            for key in child
                .info
                .foreign_keys
                .iter()
                .filter(|it| it.target == table.name)
            {
                let mut allowed = HashMap::<u64, usize>::new();
                for (_, hash) in may_point
                    .clone()
                    .filter(|it| it.0.name == child.name)
                    .flat_map(|it| &it.1)
                {
                    *allowed.entry(*hash).or_default() += 1;
                }
                let limit = allowed.values().sum::<usize>() + 1;
                let matcher = Matcher::new(child, &key.columns)?;
                let parents = rows
                    .iter()
                    .filter_map(|it| values_at(&it.0, &key.target_columns));
                for parents in distinct(&Vec::from_iter(parents)).chunks(TUPLES_AT_ONCE) {
                    let sql = format!(
                        "SELECT {} FROM {} WHERE {} LIMIT {limit} LOCK IN SHARE MODE",
                        child.hash(),
                        child.path,
                        matcher.collated(parents)
                    );
                    for found in self.connection.query(&sql).await? {
                        match found.number(0).and_then(|hash| allowed.get_mut(&hash)) {
                            Some(left @ 1..) => *left -= 1,
                            _ => return Err(affects(&child.name)),
                        }
                    }
                }
            }
        }
        Ok(())
    }
}

/// True of these rows and of their exact copies.
fn exactly(table: &Table, rows: &[Located]) -> Result<String, SystemError> {
    let Some((first, _)) = rows.first() else {
        return Ok("FALSE".into());
    };
    // The hashes decide. The columns are there for an index.
    let columns = match table.info.key.is_empty() {
        true => Vec::from_iter(first.iter().filter(|it| !it.1.is_null()).map(|it| it.0)),
        false => table.info.key.iter().collect(),
    };
    let tuple =
        |row: &Located| Vec::<Value>::from_iter(columns.iter().map(|it| row.0[*it].clone()));
    let narrowed = Matcher::new(table, columns.iter().copied())?
        .collated(&Vec::from_iter(rows.iter().map(tuple)));
    let hashes = joined(rows.iter().map(|it| it.1.to_string()), ", ");
    Ok(format!("{narrowed} AND {} IN ({hashes})", table.hash()))
}
