//! The system as it was at `teach start`. It is kept in the user's private folder, with digests for
//! credentials, until `teach finish`.

use std::collections::{BTreeMap, BTreeSet, HashMap};
use std::fs::{
    File, {self},
};
use std::io::{BufReader, ErrorKind, Write};
use std::path::PathBuf;
use std::time::Duration;

use anyhow::{Context, Result, bail, ensure};
use rigorrun_engine::connect::OpenConnections;
use rigorrun_engine::redact::Redactor;
use rigorrun_engine::unix_time;
use rigorrun_generate::Samples;
use rigorrun_generate::job::Changed;
use rigorrun_io::limited;
use rigorrun_io::private_file;
use rigorrun_judge::catalog::Catalog;
use rigorrun_judge::classify::{
    Significance, {self},
};
use rigorrun_judge::schema::{Noise, Schema};
use rigorrun_judge::value::{Row, changed_paths};
use rigorrun_judge::verdict::ChangeKind;
use rigorrun_project::{Project, home};
use rigorrun_systems::browser;
use rigorrun_systems::live::schema_of;
use rigorrun_systems::source::RowChange;
use serde::{Deserialize, Serialize};
use sha2::{Digest, Sha256};

const START_AGAIN: &str =
    "the state at `teach start` cannot be read; run `rigorrun teach start` again";

/// The file's first line. For each table there follow a line with its name and length, and its rows.
#[derive(Serialize, Deserialize)]
pub(super) struct Begun {
    pub instruction: String,
    pub inputs: Row,
    pub tenant: Option<String>,
    pub at: i64,
    pub noise: BTreeSet<(String, ChangeKind, Option<String>)>,
    pub salt: String,
}

#[derive(Serialize, Deserialize)]
pub(super) struct Called {
    pub tool: String,
    pub writes: bool,
}

pub(super) struct Earlier(Box<dyn Iterator<Item = Result<String>> + Send>);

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

impl Begun {
    pub fn keep(&self, project: &Project, tables: &Samples) -> Result<()> {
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

    pub fn open(project: &Project) -> Result<(Self, Earlier)> {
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
            Earlier(Box::new(lines)),
        ))
    }

    pub fn is_open(project: &Project) -> Result<bool> {
        Ok(path(project)?.exists())
    }

    pub fn forget(project: &Project) -> Result<()> {
        fs::remove_file(calls_path(project)?).ok();
        Ok(fs::remove_file(path(project)?)?)
    }

    pub fn note_call(project: &Project, call: &Called) -> Result<()> {
        let mut file = (File::options().append(true).create(true)).open(calls_path(project)?)?;
        Ok(file.write_all((serde_json::to_string(call)? + "\n").as_bytes())?)
    }

    pub fn calls(project: &Project) -> Result<Vec<Called>> {
        let lines = File::open(calls_path(project)?)
            .into_iter()
            .flat_map(lines_of);
        lines
            .map(|line| serde_json::from_str(&line?).context(START_AGAIN))
            .collect()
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

    /// Without what is ignored, or moves by itself.
    pub fn real_changes(
        &self,
        earlier: Earlier,
        opened: &OpenConnections,
        redactor: &Redactor,
        schema: &Schema,
        now: &Samples,
    ) -> Result<Vec<Changed>> {
        let period = self.at..=unix_time();
        let weigh = |RowChange { table, old, new }| {
            let change = classify::ChangedRow {
                table: &table,
                old: old.as_ref(),
                new: new.as_ref(),
                is_bait: false,
            };
            let class = classify::classify(schema, &change, Some(&period));
            (class.significance == Significance::Real).then_some(Changed {
                table,
                old,
                new,
                meant: class.deliberate,
            })
        };
        let mut changes = earlier.changes(redactor, schema, now)?;
        if opened.data_stores().next().is_none() {
            let elapsed = Duration::from_secs(period.end().abs_diff(*period.start()));
            changes = browser::without_time_passing(changes, elapsed);
        }
        Ok(changes.into_iter().filter_map(weigh).collect())
    }
}

impl Earlier {
    /// A table that only one of the two reads has shows no change.
    fn changes(
        mut self,
        redactor: &Redactor,
        schema: &Schema,
        now: &Samples,
    ) -> Result<Vec<RowChange>> {
        let mut changes = Vec::new();
        while let Some(heading) = self.0.next() {
            let (table, length): (String, usize) =
                serde_json::from_str(&heading?).context(START_AGAIN)?;
            let mut gone = HashMap::<String, usize>::new();
            for _ in 0..length {
                *gone
                    .entry(self.0.next().context(START_AGAIN)??)
                    .or_default() += 1;
            }
            let Some(rows) = now.get(&table) else {
                continue;
            };
            // Most rows are the same text as before, and need not be parsed.
            let (mut old, mut new) = (Vec::new(), Vec::new());
            for row in rows {
                match gone.get_mut(&serde_json::to_string(row)?) {
                    Some(copies @ 1..) => *copies -= 1,
                    _ => new.push(row.clone()),
                }
            }
            for (line, copies) in gone.into_iter().filter(|(_, copies)| *copies > 0) {
                let row: Row = serde_json::from_str(&line).context(START_AGAIN)?;
                old.extend(std::iter::repeat_n(row, copies));
            }
            redactor.align(&table, &mut old, &new);
            let mut differing = BTreeMap::<_, (Vec<Row>, Vec<Row>)>::new();
            for row in old {
                differing
                    .entry(schema.key_of(&table, &row))
                    .or_default()
                    .0
                    .push(row);
            }
            for row in new {
                differing
                    .entry(schema.key_of(&table, &row))
                    .or_default()
                    .1
                    .push(row);
            }
            for (key, (mut old, mut new)) in differing {
                let is_keyless = schema.tables.get(&table).is_none_or(|it| it.key.is_empty());
                ensure!(
                    is_keyless || (key.is_some() && old.len() <= 1 && new.len() <= 1),
                    "the key of `{table}` does not tell its rows apart; give its read another `key`"
                );
                while !(old.is_empty() && new.is_empty()) {
                    let (table, old, new) = (table.clone(), old.pop(), new.pop());
                    if old
                        .as_ref()
                        .zip(new.as_ref())
                        .is_none_or(|(old, new)| !changed_paths(old, new).is_empty())
                    {
                        changes.push(RowChange { table, old, new });
                    }
                }
            }
        }
        Ok(changes)
    }
}
