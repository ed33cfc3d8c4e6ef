//! A whole run: choosing its cases, checking them, making the attempts, and closing the record.

mod checkout;
mod concurrency;
mod execute;
mod exploration;
mod files;
mod fingerprint;
mod plan;
mod planned;
mod queue;
mod scheduler;
mod shard;
mod skips;
mod start;
mod tries;

use anyhow::Result;
use execute::execute;
pub use exploration::{Explorer, explore};
use files::RunFiles;
use plan::RunPlan;
use rigorrun_project::{Project, Suite, coverage, worst_case};
use rigorrun_record::{Coverage, End, Resume, Run, Start};

use crate::agent::ResolvedAgent;
use crate::clock::{new_run_id, timestamp};
use crate::connect::{self, Connected};
use crate::options::Options;
use crate::progress::{Progress, Watcher};
use crate::records;
use crate::resume::{BeforeStop, ReopenedRun};

pub struct RunRequest<'a> {
    pub project: &'a Project,
    pub suite: Suite,
    /// `suite` is not the project's whole suite.
    pub is_subset: bool,
    pub options: &'a Options,
    pub watcher: &'a Watcher,
    /// Adds notes or a comparison to the end of a run that was not cut short. The flag says that
    /// the agent was never seen to use the system.
    pub conclude: &'a dyn Fn(&Run, bool, &mut End),
}

/// Connects to the project's system and runs the suite, or resumes `options.resume`. The record is
/// written to the project's `runs/`, and the run that is returned is abridged.
pub async fn run_in_project(mut request: RunRequest<'_>, resolved: &ResolvedAgent) -> Result<Run> {
    let RunRequest {
        project,
        options,
        watcher,
        ..
    } = request;
    (request.suite).vary(
        project,
        options.variants,
        resolved.agent.takes_later_turns(),
    )?;
    let all_cases = request.suite.select(&options.cases)?;
    // Reopen first: if that run is still going, connecting would wait for its lock on the system.
    let reopen = |path| ReopenedRun::open(project, path, options.timeout);
    let reopened = options.resume.as_deref().map(reopen).transpose()?;
    let id = reopened
        .as_ref()
        .map_or_else(new_run_id, |it| it.run.start.run.clone());
    let listen = options.listen_in(project);
    let connecting = connect::system(project, &id, resolved.is_confined, listen, watcher);
    let connected = &watcher.unless_stopped(connecting).await??;
    let coverage = match request.is_subset {
        true => Coverage::default(),
        false if resolved.scripted_model.is_some() => {
            let has_tenants = connected.system.schema().tenancy.tenants.is_some();
            worst_case::coverage(
                project,
                &request.suite,
                has_tenants,
                options.cases.is_empty(),
            )?
        }
        false => coverage::of(project, &request.suite, &connected.system.schema())?,
    };
    let plan = RunPlan::new(&request, all_cases, coverage, connected);
    let remotes = match options.shard {
        Some(_) => watcher.unless_stopped(connect::remotes(project)).await??,
        None => Vec::new(),
    };
    let mut other_commit = None;
    if let Some(reopened) = &reopened {
        let now = plan.start(id.clone(), resolved)?;
        reopened.check_unchanged(&now)?;
        if now.commit != reopened.run.start.commit {
            other_commit = Some(
                "The run was resumed in a checkout that differs from the one in which it started."
                    .to_owned(),
            );
        }
        connected.system.adopt_bait();
        watcher
            .unless_stopped(reopened.before_stop.wait_for_agent(watcher))
            .await?;
    }
    let prepared = plan.prepare(resolved).await?;

    let (mut files, run, before_stop) = match reopened {
        Some(reopened) => {
            let resume = Resume {
                at: timestamp(),
                is_other_checkout: other_commit.is_some(),
                notes: (reopened.before_stop.notes.iter().cloned())
                    .chain(other_commit)
                    .collect(),
                remotes,
                coverage: Some(plan.coverage.clone()),
            };
            RunFiles::resume(project, options, reopened, resume)?
        }
        None => {
            let start = Start {
                remotes,
                ..plan.start(id, resolved)?
            };
            let mut files = RunFiles::create(project, options, &start.run)?;
            let run = files.recorder.begin(start)?;
            (files, run, BeforeStop::default())
        }
    };
    let mut run = execute(&plan, &prepared, &mut files, run, before_stop).await?;
    run.record_digest = records::digest(&records::path_in(&project.folder, &run.start.run));
    let did_harm = resolved
        .scripted_model
        .as_ref()
        .is_some_and(|it| it.harm().is_some());
    if run.is_cut_short() && !did_harm {
        let hint = format!("To continue this run, use --resume {}", run.start.run);
        watcher.tell(Progress::Notice(&hint));
    } else {
        files.mark_finished();
    }
    Ok(run)
}

/// Runs the suite once for each agent, on a system that is already connected. Nothing is written
/// but `options.record`, so these runs cannot be resumed.
pub async fn run_standalone(
    mut request: RunRequest<'_>,
    connected: &Connected,
    agents: &[ResolvedAgent],
) -> Result<Vec<Run>> {
    let RunRequest {
        project, options, ..
    } = request;
    let takes_later_turns = agents.iter().all(|it| it.agent.takes_later_turns());
    request
        .suite
        .vary(project, options.variants, takes_later_turns)?;
    let all_cases = request.suite.select(&options.cases)?;
    let plan = RunPlan::new(&request, all_cases, Coverage::default(), connected);
    let mut prepared_agents = Vec::new();
    for resolved in agents {
        prepared_agents.push(plan.prepare(resolved).await?);
    }
    let (mut files, mut runs) = (RunFiles::standalone(options)?, Vec::new());
    for prepared in prepared_agents {
        let run = files
            .recorder
            .begin(plan.start(new_run_id(), prepared.resolved)?)?;
        runs.push(execute(&plan, &prepared, &mut files, run, BeforeStop::default()).await?);
    }
    let digest = options.record.as_deref().and_then(records::digest);
    (runs.iter_mut()).for_each(|it| it.record_digest.clone_from(&digest));
    Ok(runs)
}
