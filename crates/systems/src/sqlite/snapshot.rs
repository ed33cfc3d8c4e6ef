//! The database as of the last read: a private copy, and the tables in it.

use std::collections::BTreeMap;
use std::sync::Arc;

use rigorrun_judge::catalog::Catalog;

use super::catalog::{self, Table};
use super::copy::PrivateCopy;
use crate::selection::TableSelection;
use crate::{SystemError, sql};

pub struct CopiedSnapshot {
    pub copy: PrivateCopy,
    pub tables: BTreeMap<String, Table>,
    /// The tables that are not read.
    pub unread: BTreeMap<String, Table>,
    pub catalog: Arc<Catalog>,
    pub objects: sql::Objects,
    /// By root page, the name of each stored table, including SQLite's own and shadow tables.
    pub roots: BTreeMap<u32, String>,
}

impl CopiedSnapshot {
    pub fn of(copy: PrivateCopy, selection: &TableSelection) -> rusqlite::Result<Self> {
        let mut tables = catalog::describe(&copy.db)?;
        let unread = (tables.extract_if(.., |name, _| !selection.covers(name))).collect();
        let described = |table: &Table| (table.name.clone(), table.info.clone());
        Ok(Self {
            catalog: Arc::new(tables.values().map(described).collect()),
            objects: catalog::objects(&copy.db)?,
            roots: catalog::roots(&copy.db)?,
            tables,
            unread,
            copy,
        })
    }

    pub fn all_tables(&self) -> impl Iterator<Item = &Table> {
        self.tables.values().chain(self.unread.values())
    }

    /// Includes the tables that are not read.
    pub fn table(&self, name: &str) -> Result<&Table, SystemError> {
        self.unread
            .get(name)
            .map_or_else(|| sql::table(&self.tables, name), Ok)
    }
}
