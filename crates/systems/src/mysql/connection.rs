//! One connection: holding a snapshot with no locks, or making one write.
//!
//! A task owns the socket and finishes each request, so a caller that is cancelled leaves neither a
//! half-read answer nor a metadata lock.

use std::sync::LazyLock;
use std::time::Duration;

use mysql_async::prelude::Queryable;
use mysql_async::{Conn, Error, Value};
use regex::Regex;
use tokio::sync::{mpsc, oneshot};

use crate::SystemError;

const QUERY_TIMEOUT: Duration = Duration::from_secs(120);

/// Statements mean the same, and values print the same, whatever the server's defaults are.
const SETTINGS: &str = "SET NAMES utf8mb4;
    SET SESSION time_zone = '+00:00', sql_mode = 'STRICT_ALL_TABLES,ALLOW_INVALID_DATES',
      autocommit = 1, completion_type = 0, sql_select_limit = 18446744073709551615,
      sql_safe_updates = 0, sql_big_selects = 1, sql_auto_is_null = 0, wait_timeout = 2147483,
      lock_wait_timeout = 3, innodb_lock_wait_timeout = 5;
    SET SESSION TRANSACTION ISOLATION LEVEL REPEATABLE READ";
const MYSQL_SETTINGS: &str = "SET SESSION max_execution_time = 0
    /*!80003 , information_schema_stats_expiry = 0 */";
const MARIADB_SETTINGS: &str = "SET SESSION max_statement_time = 0, idle_transaction_timeout = 0,
    idle_readonly_transaction_timeout = 0";

/// Releases the metadata locks that a read took, which would hold up the application's DDL.
const UNLOCK: &str = "ROLLBACK TO unlocked";

/// The servers' error numbers.
pub mod code {
    pub const DUPLICATE: u16 = 1062;
    pub const NO_SUCH_TABLE: u16 = 1146;
    pub const LOCK_TIMEOUT: u16 = 1205;
    pub const DEFINITION_CHANGED: u16 = 1412;
    pub const MARIADB_CHECK: u16 = 4025;
    /// The user, the password or the database is wrong.
    pub const LOGIN: [u16; 5] = [1044, 1045, 1049, 1130, 1698];
    /// A privilege is missing.
    pub const DENIED: [u16; 4] = [1044, 1142, 1143, 1227];
    /// Another transaction was first, and ours may work if it is tried again.
    pub const CONFLICT: [u16; 2] = [1020, 1213];
    /// The server is short of something, going down, or ended the statement or the transaction.
    pub const PASSING: [u16; 12] = [
        1021, 1030, 1037, 1041, 1053, 1114, 1205, 1305, 1317, 1412, 1927, 4031,
    ];
}

#[derive(Debug, thiserror::Error)]
pub enum QueryError {
    #[error("{}", reason(*.0, .1))]
    Server(u16, String),
    #[error("{0}")]
    Lost(String),
}

impl From<Error> for QueryError {
    fn from(error: Error) -> Self {
        match error {
            Error::Server(it) => Self::Server(it.code, it.message),
            Error::Io(mysql_async::IoError::Io(it)) => Self::Lost(it.to_string()),
            Error::Driver(it) => Self::Lost(it.to_string()),
            other => Self::Lost(other.to_string()),
        }
    }
}

impl QueryError {
    pub fn is_any(&self, codes: &[u16]) -> bool {
        matches!(self, Self::Server(code, _) if codes.contains(code))
    }

    pub fn during(self, what: &str) -> SystemError {
        let message = format!("cannot {what}: {self}");
        let is_passing = self.is_any(&code::PASSING) || self.is_any(&code::CONFLICT);
        match self {
            Self::Server(..) if !is_passing => SystemError::Refused(message),
            _ => SystemError::Unreachable(message),
        }
    }
}

