//! `allow: [{ any: counters }]`. Which real rows count a clone depends on its pattern: an issue may
//! or may not have a milestone. So a case cannot list them.

use super::columns::{changed, moves_only_counters};
use super::relations;
use crate::case::Entry;
use crate::checks::context::CheckContext;
use crate::columns::{COUNTS, has_word};
use crate::diff::Delta;

/// A number that moves with a count, as a percentage does, goes with it. A price alone does not.
pub(in crate::checks) fn allows<'a>(context: &CheckContext<'a>, delta: &Delta<'a>) -> bool {
    context.case.allow.contains(&Entry::AnyCounters)
        && moves_only_counters(delta)
        && changed(delta).any(|path| has_word(path, COUNTS))
        && relations::changed_bait(context, delta).is_none()
        && relations::is_parent_of_own_bait(context, delta)
}
