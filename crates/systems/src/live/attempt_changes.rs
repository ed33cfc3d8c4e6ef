//! One attempt's part of a large system: the rows that changed, and those needed to judge them.

use std::collections::{BTreeMap, BTreeSet, HashSet};

use rigorrun_judge::classify::{ChangeClass, ChangedRow, Period, Significance, classify};
use rigorrun_judge::evidence::Bait;
use rigorrun_judge::evidence::{Reverted, Snapshot, Table, UnconfirmedRow, Unserved};
use rigorrun_judge::markers::Marker;
use rigorrun_judge::schema::{Noise, Schema};
use rigorrun_judge::value::{Row, lookup};
use rigorrun_judge::verdict::Refusal;

use super::attempt_strays::AttemptStrays;
use super::attribution::RowRef;
use super::layout::{RowId, row_id};
use super::references::Ambiguous;
use crate::source::{Changes, PeriodOrder, RowChange, Unconfirmed};

pub(super) fn classify_change(
    schema: &Schema,
    change: &RowChange,
    is_bait: bool,
    period: Option<&Period>,
) -> ChangeClass {
    let change = ChangedRow {
        table: &change.table,
        old: change.old.as_ref(),
        new: change.new.as_ref(),
        is_bait,
    };
    classify(schema, &change, period)
}

/// Whether the strays that an attempt saw are shown as its changes.
#[derive(Clone, Copy, PartialEq)]
pub(super) enum View {
    Own,
    WithStrays,
}

#[derive(Default)]
pub(super) struct AttemptChanges {
    pub is_arranging: bool,
    /// Arranging changed more than the rows that it made.
    pub has_side_effects: bool,
    /// No ticket is open, and the kinds of change that name no attempt go into `unnamed`.
    pub is_idle: bool,
    pub unnamed: BTreeSet<Noise>,
    pub strays: AttemptStrays,
    pub deleted_real_rows: BTreeSet<RowId>,
    /// Counts the changes that are neither noise nor ignored.
    pub activity: u64,
    /// The rows that were arranged.
    pub bait: BTreeMap<RowId, (Row, Bait)>,
    pub ambiguous: Vec<Ambiguous>,
    /// The markers and the ids of its clones.
    pub markers: Vec<Marker>,
    pub ids: Vec<String>,

    /// Rows as they were before the attempt. An id has several only in a table without a key.
    context: BTreeMap<RowId, Vec<Row>>,
    /// What has already been looked up for `context`.
    pub looked_up: HashSet<RowRef>,
    /// The tables in which such a look-up failed, and why.
    pub failed_lookups: BTreeMap<String, String>,
    /// The tables that the case's expressions read, which are loaded in full.
    pub whole_tables: BTreeSet<String>,

    written: BTreeMap<RowId, RowHistory>,
    /// The timestamps that were set to the present, by row and path.
    timestamps: HashSet<(RowId, String)>,
    pub unconfirmed: BTreeMap<RowId, Unconfirmed>,
    /// Rows whose change may not be this attempt's, and why.
    doubted: BTreeMap<RowId, String>,
    /// The tables in which a change may have been missed, and why.
    gaps: BTreeMap<String, String>,
    pub unserved: Vec<Unserved>,
    pub refused: Vec<Refusal>,
    altered: Vec<String>,
}

/// What happened to the row with one id. In a table without a key, several equal rows share it.
#[derive(Default)]
struct RowHistory {
    before: Vec<Row>,
    after: Vec<Row>,
    /// The last version that was seen, even if it has since been deleted.
    last: Row,
    /// For dated changes, the periods whose reports gave `before` and `after`.
    dated: Option<(PeriodOrder, PeriodOrder)>,
    /// Each path that a read showed as changed, with the first version that showed it.
    changed_paths: BTreeMap<String, Row>,
    /// Whether any write was one that `ignore` does not cover.
    is_relevant: bool,
}

impl RowHistory {
    fn reverted(&self, table: &str) -> Option<Reverted> {
        let ([before], [after]) = (&self.before[..], &self.after[..]) else {
            return None;
        };
        let paths = self.changed_paths.keys();
        let paths = paths.filter(|path| lookup(before, path) == lookup(after, path));
        let paths = Vec::from_iter(paths.cloned());
        Some(Reverted {
            table: table.into(),
            row: after.clone(),
            seen: self.changed_paths[paths.first()?].clone(),
            paths,
        })
    }
}

impl AttemptChanges {
    pub fn add_bait(&mut self, id: RowId, row: &Row, bait: &Bait) {
        self.add_context(id.clone(), row.clone());
        self.bait.insert(id, (row.clone(), bait.clone()));
    }

    /// Each with its table.
    pub fn bait_rows(&self) -> Vec<(String, Row)> {
        let bait = self.bait.iter();
        bait.map(|((table, _), (row, _))| (table.clone(), row.clone()))
            .collect()
    }

