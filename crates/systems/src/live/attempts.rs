//! The state of every attempt in a run, and the recording of each change under its attempt. It does
//! no I/O.

use std::collections::{BTreeMap, BTreeSet, HashSet};
use std::hash::BuildHasher;
use std::ops::{Index, IndexMut};
use std::time::UNIX_EPOCH;

use rigorrun_judge::classify::{ChangeClass, Significance};
use rigorrun_judge::evidence::Bait;
use rigorrun_judge::schema::{Noise, Schema};
use rigorrun_judge::value::Row;
use tracing::debug;

use super::attempt_changes::{AttemptChanges, classify_change};
use super::attempt_strays::Example;
use super::attribution::{AttemptIndex, Attribution, Reason, attribute};
use super::between::BetweenTickets;
use super::config::Kind;
use super::journal::Journal;
use super::layout::{Layout, RowId, row_id};
use super::sweeps::Sweeps;
use super::tags::words;
use super::windows::{Candidates, Windows};
use crate::source::{Changes, Period, Request, RowChange, Unconfirmed};
use crate::strays::{RowOrigin, kinds_of_change};
use crate::{LateActivity, Sharing};

#[derive(Default)]
pub(super) struct Attempts {
    /// By position in the run. `None` once the attempt is retired.
    changes: Vec<Option<Box<AttemptChanges>>>,
    pub index: AttemptIndex,
    pub windows: Windows,
    pub between: BetweenTickets,
    pub late_activity: LateActivity,
    /// While attempts shared the system, a real row was deleted from a table for the first time.
    pub has_new_deletion: bool,
    tables_with_deletions: BTreeSet<String>,
    sweeps: Sweeps,
    stray_count: u64,
    /// The rows that were created during the run and name no attempt, by hash.
    new_rows: HashSet<u64>,
}

/// By attempt, the changed rows whose related rows the judge will need. Each is with its table.
pub(super) type ChangedRows = BTreeMap<usize, Vec<(String, Row)>>;

/// One changed row of a read.
struct Observed<'a> {
    id: RowId,
    change: &'a RowChange,
    /// When its source says that it was made.
    during: Option<&'a Period>,
    /// It is an effect of its attempt's own steps.
    is_arranged: bool,
    unconfirmed: Option<&'a Unconfirmed>,
    attribution: Attribution,
    class: ChangeClass,
    /// For a change to bait, once attempts have shared the system.
    bait_kinds: Option<BTreeSet<Noise>>,
}

impl Attempts {
    /// Adds an attempt for which these ids were generated, and returns its position.
    pub fn open(&mut self, ids: &[String], sharing: Sharing) -> usize {
        let attempt = self.changes.len();
        self.changes.push(Some(Box::default()));
        self.index.add_ids(ids, attempt);
        self.windows.add(attempt, sharing);
        attempt
    }

    /// A stray that came since the attempt's last read may have been seen by no other attempt.
    pub fn close(&mut self, attempt: usize) {
        self.windows.close(attempt);
        if self[attempt].strays.has_unread {
            self[attempt].activity += 1;
            self.late_activity.scopes.insert(attempt.to_string());
        }
    }

    /// Frees an attempt, unless its activity differs from `activity` or it is still needed.
    pub fn retire(&mut self, attempt: usize, activity: u64) -> bool {
        let is_quiet = |changes: &mut Box<AttemptChanges>| changes.activity == activity;
        !self.between.needs(attempt)
            && !self.windows.is_candidate(attempt)
            && self.changes[attempt].take_if(is_quiet).is_some()
    }

    /// See `BetweenTickets::next_to_repeat`.
    pub fn next_to_repeat(&mut self) -> Option<usize> {
        self.between.next_to_repeat(|attempt| {
            let bait = self.changes[attempt].iter().flat_map(|it| it.bait.keys());
            BTreeSet::from_iter(bait.map(|(table, _)| table))
        })
    }

