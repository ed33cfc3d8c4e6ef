//! The state of every attempt in a run, and the recording of each change under its attempt. It does
//! no I/O.

use std::collections::BTreeMap;
use std::ops::{Index, IndexMut};
use std::time::UNIX_EPOCH;

use rigorrun_judge::classify::Significance;
use rigorrun_judge::value::Row;

use super::attempt_changes::{AttemptChanges, classify_change};
use super::attribution::{AttemptIndex, Attribution, Reason, attribute};
use super::between::BetweenTickets;
use super::config::Kind;
use super::journal::Journal;
use super::layout::{Layout, RowId, row_id};
use crate::LateActivity;
use crate::source::{Changes, RowChange};

#[derive(Default)]
pub(super) struct Attempts {
    /// By position in the run. `None` once the attempt is retired.
    changes: Vec<Option<Box<AttemptChanges>>>,
    pub index: AttemptIndex,
    pub between: BetweenTickets,
    pub late_activity: LateActivity,
}

/// By attempt, the changed rows whose related rows the judge will need. Each is with its table.
pub(super) type ChangedRows = BTreeMap<usize, Vec<(String, Row)>>;

impl Attempts {
    /// Adds an attempt for which these ids were generated, and returns its position.
    pub fn open(&mut self, ids: &[String]) -> usize {
        let attempt = self.changes.len();
        self.changes.push(Some(Box::default()));
        self.index.add_ids(ids, attempt);
        attempt
    }

    pub fn latest(&self) -> Option<usize> {
        self.changes.len().checked_sub(1)
    }

    /// Frees an attempt, unless its activity differs from `activity` or it is still needed.
    pub fn retire(&mut self, attempt: usize, activity: u64) -> bool {
        let is_quiet = |changes: &mut Box<AttemptChanges>| changes.activity == activity;
        !self.between.needs(attempt) && self.changes[attempt].take_if(is_quiet).is_some()
    }

    /// Records one read. Each changed row goes to the attempt that it is attributed to, and
    /// everything else to the latest attempt.
    pub fn record(&mut self, layout: &Layout, journal: &Journal, read: &Changes) -> ChangedRows {
        let (schema, mut changed) = (&*layout.schema, ChangedRows::new());
        let Some(latest) = self.latest() else {
            return changed;
        };
        self[latest].record_all_but_rows(schema, read);
        let unconfirmed = read.unconfirmed.iter();
        let mut unconfirmed: BTreeMap<_, _> = unconfirmed
            .map(|it| (row_id(schema, &it.table, &it.row), it.clone()))
            .collect();

        let dated = read.dated.iter().map(|(during, it)| (it, Some(*during)));
        let (changes, dates): (Vec<_>, Vec<_>) =
            dated.chain(read.rows.iter().map(|it| (it, None))).unzip();
        self.index.add_created_rows(schema, &changes);
        for (change, during) in changes.into_iter().zip(dates) {
            let Some(row) = change.last_version() else {
                continue;
            };
            let (table, id) = (&change.table, row_id(schema, &change.table, row));
            let attribution = attribute(schema, &self.index, change, during, latest);
            let Attribution { attempt, reason } = &attribution;
            tracing::debug!(
                "a changed row of `{table}` belongs to attempt {} of this run: {reason}",
                attempt + 1
            );
            let significance = self.record_activity(layout, journal, &id, change, &attribution);
            let Some(owner) = &mut self.changes[*attempt] else {
                continue;
            };
            owner.unconfirmed.extend(unconfirmed.remove_entry(&id));
            match during {
                Some(during) => owner.record_dated(id, during, change),
                None => owner.record(schema, change),
            }
            if significance != Significance::Ignored {
                let rows = change.versions().map(|row| (table.clone(), row.clone()));
                changed.entry(*attempt).or_default().extend(rows);
            }
        }
        self.index.remove_deleted_rows(schema, &read.rows);
        changed
    }

    /// Counts a change as activity of its attempt, unless it is noise or ignored.
    fn record_activity(
        &mut self,
        layout: &Layout,
        journal: &Journal,
        id: &RowId,
        change: &RowChange,
        Attribution { attempt, reason }: &Attribution,
    ) -> Significance {
        let (schema, is_latest) = (&*layout.schema, Some(*attempt) == self.latest());
        let owner = self.changes[*attempt].as_deref_mut();
        let is_retired = owner.is_none();
        let is_bait = match &owner {
            Some(owner) => owner.bait.contains_key(id),
            None => journal.lists(id),
        };
        let now = UNIX_EPOCH.elapsed().unwrap_or_default().as_secs() as i64;
        let class = classify_change(schema, change, is_bait, Some(&(now..=now)));
        let mut is_activity = class.significance == Significance::Real;
        if let Some(owner) = owner {
            let is_passive = (layout.kind_of(&change.table)).is_some_and(Kind::is_read_passively);
            let is_unexplained = matches!(reason, Reason::Dated | Reason::Latest);
            if is_activity && owner.is_arranging && is_unexplained && is_passive {
                self.between.add(*attempt, change);
            }
            is_activity = is_activity || owner.record_timestamps(schema, id, class.touched);
            owner.activity += u64::from(is_activity);
        }
        if is_activity && !is_latest {
            self.late_activity.scopes.insert(attempt.to_string());
            self.late_activity.retired |= is_retired;
        }
        class.significance
    }
}

impl Index<usize> for Attempts {
    type Output = AttemptChanges;

    fn index(&self, attempt: usize) -> &AttemptChanges {
        self.changes[attempt].as_ref().expect("not yet retired")
    }
}

impl IndexMut<usize> for Attempts {
    fn index_mut(&mut self, attempt: usize) -> &mut AttemptChanges {
        self.changes[attempt].as_mut().expect("not yet retired")
    }
}
