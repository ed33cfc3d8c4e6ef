//! SQLite, read from a private copy, so that standing at a moment holds up no writer.

mod catalog;
mod delete;
mod diff;
mod file;
mod rows;
mod write;

use std::collections::{BTreeMap, HashMap};
use std::path::{Path, PathBuf};
use std::sync::{Arc, Mutex, MutexGuard, PoisonError};
use std::{fs, io};

use async_trait::async_trait;
use rigorrun_judge::catalog::{Catalog, Column};
use rigorrun_judge::value::Row;
use rigorrun_record::NotRead;
use rusqlite::{Connection, ErrorCode};
use serde_json::Value;

use self::catalog::Table;
use self::file::Stamp;
use crate::deletion::{DeleteError, Deletion};
use crate::selection::TableSelection;
use crate::source::{Changes, Filter, Source};
use crate::{SystemError, sql};

/// Closing any handle on a file drops this whole process's POSIX locks on it, so a stamp must
/// not be read while another source is inside the same database.
static FILES: Mutex<()> = Mutex::new(());

pub struct Sqlite {
    path: PathBuf,
    scope: TableSelection,
    here: Arc<Mutex<Moment>>,
    catalog: Catalog,
}

struct Moment {
    /// Read before the copy, so that a commit in between moves the next one.
    stamp: Stamp,
    copy: Connection,
    schema_version: i64,
    tables: BTreeMap<String, Table>,
    /// The tables outside the scope.
    unread: BTreeMap<String, Table>,
    objects: sql::Objects,
    /// The latest look-up of one row, by table: every attempt asks for its principal.
    looked_up: HashMap<String, (Filter, Row)>,
}

impl Moment {
    fn take(path: &Path, stamp: Stamp) -> Result<Self, SystemError> {
        let unread = |error| failed(&format!("read {}", path.display()), &error);
        let (copy, schema_version) = file::copy(path).map_err(unread)?;
        Ok(Self {
            tables: catalog::describe(&copy).map_err(unread)?,
            unread: BTreeMap::new(),
            objects: catalog::objects(&copy).map_err(unread)?,
            stamp,
            copy,
            schema_version,
            looked_up: HashMap::new(),
        })
    }

    fn take_unlocked(path: &Path, stamp: Stamp) -> Option<Self> {
        let mut folder = tempfile::Builder::new();
        #[cfg(unix)]
        folder.permissions(std::os::unix::fs::PermissionsExt::from_mode(0o700));
        let folder = folder.tempdir().ok()?;
        Self::take(&file::copy_unlocked(path, &stamp, folder.path())?, stamp).ok()
    }

    fn is_at(&self, stamp: &Stamp) -> bool {
        stamp.settled && *stamp == self.stamp
    }

    fn within(mut self, scope: &TableSelection) -> Self {
        self.unread = self
            .tables
            .extract_if(.., |name, _| !scope.covers(name))
            .collect();
        self
    }

    fn all_tables(&self) -> impl Iterator<Item = &Table> {
        self.tables.values().chain(self.unread.values())
    }

    /// Read or not.
    fn table(&self, name: &str) -> Result<&Table, SystemError> {
        self.unread
            .get(name)
            .map_or_else(|| sql::table(&self.tables, name), Ok)
    }

    fn catalog(&self) -> Catalog {
        let infos = self.tables.values().map(|table| table.info.clone());
        self.tables.keys().cloned().zip(infos).collect()
    }
}

impl Sqlite {
    pub fn open(path: &Path, scope: &TableSelection) -> Result<Self, SystemError> {
        let _files = FILES.lock().unwrap_or_else(PoisonError::into_inner);
        let here = Moment::take(path, stamp(path)?)?;
        let tables: Vec<&str> = here.tables.keys().map(String::as_str).collect();
        scope.check(&["main"], &tables)?;
        let here = here.within(scope);
        Ok(Self {
            path: path.into(),
            scope: scope.clone(),
            catalog: here.catalog(),
            here: Arc::new(Mutex::new(here)),
        })
    }

    /// Moves to the moment that `take` gives, if the file has changed and it gives one.
    async fn advance_by(
        &mut self,
        take: fn(&Path, Stamp) -> Result<Option<Moment>, SystemError>,
    ) -> Result<Changes, SystemError> {
        if self.is_surely_unchanged() {
            return Ok(Changes::default());
        }
        let scope = self.scope.clone();
        let moved = self.work(move |path, here| {
            let stamp = stamp(path)?;
            if here.is_at(&stamp) {
                return Ok(None);
            }
            let next = take(path, stamp)?.map(|it| it.within(&scope));
            Ok(next.map(|next| (diff::between(here, &next), next)))
        });
        let Some((changes, next)) = moved.await? else {
            return Ok(Changes::default());
        };
        self.move_to(next);
        Ok(changes)
    }

    pub fn not_read(&self) -> NotRead {
        NotRead {
            tables: self.here().unread.keys().cloned().collect(),
            ..NotRead::default()
        }
    }

