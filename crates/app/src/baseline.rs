//! Baselines on disk.

use std::fs;
use std::path::{Path, PathBuf};

use anyhow::{Context, Result, ensure};
use rigorrun_engine::{Progress, Watcher, records, review};
use rigorrun_io::private_file;
use rigorrun_project::yaml::{Source, shown};
use rigorrun_project::{Project, slug};
use rigorrun_record::{Baseline, End, Run};

/// Room for 250,000 cases.
const MAX_BYTES: usize = 64 << 20;

pub(crate) struct Gate {
    pub baseline: Option<Baseline>,
    /// Where a whole pass is written; nowhere, if that is the file which the user named.
    keep_in: Option<PathBuf>,
}

impl Gate {
    pub fn open(
        project: &Project,
        agent: &str,
        given: Option<&Path>,
        watcher: &Watcher,
    ) -> Result<Self> {
        let own = project
            .runs()
            .join(format!("baseline-{}.json", slug(agent)));
        let baseline = match given {
            Some(path) => Some(read(path)?),
            None if !own.exists() => None,
            // The comparison never changes the exit code, so neither may a damaged file of ours.
            None => (read(&own))
                .inspect_err(|error| {
                    watcher.tell(Progress::Notice(&format!("Not compared: {error:#}")))
                })
                .ok()
                .filter(|baseline| baseline.agent == agent),
        };
        let is_own = given.is_some_and(|path| path.canonicalize().ok() == own.canonicalize().ok());
        Ok(Self {
            baseline,
            keep_in: (!is_own).then_some(own),
        })
    }

    pub fn keep(&self, run: &Run) -> Result<()> {
        let (Some(baseline), Some(path)) = (Baseline::of(run), &self.keep_in) else {
            return Ok(());
        };
        let text = serde_json::to_string_pretty(&baseline)? + "\n";
        let like_the_record = fs::metadata(path.with_file_name(format!("{}.jsonl", baseline.run)))?;
        private_file::replace(path, text.as_bytes())
            .and_then(|()| fs::set_permissions(path, like_the_record.permissions()))
            .with_context(|| format!("cannot write {}", shown(path)))
    }
}

/// A baseline file, or the record of a run that could be one.
pub(crate) fn read(path: &Path) -> Result<Baseline> {
    if !records::is_record(path) {
        return read_file(path);
    }
    Baseline::of(&review::open(path)?).with_context(|| {
        let path = shown(path);
        format!("{path} is not a baseline: only the record of a whole run that passed is one")
    })
}

fn read_file(path: &Path) -> Result<Baseline> {
    let not_one = || {
        let path = shown(path);
        format!("{path} is not a baseline; copy one from runs/ after a passing gate")
    };
    let text = Source::read_up_to(path, MAX_BYTES)?.text;
    let baseline: Baseline = serde_json::from_str(&text).with_context(not_one)?;
    ensure!(baseline.is_sound(), not_one());
    Ok(baseline)
}

/// The run at `later`, with how it differs from any run, or a baseline, at `earlier`.
/// Before it comes the earlier run, unless that is only a baseline file.
pub fn compare(earlier: &Path, later: &Path) -> Result<(Option<Run>, Run)> {
    let before = records::is_record(earlier)
        .then(|| review::open(earlier))
        .transpose()?;
    let baseline = match &before {
        Some(before) => Baseline::snapshot(before),
        None => read_file(earlier)?,
    };
    let mut run = review::open(later)?;
    let comparison = baseline.compare(&run);
    let killed = || End {
        interrupted: true,
        ..End::default()
    };
    run.end.get_or_insert_with(killed).comparison = Some(comparison);
    Ok((before, run))
}
