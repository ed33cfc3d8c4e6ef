//! Mines amounts that never exceed a limit.

use std::collections::HashMap;

use super::{Field, Miner, SEEN_ONCE, SIGNIFICANT, Tally, chance};
use crate::job::history::ColumnClass;
use crate::job::rules::describe::with_commas;
use crate::job::rules::{Rule, Status, Term, Test, ValueSource, Write};
use crate::job::value::number;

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
    pub(super) fn limit_rules(&self) -> Vec<Rule> {
        let numbers: Vec<(&Field, Series)> = (self.fields.iter())
            .filter(|it| it.class == ColumnClass::Number && !self.related.is_log(it.member))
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
            if matches!(
                amount.source,
                Some(ValueSource::From(_) | ValueSource::Constant(_))
            ) {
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
                    amount: ValueSource::From(amount.term.clone()),
                    limit: limit.term.clone(),
                    per,
                };
                rules.extend(match self.summed_limit(amount, amounts, limit, limits) {
                    Some((per, all, more)) => {
                        Some(self.rule(test(Some(per)), &all, surprise + more, ""))
                    }
                    None => (surprise >= SIGNIFICANT - 1.0)
                        .then(|| self.rule(test(None), &each, surprise, "")),
                });
            }
        }
        rules
    }

    /// If several rows count towards one limit and their sum stays within it: the column that
    /// groups them, the tally, and the surprise.
    fn summed_limit(
        &self,
        amount: &Field,
        amounts: &Series,
        limit: &Field,
        limits: &Series,
    ) -> Option<(String, Tally, f64)> {
        let links = &self.related.members[amount.member].links;
        let (per, _) = links
            .iter()
            .find(|(_, (it, _))| *it == limit.member && !self.is_existing(amount.member))?;
        let (owners, mut sums) = (
            self.occurrences.values(amount.member, per),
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
        (shared >= 3 && shared * 25 > sums.len() && surprise >= SIGNIFICANT - 1.0)
            .then(|| (per.clone(), all, surprise))
    }

    /// For a number that the job lowers and that is never negative, or that it raises and that
    /// never exceeds another column of its row.
    pub(super) fn balance_rules(&self) -> Vec<Rule> {
        let mut rules = Vec::new();
        for write in self.writes.iter().filter(|it| it.is_required()) {
            for assignment in &write.values {
                let own = Term::of(&write.template.name, assignment.column);
                let old_value = ValueSource::From(own.clone());
                match assignment.source {
                    ValueSource::Difference(both) if both[0] == old_value => {
                        rules.extend(self.never_negative(write, own, &both[1]))
                    }
                    ValueSource::Sum(both) if both[0] == old_value => {
                        rules.extend(self.capped(write, own))
                    }
                    _ => {}
                }
            }
        }
        rules
    }

    fn never_negative(&self, write: &Write, balance: Term, amount: &ValueSource) -> Option<Rule> {
        let table = &write.template.table;
        let all = Tally::of(
            self.current(table, &balance.column)
                .into_iter()
                .map(|it| Some(it? >= 0.0)),
        );
        let test = Test::AtMost {
            amount: amount.clone(),
            limit: balance,
            per: None,
        };
        (all.violations.len() * 25 <= all.total)
            .then(|| balance_rule(test, table, &all, all.surprise(0.05).max(SIGNIFICANT)))
    }

    fn capped(&self, write: &Write, total: Term) -> Vec<Rule> {
        let table = &write.template.table;
        let totals = self.current(table, &total.column);
        let is_cap = |it: &&String| {
            write.source(it).is_none()
                && self.related.history.class(table, it) == ColumnClass::Number
        };
        let rule = |column: &String| {
            let limits = self.current(table, column);
            let all = tally(&totals, &limits);
            let surprise = all.surprise(chance::when_shuffled(&totals, &limits, is_within));
            let amount = ValueSource::From(Term {
                is_new: true,
                ..total.clone()
            });
            let test = Test::AtMost {
                amount,
                limit: Term::of(&total.row, column),
                per: None,
            };
            (surprise >= SEEN_ONCE).then(|| balance_rule(test, table, &all, surprise))
        };
        write
            .template
            .values
            .keys()
            .filter(is_cap)
            .filter_map(rule)
            .collect()
    }

    /// A column's values in every row of its table today.
    fn current(&self, table: &str, column: &str) -> Series {
        self.related
            .history
            .rows(table)
            .iter()
            .map(|row| number(row.get(column)?))
            .collect()
    }
}

fn balance_rule(test: Test, table: &str, tally: &Tally, surprise: f64) -> Rule {
    let (held, all) = (
        with_commas(tally.total - tally.violations.len()),
        with_commas(tally.total),
    );
    let evidence = format!("held for {held} of {all} {table} as they are now");
    Rule {
        surprise: surprise.round() as u32,
        ..Rule::new(Status::Inferred, test, evidence)
    }
}
