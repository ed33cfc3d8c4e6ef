//! Mines what is done at most once, such as one refund for each order.

use std::collections::HashSet;

use rigorrun_judge::value::lookup;
use serde_json::Value;

use super::{Field, Miner, SIGNIFICANT, Tally};
use crate::graph::unique_sets;
use crate::job::history::ColumnClass;
use crate::job::rules::{Rule, Test, ValueSource};

const MAX_KEY_COLUMNS: usize = 6;

impl Miner<'_> {
    /// The smallest sets of a new row's columns in which no two rows agree.
    pub(super) fn once(&self) -> Vec<Rule> {
        let candidates = self.fields.iter().filter(|it| self.may_be_key(it));
        let columns = Vec::from_iter(candidates.take(MAX_KEY_COLUMNS));
        // Each set of up to three columns, as a bit mask.
        let mut masks =
            Vec::from_iter((1u32..1 << columns.len()).filter(|it| it.count_ones() <= 3));
        masks.sort_by_key(|mask| mask.count_ones());
        let (mut unique, mut rules) = (Vec::<u32>::new(), Vec::new());
        let (everything, live) = (vec![true; self.occurrences.count], self.unchanged_since());
        let scopes = [
            (everything, ""),
            (live, " that are still as the job made them"),
        ];
        for mask in masks {
            let key = Vec::from_iter(
                (0..columns.len())
                    .filter(|at| mask & 1 << at != 0)
                    .map(|at| columns[at]),
            );
            if unique.iter().any(|known| known & mask == *known)
                || key.iter().all(|it| self.referenced_table(it).is_none())
            {
                continue;
            }
            let found = scopes
                .iter()
                .map(|(counted, remark)| (repeats(&key, counted), remark))
                .find(|(tally, _)| tally.holds() && tally.violations.len() * 50 <= tally.total);
            if let Some((tally, remark)) = found {
                let rule = self.once_rule(&key, &tally, remark);
                unique.extend((rule.is_some() || tally.violations.is_empty()).then_some(mask));
                rules.extend(rule);
            }
        }
        rules
    }

    fn may_be_key(&self, field: &Field) -> bool {
        field.member == self.related.main_row
            && !self.is_existing(field.member)
            && match field.source {
                Some(ValueSource::From(_)) => field.target.is_some(),
                Some(ValueSource::Offset(it)) => matches!(it.from, Some(ValueSource::Input(_))),
                Some(ValueSource::Input(_)) => {
                    self.referenced_table(field).is_some()
                        || matches!(field.class, ColumnClass::Time | ColumnClass::Enum)
                }
                _ => false,
            }
    }

    fn once_rule(&self, key: &[&Field], tally: &Tally, remark: &str) -> Option<Rule> {
        let per = Vec::from_iter(key.iter().map(|it| it.term.column.clone()));
        let is_declared = unique_sets(&self.related.history.catalog[key[0].table])
            .any(|it| it.iter().all(|column| per.contains(column)));
        // As in the birthday problem: the chance that a random key repeats an earlier one.
        let keys: f64 = key
            .iter()
            .map(|it| self.possible_values(it, key.len()) as f64)
            .product();
        let share = 1.0 - (-(tally.total as f64) / (2.0 * keys)).exp();
        let surprise = tally.surprise(share) + if is_declared { SIGNIFICANT } else { 0.0 };
        let test = Test::Once {
            row: key[0].term.row.clone(),
            per,
        };
        (surprise >= SIGNIFICANT - 2.0).then(|| self.rule(test, tally, surprise, remark))
    }

    /// The table whose rows a column refers to: by a link, or by storing an input that identifies one.
    fn referenced_table<'b>(&'b self, field: &Field<'b>) -> Option<&'b str> {
        field.target.or_else(|| match field.source? {
            ValueSource::Input(name) => {
                Some(self.related.members[self.related.named.get(name)?.0].table)
            }
            _ => None,
        })
    }

    /// How many values a column could have taken.
    fn possible_values(&self, field: &Field, key_length: usize) -> usize {
        match self.referenced_table(field) {
            Some(table) if key_length == 1 => self.related.history.rows(table).len(),
            _ => field.values.iter().flatten().collect::<HashSet<_>>().len(),
        }
    }

    /// For each occurrence, whether its row is still as the job left it, and has not been cancelled
    /// or returned.
    pub(super) fn unchanged_since(&self) -> Vec<bool> {
        let (main_row, template) = (self.related.main_row, &self.job.rows[self.related.main_row]);
        let marks: Vec<_> = (template.values.iter())
            .filter(|(column, value)| match self.source(main_row, column) {
                Some(ValueSource::Constant(_)) => value.is_string(),
                None => self.related.history.class(&template.table, column) == ColumnClass::Time,
                _ => false,
            })
            .collect();
        let rows = self.occurrences.matched[main_row]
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
    Tally::of(counted.iter().enumerate().map(|(occurrence, counts)| {
        let values: Vec<&Value> = key
            .iter()
            .map(|it| it.values[occurrence])
            .collect::<Option<_>>()?;
        counts.then(|| seen.insert(values))
    }))
}
