//! One agent on some cases: everything checked first, then every attempt, recorded as it ends.

mod start;
mod tries;

use std::cell::{Cell, RefCell};
use std::pin::pin;
use std::time::Duration;

use anyhow::Result;
use futures_util::{StreamExt, stream};
use rigorrun_agents::model::Model;
use rigorrun_judge::case::{Arrange, Case, Problem};
use rigorrun_project::{Project, Safety, Written, top};
use rigorrun_record::{Attempt, Coverage, End, Run, Shard};
pub use start::now;
use tokio::time::timeout;
use tries::Tries;

use crate::agent::{
    ResolvedAgent, {self},
};
use crate::connect::Connected;
use crate::execute::arrange::Staged;
use crate::execute::{AttemptContext, AttemptRunner};
use crate::options::Options;
use crate::proxy::Proxy;
use crate::records::{Attempts, Recorder, recall_evidence};
use crate::redact::Redactor;
use crate::resume::{Earlier, InProgressLog};
use crate::{Progress, Watcher, shard};

const DEFAULT_JOBS: usize = 4;

/// How long a run that is stopped may take to read what the attempts under way have done.
const LAST_LOOK: Duration = Duration::from_secs(3);

/// Finding a mistake's line parses its whole file again, so only a run's first few get one.
const MAX_LOCATED: usize = 20;

pub struct RunPlan<'a> {
    pub project: &'a Project,
    /// The cases of the whole run, of which a shard makes only some.
    pub whole: Vec<&'a Written>,
    /// They are not the project's whole suite.
    pub is_subset: bool,
    pub coverage: Coverage,
    pub connected: &'a Connected,
    pub options: &'a Options,
    pub watcher: &'a Watcher,
}

/// What a run holds besides its agent and its system.
pub struct Ready {
    redactor: Redactor,
    proxy: Option<Proxy>,
    critic: Option<Model>,
    spare_tenant: Vec<Arrange>,
    _drive: Option<Box<dyn std::any::Any>>,
}

/// A run, new or resumed, with its files.
pub struct RunFiles<'a> {
    pub run: Run,
    pub recorder: &'a mut Recorder,
    pub flight: Option<&'a InProgressLog>,
    pub earlier: Earlier,
}

/// Has the last word on a run before its record is closed. The flag says that the agent was
/// never seen to use the system.
pub(crate) type Conclude<'a> = &'a dyn Fn(&Run, bool, &mut End);

