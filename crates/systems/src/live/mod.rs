//! A system that lasts: one or more sources whose changes are shared out among the attempts.

mod bait;
mod between;
mod context;
mod journal;
mod ledger;
mod leftovers;
mod links;
mod naming;
mod noise;
mod provenance;
mod references;
mod removal;
mod reset;
mod stage;
mod world;

use std::fs::{
    File, {self},
};
use std::io;
use std::path::{Path, PathBuf};
use std::sync::atomic::{AtomicBool, Ordering};
use std::sync::{Arc, PoisonError, RwLock, RwLockReadGuard};
use std::time::Duration;

use async_trait::async_trait;
use leftovers::Leftovers;
pub use naming::BAIT_TAG;
pub use removal::{CleanOptions, Cleaned, Insert};
pub use reset::Reset;
use rigorrun_io::private_file;
use rigorrun_judge::case::{Arrange, Case, Entry, Step};
use rigorrun_judge::schema::{Ignore, Schema, Tenancy};
use rigorrun_judge::suggest;
use rigorrun_record::{Independence, Isolation, Labels, Strength};
use tokio::sync::Mutex;
use tokio::time::Instant;
use world::World;
pub use world::schema_of;

use crate::source::{Phase, Source};
use crate::{AttemptScope, LateActivity, System, SystemError};

/// How many settle times the system is watched for, before any agent works.
const IDLE_WATCH: u32 = 3;
const IDLE_LOOKS: u32 = 6;

pub struct Connection {
    pub name: String,
    pub kind: Kind,
    pub source: Box<dyn Source>,
}

/// In order of trust, where two connections have a table of one name.
#[derive(Clone, Copy, PartialEq, Eq, PartialOrd, Ord)]
pub enum Kind {
    /// Takes `insert`, and its bait is removed.
    Database,
    /// Takes `insert`, and keeps what it is given.
    Account,
    /// Takes `call`.
    Api,
    /// What a web application shows. Takes nothing.
    Pages,
    /// Ours, and outside any reset.
    Sink,
}

#[derive(Default)]
pub struct Settings {
    /// What a read covers, as a sentence.
    pub covered: String,
    pub tenancy: Tenancy,
    pub ignore: Vec<Ignore>,
    pub reset: Option<Reset>,
    /// Where bait is written down before it is made.
    pub journal: Option<PathBuf>,
    /// Where the rows that we delete and did not make are saved first.
    pub removed: Option<PathBuf>,
    /// Whether others use the system too.
    pub is_shared: bool,
}

pub struct Live {
    name: String,
    covered: String,
    has_reset: bool,
    adopts_bait: AtomicBool,
    kinds: Vec<(String, Kind)>,
    shared: Arc<Shared>,
}

struct Shared {
    world: Mutex<World>,
    /// Copies from `world`, for callers that cannot wait for it.
    published: Arc<RwLock<Published>>,
}

struct Published {
    schema: Arc<Schema>,
    homes: std::collections::BTreeMap<String, usize>,
    isolation: Isolation,
}

impl Live {
    pub fn new(connections: Vec<Connection>, settings: Settings) -> Result<Self, SystemError> {
        let names: Vec<String> = connections.iter().map(|it| it.source.name()).collect();
        let kinds = connections
            .iter()
            .map(|it| (it.name.clone(), it.kind))
            .collect();
        let has_reset = settings.reset.is_some();
        let covered = settings.covered.clone();
        let world = World::new(connections, settings)?;
        Ok(Self {
            name: names.join(" and "),
            covered,
            has_reset,
            adopts_bait: AtomicBool::new(false),
            kinds,
            shared: Arc::new(Shared {
                published: world.published.clone(),
                world: Mutex::new(world),
            }),
        })
    }

