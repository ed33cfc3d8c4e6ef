//! Tells the job's own rows from the application's bookkeeping, by what each holds. A table's name
//! only breaks ties.

use std::cmp::Reverse;
use std::collections::BTreeSet;

use rigorrun_judge::verdict::ChangeKind;
use serde_json::Value;

use super::{RelatedRows, Written, shared_words};
use crate::job::history::ColumnClass;
use crate::job::rules::Presence;
use crate::job::times;
use crate::job::value::{has_words, number, same_value, scale};
use crate::names::Name;

impl RelatedRows<'_> {
    /// Chooses the main row, and marks the new rows that carry nothing from the ticket.
    pub(super) fn assign_roles(&mut self) {
        let changed = 0..self.demo.changes.len();
        let mut carries = Vec::from_iter(changed.clone().map(|at| self.carries_content(at)));
        if let Some(at) = self.only_relation(&carries) {
            carries[at] = true;
        }
        for at in changed.clone() {
            let parents = self.members[at].links.values().map(|(parent, _)| *parent);
            for parent in Vec::from_iter(parents.filter(|_| carries[at])) {
                if self.members[parent].is == Presence::Created {
                    carries[parent] = true;
                }
            }
        }
        let main_row = changed
            .clone()
            .rev()
            .max_by_key(|&at| self.rank(at, carries[at]));
        self.main_row = main_row.unwrap_or_default();
        for at in changed {
            let (own, main) = (&self.members[at], &self.members[self.main_row]);
            let mut types = main
                .row
                .iter()
                .filter(|(it, _)| Name::of(it).ends_in("type"));
            let is_like_main = own.table == main.table
                && types.all(|(column, it)| own.row.get(column) == Some(it));
            self.members[at].is_log = self.members[at].is == Presence::Created
                && (self.is_mail(at) || !(carries[at] || is_like_main))
                && at != self.main_row;
        }
    }

    fn rank(&self, at: usize, carries: bool) -> impl Ord {
        let member = &self.members[at];
        let is_created = member.is == Presence::Created;
        let is_input = |value| self.demo.inputs.values().any(|it| same_value(it, value));
        let is_subject = !is_created && self.is_named(at) && !self.only_counts(at);
        let mut parents = member
            .links
            .values()
            .map(|(parent, _)| &self.members[*parent]);
        (
            (!self.is_mail(at), carries, is_subject),
            !(is_created && self.history.seems_a_log(member.table)),
            is_created,
            !parents.any(|it| it.is == Presence::Created),
            member.kind() != Some(ChangeKind::Deleted),
            member.row.values().filter(|it| is_input(it)).count() + self.named_parents(at).len(),
            Reverse(member.row.len()),
        )
    }

    fn named_parents(&self, at: usize) -> BTreeSet<usize> {
        let parents = self.members[at]
            .final_links()
            .map(|(_, (parent, _))| *parent);
        parents.filter(|&it| self.is_named(it)).collect()
    }

    /// Whether a new row holds an input, a time other than the present, or another row's amount.
    fn carries_content(&self, at: usize) -> bool {
        let member = &self.members[at];
        let is_content = |it: &Written| match it.class {
            _ if member.links.contains_key(&it.column) => false,
            ColumnClass::Time if times::seconds(it.value).is_some() && !self.is_now(it.value) => {
                let ahead = times::seconds(it.value).unwrap_or_default() - self.done_at;
                ahead > times::MAX_ZONE || it.is_planned() || self.holds_input(it)
            }
            ColumnClass::Number if self.is_copied_amount(it) => true,
            _ => self.holds_input(it),
        };
        member.is == Presence::Created
            && !self.is_mail(at)
            && !self.history.is_declared_log(member.table)
            && (self.written_in(at).iter().any(is_content) || self.is_asked_for(member.table))
    }

    /// Whether the instruction speaks of such a row, as "refund it and open a shipment" does.
    fn is_asked_for(&self, table: &str) -> bool {
        let words = Name::of(&self.demo.instruction).singular();
        let mut others = self.members.iter().filter(|it| it.is != Presence::Created);
        let noun = Name::of_table(table);
        let rows = self.members.iter().filter(|it| it.table == table);
        words.0.iter().any(|it| it == noun.last())
            && rows.count() == 1
            && !others.any(|it| Name::of_table(it.table).last() == noun.last())
    }

    fn is_copied_amount(&self, written: &Written) -> bool {
        let size = written.number().unwrap_or_default().abs();
        self.existing_cells().any(|(at, column, value)| {
            number(value).is_some_and(|it| it.abs() == size)
                && self.history.class(self.members[at].table, column) == ColumnClass::Number
                && (size > 100.0 || (size > 2.0 && shared_words(column, &written.column) > 0))
        })
    }

    /// A text that a named row was given is only repeated by a new row, as by a log of renames.
    fn holds_input(&self, written: &Written) -> bool {
        let all = self.written();
        let holds = |(name, given): (&String, &Value)| {
            if let Some(stored) = written.number() {
                let is_plain = written.class == ColumnClass::Number && stored.abs() > 2.0;
                return scale(given, stored).is_some()
                    && (is_plain || shared_words(name, &written.column) > 0);
            }
            if let Some(day) = self
                .date_of_input(name)
                .filter(|it| self.time_on(*it).is_some())
            {
                let is_on_it = |time: i64| {
                    (time - day - times::DAY / 2).abs() <= times::DAY / 2 + times::MAX_ZONE
                };
                return written.class == ColumnClass::Time
                    && times::seconds(written.value).is_some_and(is_on_it);
            }
            let mut exact = all.iter().filter(|it| it.value == given).peekable();
            match (
                exact.peek().is_some(),
                written.value.as_str().zip(given.as_str()),
            ) {
                (true, _) => written.value == given && !exact.any(|it| it.old.is_some()),
                (false, Some((stored, given))) => has_words(stored, given),
                (false, None) => false,
            }
        };
        let inputs = self.demo.inputs.iter();
        inputs
            .filter(|(name, _)| !self.named.contains_key(*name))
            .any(holds)
    }

    /// The simplest new row that joins named rows, as a label to an issue, unless an update or a row
    /// with content joins them already.
    fn only_relation(&self, carries: &[bool]) -> Option<usize> {
        let is_created = |at: usize| self.members[at].is == Presence::Created;
        let joined = |at: usize| {
            let mut rows = self.named_parents(at);
            rows.extend(self.is_named(at).then_some(at));
            rows
        };
        let is_new = |at: &usize| {
            let mut holders = (0..carries.len()).filter(|&it| carries[it] || !is_created(it));
            is_created(*at)
                && !self.history.is_declared_log(self.members[*at].table)
                && joined(*at).len() >= 2
                && !holders.any(|it| joined(it).is_superset(&joined(*at)))
        };
        (0..carries.len())
            .filter(is_new)
            .min_by_key(|&at| self.members[at].row.len())
    }

    /// Whether an update only moved timestamps and counters, and perhaps figures that follow from
    /// those, by amounts that no input gives.
    pub fn only_counts(&self, at: usize) -> bool {
        let is_given = |size: f64| {
            let mut inputs = self.demo.inputs.iter();
            inputs
                .any(|(name, given)| !self.named.contains_key(name) && scale(given, size).is_some())
        };
        let is_stamp = |it: &Written| {
            !it.is_deliberate
                || (self.is_now(it.value) && it.old.and_then(times::seconds).is_some())
        };
        let step = |it: &Written| {
            let is_counter = it.class == ColumnClass::Number
                || self
                    .history
                    .is_scoped_number(self.members[at].table, &it.column);
            let size = (it.number()? - number(it.old?)?).abs();
            (is_counter && !is_given(size) && !is_given(it.number()?)).then_some(size)
        };
        let written = self.written_in(at);
        let steps = written.iter().filter(|it| !is_stamp(it)).map(step);
        self.members[at].kind() == Some(ChangeKind::Updated)
            && Option::<Vec<f64>>::from_iter(steps)
                .is_some_and(|all| all.is_empty() || all.iter().any(|it| *it <= 2.0))
    }

    /// For each member, whether links between existing rows lead to it from one that an input names.
    pub fn reached_from_ticket(&self) -> Vec<bool> {
        let mut reached = Vec::from_iter((0..self.members.len()).map(|at| self.is_named(at)));
        let existing = self.members.iter().enumerate();
        let existing = existing.filter(|(_, it)| it.is == Presence::Existing);
        let links = Vec::from_iter(
            existing.flat_map(|(at, it)| it.links.values().map(move |(to, _)| (at, *to))),
        );
        let leads = |reached: &[bool], (child, parent): (usize, usize)| match reached[child] {
            true => !reached[parent],
            false => {
                reached[parent] && !self.history.tenancy.is_tenants(self.members[parent].table)
            }
        };
        while let Some(&(child, parent)) = links.iter().find(|it| leads(&reached, **it)) {
            (reached[child], reached[parent]) = (true, true);
        }
        reached
    }
}
