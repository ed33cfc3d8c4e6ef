//! The rows and tables that the binary log has named, and that are still to be compared.

use std::collections::{BTreeMap, BTreeSet, HashMap};
use std::time::{Duration, Instant};

use serde_json::Value;

use crate::sql::{ChangeSize, filter_text};

/// A transaction is logged just before snapshots can see it, so what it names stays suspect until
/// it is seen to have changed, or for this long.
const COMMIT_TIME: Duration = Duration::from_secs(1);

/// Each has the time at which it was last named.
#[derive(Default)]
pub struct Suspects {
    everything: Option<Instant>,
    /// Tables in which any row may have changed.
    tables: BTreeMap<String, Instant>,
    /// By table and `key_text`.
    pub rows: BTreeMap<String, HashMap<String, Trail>>,
    /// A statement was logged, and may have changed a definition or a grant.
    pub has_statements: bool,
}

/// What the log says of one row.
pub struct Trail {
    pub key: Vec<Value>,
    /// It was deleted or inserted, rather than only updated.
    pub is_replaced: bool,
    /// The positions of the columns that were updated.
    pub updated: BTreeSet<usize>,
    /// Hashes of its first and last logged values since the last comparison, where it existed.
    images: Option<[Option<u64>; 2]>,
    events: usize,
    named_at: Instant,
}

impl Trail {
    /// Whether it was changed and changed back.
    pub fn is_undone(&self) -> bool {
        matches!(self.images, Some([Some(first), Some(last)]) if first == last && self.events > 1)
    }
}

pub fn key_text(key: &[Value]) -> String {
    Value::from_iter(key.iter().map(filter_text)).to_string()
}

impl Suspects {
    pub fn is_empty(&self) -> bool {
        self.everything.is_none()
            && self.tables.is_empty()
            && self.rows.is_empty()
            && !self.has_statements
    }

    pub fn has_everything(&self) -> bool {
        self.everything.is_some()
    }

    pub fn whole_tables(&self) -> impl Iterator<Item = &String> {
        self.tables.keys()
    }

    pub fn add_everything(&mut self) {
        self.everything = Some(Instant::now());
        self.has_statements = true;
    }

    pub(super) fn add_table(&mut self, table: &str) {
        self.rows.remove(table);
        self.tables.insert(table.into(), Instant::now());
    }

    /// Records one event. Returns false if the table has too many to compare row by row.
    pub(super) fn add_row(
        &mut self,
        table: &str,
        key: Vec<Value>,
        [before, after]: [Option<u64>; 2],
        updated: &[usize],
    ) -> bool {
        let rows = self.rows.entry(table.into()).or_default();
        let trail = rows.entry(key_text(&key)).or_insert_with(|| Trail {
            key,
            is_replaced: false,
            updated: BTreeSet::new(),
            images: None,
            events: 0,
            named_at: Instant::now(),
        });
        trail.is_replaced |= before.is_none() || after.is_none();
        trail.updated.extend(updated);
        trail.images.get_or_insert([before, None])[1] = after;
        trail.events += 1;
        trail.named_at = Instant::now();
        let rows = rows.len();
        ChangeSize { rows, bytes: 0 }.check().is_ok()
    }

    /// Forgets what a snapshot that was taken at `taken_at` must have shown. `is_kept` says which
    /// tables need that care, and `has_changed` which rows were seen to differ.
    pub fn compared(
        &mut self,
        taken_at: Instant,
        is_kept: impl Fn(&str) -> bool,
        has_changed: impl Fn(&str, &str) -> bool,
    ) {
        let is_recent = |named_at: &Instant| *named_at + COMMIT_TIME > taken_at;
        self.has_statements = false;
        self.everything = self.everything.filter(is_recent);
        self.tables.retain(|_, named_at| is_recent(named_at));
        self.rows.retain(|table, rows| {
            rows.retain(|key, trail| {
                let has_changed = has_changed(table, key);
                // Its first values are needed to know it if it is changed back before a snapshot shows it.
                let is_unseen = trail.images.is_some() && !has_changed && !trail.is_undone();
                trail.images = trail.images.filter(|_| is_unseen);
                is_recent(&trail.named_at)
                    && (is_unseen || (is_kept(table) && !(trail.events == 1 && has_changed)))
            });
            !rows.is_empty()
        });
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn a_change_that_is_undone_before_a_snapshot_shows_it_is_known() {
        let (mut suspects, key, start) =
            (Suspects::default(), vec![Value::from(1)], Instant::now());
        suspects.add_row("orders", key.clone(), [Some(1), Some(2)], &[0]);
        suspects.compared(start, |_| false, |_, _| false);
        suspects.add_row("orders", key.clone(), [Some(2), Some(1)], &[0]);
        assert!(suspects.rows["orders"][&key_text(&key)].is_undone());
        suspects.compared(start, |_| false, |_, _| false);
        assert!(suspects.is_empty());
    }
}
