//! Amounts that stay within another.

use std::collections::HashMap;

use rigorrun_judge::value::Row;

use super::{Field, Miner, NOTABLE, Tally, chance};
use crate::job::book::{Rule, Source, Status, Term, Test};
use crate::job::history::{Shape, number};
use crate::job::say::grouped;

type Series = Vec<Option<f64>>;

fn is_within(amount: f64, limit: f64) -> bool {
    amount <= limit + 1e-6
}

fn tally(amounts: &Series, limits: &Series) -> Tally {
    Tally::of(
        amounts
            .iter()
            .zip(limits)
            .map(|(a, b)| Some(is_within((*a)?, (*b)?))),
    )
}

impl Miner<'_> {
    pub(super) fn bounds(&self) -> Vec<Rule> {
        let numbers: Vec<(&Field, Series)> = (self.fields.iter())
            .filter(|it| it.shape == Shape::Number && !self.cast.is_log(it.member))
            .map(|field| {
                (
                    field,
                    field.values.iter().map(|it| number((*it)?)).collect(),
                )
            })
            .collect();
        let mut rules = Vec::new();
        for (amount, amounts) in numbers.iter().filter(|(it, _)| self.is_central(it.member)) {
            // A copy is bounded by whatever bounds its original.
            if matches!(amount.source, Some(Source::From(_) | Source::Constant(_))) {
                continue;
            }
            for (limit, limits) in numbers.iter().filter(|(it, _)| it.source.is_none()) {
                let is_chosen = amount.source.is_some() || amount.member != limit.member;
                let each = tally(amounts, limits);
                if !is_chosen
                    || !self.is_existing(limit.member)
                    || !each.holds()
                    || amounts == limits
                {
                    continue;
                }
                let surprise = each.surprise(chance::when_shuffled(amounts, limits, is_within));
                let test = |per| Test::AtMost {
                    amount: Source::From(amount.term.clone()),
                    limit: limit.term.clone(),
                    per,
                };
                rules.extend(match self.in_sum(amount, amounts, limit, limits) {
                    Some((per, all, more)) => {
                        Some(self.rule(test(Some(per)), &all, surprise + more, ""))
                    }
                    None => (surprise >= NOTABLE - 1.0)
                        .then(|| self.rule(test(None), &each, surprise, "")),
                });
            }
        }
        rules
    }

    /// Where several rows draw on one limit, and together stay within it.
    fn in_sum(
        &self,
        amount: &Field,
        amounts: &Series,
        limit: &Field,
        limits: &Series,
    ) -> Option<(String, Tally, f64)> {
        let links = &self.cast.members[amount.member].links;
        let (per, _) = links
            .iter()
            .find(|(_, (it, _))| *it == limit.member && !self.is_existing(amount.member))?;
        let (owners, mut sums) = (
            self.past.values(amount.member, per),
            HashMap::<_, (f64, usize)>::new(),
        );
        for (owner, amount) in owners.iter().zip(amounts) {
            let sum = sums.entry(owner).or_default();
            *sum = (sum.0 + amount.unwrap_or(0.0), sum.1 + 1);
        }
        let totals: Series = owners.iter().map(|it| it.map(|_| sums[it].0)).collect();
        let (all, shared) = (
            tally(&totals, limits),
            sums.values().filter(|(_, count)| *count > 1).count(),
        );
        let surprise = all.surprise(chance::when_shuffled(&totals, limits, is_within));
        (shared >= 3 && shared * 25 > sums.len() && surprise >= NOTABLE - 1.0)
            .then(|| (per.clone(), all, surprise))
    }

    /// A number that the job lowers and that is never negative, or raises and that never passes
    /// another in its row.
    pub(super) fn balances(&self) -> Vec<Rule> {
        let (history, mut rules) = (self.cast.history, Vec::new());
        for (write, set) in self
            .writes
            .iter()
            .flat_map(|it| it.values.iter().map(move |set| (it, set)))
        {
            let (table, own) = (&write.part.table, Term::of(&write.part.name, set.column));
            let series = |column: &str| -> Series {
                history
                    .rows(table)
                    .iter()
                    .map(|row: &Row| number(row.get(column)?))
                    .collect()
            };
            let mut found = |amount, limit, all: Tally, surprise: f64| {
                let held = grouped(all.tried - all.broken.len());
                let evidence = format!(
                    "held for {held} of {} {table} as they are now",
                    grouped(all.tried)
                );
                let test = Test::AtMost {
                    amount,
                    limit,
                    per: None,
                };
                rules.push(Rule {
                    surprise: surprise.round() as u32,
                    ..Rule::new(Status::Inferred, test, evidence)
                });
            };
            match set.source {
                Source::Difference(both) if both[0] == Source::From(own.clone()) => {
                    let all = Tally::of(series(set.column).into_iter().map(|it| Some(it? >= 0.0)));
                    if all.broken.len() * 25 <= all.tried {
                        let surprise = all.surprise(0.05).max(NOTABLE);
                        found(both[1].clone(), own, all, surprise);
                    }
                }
                Source::Sum(both) if both[0] == Source::From(own.clone()) => {
                    let amounts = series(set.column);
                    let others = (write.part.values.keys()).filter(|it| {
                        write.source(it).is_none() && history.shape(table, it) == Shape::Number
                    });
                    for column in others {
                        let limits = series(column);
                        let all = tally(&amounts, &limits);
                        let surprise =
                            all.surprise(chance::when_shuffled(&amounts, &limits, is_within));
                        if surprise >= super::SEEN_ONCE {
                            let amount = Source::From(Term {
                                is_new: true,
                                ..own.clone()
                            });
                            found(amount, Term::of(&own.row, column), all, surprise);
                        }
                    }
                }
                _ => {}
            }
        }
        rules
    }
}
