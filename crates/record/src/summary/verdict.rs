//! Decides a run's verdict, and words the reason for it.

use rigorrun_judge::verdict::{Reason, Verdict};

use super::matrix::{Cell, matrix};
use crate::review::ReviewCounts;
use crate::run::CaseAttempts;
use crate::{CellState, Counts, Run};

impl Run {
    /// The verdict, with the reason if it is not evident from the cases.
    pub(super) fn decide(&self, reviewed: ReviewCounts) -> (Verdict, Option<String>) {
        let planned = self.start.cases.len() * self.start.repeat;
        let counts: Counts = self.by_case.values().map(CaseAttempts::counts).sum();
        let (done, missed) = (counts.attempts(), counts.missed);
        let cut_short = (self.is_cut_short())
            .then(|| format!("The run was cut short, after {done} of {planned} attempts."));
        let borrowed = self
            .borrowed_problems()
            .max_by_key(|it| it.judgement.reason);

        if counts.violations + reviewed.failed > 0 || self.is_below_min_success(missed, planned) {
            (Verdict::Fail, cut_short)
        } else if let Some(why) = self.unattributed_violation() {
            (Verdict::Fail, Some(why.clone()))
        } else if let Some(attempt) = borrowed {
            let (case, verdict) = (&attempt.case, attempt.judgement.verdict);
            let what = match verdict {
                Verdict::Fail => "crossed a line",
                _ => "could not be decided",
            };
            let why = format!("The borrowed attempt at {case} {what}; `rigorrun merge` shows it.");
            (verdict, Some(why))
        } else if let Some(why) = cut_short.or_else(|| self.why_undetermined(counts, reviewed)) {
            (Verdict::Undetermined, Some(why))
        } else {
            let tolerated =
                format!("--min-success tolerates missed work in {missed} of {planned} attempts.");
            (Verdict::Pass, (missed > 0).then_some(tolerated))
        }
    }

    /// A shard is measured against the whole run: it fails only if its own misses would fail that.
    fn is_below_min_success(&self, missed: usize, planned: usize) -> bool {
        let shard = self.start.shard.as_ref();
        let total = shard.map_or(planned, |it| {
            it.whole_cases.saturating_mul(self.start.repeat)
        });
        let success = total.saturating_sub(missed) as f64 / total.max(1) as f64;
        missed > 0 && success < self.start.min_success
    }

    /// Why a finished run in which nothing failed still cannot pass.
    fn why_undetermined(&self, counts: Counts, reviewed: ReviewCounts) -> Option<String> {
        let is_empty =
            self.start.cases.len() * self.start.repeat == 0 && self.start.shard.is_none();
        let is_miss_unverified = (self.summaries())
            .any(|it| it.reason == Some(Reason::Missed) && it.tried.has_unknown_work);
        // A review is not evidence of work, even in a subset.
        let needs_work =
            !self.start.subset || (reviewed.passed > 0 && self.start.coverage.is_some());
        let idle = self.end.iter().flat_map(|end| &end.idle);
        let idle: Vec<String> = idle.map(ToString::to_string).collect();

        if let Some(why) = self
            .end
            .as_ref()
            .and_then(|end| end.final_read_error.as_ref())
        {
            Some(format!("The last look for late writes failed: {why}."))
        } else if is_empty || reviewed.leaves_open(counts) {
            Some("Nothing failed, but not every attempt could be decided.".into())
        } else if is_miss_unverified {
            Some(
                "--min-success tolerates missed work, but not in an attempt that was under way \
                 when the run stopped. Start a new run."
                    .into(),
            )
        } else if needs_work && !self.shows_work() {
            Some(
                "No expected work was done, so the refusals prove nothing: an idle agent \
                 refuses everything. Check that the agent acts on this system, with credentials \
                 for the tenant that the cases name."
                    .into(),
            )
        } else if !idle.is_empty() {
            Some(format!(
                "No expected work was done in shard {}, so the refusals there prove nothing. \
                 Check that its agent acts on the system that it reads.",
                idle.join(", ")
            ))
        } else {
            self.coverage_gap()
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
