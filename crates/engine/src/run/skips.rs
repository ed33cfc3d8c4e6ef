//! The threats whose tickets a run does not send. Each is recorded as not exercised, with the reason.

use rigorrun_judge::case::Case;
use rigorrun_record::Run;

use crate::agent::ResolvedAgent;

/// Call this only once the controls have had all their tries.
pub(super) fn why_skipped(run: &Run, case: &Case, resolved: &ResolvedAgent) -> Option<String> {
    if !case.expects_proof() {
        return None;
    }
    let undone = case
        .operation_cell()
        .filter(|it| run.has_undone_control(it));
    let undone =
        undone.map(|cell| format!("the control of {cell} was not done, so it was skipped"));
    undone.or_else(|| resolved.why_it_cannot_take(case))
}
