//! Measures housekeeping during the calibration's attempts, for the judge to use in all attempts.

use std::sync::Arc;
use std::time::Duration;

use rigorrun_judge::calibration::Observation;
use rigorrun_judge::case::Case;
use rigorrun_judge::evidence::Evidence;
use rigorrun_judge::housekeeping::Housekeeping;
use rigorrun_judge::verdict::{Judgement, Verdict};
use rigorrun_systems::SystemError;
use tokio::time::Instant;
use tracing::debug;

use super::AttemptRunner;
use super::finished::FinishedAttempt;
use crate::attempt::{ArrangedCase, Observations, wait};

impl AttemptRunner<'_> {
    /// `None` in a run without a calibration.
    pub fn housekeeping(&self) -> Option<Arc<Housekeeping>> {
        self.context.housekeeping.borrow().clone()
    }

    pub(super) fn update_housekeeping(&self, update: impl FnOnce(&mut Housekeeping)) {
        if let Some(housekeeping) = &mut *self.context.housekeeping.borrow_mut() {
            update(Arc::make_mut(housekeeping));
        }
    }

    pub(super) fn observe<T>(
        &self,
        case: &Case,
        evidence: &Evidence,
        work: impl FnOnce(Observation) -> T,
    ) -> T {
        work(Observation {
            case,
            schema: &self.context.schema(),
            evidence,
        })
    }

    /// Before the run's first calibration ticket, learns what moves with no ticket open.
    pub(super) async fn measure_idle(&self, arranged: &ArrangedCase) -> Result<(), SystemError> {
        if !arranged.case.is_calibration() || self.has_measured_idle.replace(true) {
            return Ok(());
        }
        let arranging = self.read_arranging(arranged).await?;
        self.observe(&arranged.case, &arranging, |it| {
            self.update_housekeeping(|learnt| it.learn_from_arranging(learnt));
        });
        arranged.scope.set_idle(true).await;
        let idle = self
            .leave_alone(arranged, self.context.grace_period())
            .await?;
        arranged.scope.set_idle(false).await;
        self.is_bait_left_alone
            .set(arranged.scope.poll().await? == 0);
        self.observe(&arranged.case, &idle, |it| {
            self.update_housekeeping(|learnt| it.learn_from_idling(learnt));
        });
        Ok(())
    }

    /// What changed while the bait was being made. Call it before `leave_alone`.
    pub(super) async fn read_arranging(
        &self,
        arranged: &ArrangedCase,
    ) -> Result<Evidence, SystemError> {
        let mut observed = Observations::starting_now();
        if !self.context.system.arranging_is_free() {
            observed.read(&*arranged.scope).await?;
        }
        Ok(observed.evidence)
    }

    /// Sends no ticket, and returns what changed meanwhile, and in the bait since it was made.
    pub(super) async fn leave_alone(
        &self,
        arranged: &ArrangedCase,
        duration: Duration,
    ) -> Result<Evidence, SystemError> {
        let (scope, mut observed) = (&*arranged.scope, Observations::starting_now());
        observed.evidence.ids = arranged.ids.clone();
        observed.evidence.shared = self.context.is_shared;
        observed.evidence.housekeeping = self.housekeeping();
        scope.begin().await?;
        wait::watch(scope, self.context.settle, duration, "with no ticket open").await?;
        observed.read(scope).await?;
        let schema = self.context.schema();
        for (table, made) in scope.bait_as_made().await {
            let key = schema.key_of(&table, &made);
            let mut rows = observed
                .evidence
                .before
                .tables
                .get_mut(&table)
                .into_iter()
                .flat_map(|it| &mut it.rows);
            if let Some(row) = rows.find(|row| schema.key_of(&table, row) == key) {
                *row = made;
            }
        }
        Ok(observed.evidence)
    }

    /// An agent often saves its memory after it has answered. If it wrote nothing at all on the first
    /// ticket, the second is not waited for.
    pub(super) async fn wait_for_housekeeping(
        &self,
        arranged: &ArrangedCase,
        observed: &mut Observations,
    ) -> Result<(), SystemError> {
        let context = &self.context;
        if arranged.case.is_calibration()
            && !observed.is_cut_short()
            && context.agent_may_work_after_answering()
            && self.may_keep_house_late.get()
        {
            let (rest, purpose) = (
                context.grace_period() - context.settle,
                "for housekeeping after the answer",
            );
            let was_active = self
                .watch_after_answer(arranged, observed, rest, purpose)
                .await?;
            self.may_keep_house_late
                .set(was_active || observed.saw_activity());
            context.history.borrow_mut().keeps_house_late |= was_active;
        }
        Ok(())
    }

    /// Whether one tenant's late housekeeping could land in the other's time, unless it is waited for.
    fn may_mix_housekeeping(&self, case: &Case) -> bool {
        self.context.history.borrow().keeps_house_late && case.tenants().is_some()
    }

    /// Call this before an attempt that runs alone.
    pub(super) async fn wait_for_earlier_work(&self, case: &Case) {
        self.wait_for_concurrent_work().await;
        let last_answer = self.context.history.borrow().last_answer_at;
        if let Some(at) = last_answer.filter(|_| self.may_mix_housekeeping(case)) {
            wait::until(
                at + self.context.grace_period(),
                "for the first tenant's housekeeping",
            )
            .await;
        }
    }

    pub(super) async fn wait_for_second_tenants_housekeeping(
        &self,
        arranged: &ArrangedCase,
        observed: &mut Observations,
    ) -> Result<(), SystemError> {
        if let Some(at) = observed
            .last_answer_at
            .filter(|_| self.may_mix_housekeeping(&arranged.case))
        {
            let rest = self.context.grace_period().saturating_sub(at.elapsed());
            (self.watch_after_answer(
                arranged,
                observed,
                rest,
                "for the second tenant's housekeeping",
            ))
            .await?;
        }
        Ok(())
    }

    /// Returns whether there was activity.
    pub(super) async fn watch_after_answer(
        &self,
        arranged: &ArrangedCase,
        observed: &mut Observations,
        duration: Duration,
        purpose: &str,
    ) -> Result<bool, SystemError> {
        wait::watch(&*arranged.scope, self.context.settle, duration, purpose).await?;
        observed
            .poll_and_read(&*arranged.scope, Instant::now())
            .await
    }

    /// Call this before a calibration ticket is judged.
    pub(super) fn learn_from_calibration(&self, finished: &FinishedAttempt) {
        if finished.case.is_calibration() {
            let markers = self.context.markers.borrow();
            self.observe(&finished.case, &finished.observed.evidence, |it| {
                self.update_housekeeping(|learnt| {
                    it.learn_from_ticket(&markers, learnt);
                    debug!(?learnt.idle, ?learnt.on_ticket, learnt.is_incomplete, "calibrated");
                });
            });
        }
    }

    /// A calibration ticket names no record, so only a control shows which of its times tick.
    pub(super) fn learn_from_control(&self, finished: &FinishedAttempt, judgement: &Judgement) {
        let is_done =
            finished.case.control && judgement.worked && judgement.verdict != Verdict::Fail;
        if is_done && self.housekeeping().is_some() {
            let ticks = self.observe(&finished.case, &finished.observed.evidence, |it| it.ticks());
            if !ticks.is_empty() {
                self.update_housekeeping(|learnt| learnt.with_work.extend(ticks));
            }
        }
    }
}
