//! Keeps a private copy level with the real database, and notes which of its pages it writes.
//!
//! The log names the pages of each commit, and so does the journal of a transaction of our own. Where
//! neither is left, the files are compared. No lock is needed, since what was read counts only if the
//! real files show afterwards that it was one committed state.

use std::collections::BTreeSet;
use std::fs::File;
use std::io;

use super::bytes::{ReadAt, write_at};
use super::copy::PrivateCopy;
use super::file::{FileVersion, Identity, LiveFile};
use super::header::page_offset;
use super::wal::{Log, LogPosition};
use super::{journal, scan};

/// Up to this size, comparing a file twice is quicker than waiting for the clock to tick.
const SMALL_FILE_BYTES: u64 = 16 << 20;

/// The committed state that a copy holds.
#[derive(Clone)]
struct Position {
    version: FileVersion,
    /// Whether any later write to the main file changes `version`.
    is_reliable: bool,
    log: Option<LogPosition>,
    /// Whether the main file holds this state without the log.
    is_checkpointed: bool,
}

impl Position {
    fn is_main_file_at(&self, version: &FileVersion) -> bool {
        self.is_reliable && self.is_checkpointed && self.version == *version
    }
}

#[derive(Clone, Copy, PartialEq)]
pub enum Access {
    /// The caller has a read transaction open.
    Locked,
    Unlocked,
    /// Unlocked, and without comparing the files.
    LogOnly,
}

/// How the copy may differ from the snapshot.
#[derive(Default)]
pub struct Written {
    pub pages: BTreeSet<u32>,
    /// If so, `pages` is incomplete.
    pub is_unknown: bool,
}

#[derive(Default)]
pub struct Follower {
    /// `None` while it would equal the snapshot, so that a command that only looks copies once.
    pub copy: Option<PrivateCopy>,
    pub written: Written,
    /// `None` while the copy may hold a mix of states.
    position: Option<Position>,
    page_size: usize,
}

impl Follower {
    pub fn identity(&self) -> Option<Identity> {
        self.position.as_ref().map(|it| it.version.identity)
    }

    pub fn has_news(&self) -> bool {
        self.written.is_unknown || !self.written.pages.is_empty()
    }

    /// Makes the next `catch_up` compare the files.
    pub fn forget_position(&mut self) {
        self.position = None;
    }

    /// If so, nothing has been committed that the copy lacks.
    pub fn is_level(&self, live: &LiveFile) -> io::Result<bool> {
        let (log, version) = (live.log()?, live.version()?);
        let Some(known) = &self.position else {
            return Ok(false);
        };
        Ok(match (log, &known.log) {
            (None, _) => known.is_main_file_at(&version),
            (Some(log), Some(end)) => known.version == version && log.ends_at(end)?,
            (Some(_), None) => false,
        })
    }

    /// Returns whether the copy now holds the latest commit. If not, a writer was in the way.
    pub fn catch_up(
        &mut self,
        live: &LiveFile,
        snapshot: &PrivateCopy,
        access: Access,
    ) -> io::Result<bool> {
        // In this order: if the log is the same at the end, `version` is from its lifetime.
        let (log, version) = (live.log()?, live.version()?);
        let log_start = log.as_ref().map(Log::start);
        let log = log.filter(|it| version.length > 0 && it.page_size == version.header.page_size());
        let is_reliable = version.unreliable_for().is_zero();
        let is_steady = || -> io::Result<bool> {
            Ok(access == Access::Locked || is_reliable && !live.is_being_written()?)
        };
        let known = self.position.as_ref().filter(|it| it.version == version);
        let resumed = match (&log, known.and_then(|it| it.log.as_ref())) {
            (Some(log), Some(end)) if log.contains(end)? => Some(end.clone()),
            _ => None,
        };
        let must_compare =
            resumed.is_none() && !known.is_some_and(|it| it.is_main_file_at(&version));
        if must_compare && access == Access::LogOnly || log.is_none() && !is_steady()? {
            return Ok(false);
        }

        // A transaction that writes pages and rolls back shows only in the modification time.
        let may_miss_a_rollback = must_compare
            && log.is_none()
            && access != Access::Locked
            && !version.rest_of_tick().is_zero();
        if may_miss_a_rollback && version.length > SMALL_FILE_BYTES {
            return Ok(false);
        }

        let mut target = self.start_writing(snapshot, version.header.page_size())?;
        let mut length = resumed.is_none().then_some(version.length);
        if must_compare {
            target.copy_differences(&live.file, version.length)?;
        }
        let is_torn = may_miss_a_rollback
            && (!is_steady()? || target.copy_differences(&live.file, version.length)?);
        // The log is read last, so that it covers each page that a checkpoint wrote meanwhile.
        let mut end = None;
        if let Some(log) = &log {
            let (position, logged_length) = target.apply(log, resumed)?;
            (end, length) = (Some(position), logged_length.or(length));
        }
        target.finish(length)?;

        let is_consistent = !is_torn
            && live.log()?.map(|it| it.start()) == log_start
            && (log.is_some() || is_steady()? && live.version()? == version);
        self.position = is_consistent.then(|| Position {
            version,
            is_reliable,
            is_checkpointed: end.as_ref().is_none_or(|it| it.frames == 0),
            log: end,
        });
        Ok(is_consistent)
    }

