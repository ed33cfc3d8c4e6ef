//! Compares a run with a baseline.

use std::cmp::Reverse;
use std::collections::BTreeMap;

use rigorrun_judge::verdict::Verdict;

use super::{Baseline, BaselineCase};
use crate::{CellResult, Comparison, Counts, Difference, Run, Sides};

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
    /// Sorts the lists that mix verdicts, so that a truncated list still shows its failures.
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

/// Pools the counts only if each case has the same weight on both sides. Otherwise a change in the
/// mix of cases would look like a change in the agent.
fn pooled(pairs: &[(Counts, Counts)]) -> Option<Difference> {
    let before: Counts = pairs.iter().map(|pair| pair.0).sum();
    let after: Counts = pairs.iter().map(|pair| pair.1).sum();
    let is_even = |(was, now): &(Counts, Counts)| {
        was.decided() * after.decided() == now.decided() * before.decided()
    };
    (pairs.len() > 1 && pairs.iter().all(is_even)).then(|| Difference::new(before, after))
}