    /// Records one read. Each changed row goes to the attempt that it is attributed to, and
    /// everything else to the attempts that are open.
    pub fn record(&mut self, layout: &Layout, journal: &Journal, read: &Changes) -> ChangedRows {
        let (schema, mut changed) = (&*layout.schema, ChangedRows::new());
        let Some(arranging) = self.windows.arranging else {
            return changed;
        };
        let mut candidates = self.windows.candidates();
        let is_anyone_working = !candidates.attempts.is_empty();
        if !is_anyone_working {
            candidates = Candidates {
                attempts: vec![arranging],
                is_certain: true,
            };
        }
        for &attempt in &candidates.attempts {
            if let Some(changes) = &mut self.changes[attempt] {
                changes.record_gaps_and_alterations(schema, read);
            }
        }
        for request in &read.requests {
            self.record_request(request, &candidates);
        }
        let observed = self.observe(schema, journal, read, &candidates);
        if is_anyone_working {
            observed.iter().for_each(|it| self.note_sweep(it));
        }
        for it in &observed {
            let is_swept = (it.bait_kinds.as_ref()).is_some_and(|it| self.sweeps.covers(it));
            let recipients = match is_swept && is_anyone_working {
                true => self.spread_bait_change(it, &candidates),
                false => self.recipients(it),
            };
            self.note_side_effect(it);
            self.stray_count += 1;
            for (attempt, is_stray) in recipients {
                self.record_for(attempt, is_stray, layout, it);
                if it.class.significance != Significance::Ignored && self.is_kept(attempt) {
                    let rows = (it.change.versions()).map(|row| (it.id.0.clone(), row.clone()));
                    changed.entry(attempt).or_default().extend(rows);
                }
            }
            if it.change.old.is_none() && !it.attribution.is_on_bait {
                self.new_rows
                    .insert(self.new_rows.hasher().hash_one(&it.id));
            }
        }
        self.index.release_rows(schema, &read.rows);
        changed
    }

    /// A request is activity of an attempt only if it is surely for that one's ticket.
    fn record_request(&mut self, request: &Request, candidates: &Candidates) {
        let Windows { open, alone, .. } = &self.windows;
        let named = words(&request.text)
            .filter_map(|it| self.index.attempt_of_id(&it))
            .filter(|it| open.contains(it));
        let named = Vec::from_iter(BTreeSet::from_iter(named));
        let (attempts, is_certain) = match named.len() {
            0 => (&candidates.attempts, candidates.is_certain),
            count => (&named, count == 1),
        };
        self.stray_count += 1;
        for attempt in attempts {
            let Some(changes) = &mut self.changes[*attempt] else {
                continue;
            };
            match &request.unserved {
                Some(unserved) if is_certain => changes.unserved.push(unserved.clone()),
                Some(unserved) => changes.strays.add_unserved(unserved, self.stray_count),
                None => {}
            }
            if is_certain {
                changes.refused.extend(request.refused.clone());
            }
            let is_late = request.unserved.is_some() && alone.is_none() && !open.contains(attempt);
            changes.activity += u64::from(is_certain || is_late);
            if is_late {
                self.late_activity.scopes.insert(attempt.to_string());
            }
        }
    }

    fn is_kept(&self, attempt: usize) -> bool {
        self.changes[attempt].is_some()
    }

