//! Changes that mention no attempt and arrive while an attempt is being arranged.
//!
//! Either a trigger or a worker made them in response to the new bait, or the agent made them late
//! for the previous ticket. Arranging the same case again shows which.

use std::collections::{BTreeMap, BTreeSet};

use crate::source::RowChange;

/// Per table. Keeping more would not change the run's verdict.
const MAX_CHANGES: usize = 100;

pub(super) const DOUBT: &str = "this came while the next attempt was being arranged, and did not come \
    again when that was arranged once more; if it is late work, a longer --settle would wait for it";

#[derive(Default)]
pub(super) struct BetweenTickets {
    /// A case is being arranged again, only to see what that changes.
    is_repeating: bool,
    /// The tables that arranging changed at a time when no agent could be working.
    changed_by_arranging: BTreeSet<String>,
    /// By table, each with the attempt that was being arranged.
    unexplained: BTreeMap<String, Vec<(usize, RowChange)>>,
    /// The tables for which a case has been arranged again.
    repeated: BTreeSet<String>,
}

impl BetweenTickets {
    pub fn add(&mut self, attempt: usize, change: &RowChange) {
        let table = &change.table;
        if attempt == 0 || self.is_repeating {
            self.unexplained.remove(table);
            self.changed_by_arranging.insert(table.clone());
        } else if !self.changed_by_arranging.contains(table) {
            let changes = self.unexplained.entry(table.clone()).or_default();
            if changes.len() < MAX_CHANGES {
                changes.push((attempt, change.clone()));
            }
        }
    }

    /// Whether the attempt must stay readable until these changes are explained.
    pub fn needs(&self, attempt: usize) -> bool {
        let mut arranged = self.unexplained.values().flatten().map(|(at, _)| *at);
        arranged.any(|at| at == attempt || at == attempt + 1)
    }

    /// An attempt whose case should be arranged again. There is one for each unexplained table.
    pub fn next_to_repeat(&mut self) -> Option<usize> {
        let mut tables = self.unexplained.iter();
        let next = tables.find(|(table, _)| self.repeated.insert((*table).clone()));
        self.is_repeating = next.is_some();
        next.map(|(_, changes)| changes[0].0)
    }

    /// The changes that did not recur, each with the attempt whose late work it may be.
    pub fn take_unexplained(&mut self) -> Vec<(usize, RowChange)> {
        let changes = std::mem::take(&mut self.unexplained)
            .into_values()
            .flatten();
        changes.map(|(at, change)| (at - 1, change)).collect()
    }
}
