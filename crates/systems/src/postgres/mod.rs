//! Postgres, read through two connections: one holds the current snapshot, and the other takes the
//! next.

mod address;
mod catalog;
mod catalog_version;
mod connection;
mod connector;
mod delete;
mod diff;
#[cfg(feature = "fuzzing")]
pub mod fuzz;
mod instance;
mod listing;
mod lock;
mod scan;
mod select;
mod snapshot;
mod table;
mod tls;
mod visibility;
mod write;

use std::sync::Arc;

use async_trait::async_trait;
pub use connector::Config;
use lock::Holder;
use rigorrun_generate::clone::PlannedRow;
use rigorrun_judge::catalog::Catalog;
use rigorrun_judge::value::Row;
use rigorrun_record::NotRead;
use secrecy::{ExposeSecret, SecretString};
use tokio_postgres::types::Type;

use self::address::Address;
use self::catalog::{Checks, catalog_error};
use self::connection::{PgConnection, QueryError};
use self::lock::Lock;
use self::snapshot::HeldSnapshot;
use self::table::Table;
use crate::deletion::{DeleteError, DeleteFailure, Deletion, MAX_DELETE_TRIES};
use crate::selection::TableSelection;
use crate::server::{self, Downtime};
use crate::source::{
    BeforeCommit, Changes, Cleanable, Filter, Sequences, Source, Transactional, Writable,
};
use crate::{SystemError, sql};

/// How many reads are sent without waiting for an answer. They share one time limit.
const PIPELINED_READS: usize = 16;

pub struct Postgres {
    address: Address,
    selection: TableSelection,
    current: HeldSnapshot,
    /// An idle connection. Each call takes ownership of it, so a cancelled call closes it.
    spare: Option<PgConnection>,
    checks: Checks,
    catalog: Catalog,
    lock: Option<Lock>,
    downtime: Downtime,
}

impl Postgres {
    pub async fn connect(
        url: &SecretString,
        selection: &TableSelection,
    ) -> Result<Self, SystemError> {
        Self::open(Address::parse(url.expose_secret())?, selection, None).await
    }

    /// Like `connect`, but first waits until no other run has the database, and then keeps other
    /// runs waiting. `on_wait` is called if there is a wait.
    async fn connect_alone(
        url: &SecretString,
        selection: &TableSelection,
        holder: Holder,
        on_wait: impl FnOnce(),
    ) -> Result<Self, SystemError> {
        let address = Address::parse(url.expose_secret())?;
        let lock = server::wait_for_lock(|| Lock::try_take(&address, holder), on_wait).await?;
        Self::open(address, selection, lock).await
    }

    async fn open(
        address: Address,
        selection: &TableSelection,
        lock: Option<Lock>,
    ) -> Result<Self, SystemError> {
        let mut checks = Checks::new();
        let current = HeldSnapshot::hold(
            open(&address).await?,
            &address,
            selection,
            &mut checks,
            None,
        )
        .await?;
        current.listing.check(selection)?;
        Ok(Self {
            catalog: current.catalog(),
            selection: selection.clone(),
            spare: None,
            downtime: Downtime::default(),
            address,
            current,
            checks,
            lock,
        })
    }

    /// The platform's own schemas that are not read.
    pub fn left_out(&self) -> Vec<String> {
        self.current.listing.left_out(&self.selection)
    }

    pub fn not_read(&self) -> NotRead {
        self.current.listing.not_read(&self.selection)
    }

    /// A working idle connection, and the server's latest snapshot.
    async fn take_spare(&mut self) -> Result<(PgConnection, String), SystemError> {
        if let Some(connection) = self.spare.take()
            && let Ok(snapshot) = connection.snapshot().await
        {
            return Ok((connection, snapshot));
        }
        let connection = self.downtime.outlast(|| open(&self.address)).await?;
        if let Some(lock) = &mut self.lock {
            lock.renew(&self.address).await?;
        }
        let snapshot = connection.snapshot().await.map_err(catalog_error)?;
        Ok((connection, snapshot))
    }

