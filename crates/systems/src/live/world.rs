//! The sources of one system, and the sharing out of their changes.

use std::collections::{BTreeMap, BTreeSet};
use std::sync::{Arc, PoisonError, RwLock};
use std::time::{SystemTime, UNIX_EPOCH};

use rigorrun_judge::catalog::Catalog;
use rigorrun_judge::motion::{Change, Weight, weigh};
use rigorrun_judge::schema::{Schema, TableSchema};
use rigorrun_judge::value::Row;
use rigorrun_record::Isolation;
use tokio::time::Instant;

use super::between::BetweenTickets;
use super::journal::Journal;
use super::ledger::{Ledgers, row_id};
use super::leftovers::{Leftovers, Sequences};
use super::links::Tables;
use super::naming::Names;
use super::removal::Saved;
use super::{Connection, Kind, Published, Reset, Settings};
use crate::source::{Changes, Phase, RowChange, Source};
use crate::{LateActivity, SystemError};

pub(super) struct World {
    pub connections: Vec<Connection>,
    /// Each table's position in `connections`.
    pub homes: BTreeMap<String, usize>,
    pub schema: Arc<Schema>,
    pub published: Arc<RwLock<Published>>,
    pub ledgers: Ledgers,
    pub late_activity: LateActivity,
    pub between: BetweenTickets,
    pub names: Names,
    /// The tables of the databases that are read.
    pub tables: Arc<Tables>,
    pub journal: Journal,
    pub saved: Saved,
    pub leftovers: Leftovers,
    /// Whether others use the system too.
    pub is_shared: bool,
    pub reset: Option<Reset>,
    /// A digest of each table after the first reset.
    pub first_state: Option<BTreeMap<String, u64>>,
    pub isolation: Isolation,
    /// The tables whose source failed when it was last asked, and why.
    failing: BTreeMap<String, String>,
    fatal: Option<SystemError>,
    pub pulled: Instant,
    pub notes: BTreeSet<String>,
}

/// Which of its methods each source is asked by.
#[derive(Clone, Copy)]
pub(super) enum Look<'a> {
    Advance,
    Glance,
    Reread(&'a [(String, Row)]),
}

/// The tables of a catalog as the judge knows them.
pub fn schema_of(catalog: &Catalog) -> BTreeMap<String, TableSchema> {
    let tables = catalog.iter().map(|(name, table)| {
        let columns = table.columns.iter().map(|it| it.name.clone()).collect();
        (
            name.clone(),
            TableSchema {
                key: table.key.clone(),
                columns,
            },
        )
    });
    tables.collect()
}

impl World {
    pub fn new(connections: Vec<Connection>, settings: Settings) -> Result<Self, SystemError> {
        let Settings {
            tenancy,
            ignore,
            reset,
            journal,
            removed,
            is_shared,
            ..
        } = settings;
        let schema = Arc::new(Schema {
            tenancy,
            ignore,
            ..Schema::default()
        });
        let isolation = if reset.is_some() {
            Isolation::Declared
        } else {
            Isolation::Partial
        };
        let published = Published {
            schema: schema.clone(),
            homes: BTreeMap::new(),
            isolation,
        };
        let mut world = Self {
            connections,
            homes: BTreeMap::new(),
            schema,
            published: Arc::new(RwLock::new(published)),
            ledgers: Ledgers::default(),
            late_activity: LateActivity::default(),
            between: BetweenTickets::default(),
            names: Names::default(),
            tables: Arc::default(),
            journal: Journal::open(journal)?,
            saved: Saved::new(removed),
            leftovers: Leftovers::default(),
            is_shared,
            reset,
            first_state: None,
            isolation,
            failing: BTreeMap::new(),
            fatal: None,
            pulled: Instant::now(),
            notes: BTreeSet::new(),
        };
        world.follow_catalogs();
        Ok(world)
    }

    fn follows_catalogs(&self) -> bool {
        self.connections.iter().enumerate().all(|(at, connection)| {
            // All three are in the order of their names, and ours have the same names.
            let mut known = self.homes.iter().zip(self.schema.tables.values());
            connection.source.catalog().iter().all(|(name, table)| {
                let columns = table.columns.iter().map(|it| &it.name);
                let found = known.find(|((it, _), _)| *it == name);
                found.is_some_and(|((_, &home), known)| {
                    home != at || (known.key == table.key && columns.eq(&known.columns))
                })
            })
        })
    }

    /// A table that has vanished stays in the schema, where it is unread.
    pub fn follow_catalogs(&mut self) {
        let mut order: Vec<usize> = (0..self.connections.len()).collect();
        order.sort_by_key(|&at| self.connections[at].kind);
        for at in order {
            for (name, table) in schema_of(self.connections[at].source.catalog()) {
                let is_home = *self.homes.entry(name.clone()).or_insert(at) == at;
                if is_home && self.schema.tables.get(&name) != Some(&table) {
                    Arc::make_mut(&mut self.schema).tables.insert(name, table);
                }
            }
        }
        self.tables = Arc::new(self.read_tables());
        *self
            .published
            .write()
            .unwrap_or_else(PoisonError::into_inner) = Published {
            schema: self.schema.clone(),
            homes: self.homes.clone(),
            isolation: self.isolation,
        };
    }

