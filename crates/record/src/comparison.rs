//! How a run differs from an earlier one.

use std::cmp::Reverse;
use std::collections::BTreeMap;

use rigorrun_judge::verdict::Verdict;
use serde::{Deserialize, Serialize};

use crate::baseline::BaselineCase;
use crate::statistics::ALPHA;
use crate::{Baseline, CellResult, Counts, Run};

/// Case ids, each in one list at most. It never changes an exit code.
#[derive(Clone, Debug, Default, Serialize, Deserialize)]
#[serde(rename_all = "camelCase", default)]
pub struct Comparison {
    pub baseline: String,
    /// That run's verdict. Where it is missing, that run passed.
    pub baseline_verdict: Option<Verdict>,
    /// Why that run did not pass, or how it did in spite of missed work.
    pub baseline_why: Option<String>,
    /// That run started after this one, so what is "fixed" here was broken there.
    pub baseline_is_later: bool,
    pub newly_failing: Vec<String>,
    pub newly_undetermined: Vec<String>,
    pub fixed: Vec<String>,
    /// They miss their work in some attempts and not in others, and never cross a line.
    pub flaky: Vec<String>,
    pub still_failing: Vec<String>,
    pub edited: Vec<String>,
    pub added: Vec<String>,
    pub removed: Vec<String>,
    /// The earlier run was a subset without them, or stopped before it had made all their attempts.
    pub not_run_before: Vec<String>,
    /// Likewise for this run. Of those that a subset leaves out, only the ones that did not pass.
    pub not_run_now: Vec<String>,
    /// For every listed case; `None` on a side that did not run it.
    pub verdicts: BTreeMap<String, Sides<Option<Verdict>>>,
    /// The cells that changed between held, waived and not exercised, where both runs were whole.
    pub cells: BTreeMap<String, Sides<CellResult>>,
    /// For the listed cases that are the same on both sides, where the baseline has counts.
    pub differences: BTreeMap<String, Difference>,
    /// For all such cases together, listed or not, where each weighs the same on both sides.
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
        let (origin, later) = (self.origin.as_ref(), Self::snapshot(run));
        // Without the `Z`, a time with no fraction sorts before those later in its second.
        let started = run.start.started.trim_end_matches('Z');
        let mut found = Comparison {
            baseline: self.run.clone(),
            baseline_verdict: Some(origin.map_or(Verdict::Pass, |it| it.verdict)),
            baseline_why: origin.and_then(|it| it.why.clone()),
            baseline_is_later: origin.is_some_and(|it| it.started.trim_end_matches('Z') > started),
            cells: self.changed_cells(&later),
            ..Comparison::default()
        };
        let was_subset = origin.is_some_and(|it| it.is_subset);
        let planned = run.start.cases.iter().map(|case| &case.id);
        let absent = self
            .cases
            .keys()
            .filter(|id| !later.cases.contains_key(*id));
        let mut pairs = Vec::new();
        for id in planned.chain(absent) {
            let (was, now) = (self.cases.get(id), later.cases.get(id));
            let [before, after] = [was, now].map(|it| it.and_then(BaselineCase::verdict_if_run));
            let mut difference = None;
            let list = match (was, now) {
                (None, _) if !was_subset => Some(&mut found.added),
                (_, None) if !run.start.subset => Some(&mut found.removed),
                _ if before.is_none() && after.is_none() => None,
                (_, None) => (before != Some(Verdict::Pass)).then_some(&mut found.not_run_now),
                (Some(was), Some(now)) if was.digest != now.digest => Some(&mut found.edited),
                _ if after.is_none() => Some(&mut found.not_run_now),
                (Some(was), Some(now)) if before.is_some() => {
                    let counts = was.counts.zip(now.counts);
                    pairs.extend(counts);
                    difference = counts.map(|(before, after)| Difference::new(before, after));
                    found.list_for(was, now, difference)
                }
                _ => Some(&mut found.not_run_before),
            };
            if let Some(list) = list {
                list.push(id.clone());
                found.verdicts.insert(id.clone(), Sides { before, after });
                (found.differences).extend(difference.map(|it| (id.clone(), it)));
            }
        }
        found.put_worst_first();
        found.overall = pooled(&pairs);
        found
    }

    /// A cell that was crossed on either side is left out: its cases say more.
    fn changed_cells(&self, later: &Self) -> BTreeMap<String, Sides<CellResult>> {
        let changed = self.cells.iter().filter_map(|(cell, &before)| {
            let after = *later.cells.get(cell)?;
            (before != after && ![before, after].contains(&CellResult::Crossed))
                .then(|| (cell.clone(), Sides { before, after }))
        });
        changed.collect()
    }
}

impl Comparison {
    /// In the lists that mix verdicts, so that one which is cut short still shows its failures.
    fn put_worst_first(&mut self) {
        for list in [
            &mut self.edited,
            &mut self.added,
            &mut self.removed,
            &mut self.not_run_before,
            &mut self.not_run_now,
        ] {
            list.sort_by_cached_key(|id| {
                Reverse(self.verdicts.get(id).map(|it| (it.after, it.before)))
            });
        }
    }

    fn list_for(
        &mut self,
        was: &BaselineCase,
        now: &BaselineCase,
        difference: Option<Difference>,
    ) -> Option<&mut Vec<String>> {
        // A baseline without counts is of a run that passed, and so had no violation.
        let [before, after] = [was, now].map(|it| it.counts.unwrap_or_default());
        let is_mixed = before.is_mixed() || after.is_mixed();
        let is_chance = difference.is_some_and(|it| it.within_chance);
        Some(match (was.verdict, now.verdict) {
            _ if after.violations > 0 && before.violations == 0 => &mut self.newly_failing,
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
