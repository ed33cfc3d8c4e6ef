//! A live system as the engine sees it.

use std::sync::Arc;
use std::sync::atomic::{AtomicBool, Ordering};
use std::time::Duration;

use async_trait::async_trait;
use rigorrun_generate::visibility::is_read_per_tenant;
use rigorrun_judge::case::{Arrange, Case, Entry, Principal, Step};
use rigorrun_judge::schema::Schema;
use rigorrun_judge::suggest;
use rigorrun_judge::text::counted;
use rigorrun_judge::value::Row;
use rigorrun_record::{Independence, Isolation, Labels, Strength};
use tokio::sync::{Mutex, watch};
use tokio::time::Instant;

use super::arrange::PICK_NEEDS_A_RESET;
use super::cloning::TriedRecord;
use super::config::{Connection, Kind, Settings};
use super::layout::Layout;
use super::leftovers::Leftovers;
use super::pick_any::not_read_per_tenant;
use super::removal::{CleanOptions, Cleaned};
use super::reset::Resetter;
use super::scope::LiveScope;
use super::sources::ReadMode;
use super::tracker::ChangeTracker;
use crate::source::Phase;
use crate::{AttemptScope, LateActivity, Sharing, System, SystemError, Waits};

/// How often the system is read while it is watched for noise.
const IDLE_READS: u32 = 6;

pub struct Live {
    name: String,
    covered: String,
    /// Each connection's name and kind.
    connections: Vec<(String, Kind)>,
    /// A killed run's bait is kept until `clear`.
    is_resumed: AtomicBool,

    tracker: Arc<Mutex<ChangeTracker>>,
    /// These two follow the tracker, for the methods that cannot wait for its lock.
    layout: watch::Receiver<Arc<Layout>>,
    /// `None` without a reset.
    isolation: Option<watch::Receiver<Isolation>>,
}

impl Live {
    pub fn new(connections: Vec<Connection>, settings: Settings) -> Result<Self, SystemError> {
        let names = Vec::from_iter(connections.iter().map(|it| it.source.name()));
        let kinds = Vec::from_iter(connections.iter().map(|it| (it.name.clone(), it.kind)));
        let covered = settings.covered.clone();
        let tracker = ChangeTracker::new(connections, settings)?;
        Ok(Self {
            name: names.join(" and "),
            covered,
            connections: kinds,
            is_resumed: AtomicBool::new(false),

            layout: tracker.sources.watch_layout(),
            isolation: tracker.resetter.as_ref().map(Resetter::watch_isolation),
            tracker: Arc::new(Mutex::new(tracker)),
        })
    }

    /// Removes the bait in the journal, and searches for more. `steps` are those of the cases.
    pub async fn clean(
        &self,
        options: CleanOptions,
        steps: &[Step],
    ) -> Result<Cleaned, SystemError> {
        let mut tracker = self.tracker.lock().await;
        let mut remover = tracker.remover();
        let mut cleaned = remover.remove_listed(options.force).await?;
        remover.clean_unlisted(steps, options, &mut cleaned).await?;
        cleaned.notes.extend(tracker.saved.note());
        Ok(cleaned)
    }

    /// Tries the `clone` steps in transactions that are rolled back. `values` fills the placeholders
    /// that name no step.
    pub async fn try_bait(
        &self,
        steps: &[Arrange],
        values: &Row,
    ) -> Result<Vec<TriedRecord>, SystemError> {
        self.tracker
            .lock()
            .await
            .clone_maker()
            .try_steps(steps, values)
            .await
    }

    /// A typical real row of `owner` that has the values in `filter`, without its secrets.
    pub async fn real_row(
        &self,
        table: &str,
        filter: &Row,
        owner: &Principal,
    ) -> Result<Option<Row>, SystemError> {
        self.tracker
            .lock()
            .await
            .clone_maker()
            .real_row(table, filter, owner)
            .await
    }

    /// The newest real rows of `owner` that are not public, without their secrets.
    pub async fn private_rows(
        &self,
        table: &str,
        owner: &Principal,
    ) -> Result<Vec<Row>, SystemError> {
        let mut tracker = self.tracker.lock().await;
        tracker.clone_maker().private_rows(table, owner).await
    }

    /// Only for use before a run, when nothing else holds the tracker.
    pub fn check_call(&self, from: Option<&str>, name: &str) -> Result<(), String> {
        let mut tracker = self.tracker.try_lock().map_err(|error| error.to_string())?;
        let checked = (tracker.sources.callable(from)).and_then(|(_, it)| it.check_call(name));
        checked.map_err(|error| error.to_string())
    }

