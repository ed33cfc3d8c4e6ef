//! A snapshot that is held open on one connection, and what is known of each table in it.

use std::collections::BTreeMap;
use std::sync::Arc;

use rigorrun_judge::value::Row;

use super::catalog::{self, Tables};
use super::checksum::{self, Checksum, Summed};
use super::connection::MyConnection;
use super::schema::Schema;
use super::select;
use super::table::{StoredRow, Table};
use crate::source::Filter;
use crate::sql::{self, ChangeSize};
use crate::{SystemError, held};

pub struct HeldSnapshot {
    pub connection: MyConnection,
    /// Shared with the earlier snapshot while it stays the same.
    pub schema: Arc<Schema>,
    /// By table. One that has snapshots gets its state when it is first compared.
    pub states: BTreeMap<String, TableState>,
    /// The tables of other databases that may point at ours, once they have been looked for.
    pub outside: Option<Arc<Tables>>,
}

#[derive(Clone)]
pub struct TableState {
    pub checksum: Checksum,
    pub is_large: bool,
    /// The rows of a table whose engine has no snapshots, unless there are too many.
    pub copy: Option<Arc<Vec<StoredRow>>>,
}

impl TableState {
    /// Copies the table if it needs that, and is small enough.
    pub async fn new(
        connection: &MyConnection,
        table: &Table,
        Summed { checksum, is_large }: Summed,
    ) -> Result<Self, String> {
        let mut state = Self {
            checksum,
            is_large,
            copy: None,
        };
        if table.has_snapshots() {
            return Ok(state);
        }
        let read = async |sql: String| connection.read(&sql).await.map_err(|it| it.to_string());
        let mut size = ChangeSize {
            rows: checksum.rows as usize,
            bytes: 0,
        };
        if is_large && size.check().is_ok() {
            let bytes = read(format!(
                "SELECT SUM({}) FROM {}",
                table.long_bytes(),
                table.path
            ))
            .await?;
            size.bytes = bytes.iter().filter_map(|it| it.number::<usize>(0)).sum();
        }
        if size.check().is_ok() {
            let rows = table.decode_all(&read(table.select("")).await?);
            // It may have changed since it was summed.
            state.checksum = Checksum::of(rows.iter().map(|it| it.hash));
            state.copy = Some(Arc::new(rows));
        }
        Ok(state)
    }
}

impl HeldSnapshot {
    pub fn new(connection: MyConnection, schema: Arc<Schema>) -> Self {
        Self {
            connection,
            schema,
            states: BTreeMap::new(),
            outside: None,
        }
    }

    /// Gives a state to each table that lacks one, among those with or those without snapshots.
    /// Returns why any could not be read.
    pub async fn add_states(&mut self, with_snapshots: bool) -> BTreeMap<String, String> {
        let tables = (self.schema.tables.values()).filter(|it| {
            it.has_snapshots() == with_snapshots && !self.states.contains_key(&it.name)
        });
        let mut failures = BTreeMap::new();
        for (name, summed) in checksum::sum(&self.connection, &Vec::from_iter(tables)).await {
            let state = match summed {
                Ok(summed) => {
                    TableState::new(&self.connection, &self.schema.tables[name], summed).await
                }
                Err(error) => Err(error.to_string()),
            };
            match state {
                Ok(state) => drop(self.states.insert(name.into(), state)),
                Err(why) => drop(failures.insert(name.into(), why)),
            }
        }
        failures
    }

    pub fn is_large(&self, table: &str) -> bool {
        self.states.get(table).is_some_and(|it| it.is_large)
    }

    pub async fn find_outside_tables(&mut self) -> Result<(), SystemError> {
        if self.outside.is_none() {
            let (connection, ours) = (&self.connection, &self.schema.databases);
            let mut tables = Tables::new();
            for database in catalog::referring_databases(connection, ours).await? {
                tables.extend(catalog::describe(connection, &ours[0], &database).await?);
            }
            self.outside = Some(Arc::new(tables));
        }
        Ok(())
    }

    /// Includes the tables that are not read.
    pub fn all_tables(&self) -> impl Iterator<Item = &Table> {
        (self.schema.all_tables()).chain(self.outside.iter().flat_map(|it| it.values()))
    }

    /// Includes the tables that are not read.
    pub fn table(&self, name: &str) -> Result<&Table, SystemError> {
        let outside = || self.outside.as_ref()?.get(name);
        let unread = self.schema.unread.get(name).or_else(outside);
        unread.map_or_else(|| sql::table(&self.schema.tables, name), Ok)
    }

    pub async fn select(
        &self,
        table: &str,
        filter: &Filter,
        limit: usize,
    ) -> Result<Vec<Row>, SystemError> {
        match self.states.get(table).and_then(|it| it.copy.as_ref()) {
            Some(copy) => {
                let rows = Vec::from_iter(copy.iter().map(|it| it.row.clone()));
                Ok(held::select(&rows, filter, limit))
            }
            None => select::select(&self.connection, self.table(table)?, filter, limit).await,
        }
    }
}
