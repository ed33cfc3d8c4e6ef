//! CEL checks for what an `expect` entry cannot say.

use rigorrun_judge::case::CelCheck;
use rigorrun_judge::value::{Row, text_of};
use serde_json::json;

use super::time_checks;
use crate::job::fixture::CaseFixture;
use crate::job::rules::{Assignment, Presence, Rule, Term, Test, ValueSource, Write};

/// For a value that `expect` cannot state: checks that a time is right, that a text is filled in or
/// holds an input, or that one new row links to another.
pub(super) fn for_unpredictable(
    fixture: &CaseFixture,
    write: &Write,
    assignment: &Assignment,
    key: &Row,
) -> Option<CelCheck> {
    let (cell, column) = (cell_after(assignment.column), assignment.column);
    let condition = || time_checks::condition(fixture, write, assignment.source, &cell);
    let (name, holds) = match assignment.source {
        _ if column.contains('.') => return None,
        ValueSource::Text | ValueSource::Clock => (
            format!("{column} is filled in"),
            time_checks::is_filled_in(&cell),
        ),
        ValueSource::Contains(input) => (format!("{column} holds the input {input}"), condition()?),
        ValueSource::Now | ValueSource::Offset(_) => {
            (format!("{column} is the right time"), condition()?)
        }
        ValueSource::From(to) => {
            let parent = fixture
                .write(&to.row)
                .filter(|it| it.template.is == Presence::Created)?;
            let (table, key) = (json!(parent.template.table), json!(to.column));
            let is_linked = format!(
                "changes.exists(p, p.table == {table} && p.kind == \"created\" && \
                 string(p.after[{key}]) == string({cell}))"
            );
            (
                format!("{column} names the new {}", to.row),
                format!("({cell} != null && {is_linked})"),
            )
        }
        _ => return None,
    };
    let (table, kind) = (&write.template.table, write.kind.word());
    let mut is_write = format!("c.table == {} && c.kind == \"{kind}\"", json!(table));
    // Otherwise another row that the job updates could meet the check.
    for (column, value) in key {
        let (column, value) = (json!(column), text_of(value));
        let named = value
            .strip_prefix("{{")
            .and_then(|it| it.strip_suffix("}}")?.split_once('.'));
        let value = match named {
            Some((row, column)) => format!("string({row}[{}])", json!(column)),
            None => json!(value).to_string(),
        };
        is_write += &format!(" && string(c.before[{column}]) == {value}");
    }
    let rules = write.required_by.iter().copied().chain(assignment.rule);
    Some(CelCheck {
        name: Some(format!("{table}.{name}")),
        rules: rules.map(|it| it.id.clone()).collect(),
        // If the write is missing altogether, `expect` reports it.
        that: format!("!changes.exists(c, {is_write}) || changes.exists(c, {is_write} && {holds})"),
    })
}

/// For a `same` or `differs` rule about a link whose value the agent chooses.
pub(super) fn for_comparison(fixture: &CaseFixture, rule: &Rule) -> Option<CelCheck> {
    let (field, other, operator) = match &rule.test {
        Test::Same { field, other } => (field, other, "=="),
        Test::Differs { field, other } => (field, other, "!="),
        _ => return None,
    };
    let is_chosen = |term: &Term| {
        fixture
            .writer(term)
            .is_some_and(|it| matches!(it.source(&term.column), None | Some(ValueSource::Unknown)))
    };
    let (chosen, fixed) = [(field, other), (other, field)]
        .into_iter()
        .find(|(it, _)| is_chosen(it))?;
    let fixed = match fixture.get_present(fixed) {
        Some(value) if text_of(&value).starts_with("{{") => text_of(&value).replace(['{', '}'], ""),
        Some(value) => value.to_string(),
        None if fixed.row == chosen.row => cell_after(&fixed.column),
        None => return None,
    };
    let (write, cell) = (fixture.writer(chosen)?, cell_after(&chosen.column));
    let (table, kind) = (json!(write.template.table), write.kind.word());
    Some(CelCheck {
        name: Some(rule.statement.clone()),
        rules: vec![rule.id.clone()],
        that: format!(
            "changes.all(c, c.table != {table} || c.kind != \"{kind}\" || {cell} == null || \
             {cell} {operator} {fixed})"
        ),
    })
}

fn cell_after(column: &str) -> String {
    format!("c.after[{}]", json!(column))
}
