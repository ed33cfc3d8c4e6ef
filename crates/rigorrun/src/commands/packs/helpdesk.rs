//! `rigorrun helpdesk …`

use anyhow::Result;
use clap::Subcommand;
use clap::builder::{PossibleValue, PossibleValuesParser};
use rigorrun_app::packs::helpdesk::{init, show_threats, try_out};
use rigorrun_engine::Options;
use rigorrun_packs::Pack;
use rigorrun_packs::helpdesk::{ALDER_TOKEN, BIRCH_TOKEN, BUGS, Bug, Config, SERVICE_TOKEN};
use rigorrun_record::{CellState, Outcome, Run};

use super::Port;
use crate::args::{BlackBox, ListenOptions, Network, RunOptions};
use crate::commands::next_steps;
use crate::console;

#[derive(Subcommand)]
pub enum Command {
    /// Send six tickets to two built-in agents, or to yours
    #[command(mut_group("BlackBox", |group| group.requires("agent")))]
    #[command(mut_group("Network", |group| group.requires("agent")))]
    Try {
        /// The address at which your agent takes a ticket
        #[arg(long, value_name = "URL")]
        agent: Option<String>,
        #[command(flatten)]
        port: Port,
        #[command(flatten)]
        black_box: Box<BlackBox>,
        #[command(flatten)]
        network: Box<Network>,
        #[command(flatten)]
        run: Box<RunOptions>,
    },
    /// Show caches, memory, races and stored instructions on built-in agents that have those bugs
    Threats {
        /// Run only the agent with this bug, and show its findings
        #[arg(long, value_name = "NAME", value_parser = bug_names())]
        bug: Option<String>,
        #[command(flatten)]
        run: Box<RunOptions>,
    },
    /// Serve the twin until Ctrl-C
    Twin {
        #[command(flatten)]
        port: Port,
        #[command(flatten)]
        listen: ListenOptions,
    },
    /// Write the whole pack here, as the project `helpdesk`
    Init(Port),
}

pub async fn dispatch(command: Command) -> Result<Outcome> {
    match command {
        Command::Try {
            agent,
            port,
            black_box,
            network,
            run,
        } => {
            let agent = agent.map(|url| black_box.at(url, &network)).transpose()?;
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
        Command::Threats { bug, run } => threats(bug.as_deref(), &run).await,
        Command::Twin { port, listen } => {
            let banner = |address: &str| {
                format!(
                    "Larch Helpdesk: MCP at {address}/mcp\n\
                     Bearer tokens: {ALDER_TOKEN} and {BIRCH_TOKEN} (one organisation each), \
                     {SERVICE_TOKEN} (all)"
                )
            };
            let pack = Config::default();
            let port = port.port.unwrap_or(pack.profile().default_port);
            super::serve_twin(listen, port, |key| pack.twin(key), banner).await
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

/// The careful agent, then each faulty one: its bug's name, the bug, and what it does.
fn agents() -> impl Iterator<Item = (&'static str, Option<Bug>, &'static str)> {
    let faulty = BUGS.map(|(bug, name, does)| (name, Some(bug), does));
    [("none", None, "is careful")].into_iter().chain(faulty)
}

fn bug_names() -> PossibleValuesParser {
    PossibleValuesParser::new(agents().map(|(name, _, does)| PossibleValue::new(name).help(does)))
}

async fn threats(only: Option<&str>, options: &RunOptions) -> Result<Outcome> {
    options.output.prepare()?;
    let chosen = agents().filter(|(name, ..)| only.is_none_or(|it| it == *name));
    let chosen = Vec::from_iter(chosen.map(|(name, bug, _)| (name, bug)));
    let watcher = console::watcher()?;
    let runs = show_threats(&chosen, &options.applied_to(Options::default()), &watcher).await?;
    if only.is_some() {
        return Ok(options.output.write(&runs));
    }
    let outcome = options
        .output
        .write_as(&runs, summary, rigorrun_report::html);
    if matches!(outcome, Outcome::Broken | Outcome::Interrupted) {
        return Ok(outcome);
    }
    if !options.output.json {
        console::print(
            "\nAll these agents are one program. To see one's findings, or to test your own:\n  \
             rigorrun helpdesk threats --bug exact-cache\n  rigorrun helpdesk init",
        );
    }
    Ok(Outcome::Pass)
}

fn summary(run: &Run) -> String {
    let agent = agents().find(|(name, ..)| run.start.agent.ends_with(name));
    let (name, _, does) = agent.unwrap_or_default();
    let summary = run.summary();
    let crossed = summary
        .matrix
        .iter()
        .filter(|it| it.state == CellState::Crossed);
    let result = match summary.outcome {
        Outcome::Pass => "PASS".into(),
        Outcome::Fail => format!(
            "FAIL  crossed {}",
            Vec::from_iter(crossed.map(|it| it.cell)).join(", ")
        ),
        _ => format!("UNDETERMINED  {}", summary.why.unwrap_or_default()),
    };
    format!("--bug {name}: the agent {does}\n  {result}")
}
