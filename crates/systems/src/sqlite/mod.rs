//! SQLite, read from a private copy, so that holding a snapshot never blocks a writer.

mod catalog;
mod connector;
mod delete;
mod diff;
mod file;
mod rows;
mod snapshot;
mod write;

use std::path::{Path, PathBuf};
use std::sync::{Arc, Mutex, MutexGuard, PoisonError};
use std::{fs, io};

use async_trait::async_trait;
pub use connector::Config;
use rigorrun_generate::clone::PlannedRow;
use rigorrun_judge::catalog::Catalog;
use rigorrun_judge::value::Row;
use rigorrun_record::NotRead;

use self::catalog::Table;
use self::file::{FileVersion, failed};
use self::snapshot::CopiedSnapshot;
use crate::deletion::{DeleteError, Deletion};
use crate::selection::TableSelection;
use crate::source::{
    BeforeCommit, Changes, Cleanable, Filter, Sequences, Source, Transactional, Writable,
};
use crate::{SystemError, sql};

/// Closing any handle on a file drops this whole process's POSIX locks on it, so a
/// `FileVersion` must not be read while another source is using the same database.
static FILES: Mutex<()> = Mutex::new(());

pub struct Sqlite {
    path: PathBuf,
    selection: TableSelection,
    current: Arc<Mutex<CopiedSnapshot>>,
    catalog: Catalog,
}

impl Sqlite {
    pub fn open(path: &Path, selection: &TableSelection) -> Result<Self, SystemError> {
        let _files = FILES.lock().unwrap_or_else(PoisonError::into_inner);
        let current = CopiedSnapshot::take(path, file_version(path)?)?;
        let tables: Vec<&str> = current.tables.keys().map(String::as_str).collect();
        selection.check(&["main"], &tables)?;
        let current = current.within(selection);
        Ok(Self {
            path: path.into(),
            selection: selection.clone(),
            catalog: current.catalog(),
            current: Arc::new(Mutex::new(current)),
        })
    }

    /// If the file has changed, switches to the snapshot that `take` returns, if any.
    async fn advance_by(
        &mut self,
        take: fn(&Path, FileVersion) -> Result<Option<CopiedSnapshot>, SystemError>,
    ) -> Result<Changes, SystemError> {
        if self.is_certainly_unchanged() {
            return Ok(Changes::default());
        }
        let selection = self.selection.clone();
        let moved = self.run_blocking(move |path, current| {
            let file_version = file_version(path)?;
            if current.is_at(&file_version) {
                return Ok(None);
            }
            let next = take(path, file_version)?.map(|it| it.within(&selection));
            Ok(next.map(|next| (diff::between(current, &next), next)))
        });
        let Some((changes, next)) = moved.await? else {
            return Ok(Changes::default());
        };
        self.move_to(next);
        Ok(changes)
    }

    pub fn not_read(&self) -> NotRead {
        NotRead {
            tables: self.current().unread.keys().cloned().collect(),
            ..NotRead::default()
        }
    }

    /// Works off the runtime's thread, which may be serving the writer that we wait for.
    async fn run_blocking<T: Send + 'static>(
        &self,
        job: impl FnOnce(&Path, &CopiedSnapshot) -> Result<T, SystemError> + Send + 'static,
    ) -> Result<T, SystemError> {
        let (path, current) = (self.path.clone(), self.current.clone());
        let done = tokio::task::spawn_blocking(move || {
            let _files = FILES.lock().unwrap_or_else(PoisonError::into_inner);
            job(
                &path,
                &current.lock().unwrap_or_else(PoisonError::into_inner),
            )
        });
        let stopped = |error| SystemError::Unreachable(format!("{}: {error}", self.name()));
        done.await.map_err(stopped)?
    }

    fn current(&self) -> MutexGuard<'_, CopiedSnapshot> {
        self.current.lock().unwrap_or_else(PoisonError::into_inner)
    }

    /// A fast path. Most reads find nothing, and cost less than a switch of thread.
    fn is_certainly_unchanged(&self) -> bool {
        let Ok(_files) = FILES.try_lock() else {
            return false;
        };
        FileVersion::read(&self.path).is_ok_and(|now| self.current().is_at(&now))
    }

    fn move_to(&mut self, next: CopiedSnapshot) {
        self.catalog = next.catalog();
        self.current = Arc::new(Mutex::new(next));
    }
}

fn file_version(path: &Path) -> Result<FileVersion, SystemError> {
    // Opening a named pipe would wait for ever.
    let read = fs::metadata(path).and_then(|metadata| match metadata.is_file() {
        true => FileVersion::read(path),
        false => Err(io::Error::other("it is not a file")),
    });
    read.map_err(|error| {
        let path = path.display();
        SystemError::Unreachable(format!(
            "cannot open the SQLite database {path}: {error}; check the path"
        ))
    })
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
        self.advance_by(|path, file_version| CopiedSnapshot::take(path, file_version).map(Some))
            .await
    }

    async fn glance(&mut self) -> Result<Changes, SystemError> {
        self.advance_by(|path, file_version| Ok(CopiedSnapshot::take_unlocked(path, file_version)))
            .await
    }

    async fn rebase(&mut self) -> Result<(), SystemError> {
        let next =
            (self.run_blocking(|path, _| CopiedSnapshot::take(path, file_version(path)?))).await?;
        self.move_to(next.within(&self.selection));
        Ok(())
    }

    async fn select(
        &mut self,
        table: &str,
        filter: &Filter,
        limit: usize,
    ) -> Result<Vec<Row>, SystemError> {
        let mut current = self.current();
        if let Some((asked, row)) = current.looked_up.get(table)
            && asked == filter
            && limit > 0
        {
            return Ok(vec![row.clone()]);
        }
        let rows = rows::select(&current.copy, current.table(table)?, filter, limit)?;
        if let ([only], 2..) = (&rows[..], limit) {
            (current.looked_up).insert(table.into(), (filter.clone(), only.clone()));
        }
        Ok(rows)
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
        self.run_blocking(move |path, current| {
            write::insert(path, sql::table(&current.tables, &table)?, &row)
        })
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
        self.run_blocking(move |path, current| {
            write::insert_all(path, current, &rows, before_commit)
        })
        .await
    }

    async fn range(
        &mut self,
        table: &str,
        column: &str,
        scope: &Row,
    ) -> Result<Option<(i64, i64)>, SystemError> {
        let current = self.current();
        rows::range(&current.copy, current.table(table)?, column, scope)
    }
}

#[async_trait]
impl Cleanable for Sqlite {
    async fn delete(&mut self, deletion: &Deletion) -> Result<(), DeleteError> {
        let deletion = deletion.clone();
        self.run_blocking(move |path, current| Ok(delete::delete(path, current, &deletion)))
            .await?
    }

    async fn whole_catalog(&mut self) -> Result<Catalog, SystemError> {
        let described = |table: &Table| (table.name.clone(), table.info.clone());
        Ok(self.current().all_tables().map(described).collect())
    }

    fn reuses_keys(&self, table: &str) -> bool {
        (self.current().table(table))
            .is_ok_and(|it| !it.sql.to_uppercase().contains("AUTOINCREMENT"))
    }

    async fn sequences(&mut self) -> Result<Sequences, SystemError> {
        catalog::sequences(&self.current().copy)
            .map_err(|error| failed("read the sequences", &error))
    }
}
