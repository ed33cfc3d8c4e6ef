//! The progress of the runs that this process started. Their records are on disk.

use std::collections::HashMap;
use std::sync::{Arc, Mutex, MutexGuard, PoisonError};

use anyhow::{Result, ensure};
use rigorrun_engine::{Interrupted, Progress, Watcher};
use rigorrun_judge::verdict::Verdict;
use rigorrun_record::{PlannedCase, Run};
use tokio::sync::watch;

use crate::error::WebError;
use crate::work;

/// The latest run of each project, by its id.
#[derive(Clone, Default)]
pub struct Runs(Arc<Mutex<HashMap<String, ActiveRun>>>);

#[derive(Clone)]
pub struct ActiveRun {
    state: watch::Sender<State>,
    stop: watch::Sender<bool>,
}

#[derive(Default)]
pub struct State {
    pub agent: String,
    pub cases: Vec<PlannedCase>,
    pub repeat: usize,
    /// By case and attempt, since an attempt may be judged again.
    pub verdicts: HashMap<String, HashMap<usize, Verdict>>,
    pub phase: Phase,
    pub notices: Vec<String>,
    pub time_left: Option<std::time::Duration>,
}

#[derive(Default)]
pub enum Phase {
    #[default]
    Preparing,
    Running(String),
    LastLook,
    Clearing,
    Done(Vec<Run>),
    /// Cancelled before it had a record.
    Cancelled,
    Broken(WebError),
}

impl State {
    pub fn is_over(&self) -> bool {
        matches!(
            self.phase,
            Phase::Done(_) | Phase::Cancelled | Phase::Broken(_)
        )
    }

    fn note(&mut self, progress: Progress) {
        match progress {
            Progress::Notice(text) => self.notices.push(text.into()),
            Progress::Started(start) => {
                *self = Self {
                    agent: start.agent.clone(),
                    cases: start.cases.clone(),
                    repeat: start.repeat,
                    ..Self::default()
                };
            }
            Progress::Resumed(_) => {}
            Progress::TimeLeft(left) => self.time_left = Some(left),
            Progress::Running(case) => self.phase = Phase::Running(case.into()),
            Progress::Judged(attempt) => {
                let of_its_case = self.verdicts.entry(attempt.case.clone()).or_default();
                of_its_case.insert(attempt.number, attempt.judgement.verdict);
            }
            Progress::LastLook => self.phase = Phase::LastLook,
            Progress::Clearing | Progress::Ended => self.phase = Phase::Clearing,
        }
    }
}

impl ActiveRun {
    pub fn state(&self) -> watch::Ref<'_, State> {
        self.state.borrow()
    }

    pub fn cancel(&self) {
        self.stop.send_replace(true);
    }

    pub fn is_cancelled(&self) -> bool {
        *self.stop.borrow()
    }
}

impl Runs {
    fn all(&self) -> MutexGuard<'_, HashMap<String, ActiveRun>> {
        self.0.lock().unwrap_or_else(PoisonError::into_inner)
    }

    pub fn latest(&self, project: &str) -> Option<ActiveRun> {
        self.all().get(project).cloned()
    }

    pub fn is_running(&self, project: &str) -> bool {
        self.latest(project).is_some_and(|it| !it.state().is_over())
    }

    pub fn start(
        &self,
        project: &str,
        work: impl AsyncFnOnce(&Watcher) -> Result<Vec<Run>> + Send + 'static,
    ) -> Result<()> {
        let mut all = self.all();
        ensure!(
            all.get(project).is_none_or(|it| it.state().is_over()),
            "a run is going already; reload the page to follow it"
        );
        let (stopper, stop) = watch::channel(false);
        let state = watch::Sender::new(State::default());
        let live = ActiveRun {
            state: state.clone(),
            stop: stopper,
        };
        all.insert(project.into(), live.clone());
        let outcome = work::call(async move || {
            let progress = Box::new(move |it: Progress| state.send_modify(|state| state.note(it)));
            work(&Watcher { progress, stop }).await
        });
        tokio::spawn(async move {
            let phase = match outcome.await {
                Ok(runs) => Phase::Done(runs),
                Err(error) if error.is::<Interrupted>() => Phase::Cancelled,
                Err(error) => Phase::Broken(error.into()),
            };
            live.state.send_modify(|state| state.phase = phase);
        });
        Ok(())
    }

    /// Cancels every run, and waits until each has cleaned up.
    pub async fn stop_all(&self) {
        let all = Vec::from_iter(self.all().values().cloned());
        all.iter().for_each(ActiveRun::cancel);
        for live in all {
            let _ = live.state.subscribe().wait_for(State::is_over).await;
        }
    }
}
