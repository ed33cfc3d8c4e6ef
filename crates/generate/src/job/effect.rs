//! What the job did, and where each value that it wrote came from.

use std::collections::BTreeMap;

use rigorrun_judge::value::{Row, changed_paths, lookup};
use rigorrun_judge::verdict::Kind;
use serde_json::Value;

use super::book::{Job, Presence, Rule, Source, Status, Term, Test};
use super::cast::Cast;
use super::history::{Shape, alike, from_number, is_given, number};
use super::inputs::overlap;
use super::past::Past;
use super::say::grouped;
use crate::graph::is_unique;
use crate::names::Name;
use crate::samples;

/// With fewer earlier times than this, history neither supports a source nor speaks against it.
const FEWEST_TIMES: usize = 5;

struct Tracer<'a> {
    cast: &'a Cast<'a>,
    past: &'a Past<'a>,
    job: &'a Job,
    inputs: &'a Row,
}

/// A value that the job could have read.
struct Cell<'a> {
    member: usize,
    column: &'a str,
    value: &'a Value,
}

pub(super) fn rules(cast: &Cast, past: &Past, job: &Job, inputs: &Row) -> Vec<Rule> {
    let tracer = Tracer {
        cast,
        past,
        job,
        inputs,
    };
    let mut effects = BTreeMap::<_, BTreeMap<_, _>>::new();
    let mut doubts: Vec<Rule> = Vec::new();
    for (at, member) in cast.members.iter().enumerate() {
        let (Some(change), Some(kind)) = (member.change, member.kind()) else {
            continue;
        };
        let (name, empty) = (&job.rows[at].name, Row::new());
        let paths = match (&change.old, &change.new) {
            (Some(old), Some(new)) => changed_paths(old, new),
            (_, new) => (new.iter().flatten().filter(|(_, it)| is_given(it)))
                .map(|(column, _)| column.clone())
                .collect(),
        };
        let mut values = BTreeMap::new();
        for path in paths {
            let value =
                lookup(change.new.as_ref().unwrap_or(&empty), &path).unwrap_or(&Value::Null);
            let source = match tracer.source(at, &path, value) {
                Source::Clock => Source::Clock,
                _ if kind == Kind::Updated && !change.meant.contains(&path) => Source::Unknown,
                source => source,
            };
            if !is_in_doubt(&source) {
                values.insert(path, source);
                continue;
            }
            let known = doubts.iter_mut().find_map(|rule| match &mut rule.test {
                Test::Writes {
                    rows,
                    column,
                    value,
                } if *column == path && *value == source => {
                    (job.part(&rows[0])?.table == member.table).then_some(rows)
                }
                _ => None,
            });
            if let Some(rows) = known {
                rows.push(name.clone());
                continue;
            }
            let evidence = tracer.evidence(at, &path, &source);
            let test = Test::Writes {
                rows: vec![name.clone()],
                column: path,
                value: source,
            };
            doubts.push(Rule::new(Status::Inferred, test, evidence));
        }
        let is_main = member.table == cast.members[cast.anchor].table;
        let group = (!is_main, cast.is_log(at), member.table, kind);
        effects
            .entry(group)
            .or_default()
            .insert(name.clone(), values);
    }
    let effects = effects.into_iter().map(|((_, optional, _, kind), rows)| {
        let test = Test::Effect {
            kind,
            rows,
            optional,
        };
        Rule::new(Status::Observed, test, "seen in the demonstration".into())
    });
    effects.chain(doubts).collect()
}

fn is_in_doubt(source: &Source) -> bool {
    match source {
        Source::Constant(_) | Source::Text => true,
        Source::Sum(both) | Source::Difference(both) => both.iter().any(is_in_doubt),
        _ => false,
    }
}

impl<'a> Tracer<'a> {
    fn source(&self, at: usize, column: &str, value: &Value) -> Source {
        let (member, history) = (&self.cast.members[at], self.cast.history);
        if let Some((_, (target, key))) = member.final_links().find(|(it, _)| *it == column)
            && !value.is_null()
        {
            return self.link(at, column, *target, key);
        }
        if !is_given(value) {
            return Source::Constant(value.clone());
        }
        let shape = history.shape(member.table, column);
        let is_generated = is_unique(&history.catalog[member.table], column);
        if let Some(input) = self.input(column, value, shape, is_generated) {
            return input;
        }
        if is_generated && member.is == Presence::Created {
            return Source::Fresh;
        }
        let old = lookup(member.row, column).filter(|_| member.is == Presence::Existing);
        if let (Shape::Number, Some(old), Some(new)) = (shape, old.and_then(number), number(value))
        {
            return self.step(at, column, new - old);
        }
        if let Some(copied) = self.copied(at, column, value, shape) {
            return copied;
        }
        let values = self.past.values(at, column);
        let (all, same) = (values.iter().flatten(), |it: &&&Value| alike(it, value));
        let is_rare = all.clone().count() >= FEWEST_TIMES
            && 2 * all.clone().filter(same).count() < all.count();
        match shape {
            Shape::Moment => Source::Clock,
            Shape::Number => self.computed(at, column, value).unwrap_or(match is_rare {
                true => Source::Unknown,
                false => Source::Constant(value.clone()),
            }),
            Shape::Flag | Shape::Word => Source::Constant(value.clone()),
            Shape::Private if Name::of(column).is_id() || !value.is_string() => Source::Unknown,
            Shape::Private => Source::Text,
        }
    }

