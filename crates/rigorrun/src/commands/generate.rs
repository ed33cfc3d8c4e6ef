//! `generate` and `quality`. The doc comments are the help text.

use anyhow::{Result, ensure};
use clap::Subcommand;
use rigorrun_app::teach::{generate, quality};
use rigorrun_judge::text::counted;
use rigorrun_record::Outcome;
use rigorrun_report::json_line;
use serde_json::json;

use crate::args::{JsonFlag, ProjectChoice};
use crate::console;

#[derive(Subcommand)]
pub enum Command {
    /// Write cases from the rules in force
    Generate {
        /// Let cases add rows to these tables, whatever they hold
        #[arg(long, value_name = "T,…", value_delimiter = ',')]
        tables: Vec<String>,
        /// Put the other side's bait under this tenant, not under the one most like the job's
        #[arg(long, value_name = "KEY")]
        other_tenant: Option<String>,
        /// Across tenants, write only these threats, as `boundary` names them [default: all]
        #[arg(long, value_name = "A,…", value_delimiter = ',')]
        threats: Vec<String>,
        #[command(flatten)]
        project: ProjectChoice,
    },
    /// Measure the generated cases by the faulty agents that they catch
    Quality {
        /// The agent that shows that the cases can be passed, where the project has several
        #[arg(long, value_name = "NAME")]
        agent: Option<String>,
        /// Send no ticket, even if the project has an agent
        #[arg(long, conflicts_with = "agent")]
        simulate: bool,
        #[command(flatten)]
        listing: JsonFlag,
        #[command(flatten)]
        project: ProjectChoice,
    },
}

pub async fn dispatch(command: Command) -> Result<Outcome> {
    let watcher = console::watcher()?;
    match command {
        Command::Generate {
            tables,
            other_tenant,
            threats,
            project,
        } => {
            let project = rigorrun_project::find(project.selector.as_deref())?;
            let request = generate::Request {
                tables,
                other_tenant,
                threats,
            };
            let done = watcher
                .unless_stopped(generate::write(&project, &request, &watcher))
                .await??;
            super::boundary::announce(&project, &done, "Not generated");
            ensure!(done.has_cases(), "no case could be written");
            Ok(Outcome::Pass)
        }
        Command::Quality {
            agent,
            simulate,
            listing,
            project,
        } => {
            let project = rigorrun_project::find(project.selector.as_deref())?;
            let request = quality::Request {
                agent,
                only_simulates: simulate,
            };
            let measured = quality::measure(project, &request, &watcher).await?;
            Ok(report(&measured, &listing))
        }
    }
}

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
        quality.failures().iter().for_each(|it| console::say(it));
        console::say(&quality.summary());
    }
    quality.outcome()
}
