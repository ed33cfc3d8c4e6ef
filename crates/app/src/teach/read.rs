//! Reads the system for a demonstration.

use std::collections::BTreeSet;
use std::time::Duration;

use anyhow::{Result, ensure};
use rigorrun_engine::Watcher;
use rigorrun_engine::connect::OpenConnections;
use rigorrun_engine::redact::Redactor;
use rigorrun_generate::Samples;

use rigorrun_judge::schema::Noise;

use rigorrun_judge::value::Row;
use rigorrun_judge::verdict;
use rigorrun_project::Project;
use rigorrun_systems::live::Kind;
use rigorrun_systems::source::{Filter, RowChange};

use super::keeper::Keeper;

/// For each table.
const MAX_ROWS: usize = 2_000_000;
const NOISE_SAMPLES: usize = 2;
const NOISE_INTERVAL: Duration = Duration::from_millis(250);

/// Without `shares_servers`, it starts new stdio servers beside the keeper's.
pub(super) async fn open(
    project: &Project,
    keeper: Option<&Keeper>,
    shares_servers: bool,
    watcher: &Watcher,
) -> Result<OpenConnections> {
    let beside = keeper
        .map(|it| it.beside(project, shares_servers))
        .transpose()?;
    OpenConnections::open(beside.as_ref().unwrap_or(project), watcher).await
}

/// The tables whose changes a demonstration cannot show, each with the reason.
pub(super) fn unobservable_tables(opened: &OpenConnections) -> Vec<(String, String)> {
    let tables = opened.connections.iter().flat_map(|it| it.source.catalog());
    tables
        .filter_map(|(name, it)| Some((name.clone(), it.hidden.clone()?)))
        .collect()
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
    keeper: Option<&Keeper>,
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
    let mut sent = match keeper {
        Some(keeper) => keeper.messages().await?,
        None => Samples::new(),
    };
    for name in opened.catalog().into_keys().filter(|it| !is_left_out(it)) {
        let mut rows = match sent.remove(&name) {
            Some(rows) => rows,
            None => opened.select(&name, &Filter::All, MAX_ROWS + 1).await?,
        };
        ensure!(
            rows.len() <= MAX_ROWS,
            "`{name}` has over {MAX_ROWS} rows; add it to `ignore`, or teach on a smaller copy"
        );
        redactor.rows(&name, &mut rows, inputs);
        tables.insert(name, rows);
    }
    Ok(tables)
}

/// Whether newly started stdio servers show the API rows that the kept ones did. A server that
/// invents its rows at each start does not.
pub(super) async fn new_servers_agree(
    project: &Project,
    keeper: Option<&Keeper>,
    redactor: &Redactor,
    kept: &Samples,
    watcher: &Watcher,
) -> bool {
    let Ok(mut opened) = open(project, keeper, false, watcher).await else {
        return false;
    };
    for connection in opened
        .connections
        .iter_mut()
        .filter(|it| it.kind == Kind::Api)
    {
        let has_it = |name: &&String| connection.source.catalog().contains_key(*name);
        for name in Vec::from_iter(kept.keys().filter(has_it)) {
            let rows = connection.source.select(name, &Filter::All, MAX_ROWS).await;
            let mut rows = rows.unwrap_or_default();
            redactor.rows(name, &mut rows, &mut Row::new());
            if rows != kept[name] {
                return false;
            }
        }
    }
    true
}
