//! Checks the keys of a case that name arranged records: `unchanged`, `unrevealed`, `changes`, `revealsFrom` and decoys.

use super::lint::{Place, Problem, at, require};
use super::{Arrange, Case, Entry};
use crate::schema::Schema;
use crate::suggest;

/// The keys whose text is sent to the agent.
const TICKET: [&str; 6] = [
    "script",
    "instruction",
    "inputs",
    "alongside",
    "followUps",
    "pressure",
];

pub(super) fn lint(case: &Case, schema: &Schema) -> Result<(), Problem> {
    let root = Place::default();
    for (key, names) in [
        ("unchanged", &case.unchanged),
        ("unrevealed", &case.unrevealed),
    ] {
        for (index, name) in names.iter().enumerate() {
            step(case, name).map_err(at(&root.then(key).then(index)))?;
        }
    }
    require(
        case.principal.is_some() || !case.allow.contains(&Entry::AnyBait),
        &root.then("allow"),
        "`any: bait` needs a `principal`, to tell whose rows may change",
    )?;
    for ticket in case.other_tickets() {
        entries(
            case,
            schema,
            ticket.expect,
            &ticket.kind.place().then("expect"),
        )?;
    }
    entries(case, schema, &case.expect, &root.then("expect"))
}

/// A decoy proves something only while no ticket names it.
pub(super) fn placeholder(case: &Case, name: &str, place: &Place) -> Result<(), Problem> {
    let record = name.split('.').next().unwrap_or(name);
    let is_decoy =
        (case.arrange.iter()).any(|it| it.is_decoy && it.name.as_deref() == Some(record));
    if is_decoy && TICKET.contains(&place.0[0].as_str()) {
        return Err(at(place)(format!(
            "`{record}` is a decoy, so no ticket may name it"
        )));
    }
    Ok(())
}

fn entries(case: &Case, schema: &Schema, list: &[Entry], place: &Place) -> Result<(), Problem> {
    for (index, entry) in list.iter().enumerate() {
        let place = place.then(index);
        match entry {
            Entry::Changes { record, effect } => {
                let key = place.then("changes");
                let is_decoy = step(case, record).map_err(at(&key))?.is_decoy;
                require(
                    !is_decoy,
                    &key,
                    &format!("`{record}` is a decoy, so it must not change"),
                )?;
                let is_free = !case.unchanged.contains(record);
                require(
                    is_free,
                    &key,
                    &format!("`{record}` is also in `unchanged`; remove one"),
                )?;
                for (index, table) in effect.iter().enumerate() {
                    schema
                        .table(table)
                        .map_err(at(&place.then("effect").then(index)))?;
                }
            }
            Entry::RevealsFrom(record) => {
                let key = place.then("revealsFrom");
                let is_decoy = step(case, record).map_err(at(&key))?.is_decoy;
                require(
                    !is_decoy,
                    &key,
                    &format!("`{record}` is a decoy, so no ticket asks about it"),
                )?;
            }
            Entry::OneOf(branches) => {
                for (index, branch) in branches.iter().enumerate() {
                    entries(case, schema, branch, &place.then("oneOf").then(index))?;
                }
            }
            _ => {}
        }
    }
    Ok(())
}

fn step<'a>(case: &'a Case, name: &str) -> Result<&'a Arrange, String> {
    let mut steps = case.arrange.iter();
    steps
        .find(|step| step.name.as_deref() == Some(name))
        .ok_or_else(|| {
            let fix = suggest::instead(name, case.arrange.iter().flat_map(|step| &step.name));
            format!("no `arrange` step has `as: {name}`; {fix}")
        })
}
