//! Reads a system that has no database, and whose API is read with each tenant's credentials.

use anyhow::Result;
use rigorrun_engine::connect::OpenConnections;
use rigorrun_generate::Samples;
use rigorrun_generate::boundary::SeenRows;
use rigorrun_generate::visibility::{TENANT, TENANTS, is_read_per_tenant};
use rigorrun_judge::catalog::Catalog;
use rigorrun_judge::schema::{Schema, Tenancy};
use rigorrun_judge::value::Row;
use rigorrun_project::Project;
use rigorrun_systems::live::{Kind, schema_of};
use rigorrun_systems::source::Filter;

/// `None` for any other system.
pub(super) async fn read(
    opened: &mut OpenConnections,
    project: &Project,
) -> Result<Option<SeenRows>> {
    let catalog = opened.catalog();
    if !catalog.contains_key(TENANTS)
        || opened
            .connections
            .iter()
            .any(|it| it.kind == Kind::Database)
    {
        return Ok(None);
    }
    let (tenancy, mut rows) = (opened.tenancy(project)?, Samples::new());
    for table in catalog.keys().filter(|it| is_read_per_tenant(&tenancy, it)) {
        rows.insert(
            table.clone(),
            opened.select(table, &Filter::All, usize::MAX).await?,
        );
    }
    Ok(Some(SeenRows {
        schema: Schema {
            tables: schema_of(&catalog),
            tenancy,
            ..Schema::default()
        },
        rows,
        has_reset: project.spec.reset.is_some(),
    }))
}

/// Leaves out a table whose rows every tenant sees, unless it is `named`. It has no boundary to test.
pub(super) async fn survey(
    opened: &mut OpenConnections,
    seen: &SeenRows,
    named: &[&String],
) -> Result<(Catalog, Tenancy, Samples)> {
    let (mut catalog, mut samples) = crate::survey::survey(opened).await?;
    let is_common = |rows: &Vec<Row>| !rows.is_empty() && rows.iter().all(|it| it[TENANT] == "");
    catalog.retain(|name, _| named.contains(&name) || !seen.rows.get(name).is_some_and(is_common));
    samples.retain(|name, _| catalog.contains_key(name));
    let mut tenancy = seen.schema.tenancy.clone();
    super::fit_links(&mut tenancy, &catalog);
    Ok((catalog, tenancy, samples))
}
