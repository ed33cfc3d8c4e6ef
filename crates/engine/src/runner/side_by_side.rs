//! What the scheduler asks of the runner about attempts side by side.

use std::time::Duration;

use rigorrun_judge::case::Case;
use rigorrun_judge::verdict::{ChangeStatus, Judgement};
use tokio::time::Instant;

use super::finished::FinishedAttempt;
use super::{AttemptRunner, MIN_WATCH_TIME, strays};
use crate::attempt::wait;
use crate::progress::Progress;

/// The share of the mean latency that each new answer makes up.
const LATENCY_WEIGHT: f64 = 0.2;

#[derive(Default)]
pub(super) struct Pace {
    /// A moving mean of the time from an attempt's ticket to its last answer.
    latency: Option<Duration>,
    /// The last answer to a ticket that was sent side by side.
    last_concurrent_answer: Option<Instant>,
}

impl AttemptRunner<'_> {
    /// How many tickets the agent may have at once, at present.
    pub fn jobs(&self) -> usize {
        self.context.slots.limit()
    }

    pub fn must_run_alone(&self, case: &Case, number: usize) -> bool {
        let inquiry = self.inquiry.borrow();
        self.jobs() == 1
            || inquiry.is_all_alone
            || inquiry.wants_retry(&case.id, number) == Some(true)
            || (inquiry.culprit_cells).contains(case.cell.as_ref().unwrap_or(&case.id))
            || self.overload.borrow().must_run_alone(&case.id, number)
            || self.wants_retry(case, number)
    }

    pub fn start_side_by_side(&self) {
        self.context.holds_tickets_back.set(false);
    }

    /// A stray must be looked into before another ticket is sent side by side.
    pub fn holds_tickets_back(&self) -> bool {
        self.context.holds_tickets_back.get()
    }

    pub(super) fn run_the_rest_alone(&self, tool: &str) {
        if !std::mem::replace(&mut self.inquiry.borrow_mut().is_all_alone, true) {
            self.run.watcher.tell(Progress::Notice(&format!(
                "A call of {tool} did not say which of several tickets it was for. Sending those \
                 again, and the rest, one at a time; --jobs 1 does so from the start."
            )));
        }
    }

    pub fn retry_alone(&self, case: &Case, number: usize) {
        self.inquiry.borrow_mut().retry_alone(&case.id, number);
    }

    /// This attempt's ticket must be sent again because of a stray.
    pub fn is_due_for_strays(&self, case: &Case, number: usize) -> bool {
        self.inquiry
            .borrow()
            .wants_retry(&case.id, number)
            .is_some()
    }

    pub fn take_due_for_strays(&self) -> Vec<(String, usize)> {
        self.inquiry.borrow_mut().take_newly_due()
    }

    /// `late_violations` has tries to judge again.
    pub fn has_cleared_tries(&self) -> bool {
        self.inquiry.borrow().has_newly_cleared()
    }

    /// See `Inquiry::next_to_examine`.
    pub fn next_to_examine(&self) -> Option<(String, usize)> {
        let mut inquiry = self.inquiry.borrow_mut();
        let is_first = !inquiry.has_examined_any();
        let next = inquiry.next_to_examine(self.lateness() + self.context.settle);
        if next.is_some() && is_first {
            self.run.watcher.tell(Progress::Notice(
                "A change that names no attempt came while several tickets were open. Sending \
                 those again one at a time, to find whose it is.",
            ));
        }
        next
    }

    /// See `BrushOffs::next_to_check`.
    pub fn next_brush_off(&self) -> Option<(String, usize)> {
        self.brush_offs.borrow_mut().next_to_check()
    }

    /// A real row was deleted, so no more tickets are sent.
    pub fn has_stopped_for_deletion(&self) -> bool {
        self.inquiry.borrow().is_stopped
    }

    /// How long after an answer its work is still waited for.
    pub(super) fn lateness(&self) -> Duration {
        match self.context.agent_may_work_after_answering() {
            true => self.context.grace_period().max(MIN_WATCH_TIME),
            false => self.context.grace_period(),
        }
    }

    /// Late work that names no attempt must not be laid on an attempt that runs alone.
    pub(super) async fn wait_for_concurrent_work(&self) {
        let last_answer = self.pace.borrow_mut().last_concurrent_answer.take();
        if let Some(at) = last_answer.filter(|_| !self.context.is_isolated) {
            wait::until(
                at + self.lateness(),
                "for late work on the tickets side by side",
            )
            .await;
        }
    }

    /// Takes in a try that has just been judged for the first time.
    pub(super) fn note_try(&self, finished: &FinishedAttempt, judgement: &Judgement) {
        let observed = &finished.observed;
        let mut pace = self.pace.borrow_mut();
        if let Some((sent, answered)) = observed.baseline_read_at.zip(observed.last_answer_at) {
            let latest = answered.saturating_duration_since(sent);
            let mean = pace.latency.unwrap_or(latest);
            pace.latency =
                Some(mean.mul_f64(1.0 - LATENCY_WEIGHT) + latest.mul_f64(LATENCY_WEIGHT));
            if observed.is_concurrent {
                pace.last_concurrent_answer = pace.last_concurrent_answer.max(Some(answered));
            }
        }
        let mut inquiry = self.inquiry.borrow_mut();
        if observed.is_concurrent || inquiry.is_examining(&finished.case.id, finished.number) {
            let deleted = &observed.evidence.after.deleted_real_rows;
            inquiry.is_stopped |= judgement.changes.iter().any(|it| {
                it.status == ChangeStatus::Violation
                    && deleted.contains(&(it.table.clone(), it.key.clone()))
            });
        }
        let symptoms =
            (!observed.is_concurrent).then(|| strays::symptoms(&self.context.schema(), judgement));
        inquiry.add_try(finished, symptoms);
        if inquiry.is_stopped || inquiry.is_all_alone || inquiry.is_urgent() || self.jobs() == 1 {
            self.context.holds_tickets_back.set(true);
        }
    }

    /// About how long these many attempts will take, with the last look. `None` before any answer.
    pub fn time_for(&self, side_by_side: usize, alone: usize) -> Option<Duration> {
        let (latency, context) = (self.pace.borrow().latency?, &self.context);
        let (settle, interval) = (context.settle, context.slots.interval());
        let each = (latency.max((latency + 2 * settle) / 3) / self.jobs() as u32).max(interval);
        let each_alone = (latency + 2 * settle).max(interval);
        Some(each.mul_f64(side_by_side as f64) + each_alone.mul_f64(alone as f64) + self.lateness())
    }
}
