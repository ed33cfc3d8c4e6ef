//! One connection: holding a snapshot with no locks, or making one write.
//!
//! Every setting is local to a transaction and no statement is named, so a pooler in
//! transaction mode can be used.

use std::error::Error as _;
use std::time::{Duration, Instant};

use futures_util::FutureExt;
use tokio::task::AbortHandle;
use tokio_postgres::error::SqlState;
use tokio_postgres::types::{ToSql, Type};
use tokio_postgres::{Client, Error, Row};

use super::table::Table;
use crate::SystemError;

/// How long a read keeps retrying while another session holds a lock.
const LOCK_WAIT: Duration = Duration::from_secs(3);
const QUERY_TIMEOUT: Duration = Duration::from_secs(120);

/// Values print the same whatever the role's own settings are.
const SETTINGS: &str = "SET LOCAL timezone = 'UTC'; SET LOCAL datestyle = 'ISO';
    SET LOCAL intervalstyle = 'iso_8601'; SET LOCAL bytea_output = 'hex';
    SET LOCAL extra_float_digits = 3; SET LOCAL statement_timeout = '60s'";

/// Each wait for a lock is short, so that the reads queued behind it get their turn.
const READ_SETTINGS: &str = "SET LOCAL lock_timeout = '100ms'; SET LOCAL jit = off;
    SET LOCAL enable_seqscan = off; SET LOCAL enable_tidscan = on; SET LOCAL row_security = on";

/// For a transaction that stays open.
pub const NO_TIMEOUTS: &str = "SET LOCAL idle_in_transaction_session_timeout = 0;
    SELECT set_config('transaction_timeout', '0', true)
    WHERE current_setting('transaction_timeout', true) IS NOT NULL";

pub type Arguments<'a> = [(&'a (dyn ToSql + Sync), Type)];

#[derive(Debug, thiserror::Error)]
pub enum QueryError {
    #[error("{}", reason(.0))]
    Database(#[from] Error),
    #[error("Postgres gave no answer in {} s", QUERY_TIMEOUT.as_secs())]
    Timeout,
    #[error("the table was truncated, rewritten or replaced")]
    Rewritten,
}

impl QueryError {
    /// Whether the fault is in the request, rather than in the server or a passing condition.
    pub fn is_refusal(&self) -> bool {
        const SERVER: [&str; 7] = ["08", "40", "53", "55", "57", "58", "XX"];
        self.class().is_some_and(|class| !SERVER.contains(&class))
    }

    pub fn class(&self) -> Option<&str> {
        match self {
            Self::Database(error) => error.code()?.code().get(..2),
            _ => None,
        }
    }

    pub fn during(self, what: &str) -> SystemError {
        let message = format!("cannot {what}: {self}");
        match self.is_refusal() {
            true => SystemError::Refused(message),
            false => SystemError::Unreachable(message),
        }
    }
}

pub fn reason(error: &Error) -> String {
    match (error.as_db_error(), error.source()) {
        (Some(server), _) if *server.code() == SqlState::LOCK_NOT_AVAILABLE => {
            "another session holds a lock that is in the way".into()
        }
        (Some(server), _) => match server.detail() {
            Some(detail) => format!("{} ({detail})", server.message()),
            None => server.message().into(),
        },
        (None, Some(cause)) => format!("{error}: {cause}"),
        (None, None) => error.to_string(),
    }
}

/// Arguments are left out, since they hold the values of rows.
fn log_sql(sql: &str) {
    tracing::trace!(
        "Postgres: {}",
        Vec::from_iter(sql.split_whitespace()).join(" ")
    );
}

async fn with_timeout<T>(request: impl Future<Output = Result<T, Error>>) -> Result<T, QueryError> {
    let answered = tokio::time::timeout(QUERY_TIMEOUT, request).await;
    Ok(answered.map_err(|_| QueryError::Timeout)??)
}

pub struct PgConnection {
    pub client: Client,
    /// Drives the socket. Aborting it closes the connection.
    pub task: AbortHandle,
}

impl PgConnection {
    pub async fn run(&self, statements: &str) -> Result<(), QueryError> {
        log_sql(statements);
        with_timeout(self.client.batch_execute(statements)).await
    }

