//! `quality`: arranges each generated case once, and asks the judge whether it would catch each
//! mutant. No agent is involved, and nothing is recorded.

use std::cell::RefCell;

use anyhow::{Result, bail, ensure};
use rigorrun_engine::connect::{self, OpenConnections};
use rigorrun_engine::unix_time;
use rigorrun_engine::{ArrangeError, arrange};
use rigorrun_engine::{Progress, Watcher};
use rigorrun_generate::job::{Mutant, RulesFile};
use rigorrun_judge::case::{Case, lint};
use rigorrun_judge::evidence::{CallOutcome, Evidence, ToolCall, Turn};
use rigorrun_judge::judge;
use rigorrun_judge::markers::Markers;
use rigorrun_judge::verdict::Verdict;
use rigorrun_project::{LoadedCase, Project, Suite, rules};
use rigorrun_systems::{System, Waits};
use serde::Serialize;

#[derive(Default, Serialize)]
#[serde(rename_all = "camelCase")]
pub struct Quality {
    pub mutants: Vec<MutantResult>,
    pub kill_rate: f64,
    pub cases: usize,
    /// The cases that the faithful replay did not pass, each with the reason.
    pub replay_failures: Vec<String>,
    pub notes: Vec<String>,
}

#[derive(Serialize)]
#[serde(rename_all = "camelCase")]
pub struct MutantResult {
    pub name: String,
    pub job: String,
    pub killed: bool,
    pub killed_by: Vec<String>,
}

pub async fn measure(mut project: Project, watcher: &Watcher) -> Result<Quality> {
    connect::refuse_production(&project)?;
    let (rules_file, mut suite) = (rules::read(&project)?, Suite::read(&project)?);
    ensure!(!rules_file.jobs.is_empty(), rules::UNTAUGHT);
    let mut quality = Quality {
        notes: rules::enforce(&mut project, &mut suite, &[])?,
        ..Quality::default()
    };
    suite
        .cases
        .retain(|it| rules::job_of(&rules_file, &it.case).is_some());
    ensure!(
        !suite.cases.is_empty(),
        "no case names a rule; run `rigorrun generate` first"
    );
    for job in &rules_file.jobs {
        let result = |it: Mutant| MutantResult {
            name: it.name,
            job: job.id.clone(),
            killed: false,
            killed_by: Vec::new(),
        };
        quality
            .mutants
            .extend(Mutant::all(job).into_iter().map(result));
    }
    let opened = watcher
        .unless_stopped(OpenConnections::open(&project, watcher))
        .await??;
    let (system, _, _held) = opened.into_live(&project, &rigorrun_engine::new_run_id())?;
    let all_cases = async {
        system.prepare(Waits::default()).await?;
        for written in &suite.cases {
            watcher.tell(Progress::Running(&written.case.id));
            quality
                .run_mutants(&project, &rules_file, written, &system)
                .await?;
        }
        anyhow::Ok(())
    };
    let finished = watcher.unless_stopped(all_cases).await;
    // Remove the bait even after Ctrl-C or an error.
    let cleared = system.clear().await;
    finished??;
    quality.notes.extend(cleared?);
    let killed = quality.mutants.iter().filter(|it| it.killed).count();
    quality.kill_rate = killed as f64 / quality.mutants.len().max(1) as f64;
    Ok(quality)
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
    async fn run_mutants(
        &mut self,
        project: &Project,
        rules_file: &RulesFile,
        written: &LoadedCase,
        system: &dyn System,
    ) -> Result<()> {
        let Some(job) = rules::job_of(rules_file, &written.case) else {
            return Ok(());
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
            let findings = replay.checks.iter().flat_map(|check| {
                let found = check
                    .evidence
                    .findings
                    .iter()
                    .filter(|it| it.reason.is_some());
                found.map(|it| format!("{}: {}", check.name, it.text))
            });
            self.replay_failures.push(format!(
                "{} ({})",
                case.id,
                Vec::from_iter(findings).join("; ")
            ));
            return Ok(());
        }
        let results = self.mutants.iter_mut().filter(|it| it.job == job.id);
        for (result, _) in results
            .zip(Mutant::all(job))
            .filter(|(_, it)| decide(it).verdict == Verdict::Fail)
        {
            result.killed = true;
            result.killed_by.push(case.id.clone());
        }
        Ok(())
    }
}