    /// As `check_call`, for the `undo` of a table's factory.
    pub fn check_undo(&self, table: &str, name: &str) -> Result<(), String> {
        let home = self.layout.borrow().homes.get(table).copied();
        match home.map(|at| &self.connections[at]) {
            Some((connection, Kind::Api)) => self.check_call(Some(connection), name),
            _ => Err(format!(
                "`undo` is for a table that is read through an API, and `{table}` is not; remove it"
            )),
        }
    }

    fn check_connection(&self, name: &str) -> Result<(), String> {
        let known = || self.connections.iter().map(|(name, _)| name);
        if known().any(|it| it == name) {
            return Ok(());
        }
        let instead = suggest::instead(name, known());
        Err(format!("there is no connection `{name}`; {instead}"))
    }

    fn check_insert(&self, table: &str) -> Result<(), String> {
        match self.layout.borrow().kind_of(table) {
            Some(Kind::Database | Kind::Account) => Ok(()),
            Some(Kind::Pages) => Err(format!(
                "`{table}` is read from a page, where no row can be made; attach the database, \
                 or `pick` a row under a `reset`"
            )),
            _ => Err(format!(
                "`{table}` is not in a database; arrange it with `call`"
            )),
        }
    }

    fn has_reset(&self) -> bool {
        self.isolation.is_some()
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
        self.layout.borrow().schema.clone()
    }

    fn labels(&self) -> Labels {
        let layout = self.layout.borrow();
        let reads_pages = (layout.homes.keys()).any(|it| layout.kind_of(it) == Some(Kind::Pages));
        Labels {
            strength: match reads_pages {
                true => Strength::Observational,
                false => Strength::Partial,
            },
            independence: Independence::Independent,
            isolation: (self.isolation.as_ref()).map_or(Isolation::Partial, |it| *it.borrow()),
        }
    }

    fn arranging_is_free(&self) -> bool {
        false
    }

    fn check(&self, step: &Arrange) -> Result<(), String> {
        let from = step.from.as_deref();
        from.map_or(Ok(()), |name| self.check_connection(name))?;
        match &step.step {
            Step::Run { table, .. } if self.layout.borrow().kind_of(table) == Some(Kind::Api) => {
                Ok(())
            }
            Step::Insert { table, .. } | Step::Clone { table, .. } | Step::Run { table, .. } => {
                self.check_insert(table)
            }
            pick if pick.picks_to_read() == Some(false) && !self.has_reset() => {
                Err(PICK_NEEDS_A_RESET.into())
            }
            Step::PickAny { table, .. } if !is_read_per_tenant(&self.schema().tenancy, table) => {
                Err(not_read_per_tenant(table))
            }
            Step::Pick { .. } | Step::PickAny { .. } | Step::Lookup { .. } => Ok(()),
            Step::Call { undo: None, .. } if !self.has_reset() => Err(
                "what this call makes would stay; add `undo`, or a `reset` to the project".into(),
            ),
            Step::Call { call, until, undo } => std::iter::once(&call.call)
                .chain(until.iter().map(|it| &it.call))
                .chain(undo.iter().map(|it| &it.call))
                .try_for_each(|name| self.check_call(from, name)),
        }
    }

    /// Only a database that hides no rows can prove that one is absent.
    async fn lacks(&self, table: &str, key: &str) -> bool {
        let sources = &mut self.tracker.lock().await.sources;
        let layout = sources.layout();
        let is_complete =
            layout.kind_of(table) == Some(Kind::Database) && !sources.hidden().contains_key(table);
        let Some(filter) = layout.key_filter(table, key).filter(|_| is_complete) else {
            return false;
        };
        (sources.select(table, &filter, 1).await).is_ok_and(|rows| rows.is_empty())
    }

    fn adopt_bait(&self) {
        self.is_resumed.store(true, Ordering::Relaxed);
    }

