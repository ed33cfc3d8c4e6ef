//! Runs a suite in a project: connects, opens or reopens the record, and executes the plan.

use std::path::PathBuf;

use anyhow::Result;
use rigorrun_io::random;
use rigorrun_project::{Project, Suite, coverage};
use rigorrun_record::{Coverage, Resume, Run, Start};

use crate::agent::ResolvedAgent;
use crate::options::Options;
use crate::plan::{Conclude, RunFiles, RunPlan, now};
use crate::records::Recorder;
use crate::resume::{
    Earlier, InProgressLog, Reopened, {self},
};
use crate::{Progress, Watcher, connect};

/// Cases to run in a project, with a record in its `runs/`.
pub struct ProjectRun<'a> {
    pub project: Project,
    pub suite: Suite,
    pub selector: Option<&'a str>,
    /// The command that runs them again.
    pub verb: &'a [&'a str],
    /// They are not the project's whole suite.
    pub is_subset: bool,
}

impl ProjectRun<'_> {
    pub fn player(&self, agent: Option<&str>, options: &Options) -> Result<ResolvedAgent> {
        let mut player = ResolvedAgent::of(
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
        &mut self,
        player: &ResolvedAgent,
        options: &Options,
        watcher: &Watcher,
        conclude: Conclude<'_>,
    ) -> Result<Run> {
        let project = &self.project;
        let takes_turns = player.agent.takes_later_turns();
        self.suite.vary(project, options.variants, takes_turns)?;
        let whole = self.suite.select(&options.cases)?;
        // First, since a run that is still going would keep us waiting for its system.
        let reopen = |named: &PathBuf| resume::reopen(project, named, options);
        let reopened = options.resume.as_ref().map(reopen).transpose()?;
        let id = reopened
            .as_ref()
            .map_or_else(new_id, |it| it.run.start.run.clone());
        let connected = &watcher
            .unless_stopped(connect::system(project, &id, player.is_confined, watcher))
            .await??;
        let coverage = match self.is_subset {
            true => Coverage::default(),
            false => coverage::of(project, &self.suite, &connected.system.schema())?,
        };
        let job = RunPlan {
            coverage,
            project,
            whole,
            is_subset: self.is_subset || !options.cases.is_empty(),
            connected,
            options,
            watcher,
        };
        let mut remotes = Vec::new();
        if options.shard.is_some() {
            remotes = watcher.unless_stopped(connect::remotes(project)).await??;
        }
        if let Some(reopened) = &reopened {
            reopened.check(&job.start(String::new(), player)?)?;
            connected.system.adopt_bait();
            watcher
                .unless_stopped(reopened.earlier.wait(watcher))
                .await?;
        }
        let ready = job.prepare(player).await?;

        let (run, mut recorder, flight, earlier) = match reopened {
            Some(Reopened {
                mut run,
                flight,
                earlier,
                copy,
            }) => {
                let (own, notes) = (
                    crate::records::path_in(&project.folder, &run.start.run),
                    earlier.notes.clone(),
                );
                let copies: Vec<&PathBuf> = options.record.iter().chain(&copy).collect();
                let resume = Resume {
                    at: now(),
                    notes,
                    remotes,
                    coverage: Some(job.coverage.clone()),
                };
                let recorder = Recorder::reopen(&own, &copies, &mut run, resume)?;
                (run, recorder, flight, earlier)
            }
            None => {
                let (own, mut recorder) = (
                    crate::records::path_in(&project.folder, &id),
                    Recorder::default(),
                );
                let start = Start {
                    remotes,
                    ..job.start(id, player)?
                };
                if let Some(path) = &options.record {
                    recorder.add_file(path)?;
                }
                recorder.add_own_file(&own)?;
                let flight = InProgressLog::open(&own)?;
                (recorder.begin(start)?, recorder, flight, Earlier::default())
            }
        };
        let sitting = RunFiles {
            run,
            recorder: &mut recorder,
            flight: Some(&flight),
            earlier,
        };
        let run = job.play(sitting, player, &ready, conclude).await?;
        if run.is_cut_short() {
            let hint = format!("To go on with this run, use --resume {}", run.start.run);
            watcher.tell(Progress::Notice(&hint));
        } else {
            flight.remove();
        }
        Ok(run)
    }
}

/// Sorts by time, and is safe as a file's name.
pub fn new_id() -> String {
    format!(
        "{}-{}",
        now().replace(['-', ':', 'Z'], "").replace('T', "-"),
        random::hex(3)
    )
}
