//! Reads the system for a demonstration.

use std::collections::BTreeSet;
use std::time::Duration;

use anyhow::{Result, ensure};
use rigorrun_engine::connect::OpenConnections;
use rigorrun_engine::redact::Redactor;
use rigorrun_generate::Samples;
use rigorrun_judge::catalog::Catalog;
use rigorrun_judge::schema::Noise;
use rigorrun_judge::schema::Tenancy;
use rigorrun_judge::value::Row;
use rigorrun_judge::verdict;
use rigorrun_project::Project;
use rigorrun_systems::live::Kind;
use rigorrun_systems::source::{Filter, RowChange};

use crate::survey::{links, survey};

/// For each table.
const MAX_ROWS: usize = 2_000_000;
const NOISE_SAMPLES: usize = 2;
const NOISE_INTERVAL: Duration = Duration::from_millis(250);

/// The tables whose changes a demonstration cannot show, each with the reason.
pub(super) fn unobservable_tables(opened: &OpenConnections) -> Vec<(String, String)> {
    let tables = opened.connections.iter().flat_map(|connection| {
        connection
            .source
            .catalog()
            .iter()
            .filter_map(|(name, table)| {
                let why =
                    "mail is received only during a run, so cases allow it and do not expect it";
                Some((
                    name.clone(),
                    table
                        .hidden
                        .clone()
                        .or((connection.kind == Kind::Sink).then(|| why.into()))?,
                ))
            })
    });
    tables.collect()
}

/// The changes that happen while nobody is doing the job.
pub(super) async fn measure_noise(
    opened: &mut OpenConnections,
) -> Result<BTreeSet<(String, verdict::ChangeKind, Option<String>)>> {
    let mut noise = BTreeSet::new();
    for _ in 0..NOISE_SAMPLES {
        tokio::time::sleep(NOISE_INTERVAL).await;
        for connection in &mut opened.connections {
            for RowChange { table, old, new } in connection.source.advance().await?.rows {
                let moved = Noise::of_change(&table, old.as_ref(), new.as_ref());
                noise.extend(moved.into_iter().map(|it| (it.table, it.kind, it.path)));
            }
        }
    }
    Ok(noise)
}

/// Every row that can be read. Credentials are replaced by digests, also where an input repeats
/// one.
pub(super) async fn read_all(
    opened: &mut OpenConnections,
    project: &Project,
    redactor: &Redactor,
    inputs: &mut Row,
) -> Result<Samples> {
    let (unobservable, mut tables) = (unobservable_tables(opened), Samples::new());
    let is_left_out = |name: &String| {
        let mut ignored = project
            .spec
            .ignore
            .iter()
            .filter(|it| it.columns.is_empty());
        unobservable.iter().any(|(table, _)| table == name) || ignored.any(|it| it.table == *name)
    };
    for name in opened.catalog().into_keys().filter(|it| !is_left_out(it)) {
        let mut rows = opened.select(&name, &Filter::All, MAX_ROWS + 1).await?;
        ensure!(
            rows.len() <= MAX_ROWS,
            "`{name}` has over {MAX_ROWS} rows; add it to `ignore`, or teach on a smaller copy"
        );
        redactor.rows(&name, &mut rows, inputs);
        tables.insert(name, rows);
    }
    Ok(tables)
}

/// The survey, and the project's tenancy with every link that is declared or can be inferred.
pub(super) async fn survey_with_links(
    opened: &mut OpenConnections,
    project: &Project,
) -> Result<(Catalog, Samples, Tenancy)> {
    let (catalog, samples) = survey(opened).await?;
    let mut tenancy = opened.tenancy(project)?;
    tenancy
        .links
        .extend(links(opened, &catalog, &samples, None).await?);
    Ok((catalog, samples, tenancy))
}
