//! The database file: whether it has changed, and a private copy of it.
//!
//! No connection to it outlives a call. One would keep the `-wal` file alive, and a reset that
//! then replaced the database would find another database's log beside it.

use std::fs::{self, File, Metadata};
use std::io::{self, Read};
use std::path::{Path, PathBuf};
use std::time::{Duration, SystemTime};

use rusqlite::backup::{Backup, StepResult};
use rusqlite::trace::{TraceEvent, TraceEventCodes};
use rusqlite::{Connection, ErrorCode, OpenFlags, ffi};

use crate::SystemError;

const LOCK_WAIT: Duration = Duration::from_secs(3);

/// A larger database is not copied while the agent works.
const MAX_GLANCE_BYTES: u64 = 64 << 20;

/// The header byte that is 2 in a database with a write-ahead log.
const WRITE_FORMAT: usize = 18;

/// Changes with every commit, and is read without taking a lock.
#[derive(PartialEq)]
pub struct FileVersion {
    /// Changes when another file takes this one's name.
    pub identity: (u64, Option<SystemTime>),
    /// The database, and its log and the log's index if it keeps them.
    files: Vec<Option<Head>>,
    /// False while a further commit could leave all of this as it is.
    pub is_reliable: bool,
}

impl FileVersion {
    pub fn read(path: &Path) -> io::Result<Self> {
        let file = File::open(path)?;
        let database = file.metadata()?;
        let main = head(file, &database)?;
        let keeps_a_log = main.2[WRITE_FORMAT] == 2;
        let mut files = vec![Some(main)];
        if keeps_a_log {
            // SQLite keeps the log beside the real file, not beside a link to it.
            let path = fs::canonicalize(path)?.into_os_string();
            for suffix in ["-wal", "-shm"] {
                let mut name = path.clone();
                name.push(suffix);
                files.push(match File::open(name) {
                    Err(error) if error.kind() == io::ErrorKind::NotFound => None,
                    Err(error) => return Err(error),
                    Ok(file) => Some(file.metadata().and_then(|metadata| head(file, &metadata))?),
                });
            }
        }
        // A commit updates the change counter or the log's index. If its log has since been
        // removed, it shows only in the modification time.
        let is_counted = !keeps_a_log || files[1].is_some_and(|(length, ..)| length > 0);
        let modified = database.modified()?;
        let since_epoch = modified.duration_since(SystemTime::UNIX_EPOCH);
        let whole_seconds = since_epoch.is_ok_and(|time| time.subsec_nanos() == 0);
        let tick = Duration::from_millis(if whole_seconds { 2000 } else { 20 });
        let age = modified.elapsed().unwrap_or_else(|ahead| ahead.duration());
        Ok(Self {
            identity: (inode(&database), database.created().ok()),
            files,
            is_reliable: is_counted || age > tick,
        })
    }
}

/// A file's size, time and first bytes, which hold the database's change counter, or the log
/// index's last commit.
type Head = (u64, SystemTime, [u8; 96]);

fn head(file: File, metadata: &Metadata) -> io::Result<Head> {
    let mut header = [0; 96];
    io::copy(&mut file.take(96), &mut &mut header[..])?;
    Ok((metadata.len(), metadata.modified()?, header))
}

#[cfg(unix)]
fn inode(metadata: &Metadata) -> u64 {
    std::os::unix::fs::MetadataExt::ino(metadata)
}

#[cfg(not(unix))]
fn inode(_: &Metadata) -> u64 {
    0
}

/// Never creates the file. It is opened for writing where that is allowed, since a read-only
/// connection cannot clear away the `-wal` and `-shm` files that it makes.
pub fn connect(path: &Path) -> rusqlite::Result<Connection> {
    let mut connection = Connection::open_with_flags(path, OpenFlags::SQLITE_OPEN_READ_WRITE)?;
    log_sql(&mut connection)?;
    connection.busy_timeout(LOCK_WAIT)?;
    connection.pragma_update(None, "foreign_keys", true)?;
    Ok(connection)
}

/// A consistent copy of the database in an anonymous temporary file, and its schema's version.
pub fn copy(path: &Path) -> rusqlite::Result<(Connection, i64)> {
    let mut live = connect(path)?;
    let transaction = live.transaction()?;
    let version = transaction.pragma_query_value(None, "schema_version", |row| row.get(0))?;
    let mut copy = Connection::open("")?;
    log_sql(&mut copy)?;
    if Backup::new(&transaction, &mut copy)?.step(-1)? != StepResult::Done {
        let busy = ffi::Error::new(ffi::SQLITE_BUSY);
        return Err(rusqlite::Error::SqliteFailure(busy, None));
    }
    Ok((copy, version))
}

/// Copies the database and its log into `folder` without a lock, since a writer with no busy
/// timeout would fail on one. `None` if they are too large, or if they changed meanwhile.
pub fn copy_unlocked(path: &Path, file_version: &FileVersion, folder: &Path) -> Option<PathBuf> {
    let size: u64 = file_version.files.iter().flatten().map(|head| head.0).sum();
    let (path, copy) = (fs::canonicalize(path).ok()?, folder.join("database"));
    let beside = |path: &Path, suffix: &str| {
        let mut name = path.as_os_str().to_owned();
        name.push(suffix);
        name
    };
    // A rollback journal that is in use has a header; one that is only kept has zeros.
    let is_being_written = || match File::open(beside(&path, "-journal")) {
        Ok(file) => !file
            .metadata()
            .and_then(|metadata| head(file, &metadata))
            .is_ok_and(|it| it.2[..8] == [0; 8]),
        Err(error) => error.kind() != io::ErrorKind::NotFound,
    };
    if !file_version.is_reliable || size > MAX_GLANCE_BYTES || is_being_written() {
        return None;
    }
    fs::copy(&path, &copy).ok()?;
    if file_version.files.get(1).is_some_and(Option::is_some) {
        fs::copy(beside(&path, "-wal"), beside(&copy, "-wal")).ok()?;
    }
    (!is_being_written() && FileVersion::read(&path).ok()? == *file_version).then_some(copy)
}

pub fn failed(what: &str, error: &rusqlite::Error) -> SystemError {
    use ErrorCode::{ConstraintViolation, ReadOnly, TooBig, TypeMismatch, Unknown};
    let message = format!("cannot {what}: {error}");
    match error.sqlite_error_code() {
        None | Some(ConstraintViolation | TypeMismatch | TooBig | ReadOnly | Unknown) => {
            SystemError::Refused(message)
        }
        Some(_) => SystemError::Unreachable(message),
    }
}

/// Logs each statement without its arguments, which hold the values of rows.
fn log_sql(connection: &mut Connection) -> rusqlite::Result<()> {
    if !tracing::enabled!(tracing::Level::TRACE) {
        return Ok(());
    }
    let log = |event: TraceEvent<'_>| {
        if let TraceEvent::Stmt(_, sql) = event {
            tracing::trace!(
                "SQLite: {}",
                Vec::from_iter(sql.split_whitespace()).join(" ")
            );
        }
    };
    connection.trace_v2(TraceEventCodes::SQLITE_TRACE_STMT, Some(log))
}
