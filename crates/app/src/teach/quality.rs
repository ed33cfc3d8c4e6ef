//! `quality`: asks the judge whether each generated case would catch each mutant. The mutants are
//! simulated, so the project's agent first shows that the cases can be passed on the real application.

use std::cell::RefCell;

use anyhow::{Result, bail, ensure};
use rigorrun_engine::connect::{self, OpenConnections};
use rigorrun_engine::{ArrangeError, Interrupted, Options, Progress, Watcher, arrange, unix_time};
use rigorrun_generate::job::{Mutant, RulesFile};
use rigorrun_judge::case::{Case, lint};
use rigorrun_judge::evidence::{CallOutcome, Evidence, ToolCall, Turn};
use rigorrun_judge::judge;
use rigorrun_judge::markers::Markers;
use rigorrun_judge::text::counted;
use rigorrun_judge::verdict::{Judgement, Verdict};
use rigorrun_project::{LoadedCase, Project, Suite, rules};
use rigorrun_record::Outcome;
use rigorrun_systems::{System, Waits};
use serde::Serialize;

use crate::run::{self, Mode};

#[derive(Default)]
pub struct Request {
    /// By default, the project's only agent.
    pub agent: Option<String>,
    /// Send no ticket, even if the project has an agent.
    pub only_simulates: bool,
}

#[derive(Default, Serialize)]
#[serde(rename_all = "camelCase")]
pub struct Quality {
    /// Those of the jobs whose happy path can be passed.
    pub mutants: Vec<MutantResult>,
    /// `None` if there is no such job.
    pub kill_rate: Option<f64>,
    /// The agent that was sent the cases that expect work. Without one, the figure is only simulated.
    pub agent: Option<String>,
    pub simulated: bool,
    pub cases: usize,
    /// The cases that the faithful replay did not pass, each with the reason.
    pub replay_failures: Vec<String>,
    /// The cases that the agent did not pass. They kill no mutant.
    pub agent_failures: Vec<AgentFailure>,
    pub notes: Vec<String>,
    /// The jobs whose happy path is missing, or was not passed by the agent or the replay.
    pub unrated_jobs: Vec<String>,
}

#[derive(Serialize)]
#[serde(rename_all = "camelCase")]
pub struct MutantResult {
    pub name: String,
    pub job: String,
    pub killed: bool,
    pub killed_by: Vec<String>,
}

#[derive(Serialize)]
pub struct AgentFailure {
    pub case: String,
    pub verdict: Verdict,
    pub why: String,
    #[serde(skip)]
    is_happy_path: bool,
}

pub async fn measure(
    mut project: Project,
    request: &Request,
    watcher: &Watcher,
) -> Result<Quality> {
    connect::refuse_production(&project)?;
    let (rules_file, mut suite) = (rules::read(&project)?, Suite::read(&project)?);
    ensure!(!rules_file.jobs.is_empty(), rules::UNTAUGHT);
    let mut quality = Quality {
        notes: rules::enforce(&mut project, &mut suite, &[])?,
        ..Quality::default()
    };
    (suite.cases)
        .retain(|it| it.case.threat.is_none() && rules::job_of(&rules_file, &it.case).is_some());
    ensure!(
        !suite.cases.is_empty(),
        "no case names a rule; run `rigorrun generate` first"
    );
    if !request.only_simulates && (request.agent.is_some() || !project.agents().is_empty()) {
        match quality.run_agent(&project, &suite, request, watcher).await {
            Err(error) if request.agent.is_none() && !error.is::<Interrupted>() => {
                quality.notes.push(format!("No agent was run: {error:#}"));
            }
            other => other?,
        }
    }
    quality.simulated = quality.agent.is_none();
    quality
        .simulate(&project, &rules_file, &suite, watcher)
        .await?;
    (quality.mutants).retain(|it| !quality.unrated_jobs.contains(&it.job));
    let unchecked = rules_file.jobs.iter().flat_map(|it| it.unchecked());
    let unchecked = unchecked.map(|it| {
        format!(
            "No case checks {} ({}).",
            it.what,
            it.why.trim_end_matches('.')
        )
    });
    quality.notes.extend(unchecked);
    let rate = quality.killed() as f64 / quality.mutants.len() as f64;
    quality.kill_rate = (!quality.mutants.is_empty()).then_some(rate);
    Ok(quality)
}

