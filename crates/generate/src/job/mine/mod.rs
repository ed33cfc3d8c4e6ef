//! Policy: what held each time that the job was done, and is unlikely to have held by chance.

mod amounts;
mod chance;
mod needs;
mod pairs;
mod states;

use rigorrun_judge::value::lookup;
use rigorrun_judge::verdict::Kind;
use serde_json::Value;

use super::book::{Job, Presence, Rule, Source, Status, Term, Test};
use super::cast::Cast;
use super::history::{Shape, is_given, tuple};
use super::past::Past;
use super::say::grouped;
use super::scene::{Scene, Write, writes};
use crate::samples::is_uuid;

/// As many as a person will read.
const MAX_RULES: usize = 15;
const MAX_EXCEPTIONS_NAMED: usize = 5;
/// One chance in about 150, for a kind of pattern of which few are tried.
const NOTABLE: f64 = 5.0;
/// One in about 3,000, for a kind of which many are.
const STRIKING: f64 = 8.0;
/// For what only the demonstration shows.
const SEEN_ONCE: f64 = 2.0;

struct Miner<'a> {
    cast: &'a Cast<'a>,
    past: &'a Past<'a>,
    job: &'a Job,
    writes: Vec<Write<'a>>,
    fields: Vec<Field<'a>>,
}

/// A column of a row near the job, with what it held each time.
struct Field<'a> {
    member: usize,
    term: Term,
    table: &'a str,
    shape: Shape,
    /// The table to which it links.
    target: Option<&'a str>,
    /// Where the job takes it from, if the job writes it.
    source: Option<&'a Source>,
    steps: usize,
    values: Vec<Option<&'a Value>>,
}

/// How a pattern fared: the times that it applied, and those of them in which it did not hold.
#[derive(Default)]
struct Tally {
    tried: usize,
    broken: Vec<usize>,
}

impl Tally {
    /// `None` is a time to which the pattern does not apply.
    fn of(outcomes: impl Iterator<Item = Option<bool>>) -> Self {
        let mut tally = Self::default();
        for (time, holds) in outcomes.enumerate() {
            tally.tried += usize::from(holds.is_some());
            tally.broken.extend((holds == Some(false)).then_some(time));
        }
        tally
    }

    /// Real history has a few exceptions to every rule.
    fn holds(&self) -> bool {
        self.tried >= 5 && self.broken.len() * 25 <= self.tried
    }

    /// `share` is how often it would be broken by chance.
    fn surprise(&self, share: f64) -> f64 {
        match self.holds() {
            true => chance::surprise(self.tried, self.broken.len(), share),
            false => 0.0,
        }
    }
}

pub(super) fn rules(cast: &Cast, past: &Past, job: &Job) -> Vec<Rule> {
    let mut miner = Miner {
        cast,
        past,
        job,
        writes: writes(job),
        fields: Vec::new(),
    };
    miner.fields = (0..cast.members.len())
        .flat_map(|at| miner.fields_of(at))
        .collect();
    let mut rules = [
        miner.starting_states(),
        miner.states(),
        miner.needs(),
        miner.logs(),
        miner.pairs(),
        miner.once(),
        miner.bounds(),
        miner.balances(),
    ]
    .concat();
    // The demonstration is the one thing known to be right.
    let shown = Scene::as_taught(job);
    rules.retain(|rule| !shown.breaks(&rule.test));
    rules.sort_by_key(|rule| u32::MAX - rule.surprise);
    rules.truncate(MAX_RULES);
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
        once_seen(test, "the order that --calls gave")
    }));
    rules
}

fn once_seen(test: Test, evidence: &str) -> Rule {
    Rule {
        surprise: SEEN_ONCE as u32,
        is_seen_once: true,
        ..Rule::new(Status::Inferred, test, evidence.into())
    }
}

impl<'a> Miner<'a> {
    fn source(&self, member: usize, column: &str) -> Option<&'a Source> {
        let write = self
            .writes
            .iter()
            .find(|it| it.part.name == self.job.rows[member].name)?;
        write.source(column)
    }

    fn fields_of(&self, at: usize) -> Vec<Field<'a>> {
        let (member, history) = (&self.cast.members[at], self.cast.history);
        let Some(bound) = self.past.bound[at].as_ref().filter(|it| it.steps <= 2) else {
            return Vec::new();
        };
        let field = |(column, old): (&'a String, &'a Value)| {
            let source = self.source(at, column);
            let is_updated = source.is_some() && member.kind() == Some(Kind::Updated);
            // History holds today's value, which says nothing of the value at the time.
            let is_overwritten = is_given(old)
                && !(at == self.cast.anchor
                    && matches!(source, Some(Source::Input(_) | Source::From(_))));
            (!(is_updated && is_overwritten)).then(|| Field {
                member: at,
                term: Term {
                    is_new: is_updated,
                    ..Term::of(&self.job.rows[at].name, column)
                },
                table: member.table,
                shape: history.shape(member.table, column),
                target: history
                    .link_at(member.table, column)
                    .map(|it| it.target.as_str()),
                source,
                steps: bound.steps,
                values: self.past.values(at, column),
            })
        };
        member.row.iter().filter_map(field).collect()
    }

    /// Whether the job is about this row: it changes it, or an input names it.
    fn is_central(&self, member: usize) -> bool {
        !self.cast.is_log(member)
            && (self.cast.members[member].change.is_some() || self.cast.is_named(member))
    }

    fn is_existing(&self, member: usize) -> bool {
        self.cast.members[member].is == Presence::Existing
    }

    /// How many different rows played a part. Ten refunds by one clerk say one thing about clerks.
    fn distinct(&self, member: usize) -> usize {
        let rows = self.past.bound[member]
            .iter()
            .flat_map(|it| &it.rows)
            .flatten();
        rows.map(|row| std::ptr::from_ref(*row))
            .collect::<std::collections::HashSet<_>>()
            .len()
    }

    fn rule(&self, test: Test, tally: &Tally, surprise: f64, remark: &str) -> Rule {
        let table = self.cast.members[self.cast.anchor].table;
        let held = grouped(tally.tried - tally.broken.len());
        let evidence = format!(
            "held for {held} of {} {table}{remark}",
            grouped(tally.tried)
        );
        let key = &self.cast.history.catalog[table].key;
        let rows = self.past.bound[self.cast.anchor]
            .iter()
            .flat_map(|it| &it.rows);
        let rows: Vec<_> = rows.collect();
        // Any other key might be somebody's name.
        let is_opaque = |it: &Value| it.is_number() || it.as_str().is_some_and(is_uuid);
        let name = |&time: &usize| {
            let row = rows[time]
                .filter(|row| key.iter().all(|it| lookup(row, it).is_some_and(is_opaque)))?;
            Some(format!("{table} {}", tuple(row, key)?))
        };
        Rule {
            exceptions: tally
                .broken
                .iter()
                .filter_map(name)
                .take(MAX_EXCEPTIONS_NAMED)
                .collect(),
            surprise: surprise.round() as u32,
            ..Rule::new(Status::Inferred, test, evidence)
        }
    }
}
