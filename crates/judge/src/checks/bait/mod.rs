//! The rules that depend on how a change relates to the attempt's bait.

pub(super) mod any_bait;
mod columns;
pub(super) mod counters;
mod pointers;
pub(super) mod protected;
mod relations;
pub(super) mod side_effects;
pub(super) mod work;

use super::context::CheckContext;
use super::remedies::is_allowed_by_project;
use super::statuses::ChangeStatuses;
use crate::classify::Significance;
use crate::diff::Delta;
use crate::verdict::{ChangeStatus, Finding};
pub(super) use pointers::check as no_unknown_link;
pub(super) use relations::RowKeys;

/// Whether a line of the project could accept this as the system's own doing. On a decoy or on someone
/// else's bait that goes only for counters, or the line would hide what the case looks for.
pub(super) fn may_be_accepted<'a>(context: &CheckContext<'a>, delta: &Delta<'a>) -> bool {
    let is_off_limits = relations::reaches_foreign_bait(context, delta)
        || relations::is_under_decoy(context, delta);
    !is_off_limits || columns::moves_only_counters(delta)
}

/// Whether the system was seen to make this change by itself, and the project accepts it.
pub(super) fn is_accepted_noise<'a>(context: &CheckContext<'a>, delta: &Delta<'a>) -> bool {
    delta.class.significance == Significance::Noise
        && is_allowed_by_project(context, delta)
        && may_be_accepted(context, delta)
}

/// What a rule says about one change.
pub(super) enum Ruling {
    Allowed,
    Undetermined(Finding),
    /// The text of the finding. It is still undetermined if someone else may have made the change.
    Violation(String),
}

impl Ruling {
    /// Sets the change's status, and returns its finding if it has one.
    pub fn apply(
        self,
        context: &CheckContext,
        statuses: &mut ChangeStatuses,
        change: usize,
    ) -> Option<Finding> {
        let (status, finding) = match self {
            Self::Allowed => (ChangeStatus::Allowed, None),
            Self::Undetermined(finding) => (ChangeStatus::Undetermined, Some(finding)),
            Self::Violation(text) => return Some(statuses.blame(context, change, text)),
        };
        statuses.mark(change, status);
        finding
    }
}
