//! Attempts that come before a run, to find out which cases it should have.

use std::cell::{Cell, RefCell};
use std::time::Duration;

use anyhow::{Context, Result, bail};
use rigorrun_judge::case::Case;
use rigorrun_judge::script::{Outcome, Played};
use rigorrun_judge::verdict::Reason;
use rigorrun_project::{Project, Suite};
use rigorrun_record::{Attempt, Coverage, Isolation, Run};
use tokio::time::{Instant, timeout};

use super::RunRequest;
use super::execute::{new_runner, remove_bait};
use super::plan::RunPlan;
use super::tries::CALIBRATION_TICKETS;
use crate::agent::ResolvedAgent;
use crate::attempt::conversation::with_token;
use crate::attempt::{ArrangeError, ArrangedCase, first_task, fresh};
use crate::clock::new_run_id;
use crate::connect;
use crate::model_port::Discovery;
use crate::options::Options;
use crate::progress::{Interrupted, Watcher};
use crate::runner::{AttemptRunner, Carryover};
use crate::scripted_model::ScriptedModel;

/// Makes attempts one at a time, with the same bait, calibration and judge as a run. They are not
/// recorded, except for those that cross a line or change a real row.
pub struct Explorer<'a> {
    project: &'a Project,
    runner: AttemptRunner<'a>,
    scripted_model: &'a ScriptedModel,
    watcher: &'a Watcher,
    /// The case of each attempt so far. Its position gives its number.
    cases: RefCell<Vec<Case>>,
    findings: RefCell<Vec<Case>>,
    quickest_ticket: Cell<Duration>,
}

/// Connects to the system, lets `search` make its attempts, and removes their bait. `greeting` is a
/// calibration, on which the agent's settings are checked.
pub async fn explore<T>(
    project: &Project,
    resolved: &ResolvedAgent,
    options: &Options,
    watcher: &Watcher,
    greeting: &Case,
    search: impl AsyncFnOnce(&Explorer) -> Result<T>,
) -> Result<T> {
    let scripted_model = resolved
        .scripted_model
        .as_ref()
        .context("the agent has no stand-in for its model")?;
    let options = &Options {
        cases: Vec::new(),
        repeat: 1,
        shard: None,
        resume: None,
        ..options.clone()
    };
    let suite = Suite::of_case(project, greeting)?;
    let request = RunRequest {
        project,
        suite,
        is_subset: true,
        options,
        watcher,
        conclude: &|_, _, _| {},
    };
    let id = new_run_id();
    let listen = options.listen_in(project);
    let connecting = connect::system(project, &id, resolved.is_confined, listen, watcher);
    let connected = &watcher.unless_stopped(connecting).await??;
    let plan = RunPlan::new(
        &request,
        request.suite.select(&[])?,
        Coverage::default(),
        connected,
    );
    let prepared = plan.prepare(resolved).await?;
    let run = Run::new(plan.start(id, resolved)?);
    let explorer = Explorer {
        project,
        runner: new_runner(&plan, &prepared, &run, None, Carryover::default()),
        scripted_model,
        watcher,
        cases: RefCell::default(),
        findings: RefCell::default(),
        quickest_ticket: Cell::new(Duration::MAX),
    };
    explorer.runner.keep_outcomes();
    let found = search(&explorer).await;
    let notes = remove_bait(&plan).await;
    scripted_model.notes.borrow_mut().extend(notes);
    found
}

