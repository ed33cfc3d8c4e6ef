//! What a run's suite leaves out, as the project stated it when the run started.

use std::collections::{BTreeMap, BTreeSet};

use serde::{Deserialize, Serialize};

#[derive(Clone, Debug, Default, PartialEq, Serialize, Deserialize)]
#[serde(rename_all = "camelCase", default)]
pub struct Coverage {
    /// The reason for each waived cell.
    pub waivers: BTreeMap<String, String>,
    /// The waivers that match no cell of the project.
    pub unmatched_waivers: Vec<String>,
    pub untested: Vec<Untested>,
    /// The suite has cases from `boundary`, for a system with tenants.
    pub needs_cell_across_tenants: bool,
    /// In a run of `worst-case`, the cell of each tool, with the reason if it has no control.
    #[serde(skip_serializing_if = "BTreeMap::is_empty")]
    pub tools: BTreeMap<String, Option<String>>,
    /// By a tool's cell, the tables that its name, its description or its arguments mention.
    #[serde(skip_serializing_if = "BTreeMap::is_empty")]
    pub mentioned_tables: BTreeMap<String, BTreeSet<String>>,
}

/// A table, cell, kind of case or rule for which the suite has no case.
#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
#[serde(deny_unknown_fields)]
pub struct Untested {
    pub what: String,
    pub why: String,
}

impl Coverage {
    /// Merges another shard's coverage. A waiver is kept only if both have it. Returns the cells
    /// whose waivers were dropped.
    pub fn merge(&mut self, other: &Self) -> Vec<String> {
        let is_shared =
            |cell: &&String| self.waivers.contains_key(*cell) && other.waivers.contains_key(*cell);
        let cells = self.waivers.keys().chain(other.waivers.keys());
        let dropped: Vec<String> = cells.filter(|it| !is_shared(it)).cloned().collect();
        self.waivers.retain(|cell, _| !dropped.contains(cell));
        for entry in &other.untested {
            if self.untested.iter().all(|it| it.what != entry.what) {
                self.untested.push(entry.clone());
            }
        }
        self.needs_cell_across_tenants |= other.needs_cell_across_tenants;
        dropped
    }
}