    /// Removes the bait in the journal, and looks for more. `inserts` are those of the project's cases.
    pub async fn clean(
        &self,
        options: CleanOptions,
        inserts: &[Insert],
    ) -> Result<Cleaned, SystemError> {
        let mut world = self.shared.world.lock().await;
        let mut cleaned = world.remove_bait(options.force).await?;
        world.clean_unlisted(inserts, options, &mut cleaned).await?;
        cleaned.notes.extend(world.saved.note());
        Ok(cleaned)
    }

    /// Before a run, when nothing else is using the system.
    pub fn check_call(&self, from: Option<&str>, name: &str) -> Result<(), String> {
        let mut world = self
            .shared
            .world
            .try_lock()
            .map_err(|error| error.to_string())?;
        let checked = world.callee(from).and_then(|it| it.source.check_call(name));
        checked.map_err(|error| error.to_string())
    }

    fn published(&self) -> RwLockReadGuard<'_, Published> {
        let published = self.shared.published.read();
        published.unwrap_or_else(PoisonError::into_inner)
    }
}

#[async_trait]
impl System for Live {
    fn name(&self) -> String {
        self.name.clone()
    }

    fn covered(&self) -> String {
        self.covered.clone()
    }

    fn schema(&self) -> Arc<Schema> {
        self.published().schema.clone()
    }

    fn labels(&self) -> Labels {
        let published = self.published();
        let reads_pages = (published.homes.values()).any(|&at| self.kinds[at].1 == Kind::Pages);
        Labels {
            strength: match reads_pages {
                true => Strength::Observational,
                false => Strength::Partial,
            },
            independence: Independence::Independent,
            isolation: published.isolation,
        }
    }

    fn arranging_is_free(&self) -> bool {
        false
    }

    fn check(&self, step: &Arrange) -> Result<(), String> {
        let names = || self.kinds.iter().map(|(name, _)| name);
        if let Some(from) = step
            .from
            .as_ref()
            .filter(|from| !names().any(|it| it == *from))
        {
            return Err(format!(
                "there is no connection `{from}`; {}",
                suggest::instead(from, names())
            ));
        }
        match &step.step {
            Step::Insert { table, .. } => match self
                .published()
                .homes
                .get(table)
                .map(|&home| self.kinds[home].1)
            {
                Some(Kind::Database | Kind::Account) => Ok(()),
                Some(Kind::Pages) => Err(format!(
                    "`{table}` is read from a page, where no row can be made; attach the database, \
                     or `pick` a row under a `reset`"
                )),
                _ => Err(format!(
                    "`{table}` is not in a database; arrange it with `call`"
                )),
            },
            Step::Pick { .. } if !self.has_reset => Err(stage::PICK_NEEDS_A_RESET.into()),
            Step::Call { undo: None, .. } if !self.has_reset => Err(
                "what this call makes would stay; add `undo`, or a `reset` to the project".into(),
            ),
            Step::Call { call, until, undo } => {
                let names = [
                    Some(&call.call),
                    until.as_ref().map(|it| &it.call),
                    undo.as_ref().map(|it| &it.call),
                ];
                names
                    .into_iter()
                    .flatten()
                    .try_for_each(|name| self.check_call(step.from.as_deref(), name))
            }
            Step::Pick { .. } => Ok(()),
        }
    }

    async fn lacks(&self, table: &str, key: &str) -> bool {
        self.shared.world.lock().await.lacks(table, key).await
    }

    fn adopt_bait(&self) {
        self.adopts_bait.store(true, Ordering::Relaxed);
    }

    async fn prepare(&self, settle: Duration) -> Result<(), SystemError> {
        let mut world = self.shared.world.lock().await;
        if self.adopts_bait.load(Ordering::Relaxed) {
            // Written anew, since its last line may be torn.
            let outstanding = world.journal.outstanding.clone();
            world.journal.replace(outstanding)?;
        } else if !world.journal.is_empty() {
            let cleaned = world.remove_bait(false).await?;
            let removed = format!(
                "Removed the bait that an earlier run left: {}.",
                rows(cleaned.removed)
            );
            world.notes.extend((cleaned.removed > 0).then_some(removed));
            world
                .notes
                .extend(cleaned.left.into_iter().chain(cleaned.notes));
        }
        world.reset().await?;
        world.leftovers = Leftovers::new(world.sequences().await);
        // Also with no settle time: a second read shows what reading itself moves.
        let started = Instant::now();
        let looks = if settle.is_zero() { 2 } else { IDLE_LOOKS };
        for look in 1..=looks {
            if !settle.is_zero() {
                tokio::time::sleep_until(started + settle * IDLE_WATCH * look / looks).await;
            }
            world.learn_noise().await?;
        }
        world.measure().await;
        Ok(())
    }

