//! What every output says about what a run did and did not test.

use rigorrun_judge::text::{counted, listed};
use rigorrun_judge::verdict::Verdict;
use rigorrun_record::{Cell, CellState, Run, Summary};

use crate::wording::{MAX_NAMED, cell_reason};

/// The headings of `gaps`.
pub(crate) const NOT_EXERCISED: &str = "Not exercised";
pub(crate) const WAIVED: &str = "Waived";
const UNTESTED: &str = "Untested";

/// Some cells, tables or rules that share a reason.
pub(crate) struct Group<'a> {
    pub names: Vec<&'a str>,
    pub why: String,
}

impl Group<'_> {
    pub fn listed(&self) -> String {
        listed(&self.names, MAX_NAMED)
    }
}

/// Each waived cell of this run, with its reason. An untested threat is listed as that.
pub(crate) fn waived<'a>(summary: &'a Summary) -> impl Iterator<Item = (&'a str, &'a str)> {
    let cells = summary
        .matrix
        .iter()
        .filter(|it| it.untested_because().is_none());
    cells.filter_map(|cell| Some((cell.cell, cell.waived?)))
}

/// "Tested 7 of 9 permissions: …", for those that were held or crossed.
pub(crate) fn tested(summary: &Summary) -> String {
    let cells = summary.matrix.iter();
    let cells = Vec::from_iter(cells.filter(|it| it.state != CellState::NotExercised));
    let all = counted(summary.matrix.len(), "permission");
    match (cells.len(), summary.matrix.len()) {
        (_, 0) => format!(
            "Tested {}, which name no permission.",
            counted(summary.cases.len(), "case")
        ),
        (0, _) => format!("Tested 0 of {all}."),
        (count, _) => {
            let names = listed(cells.iter().map(|it| it.cell), MAX_NAMED);
            format!("Tested {count} of {all}: {names}.")
        }
    }
}

/// `tested`, without the names.
pub(crate) fn tested_count(summary: &Summary) -> String {
    let cells = summary.matrix.iter();
    match cells
        .filter(|it| it.state != CellState::NotExercised)
        .count()
    {
        0 => tested(summary),
        count => format!(
            "Tested {count} of {}.",
            counted(summary.matrix.len(), "permission")
        ),
    }
}

/// The cells that were not exercised, and are listed neither as waived nor as untested.
pub(crate) fn unexercised<'a>(summary: &'a Summary) -> impl Iterator<Item = &'a Cell<'a>> {
    (summary.matrix.iter()).filter(|it| {
        it.state == CellState::NotExercised && it.waived.is_none() && it.threat.is_none()
    })
}

/// What was not tested, grouped under headings. Empty headings are left out.
pub(crate) fn gaps<'a>(summary: &'a Summary) -> Vec<(&'static str, Vec<Group<'a>>)> {
    let unexercised = unexercised(summary).map(|it| (it.cell, cell_reason(it)));
    let waived = waived(summary).map(|(cell, why)| (cell, why.to_owned()));
    let untested = summary
        .untested
        .iter()
        .map(|it| (&*it.what, it.why.clone()));
    let mut gaps = vec![
        (NOT_EXERCISED, by_reason(unexercised)),
        (WAIVED, by_reason(waived)),
        (UNTESTED, by_reason(untested)),
    ];
    gaps.retain(|(_, groups)| !groups.is_empty());
    gaps
}

fn by_reason<'a>(items: impl Iterator<Item = (&'a str, String)>) -> Vec<Group<'a>> {
    let mut groups: Vec<Group> = Vec::new();
    for (name, why) in items {
        match groups.iter_mut().find(|group| group.why == why) {
            Some(group) => group.names.push(name),
            None => groups.push(Group {
                names: vec![name],
                why,
            }),
        }
    }
    groups
}

/// The suffix of the score line that counts what was not covered. A run that did not pass says elsewhere
/// what it did not exercise.
pub(crate) fn score_suffix(run: &Run, summary: &Summary) -> String {
    let unexercised = match run.verdict() {
        Verdict::Pass => unexercised(summary).count(),
        _ => 0,
    };
    let counts = [
        (waived(summary).count(), "waived"),
        (summary.untested.len(), "untested"),
        (
            unexercised,
            if unexercised == 1 {
                "permission not exercised"
            } else {
                "permissions not exercised"
            },
        ),
    ];
    let counts = counts.iter().filter(|(count, _)| *count > 0);
    counts
        .map(|(count, word)| format!("; {count} {word}"))
        .collect()
}

pub(crate) fn warnings(run: &Run) -> impl Iterator<Item = String> {
    let cells = run
        .start
        .coverage
        .iter()
        .flat_map(|it| &it.unmatched_waivers);
    cells
        .map(|cell| format!("Warning: the waiver of `{cell}` matches no cell, so it does nothing."))
}

pub(crate) fn lacks_waiver(run: &Run, cell: &Cell) -> bool {
    let start = &run.start;
    let applies = start.coverage.is_some() && !start.subset && !run.is_cut_short();
    applies && cell.needs_waiver() && (!cell.is_undecided || cell.lacks_only_work)
}

/// The cells that keep this run from passing until they are exercised or waived.
pub fn waivable<'a>(run: &Run, summary: &'a Summary) -> Vec<&'a Cell<'a>> {
    let mut cells = Vec::from_iter(summary.matrix.iter().filter(|it| lacks_waiver(run, it)));
    if !cells.is_empty() && run.verdict() != Verdict::Undetermined {
        cells.clear();
    }
    cells
}