    /// Follows our own commit in rollback mode. `before` was read under that transaction's lock.
    pub fn follow_journal(
        &mut self,
        live: &LiveFile,
        snapshot: &PrivateCopy,
        before: &FileVersion,
        journal: &File,
    ) -> io::Result<()> {
        let (version, page_size) = (live.version()?, before.header.page_size());
        let is_next =
            version.header.change_counter() == before.header.change_counter().wrapping_add(1);
        let was_level = (self.position.as_ref()).is_some_and(|it| it.is_main_file_at(before));
        if !is_next || !was_level || version.header.is_wal() || live.is_being_written()? {
            return Ok(());
        }
        let [old_count, new_count] =
            [before, &version].map(|it| (it.length / page_size as u64) as u32);
        let mut target = self.start_writing(snapshot, page_size)?;
        let Some(pages) = journal::written_pages(journal, target.file, old_count) else {
            return Ok(());
        };
        for page in pages.into_iter().chain(old_count + 1..=new_count) {
            target.copy_page(page, &live.file, page_offset(page, page_size))?;
        }
        target.finish(Some(version.length))?;
        let is_consistent = !live.is_being_written()? && live.version()? == version;
        self.position = is_consistent.then_some(Position {
            version,
            is_reliable: true,
            log: None,
            is_checkpointed: true,
        });
        Ok(())
    }

    /// Follows our own checkpoint, which moved this many frames to the main file. The caller must
    /// still be connected, so that the log is there.
    pub fn follow_checkpoint(&mut self, live: &LiveFile, frames: u64) -> io::Result<()> {
        let version = live.version()?;
        let is_reliable = version.unreliable_for().is_zero();
        if let Some(known) = &mut self.position
            && let Some(end) = known.log.as_ref().filter(|it| it.frames == frames)
            && let Some(log) = live.log()?
            && log.ends_at(end)?
        {
            (known.version, known.is_reliable) = (version, is_reliable);
            known.is_checkpointed = true;
        }
        Ok(())
    }

    fn start_writing(
        &mut self,
        snapshot: &PrivateCopy,
        page_size: usize,
    ) -> io::Result<Target<'_>> {
        let copy = match self.copy.take() {
            Some(copy) => copy,
            None => snapshot.duplicate()?,
        };
        self.position = None;
        let is_resized = std::mem::replace(&mut self.page_size, page_size) != page_size;
        Ok(Target {
            // Until `finish`, since an error may leave a written page unlisted.
            was_unknown: std::mem::replace(&mut self.written.is_unknown, true) || is_resized,
            file: &self.copy.insert(copy).file,
            written: &mut self.written,
            page_size,
        })
    }
}

/// The copy, while it is written.
struct Target<'a> {
    file: &'a File,
    written: &'a mut Written,
    was_unknown: bool,
    page_size: usize,
}

impl Target<'_> {
    /// Returns whether there were any.
    fn copy_differences(&mut self, source: &File, length: u64) -> io::Result<bool> {
        tracing::trace!("SQLite: comparing all {length} bytes of the file");
        let pages = scan::copy_differences(source, self.file, length, self.page_size)?;
        self.written.pages.extend(&pages);
        Ok(!pages.is_empty())
    }

    fn copy_page(&mut self, page: u32, source: &File, offset: u64) -> io::Result<()> {
        let mut bytes = vec![0; self.page_size];
        let filled = source.fill(&mut bytes, offset)?;
        self.written.pages.insert(page);
        write_at(
            self.file,
            &bytes[..filled],
            page_offset(page, self.page_size),
        )
    }

    /// Copies the commits after `from`. Returns their end, and the length that the last one gives.
    fn apply(
        &mut self,
        log: &Log<File>,
        from: Option<LogPosition>,
    ) -> io::Result<(LogPosition, Option<u64>)> {
        let commits = log.commits_after(&from.unwrap_or_else(|| log.start()))?;
        for (page, offset) in commits.pages {
            self.copy_page(page, &log.file, offset)?;
        }
        let length = commits
            .page_count
            .map(|it| u64::from(it) * self.page_size as u64);
        Ok((commits.end, length))
    }

    fn finish(self, length: Option<u64>) -> io::Result<()> {
        if let Some(length) = length {
            let [kept, had] =
                [length, self.file.metadata()?.len()].map(|it| (it / self.page_size as u64) as u32);
            self.written.pages.extend(kept + 1..=had);
            self.file.set_len(length)?;
        }
        self.written.is_unknown = self.was_unknown;
        Ok(())
    }
}