    pub fn source_of(&mut self, table: &str) -> Result<&mut dyn Source, SystemError> {
        let home = self.homes.get(table);
        let home = home.ok_or_else(|| SystemError::Refused(format!("`{table}` is not read")))?;
        Ok(&mut *self.connections[*home].source)
    }

    /// The connection that takes a call: the one named, or the only one that can.
    pub fn callee(&mut self, from: Option<&str>) -> Result<&mut Connection, SystemError> {
        let is_able =
            |it: &&mut Connection| it.kind == Kind::Api && from.is_none_or(|from| it.name == from);
        let mut able = self.connections.iter_mut().filter(is_able);
        able.next()
            .filter(|_| able.next().is_none())
            .ok_or_else(|| {
                SystemError::Refused(
                    "a call needs `from`, naming an MCP or OpenAPI connection".into(),
                )
            })
    }

    pub fn kind_of(&self, table: &str) -> Option<Kind> {
        Some(self.connections[*self.homes.get(table)?].kind)
    }

    /// The tables that cannot be read in full just now, and why.
    pub fn hidden(&self) -> BTreeMap<String, String> {
        let hidden = self.homes.iter().filter_map(|(name, &home)| {
            let why = match self.connections[home].source.catalog().get(name) {
                Some(table) => table.hidden.clone()?,
                None => "the table is gone".into(),
            };
            Some((name.clone(), why))
        });
        hidden.collect()
    }

    pub fn failing(&self) -> &BTreeMap<String, String> {
        &self.failing
    }

    pub fn open_ledger(&mut self, ids: &[String]) -> usize {
        let attempt = self.ledgers.open();
        self.names.add_ids(ids, attempt);
        attempt
    }

    pub async fn enter(&mut self, attempt: usize, phase: Phase) {
        if phase != Phase::Ready {
            self.between.is_open = phase == Phase::Arranging;
        }
        for connection in &mut self.connections {
            connection.source.enter(attempt, phase).await;
        }
    }

    /// Asks every source what has changed. One that fails does not hide what the others saw.
    pub async fn ask(&mut self, look: Look<'_>) -> Result<Changes, SystemError> {
        if let Some(fatal) = &self.fatal {
            return Err(fatal.clone());
        }
        let mut all = Changes::default();
        if matches!(look, Look::Advance) {
            self.failing.clear();
        }
        for (at, connection) in self.connections.iter_mut().enumerate() {
            let answer = match look {
                Look::Advance => connection.source.advance().await,
                Look::Glance => connection.source.glance().await,
                Look::Reread(rows) => connection.source.reread(rows).await,
            };
            let is_home = |table: &String| self.homes.get(table).is_none_or(|&home| home == at);
            match answer {
                Ok(changes) => {
                    all.rows
                        .extend(changes.rows.into_iter().filter(|it| is_home(&it.table)));
                    all.gaps
                        .extend(changes.gaps.into_iter().filter(|(table, _)| is_home(table)));
                    all.dated.extend(
                        changes
                            .dated
                            .into_iter()
                            .filter(|(_, it)| is_home(&it.table)),
                    );
                    (all.unconfirmed).extend(
                        changes
                            .unconfirmed
                            .into_iter()
                            .filter(|it| is_home(&it.table)),
                    );
                    all.unserved.extend(changes.unserved);
                    all.altered.extend(changes.altered);
                    all.calls += changes.calls;
                    self.notes.extend(changes.notes);
                }
                Err(fatal @ SystemError::Fatal(_)) => return Err(self.fatal.insert(fatal).clone()),
                Err(error) => {
                    let tables = self.homes.keys().filter(|table| is_home(table));
                    self.failing
                        .extend(tables.map(|table| (table.clone(), error.to_string())));
                }
            }
        }
        let may_differ = match look {
            Look::Advance => true,
            Look::Glance => !all.rows.is_empty() || !all.gaps.is_empty(),
            Look::Reread(rows) => !rows.is_empty(),
        };
        if !all.altered.is_empty() || (may_differ && !self.follows_catalogs()) {
            self.follow_catalogs();
        }
        self.observe(&all)?;
        self.pulled = Instant::now();
        Ok(all)
    }

    /// Moves the databases alone to the present, outside any attempt.
    pub async fn read_databases(&mut self) -> Result<Vec<RowChange>, SystemError> {
        let mut rows = Vec::new();
        for at in 0..self.connections.len() {
            if self.connections[at].kind == Kind::Database {
                let mut changes = self.connections[at].source.advance().await?;
                changes
                    .rows
                    .retain(|it| self.homes.get(&it.table) == Some(&at));
                self.follow_catalogs();
                self.observe(&changes)?;
                rows.extend(changes.rows);
            }
        }
        Ok(rows)
    }

    /// `None` if some cannot be read.
    pub async fn sequences(&mut self) -> Option<Sequences> {
        let mut all = Sequences::new();
        for connection in &mut self.connections {
            all.extend(connection.source.sequences().await.ok()?);
        }
        Some(all)
    }

