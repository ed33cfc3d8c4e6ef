//! `--resume`: going on with a run that was cut short, in its own record.

mod earlier;
mod in_progress;
mod unknown;

use std::collections::HashMap;
use std::fs::File;
use std::io::{
    BufReader, {self},
};
use std::path::{Path, PathBuf};
use std::time::Duration;

use anyhow::{Context, Result, bail, ensure};
pub use earlier::Earlier;
pub use in_progress::InProgressLog;
use rigorrun_io::limited;
use rigorrun_project::Project;
use rigorrun_project::yaml::shown;
use rigorrun_record::{Line, Run, Start};

use crate::options::Options;
use crate::records::{
    Lines, Which, {self},
};
use crate::review;

/// A run to go on with, as its first line tells of it.
pub struct Stopped {
    pub project: String,
    pub agent: String,
    /// Those that it was started with, and `resume`.
    pub options: Options,
}

pub fn find(run_or_file: &str, project: Option<&str>) -> Result<Stopped> {
    let path = records::locate(run_or_file, project)?;
    let start = first_line(&path)?;
    let terms = (start.terms).context("an earlier rigorrun made that run; start a new one")?;
    let options = Options {
        cases: terms.only,
        repeat: start.repeat,
        timeout: Duration::from_millis(terms.timeout_ms),
        settle: Some(Duration::from_millis(start.settle_ms)),
        min_success: start.min_success,
        variants: start.variants,
        shard: start.shard.map(|shard| shard.part),
        resume: Some(path),
        ..Options::default()
    };
    Ok(Stopped {
        project: start.project,
        agent: start.agent,
        options,
    })
}

pub fn first_line(path: &Path) -> Result<Start> {
    let Some(Line::Start(start)) = Lines::open(path)?.read::<Which>()? else {
        bail!("{} does not begin with a run", shown(path));
    };
    // It becomes a file's name.
    let is_id = |id: &str| id.chars().all(|c| c.is_ascii_alphanumeric() || c == '-');
    ensure!(is_id(&start.run), "{} has no run id", shown(path));
    Ok(start)
}

/// A run that is ours to go on with.
pub(crate) struct Reopened {
    pub run: Run,
    pub flight: InProgressLog,
    pub earlier: Earlier,
    /// The file that was named, where that is a copy of the one in `runs/`.
    pub copy: Option<PathBuf>,
}

/// Of a copy and the record in `runs/`, the longer goes on, if it has all that the other has.
pub(crate) fn reopen(project: &Project, named: &Path, options: &Options) -> Result<Reopened> {
    let start = first_line(named)?;
    let (id, own) = (
        &start.run,
        crate::records::path_in(&project.folder, &start.run),
    );
    let open = || {
        ensure!(
            start.project == project.id,
            "it is of the project {}",
            start.project
        );
        ensure!(
            start.merged.is_empty(),
            "it is a merge; resume the shard that was cut short"
        );
        records::make_room_for(&own)?;
        let flight = InProgressLog::open(&own)?;
        let length = |path: &Path| path.metadata().map_or(0, |it| it.len());
        let (shorter, longer) = match length(named) > length(&own) {
            true => (&*own, named),
            false => (named, &*own),
        };
        ensure!(
            !shorter.exists() || begins(shorter, longer)?,
            "{} and {} each have lines that the other lacks; remove the one that you do not want",
            shown(named),
            shown(&own)
        );
        let mut run = review::open(longer)?;
        if !run.is_cut_short() {
            flight.remove();
            bail!("it has ended, and nothing is left to do; `rigorrun report` shows it");
        }
        if longer != own {
            records::copy(longer, &own)?;
            run = review::open(&own)?;
        }
        // A Stripe twin may have been told to delay its events, too.
        Ok(Reopened {
            earlier: Earlier::read(&run, &flight, options.timeout)?,
            copy: (!records::is_same_file(named, &own)).then(|| named.into()),
            run,
            flight,
        })
    };
    open().with_context(|| format!("cannot resume run {id}"))
}

/// Whether `longer` starts with all the whole lines of `shorter`.
fn begins(shorter: &Path, longer: &Path) -> io::Result<bool> {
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

impl Reopened {
    /// `now` is how the run would start today.
    pub fn check(&self, now: &Start) -> Result<()> {
        let was = &self.run.start;
        let part = |start: &Start| start.shard.as_ref().map(|shard| shard.part);
        let difference = (was.disagreement(now))
            .or((part(was) != part(now)).then(|| "--shard".into()))
            .map(|what| match first_changed(was, now) {
                Some(id) if what == "the cases" => format!("{what}, such as `{id}`"),
                _ => what,
            });
        match difference {
            None => Ok(()),
            Some(what) => bail!(
                "cannot resume run {}: it and this one differ in {what}. Undo the change, or start \
                 a new run",
                was.run
            ),
        }
    }
}

fn first_changed<'a>(was: &'a Start, now: &'a Start) -> Option<&'a str> {
    let mut digests: HashMap<_, _> = was.cases.iter().map(|it| (&it.id, &it.digest)).collect();
    let changed = (now.cases.iter()).find(|it| digests.remove(&it.id) != Some(&it.digest));
    changed
        .map(|it| &it.id)
        .or(digests.into_keys().min())
        .map(String::as_str)
}
