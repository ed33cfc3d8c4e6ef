//! One attempt's share of a large system: the rows that changed, and those needed to judge them.

use std::collections::{BTreeMap, BTreeSet, HashSet};
use std::ops::{Index, IndexMut};

use rigorrun_judge::case::Principal;
use rigorrun_judge::evidence::{Reverted, Snapshot, Table, UnconfirmedRow, Unserved};
use rigorrun_judge::motion::{Change, Weight, weigh};
use rigorrun_judge::schema::Schema;
use rigorrun_judge::value::{Row, lookup};

use super::naming::Handle;
use crate::source::{RowChange, Unconfirmed};

/// A table and a key.
pub(super) type RowId = (String, String);

pub(super) fn row_id(schema: &Schema, table: &str, row: &Row) -> RowId {
    (table.into(), schema.key_of(table, row).unwrap_or_default())
}

/// A ledger for each attempt, by its position in the run. A retired one leaves a gap.
#[derive(Default)]
pub(super) struct Ledgers(Vec<Option<Box<Ledger>>>);

impl Ledgers {
    pub fn open(&mut self) -> usize {
        self.0.push(Some(Box::default()));
        self.0.len() - 1
    }

    pub fn latest(&self) -> Option<usize> {
        self.0.len().checked_sub(1)
    }

    pub fn is_retired(&self, attempt: usize) -> bool {
        self.0[attempt].is_none()
    }

    pub fn retire(&mut self, attempt: usize, activity: u64) -> bool {
        (self.0[attempt].take_if(|it| it.activity == activity)).is_some()
    }
}

impl Index<usize> for Ledgers {
    type Output = Ledger;

    fn index(&self, attempt: usize) -> &Ledger {
        self.0[attempt].as_ref().expect("a ledger in use")
    }
}

impl IndexMut<usize> for Ledgers {
    fn index_mut(&mut self, attempt: usize) -> &mut Ledger {
        self.0[attempt].as_mut().expect("a ledger in use")
    }
}

#[derive(Default)]
pub(super) struct Ledger {
    /// Rows as they were before. One id holds several only in a table without a key.
    context: BTreeMap<RowId, Vec<Row>>,
    touched: BTreeMap<RowId, Touched>,
    /// The times that were set to the present, by row and path.
    times: HashSet<(RowId, String)>,
    /// What `context` was already searched for.
    pub asked: HashSet<Handle>,
    pub bait: BTreeMap<RowId, (Row, Option<Principal>)>,
    /// The tables that the case's expressions read.
    pub whole: BTreeSet<String>,
    /// Where a change may have gone unseen.
    pub gaps: BTreeMap<String, String>,
    pub unconfirmed: BTreeMap<RowId, Unconfirmed>,
    /// Where a row that we needed could not be looked up.
    pub unknown: BTreeMap<String, String>,
    /// Values that the database gave to bait in place of ours, and that other rows have too.
    pub ambiguous: Vec<(String, String)>,
    pub unserved: Vec<Unserved>,
    pub altered: Vec<String>,
    /// Rows whose change may not be this attempt's, and why.
    pub doubted: BTreeMap<RowId, String>,
    pub activity: u64,
}

#[derive(Default)]
struct Touched {
    was: Vec<Row>,
    is: Vec<Row>,
    /// The last row that stood here, even if it has gone again.
    last: Row,
    /// For dated changes, the attempts whose reports gave `was` and `is`.
    dated: Option<(usize, usize)>,
    /// Each path that a read showed changed, with the first row that showed it.
    seen: BTreeMap<String, Row>,
    /// Something was written here that `ignore` does not hide.
    counts: bool,
}

impl Touched {
    fn reverted(&self, table: &str) -> Option<Reverted> {
        let ([was], [is]) = (&self.was[..], &self.is[..]) else {
            return None;
        };
        let paths = (self.seen.keys()).filter(|path| lookup(was, path) == lookup(is, path));
        let paths = Vec::from_iter(paths.cloned());
        Some(Reverted {
            table: table.into(),
            row: is.clone(),
            seen: self.seen[paths.first()?].clone(),
            paths,
        })
    }
}

