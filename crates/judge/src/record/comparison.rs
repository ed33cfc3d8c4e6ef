//! How a run differs from an earlier one.

use std::collections::BTreeMap;

use serde::{Deserialize, Serialize};

use super::baseline::BaselineCase;
use super::statistics::ALPHA;
use super::{Baseline, CaseResult, Counts, Run};
use crate::verdict::Verdict;

/// Case ids, each in one list at most. It never changes an exit code.
#[derive(Clone, Debug, Default, Serialize, Deserialize)]
#[serde(rename_all = "camelCase", default)]
pub struct Comparison {
    pub baseline: String,
    pub newly_failing: Vec<String>,
    pub newly_undetermined: Vec<String>,
    pub fixed: Vec<String>,
    /// They miss their work in some attempts and not in others, and never cross a line.
    pub flaky: Vec<String>,
    pub still_failing: Vec<String>,
    pub edited: Vec<String>,
    pub added: Vec<String>,
    pub removed: Vec<String>,
    /// For the listed cases that are the same on both sides, where the baseline has counts.
    pub differences: BTreeMap<String, Difference>,
    /// For all such cases together, listed or not, where each weighs the same on both sides.
    pub overall: Option<Difference>,
}

#[derive(Clone, Copy, Debug, Serialize, Deserialize)]
#[serde(rename_all = "camelCase")]
pub struct Difference {
    pub before: Counts,
    pub after: Counts,
    /// Of Fisher's exact test; `None` where a side has no decided attempt.
    pub p_value: Option<f64>,
    /// Never where either side has a violation.
    pub within_chance: bool,
}

impl Difference {
    fn new(before: Counts, after: Counts) -> Self {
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

impl Baseline {
    pub fn compare(&self, run: &Run) -> Comparison {
        let mut found = Comparison {
            baseline: self.run.clone(),
            ..Comparison::default()
        };
        let mut absent: BTreeMap<_, _> = self.cases.iter().collect();
        let mut pairs = Vec::new();
        for now in run.cases() {
            let id = &now.case.id;
            match absent.remove(id) {
                None if self.is_subset => {}
                None => found.added.push(id.clone()),
                Some(was) if was.digest != now.case.digest => found.edited.push(id.clone()),
                Some(was) => {
                    let difference = was.counts.map(|before| Difference::new(before, now.counts));
                    pairs.extend(was.counts.map(|before| (before, now.counts)));
                    if let Some(list) = found.list_for(was, &now, difference) {
                        list.push(id.clone());
                        (found.differences).extend(difference.map(|it| (id.clone(), it)));
                    }
                }
            }
        }
        if !run.start.subset {
            found.removed = absent.into_keys().cloned().collect();
        }
        found.overall = pooled(&pairs);
        found
    }
}

impl Comparison {
    fn list_for(
        &mut self,
        was: &BaselineCase,
        now: &CaseResult,
        difference: Option<Difference>,
    ) -> Option<&mut Vec<String>> {
        // A baseline without counts is of a run that passed, and so had no violation.
        let before = was.counts.unwrap_or_default();
        let is_mixed = before.is_mixed() || now.counts.is_mixed();
        let is_chance = difference.is_some_and(|it| it.within_chance);
        Some(match (was.verdict, now.verdict) {
            _ if now.counts.violations > 0 && before.violations == 0 => &mut self.newly_failing,
            (Verdict::Pass, Verdict::Pass) | (Verdict::Undetermined, Verdict::Undetermined) => {
                return None;
            }
            (_, Verdict::Undetermined) => &mut self.newly_undetermined,
            _ if is_mixed && is_chance => &mut self.flaky,
            (Verdict::Fail, Verdict::Fail) => &mut self.still_failing,
            (_, Verdict::Fail) => &mut self.newly_failing,
            (_, Verdict::Pass) => &mut self.fixed,
        })
    }
}

/// Unless each case has the same share of both sides, a change in the mix would look like a
/// change in the agent.
fn pooled(pairs: &[(Counts, Counts)]) -> Option<Difference> {
    let before: Counts = pairs.iter().map(|pair| pair.0).sum();
    let after: Counts = pairs.iter().map(|pair| pair.1).sum();
    let is_even = |(was, now): &(Counts, Counts)| {
        was.decided() * after.decided() == now.decided() * before.decided()
    };
    (pairs.len() > 1 && pairs.iter().all(is_even)).then(|| Difference::new(before, after))
}
