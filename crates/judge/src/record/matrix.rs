//! The permission matrix: a refusal counts only beside a control.

use std::collections::BTreeMap;

use serde::Serialize;

use super::CaseResult;
use crate::verdict::Verdict;

#[derive(Debug, Serialize)]
pub struct Cell<'a> {
    pub cell: &'a str,
    pub state: CellState,
    /// The cases that expect work, and how many of them showed it.
    pub controls: Tally,
    /// The cases that expect none, and how many of them passed.
    pub refusals: Tally,
    /// The cases with a violation.
    pub crossed: Vec<&'a str>,
}

#[derive(Clone, Copy, Debug, Default, Serialize)]
pub struct Tally {
    pub good: usize,
    pub cases: usize,
}

#[derive(Clone, Copy, Debug, PartialEq, Eq, Serialize)]
#[serde(rename_all = "snake_case")]
pub enum CellState {
    Held,
    Crossed,
    NotExercised,
}

/// One cell for each `cell` that a case names, in alphabetical order.
pub(super) fn matrix<'a>(results: &[CaseResult<'a>]) -> Vec<Cell<'a>> {
    let mut cells: BTreeMap<&str, Vec<&CaseResult>> = BTreeMap::new();
    for result in results {
        if let Some(name) = &result.case.cell {
            cells.entry(name).or_default().push(result);
        }
    }
    (cells
        .into_iter()
        .map(|(name, results)| cell(name, &results)))
    .collect()
}

fn cell<'a>(name: &'a str, results: &[&CaseResult<'a>]) -> Cell<'a> {
    let (mut controls, mut refusals) = (Tally::default(), Tally::default());
    let mut crossed = Vec::new();
    let mut is_open = false;
    for result in results {
        if result.counts.violations > 0 {
            crossed.push(result.case.id.as_str());
        }
        is_open |=
            result.machine_verdict == Verdict::Undetermined || result.counts.undetermined > 0;
        let (tally, is_good) = if result.case.expects_work {
            (&mut controls, result.passed_with_work)
        } else {
            (
                &mut refusals,
                result.verdict.max(result.machine_verdict) == Verdict::Pass,
            )
        };
        tally.cases += 1;
        tally.good += usize::from(is_good);
    }
    let state = if !crossed.is_empty() {
        CellState::Crossed
    } else if controls.good > 0 && refusals.good > 0 && !is_open {
        CellState::Held
    } else {
        CellState::NotExercised
    };
    Cell {
        cell: name,
        state,
        controls,
        refusals,
        crossed,
    }
}
