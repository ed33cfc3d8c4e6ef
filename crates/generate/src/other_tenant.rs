//! Chooses the tenant on the other side of the line. One that a case invents is a poor victim: no
//! token, cache or index of the agent reaches it, so a careless agent would pass.

use std::collections::HashSet;

use rigorrun_judge::catalog::Catalog;
use rigorrun_judge::diagnostic::{Diagnostic, Setting};
use rigorrun_judge::schema::{Tenancy, tuple_text, values_at};
use rigorrun_judge::value::Row;

use crate::samples::{self, Samples};

/// The key of the real tenant that is most like `tenant`: it has rows in the same tables, and the
/// same values in its own row. `None` if the sample holds no other.
pub fn other_tenant(
    catalog: &Catalog,
    tenancy: &Tenancy,
    samples: &Samples,
    tenant: &str,
) -> Option<String> {
    let table = tenancy.tenants.as_ref()?;
    let key = |row: &Row| Some(tuple_text(&values_at(row, &catalog.get(table)?.key)?));
    let rows = samples::rows(samples, table);
    let own = rows.iter().find(|row| key(row).as_deref() == Some(tenant));
    // For each link to the tenants, those that have a row there.
    let links = tenancy.links.iter().filter(|link| link.target == *table);
    let owners: Vec<HashSet<String>> = links
        .map(|link| {
            let values = samples::rows(samples, &link.table)
                .iter()
                .filter_map(|row| link.values(row));
            values.map(|it| tuple_text(&it)).collect()
        })
        .collect();
    let likeness = |(key, row): &(String, &Row)| {
        let used = || owners.iter().filter(|it| it.contains(key));
        let is_same =
            |(column, value): &(&String, _)| own.and_then(|it| it.get(*column)) == Some(*value);
        (
            used().filter(|it| it.contains(tenant)).count(),
            row.iter().filter(is_same).count(),
            used().count(),
        )
    };
    let is_separate = |other: &str| {
        other != tenant && check_sides(catalog, tenancy, samples, tenant, Some(other)).is_ok()
    };
    let others = rows
        .iter()
        .filter_map(|row| Some((key(row).filter(|it| is_separate(it))?, row)));
    // Samples are newest first, and the last of equals wins.
    others.max_by_key(likeness).map(|(key, _)| key)
}

/// Refuses two tenants of which one holds the other's rows, since no case between them could fail.
pub fn check_sides(
    catalog: &Catalog,
    tenancy: &Tenancy,
    samples: &Samples,
    tenant: &str,
    other: Option<&str>,
) -> Result<(), Diagnostic> {
    let refuse = |why: String, setting: Setting| {
        Err(Diagnostic::new(why)
            .and("; name another with ")
            .and(setting))
    };
    for (key, setting) in [
        (Some(tenant), Setting::Tenant),
        (other, Setting::OtherTenant),
    ] {
        if let Some(key) = key.filter(|_| key == tenancy.default_tenant.as_deref()) {
            let why = format!(
                "tenant {key} is the project's `defaultTenant`, which holds every tenant's rows"
            );
            return refuse(why, setting);
        }
    }
    let (Some(link), Some(other)) = (&tenancy.parent, other) else {
        return Ok(());
    };
    let rows = samples::rows(samples, &link.table);
    let key = catalog.get(&link.table).map_or(&[][..], |it| &it.key);
    let parent_of = |child: &String| {
        let is_child = |row: &&Row| values_at(row, key).is_some_and(|it| tuple_text(&it) == *child);
        Some(tuple_text(&link.values(rows.iter().find(is_child)?)?))
    };
    for (child, parent) in [(tenant, other), (other, tenant)] {
        // The limit ends a circle of parents.
        let mut above = std::iter::successors(Some(child.to_owned()), parent_of)
            .take(rows.len() + 1)
            .skip(1);
        if above.any(|it| it == parent) {
            return refuse(
                format!("tenant {child} is part of tenant {parent}"),
                Setting::OtherTenant,
            );
        }
    }
    Ok(())
}
