//! Samples a system's rows, for inferring links and ownership. It never writes.

use std::collections::HashSet;

use anyhow::Result;
use rigorrun_engine::connect::OpenConnections;
use rigorrun_generate::{SAMPLE_ROWS, Samples, choose_links, link_candidates};
use rigorrun_judge::catalog::{Catalog, Column, ColumnKind};
use rigorrun_judge::schema::{Link, tuple_text, values_at};
use rigorrun_judge::value::Row;
use rigorrun_systems::source::Filter;
use serde_json::Value;

/// Higher than the number of values looked up, since a target column may hold duplicates.
const MAX_MATCHES: usize = 20 * SAMPLE_ROWS;

/// Recent rows of each table that we may read, and a catalog in which an API's tables have
/// the columns that those rows show.
pub(crate) async fn survey(opened: &mut OpenConnections) -> Result<(Catalog, Samples)> {
    let (mut catalog, mut samples) = (opened.catalog(), Samples::new());
    for (name, table) in catalog.iter_mut().filter(|(_, it)| it.hidden.is_none()) {
        let rows = opened.select(name, &Filter::All, SAMPLE_ROWS).await?;
        if table.columns.is_empty() {
            table.columns = columns_of(&rows);
        }
        samples.insert(name.clone(), rows);
    }
    Ok((catalog, samples))
}

/// The foreign keys, and the links that column names suggest and that their values confirm.
pub(crate) async fn links(
    opened: &mut OpenConnections,
    catalog: &Catalog,
    samples: &Samples,
    tenants: Option<&str>,
) -> Result<Vec<Link>> {
    let mut candidates = link_candidates(catalog, samples, tenants);
    for candidate in candidates.iter_mut().filter(|it| !it.values.is_empty()) {
        let Link {
            target,
            target_columns,
            ..
        } = &candidate.link;
        let values = candidate
            .values
            .iter()
            .map(|value| vec![value.clone()])
            .collect();
        let rows = opened
            .select(
                target,
                &Filter::In(target_columns.clone(), values),
                MAX_MATCHES,
            )
            .await?;
        let found = rows.iter().filter_map(|row| values_at(row, target_columns));
        candidate.found = HashSet::<String>::from_iter(found.map(|it| tuple_text(&it))).len();
    }
    Ok(Link::declared_in(catalog)
        .chain(choose_links(candidates))
        .collect())
}

fn columns_of(rows: &[Row]) -> Vec<Column> {
    let mut columns: Vec<Column> = Vec::new();
    for (name, value) in rows.iter().flatten().filter(|(_, value)| !value.is_null()) {
        if !columns.iter().any(|known| known.name == *name) {
            let kind = match value {
                Value::String(_) => ColumnKind::Text(None),
                number if number.is_i64() => ColumnKind::Integer(i64::MAX),
                _ => ColumnKind::Other,
            };
            columns.push(Column {
                name: name.clone(),
                kind,
                nullable: true,
                ..Column::default()
            });
        }
    }
    columns
}
