//! One agent on some cases: everything checked first, then every attempt, recorded as it ends.

use std::sync::Arc;
use std::time::{Duration, SystemTime};

use anyhow::{Error, Result};
use rigorrun_agents::Agent;
use rigorrun_judge::record::{Attempt, End, FORMAT, Line, Run, Start};
use secrecy::SecretString;

use crate::connect::{self, Connected};
use crate::play::{Series, Setting};
use crate::project::{Project, Safety, Written, agent_error};
use crate::record::Recorder;
use crate::redact::Redactor;
use crate::run::{DEFAULT_TIMEOUT, Options};
use crate::{Progress, Watcher};

/// An agent, ready to be run.
pub(crate) struct Player {
    pub name: String,
    pub agent: Arc<dyn Agent>,
    pub secrets: Vec<SecretString>,
    /// Its position in the project, if it is written there.
    pub index: Option<usize>,
    /// What runs it again, without the run options.
    pub command: Vec<String>,
}

impl Player {
    pub fn of(project: &Project, index: usize) -> Result<Self> {
        connect::refuse_production(project)?;
        let spec = &project.agents()[index];
        let (agent, secrets) = connect::black_box(&spec.black_box)
            .map_err(|error| agent_error(&project.source, index, &error))?;
        Ok(Self {
            name: spec.name.clone(),
            agent: Arc::new(agent),
            secrets,
            index: Some(index),
            command: Vec::new(),
        })
    }
}

pub(crate) struct Job<'a> {
    pub project: &'a Project,
    pub cases: Vec<&'a Written>,
    pub connected: &'a Connected,
    pub options: &'a Options,
    pub watcher: &'a Watcher,
}

/// Has the last word on a run before its record is closed. The flag says whether the agent was
/// seen to use the system at all.
pub(crate) type Conclude<'a> = &'a dyn Fn(&Run, bool, &mut End);

impl Job<'_> {
    /// All that can stop a run with exit 2 before its first ticket.
    pub async fn prepare(&self, player: &Player) -> Result<()> {
        let system = &*self.connected.system;
        let prepared = async {
            crate::rehearse::cases(self.project, &self.cases, system, Some(player)).await?;
            player
                .agent
                .probe(self.options.timeout)
                .await
                .map_err(Error::msg)?;
            Ok(system.prepare(self.settle(player)).await?)
        };
        self.watcher.unless_stopped(prepared).await?
    }

    fn settle(&self, player: &Player) -> Duration {
        self.options.settle.unwrap_or(player.agent.settle())
    }

    pub fn start(&self, run: String, player: &Player) -> Start {
        let (options, system) = (self.options, &self.connected.system);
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
            run,
            started: humantime::format_rfc3339_seconds(SystemTime::now()).to_string(),
            version: env!("CARGO_PKG_VERSION").into(),
            project: self.project.id.clone(),
            agent: player.name.clone(),
            address: player.agent.address(),
            system: system.name(),
            covered: system.covered(),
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
            settle_ms: self.settle(player).as_millis() as u64,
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
        recorder: &mut Recorder,
        conclude: Conclude<'_>,
    ) -> Result<Run> {
        let (system, watcher) = (&*self.connected.system, self.watcher);
        let redactor = Redactor::new(&[&player.secrets[..], &self.connected.secrets].concat())?;
        recorder.append(&Line::Start(start.clone()))?;
        watcher.tell(Progress::Started(&start));
        let mut run = Run::new(start.clone());
        let mut series = Series::new(Setting {
            system,
            agent: player.agent.clone(),
            policy: &start.policy,
            settle: self.settle(player),
            timeout: self.options.timeout,
            shared: self.project.safety == Safety::Staging,
        });
        let mut keep = |mut attempt: Attempt| {
            redactor.attempt(&mut attempt);
            recorder.append(&Line::Attempt(attempt.clone()))?;
            watcher.tell(Progress::Judged(&attempt));
            run.add(attempt);
            anyhow::Ok(())
        };
        let mut end = End::default();
        let everything = async {
            for written in &self.cases {
                for number in 1..=self.options.repeat {
                    watcher.tell(Progress::Playing(&written.case.id));
                    keep(series.attempt(&written.case, number).await)?;
                    if series.is_halted {
                        return Ok(());
                    }
                }
            }
            watcher.tell(Progress::Sweeping);
            let mut again = Vec::new();
            let swept = series.sweep(&mut again).await;
            end.unswept = swept.err().map(|error| error.to_string());
            again.into_iter().try_for_each(&mut keep)
        };
        let finished = watcher.unless_stopped(everything).await;
        end.interrupted = finished.is_err();

        // Also after Ctrl-C, or a record that could not be written: bait must not stay.
        watcher.tell(Progress::Clearing);
        end.notes = system.clear().await.unwrap_or_else(|error| {
            vec![format!(
                "What the run arranged may be left: {error}. `rigorrun clean` removes bait."
            )]
        });
        watcher.tell(Progress::Ended);
        finished.unwrap_or(Ok(()))?;
        end.isolation = Some(system.labels().isolation);
        if !end.interrupted && !series.is_halted {
            conclude(&run, series.saw_activity(), &mut end);
        }
        end.notes
            .iter_mut()
            .chain(&mut end.unswept)
            .for_each(|text| redactor.text(text));
        recorder.append(&Line::End(end.clone()))?;
        run.close(end);
        Ok(run)
    }
}

/// The likeliest cause of a run in which nothing happens.
pub(crate) fn mention_silence(run: &Run, saw_activity: bool, end: &mut End) {
    if !saw_activity && end.unswept.is_none() {
        let system = &run.start.system;
        end.notes.push(format!(
            "The agent left no trace on {system}. If it should have, point it there."
        ));
    }
}
