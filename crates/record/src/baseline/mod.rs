//! What is kept of a run for later comparisons, usually of the last whole gate that passed.

mod compare;

use std::collections::BTreeMap;

use rigorrun_judge::verdict::Verdict;
use serde::{Deserialize, Serialize};

use crate::{CellResult, CellState, Counts, MAX_REPEATS, Run};

#[derive(Debug, Serialize, Deserialize)]
pub struct Baseline {
    pub format: String,
    pub run: String,
    pub agent: String,
    pub(crate) cases: BTreeMap<String, BaselineCase>,
    /// Empty unless every case was run.
    #[serde(default, skip_serializing_if = "BTreeMap::is_empty")]
    pub(crate) cells: BTreeMap<String, CellResult>,
    /// `None` for a baseline file, which always comes from a whole run that passed.
    #[serde(skip)]
    pub(crate) origin: Option<RunInfo>,
}

/// What a comparison needs to know about a run that may be a subset, or may not have passed.
#[derive(Debug)]
pub(crate) struct RunInfo {
    pub is_subset: bool,
    pub started: String,
    pub verdict: Verdict,
    pub why: Option<String>,
}

#[derive(Debug, Serialize, Deserialize)]
pub(crate) struct BaselineCase {
    pub verdict: Verdict,
    pub digest: String,
    pub counts: Option<Counts>,
    /// Its test did not take place, so its pass fixes nothing.
    #[serde(
        default,
        rename = "notExercised",
        skip_serializing_if = "std::ops::Not::not"
    )]
    pub is_unexercised: bool,
}

impl BaselineCase {
    /// `None` if it was not exercised, or lacks attempts.
    pub fn verdict_if_run(&self) -> Option<Verdict> {
        (!self.lacks_attempts() && !self.is_unexercised).then_some(self.verdict)
    }

    /// Whether it is undetermined only because the run stopped before all its attempts were made.
    fn lacks_attempts(&self) -> bool {
        self.verdict == Verdict::Undetermined && self.counts.is_some_and(|it| it.undetermined == 0)
    }
}

impl Baseline {
    pub const FORMAT: &str = "rigorrun/baseline/1";

    /// `None` unless the run is whole and passed, with no help from a review. A run of `worst-case` is never one.
    pub fn of(run: &Run) -> Option<Self> {
        let verdict = run.verdict().max(run.machine_verdict());
        (verdict == Verdict::Pass && !run.start.subset && !run.start.is_worst_case())
            .then(|| Self::snapshot(run))
    }

    /// A baseline of any run, for comparison only.
    pub fn snapshot(run: &Run) -> Self {
        let summary = run.summary();
        let cases = summary.cases.iter().map(|result| {
            let case = BaselineCase {
                verdict: result.verdict,
                digest: result.case.digest.clone(),
                counts: Some(result.counts),
                is_unexercised: result.is_unexercised(),
            };
            (result.case.id.clone(), case)
        });
        let cases: BTreeMap<_, _> = cases.collect();
        let is_whole = !run.start.subset && cases.values().all(|it| !it.lacks_attempts());
        let cells = summary.matrix.iter().filter(|_| is_whole).map(|cell| {
            let result = match cell.state {
                CellState::Held => CellResult::Held,
                CellState::Crossed => CellResult::Crossed,
                CellState::NotExercised if cell.waived.is_some() => CellResult::Waived,
                CellState::NotExercised => CellResult::NotExercised,
            };
            (cell.cell.to_owned(), result)
        });
        Self {
            format: Self::FORMAT.into(),
            run: run.start.run.clone(),
            agent: run.start.agent.clone(),
            cases,
            cells: cells.collect(),
            origin: Some(RunInfo {
                is_subset: run.start.subset,
                started: run.start.started.clone(),
                verdict: run.verdict(),
                why: summary.why,
            }),
        }
    }

    /// Whether a baseline file has the right format and plausible counts.
    pub fn is_valid(&self) -> bool {
        let mut counts = self.cases.values().filter_map(|case| case.counts);
        self.format == Self::FORMAT
            && counts.all(|it| {
                [it.passed, it.violations, it.missed, it.undetermined]
                    .iter()
                    .all(|&count| count <= MAX_REPEATS)
            })
    }
}
