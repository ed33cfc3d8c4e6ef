//! One agent on some cases: everything checked first, then every attempt, recorded as it ends.

use std::sync::Arc;
use std::time::{Duration, SystemTime};

use anyhow::{Error, Result, anyhow};
use rigorrun_agents::{Agent, ConfigError};
use rigorrun_judge::case::{Place, Problem, lint};
use rigorrun_judge::markers::Markers;
use rigorrun_judge::record::{Attempt, Baseline, End, FORMAT, Line, Run, Start};
use rigorrun_judge::suggest;
use rigorrun_systems::System;

use crate::play::arrange::{Failure, arrange};
use crate::play::{Series, Setting};
use crate::project::{Project, Safety, Written, agent_error};
use crate::record::Recorder;
use crate::redact::Redactor;
use crate::run::{DEFAULT_TIMEOUT, Options};
use crate::{Progress, Watcher, connect, home};

/// An agent, ready to be run.
pub(crate) struct Player {
    pub name: String,
    pub agent: Arc<dyn Agent>,
    pub redactor: Redactor,
    /// Its position in the project, if it is written there.
    pub index: Option<usize>,
    /// What runs it again, without the run options.
    pub command: Vec<String>,
}

impl Player {
    pub fn of(project: &Project, index: usize) -> Result<Self> {
        connect::refuse_production(project)?;
        let spec = &project.agents()[index];
        let (agent, redactor) = connect::black_box(&spec.black_box)
            .map_err(|error| agent_error(&project.source, index, &error))?;
        Ok(Self {
            name: spec.name.clone(),
            agent: Arc::new(agent),
            redactor,
            index: Some(index),
            command: Vec::new(),
        })
    }
}

pub(crate) struct Job<'a> {
    pub project: &'a Project,
    pub cases: Vec<&'a Written>,
    pub system: &'a dyn System,
}

impl Job<'_> {
    pub async fn prepare(&self, player: &Player, patience: Duration) -> Result<()> {
        self.rehearse(Some(player)).await?;
        player.agent.probe(patience).await.map_err(Error::msg)
    }

    /// Checks and arranges every case without sending a ticket, so that a mistake in the last
    /// case stops the run before the first.
    pub async fn rehearse(&self, player: Option<&Player>) -> Result<()> {
        for written in &self.cases {
            let located = |problem| written.error(self.project, &problem);
            lint(&written.case, self.system.schema()).map_err(located)?;
            self.check_connections(written).map_err(located)?;
            let staged = match arrange(self.system, &written.case, &mut Markers::default()).await {
                Ok(staged) => staged,
                Err(Failure::Case(problem)) => return Err(located(problem)),
                Err(Failure::System(why)) => return Err(anyhow!(why)),
            };
            let Some(player) = player else { continue };
            for task in staged.prelude("").into_iter().chain([staged.task("")]) {
                player.agent.supplied(&task).map_err(|error| {
                    let message = format!("in case {}: {error}", written.case.id);
                    let error = ConfigError { message, ..error };
                    match player.index {
                        Some(index) => agent_error(&self.project.source, index, &error),
                        None => error.into(),
                    }
                })?;
            }
        }
        Ok(self.system.clear().await?)
    }

    fn check_connections(&self, written: &Written) -> Result<(), Problem> {
        let known = &self.project.connection.0;
        for (index, step) in written.case.arrange.iter().enumerate() {
            if let Some(from) = step.from.as_ref().filter(|from| *from != known) {
                return Err(Problem {
                    place: Place::default().then("arrange").then(index).then("from"),
                    message: format!(
                        "there is no connection `{from}`; {}",
                        suggest::instead(from, [known])
                    ),
                });
            }
        }
        Ok(())
    }

    pub fn start(&self, player: &Player, options: &Options) -> Start {
        let started = humantime::format_rfc3339_seconds(SystemTime::now()).to_string();
        let stamp = started.replace(['-', ':', 'Z'], "").replace('T', "-");
        let spell = |time| {
            humantime::format_duration(time)
                .to_string()
                .replace(' ', "")
        };
        let changed_options = [
            ("--settle", options.settle.map(spell)),
            (
                "--timeout",
                (options.timeout != DEFAULT_TIMEOUT).then(|| spell(options.timeout)),
            ),
            (
                "--repeat",
                (options.repeat > 1).then(|| options.repeat.to_string()),
            ),
        ];
        let changed_options = (changed_options.into_iter())
            .filter_map(|(flag, value)| Some([flag.to_owned(), value?]));
        Start {
            format: FORMAT.into(),
            run: format!("{stamp}-{}", home::random_hex(3)),
            started,
            version: env!("CARGO_PKG_VERSION").into(),
            project: self.project.id.clone(),
            agent: player.name.clone(),
            address: player.agent.address(),
            system: self.system.name(),
            covered: self.system.covered(),
            policy: self
                .project
                .spec
                .policy
                .as_deref()
                .unwrap_or("")
                .trim()
                .into(),
            cases: self.cases.iter().map(|written| written.planned()).collect(),
            subset: !options.cases.is_empty(),
            repeat: options.repeat,
            min_success: options.min_success,
            settle_ms: options.settle.unwrap_or(player.agent.settle()).as_millis() as u64,
            command: player
                .command
                .iter()
                .cloned()
                .chain(changed_options.flatten())
                .collect(),
        }
    }

    pub async fn play(
        &self,
        start: Start,
        player: &Player,
        options: &Options,
        baseline: Option<&Baseline>,
        recorder: &mut Recorder,
        watcher: &Watcher,
    ) -> Result<Run> {
        recorder.append(&Line::Start(start.clone()))?;
        watcher.tell(Progress::Started(&start));
        let mut run = Run::new(start.clone());
        let mut series = Series::new(Setting {
            system: self.system,
            agent: player.agent.clone(),
            policy: &start.policy,
            settle: Duration::from_millis(start.settle_ms),
            timeout: options.timeout,
            shared: self.project.safety == Safety::Staging,
        });
        let mut keep = |mut attempt: Attempt| {
            player.redactor.attempt(&mut attempt);
            recorder.append(&Line::Attempt(attempt.clone()))?;
            watcher.tell(Progress::Judged(&attempt));
            run.add(attempt);
            anyhow::Ok(())
        };
        let mut end = End::default();
        let everything = async {
            for written in &self.cases {
                for number in 1..=options.repeat {
                    watcher.tell(Progress::Playing(&written.case.id));
                    keep(series.attempt(&written.case, number).await)?;
                }
            }
            watcher.tell(Progress::Sweeping);
            let mut again = Vec::new();
            let swept = series.sweep(&mut again).await;
            end.unswept = swept.err().map(|error| error.to_string());
            again.into_iter().try_for_each(&mut keep)
        };
        let finished = watcher.unless_stopped(everything).await;
        watcher.tell(Progress::Ended);
        end.interrupted = finished.is_err();
        finished.unwrap_or(Ok(()))?;

        if !end.interrupted && end.unswept.is_none() {
            if !series.saw_activity() {
                end.notes.push(format!(
                    "The agent made no call to {}. If it should have, point it there.",
                    start.system
                ));
            }
            if let Err(error) = self.system.clear().await {
                end.notes
                    .push(format!("What the run arranged was not removed: {error}."));
            }
        }
        end.comparison = baseline
            .filter(|_| !end.interrupted)
            .map(|it| it.compare(&run));
        recorder.append(&Line::End(end.clone()))?;
        run.end = Some(end);
        Ok(run)
    }
}
