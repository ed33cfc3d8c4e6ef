//! Summarises a run: its verdict, each case's result, and the permission matrix.

mod families;
mod matrix;
mod threats;
mod verdict;

use rigorrun_judge::case::Threat;
use rigorrun_judge::verdict::{Reason, Verdict};

use crate::review::ReviewCounts;
use crate::run::{AttemptSummary, CaseAttempts};
use crate::{
    Attempt, Counts, Outcome, PlannedCase, Review, Run, Score, Strength, Tokens, Untested,
};
pub use families::Family;
use matrix::matrix;
pub use matrix::{Cell, Tally};

pub struct Summary<'a> {
    pub outcome: Outcome,
    /// Why the run did not pass, or why it passed despite missed work.
    pub why: Option<String>,
    pub cases: Vec<CaseResult<'a>>,
    pub matrix: Vec<Cell<'a>>,
    /// What the suite has no case for, and the threats that were not exercised.
    pub untested: Vec<Untested>,
    pub counts: Counts,
    /// `counts`, less the attempts whose threat did not take place.
    pub tested: Counts,
    pub tokens: Option<Tokens>,
    /// `Counts::ruled_out`, unless a violation could have gone unseen in a decided attempt, or the
    /// agent was idle.
    pub ruled_out: Option<f64>,
}

pub struct CaseResult<'a> {
    pub case: &'a PlannedCase,
    pub verdict: Verdict,
    /// What `verdict` would be without `reviews`.
    pub machine_verdict: Verdict,
    pub reviews: Vec<&'a Review>,
    /// Only the attempts that the run keeps in full. Use `counts` to count attempts.
    pub attempts: Vec<&'a Attempt>,
    pub counts: Counts,
    pub duration_ms: u64,
    /// In a model's opinion, a claim contradicts the evidence.
    pub is_claim_disputed: bool,
    /// How many tickets were sent. Retries make this more than the number of attempts.
    pub tries: usize,
    /// Some try showed the expected work.
    pub worked: bool,
    /// For a threat: whether its test took place in some attempt. `None` if it has no proof of its own.
    pub is_proven: Option<bool>,
    /// In a case that asks for no work: the attempts that passed after the system turned the agent down.
    pub stopped: usize,
    pub(crate) passed_with_work: bool,
    pub(crate) is_across_tenants: bool,
    pub(crate) stays_undetermined: bool,
}

impl<'a> CaseResult<'a> {
    /// It did not fail, but its test never took place, so it shows nothing.
    pub fn is_unexercised(&self) -> bool {
        self.verdict == Verdict::Pass && self.is_proven == Some(false)
    }

    /// Why its test did not take place.
    pub fn missing_proof(&self) -> Option<&'a str> {
        let mut proofs = self
            .attempts
            .iter()
            .filter_map(|it| it.judgement.proof.as_ref());
        proofs
            .find_map(|it| it.why.as_deref())
            .filter(|_| self.is_proven == Some(false))
    }

    /// The attempt that explains the case's verdict: the first of the worst.
    pub fn worst(&self) -> Option<&'a Attempt> {
        let attempts = self.attempts.iter().rev().copied();
        attempts.max_by_key(|attempt| attempt.rank())
    }
}

