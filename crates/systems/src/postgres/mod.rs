//! Postgres, read through two connections: one holds the snapshot where we stand, and the other
//! takes the next.

mod address;
mod catalog;
mod diff;
#[cfg(feature = "fuzzing")]
pub mod fuzz;
mod instance;
mod listing;
mod select;
mod session;
mod table;
mod tls;
mod write;

use std::collections::BTreeMap;

use async_trait::async_trait;
use rigorrun_judge::catalog::Catalog;
use rigorrun_judge::value::Row;
use secrecy::{ExposeSecret, SecretString};
use tokio_postgres::types::Type;

use self::address::Address;
use self::catalog::{Checks, unread};
use self::listing::Listing;
use self::session::{Failure, Session};
use self::table::Table;
pub use instance::remote_instance;

use crate::SystemError;
use crate::scope::Scope;
use crate::source::{Changes, Filter, Source};
use crate::sql;

pub struct Postgres {
    address: Address,
    scope: Scope,
    here: Moment,
    /// In no transaction. A call takes it, so one that is cancelled midway closes it.
    spare: Option<Session>,
    checks: Checks,
    catalog: Catalog,
}

/// A held snapshot, and what is known of it.
struct Moment {
    session: Session,
    snapshot: String,
    left_out: Vec<String>,
    tables: BTreeMap<String, Table>,
    /// By table. Missing ones are counted when they are first needed.
    counts: BTreeMap<String, diff::Counts>,
}

impl Moment {
    async fn hold(
        session: Session,
        address: &Address,
        scope: &Scope,
        checks: &mut Checks,
    ) -> Result<(Self, Listing), SystemError> {
        let snapshot = session.hold().await.map_err(unread)?;
        let schema = address.schema.as_deref().unwrap_or("public");
        let listing = Listing::read(&session, schema).await.map_err(unread)?;
        let moment = Self {
            tables: catalog::describe(&session, &listing, scope, checks).await?,
            left_out: listing.left_out(scope),
            counts: BTreeMap::new(),
            session,
            snapshot,
        };
        Ok((moment, listing))
    }

    fn catalog(&self) -> Catalog {
        let infos = self.tables.values().map(|table| table.info.clone());
        self.tables.keys().cloned().zip(infos).collect()
    }
}

impl Postgres {
    pub async fn connect(url: &SecretString, scope: &Scope) -> Result<Self, SystemError> {
        let address = Address::parse(url.expose_secret())?;
        let mut checks = Checks::new();
        let session = open(&address).await?;
        let (here, listing) = Moment::hold(session, &address, scope, &mut checks).await?;
        listing.check(scope)?;
        Ok(Self {
            catalog: here.catalog(),
            scope: scope.clone(),
            spare: None,
            address,
            here,
            checks,
        })
    }

    /// The platform's own schemas that are not read.
    pub fn left_out(&self) -> &[String] {
        &self.here.left_out
    }

    /// A live session in no transaction, and the server's present snapshot.
    async fn take_spare(&mut self) -> Result<(Session, String), SystemError> {
        if let Some(session) = self.spare.take()
            && let Ok(snapshot) = session.snapshot().await
        {
            return Ok((session, snapshot));
        }
        let session = open(&self.address).await?;
        let snapshot = session.snapshot().await.map_err(unread)?;
        Ok((session, snapshot))
    }

    async fn hold(&mut self, session: Session) -> Result<Moment, SystemError> {
        let held = Moment::hold(session, &self.address, &self.scope, &mut self.checks).await?;
        Ok(held.0)
    }

    /// Never waits, so that a cancelled `advance` cannot move and then lose its changes.
    fn move_to(&mut self, next: Moment) {
        self.catalog = next.catalog();
        let left = std::mem::replace(&mut self.here, next).session;
        left.release();
        self.spare = Some(left);
    }

    async fn begin_write(&mut self) -> Result<Session, SystemError> {
        let failed = |failure: Failure| failure.during("begin a write");
        let (session, _) = self.take_spare().await?;
        session.begin_write().await.map_err(failed)?;
        if let Some(schema) = &self.address.schema {
            // Triggers look their tables up as they would for the application.
            let sql = "SELECT set_config('search_path',
                concat_ws(',', quote_ident($1), nullif(current_setting('search_path'), '')), true)";
            (session.query(sql, &[(schema, Type::TEXT)]).await).map_err(failed)?;
        }
        Ok(session)
    }

    async fn end_write<T>(
        &mut self,
        session: Session,
        table: &str,
        outcome: Result<T, SystemError>,
    ) -> Result<T, SystemError> {
        let end = if outcome.is_ok() {
            "COMMIT"
        } else {
            "ROLLBACK"
        };
        let ended = session.run(end).await;
        self.spare = ended.is_ok().then_some(session);
        let outcome = outcome?;
        ended.map_err(|failure| failure.during(&format!("write to `{table}`")))?;
        Ok(outcome)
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
        let changes = if self.here.session.snapshot().await.is_ok() {
            diff::between(&self.here, &mut next).await
        } else {
            let tables = self.here.tables.keys().chain(next.tables.keys());
            sql::all_gaps(tables, "the connection to Postgres was lost")
        };
        self.move_to(next);
        Ok(changes)
    }

    /// Even an idle connection would stop `DROP DATABASE`.
    async fn release(&mut self) {
        self.spare = None;
        self.here.session.1.abort();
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
        let table = sql::table(&self.here.tables, table)?;
        select::select(&self.here.session, table, filter, limit).await
    }

    async fn insert(&mut self, table: &str, row: &Row) -> Result<Row, SystemError> {
        let session = self.begin_write().await?;
        let outcome = write::insert(&session, sql::table(&self.here.tables, table)?, row).await;
        self.end_write(session, table, outcome).await
    }

    async fn delete(&mut self, table: &str, key: &Row) -> Result<(), SystemError> {
        let session = self.begin_write().await?;
        let outcome = write::delete(&session, sql::table(&self.here.tables, table)?, key).await;
        self.end_write(session, table, outcome).await
    }
}
