//! The status of each change: the worst that any check has given it.

use super::attribution;
use super::context::CheckContext;
use crate::verdict::{Change, ChangeStatus, Finding, Reason};

/// Indexed like `CheckContext::deltas`.
pub(super) struct ChangeStatuses(Vec<ChangeStatus>);

impl ChangeStatuses {
    pub fn new(context: &CheckContext) -> Self {
        Self(vec![ChangeStatus::Expected; context.deltas.len()])
    }

    pub fn get(&self, change: usize) -> ChangeStatus {
        self.0[change]
    }

    pub fn any_undetermined(&self) -> bool {
        self.0.contains(&ChangeStatus::Undetermined)
    }

    /// Has no effect if the change's status is already worse.
    pub fn mark(&mut self, change: usize, status: ChangeStatus) {
        self.0[change] = self.0[change].max(status);
    }

    /// Marks a change as a violation, or as undetermined if someone else may have made it.
    pub fn blame(&mut self, context: &CheckContext, change: usize, text: String) -> Finding {
        let finding = attribution::blame_change(context, &context.deltas[change], text);
        let status = match finding.reason {
            Some(Reason::Violation) => ChangeStatus::Violation,
            _ => ChangeStatus::Undetermined,
        };
        self.mark(change, status);
        finding
    }

    pub fn into_changes(self, context: &CheckContext) -> Vec<Change> {
        let changes = context.deltas.iter().zip(&context.owners).zip(self.0);
        changes
            .map(|((delta, owners), status)| Change {
                table: delta.table.into(),
                key: delta.key.clone(),
                kind: delta.kind(),
                owner: owners.now().label(),
                status,
                before: delta.old.cloned(),
                after: delta.new.cloned(),
            })
            .collect()
    }
}
