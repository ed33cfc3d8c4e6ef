//! What must be there: a field, a link or a related row, always or under a condition.

use std::collections::HashSet;

use super::{Field, Miner, NOTABLE, STRIKING, Tally};
use crate::job::book::{Presence, Rule, Source, Test, When};
use crate::job::history::{Shape, alike, from_number, is_given, is_set, number, tuple};
use crate::job::say::shown;

/// An approval may be due above an amount, and also under a flag.
const MAX_CONDITIONS: usize = 2;

struct Found {
    when: When,
    applies: Vec<bool>,
    tally: Tally,
    surprise: f64,
    remark: String,
}

impl Miner<'_> {
    pub(super) fn logs(&self) -> Vec<Rule> {
        let logs = (0..self.cast.members.len()).filter(|&at| self.cast.is_log(at));
        let rule = |at: usize| {
            let test = Test::Logged {
                row: self.job.rows[at].name.clone(),
            };
            let rows = self.past.bound[at].iter().flat_map(|it| &it.rows);
            let tally = Tally::of(rows.map(|it| Some(it.is_some())));
            match tally.holds() {
                true => self.rule(test, &tally, tally.surprise(0.5), ""),
                false => super::once_seen(test, "seen in the demonstration"),
            }
        };
        logs.map(rule).collect()
    }

    /// Whether the field is the link by which a row hangs on the job's rows.
    fn is_tie(&self, field: &Field) -> bool {
        self.cast.members[field.member].is_support
            && (self.past.bound[field.member].iter())
                .any(|it| it.by.first() == Some(&field.term.column))
    }

    pub(super) fn needs(&self) -> Vec<Rule> {
        let mut rules = Vec::new();
        for field in &self.fields {
            let (is_tie, is_central) = (self.is_tie(field), self.is_central(field.member));
            let is_nullable = self
                .cast
                .history
                .is_nullable(field.table, &field.term.column);
            let is_ours = matches!(
                field.source,
                None | Some(Source::Input(_) | Source::From(_))
            );
            let is_flag = field.shape == Shape::Flag;
            if !(is_tie
                || (is_central && is_ours && (is_nullable || is_flag || field.source.is_some())))
            {
                continue;
            }
            let present: Vec<bool> = (field.values.iter())
                .map(|it| it.is_some_and(|it| !is_flag || is_set(it)))
                .collect();
            let always = Tally::of(present.iter().map(|&it| Some(it)));
            let never = Tally::of(present.iter().map(|&it| Some(!it)));
            let term = field.term.clone();
            if is_flag && (always.holds() || never.holds()) {
                continue;
            } else if always.holds() || never.holds() {
                let (share, weight) = self.usual_share(field, is_tie);
                let (test, tally, surprise) = match always.holds() {
                    true if field.source.is_some() && !is_nullable => continue,
                    true if field.source.is_some() => (
                        Test::Present {
                            field: term,
                            when: None,
                        },
                        &always,
                        always.surprise(0.1),
                    ),
                    true => (
                        Test::Present {
                            field: term,
                            when: None,
                        },
                        &always,
                        always.surprise(1.0 - share) * weight,
                    ),
                    // What a later step fills in is no condition of this one.
                    false if field.member == self.cast.anchor && field.shape != Shape::Moment => {
                        continue;
                    }
                    false => (
                        Test::Absent { field: term },
                        &never,
                        never.surprise(share) * weight,
                    ),
                };
                let needed = if field.source.is_some() { 1.0 } else { NOTABLE };
                rules.extend((surprise >= needed).then(|| self.rule(test, tally, surprise, "")));
            } else if is_tie
                || is_flag
                || field.target.is_some()
                || field.shape == Shape::Private
                || field.source.is_some()
            {
                rules.extend(self.conditions(field, &present));
            }
        }
        rules
    }

    /// How many of all the rows that could have it do, and the weight of one time as evidence.
    fn usual_share(&self, field: &Field, is_tie: bool) -> (f64, f64) {
        let (history, column) = (self.cast.history, &field.term.column);
        let owner = match &self.past.bound[field.member] {
            Some(bound) if is_tie => bound.via,
            _ => field.member,
        };
        let rows = history.rows(field.table).iter();
        let having = match is_tie {
            true => rows
                .filter_map(|row| tuple(row, std::slice::from_ref(column)))
                .collect::<HashSet<_>>()
                .len(),
            false => rows
                .filter(|row| row.get(column).is_some_and(is_given))
                .count(),
        };
        let all = history.rows(self.cast.members[owner].table).len().max(1);
        (
            having as f64 / all as f64,
            self.distinct(owner) as f64 / self.past.times.max(1) as f64,
        )
    }

    fn conditions(&self, need: &Field, present: &[bool]) -> Vec<Rule> {
        let mut open = vec![true; present.len()];
        let mut rules = Vec::new();
        for _ in 0..MAX_CONDITIONS {
            let lacking = present
                .iter()
                .zip(&open)
                .filter(|(it, open)| **open && !**it)
                .count();
            let share = lacking as f64 / open.iter().filter(|it| **it).count().max(1) as f64;
            let is_cause = |field: &&Field| {
                // What exists only where the need is met cannot be what calls for it.
                let mut unmet = field.values.iter().zip(present).filter(|(_, it)| !**it);
                field.term != need.term
                    && !self.cast.is_log(field.member)
                    && !matches!(field.source, Some(Source::Constant(_)))
                    && (self.cast.members[field.member].is != Presence::Created
                        || field.source.is_some())
                    && unmet.any(|(it, _)| it.is_some())
            };
            let found = self
                .fields
                .iter()
                .filter(is_cause)
                .flat_map(|field| match field.shape {
                    Shape::Number => Vec::from_iter(threshold(field, present, &open, share)),
                    Shape::Flag | Shape::Word => self.levels(field, present, &open, share),
                    _ => Vec::new(),
                });
            let best = found.rev().max_by(|a, b| a.surprise.total_cmp(&b.surprise));
            let Some(best) = best.filter(|it| it.surprise >= STRIKING) else {
                break;
            };
            open.iter_mut()
                .zip(&best.applies)
                .for_each(|(open, applies)| *open &= !applies);
            let test = Test::Present {
                field: need.term.clone(),
                when: Some(best.when),
            };
            rules.push(self.rule(test, &best.tally, best.surprise, &best.remark));
        }
        rules
    }

    fn levels(&self, field: &Field, present: &[bool], open: &[bool], share: f64) -> Vec<Found> {
        let levels = self.cast.history.levels(field.table, &field.term.column);
        let found = |(level, _): (&serde_json::Value, usize)| {
            let applies: Vec<bool> = field
                .values
                .iter()
                .map(|it| it.is_some_and(|it| alike(it, level)))
                .collect();
            let when = When::Is {
                field: field.term.clone(),
                value: level.clone(),
            };
            Found::new(when, applies, present, open, share)
        };
        levels.into_iter().map(found).collect()
    }
}

