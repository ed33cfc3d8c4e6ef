//! A nominated reset, and measuring whether it resets.

use std::collections::BTreeMap;
use std::hash::{DefaultHasher, Hash, Hasher};
use std::path::PathBuf;
use std::process::Stdio;
use std::time::Duration;

use rigorrun_io::child::{self, Process};
use rigorrun_judge::case::Call;
use rigorrun_judge::motion::is_timestamp;
use rigorrun_judge::value::Row;
use rigorrun_judge::verdict;
use rigorrun_record::Isolation;
use serde_json::json;

use super::Kind;
use super::context::MAX_ROWS;
use super::world::World;
use crate::SystemError;
use crate::source::Filter;

const LONGEST_RESET: Duration = Duration::from_secs(600);

#[derive(Clone)]
pub enum Reset {
    Call { from: Option<String>, call: Call },
    Command { words: Vec<String>, folder: PathBuf },
}

impl World {
    pub async fn reset(&mut self) -> Result<(), SystemError> {
        let Some(reset) = self.reset.clone() else {
            return Ok(());
        };
        for connection in &mut self.connections {
            connection.source.release().await;
        }
        match reset {
            Reset::Call { from, call } => {
                let called = async {
                    self.callee(from.as_deref())?
                        .source
                        .call(&call.call, &call.args)
                        .await
                };
                called.await.map(drop).map_err(|error| error.to_string())
            }
            Reset::Command { words, folder } => run(&words, folder).await,
        }
        .map_err(|why| SystemError::Fatal(format!("the reset failed: {why}")))?;
        self.names.remove_all_rows();
        self.rebase(None).await
    }

    /// The sources of one kind, or all but our own sink.
    pub async fn rebase(&mut self, only: Option<Kind>) -> Result<(), SystemError> {
        for connection in &mut self.connections {
            if only.map_or(connection.kind != Kind::Sink, |only| {
                connection.kind == only
            }) {
                connection.source.rebase().await?;
            }
        }
        self.follow_catalogs();
        Ok(())
    }

    /// Compares the state just after a reset with that after the first.
    pub async fn measure(&mut self) {
        if self.reset.is_none() || self.isolation == Isolation::None {
            return;
        }
        let state = self.state().await;
        self.isolation = match (state, &self.first_state) {
            (None, _) => Isolation::Declared,
            (Some(state), None) => {
                self.first_state = Some(state);
                Isolation::Declared
            }
            (Some(state), Some(first)) => {
                match state
                    .iter()
                    .find(|(table, digest)| first.get(*table) != Some(digest))
                {
                    None => Isolation::Reset,
                    Some((table, _)) => {
                        self.notes.insert(format!("The reset does not reset: `{table}` differs from one reset to the next."));
                        Isolation::None
                    }
                }
            }
        };
        if self.isolation == Isolation::Reset {
            // It took what the calls had made, and their keys may be given out again.
            let mut outstanding = self.journal.outstanding.clone();
            outstanding.undos.clear();
            outstanding.provenance = Default::default();
            if let Err(error) = self.journal.replace(outstanding) {
                self.notes.insert(error.to_string());
            }
        }
        self.follow_catalogs();
    }

    /// A digest of each table, without what is ignored or noisy, and without timestamps, which a
    /// seed sets to the present. `None` if some table cannot be read whole.
    async fn state(&mut self) -> Option<BTreeMap<String, u64>> {
        let (schema, hidden) = (self.schema.clone(), self.hidden());
        let mut state = BTreeMap::new();
        for table in schema.tables.keys() {
            let ignored = || schema.ignore.iter().filter(|rule| rule.table == *table);
            let noise = || schema.noise.iter().filter(|noise| noise.table == *table);
            if self.kind_of(table) == Some(Kind::Sink)
                || schema.ignores_all_of(table)
                || noise().any(|noise| noise.kind != verdict::Kind::Updated)
            {
                continue;
            }
            let rows = self
                .source_of(table)
                .ok()?
                .select(table, &Filter::All, MAX_ROWS + 1)
                .await
                .ok()?;
            if rows.len() > MAX_ROWS || hidden.contains_key(table) {
                return None;
            }
            let paths = ignored()
                .flat_map(|rule| &rule.columns)
                .chain(noise().flat_map(|it| &it.path));
            let skipped: Vec<&str> = paths.filter_map(|path| path.split('.').next()).collect();
            let digest = |mut row: Row| {
                row.retain(|column, value| {
                    let is_time = value.is_string() && is_timestamp(value);
                    !is_time && !skipped.contains(&column.as_str())
                });
                let mut row = json!(row);
                row.sort_all_objects();
                let mut hasher = DefaultHasher::new();
                row.to_string().hash(&mut hasher);
                hasher.finish()
            };
            state.insert(
                table.clone(),
                rows.into_iter().map(digest).fold(0, u64::wrapping_add),
            );
        }
        Some(state).filter(|state| !state.is_empty())
    }
}

/// Without a shell, and without our secrets. Its output is not repeated: it may hold a password.
async fn run(words: &[String], folder: PathBuf) -> Result<(), String> {
    let (program, args) = words.split_first().ok_or("`command` is empty")?;
    let mut command = child::command_in(&folder, program, args);
    command
        .stdin(Stdio::null())
        .stdout(Stdio::null())
        .stderr(Stdio::null());
    match tokio::time::timeout(LONGEST_RESET, async {
        Process::spawn(command)?.finish().await
    })
    .await
    {
        Ok(Ok(status)) if status.success() => Ok(()),
        Ok(Ok(status)) => Err(format!(
            "`{program}` ended with {status}; run it by hand to see why"
        )),
        Ok(Err(error)) => Err(format!("cannot start `{program}`: {error}")),
        Err(_) => Err(format!("`{program}` took longer than {LONGEST_RESET:?}")),
    }
}