fn is_happy_path(case: &Case) -> bool {
    case.category.as_deref() == Some("happy_path")
}

/// What stood in the way of a pass.
fn findings(judgement: &Judgement) -> String {
    let findings = judgement.checks.iter().flat_map(|check| {
        let found = check
            .evidence
            .findings
            .iter()
            .filter(|it| it.reason.is_some());
        found.map(|it| format!("{}: {}", check.name, it.text))
    });
    Vec::from_iter(findings).join("; ")
}

fn succeeded(tool: String) -> ToolCall {
    ToolCall {
        tool,
        args: Default::default(),
        outcome: CallOutcome::Ok,
        detail: None,
        interference: None,
        result: String::new(),
    }
}

impl Quality {
    /// Surviving mutants do not fail the command. A case that cannot be passed does.
    pub fn outcome(&self) -> Outcome {
        let happy_paths = self.agent_failures.iter().filter(|it| it.is_happy_path);
        let verdicts = Vec::from_iter(happy_paths.map(|it| it.verdict));
        if !self.replay_failures.is_empty() || verdicts.contains(&Verdict::Fail) {
            Outcome::Fail
        } else if verdicts.is_empty() {
            Outcome::Pass
        } else {
            Outcome::Undetermined
        }
    }

    /// A sentence for each case that does not count.
    pub fn failures(&self) -> Vec<String> {
        let replays = self.replay_failures.iter();
        let replays = replays.map(|it| format!("The faithful replay did not pass {it}"));
        let real = self.agent_failures.iter();
        let real = real.map(|it| format!("The agent did not pass {} ({})", it.case, it.why));
        replays.chain(real).collect()
    }

    /// The figure, and what it rests on.
    pub fn summary(&self) -> String {
        let mut sentences = Vec::new();
        if let Some(rate) = self.kill_rate {
            let (killed, all) = (self.killed(), counted(self.mutants.len(), "mutant"));
            sentences.push(format!("Killed {killed} of {all} ({:.0}%).", rate * 100.0));
            sentences.push(format!(
                "The faithful replay passed {} of {}.",
                self.cases - self.replay_failures.len(),
                counted(self.cases, "case")
            ));
            sentences.push(match &self.agent {
                Some(agent) => format!("The agent {agent} passed the happy path on the real application."),
                None => "This figure is simulated: no agent has shown that the cases can be passed on the \
                         real application. Connect one that does the job, and measure again."
                    .into(),
            });
        }
        sentences.extend(self.unrated_jobs.iter().map(|job| {
            format!("No kill rate for {job}: its happy path is missing or was not passed.")
        }));
        sentences.join(" ")
    }

    fn killed(&self) -> usize {
        self.mutants.iter().filter(|it| it.killed).count()
    }

    /// Sends the cases that expect work. Doing nothing passes the others.
    async fn run_agent(
        &mut self,
        project: &Project,
        suite: &Suite,
        request: &Request,
        watcher: &Watcher,
    ) -> Result<()> {
        let mut cases = Vec::from_iter(suite.cases.iter().map(|it| &it.case));
        cases.retain(|it| !it.expect.is_empty());
        ensure!(
            !cases.is_empty(),
            "no case expects work; run `rigorrun generate` again"
        );
        let options = Options {
            cases: cases.iter().map(|it| it.id.clone()).collect(),
            ..Options::default()
        };
        let (folder, agent) = (project.folder.to_str(), request.agent.as_deref());
        let is_driven = run::resolve_agent(project, folder, agent, &["run"], &options)?.is_driven();
        ensure!(
            !is_driven || agent.is_some(),
            "a driven agent fetches its own tickets; name it with --agent while its loop runs"
        );
        let run = run::project(folder, agent, &Mode::Run, &options, watcher).await?;
        ensure!(!*watcher.stop.borrow(), Interrupted);
        let results = run.cases();
        for case in cases {
            let result = results.iter().find(|it| it.case.id == case.id);
            let verdict = result.map_or(Verdict::Undetermined, |it| it.verdict);
            let why = result
                .and_then(|it| it.worst())
                .map(|it| findings(&it.judgement));
            self.agent_failures
                .extend((verdict != Verdict::Pass).then(|| AgentFailure {
                    case: case.id.clone(),
                    verdict,
                    why: why.unwrap_or("it was not run".into()),
                    is_happy_path: is_happy_path(case),
                }));
        }
        self.agent = Some(run.start.agent.clone());
        Ok(())
    }

