//! Moves from one snapshot to the next, and decides when the catalog and the binary log are read.

use std::collections::BTreeSet;
use std::sync::Arc;
use std::time::{Duration, Instant};

use rigorrun_judge::catalog::Catalog;
use rigorrun_judge::text::listed;

use super::address::Address;
use super::catalog::catalog_error;
use super::connection::MyConnection;
use super::diff::{self, Compared};
use super::log::BinaryLog;
use super::objects::DdlCounts;
use super::schema::Schema;
use super::snapshot::HeldSnapshot;
use crate::selection::TableSelection;
use crate::source::Changes;
use crate::{SystemError, sql};

/// A statement is counted when it begins. Without the log, which says when it has ended, the catalog
/// is described on each read for this long.
const DDL_TIME: Duration = Duration::from_secs(2);
/// For DDL that takes longer than that.
const MAX_SCHEMA_AGE: Duration = Duration::from_secs(5);
/// From this many rows, the user is told if the log cannot be used.
const SLOW_ROWS: i64 = 50_000;

const KEPT_LOCKS: &str = "During a run, DDL and LOCK TABLES must wait for our next read. To let \
    them go ahead on MariaDB with its binary log on, grant our user BINLOG ADMIN.";

pub struct Reader {
    pub current: HeldSnapshot,
    pub catalog: Catalog,
    selection: TableSelection,
    /// The error says why it is not followed.
    log: Result<BinaryLog, String>,
    /// Why the log broke off since the current snapshot, if it did.
    log_failure: Option<String>,
    ddl: DdlWatch,
    /// Some large table has not been summed in the current snapshot.
    needs_audit: bool,
    /// Why some change since the start may have gone unreported.
    doubts: BTreeSet<String>,
}

#[derive(Clone)]
struct DdlWatch {
    counts: DdlCounts,
    counted_at: Option<Instant>,
    described_at: Instant,
}

impl Reader {
    pub async fn start(
        connection: MyConnection,
        address: &Address,
        selection: &TableSelection,
    ) -> Result<Self, SystemError> {
        // The log is followed from well before the snapshot, since a transaction is logged first.
        let databases =
            Vec::from_iter(selection.schemas.iter().chain([&address.database]).cloned());
        let log = BinaryLog::follow(address, &connection, &databases).await;
        if let Err(why) = &log {
            tracing::debug!("the binary log is not used: {why}");
        }
        connection.hold().await.map_err(catalog_error)?;
        let counts = DdlCounts::read(&connection).await?;
        let schema = Arc::new(Schema::read(&connection, selection, &counts).await?);
        connection.hold().await.map_err(catalog_error)?;
        let mut current = HeldSnapshot::new(connection, schema);
        current.add_states(false).await;
        Ok(Self {
            catalog: current.schema.catalog(),
            current,
            selection: selection.clone(),
            log,
            log_failure: None,
            ddl: DdlWatch {
                counts,
                counted_at: None,
                described_at: Instant::now(),
            },
            needs_audit: false,
            doubts: BTreeSet::new(),
        })
    }

    /// Starts again, as after a reset.
    pub async fn restart(
        &mut self,
        connection: MyConnection,
        address: &Address,
    ) -> Result<(), SystemError> {
        let restarted = Self::start(connection, address, &self.selection).await?;
        self.doubts = std::mem::replace(self, restarted).doubts;
        Ok(())
    }

    /// Lets go of what could hold up a reset. Audits first, since that cannot be done afterwards.
    pub async fn release(&mut self) {
        self.audit().await.ok();
        self.current.connection.execute("ROLLBACK").await.ok();
        self.log = Err("the system is being reset".into());
    }

    /// Whether the log shows that nothing has changed, and no DDL can be waiting for our locks.
    pub async fn is_quiet(&self) -> bool {
        let connection = &self.current.connection;
        let is_same = |counts| counts == self.ddl.counts;
        match &self.log {
            Ok(log) if log.is_quiet(connection).await => {
                !connection.keeps_locks() || DdlCounts::read(connection).await.is_ok_and(is_same)
            }
            _ => false,
        }
    }

