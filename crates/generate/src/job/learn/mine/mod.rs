//! Mines policy rules: patterns that held in nearly every occurrence of the job, and are unlikely
//! to be coincidence.
//!
//! A rule's `surprise` is minus the natural logarithm of the probability of such a coincidence.

mod amounts;
mod chance;
mod conditions;
mod links;
mod once;
mod presence;
mod starting_states;
mod states;
mod windows;

use std::collections::HashSet;

use rigorrun_judge::value::lookup;
use rigorrun_judge::verdict::ChangeKind;
use serde_json::Value;

use super::occurrences::Occurrences;
use super::related::RelatedRows;
use crate::job::fixture::CaseFixture;
use crate::job::history::ColumnClass;
use crate::job::rules::describe::with_commas;
use crate::job::rules::{Job, Presence, Rule, Status, Term, Test, ValueSource, Write};
use crate::job::value::{is_filled, tuple};
use crate::samples::is_uuid;

/// More would not be reviewed.
const MAX_RULES: usize = 15;
const MAX_EXCEPTIONS_NAMED: usize = 5;
/// A probability of about 1 in 150, for kinds of pattern with few candidates.
const SIGNIFICANT: f64 = 5.0;
/// About 1 in 3,000, for kinds of pattern with many candidates.
const HIGHLY_SIGNIFICANT: f64 = 8.0;
/// The surprise given to a pattern that only the demonstration shows.
const SEEN_ONCE: f64 = 2.0;

struct Miner<'a> {
    related: &'a RelatedRows<'a>,
    occurrences: &'a Occurrences<'a>,
    job: &'a Job,
    writes: Vec<Write<'a>>,
    fields: Vec<Field<'a>>,
}

/// A column of a related row, with its value in each occurrence.
struct Field<'a> {
    member: usize,
    term: Term,
    table: &'a str,
    class: ColumnClass,
    /// The table to which it links.
    target: Option<&'a str>,
    /// Where the job takes it from, if the job writes it.
    source: Option<&'a ValueSource>,
    distance: usize,
    values: Vec<Option<&'a Value>>,
}

/// The number of occurrences to which a pattern applies, and the positions of those that violate
/// it.
#[derive(Default)]
struct Tally {
    total: usize,
    violations: Vec<usize>,
}

impl Tally {
    /// `None` is an occurrence to which the pattern does not apply.
    fn of(outcomes: impl Iterator<Item = Option<bool>>) -> Self {
        let mut tally = Self::default();
        for (occurrence, holds) in outcomes.enumerate() {
            tally.total += usize::from(holds.is_some());
            tally
                .violations
                .extend((holds == Some(false)).then_some(occurrence));
        }
        tally
    }

    /// Up to 4% of violations are tolerated, since real data has exceptions to every rule.
    fn holds(&self) -> bool {
        self.total >= 5 && self.violations.len() * 25 <= self.total
    }

    /// `share` is the rate at which it would be violated by chance.
    fn surprise(&self, share: f64) -> f64 {
        match self.holds() {
            true => chance::surprise(self.total, self.violations.len(), share),
            false => 0.0,
        }
    }
}

pub(super) fn rules(related: &RelatedRows, occurrences: &Occurrences, job: &Job) -> Vec<Rule> {
    let mut miner = Miner {
        related,
        occurrences,
        job,
        writes: job.writes(),
        fields: Vec::new(),
    };
    miner.fields = (0..related.members.len())
        .flat_map(|at| miner.fields_of(at))
        .collect();
    let mut rules = [
        miner.starting_states(),
        miner.states(),
        miner.presence_rules(),
        miner.link_rules(),
        miner.once(),
        miner.limit_rules(),
        miner.balance_rules(),
        miner.window_rules(),
        miner.overlap_rules(),
    ]
    .concat();
    // The demonstration is known to be correct, so a rule that it breaks is wrong.
    let fixture = CaseFixture::as_taught(job);
    rules.retain(|rule| !fixture.breaks(&rule.test));
    rules.sort_by_key(|rule| u32::MAX - rule.surprise);
    rules.truncate(MAX_RULES);
    rules.extend(miner.logs());
    let mut calls: Vec<&String> = Vec::new();
    for call in &job.calls {
        if !calls.contains(&call) {
            calls.push(call);
        }
    }
    rules.extend(calls.windows(2).map(|pair| {
        let test = Test::Order {
            first: pair[0].clone(),
            then: pair[1].clone(),
        };
        seen_once(test, "the order in which the tools were called")
    }));
    rules
}

