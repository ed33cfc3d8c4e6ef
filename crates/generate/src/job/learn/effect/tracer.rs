//! Traces each value that the job wrote to its source, and says what bears that out.

use std::collections::{BTreeMap, HashSet};

use rigorrun_judge::value::{lookup, text_of};
use serde_json::Value;

use super::inputs::homes;
use crate::graph::is_unique;
use crate::job::history::ColumnClass;
use crate::job::learn::occurrences::Occurrences;
use crate::job::learn::related::{RelatedRows, Written, shared_words};
use crate::job::learn::ties::states;
use crate::job::rules::{Job, Presence, Term, ValueSource};
use crate::job::times;
use crate::job::value::{is_present, is_set, number, same_value};
use crate::names::Name;
use crate::samples;

/// With fewer occurrences, history neither supports a source nor contradicts it.
pub(super) const MIN_OCCURRENCES: usize = 5;
/// Rows that all hold the same values repeat one coincidence.
pub(super) const MIN_VARIETY: usize = 3;

pub(super) struct Tracer<'a> {
    pub related: &'a RelatedRows<'a>,
    pub occurrences: &'a Occurrences<'a>,
    pub job: &'a Job,
    /// By input: the written value that most plainly is that amount, and whether it surely is.
    pub homes: BTreeMap<&'a String, (Written<'a>, bool)>,
}

pub(super) struct Traced {
    pub source: ValueSource,
    pub support: Support,
}

#[derive(Clone, Copy, PartialEq)]
pub(super) enum Support {
    /// It is in the ticket, or claims nothing that could be a coincidence.
    Plain,
    /// So many of so many occurrences agree.
    History(usize, usize),
    None,
}

/// What history says of a possible source.
#[derive(Clone, Copy, PartialEq)]
pub(super) enum Verdict {
    Holds(usize, usize),
    Refuted,
    Silent,
}

impl Verdict {
    /// It holds if nine in ten outcomes are true.
    pub fn of(outcomes: impl Iterator<Item = bool>) -> Self {
        let (held, all) =
            outcomes.fold((0, 0), |(held, all), it| (held + usize::from(it), all + 1));
        match () {
            () if held * 10 < all * 9 => Self::Refuted,
            () if all < MIN_OCCURRENCES => Self::Silent,
            () => Self::Holds(held, all),
        }
    }

    pub fn silent_if(self, is_weak: bool) -> Self {
        match self {
            Self::Holds(..) if is_weak => Self::Silent,
            other => other,
        }
    }

    /// The source, unless it is refuted, or history is silent and it is not `plausible`.
    pub fn on(self, source: ValueSource, is_plausible: bool) -> Option<Traced> {
        let support = match self {
            Self::Holds(held, all) => Support::History(held, all),
            Self::Silent if is_plausible => Support::None,
            _ => return None,
        };
        Some(Traced { source, support })
    }
}

impl ValueSource {
    pub(super) fn plain(self) -> Traced {
        self.supported(Support::Plain)
    }

    pub(super) fn supported(self, support: Support) -> Traced {
        Traced {
            source: self,
            support,
        }
    }
}

/// Whether the instruction has the verb for an update: "accept" for `accepted`, or "close" for
/// setting `is_closed`.
fn is_result_of_verb(instruction: &str, written: &Written) -> bool {
    let result = match (written.class, written.value.as_str()) {
        (ColumnClass::Enum, Some(word)) => word.to_lowercase(),
        (ColumnClass::Flag, _) if is_set(written.value) => Name::of(&written.column).last().into(),
        _ => return false,
    };
    let is_its_verb = |verb: &String| {
        let ending = result
            .strip_prefix(verb.as_str())
            .filter(|_| verb.len() > 2);
        ending.is_some_and(|it| it == "d" || (it.ends_with("ed") && it.len() <= 3))
    };
    written.old.is_some() && Name::of(instruction).0.iter().any(is_its_verb)
}

/// A value that the job could have read.
pub(super) struct Cell<'a> {
    pub member: usize,
    pub column: &'a str,
    pub value: &'a Value,
}

impl<'a> Tracer<'a> {
    pub fn new(
        related: &'a RelatedRows<'a>,
        occurrences: &'a Occurrences<'a>,
        job: &'a Job,
    ) -> Self {
        Self {
            homes: homes(related, occurrences),
            related,
            occurrences,
            job,
        }
    }

