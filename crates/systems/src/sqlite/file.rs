//! The database's real files: looking at them without a lock, and connecting to them.
//!
//! No connection outlives a call. One would keep the `-wal` file alive, and a reset that then
//! replaced the database would find another database's log beside it.

use std::fs::{self, File, Metadata};
use std::io;
use std::path::{Path, PathBuf};
use std::time::{Duration, SystemTime};

use rusqlite::trace::{TraceEvent, TraceEventCodes};
use rusqlite::{Connection, ErrorCode, OpenFlags};

use super::bytes::ReadAt;
use super::header::Header;
use super::wal::Log;
use crate::SystemError;

const LOCK_WAIT: Duration = Duration::from_secs(3);

/// The longest step of the clock that dates files, and the same where it counts whole seconds.
pub const CLOCK_TICK: Duration = Duration::from_millis(20);
const COARSE_CLOCK_TICK: Duration = Duration::from_secs(2);

/// Changes when another file takes this one's name.
pub type Identity = (u64, Option<SystemTime>);

/// Closing this drops the whole process's POSIX locks on the database, so it must outlive any
/// connection. The log and the journal carry no locks, and the `-shm` file is never opened.
pub struct LiveFile {
    pub file: File,
    /// With links resolved, since SQLite keeps its other files beside the real one.
    path: PathBuf,
}

/// The state of the main file. In WAL mode only a checkpoint changes it.
#[derive(Clone, PartialEq)]
pub struct FileVersion {
    pub identity: Identity,
    pub length: u64,
    pub header: Header,
    modified: SystemTime,
}

impl FileVersion {
    /// For how much longer a write could leave this version as it is. In WAL mode nothing counts
    /// writes, and they show only in the modification time.
    pub fn unreliable_for(&self) -> Duration {
        match self.header.is_wal() {
            true => self.rest_of_tick(),
            false => Duration::ZERO,
        }
    }

    /// For how much longer a write could leave the modification time as it is.
    pub fn rest_of_tick(&self) -> Duration {
        let since_epoch = self.modified.duration_since(SystemTime::UNIX_EPOCH);
        let tick = match since_epoch.is_ok_and(|time| time.subsec_nanos() == 0) {
            true => COARSE_CLOCK_TICK,
            false => CLOCK_TICK,
        };
        let age = self.modified.elapsed();
        tick.saturating_sub(age.unwrap_or_else(|ahead| ahead.duration()))
    }
}

impl LiveFile {
    pub fn open(path: &Path) -> Result<Self, SystemError> {
        let open = || {
            let path = fs::canonicalize(path)?;
            // Opening a named pipe would wait for ever.
            if !fs::metadata(&path)?.is_file() {
                return Err(io::Error::other("it is not a file"));
            }
            let file = File::open(&path)?;
            Ok(Self { file, path })
        };
        open().map_err(|error| {
            let path = path.display();
            SystemError::Unreachable(format!(
                "cannot open the SQLite database {path}: {error}; check the path"
            ))
        })
    }

    pub fn version(&self) -> io::Result<FileVersion> {
        let metadata = self.file.metadata()?;
        Ok(FileVersion {
            identity: (inode(&metadata), metadata.created().ok()),
            length: metadata.len(),
            modified: metadata.modified()?,
            header: Header::read(&self.file)?,
        })
    }

    pub fn log(&self) -> io::Result<Option<Log<File>>> {
        self.beside("-wal")?.map_or(Ok(None), Log::open)
    }

    pub fn journal(&self) -> io::Result<Option<File>> {
        self.beside("-journal")
    }

    /// Whether the main file may hold part of a transaction. It takes no lock.
    pub fn is_being_written(&self) -> io::Result<bool> {
        match other_writer(&self.file)? {
            Some(Writer::Exclusive) => Ok(true),
            Some(Writer::Reserved) => Ok(false),
            // A journal that must be rolled back has a header; one that is only kept has zeros.
            None => match self.journal()? {
                Some(journal) => Ok(journal.array(0)?.is_some_and(|magic| magic != [0; 8])),
                None => Ok(false),
            },
        }
    }

    /// Never creates the file. It is opened for writing where that is allowed, since a read-only
    /// connection cannot clear away the `-wal` and `-shm` files that it makes.
    pub fn connect(&self) -> rusqlite::Result<Connection> {
        let mut db = Connection::open_with_flags(&self.path, OpenFlags::SQLITE_OPEN_READ_WRITE)?;
        log_sql(&mut db)?;
        db.busy_timeout(LOCK_WAIT)?;
        Ok(db)
    }

    fn beside(&self, suffix: &str) -> io::Result<Option<File>> {
        let mut name = self.path.clone().into_os_string();
        name.push(suffix);
        match File::open(name) {
            Err(error) if error.kind() == io::ErrorKind::NotFound => Ok(None),
            opened => opened.map(Some),
        }
    }
}

/// The lock that another process holds in order to write.
#[cfg_attr(not(unix), allow(dead_code))]
enum Writer {
    /// Its changes are still in its own memory.
    Reserved,
    Exclusive,
}

#[cfg(unix)]
fn other_writer(file: &File) -> io::Result<Option<Writer>> {
    use rustix::process::{Flock, FlockType, fcntl_getlk};
    const RESERVED_BYTE: u64 = (1 << 30) + 1;
    const FIRST_SHARED_BYTE: u64 = RESERVED_BYTE + 1;
    let is_write_locked = |start| {
        let read = Flock {
            start,
            length: 1,
            ..FlockType::ReadLock.into()
        };
        fcntl_getlk(file, &read).map(|blocker| blocker.is_some())
    };
    if is_write_locked(FIRST_SHARED_BYTE)? {
        return Ok(Some(Writer::Exclusive));
    }
    Ok(is_write_locked(RESERVED_BYTE)?.then_some(Writer::Reserved))
}

/// A lock cannot be tested here without taking it.
#[cfg(not(unix))]
fn other_writer(_: &File) -> io::Result<Option<Writer>> {
    Ok(None)
}

#[cfg(unix)]
fn inode(metadata: &Metadata) -> u64 {
    std::os::unix::fs::MetadataExt::ino(metadata)
}

#[cfg(not(unix))]
fn inode(_: &Metadata) -> u64 {
    0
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
pub fn log_sql(connection: &mut Connection) -> rusqlite::Result<()> {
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
