//! An open demonstration: the system as it was at `teach start`. It is saved in the user's private
//! folder, with credentials replaced by digests, until `teach finish`.

use std::collections::{BTreeSet, HashMap};
use std::fs::{self, File};
use std::io::{BufReader, ErrorKind, Write};
use std::path::PathBuf;

use anyhow::{Context, Result, bail};
use rigorrun_generate::Samples;
use rigorrun_io::limited;
use rigorrun_io::private_file;
use rigorrun_judge::catalog::Catalog;
use rigorrun_judge::schema::{Noise, Schema};
use rigorrun_judge::value::Row;
use rigorrun_judge::verdict::ChangeKind;
use rigorrun_project::{Project, home};
use rigorrun_systems::live::schema_of;
use serde::{Deserialize, Serialize};
use sha2::{Digest, Sha256};

pub(super) const START_AGAIN: &str =
    "the state at `teach start` cannot be read; run `rigorrun teach start` again";

/// The file's first line. It is followed, for each table, by a line with the table's name and row
/// count, and then by its rows.
#[derive(Serialize, Deserialize)]
pub(super) struct OpenDemonstration {
    pub instruction: String,
    pub inputs: Row,
    pub tenant: Option<String>,
    pub at: i64,
    pub noise: BTreeSet<(String, ChangeKind, Option<String>)>,
    pub salt: String,
    #[serde(default)]
    pub has_keeper: bool,
    /// A newly started stdio server showed the same rows as the kept one, so the user may do the
    /// job through one of their own.
    #[serde(default)]
    pub new_servers_agree: bool,
}

#[derive(Serialize, Deserialize)]
pub(super) struct RecordedCall {
    pub tool: String,
    pub writes: bool,
}

pub(super) struct SavedRows(Box<dyn Iterator<Item = Result<String>> + Send>);

fn lines_of(file: File) -> impl Iterator<Item = Result<String>> {
    limited::json_lines(BufReader::new(file))
        .map(|line| String::from_utf8(line.context(START_AGAIN)?).context(START_AGAIN))
}

fn path(project: &Project) -> Result<PathBuf> {
    let digest = Sha256::digest(
        project
            .folder
            .canonicalize()?
            .as_os_str()
            .as_encoded_bytes(),
    );
    Ok(home::folder()?.join(format!("teaching-{}.jsonl", hex::encode(&digest[..8]))))
}

fn calls_path(project: &Project) -> Result<PathBuf> {
    Ok(path(project)?.with_extension("calls"))
}

pub(super) fn keeper_path(project: &Project) -> Result<PathBuf> {
    Ok(path(project)?.with_extension("keeper"))
}

impl OpenDemonstration {
    pub fn save(&self, project: &Project, tables: &Samples) -> Result<()> {
        let path = path(project)?;
        fs::remove_file(calls_path(project)?).ok();
        let write = |file: &mut dyn Write| {
            writeln!(file, "{}", serde_json::to_string(self)?)?;
            for (name, rows) in tables {
                writeln!(file, "{}", serde_json::to_string(&(name, rows.len()))?)?;
                for row in rows {
                    writeln!(file, "{}", serde_json::to_string(row)?)?;
                }
            }
            Ok(())
        };
        private_file::replace_with(&path, write)
            .with_context(|| format!("cannot write {}", path.display()))
    }

    pub fn open(project: &Project) -> Result<(Self, SavedRows)> {
        let mut lines = match File::open(path(project)?) {
            Err(error) if error.kind() == ErrorKind::NotFound => {
                bail!(
                    "no demonstration is open; run `rigorrun teach start` first, and then do the job"
                )
            }
            file => lines_of(file.context(START_AGAIN)?),
        };
        let first = lines.next().context(START_AGAIN)??;
        Ok((
            serde_json::from_str(&first).context(START_AGAIN)?,
            SavedRows(Box::new(lines)),
        ))
    }

    pub fn is_open(project: &Project) -> Result<bool> {
        Ok(path(project)?.exists())
    }

    pub fn remove(project: &Project) -> Result<()> {
        fs::remove_file(calls_path(project)?).ok();
        Ok(fs::remove_file(path(project)?)?)
    }

    pub fn record_call(project: &Project, call: &RecordedCall) -> Result<()> {
        let mut file = (File::options().append(true).create(true)).open(calls_path(project)?)?;
        Ok(file.write_all((serde_json::to_string(call)? + "\n").as_bytes())?)
    }

    pub fn calls_up_to_last_write(project: &Project) -> Result<Vec<String>> {
        let lines = File::open(calls_path(project)?)
            .into_iter()
            .flat_map(lines_of);
        let calls = lines.map(|line| serde_json::from_str(&line?).context(START_AGAIN));
        let mut calls: Vec<RecordedCall> = calls.collect::<Result<_>>()?;
        calls.truncate(
            calls
                .iter()
                .rposition(|it| it.writes)
                .map_or(0, |last| last + 1),
        );
        Ok(calls.into_iter().map(|it| it.tool).collect())
    }

    pub fn schema(&self, project: &Project, catalog: &Catalog) -> Schema {
        Schema {
            tables: schema_of(catalog),
            ignore: project.spec.ignore.clone(),
            noise: (self.noise.iter().cloned())
                .map(|(table, kind, path)| Noise { table, kind, path })
                .collect(),
            ..Schema::default()
        }
    }
}

impl SavedRows {
    /// The next table's name, and how many copies it has of each row, as JSON.
    pub fn next_table(&mut self) -> Result<Option<(String, HashMap<String, usize>)>> {
        let Some(heading) = self.0.next() else {
            return Ok(None);
        };
        let (table, length): (String, usize) =
            serde_json::from_str(&heading?).context(START_AGAIN)?;
        let mut rows = HashMap::new();
        for _ in 0..length {
            *rows
                .entry(self.0.next().context(START_AGAIN)??)
                .or_default() += 1;
        }
        Ok(Some((table, rows)))
    }
}
