//! `--resume`: reopens a run that was cut short, to continue it in the same record.

mod before_stop;
mod unobserved;

use std::collections::HashMap;
use std::fs::File;
use std::io::{self, BufReader};
use std::path::{Path, PathBuf};
use std::time::Duration;

use anyhow::{Context, Result, bail, ensure};
pub(crate) use before_stop::BeforeStop;
use rigorrun_io::limited;
use rigorrun_project::Project;
use rigorrun_project::yaml::shown;
use rigorrun_record::{Run, Start};

use crate::in_progress::InProgressLog;
use crate::records;

/// A stopped run, locked so that only this process continues it.
pub(crate) struct ReopenedRun {
    pub run: Run,
    pub in_progress: InProgressLog,
    pub before_stop: BeforeStop,
    /// The file that the user named, if it is a copy of the record in `runs/`.
    pub copy: Option<PathBuf>,
}

impl ReopenedRun {
    pub fn open(project: &Project, named: &Path, timeout: Duration) -> Result<Self> {
        let start = records::read_start(named)?;
        let reopened = Self::open_checked(project, named, &start, timeout);
        reopened.with_context(|| format!("cannot resume run {}", start.run))
    }

    fn open_checked(
        project: &Project,
        named: &Path,
        start: &Start,
        timeout: Duration,
    ) -> Result<Self> {
        ensure!(
            start.project == project.id,
            "it belongs to the project {}",
            start.project
        );
        ensure!(
            start.merged.is_empty(),
            "it is a merge; resume the shard that was cut short"
        );
        let primary = records::path_in(&project.folder, &start.run);
        records::ensure_writable(&primary)?;
        let in_progress = InProgressLog::open(&primary)?;
        let longer = longer_record(named, &primary)?;
        let mut run = records::read_single(longer)?;
        if !run.is_cut_short() {
            in_progress.remove();
            bail!("it has ended, and nothing is left to do; `rigorrun report` shows it");
        }
        if longer != primary {
            records::copy(longer, &primary)?;
            run = records::read_single(&primary)?;
        }
        Ok(Self {
            before_stop: BeforeStop::read(&run, &in_progress, timeout)?,
            copy: (!records::is_same_file(named, &primary)).then(|| named.into()),
            run,
            in_progress,
        })
    }

    /// Fails if the cases, the project or the options have changed. `now` is how the run would
    /// start today.
    pub fn check_unchanged(&self, now: &Start) -> Result<()> {
        let was = &self.run.start;
        let part = |start: &Start| start.shard.as_ref().map(|shard| shard.part);
        let other_shard = (part(was) != part(now)).then(|| "--shard".into());
        let Some(mut what) = was.disagreement(now).or(other_shard) else {
            return Ok(());
        };
        if let Some(id) = first_changed_case(was, now).filter(|_| what == "the cases") {
            what += &format!(", such as `{id}`");
        }
        bail!(
            "cannot resume run {}: it and this one differ in {what}. Undo the change, or start a new run",
            was.run
        )
    }
}

/// The longer of the two files, provided that it contains all of the shorter one.
fn longer_record<'a>(named: &'a Path, primary: &'a Path) -> Result<&'a Path> {
    let length = |path: &Path| path.metadata().map_or(0, |it| it.len());
    let (shorter, longer) = match length(named) > length(primary) {
        true => (primary, named),
        false => (named, primary),
    };
    ensure!(
        !shorter.exists() || is_prefix(shorter, longer)?,
        "{} and {} each have lines that the other lacks; remove the one that you do not want",
        shown(named),
        shown(primary)
    );
    Ok(longer)
}

/// Whether `longer` starts with all the complete lines of `shorter`.
fn is_prefix(shorter: &Path, longer: &Path) -> io::Result<bool> {
    let mut longer = limited::json_lines(BufReader::new(File::open(longer)?));
    let (mut shorter, mut line) = (BufReader::new(File::open(shorter)?), Vec::new());
    loop {
        limited::read_json_line(&mut shorter, &mut line)?;
        if line.pop() != Some(b'\n') {
            return Ok(true);
        }
        let other = longer.next().transpose()?.unwrap_or_default();
        let [other, own] = [&other, &line].map(|it| encoding_rs::UTF_8.decode(it).0);
        if other.trim_end() != own.trim_end() {
            return Ok(false);
        }
    }
}

fn first_changed_case<'a>(was: &'a Start, now: &'a Start) -> Option<&'a String> {
    let mut digests: HashMap<_, _> = was.cases.iter().map(|it| (&it.id, &it.digest)).collect();
    let changed = (now.cases.iter()).find(|it| digests.remove(&it.id) != Some(&it.digest));
    changed.map(|it| &it.id).or(digests.into_keys().min())
}
