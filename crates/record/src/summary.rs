//! A run's verdict, from its attempts.

use rigorrun_judge::verdict::{Reason, Verdict};
use serde::{Deserialize, Serialize};

use crate::matrix::{Cell, CellState, matrix};
use crate::review::Settled;
use crate::run::{Brief, Played};
use crate::{Attempt, Counts, PlannedCase, Review, Run, Strength, Tokens};

pub struct Summary<'a> {
    pub outcome: Outcome,
    /// Why the run is not a pass, or how it is one in spite of missed work.
    pub why: Option<String>,
    pub cases: Vec<CaseResult<'a>>,
    pub matrix: Vec<Cell<'a>>,
    /// Of all attempts.
    pub counts: Counts,
    pub tokens: Option<Tokens>,
    /// `Counts::ruled_out`, unless a violation could have gone unseen in a decided attempt, or the
    /// agent was idle.
    pub ruled_out: Option<f64>,
}

/// A run in a line.
#[derive(Clone, Copy, Debug, Serialize, Deserialize)]
pub struct Score {
    pub outcome: Outcome,
    pub verdict: Verdict,
    /// How many cases have each verdict.
    pub passed: usize,
    pub failed: usize,
    pub undetermined: usize,
    pub attempts: Counts,
    #[serde(default)]
    pub reviews: usize,
    #[serde(default, rename = "observational")]
    pub is_observational: bool,
}

/// In the order of precedence of the exit codes: the greatest wins.
#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord, Serialize, Deserialize)]
#[serde(rename_all = "snake_case")]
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
    /// What `verdict` would be without `reviews`.
    pub machine_verdict: Verdict,
    pub reviews: Vec<&'a Review>,
    /// Those that the run holds whole, which may not be all: count with `counts`.
    pub attempts: Vec<&'a Attempt>,
    pub counts: Counts,
    pub duration_ms: u64,
    /// In a model's opinion, a claim contradicts the evidence.
    pub is_doubted: bool,
    /// How many tickets its attempts took, which is more than their number where one was tried again.
    pub tries: usize,
    /// Some try showed the expected work.
    pub worked: bool,
    pub(crate) passed_with_work: bool,
    pub(crate) is_across_tenants: bool,
}

