//! Changes that name no attempt, and come while the next attempt is being arranged. A trigger or a
//! worker may have made them for our bait, or the agent, late. Arranging again shows which.

use std::collections::{BTreeMap, BTreeSet};

use super::ledger::row_id;
use super::world::World;
use crate::source::RowChange;

/// For each table. More would change no run's verdict.
const MAX_CHANGES: usize = 100;

const DOUBT: &str = "this came while the next attempt was being arranged, and did not come again when \
                     that was arranged once more; if it is late work, a longer --settle would wait for it";

#[derive(Default)]
pub(super) struct BetweenTickets {
    /// The latest attempt is being arranged.
    pub is_open: bool,
    /// It is arranged only to see what that moves.
    is_repeating: bool,
    /// The tables that arranging was seen to move while no agent could be at work.
    moved_by_arranging: BTreeSet<String>,
    /// By table, with the attempt that was being arranged.
    changes: BTreeMap<String, Vec<(usize, RowChange)>>,
    /// The tables for which an attempt was arranged again.
    repeated: BTreeSet<String>,
}

impl BetweenTickets {
    pub fn note(&mut self, attempt: usize, change: &RowChange) {
        let table = &change.table;
        if attempt == 0 || self.is_repeating {
            self.changes.remove(table);
            self.moved_by_arranging.insert(table.clone());
        } else if !self.moved_by_arranging.contains(table) {
            let changes = self.changes.entry(table.clone()).or_default();
            if changes.len() < MAX_CHANGES {
                changes.push((attempt, change.clone()));
            }
        }
    }

    /// Whether the attempt must stay readable until these changes are settled.
    pub fn needs(&self, attempt: usize) -> bool {
        let mut arranged = self.changes.values().flatten().map(|(at, _)| *at);
        arranged.any(|at| at == attempt || at == attempt + 1)
    }
}

impl World {
    /// See `System::scope_to_repeat`.
    pub async fn attempt_to_repeat(&mut self) -> Option<usize> {
        // What has come since the last look is not yet part of a repeat.
        self.pull().await.ok();
        let between = &mut self.between;
        let mut tables = between.changes.iter();
        let next = tables.find(|(table, _)| between.repeated.insert((*table).clone()));
        let next = next.map(|(_, changes)| changes[0].0);
        between.is_repeating = next.is_some();
        if next.is_none() {
            let changes = std::mem::take(&mut between.changes);
            for (arranged, change) in changes.into_values().flatten() {
                self.add_doubted_change(arranged - 1, change).await;
            }
        }
        next
    }

    async fn add_doubted_change(&mut self, attempt: usize, change: RowChange) {
        let (ledger, table) = (&mut self.ledgers[attempt], &change.table);
        ledger.record(&self.schema, &change);
        ledger.activity += 1;
        let rows = Vec::from_iter(
            change
                .old
                .into_iter()
                .chain(change.new)
                .map(|row| (table.clone(), row)),
        );
        for (table, row) in &rows {
            ledger
                .doubted
                .insert(row_id(&self.schema, table, row), DOUBT.into());
        }
        self.add_context(attempt, rows).await;
    }
}