    fn term(&self, member: usize, column: &str) -> Source {
        Source::From(Term::of(&self.job.rows[member].name, column))
    }

    /// A row that nothing leads to, such as whoever was signed in, may be another one next time.
    fn link(&self, at: usize, column: &str, target: usize, key: &str) -> Source {
        let (cast, found) = (self.cast, &self.cast.members[target]);
        if cast.is_named(target) || found.change.is_some() {
            return self.term(target, key);
        }
        let leads_there = |cell: &Cell| {
            (cast.members[cell.member].links.get(cell.column)).is_some_and(|(it, _)| *it == target)
                && self
                    .agrees(at, column, cell)
                    .unwrap_or(overlap(column, cell.column) > 0)
        };
        match self.cells().find(leads_there) {
            Some(cell) => self.term(cell.member, cell.column),
            None if cast.history.tenancy.is_tenants(found.table) && self.job.tenant.is_some() => {
                self.term(target, key)
            }
            None => Source::Unknown,
        }
    }

    /// A small number equals an input by chance, so its name has to agree as well.
    fn input(
        &self,
        column: &str,
        value: &Value,
        shape: Shape,
        is_generated: bool,
    ) -> Option<Source> {
        let needs_name = |name: &String| {
            let is_small = number(value).is_some_and(|it| it.abs() <= 2.0);
            value.is_number()
                && (is_small
                    || is_generated
                    || shape != Shape::Number
                    || self.cast.named.contains_key(name))
        };
        let equal = (self.inputs.iter())
            .filter(|(name, it)| {
                alike(it, value) && (!needs_name(name) || overlap(name, column) > 0)
            })
            .map(|(name, _)| name);
        let name = equal.rev().max_by_key(|name| overlap(name, column))?;
        Some(Source::Input(name.clone()))
    }

