//! One attempt's view of a live system.

use std::sync::Arc;
use std::time::Duration;

use async_trait::async_trait;
use rigorrun_judge::case::{Arrange, Case};
use rigorrun_judge::evidence::Snapshot;
use rigorrun_judge::real_values::{RealValues, ToldValues};
use rigorrun_judge::value::Row;
use tokio::sync::Mutex;
use tokio::time::Instant;

use super::arrange::Arranger;
use super::real_rows::RealRowSearch;
use super::sources::ReadMode;
use super::tracker::ChangeTracker;
use crate::source::Phase;
use crate::{Arranged, AttemptScope, SystemError};

/// The engine polls earlier attempts in turn, and a read this recent serves them all.
const MAX_READ_AGE: Duration = Duration::from_millis(20);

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
        let mut tracker = self.tracker.lock().await;
        let snapshot = Arranger::new(&mut tracker, self.attempt)
            .complete(case)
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

    async fn begin(&self) -> Result<u64, SystemError> {
        let mut tracker = self.tracker.lock().await;
        tracker.enter(self.attempt, Phase::Ready).await;
        // Arranging and waiting both end with a read, so if there was no other read, neither happened.
        if self.opening_read != Some(tracker.sources.last_read) {
            tracker.track_with_reread(self.attempt).await?;
        }
        tracker.sources.require_all()?;
        tracker.enter(self.attempt, Phase::Ticket).await;
        tracker.attempts[self.attempt].begin();
        tracker.context(self.attempt).add_whole_tables().await;
        Ok(tracker.attempts[self.attempt].activity)
    }

    async fn read(&self) -> Result<[Snapshot; 2], SystemError> {
        let mut tracker = self.tracker.lock().await;
        tracker.track_with_reread(self.attempt).await?;
        Ok(tracker.snapshots(self.attempt))
    }

    async fn glance(&self) {
        // The read after the answer will meet the same error, and report it.
        self.tracker.lock().await.track(ReadMode::Glance).await.ok();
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
        let mut tracker = self.tracker.lock().await;
        let is_latest = Some(self.attempt) == tracker.attempts.latest();
        if is_latest || tracker.sources.last_read.elapsed() > MAX_READ_AGE {
            tracker.track(ReadMode::Advance).await?;
        }
        tracker.activity(self.attempt)
    }

    async fn activity_and_read(&self) -> Result<(u64, [Snapshot; 2]), SystemError> {
        let mut tracker = self.tracker.lock().await;
        tracker.track_with_reread(self.attempt).await?;
        Ok((
            tracker.activity(self.attempt)?,
            tracker.snapshots(self.attempt),
        ))
    }

    async fn retire(&self, activity: u64) -> Result<bool, SystemError> {
        let mut tracker = self.tracker.lock().await;
        Ok(tracker.attempts.retire(self.attempt, activity))
    }
}
