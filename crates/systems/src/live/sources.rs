//! The connections of a live system, read as one.

use std::collections::BTreeMap;
use std::ops::Range;
use std::sync::Arc;
use std::time::Duration;

use rigorrun_generate::clone::PlannedRow;
use rigorrun_judge::schema::{Noise, Schema};
use rigorrun_judge::text::counted;
use rigorrun_judge::value::Row;
use tokio::sync::watch;
use tokio::time::Instant;

use super::config::{Connection, Kind};
use super::layout::Layout;
use super::links::LinkedTables;
use crate::SystemError;
use crate::source::{
    Callable, Changes, Cleanable, Delayed, Filter, Sequences, Source, Transactional,
};

/// The most rows that one `select` loads.
pub(super) const MAX_ROWS: usize = 100_000;
pub(super) const KEYS_AT_ONCE: usize = 500;

pub(super) struct Sources {
    connections: Vec<Connection>,
    /// In a channel, so that it can be consulted while a read is in progress.
    layout: watch::Sender<Arc<Layout>>,
    /// The tables whose source failed in the last read, and why.
    failing: BTreeMap<String, String>,
    fatal: Option<SystemError>,
    /// When the last whole read began and ended.
    pub last_read: Range<Instant>,
}

/// Which method each source is read with.
#[derive(Clone, Copy)]
pub(super) enum ReadMode<'a> {
    Advance,
    Glance,
    Reread(&'a [(String, Row)]),
}

impl Sources {
    pub fn new(connections: Vec<Connection>, schema: Schema) -> Self {
        Self {
            layout: watch::Sender::new(Arc::new(Layout::new(schema, &connections))),
            connections,
            failing: BTreeMap::new(),
            fatal: None,
            last_read: Instant::now()..Instant::now(),
        }
    }

    pub fn layout(&self) -> Arc<Layout> {
        self.layout.borrow().clone()
    }

    pub fn schema(&self) -> Arc<Schema> {
        self.layout.borrow().schema.clone()
    }

    pub fn watch_layout(&self) -> watch::Receiver<Arc<Layout>> {
        self.layout.subscribe()
    }

    fn update_layout(&self) {
        (self.layout).send_modify(|layout| Arc::make_mut(layout).update(&self.connections));
    }

    pub fn add_noise(&mut self, mut noise: Vec<Noise>) {
        noise.retain(|it| !self.schema().noise.contains(it));
        if !noise.is_empty() {
            self.layout.send_modify(|layout| {
                let schema = Arc::make_mut(&mut Arc::make_mut(layout).schema);
                schema.noise.extend(noise);
            });
        }
    }

    /// Reads every source. If one fails, its tables are `failing`, and the others are still read.
    pub async fn read(&mut self, mode: ReadMode<'_>) -> Result<Changes, SystemError> {
        if let Some(fatal) = &self.fatal {
            return Err(fatal.clone());
        }
        if matches!(mode, ReadMode::Advance) {
            self.failing.clear();
        }
        let (mut all, started) = (Changes::default(), Instant::now());
        for at in 0..self.connections.len() {
            match self.read_one(at, mode).await {
                Ok(changes) => all.append(changes),
                Err(fatal @ SystemError::Fatal(_)) => return Err(self.fatal.insert(fatal).clone()),
                Err(error) => {
                    for (table, _) in self.layout().homes.iter().filter(|it| *it.1 == at) {
                        self.failing.insert(table.clone(), error.to_string());
                    }
                }
            }
        }
        if matches!(mode, ReadMode::Advance) {
            self.last_read = started..Instant::now();
        }
        Ok(all)
    }