    pub async fn query(
        &self,
        sql: &str,
        arguments: &Arguments<'_>,
    ) -> Result<Vec<Row>, QueryError> {
        log_sql(sql);
        with_timeout(self.client.query_typed(sql, arguments)).await
    }

    pub async fn execute(&self, sql: &str, arguments: &Arguments<'_>) -> Result<u64, QueryError> {
        log_sql(sql);
        with_timeout(self.client.execute_typed(sql, arguments)).await
    }

    /// Which transactions have ended. It stays the same for as long as nothing commits.
    pub async fn snapshot(&self) -> Result<String, QueryError> {
        let sql = "SELECT pg_current_snapshot()::text";
        log_sql(sql);
        Ok(with_timeout(self.client.query_typed_one(sql, &[]))
            .await?
            .get(0))
    }

    pub async fn begin_write(&self, isolation: &str) -> Result<(), QueryError> {
        let begin = format!("BEGIN ISOLATION LEVEL {isolation}; SET LOCAL lock_timeout = '5s'");
        self.run(&format!("{begin}; {SETTINGS}")).await
    }

    /// Opens a read-only transaction, and returns its snapshot.
    pub async fn hold(&self) -> Result<String, QueryError> {
        let begin = "BEGIN ISOLATION LEVEL REPEATABLE READ READ ONLY";
        let statements =
            format!("{begin}; {SETTINGS}; {READ_SETTINGS}; {NO_TIMEOUTS}; SAVEPOINT unlocked");
        self.run(&statements).await?;
        self.snapshot().await
    }

    /// Releases the snapshot. The first poll queues the request, ahead of any later one.
    pub fn release(&self) {
        self.client.batch_execute("ROLLBACK").now_or_never();
    }

    /// Like `read_once`, but tries again for a while if another session's lock is in the way.
    pub async fn read(
        &self,
        table: Option<&Table>,
        sql: &str,
        arguments: &Arguments<'_>,
    ) -> Result<Vec<Row>, QueryError> {
        let started = Instant::now();
        loop {
            match self.read_once(table.as_slice(), sql, arguments).await {
                Err(QueryError::Database(error))
                    if error.code() == Some(&SqlState::LOCK_NOT_AVAILABLE)
                        && started.elapsed() < LOCK_WAIT => {}
                rows => return rows,
            }
        }
    }

    /// Queries the held snapshot, and releases the locks that this took.
    ///
    /// A snapshot does not protect a table from `TRUNCATE` or a rewrite, so before releasing their
    /// locks, this checks that `tables` are still stored in the same files.
    pub async fn read_once(
        &self,
        tables: &[&Table],
        sql: &str,
        arguments: &Arguments<'_>,
    ) -> Result<Vec<Row>, QueryError> {
        // All three are sent at the first poll, so the locks are released even if we are cancelled.
        let (rows, intact, unlocked) = tokio::join!(
            biased;
            self.query(sql, arguments),
            self.are_intact(tables),
            self.run("ROLLBACK TO unlocked"),
        );
        unlocked?;
        match rows {
            Ok(_) if !intact? => Err(QueryError::Rewritten),
            rows => rows,
        }
    }

    async fn are_intact(&self, tables: &[&Table]) -> Result<bool, QueryError> {
        if tables.is_empty() {
            return Ok(true);
        }
        let sql = "SELECT NOT EXISTS (
            SELECT FROM unnest($1, $2) named(path, id) WHERE to_regclass(path)::oid IS DISTINCT FROM id
            UNION ALL
            SELECT FROM unnest($3, $4) part(id, file)
            WHERE pg_relation_filenode(id) IS DISTINCT FROM file)";
        let (paths, ids): (Vec<&str>, Vec<u32>) =
            tables.iter().map(|it| (it.path.as_str(), it.oid)).unzip();
        let (parts, files): (Vec<u32>, Vec<u32>) =
            tables.iter().flat_map(|it| &it.parts).copied().unzip();
        let arguments: &Arguments = &[
            (&paths, Type::TEXT_ARRAY),
            (&ids, Type::OID_ARRAY),
            (&parts, Type::OID_ARRAY),
            (&files, Type::OID_ARRAY),
        ];
        log_sql(sql);
        Ok(with_timeout(self.client.query_typed_one(sql, arguments))
            .await?
            .get(0))
    }
}