    pub fn trace(&self, written: &Written) -> Traced {
        let (member, history) = (&self.related.members[written.member], self.related.history);
        let (column, value) = (written.column.as_str(), written.value);
        if !written.is_deliberate {
            return match written.class == ColumnClass::Time || self.related.is_now(value) {
                true => ValueSource::Clock.plain(),
                false => ValueSource::Unknown.plain(),
            };
        }
        if let Some((_, (target, key))) = member.final_links().find(|(it, _)| *it == column)
            && !value.is_null()
        {
            return self.link(written, *target, key);
        }
        if !is_present(value) {
            return ValueSource::Constant(value.clone()).supported(Support::None);
        }
        if let Some(input) = self.input(written) {
            return input;
        }
        let is_generated = is_unique(&history.catalog[member.table], column)
            || (value.is_number()
                && written.class == ColumnClass::Private
                && history.is_scoped_number(member.table, column));
        if is_generated && member.is == Presence::Created {
            return ValueSource::Fresh.plain();
        }
        let is_time = written.class == ColumnClass::Time || self.related.is_now(value);
        if is_time && times::seconds(value).is_some() {
            return self.time(written);
        }
        if let Some(step) = written.step() {
            return self.increment(written, step);
        }
        let sources = [
            self.copied(written),
            self.formula(written),
            self.constant(written),
            self.share(written),
        ];
        let best = (sources.into_iter().flatten()).min_by_key(|it| it.support == Support::None);
        best.unwrap_or_else(|| self.text(written))
    }

    pub fn term(&self, member: usize, column: &str) -> ValueSource {
        ValueSource::From(Term::of(&self.job.rows[member].name, column))
    }

    /// The source of a link's value. A row that neither an input nor another link leads to, such as
    /// the signed-in user, may be a different one next time.
    fn link(&self, written: &Written, target: usize, key: &str) -> Traced {
        let (related, found) = (self.related, &self.related.members[target]);
        let is_tenant = related.history.tenancy.is_tenants(found.table);
        let is_jobs = found.change.is_some() && !related.only_counts(target);
        if related.is_named(target) || is_jobs {
            return self.term(target, key).plain();
        }
        let leads_there = |cell: Cell| {
            let (to, _) = related.members[cell.member].links.get(cell.column)?;
            let is_namesake = shared_words(&written.column, cell.column) > 0
                && !related.members[cell.member].is_child;
            let source = self.term(cell.member, cell.column);
            (self.agrees(written, &cell).on(source, is_namesake)).filter(|_| *to == target)
        };
        let through = self.cells().filter_map(leads_there);
        let is_principals = || {
            let tenant = related.history.tenant_of(found.table, found.row);
            let own = &related.members[written.member];
            let row = own.change.and_then(|it| it.new.as_ref()).unwrap_or(own.row);
            let is_only_link = own.final_links().all(|(column, (to, _))| {
                *column == written.column || related.members[*to].table != found.table
            });
            tenant.is_some()
                && tenant == self.job.tenant
                && is_only_link
                && related.history.tenant_of(own.table, row) == tenant
        };
        match through.min_by_key(|it| it.support == Support::None) {
            Some(traced) if traced.support != Support::None => traced,
            _ if is_tenant && is_principals() => self.term(target, key).plain(),
            through => through.unwrap_or(ValueSource::Unknown.plain()),
        }
    }

