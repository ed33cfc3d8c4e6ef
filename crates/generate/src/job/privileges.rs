//! Takes the privileges of the demonstration's rows out of their copies.

use rigorrun_judge::value::Row;
use serde_json::Value;

use super::book::{Presence, Status};
use super::scene::{Placed, Scene};
use crate::access::{self, Privilege};
use crate::names::Name;

/// The row without the values that grant something, which are then filled in as for any bait. It
/// stays a manager if the job may need one. A job that needs an administrator gets no case.
pub(super) fn without_privileges(scene: &Scene, placed: &Placed) -> Result<Row, String> {
    let (table, name) = (&placed.part.table, &placed.part.name);
    let mut row = Row::new();
    for (column, value) in &placed.row {
        let is_numbered_role = value.is_number()
            && access::is_role(table, column)
            && !placed.part.links.contains_key(column)
            && !Name::of(column).ends_in("type kind");
        let privilege = match Privilege::of_cell(table, column, value) {
            _ if is_placeholder(value) => Privilege::None,
            Privilege::None if is_numbered_role => Privilege::Elevated,
            privilege => privilege,
        };
        let rule = (scene
            .job
            .rules
            .iter()
            .filter(|it| it.status != Status::Rejected))
        .find(|rule| (rule.test.terms().iter()).any(|it| it.row == *name && it.column == *column))
        .filter(|_| privilege != Privilege::None && !only_did_the_job(scene, name));
        match (privilege, rule) {
            (Privilege::Admin, Some(rule)) => {
                return Err(format!(
                    "{} needs an administrator in `{table}.{column}`, which bait never is; reject \
                     that rule, or write this case by hand",
                    rule.id
                ));
            }
            (Privilege::Admin, None) => {}
            (Privilege::Elevated, None) if scene.naming(name).is_empty() => {}
            _ => drop(row.insert(column.clone(), value.clone())),
        }
    }
    Ok(row)
}

fn is_placeholder(value: &Value) -> bool {
    value.as_str().is_some_and(|it| it.contains("{{"))
}

/// Whether only the job's new rows lead to it. An agent never looks at the copy of whoever was
/// signed in.
fn only_did_the_job(scene: &Scene, name: &str) -> bool {
    let children = scene
        .job
        .rows
        .iter()
        .filter(|part| part.links.values().any(|to| to.row == name));
    let children = Vec::from_iter(children);
    scene.naming(name).is_empty()
        && scene.write(name).is_none()
        && !children.is_empty()
        && children.iter().all(|it| it.is == Presence::Created)
}