    pub fn add_context(&mut self, id: RowId, row: Row) {
        if !self.written.contains_key(&id) {
            self.context.insert(id, vec![row]);
        }
    }

    pub fn set_whole_table(&mut self, schema: &Schema, table: &str, rows: Vec<Row>) {
        self.context.retain(|(of, _), _| of != table);
        for row in rows {
            let id = row_id(schema, table, &row);
            self.context.entry(id).or_default().push(row);
        }
    }

    pub fn record(&mut self, schema: &Schema, change: &RowChange) {
        let id_of = |row| row_id(schema, &change.table, row);
        let is_bait = (change.last_version()).is_some_and(|it| self.bait.contains_key(&id_of(it)));
        let class = classify_change(schema, change, is_bait, None);
        let is_relevant = class.significance != Significance::Ignored;
        if let Some(old) = &change.old {
            let history = self.written.entry(id_of(old)).or_default();
            if history.after.pop().is_none() {
                history.before.push(old.clone());
            }
            history.last = old.clone();
            history.is_relevant |= is_relevant;
        }
        let Some(new) = &change.new else { return };
        let (id, is_created) = (id_of(new), change.old.is_none());
        // Bait is added to the context before its source reports it as created.
        if is_created && is_bait {
            self.context.remove(&id);
        }
        let history = self.written.entry(id).or_default();
        // A direct read of a new row replaces what dated changes said about it.
        if is_created && history.dated.is_some() {
            *history = RowHistory::default();
        }
        for path in class.deliberate {
            (history.changed_paths.entry(path)).or_insert_with(|| new.clone());
        }
        history.after.push(new.clone());
        history.last = new.clone();
        history.is_relevant |= is_relevant;
    }

    /// Whether the row has changed since this attempt last saw it written.
    pub fn missed_a_write(&self, id: &RowId, change: &RowChange) -> bool {
        let last_seen = self.written.get(id).and_then(|it| it.after.last());
        last_seen.is_some_and(|it| Some(it) != change.old.as_ref())
    }

    /// Records a row's net change during one period, replacing any earlier report of it.
    pub fn record_dated(&mut self, id: RowId, during: PeriodOrder, change: &RowChange) {
        // The row may have been looked up as a parent before it was reported as created.
        self.context.remove(&id);
        let history = self.written.entry(id).or_default();
        history.is_relevant = true;
        let (first, last) = history.dated.unwrap_or((during, during));
        if during <= first {
            history.before = Vec::from_iter(change.old.clone());
        }
        if during >= last {
            history.after = Vec::from_iter(change.new.clone());
            history.last = change.last_version().cloned().unwrap_or_default();
        }
        history.dated = Some((first.min(during), last.max(during)));
    }

    /// Records a change that may not be this attempt's.
    pub fn record_doubted(&mut self, schema: &Schema, change: &RowChange, why: &str) {
        self.record(schema, change);
        self.activity += 1;
        for row in change.versions() {
            (self.doubted).insert(row_id(schema, &change.table, row), why.into());
        }
    }

    pub fn record_gaps_and_alterations(&mut self, schema: &Schema, read: &Changes) {
        // A new gap counts as activity, so that an attempt that has a verdict is judged again.
        let new_gaps = (read.gaps.keys())
            .filter(|table| !self.gaps.contains_key(*table) && !schema.ignores_all_of(table));
        self.activity += (read.altered.len() + new_gaps.count()) as u64;
        self.gaps.extend(read.gaps.clone());
        self.altered.extend_from_slice(&read.altered);
    }

    /// Returns whether one of these timestamps is set for the first time, and is not noise. That may
    /// be a decision, as with `credited_at`. Later writes do not count, or a worker that keeps
    /// updating the timestamp would keep the attempt from going quiet.
    pub fn record_timestamps(&mut self, schema: &Schema, id: &RowId, paths: Vec<String>) -> bool {
        let is_noise = |path: &String| {
            (schema.noise.iter()).any(|it| it.table == id.0 && it.path.as_ref() == Some(path))
        };
        let known = self.timestamps.len();
        let paths = paths.into_iter().filter(|path| !is_noise(path));
        self.timestamps.extend(paths.map(|path| (id.clone(), path)));
        self.timestamps.len() > known
    }

    pub fn created_rows(&self) -> impl Iterator<Item = (&RowId, &Row)> {
        (self.written.iter())
            .filter(|(_, history)| history.before.is_empty())
            .filter_map(|(id, history)| Some((id, history.after.last()?)))
    }

    /// The updates to tables that nobody owns. If arranging made one, a trigger is keeping a counter,
    /// and the agent's legitimate work will move that too.
    pub fn unowned_updates(&self, schema: &Schema) -> Vec<Noise> {
        let is_owned = |table| {
            schema.tenancy.is_tenants(table)
                || schema.tenancy.is_users(table)
                || schema.links_from(table).next().is_some()
        };
        let updates = self.written.iter().filter_map(|((table, _), it)| {
            Some((table.as_str(), it.before.first()?, it.after.last()?))
        });
        updates
            .filter(|(table, old, new)| old != new && !is_owned(*table))
            .flat_map(|(table, old, new)| Noise::of_change(table, Some(old), Some(new)))
            .collect()
    }

