//! Mines what is required only under a condition: above a threshold, or for one value of a column.

use serde_json::Value;

use super::{Field, HIGHLY_SIGNIFICANT, Miner, Tally, chance};
use crate::job::history::ColumnClass;
use crate::job::rules::describe::in_words;
use crate::job::rules::{Presence, Rule, Test, ValueSource, When};
use crate::job::value::{from_number, number, same_value};
use crate::names::Name;

/// For one requirement. For example, approval may be needed above an amount and also when a flag is
/// set.
const MAX_CONDITIONS: usize = 2;

struct Condition {
    when: When,
    applies: Vec<bool>,
    tally: Tally,
    surprise: f64,
    remark: String,
}

impl Miner<'_> {
    /// The conditions that best explain when `need` is `present`.
    pub(super) fn conditions(&self, required: &Field, present: &[bool]) -> Vec<Rule> {
        let mut unexplained = vec![true; present.len()];
        let mut rules = Vec::new();
        for _ in 0..MAX_CONDITIONS {
            let lacking = present
                .iter()
                .zip(&unexplained)
                .filter(|(it, unexplained)| **unexplained && !**it)
                .count();
            let share = lacking as f64 / unexplained.iter().filter(|it| **it).count().max(1) as f64;
            let is_cause = |field: &&Field| {
                // A value that exists only when the requirement is met cannot be its cause.
                let mut unmet = field.values.iter().zip(present).filter(|(_, it)| !**it);
                field.term != required.term
                    && !Name::of(&field.term.column).has("num")
                    && !self.related.is_log(field.member)
                    && !matches!(field.source, Some(ValueSource::Constant(_)))
                    && (self.related.members[field.member].is != Presence::Created
                        || field.source.is_some())
                    && unmet.any(|(it, _)| it.is_some())
            };
            let found = self
                .fields
                .iter()
                .filter(is_cause)
                .flat_map(|field| match field.class {
                    ColumnClass::Number => {
                        Vec::from_iter(threshold(field, present, &unexplained, share))
                    }
                    ColumnClass::Flag | ColumnClass::Enum => {
                        self.value_conditions(field, present, &unexplained, share)
                    }
                    _ => Vec::new(),
                });
            let best = found.rev().max_by(|a, b| a.surprise.total_cmp(&b.surprise));
            let Some(best) = best.filter(|it| it.surprise >= HIGHLY_SIGNIFICANT) else {
                break;
            };
            unexplained
                .iter_mut()
                .zip(&best.applies)
                .for_each(|(unexplained, applies)| *unexplained &= !applies);
            let test = Test::Present {
                field: required.term.clone(),
                when: Some(best.when),
            };
            rules.push(self.rule(test, &best.tally, best.surprise, &best.remark));
        }
        rules
    }

    fn value_conditions(
        &self,
        field: &Field,
        present: &[bool],
        unexplained: &[bool],
        share: f64,
    ) -> Vec<Condition> {
        let value_counts = self
            .related
            .history
            .value_counts(field.table, &field.term.column);
        let found = |(level, _): (&Value, usize)| {
            let applies: Vec<bool> = field
                .values
                .iter()
                .map(|it| it.is_some_and(|it| same_value(it, level)))
                .collect();
            let when = When::Is {
                field: field.term.clone(),
                value: level.clone(),
            };
            Condition::new(when, applies, present, unexplained, share)
        };
        value_counts.into_iter().map(found).collect()
    }
}

impl Condition {
    /// Only the occurrences that no earlier condition explains count towards its surprise.
    fn new(
        when: When,
        applies: Vec<bool>,
        present: &[bool],
        unexplained: &[bool],
        share: f64,
    ) -> Self {
        let tally = |counts: &dyn Fn(usize) -> bool| {
            Tally::of((0..present.len()).map(|occurrence| {
                (applies[occurrence] && counts(occurrence)).then_some(present[occurrence])
            }))
        };
        Self {
            surprise: tally(&|occurrence| unexplained[occurrence]).surprise(share),
            tally: tally(&|_| true),
            remark: " to which it applies".into(),
            when,
            applies,
        }
    }
}

fn threshold(
    field: &Field,
    present: &[bool],
    unexplained: &[bool],
    share: f64,
) -> Option<Condition> {
    let amounts: Vec<Option<f64>> = field.values.iter().map(|it| number((*it)?)).collect();
    let sorted_amounts = |wanted: bool| {
        let mut sorted_amounts: Vec<f64> = (0..amounts.len())
            .filter(|&occurrence| unexplained[occurrence] && present[occurrence] == wanted)
            .filter_map(|occurrence| amounts[occurrence])
            .collect();
        sorted_amounts.sort_by(|a, b| b.total_cmp(a));
        sorted_amounts
    };
    let (with, without) = (sorted_amounts(true), sorted_amounts(false));
    let above = |candidate: f64| with.partition_point(|it| *it > candidate);
    let surprise = |&(skipped, &candidate): &(usize, &f64)| {
        chance::surprise(above(candidate) + skipped, skipped, share)
    };
    let candidates = without
        .iter()
        .enumerate()
        .filter(|(skipped, candidate)| skipped * 25 <= above(**candidate));
    let (skipped, &under) = candidates
        .rev()
        .max_by(|a, b| surprise(a).total_cmp(&surprise(b)))?;
    let next = *with[..above(under)].last()?;
    // If the requirement is sometimes met voluntarily, the next amount may still be below the
    // threshold.
    let is_sharp = above(under) == with.len();
    let cutoff = roundest(
        under,
        if is_sharp {
            next
        } else {
            next.max(under * 1.05)
        },
    );
    let over = *with[..above(cutoff)].last()?;
    let when = When::Above {
        field: field.term.clone(),
        threshold: from_number(cutoff),
        under: from_number(under),
        over: from_number(over),
    };
    let applies = amounts
        .iter()
        .map(|it| it.is_some_and(|it| it > cutoff))
        .collect();
    let mut found = Condition::new(when, applies, present, unexplained, share);
    let aside = if skipped > 0 {
        ", exceptions aside,"
    } else {
        ""
    };
    found.remark += &format!(
        "; the largest without it{aside} was {}",
        in_words(&from_number(under))
    );
    Some(found)
}

/// The roundest number from `least` up to but excluding `beyond`, as a person would choose a
/// threshold.
fn roundest(least: f64, beyond: f64) -> f64 {
    let steps = (-2..=12)
        .rev()
        .flat_map(|power| [10f64.powi(power), 10f64.powi(power) / 2.0]);
    let mut round = steps.map(|step| (least / step).ceil() * step);
    round.find(|it| *it < beyond).unwrap_or(least)
}
