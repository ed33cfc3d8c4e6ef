//! Traces each value that the job wrote to its source: an input, another row, the clock or a
//! constant.

use rigorrun_judge::value::{Row, lookup};
use serde_json::Value;

use crate::graph::is_unique;
use crate::job::history::ColumnClass;
use crate::job::learn::occurrences::Occurrences;
use crate::job::learn::related::{RelatedRows, shared_words};
use crate::job::rules::{Job, Presence, Term, ValueSource};
use crate::job::value::{is_present, number, same_value};
use crate::names::Name;
use crate::samples;

/// With fewer occurrences, history neither supports a source nor contradicts it.
pub(super) const MIN_OCCURRENCES: usize = 5;

pub(super) struct Tracer<'a> {
    pub related: &'a RelatedRows<'a>,
    pub occurrences: &'a Occurrences<'a>,
    pub job: &'a Job,
    pub inputs: &'a Row,
}

/// A value that the job could have read.
pub(super) struct Cell<'a> {
    pub member: usize,
    pub column: &'a str,
    pub value: &'a Value,
}

impl<'a> Tracer<'a> {
    pub fn source(&self, at: usize, column: &str, value: &Value) -> ValueSource {
        let (member, history) = (&self.related.members[at], self.related.history);
        if let Some((_, (target, key))) = member.final_links().find(|(it, _)| *it == column)
            && !value.is_null()
        {
            return self.link(at, column, *target, key);
        }
        if !is_present(value) {
            return ValueSource::Constant(value.clone());
        }
        let class = history.class(member.table, column);
        let is_generated = is_unique(&history.catalog[member.table], column);
        if let Some(input) = self.input(column, value, class, is_generated) {
            return input;
        }
        if is_generated && member.is == Presence::Created {
            return ValueSource::Fresh;
        }
        let old = lookup(member.row, column).filter(|_| member.is == Presence::Existing);
        if let (ColumnClass::Number, Some(old), Some(new)) =
            (class, old.and_then(number), number(value))
        {
            return self.increment(at, column, new - old);
        }
        if let Some(copied) = self.copied(at, column, value, class) {
            return copied;
        }
        let values = self.occurrences.values(at, column);
        let (all, same) = (values.iter().flatten(), |it: &&&Value| {
            same_value(it, value)
        });
        let is_rare = all.clone().count() >= MIN_OCCURRENCES
            && 2 * all.clone().filter(same).count() < all.count();
        match class {
            ColumnClass::Time => ValueSource::Clock,
            ColumnClass::Number => self.formula(at, column, value).unwrap_or(match is_rare {
                true => ValueSource::Unknown,
                false => ValueSource::Constant(value.clone()),
            }),
            ColumnClass::Flag | ColumnClass::Enum => ValueSource::Constant(value.clone()),
            ColumnClass::Private if Name::of(column).is_id() || !value.is_string() => {
                ValueSource::Unknown
            }
            ColumnClass::Private => ValueSource::Text,
        }
    }

    pub fn term(&self, member: usize, column: &str) -> ValueSource {
        ValueSource::From(Term::of(&self.job.rows[member].name, column))
    }

    /// The source of a link's value. A row that neither an input nor another link leads to, such as
    /// the signed-in user, may be a different one next time.
    fn link(&self, at: usize, column: &str, target: usize, key: &str) -> ValueSource {
        let (related, found) = (self.related, &self.related.members[target]);
        if related.is_named(target) || found.change.is_some() {
            return self.term(target, key);
        }
        let leads_there = |cell: &Cell| {
            (related.members[cell.member].links.get(cell.column))
                .is_some_and(|(it, _)| *it == target)
                && self
                    .agrees(at, column, cell)
                    .unwrap_or(shared_words(column, cell.column) > 0)
        };
        match self.cells().find(leads_there) {
            Some(cell) => self.term(cell.member, cell.column),
            None if related.history.tenancy.is_tenants(found.table)
                && self.job.tenant.is_some() =>
            {
                self.term(target, key)
            }
            None => ValueSource::Unknown,
        }
    }

