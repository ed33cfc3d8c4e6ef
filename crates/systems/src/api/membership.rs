//! Whether a row that left a table's lists was deleted, and whether one that entered is new.

use std::time::{Duration, Instant};

use rigorrun_judge::value::{Row, changed_paths};

use super::caller::Caller;
use super::list::List;
use super::lookup::{Lookup, RowStatus};
use super::paging::COMMON_PAGE_SIZES;
use crate::held::texts;
use crate::lists::filters;
use crate::source::{Changes, RowChange, Unconfirmed};

/// Per read. Of the rows that stay out of the lists, the latest `MAX_UNLISTED` are tracked.
const MAX_LOOKUPS: usize = 50;
const MAX_UNLISTED: usize = 20;
const COMPLETE_ADVICE: &str =
    "if it lists every row in every state, add `complete: true` to the read";

#[derive(Default)]
pub(super) struct Membership {
    /// `None` until there is a row to try them on.
    lookups: Option<Vec<Lookup>>,
    /// Rows that left the lists and still exist.
    pub unlisted: Vec<Row>,
    /// An unchanged row dropped out of the list when another entered it.
    pub is_capped: bool,
    last_read: Option<Instant>,
}

/// A table's rows at two consecutive reads.
pub(super) struct Transition<'a> {
    pub table: &'a str,
    pub key: &'a [String],
    pub lists: &'a [List],
    pub old: &'a [Row],
    pub new: &'a [Row],
}

impl Membership {
    /// Returns whether a row was fetched, which may have changed it.
    pub async fn learn_lookups(
        &mut self,
        caller: &dyn Caller,
        lists: &[List],
        key: &[String],
    ) -> bool {
        self.last_read.get_or_insert_with(Instant::now);
        if self.lookups.is_some() || lists.iter().any(|it| it.samples.is_empty()) {
            return false;
        }
        let mut lookups = Vec::new();
        for list in lists.iter().filter(|it| !it.read.complete) {
            lookups.extend(Lookup::find(caller, &list.read, key, &list.samples).await);
        }
        // A row may be from any of the lists, and another list's call would not find it.
        if lookups.len() < lists.len() {
            lookups.clear();
        }
        !self.lookups.insert(lookups).is_empty()
    }

    pub fn has_lookups(&self) -> bool {
        self.lookups.as_ref().is_some_and(|it| !it.is_empty())
    }

    async fn status(&self, caller: &dyn Caller, row: &Row, key: &[String]) -> RowStatus {
        let lookups = self.lookups.as_deref().unwrap_or_default();
        let mut status = if lookups.is_empty() {
            RowStatus::Unknown
        } else {
            RowStatus::Deleted
        };
        for lookup in lookups {
            match lookup.status(caller, row, key).await {
                RowStatus::Deleted => {}
                RowStatus::Unknown => status = RowStatus::Unknown,
                found => return found,
            }
        }
        status
    }

    /// Turns the raw differences between two reads into changes. A row that seems created or
    /// deleted may only have been updated.
    pub async fn resolve(
        &mut self,
        caller: &dyn Caller,
        transition: Transition<'_>,
        differences: Vec<RowChange>,
    ) -> Changes {
        let previous_read = self.last_read.replace(Instant::now());
        let elapsed = previous_read.map(|it| it.elapsed());
        let mut changes = Changes::default();
        let (mut left, mut entered) = (Vec::new(), Vec::new());
        for change in differences {
            match change {
                RowChange {
                    old: Some(old),
                    new: None,
                    ..
                } => left.push(old),
                RowChange {
                    old: None,
                    new: Some(new),
                    ..
                } => entered.push(new),
                updated => changes.rows.push(updated),
            }
        }
        let filter = transition.filter();
        let may_be_capped = filter.is_none() && !entered.is_empty();
        let mut out = Resolved {
            sign: filter.or(transition.sign_of_a_cap(&left, &entered)),
            transition,
            changes,
        };
        for row in &entered {
            self.resolve_entered(row, elapsed, &mut out);
        }
        self.resolve_absent(caller, &left, may_be_capped, &mut out)
            .await;
        out.changes.rows.sort_by_key(|change| change.old.is_none());
        out.changes
    }

    fn resolve_entered(&mut self, row: &Row, elapsed: Option<Duration>, out: &mut Resolved) {
        let key = out.transition.key;
        let position = (self.unlisted.iter()).position(|it| texts(it, key) == texts(row, key));
        match position.map(|at| self.unlisted.remove(at)) {
            Some(known) if changed_paths(&known, row).is_empty() => {}
            Some(known) => out.push(Some(&known), Some(row)),
            None => {
                let is_new = elapsed.is_some_and(|it| filters::says_it_is_new(row, it));
                let sign = out.sign.clone().filter(|_| !is_new);
                out.push_unverified(None, Some(row), sign);
            }
        }
    }