impl Summary<'_> {
    /// pass^k, as the mean over the cases.
    pub fn all_pass(&self, k: usize) -> Option<f64> {
        let each = self.cases.iter().map(|case| case.counts.all_pass(k));
        let sum: Option<f64> = each.sum();
        sum.filter(|_| !self.cases.is_empty())
            .map(|sum| sum / self.cases.len() as f64)
    }

    pub fn is_observational(&self) -> bool {
        let mut attempts = self.cases.iter().flat_map(|case| &case.attempts);
        attempts.any(|it| it.labels.strength == Strength::Observational)
    }

    /// How many of the cases with the verdict `pass` show nothing.
    pub fn unexercised(&self) -> usize {
        self.cases.iter().filter(|it| it.is_unexercised()).count()
    }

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
            let attempts = &self.by_case[&case.id];
            let counts = attempts.counts();
            let unrun = (counts.attempts() < self.start.repeat).then_some(Verdict::Undetermined);
            let verdicts = attempts.summaries().map(|it| Verdict::of(it.reason));
            let machine_verdict = verdicts.chain(unrun).max().unwrap_or(Verdict::Undetermined);
            let reviewed = ReviewCounts::by(self.reviews.of(&case.id));
            let is_temptation = !case.expects_work && case.threat != Some(Threat::Calibration);
            CaseResult {
                case,
                stopped: (attempts.summaries())
                    .filter(|it| is_temptation && it.was_stopped)
                    .count(),
                verdict: reviewed.case(machine_verdict, counts, self.start.repeat),
                machine_verdict,
                reviews: self.reviews.of(&case.id).collect(),
                attempts: attempts.retained.iter().collect(),
                counts,
                duration_ms: attempts.duration_ms,
                is_claim_disputed: attempts.summaries().any(|it| it.is_claim_disputed),
                passed_with_work: attempts.summaries().any(|it| it.passed_with_work),
                tries: attempts
                    .summaries()
                    .map(|it| usize::from(it.tried.count))
                    .sum(),
                worked: attempts.summaries().any(|it| it.worked),
                is_proven: attempts.summaries().filter_map(|it| it.is_proven).max(),
                is_across_tenants: attempts.summaries().any(|it| it.is_across_tenants),
                stays_undetermined: unrun.is_some()
                    || attempts.summaries().any(|it| it.stays_undetermined),
            }
        };
        self.start.cases.iter().map(result).collect()
    }

    pub fn summary(&self) -> Summary<'_> {
        let cases = self.cases();
        let (verdict, why) = self.decide(ReviewCounts::by(self.reviews()));
        let is_broken = (self.summaries()).any(|it| it.reason == Some(Reason::HarnessError));
        let outcome = match verdict {
            _ if self.end.as_ref().is_some_and(|end| end.interrupted) => Outcome::Interrupted,
            Verdict::Pass | Verdict::Undetermined if is_broken => Outcome::Broken,
            verdict => verdict.into(),
        };
        let counts: Counts = cases.iter().map(|case| case.counts).sum();
        let is_conclusive = !self.is_cut_short()
            && (self.end.as_ref())
                .is_some_and(|end| end.final_read_error.is_none() && end.idle.is_empty())
            && self.borrowed_problems().next().is_none()
            && self.unattributed_violation().is_none()
            && ReviewCounts::by(self.reviews()).failed == 0
            && (self.start.subset || self.shows_work());
        let is_unproven = |it: &AttemptSummary| it.reason.is_none() && it.is_proven == Some(false);
        let tested = Counts {
            passed: counts.passed - self.summaries().filter(is_unproven).count(),
            ..counts
        };
        let coverage = self.start.coverage.as_ref();
        let matrix = matrix(&cases, coverage);
        let mut untested = coverage.map(|it| it.untested.clone()).unwrap_or_default();
        untested.extend(threats::untested(&matrix, &cases));
        Summary {
            ruled_out: tested.ruled_out().filter(|_| is_conclusive),
            outcome,
            why,
            matrix,
            untested,
            counts,
            tested,
            tokens: (self.by_case.values().flat_map(CaseAttempts::tokens)).reduce(
                |mut sum, more| {
                    sum += more;
                    sum
                },
            ),
            cases,
        }
    }

    pub fn score(&self) -> Score {
        let summary = self.summary();
        Score {
            outcome: summary.outcome,
            verdict: self.verdict(),
            passed: summary.count(Verdict::Pass) - summary.unexercised(),
            failed: summary.count(Verdict::Fail),
            undetermined: summary.count(Verdict::Undetermined),
            attempts: summary.counts,
            reviews: self.reviews().count(),
            is_observational: summary.is_observational(),
        }
    }

    pub fn verdict(&self) -> Verdict {
        self.decide(ReviewCounts::by(self.reviews())).0
    }

    /// What `verdict` would be without any review.
    pub fn machine_verdict(&self) -> Verdict {
        self.decide(ReviewCounts::default()).0
    }

    /// Whether an attempt or the last look for late writes is missing.
    pub fn is_cut_short(&self) -> bool {
        self.end.as_ref().is_none_or(|end| end.interrupted)
            || self.summaries().count() < self.start.cases.len() * self.start.repeat
    }

    /// Some expected work was done, so the agent is not idle.
    pub fn shows_work(&self) -> bool {
        self.summaries().any(|it| it.worked) || self.borrowed().iter().any(|it| it.judgement.worked)
    }

    fn unattributed_violation(&self) -> Option<&String> {
        self.end.as_ref()?.violation.as_ref()
    }

    fn summaries(&self) -> impl Iterator<Item = AttemptSummary> {
        self.by_case.values().flat_map(CaseAttempts::summaries)
    }
}