    /// Works off the runtime's thread, which may be serving the writer that we wait for.
    async fn work<T: Send + 'static>(
        &self,
        job: impl FnOnce(&Path, &Moment) -> Result<T, SystemError> + Send + 'static,
    ) -> Result<T, SystemError> {
        let (path, here) = (self.path.clone(), self.here.clone());
        let done = tokio::task::spawn_blocking(move || {
            let _files = FILES.lock().unwrap_or_else(PoisonError::into_inner);
            job(&path, &here.lock().unwrap_or_else(PoisonError::into_inner))
        });
        let stopped = |error| SystemError::Unreachable(format!("{}: {error}", self.name()));
        done.await.map_err(stopped)?
    }

    fn here(&self) -> MutexGuard<'_, Moment> {
        self.here.lock().unwrap_or_else(PoisonError::into_inner)
    }

    /// Most looks find nothing, and a change of thread would cost more than they do.
    fn is_surely_unchanged(&self) -> bool {
        let Ok(_files) = FILES.try_lock() else {
            return false;
        };
        Stamp::read(&self.path).is_ok_and(|now| self.here().is_at(&now))
    }

    fn move_to(&mut self, next: Moment) {
        self.catalog = next.catalog();
        self.here = Arc::new(Mutex::new(next));
    }
}

fn stamp(path: &Path) -> Result<Stamp, SystemError> {
    // Opening a named pipe would wait for ever.
    let read = fs::metadata(path).and_then(|about| match about.is_file() {
        true => Stamp::read(path),
        false => Err(io::Error::other("it is not a file")),
    });
    read.map_err(|error| {
        let path = path.display();
        SystemError::Unreachable(format!(
            "cannot open the SQLite database {path}: {error}; check the path"
        ))
    })
}

fn failed(what: &str, error: &rusqlite::Error) -> SystemError {
    use ErrorCode::{ConstraintViolation, ReadOnly, TooBig, TypeMismatch, Unknown};
    let message = format!("cannot {what}: {error}");
    match error.sqlite_error_code() {
        None | Some(ConstraintViolation | TypeMismatch | TooBig | ReadOnly | Unknown) => {
            SystemError::Refused(message)
        }
        Some(_) => SystemError::Unreachable(message),
    }
}

fn columns<'a, 'n>(
    table: &'a Table,
    names: impl IntoIterator<Item = &'n String>,
) -> Result<Vec<&'a Column>, SystemError> {
    let column = |name: &String| Ok(sql::column(&table.name, &table.info, name)?.1);
    names.into_iter().map(column).collect()
}

fn select(
    db: &Connection,
    table: &Table,
    filter: &Filter,
    limit: usize,
) -> Result<Vec<Row>, SystemError> {
    let rows = match filter {
        _ if limit == 0 || table.info.hidden.is_some() => Ok(Vec::new()),
        Filter::All => rows::newest(db, table, None, limit),
        Filter::Contains(text) => rows::newest(db, table, Some(text), limit),
        Filter::In(names, tuples) => {
            let tuples = tuples.iter().filter(|t| !t.iter().any(Value::is_null));
            let tuples = tuples.map(|tuple| tuple.iter().collect());
            let mut found = Vec::new();
            let searched = rows::find(db, table, &columns(table, names)?, tuples, |row, _| {
                found.push(row);
                Ok(found.len() < limit)
            });
            searched.map(|()| found)
        }
    };
    rows.map_err(|error| failed(&format!("read `{}`", table.name), &error))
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
        self.advance_by(|path, stamp| Moment::take(path, stamp).map(Some))
            .await
    }

    async fn glance(&mut self) -> Result<Changes, SystemError> {
        self.advance_by(|path, stamp| Ok(Moment::take_unlocked(path, stamp)))
            .await
    }

    async fn rebase(&mut self) -> Result<(), SystemError> {
        let next = (self.work(|path, _| Moment::take(path, stamp(path)?))).await?;
        self.move_to(next.within(&self.scope));
        Ok(())
    }

    async fn select(
        &mut self,
        table: &str,
        filter: &Filter,
        limit: usize,
    ) -> Result<Vec<Row>, SystemError> {
        let mut here = self.here();
        if let Some((asked, row)) = here.looked_up.get(table)
            && asked == filter
            && limit > 0
        {
            return Ok(vec![row.clone()]);
        }
        let rows = select(&here.copy, here.table(table)?, filter, limit)?;
        if let ([only], 2..) = (&rows[..], limit) {
            (here.looked_up).insert(table.into(), (filter.clone(), only.clone()));
        }
        Ok(rows)
    }

    async fn insert(&mut self, table: &str, row: &Row) -> Result<Row, SystemError> {
        let (table, row) = (table.to_owned(), row.clone());
        self.work(move |path, here| write::insert(path, sql::table(&here.tables, &table)?, &row))
            .await
    }

    async fn delete(&mut self, deletion: &Deletion) -> Result<(), DeleteError> {
        let deletion = deletion.clone();
        self.work(move |path, here| Ok(delete::delete(path, here, &deletion)))
            .await?
    }

    async fn whole_catalog(&mut self) -> Result<Catalog, SystemError> {
        let described = |table: &Table| (table.name.clone(), table.info.clone());
        Ok(self.here().all_tables().map(described).collect())
    }

    fn reuses_keys(&self, table: &str) -> bool {
        (self.here().table(table)).is_ok_and(|it| !it.sql.to_uppercase().contains("AUTOINCREMENT"))
    }

    async fn sequences(&mut self) -> Result<BTreeMap<String, Option<i64>>, SystemError> {
        catalog::sequences(&self.here().copy).map_err(|error| failed("read the sequences", &error))
    }
}
