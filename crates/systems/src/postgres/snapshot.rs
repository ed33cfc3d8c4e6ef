//! A snapshot that is held open on one connection, and the tables that it sees.

use std::collections::BTreeMap;
use std::sync::Arc;

use rigorrun_judge::catalog::Catalog;

use super::address::Address;
use super::catalog::{self, Checks, catalog_error};
use super::catalog_version::CatalogVersion;
use super::connection::PgConnection;
use super::listing::Listing;
use super::scan::TableState;
use super::table::Table;
use crate::selection::TableSelection;
use crate::{SystemError, sql};

pub struct HeldSnapshot {
    pub connection: PgConnection,
    pub snapshot: String,
    /// `None` if our role may not read every catalog.
    version: Option<CatalogVersion>,
    /// These three are shared with the earlier snapshot while the catalogs stay the same.
    pub listing: Arc<Listing>,
    pub tables: Arc<BTreeMap<String, Table>>,
    pub objects: Arc<sql::Objects>,
    /// The tables that are not read, once they have been described.
    pub unread: Option<BTreeMap<String, Table>>,
    /// By table. Without its state, a table only takes longer to compare.
    pub states: BTreeMap<String, TableState>,
}

impl HeldSnapshot {
    pub async fn hold(
        connection: PgConnection,
        address: &Address,
        selection: &TableSelection,
        checks: &mut Checks,
        earlier: Option<&Self>,
    ) -> Result<Self, SystemError> {
        let snapshot = connection.hold().await.map_err(catalog_error)?;
        // After a lost connection, this may be another database of the same name.
        let earlier = earlier.filter(|it| !it.connection.client.is_closed());
        let since = earlier.map(Self::oldest_unseen);
        let version = CatalogVersion::read(&connection, since).await.ok();
        let has_same_catalogs = |earlier: &&Self| {
            let versions = version.as_ref().zip(earlier.version.as_ref());
            versions.is_some_and(|(now, then)| now.is_same_as(then))
        };
        let (listing, tables, objects) = match earlier.filter(has_same_catalogs) {
            Some(it) => (it.listing.clone(), it.tables.clone(), it.objects.clone()),
            None => {
                let schema = address.schema.as_deref().unwrap_or("public");
                let listing = Listing::read(&connection, schema)
                    .await
                    .map_err(catalog_error)?;
                let is_read = |table: &_| listing.is_read(table, selection);
                let tables = catalog::describe(&connection, &listing, is_read, checks).await?;
                let objects = catalog::objects(&connection).await?;
                (Arc::new(listing), Arc::new(tables), Arc::new(objects))
            }
        };
        Ok(Self {
            connection,
            snapshot,
            version,
            listing,
            tables,
            objects,
            unread: None,
            states: BTreeMap::new(),
        })
    }

    /// Whatever this snapshot cannot see was written by this transaction or a later one.
    pub fn oldest_unseen(&self) -> &str {
        self.snapshot.split(':').next().unwrap_or_default()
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