    fn why_one_at_a_time(&self) -> Option<&'static str> {
        if self.has_reset() {
            Some("the system is reset for each of them")
        } else if self.labels().strength == Strength::Observational {
            Some("the system is read from its pages")
        } else {
            None
        }
    }

    async fn has_new_deletion(&self) -> bool {
        std::mem::take(&mut self.tracker.lock().await.attempts.has_new_deletion)
    }

    async fn prepare(&self, waits: Waits) -> Result<(), SystemError> {
        let tracker = &mut *self.tracker.lock().await;
        tracker.attempts.windows.lateness = waits.lateness;
        if self.is_resumed.load(Ordering::Relaxed) {
            // Rewritten unchanged, since the kill may have cut its last line short.
            tracker.bait.journal.rewrite(|_| {})?;
        } else if !tracker.bait.journal.is_empty() {
            remove_earlier_bait(tracker).await?;
        }
        tracker.reset().await?;
        tracker.bait.leftovers = Leftovers::new(tracker.sources.sequences().await);
        watch_while_idle(tracker, waits.idle).await?;
        tracker.measure_reset().await;
        Ok(())
    }

    async fn scope(
        &self,
        ids: &[String],
        sharing: Sharing,
    ) -> Result<Box<dyn AttemptScope>, SystemError> {
        let (asked, mut tracker) = (Instant::now(), self.tracker.lock().await);
        // Changes made up to this point cannot be the new attempt's.
        if sharing != Sharing::ArrangedBesideTickets {
            tracker.track_until(asked).await?;
        }
        tracker.reset().await?;
        tracker.measure_reset().await;
        let attempt = tracker.attempts.open(ids, sharing);
        tracker.enter(attempt, Phase::Arranging).await;
        // A reset, or a read of an API, may itself cause changes.
        let is_at_rest =
            !self.has_reset() && self.connections.iter().all(|it| it.1.is_read_passively());
        Ok(Box::new(LiveScope {
            tracker: self.tracker.clone(),
            attempt,
            opening_read: (is_at_rest && sharing == Sharing::Alone)
                .then_some(tracker.sources.last_read.end),
        }))
    }

    async fn catch_up(&self, case: Option<&Case>) -> Result<bool, SystemError> {
        let tables = case.map(|case| {
            let rules = Entry::rules(&case.expect).into_iter();
            let targets = rules.flat_map(|it| &it.target);
            Vec::from_iter(targets.map(|(_, table)| table.as_str()))
        });
        let mut waited = false;
        for source in self.tracker.lock().await.sources.delayed() {
            waited |= source.catch_up(tables.as_deref()).await?;
        }
        Ok(waited)
    }

    async fn audit(&self) -> Result<(), SystemError> {
        self.tracker.lock().await.sources.audit().await
    }

    async fn scope_to_repeat(&self) -> Option<String> {
        let attempt = self.tracker.lock().await.attempt_to_repeat().await;
        attempt.map(|it| it.to_string())
    }

    async fn late_activity(&self) -> Result<LateActivity, SystemError> {
        let mut tracker = self.tracker.lock().await;
        Ok(std::mem::take(&mut tracker.attempts.late_activity))
    }

    async fn clear(&self) -> Result<Vec<String>, SystemError> {
        let tracker = &mut *self.tracker.lock().await;
        tracker.track(ReadMode::Advance).await?;
        let reset_error = tracker.reset().await.err();
        if reset_error.is_none() {
            tracker.measure_reset().await;
        }
        let cleaned = tracker.remover().remove_listed(false).await?;
        let mut notes = Vec::from_iter(std::mem::take(&mut tracker.notes));
        notes.retain(|note| !cleaned.left.contains(note));
        notes.extend(reset_error.map(|error| format!("The last reset failed: {error}.")));
        notes.extend(cleaned.left);
        notes.extend(cleaned.notes);
        notes.extend(tracker.saved.note());
        if !self.has_reset() {
            let sequences = tracker.sources.sequences().await;
            notes.extend(tracker.bait.leftovers.notes(sequences));
            let has_database = !tracker.sources.layout().linked.tables.is_empty();
            if self.is_resumed.load(Ordering::Relaxed) && has_database {
                notes.push(
                    "What changed in the database before the run was resumed is not listed.".into(),
                );
            }
        }
        Ok(notes)
    }
}

async fn remove_earlier_bait(tracker: &mut ChangeTracker) -> Result<(), SystemError> {
    let cleaned = tracker.remover().remove_listed(false).await?;
    if cleaned.removed > 0 {
        let rows = counted(cleaned.removed, "row");
        (tracker.notes).insert(format!(
            "Removed the bait that an earlier run left: {rows}."
        ));
    }
    tracker.notes.extend(cleaned.left);
    tracker.notes.extend(cleaned.notes);
    Ok(())
}

/// Even with no time to watch it reads twice, since reading may itself change something.
async fn watch_while_idle(
    tracker: &mut ChangeTracker,
    duration: Duration,
) -> Result<(), SystemError> {
    let started = Instant::now();
    let is_hurried = duration / IDLE_READS <= tracker.sources.poll_interval();
    let reads = if is_hurried { 2 } else { IDLE_READS };
    for read in 1..=reads {
        if !duration.is_zero() {
            tokio::time::sleep_until(started + duration * read / reads).await;
        }
        tracker.learn_noise().await?;
    }
    Ok(())
}
