//! `run` and `gate`.

use std::path::PathBuf;
use std::time::Duration;

use anyhow::{Context, Result};
use rigorrun_engine::agent::ResolvedAgent;
use rigorrun_engine::{Options, Progress, RunRequest, Watcher, records, run_in_project};
pub use rigorrun_generate::variants::MAX_VARIANTS;
use rigorrun_project::{Project, Suite};
use rigorrun_record::{End, Run};

use crate::baseline::Gate;
use crate::history;

pub enum Mode {
    Run,
    /// Also compares the run with a baseline: this file, or else the last whole run that passed.
    Gate(Option<PathBuf>),
}

/// Runs a project's cases on one of its agents. `selector` is how the user named the project.
/// The run that is returned is abridged; its record has every attempt.
pub async fn project(
    selector: Option<&str>,
    agent: Option<&str>,
    mode: &Mode,
    options: &Options,
    watcher: &Watcher,
) -> Result<Run> {
    let mut project = rigorrun_project::find(selector)?;
    let mut suite = Suite::read(&project)?;
    let skipped = rigorrun_project::rules::enforce(&mut project, &mut suite, &options.cases)?;
    let resolved = resolve_agent(&project, selector, agent, &["run"], options)?;
    let gate = match mode {
        Mode::Run => None,
        Mode::Gate(given) => Some(Gate::open(
            &project,
            &resolved.name,
            given.as_deref(),
            watcher,
        )?),
    };
    let baseline = gate.as_ref().and_then(|gate| gate.baseline.as_ref());
    let conclude = |run: &Run, is_silent: bool, end: &mut End| {
        if is_silent && resolved.is_confined {
            // This agent cannot have the wrong address, since each task gave it one.
            end.notes
                .push("The agent called no tool at the `mcpUrl` that it was given.".into());
        } else {
            note_silence(run, is_silent, end);
        }
        end.notes.extend_from_slice(&skipped);
        end.comparison = baseline.map(|baseline| baseline.compare(run));
        end.counterpart = history::counterpart(&project, run);
    };
    let request = RunRequest {
        project: &project,
        suite,
        is_subset: false,
        options,
        watcher,
        conclude: &conclude,
    };
    let run = run_in_project(request, &resolved).await?;
    if let Some(Err(error)) = gate.map(|gate| gate.save_baseline(&run)) {
        watcher.tell(Progress::Notice(&format!(
            "The baseline was not kept: {error:#}"
        )));
    }
    Ok(run)
}

/// Finds the agent, and notes the command that repeats its run: `rigorrun` and then `subcommand`.
pub(crate) fn resolve_agent(
    project: &Project,
    selector: Option<&str>,
    agent: Option<&str>,
    subcommand: &[&str],
    options: &Options,
) -> Result<ResolvedAgent> {
    let mut resolved = ResolvedAgent::of(project, project.agent(agent)?, options.drive_port)?;
    let flags = [
        "--project",
        selector.unwrap_or(&project.id),
        "--agent",
        &resolved.name,
    ];
    let words = [&["rigorrun"], subcommand, &flags].concat();
    resolved.command = words.into_iter().map(String::from).collect();
    Ok(resolved)
}

/// If the agent never used the system, names the most likely cause.
pub(crate) fn note_silence(run: &Run, is_silent: bool, end: &mut End) {
    if is_silent && end.final_read_error.is_none() {
        let system = &run.start.system;
        end.notes.push(format!(
            "The agent left no trace on {system}. If it should have, point it there."
        ));
    }
}

/// How a run that was cut short had been started.
pub struct StoppedRun {
    pub project: String,
    pub agent: String,
    /// Its original options, with `resume` set.
    pub options: Options,
}

/// Finds the run that `--resume` names.
pub fn find_stopped(run_or_file: &str, project: Option<&str>) -> Result<StoppedRun> {
    let path = history::locate(run_or_file, project)?;
    let start = records::read_start(&path)?;
    let fingerprint = (start.fingerprint)
        .context("an older version of rigorrun made that run; start a new one")?;
    let options = Options {
        cases: fingerprint.only,
        repeat: start.repeat,
        timeout: Duration::from_millis(fingerprint.timeout_ms),
        settle: Some(Duration::from_millis(start.settle_ms)),
        min_success: start.min_success,
        variants: start.variants,
        shard: start.shard.map(|shard| shard.part),
        resume: Some(path),
        ..Options::default()
    };
    Ok(StoppedRun {
        project: start.project,
        agent: start.agent,
        options,
    })
}
