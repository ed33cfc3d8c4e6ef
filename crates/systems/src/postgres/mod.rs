//! Postgres, read through two connections: one holds the snapshot where we stand, and the other
//! takes the next.

mod address;
mod catalog;
mod delete;
mod diff;
#[cfg(feature = "fuzzing")]
pub mod fuzz;
mod instance;
mod listing;
mod lock;
mod select;
mod session;
mod table;
mod tls;
mod write;

use std::collections::BTreeMap;
use std::time::{Duration, Instant};

use async_trait::async_trait;
pub use instance::remote_instance;
pub use lock::Holder;
use rigorrun_judge::catalog::Catalog;
use rigorrun_judge::value::Row;
use rigorrun_record::NotRead;
use secrecy::{ExposeSecret, SecretString};
use tokio_postgres::types::Type;

use self::address::Address;
use self::catalog::{Checks, unread};
use self::delete::Stop;
use self::listing::Listing;
use self::lock::{Lock, Locking};
use self::session::{Failure, Session};
use self::table::Table;
use crate::deletion::{DeleteError, Deletion};
use crate::selection::TableSelection;
use crate::source::{Changes, Filter, Source};
use crate::{SystemError, sql};

/// How long a server that we have reached before may take to come back.
const RESTART_WAIT: Duration = Duration::from_secs(30);
const RETRY_PAUSE: Duration = Duration::from_millis(250);
/// How often a deletion is tried when it meets another writer.
const DELETE_TRIES: usize = 4;

pub struct Postgres {
    address: Address,
    scope: TableSelection,
    here: Moment,
    /// In no transaction. A call takes it, so one that is cancelled midway closes it.
    spare: Option<Session>,
    checks: Checks,
    catalog: Catalog,
    lock: Option<Lock>,
    /// Since when the server has not answered.
    down_since: Option<Instant>,
}

/// A held snapshot, and what is known of it.
struct Moment {
    session: Session,
    snapshot: String,
    listing: Listing,
    tables: BTreeMap<String, Table>,
    /// The tables outside the scope, once they have been asked for.
    unread: Option<BTreeMap<String, Table>>,
    objects: sql::Objects,
    /// By table. Missing ones are counted when they are first needed.
    counts: BTreeMap<String, diff::Counts>,
}

impl Moment {
    async fn hold(
        session: Session,
        address: &Address,
        scope: &TableSelection,
        checks: &mut Checks,
    ) -> Result<Self, SystemError> {
        let snapshot = session.hold().await.map_err(unread)?;
        let schema = address.schema.as_deref().unwrap_or("public");
        let listing = Listing::read(&session, schema).await.map_err(unread)?;
        let is_read = |table: &_| listing.is_read(table, scope);
        Ok(Self {
            tables: catalog::describe(&session, &listing, is_read, checks).await?,
            objects: catalog::objects(&session).await?,
            unread: None,
            counts: BTreeMap::new(),
            listing,
            session,
            snapshot,
        })
    }

    fn all_tables(&self) -> impl Iterator<Item = &Table> {
        self.tables
            .values()
            .chain(self.unread.iter().flat_map(BTreeMap::values))
    }

    /// Read or not.
    fn table(&self, name: &str) -> Result<&Table, SystemError> {
        let unread = self.unread.as_ref().and_then(|tables| tables.get(name));
        unread.map_or_else(|| sql::table(&self.tables, name), Ok)
    }

    /// The table that this relation is, or is a partition of.
    fn name_of(&self, relation: u32) -> String {
        let holds =
            |it: &&Table| it.oid == relation || it.parts.iter().any(|part| part.0 == relation);
        let table = self.all_tables().find(holds);
        table.map_or_else(|| format!("relation {relation}"), |it| it.name.clone())
    }

    fn catalog(&self) -> Catalog {
        let infos = self.tables.values().map(|table| table.info.clone());
        self.tables.keys().cloned().zip(infos).collect()
    }
}

impl Postgres {
    pub async fn connect(url: &SecretString, scope: &TableSelection) -> Result<Self, SystemError> {
        Self::open(Address::parse(url.expose_secret())?, scope, None).await
    }

