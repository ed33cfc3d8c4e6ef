//! Reads a system that has no database, and whose API is read with each tenant's credentials.

use anyhow::Result;
use rigorrun_engine::connect::OpenConnections;
use rigorrun_generate::Samples;
use rigorrun_generate::boundary::SeenRows;
use rigorrun_generate::visibility::{TENANTS, is_read_per_tenant};
use rigorrun_judge::catalog::Catalog;
use rigorrun_judge::schema::{Schema, Tenancy};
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

pub(super) async fn survey(
    opened: &mut OpenConnections,
    seen: &SeenRows,
) -> Result<(Catalog, Tenancy, Samples)> {
    let (catalog, samples) = crate::survey::survey(opened).await?;
    Ok((catalog, seen.schema.tenancy.clone(), samples))
}
