//! Traces a written number to a sum, a difference, a product or a percentage.

use std::collections::HashSet;

use super::inputs::amount_source;
use super::tracer::{MIN_VARIETY, Support, Traced, Tracer, Verdict};
use crate::job::history::ColumnClass;
use crate::job::learn::related::{Written, shared_words};
use crate::job::rules::{Rounding, Share, ValueSource};
use crate::job::value::{amount, from_number, number, scale};

type Operation = (
    fn(Box<[ValueSource; 2]>) -> ValueSource,
    fn(f64, f64) -> f64,
);

const OPERATIONS: [Operation; 3] = [
    (ValueSource::Sum, |a, b| a + b),
    (ValueSource::Difference, |a, b| a - b),
    (ValueSource::Product, |a, b| a * b),
];

/// The steps in which people set a percentage, the usual ones first.
const PERCENT_STEPS: [f64; 4] = [1.0, 0.5, 0.25, 0.1];
const MAX_PERCENT: f64 = 300.0;

struct Operand {
    source: ValueSource,
    value: f64,
    /// Its value in each earlier occurrence, if history has it.
    earlier: Vec<Option<f64>>,
}

impl Tracer<'_> {
    /// The source of a number that an update raised or lowered `by` this much.
    pub(super) fn increment(&self, written: &Written, by: f64) -> Traced {
        let size = by.abs();
        let given = self.homes.iter().find_map(|(name, (home, is_sure))| {
            let given = &self.related.demo.inputs[*name];
            let source = amount_source(name, given, scale(given, size)?);
            let is_home = (home.member, &home.column) == (written.member, &written.column);
            let is_plain = size > 1.0 || shared_words(name, &written.column) > 0;
            Some(match is_plain || (is_home && *is_sure) {
                true => source.plain(),
                false => source.supported(Support::None),
            })
        });
        let read = || {
            let (cell, _) =
                (self.numbers()).find(|(_, it)| size > 1.0 && (it - size).abs() < 1e-6)?;
            Some(self.term(cell.member, cell.column))
        };
        let operand = given.unwrap_or_else(|| {
            (read().unwrap_or(ValueSource::Constant(from_number(size)))).supported(Support::None)
        });
        let both = Box::new([self.term(written.member, &written.column), operand.source]);
        match by > 0.0 {
            true => ValueSource::Sum(both).supported(operand.support),
            false => ValueSource::Difference(both).supported(operand.support),
        }
    }

    /// Two numbers can give a third by chance, so only history establishes a formula. Without
    /// history, one with a large operand is proposed.
    pub(super) fn formula(&self, written: &Written) -> Option<Traced> {
        let value = written
            .number()
            .filter(|_| written.class == ColumnClass::Number)?;
        let (operands, results) = (
            self.operands(),
            self.series(written.member, &written.column),
        );
        let pairs = (operands.iter()).flat_map(|a| operands.iter().map(move |b| (a, b)));
        let mut found = Vec::new();
        for (a, b) in pairs.filter(|(a, b)| a.source != b.source) {
            for (make, apply) in OPERATIONS {
                if (apply(a.value, b.value) - value).abs() > 1e-6 {
                    continue;
                }
                let earlier = a.earlier.iter().zip(&b.earlier).zip(&results);
                let earlier =
                    Vec::from_iter(earlier.filter_map(|((&a, &b), &it)| Some((a?, b?, it?))));
                let variety = HashSet::<_>::from_iter(earlier.iter().map(|it| it.2.to_bits()));
                let verdict = Verdict::of(
                    earlier
                        .iter()
                        .map(|(a, b, it)| (apply(*a, *b) - it).abs() < 1e-6),
                );
                let source = make(Box::new([a.source.clone(), b.source.clone()]));
                let is_large = a.value.abs().max(b.value.abs()) > 10.0;
                found.extend(
                    verdict
                        .silent_if(variety.len() < MIN_VARIETY)
                        .on(source, is_large),
                );
            }
        }
        found
            .into_iter()
            .min_by_key(|it| it.support == Support::None)
    }

    /// Any amount is some share of any other, so only history establishes one.
    pub(super) fn share(&self, written: &Written) -> Option<Traced> {
        let value = (written.number()).filter(|_| written.class == ColumnClass::Number)?;
        let results = self.series(written.member, &written.column);
        self.operands().into_iter().find_map(|operand| {
            let earlier = operand.earlier.iter().zip(&results);
            let earlier = Vec::from_iter(earlier.filter_map(|(&of, &it)| of.zip(it)));
            let variety = HashSet::<_>::from_iter(earlier.iter().map(|it| it.1.to_bits()));
            let is_whole = value.fract() == 0.0 && earlier.iter().all(|it| it.1.fract() == 0.0);
            PERCENT_STEPS.into_iter().find_map(|step| {
                let percent = (value / operand.value * 100.0 / step).round() * step;
                let share = |rounded| Share {
                    of: operand.source.clone(),
                    percent: (percent * 100.0).round() / 100.0,
                    decimals: if is_whole { 0 } else { 2 },
                    rounded,
                };
                let gives = |share: &Share, (of, result): (f64, f64)| {
                    share
                        .of_amount(of)
                        .is_some_and(|it| (it - result).abs() < 1e-6)
                };
                // The first is for a history that needed no rounding.
                let ways = [
                    None,
                    Some(Rounding::Nearest),
                    Some(Rounding::Down),
                    Some(Rounding::Up),
                ];
                let ways = ways
                    .into_iter()
                    .map(share)
                    .filter(|it| gives(it, (operand.value, value)));
                let held = |share: &Share| earlier.iter().filter(|it| gives(share, **it)).count();
                let share = ways.min_by_key(|it| earlier.len() - held(it))?;
                let is_share = percent != 100.0 && percent != 0.0 && percent.abs() <= MAX_PERCENT;
                Verdict::of(earlier.iter().map(|it| gives(&share, *it)))
                    .silent_if(variety.len() < MIN_VARIETY || !is_share)
                    .on(ValueSource::Share(share.into()), false)
            })
        })
    }

    /// The inputs and nearby cells that hold a number other than zero.
    fn operands(&self) -> Vec<Operand> {
        let inputs = self.related.demo.inputs.iter();
        let amounts = inputs.filter(|(name, _)| !self.related.named.contains_key(*name));
        let inputs = amounts.filter_map(|(name, given)| {
            let home = self
                .homes
                .get(name)
                .map(|(it, _)| it)
                .filter(|it| it.old.is_none());
            let times = home
                .and_then(|it| scale(given, it.number()?))
                .unwrap_or(1.0);
            Some(Operand {
                source: amount_source(name, given, times),
                value: amount(given)? * times,
                earlier: home.map_or(Vec::new(), |it| self.series(it.member, &it.column)),
            })
        });
        let cells = self.numbers().map(|(cell, value)| Operand {
            source: self.term(cell.member, cell.column),
            value,
            earlier: match self.is_changed(&cell) {
                true => Vec::new(),
                false => self.series(cell.member, cell.column),
            },
        });
        inputs.chain(cells).filter(|it| it.value != 0.0).collect()
    }

    pub(super) fn series(&self, member: usize, column: &str) -> Vec<Option<f64>> {
        let values = self.occurrences.values(member, column).into_iter();
        values.map(|it| number(it?)).collect()
    }
}
