//! Adds rows, inside a transaction that the caller ends.
//!
//! MySQL has no `RETURNING`. A new row is found by the number that it was given, or else as the one
//! row that our transaction sees after the insert and did not see before.

use rigorrun_generate::clone::PlannedRow;
use rigorrun_judge::catalog::TableInfo;
use rigorrun_judge::value::Row;

use super::column::Storage;
use super::connection::{Answer, MyConnection};
use super::select::{self, Matcher};
use super::snapshot::HeldSnapshot;
use super::table::{StoredRow, Table};
use crate::SystemError;
use crate::batch::{self, Statements};
use crate::source::Filter;
use crate::sql::{self, joined};

pub struct Transaction<'a> {
    pub connection: &'a MyConnection,
    pub snapshot: &'a HeldSnapshot,
}

impl Transaction<'_> {
    pub async fn insert_all(&mut self, rows: &[PlannedRow]) -> Result<Vec<Row>, SystemError> {
        for row in rows {
            let table = self.table(&row.table)?;
            if !table.has_snapshots() {
                return Err(SystemError::Refused(format!(
                    "`{}` is stored by {}, which cannot roll a clone back; convert it to InnoDB, \
                     or make the row with `insert` or a factory",
                    table.name, table.engine
                )));
            }
        }
        batch::insert_all(self, rows).await
    }

    fn table(&self, name: &str) -> Result<&Table, SystemError> {
        sql::table(&self.snapshot.schema.tables, name)
    }

    async fn execute(&self, table: &Table, sql: &str) -> Result<Answer, SystemError> {
        let answer = self.connection.execute(sql).await;
        answer.map_err(|error| error.during(&format!("insert into `{}`", table.name)))
    }

    async fn rows(&self, table: &Table, condition: &str) -> Result<Vec<StoredRow>, SystemError> {
        let sql = table.select(&format!("WHERE {condition}"));
        Ok(table.decode_all(&self.execute(table, &sql).await?.rows))
    }

    /// Runs the insert, and returns the row that it added to those that meet the condition.
    async fn insert_among(
        &self,
        table: &Table,
        insert: &str,
        condition: &str,
    ) -> Result<Option<Row>, SystemError> {
        let (hash, path) = (table.hash(), &table.path);
        let hashes = async || {
            let rows = self
                .execute(
                    table,
                    &format!("SELECT {hash} FROM {path} WHERE {condition}"),
                )
                .await?
                .rows;
            Ok::<_, SystemError>(Vec::from_iter(
                rows.iter().filter_map(|it| it.number::<u64>(0)),
            ))
        };
        let before = hashes().await?;
        self.execute(table, insert).await?;
        let [_, added] = super::scan::surplus(&before, &hashes().await?);
        let [added] = Vec::from_iter(added.keys())[..] else {
            return Ok(None);
        };
        let mut rows = self
            .rows(table, &format!("{condition} AND {hash} = {added} LIMIT 1"))
            .await?;
        Ok(rows.pop().map(|it| it.row))
    }
}

/// A condition that the row meets once it is stored, unless a trigger rewrites it.
fn likely_condition(table: &Table, row: &Row) -> Result<String, SystemError> {
    let is_kept = |(name, value): &(&String, &serde_json::Value)| {
        let is_exact = table.column(name).is_ok_and(|it| {
            matches!(
                it.storage,
                Storage::Integer { .. }
                    | Storage::Text { .. }
                    | Storage::BinaryUuid
                    | Storage::Uuid
            )
        });
        is_exact && !value.is_null()
    };
    let (names, values): (Vec<_>, Vec<_>) = row
        .iter()
        .filter(is_kept)
        .map(|it| (it.0, it.1.clone()))
        .unzip();
    Ok(Matcher::new(table, names)?.collated(&[values]))
}

/// `selected` holds a key or a unique set, so its collation finds at most one row.
fn identified(table: &Table, selected: &Row) -> Result<String, SystemError> {
    let matcher = Matcher::new(table, selected.keys())?;
    if !matcher.is_complete() {
        let why = format!(
            "the key of `{}` is of a type by which rows cannot be found",
            table.name
        );
        return Err(SystemError::Refused(why));
    }
    Ok(matcher.collated(&[selected.values().cloned().collect()]))
}

impl Statements for Transaction<'_> {
    fn info(&self, table: &str) -> Result<TableInfo, SystemError> {
        Ok(self.table(table)?.info.clone())
    }

    async fn insert(&mut self, table: &str, row: &Row) -> Result<Row, SystemError> {
        let table = self.table(table)?;
        let (mut names, mut values) = (Vec::new(), Vec::new());
        for (name, value) in row {
            let column = table.column(name)?;
            names.push(column.quoted());
            values.push(column.written(value));
        }
        let insert = format!(
            "INSERT INTO {} ({}) VALUES ({})",
            table.path,
            names.join(", "),
            values.join(", ")
        );
        let counter = table.auto_increment().filter(|it| {
            let is_it = |set: &Vec<String>| set[..] == [it.name.clone()];
            !row.contains_key(&it.name)
                && table.info.unique.iter().chain([&table.info.key]).any(is_it)
        });
        let stored = if let Some(counter) = counter {
            let number = self.execute(table, &insert).await?.counted;
            let number = number.ok_or_else(|| sql::not_stored(&table.name))?;
            let mut rows = self
                .rows(table, &format!("{} = {number}", counter.quoted()))
                .await?;
            rows.pop().map(|it| it.row)
        } else if !table.has_snapshots() {
            self.insert_among(table, &insert, "TRUE").await?
        } else {
            self.execute(table, "SAVEPOINT inserting").await?;
            match self
                .insert_among(table, &insert, &likely_condition(table, row)?)
                .await?
            {
                None => {
                    self.execute(table, "ROLLBACK TO inserting").await?;
                    self.insert_among(table, &insert, "TRUE").await?
                }
                stored => stored,
            }
        };
        stored.ok_or_else(|| sql::not_stored(&table.name))
    }

    async fn update(
        &mut self,
        table: &str,
        selected: &Row,
        values: &Row,
    ) -> Result<(), SystemError> {
        let table = self.table(table)?;
        let mut assignments = Vec::new();
        for (name, value) in values {
            let column = table.column(name)?;
            assignments.push(format!("{} = {}", column.quoted(), column.written(value)));
        }
        let (path, assignments) = (&table.path, joined(assignments, ", "));
        let sql = format!(
            "UPDATE {path} SET {assignments} WHERE {}",
            identified(table, selected)?
        );
        self.execute(table, &sql).await.map(drop)
    }

    async fn find(&mut self, table: &str, selected: &Row) -> Result<Vec<Row>, SystemError> {
        let table = self.table(table)?;
        let tuple = selected.values().cloned().collect();
        let exact = Matcher::new(table, selected.keys())?.exact(&[tuple]);
        let condition = format!("{} AND {exact}", identified(table, selected)?);
        let rows = self.rows(table, &condition).await?;
        Ok(rows.into_iter().map(|it| it.row).collect())
    }

    async fn existed(&mut self, table: &str, selected: &Row) -> Result<bool, SystemError> {
        let (table, filter) = (self.table(table)?, Filter::of(selected));
        let rows = select::select(&self.snapshot.connection, table, &filter, 1).await?;
        Ok(!rows.is_empty())
    }
}
