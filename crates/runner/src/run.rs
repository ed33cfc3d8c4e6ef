//! `run` and `gate`.

use std::path::PathBuf;
use std::time::{Duration, SystemTime};

use anyhow::Result;
use rigorrun_judge::record::{End, Run};

use crate::baseline::Gate;
use crate::job::{Conclude, Job, mention_silence};
use crate::player::Player;
use crate::project::{Project, Suite};
use crate::record::Recorder;
use crate::{Progress, Watcher, connect, home};

pub const DEFAULT_TIMEOUT: Duration = Duration::from_secs(300);

pub const DEFAULT_DRIVE_PORT: u16 = 41925;

#[derive(Clone)]
pub struct Options {
    pub jobs: Option<usize>,
    pub drive_port: u16,
    /// What already serves that port, if anything of ours does.
    pub drive_host: Option<crate::drive::Host>,
    /// Empty for all.
    pub cases: Vec<String>,
    pub repeat: usize,
    pub timeout: Duration,
    pub settle: Option<Duration>,
    pub min_success: f64,
    pub record: Option<PathBuf>,
}

impl Default for Options {
    fn default() -> Self {
        Self {
            jobs: None,
            drive_port: DEFAULT_DRIVE_PORT,
            drive_host: None,
            cases: Vec::new(),
            repeat: 1,
            timeout: DEFAULT_TIMEOUT,
            settle: None,
            min_success: 1.0,
            record: None,
        }
    }
}

pub enum Mode {
    Run,
    /// Also compares with a baseline: this file, or the last whole pass.
    Gate(Option<PathBuf>),
}

/// Runs a project's cases on one of its agents. `selector` is how the user named the project.
/// The run that comes back is abridged; its record has every attempt.
pub async fn project(
    selector: Option<&str>,
    agent: Option<&str>,
    mode: &Mode,
    options: &Options,
    watcher: &Watcher,
) -> Result<Run> {
    let mut project = crate::project::find(selector)?;
    let mut suite = Suite::read(&project)?;
    let skipped = crate::own::teach::rules::enforce(&mut project, &mut suite, &options.cases)?;
    let plan = Plan {
        suite,
        project,
        selector,
        verb: &["run"],
        is_subset: false,
    };
    let player = plan.player(agent, options)?;
    let gate = match mode {
        Mode::Run => None,
        Mode::Gate(given) => Some(Gate::open(
            &plan.project,
            &player.name,
            given.as_deref(),
            watcher,
        )?),
    };
    let baseline = gate.as_ref().and_then(|gate| gate.baseline.as_ref());
    let conclude = |run: &Run, saw_activity, end: &mut End| {
        mention_silence(run, saw_activity, end);
        end.notes.extend_from_slice(&skipped);
        end.comparison = baseline.map(|baseline| baseline.compare(run));
    };
    let run = plan.play(&player, options, watcher, &conclude).await?;
    if let Some(Err(error)) = gate.map(|gate| gate.keep(&run)) {
        watcher.tell(Progress::Notice(&format!(
            "The baseline was not kept: {error:#}"
        )));
    }
    Ok(run)
}

/// Cases to run in a project, with a record in its `runs/`.
pub(crate) struct Plan<'a> {
    pub project: Project,
    pub suite: Suite,
    pub selector: Option<&'a str>,
    /// The command that runs them again.
    pub verb: &'a [&'a str],
    /// They are not the project's whole suite.
    pub is_subset: bool,
}

impl Plan<'_> {
    pub fn player(&self, agent: Option<&str>, options: &Options) -> Result<Player> {
        let mut player = Player::of(
            &self.project,
            self.project.agent(agent)?,
            options.drive_port,
        )?;
        let selector = self.selector.unwrap_or(&self.project.id);
        let words = [
            &["rigorrun"],
            self.verb,
            &["--project", selector, "--agent", &player.name],
        ];
        player.command = words.concat().into_iter().map(String::from).collect();
        Ok(player)
    }

    pub async fn play(
        &self,
        player: &Player,
        options: &Options,
        watcher: &Watcher,
        conclude: Conclude<'_>,
    ) -> Result<Run> {
        let (project, id) = (&self.project, new_id());
        let cases = self.suite.select(&options.cases)?;
        let connected = &watcher
            .unless_stopped(connect::system(project, &id, player.is_confined, watcher))
            .await??;
        let job = Job {
            project,
            cases,
            connected,
            options,
            watcher,
        };
        let ready = job.prepare(player).await?;
        let mut recorder = Recorder::default();
        if let Some(path) = &options.record {
            recorder.add_file(path)?;
        }
        recorder.add_own_file(&project.record_path(&id))?;
        let mut start = job.start(id, player);
        start.subset |= self.is_subset;
        job.play(start, player, &ready, &mut recorder, conclude)
            .await
    }
}

/// Sorts by time, and is safe as a file's name.
pub(crate) fn new_id() -> String {
    let now = humantime::format_rfc3339_seconds(SystemTime::now()).to_string();
    format!(
        "{}-{}",
        now.replace(['-', ':', 'Z'], "").replace('T', "-"),
        home::random_hex(3)
    )
}
