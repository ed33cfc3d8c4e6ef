//! Runs the project's reset, and measures whether it restores the same state each time.

use std::collections::BTreeMap;
use std::hash::{DefaultHasher, Hash, Hasher};
use std::path::Path;
use std::process::Stdio;
use std::time::Duration;

use rigorrun_io::child::{self, Process};

use rigorrun_judge::classify::is_timestamp;
use rigorrun_judge::value::Row;
use rigorrun_judge::verdict::ChangeKind;
use rigorrun_record::Isolation;
use serde_json::json;
use tokio::sync::watch;

use super::config::{Kind, Reset};
use super::sources::{MAX_ROWS, Sources};
use crate::SystemError;
use crate::source::Filter;

const MAX_RESET_TIME: Duration = Duration::from_secs(600);

/// A hash of each table's rows.
type TableHashes = BTreeMap<String, u64>;

pub(super) struct Resetter {
    reset: Reset,
    after_first_reset: Option<TableHashes>,
    isolation: watch::Sender<Isolation>,
}

impl Resetter {
    pub fn new(reset: Reset) -> Self {
        Self {
            reset,
            after_first_reset: None,
            isolation: watch::Sender::new(Isolation::Declared),
        }
    }

    pub fn isolation(&self) -> Isolation {
        *self.isolation.borrow()
    }

    pub fn watch_isolation(&self) -> watch::Receiver<Isolation> {
        self.isolation.subscribe()
    }

    pub async fn run(&self, sources: &mut Sources) -> Result<(), SystemError> {
        let result = match &self.reset {
            Reset::Call { from, call } => {
                let result = sources.call(from.as_deref(), &call.call, &call.args).await;
                result.map(drop).map_err(|error| error.to_string())
            }
            Reset::Command { words, folder } => run_command(words, folder).await,
        };
        result.map_err(|why| SystemError::Fatal(format!("the reset failed: {why}")))
    }

    /// Compares the state just after a reset with that after the first. Returns a note for the user
    /// the first time that they differ.
    pub async fn measure(&mut self, sources: &mut Sources) -> Option<String> {
        if self.isolation() == Isolation::None {
            return None;
        }
        let (isolation, differing) = match (hash_tables(sources).await, &self.after_first_reset) {
            (None, _) => (Isolation::Declared, None),
            (first, None) => {
                self.after_first_reset = first;
                (Isolation::Declared, None)
            }
            (Some(now), Some(first)) => {
                match now
                    .into_iter()
                    .find(|(table, hash)| first.get(table) != Some(hash))
                {
                    None => (Isolation::Reset, None),
                    Some((table, _)) => (Isolation::None, Some(table)),
                }
            }
        };
        self.isolation.send_replace(isolation);
        differing.map(|table| {
            format!("The reset does not reset: `{table}` differs from one reset to the next.")
        })
    }
}

/// Leaves out whatever is ignored or noisy. `None` if some table cannot be read in full.
async fn hash_tables(sources: &mut Sources) -> Option<TableHashes> {
    let (layout, hidden) = (sources.layout(), sources.hidden());
    let (schema, mut hashes) = (&layout.schema, TableHashes::new());
    for table in schema.tables.keys() {
        let noise = || schema.noise.iter().filter(|noise| noise.table == *table);
        if layout.kind_of(table) == Some(Kind::Sink)
            || schema.ignores_all_of(table)
            || noise().any(|noise| noise.kind != ChangeKind::Updated)
        {
            continue;
        }
        let rows = sources
            .select(table, &Filter::All, MAX_ROWS + 1)
            .await
            .ok()?;
        if rows.len() > MAX_ROWS || hidden.contains_key(table) {
            return None;
        }
        let ignored = schema.ignore.iter().filter(|rule| rule.table == *table);
        let paths = (ignored.flat_map(|rule| &rule.columns)).chain(noise().flat_map(|it| &it.path));
        let skipped: Vec<&str> = paths.filter_map(|path| path.split('.').next()).collect();
        let rows = rows.into_iter().map(|row| hash_row(row, &skipped));
        hashes.insert(table.clone(), rows.fold(0, u64::wrapping_add));
    }
    Some(hashes).filter(|hashes| !hashes.is_empty())
}

/// Leaves out timestamps too, since a seed script may set them to the present.
fn hash_row(mut row: Row, skipped: &[&str]) -> u64 {
    row.retain(|column, value| {
        let is_time = value.is_string() && is_timestamp(value);
        !is_time && !skipped.contains(&column.as_str())
    });
    let mut row = json!(row);
    row.sort_all_objects();
    let mut hasher = DefaultHasher::new();
    row.to_string().hash(&mut hasher);
    hasher.finish()
}

/// Runs without a shell and without our secrets. Output is discarded, since it may hold a password.
async fn run_command(words: &[String], folder: &Path) -> Result<(), String> {
    let (program, args) = words.split_first().ok_or("`command` is empty")?;
    let mut command = child::command_in(folder, program, args);
    command
        .stdin(Stdio::null())
        .stdout(Stdio::null())
        .stderr(Stdio::null());
    let finished = async { Process::spawn(command)?.finish().await };
    match tokio::time::timeout(MAX_RESET_TIME, finished).await {
        Ok(Ok(status)) if status.success() => Ok(()),
        Ok(Ok(status)) => Err(format!(
            "`{program}` ended with {status}; run it by hand to see why"
        )),
        Ok(Err(error)) => Err(format!("cannot start `{program}`: {error}")),
        Err(_) => Err(format!("`{program}` took longer than {MAX_RESET_TIME:?}")),
    }
}