fn reason(code: u16, message: &str) -> String {
    match code {
        code::LOCK_TIMEOUT => "another session holds a lock that is in the way".into(),
        code::DEFINITION_CHANGED => "the table was truncated, rewritten or replaced".into(),
        code::MARIADB_CHECK => format!("a check refuses the row: {message}"),
        // The message quotes the values, without the columns' names by which secrets are masked.
        code::DUPLICATE => {
            let key = message.rsplit('\'').nth(1).unwrap_or_default();
            format!("another row has the same values in the unique key `{key}`")
        }
        _ => message.into(),
    }
}

/// One row of an answer, as the text protocol sends it.
pub struct Cells(pub Vec<Option<Vec<u8>>>);

impl Cells {
    pub fn get(&self, at: usize) -> Option<String> {
        Some(String::from_utf8_lossy(self.0.get(at)?.as_ref()?).into_owned())
    }

    /// Empty for a null.
    pub fn text(&self, at: usize) -> String {
        self.get(at).unwrap_or_default()
    }

    pub fn number<T: std::str::FromStr>(&self, at: usize) -> Option<T> {
        str::from_utf8(self.0.get(at)?.as_ref()?).ok()?.parse().ok()
    }
}

pub struct Answer {
    /// Those of the first statement.
    pub rows: Vec<Cells>,
    pub affected: u64,
    /// The value that an `AUTO_INCREMENT` column was given.
    pub counted: Option<u64>,
}

struct Request {
    sql: String,
    unlocks: bool,
    reply: oneshot::Sender<Result<Answer, QueryError>>,
}

/// Dropping it closes the connection, which rolls back any transaction.
pub struct MyConnection {
    requests: mpsc::UnboundedSender<Request>,
    pub is_mariadb: bool,
    pub version: (u16, u16, u16),
    unlocking: Unlocking,
}

/// When `UNLOCK` works. On MariaDB it does nothing in a session that writes to the binary log.
#[derive(Clone, Copy, PartialEq)]
enum Unlocking {
    Always,
    WithoutLogging,
    /// Our user may not turn the logging off.
    Never,
}

impl MyConnection {
    pub async fn start(driver: Conn) -> Result<Self, QueryError> {
        let (requests, queue) = mpsc::unbounded_channel();
        let mut connection = Self {
            requests,
            is_mariadb: false,
            version: driver.server_version(),
            unlocking: Unlocking::Always,
        };
        tokio::spawn(serve(driver, queue));
        let version = format!("SELECT VERSION(), @@log_bin; {SETTINGS}");
        let version = connection.query(&version).await?;
        connection.is_mariadb = version.iter().any(|it| it.text(0).contains("MariaDB"));
        let settings = match connection.is_mariadb {
            true => MARIADB_SETTINGS,
            false => MYSQL_SETTINGS,
        };
        connection.execute(settings).await?;
        if connection.is_mariadb && version.iter().any(|it| it.text(1) != "0") {
            connection.unlocking = match connection.execute("SET sql_log_bin = 0").await {
                Ok(_) => Unlocking::WithoutLogging,
                Err(error) if error.is_any(&code::DENIED) => Unlocking::Never,
                Err(error) => return Err(error),
            };
        }
        Ok(connection)
    }

    /// Whether a held snapshot holds up DDL on each table that it has read.
    pub fn keeps_locks(&self) -> bool {
        self.unlocking == Unlocking::Never
    }

    /// Ends any transaction, and runs statements that begin another.
    async fn begin(&self, is_logged: bool, sql: &str) -> Result<(), QueryError> {
        let logging = match self.unlocking {
            Unlocking::WithoutLogging => format!("SET sql_log_bin = {};", u8::from(is_logged)),
            _ => String::new(),
        };
        let sql = format!("ROLLBACK; {logging} {sql}");
        self.execute(&sql).await.map(drop)
    }

    pub async fn begin_write(&self) -> Result<(), QueryError> {
        let sql = "SET foreign_key_checks = 1; START TRANSACTION";
        self.begin(true, sql).await
    }