    /// Like `connect`, but first waits until no other run has the database, and then keeps other
    /// runs waiting. `on_wait` is called if there is a wait.
    pub async fn connect_alone(
        url: &SecretString,
        scope: &TableSelection,
        holder: Holder,
        on_wait: impl FnOnce(),
    ) -> Result<Self, SystemError> {
        let address = Address::parse(url.expose_secret())?;
        let mut locking = Lock::try_take(&address, holder).await?;
        if matches!(locking, Locking::Busy) {
            on_wait();
        }
        let mut last_answer = Instant::now();
        let lock = loop {
            match locking {
                Locking::Taken(lock) => break Some(*lock),
                Locking::Shared => break None,
                Locking::Busy => tokio::time::sleep(RETRY_PAUSE).await,
            }
            match Lock::try_take(&address, holder).await {
                Ok(now) => (locking, last_answer) = (now, Instant::now()),
                // The other run's reset may be making the database anew.
                Err(_) if last_answer.elapsed() < RESTART_WAIT => {}
                Err(error) => return Err(error),
            }
        };
        Self::open(address, scope, lock).await
    }

    async fn open(
        address: Address,
        scope: &TableSelection,
        lock: Option<Lock>,
    ) -> Result<Self, SystemError> {
        let mut checks = Checks::new();
        let here = Moment::hold(open(&address).await?, &address, scope, &mut checks).await?;
        here.listing.check(scope)?;
        Ok(Self {
            catalog: here.catalog(),
            scope: scope.clone(),
            spare: None,
            down_since: None,
            address,
            here,
            checks,
            lock,
        })
    }

    /// The platform's own schemas that are not read.
    pub fn left_out(&self) -> Vec<String> {
        self.here.listing.left_out(&self.scope)
    }

    pub fn not_read(&self) -> NotRead {
        self.here.listing.not_read(&self.scope)
    }

    /// Waits for a server that is restarting.
    async fn reconnect(&mut self) -> Result<Session, SystemError> {
        loop {
            match open(&self.address).await {
                Err(SystemError::Unreachable(_))
                    if self.down_since.get_or_insert_with(Instant::now).elapsed()
                        < RESTART_WAIT =>
                {
                    tokio::time::sleep(RETRY_PAUSE).await;
                }
                Err(error) => return Err(error),
                Ok(session) => {
                    self.down_since = None;
                    return Ok(session);
                }
            }
        }
    }

    /// A live session in no transaction, and the server's present snapshot.
    async fn take_spare(&mut self) -> Result<(Session, String), SystemError> {
        if let Some(session) = self.spare.take()
            && let Ok(snapshot) = session.snapshot().await
        {
            return Ok((session, snapshot));
        }
        let session = self.reconnect().await?;
        if let Some(lock) = &mut self.lock {
            lock.renew(&self.address).await?;
        }
        let snapshot = session.snapshot().await.map_err(unread)?;
        Ok((session, snapshot))
    }

    async fn hold(&mut self, session: Session) -> Result<Moment, SystemError> {
        Moment::hold(session, &self.address, &self.scope, &mut self.checks).await
    }

    async fn describe_unread(&mut self) -> Result<(), SystemError> {
        let Moment {
            session,
            listing,
            unread,
            ..
        } = &mut self.here;
        if unread.is_none() {
            let is_unread = |table: &_| !listing.is_read(table, &self.scope);
            *unread = Some(catalog::describe(session, listing, is_unread, &mut self.checks).await?);
        }
        Ok(())
    }

    /// Never waits, so that a cancelled `advance` cannot move and then lose its changes.
    fn move_to(&mut self, next: Moment) {
        self.catalog = next.catalog();
        let left = std::mem::replace(&mut self.here, next).session;
        left.release();
        self.spare = Some(left);
    }

    async fn begin_write(&mut self, isolation: &str) -> Result<Session, SystemError> {
        let failed = |failure: Failure| failure.during("begin a write");
        let (session, _) = self.take_spare().await?;
        session.begin_write(isolation).await.map_err(failed)?;
        if let Some(schema) = &self.address.schema {
            // Triggers look their tables up as they would for the application.
            let sql = "SELECT set_config('search_path',
                concat_ws(',', quote_ident($1), nullif(current_setting('search_path'), '')), true)";
            (session.query(sql, &[(schema, Type::TEXT)]).await).map_err(failed)?;
        }
        Ok(session)
    }

    async fn end_write(&mut self, session: Session, commits: bool) -> Result<(), Failure> {
        let ended = session
            .run(if commits { "COMMIT" } else { "ROLLBACK" })
            .await;
        self.spare = ended.is_ok().then_some(session);
        ended
    }
}

