//! Coordinates the parts of a live system, so that every read reaches each part that depends on it.

use std::collections::{BTreeMap, BTreeSet};
use std::ops::Range;
use std::path::PathBuf;
use std::time::Duration;

use rigorrun_generate::IngestSteps;
use rigorrun_judge::case::Call;
use rigorrun_judge::evidence::Snapshot;
use rigorrun_judge::schema::{Noise, Schema};
use rigorrun_record::Isolation;
use tokio::time::Instant;

use super::attempt_changes::View;
use super::attempts::Attempts;
use super::bait::BaitTracker;
use super::between::DOUBT;
use super::cloning::{CloneMaker, Clones};
use super::config::{Connection, Settings};
use super::context::ContextLoader;

use super::real_rows::ValueIndex;
use super::removal::{Remover, SavedRows};
use super::reset::Resetter;
use super::sources::{ReadMode, Sources};
use crate::SystemError;
use crate::source::{Changes, Phase};
use crate::strays::Strays;

/// A read that no verdict needs waits this many times as long as the last one took.
const BACKOFF: u32 = 3;
const MIN_READ_INTERVAL: Duration = Duration::from_millis(10);

fn has_rested(last: &Range<Instant>) -> bool {
    last.end.elapsed() >= MIN_READ_INTERVAL.max((last.end - last.start) * BACKOFF)
}

pub(super) struct ChangeTracker {
    pub sources: Sources,
    pub attempts: Attempts,
    pub bait: BaitTracker,
    pub clones: Clones,
    pub resetter: Option<Resetter>,
    pub saved: SavedRows,
    /// The folder in which factories and ingest steps run.
    pub folder: PathBuf,
    pub ingest: IngestSteps,
    pub factory_undos: BTreeMap<String, Call>,
    /// How often each kind of `pickAny` step was applied, so that its rows take turns.
    pub picks: BTreeMap<String, usize>,
    pub values: ValueIndex,
    /// For the user, at the end of the run.
    pub notes: BTreeSet<String>,
    last_glance: Range<Instant>,
}

impl ChangeTracker {
    pub fn new(connections: Vec<Connection>, settings: Settings) -> Result<Self, SystemError> {
        let schema = Schema {
            tenancy: settings.tenancy,
            ignore: settings.ignore,
            ..Schema::default()
        };
        Ok(Self {
            sources: Sources::new(connections, schema),
            attempts: Attempts::default(),
            bait: BaitTracker::open(settings.journal, settings.is_shared)?,
            clones: Clones::default(),
            resetter: settings.reset.map(Resetter::new),
            saved: SavedRows::new(settings.removed),
            folder: settings.folder,
            ingest: settings.ingest,
            factory_undos: settings.factory_undos,
            picks: BTreeMap::new(),
            values: ValueIndex::default(),
            notes: BTreeSet::new(),
            last_glance: Instant::now()..Instant::now(),
        })
    }