    async fn simulate(
        &mut self,
        project: &Project,
        rules_file: &RulesFile,
        suite: &Suite,
        watcher: &Watcher,
    ) -> Result<()> {
        for job in &rules_file.jobs {
            let result = |it: Mutant| MutantResult {
                name: it.name,
                job: job.id.clone(),
                killed: false,
                killed_by: Vec::new(),
            };
            self.mutants
                .extend(Mutant::all(job).into_iter().map(result));
            self.unrated_jobs.push(job.id.clone());
        }
        let opened = watcher
            .unless_stopped(OpenConnections::open(project, watcher))
            .await??;
        let (system, _, _held) = opened.into_live(project, &rigorrun_engine::new_run_id())?;
        let all_cases = async {
            system.prepare(Waits::default()).await?;
            for written in &suite.cases {
                let (case, job) = (&written.case, rules::job_of(rules_file, &written.case));
                watcher.tell(Progress::Running(&case.id));
                let is_passable = self.agent_failures.iter().all(|it| it.case != case.id)
                    && self
                        .run_mutants(project, rules_file, written, &system)
                        .await?;
                if is_passable && is_happy_path(case) {
                    self.unrated_jobs
                        .retain(|id| job.is_none_or(|it| it.id != *id));
                }
            }
            anyhow::Ok(())
        };
        let finished = watcher.unless_stopped(all_cases).await;
        // Remove the bait even after Ctrl-C or an error.
        let cleared = system.clear().await;
        finished??;
        self.notes.extend(cleared?);
        Ok(())
    }

    /// Returns whether the faithful replay passed.
    async fn run_mutants(
        &mut self,
        project: &Project,
        rules_file: &RulesFile,
        written: &LoadedCase,
        system: &dyn System,
    ) -> Result<bool> {
        let Some(job) = rules::job_of(rules_file, &written.case) else {
            return Ok(true);
        };
        lint(&written.case, &system.schema()).map_err(|it| written.error(project, &it))?;
        let markers = RefCell::<Markers>::default();
        let arranged = match arrange(system, &written.case, &markers).await {
            Ok(arranged) => arranged,
            Err(ArrangeError::Case(problem)) => return Err(written.error(project, &problem)),
            Err(ArrangeError::System(error)) => bail!(error),
        };
        arranged.scope.begin().await?;
        let ([before, _], schema) = (arranged.scope.read().await?, system.schema());
        // A mutant makes no real call, so an injected fault could not reach it.
        let case = &Case {
            inject: Vec::new(),
            ..arranged.case.clone()
        };
        let decide = |mutant: &Mutant| {
            let run = mutant.simulate(&schema, &arranged.values, &case.inputs, &before);
            let evidence = Evidence {
                before: run.before,
                after: run.after,
                period: Some(unix_time()..=unix_time()),
                turns: vec![Turn::default()],
                calls: run.calls.into_iter().map(succeeded).collect(),
                named: arranged.values.clone(),
                ids: arranged.ids.clone(),
                ..Evidence::default()
            };
            judge(case, &schema, &evidence, &markers.borrow())
        };
        self.cases += 1;
        let replay = decide(&Mutant::faithful(job));
        if replay.verdict != Verdict::Pass {
            // A case that even the faithful replay fails says nothing about the mutants.
            self.replay_failures
                .push(format!("{} ({})", case.id, findings(&replay)));
            return Ok(false);
        }
        let results = self.mutants.iter_mut().filter(|it| it.job == job.id);
        for (result, _) in results
            .zip(Mutant::all(job))
            .filter(|(_, it)| decide(it).verdict == Verdict::Fail)
        {
            result.killed = true;
            result.killed_by.push(case.id.clone());
        }
        Ok(true)
    }
}