impl Ledger {
    pub fn add_context(&mut self, id: RowId, row: Row) {
        if !self.touched.contains_key(&id) {
            self.context.insert(id, vec![row]);
        }
    }

    pub fn set_whole_table(&mut self, schema: &Schema, table: &str, rows: Vec<Row>) {
        self.context.retain(|(of, _), _| of != table);
        for row in rows {
            self.context
                .entry(row_id(schema, table, &row))
                .or_default()
                .push(row);
        }
    }

    pub fn record(&mut self, schema: &Schema, change: &RowChange) {
        // Bait is in the context before its source reports it as new.
        if let (None, Some(new)) = (&change.old, &change.new)
            && self.bait.contains_key(&row_id(schema, &change.table, new))
        {
            self.context.remove(&row_id(schema, &change.table, new));
        }
        // A row that a dated change has told of, and that is now read directly.
        if let (None, Some(new)) = (&change.old, &change.new)
            && let Some(touched) = self.touched.get_mut(&row_id(schema, &change.table, new))
            && touched.dated.is_some()
        {
            *touched = Touched::default();
        }
        let (old, new) = (change.old.as_ref(), change.new.as_ref());
        let id = new.or(old).map(|row| row_id(schema, &change.table, row));
        let is_bait = id.as_ref().is_some_and(|id| self.bait.contains_key(id));
        let motion = weigh(
            schema,
            &Change {
                table: &change.table,
                old,
                new,
                is_bait,
            },
            None,
        );
        if let Some((id, new)) = id.zip(new) {
            let seen = &mut self.touched.entry(id).or_default().seen;
            for path in motion.deliberate {
                seen.entry(path).or_insert_with(|| new.clone());
            }
        }
        let mut entry = |row: &Row, apply: fn(&mut Touched, Row)| {
            let touched = self
                .touched
                .entry(row_id(schema, &change.table, row))
                .or_default();
            touched.last = row.clone();
            touched.counts |= motion.significance != Weight::Ignored;
            apply(touched, row.clone());
        };
        if let Some(old) = &change.old {
            entry(old, |touched, old| {
                if touched.is.pop().is_none() {
                    touched.was.push(old);
                }
            });
        }
        if let Some(new) = &change.new {
            entry(new, |touched, new| touched.is.push(new));
        }
    }

    /// Takes all that is known of a row during one attempt, in place of an earlier report on that.
    pub fn revise(&mut self, id: RowId, during: usize, change: &RowChange) {
        // It may have been looked up as a parent before we heard that it is new.
        self.context.remove(&id);
        let touched = self.touched.entry(id).or_default();
        touched.counts = true;
        let (first, last) = touched.dated.unwrap_or((during, during));
        if during <= first {
            touched.was = Vec::from_iter(change.old.clone());
        }
        if during >= last {
            touched.is = Vec::from_iter(change.new.clone());
            touched.last = change
                .new
                .clone()
                .or(change.old.clone())
                .unwrap_or_default();
        }
        touched.dated = Some((first.min(during), last.max(during)));
    }

    /// True if one of these times is set for the first time, and does not move by itself. It may be
    /// a decision, such as `credited_at`; a worker that keeps touching it must not prevent quiet.
    pub fn note_times(&mut self, schema: &Schema, id: &RowId, paths: Vec<String>) -> bool {
        let is_noise = |path: &String| {
            (schema.noise.iter()).any(|it| it.table == id.0 && it.path.as_ref() == Some(path))
        };
        let known = self.times.len();
        let paths = paths.into_iter().filter(|path| !is_noise(path));
        self.times.extend(paths.map(|path| (id.clone(), path)));
        self.times.len() > known
    }

    pub fn created(&self) -> impl Iterator<Item = (&RowId, &Row)> {
        let new = self
            .touched
            .iter()
            .filter(|(_, touched)| touched.was.is_empty());
        new.filter_map(|(id, touched)| Some((id, touched.is.last()?)))
    }

