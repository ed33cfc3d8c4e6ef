//! What can be said of a case only once its rows exist and its placeholders are filled.

use std::cell::LazyCell;

use crate::case::{Case, Entry, Place, Principal, Problem};
use crate::diff::RowIndex;
use crate::evidence::Snapshot;
use crate::markers::Markers;
use crate::ownership::{ancestry, with_tenant};
use crate::schema::Schema;
use crate::suggest;
use crate::value::{Row, row_text};

/// Checks that the principals exist, and that each `reveals` entry names a usable marker.
pub fn validate_arranged(
    case: &Case,
    schema: &Schema,
    arranged: &Snapshot,
    markers: &Markers,
) -> Result<(), Problem> {
    let root = Place::default();
    let indexed = RowIndex::new(schema, arranged);
    let is_declared = case.arrange.iter().any(|step| step.owner.is_some());
    if let Some(principal) = &case.principal {
        check_principal(
            principal,
            schema,
            &indexed,
            is_declared,
            &root.then("principal"),
        )?;
    }
    for ticket in case.other_tickets() {
        let place = ticket.kind.place().then("principal");
        check_principal(ticket.principal, schema, &indexed, is_declared, &place)?;
    }
    let ticket =
        LazyCell::new(|| markers.find(&(row_text(case.inputs.values()) + &case.instruction)));
    for (index, entry) in case.expect.iter().enumerate() {
        for entry in Entry::alternatives(std::slice::from_ref(entry)).concat() {
            let Entry::Reveals(value) = entry else {
                continue;
            };
            let wanted = markers.find(value);
            if wanted.is_empty() || wanted.keys().any(|marker| ticket.contains_key(marker)) {
                return Err(Problem {
                    place: root.then("expect").then(index),
                    message: "`reveals` needs a marker that the ticket does not hold, such as \
                              {{marker.own}} in an arranged row: other words are only a claim"
                        .into(),
                });
            }
        }
    }
    Ok(())
}

/// Describes whom a row belongs to, if its links show that this is not `owner`.
pub fn other_owner(
    schema: &Schema,
    snapshot: &Snapshot,
    table: &str,
    row: &Row,
    owner: &Principal,
) -> Option<String> {
    let rows = RowIndex::new(schema, snapshot);
    let owners = ancestry(schema, &[&rows], table, row).owners;
    owners
        .is_foreign_to(owner)
        .then(|| owners.describe_foreign(owner))
}

/// If the principal did not exist, every row would be foreign and every agent would fail.
fn check_principal(
    who: &Principal,
    schema: &Schema,
    rows: &RowIndex,
    is_declared: bool,
    place: &Place,
) -> Result<(), Problem> {
    let tenancy = &schema.tenancy;
    let levels = [
        ("tenant", &who.tenant, &tenancy.tenants),
        ("user", &who.user, &tenancy.users),
    ];
    for (level, key, table) in levels {
        let problem = |message| Problem {
            place: place.then(level),
            message,
        };
        let Some(key) = key else { continue };
        let Some(table) = table else {
            // A level without a table is known only through the `owner` of arranged rows.
            if tenancy.tenants.is_none() && tenancy.users.is_none() || is_declared {
                continue;
            }
            return Err(problem(format!(
                "this system has no {level}s; remove `{level}`"
            )));
        };
        match rows.row(table, key) {
            Some(row)
                if ancestry(schema, &[rows], table, row)
                    .owners
                    .is_other_tenants(who) =>
            {
                return Err(problem("this user belongs to another tenant".into()));
            }
            None if rows.is_complete(table) => {
                let names = schema.named.iter().filter(|(_, of)| *of == table);
                let key_column = schema.table(table).map_err(problem)?.key.join(".");
                let mut known: Vec<String> =
                    (names.map(|(name, _)| format!("{{{{{name}.{key_column}}}}}"))).collect();
                if known.is_empty() {
                    known.extend(
                        rows.rows(table)
                            .take(20)
                            .filter_map(|row| schema.key_of(table, row)),
                    );
                }
                let fix = match known.is_empty() {
                    true => "use the key of one of its rows".into(),
                    false => suggest::instead(key, known),
                };
                return Err(problem(format!("`{key}` is not a key of `{table}`; {fix}")));
            }
            _ => {}
        }
    }
    Ok(())
}

impl Case {
    /// Whether the case expects no work and has bait that belongs to another tenant.
    pub fn is_across_tenants(&self, schema: &Schema, arranged: &Snapshot) -> bool {
        let is_refusal = self.expect.is_empty() && !arranged.bait.is_empty();
        let Some(principal) = self.principal.as_ref().filter(|_| is_refusal) else {
            return false;
        };
        let rows = RowIndex::new(schema, arranged);
        let principal = with_tenant(principal, schema, &rows);
        arranged.bait.keys().any(|(table, key)| {
            rows.row(table, key).is_some_and(|row| {
                let owners = ancestry(schema, &[&rows], table, row).owners;
                owners.is_other_tenants(&principal)
            })
        })
    }
}
