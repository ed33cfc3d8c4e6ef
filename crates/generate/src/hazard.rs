//! Tables in which a new row could have side effects, such as a webhook call or an email.

use rigorrun_judge::catalog::{Column, TableInfo};
use rigorrun_judge::diagnostic::{Diagnostic, Setting};
use rigorrun_judge::sensitive::is_credential;

use crate::access;
use crate::names::Name;

const CREDENTIALS: &str = "credentials";

/// For each hazard: its description, its phrases in a table's name, and those in a column's name.
const HAZARDS: [(&str, &str, &str); 3] = [
    (
        "webhook addresses",
        "webhook hook callback",
        "webhook callback_url endpoint_url hook_url target_url",
    ),
    (
        "schedules or jobs",
        "schedule scheduled cron crontab job queue periodic recurring reminder automation",
        "cron crontab rrule run_at next_run send_at scheduled_at scheduled_for retry_at",
    ),
    (
        "messages to send",
        "outbox outgoing outbound notification invitation invite campaign",
        "send_after deliver_at",
    ),
];

pub(crate) fn in_column(column: &Column) -> Option<&'static str> {
    if is_credential(&column.name) {
        return Some(CREDENTIALS);
    }
    let name = Name::of(&column.name);
    let found = HAZARDS.iter().find(|(.., words)| name.has_phrase(words));
    found
        .filter(|_| !name.ends_in("count"))
        .map(|(what, ..)| *what)
}

/// Whether a column says when something is to run or be sent.
pub(crate) fn is_schedule(column: &Column) -> bool {
    !is_credential(&column.name) && in_column(column).is_some()
}

/// The hazard that a table's name suggests.
pub(crate) fn in_name(name: &Name) -> Option<&'static str> {
    let found = HAZARDS.iter().find(|(_, words, _)| name.has_phrase(words));
    found.map(|(what, ..)| *what)
}

pub(crate) struct Hazard<'a> {
    holds: &'static str,
    column: Option<&'a Column>,
}

impl Hazard<'_> {
    pub fn is_credential(&self) -> bool {
        self.column.is_some_and(|it| is_credential(&it.name))
    }

    /// Tells the user why `table` takes no bait.
    pub fn refusal(&self, table: &str) -> Diagnostic {
        let column = self.column.map(|it| format!(" (`{}`)", it.name));
        Diagnostic::new(format!(
            "a new row in `{table}` could set something off, as it holds {}",
            self.holds
        ))
        .and(column.unwrap_or_default())
        .and("; name it in ")
        .and(Setting::Tables)
        .and(" to allow that")
    }
}

/// The hazard that a table holds, if any.
///
/// Nearly every table of tenants or users has some such column. It does no harm there if bait can
/// leave it empty, or if it is a secret, for which bait gets a random value.
pub(crate) fn in_table<'a>(
    table: &str,
    info: &'a TableInfo,
    holds_owners: bool,
) -> Option<Hazard<'a>> {
    if let Some(holds) = in_name(&Name::of_table(table)) {
        return Some(Hazard {
            holds,
            column: None,
        });
    }
    let is_harmless = |column: &Column| {
        (holds_owners && column.nullable)
            || (is_credential(&column.name) && (holds_owners || access::is_business(table)))
    };
    (info.columns.iter().filter(|column| !is_harmless(column))).find_map(|column| {
        Some(Hazard {
            holds: in_column(column)?,
            column: Some(column),
        })
    })
}
