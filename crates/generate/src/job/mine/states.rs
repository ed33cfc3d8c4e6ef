//! The states in which rows must be: the starting status, and flags and words of related rows.

use rigorrun_judge::value::lookup;
use rigorrun_judge::verdict::Kind;
use serde_json::Value;

use super::{Field, Miner, NOTABLE, STRIKING, Tally, chance, once_seen};
use crate::job::book::{Presence, Rule, Status, Term, Test};
use crate::job::history::{Shape, alike, is_given};
use crate::job::say::grouped;
use crate::names::Name;

impl Miner<'_> {
    fn is_deleted(&self, member: usize) -> bool {
        self.cast.members[member].kind() == Some(Kind::Deleted)
    }

    /// For what the job overwrites or deletes, which history no longer shows.
    pub(super) fn starting_states(&self) -> Vec<Rule> {
        let (cast, history, mut rules) = (self.cast, self.cast.history, Vec::new());
        for (at, member) in cast.members.iter().enumerate() {
            let Some(change) = member.change.filter(|_| self.is_existing(at)) else {
                continue;
            };
            let is_deleted = self.is_deleted(at);
            let changed = cast.members.iter().filter(|it| it.change.is_some());
            let is_one_of_many = changed.filter(|it| it.table == member.table).count() > 1;
            let follows = is_deleted && member.links.values().any(|(it, _)| self.is_deleted(*it));
            if (follows || is_one_of_many) && !cast.is_named(at) {
                continue;
            }
            let mut has_state = false;
            for (column, old) in member.row.iter().filter(|(_, it)| is_given(it)) {
                let is_state = match history.shape_of(member.table, column, old) {
                    Shape::Word if is_deleted => {
                        Name::of(column).ends_in("status state stage phase")
                    }
                    Shape::Word | Shape::Flag => is_deleted || change.meant.contains(column),
                    _ => false,
                };
                if is_state {
                    let new = change.new.as_ref().and_then(|it| it.get(column));
                    rules.extend(self.starting_state(at, column, old, new));
                    has_state = true;
                }
            }
            let is_stamp = |path: &&String| {
                history.shape(member.table, path) == Shape::Moment
                    && !lookup(member.row, path).is_some_and(is_given)
            };
            if let Some(path) = change.meant.iter().find(is_stamp).filter(|_| !has_state) {
                let field = Term::of(&self.job.rows[at].name, path);
                rules.push(once_seen(
                    Test::Absent { field },
                    "it was empty in the demonstration",
                ));
            }
        }
        for (member, part) in cast.members.iter().zip(&self.job.rows) {
            let mut links = member.links.iter();
            let gone = links.find(|(_, (it, _))| self.is_deleted(*it));
            if let Some((column, _)) = gone.filter(|_| member.is == Presence::Absent) {
                let test = Test::Absent {
                    field: Term::of(&part.name, column),
                };
                rules.push(once_seen(
                    test,
                    "there was none in the demonstration, and others have one",
                ));
            }
        }
        rules
    }

    fn starting_state(
        &self,
        at: usize,
        column: &str,
        old: &Value,
        new: Option<&Value>,
    ) -> Option<Rule> {
        let table = self.cast.members[at].table;
        let levels = self.cast.history.levels(table, column);
        let logged = new.and_then(|new| self.transitions(&levels, old, new));
        let values = logged
            .as_ref()
            .map_or(vec![old.clone()], |(from, _)| from.clone());
        let others = levels
            .iter()
            .map(|(it, _)| *it)
            .filter(|it| !values.contains(it));
        let test = Test::OneOf {
            field: Term::of(&self.job.rows[at].name, column),
            others: Some(Vec::from_iter(others.cloned())).filter(|it| !it.is_empty())?,
            values,
        };
        let rule = once_seen(test, "it was so in the demonstration");
        Some(match logged {
            Some((_, (log, moves))) => Rule {
                surprise: chance::surprise(moves, 0, 0.5).round() as u32,
                ..Rule::new(
                    Status::Inferred,
                    rule.test,
                    format!("held for {0} of {0} such moves in {log}", grouped(moves)),
                )
            },
            None if new.is_some() => Rule {
                surprise: NOTABLE as u32,
                ..rule
            },
            None => rule,
        })
    }

    /// From a table that logs moves between these levels: those that lead to `new`, with the
    /// table and the number of such moves.
    fn transitions(
        &self,
        levels: &[(&Value, usize)],
        old: &Value,
        new: &Value,
    ) -> Option<(Vec<Value>, (&str, usize))> {
        let mut created = self
            .cast
            .members
            .iter()
            .filter(|it| it.is == Presence::Created);
        created.find_map(|log| {
            let column = |wanted| {
                log.row
                    .iter()
                    .find(|(_, it)| it.is_string() && *it == wanted)
            };
            let ((from, _), (to, _)) = (column(old)?, column(new)?);
            let rows = self.cast.history.rows(log.table).iter();
            let starts: Vec<&Value> = rows
                .filter(|it| it.get(to) == Some(new))
                .filter_map(|it| it.get(from))
                .collect();
            let count = |level: &Value| starts.iter().filter(|it| **it == level).count();
            let mut usual = vec![old.clone()];
            let logged = self.cast.history.levels(log.table, from);
            for (level, _) in levels.iter().chain(&logged) {
                if count(level) * 25 > starts.len() && !usual.contains(level) {
                    usual.push((*level).clone());
                }
            }
            let moves = usual.iter().map(count).sum();
            (moves >= 5).then_some((usual, (log.table, moves)))
        })
    }

    /// Values that many rows have, and those that the job was done to do not.
    pub(super) fn states(&self) -> Vec<Rule> {
        let is_state = |field: &&Field| {
            matches!(field.shape, Shape::Word | Shape::Flag)
                && field.source.is_none()
                && self.cast.members[field.member].is != Presence::Created
        };
        let state = |field: &Field| {
            let levels = self.cast.history.levels(field.table, &field.term.column);
            let (all, times) = (
                levels.iter().map(|(_, count)| count).sum::<usize>(),
                field.values.iter().flatten(),
            );
            let tried = times.clone().count();
            let (others, values): (Vec<_>, Vec<_>) =
                levels.iter().copied().partition(|(level, count)| {
                    let seen = times.clone().filter(|it| alike(it, level)).count();
                    seen * 25 <= tried && seen * all * 4 <= tried * count
                });
            let share = others.iter().map(|(_, count)| count).sum::<usize>() as f64 / all as f64;
            let tally = Tally::of(
                field
                    .values
                    .iter()
                    .map(|it| it.map(|it| values.iter().any(|(level, _)| alike(it, level)))),
            );
            // Where nearly every row that could have played the part did, the rest are left out
            // for a reason, however few they are.
            let distinct = self.distinct(field.member);
            let eligible = all as f64 * (1.0 - share);
            let is_thorough =
                distinct as f64 >= 0.8 * eligible && tried >= 3 * distinct && field.steps <= 1;
            let weight = if is_thorough {
                1.0
            } else {
                distinct as f64 / tried.max(1) as f64
            };
            let surprise = tally.surprise(share) * weight.min(1.0);
            let needed = if field.steps <= 1 {
                NOTABLE - 1.0
            } else {
                STRIKING
            };
            let list = |levels: Vec<(&Value, usize)>| {
                levels.into_iter().map(|(it, _)| it.clone()).collect()
            };
            let remark = format!("; {:.0}% of {} are otherwise", share * 100.0, field.table);
            let test = Test::OneOf {
                field: field.term.clone(),
                values: list(values),
                others: list(others),
            };
            (surprise >= needed).then(|| self.rule(test, &tally, surprise, &remark))
        };
        self.fields
            .iter()
            .filter(is_state)
            .filter_map(state)
            .collect()
    }
}
