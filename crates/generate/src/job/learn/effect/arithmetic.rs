//! Traces a written number to a sum, a difference or a product.

use serde_json::Value;

use super::tracer::{Tracer, mostly};
use crate::job::learn::related::shared_words;
use crate::job::rules::{Presence, ValueSource};
use crate::job::value::{from_number, number, same_value};

type Operation = (
    fn(Box<[ValueSource; 2]>) -> ValueSource,
    fn(f64, f64) -> f64,
);

const OPERATIONS: [Operation; 3] = [
    (ValueSource::Sum, |a, b| a + b),
    (ValueSource::Difference, |a, b| a - b),
    (ValueSource::Product, |a, b| a * b),
];

struct Operand {
    source: ValueSource,
    value: f64,
    /// Its value in each earlier occurrence, if history has it.
    earlier: Option<Vec<Option<f64>>>,
}

impl Tracer<'_> {
    /// The source of a number that an update raised or lowered `by` this much.
    pub(super) fn increment(&self, at: usize, column: &str, by: f64) -> ValueSource {
        let size = from_number(by.abs());
        let mut amounts =
            (self.inputs.iter()).filter(|(name, _)| !self.related.named.contains_key(*name));
        let given = (amounts.find(|(_, it)| same_value(it, &size)))
            .filter(|(name, _)| by.abs() > 1.0 || shared_words(name, column) > 0)
            .map(|(name, _)| ValueSource::Input(name.clone()));
        let read = || {
            let (cell, _) = self
                .numbers()
                .find(|(it, _)| by.abs() > 1.0 && same_value(it.value, &size))?;
            Some(self.term(cell.member, cell.column))
        };
        let operand = given.or_else(read).unwrap_or(ValueSource::Constant(size));
        let both = Box::new([self.term(at, column), operand]);
        match by > 0.0 {
            true => ValueSource::Sum(both),
            false => ValueSource::Difference(both),
        }
    }

    /// Two numbers can give a third by chance, so history must confirm the formula. Without history,
    /// an operand must be large.
    pub(super) fn formula(&self, at: usize, column: &str, value: &Value) -> Option<ValueSource> {
        let (operands, results) = (self.operands(), self.series(at, column));
        let pairs = operands
            .iter()
            .flat_map(|a| operands.iter().map(move |b| (a, b)));
        for (a, b) in pairs.filter(|(a, b)| a.source != b.source) {
            for (make, apply) in OPERATIONS {
                let is_confirmed = || {
                    let earlier = a
                        .earlier
                        .as_ref()?
                        .iter()
                        .zip(b.earlier.as_ref()?)
                        .zip(&results);
                    mostly(earlier.filter_map(|((&a, &b), &result)| {
                        Some((apply(a?, b?) - result?).abs() < 1e-6)
                    }))
                };
                if same_value(&from_number(apply(a.value, b.value)), value)
                    && is_confirmed().unwrap_or(a.value.abs().max(b.value.abs()) > 10.0)
                {
                    return Some(make(Box::new([a.source.clone(), b.source.clone()])));
                }
            }
        }
        None
    }

    /// The inputs and nearby cells that hold a number other than zero.
    fn operands(&self) -> Vec<Operand> {
        let amounts = self
            .inputs
            .iter()
            .filter(|(name, _)| !self.related.named.contains_key(*name));
        let inputs = amounts.filter_map(|(name, value)| {
            Some(Operand {
                source: ValueSource::Input(name.clone()),
                value: number(value)?,
                earlier: self.stored_series(value),
            })
        });
        let cells = self.numbers().map(|(cell, value)| Operand {
            source: self.term(cell.member, cell.column),
            value,
            earlier: (!self.is_changed(&cell)).then(|| self.series(cell.member, cell.column)),
        });
        inputs.chain(cells).filter(|it| it.value != 0.0).collect()
    }

    /// The earlier values of an input, if the job stores it in a new row.
    fn stored_series(&self, input: &Value) -> Option<Vec<Option<f64>>> {
        let mut created = self
            .related
            .members
            .iter()
            .enumerate()
            .filter(|(_, it)| it.is == Presence::Created);
        created.find_map(|(at, member)| {
            let (column, _) = member.row.iter().find(|(_, it)| same_value(it, input))?;
            Some(self.series(at, column))
        })
    }

    fn series(&self, member: usize, column: &str) -> Vec<Option<f64>> {
        self.occurrences
            .values(member, column)
            .into_iter()
            .map(|it| number(it?))
            .collect()
    }
}
