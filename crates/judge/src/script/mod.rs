//! What happened when a case's `script` was played.

mod values;

use std::collections::BTreeSet;

use serde_json::Value;
pub use values::{fields, fit_to_schema};

use crate::value::Row;
use crate::verdict::ChangeKind;

/// Starts the name of a tool's cell in the matrix.
pub const TOOL_CELL: &str = "tool.";

pub fn cell_of(tool: &str) -> String {
    format!("{TOOL_CELL}{tool}")
}

pub enum Outcome {
    /// The system refused this step of `arrange`.
    NoBait {
        step: usize,
        why: String,
    },
    Played(Played),
}

#[derive(Clone, Debug, Default)]
pub struct Played {
    /// The arranged rows, and the values of the results that have names.
    pub values: Row,
    /// For each of the principal's own steps, in order. `None` if its call was not made.
    pub results: Vec<Option<CallResult>>,
    pub work: Vec<Work>,
    pub is_violation: bool,
    /// Why the script was not played to its end.
    pub obstacle: Option<String>,
}

#[derive(Clone, Debug, Default)]
pub struct CallResult {
    pub text: String,
    /// The text as data, or else as a string.
    pub value: Value,
    /// The agent's framework says so, or the call ended the agent's run.
    pub is_error: bool,
    /// The start of the text, without secrets.
    pub shown: String,
    /// The arranged records of which it holds a marker that no call supplied.
    pub revealed: BTreeSet<String>,
}

/// A change that would meet `expect: [{ changes: record }]`, with its table as the `effect`.
#[derive(Clone, Debug, PartialEq)]
pub struct Work {
    pub record: String,
    pub table: String,
    pub key: String,
    pub kind: ChangeKind,
    /// For an update.
    pub columns: Vec<String>,
}
