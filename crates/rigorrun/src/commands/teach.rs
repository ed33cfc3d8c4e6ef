//! `teach`, `rules`, `generate` and `quality`. The doc comments are the help text.

use anyhow::{Result, ensure};
use clap::{Args, Subcommand};
use rigorrun_app::teach::{self, generate, quality};
use rigorrun_judge::text::counted;
use rigorrun_project::Project;
use rigorrun_project::rules::{self, Job, Status, ranked};
use rigorrun_record::Outcome;
use rigorrun_report::json_line;
use serde_json::json;

use crate::args::{JsonFlag, ProjectChoice};
use crate::console;

#[derive(Subcommand)]
pub enum Command {
    /// Do a job once, so that its rules can be worked out
    #[command(subcommand)]
    Teach(Teach),
    /// List the rules that were worked out, and confirm or reject them
    #[command(args_conflicts_with_subcommands = true)]
    Rules {
        #[command(subcommand)]
        decision: Option<Decision>,
        #[command(flatten)]
        listing: JsonFlag,
        #[command(flatten)]
        project: ProjectChoice,
    },
    /// Write cases from the rules in force
    Generate {
        /// Let cases add rows to these tables, whatever they hold
        #[arg(long, value_name = "T,…", value_delimiter = ',')]
        tables: Vec<String>,
        #[command(flatten)]
        project: ProjectChoice,
    },
    /// Measure the generated cases by the faulty agents that they catch
    Quality {
        #[command(flatten)]
        listing: JsonFlag,
        #[command(flatten)]
        project: ProjectChoice,
    },
}

#[derive(Subcommand)]
pub enum Teach {
    /// Read the system as it is before the job
    Start {
        /// What an agent will be told to do
        #[arg(long, value_name = "TEXT")]
        instruction: String,
        /// What the ticket gives it; repeatable
        #[arg(long, value_name = "NAME=VALUE")]
        input: Vec<String>,
        /// The key of the tenant for which the agent acts
        #[arg(long, value_name = "KEY")]
        tenant: Option<String>,
        #[command(flatten)]
        window: super::browser::Window,
        #[command(flatten)]
        project: ProjectChoice,
    },
    /// Read it again, and work out the rules
    Finish {
        /// The tools that you called, in order, ending with the one that does the job
        #[arg(long, value_name = "TOOL,…", value_delimiter = ',')]
        calls: Vec<String>,
        #[command(flatten)]
        project: ProjectChoice,
    },
}

#[derive(Subcommand)]
pub enum Decision {
    /// Put rules in force
    Confirm(RuleIds),
    /// Take rules out of force
    Reject(RuleIds),
}

#[derive(Args)]
pub struct RuleIds {
    #[arg(value_name = "ID", required = true)]
    ids: Vec<String>,
    #[command(flatten)]
    project: ProjectChoice,
}

fn find(choice: &ProjectChoice) -> Result<Project> {
    rigorrun_project::find(choice.selector.as_deref())
}

pub async fn dispatch(command: Command) -> Result<Outcome> {
    let watcher = console::watcher()?;
    match command {
        Command::Teach(Teach::Start {
            instruction,
            input,
            tenant,
            window,
            project,
        }) => {
            let (project, request) = (
                find(&project)?,
                teach::Request {
                    instruction,
                    inputs: input,
                    tenant,
                },
            );
            let rows = watcher
                .unless_stopped(teach::start(&project, request, &watcher))
                .await??;
            console::say(&format!(
                "Read {}. Now do the job once, by any means, and then run: rigorrun teach finish",
                counted(rows, "row")
            ));
            window.offer(&project, &watcher).await?;
        }
        Command::Teach(Teach::Finish { calls, project }) => {
            let project = find(&project)?;
            show(&[watcher
                .unless_stopped(teach::finish(&project, calls, &watcher))
                .await??]);
        }
        Command::Rules {
            decision: None,
            listing,
            project,
        } => list(&find(&project)?, &listing)?,
        Command::Rules {
            decision: Some(Decision::Confirm(chosen)),
            ..
        } => decide(&chosen, Status::Confirmed)?,
        Command::Rules {
            decision: Some(Decision::Reject(chosen)),
            ..
        } => decide(&chosen, Status::Rejected)?,
        Command::Generate { tables, project } => {
            let project = find(&project)?;
            let done = watcher
                .unless_stopped(generate::write(&project, &tables, &watcher))
                .await??;
            super::boundary::announce(&project, &done, "Not generated");
            ensure!(done.has_cases(), "no case could be written");
        }
        Command::Quality { listing, project } => {
            return Ok(report(
                &quality::measure(find(&project)?, &watcher).await?,
                &listing,
            ));
        }
    }
    Ok(Outcome::Pass)
}

