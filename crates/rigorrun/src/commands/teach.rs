//! `teach` and `rules`. The doc comments are the help text.

use std::path::PathBuf;

use anyhow::{Context, Result, ensure};
use clap::{Args, Subcommand};
use rigorrun_app::teach::{self, Started, during, tools};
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
    /// Call one of the system's tools, as a step of the job
    Call {
        tool: String,
        #[arg(value_name = "NAME=VALUE")]
        arguments: Vec<String>,
        #[command(flatten)]
        project: ProjectChoice,
    },
    /// Read it again, and work out the rules
    Finish {
        /// The tools that you called, in order, ending with the one that does the job
        #[arg(long, value_name = "TOOL,…", value_delimiter = ',')]
        calls: Vec<String>,
        /// Correct an input, or add one; repeatable
        #[arg(long, value_name = "NAME=VALUE")]
        input: Vec<String>,
        /// Keep these inputs in the ticket, although they match nothing in the system
        #[arg(long, value_name = "NAME,…", value_delimiter = ',')]
        unchecked: Vec<String>,
        /// Save this tool or operation as the project's reset, which cases on an API need
        #[arg(long, value_name = "TOOL")]
        reset: Option<String>,
        #[command(flatten)]
        project: ProjectChoice,
    },
    /// Close the demonstration without learning from it
    Abandon {
        #[command(flatten)]
        project: ProjectChoice,
    },
    /// Keep the sinks and stdio servers running; `teach start` runs this
    #[command(hide = true)]
    Keep { folder: PathBuf },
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
            let started = watcher
                .unless_stopped(teach::start(&project, request, &watcher))
                .await??;
            announce(&started);
            window.offer(&project, &watcher).await?;
        }
        Command::Teach(Teach::Call {
            tool,
            arguments,
            project,
        }) => {
            let pair = |it: &String| {
                let (name, value) = it
                    .split_once('=')
                    .context("a tool's argument is NAME=VALUE")?;
                Ok((name.into(), value.into()))
            };
            let (project, typed) = (
                find(&project)?,
                arguments.iter().map(pair).collect::<Result<_>>()?,
            );
            let answer = watcher
                .unless_stopped(tools::call(&project, &tool, &typed, &watcher))
                .await??;
            ensure!(!answer.is_error, "the system refused: {}", answer.text);
            console::say(&answer.text);
        }
        Command::Teach(Teach::Finish {
            calls,
            input,
            unchecked,
            reset,
            project,
        }) => {
            let (project, request) = (
                find(&project)?,
                teach::Finish {
                    calls,
                    inputs: input,
                    unchecked,
                    reset,
                },
            );
            show(&[watcher
                .unless_stopped(teach::finish(&project, request, &watcher))
                .await??]);
        }
        Command::Teach(Teach::Abandon { project }) => {
            during::abandon(&find(&project)?).await?;
            console::say("No demonstration is open now. What you did to the system stays.");
        }
        Command::Teach(Teach::Keep { folder }) => {
            watcher
                .unless_stopped(teach::keep(&folder, console::print))
                .await??;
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
    }
    Ok(Outcome::Pass)
}

fn announce(started: &Started) {
    if started.needs_reset {
        console::say(
            "Cases will use the rows that you use, so they need a reset. If a tool does that, finish with --reset TOOL.",
        );
    }
    for sink in &started.sinks {
        console::say(&format!("Until you finish, {sink} listens."));
    }
    for (name, url) in &started.servers {
        console::say(&format!(
            "`{name}` is kept running until you finish. Use `rigorrun teach call TOOL NAME=VALUE…`, or connect an MCP client to {url}"
        ));
    }
    console::say(&format!(
        "Read {}. Now do the job once, by any means, and then run: rigorrun teach finish",
        counted(started.rows, "row")
    ));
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
        let ties = job.ties().into_iter();
        lines.extend(ties.map(|(input, tie)| wrapped("  ", &format!("`{input}` {tie}."))));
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
        lines.extend(job.advice().map(|it| format!("\n{it}")));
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