impl Found {
    /// Only the times that no earlier condition explains count towards its surprise.
    fn new(when: When, applies: Vec<bool>, present: &[bool], open: &[bool], share: f64) -> Self {
        let tally = |counts: &dyn Fn(usize) -> bool| {
            Tally::of(
                (0..present.len())
                    .map(|time| (applies[time] && counts(time)).then_some(present[time])),
            )
        };
        Self {
            surprise: tally(&|time| open[time]).surprise(share),
            tally: tally(&|_| true),
            remark: " to which it applies".into(),
            when,
            applies,
        }
    }
}

fn threshold(field: &Field, present: &[bool], open: &[bool], share: f64) -> Option<Found> {
    let amounts: Vec<Option<f64>> = field.values.iter().map(|it| number((*it)?)).collect();
    let those = |wanted: bool| {
        let mut those: Vec<f64> = (0..amounts.len())
            .filter(|&time| open[time] && present[time] == wanted)
            .filter_map(|time| amounts[time])
            .collect();
        those.sort_by(|a, b| b.total_cmp(a));
        those
    };
    let (with, without) = (those(true), those(false));
    let above = |edge: f64| with.partition_point(|it| *it > edge);
    let surprise = |&(skipped, &edge): &(usize, &f64)| {
        super::chance::surprise(above(edge) + skipped, skipped, share)
    };
    let edges = without
        .iter()
        .enumerate()
        .filter(|(skipped, edge)| skipped * 25 <= above(**edge));
    let (skipped, &under) = edges
        .rev()
        .max_by(|a, b| surprise(a).total_cmp(&surprise(b)))?;
    let next = *with[..above(under)].last()?;
    // Where it is also given unasked, the next amount may still lie below the line.
    let is_sharp = above(under) == with.len();
    let line = roundest(
        under,
        if is_sharp {
            next
        } else {
            next.max(under * 1.05)
        },
    );
    let over = *with[..above(line)].last()?;
    let when = When::Above {
        field: field.term.clone(),
        threshold: from_number(line),
        under: from_number(under),
        over: from_number(over),
    };
    let applies = amounts
        .iter()
        .map(|it| it.is_some_and(|it| it > line))
        .collect();
    let mut found = Found::new(when, applies, present, open, share);
    let aside = if skipped > 0 {
        ", exceptions aside,"
    } else {
        ""
    };
    found.remark += &format!(
        "; the largest without it{aside} was {}",
        shown(&from_number(under))
    );
    Some(found)
}

/// The number that a person would have chosen, from `least` up to and short of `beyond`.
fn roundest(least: f64, beyond: f64) -> f64 {
    let steps = (-2..=12)
        .rev()
        .flat_map(|power| [10f64.powi(power), 10f64.powi(power) / 2.0]);
    let mut round = steps.map(|step| (least / step).ceil() * step);
    round.find(|it| *it < beyond).unwrap_or(least)
}
