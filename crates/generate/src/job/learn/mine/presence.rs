//! Mines what must be present or absent: a value, a link, a child row or a log entry.

use std::collections::HashSet;

use super::{Field, Miner, SIGNIFICANT, Tally, seen_once};
use crate::graph::unique_sets;
use crate::job::history::ColumnClass;
use crate::job::rules::{NOTHING_FROM_TICKET, Rule, Status, Test, ValueSource};
use crate::job::value::{is_filled, is_set, tuple};

const MESSAGES: [&str; 3] = ["mail", "notification", "outbox"];

impl Miner<'_> {
    /// For each new row that carries nothing from the ticket, whether the job has to leave it.
    pub(super) fn logs(&self) -> Vec<Rule> {
        let members = 0..self.related.members.len();
        members
            .filter(|&at| self.related.is_log(at) && !self.related.is_feed(at))
            .map(|at| self.logged(at))
            .collect()
    }

    fn logged(&self, at: usize) -> Rule {
        let (related, row) = (self.related, self.job.rows[at].name.clone());
        let (table, test) = (related.members[at].table, Test::Logged { row });
        let undecided = |evidence: &str| Rule {
            is_seen_once: false,
            ..seen_once(test.clone(), evidence)
        };
        if related.is_mail(at) {
            return match self
                .source(at, "recipient")
                .is_some_and(ValueSource::is_supplied)
            {
                true => Rule::new(
                    Status::Observed,
                    test,
                    "it was sent in the demonstration".into(),
                ),
                false => undecided("it went to nobody that the ticket leads to"),
            };
        }
        let matched = self.occurrences.matched[at].as_ref();
        let rows = matched.iter().flat_map(|it| &it.rows);
        let tally = Tally::of(rows.map(|it| Some(it.is_some())));

        // There is a message for each recipient, however many a record has.
        let is_message = MESSAGES.iter().any(|it| table.to_lowercase().contains(it));
        let is_one_each = matched.is_some_and(|it| it.surplus == 0.0 && !related.is_log(it.via))
            && !is_message
            && tally.violations.is_empty()
            && related
                .members
                .iter()
                .filter(|it| it.table == table)
                .count()
                == 1
            && !related.history.seems_a_log(table);
        match (tally.holds(), is_one_each) {
            (true, true) => Rule {
                status: Status::Observed,
                ..self.rule(test, &tally, tally.surprise(0.5), "")
            },
            (true, false) => self.rule(test, &tally, tally.surprise(0.5), ""),
            (false, true) => seen_once(test, NOTHING_FROM_TICKET),
            (false, false) => undecided("seen in the demonstration; it may be bookkeeping"),
        }
    }

    /// Whether the field is the link from a child row to one of the job's rows.
    fn is_child_link(&self, field: &Field) -> bool {
        self.related.members[field.member].is_child
            && (self.occurrences.matched[field.member].iter())
                .any(|it| it.via_columns.first() == Some(&field.term.column))
    }

    pub(super) fn presence_rules(&self) -> Vec<Rule> {
        let mut rules = Vec::new();
        for field in self.fields.iter().filter(|it| self.may_be_required(it)) {
            let is_flag = field.class == ColumnClass::Flag;
            let present = Vec::from_iter(
                field
                    .values
                    .iter()
                    .map(|it| it.is_some_and(|it| !is_flag || is_set(it))),
            );
            let always = Tally::of(present.iter().map(|&it| Some(it)));
            let never = Tally::of(present.iter().map(|&it| Some(!it)));
            let may_be_conditional = self.is_child_link(field)
                || is_flag
                || field.target.is_some()
                || field.class == ColumnClass::Private
                || field.source.is_some();
            match (always.holds(), never.holds()) {
                (false, false) if may_be_conditional => {
                    rules.extend(self.conditions(field, &present))
                }
                // A flag that never varies is mined as a state.
                (true, _) if !is_flag => rules.extend(self.always_present(field, &always)),
                (_, true) if !is_flag => rules.extend(self.never_present(field, &never)),
                _ => {}
            }
        }
        rules
    }

    fn may_be_required(&self, field: &Field) -> bool {
        let is_supplied = field.source.is_none_or(ValueSource::is_supplied);
        let can_be_missing =
            self.is_nullable(field) || field.class == ColumnClass::Flag || field.source.is_some();
        self.is_child_link(field)
            || (self.is_central(field.member) && is_supplied && can_be_missing)
    }

    fn is_nullable(&self, field: &Field) -> bool {
        self.related
            .history
            .is_nullable(field.table, &field.term.column)
    }

    /// Whether the job would be another without it: the link to the row that the ticket names first,
    /// a part of a unique key, or the column by which its occurrences were found.
    fn defines_the_job(&self, field: &Field) -> bool {
        let (related, column) = (self.related, &field.term.column);
        let first = related
            .demo
            .inputs
            .keys()
            .find_map(|it| related.named.get(it));
        let parent = related.members[field.member].links.get(column);
        let mut unique = unique_sets(&related.history.catalog[field.table]).flatten();
        parent
            .zip(first)
            .is_some_and(|(parent, first)| parent.0 == first.0)
            || (field.target.is_some() && unique.any(|it| it == column))
            || self
                .occurrences
                .independent_rows(field.member, column)
                .is_empty()
    }

    fn always_present(&self, field: &Field, tally: &Tally) -> Option<Rule> {
        let (surprise, needed) = match field.source {
            Some(_) if !self.is_nullable(field) || self.defines_the_job(field) => return None,
            Some(_) => (tally.surprise(0.1), 1.0),
            None => {
                let (share, weight) = self.base_rate(field);
                (tally.surprise(1.0 - share) * weight, SIGNIFICANT)
            }
        };
        let test = Test::Present {
            field: field.term.clone(),
            when: None,
        };
        (surprise >= needed).then(|| self.rule(test, tally, surprise, ""))
    }

    fn never_present(&self, field: &Field, tally: &Tally) -> Option<Rule> {
        // An empty column of the main row is probably filled in by a later step, and is no condition.
        if field.member == self.related.main_row && field.class != ColumnClass::Time {
            return None;
        }
        let (share, weight) = self.base_rate(field);
        let surprise = tally.surprise(share) * weight;
        let needed = if field.source.is_some() {
            1.0
        } else {
            SIGNIFICANT
        };
        let test = Test::Absent {
            field: field.term.clone(),
        };
        (surprise >= needed).then(|| self.rule(test, tally, surprise, ""))
    }

    /// The share of all rows that have it, and the weight of one occurrence as evidence.
    fn base_rate(&self, field: &Field) -> (f64, f64) {
        let is_of_child = self.is_child_link(field);
        let (history, column) = (self.related.history, &field.term.column);
        let owner = match &self.occurrences.matched[field.member] {
            Some(matched) if is_of_child => matched.via,
            _ => field.member,
        };
        let rows = history.rows(field.table).iter();
        let with_present = match is_of_child {
            true => rows
                .filter_map(|row| tuple(row, std::slice::from_ref(column)))
                .collect::<HashSet<_>>()
                .len(),
            false => rows
                .filter(|row| row.get(column).is_some_and(|it| is_filled(column, it)))
                .count(),
        };
        let all = history.rows(self.related.members[owner].table).len().max(1);
        (
            with_present as f64 / all as f64,
            self.distinct(owner) as f64 / self.occurrences.count.max(1) as f64,
        )
    }
}