fn seen_once(test: Test, evidence: &str) -> Rule {
    Rule {
        surprise: SEEN_ONCE as u32,
        is_seen_once: true,
        ..Rule::new(Status::Inferred, test, evidence.into())
    }
}

impl<'a> Miner<'a> {
    fn source(&self, member: usize, column: &str) -> Option<&'a ValueSource> {
        let write = self
            .writes
            .iter()
            .find(|it| it.template.name == self.job.rows[member].name)?;
        write.source(column)
    }

    fn fields_of(&self, at: usize) -> Vec<Field<'a>> {
        let (member, history) = (&self.related.members[at], self.related.history);
        let Some(matched) = self.occurrences.matched[at]
            .as_ref()
            .filter(|it| it.distance <= 2)
        else {
            return Vec::new();
        };
        let field = |(column, old): (&'a String, &'a Value)| {
            let source = self.source(at, column);
            let is_updated = source.is_some() && member.kind() == Some(ChangeKind::Updated);
            // History holds today's value, which says nothing of the value at the time.
            let is_overwritten = is_filled(column, old)
                && !(at == self.related.main_row && source.is_some_and(ValueSource::is_supplied));
            (!(is_updated && is_overwritten)).then(|| Field {
                member: at,
                term: Term {
                    is_new: is_updated,
                    ..Term::of(&self.job.rows[at].name, column)
                },
                table: member.table,
                class: history.class(member.table, column),
                target: history
                    .link_at(member.table, column)
                    .map(|it| it.target.as_str()),
                source,
                distance: matched.distance,
                values: self.occurrences.values(at, column),
            })
        };
        // One of several children says nothing about the others, except that there is one.
        let tells = |(column, _): &(&String, &Value)| {
            !(member.is_child && matched.surplus > 0.1)
                || matched.via_columns.first() == Some(column)
        };
        member.row.iter().filter(tells).filter_map(field).collect()
    }

    /// Whether the job is about this row: it changes it, or an input names it.
    fn is_central(&self, member: usize) -> bool {
        !self.related.is_log(member)
            && (self.related.members[member].change.is_some() || self.related.is_named(member))
    }

    fn is_existing(&self, member: usize) -> bool {
        self.related.members[member].is == Presence::Existing
    }

    /// How many different rows stood for this member. Ten refunds by one clerk are only one
    /// observation about clerks.
    fn distinct(&self, member: usize) -> usize {
        let rows = self.occurrences.matched[member]
            .iter()
            .flat_map(|it| &it.rows)
            .flatten();
        rows.map(|row| std::ptr::from_ref(*row))
            .collect::<HashSet<_>>()
            .len()
    }

    fn rule(&self, test: Test, tally: &Tally, surprise: f64, remark: &str) -> Rule {
        let table = self.related.members[self.related.main_row].table;
        let held = with_commas(tally.total - tally.violations.len());
        let evidence = format!(
            "held for {held} of {} {table}{remark}",
            with_commas(tally.total)
        );
        let key = &self.related.history.catalog[table].key;
        let rows = self.occurrences.matched[self.related.main_row]
            .iter()
            .flat_map(|it| &it.rows);
        let rows: Vec<_> = rows.collect();
        // Only numbers and UUIDs are quoted: any other key might be a person's name.
        let is_opaque = |it: &Value| it.is_number() || it.as_str().is_some_and(is_uuid);
        let name = |&occurrence: &usize| {
            let row = rows[occurrence]
                .filter(|row| key.iter().all(|it| lookup(row, it).is_some_and(is_opaque)))?;
            Some(format!("{table} {}", tuple(row, key)?))
        };
        Rule {
            exceptions: tally
                .violations
                .iter()
                .filter_map(name)
                .take(MAX_EXCEPTIONS_NAMED)
                .collect(),
            surprise: surprise.round() as u32,
            ..Rule::new(Status::Inferred, test, evidence)
        }
    }
}
