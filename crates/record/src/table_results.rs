//! The part of a run that another record keeps, to show the two side by side.

use std::collections::BTreeSet;

use serde::{Deserialize, Serialize};

use crate::CellState;

/// What one whole run says about tables.
#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
pub struct TableResults {
    pub run: String,
    pub started: String,
    #[serde(skip_serializing_if = "Option::is_none")]
    pub commit: Option<String>,
    pub cells: Vec<TableCell>,
}

/// A permission of a gate, or a tool.
#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
#[serde(rename_all = "camelCase")]
pub struct TableCell {
    pub cell: String,
    pub state: CellState,
    /// A permission is also about the table that its name starts with. A tool with none may reach any.
    #[serde(default, skip_serializing_if = "BTreeSet::is_empty")]
    pub tables: BTreeSet<String>,
    #[serde(skip_serializing_if = "Option::is_none")]
    pub scripted_calls: Option<usize>,
}
