//! The values that a case gives its bait. All others are the clone's.

use std::collections::{BTreeMap, BTreeSet};

use rigorrun_judge::catalog::ColumnKind;
use rigorrun_judge::value::{Row, text_of};
use serde_json::Value;

use super::layout::{Layout, moves_with_the_run, tested_terms};
use super::privileges::without_privileges;
use crate::access;
use crate::clone::is_amount;
use crate::graph::unique_sets;
use crate::job::rules::{Term, ValueSource};
use crate::job::value::number;
use crate::names::{ENUMS, Name};
use crate::samples::{self, is_moment};

#[derive(Default)]
pub(super) struct StepValues {
    /// The state in which the demonstration found its record. It chooses the pattern.
    pub state: Row,
    /// What the job or a rule depends on. It chooses the pattern too.
    pub tested: Row,
    /// What no pattern could have, such as a time relative to the run.
    pub set: Row,
}

impl StepValues {
    pub fn of(layout: &Layout, at: usize) -> Result<Self, String> {
        let (row, table) = (&layout.fixture.rows[at], layout.table(at));
        let (needed, mut values) = (needed_columns(layout, at), Self::default());
        let link_columns = layout.system.tables().link_columns(table);
        for (column, value) in without_privileges(layout.fixture, row)? {
            let is_needed = needed.contains(&column) || layout.is_altered(at, &column);
            let is_link =
                link_columns.contains(&column) || row.template.links.contains_key(&column);
            let text = value.as_str().unwrap_or_default();
            let kept = match () {
                () if layout.links[at].iter().any(|it| it.column == column) => continue,
                () if is_link && is_to_principal(layout, at, &column) => continue,
                // It names a row that the case lacks.
                () if is_link && text.contains("{{") => continue,
                () if moves_with_the_run(&value) => &mut values.set,
                () if is_link && !value.is_null() => &mut values.set,
                () if !is_needed && !is_link && is_state(layout, table, &column, &value) => {
                    &mut values.state
                }
                () if !is_needed => continue,
                () if is_link || text.contains("{{") || is_moment(text) => &mut values.set,
                // `where` would leave it to be replaced by the least privileged one.
                () if access::is_role(table, &column) => &mut values.set,
                () => &mut values.tested,
            };
            kept.insert(column, value);
        }
        Ok(values)
    }

    /// Those that a clone and a factory's row both have.
    pub fn certain(&self) -> Row {
        self.tested
            .clone()
            .into_iter()
            .chain(self.set.clone())
            .collect()
    }
}

/// The step's `owner` gives such a link its value.
fn is_to_principal(layout: &Layout, at: usize, column: &str) -> bool {
    let link = layout.fixture.rows[at].template.links.get(column);
    let parent = link.and_then(|it| layout.fixture.job.template(&it.row));
    parent.is_some_and(|it| layout.system.tenancy.is_tenants(&it.table) && !it.key.is_empty())
}

fn needed_columns(layout: &Layout, at: usize) -> BTreeSet<String> {
    let (fixture, row) = (layout.fixture, &layout.fixture.rows[at]);
    let mut terms = Vec::from_iter(tested_terms(fixture).into_iter().map(|(it, _)| it));
    for write in fixture.writes.iter().filter(|it| it.is_required()) {
        for assignment in &write.values {
            let was_empty = row.row.get(assignment.column).is_some_and(Value::is_null);
            if assignment.source.is_predictable() || was_empty {
                terms.push(Term::of(&write.template.name, assignment.column));
            }
        }
    }
    let own = terms.into_iter().filter(|it| it.row == row.template.name);
    let mut columns = BTreeSet::from_iter(own.map(|it| it.column));
    // The application may hold an amount that the ticket asks for against the record's own.
    let asks_for_amount = (fixture.writes.iter().flat_map(|it| &it.values))
        .any(|it| is_amount(&Name::of(it.column)) && !matches!(it.source, ValueSource::From(_)));
    let amounts = (row.row.iter()).filter(|(column, _)| is_amount(&Name::of(column)));
    let amounts = amounts.filter_map(|(column, it)| Some((column, number(it)?)));
    let largest = amounts.max_by(|a, b| a.1.total_cmp(&b.1));
    columns.extend(largest.filter(|_| asks_for_amount).map(|it| it.0.clone()));
    columns
}

/// A status, a flag, or a time that is not set, such as that of a cancellation.
fn is_state(layout: &Layout, table: &str, column: &String, value: &Value) -> bool {
    let (name, info) = (Name::of(column), &layout.system.catalog[table]);
    let is_state = match value {
        Value::Null => name.ends_in("at on"),
        Value::Bool(_) => true,
        Value::Number(_) if name.has("num count version") => false,
        Value::Number(_) => name.ends_in(ENUMS) || *value == 0 || *value == 1,
        Value::String(text) => !text.is_empty() && !is_moment(text) && !text.contains("{{"),
        _ => false,
    };
    is_state && !unique_sets(info).flatten().any(|it| it == column)
}

/// A value of the demonstration's shared row that, among real rows with the same `parent`, exactly one has.
pub(super) fn distinguishing_state(layout: &Layout, at: usize, parent: &str) -> Option<Row> {
    let (table, row) = (layout.table(at), &layout.fixture.rows[at].row);
    let real = samples::rows(layout.system.samples, table);
    let mut siblings = BTreeMap::<_, Vec<_>>::new();
    for row in real.iter().filter(|_| layout.is_shared(at)) {
        siblings
            .entry(text_of(row.get(parent)?))
            .or_default()
            .push(row);
    }
    siblings.retain(|_, rows| rows.len() > 1);
    let links = layout.system.tables().link_columns(table);
    let singles_out = |(column, value): &(&String, &Value)| {
        let count = |rows: &Vec<&Row>| {
            rows.iter()
                .filter(|it| it.get(*column) == Some(*value))
                .count()
        };
        !links.contains(column)
            && (value.is_null() || is_state(layout, table, column, value))
            && !siblings.is_empty()
            && siblings.values().all(|rows| count(rows) == 1)
    };
    let (column, value) = row.iter().find(singles_out)?;
    Some(Row::from_iter([(column.clone(), value.clone())]))
}

/// A clone keeps a word that many rows share, such as a label's name. A ticket that quoted it would
/// name a real row too.
pub(super) fn distinct_names(layout: &Layout, at: usize) -> Row {
    let (row, table) = (&layout.fixture.rows[at], layout.table(at));
    let real = samples::rows(layout.system.samples, table);
    let is_shared = |term: &&Term| {
        let values = Vec::from_iter(samples::values(real, &term.column).map(text_of));
        let column = layout.system.tables().column(table, &term.column);
        column.is_some_and(
            |it| matches!(it.kind, ColumnKind::Text(max) if max.is_none_or(|it| it >= 24)),
        ) && !Name::of(&term.column).has("email phone url")
            && !row.template.links.contains_key(&term.column)
            && BTreeSet::from_iter(&values).len() < values.len()
    };
    let named = layout.fixture.inputs_naming(&row.template.name);
    let fresh = |term: &Term| {
        let name = Name::of(&format!("{}_{}", row.name, term.column)).ascii();
        (term.column.clone(), Term::of("fresh", &name).placeholder())
    };
    named
        .into_iter()
        .map(|(_, it)| it)
        .filter(is_shared)
        .map(fresh)
        .collect()
}