async fn open(address: &Address) -> Result<Session, SystemError> {
    let session = address.connect().await?;
    let sql = "SELECT current_setting('server_version_num')::int < 140000, pg_is_in_recovery()";
    let rows = session.query(sql, &[]).await.map_err(unread)?;
    let why = match rows.first().map(|row| (row.get(0), row.get(1))) {
        Some((true, _)) => "is too old; version 14 or later is needed",
        Some((_, true)) => "is a replica, which can lag behind a write; use the primary's URL",
        _ => return Ok(session),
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
        let (session, snapshot) = self.take_spare().await?;
        if snapshot == self.here.snapshot && !self.here.session.0.is_closed() {
            self.spare = Some(session);
            return Ok(Changes::default());
        }
        let mut next = self.hold(session).await?;
        let mut changes = if self.here.session.snapshot().await.is_ok() {
            diff::between(&self.here, &mut next).await
        } else {
            let tables = self.here.tables.keys().chain(next.tables.keys());
            sql::all_gaps(tables, "the connection to Postgres was lost")
        };
        changes.altered = sql::altered(&self.here.objects, &next.objects);
        self.move_to(next);
        Ok(changes)
    }

    async fn glance(&mut self) -> Result<Changes, SystemError> {
        self.advance().await
    }

    /// Even an idle connection would stop `DROP DATABASE`.
    async fn release(&mut self) {
        self.spare = None;
        self.here.session.1.abort();
        if let Some(lock) = &mut self.lock {
            lock.step_aside(&self.address).await;
        }
        tokio::task::yield_now().await;
    }

    async fn rebase(&mut self) -> Result<(), SystemError> {
        let (session, _) = self.take_spare().await?;
        // A database that was made anew may use an oid again.
        self.checks.clear();
        let next = self.hold(session).await?;
        self.move_to(next);
        Ok(())
    }

    async fn select(
        &mut self,
        table: &str,
        filter: &Filter,
        limit: usize,
    ) -> Result<Vec<Row>, SystemError> {
        let table = self.here.table(table)?;
        select::select(&self.here.session, table, filter, limit).await
    }

    async fn insert(&mut self, table: &str, row: &Row) -> Result<Row, SystemError> {
        let session = self.begin_write("READ COMMITTED").await?;
        let stored = write::insert(&session, sql::table(&self.here.tables, table)?, row).await;
        let ended = self.end_write(session, stored.is_ok()).await;
        let stored = stored?;
        ended.map_err(|failure| failure.during(&format!("write to `{table}`")))?;
        Ok(stored)
    }

    async fn delete(&mut self, deletion: &Deletion) -> Result<(), DeleteError> {
        self.describe_unread().await?;
        let mut tries = 1;
        loop {
            let session = self.begin_write("REPEATABLE READ").await?;
            let deleted = delete::delete(&session, &self.here, deletion).await;
            let ended = self.end_write(session, deleted.is_ok()).await;
            match deleted.and_then(|()| Ok(ended?)) {
                Ok(()) => return Ok(()),
                Err(Stop::Conflict(_)) if tries < DELETE_TRIES => tries += 1,
                Err(Stop::Conflict(error)) => return Err(error.into()),
                Err(Stop::Failed(error)) => return Err(error),
            }
        }
    }

    async fn whole_catalog(&mut self) -> Result<Catalog, SystemError> {
        self.describe_unread().await?;
        let described = |table: &Table| (table.name.clone(), table.info.clone());
        Ok(self.here.all_tables().map(described).collect())
    }

    async fn sequences(&mut self) -> Result<BTreeMap<String, Option<i64>>, SystemError> {
        let sql = "SELECT concat_ws('.', nullif(schemaname, 'public'), sequencename), last_value
            FROM pg_sequences";
        let (session, _) = self.take_spare().await?;
        let rows = session.query(sql, &[]).await;
        self.spare = Some(session);
        let rows = rows.map_err(|failure| failure.during("read the sequences"))?;
        Ok(rows.iter().map(|row| (row.get(0), row.get(1))).collect())
    }
}