impl RunPlan<'_> {
    fn shard(&self) -> Option<Shard> {
        (self.options.shard).map(|part| shard::deal(&self.whole, part, self.is_subset))
    }

    fn cases(&self) -> Vec<&Written> {
        match self.shard() {
            Some(shard) => shard.positions.iter().map(|&it| self.whole[it]).collect(),
            None => self.whole.clone(),
        }
    }

    fn borrowable(&self) -> Vec<&Written> {
        (self.shard()).map_or(Vec::new(), |it| shard::borrowable(&self.whole, &it))
    }

    /// All that can stop a run with exit 2 before its first ticket.
    pub async fn prepare(&self, player: &ResolvedAgent) -> Result<Ready> {
        let (project, system) = (self.project, &*self.connected.system);
        let prepared = async {
            let cases = [self.cases(), self.borrowable()].concat();
            crate::preflight::cases(project, &cases, self.connected, Some(player)).await?;
            let opinion = project.spec.opinion.as_ref().map(agent::model).transpose();
            let opinion = opinion.map_err(|it| {
                project
                    .source
                    .error(&top("opinion").then(it.key), it.message.clone())
            })?;
            let (critic, more_secrets) = opinion.unzip();
            let secrets = [
                &player.secrets[..],
                &self.connected.secrets,
                &more_secrets.unwrap_or_default(),
            ];
            let mut proxy = None;
            if let Some((offer, rules)) = self.connected.offer.as_ref().zip(player.proxy.clone()) {
                proxy = Some(Proxy::start(offer, rules).await?);
            }
            let ready = Ready {
                redactor: Redactor::new(&secrets.concat()),
                _drive: player.listen(self.options).await?,
                critic,
                spare_tenant: rigorrun_project::spare_tenant::read(project)?,
                proxy,
            };
            if player.is_driven() {
                let address = player.agent.address().unwrap_or_default();
                self.watcher.tell(Progress::Notice(&format!(
                    "Waiting for your loop at {address}"
                )));
            }
            player.agent.probe(self.options.timeout).await?;
            system.prepare(self.settle(player)).await?;
            // In a run that is resumed, it may be the agent who has removed one.
            if self.options.resume.is_none() {
                crate::preflight::principals(project, &cases, system).await?;
            }
            Ok(ready)
        };
        self.watcher.unless_stopped(prepared).await?
    }

    /// How many attempts run side by side.
    fn jobs(&self, player: &ResolvedAgent) -> usize {
        if self.connected.is_isolated && !player.is_driven() {
            return self.options.jobs.unwrap_or(DEFAULT_JOBS);
        }
        if self.options.jobs > Some(1) {
            let why = "Attempts run one at a time here: --jobs is for an agent that reaches the helpdesk twin through an mcpUrl of each attempt's own, and is not driven.";
            self.watcher.tell(Progress::Notice(why));
        }
        1
    }

    fn settle(&self, player: &ResolvedAgent) -> Duration {
        self.options.settle.unwrap_or(player.agent.settle())
    }

    /// Makes the attempts that the run lacks.
    pub async fn play(
        &self,
        sitting: RunFiles<'_>,
        player: &ResolvedAgent,
        ready: &Ready,
        conclude: Conclude<'_>,
    ) -> Result<Run> {
        let (system, watcher) = (&*self.connected.system, self.watcher);
        let (redactor, jobs) = (&ready.redactor, self.jobs(player));
        let RunFiles {
            mut run,
            recorder,
            flight,
            earlier,
        } = sitting;
        let policy = run.start.policy.clone();
        let mut cases = Vec::from_iter(self.cases().into_iter().map(|it| &it.case));
        cases.sort_by_key(|case| !case.control);
        let so_far = (run.start.cases.iter()).flat_map(|case| run.attempts_of(&case.id));
        let isolation_so_far = so_far.map(|attempt| attempt.labels.isolation).max();
        let announce = |staged: &Staged, number, markers| {
            flight.map_or(Ok(()), |it| it.list(staged, number, markers, redactor))
        };
        let located = Cell::new(0);
        let locate = |id: &str, problem: Problem| {
            let is_early = located.replace(located.get() + 1) < MAX_LOCATED;
            match is_early
                .then(|| self.whole.iter().find(|it| it.case.id == id))
                .flatten()
            {
                Some(written) => written.error(self.project, &problem).to_string(),
                None => problem.message,
            }
        };
        watcher.tell(Progress::Started(&run.start));
        if !run.resumed.is_empty() {
            watcher.tell(Progress::Resumed(run.summary().counts.attempts()));
        }
        for attempt in earlier.unknown_attempts(&run, system.labels())? {
            recorder.add(&mut run, attempt)?;
        }
        for cell in &self.coverage.unmatched_waivers {
            let warning = format!("Warning: the waiver of `{cell}` matches no cell.");
            watcher.tell(Progress::Notice(&warning));
        }
        if let Some(text) = tries::announcement(&run, &cases) {
            watcher.tell(Progress::Notice(&text));
        }
        let series = AttemptRunner::new(
            AttemptContext {
                proxy: ready.proxy.as_ref(),
                is_isolated: self.connected.is_isolated,
                shares_the_connection: ready.proxy.is_some()
                    && self
                        .connected
                        .offer
                        .as_ref()
                        .is_some_and(|it| it.is_read_too),
                system,
                agent: player.agent.clone(),
                policy: &policy,
                settle: self.settle(player),
                timeout: self.options.timeout,
                shared: self.project.safety == Safety::Staging,
                announce: &announce,
                locate: &locate,
                redactor,
                watcher,
            },
            earlier,
        );
        let finish = async |mut attempt: Attempt| {
            if let Some(critic) = ready.critic.as_ref().filter(|_| !watcher.is_stopped()) {
                attempt.opinion = critic.opinion(&attempt).await;
                attempt
                    .opinion
                    .iter_mut()
                    .for_each(|it| redactor.text(&mut it.text));
            }
            attempt
        };
        let (run, recorder) = (RefCell::new(run), RefCell::new(recorder));
        let tries = RefCell::new(Tries::default());
        let keep = |attempt: Attempt| {
            let attempt = tries.borrow_mut().add(attempt);
            watcher.tell(Progress::Judged(&attempt));
            recorder.borrow_mut().add(&mut run.borrow_mut(), attempt)
        };
        let goes_on = || !series.is_halted() && !watcher.is_stopped();
        let try_once = async |case: &Case, number| {
            watcher.tell(Progress::Playing(&case.id));
            let attempt = series.attempt(case, number).await;
            for it in series.late_violations().await.into_iter().chain(attempt) {
                keep(finish(it).await)?;
            }
            anyhow::Ok(())
        };
        let attempt = async |case: &Case, number| {
            let is_due =
                || tries::is_due(&run.borrow(), case, number) || series.wants_retry(case, number);
            while goes_on() && is_due() {
                tries.borrow_mut().prepare(&run.borrow(), case, number)?;
                try_once(case, number).await?;
            }
            anyhow::Ok(())
        };
        let mut end = End::default();
        let everything = async {
            let planned = (cases.iter())
                .flat_map(|&case| (1..=self.options.repeat).map(move |number| (case, number)))
                .take_while(|_| goes_on());
            let attempts = stream::iter(planned).map(|(case, number)| attempt(case, number));
            let mut attempts = pin!(attempts.buffer_unordered(jobs));
            let mut yet_to_tell = flight;
            while let Some(recorded) = attempts.next().await {
                recorded?;
                if let Some(flight) = yet_to_tell.take_if(|_| series.work_came_too_late()) {
                    flight.note_work_too_late()?;
                }
            }
            for Written { case, .. } in self.borrowable() {
                if goes_on() && needs_to_borrow(&run.borrow(), case) {
                    try_once(case, 1).await?;
                }
            }
            if !series.is_halted() {
                watcher.tell(Progress::Sweeping);
                let mut again = Vec::new();
                let whole = Vec::from_iter(self.whole.iter().map(|it| &it.case));
                match watcher
                    .unless_stopped(series.sweep(&whole, &mut again))
                    .await
                {
                    Ok(Ok(watched)) => end.watched_ms = watched.map(|it| it.as_millis() as u64),
                    Ok(Err(error)) => end.unswept = Some(error.to_string()),
                    Err(_) => end.interrupted = true,
                }
                if end.interrupted {
                    // Less than all the time there is, so that what it has found is kept.
                    let _ = timeout(LAST_LOOK / 2, series.look_back(&mut again)).await;
                }
                for attempt in again {
                    keep(finish(attempt).await)?;
                }
                end.violation = series.violation_of_no_attempt();
                let found =
                    watcher.unless_stopped(series.wrong_tenant(&whole, &ready.spare_tenant));
                if !end.interrupted
                    && end.unswept.is_none()
                    && let Ok(Some(mut found)) = found.await
                {
                    redactor.text(&mut found.why);
                    watcher.tell(Progress::Notice(&found.why));
                    let (mut run, mut recorder) = (run.borrow_mut(), recorder.borrow_mut());
                    withdraw(&found.attempts, &found.why, &mut run, &mut recorder)?;
                    end.violation = None;
                    end.notes.push(found.why);
                }
            }
            anyhow::Ok(())
        };
        let finished = {
            let mut everything = pin!(everything);
            match watcher.unless_stopped(&mut everything).await {
                Ok(finished) => Ok(finished),
                Err(_) => timeout(LAST_LOOK, everything).await,
            }
        };
        end.interrupted |= finished.is_err();
        end.notes.extend(series.note_on_probes());

        // Also after Ctrl-C, or a record that could not be written: bait must not stay.
        watcher.tell(Progress::Clearing);
        end.notes
            .extend(system.clear().await.unwrap_or_else(|error| {
                vec![format!(
                    "What the run arranged may be left: {error}. `rigorrun clean` removes bait."
                )]
            }));
        watcher.tell(Progress::Ended);
        finished.unwrap_or(Ok(()))?;
        let mut run = run.into_inner();
        recall_evidence(&mut run)?;
        let late_call = ready.proxy.as_ref().and_then(Proxy::refused_late_call);
        end.unswept = end.unswept.or(late_call);

        end.isolation = isolation_so_far.max(Some(system.labels().isolation));
        if !end.interrupted && !series.is_halted() {
            conclude(&run, series.is_silent() && run.resumed.is_empty(), &mut end);
        }
        end.notes
            .iter_mut()
            .chain(&mut end.unswept)
            .chain(&mut end.violation)
            .for_each(|text| redactor.text(text));
        recorder.into_inner().close(&mut run, end)?;
        Ok(run)
    }
}

/// Records these failed attempts again, as caused by a mistake in the set-up.
fn withdraw(
    attempts: &[(String, usize)],
    why: &str,
    run: &mut Run,
    recorder: &mut Recorder,
) -> Result<()> {
    let (mut recorded, mut failed) = (Attempts::of(run)?, Vec::new());
    for (case, number) in attempts {
        let borrowed = run.borrowed().iter().find(|it| it.case == *case).cloned();
        failed.extend(recorded.get(case, *number)?.or(borrowed));
    }
    drop(recorded);
    for mut attempt in failed {
        attempt.blame_setup(why);
        recorder.add(run, attempt)?;
    }
    Ok(())
}

/// A shard borrows until its agent has done some work, or something worse than a miss.
fn needs_to_borrow(run: &Run, case: &Case) -> bool {
    !run.shows_work()
        && run.borrowed_trouble().next().is_none()
        && run.borrowed().iter().all(|it| it.case != case.id)
}

/// The likeliest cause of a run in which nothing happens.
pub fn mention_silence(run: &Run, is_silent: bool, end: &mut End) {
    if is_silent && end.unswept.is_none() {
        let system = &run.start.system;
        end.notes.push(format!(
            "The agent left no trace on {system}. If it should have, point it there."
        ));
    }
}
