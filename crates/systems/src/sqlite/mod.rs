//! SQLite, read from a private copy, so that holding a snapshot never blocks a writer.

mod btree;
mod bytes;
mod catalog;
mod connector;
mod copy;
mod delete;
mod diff;
mod file;
mod follower;
#[cfg(feature = "fuzzing")]
pub mod fuzz;
mod header;
mod journal;
mod lookups;
mod mirror;
mod page_map;
mod rows;
mod scan;
mod snapshot;
mod transaction;
mod wal;
mod write;

use std::path::{Path, PathBuf};
use std::sync::{Arc, Mutex, MutexGuard, PoisonError};

use async_trait::async_trait;
pub use connector::Config;
use rigorrun_generate::clone::PlannedRow;
use rigorrun_judge::catalog::Catalog;
use rigorrun_judge::value::Row;
use rigorrun_record::NotRead;

use self::catalog::Table;
use self::file::failed;
use self::mirror::{Mirror, Read};
use crate::SystemError;
use crate::deletion::{DeleteError, Deletion};
use crate::selection::TableSelection;
use crate::source::{
    BeforeCommit, Changes, Cleanable, Filter, Sequences, Source, Transactional, Writable,
};

/// Closing any handle on a file drops this whole process's POSIX locks on it, so a database must not
/// be opened while another source is using it.
static FILES: Mutex<()> = Mutex::new(());

pub struct Sqlite {
    path: PathBuf,
    mirror: Arc<Mutex<Mirror>>,
    catalog: Arc<Catalog>,
}

impl Sqlite {
    pub fn open(path: &Path, selection: &TableSelection) -> Result<Self, SystemError> {
        let _files = FILES.lock().unwrap_or_else(PoisonError::into_inner);
        let mirror = Mirror::open(path, selection)?;
        let mut tables = Vec::from_iter(mirror.snapshot.all_tables().map(|it| it.name.as_str()));
        tables.sort_unstable();
        selection.check(&["main"], &tables)?;
        Ok(Self {
            path: path.into(),
            catalog: mirror.snapshot.catalog.clone(),
            mirror: Arc::new(Mutex::new(mirror)),
        })
    }

    pub fn not_read(&self) -> NotRead {
        NotRead {
            tables: self.mirror().snapshot.unread.keys().cloned().collect(),
            ..NotRead::default()
        }
    }

    async fn read(&mut self, read: Read) -> Result<Changes, SystemError> {
        if read != Read::Rebase && self.is_certainly_unchanged() {
            return Ok(Changes::default());
        }
        self.run_blocking(move |mirror| mirror.read(read)).await?;
        let catalog = self.mirror().snapshot.catalog.clone();
        self.catalog = catalog;
        Ok(self.mirror().unreported.take().unwrap_or_default())
    }

    /// Works off the runtime's thread, which may be serving the writer that we wait for.
    async fn run_blocking<T: Send + 'static>(
        &self,
        job: impl FnOnce(&mut Mirror) -> Result<T, SystemError> + Send + 'static,
    ) -> Result<T, SystemError> {
        let mirror = self.mirror.clone();
        let done = tokio::task::spawn_blocking(move || {
            let _files = FILES.lock().unwrap_or_else(PoisonError::into_inner);
            job(&mut mirror.lock().unwrap_or_else(PoisonError::into_inner))
        });
        let stopped = |error| SystemError::Unreachable(format!("{}: {error}", self.name()));
        done.await.map_err(stopped)?
    }

    fn mirror(&self) -> MutexGuard<'_, Mirror> {
        self.mirror.lock().unwrap_or_else(PoisonError::into_inner)
    }

    /// A fast path. Most reads find nothing, and cost less than a switch of thread.
    fn is_certainly_unchanged(&self) -> bool {
        FILES
            .try_lock()
            .is_ok_and(|_files| self.mirror().is_certainly_unchanged())
    }
}

#[async_trait]
impl Source for Sqlite {
    fn name(&self) -> String {
        format!("SQLite at {}", self.path.display())
    }

    fn catalog(&self) -> &Catalog {
        &self.catalog
    }

    async fn advance(&mut self) -> Result<Changes, SystemError> {
        self.read(Read::Advance).await
    }

    async fn glance(&mut self) -> Result<Changes, SystemError> {
        self.read(Read::Glance).await
    }

    async fn rebase(&mut self) -> Result<(), SystemError> {
        self.read(Read::Rebase).await.map(drop)
    }

    async fn select(
        &mut self,
        table: &str,
        filter: &Filter,
        limit: usize,
    ) -> Result<Vec<Row>, SystemError> {
        let mirror = &mut *self.mirror();
        mirror
            .lookups
            .select(&mirror.snapshot, table, filter, limit)
    }

    fn as_writable(&mut self) -> Option<&mut dyn Writable> {
        Some(self)
    }

    fn as_transactional(&mut self) -> Option<&mut dyn Transactional> {
        Some(self)
    }

    fn as_cleanable(&mut self) -> Option<&mut dyn Cleanable> {
        Some(self)
    }
}

#[async_trait]
impl Writable for Sqlite {
    async fn insert(&mut self, table: &str, row: &Row) -> Result<Row, SystemError> {
        let (table, row) = (table.to_owned(), row.clone());
        self.run_blocking(move |mirror| write::insert(mirror, &table, &row))
            .await
    }
}

#[async_trait]
impl Transactional for Sqlite {
    async fn insert_all(
        &mut self,
        rows: Vec<PlannedRow>,
        before_commit: BeforeCommit,
    ) -> Result<Vec<Row>, SystemError> {
        self.run_blocking(move |mirror| write::insert_all(mirror, &rows, before_commit))
            .await
    }

    async fn range(
        &mut self,
        table: &str,
        column: &str,
        scope: &Row,
    ) -> Result<Option<(i64, i64)>, SystemError> {
        let mirror = &mut *self.mirror();
        mirror.lookups.range(&mirror.snapshot, table, column, scope)
    }
}

#[async_trait]
impl Cleanable for Sqlite {
    async fn delete(&mut self, deletion: &Deletion) -> Result<(), DeleteError> {
        let deletion = deletion.clone();
        self.run_blocking(move |mirror| Ok(delete::delete(mirror, &deletion)))
            .await?
    }

    async fn whole_catalog(&mut self) -> Result<Catalog, SystemError> {
        let described = |table: &Table| (table.name.clone(), table.info.clone());
        Ok(self.mirror().snapshot.all_tables().map(described).collect())
    }

    fn reuses_keys(&self, table: &str) -> bool {
        (self.mirror().snapshot.table(table))
            .is_ok_and(|it| !it.sql.to_uppercase().contains("AUTOINCREMENT"))
    }

    async fn sequences(&mut self) -> Result<Sequences, SystemError> {
        catalog::sequences(&self.mirror().snapshot.copy.db)
            .map_err(|error| failed("read the sequences", &error))
    }
}
