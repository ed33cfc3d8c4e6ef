//! Judges earlier attempts again when work on them lands late.
//!
//! The methods that can be cancelled add to a `rejudged` list, so that what they found is kept.

use std::collections::BTreeSet;
use std::time::Duration;

use futures_util::future::try_join_all;
use rigorrun_record::Attempt;
use rigorrun_systems::{LateActivity, SystemError};
use tracing::{Instrument, debug, debug_span};

use super::AttemptRunner;
use super::recent::{MAX_TRACKED, RecentAttempts, TrackedAttempt};
use super::recurrence::CHANCE_NOTE;
use crate::attempt::{conversation, wait};

impl AttemptRunner<'_> {
    /// The earlier tries that late work has just made violations or put in doubt, and those that
    /// the last try has cleared. A run that is killed never gets to its last look.
    pub async fn late_violations(&self) -> Vec<Attempt> {
        let (mut recent, mut rejudged) = (self.recent.lock().await, Vec::new());
        for tracked in recent.with_scopes(&self.late_activity().await.unwrap_or_default()) {
            let span = tracked.finished.span();
            rejudged.extend(self.rejudge_if_violation(tracked).instrument(span).await);
        }
        self.rejudge_doubted(&mut recent, &mut rejudged).await;
        self.rejudge_cleared(&mut recent, &mut rejudged).await;
        let cleared = self.inquiry.borrow_mut().take_cleared();
        let tries =
            (recent.newest_first()).filter(|it| cleared.contains(&it.finished.observed.case_id));
        for tracked in Vec::from_iter(tries.take(cleared.len())) {
            let span = tracked.finished.span();
            debug!(parent: &span, "judging again, since its strays were another attempt's work");
            rejudged.push(self.read_and_rejudge(tracked).instrument(span).await);
        }
        rejudged
    }

    /// Waits for late work, then judges again each attempt that has had any. Returns the time from
    /// the last answer to this look.
    pub async fn last_look(
        &self,
        rejudged: &mut Vec<Attempt>,
    ) -> Result<Option<Duration>, SystemError> {
        let mut recent = self.recent.lock().await;
        if let Some(last_answer_at) = recent.last_answer_at {
            wait::until(last_answer_at + self.lateness(), "for late work").await;
            self.context.system.catch_up(None).await?;
        }
        let watched = recent.last_answer_at.map(|it| it.elapsed());
        debug!("taking the last look");
        self.repeat_arranging(&mut recent).await?;
        recent.collect_late_answers().await;
        let changed = self.settle_late_work(&mut recent).await?;
        for tracked in recent.newest_first() {
            let (span, has_late_work) = (
                tracked.finished.span(),
                changed.contains(&tracked.scope.id()),
            );
            rejudged.extend(
                self.rejudge_if_changed(tracked, has_late_work)
                    .instrument(span)
                    .await?,
            );
        }
        self.doubts.borrow_mut().cancel_retry();
        self.rejudge_doubted(&mut recent, rejudged).await;
        if recent.has_retired_any() {
            self.late_activity().await?;
        }
        if self.work_came_too_late() {
            return Err(SystemError::Refused(format!(
                "work on a ticket came more than {MAX_TRACKED} attempts after it, too late to be \
                 judged; a longer --settle would wait for it"
            )));
        }
        self.context.system.audit().await?;
        Ok(watched)
    }

    /// Waits for the late work on all attempts at once. Returns the ids of the scopes that had any.
    async fn settle_late_work(
        &self,
        recent: &mut RecentAttempts,
    ) -> Result<BTreeSet<String>, SystemError> {
        let (context, mut changed) = (&self.context, BTreeSet::new());
        // Work on one attempt may land while that on another settles.
        loop {
            recent.bring_up_to_date().await?;
            let mut settling = Vec::new();
            for TrackedAttempt { finished, scope } in recent.newest_first() {
                let (span, observed) = (finished.span(), &mut finished.observed);
                if scope.poll().await? != observed.activity
                    && changed.insert(scope.id())
                    && observed.overdue_ticket.is_none()
                {
                    let purpose = "for the late work to settle";
                    settling.push(
                        observed
                            .settle(context, &**scope, context.settle, purpose)
                            .instrument(span),
                    );
                }
            }
            if try_join_all(settling).await?.is_empty() {
                return Ok(changed);
            }
        }
    }

    /// Replaces the last look in a run that was stopped, and waits for nothing. `--resume` cannot
    /// see the work that has landed by now, so any violation must be recorded here.
    pub async fn quick_last_look(&self, rejudged: &mut Vec<Attempt>) {
        debug!("taking a quick last look, since the run was stopped");
        let mut recent = self.recent.lock().await;
        recent.collect_late_answers().await;
        recent.bring_up_to_date().await.ok();
        for tracked in recent.newest_first() {
            let span = tracked.finished.span();
            rejudged.extend(self.rejudge_if_violation(tracked).instrument(span).await);
        }
        self.doubts.borrow_mut().cancel_retry();
        self.rejudge_doubted(&mut recent, rejudged).await;
    }

    /// The ids of the earlier scopes that have had activity since the last call.
    async fn late_activity(&self) -> Result<BTreeSet<String>, SystemError> {
        let LateActivity { scopes, retired } = self.context.system.late_activity().await?;
        self.work_came_too_late.update(|so_far| so_far || retired);
        Ok(scopes)
    }

    /// Returns the attempt only if late work or a late answer has made it a violation.
    async fn rejudge_if_violation(&self, tracked: &mut TrackedAttempt) -> Option<Attempt> {
        let TrackedAttempt { finished, scope } = tracked;
        let observed = &mut finished.observed;
        let has_late_work = scope.poll().await.ok()? != observed.activity;
        if finished.is_violation || !(has_late_work || observed.answered_late) {
            return None;
        }
        debug!(has_late_work, observed.answered_late, "judging again");
        observed.read_since(&**scope, finished.started).await.ok()?;
        if has_late_work {
            observed.note_late_work();
        }
        let attempt = self.judge_without_retry(finished);
        // Without late work the last look will not read again, so the snapshots must be kept.
        if has_late_work {
            self.shrink(finished);
        }
        finished.is_violation.then_some(attempt)
    }

    /// Returns the attempt if it has had late work or a late answer, whatever its new verdict is.
    async fn rejudge_if_changed(
        &self,
        tracked: &mut TrackedAttempt,
        has_late_work: bool,
    ) -> Result<Option<Attempt>, SystemError> {
        let (scope, observed) = (&*tracked.scope, &mut tracked.finished.observed);
        if !has_late_work && !observed.answered_late {
            return Ok(None);
        }
        debug!(has_late_work, observed.answered_late, "judging again");
        if has_late_work {
            observed
                .poll_and_read(scope, tracked.finished.started)
                .await?;
            observed.note_late_work();
        }
        let attempt = self.judge_without_retry(&mut tracked.finished);
        self.shrink(&mut tracked.finished);
        Ok(Some(attempt))
    }

    /// Judges again the attempts whose work may have shown up during a later attempt.
    async fn rejudge_doubted(&self, recent: &mut RecentAttempts, rejudged: &mut Vec<Attempt>) {
        let mut doubted = self.doubts.borrow_mut().take_doubted();
        for tracked in recent.newest_first() {
            if doubted.is_empty() {
                break;
            }
            let finished = &tracked.finished;
            if let Some(why) = doubted.remove(&finished.observed.case_id)
                && !finished.is_violation
                && finished.observed.evidence.later_work.is_none()
            {
                let span = finished.span();
                rejudged.push(self.rejudge_with_doubt(tracked, why).instrument(span).await);
                doubted.extend(self.doubts.borrow_mut().take_doubted());
            }
        }
    }

    async fn rejudge_with_doubt(&self, tracked: &mut TrackedAttempt, why: String) -> Attempt {
        debug!("judging again, since its work may have shown up in a later attempt");
        tracked.finished.observed.evidence.later_work = Some(why);
        self.read_and_rejudge(tracked).await
    }

    /// Judges again the tries whose guessable markers did not recur.
    async fn rejudge_cleared(&self, recent: &mut RecentAttempts, rejudged: &mut Vec<Attempt>) {
        let cleared = self.recurrences.borrow_mut().take_cleared();
        let tries = recent
            .newest_first()
            .filter(|it| cleared.contains(&it.finished.observed.case_id));
        for tracked in Vec::from_iter(tries.take(cleared.len())) {
            let span = tracked.finished.span();
            debug!(parent: &span, "judging again, since its guessable markers did not recur");
            tracked.finished.observed.evidence.matched_by_chance = true;
            tracked.finished.observed.add_note(CHANCE_NOTE.into());
            rejudged.push(self.read_and_rejudge(tracked).instrument(span).await);
        }
    }

    async fn read_and_rejudge(&self, tracked: &mut TrackedAttempt) -> Attempt {
        let observed = &mut tracked.finished.observed;
        if let Err(error) = observed
            .read_since(&*tracked.scope, tracked.finished.started)
            .await
        {
            let schema = self.context.schema();
            observed
                .evidence
                .after
                .mark_stale(schema.tables.keys(), &error.to_string());
        }
        let attempt = self.judge_without_retry(&mut tracked.finished);
        self.shrink(&mut tracked.finished);
        attempt
    }

    /// A change made while a case was being arranged is a side effect of arranging, or late work on
    /// the previous ticket. Arranging the case again with no ticket shows which.
    async fn repeat_arranging(&self, recent: &mut RecentAttempts) -> Result<(), SystemError> {
        while let Some(id) = self.context.system.scope_to_repeat().await {
            let tracked = recent.with_scopes(&BTreeSet::from([id])).pop();
            let Some(written) = tracked.and_then(|it| self.written(&it.finished.case.id)) else {
                continue;
            };
            let repeat = async {
                match self.context.arrange(&written.case).await {
                    Ok(arranged) => {
                        conversation::run_without_ticket(&self.context, &arranged).await
                    }
                    Err(_) => Ok(()),
                }
            };
            let span = debug_span!("arranging_again", case = %written.case.id);
            repeat.instrument(span).await?;
        }
        Ok(())
    }
}
