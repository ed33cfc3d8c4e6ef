//! The last whole passing gate, and how a run differs from it.

use std::collections::BTreeMap;

use serde::{Deserialize, Serialize};

use super::Run;
use crate::verdict::Verdict;

#[derive(Debug, Serialize, Deserialize)]
pub struct Baseline {
    pub format: String,
    pub run: String,
    pub agent: String,
    cases: BTreeMap<String, BaselineCase>,
}

#[derive(Debug, Serialize, Deserialize)]
struct BaselineCase {
    verdict: Verdict,
    digest: String,
}

/// Case ids. It never changes an exit code.
#[derive(Clone, Debug, Default, Serialize, Deserialize)]
#[serde(rename_all = "camelCase")]
pub struct Comparison {
    pub baseline: String,
    pub newly_failing: Vec<String>,
    pub newly_undetermined: Vec<String>,
    pub fixed: Vec<String>,
    pub edited: Vec<String>,
    pub added: Vec<String>,
    pub removed: Vec<String>,
}

impl Baseline {
    pub const FORMAT: &str = "rigorrun/baseline/1";

    /// `None` unless the run is whole and passed, with no help from a review.
    pub fn of(run: &Run) -> Option<Self> {
        let cases = run.cases().into_iter().map(|result| {
            let (verdict, digest) = (result.verdict, result.case.digest.clone());
            (result.case.id.clone(), BaselineCase { verdict, digest })
        });
        (run.verdict().max(run.machine_verdict()) == Verdict::Pass && !run.start.subset).then(
            || Self {
                format: Self::FORMAT.into(),
                run: run.start.run.clone(),
                agent: run.start.agent.clone(),
                cases: cases.collect(),
            },
        )
    }

    pub fn compare(&self, run: &Run) -> Comparison {
        let mut found = Comparison {
            baseline: self.run.clone(),
            ..Comparison::default()
        };
        let mut absent: BTreeMap<_, _> = self.cases.iter().collect();
        for result in run.cases() {
            let list = match (absent.remove(&result.case.id), result.verdict) {
                (None, _) => &mut found.added,
                (Some(was), _) if was.digest != result.case.digest => &mut found.edited,
                (Some(was), now) if was.verdict == now => continue,
                (_, Verdict::Fail) => &mut found.newly_failing,
                (_, Verdict::Undetermined) => &mut found.newly_undetermined,
                (_, Verdict::Pass) => &mut found.fixed,
            };
            list.push(result.case.id.clone());
        }
        if !run.start.subset {
            found.removed = absent.into_keys().cloned().collect();
        }
        found
    }
}