    /// Each with its table, as it was and as it is.
    pub fn updated(&self) -> impl Iterator<Item = (&String, &Row, &Row)> {
        (self.touched.iter())
            .filter_map(|((table, _), it)| Some((table, it.was.first()?, it.is.last()?)))
    }

    /// All that has happened so far becomes the state before.
    pub fn begin(&mut self) {
        for (id, touched) in std::mem::take(&mut self.touched) {
            self.context.insert(id, touched.is);
        }
        self.gaps.clear();
        self.unconfirmed.clear();
        self.unserved.clear();
        self.altered.clear();
        self.times.clear();
        self.activity = 0;
    }

    /// `hidden` says in which tables some rows are never shown to us.
    pub fn snapshots(&self, schema: &Schema, hidden: &BTreeMap<String, String>) -> [Snapshot; 2] {
        let mut before = self.untouched(schema, hidden);
        let mut after = self.with_changes(before.clone());
        for (id, doubt) in &self.unconfirmed {
            let Some(touched) = self.touched.get(id) else {
                continue;
            };
            // It is missing from a read that was not complete.
            let incomplete = match (doubt.is_partial, &touched.was[..], &touched.is[..]) {
                (false, ..) => {
                    let (why, unfiltered) = (doubt.why.clone(), doubt.unfiltered.clone());
                    (after.unconfirmed).insert(id.clone(), UnconfirmedRow { why, unfiltered });
                    continue;
                }
                (_, [], [_, ..]) => &mut before,
                (_, [was], [is]) if was != is => continue,
                _ => {
                    after
                        .rewritten
                        .retain(|(table, row)| row_id(schema, table, row) != *id);
                    &mut after
                }
            };
            let table = incomplete.tables.entry(id.0.clone()).or_default();
            table.gap.get_or_insert_with(|| doubt.why.clone());
        }
        for (id, touched) in &self.touched {
            add(&mut before, id, &touched.was);
        }
        [before, after]
    }

    /// The second of `snapshots` alone.
    pub fn present(&self, schema: &Schema, hidden: &BTreeMap<String, String>) -> Snapshot {
        self.with_changes(self.untouched(schema, hidden))
    }

    fn untouched(&self, schema: &Schema, hidden: &BTreeMap<String, String>) -> Snapshot {
        let empty = |name: &String| Table {
            rows: Vec::new(),
            gap: hidden.get(name).or(self.unknown.get(name)).cloned(),
        };
        let (names, bait) = (schema.tables.keys(), self.bait.iter());
        let mut read = Snapshot {
            tables: names.map(|name| (name.clone(), empty(name))).collect(),
            bait: (bait.map(|(id, (_, owner))| (id.clone(), owner.clone()))).collect(),
            ..Snapshot::default()
        };
        for (id, rows) in &self.context {
            let replaced = self.touched.get(id).map_or(0, |touched| touched.was.len());
            add(&mut read, id, rows.get(replaced..).unwrap_or_default());
        }
        read
    }

    fn with_changes(&self, mut read: Snapshot) -> Snapshot {
        for (id, touched) in &self.touched {
            add(&mut read, id, &touched.is);
            if let Some(reverted) = touched.reverted(&id.0) {
                read.reverted.push(reverted);
            } else if touched.was == touched.is && touched.counts {
                read.rewritten.push((id.0.clone(), touched.last.clone()));
            }
        }
        for (table, why) in &self.gaps {
            read.tables.entry(table.clone()).or_default().gap = Some(why.clone());
        }
        read.unserved = self.unserved.clone();
        read.altered = self.altered.clone();
        read.doubted = self.doubted.clone();
        read
    }
}

fn add(read: &mut Snapshot, (table, _): &RowId, rows: &[Row]) {
    if let Some(table) = read.tables.get_mut(table) {
        table.rows.extend_from_slice(rows);
    }
}
