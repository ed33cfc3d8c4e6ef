//! What can be found wrong with a case only once its rows exist and its placeholders are filled.

use std::cell::LazyCell;

use super::{Case, Entry, Place, Principal, Problem};
use crate::diff::Keyed;
use crate::evidence::Snapshot;
use crate::markers::Markers;
use crate::ownership::reach;
use crate::schema::Schema;
use crate::suggest;
use crate::value::row_text;

pub fn vet(
    case: &Case,
    schema: &Schema,
    arranged: &Snapshot,
    markers: &Markers,
) -> Result<(), Problem> {
    let root = Place::default();
    let keyed = Keyed::new(schema, arranged);
    let is_declared = case.arrange.iter().any(|step| step.owner.is_some());
    if let Some(principal) = &case.principal {
        exists(
            principal,
            schema,
            &keyed,
            is_declared,
            &root.then("principal"),
        )?;
    }
    if let Some(prelude) = &case.prelude {
        let place = root.then("prelude").then("principal");
        exists(&prelude.principal, schema, &keyed, is_declared, &place)?;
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

/// A principal who owns nothing would make every row foreign, and every agent guilty.
fn exists(
    who: &Principal,
    schema: &Schema,
    rows: &Keyed,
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
                if reach(schema, &[rows], table, row)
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
