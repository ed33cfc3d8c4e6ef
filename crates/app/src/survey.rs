//! Samples a system's rows, for inferring links and ownership. It never writes.

use std::collections::{BTreeMap, HashSet};

use anyhow::Result;
use rigorrun_engine::connect::OpenConnections;
use rigorrun_generate::{SAMPLE_ROWS, Samples, choose_links, link_candidates};
use rigorrun_judge::catalog::{Catalog, Column, ColumnKind};
use rigorrun_judge::schema::Link;
use rigorrun_judge::value::{Row, text_of};
use rigorrun_systems::source::Filter;
use serde_json::Value;

/// Higher than the number of values looked up, since a target column may hold duplicates.
const MAX_MATCHES: usize = 20 * SAMPLE_ROWS;

/// Recent rows of each table that we may read, and a catalog in which an API's tables have
/// the columns that those rows show.
pub(crate) async fn survey(opened: &mut OpenConnections) -> Result<(Catalog, Samples)> {
    let mut catalog = opened.catalog();
    let readable = catalog.iter().filter(|(_, it)| it.hidden.is_none());
    let queries = Vec::from_iter(readable.map(|(name, _)| (name.as_str(), Filter::All)));
    let rows = opened.select_many(&queries, SAMPLE_ROWS).await?;
    let samples: Samples = queries
        .iter()
        .map(|(name, _)| name.to_string())
        .zip(rows)
        .collect();
    for (name, table) in catalog.iter_mut().filter(|(_, it)| it.columns.is_empty()) {
        table.columns = samples
            .get(name)
            .map_or(Vec::new(), |rows| columns_of(rows));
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
    let target = |link: &Link| (link.target.clone(), link.target_columns[0].clone());
    let key = |value: &Value| text_of(value).to_lowercase();
    let keys = |rows: &[Row], column: &str| {
        Vec::from_iter(rows.iter().filter_map(|row| row.get(column).map(key)))
    };

    // By target column, the values that it is known to hold, and those to look up there.
    let mut held = BTreeMap::<_, HashSet<String>>::new();
    let mut wanted = BTreeMap::<_, BTreeMap<String, Vec<Value>>>::new();
    for candidate in candidates.iter().filter(|it| !it.values.is_empty()) {
        let target = target(&candidate.link);
        let rows = samples.get(&target.0);
        let sampled = (held.entry(target.clone())).or_insert_with(|| {
            HashSet::from_iter(rows.map_or(Vec::new(), |rows| keys(rows, &target.1)))
        });
        if rows.is_none_or(|rows| rows.len() >= SAMPLE_ROWS) {
            let missing = candidate
                .values
                .iter()
                .filter(|it| !sampled.contains(&key(it)));
            let missing = missing.map(|it| (key(it), vec![it.clone()]));
            wanted.entry(target).or_default().extend(missing);
        }
    }
    let (mut targets, mut queries) = (Vec::new(), Vec::new());
    for (target, values) in &wanted {
        for values in Vec::from_iter(values.values().cloned()).chunks(SAMPLE_ROWS) {
            targets.push(target);
            queries.push((
                target.0.as_str(),
                Filter::In(vec![target.1.clone()], values.to_vec()),
            ));
        }
    }
    for (target, rows) in targets
        .into_iter()
        .zip(opened.select_many(&queries, MAX_MATCHES).await?)
    {
        held.entry(target.clone())
            .or_default()
            .extend(keys(&rows, &target.1));
    }
    for candidate in &mut candidates {
        if let Some(held) = held.get(&target(&candidate.link)) {
            candidate.found = candidate
                .values
                .iter()
                .filter(|it| held.contains(&key(it)))
                .count();
        }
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
