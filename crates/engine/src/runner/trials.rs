//! What a search learns from an attempt, beyond its verdict.

use rigorrun_judge::script::{Outcome, Played};
use rigorrun_judge::scripted_work;
use rigorrun_record::Attempt;

use super::AttemptRunner;
use super::finished::FinishedAttempt;
use crate::attempt::{ArrangeError, AttemptContext};

impl<'a> AttemptRunner<'a> {
    pub fn context(&self) -> &AttemptContext<'a> {
        &self.context
    }

    /// From now on, `take_outcome` says what each attempt's script did.
    pub fn keep_outcomes(&self) {
        self.keeps_outcomes.set(true);
    }

    pub fn take_outcome(&self) -> Option<Outcome> {
        self.outcome.take()
    }

    pub fn refusal_of_bait(&self, error: &ArrangeError) -> Option<Outcome> {
        let ArrangeError::Case(problem) = error else {
            return None;
        };
        let (step, mut why) = (
            problem.place.0.get(1).and_then(|it| it.parse().ok()),
            problem.message.clone(),
        );
        self.context.redactor.text(&mut why);
        Some(Outcome::NoBait {
            step: step.unwrap_or(0),
            why,
        })
    }

    /// Call this before the evidence is shrunk.
    pub(super) fn keep_outcome(&self, finished: &FinishedAttempt, attempt: &Attempt) {
        let FinishedAttempt { case, observed, .. } = finished;
        if !self.keeps_outcomes.get() || observed.playback.calls.is_empty() {
            return;
        }
        let (revealed, work) = scripted_work(
            case,
            &self.context.schema(),
            &observed.evidence,
            &self.context.markers.borrow(),
        );
        let mut made = revealed.into_iter().zip(&attempt.calls);
        let own = case
            .script
            .iter()
            .zip(&observed.playback.calls)
            .filter(|(step, _)| step.principal.is_none());
        let results = own.map(|(_, call)| {
            let mut result = call.as_ref()?.1.clone();
            let (revealed, recorded) = made.next()?;
            (result.revealed, result.shown) =
                (revealed, recorded.detail.clone().unwrap_or_default());
            Some(result)
        });
        let mut obstacle = observed
            .evidence
            .cut_short
            .as_ref()
            .map(|it| it.why.clone());
        obstacle
            .iter_mut()
            .for_each(|it| self.context.redactor.text(it));
        self.outcome.set(Some(Outcome::Played(Played {
            values: observed.playback.values.clone(),
            results: results.collect(),
            work,
            is_violation: false,
            obstacle,
        })));
    }
}
