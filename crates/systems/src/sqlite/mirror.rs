//! A snapshot of the database, and the steps that move it to the latest commit.
//!
//! There are two private copies. The follower's takes the new pages, the rows on those pages are
//! compared between the two, and then the snapshot takes the pages too.

use std::collections::BTreeSet;
use std::error::Error;
use std::path::{Path, PathBuf};
use std::time::{Duration, Instant};
use std::{io, thread};

use super::bytes::write_at;
use super::catalog::SCHEMA_ROOT;
use super::copy::PrivateCopy;
use super::diff::{self, Extents};
use super::file::{Identity, LiveFile};
use super::follower::{Access, Follower, Written};
use super::header::{HEADER_BYTES, page_offset};
use super::lookups::Lookups;
use super::page_map::PageMap;
use super::snapshot::CopiedSnapshot;
use crate::selection::TableSelection;
use crate::source::Changes;
use crate::{SystemError, sql};

/// A read takes a lock only if writers have been in its way this long, and this often.
const UNLOCKED_TIME: Duration = Duration::from_millis(500);
const TRIES: usize = 3;
const RETRY_PAUSE: Duration = Duration::from_millis(2);

type Failure = Box<dyn Error>;

#[derive(Clone, Copy, PartialEq)]
pub enum Read {
    Advance,
    /// Gives up if a writer is in the way.
    Glance,
    /// Compares no rows.
    Rebase,
}

pub struct Mirror {
    pub path: PathBuf,
    selection: TableSelection,
    pub snapshot: CopiedSnapshot,
    /// Of the file that the snapshot is from. `None` if the snapshot is not to be compared with.
    identity: Option<Identity>,
    pub follower: Follower,
    /// Of the snapshot. It is made when first needed.
    map: Option<PageMap>,
    pub lookups: Lookups,
    generation: u32,
    /// Kept here until they are taken, since the caller of a read may be cancelled.
    pub unreported: Option<Changes>,
}

impl Mirror {
    pub fn open(path: &Path, selection: &TableSelection) -> Result<Self, SystemError> {
        let empty = || Ok(CopiedSnapshot::of(PrivateCopy::empty()?, selection)?);
        let mut mirror = Self {
            snapshot: empty().map_err(|error| unreadable(path, error))?,
            path: path.into(),
            selection: selection.clone(),
            identity: None,
            follower: Follower::default(),
            map: None,
            lookups: Lookups::default(),
            generation: 0,
            unreported: None,
        };
        mirror.read(Read::Rebase)?;
        Ok(mirror)
    }

    pub fn is_certainly_unchanged(&self) -> bool {
        let is_level = |live: LiveFile| self.follower.is_level(&live).unwrap_or(false);
        self.unreported.is_none()
            && !self.follower.has_news()
            && self.identity == self.follower.identity()
            && LiveFile::open(&self.path).is_ok_and(is_level)
    }

    /// Adds what changed to `unreported`.
    pub fn read(&mut self, read: Read) -> Result<(), SystemError> {
        let live = LiveFile::open(&self.path)?;
        if read == Read::Rebase {
            // A reset may have put the files back in any way, times included.
            self.follower.forget_position();
            (self.identity, self.unreported) = (None, None);
        }
        let moved = self
            .catch_up(&live, read)
            .and_then(|is_level| match is_level {
                true => self.move_snapshot(),
                false => Ok(Changes::default()),
            });
        let changes = moved.map_err(|error| unreadable(&self.path, error))?;
        if read != Read::Rebase {
            self.unreported.get_or_insert_default().append(changes);
        }
        Ok(())
    }

    /// Returns whether the follower has the latest commit. Only a glance may leave it without.
    fn catch_up(&mut self, live: &LiveFile, read: Read) -> Result<bool, Failure> {
        let (follower, snapshot) = (&mut self.follower, &self.snapshot.copy);
        if follower.is_level(live).unwrap_or(false) {
            return Ok(true);
        }
        if read == Read::Glance {
            return Ok(follower
                .catch_up(live, snapshot, Access::Unlocked)
                .unwrap_or(false));
        }
        let (started, mut tries) = (Instant::now(), 0);
        // Only on Unix can a writer that keeps no journal on disk be noticed without a lock.
        while cfg!(unix) && (tries < TRIES || started.elapsed() < UNLOCKED_TIME) {
            match follower.catch_up(live, snapshot, Access::Unlocked) {
                Ok(true) => return Ok(true),
                Ok(false) => thread::sleep(RETRY_PAUSE),
                Err(_) => break,
            }
            tries += 1;
        }
        tracing::debug!("reading {} under a shared lock", self.path.display());
        let mut db = live.connect()?;
        let transaction = db.transaction()?;
        transaction.pragma_query(None, "schema_version", |_| Ok(()))?;
        // Under a reader a log can still appear, or start again, but only once.
        for _ in 0..TRIES {
            if follower.catch_up(live, snapshot, Access::Locked)? {
                return Ok(true);
            }
        }
        Err("it is being written without a lock".into())
    }