    /// Looks up the rows that have just left the lists, and those that left earlier.
    async fn resolve_absent(
        &mut self,
        caller: &dyn Caller,
        left: &[Row],
        may_be_capped: bool,
        out: &mut Resolved<'_>,
    ) {
        let unlisted = std::mem::take(&mut self.unlisted);
        for (at, row) in unlisted.iter().chain(left).enumerate() {
            let has_just_left = at >= unlisted.len();
            let status = match at < MAX_LOOKUPS {
                true => self.status(caller, row, out.transition.key).await,
                false => RowStatus::Unknown,
            };
            let mut unconfirmed = |how: &str| {
                out.push_unconfirmed(Some(row), None, &format!("its own call {how}"), true);
            };
            match status {
                RowStatus::Deleted => out.push(Some(row), None),
                RowStatus::Exists(now) if !changed_paths(row, &now).is_empty() => {
                    out.push(Some(row), Some(&now));
                    self.unlisted.push(now);
                }
                RowStatus::Exists(_) if has_just_left => {
                    self.is_capped |= may_be_capped;
                    unconfirmed("still finds it, unchanged");
                }
                RowStatus::Exists(now) => self.unlisted.push(now),
                RowStatus::Changed => {
                    unconfirmed("still finds it, but answers other columns than the list")
                }
                RowStatus::Unknown if has_just_left => {
                    out.push_unverified(Some(row), None, out.sign.clone())
                }
                RowStatus::Unknown => unconfirmed("failed"),
            }
        }
        let excess = self.unlisted.len().saturating_sub(MAX_UNLISTED);
        self.unlisted.drain(..excess);
    }
}

/// Collects a table's changes as they are resolved.
struct Resolved<'a> {
    transition: Transition<'a>,
    /// Evidence that the lists leave out some rows.
    sign: Option<String>,
    changes: Changes,
}

impl Resolved<'_> {
    fn push(&mut self, old: Option<&Row>, new: Option<&Row>) {
        self.changes.rows.push(RowChange {
            table: self.transition.table.into(),
            old: old.cloned(),
            new: new.cloned(),
        });
    }

    /// For a row that no lookup explains. The change is certain only if the lists are complete.
    fn push_unverified(&mut self, old: Option<&Row>, new: Option<&Row>, sign: Option<String>) {
        if sign.is_none() && self.transition.lists.iter().all(|it| it.read.complete) {
            return self.push(old, new);
        }
        let why = sign.as_deref().unwrap_or("the list may be filtered");
        self.push_unconfirmed(
            old,
            new,
            &format!("{why}; {COMPLETE_ADVICE}"),
            sign.is_some(),
        );
    }

    fn push_unconfirmed(
        &mut self,
        old: Option<&Row>,
        new: Option<&Row>,
        why: &str,
        is_partial: bool,
    ) {
        self.push(old, new);
        let Some(row) = old.or(new) else { return };
        let lists = self.transition.lists;
        let has_every_state = lists
            .iter()
            .all(|it| it.read.complete || it.states.is_whole);
        let states = row
            .keys()
            .filter(|it| has_every_state && filters::is_state(it));
        let did = if old.is_some() { "left" } else { "entered" };
        self.changes.unconfirmed.push(Unconfirmed {
            table: self.transition.table.into(),
            row: row.clone(),
            why: format!(
                "a row {did} {}, and may only have changed: {why}",
                lists[0].read.call
            ),
            is_partial,
            unfiltered: states.cloned().collect(),
        });
    }
}

impl Transition<'_> {
    fn filter(&self) -> Option<String> {
        let mut incomplete = self.lists.iter().filter(|it| !it.read.complete);
        incomplete.find_map(|it| it.states.filter.clone())
    }

    fn sign_of_a_cap(&self, left: &[Row], entered: &[Row]) -> Option<String> {
        let longest = self.old.len().max(self.new.len());
        let fell_off = self.old.starts_with(left) || self.old.ends_with(left);
        let is_likely = COMMON_PAGE_SIZES.contains(&(longest as u64))
            || (fell_off && entered.len() >= left.len() && longest >= filters::MIN_CAP);
        let is_end_unproven = self
            .lists
            .iter()
            .any(|it| it.is_end_unproven && !it.read.complete);
        (is_end_unproven && is_likely && !left.is_empty() && !entered.is_empty())
            .then(|| "rows left as others came, so it may show only some".into())
    }
}
