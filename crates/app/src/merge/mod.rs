//! `merge`: joins the records of a run's shards into the record of the whole run.

mod join;
mod shards;

use std::path::{Path, PathBuf};

use anyhow::{Context, Result, ensure};
use rigorrun_engine::records::{self, Recorder};
use rigorrun_project::yaml::shown;
use rigorrun_record::Run;
use tempfile::{NamedTempFile, TempPath};

use crate::{baseline, history};

pub struct Merged {
    /// One run, or one for each agent of `helpdesk try`. They are abridged, and read from `record`.
    pub runs: Vec<Run>,
    pub record: TempPath,
}

/// `names` are run ids or files. `outputs` are the files that the caller will overwrite.
pub fn merge(
    names: &[String],
    project: Option<&str>,
    baseline: Option<&Path>,
    outputs: &[&PathBuf],
) -> Result<Merged> {
    let baseline = baseline.map(baseline::read).transpose()?;
    let inputs = names.iter().map(|name| read_shard(name, project, outputs));
    let inputs = inputs.collect::<Result<Vec<_>>>()?;
    let record = (NamedTempFile::new().context("cannot make a temporary file")?).into_temp_path();
    let (mut recorder, mut runs) = (Recorder::default(), Vec::new());
    recorder.set_primary(&record)?;
    for index in 0..inputs.iter().map(Vec::len).max().unwrap_or(0) {
        let mut parts = Vec::new();
        for (name, input) in names.iter().zip(&inputs) {
            let run = input.get(index);
            let run =
                run.with_context(|| format!("{name} holds fewer runs than the other records"))?;
            if baseline.is_some() {
                baseline::ensure_comparable(None, run)?;
            }
            parts.push((name.as_str(), run));
        }
        runs.push(join::join(&parts, baseline.as_ref(), &mut recorder)?);
    }
    Ok(Merged { runs, record })
}

fn read_shard(name: &str, project: Option<&str>, outputs: &[&PathBuf]) -> Result<Vec<Run>> {
    let path = history::locate(name, project)?;
    ensure!(
        !outputs.iter().any(|it| records::is_same_file(it, &path)),
        "{} is among the shards, and would be overwritten; name another output",
        shown(&path)
    );
    let runs = records::read_abridged(&path)?;
    let part = |run: &Run| run.start.shard.as_ref().map(|shard| shard.part);
    ensure!(
        runs.iter().all(|run| part(run) == part(&runs[0])),
        "{name} holds several shards; give each in a file of its own"
    );
    Ok(runs)
}
