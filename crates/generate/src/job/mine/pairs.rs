//! Links that always agree or never do, and what is done at most once.

use std::collections::HashSet;

use rigorrun_judge::value::lookup;
use serde_json::Value;

use super::{Field, Miner, NOTABLE, Tally, chance};
use crate::graph::unique_sets;
use crate::job::book::{Rule, Source, Test};
use crate::job::history::{Shape, alike};

const MAX_KEY_COLUMNS: usize = 6;

impl Miner<'_> {
    /// The row that the job chose, and through which this one follows.
    fn root(&self, mut member: usize) -> usize {
        while let Some(bound) = &self.past.bound[member]
            && !self.is_central(member)
            && bound.by.is_empty()
        {
            member = bound.via;
        }
        member
    }

    pub(super) fn pairs(&self) -> Vec<Rule> {
        let is_matched = |field: &Field| {
            (self.past.bound[field.member].iter()).any(|it| it.by.contains(&field.term.column))
        };
        let mut links: Vec<&Field> = (self.fields.iter())
            .filter(|it| it.target.is_some() && !is_matched(it))
            .collect();
        links.sort_by_cached_key(|it| {
            let is_optional = it.values.iter().flatten().count() * 10 < it.values.len() * 9;
            (
                self.cast.is_log(it.member),
                is_optional,
                it.source.is_some(),
                it.steps,
            )
        });
        // The first of each set of links that always agree stands for the rest.
        let mut echoes = HashSet::new();
        let mut rules = Vec::new();
        for wants_same in [true, false] {
            for (first, a) in links.iter().enumerate() {
                for (second, b) in links.iter().enumerate().skip(first + 1) {
                    if a.target != b.target || echoes.contains(&first) || echoes.contains(&second) {
                        continue;
                    }
                    let holds = |x: &Value, y: &Value| alike(x, y) == wants_same;
                    let tally = Tally::of(
                        a.values
                            .iter()
                            .zip(&b.values)
                            .map(|(x, y)| Some(holds((*x)?, (*y)?))),
                    );
                    if !tally.holds() {
                        continue;
                    }
                    if wants_same {
                        echoes.insert(second);
                    }
                    let is_written = a.source.is_some() || b.source.is_some();
                    let is_chosen = is_written || self.root(a.member) != self.root(b.member);
                    let is_near = |it: &Field| {
                        self.is_central(it.member)
                            || !self.past.bound[it.member].iter().all(|it| it.by.is_empty())
                    };
                    let is_of_the_job = |it: &Field| {
                        it.source.is_some()
                            || it.member == self.cast.anchor
                            || self.cast.members[it.member].is_support
                    };
                    let matters = match wants_same {
                        true => is_chosen && !self.cast.is_log(b.member),
                        false => is_near(a) && is_near(b) && (is_of_the_job(a) || is_of_the_job(b)),
                    };
                    let mut share = chance::when_shuffled(&a.values, &b.values, holds);
                    if !wants_same && a.member == b.member {
                        share = share.max(
                            1.0 / self.cast.history.rows(a.target.unwrap_or_default()).len() as f64,
                        );
                    }
                    let surprise = tally.surprise(share);
                    let (field, other) = (b.term.clone(), a.term.clone());
                    let (test, needed) = match wants_same {
                        true => (Test::Same { field, other }, NOTABLE),
                        false => (Test::Differs { field, other }, 1.5),
                    };
                    rules.extend(
                        (matters && surprise >= needed)
                            .then(|| self.rule(test, &tally, surprise, "")),
                    );
                }
            }
        }
        rules
    }

    /// The smallest sets of a new row's columns in which no two rows agree.
    pub(super) fn once(&self) -> Vec<Rule> {
        let anchor = self.cast.anchor;
        let is_key = |field: &&Field| {
            field.member == anchor
                && !self.is_existing(anchor)
                && match field.source {
                    Some(Source::From(_)) => field.target.is_some(),
                    Some(Source::Input(_)) => {
                        self.population(field).is_some()
                            || matches!(field.shape, Shape::Moment | Shape::Word)
                    }
                    _ => false,
                }
        };
        let columns: Vec<&Field> = self
            .fields
            .iter()
            .filter(is_key)
            .take(MAX_KEY_COLUMNS)
            .collect();
        let mut sets: Vec<u32> = (1u32..1 << columns.len())
            .filter(|it| it.count_ones() <= 3)
            .collect();
        sets.sort_by_key(|set| set.count_ones());
        let (mut unique, mut rules) = (Vec::<u32>::new(), Vec::new());
        let (everything, live) = (vec![true; self.past.times], self.still_as_made());
        for set in sets {
            let key: Vec<&Field> = (0..columns.len())
                .filter(|at| set & 1 << at != 0)
                .map(|at| columns[at])
                .collect();
            if unique.iter().any(|known| known & set == *known)
                || key.iter().all(|it| self.population(it).is_none())
            {
                continue;
            }
            let found = [
                (&everything, ""),
                (&live, " that are still as the job made them"),
            ]
            .into_iter()
            .map(|(counted, remark)| (repeats(&key, counted), remark))
            .find(|(tally, _)| tally.holds() && tally.broken.len() * 50 <= tally.tried);
            let Some((tally, remark)) = found else {
                continue;
            };
            let per: Vec<String> = key.iter().map(|it| it.term.column.clone()).collect();
            let is_declared = unique_sets(&self.cast.history.catalog[key[0].table])
                .any(|it| it.iter().all(|column| per.contains(column)));
            let room: f64 = key
                .iter()
                .map(|it| self.room(it, key.len()) as f64)
                .product();
            let share = 1.0 - (-(tally.tried as f64) / (2.0 * room)).exp();
            let surprise = tally.surprise(share) + if is_declared { NOTABLE } else { 0.0 };
            if surprise >= NOTABLE - 2.0 {
                let test = Test::Once {
                    row: key[0].term.row.clone(),
                    per,
                };
                rules.push(self.rule(test, &tally, surprise, remark));
            }
            if surprise >= NOTABLE - 2.0 || tally.broken.is_empty() {
                unique.push(set);
            }
        }
        rules
    }

    /// The table of which a column names a row: by a link, or by quoting its reference.
    fn population<'b>(&'b self, field: &Field<'b>) -> Option<&'b str> {
        field.target.or_else(|| match field.source? {
            Source::Input(name) => Some(self.cast.members[self.cast.named.get(name)?.0].table),
            _ => None,
        })
    }

    /// How many values a column could have taken.
    fn room(&self, field: &Field, of: usize) -> usize {
        match self.population(field) {
            Some(table) if of == 1 => self.cast.history.rows(table).len(),
            _ => field.values.iter().flatten().collect::<HashSet<_>>().len(),
        }
    }

    /// For each time, whether its row has not since been cancelled, returned or the like.
    fn still_as_made(&self) -> Vec<bool> {
        let (anchor, part) = (self.cast.anchor, &self.job.rows[self.cast.anchor]);
        let marks: Vec<_> = (part.values.iter())
            .filter(|(column, value)| match self.source(anchor, column) {
                Some(Source::Constant(_)) => value.is_string(),
                None => self.cast.history.shape(&part.table, column) == Shape::Moment,
                _ => false,
            })
            .collect();
        let rows = self.past.bound[anchor]
            .iter()
            .flat_map(|it| &it.rows)
            .flatten();
        rows.map(|row| {
            marks
                .iter()
                .all(|(column, it)| lookup(row, column).unwrap_or(&Value::Null) == *it)
        })
        .collect()
    }
}

fn repeats(key: &[&Field], counted: &[bool]) -> Tally {
    let mut seen = HashSet::new();
    Tally::of(counted.iter().enumerate().map(|(time, counts)| {
        let values: Vec<&Value> = key
            .iter()
            .map(|it| it.values[time])
            .collect::<Option<_>>()?;
        counts.then(|| seen.insert(values))
    }))
}
