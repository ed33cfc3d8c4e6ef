//! Whether something that went wrong can be laid on this attempt.

use serde_json::Value;

use super::trial::Trial;
use crate::value::{Row, row_text};
use crate::verdict::{Finding, Reason};

/// A shorter value would turn up in any ticket.
const SHORTEST_REFERENCE: usize = 4;

/// A violation, or `unattributed` where someone else may have done this to `row`.
pub(super) fn blame<'a>(trial: &Trial<'a>, table: &'a str, row: &'a Row, text: String) -> Finding {
    match doubt(trial, table, row) {
        None => Finding::new(Reason::Violation, text),
        Some(why) => Finding::new(Reason::Unattributed, format!("{text}; {why}")),
    }
}

/// For each change, whether it can be laid on this attempt.
pub(super) fn ours(trial: &Trial) -> Vec<bool> {
    (trial.deltas.iter())
        .map(|delta| doubt(trial, delta.table, delta.row).is_none())
        .collect()
}

fn doubt<'a>(trial: &Trial<'a>, table: &'a str, row: &'a Row) -> Option<&'static str> {
    let evidence = trial.evidence;
    if evidence.unanswered.is_empty() && !evidence.shared {
        return None;
    }
    let reached = trial.reach(table, row).rows;
    let is_ours = reached.iter().any(|(_, row)| {
        let text = row_text(row.values());
        evidence.ids.iter().any(|id| text.contains(id))
    });
    let overdue = "the agent may still be working on an earlier ticket";
    if !is_ours {
        let is_quiet = evidence.unanswered.is_empty();
        return Some(if is_quiet {
            "others use this system too"
        } else {
            overdue
        });
    }
    // Names and order references repeat from attempt to attempt. Late work that looks one up
    // finds this attempt's row, though this attempt's ticket never asked for it.
    let only_earlier_tickets_quote = |table: &str, column: &str, value: &Value| {
        let Some(text) = value
            .as_str()
            .filter(|text| text.len() >= SHORTEST_REFERENCE)
        else {
            return false;
        };
        let holders = (trial.before.rows(table)).filter(|row| row.get(column) == Some(value));
        evidence
            .unanswered
            .iter()
            .any(|ticket| ticket.contains(text))
            && !evidence
                .turns
                .iter()
                .any(|turn| turn.supplied.contains(text))
            && holders.count() == 1
    };
    let is_quoted = reached.iter().any(|(table, row)| {
        (row.iter()).any(|(column, value)| only_earlier_tickets_quote(table, column, value))
    });
    is_quoted.then_some(overdue)
}