    /// The cells of the rows that were there before, the nearest first.
    fn cells(&self) -> impl Iterator<Item = Cell<'a>> {
        let members = &self.cast.members;
        let mut near: Vec<_> = (0..members.len())
            .filter(|&at| members[at].is == Presence::Existing && members[at].depth <= 2)
            .collect();
        near.sort_by_key(|&at| (!self.cast.is_named(at), members[at].depth));
        near.into_iter().flat_map(move |member| {
            let given = members[member].row.iter().filter(|(_, it)| is_given(it));
            given.map(move |(column, value)| Cell {
                member,
                column,
                value,
            })
        })
    }

    fn numbers(&self) -> impl Iterator<Item = (Cell<'a>, f64)> {
        self.cells().filter_map(|cell| {
            let shape =
                (self.cast.history).shape(self.cast.members[cell.member].table, cell.column);
            number(cell.value)
                .filter(|_| shape == Shape::Number)
                .map(|it| (cell, it))
        })
    }

    fn is_changed(&self, cell: &Cell) -> bool {
        (self.cast.members[cell.member].change)
            .is_some_and(|it| it.new.is_none() || it.meant.iter().any(|path| path == cell.column))
    }

    /// Whether the two were equal the earlier times too; `None` where history cannot say.
    fn agrees(&self, at: usize, column: &str, cell: &Cell) -> Option<bool> {
        let theirs = self.past.values(cell.member, cell.column);
        let pairs = self.past.values(at, column).into_iter().zip(theirs);
        mostly(pairs.filter_map(|(a, b)| Some(alike(a?, b?)))).filter(|_| !self.is_changed(cell))
    }

    fn copied(&self, at: usize, column: &str, value: &Value, shape: Shape) -> Option<Source> {
        let is_telling = shape == Shape::Private && value.is_string();
        let is_source = |cell: &Cell| {
            let table = self.cast.members[cell.member].table;
            let is_constant = || {
                let mut values = samples::values(self.cast.history.rows(table), cell.column);
                !is_telling && overlap(column, cell.column) == 0 && values.all(|it| it == value)
            };
            alike(cell.value, value)
                && !is_constant()
                && (self.agrees(at, column, cell)).unwrap_or(
                    is_telling || (shape != Shape::Moment && overlap(column, cell.column) > 0),
                )
        };
        let cell = self.cells().find(is_source)?;
        Some(self.term(cell.member, cell.column))
    }

    /// An update that moved a number by this much.
    fn step(&self, at: usize, column: &str, by: f64) -> Source {
        let size = from_number(by.abs());
        let mut amounts =
            (self.inputs.iter()).filter(|(name, _)| !self.cast.named.contains_key(*name));
        let given = (amounts.find(|(_, it)| alike(it, &size)))
            .filter(|(name, _)| by.abs() > 1.0 || overlap(name, column) > 0)
            .map(|(name, _)| Source::Input(name.clone()));
        let read = || {
            let (cell, _) = self
                .numbers()
                .find(|(it, _)| by.abs() > 1.0 && alike(it.value, &size))?;
            Some(self.term(cell.member, cell.column))
        };
        let operand = given.or_else(read).unwrap_or(Source::Constant(size));
        let both = Box::new([self.term(at, column), operand]);
        match by > 0.0 {
            true => Source::Sum(both),
            false => Source::Difference(both),
        }
    }

    /// Two numbers give a third by chance, so history has to bear it out, or they must be large.
    fn computed(&self, at: usize, column: &str, value: &Value) -> Option<Source> {
        let series = |member, column| -> Vec<_> {
            self.past
                .values(member, column)
                .into_iter()
                .map(|it| number(it?))
                .collect()
        };
        let mut operands = Vec::new();
        let created = self
            .cast
            .members
            .iter()
            .enumerate()
            .filter(|(_, it)| it.is == Presence::Created);
        for (name, given) in self
            .inputs
            .iter()
            .filter(|(name, _)| !self.cast.named.contains_key(*name))
        {
            let stored = created.clone().find_map(|(member, it)| {
                let (column, _) = it.row.iter().find(|(_, it)| alike(it, given))?;
                Some(series(member, column))
            });
            operands.extend(number(given).map(|it| (Source::Input(name.clone()), it, stored)));
        }
        operands.extend(self.numbers().map(|(cell, it)| {
            let earlier = (!self.is_changed(&cell)).then(|| series(cell.member, cell.column));
            (self.term(cell.member, cell.column), it, earlier)
        }));
        type Operation = (fn(Box<[Source; 2]>) -> Source, fn(f64, f64) -> f64);
        let operations: [Operation; 3] = [
            (Source::Sum, |a, b| a + b),
            (Source::Difference, |a, b| a - b),
            (Source::Product, |a, b| a * b),
        ];
        let results = series(at, column);
        for (a, b) in operands
            .iter()
            .flat_map(|a| operands.iter().map(move |b| (a, b)))
        {
            for (make, apply) in operations {
                if a.0 == b.0
                    || a.1 == 0.0
                    || b.1 == 0.0
                    || !alike(&from_number(apply(a.1, b.1)), value)
                {
                    continue;
                }
                let borne_out = a.2.as_ref().zip(b.2.as_ref()).and_then(|(a, b)| {
                    let times = a.iter().zip(b).zip(&results);
                    mostly(times.filter_map(|((a, b), it)| {
                        Some((apply((*a)?, (*b)?) - (*it)?).abs() < 1e-6)
                    }))
                });
                if borne_out.unwrap_or(a.1.abs().max(b.1.abs()) > 10.0) {
                    return Some(make(Box::new([a.0.clone(), b.0.clone()])));
                }
            }
        }
        None
    }

    fn evidence(&self, at: usize, column: &str, source: &Source) -> String {
        let (values, table) = (self.past.values(at, column), self.cast.members[at].table);
        let rows = self.past.bound[at]
            .iter()
            .flat_map(|it| &it.rows)
            .flatten()
            .count();
        let agreeing = values.iter().flatten().filter(|it| match source {
            Source::Constant(value) => alike(it, value),
            _ => true,
        });
        match source {
            Source::Constant(Value::Null) | Source::Sum(_) | Source::Difference(_) => {
                "seen once".into()
            }
            _ if rows < FEWEST_TIMES => "seen once".into(),
            _ => format!(
                "seen once; {} of {} such rows of {table} agree",
                grouped(agreeing.count()),
                grouped(rows)
            ),
        }
    }
}

fn mostly(outcomes: impl Iterator<Item = bool>) -> Option<bool> {
    let (held, all) = outcomes.fold((0, 0), |(held, all), it| (held + usize::from(it), all + 1));
    (all >= FEWEST_TIMES).then_some(held * 10 >= all * 9)
}
