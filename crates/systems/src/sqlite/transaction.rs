//! A transaction of our own in the real file. An agent may be at work, so the lock is waited for
//! patiently and held briefly.

use std::error::Error;
use std::thread;
use std::time::{Duration, Instant};

use rusqlite::{Connection, ErrorCode};

use super::file::{CLOCK_TICK, LiveFile};
use super::follower::{Access, Follower};
use super::snapshot::CopiedSnapshot;

const LOCK_WAIT: Duration = Duration::from_secs(30);

/// While SQLite waits for readers to finish it keeps others out, so each try is short.
const LOCK_TRY: Duration = Duration::from_millis(10);

const TINY_FILE_BYTES: u64 = 1 << 20;

/// It rolls back when it is dropped.
pub struct Transaction<'a> {
    pub db: Connection,
    live: &'a LiveFile,
    /// Whether the log is there only for us, and so will go when we disconnect.
    owns_log: bool,
}

impl<'a> Transaction<'a> {
    /// Runs `prepare` first, without the lock. It is run again if the database is busy.
    pub fn begin(
        live: &'a LiveFile,
        prepare: impl Fn(&Connection) -> rusqlite::Result<()>,
    ) -> rusqlite::Result<Self> {
        let owns_log = matches!(live.log(), Ok(None));
        let (db, started) = (live.connect()?, Instant::now());
        db.busy_timeout(LOCK_TRY)?;
        let patiently = |step: &dyn Fn() -> rusqlite::Result<()>| loop {
            match step() {
                Err(error) if is_busy(&error) && started.elapsed() < LOCK_WAIT => {
                    thread::sleep(LOCK_TRY);
                }
                result => return result,
            }
        };
        // The query parses the schema. Without spills, the journal has one part.
        patiently(&|| {
            db.execute_batch("PRAGMA cache_spill = off; SELECT 1 FROM sqlite_schema LIMIT 0")
        })?;
        patiently(&|| prepare(&db))?;
        // Exclusive, so that the commit need not wait for readers while it holds the write lock.
        patiently(&|| db.execute_batch("BEGIN EXCLUSIVE"))?;
        Ok(Self { db, live, owns_log })
    }

    /// Also tells the follower which pages were written, which saves it comparing the files.
    pub fn commit(
        self,
        follower: &mut Follower,
        snapshot: &CopiedSnapshot,
    ) -> rusqlite::Result<()> {
        let before = self.live.version().ok();
        // On Unix the journal stays readable after the commit has removed it.
        let journal = cfg!(unix).then(|| self.live.journal().ok()?).flatten();
        self.db.execute_batch("COMMIT")?;
        let followed = match (before, journal) {
            (Some(before), _) if before.header.is_wal() => self.follow_log(follower, snapshot),
            (Some(before), Some(journal)) => follower
                .follow_journal(self.live, &snapshot.copy, &before, &journal)
                .map_err(Into::into),
            _ => Ok(()),
        };
        if let Err(error) = followed {
            tracing::debug!("the next read of SQLite will compare the whole file: {error}");
        }
        Ok(())
    }

    /// Disconnecting would make a checkpoint and remove the log. With the checkpoint made now, the
    /// main file's version is known to be the result of our commit alone.
    fn follow_log(
        &self,
        follower: &mut Follower,
        snapshot: &CopiedSnapshot,
    ) -> Result<(), Box<dyn Error>> {
        // A tiny file is compared in less time than the clock takes to tick.
        let is_worth_waiting = self.owns_log && self.live.version()?.length > TINY_FILE_BYTES;
        if is_worth_waiting && follower.catch_up(self.live, &snapshot.copy, Access::LogOnly)? {
            let checkpoint = "PRAGMA wal_checkpoint(PASSIVE)";
            let frames: u32 = self.db.query_row(checkpoint, [], |row| row.get(2))?;
            thread::sleep(self.live.version()?.unreliable_for().min(CLOCK_TICK));
            follower.follow_checkpoint(self.live, frames.into())?;
        }
        Ok(())
    }
}

fn is_busy(error: &rusqlite::Error) -> bool {
    error.sqlite_error_code() == Some(ErrorCode::DatabaseBusy)
}