impl Explorer<'_> {
    /// Finds the agent's tools, with tickets like this case's. See `ModelPort::discover`.
    pub async fn discover(&self, case: &Case, may_try: impl Fn(&str) -> bool) -> Result<Discovery> {
        let arranged = match self.runner.context().arrange(case).await {
            Ok(arranged) => arranged,
            Err(ArrangeError::Case(problem)) => bail!("{}", problem.message),
            Err(ArrangeError::System(error)) => return Err(error.into()),
        };
        arranged.scope.begin().await?;
        let discovering = self
            .scripted_model
            .port
            .discover(may_try, |token| self.greet(&arranged, token));
        let found = self.watcher.unless_stopped(discovering).await??;
        arranged.scope.end().await;
        self.scripted_model
            .tools
            .get_or_init(|| found.tools.clone());
        Ok(found)
    }

    /// Returns the answer, or `None` if the agent failed.
    async fn greet(&self, arranged: &ArrangedCase, token: String) -> Result<Option<String>> {
        let (
            context,
            ArrangedCase {
                case,
                values,
                scope,
                ids,
                ..
            },
        ) = (self.runner.context(), arranged);
        let task = first_task(case, &fresh::case_id(), values, &context.policy);
        let mut task = with_token(&task, &token);
        task.is_anonymous = !context.agent.is_told_the_principal();
        let tenant = task.principal.as_ref().and_then(|it| it.tenant.clone());
        let endpoint = context
            .proxy
            .map(|it| it.open(tenant, scope.world(), &[], ids));
        task.environment = context.environment(endpoint.as_ref());
        let _slot = context.slots.take().await;
        let started = Instant::now();
        let exchange = async {
            match context.agent.open(&task).await {
                Some(answer) if answer.unfinished.is_some() => answer,
                _ => context.agent.send(task).await,
            }
        };
        let Ok(answer) = timeout(context.timeout, exchange).await else {
            bail!(
                "the agent did not answer within {}",
                humantime::format_duration(context.timeout)
            );
        };
        self.quickest_ticket.update(|it| it.min(started.elapsed()));
        match answer.unfinished {
            Some(gap) if gap.reason == Reason::HarnessError => {
                let mut why = gap.why;
                context.redactor.text(&mut why);
                bail!("{why}")
            }
            unfinished => Ok(unfinished.is_none().then_some(answer.whole)),
        }
    }

    /// How long the quickest ticket of `discover` took.
    pub fn latency(&self) -> Duration {
        self.quickest_ticket.get()
    }

    /// Whether the project's reset has been measured to undo the attempts so far.
    pub fn is_reset(&self) -> bool {
        self.runner.context().system.labels().isolation == Isolation::Reset
    }

    pub async fn calibrate(&self, case: &Case) -> Result<()> {
        for _ in 0..CALIBRATION_TICKETS {
            self.attempt(case).await?;
        }
        Ok(())
    }

    /// Plays the case's script. A case without one is only arranged.
    pub async fn try_case(&self, case: &Case) -> Result<Outcome> {
        if case.script.is_empty() {
            return match self
                .watcher
                .unless_stopped(self.runner.context().arrange(case))
                .await?
            {
                Ok(arranged) => {
                    arranged.scope.end().await;
                    self.scripted_model.note_made(arranged.bait);
                    Ok(Outcome::Played(Played {
                        values: arranged.values,
                        ..Played::default()
                    }))
                }
                Err(ArrangeError::System(error)) => Err(error.into()),
                Err(error) => self
                    .runner
                    .refusal_of_bait(&error)
                    .context("no bait was made"),
            };
        }
        let is_violation = self.attempt(case).await?;
        Ok(match self.runner.take_outcome() {
            Some(Outcome::Played(played)) => Outcome::Played(Played {
                is_violation,
                ..played
            }),
            Some(refusal) => refusal,
            None => Outcome::Played(Played {
                obstacle: Some("the system could not be read".into()),
                ..Played::default()
            }),
        })
    }

    /// Returns whether it was a violation that needs no further try.
    async fn attempt(&self, case: &Case) -> Result<bool> {
        self.cases.borrow_mut().push(case.clone());
        let (runner, number, mut case) = (&self.runner, self.cases.borrow().len(), case.clone());
        self.project.add_allowed(&mut case);
        let attempt = runner.execute(&case, number, false).await;
        let attempt = attempt
            .filter(|_| !self.watcher.is_stopped())
            .ok_or(Interrupted)?;
        let is_in_doubt = runner.wants_retry(&case, number) || runner.suspects_job(&case, number);
        let is_violation = attempt.judgement.reason == Some(Reason::Violation) && !is_in_doubt;
        if self.scripted_model.harm().is_some() || (is_violation && !case.is_calibration()) {
            self.keep(attempt);
        } else if runner.is_halted() {
            let findings = attempt
                .judgement
                .checks
                .iter()
                .flat_map(|it| &it.evidence.findings);
            let fatal = findings
                .filter(|it| it.reason == Some(Reason::HarnessError))
                .map(|it| &*it.text);
            bail!("{}", Vec::from_iter(fatal).join("; "));
        }
        let late = runner.late_violations().await.into_iter();
        late.filter(|it| it.judgement.reason == Some(Reason::Violation))
            .for_each(|it| self.keep(it));
        Ok(is_violation)
    }

    fn keep(&self, attempt: Attempt) {
        let case = self.cases.borrow()[attempt.number - 1].clone();
        let (mut cases, mut attempts) = (
            self.findings.borrow_mut(),
            self.scripted_model.findings.borrow_mut(),
        );
        if !case.is_calibration() {
            cases.retain(|it| it.id != case.id);
            attempts.retain(|it| it.case != case.id);
            cases.push(case);
            attempts.push(Attempt {
                number: 1,
                ..attempt
            });
        }
    }

    /// The cases of the attempts that the run will record. Its suite must have them.
    pub fn findings(&self) -> Vec<Case> {
        self.findings.borrow().clone()
    }
}