    async fn scope(&self, ids: &[String]) -> Result<Box<dyn AttemptScope>, SystemError> {
        let mut world = self.shared.world.lock().await;
        // Until the next attempt is arranged, whatever arrives is the last one's.
        world.pull().await?;
        world.reset().await?;
        world.measure().await;
        // Reading an API, or a reset, may itself set something off.
        let is_inert = |(_, kind): &(String, Kind)| matches!(kind, Kind::Database | Kind::Sink);
        let is_at_rest = !self.has_reset && self.kinds.iter().all(is_inert);
        let index = world.open_ledger(ids);
        world.enter(index, Phase::Arranging).await;
        Ok(Box::new(stage::Attempt {
            first_look: is_at_rest.then_some(world.pulled),
            shared: self.shared.clone(),
            index,
        }))
    }

    async fn catch_up(&self, case: Option<&Case>) -> Result<bool, SystemError> {
        let tables = case.map(|case| {
            let targets = Entry::rules(&case.expect)
                .into_iter()
                .flat_map(|it| &it.target);
            Vec::from_iter(targets.map(|(_, table)| table.as_str()))
        });
        let mut waited = false;
        for connection in &mut self.shared.world.lock().await.connections {
            waited |= connection.source.catch_up(tables.as_deref()).await?;
        }
        Ok(waited)
    }

    async fn scope_to_repeat(&self) -> Option<String> {
        let attempt = self.shared.world.lock().await.attempt_to_repeat().await;
        attempt.map(|it| it.to_string())
    }

    async fn late_activity(&self) -> Result<LateActivity, SystemError> {
        Ok(std::mem::take(
            &mut self.shared.world.lock().await.late_activity,
        ))
    }

    async fn clear(&self) -> Result<Vec<String>, SystemError> {
        let mut world = self.shared.world.lock().await;
        world.pull().await?;
        let was_reset = world.reset().await;
        if was_reset.is_ok() {
            world.measure().await;
        }
        let cleaned = world.remove_bait(false).await?;
        world.notes.retain(|note| !cleaned.left.contains(note));
        let mut notes = Vec::from_iter(std::mem::take(&mut world.notes));
        notes.extend(
            was_reset
                .err()
                .map(|error| format!("The last reset failed: {error}.")),
        );
        notes.extend(
            cleaned
                .left
                .into_iter()
                .chain(cleaned.notes)
                .chain(world.saved.note()),
        );
        if !self.has_reset {
            let sequences = world.sequences().await;
            notes.extend(world.leftovers.notes(sequences));
            if self.adopts_bait.load(Ordering::Relaxed) && !world.tables.tables.is_empty() {
                notes.push(
                    "What changed in the database before the run was resumed is not listed.".into(),
                );
            }
        }
        Ok(notes)
    }
}

/// Opens a file in `runs/` that only its owner may read.
fn append_to(path: &Path) -> io::Result<File> {
    fs::create_dir_all(path.parent().unwrap_or(path))?;
    private_file::open(path, File::options().append(true).create(true))
}

fn rows(count: usize) -> String {
    format!("{count} {}", if count == 1 { "row" } else { "rows" })
}

/// The first few items, and how many more there are.
fn listed(items: &[String], most: usize) -> String {
    match items.split_at_checked(most) {
        Some((first, [_, ..])) => format!("{} and {} more", first.join(", "), items.len() - most),
        _ => items.join(", "),
    }
}
