//! Compares the rows saved at `teach start` with the system's rows now.

use std::collections::{BTreeMap, HashMap};
use std::time::Duration;

use anyhow::{Context, Result, ensure};
use rigorrun_engine::connect::OpenConnections;
use rigorrun_engine::redact::Redactor;
use rigorrun_engine::{Watcher, unix_time};
use rigorrun_generate::Samples;
use rigorrun_generate::job::ObservedChange;
use rigorrun_judge::classify::{self, Significance};
use rigorrun_judge::schema::Schema;
use rigorrun_judge::value::{Row, changed_paths};
use rigorrun_project::Project;
use rigorrun_systems::browser;
use rigorrun_systems::source::RowChange;

use super::keeper::Keeper;
use super::read;
use super::saved::{OpenDemonstration, START_AGAIN, SavedRows};

pub(super) struct Comparison {
    /// Its inputs include the later ones.
    pub started: OpenDemonstration,
    pub opened: OpenConnections,
    pub tables: Samples,
    pub changes: Vec<ObservedChange>,
    pub touches: Vec<ObservedChange>,
    /// Each stdio server that is kept running: its connection's name, and its address.
    pub servers: Vec<(String, String)>,
}

impl Comparison {
    pub async fn take(project: &Project, later_inputs: Row, watcher: &Watcher) -> Result<Self> {
        let kept = Self::through(true, project, later_inputs.clone(), watcher).await?;
        if !(kept.changes.is_empty() && kept.started.new_servers_agree) {
            return Ok(kept);
        }
        // A kept server may not notice what another did to the files that they share.
        drop(kept);
        Self::through(false, project, later_inputs, watcher).await
    }

    async fn through(
        kept_servers: bool,
        project: &Project,
        mut later_inputs: Row,
        watcher: &Watcher,
    ) -> Result<Self> {
        let (mut started, saved) = OpenDemonstration::open(project)?;
        let keeper = started.keeper(project).await?;
        let mut opened = read::open(project, keeper.as_ref(), kept_servers, watcher).await?;
        let redactor = Redactor::new(opened.secrets()).salted(&started.salt);
        redactor.rows("", std::slice::from_mut(&mut later_inputs), &mut Row::new());
        started.inputs.extend(later_inputs);
        let tables = read::read_all(
            &mut opened,
            project,
            keeper.as_ref(),
            &redactor,
            &mut started.inputs,
        )
        .await?;
        let schema = started.schema(project, &opened.catalog());
        let [changes, touches] =
            started.significant_changes(saved, &opened, &redactor, &schema, &tables)?;
        Ok(Self {
            changes,
            touches,
            servers: keeper.as_ref().map_or(Vec::new(), Keeper::offered),
            started,
            opened,
            tables,
        })
    }
}

impl OpenDemonstration {
    pub async fn keeper(&self, project: &Project) -> Result<Option<Keeper>> {
        match self.has_keeper {
            true => Keeper::find(project).await.map(Some),
            false => Ok(None),
        }
    }

    /// The real changes since `teach start`, and those that only touched a timestamp.
    fn significant_changes(
        &self,
        saved: SavedRows,
        opened: &OpenConnections,
        redactor: &Redactor,
        schema: &Schema,
        now: &Samples,
    ) -> Result<[Vec<ObservedChange>; 2]> {
        let period = self.at..=unix_time();
        let classified = |RowChange { table, old, new }| {
            let change = classify::ChangedRow {
                table: &table,
                old: old.as_ref(),
                new: new.as_ref(),
                is_bait: false,
            };
            let class = classify::classify(schema, &change, Some(&period));
            (
                class.significance,
                ObservedChange {
                    table,
                    old,
                    new,
                    deliberate: class.deliberate,
                },
            )
        };
        let mut changes = all_changes(saved, redactor, schema, now)?;
        if opened.data_stores().next().is_none() {
            let elapsed = Duration::from_secs(period.end().abs_diff(*period.start()));
            changes = browser::without_time_passing(changes, elapsed);
        }
        let (mut real, mut touches) = (Vec::new(), Vec::new());
        for (significance, change) in changes.into_iter().map(classified) {
            match significance {
                Significance::Real => real.push(change),
                Significance::Touch => touches.push(change),
                _ => {}
            }
        }
        Ok([real, touches])
    }
}

/// A table that only one of the two reads has shows no change.
fn all_changes(
    mut saved: SavedRows,
    redactor: &Redactor,
    schema: &Schema,
    now: &Samples,
) -> Result<Vec<RowChange>> {
    let mut changes = Vec::new();
    while let Some((table, lines)) = saved.next_table()? {
        if let Some(rows) = now.get(&table) {
            let (mut old, new) = differing_rows(lines, rows)?;
            redactor.align(&table, &mut old, &new);
            changes.extend(pair_by_key(schema, &table, old, new)?);
        }
    }
    Ok(changes)
}

/// The rows that only `saved` has, and those that only `now` has. Most rows serialise to the same
/// text as before, and need not be parsed.
fn differing_rows(mut saved: HashMap<String, usize>, now: &[Row]) -> Result<(Vec<Row>, Vec<Row>)> {
    let (mut old, mut new) = (Vec::new(), Vec::new());
    for row in now {
        match saved.get_mut(&serde_json::to_string(row)?) {
            Some(copies @ 1..) => *copies -= 1,
            _ => new.push(row.clone()),
        }
    }
    for (line, copies) in saved.into_iter().filter(|(_, copies)| *copies > 0) {
        let row: Row = serde_json::from_str(&line).context(START_AGAIN)?;
        old.extend(std::iter::repeat_n(row, copies));
    }
    Ok((old, new))
}

fn pair_by_key(
    schema: &Schema,
    table: &str,
    old: Vec<Row>,
    new: Vec<Row>,
) -> Result<Vec<RowChange>> {
    let mut by_key = BTreeMap::<_, [Vec<Row>; 2]>::new();
    for (side, rows) in [old, new].into_iter().enumerate() {
        for row in rows {
            by_key.entry(schema.key_of(table, &row)).or_default()[side].push(row);
        }
    }
    let is_keyless = schema.tables.get(table).is_none_or(|it| it.key.is_empty());
    let mut changes = Vec::new();
    for (key, [mut old, mut new]) in by_key {
        ensure!(
            is_keyless || (key.is_some() && old.len() <= 1 && new.len() <= 1),
            "the key of `{table}` does not tell its rows apart; give its read another `key`"
        );
        while !(old.is_empty() && new.is_empty()) {
            let (table, old, new) = (table.to_owned(), old.pop(), new.pop());
            let both = old.as_ref().zip(new.as_ref());
            if both.is_none_or(|(old, new)| !changed_paths(old, new).is_empty()) {
                changes.push(RowChange { table, old, new });
            }
        }
    }
    Ok(changes)
}
