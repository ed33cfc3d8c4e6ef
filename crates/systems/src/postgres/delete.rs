//! Deletes rows, inside a REPEATABLE READ transaction that the caller ends.
//!
//! The server counts the rows that a transaction deletes and updates in each table, also in tables
//! that our role may not read. That is how a cascade or a trigger is noticed before the commit.

use std::collections::{BTreeMap, HashMap, HashSet};

use rigorrun_judge::value::Row;
use tokio_postgres::types::Type;

use super::connection::{Arguments, PgConnection, QueryError};
use super::select::Matcher;
use super::snapshot::HeldSnapshot;
use super::table::Table;
use crate::SystemError;
use crate::deletion::{self, DeleteError, DeleteFailure, Deletion, Lookup, Target};
use crate::sql::{joined, quote};

/// A row version: the relation that holds it, and its `ctid`.
type Location = (u32, String);

/// The foreign keys to the table $1 that write when a row of it is deleted. Cascades are skipped if
/// the server keeps row counts ($2), since the counts reveal them.
const WRITING_KEYS: &str = "
SELECT k.conrelid,
    CASE c.relkind WHEN 'r' THEN 'ONLY ' ELSE '' END || k.conrelid::regclass::text,
    (SELECT string_agg(format('c.%I = t.%I', a.attname, b.attname), ' AND ')
        FROM unnest(k.conkey, k.confkey) pair(child, parent)
        JOIN pg_attribute a ON (a.attrelid, a.attnum) = (k.conrelid, pair.child)
        JOIN pg_attribute b ON (b.attrelid, b.attnum) = (k.confrelid, pair.parent)),
    has_schema_privilege(c.relnamespace, 'USAGE') AND has_table_privilege(c.oid, 'SELECT')
        AND NOT row_security_active(c.oid)
FROM pg_constraint k JOIN pg_class c ON c.oid = k.conrelid
WHERE k.contype = 'f' AND k.conparentid = 0
    AND (k.confdeltype IN ('n', 'd') OR (k.confdeltype = 'c' AND NOT $2))
    AND coalesce(pg_partition_root(k.confrelid)::oid, k.confrelid) = $1";

const COUNTS: &str = "SELECT relid, n_tup_del, n_tup_upd FROM pg_stat_xact_user_tables
    WHERE n_tup_del > 0 OR n_tup_upd > 0";

impl From<QueryError> for DeleteFailure {
    fn from(error: QueryError) -> Self {
        match error.class() {
            Some("40") => Self::Conflict(SystemError::Refused(format!("cannot delete: {error}"))),
            _ => error.during("delete").into(),
        }
    }
}

struct Transaction<'a> {
    connection: &'a PgConnection,
    snapshot: &'a HeldSnapshot,
    /// Whether the server counts rows: `track_counts` is on.
    has_counts: bool,
    /// Tables that we may not read, and in which a foreign key could set a null.
    unreadable: HashSet<String>,
    /// How many rows our own statements deleted, by table.
    deleted: BTreeMap<String, usize>,
}

pub async fn delete(
    connection: &PgConnection,
    snapshot: &HeldSnapshot,
    deletion: &Deletion,
) -> Result<(), DeleteFailure> {
    let setting = "SELECT current_setting('track_counts')::bool";
    let mut transaction = Transaction {
        connection,
        snapshot,
        has_counts: (connection.query(setting, &[]).await?.iter()).any(|row| row.get(0)),
        unreadable: HashSet::new(),
        deleted: BTreeMap::new(),
    };
    // The counts also hold this connection's earlier transactions, until it has reported them.
    let earlier = transaction.counts().await?;
    for (target, columns) in &deletion.unlinks {
        transaction.unlink(target, columns).await?;
    }
    for step in &deletion.steps {
        transaction.step(step).await?;
    }
    connection.run("SET CONSTRAINTS ALL IMMEDIATE").await?;
    if !transaction.has_counts {
        return deletion
            .check(&transaction.deleted)
            .map_err(DeleteFailure::Failed);
    }
    let mut lost = BTreeMap::<String, usize>::new();
    for (relation, (deleted, updated)) in transaction.counts().await? {
        let (was_deleted, was_updated) = earlier.get(&relation).copied().unwrap_or_default();
        let table = snapshot.name_of(relation);
        if updated > was_updated && transaction.unreadable.contains(&table) {
            return Err(DeleteFailure::Failed(DeleteError::Affects(table)));
        }
        *lost.entry(table).or_default() += usize::try_from(deleted - was_deleted).unwrap_or(0);
    }
    deletion.check(&lost).map_err(DeleteFailure::Failed)
}

/// True of the rows of `t` whose relations and `ctid`s are in these two arguments.
fn is_at(relations: usize, tids: usize) -> String {
    format!(
        "t.ctid = ANY(${tids}::text[]::tid[]) AND (t.tableoid, t.ctid) IN
            (SELECT * FROM unnest(${relations}::oid[], ${tids}::text[]::tid[]))"
    )
}