    /// Reads one connection, leaving out the tables that are read from another.
    pub async fn read_one(
        &mut self,
        at: usize,
        mode: ReadMode<'_>,
    ) -> Result<Changes, SystemError> {
        let (source, started) = (&mut self.connections[at].source, Instant::now());
        let read = match mode {
            ReadMode::Advance => source.advance().await,
            ReadMode::Glance => source.glance().await,
            ReadMode::Reread(rows) => match source.as_delayed() {
                Some(source) => source.reread(rows).await,
                None => return Ok(Changes::default()),
            },
        };
        log_read(&**source, mode, &read, started);
        let (mut changes, layout) = (read?, self.layout());
        changes.retain_tables(|table| layout.homes.get(table).is_none_or(|&home| home == at));
        if !changes.altered.is_empty() || layout.is_stale(&self.connections) {
            self.update_layout();
        }
        Ok(changes)
    }

    /// The longest that any source asks for.
    pub fn poll_interval(&self) -> Duration {
        let intervals = self.connections.iter().map(|it| it.source.poll_interval());
        intervals.max().unwrap_or_default()
    }

    pub fn failing(&self) -> &BTreeMap<String, String> {
        &self.failing
    }

    /// Fails if any source failed in the last read.
    pub fn require_all(&self) -> Result<(), SystemError> {
        let why = self.failing.values().next();
        why.map_or(Ok(()), |why| Err(SystemError::Unreachable(why.clone())))
    }

    /// The tables that cannot be read in full at present, and why.
    pub fn hidden(&self) -> BTreeMap<String, String> {
        let layout = self.layout();
        let hidden = layout.homes.iter().filter_map(|(name, &home)| {
            let why = match self.connections[home].source.catalog().get(name) {
                Some(table) => table.hidden.clone()?,
                None => "the table is gone".into(),
            };
            Some((name.clone(), why))
        });
        hidden.collect()
    }

    pub fn at(&mut self, position: usize) -> &mut dyn Source {
        &mut *self.connections[position].source
    }

    pub fn of_table(&mut self, table: &str) -> Result<&mut dyn Source, SystemError> {
        let home = self.layout().homes.get(table).copied();
        let home = home.ok_or_else(|| SystemError::Refused(format!("`{table}` is not read")))?;
        Ok(self.at(home))
    }

    pub fn connection_of(&self, table: &str) -> Option<&str> {
        Some(&self.connections[*self.layout().homes.get(table)?].name)
    }

    pub async fn select(
        &mut self,
        table: &str,
        filter: &Filter,
        limit: usize,
    ) -> Result<Vec<Row>, SystemError> {
        self.of_table(table)?.select(table, filter, limit).await
    }

    pub async fn insert(&mut self, table: &str, row: &Row) -> Result<Row, SystemError> {
        let read_only = || SystemError::Refused(format!("no row can be inserted into `{table}`"));
        let source = self.of_table(table)?.as_writable().ok_or_else(read_only)?;
        source.insert(table, row).await
    }

    /// The one database that holds all these rows.
    pub fn transactional(
        &mut self,
        rows: &[PlannedRow],
    ) -> Result<&mut dyn Transactional, SystemError> {
        let (layout, table) = (self.layout(), rows.first().map_or("", |it| &it.table));
        if let Some(other) = rows
            .iter()
            .find(|it| layout.homes.get(&it.table) != layout.homes.get(table))
        {
            return Err(SystemError::Refused(format!(
                "it needs rows in `{table}` and `{}`, which are in different databases",
                other.table
            )));
        }
        let no_database = || SystemError::Refused(format!("`{table}` is not in a database"));
        self.of_table(table)?
            .as_transactional()
            .ok_or_else(no_database)
    }

    /// The rows that have these values, which may be null or name paths into JSON.
    pub async fn rows_with(&mut self, table: &str, wanted: &Row) -> Result<Vec<Row>, SystemError> {
        // The source narrows the rows by whole columns. Paths and nulls are compared here.
        let (columns, values): (Vec<_>, _) = (wanted.clone().into_iter())
            .filter(|(column, value)| !column.contains('.') && !value.is_null())
            .unzip();
        let filter = match columns.is_empty() {
            true => Filter::All,
            false => Filter::In(columns, vec![values]),
        };
        let mut rows = self.select(table, &filter, MAX_ROWS).await?;
        rows.retain(|row| rigorrun_judge::value::holds(row, wanted));
        Ok(rows)
    }