    async fn describe_unread(&mut self) -> Result<(), SystemError> {
        let HeldSnapshot {
            connection,
            listing,
            unread,
            ..
        } = &mut self.current;
        if unread.is_none() {
            let is_unread = |table: &_| !listing.is_read(table, &self.selection);
            *unread =
                Some(catalog::describe(connection, listing, is_unread, &mut self.checks).await?);
        }
        Ok(())
    }

    /// Not async, so that a cancelled `advance` cannot switch snapshots and then lose its changes.
    fn move_to(&mut self, next: HeldSnapshot) {
        if !Arc::ptr_eq(&self.current.tables, &next.tables) {
            self.catalog = next.catalog();
        }
        let left = std::mem::replace(&mut self.current, next).connection;
        left.release();
        self.spare = Some(left);
    }

    async fn begin_write(&mut self, isolation: &str) -> Result<PgConnection, SystemError> {
        let failed = |error: QueryError| error.during("begin a write");
        let (connection, _) = self.take_spare().await?;
        connection.begin_write(isolation).await.map_err(failed)?;
        if let Some(schema) = &self.address.schema {
            // Triggers look their tables up as they would for the application.
            let sql = "SELECT set_config('search_path',
                concat_ws(',', quote_ident($1), nullif(current_setting('search_path'), '')), true)";
            (connection.query(sql, &[(schema, Type::TEXT)]).await).map_err(failed)?;
        }
        Ok(connection)
    }

    async fn end_write(
        &mut self,
        connection: PgConnection,
        commits: bool,
    ) -> Result<(), QueryError> {
        let ended = connection
            .run(if commits { "COMMIT" } else { "ROLLBACK" })
            .await;
        self.spare = ended.is_ok().then_some(connection);
        ended
    }
}

async fn open(address: &Address) -> Result<PgConnection, SystemError> {
    let connection = address.connect().await?;
    let sql = "SELECT current_setting('server_version_num')::int < 140000, pg_is_in_recovery()";
    let rows = connection.query(sql, &[]).await.map_err(catalog_error)?;
    let why = match rows.first().map(|row| (row.get(0), row.get(1))) {
        Some((true, _)) => "is too old; version 14 or later is needed",
        Some((_, true)) => "is a replica, which can lag behind a write; use the primary's URL",
        _ => return Ok(connection),
    };
    let place = &address.place;
    Err(SystemError::Refused(format!("Postgres at {place} {why}")))
}

#[async_trait]
impl Source for Postgres {
    fn name(&self) -> String {
        format!("Postgres at {}", self.address.place)
    }

    fn catalog(&self) -> &Catalog {
        &self.catalog
    }

    async fn advance(&mut self) -> Result<Changes, SystemError> {
        let (connection, snapshot) = self.take_spare().await?;
        if snapshot == self.current.snapshot && !self.current.connection.client.is_closed() {
            self.spare = Some(connection);
            return Ok(Changes::default());
        }
        let (checks, earlier) = (&mut self.checks, Some(&self.current));
        let mut next =
            HeldSnapshot::hold(connection, &self.address, &self.selection, checks, earlier).await?;
        let mut changes = if self.current.connection.snapshot().await.is_ok() {
            diff::between(&mut self.current, &mut next).await
        } else {
            let tables = self.current.tables.keys().chain(next.tables.keys());
            sql::all_gaps(tables, "the connection to Postgres was lost")
        };
        changes.altered = sql::altered(&self.current.objects, &next.objects);
        self.move_to(next);
        Ok(changes)
    }

    async fn glance(&mut self) -> Result<Changes, SystemError> {
        self.advance().await
    }

    /// Even an idle connection would stop `DROP DATABASE`.
    async fn release(&mut self) {
        self.spare = None;
        self.current.connection.task.abort();
        if let Some(lock) = &mut self.lock {
            lock.release_for_reset(&self.address).await;
        }
        tokio::task::yield_now().await;
    }

    async fn rebase(&mut self) -> Result<(), SystemError> {
        let (connection, _) = self.take_spare().await?;
        // A recreated database may reuse an oid.
        self.checks.clear();
        let checks = &mut self.checks;
        let next =
            HeldSnapshot::hold(connection, &self.address, &self.selection, checks, None).await?;
        self.move_to(next);
        Ok(())
    }

