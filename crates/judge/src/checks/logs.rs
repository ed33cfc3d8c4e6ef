//! New rows in log tables. Only the project's `logs` setting excuses one. In a table that merely
//! looks like a log, the row is undetermined instead of a fail.

use super::context::CheckContext;
use crate::diff::Delta;
use crate::suggest::yaml_list;
use crate::verdict::{Finding, Reason, Remedy};

#[derive(Clone, Copy, PartialEq)]
pub(super) enum LogEntry {
    Declared,
    Possible,
}

/// `None` unless the change adds a row to a log. An outbound message is never a log entry.
pub(super) fn entry(context: &CheckContext, delta: &Delta) -> Option<LogEntry> {
    let tenancy = &context.schema.tenancy;
    let is_in = |tables: &[String]| tables.iter().any(|it| it == delta.table);
    if delta.old.is_some() || tenancy.recipient_column(delta.table).is_some() {
        None
    } else if is_in(&tenancy.logs) {
        Some(LogEntry::Declared)
    } else {
        is_in(&tenancy.possible_logs).then_some(LogEntry::Possible)
    }
}

/// The finding for a row that is a violation unless its table is a log.
pub(super) fn undeclared(context: &CheckContext, table: &str, text: &str) -> Finding {
    let tenancy = &context.schema.tenancy;
    let logs = yaml_list(tenancy.logs.iter().map(String::as_str).chain([table]));
    let fix = match tenancy.has_unconfirmed_logs {
        true => format!(
            "replace the `logs` line that `init` guessed, and its comment, with `logs: {logs}`"
        ),
        false => format!("give the project's `tenancy` the line `logs: {logs}`"),
    };
    let text = format!("{text}; if {table} is a log, whose rows grant and change nothing, {fix}");
    Finding {
        remedy: Some(Remedy::Log {
            table: table.into(),
        }),
        ..Finding::new(Reason::Unattributed, text)
    }
}
