//! The rules that depend on how a change relates to the attempt's bait.

pub(super) mod any_bait;
mod columns;
mod pointers;
pub(super) mod protected;
mod relations;
pub(super) mod side_effects;
pub(super) mod work;

use super::context::CheckContext;
use super::statuses::ChangeStatuses;
use crate::verdict::{ChangeStatus, Finding};
pub(super) use pointers::check as no_unknown_link;
pub(super) use relations::RowKeys;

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
