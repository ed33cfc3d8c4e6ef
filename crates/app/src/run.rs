//! `run` and `gate`.

use std::path::PathBuf;

use anyhow::Result;
use rigorrun_engine::options::Options;
use rigorrun_engine::plan::mention_silence;
use rigorrun_engine::run::ProjectRun;
use rigorrun_engine::{Progress, Watcher};
pub use rigorrun_generate::variants::MAX_VARIANTS;
use rigorrun_project::Suite;
use rigorrun_record::{End, Run};

use crate::baseline::Gate;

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
    let mut project = rigorrun_project::find(selector)?;
    let mut suite = Suite::read(&project)?;
    let skipped = rigorrun_project::rules::enforce(&mut project, &mut suite, &options.cases)?;
    let mut plan = ProjectRun {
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
    let conclude = |run: &Run, is_silent: bool, end: &mut End| {
        match player.is_confined && is_silent {
            // It has no address to get wrong: it was handed one with each task.
            true => end
                .notes
                .push("The agent called no tool at the `mcpUrl` that it was given.".into()),
            false => mention_silence(run, is_silent, end),
        }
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
