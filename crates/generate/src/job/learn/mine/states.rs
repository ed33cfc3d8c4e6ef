//! Mines the states that related rows must be in: values that many rows have, but none that the job
//! was done to.

use std::collections::HashSet;

use serde_json::Value;

use super::{Field, HIGHLY_SIGNIFICANT, Miner, SIGNIFICANT, Tally};
use crate::job::history::ColumnClass;
use crate::job::rules::{Presence, Rule, Test};
use crate::job::value::same_value;
use crate::names::{ENUMS, Name};

impl Miner<'_> {
    pub(super) fn states(&self) -> Vec<Rule> {
        let is_state = |field: &&Field| {
            matches!(field.class, ColumnClass::Enum | ColumnClass::Flag)
                && field.source.is_none()
                && self.related.members[field.member].is != Presence::Created
        };
        let mut fields = Vec::from_iter(self.fields.iter().filter(is_state));
        fields.sort_by_key(|it| !Name::of(&it.term.column).ends_in(ENUMS));
        // Columns that rule out the very same rows are one rule.
        let mut seen = HashSet::new();
        let rule = |field: &Field| {
            let rule = self.state_rule(field)?;
            let Test::OneOf { others, .. } = &rule.test else {
                return None;
            };
            let rows = self.related.history.rows(field.table).iter();
            let is_ruled_out = rows.map(|row| {
                row.get(&field.term.column)
                    .is_some_and(|it| others.contains(it))
            });
            seen.insert((field.member, Vec::from_iter(is_ruled_out)))
                .then_some(rule)
        };
        fields.into_iter().filter_map(rule).collect()
    }

    fn state_rule(&self, field: &Field) -> Option<Rule> {
        let value_counts = self
            .related
            .history
            .value_counts(field.table, &field.term.column);
        let rows_in =
            |value_counts: &[(&Value, usize)]| value_counts.iter().map(|(_, it)| it).sum::<usize>();
        let (all, total) = (
            rows_in(&value_counts),
            field.values.iter().flatten().count(),
        );
        let (avoided, allowed): (Vec<_>, Vec<_>) =
            value_counts.iter().copied().partition(|(level, count)| {
                let seen = field
                    .values
                    .iter()
                    .flatten()
                    .filter(|it| same_value(it, level))
                    .count();
                seen * 25 <= total && seen * all * 4 <= total * count
            });
        let share = rows_in(&avoided) as f64 / all as f64;
        let is_allowed = |value| allowed.iter().any(|(level, _)| same_value(value, level));
        let tally = Tally::of(field.values.iter().map(|it| it.map(is_allowed)));
        // Occurrences on the same row are not independent evidence. But if nearly every eligible row
        // was used repeatedly, the others were avoided on purpose, however few they are.
        let distinct = self.distinct(field.member);
        let is_exhaustive = distinct as f64 >= 0.8 * (all as f64 * (1.0 - share))
            && total >= 3 * distinct
            && field.distance <= 1;
        let weight = match is_exhaustive {
            true => 1.0,
            false => distinct as f64 / total.max(1) as f64,
        };
        let surprise = tally.surprise(share) * weight.min(1.0);
        let needed = if field.distance <= 1 {
            SIGNIFICANT - 1.0
        } else {
            HIGHLY_SIGNIFICANT
        };
        let list = |value_counts: &[(&Value, usize)]| {
            value_counts.iter().map(|&(it, _)| it.clone()).collect()
        };
        let (values, others) = (list(&allowed), list(&avoided));
        let test = Test::OneOf {
            field: field.term.clone(),
            values,
            others,
        };
        let remark = format!("; {:.0}% of {} are otherwise", share * 100.0, field.table);
        (surprise >= needed).then(|| self.rule(test, &tally, surprise, &remark))
    }
}