    /// Makes the snapshot equal to the follower's copy.
    fn move_snapshot(&mut self) -> Result<Changes, Failure> {
        let is_same_file = self.identity == self.follower.identity();
        if is_same_file && !self.follower.has_news() {
            return Ok(Changes::default());
        }
        let next = match self.follower.copy.take() {
            Some(next) => next,
            None => self.snapshot.copy.duplicate()?,
        };
        let written = std::mem::take(&mut self.follower.written);
        let moved = self.move_to(next, &written, is_same_file);
        if moved.is_err() {
            self.follower = Follower::default();
            self.map = None;
        }
        let changes = moved?;
        self.identity = self.follower.identity();
        self.lookups.follow(&changes);
        Ok(changes)
    }

    /// Unless it `compares`, every table is a gap.
    fn move_to(
        &mut self,
        next: PrivateCopy,
        written: &Written,
        compares: bool,
    ) -> Result<Changes, Failure> {
        self.generation += 1;
        next.publish(self.generation)?;
        let has_same_format = next.header()?.has_format_of(&self.snapshot.copy.header()?);
        if has_same_format && !written.is_unknown {
            let changed = self.differing(&next, &written.pages)?;
            if let Some(extents) = self.extents(&next, &changed) {
                let changes = match compares {
                    true => diff::within(&self.snapshot, &next, &extents),
                    false => replaced(self.snapshot.tables.keys()),
                };
                self.take_pages(&next, &changed)?;
                self.follower.copy = Some(next);
                return Ok(changes);
            }
        }
        // After the first read, the copy's connection may remember another schema.
        let next = match self.generation {
            1 => next,
            _ => next.duplicate()?,
        };
        let next = CopiedSnapshot::of(next, &self.selection)?;
        let changes = match compares {
            true => diff::between(&self.snapshot, &next),
            false => replaced(self.snapshot.tables.keys().chain(next.tables.keys())),
        };
        (self.snapshot, self.map, self.lookups) = (next, None, Lookups::default());
        Ok(changes)
    }

    /// Those of these pages whose contents differ, not counting the database's header.
    fn differing(&self, next: &PrivateCopy, pages: &BTreeSet<u32>) -> io::Result<BTreeSet<u32>> {
        let (page_size, mut changed) = (next.header()?.page_size(), BTreeSet::new());
        for &page in pages {
            let start = if page == 1 { HEADER_BYTES } else { 0 };
            let (old, new) = (
                self.snapshot.copy.page(page, page_size)?,
                next.page(page, page_size)?,
            );
            if old.get(start..) != new.get(start..) {
                changed.insert(page);
            }
        }
        Ok(changed)
    }

    /// `None` if everything must be compared: the schema changed, or a page is malformed.
    fn extents(&mut self, next: &PrivateCopy, changed: &BTreeSet<u32>) -> Option<Extents> {
        if changed.is_empty() {
            return Some(Extents::new());
        }
        let (copy, roots) = (&self.snapshot.copy, &self.snapshot.roots);
        let mut map = match self.map.take() {
            Some(map) => map,
            None => PageMap::new(&copy.pages()?, roots.keys().copied())?,
        };
        let versions = [&copy.pages()?, &next.pages()?];
        let extents = map.update(versions, changed, |page| roots.contains_key(&page))?;
        if extents.contains_key(&SCHEMA_ROOT) {
            return None;
        }
        self.map = Some(map);
        Some(
            (extents
                .into_iter()
                .map(|(root, it)| (roots[&root].clone(), it)))
            .collect(),
        )
    }

    fn take_pages(&mut self, next: &PrivateCopy, changed: &BTreeSet<u32>) -> io::Result<()> {
        // If this fails, the snapshot is a mix of two states.
        self.identity = None;
        let (copy, page_size) = (&self.snapshot.copy, next.header()?.page_size());
        // The first page has the header, which `publish` has prepared.
        for &page in changed.iter().chain(&[1]) {
            write_at(
                &copy.file,
                &next.page(page, page_size)?,
                page_offset(page, page_size),
            )?;
        }
        copy.file.set_len(next.length()?)
    }
}

fn replaced<'a>(tables: impl Iterator<Item = &'a String>) -> Changes {
    sql::all_gaps(tables, "the database file was replaced")
}

fn unreadable(path: &Path, error: Failure) -> SystemError {
    let what = format!("read {}", path.display());
    match error.downcast::<rusqlite::Error>() {
        Ok(error) => super::file::failed(&what, &error),
        Err(error) => SystemError::Unreachable(format!("cannot {what}: {error}")),
    }
}

#[cfg(test)]
mod tests;
