//! `run` and `gate`.

use std::path::PathBuf;
use std::time::Duration;

use anyhow::Result;
use rigorrun_judge::record::Run;

use crate::baseline::Gate;
use crate::job::{Job, Player};
use crate::project::Suite;
use crate::record::Recorder;
use crate::{Progress, Watcher, connect};

pub const DEFAULT_TIMEOUT: Duration = Duration::from_secs(300);

pub struct Options {
    /// Empty for all.
    pub cases: Vec<String>,
    pub repeat: usize,
    pub timeout: Duration,
    pub settle: Option<Duration>,
    pub min_success: f64,
    pub record: Option<PathBuf>,
}

pub enum Mode {
    Run,
    /// Also compares with a baseline: this file, or the last whole pass.
    Gate(Option<PathBuf>),
}

/// Runs a project's cases on one of its agents. `selector` is how the user named the project.
pub async fn project(
    selector: Option<&str>,
    agent: Option<&str>,
    mode: &Mode,
    options: &Options,
    watcher: &Watcher,
) -> Result<Run> {
    let project = crate::project::find(selector)?;
    let suite = Suite::read(&project)?;
    let cases = suite.select(&options.cases)?;
    let mut player = Player::of(&project, project.agent(agent)?)?;
    let selector = selector.unwrap_or(&project.id);
    let command = [
        "rigorrun",
        "run",
        "--project",
        selector,
        "--agent",
        &player.name,
    ];
    player.command = command.map(String::from).into();
    let gate = match mode {
        Mode::Run => None,
        Mode::Gate(given) => Some(Gate::open(
            &project,
            &player.name,
            given.as_deref(),
            watcher,
        )?),
    };

    let connected =
        (watcher.unless_stopped(connect::system(&project.connection.1, watcher))).await??;
    let job = Job {
        project: &project,
        cases,
        system: &*connected.system,
    };
    watcher
        .unless_stopped(job.prepare(&player, options.timeout))
        .await??;
    let start = job.start(&player, options);
    let mut recorder = Recorder::default();
    for path in options
        .record
        .iter()
        .chain([&project.record_path(&start.run)])
    {
        recorder.add_file(path)?;
    }
    let baseline = gate.as_ref().and_then(|gate| gate.baseline.as_ref());
    let run = job
        .play(start, &player, options, baseline, &mut recorder, watcher)
        .await?;
    if let Some(Err(error)) = gate.map(|gate| gate.keep(&run)) {
        watcher.tell(Progress::Notice(&format!(
            "The baseline was not kept: {error:#}"
        )));
    }
    Ok(run)
}
