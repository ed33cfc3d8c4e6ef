//! A private copy of the database, and the tables in it.

use std::collections::{BTreeMap, HashMap};
use std::path::Path;

use rigorrun_judge::catalog::Catalog;
use rigorrun_judge::value::Row;
use rusqlite::Connection;

use super::catalog::{self, Table};
use super::file::{self, FileVersion, failed};
use crate::selection::TableSelection;
use crate::source::Filter;
use crate::{SystemError, sql};

pub struct CopiedSnapshot {
    /// Read before the copy, so that a commit in between is noticed by the next read.
    pub file_version: FileVersion,
    pub copy: Connection,
    pub schema_version: i64,
    pub tables: BTreeMap<String, Table>,
    /// The tables that are not read.
    pub unread: BTreeMap<String, Table>,
    pub objects: sql::Objects,
    /// The latest look-up of one row, by table: every attempt asks for its principal.
    pub looked_up: HashMap<String, (Filter, Row)>,
}

impl CopiedSnapshot {
    pub fn take(path: &Path, file_version: FileVersion) -> Result<Self, SystemError> {
        let unread = |error| failed(&format!("read {}", path.display()), &error);
        let (copy, schema_version) = file::copy(path).map_err(unread)?;
        Ok(Self {
            tables: catalog::describe(&copy).map_err(unread)?,
            unread: BTreeMap::new(),
            objects: catalog::objects(&copy).map_err(unread)?,
            file_version,
            copy,
            schema_version,
            looked_up: HashMap::new(),
        })
    }

    pub fn take_unlocked(path: &Path, file_version: FileVersion) -> Option<Self> {
        let mut folder = tempfile::Builder::new();
        #[cfg(unix)]
        folder.permissions(std::os::unix::fs::PermissionsExt::from_mode(0o700));
        let folder = folder.tempdir().ok()?;
        Self::take(
            &file::copy_unlocked(path, &file_version, folder.path())?,
            file_version,
        )
        .ok()
    }

    pub fn is_at(&self, file_version: &FileVersion) -> bool {
        file_version.is_reliable && *file_version == self.file_version
    }

    pub fn within(mut self, selection: &TableSelection) -> Self {
        self.unread = self
            .tables
            .extract_if(.., |name, _| !selection.covers(name))
            .collect();
        self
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

    pub fn catalog(&self) -> Catalog {
        let infos = self.tables.values().map(|table| table.info.clone());
        self.tables.keys().cloned().zip(infos).collect()
    }
}