    /// Takes the next snapshot on `connection`, and returns the one that held the last.
    pub async fn advance(
        &mut self,
        connection: MyConnection,
        address: &Address,
    ) -> Result<(Changes, MyConnection), SystemError> {
        let mut taken_at = Instant::now();
        connection.hold().await.map_err(catalog_error)?;
        if let Ok(log) = &mut self.log
            && let Err(why) = log.catch_up(&connection, &self.current.schema).await
        {
            self.log = Err(why.clone());
            self.log_failure = Some(why);
        }
        if self.log_failure.is_some() {
            self.log =
                BinaryLog::follow(address, &connection, &self.current.schema.databases).await;
            if let Ok(log) = &mut self.log {
                // What was logged just before may not be in the snapshot yet.
                log.suspects.add_everything();
            }
            taken_at = Instant::now();
            connection.hold().await.map_err(catalog_error)?;
        }
        let (schema, ddl) = self.describe(&connection).await?;
        let mut next = HeldSnapshot::new(connection, schema);
        let names = Vec::from_iter(
            self.catalog
                .keys()
                .chain(next.schema.tables.keys())
                .cloned(),
        );
        let suspects = self
            .log
            .as_ref()
            .ok()
            .filter(|_| self.log_failure.is_none());
        let suspects = suspects.map(|log| &log.suspects);
        let is_held = self.current.connection.is_holding().await;
        let mut compared = match is_held {
            true => diff::between(&mut self.current, &mut next, suspects).await,
            false => Compared::default(),
        };
        next.add_states(false).await;

        // Nothing is awaited from here on, so a cancelled call cannot lose changes.
        let changes = &mut compared.changes;
        if !is_held {
            *changes = sql::all_gaps(names.iter(), "the connection to MySQL was lost");
            if self.needs_audit {
                self.doubts.insert("the connection to MySQL was lost before its large tables were checked for changes that the binary log does not show".into());
            }
        } else if let Some(why) = &self.log_failure {
            // A row that was changed and changed back may have been missed.
            let why = format!("part of the binary log could not be read: {why}");
            changes.gaps.extend(sql::all_gaps(names.iter(), &why).gaps);
        }
        changes.altered = sql::altered(&self.current.schema.objects, &next.schema.objects);
        self.needs_audit =
            is_held && suspects.is_some() && next.states.values().any(|it| it.is_large);
        if next.connection.keeps_locks() {
            changes.notes.push(KEPT_LOCKS.into());
        }
        let has_grown =
            (next.states.keys()).any(|it| next.is_large(it) && !self.current.is_large(it));
        match &mut self.log {
            Ok(log) => log.suspects.compared(
                taken_at,
                |table| has_grown || compared.followed.reaching_large.contains(table),
                |table, key| compared.followed.has_changed(table, key),
            ),
            Err(why)
                if next.states.values().map(|it| it.checksum.rows).sum::<i64>() > SLOW_ROWS =>
            {
                changes.notes.push(format!(
                    "Each read scans every table. The binary log would be faster, but {why}."
                ));
            }
            Err(_) => {}
        }
        self.doubt(compared.missed);
        (self.ddl, self.log_failure) = (ddl, None);
        Ok((compared.changes, self.move_to(next)))
    }

    async fn describe(
        &self,
        connection: &MyConnection,
    ) -> Result<(Arc<Schema>, DdlWatch), SystemError> {
        let (mut ddl, earlier) = (self.ddl.clone(), &self.current.schema);
        ddl.counts = DdlCounts::read(connection).await?;
        let has_begun = ddl.counts != self.ddl.counts;
        if has_begun {
            ddl.counted_at = Some(Instant::now());
        }
        let may_have_ended = match &self.log {
            Ok(log) => log.suspects.has_statements,
            Err(_) => ddl.counted_at.is_some_and(|it| it.elapsed() < DDL_TIME),
        };
        if !has_begun
            && !may_have_ended
            && self.log_failure.is_none()
            && ddl.described_at.elapsed() < MAX_SCHEMA_AGE
        {
            return Ok((earlier.clone(), ddl));
        }
        let schema = Schema::read(connection, &self.selection, &ddl.counts).await?;
        ddl.described_at = Instant::now();
        Ok((
            if schema == **earlier {
                earlier.clone()
            } else {
                Arc::new(schema)
            },
            ddl,
        ))
    }

    fn move_to(&mut self, mut next: HeldSnapshot) -> MyConnection {
        if !Arc::ptr_eq(&self.current.schema, &next.schema) {
            self.catalog = next.schema.catalog();
        } else if self.ddl.counted_at.is_none_or(|it| it.elapsed() > DDL_TIME) {
            next.outside = self.current.outside.take();
        }
        let left = std::mem::replace(&mut self.current, next).connection;
        left.release();
        left
    }

    fn doubt(&mut self, tables: impl IntoIterator<Item = String>) {
        let tables = Vec::from_iter(tables.into_iter().map(|it| format!("`{it}`")));
        if !tables.is_empty() {
            self.doubts.insert(format!(
                "rows of {} changed without the binary log showing it, as with `sql_log_bin = 0`, \
                 so those changes were not judged; to compare every row on each read, revoke our \
                 user's REPLICATION SLAVE",
                listed(tables, 5)
            ));
        }
    }

    /// Checks that the large tables hold what the reported changes add up to.
    pub async fn audit(&mut self) -> Result<(), SystemError> {
        if self.needs_audit {
            match diff::audit(&self.current).await {
                Ok(differing) => self.doubt(differing),
                Err(why) => drop(self.doubts.insert(why)),
            }
            self.needs_audit = false;
        }
        let doubt = self.doubts.first();
        doubt.map_or(Ok(()), |why| Err(SystemError::Refused(why.clone())))
    }
}
