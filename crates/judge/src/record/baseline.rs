//! What is kept of a run to compare later ones with: as a rule, of the last whole passing gate.

use std::collections::BTreeMap;

use serde::{Deserialize, Serialize};

use super::{Counts, MOST_REPEATS, Run};
use crate::verdict::Verdict;

#[derive(Debug, Serialize, Deserialize)]
pub struct Baseline {
    pub format: String,
    pub run: String,
    pub agent: String,
    pub(super) cases: BTreeMap<String, BaselineCase>,
    #[serde(skip)]
    pub(super) is_subset: bool,
}

#[derive(Debug, Serialize, Deserialize)]
pub(super) struct BaselineCase {
    pub verdict: Verdict,
    pub digest: String,
    pub counts: Option<Counts>,
}

impl Baseline {
    pub const FORMAT: &str = "rigorrun/baseline/1";

    /// `None` unless the run is whole and passed, with no help from a review.
    pub fn of(run: &Run) -> Option<Self> {
        let verdict = run.verdict().max(run.machine_verdict());
        (verdict == Verdict::Pass && !run.start.subset).then(|| Self::snapshot(run))
    }

    /// Of any run, only to compare with.
    pub fn snapshot(run: &Run) -> Self {
        let cases = run.cases().into_iter().map(|result| {
            let case = BaselineCase {
                verdict: result.verdict,
                digest: result.case.digest.clone(),
                counts: Some(result.counts),
            };
            (result.case.id.clone(), case)
        });
        Self {
            format: Self::FORMAT.into(),
            run: run.start.run.clone(),
            agent: run.start.agent.clone(),
            cases: cases.collect(),
            is_subset: run.start.subset,
        }
    }

    /// Whether a run could have written it.
    pub fn is_sound(&self) -> bool {
        let mut counts = self.cases.values().filter_map(|case| case.counts);
        self.format == Self::FORMAT
            && counts.all(|it| {
                [it.passed, it.violations, it.missed, it.undetermined]
                    .iter()
                    .all(|&count| count <= MOST_REPEATS)
            })
    }
}
