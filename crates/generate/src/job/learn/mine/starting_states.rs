//! Mines the state that a row must be in before the job overwrites or deletes it.

use rigorrun_judge::value::lookup;
use rigorrun_judge::verdict::ChangeKind;
use serde_json::Value;

use super::{Miner, SIGNIFICANT, chance, seen_once};
use crate::job::history::ColumnClass;
use crate::job::rules::describe::with_commas;
use crate::job::rules::{Presence, Rule, Status, Term, Test};
use crate::job::value::{is_filled, is_present};
use crate::names::Name;

impl Miner<'_> {
    fn is_deleted(&self, member: usize) -> bool {
        self.related.members[member].kind() == Some(ChangeKind::Deleted)
    }

    /// History no longer shows these states, so the evidence is the demonstration, or a log of
    /// transitions.
    pub(super) fn starting_states(&self) -> Vec<Rule> {
        let all = 0..self.related.members.len();
        let changed = all
            .clone()
            .filter(|&at| self.is_existing(at) && self.is_subject(at));
        let states = changed.flat_map(|at| self.starting_states_of(at));
        states
            .chain(all.filter_map(|at| self.blocks_deletion(at)))
            .collect()
    }

    /// False for a row that only changed along with others, as in a cascading delete.
    fn is_subject(&self, at: usize) -> bool {
        let member = &self.related.members[at];
        let changed = self.related.members.iter().filter(|it| it.change.is_some());
        let is_one_of_many = changed.filter(|it| it.table == member.table).count() > 1;
        let is_cascade =
            self.is_deleted(at) && member.links.values().any(|(it, _)| self.is_deleted(*it));
        self.related.is_named(at) || !(is_cascade || is_one_of_many || self.related.only_counts(at))
    }

    fn starting_states_of(&self, at: usize) -> Vec<Rule> {
        let (history, member) = (self.related.history, &self.related.members[at]);
        let Some(change) = member.change else {
            return Vec::new();
        };
        let is_deleted = self.is_deleted(at);
        let is_state = |(column, old): &(&String, &Value)| {
            is_present(old)
                && match history.class_of(member.table, column, old) {
                    ColumnClass::Enum if is_deleted => {
                        Name::of(column).ends_in("status state stage phase")
                    }
                    ColumnClass::Enum | ColumnClass::Flag => {
                        is_deleted || change.deliberate.contains(column)
                    }
                    _ => false,
                }
        };
        let states = Vec::from_iter(member.row.iter().filter(is_state));
        // Without a status, a timestamp such as `approved_at` serves as one.
        let was_empty_time = |path: &&String| {
            history.class(member.table, path) == ColumnClass::Time
                && !lookup(member.row, path).is_some_and(|it| is_filled(path, it))
        };
        if let Some(path) = change
            .deliberate
            .iter()
            .find(was_empty_time)
            .filter(|_| states.is_empty())
        {
            let field = Term::of(&self.job.rows[at].name, path);
            return vec![seen_once(
                Test::Absent { field },
                "it was empty in the demonstration",
            )];
        }
        let new = |column| change.new.as_ref()?.get(column);
        states
            .into_iter()
            .filter_map(|(column, old)| self.starting_state(at, column, old, new(column)))
            .collect()
    }

    /// If the deleted row lacked a kind of child that others have, such a child may forbid deletion.
    fn blocks_deletion(&self, at: usize) -> Option<Rule> {
        let member = Some(&self.related.members[at]).filter(|it| it.is == Presence::Absent)?;
        let (column, _) = member
            .links
            .iter()
            .find(|(_, (it, _))| self.is_deleted(*it))?;
        let field = Term::of(&self.job.rows[at].name, column);
        Some(seen_once(
            Test::Absent { field },
            "there was none in the demonstration, and others have one",
        ))
    }

    fn starting_state(
        &self,
        at: usize,
        column: &str,
        old: &Value,
        new: Option<&Value>,
    ) -> Option<Rule> {
        let table = self.related.members[at].table;
        let value_counts = self.related.history.value_counts(table, column);
        let logged = new.and_then(|new| self.transitions(&value_counts, old, new));
        let values = logged
            .as_ref()
            .map_or(vec![old.clone()], |(from, _)| from.clone());
        let others = value_counts
            .iter()
            .map(|(it, _)| *it)
            .filter(|it| !values.contains(it));
        let test = Test::OneOf {
            field: Term::of(&self.job.rows[at].name, column),
            others: Some(Vec::from_iter(others.cloned())).filter(|it| !it.is_empty())?,
            values,
        };
        let rule = seen_once(test, "it was so in the demonstration");
        Some(match logged {
            Some((_, (log, moves))) => Rule {
                surprise: chance::surprise(moves, 0, 0.5).round() as u32,
                ..Rule::new(
                    Status::Inferred,
                    rule.test,
                    format!(
                        "held for {0} of {0} such moves in {log}",
                        with_commas(moves)
                    ),
                )
            },
            None if new.is_some() => Rule {
                surprise: SIGNIFICANT as u32,
                ..rule
            },
            None => rule,
        })
    }

    /// If the job also logs the transition: the states from which the log shows moves to `new`, the
    /// log's table, and the number of such moves.
    fn transitions(
        &self,
        value_counts: &[(&Value, usize)],
        old: &Value,
        new: &Value,
    ) -> Option<(Vec<Value>, (&str, usize))> {
        let mut created = self
            .related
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
            let rows = self.related.history.rows(log.table).iter();
            let starts: Vec<&Value> = rows
                .filter(|it| it.get(to) == Some(new))
                .filter_map(|it| it.get(from))
                .collect();
            let count = |level: &Value| starts.iter().filter(|it| **it == level).count();
            let mut allowed = vec![old.clone()];
            let logged = self.related.history.value_counts(log.table, from);
            for (level, _) in value_counts.iter().chain(&logged) {
                if count(level) * 25 > starts.len() && !allowed.contains(level) {
                    allowed.push((*level).clone());
                }
            }
            let moves = allowed.iter().map(count).sum();
            (moves >= 5).then_some((allowed, (log.table, moves)))
        })
    }
}