    /// The input that holds this value. A small number may be equal by chance, so its name must
    /// agree as well.
    fn input(
        &self,
        column: &str,
        value: &Value,
        class: ColumnClass,
        is_generated: bool,
    ) -> Option<ValueSource> {
        let needs_name = |name: &String| {
            let is_small = number(value).is_some_and(|it| it.abs() <= 2.0);
            value.is_number()
                && (is_small
                    || is_generated
                    || class != ColumnClass::Number
                    || self.related.named.contains_key(name))
        };
        let equal = (self.inputs.iter())
            .filter(|(name, it)| {
                same_value(it, value) && (!needs_name(name) || shared_words(name, column) > 0)
            })
            .map(|(name, _)| name);
        let name = equal.rev().max_by_key(|name| shared_words(name, column))?;
        Some(ValueSource::Input(name.clone()))
    }

    /// The cells of the rows that were there before, the nearest first.
    fn cells(&self) -> impl Iterator<Item = Cell<'a>> {
        let members = &self.related.members;
        let mut near: Vec<_> = (0..members.len())
            .filter(|&at| members[at].is == Presence::Existing && members[at].depth <= 2)
            .collect();
        near.sort_by_key(|&at| (!self.related.is_named(at), members[at].depth));
        near.into_iter().flat_map(move |member| {
            let given = members[member].row.iter().filter(|(_, it)| is_present(it));
            given.map(move |(column, value)| Cell {
                member,
                column,
                value,
            })
        })
    }

    pub fn numbers(&self) -> impl Iterator<Item = (Cell<'a>, f64)> {
        self.cells().filter_map(|cell| {
            let class =
                (self.related.history).class(self.related.members[cell.member].table, cell.column);
            number(cell.value)
                .filter(|_| class == ColumnClass::Number)
                .map(|it| (cell, it))
        })
    }

    pub fn is_changed(&self, cell: &Cell) -> bool {
        (self.related.members[cell.member].change).is_some_and(|it| {
            it.new.is_none() || it.deliberate.iter().any(|path| path == cell.column)
        })
    }

    /// Whether the column equalled the cell in earlier occurrences too; `None` if history cannot
    /// say.
    fn agrees(&self, at: usize, column: &str, cell: &Cell) -> Option<bool> {
        let theirs = self.occurrences.values(cell.member, cell.column);
        let pairs = self.occurrences.values(at, column).into_iter().zip(theirs);
        mostly(pairs.filter_map(|(a, b)| Some(same_value(a?, b?))))
            .filter(|_| !self.is_changed(cell))
    }

    fn copied(
        &self,
        at: usize,
        column: &str,
        value: &Value,
        class: ColumnClass,
    ) -> Option<ValueSource> {
        let is_distinctive = class == ColumnClass::Private && value.is_string();
        let is_source = |cell: &Cell| {
            let table = self.related.members[cell.member].table;
            let is_constant = || {
                let mut values = samples::values(self.related.history.rows(table), cell.column);
                !is_distinctive
                    && shared_words(column, cell.column) == 0
                    && values.all(|it| it == value)
            };
            same_value(cell.value, value)
                && !is_constant()
                && (self.agrees(at, column, cell)).unwrap_or(
                    is_distinctive
                        || (class != ColumnClass::Time && shared_words(column, cell.column) > 0),
                )
        };
        let cell = self.cells().find(is_source)?;
        Some(self.term(cell.member, cell.column))
    }
}

/// Whether at least nine in ten outcomes are true; `None` if there are too few to say.
pub(super) fn mostly(outcomes: impl Iterator<Item = bool>) -> Option<bool> {
    let (held, all) = outcomes.fold((0, 0), |(held, all), it| (held + usize::from(it), all + 1));
    (all >= MIN_OCCURRENCES).then_some(held * 10 >= all * 9)
}