    pub fn context(&mut self, attempt: usize) -> ContextLoader<'_> {
        ContextLoader {
            sources: &mut self.sources,
            changes: &mut self.attempts[attempt],
        }
    }

    pub fn clone_maker(&mut self) -> CloneMaker<'_> {
        CloneMaker {
            sources: &mut self.sources,
            bait: &mut self.bait,
            clones: &mut self.clones,
        }
    }

    pub fn remover(&mut self) -> Remover<'_> {
        Remover {
            sources: &mut self.sources,
            bait: &mut self.bait,
            saved: &mut self.saved,
            has_reset: self.resetter.is_some(),
        }
    }

    async fn read(&mut self, mode: ReadMode<'_>) -> Result<Changes, SystemError> {
        let mut changes = self.sources.read(mode).await?;
        self.notes.extend(changes.notes.drain(..));
        self.bait.observe(&mut self.sources, &changes)?;
        Ok(changes)
    }

    /// Reads the sources, and records each change under the attempt that it belongs to.
    pub async fn track(&mut self, mode: ReadMode<'_>) -> Result<(), SystemError> {
        let changes = self.read(mode).await?;
        let changed = (self.attempts).record(&self.sources.layout(), &self.bait.journal, &changes);
        for (attempt, rows) in changed {
            self.context(attempt).add_related(rows).await;
        }
        Ok(())
    }

    /// Tracks the changes up to `moment`. One read serves all who asked before it began.
    pub async fn track_until(&mut self, moment: Instant) -> Result<(), SystemError> {
        match self.sources.last_read.start > moment {
            true => Ok(()),
            false => self.track(ReadMode::Advance).await,
        }
    }

    /// Tracks the changes, unless reading so soon again would keep the system busy.
    pub async fn poll(&mut self) -> Result<(), SystemError> {
        let last = &self.sources.last_read;
        match has_rested(last) && last.end.elapsed() >= self.sources.poll_interval() {
            true => self.track(ReadMode::Advance).await,
            false => Ok(()),
        }
    }

    /// The read after the answer will meet the same error, and report it.
    pub async fn glance(&mut self) {
        if self.attempts.windows.alone.is_some() || has_rested(&self.last_glance) {
            let started = Instant::now();
            self.track(ReadMode::Glance).await.ok();
            self.last_glance = started..Instant::now();
        }
    }

    /// Tracks the changes up to `moment`, and then has the delayed sources read this attempt's bait
    /// directly.
    pub async fn track_with_reread(
        &mut self,
        attempt: usize,
        moment: Instant,
    ) -> Result<(), SystemError> {
        self.track_until(moment).await?;
        if self.sources.delayed().is_empty() {
            return Ok(());
        }
        let bait = self.attempts[attempt].bait_rows();
        self.track(ReadMode::Reread(&bait)).await
    }

    /// Reads the sources while no agent works, and treats whatever changed as noise.
    pub async fn learn_noise(&mut self) -> Result<(), SystemError> {
        let changes = self.read(ReadMode::Advance).await?;
        self.sources.require_all()?;
        let noise = changes
            .rows
            .iter()
            .flat_map(|it| Noise::of_change(&it.table, it.old.as_ref(), it.new.as_ref()));
        self.sources.add_noise(noise.collect());
        Ok(())
    }

    pub async fn enter(&mut self, attempt: usize, phase: Phase) {
        if matches!(phase, Phase::Arranging | Phase::Prelude | Phase::Ticket) {
            self.attempts[attempt].is_arranging = phase == Phase::Arranging;
        }
        let is_alone = self.attempts.windows.alone == Some(attempt);
        for source in self.sources.delayed() {
            source.enter(attempt, phase, is_alone).await;
        }
    }

    pub fn activity(&self, attempt: usize) -> Result<u64, SystemError> {
        // With every source down, the attempt would wrongly appear quiet.
        if self.sources.failing().len() == self.sources.layout().homes.len() {
            self.sources.require_all()?;
        }
        Ok(self.attempts[attempt].activity)
    }

    pub fn strays(&mut self, attempt: usize) -> Option<Strays> {
        let strays = &mut self.attempts[attempt].strays;
        strays.has_unread = false;
        let rows = Vec::from_iter(strays.rows.values().cloned());
        (!rows.is_empty()).then(|| Strays {
            snapshots: self.snapshots(attempt, View::WithStrays),
            rows,
            ..Strays::default()
        })
    }

    pub fn snapshots(&self, attempt: usize, view: View) -> [Snapshot; 2] {
        let (schema, hidden) = (self.sources.schema(), self.sources.hidden());
        let [before, mut after] = self.attempts[attempt].snapshots(&schema, &hidden, view);
        for (table, why) in self.sources.failing() {
            after.tables.entry(table.clone()).or_default().gap = Some(why.clone());
        }
        [before, after]
    }

    /// See `System::scope_to_repeat`.
    pub async fn attempt_to_repeat(&mut self) -> Option<usize> {
        // Changes since the last read must not be taken for effects of the next repeat.
        self.track(ReadMode::Advance).await.ok();
        let next = self.attempts.next_to_repeat();
        if next.is_none() {
            let schema = self.sources.schema();
            for (attempt, change) in self.attempts.between.take_unexplained() {
                self.attempts[attempt].record_doubted(&schema, &change, DOUBT);
                let rows = change
                    .versions()
                    .map(|it| (change.table.clone(), it.clone()));
                let rows = rows.collect();
                self.context(attempt).add_related(rows).await;
            }
        }
        next
    }

    /// Runs the project's reset, if it has one.
    pub async fn reset(&mut self) -> Result<(), SystemError> {
        let Some(resetter) = &self.resetter else {
            return Ok(());
        };
        self.sources.release().await;
        resetter.run(&mut self.sources).await?;
        self.attempts.index.remove_all_rows();
        self.clones.forget_rows();
        self.sources.rebase().await
    }

    /// Checks that the last reset restored the same state as the first.
    pub async fn measure_reset(&mut self) {
        let Some(resetter) = &mut self.resetter else {
            return;
        };
        self.notes.extend(resetter.measure(&mut self.sources).await);
        if resetter.isolation() == Isolation::Reset
            && let Err(error) = self.bait.journal.forget_after_reset()
        {
            self.notes.insert(error.to_string());
        }
    }
}
