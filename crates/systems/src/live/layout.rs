//! Which tables a live system has, and from which connection each is read. It does no I/O.

use std::collections::BTreeMap;
use std::sync::Arc;

use rigorrun_judge::catalog::Catalog;
use rigorrun_judge::schema::{Schema, TableSchema};
use rigorrun_judge::value::Row;

use super::config::{Connection, Kind};
use super::links::LinkedTables;
use crate::source::Filter;

#[derive(Clone)]
pub(super) struct Layout {
    pub schema: Arc<Schema>,
    /// For each table, the position of the connection that it is read from.
    pub homes: BTreeMap<String, usize>,
    /// The database tables that are read, with their links.
    pub linked: Arc<LinkedTables>,
    /// Each connection's kind, and its catalog as of the last `update`.
    catalogs: Vec<(Kind, Catalog)>,
}

/// A table and a key.
pub(super) type RowId = (String, String);

pub(super) fn row_id(schema: &Schema, table: &str, row: &Row) -> RowId {
    (table.into(), schema.key_of(table, row).unwrap_or_default())
}

/// The tables of a catalog, in the form that the judge uses.
pub fn schema_of(catalog: &Catalog) -> BTreeMap<String, TableSchema> {
    let tables = catalog.iter().map(|(name, table)| {
        let key = table.key.clone();
        let columns = table.columns.iter().map(|it| it.name.clone()).collect();
        (name.clone(), TableSchema { key, columns })
    });
    tables.collect()
}

impl Layout {
    /// `schema` need not have any tables yet.
    pub fn new(schema: Schema, connections: &[Connection]) -> Self {
        let mut layout = Self {
            schema: Arc::new(schema),
            homes: BTreeMap::new(),
            linked: Arc::default(),
            catalogs: Vec::new(),
        };
        layout.update(connections);
        layout
    }

    /// Whether a table was added or altered since the last `update`.
    pub fn is_stale(&self, connections: &[Connection]) -> bool {
        let mut catalogs = connections.iter().zip(&self.catalogs);
        catalogs.any(|(connection, (_, known))| {
            let mut tables = connection.source.catalog().iter();
            tables.any(|(name, table)| known.get(name) != Some(table))
        })
    }

    /// A table that was dropped stays in the schema, and is reported as unreadable.
    pub fn update(&mut self, connections: &[Connection]) {
        let catalog = |it: &Connection| (it.kind, it.source.catalog().clone());
        self.catalogs = connections.iter().map(catalog).collect();
        let mut by_kind = Vec::from_iter(self.catalogs.iter().enumerate());
        by_kind.sort_by_key(|(_, (kind, _))| *kind);
        for &(at, (_, catalog)) in &by_kind {
            for (name, table) in schema_of(catalog) {
                let is_home = *self.homes.entry(name.clone()).or_insert(at) == at;
                if is_home && self.schema.tables.get(&name) != Some(&table) {
                    Arc::make_mut(&mut self.schema).tables.insert(name, table);
                }
            }
        }
        let databases = (by_kind.iter())
            .filter(|(_, (kind, _))| *kind == Kind::Database)
            .map(|&(at, (_, catalog))| (at, catalog));
        let linked = LinkedTables::new(databases, &self.homes, &self.schema.tenancy);
        self.linked = Arc::new(linked);
    }

    pub fn kind_of(&self, table: &str) -> Option<Kind> {
        Some(self.catalogs[*self.homes.get(table)?].0)
    }

    /// Selects one row by its key, if that is a single column.
    pub fn key_filter(&self, table: &str, key: &str) -> Option<Filter> {
        let columns = &self.schema.tables.get(table)?.key;
        (columns.len() == 1).then(|| Filter::In(columns.clone(), vec![vec![key.into()]]))
    }
}
