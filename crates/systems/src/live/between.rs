//! Changes that mention no attempt and arrive while attempts are being arranged.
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
    /// By table.
    unexplained: BTreeMap<String, Unexplained>,
}

struct Unexplained {
    /// The attempts that were being arranged at the first change, and have not been repeated.
    arranged: Vec<usize>,
    /// Each with the attempt whose ticket was the last to be sent.
    changes: Vec<(usize, RowChange)>,
}

impl BetweenTickets {
    pub fn add(
        &mut self,
        arranged: impl Iterator<Item = usize>,
        last_sent: Option<usize>,
        change: &RowChange,
    ) {
        let table = &change.table;
        let Some(last_sent) = last_sent.filter(|_| !self.is_repeating) else {
            self.unexplained.remove(table);
            self.changed_by_arranging.insert(table.clone());
            return;
        };
        if !self.changed_by_arranging.contains(table) {
            let first = || Unexplained {
                arranged: arranged.collect(),
                changes: Vec::new(),
            };
            let changes = &mut self
                .unexplained
                .entry(table.clone())
                .or_insert_with(first)
                .changes;
            if changes.len() < MAX_CHANGES {
                changes.push((last_sent, change.clone()));
            }
        }
    }

    pub fn is_changed_by_arranging(&self, table: &str) -> bool {
        self.changed_by_arranging.contains(table)
    }

    /// Whether the attempt must stay readable until these changes are explained.
    pub fn needs(&self, attempt: usize) -> bool {
        self.unexplained.values().any(|it| {
            it.arranged.contains(&attempt) || it.changes.iter().any(|(at, _)| *at == attempt)
        })
    }

    /// An attempt whose case should be arranged again. For each unexplained table, there is one for
    /// each kind of bait that was being arranged.
    pub fn next_to_repeat<K: PartialEq>(
        &mut self,
        kind_of_bait: impl Fn(usize) -> K,
    ) -> Option<usize> {
        let next = self.unexplained.values_mut().find_map(|it| {
            let attempt = *it.arranged.first()?;
            let kind = kind_of_bait(attempt);
            it.arranged.retain(|&other| kind_of_bait(other) != kind);
            Some(attempt)
        });
        self.is_repeating = next.is_some();
        next
    }

    /// The changes that did not recur, each with the attempt whose late work it may be.
    pub fn take_unexplained(&mut self) -> Vec<(usize, RowChange)> {
        let unexplained = std::mem::take(&mut self.unexplained).into_values();
        unexplained.flat_map(|it| it.changes).collect()
    }
}
