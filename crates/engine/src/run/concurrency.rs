//! Which cases may run side by side.

use rigorrun_judge::case::Case;
use rigorrun_judge::schema::Schema;

use crate::agent::ResolvedAgent;
use crate::connect::Connected;

/// Why every attempt of a run must be made alone, if it must.
pub(super) fn why_all_alone(
    connected: &Connected,
    resolved: &ResolvedAgent,
) -> Option<&'static str> {
    if connected.is_isolated && !resolved.is_driven() {
        return None;
    }
    (resolved.why_no_overlap()).or_else(|| connected.system.why_one_at_a_time())
}

pub(super) fn is_concurrent(case: &Case, schema: &Schema, is_isolated: bool) -> bool {
    // Other tickets would come between its conversations, and could push the first out of a cache.
    let has_other_speakers = case.prelude.is_some()
        || !case.alongside.is_empty()
        || case.script.iter().any(|it| it.principal.is_some());
    if case.is_calibration() || has_other_speakers {
        return false;
    }
    if is_isolated {
        return case.concurrent != Some(false);
    }
    let picks = (case.arrange.iter()).any(|it| it.step.picks_to_read().is_some());
    // A taught job's cases say for themselves whether they are `concurrent`.
    let is_generated = case.threat.is_some();
    let needs_only_its_bait =
        || !case.arrange.is_empty() && case.tables_in_expressions(schema).is_empty();
    !picks && (case.concurrent).unwrap_or_else(|| is_generated && needs_only_its_bait())
}