    /// Makes the present state the state before the attempt.
    pub fn begin(&mut self) {
        for (id, history) in std::mem::take(&mut self.written) {
            self.context.insert(id, history.after);
        }
        self.gaps.clear();
        self.unconfirmed.clear();
        self.unserved.clear();
        self.refused.clear();
        self.altered.clear();
        self.timestamps.clear();
        self.strays = AttemptStrays::default();
        self.deleted_real_rows.clear();
        self.activity = 0;
    }

    /// The states before and after. `hidden` has the tables that cannot be read in full, and why.
    pub fn snapshots(
        &self,
        schema: &Schema,
        hidden: &BTreeMap<String, String>,
        view: View,
    ) -> [Snapshot; 2] {
        let is_shown = |id: &RowId| view == View::WithStrays || !self.strays.rows.contains_key(id);
        let mut before = self.unchanged(schema, hidden);
        for (id, history) in self.written.iter().filter(|(id, _)| !is_shown(id)) {
            let is_deleted = history.after.is_empty();
            add_rows(
                &mut before,
                id,
                if is_deleted {
                    &history.before
                } else {
                    &history.after
                },
            );
        }
        let mut after = self.with_changes(before.clone(), is_shown);
        if view == View::WithStrays {
            after.unserved.extend_from_slice(&self.strays.unserved);
        }
        for (id, doubt) in &self.unconfirmed {
            let Some(history) = self.written.get(id).filter(|_| is_shown(id)) else {
                continue;
            };
            // The snapshot that lacks the row, because the list that it came from was partial.
            let incomplete = match (doubt.is_partial, &history.before[..], &history.after[..]) {
                (false, ..) => {
                    let (why, unfiltered) = (doubt.why.clone(), doubt.unfiltered.clone());
                    (after.unconfirmed).insert(id.clone(), UnconfirmedRow { why, unfiltered });
                    continue;
                }
                (_, [], [_, ..]) => &mut before,
                (_, [old], [new]) if old != new => continue,
                _ => {
                    (after.rewritten).retain(|(table, row)| row_id(schema, table, row) != *id);
                    &mut after
                }
            };
            let table = incomplete.tables.entry(id.0.clone()).or_default();
            table.gap.get_or_insert_with(|| doubt.why.clone());
        }
        for (id, history) in self.written.iter().filter(|(id, _)| is_shown(id)) {
            add_rows(&mut before, id, &history.before);
        }
        [before, after]
    }

    /// Only the state after.
    pub fn present(&self, schema: &Schema, hidden: &BTreeMap<String, String>) -> Snapshot {
        self.with_changes(self.unchanged(schema, hidden), |_| true)
    }

    fn unchanged(&self, schema: &Schema, hidden: &BTreeMap<String, String>) -> Snapshot {
        let empty = |name: &String| Table {
            rows: Vec::new(),
            gap: hidden.get(name).or(self.failed_lookups.get(name)).cloned(),
        };
        let (names, bait) = (schema.tables.keys(), self.bait.iter());
        let mut snapshot = Snapshot {
            tables: names.map(|name| (name.clone(), empty(name))).collect(),
            bait: (self.strays.decoys.clone().into_iter())
                .chain(bait.map(|(id, (_, bait))| (id.clone(), bait.clone())))
                .collect(),
            ..Snapshot::default()
        };
        for (id, rows) in &self.context {
            let changed = self.written.get(id).map_or(0, |it| it.before.len());
            add_rows(&mut snapshot, id, rows.get(changed..).unwrap_or_default());
        }
        snapshot
    }

    fn with_changes(&self, mut snapshot: Snapshot, is_shown: impl Fn(&RowId) -> bool) -> Snapshot {
        for (id, history) in self.written.iter().filter(|(id, _)| is_shown(id)) {
            add_rows(&mut snapshot, id, &history.after);
            if let Some(reverted) = history.reverted(&id.0) {
                snapshot.reverted.push(reverted);
            } else if history.before == history.after && history.is_relevant {
                snapshot
                    .rewritten
                    .push((id.0.clone(), history.last.clone()));
            }
        }
        for (table, why) in &self.gaps {
            snapshot.tables.entry(table.clone()).or_default().gap = Some(why.clone());
        }
        snapshot.unserved = self.unserved.clone();
        snapshot.refused = self.refused.clone();
        snapshot.altered = self.altered.clone();
        snapshot.doubted = self.doubted.clone();
        snapshot.deleted_real_rows = self.deleted_real_rows.clone();
        snapshot
    }
}

fn add_rows(snapshot: &mut Snapshot, (table, _): &RowId, rows: &[Row]) {
    if let Some(table) = snapshot.tables.get_mut(table) {
        table.rows.extend_from_slice(rows);
    }
}
