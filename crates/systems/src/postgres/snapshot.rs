//! A snapshot that is held open on one connection, and the tables that it sees.

use std::collections::BTreeMap;

use rigorrun_judge::catalog::Catalog;

use super::address::Address;
use super::catalog::{self, Checks, catalog_error};
use super::connection::PgConnection;
use super::listing::Listing;
use super::table::Table;
use crate::selection::TableSelection;
use crate::{SystemError, sql};

/// The number of rows in each non-empty range of blocks.
pub type Counts = BTreeMap<i64, i64>;

pub struct HeldSnapshot {
    pub connection: PgConnection,
    pub snapshot: String,
    pub listing: Listing,
    pub tables: BTreeMap<String, Table>,
    /// The tables that are not read, once they have been described.
    pub unread: Option<BTreeMap<String, Table>>,
    pub objects: sql::Objects,
    /// By table. Missing ones are counted when they are first needed.
    pub counts: BTreeMap<String, Counts>,
}

impl HeldSnapshot {
    pub async fn hold(
        connection: PgConnection,
        address: &Address,
        selection: &TableSelection,
        checks: &mut Checks,
    ) -> Result<Self, SystemError> {
        let snapshot = connection.hold().await.map_err(catalog_error)?;
        let schema = address.schema.as_deref().unwrap_or("public");
        let listing = Listing::read(&connection, schema)
            .await
            .map_err(catalog_error)?;
        let is_read = |table: &_| listing.is_read(table, selection);
        Ok(Self {
            tables: catalog::describe(&connection, &listing, is_read, checks).await?,
            objects: catalog::objects(&connection).await?,
            unread: None,
            counts: BTreeMap::new(),
            listing,
            connection,
            snapshot,
        })
    }

    pub fn all_tables(&self) -> impl Iterator<Item = &Table> {
        self.tables
            .values()
            .chain(self.unread.iter().flat_map(BTreeMap::values))
    }

    /// Includes the tables that are not read.
    pub fn table(&self, name: &str) -> Result<&Table, SystemError> {
        let unread = self.unread.as_ref().and_then(|tables| tables.get(name));
        unread.map_or_else(|| sql::table(&self.tables, name), Ok)
    }

    /// The table that this relation is, or is a partition of.
    pub fn name_of(&self, relation: u32) -> String {
        let holds =
            |it: &&Table| it.oid == relation || it.parts.iter().any(|part| part.0 == relation);
        let table = self.all_tables().find(holds);
        table.map_or_else(|| format!("relation {relation}"), |it| it.name.clone())
    }

    pub fn catalog(&self) -> Catalog {
        let infos = self.tables.values().map(|table| table.info.clone());
        self.tables.keys().cloned().zip(infos).collect()
    }
}