    /// Queues the request at once, ahead of any later one.
    fn send(&self, sql: &str, unlocks: bool) -> oneshot::Receiver<Result<Answer, QueryError>> {
        tracing::trace!("MySQL: {}", without_values(sql));
        let (reply, answer) = oneshot::channel();
        let sql = sql.into();
        let _ = self.requests.send(Request {
            sql,
            unlocks,
            reply,
        });
        answer
    }

    async fn request(&self, sql: &str, unlocks: bool) -> Result<Answer, QueryError> {
        let closed = |_| QueryError::Lost("the connection to MySQL was lost".into());
        self.send(sql, unlocks).await.map_err(closed)?
    }

    pub async fn execute(&self, sql: &str) -> Result<Answer, QueryError> {
        self.request(sql, false).await
    }

    pub async fn query(&self, sql: &str) -> Result<Vec<Cells>, QueryError> {
        Ok(self.execute(sql).await?.rows)
    }

    pub async fn is_alive(&self) -> bool {
        self.execute("DO 0").await.is_ok()
    }

    /// Opens a read-only transaction on a snapshot of this moment.
    pub async fn hold(&self) -> Result<(), QueryError> {
        let sql = "START TRANSACTION WITH CONSISTENT SNAPSHOT, READ ONLY; SAVEPOINT unlocked";
        self.begin(false, sql).await
    }

    /// The server may have ended the transaction and kept the connection.
    pub async fn is_holding(&self) -> bool {
        self.execute(UNLOCK).await.is_ok()
    }

    /// Queries the held snapshot, and fails if it is no longer held.
    pub async fn read(&self, sql: &str) -> Result<Vec<Cells>, QueryError> {
        Ok(self.request(sql, true).await?.rows)
    }

    pub fn release(&self) {
        self.send("ROLLBACK", false);
    }
}

async fn serve(mut driver: Conn, mut queue: mpsc::UnboundedReceiver<Request>) {
    while let Some(request) = queue.recv().await {
        let answered = tokio::time::timeout(QUERY_TIMEOUT, answer(&mut driver, &request)).await;
        let answered = match answered {
            Ok(Err(Error::Io(_) | Error::Driver(_))) => return,
            Ok(answered) => answered.map_err(QueryError::from),
            Err(_) => Err(QueryError::Lost(format!(
                "MySQL gave no answer in {} s",
                QUERY_TIMEOUT.as_secs()
            ))),
        };
        let is_lost = matches!(answered, Err(QueryError::Lost(_)));
        let _ = request.reply.send(answered);
        if is_lost {
            return;
        }
    }
}

async fn answer(driver: &mut Conn, request: &Request) -> Result<Answer, Error> {
    let sql = match request.unlocks {
        true => format!("{}; {UNLOCK}", request.sql),
        false => request.sql.clone(),
    };
    let rows = driver.query::<mysql_async::Row, _>(sql).await;
    if rows.is_err() && request.unlocks {
        driver.query_drop(UNLOCK).await?;
    }
    let bytes = |value| match value {
        Value::Bytes(bytes) => Some(bytes),
        _ => None,
    };
    let cells = |row: mysql_async::Row| Cells(row.unwrap().into_iter().map(bytes).collect());
    Ok(Answer {
        rows: rows?.into_iter().map(cells).collect(),
        affected: driver.affected_rows(),
        counted: driver.last_insert_id(),
    })
}

/// Texts and bytes are sent as hex, in which the redactor would not see a secret.
fn without_values(sql: &str) -> String {
    static HEX: LazyLock<Regex> =
        LazyLock::new(|| Regex::new("(_utf8mb4 )?X'[0-9a-f]*'").expect("a valid pattern"));
    Vec::from_iter(HEX.replace_all(sql, "?").split_whitespace()).join(" ")
}

pub fn quote(name: &str) -> String {
    format!("`{}`", name.replace('`', "``"))
}

pub fn bytes_literal(bytes: &[u8]) -> String {
    format!("X'{}'", hex::encode(bytes))
}

/// Hex needs no escaping, whatever the connection's settings are.
pub fn text_literal(text: &str) -> String {
    format!("_utf8mb4 {}", bytes_literal(text.as_bytes()))
}