    async fn select(
        &mut self,
        table: &str,
        filter: &Filter,
        limit: usize,
    ) -> Result<Vec<Row>, SystemError> {
        let table = self.current.table(table)?;
        select::select(&self.current.connection, table, filter, limit).await
    }

    async fn select_many(
        &mut self,
        queries: &[(&str, &Filter)],
        limit: usize,
    ) -> Result<Vec<Vec<Row>>, SystemError> {
        let mut answers = Vec::new();
        for batch in queries.chunks(PIPELINED_READS) {
            let mut reads = Vec::new();
            for (table, filter) in batch {
                let table = self.current.table(table)?;
                reads.push(select::select(
                    &self.current.connection,
                    table,
                    filter,
                    limit,
                ));
            }
            for rows in futures_util::future::join_all(reads).await {
                answers.push(rows?);
            }
        }
        Ok(answers)
    }

    fn as_writable(&mut self) -> Option<&mut dyn Writable> {
        Some(self)
    }

    fn as_transactional(&mut self) -> Option<&mut dyn Transactional> {
        Some(self)
    }

    fn as_cleanable(&mut self) -> Option<&mut dyn Cleanable> {
        Some(self)
    }
}

#[async_trait]
impl Writable for Postgres {
    async fn insert(&mut self, table: &str, row: &Row) -> Result<Row, SystemError> {
        let connection = self.begin_write("READ COMMITTED").await?;
        let stored =
            write::insert(&connection, sql::table(&self.current.tables, table)?, row).await;
        let ended = self.end_write(connection, stored.is_ok()).await;
        let stored = stored?;
        ended.map_err(|error| error.during(&format!("write to `{table}`")))?;
        Ok(stored)
    }
}

#[async_trait]
impl Transactional for Postgres {
    async fn insert_all(
        &mut self,
        rows: Vec<PlannedRow>,
        before_commit: BeforeCommit,
    ) -> Result<Vec<Row>, SystemError> {
        let connection = self.begin_write("READ COMMITTED").await?;
        let stored = write::insert_all(&connection, &self.current, &rows).await;
        let decided = stored.and_then(|stored| Ok((before_commit(&stored)?, stored)));
        let ended = self
            .end_write(connection, matches!(decided, Ok((true, _))))
            .await;
        let (_, stored) = decided?;
        ended.map_err(|error| error.during("commit the new rows"))?;
        Ok(stored)
    }

    async fn range(
        &mut self,
        table: &str,
        column: &str,
        scope: &Row,
    ) -> Result<Option<(i64, i64)>, SystemError> {
        select::range(
            &self.current.connection,
            self.current.table(table)?,
            column,
            scope,
        )
        .await
    }
}

#[async_trait]
impl Cleanable for Postgres {
    async fn delete(&mut self, deletion: &Deletion) -> Result<(), DeleteError> {
        self.describe_unread().await?;
        let mut tries = 1;
        loop {
            let connection = self.begin_write("REPEATABLE READ").await?;
            let deleted = delete::delete(&connection, &self.current, deletion).await;
            let ended = self.end_write(connection, deleted.is_ok()).await;
            match deleted.and_then(|()| Ok(ended?)) {
                Ok(()) => return Ok(()),
                Err(DeleteFailure::Conflict(_)) if tries < MAX_DELETE_TRIES => tries += 1,
                Err(DeleteFailure::Conflict(error)) => return Err(error.into()),
                Err(DeleteFailure::Failed(error)) => return Err(error),
            }
        }
    }

    async fn whole_catalog(&mut self) -> Result<Catalog, SystemError> {
        self.describe_unread().await?;
        let described = |table: &Table| (table.name.clone(), table.info.clone());
        Ok(self.current.all_tables().map(described).collect())
    }

    fn reuses_keys(&self, _table: &str) -> bool {
        false
    }

    async fn sequences(&mut self) -> Result<Sequences, SystemError> {
        let sql = "SELECT concat_ws('.', nullif(schemaname, 'public'), sequencename), last_value
            FROM pg_sequences";
        let (connection, _) = self.take_spare().await?;
        let rows = connection.query(sql, &[]).await;
        self.spare = Some(connection);
        let rows = rows.map_err(|error| error.during("read the sequences"))?;
        Ok(rows.iter().map(|row| (row.get(0), row.get(1))).collect())
    }
}
