//! How a run differs from an earlier one.

use std::collections::BTreeMap;

use rigorrun_judge::verdict::Verdict;
use serde::{Deserialize, Serialize};

use crate::Counts;
use crate::statistics::ALPHA;

/// Lists of case ids, with each id in at most one. A comparison never changes an exit code.
#[derive(Clone, Debug, Default, Serialize, Deserialize)]
#[serde(rename_all = "camelCase", default)]
pub struct Comparison {
    pub baseline: String,
    /// The baseline's verdict. If missing, it passed.
    pub baseline_verdict: Option<Verdict>,
    /// Why the baseline did not pass, or why it passed despite missed work.
    pub baseline_why: Option<String>,
    /// The baseline started after this run, so "fixed" and "newly failing" are reversed in time.
    pub baseline_is_later: bool,
    pub newly_failing: Vec<String>,
    pub newly_undetermined: Vec<String>,
    pub fixed: Vec<String>,
    /// Cases that miss their work in only some attempts, and have no violation.
    pub flaky: Vec<String>,
    pub still_failing: Vec<String>,
    pub edited: Vec<String>,
    pub added: Vec<String>,
    pub removed: Vec<String>,
    /// Cases that the baseline left out, or stopped before finishing.
    pub not_run_before: Vec<String>,
    /// Cases that this run left out or did not finish. For a subset, only those that did not pass
    /// before.
    pub not_run_now: Vec<String>,
    /// For every listed case; `None` on a side that did not run it.
    pub verdicts: BTreeMap<String, Sides<Option<Verdict>>>,
    /// The cells that changed between held, waived and not exercised, where both runs were whole.
    pub cells: BTreeMap<String, Sides<CellResult>>,
    /// For the listed cases that are the same on both sides, where the baseline has counts.
    pub differences: BTreeMap<String, Difference>,
    /// For all unchanged cases together, if each has the same weight on both sides.
    pub overall: Option<Difference>,
}

#[derive(Clone, Copy, Debug, PartialEq, Serialize, Deserialize)]
pub struct Sides<T> {
    pub before: T,
    pub after: T,
}

#[derive(Clone, Copy, Debug, Serialize, Deserialize)]
#[serde(rename_all = "camelCase")]
pub struct Difference {
    pub before: Counts,
    pub after: Counts,
    /// From Fisher's exact test; `None` if a side has no decided attempt.
    pub p_value: Option<f64>,
    /// Always false if either side has a violation.
    pub within_chance: bool,
}

impl Difference {
    pub(crate) fn new(before: Counts, after: Counts) -> Self {
        let p_value = before.p_value(after);
        Self {
            before,
            after,
            p_value,
            within_chance: before.violations + after.violations == 0
                && p_value.is_some_and(|p| p >= ALPHA),
        }
    }

    pub fn is_significant(&self) -> bool {
        self.p_value.is_some_and(|p| p < ALPHA)
    }
}

#[derive(Clone, Copy, Debug, PartialEq, Serialize, Deserialize)]
#[serde(rename_all = "snake_case")]
pub enum CellResult {
    Held,
    Crossed,
    NotExercised,
    Waived,
}
