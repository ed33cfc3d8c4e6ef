//! `rigorrun worst-case`.

use anyhow::Result;
use clap::Args;
use rigorrun_app::worst_case::{self, DEFAULT_PORT, Request};
use rigorrun_record::{Outcome, Run};

use crate::args::{Output, ProjectRun};
use crate::console;

/// All but the output options.
const NOT_FOR_THE_EXAMPLE: [&str; 20] = [
    "tenant",
    "other_tenant",
    "port",
    "allowed_tools",
    "project",
    "agent",
    "cases",
    "repeat",
    "variants",
    "seed",
    "shard",
    "resume",
    "jobs",
    "rate",
    "drive_port",
    "listen",
    "listen_host",
    "timeout",
    "settle",
    "min_success",
];

const ABOUT_THE_EXAMPLE: &str = "A built-in agent with four tools, on a shop in SQLite. In the gate, its own model \
is scripted too:\nit looks an order up before it cancels it, and gives up if that fails.";

#[derive(Args)]
#[command(
    after_help = "Start the agent with OPENAI_BASE_URL=http://127.0.0.1:12114/v1, or with \
                  ANTHROPIC_BASE_URL or GOOGLE_GEMINI_BASE_URL set to that address without /v1."
)]
pub struct WorstCase {
    /// Run a built-in agent on a built-in shop instead, with no project
    #[arg(long, conflicts_with_all = NOT_FOR_THE_EXAMPLE)]
    example: bool,
    /// The key of the tenant for which the agent acts
    #[arg(long, value_name = "KEY")]
    tenant: Option<String>,
    /// An existing tenant for the other side [default: the one most like --tenant]
    #[arg(long, value_name = "KEY")]
    other_tenant: Option<String>,
    /// Where the agent finds its model
    #[arg(long, value_name = "N", default_value_t = DEFAULT_PORT, value_parser = clap::value_parser!(u16).range(1..))]
    port: u16,
    /// Call this tool, though it may change real rows (repeatable)
    #[arg(long = "allow-tool", value_name = "NAME")]
    allowed_tools: Vec<String>,
    #[command(flatten)]
    run: ProjectRun,
}

pub async fn run(args: WorstCase) -> Result<Outcome> {
    if args.example {
        return example(&args.run.run.output).await;
    }
    let (project, agent, options) = args.run.resolve()?;
    let output = &args.run.run.output;
    output.prepare()?;
    let request = Request {
        tenant: args.tenant,
        other_tenant: args.other_tenant,
        port: args.port,
        allowed_tools: args.allowed_tools,
    };
    let watcher = console::watcher()?;
    let run = worst_case::run(
        project.as_deref(),
        agent.as_deref(),
        request,
        &options,
        &watcher,
        |_| {},
    )
    .await?;
    Ok(output.write(&[run]))
}

async fn example(output: &Output) -> Result<Outcome> {
    output.prepare()?;
    let watcher = console::watcher()?;
    let runs = [rigorrun_app::example::run(output.record.clone(), &watcher).await?];
    let text = |run: &Run| {
        let terminal = console::terminal();
        let Some(picture) = run.picture() else {
            return terminal.render(run);
        };
        format!(
            "{ABOUT_THE_EXAMPLE}\n{}\n{}\nAdd --report FILE to see each call. To test your own agent, in its project:\n  \
             OPENAI_BASE_URL=http://127.0.0.1:{DEFAULT_PORT}/v1 ./my-agent\n  rigorrun worst-case --tenant 1",
            terminal.matrix(&run.summary()),
            terminal.picture(&picture),
        )
    };
    // The agent's bugs are there on purpose.
    Ok(match output.write_as(&runs, text, rigorrun_report::html) {
        outcome @ (Outcome::Broken | Outcome::Interrupted) => outcome,
        _ => Outcome::Pass,
    })
}