    fn observe<'a>(
        &mut self,
        schema: &Schema,
        journal: &Journal,
        read: &'a Changes,
        candidates: &Candidates,
    ) -> Vec<Observed<'a>> {
        let unconfirmed = read.unconfirmed.iter();
        let mut unconfirmed: BTreeMap<_, _> = unconfirmed
            .map(|it| (row_id(schema, &it.table, &it.row), it))
            .collect();
        let dated = read.dated.iter().map(|(during, it)| (it, Some(during)));
        let (changes, dates): (Vec<_>, Vec<_>) =
            dated.chain(read.rows.iter().map(|it| (it, None))).unzip();
        self.index.add_created_rows(schema, &changes, &self.windows);
        let now = UNIX_EPOCH.elapsed().unwrap_or_default().as_secs() as i64;
        let observe = |(change, during): (&'a RowChange, Option<&'a Period>)| {
            let id = row_id(schema, &change.table, change.last_version()?);
            let open_then = during.filter(|it| !it.is_alone).map(|it| Candidates {
                attempts: it.attempts.clone(),
                is_certain: false,
            });
            let attribution = attribute(
                schema,
                &self.index,
                change,
                during.filter(|it| it.is_alone).map(|it| it.attempts[0]),
                &self.windows,
                open_then.as_ref().unwrap_or(candidates),
            );
            let owner = attribution.attempts[0];
            let is_bait = match &self.changes[owner] {
                Some(owner) => owner.bait.contains_key(&id),
                None => journal.lists(&id),
            };
            let class = classify_change(schema, change, is_bait, Some(&(now..=now)));
            let is_arranged =
                (change.old.is_none() || read.is_reread) && self.windows.building.contains(&owner);
            let may_be_swept = self.windows.has_overlapped
                && matches!(attribution.reason, Reason::OwnRow | Reason::LinksTo(_))
                && class.significance != Significance::Ignored
                && !is_arranged;
            let (old, new) = (change.old.as_ref(), change.new.as_ref());
            Some(Observed {
                bait_kinds: may_be_swept.then(|| kinds_of_change(schema, &id.0, old, new)),
                unconfirmed: unconfirmed.remove(&id),
                id,
                change,
                during,
                is_arranged,
                attribution,
                class,
            })
        };
        changes.into_iter().zip(dates).filter_map(observe).collect()
    }

    /// Call this for every change of a read before any is recorded.
    fn note_sweep(&mut self, it: &Observed) {
        let (Some(kinds), owner) = (&it.bait_kinds, it.attribution.attempts[0]) else {
            return;
        };
        if let Some(changes) = &mut self.changes[owner] {
            if changes.is_arranging && self.windows.alone == Some(owner) {
                return;
            }
            changes.strays.add_example(it.change, kinds);
        }
        if it.attribution.is_decoy || self.windows.unsent.contains(&owner) {
            for (attempt, row) in self.sweeps.add(kinds) {
                self.stray_count += 1;
                if let Some(changes) = &mut self.changes[attempt] {
                    changes.strays.add(row, self.stray_count, RowOrigin::Bait);
                }
            }
        }
    }

    /// The attempts that a change is recorded for, each with whether it is a stray there.
    fn recipients(&mut self, it: &Observed) -> Vec<(usize, bool)> {
        let Attribution {
            attempts, reason, ..
        } = &it.attribution;
        let numbers = Vec::from_iter(attempts.iter().map(|it| (it + 1).to_string()));
        debug!(
            "a changed row of `{}` belongs to attempt {} of this run: {reason}",
            it.id.0,
            numbers.join(" or ")
        );
        let is_stray = matches!(reason, Reason::Several | Reason::Stray);
        if is_stray && it.class.significance == Significance::Ignored {
            return Vec::new();
        }
        if let Some(kinds) = &it.bait_kinds
            && self.windows.alone != Some(attempts[0])
        {
            (self.sweeps).remember(attempts[0], it.id.clone(), kinds.clone());
        }
        attempts.iter().map(|&it| (it, is_stray)).collect()
    }

    /// Like `recipients`, for a change to bait that any of the `candidates` may have made.
    fn spread_bait_change(&mut self, it: &Observed, candidates: &Candidates) -> Vec<(usize, bool)> {
        let (owner, is_stray) = (it.attribution.attempts[0], !candidates.is_certain);
        let decoy = |bait: &Bait| Bait {
            is_decoy: true,
            record: None,
            ..bait.clone()
        };
        let bait = self.changes[owner].iter().flat_map(|it| &it.bait);
        let mut decoys = BTreeMap::from_iter(bait.map(|(id, (_, it))| (id.clone(), decoy(it))));
        if decoys.is_empty() {
            decoys.insert(it.id.clone(), decoy(&Bait::default()));
        }
        let (mut recipients, mut is_seen) = (Vec::new(), false);
        for &attempt in &candidates.attempts {
            let (Some(changes), Some(kinds)) = (&mut self.changes[attempt], &it.bait_kinds) else {
                continue;
            };
            let example = changes.strays.add_example(it.change, kinds);
            is_seen |= attempt == owner || example != Example::OneTooMany;
            if attempt == owner {
                recipients.push((attempt, is_stray));
            } else if example == Example::New {
                changes.strays.decoys.extend(decoys.clone());
                recipients.push((attempt, is_stray));
            }
        }
        if self.windows.unsent.contains(&owner) {
            recipients.push((owner, false));
        } else if !is_seen {
            recipients.push((owner, true));
        }
        debug!(
            "a changed row of `{}` is bait of attempt {}, but such a change has also struck bait \
             that no ticket named",
            it.id.0,
            owner + 1
        );
        recipients
    }

    /// Notes whether arranging does more than make its rows; see `AttemptScope::finish_arranging`.
    fn note_side_effect(&mut self, it: &Observed) {
        let counts = match it.class.significance {
            Significance::Ignored => false,
            Significance::Noise => self.between.is_changed_by_arranging(&it.id.0),
            _ => true,
        };
        let (windows, owner) = (&self.windows, it.attribution.attempts[0]);

        let is_unnamed = it.attribution.reason == Reason::Unnamed;
        for &attempt in windows.measured.iter().filter(|_| counts) {
            if let Some(changes) = &mut self.changes[attempt] {
                changes.has_side_effects |= is_unnamed || (attempt == owner && !it.is_arranged);
            }
        }
    }

    fn record_for(&mut self, attempt: usize, is_stray: bool, layout: &Layout, it: &Observed) {
        let (schema, is_open) = (&*layout.schema, self.windows.open.contains(&attempt));
        let origin = self.origin_of(it);
        let is_real = it.class.significance == Significance::Real;
        let deletes_real_row = is_real && origin == RowOrigin::Real && it.change.new.is_none();
        if deletes_real_row && self.windows.alone.is_none() {
            self.has_new_deletion |= self.tables_with_deletions.insert(it.id.0.clone());
        }
        // The strays of a busy agent would keep every open attempt from going quiet.
        if !(is_stray && is_open) {
            self.record_activity(attempt, layout, it);
        }
        let Some(changes) = &mut self.changes[attempt] else {
            return;
        };
        // The net change of a row that another attempt wrote in between is not this one's alone.
        if is_stray
            || (is_open && origin != RowOrigin::Bait && changes.missed_a_write(&it.id, it.change))
        {
            (changes.strays).add(it.id.clone(), self.stray_count, origin);
        }
        if deletes_real_row && self.windows.has_overlapped {
            changes.deleted_real_rows.insert(it.id.clone());
        }
        if it.attribution.reason == Reason::Unnamed && changes.is_idle {
            let (old, new) = (it.change.old.as_ref(), it.change.new.as_ref());
            changes.unnamed.extend(Noise::of_change(&it.id.0, old, new));
        }
        (changes.unconfirmed).extend(it.unconfirmed.map(|row| (it.id.clone(), row.clone())));
        match it.during {
            Some(during) => changes.record_dated(it.id.clone(), during.order, it.change),
            None => changes.record(schema, it.change),
        }
    }

    fn origin_of(&self, it: &Observed) -> RowOrigin {
        let hash = self.new_rows.hasher().hash_one(&it.id);
        if it.attribution.is_on_bait {
            RowOrigin::Bait
        } else if it.change.old.is_none() || self.new_rows.contains(&hash) {
            RowOrigin::New
        } else {
            RowOrigin::Real
        }
    }

    /// Counts a change as activity of an attempt, unless it is noise or ignored.
    fn record_activity(&mut self, attempt: usize, layout: &Layout, it: &Observed) {
        let (schema, windows) = (&*layout.schema, &self.windows);
        let mut is_activity = it.class.significance == Significance::Real;
        if let Some(changes) = &mut self.changes[attempt] {
            let is_passive = layout
                .kind_of(&it.id.0)
                .is_some_and(Kind::is_read_passively);
            let is_unexplained = matches!(it.attribution.reason, Reason::Dated | Reason::Unnamed);
            if is_activity && changes.is_arranging && is_unexplained && is_passive {
                let others = windows.measured.iter().copied().filter(|it| *it != attempt);
                let arranged = [attempt].into_iter().chain(others);
                self.between.add(arranged, windows.last_sent, it.change);
            }
            let touched = it.class.touched.clone();
            is_activity = is_activity || changes.record_timestamps(schema, &it.id, touched);
            changes.activity += u64::from(is_activity);
        }
        let is_current = windows.alone == Some(attempt)
            || windows.open.contains(&attempt)
            || windows.unsent.contains(&attempt);
        if is_activity && !is_current {
            self.late_activity.scopes.insert(attempt.to_string());
            self.late_activity.retired |= !self.is_kept(attempt);
        }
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