    pub fn reuses_keys(&mut self, table: &str) -> Result<bool, SystemError> {
        let source = self.of_table(table)?.as_cleanable();
        Ok(source.is_some_and(|source| source.reuses_keys(table)))
    }

    /// The connection that takes a call, and its name: the one named, or else the only one that can.
    pub fn callable(
        &mut self,
        from: Option<&str>,
    ) -> Result<(&str, &mut dyn Callable), SystemError> {
        let mut callable = (self.connections.iter_mut())
            .filter(|it| from.is_none_or(|from| it.name == from))
            .filter_map(|it| Some((it.name.as_str(), it.source.as_callable()?)));
        match (callable.next(), callable.next()) {
            (Some(only), None) => Ok(only),
            _ => Err(SystemError::Refused(
                "a call needs `from`, naming an MCP or OpenAPI connection".into(),
            )),
        }
    }

    pub async fn call(
        &mut self,
        from: Option<&str>,
        name: &str,
        args: &Row,
    ) -> Result<serde_json::Value, SystemError> {
        self.callable(from)?.1.call(name, args).await
    }

    pub fn delayed(&mut self) -> Vec<&mut dyn Delayed> {
        let sources = self.connections.iter_mut();
        sources.filter_map(|it| it.source.as_delayed()).collect()
    }

    /// Each with the position of its connection.
    pub fn cleanable(&mut self) -> BTreeMap<usize, &mut dyn Cleanable> {
        (self.connections.iter_mut().enumerate())
            .filter_map(|(at, it)| Some((at, it.source.as_cleanable()?)))
            .collect()
    }

    /// `None` if those of some database cannot be read.
    pub async fn sequences(&mut self) -> Option<Sequences> {
        let mut all = Sequences::new();
        for (_, database) in self.cleanable() {
            all.extend(database.sequences().await.ok()?);
        }
        Some(all)
    }

    /// Includes the tables that are not read, whose rows may link to bait too.
    pub async fn all_linked_tables(&mut self) -> Result<LinkedTables, SystemError> {
        let (layout, mut catalogs) = (self.layout(), Vec::new());
        for (at, database) in self.cleanable() {
            catalogs.push((at, database.whole_catalog().await?));
        }
        let catalogs = catalogs.iter().map(|(at, catalog)| (*at, catalog));
        Ok(LinkedTables::new(
            catalogs,
            &layout.homes,
            &layout.schema.tenancy,
        ))
    }

    pub async fn audit(&mut self) -> Result<(), SystemError> {
        for connection in &mut self.connections {
            connection.source.audit().await?;
        }
        Ok(())
    }

    /// Call this before a reset, and `rebase` after it.
    pub async fn release(&mut self) {
        for connection in &mut self.connections {
            connection.source.release().await;
        }
    }

    pub async fn rebase(&mut self) -> Result<(), SystemError> {
        for connection in &mut self.connections {
            if connection.kind != Kind::Sink {
                connection.source.rebase().await?;
            }
        }
        self.update_layout();
        Ok(())
    }
}

/// Glances are frequent, so one that found nothing is left out.
fn log_read(
    source: &dyn Source,
    mode: ReadMode,
    read: &Result<Changes, SystemError>,
    started: Instant,
) {
    let millis = started.elapsed().as_millis();
    match read {
        Ok(changes) if matches!(mode, ReadMode::Glance) && changes.rows.is_empty() => {}
        Ok(changes) => tracing::debug!(
            "read {} in {millis} ms: {}, {}",
            source.name(),
            counted(changes.rows.len() + changes.dated.len(), "changed row"),
            counted(changes.gaps.len(), "unread table"),
        ),
        Err(error) => tracing::debug!(
            "reading {} failed after {millis} ms: {error}",
            source.name()
        ),
    }
}