    pub fn cells(&self) -> impl Iterator<Item = Cell<'a>> {
        (self.related.existing_cells()).map(|(member, column, value)| Cell {
            member,
            column,
            value,
        })
    }

    pub fn class(&self, cell: &Cell) -> ColumnClass {
        (self.related.history).class(self.related.members[cell.member].table, cell.column)
    }

    pub fn numbers(&self) -> impl Iterator<Item = (Cell<'a>, f64)> {
        let numbers = self
            .cells()
            .filter(|it| self.class(it) == ColumnClass::Number);
        numbers.filter_map(|cell| number(cell.value).map(|it| (cell, it)))
    }

    pub fn is_changed(&self, cell: &Cell) -> bool {
        (self.related.members[cell.member].change).is_some_and(|it| {
            it.new.is_none() || it.deliberate.iter().any(|path| path == cell.column)
        })
    }

    /// Whether the column equalled the cell in earlier occurrences too.
    pub fn agrees(&self, written: &Written, cell: &Cell) -> Verdict {
        if self.is_changed(cell) {
            return Verdict::Silent;
        }
        let own = self.occurrences.values(written.member, &written.column);
        let theirs = self.occurrences.values(cell.member, cell.column);
        let pairs = Vec::from_iter(own.into_iter().zip(theirs).filter_map(|(a, b)| a.zip(b)));
        let variety = HashSet::<&Value>::from_iter(pairs.iter().map(|(it, _)| *it));
        let is_namesake = shared_words(&written.column, cell.column) > 0;
        let needed = match is_namesake {
            true if written.value.is_string() => 1,
            true => 2,
            false => MIN_VARIETY,
        };
        // Two counters that started together agree until one of them skips.
        let numbers = Vec::from_iter(variety.iter().filter_map(|it| it.as_i64()));
        let span = (numbers.iter().max().zip(numbers.iter().min())).map(|(max, min)| max - min + 1);
        let is_counting = variety.len() == pairs.len() && span == Some(pairs.len() as i64);
        Verdict::of(pairs.iter().map(|(a, b)| same_value(a, b)))
            .silent_if(is_counting || variety.len() < needed)
    }

    pub fn copied(&self, written: &Written) -> Option<Traced> {
        let is_distinctive = written.class == ColumnClass::Private && written.value.is_string();
        let is_recipient = self.related.is_mail(written.member) && written.column == "recipient";
        let copy = |cell: Cell| {
            let source = self.term(cell.member, cell.column);
            if is_recipient {
                let is_same = text_of(cell.value).eq_ignore_ascii_case(&text_of(written.value));
                return is_same.then(|| source.plain());
            }
            if !same_value(cell.value, written.value) {
                return None;
            }
            let member = &self.related.members[cell.member];
            let is_namesake = shared_words(&written.column, cell.column) > 0;
            let mut values = samples::values(self.related.history.rows(member.table), cell.column);
            let is_constant = values.all(|it| it == written.value);
            let is_reference = self.related.is_named(cell.member)
                && written.class == ColumnClass::Private
                && (self.related.history.catalog[member.table].key).contains(&cell.column.into());
            let is_large = written.class == ColumnClass::Number
                && self.class(&cell) == ColumnClass::Number
                && written.number().is_some_and(|it| it.abs() > 100.0);
            let is_trivial =
                written.value.is_boolean() || written.number().is_some_and(|it| it.abs() <= 2.0);
            let is_alike = written.class == self.class(&cell) || written.value.is_string();
            let is_plausible = is_distinctive
                || is_reference
                || (is_namesake && !is_trivial)
                || (!is_constant && (is_large || written.class == ColumnClass::Time));
            self.agrees(written, &cell)
                .on(source, is_plausible)
                .filter(|_| is_alike)
        };
        (self.cells().filter_map(copy)).min_by_key(|it| it.support == Support::None)
    }

    fn constant(&self, written: &Written) -> Option<Traced> {
        let (related, source) = (self.related, ValueSource::Constant(written.value.clone()));
        let instruction = related.demo.instruction.as_str().into();
        let mut texts = (related
            .demo
            .inputs
            .iter()
            .map(|(name, it)| (name.as_str(), it)))
        .chain([("", &instruction)]);
        let is_stated = !related.is_log(written.member)
            && texts
                .any(|(name, it)| states(name, it, &written.column, written.value, written.class));
        let rows = self
            .occurrences
            .independent_rows(written.member, &written.column);
        let is_same =
            |row| lookup(row, &written.column).is_some_and(|it| same_value(it, written.value));
        let (held, all) = (rows.iter().filter(|it| is_same(it)).count(), rows.len());
        let is_stated = is_stated || is_result_of_verb(&related.demo.instruction, written);
        let support = match written.class {
            ColumnClass::Private | ColumnClass::Time => return None,
            _ if is_stated => Support::Plain,
            _ if all >= MIN_OCCURRENCES && (all - held) * 25 <= all => Support::History(held, all),
            ColumnClass::Number if all >= MIN_OCCURRENCES && 2 * held < all => return None,
            _ => Support::None,
        };
        Some(source.supported(support))
    }

    fn text(&self, written: &Written) -> Traced {
        let is_prose = written.class == ColumnClass::Private
            && written.value.is_string()
            && !Name::of(&written.column).is_id();
        if !is_prose || self.related.is_mail(written.member) {
            return ValueSource::Unknown.plain();
        }
        let rows = self
            .occurrences
            .independent_rows(written.member, &written.column);
        let is_filled = |row| lookup(row, &written.column).is_some_and(is_present);
        ValueSource::Text.supported(match Verdict::of(rows.into_iter().map(is_filled)) {
            Verdict::Holds(held, all) if held == all => Support::History(held, all),
            _ => Support::None,
        })
    }
}
