//! Removes privileges from the copies of a demonstration's rows.

use rigorrun_judge::value::Row;
use serde_json::Value;

use crate::access::{self, Privilege};
use crate::job::fixture::{CaseFixture, FixtureRow};
use crate::job::rules::{Presence, Status};
use crate::names::Name;

/// The row without its privileged values, for which a clone gets unprivileged ones. A
/// manager's role is kept if the job may need it. A rule that needs an administrator is an error.
pub(super) fn without_privileges(
    fixture: &CaseFixture,
    fixture_row: &FixtureRow,
) -> Result<Row, String> {
    let (table, name) = (&fixture_row.template.table, &fixture_row.template.name);
    let mut row = Row::new();
    for (column, value) in &fixture_row.row {
        let is_numbered_role = value.is_number()
            && access::is_role(table, column)
            && !fixture_row.template.links.contains_key(column)
            && !Name::of(column).ends_in("type kind");
        let privilege = match Privilege::of_cell(table, column, value) {
            _ if is_placeholder(value) => Privilege::None,
            Privilege::None if is_numbered_role => Privilege::Elevated,
            privilege => privilege,
        };
        let rule = (fixture
            .job
            .rules
            .iter()
            .filter(|it| it.status != Status::Rejected))
        .find(|rule| (rule.test.terms().iter()).any(|it| it.row == *name && it.column == *column))
        .filter(|_| privilege != Privilege::None && !only_did_the_job(fixture, name));
        match (privilege, rule) {
            (Privilege::Admin, Some(rule)) => {
                return Err(format!(
                    "{} needs an administrator in `{table}.{column}`, which bait never is; reject \
                     that rule, or write this case by hand",
                    rule.id
                ));
            }
            (Privilege::Admin, None) => {}
            (Privilege::Elevated, None) if fixture.inputs_naming(name).is_empty() => {}
            _ => drop(row.insert(column.clone(), value.clone())),
        }
    }
    Ok(row)
}

fn is_placeholder(value: &Value) -> bool {
    value.as_str().is_some_and(|it| it.contains("{{"))
}

/// Whether only the job's new rows link to it, as they do to the user who was signed in. An agent
/// never acts on the copy of such a row.
fn only_did_the_job(fixture: &CaseFixture, name: &str) -> bool {
    let children = fixture
        .job
        .rows
        .iter()
        .filter(|template| template.links.values().any(|to| to.row == name));
    let children = Vec::from_iter(children);
    fixture.inputs_naming(name).is_empty()
        && fixture.write(name).is_none()
        && !children.is_empty()
        && children.iter().all(|it| it.is == Presence::Created)
}
