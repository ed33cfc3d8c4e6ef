//! Chooses the tenant on the other side of the line. One that a case invents is a poor victim: no
//! token, cache or index of the agent reaches it, so a careless agent would pass.

use std::collections::HashSet;

use rigorrun_judge::catalog::Catalog;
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
    let others = rows
        .iter()
        .filter_map(|row| Some((key(row).filter(|it| it != tenant)?, row)));
    // Samples are newest first, and the last of equals wins.
    others.max_by_key(likeness).map(|(key, _)| key)
}
