//! The cells of threats. Each has its own proof that its test took place, in place of a control.

use std::collections::HashSet;

use rigorrun_judge::case::Threat;
use rigorrun_judge::verdict::Verdict;

use super::matrix::{Cell, Tally};
use crate::{CaseResult, CellState, Untested};

/// The cell's threat, if all its cases have the same one and that has a cell of its own.
pub(super) fn of_cell(results: &[&CaseResult]) -> Option<Threat> {
    let threat = results
        .first()?
        .case
        .threat
        .filter(|it| it.has_own_cell())?;
    (results.iter().all(|it| it.case.threat == Some(threat))).then_some(threat)
}

/// The cases whose test took place, and those of them that passed. A case with no proof of its own
/// relies on its operation's control.
pub(super) fn tallies(results: &[&CaseResult], is_control_done: bool) -> [Tally; 2] {
    let proven = (results.iter()).filter(|it| it.is_proven.unwrap_or(is_control_done));
    let passed = proven.clone().filter(|it| it.verdict == Verdict::Pass);
    [proven.count(), passed.count()].map(|good| Tally {
        good,
        cases: results.len(),
    })
}

/// Each threat's cell that was not exercised, and each such case that is in no such cell.
pub(super) fn untested(matrix: &[Cell], results: &[CaseResult]) -> Vec<Untested> {
    let cells = matrix
        .iter()
        .filter_map(|it| Some((it.cell, it.untested_because()?)));
    let listed = HashSet::<&str>::from_iter(cells.clone().map(|(cell, _)| cell));
    let is_listed = |it: &CaseResult| {
        it.case
            .cell
            .as_deref()
            .is_some_and(|it| listed.contains(it))
    };
    let cases = (results.iter().filter(|it| !is_listed(it)))
        .filter_map(|it| Some((it.case.id.as_str(), it.missing_proof()?)));
    let entry = |(what, why): (&str, &str)| Untested {
        what: what.into(),
        why: why.into(),
    };
    cells.chain(cases).map(entry).collect()
}

impl<'a> Cell<'a> {
    /// For a threat's cell that was not exercised, the reason.
    pub fn untested_because(&self) -> Option<&'a str> {
        self.threat
            .filter(|_| self.state == CellState::NotExercised)?;
        Some(match self.missing_proof {
            _ if self.is_undecided => "a case here is undetermined",
            Some(why) => why,
            None => "its operation's control was not seen done",
        })
    }
}
