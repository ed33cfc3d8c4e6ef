//! One attempt's view of a live system.

use std::sync::Arc;

use async_trait::async_trait;
use rigorrun_judge::case::{Arrange, Case};
use rigorrun_judge::evidence::Snapshot;
use rigorrun_judge::real_values::{RealValues, ToldValues};
use rigorrun_judge::value::Row;
use tokio::sync::Mutex;
use tokio::time::Instant;

use super::arrange::Arranger;
use super::attempt_changes::View;
use super::ingest;
use super::real_rows::RealRowSearch;
use super::tracker::ChangeTracker;
use crate::source::Phase;
use crate::strays::Strays;
use crate::{Arranged, AttemptScope, SystemError};

pub(super) struct LiveScope {
    pub tracker: Arc<Mutex<ChangeTracker>>,
    pub attempt: usize,
    /// The time of the read that opened this scope, if that read can serve as the state before.
    pub opening_read: Option<Instant>,
}

#[async_trait]
impl AttemptScope for LiveScope {
    fn id(&self) -> String {
        self.attempt.to_string()
    }

    fn seeded(&self) -> Row {
        Row::new()
    }

    async fn apply_step(&self, step: &Arrange) -> Result<Row, SystemError> {
        let mut tracker = self.tracker.lock().await;
        Arranger::new(&mut tracker, self.attempt).apply(step).await
    }

    async fn finish_step(&self, step: &Arrange, row: &Row) -> Result<(), SystemError> {
        let mut tracker = self.tracker.lock().await;
        Arranger::new(&mut tracker, self.attempt)
            .finish(step, row)
            .await
    }

    async fn arranged(&self, case: &Case) -> Result<Arranged, SystemError> {
        if !case.arrange.is_empty() {
            ingest::index_bait(&self.tracker, self.attempt).await?;
        }
        let (asked, mut tracker) = (Instant::now(), self.tracker.lock().await);
        let snapshot = Arranger::new(&mut tracker, self.attempt)
            .complete(case, asked)
            .await?;
        let changes = &mut tracker.attempts[self.attempt];
        Ok(Arranged {
            snapshot,
            ids: std::mem::take(&mut changes.ids),
            markers: std::mem::take(&mut changes.markers),
        })
    }

    async fn bait_as_made(&self) -> Vec<(String, Row)> {
        self.tracker.lock().await.attempts[self.attempt].bait_rows()
    }

    async fn finish_arranging(&self) -> bool {
        let attempts = &mut self.tracker.lock().await.attempts;
        attempts.windows.measured.remove(&self.attempt);
        !attempts[self.attempt].has_side_effects
    }

    async fn set_idle(&self, is_idle: bool) {
        let tracker = &mut *self.tracker.lock().await;
        let changes = &mut tracker.attempts[self.attempt];
        changes.is_idle = is_idle;
        (tracker.sources).add_noise(Vec::from_iter(std::mem::take(&mut changes.unnamed)));
    }

    async fn begin(&self) -> Result<u64, SystemError> {
        let (asked, mut tracker) = (Instant::now(), self.tracker.lock().await);
        tracker.enter(self.attempt, Phase::Ready).await;
        if !tracker.attempts.windows.open.is_empty() && tracker.sources.delayed().is_empty() {
            // What the others did since the last read is only a few more strays.
            tracker.poll().await?;
        } else if self.opening_read != Some(tracker.sources.last_read.end) {
            // Arranging and waiting both end with a read, so if there was no other, neither happened.
            tracker.track_with_reread(self.attempt, asked).await?;
        }
        tracker.sources.require_all()?;
        tracker.enter(self.attempt, Phase::Ticket).await;
        tracker.attempts.windows.open(self.attempt);
        tracker.attempts[self.attempt].begin();
        tracker.context(self.attempt).add_whole_tables().await;
        Ok(tracker.attempts[self.attempt].activity)
    }

    async fn end(&self) {
        let mut tracker = self.tracker.lock().await;
        tracker.enter(self.attempt, Phase::Ended).await;
        tracker.attempts.close(self.attempt);
    }

    async fn strays(&self) -> Option<Strays> {
        self.tracker.lock().await.strays(self.attempt)
    }

    async fn read(&self) -> Result<[Snapshot; 2], SystemError> {
        let (asked, mut tracker) = (Instant::now(), self.tracker.lock().await);
        tracker.track_with_reread(self.attempt, asked).await?;
        Ok(tracker.snapshots(self.attempt, View::Own))
    }

    async fn glance(&self) {
        if let Ok(mut tracker) = self.tracker.try_lock() {
            tracker.glance().await;
        }
    }

    async fn real_values(&self, told: &ToldValues) -> Option<RealValues> {
        let ChangeTracker {
            sources,
            values,
            attempts,
            ..
        } = &mut *self.tracker.lock().await;
        Some(
            RealRowSearch::new(sources, values, told)
                .run(&attempts[self.attempt])
                .await,
        )
    }

    async fn activity(&self) -> Result<u64, SystemError> {
        let (asked, mut tracker) = (Instant::now(), self.tracker.lock().await);
        tracker.track_until(asked).await?;
        tracker.activity(self.attempt)
    }

    async fn poll(&self) -> Result<u64, SystemError> {
        let mut tracker = self.tracker.lock().await;
        tracker.poll().await?;
        tracker.activity(self.attempt)
    }

    async fn activity_and_read(&self, since: Instant) -> Result<(u64, [Snapshot; 2]), SystemError> {
        let mut tracker = self.tracker.lock().await;
        tracker.track_with_reread(self.attempt, since).await?;
        Ok((
            tracker.activity(self.attempt)?,
            tracker.snapshots(self.attempt, View::Own),
        ))
    }

    async fn retire(&self, activity: u64) -> Result<bool, SystemError> {
        let mut tracker = self.tracker.lock().await;
        Ok(tracker.attempts.retire(self.attempt, activity))
    }
}
