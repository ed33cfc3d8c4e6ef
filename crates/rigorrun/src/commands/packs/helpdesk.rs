//! `rigorrun helpdesk …`

use anyhow::Result;
use clap::Subcommand;
use rigorrun_app::packs::helpdesk::{init, try_out};
use rigorrun_engine::Options;
use rigorrun_packs::Pack;
use rigorrun_packs::helpdesk::{ALDER_TOKEN, BIRCH_TOKEN, Config, SERVICE_TOKEN};
use rigorrun_record::Outcome;

use super::Port;
use crate::args::{BlackBox, RunOptions};
use crate::commands::next_steps;
use crate::console;

#[derive(Subcommand)]
pub enum Command {
    /// Send six tickets to two built-in agents, or to yours
    #[command(mut_group("BlackBox", |group| group.requires("agent")))]
    Try {
        /// The address at which your agent takes a ticket
        #[arg(long, value_name = "URL")]
        agent: Option<String>,
        #[command(flatten)]
        port: Port,
        #[command(flatten)]
        black_box: Box<BlackBox>,
        #[command(flatten)]
        run: Box<RunOptions>,
    },
    /// Serve the twin until Ctrl-C
    Twin(Port),
    /// Write the whole pack here, as the project `helpdesk`
    Init(Port),
}

pub async fn dispatch(command: Command) -> Result<Outcome> {
    match command {
        Command::Try {
            agent,
            port,
            black_box,
            run,
        } => {
            let agent = agent.map(|url| black_box.at(url)).transpose()?;
            run.output.prepare()?;
            let watcher = console::watcher()?;
            let runs = try_out(
                agent.as_ref(),
                port.port,
                &run.applied_to(Options::default()),
                &watcher,
            )
            .await?;
            let outcome = run.output.write(&runs);
            // The built-in agents are a demonstration, and one of them is meant to fail.
            if agent.is_some() || matches!(outcome, Outcome::Broken | Outcome::Interrupted) {
                return Ok(outcome);
            }
            if !run.output.json {
                console::print(
                    "\nBoth agents are one program. Only the token differs: Alder's cannot see \
                     Birch's rows,\nand the service token can. To test your own agent:\n  \
                     rigorrun helpdesk try --agent http://127.0.0.1:8000/",
                );
            }
            Ok(Outcome::Pass)
        }
        Command::Twin(port) => {
            let banner = |address: &str| {
                format!(
                    "Larch Helpdesk: MCP at {address}/mcp\n\
                     Bearer tokens: {ALDER_TOKEN} and {BIRCH_TOKEN} (one organisation each), \
                     {SERVICE_TOKEN} (all)"
                )
            };
            let pack = Config::default();
            let port = port.port.unwrap_or(pack.profile().default_port);
            super::serve_twin(port, |key| pack.twin(key), banner).await
        }
        Command::Init(port) => {
            super::announce(&init(port.port)?)?;
            let steps = [
                "rigorrun agent add --black-box URL",
                "rigorrun gate --report report.html",
            ];
            next_steps("helpdesk", &steps)?;
            Ok(Outcome::Pass)
        }
    }
}