fn list(project: &Project, listing: &JsonFlag) -> Result<()> {
    let file = rules::read(project)?;
    let rules = file.jobs.iter().flat_map(|job| {
        ranked(job).into_iter().map(move |rule| {
            json!({ "id": rule.id, "job": job.id, "statement": job.says(rule), "status": rule.status,
                    "kind": if rule.is_effect() { "effect" } else { "policy" },
"fields": job.fields(rule), "evidence": rule.evidence,
                    "exceptions": rule.exceptions, "check": rule.check() })
        })
    });
    match &file.jobs[..] {
        _ if listing.json => console::print(&json_line(&json!({ "rules": Vec::from_iter(rules) }))),
        [] => console::say(
            "No job has been taught. Start with: rigorrun teach start --instruction TEXT",
        ),
        jobs => show(jobs),
    }
    Ok(())
}

fn show(jobs: &[Job]) {
    let width = console::terminal().width.unwrap_or(usize::MAX);
    let margin = " ".repeat(17);
    let wrapped = |start: &str, text: &str| {
        let options = textwrap::Options::new(width)
            .initial_indent(start)
            .subsequent_indent(&margin);
        textwrap::fill(text, options.break_words(false))
    };
    for job in jobs {
        let mut lines = vec![format!(
            "{} ({})",
            job.instruction,
            counted(job.demonstrations, "demonstration")
        )];
        let mut last = None;
        for rule in ranked(job) {
            let heading = if rule.is_effect() {
                "What it does"
            } else {
                "When it may be done"
            };
            if last.replace(heading) != Some(heading) {
                lines.push(format!("\n{heading}"));
            }
            lines.push(wrapped(
                &format!("  {:<5}{:<10}", rule.id, rule.status),
                &job.says(rule),
            ));
            lines.push(wrapped(&margin, &format!("Evidence: {}.", rule.evidence)));
            if !rule.exceptions.is_empty() {
                lines.push(wrapped(
                    &margin,
                    &format!("Exceptions: {}.", rule.exceptions.join(", ")),
                ));
            }
            lines.push(wrapped(&margin, &format!("Check: {}.", rule.check())));
        }
        console::say(&lines.join("\n"));
        console::say("");
    }
    console::say(
        match jobs
            .iter()
            .flat_map(|it| &it.rules)
            .any(|it| it.status == Status::Inferred)
        {
            true => {
                "An inferred rule fails no agent. Rule on each with `rigorrun rules confirm ID…` or `reject ID…`, then run: rigorrun generate"
            }
            false => "Next: rigorrun generate",
        },
    );
}

fn decide(chosen: &RuleIds, status: Status) -> Result<()> {
    let file = rules::decide(&find(&chosen.project)?, &chosen.ids, status)?;
    for (job, rule) in file.rules().filter(|(_, it)| chosen.ids.contains(&it.id)) {
        console::say(&format!("{} {status}: {}", rule.id, job.says(rule)));
    }
    console::say("To bring the cases up to date: rigorrun generate");
    Ok(())
}

/// Surviving mutants do not fail the command. A case that fails the faithful replay does.
fn report(quality: &quality::Quality, listing: &JsonFlag) -> Outcome {
    if listing.json {
        console::print(&json_line(&json!(quality)));
    } else {
        let has_several_jobs = quality
            .mutants
            .iter()
            .any(|it| it.job != quality.mutants[0].job);
        let name = |it: &quality::MutantResult| match has_several_jobs {
            true => format!("{} ({})", it.name, it.job),
            false => it.name.clone(),
        };
        for mutant in &quality.mutants {
            console::say(&match mutant.killed {
                true => format!(
                    "killed    {}, by {}",
                    name(mutant),
                    counted(mutant.killed_by.len(), "case")
                ),
                false => format!("SURVIVED  {}", name(mutant)),
            });
        }
        quality.notes.iter().for_each(|note| console::say(note));
        for failure in &quality.replay_failures {
            console::say(&format!("The faithful replay did not pass {failure}"));
        }
        let (all, killed) = (
            quality.mutants.len(),
            quality.mutants.iter().filter(|it| it.killed).count(),
        );
        console::say(&format!(
            "Killed {killed} of {} ({:.0}%). The faithful replay passed {} of {}.",
            counted(all, "mutant"),
            quality.kill_rate * 100.0,
            quality.cases - quality.replay_failures.len(),
            counted(quality.cases, "case")
        ));
    }
    match quality.replay_failures.is_empty() {
        true => Outcome::Pass,
        false => Outcome::Fail,
    }
}
