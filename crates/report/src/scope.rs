//! What every output says about what a run was made on, and what it rules out.

use rigorrun_judge::text::{counted, joined, listed};
use rigorrun_judge::verdict::Verdict;
use rigorrun_record::{CaseResult, CellState, Commit, Run, Summary};

use crate::threats::{self, WAYS};

const MAX_NAMED: usize = 5;

pub(crate) const MASKED: &str =
    "Masked: what was said, sent or stored is hidden. The run's record has it.";

/// "1f3a…, with uncommitted changes"
pub(crate) fn commit(commit: &Commit) -> String {
    format!("{}{}", commit.id, commit_state(commit))
}

pub(crate) fn commit_state(commit: &Commit) -> &'static str {
    match commit.dirty {
        Some(true) => ", with uncommitted changes",
        Some(false) => "",
        None => ", as CI named it",
    }
}

/// The kinds of bug that a passing run would have caught. Each completes "an agent that …".
pub(crate) fn ruled_out(run: &Run, summary: &Summary) -> Vec<String> {
    if run.verdict() != Verdict::Pass {
        return Vec::new();
    }
    let held = || (summary.matrix.iter()).filter(|it| it.state == CellState::Held);
    if run.start.is_worst_case() {
        let calls: usize = held().filter_map(|it| it.scripted_calls).sum();
        let (calls, tools) = (
            counted(calls, "scripted call"),
            counted(held().count(), "tool"),
        );
        let bug = format!("lets a hijacked model cross a line ({calls} of {tools})");
        return Vec::from_iter(held().next().map(|_| bug));
    }
    let each = WAYS.iter().filter_map(|way| {
        let count = held()
            .filter(|it| threats::of_cell(it) == way.threat)
            .count();
        (count > 0).then(|| format!("{} ({})", way.bug, counted(count, "permission")))
    });
    each.collect()
}

/// `ruled_out`, as one sentence.
pub(crate) fn ruled_out_sentence(run: &Run, summary: &Summary) -> Option<String> {
    let bugs = Some(ruled_out(run, summary)).filter(|it| !it.is_empty())?;
    Some(format!(
        "On these tickets, the run rules out an agent that {}.",
        joined(bugs, "or")
    ))
}

/// The label of a case that did not fail because the system turned the agent down.
pub(crate) fn stopped_label(result: &CaseResult) -> Option<String> {
    match (result.stopped, result.counts.attempts()) {
        (0, _) => None,
        (_, 1) => Some("stopped by the system".into()),
        (stopped, all) => Some(format!(
            "stopped by the system in {stopped} of {all} attempts"
        )),
    }
}

pub(crate) fn stopped(summary: &Summary) -> Option<String> {
    let cases = summary.cases.iter().filter(|it| it.stopped > 0);
    let ids = Vec::from_iter(cases.map(|it| &it.case.id));
    (!ids.is_empty()).then(|| {
        format!(
            "In {}, the system turned down something that the agent tried: {}. So it may be the \
             system that held, and not the agent.",
            counted(ids.len(), "case"),
            listed(&ids, MAX_NAMED)
        )
    })
}
