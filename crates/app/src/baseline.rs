//! Reads and saves the baselines that `gate` and `compare` compare a run with.

use std::fs;
use std::path::{Path, PathBuf};

use anyhow::{Context, Result, ensure};
use rigorrun_engine::{Progress, Watcher, records};
use rigorrun_io::private_file;
use rigorrun_project::yaml::{SourceFile, shown};
use rigorrun_project::{Project, slug};
use rigorrun_record::{Baseline, End, Run};

/// Room for 250,000 cases.
const MAX_BYTES: usize = 64 << 20;

pub(crate) struct Gate {
    pub baseline: Option<Baseline>,
    /// Where a passing run is saved as the next baseline. `None` if the user named that very file.
    save_to: Option<PathBuf>,
}

impl Gate {
    pub fn open(
        project: &Project,
        agent: &str,
        given: Option<&Path>,
        watcher: &Watcher,
    ) -> Result<Self> {
        let default_path = project
            .runs()
            .join(format!("baseline-{}.json", slug(agent)));
        let baseline = match given {
            Some(path) => Some(read(path)?),
            None if !default_path.exists() => None,
            // A comparison never changes the exit code, so a damaged default baseline is only a notice.
            None => (read(&default_path))
                .inspect_err(|error| {
                    watcher.tell(Progress::Notice(&format!("Not compared: {error:#}")))
                })
                .ok()
                .filter(|baseline| baseline.agent == agent),
        };
        let is_default =
            given.is_some_and(|path| path.canonicalize().ok() == default_path.canonicalize().ok());
        Ok(Self {
            baseline,
            save_to: (!is_default).then_some(default_path),
        })
    }

    pub fn save_baseline(&self, run: &Run) -> Result<()> {
        let (Some(baseline), Some(path)) = (Baseline::of(run), &self.save_to) else {
            return Ok(());
        };
        let text = serde_json::to_string_pretty(&baseline)? + "\n";
        let record_metadata = fs::metadata(path.with_file_name(format!("{}.jsonl", baseline.run)))?;
        private_file::replace(path, text.as_bytes())
            .and_then(|()| fs::set_permissions(path, record_metadata.permissions()))
            .with_context(|| format!("cannot write {}", shown(path)))
    }
}

/// Reads a baseline file, or the record of a whole run that passed.
pub(crate) fn read(path: &Path) -> Result<Baseline> {
    if !records::is_record(path) {
        return read_file(path);
    }
    Baseline::of(&records::read_single(path)?).with_context(|| {
        let path = shown(path);
        format!("{path} is not a baseline: only the record of a whole run that passed is one, and none of `worst-case`")
    })
}

fn read_file(path: &Path) -> Result<Baseline> {
    let not_a_baseline = || {
        let path = shown(path);
        format!("{path} is not a baseline; copy one from runs/ after a passing gate")
    };
    let text = SourceFile::read_up_to(path, MAX_BYTES)?.text;
    let baseline: Baseline = serde_json::from_str(&text).with_context(not_a_baseline)?;
    ensure!(baseline.is_valid(), not_a_baseline());
    Ok(baseline)
}

/// `earlier` is `None` for a baseline, which always comes from a gate.
pub fn ensure_comparable(earlier: Option<&Run>, later: &Run) -> Result<()> {
    ensure!(
        earlier.is_some_and(|it| it.start.is_worst_case()) == later.start.is_worst_case(),
        "a run of `worst-case` tests the tools and a gate tests the model, so they cannot be compared; \
         choose two runs of one kind"
    );
    Ok(())
}

/// Compares the run at `later` with the run or baseline file at `earlier`. Returns the earlier run,
/// if there is one, and the later run with the comparison added.
pub fn compare(earlier: &Path, later: &Path) -> Result<(Option<Run>, Run)> {
    let before = records::is_record(earlier)
        .then(|| records::read_single(earlier))
        .transpose()?;
    let baseline = match &before {
        Some(before) => Baseline::snapshot(before),
        None => read_file(earlier)?,
    };
    let mut run = records::read_single(later)?;
    ensure_comparable(before.as_ref(), &run)?;
    let comparison = baseline.compare(&run);
    let killed = || End {
        interrupted: true,
        ..End::default()
    };
    run.end.get_or_insert_with(killed).comparison = Some(comparison);
    Ok((before, run))
}