impl Transaction<'_> {
    /// Rows deleted and updated, by relation.
    async fn counts(&self) -> Result<HashMap<u32, (i64, i64)>, QueryError> {
        let rows = self.connection.query(COUNTS, &[]).await?;
        let count = |row: &tokio_postgres::Row| (row.get(0), (row.get(1), row.get(2)));
        Ok(rows.iter().map(count).collect())
    }

    async fn locate(&self, table: &Table, rows: &[&Row]) -> Result<Vec<Location>, DeleteFailure> {
        let mut locations = Vec::new();
        for lookup in Lookup::of(&table.name, &table.info, rows)? {
            let matcher = Matcher::new(table, lookup.columns.iter().copied())?;
            let tuples = Vec::from_iter(lookup.tuples().filter_map(|it| matcher.tuple(it)));
            let (cells, relation) = (table.cells(), table.relation());
            let sql = format!(
                "SELECT {cells}, t.tableoid, t.ctid::text FROM {relation} WHERE {}",
                matcher.condition()
            );
            let arguments: &Arguments = &[(&tuples, Type::TEXT_ARRAY)];
            let found = self.connection.query(&sql, arguments).await?;
            let found = found
                .iter()
                .map(|it| (table.decode(it).0, (it.get(1), it.get(2))));
            locations.extend(lookup.pick(found.collect()).into_iter().map(|it| it.1));
        }
        Ok(locations)
    }

    async fn unlink(&self, target: &Target, columns: &[String]) -> Result<(), DeleteFailure> {
        let table = self.snapshot.table(&target.table)?;
        let locations = self.locate(table, &[&target.values]).await?;
        let (relations, tids): (Vec<u32>, Vec<String>) = locations.into_iter().unzip();
        let nulls = joined(
            columns.iter().map(|it| format!("{} = NULL", quote(it))),
            ", ",
        );
        let sql = format!(
            "UPDATE {} SET {nulls} WHERE {}",
            table.relation(),
            is_at(1, 2)
        );
        let arguments: &Arguments = &[(&relations, Type::OID_ARRAY), (&tids, Type::TEXT_ARRAY)];
        match self.connection.execute(&sql, arguments).await? {
            1 => Ok(()),
            _ => Err(deletion::not_deleted(&table.name).into()),
        }
    }

    /// One statement, since foreign keys are checked at its end and the rows may form a cycle.
    async fn step(&mut self, targets: &[Target]) -> Result<(), DeleteFailure> {
        let mut located = Vec::new();
        for (name, rows) in deletion::by_table(targets) {
            let table = self.snapshot.table(name)?;
            located.push((table, self.locate(table, &rows).await?));
        }
        let all: HashSet<&Location> = located
            .iter()
            .flat_map(|(_, locations)| locations)
            .collect();
        let mut arrays: Vec<(Vec<u32>, Vec<String>)> = Vec::new();
        let mut statements = Vec::new();
        for (at, (table, locations)) in located.iter().enumerate() {
            arrays.push(locations.iter().cloned().unzip());
            self.check_referrers(table, &arrays[at], &all).await?;
            let condition = is_at(2 * at + 1, 2 * at + 2);
            statements.push(format!(
                "DELETE FROM {} WHERE {condition}",
                table.relation()
            ));
        }
        let arguments = arrays.iter().flat_map(|(relations, tids)| {
            [
                (relations as _, Type::OID_ARRAY),
                (tids as _, Type::TEXT_ARRAY),
            ]
        });
        let arguments: Vec<_> = arguments.collect();
        let counts = self.execute_as_one(&statements, &arguments).await?;
        for ((table, _), count) in located.iter().zip(counts) {
            *self.deleted.entry(table.name.clone()).or_default() += count as usize;
        }
        Ok(())
    }

    /// Returns how many rows each statement affected.
    async fn execute_as_one(
        &self,
        statements: &[String],
        arguments: &Arguments<'_>,
    ) -> Result<Vec<i64>, QueryError> {
        Ok(match statements {
            // A table with a rule cannot be used in `WITH`.
            [only] => vec![self.connection.execute(only, arguments).await? as i64],
            several => {
                let parts = several.iter().enumerate();
                let parts = parts.map(|(at, it)| format!("d{at} AS ({it} RETURNING 1)"));
                let counts = (0..several.len()).map(|at| format!("(SELECT count(*) FROM d{at})"));
                let (parts, counts) = (joined(parts, ", "), joined(counts, ", "));
                let sql = format!("WITH {parts} SELECT ARRAY[{counts}]");
                let rows = self.connection.query(&sql, arguments).await?;
                rows.first().map_or(Vec::new(), |row| row.get(0))
            }
        })
    }

    /// A row that is added after this check fails the transaction as a conflict.
    async fn check_referrers(
        &mut self,
        table: &Table,
        (relations, tids): &(Vec<u32>, Vec<String>),
        deleted_too: &HashSet<&Location>,
    ) -> Result<(), DeleteFailure> {
        let arguments: &Arguments = &[(&table.oid, Type::OID), (&self.has_counts, Type::BOOL)];
        for key in self.connection.query(WRITING_KEYS, arguments).await? {
            let (name, is_readable) = (self.snapshot.name_of(key.get(0)), key.get(3));
            let (child, join): (&str, &str) = (key.get(1), key.get(2));
            if is_readable {
                let sql = format!(
                    "SELECT c.tableoid, c.ctid::text FROM {child} c JOIN {} ON {join}
                     WHERE {} LIMIT {}",
                    table.relation(),
                    is_at(1, 2),
                    deleted_too.len() + 1
                );
                let arguments: &Arguments =
                    &[(relations, Type::OID_ARRAY), (tids, Type::TEXT_ARRAY)];
                let rows = self.connection.query(&sql, arguments).await?;
                if (rows.iter()).all(|row| deleted_too.contains(&(row.get(0), row.get(1)))) {
                    continue;
                }
            } else if self.has_counts {
                self.unreadable.insert(name);
                continue;
            }
            return Err(DeleteFailure::Failed(DeleteError::Affects(name)));
        }
        Ok(())
    }
}
