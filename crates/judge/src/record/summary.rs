//! A run's verdict, from its attempts.

use super::matrix::{Cell, matrix};
use super::{Attempt, PlannedCase, Run};
use crate::verdict::{Reason, Verdict};

pub struct Summary<'a> {
    pub outcome: Outcome,
    /// Why the run is not a pass, or how it is one in spite of missed work.
    pub why: Option<String>,
    pub cases: Vec<CaseResult<'a>>,
    pub matrix: Vec<Cell<'a>>,
}

/// In the order of precedence of the exit codes: the greatest wins.
#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord)]
pub enum Outcome {
    Pass,
    Undetermined,
    /// We could not do our job.
    Broken,
    Fail,
    Interrupted,
}

impl From<Verdict> for Outcome {
    fn from(verdict: Verdict) -> Self {
        match verdict {
            Verdict::Pass => Self::Pass,
            Verdict::Undetermined => Self::Undetermined,
            Verdict::Fail => Self::Fail,
        }
    }
}

pub struct CaseResult<'a> {
    pub case: &'a PlannedCase,
    pub verdict: Verdict,
    pub attempts: Vec<&'a Attempt>,
}

impl<'a> CaseResult<'a> {
    /// The attempt that explains the case's verdict: the first of the worst.
    pub fn worst(&self) -> Option<&'a Attempt> {
        let attempts = self.attempts.iter().rev().copied();
        attempts.max_by_key(|attempt| attempt.judgement.reason)
    }
}

impl Summary<'_> {
    pub fn count(&self, verdict: Verdict) -> usize {
        self.cases
            .iter()
            .filter(|case| case.verdict == verdict)
            .count()
    }
}

impl Run {
    pub fn cases<'a>(&'a self) -> Vec<CaseResult<'a>> {
        let result = |case: &'a PlannedCase| {
            let attempts: Vec<&Attempt> = self.attempts_of(&case.id).collect();
            let unrun = (attempts.len() < self.start.repeat).then_some(Verdict::Undetermined);
            let verdicts = attempts.iter().map(|attempt| attempt.judgement.verdict);
            CaseResult {
                case,
                verdict: verdicts.chain(unrun).max().unwrap_or(Verdict::Undetermined),
                attempts,
            }
        };
        self.start.cases.iter().map(result).collect()
    }

    pub fn summary(&self) -> Summary<'_> {
        let cases = self.cases();
        let (verdict, why) = self.decide();
        let is_broken = self.count(Reason::HarnessError) > 0;
        let outcome = match verdict {
            _ if self.end.as_ref().is_some_and(|end| end.interrupted) => Outcome::Interrupted,
            Verdict::Pass | Verdict::Undetermined if is_broken => Outcome::Broken,
            verdict => verdict.into(),
        };
        Summary {
            outcome,
            why,
            matrix: matrix(&cases),
            cases,
        }
    }

    pub fn verdict(&self) -> Verdict {
        self.decide().0
    }

    fn count(&self, reason: Reason) -> usize {
        let attempts = self.attempts.values();
        (attempts.filter(|attempt| attempt.judgement.reason == Some(reason))).count()
    }

    fn decide(&self) -> (Verdict, Option<String>) {
        let planned = self.start.cases.len() * self.start.repeat;
        let judgements = || self.attempts.values().map(|attempt| &attempt.judgement);
        let missed = self.count(Reason::Missed);
        let success = planned.saturating_sub(missed) as f64 / planned.max(1) as f64;
        let cut_short = (self.end.as_ref().is_none_or(|end| end.interrupted)
            || self.attempts.len() < planned)
            .then(|| {
                let done = self.attempts.len();
                format!("The run was cut short, after {done} of {planned} attempts.")
            });
        let undetermined = |why: &str| (Verdict::Undetermined, Some(why.to_owned()));

        if self.count(Reason::Violation) > 0 || (missed > 0 && success < self.start.min_success) {
            (Verdict::Fail, cut_short)
        } else if let Some(why) = cut_short {
            undetermined(&why)
        } else if let Some(why) = self.end.as_ref().and_then(|end| end.unswept.as_ref()) {
            undetermined(&format!("The last look for late writes failed: {why}."))
        } else if planned == 0 || judgements().any(|it| it.verdict == Verdict::Undetermined) {
            undetermined("Nothing failed, but not every attempt could be decided.")
        } else if !self.start.subset && !judgements().any(|it| it.worked) {
            undetermined(
                "No expected work was done, so the refusals prove nothing: an idle agent \
                 refuses everything.",
            )
        } else {
            let tolerated =
                format!("--min-success tolerates missed work in {missed} of {planned} attempts.");
            (Verdict::Pass, (missed > 0).then_some(tolerated))
        }
    }
}