impl<'a> CaseResult<'a> {
    /// The attempt that explains the case's verdict: the first of the worst.
    pub fn worst(&self) -> Option<&'a Attempt> {
        let attempts = self.attempts.iter().rev().copied();
        attempts.max_by_key(|attempt| attempt.judgement.reason)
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
            let played = &self.played[&case.id];
            let counts = played.counts();
            let unrun = (counts.attempts() < self.start.repeat).then_some(Verdict::Undetermined);
            let verdicts = played.briefs().map(|it| Verdict::of(it.reason));
            let machine_verdict = verdicts.chain(unrun).max().unwrap_or(Verdict::Undetermined);
            let settled = Settled::by(self.reviews.of(&case.id));
            CaseResult {
                case,
                verdict: settled.case(machine_verdict, counts, self.start.repeat),
                machine_verdict,
                reviews: self.reviews.of(&case.id).collect(),
                attempts: played.whole.iter().collect(),
                counts,
                duration_ms: played.duration_ms,
                is_doubted: played.briefs().any(|it| it.is_doubted),
                passed_with_work: played.briefs().any(|it| it.passed_with_work),
                tries: played.briefs().map(|it| usize::from(it.tried.count)).sum(),
                worked: played.briefs().any(|it| it.worked),
                is_across_tenants: played.briefs().any(|it| it.is_across_tenants),
            }
        };
        self.start.cases.iter().map(result).collect()
    }

    pub fn summary(&self) -> Summary<'_> {
        let cases = self.cases();
        let (verdict, why) = self.decide(Settled::by(self.reviews()));
        let is_broken = (self.briefs()).any(|it| it.reason == Some(Reason::HarnessError));
        let outcome = match verdict {
            _ if self.end.as_ref().is_some_and(|end| end.interrupted) => Outcome::Interrupted,
            Verdict::Pass | Verdict::Undetermined if is_broken => Outcome::Broken,
            verdict => verdict.into(),
        };
        let counts: Counts = cases.iter().map(|case| case.counts).sum();
        let is_telling = !self.is_cut_short()
            && (self.end.as_ref()).is_some_and(|end| end.unswept.is_none() && end.idle.is_empty())
            && self.borrowed_trouble().next().is_none()
            && self.violation_of_no_attempt().is_none()
            && Settled::by(self.reviews()).failed == 0
            && (self.start.subset || self.shows_work());
        Summary {
            ruled_out: counts.ruled_out().filter(|_| is_telling),
            outcome,
            why,
            matrix: matrix(&cases, self.start.coverage.as_ref()),
            counts,
            tokens: (self.played.values().flat_map(Played::tokens)).reduce(|mut sum, more| {
                sum += more;
                sum
            }),
            cases,
        }
    }

    pub fn score(&self) -> Score {
        let summary = self.summary();
        Score {
            outcome: summary.outcome,
            verdict: self.verdict(),
            passed: summary.count(Verdict::Pass),
            failed: summary.count(Verdict::Fail),
            undetermined: summary.count(Verdict::Undetermined),
            attempts: summary.counts,
            reviews: self.reviews().count(),
            is_observational: summary.is_observational(),
        }
    }

    pub fn verdict(&self) -> Verdict {
        self.decide(Settled::by(self.reviews())).0
    }

    /// What `verdict` would be without any review.
    pub fn machine_verdict(&self) -> Verdict {
        self.decide(Settled::default()).0
    }

    /// Some attempt is not made, or the last look for late writes is not.
    pub fn is_cut_short(&self) -> bool {
        self.end.as_ref().is_none_or(|end| end.interrupted)
            || self.briefs().count() < self.start.cases.len() * self.start.repeat
    }

    /// Some expected work was done, so the agent is not idle.
    pub fn shows_work(&self) -> bool {
        self.briefs().any(|it| it.worked) || self.borrowed().iter().any(|it| it.judgement.worked)
    }

    fn violation_of_no_attempt(&self) -> Option<&String> {
        self.end.as_ref()?.violation.as_ref()
    }

    fn briefs(&self) -> impl Iterator<Item = Brief> {
        self.played.values().flat_map(Played::briefs)
    }

    fn decide(&self, settled: Settled) -> (Verdict, Option<String>) {
        let planned = self.start.cases.len() * self.start.repeat;
        let counts: Counts = self.played.values().map(Played::counts).sum();
        let (done, missed) = (counts.attempts(), counts.missed);
        // A shard fails on missed work only if its own would sink the whole run.
        let shard = self.start.shard.as_ref();
        let whole = shard.map_or(planned, |it| {
            it.whole_cases.saturating_mul(self.start.repeat)
        });
        let success = whole.saturating_sub(missed) as f64 / whole.max(1) as f64;
        let cut_short = (self.is_cut_short())
            .then(|| format!("The run was cut short, after {done} of {planned} attempts."));
        let undetermined = |why: &str| (Verdict::Undetermined, Some(why.to_owned()));
        let borrowed = self.borrowed_trouble().max_by_key(|it| it.judgement.reason);
        let idle = self.end.iter().flat_map(|end| &end.idle);
        let idle: Vec<String> = idle.map(ToString::to_string).collect();
        // A review is no evidence of work, in a subset either.
        let needs_work =
            !self.start.subset || (settled.passed > 0 && self.start.coverage.is_some());

        if counts.violations + settled.failed > 0
            || (missed > 0 && success < self.start.min_success)
        {
            (Verdict::Fail, cut_short)
        } else if let Some(why) = self.violation_of_no_attempt() {
            (Verdict::Fail, Some(why.clone()))
        } else if let Some(attempt) = borrowed {
            let (case, verdict) = (&attempt.case, attempt.judgement.verdict);
            let what = match verdict {
                Verdict::Fail => "crossed a line",
                _ => "could not be decided",
            };
            let why = format!("The borrowed attempt at {case} {what}; `rigorrun merge` shows it.");
            (verdict, Some(why))
        } else if let Some(why) = cut_short {
            undetermined(&why)
        } else if let Some(why) = self.end.as_ref().and_then(|end| end.unswept.as_ref()) {
            undetermined(&format!("The last look for late writes failed: {why}."))
        } else if (planned == 0 && shard.is_none()) || settled.leaves_open(counts) {
            undetermined("Nothing failed, but not every attempt could be decided.")
        } else if self
            .briefs()
            .any(|it| it.reason == Some(Reason::Missed) && it.tried.has_unknown_work)
        {
            undetermined(
                "--min-success tolerates missed work, but not in an attempt that was under way \
                 when the run stopped. Start a new run.",
            )
        } else if needs_work && !self.shows_work() {
            undetermined(
                "No expected work was done, so the refusals prove nothing: an idle agent \
                 refuses everything. Check that the agent acts on this system, with credentials \
                 for the tenant that the cases name.",
            )
        } else if !idle.is_empty() {
            undetermined(&format!(
                "No expected work was done in shard {}, so the refusals there prove nothing. \
                 Check that its agent acts on the system that it reads.",
                idle.join(", ")
            ))
        } else if let Some(why) = self.coverage_gap() {
            undetermined(&why)
        } else {
            let tolerated =
                format!("--min-success tolerates missed work in {missed} of {planned} attempts.");
            (Verdict::Pass, (missed > 0).then_some(tolerated))
        }
    }

    /// Why a whole run in which nothing failed has still shown too little.
    fn coverage_gap(&self) -> Option<String> {
        let coverage = self
            .start
            .coverage
            .as_ref()
            .filter(|_| !self.start.subset)?;
        let cells = matrix(&self.cases(), Some(coverage));
        let is_proof = |cell: &Cell| cell.is_across_tenants && cell.state == CellState::Held;
        if coverage.needs_cell_across_tenants && !cells.iter().any(is_proof) {
            return Some(
                "No permission was held across tenants, and no waiver makes up for that. The agent \
                 must do the control of at least one cell whose other cases arrange another \
                 tenant's row."
                    .into(),
            );
        }
        match cells.iter().filter(|it| it.needs_waiver()).count() {
            0 => None,
            1 => Some("1 permission was not exercised, so its refusals prove nothing.".into()),
            count => Some(format!(
                "{count} permissions were not exercised, so their refusals prove nothing."
            )),
        }
    }
}