    pub async fn pull(&mut self) -> Result<(), SystemError> {
        let changes = self.ask(Look::Advance).await?;
        self.share_out(changes).await
    }

    /// `pull`, from the sources that can be read without getting in a working agent's way.
    pub async fn glance(&mut self) -> Result<(), SystemError> {
        let pulled = self.pulled;
        let changes = self.ask(Look::Glance).await?;
        self.pulled = pulled;
        self.share_out(changes).await
    }

    /// `pull`, and then a fresh look at one attempt's bait.
    pub async fn pull_thoroughly(&mut self, attempt: usize) -> Result<(), SystemError> {
        self.pull().await?;
        let bait = self.ledgers[attempt].bait.iter();
        let rows: Vec<_> = bait
            .map(|((table, _), (row, _))| (table.clone(), row.clone()))
            .collect();
        let changes = self.ask(Look::Reread(&rows)).await?;
        self.share_out(changes).await
    }

    /// A change goes to the attempt that it names, or else to the one during which it was made,
    /// which unless it is dated is the latest.
    async fn share_out(&mut self, changes: Changes) -> Result<(), SystemError> {
        let Some(latest) = self.ledgers.latest() else {
            return Ok(());
        };
        let schema = self.schema.clone();
        let ledger = &mut self.ledgers[latest];
        ledger.activity += changes.calls + changes.altered.len() as u64;
        ledger.altered.extend(changes.altered);
        ledger.unserved.extend(changes.unserved);
        // A gap that opens after the verdict must have the attempt judged again.
        let is_new =
            |table: &&String| !ledger.gaps.contains_key(*table) && !schema.ignores_all_of(table);
        ledger.activity += changes.gaps.keys().filter(is_new).count() as u64;
        ledger.gaps.extend(changes.gaps);
        let mut unconfirmed = BTreeMap::from_iter(
            (changes.unconfirmed.into_iter()).map(|it| (row_id(&schema, &it.table, &it.row), it)),
        );

        let dated = changes.dated.iter().map(|(during, it)| (Some(*during), it));
        let all = dated.chain(changes.rows.iter().map(|it| (None, it)));

        // A new row may name its attempt only through another new row.
        let created = || {
            all.clone()
                .map(|(_, it)| it)
                .filter(|change| change.old.is_none())
        };
        while created().fold(false, |is_news, change| {
            let named = self
                .names
                .attempt_of(&schema, change)
                .zip(change.new.as_ref());
            named.is_some_and(|(attempt, row)| {
                self.names.add_row(&schema, &change.table, row, attempt)
            }) || is_news
        }) {}

        let now = SystemTime::now()
            .duration_since(UNIX_EPOCH)
            .unwrap_or_default()
            .as_secs() as i64;
        let mut needing_context = BTreeMap::<usize, Vec<(String, Row)>>::new();
        for (during, change) in all.clone() {
            let named = self.names.attempt_of(&schema, change);
            let attempt = named.or(during).unwrap_or(latest);
            let (table, old, new) = (&*change.table, change.old.as_ref(), change.new.as_ref());
            let Some(row) = new.or(old) else { continue };
            let id = row_id(&schema, table, row);
            let is_retired = self.ledgers.is_retired(attempt);
            let is_bait = match is_retired {
                true => self.journal.lists(&id),
                false => self.ledgers[attempt].bait.contains_key(&id),
            };

            let motion = weigh(
                &schema,
                &Change {
                    table,
                    old,
                    new,
                    is_bait,
                },
                Some(&(now..=now)),
            );
            let weight = motion.significance;
            let is_work = weight == Weight::Real
                || (!is_retired && self.ledgers[attempt].note_times(&schema, &id, motion.touched));
            if is_work && attempt != latest {
                self.late_activity.scopes.insert(attempt.to_string());
                self.late_activity.retired |= is_retired;
            }
            if is_retired {
                continue;
            }
            let is_inert = matches!(self.kind_of(table), Some(Kind::Database | Kind::Sink));
            if self.between.is_open && named.is_none() && weight == Weight::Real && is_inert {
                self.between.note(attempt, change);
            }
            self.ledgers[attempt]
                .unconfirmed
                .extend(unconfirmed.remove_entry(&id));
            match during {
                Some(during) => self.ledgers[attempt].revise(id, during, change),
                None => self.ledgers[attempt].record(&schema, change),
            }
            self.ledgers[attempt].activity += u64::from(is_work);
            if weight != Weight::Ignored {
                let rows = old
                    .into_iter()
                    .chain(new)
                    .map(|row| (table.to_owned(), row.clone()));
                needing_context.entry(attempt).or_default().extend(rows);
            }
        }
        for change in changes.rows.iter().filter(|change| change.new.is_none()) {
            change
                .old
                .iter()
                .for_each(|old| self.names.remove_row(&schema, &change.table, old));
        }
        for (attempt, rows) in needing_context {
            self.add_context(attempt, rows).await;
        }
        Ok(())
    }
}
