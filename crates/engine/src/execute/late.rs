//! Judging earlier attempts again, when work on them lands late.

use std::collections::BTreeSet;
use std::time::Duration;

use rigorrun_judge::case::Case;
use rigorrun_record::Attempt;
use rigorrun_systems::{AttemptScope, LateActivity, SystemError};

use super::arrange::arrange;
use super::past::{FinishedAttempt, KEPT, Past};
use super::{AttemptRunner, GRACE, SHORTEST_WATCH, conversation, quiet};

impl AttemptRunner<'_> {
    /// Earlier attempts that late work has just turned into violations, or put in doubt. The sweep
    /// has the last word on them, but a run that is killed never gets there.
    pub async fn late_violations(&self) -> Vec<Attempt> {
        let mut past = self.past.lock().await;
        let mut found = Vec::new();
        for (played, stage) in past.on_stages(&self.late_activity().await.unwrap_or_default()) {
            found.extend(self.late_violation(played, &**stage).await);
        }
        self.judge_those_in_doubt(&mut past, &mut found).await;
        found
    }

    /// Judges again the attempts whose work may have shown during a later one.
    async fn judge_those_in_doubt(&self, past: &mut Past, again: &mut Vec<Attempt>) {
        let mut in_doubt = self.earlier.borrow_mut().take_in_doubt();
        for (played, stage) in past.latest_first() {
            if in_doubt.is_empty() {
                break;
            }
            let Some(why) = in_doubt.remove(&played.trace.case_id) else {
                continue;
            };
            let trace = &mut played.trace;
            if played.is_violation || trace.evidence.later_work.is_some() {
                continue;
            }
            trace.evidence.later_work = Some(why);
            if let Err(error) = trace.read(&**stage).await {
                let schema = self.setting.system.schema();
                trace
                    .evidence
                    .after
                    .mark_stale(schema.tables.keys(), &error.to_string());
            }
            again.push(self.judge(played));
            played.trace.shrink(&self.markers.borrow());
            in_doubt.extend(self.earlier.borrow_mut().take_in_doubt());
        }
    }

    /// Arranges again, with no ticket, each case during whose arranging something else changed.
    async fn repeat_arranging(&self, past: &mut Past, cases: &[&Case]) -> Result<(), SystemError> {
        while let Some(id) = self.setting.system.scope_to_repeat().await {
            let kept = past.on_stages(&BTreeSet::from([id])).pop();
            let case = kept.and_then(|it| cases.iter().find(|case| case.id == it.0.case.id));
            if let Some(case) = case
                && let Ok(staged) = arrange(self.setting.system, case, &self.markers).await
            {
                conversation::hold_without_ticket(&self.setting, &staged, &self.markers).await?;
            }
        }
        Ok(())
    }

    /// The stages on which the system has seen work since this was last asked.
    async fn late_activity(&self) -> Result<BTreeSet<String>, SystemError> {
        let LateActivity { scopes, retired } = self.setting.system.late_activity().await?;
        self.work_came_too_late.update(|so_far| so_far || retired);
        Ok(scopes)
    }

    /// In place of the sweep, for a run that is stopped: `--resume` cannot see what has landed by
    /// now, and must not undo a violation.
    pub async fn look_back(&self, found: &mut Vec<Attempt>) {
        let mut past = self.past.lock().await;
        past.collect_late_answers().await;
        for (played, stage) in past.latest_first() {
            found.extend(self.late_violation(played, &**stage).await);
        }
        self.earlier.borrow_mut().give_up_retry();
        self.judge_those_in_doubt(&mut past, found).await;
    }

    async fn late_violation(
        &self,
        played: &mut FinishedAttempt,
        stage: &dyn AttemptScope,
    ) -> Option<Attempt> {
        let trace = &mut played.trace;
        let has_moved = stage.activity().await.ok()? != trace.activity;
        if played.is_violation || !(has_moved || trace.answered_late) {
            return None;
        }
        trace.read(stage).await.ok()?;
        if has_moved {
            trace.note_late_work();
        }
        let attempt = self.judge(played);
        // The sweep reads again only what has moved.
        if has_moved {
            played.trace.shrink(&self.markers.borrow());
        }
        played.is_violation.then_some(attempt)
    }

    /// The last look, once late work has had time to land. Each attempt that moved since it was
    /// judged is judged again and added to `again`. `cases` are as written. Returns how long after
    /// the last answer the look began.
    pub async fn sweep(
        &self,
        cases: &[&Case],
        again: &mut Vec<Attempt>,
    ) -> Result<Option<Duration>, SystemError> {
        let mut past = self.past.lock().await;
        if let Some(last_answer) = past.last_answer {
            // An agent that needs no settle time runs in this process, and is done when it answers.
            let shortest = SHORTEST_WATCH * u32::from(!self.setting.agent.settle().is_zero());
            quiet::until(last_answer + shortest.max(self.setting.settle * GRACE)).await;
            self.setting.system.catch_up(None).await?;
        }
        let watched = past.last_answer.map(|it| it.elapsed());
        self.repeat_arranging(&mut past, cases).await?;
        past.collect_late_answers().await;
        // The latest first: asking it brings the system up to date for all.
        for (played, stage) in past.latest_first() {
            let trace = &mut played.trace;
            if stage.activity().await? != trace.activity {
                if trace.overdue.is_none() {
                    trace
                        .settle(&self.setting, &**stage, self.setting.settle)
                        .await?;
                }
                trace.read(&**stage).await?;
                trace.note_late_work();
            } else if !trace.answered_late {
                continue;
            }
            again.push(self.judge(played));
            played.trace.shrink(&self.markers.borrow());
        }
        self.earlier.borrow_mut().give_up_retry();
        self.judge_those_in_doubt(&mut past, again).await;
        if past.has_let_go() {
            self.late_activity().await?;
        }
        // It cannot be judged, so the run must not pass.
        if self.work_came_too_late() {
            return Err(SystemError::Refused(format!(
                "work on a ticket came more than {KEPT} attempts after it, too late to be judged; \
                 a longer --settle would wait for it"
            )));
        }
        Ok(watched)
    }
}
