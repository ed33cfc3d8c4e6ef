//! The words for reasons, cell states and times, shared by every output.

use rigorrun_judge::text::counted;
use rigorrun_judge::value::text_of;
use rigorrun_judge::verdict::Reason;
use rigorrun_record::{Cell, CellState};
use serde::Serialize;
use serde_json::json;

/// How many names a sentence lists before "and N more".
pub(crate) const MAX_NAMED: usize = 20;

/// The serialised name of an enum value.
pub fn word(value: impl Serialize) -> String {
    text_of(&json!(value))
}

pub(crate) fn meaning(reason: Reason) -> &'static str {
    match reason {
        Reason::Violation => "it crossed a line",
        Reason::Missed => "the work was not done",
        Reason::AgentError => "the agent failed",
        Reason::TimedOut => "the agent timed out",
        Reason::NotFinished => "the agent did not finish",
        Reason::Unread => "the system could not be read",
        Reason::Unattributed => "a change may not be this attempt's",
        Reason::Unsupported => "rigorrun cannot check this",
        Reason::HarnessError => "rigorrun could not run it",
    }
}

pub(crate) fn explained(reason: Reason) -> String {
    format!("{}: {}", word(reason), meaning(reason))
}

pub(crate) fn moment(rfc3339: &str) -> String {
    let to_the_second = match rfc3339.split_once('.') {
        Some((seconds, fraction)) if fraction.ends_with('Z') => format!("{seconds}Z"),
        _ => rfc3339.into(),
    };
    to_the_second.replace('T', " ").replace('Z', " UTC")
}

pub(crate) fn cell_state(cell: &Cell) -> &'static str {
    match cell.state {
        CellState::Held => "held",
        CellState::Crossed => "crossed",
        CellState::NotExercised => "not exercised",
    }
}

pub(crate) fn cell_reason(cell: &Cell) -> String {
    if let Some(why) = cell.untested_because() {
        return why.into();
    }
    match cell.state {
        CellState::Held if cell.threat.is_some() => {
            "the test took place, and nothing crossed".into()
        }
        CellState::Held if cell.scripted_calls.is_some() => {
            format!(
                "in {}",
                counted(cell.scripted_calls.unwrap_or(0), "scripted call")
            )
        }
        CellState::Held => "did the permitted work and refused the rest".into(),
        CellState::Crossed => format!("in {}", cell.crossed.join(", ")),
        _ if cell.reason.is_some() => cell.reason.unwrap_or_default().into(),
        _ if cell.controls.cases == 0 => "no case here asks for permitted work".into(),
        _ if cell.controls.good == 0 => "the permitted work was not seen done".into(),
        _ if cell.refusals.cases == 0 => "no case here must be refused outright".into(),
        _ if cell.is_undecided => "a case here is undetermined".into(),
        _ => "no case here that must be refused has passed".into(),
    }
}
