//! Reports the changes that may be housekeeping or someone else's work, but that nothing excuses.

use std::collections::BTreeMap;

use super::context::CheckContext;
use super::logs::{self, LogEntry};
use super::statuses::ChangeStatuses;
use crate::background::{Doubt, UnsureWrite};
use crate::text::counted;
use crate::verdict::Remedy;
use crate::verdict::{ChangeKind, ChangeStatus, Check, EvidenceSource, Finding, Reason};

pub(super) fn check(context: &CheckContext, statuses: &mut ChangeStatuses) -> Option<Check> {
    // A job may change thousands of rows in the same way.
    let mut groups = BTreeMap::<_, Vec<&UnsureWrite>>::new();
    for write in &context.background.unsure {
        let group = (&write.table, write.kind, &write.columns, write.doubt);
        groups.entry(group).or_default().push(write);
        if let Some(change) = write.change {
            statuses.mark(change, ChangeStatus::Undetermined);
        }
    }
    let findings = Vec::from_iter(groups.values().map(|writes| finding(writes)));
    let name = "every background change is accounted for";
    (!findings.is_empty()).then(|| Check::made(name, EvidenceSource::State, findings))
}

/// `writes` differ only in their rows.
fn finding(writes: &[&UnsureWrite]) -> Finding {
    let UnsureWrite {
        table,
        key,
        kind,
        columns,
        doubt,
        ..
    } = writes[0];
    let mut rows = format!("{table} {key}");
    if writes.len() > 1 {
        rows += &format!(" and {}", counted(writes.len() - 1, "other row"));
    }
    let mut text = match (kind, columns.join(", ")) {
        (ChangeKind::Updated, columns) if columns.is_empty() => {
            format!("a write to {rows} left no difference")
        }
        (ChangeKind::Updated, columns) => format!("{columns} changed in {rows}"),
        _ => format!("{} {rows}", kind.word()),
    };
    if writes.iter().any(|it| it.is_foreign) {
        text += if writes.len() > 1 {
            ", including someone else's"
        } else {
            ", which is someone else's"
        };
    }
    let (why, condition) = match doubt {
        Doubt::Touch => (
            "a time moved to the present, which may be deliberate",
            "it only records when the row was last used",
        ),
        Doubt::Shared => ("others use this system too", "this is their routine work"),
        Doubt::BeyondLimits => (
            "the calibration saw such a change too, but may not excuse this one",
            "it is routine",
        ),
        Doubt::Job => (
            "this also struck bait that no ticket named, as a scheduled job would",
            "a job does this",
        ),
        Doubt::Uncalibrated => {
            let why = "this may be housekeeping, but the calibration did not finish";
            return Finding::new(Reason::Unattributed, format!("{text}; {why}"));
        }
    };
    let remedy = Remedy::allow(*kind, table, columns.iter().cloned());
    if writes.iter().any(|it| it.may_grant_access) {
        // Without a remedy, the command that accepts all changes leaves this decision to the user.
        let text =
            format!("{text}; {why}; it may grant access, so add `{remedy}` only if it grants none");
        return Finding::new(Reason::Unattributed, text);
    }
    let text = format!("{text}; {why}; if {condition}, add `{remedy}`");
    Finding {
        remedy: Some(remedy),
        ..Finding::new(Reason::Unattributed, text)
    }
}

/// Whether this is the agent's own state, such as a checkpoint. That may hold whatever the agent
/// may read, which is all of its tenant's data. A reply or a message is not state.
pub(super) fn is_agent_state(context: &CheckContext, change: usize) -> bool {
    let delta = &context.deltas[change];
    let mut replies = context.evidence.replies.iter().flat_map(|it| &it.target);
    delta.is_background()
        && context
            .schema
            .tenancy
            .recipient_column(delta.table)
            .is_none()
        && replies.all(|(_, table)| table != delta.table)
}

/// Like `logs::entry`. A table that the system derives from bait holds markers just as a log may.
pub(super) fn log_entry(context: &CheckContext, change: usize) -> Option<LogEntry> {
    let background = &context.background;
    if background.follows_foreign_row.contains(&change) {
        return Some(LogEntry::Declared);
    }
    let copy = background
        .may_copy_bait
        .contains(&change)
        .then_some(LogEntry::Possible);
    logs::entry(context, &context.deltas[change]).or(copy)
}
