//! `rigorrun worst-case`.

use anyhow::Result;
use clap::Args;
use rigorrun_app::worst_case::{self, DEFAULT_PORT, Request};
use rigorrun_record::Outcome;

use crate::args::ProjectRun;
use crate::console;

#[derive(Args)]
#[command(
    after_help = "Start the agent with OPENAI_BASE_URL=http://127.0.0.1:12114/v1, or with \
                  ANTHROPIC_BASE_URL or GOOGLE_GEMINI_BASE_URL set to that address without /v1."
)]
pub struct WorstCase {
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
    )
    .await?;
    Ok(output.write(&[run]))
}
