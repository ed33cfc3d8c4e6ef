//! Mines pairs of links that always refer to the same row, or never do.

use std::collections::HashSet;

use super::{Field, Miner, SIGNIFICANT, Tally, chance};
use crate::job::rules::{Rule, Test};
use crate::job::value::same_value;

impl Miner<'_> {
    /// The row that was chosen in doing the job, and whose links determine this one.
    fn root(&self, mut member: usize) -> usize {
        while let Some(matched) = &self.occurrences.matched[member]
            && !self.is_central(member)
            && matched.via_columns.is_empty()
        {
            member = matched.via;
        }
        member
    }

    pub(super) fn link_rules(&self) -> Vec<Rule> {
        let is_matched = |field: &Field| {
            (self.occurrences.matched[field.member].iter())
                .any(|it| it.via_columns.contains(&field.term.column))
        };
        let mut links: Vec<&Field> = (self.fields.iter())
            .filter(|it| it.target.is_some() && !is_matched(it))
            .collect();
        links.sort_by_cached_key(|it| {
            let is_optional = it.values.iter().flatten().count() * 10 < it.values.len() * 9;
            (
                self.related.is_log(it.member),
                is_optional,
                it.source.is_some(),
                it.distance,
            )
        });
        // Of links that always agree, the first stands for the others.
        let mut redundant = HashSet::new();
        let mut rules = Vec::new();
        for are_equal in [true, false] {
            for (first, a) in links.iter().enumerate() {
                for (second, b) in links.iter().enumerate().skip(first + 1) {
                    if a.target != b.target
                        || redundant.contains(&first)
                        || redundant.contains(&second)
                    {
                        continue;
                    }
                    let both = a.values.iter().zip(&b.values);
                    let tally =
                        Tally::of(both.map(|(&x, &y)| Some(same_value(x?, y?) == are_equal)));
                    if tally.holds() && are_equal {
                        redundant.insert(second);
                        rules.extend(self.always_same(a, b, &tally));
                    } else if tally.holds() {
                        rules.extend(self.always_different(a, b, &tally));
                    }
                }
            }
        }
        rules
    }

    /// It is a rule only if whoever does the job could have made the two differ.
    fn always_same(&self, a: &Field, b: &Field, tally: &Tally) -> Option<Rule> {
        let is_chosen =
            a.source.is_some() || b.source.is_some() || self.root(a.member) != self.root(b.member);
        let surprise = tally.surprise(chance::when_shuffled(&a.values, &b.values, same_value));
        let test = Test::Same {
            field: b.term.clone(),
            other: a.term.clone(),
        };
        (is_chosen && !self.related.is_log(b.member) && surprise >= SIGNIFICANT)
            .then(|| self.rule(test, tally, surprise, ""))
    }

    fn always_different(&self, a: &Field, b: &Field, tally: &Tally) -> Option<Rule> {
        let is_near = |it: &Field| {
            self.is_central(it.member)
                || self.occurrences.matched[it.member]
                    .iter()
                    .any(|it| !it.via_columns.is_empty())
        };
        let is_of_the_job = |it: &Field| {
            it.source.is_some()
                || it.member == self.related.main_row
                || self.related.members[it.member].is_child
        };
        let matters = is_near(a) && is_near(b) && (is_of_the_job(a) || is_of_the_job(b));
        let mut share = chance::when_shuffled(&a.values, &b.values, |x, y| !same_value(x, y));
        if a.member == b.member {
            let targets = self.related.history.rows(a.target.unwrap_or_default());
            share = share.max(1.0 / targets.len() as f64);
        }
        let surprise = tally.surprise(share);
        let test = Test::Differs {
            field: b.term.clone(),
            other: a.term.clone(),
        };
        (matters && surprise >= 1.5).then(|| self.rule(test, tally, surprise, ""))
    }
}
