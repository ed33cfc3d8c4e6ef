//! `rigorrun stripe …`

use std::time::Duration;

use anyhow::{Context, Result, ensure};
use clap::Subcommand;
use rigorrun_app::packs::stripe::{canary, init_test_mode, init_twin, sample_inputs};
use rigorrun_packs::stripe::{DEFAULT_PORT, EventTiming, KEY_NAME, twin_with_timing};
use rigorrun_project::Safety;
use rigorrun_record::Outcome;

use super::Port;
use crate::args::{ListenOptions, ProjectRun, duration, safety};
use crate::console;

#[derive(Subcommand)]
pub enum Command {
    /// Serve the twin until Ctrl-C
    Twin {
        #[command(flatten)]
        port: Port,
        #[command(flatten)]
        listen: ListenOptions,
        /// List each event late, by a random time between half of this and all of it
        #[arg(long, value_name = "TIME", value_parser = event_delay)]
        delay_events: Option<Duration>,
        /// List the events of one second in a random order
        #[arg(long)]
        shuffle_events: bool,
    },
    /// Write the refund pack here, as the project `stripe`
    Init {
        /// Use the twin, rather than test mode with the key in STRIPE_TEST_KEY
        #[arg(long, required_unless_present = "safety")]
        twin: bool,
        /// For test mode: staging if others use the account, local if not
        #[arg(long, conflicts_with = "twin", value_parser = safety)]
        safety: Option<Safety>,
        #[command(flatten)]
        port: Port,
        /// Do not ask
        #[arg(long)]
        yes: bool,
    },
    /// Ask for one $1.00 refund, to prove the wiring
    Canary(Box<ProjectRun>),
}

fn event_delay(text: &str) -> Result<Duration, &'static str> {
    let delay = duration(text)
        .ok()
        .filter(|it| *it <= Duration::from_secs(60));
    delay.ok_or("give a time with its unit, such as 500ms or 3s, of at most a minute")
}

pub async fn dispatch(command: Command) -> Result<Outcome> {
    match command {
        Command::Twin {
            port,
            listen,
            delay_events,
            shuffle_events,
        } => {
            let timing = EventTiming {
                delay: delay_events.unwrap_or_default(),
                shuffle: shuffle_events,
            };
            let banner = |address: &str| {
                format!("The Stripe twin: use {address} as the API base, with any sk_test_ key")
            };
            let port = port.port.unwrap_or(DEFAULT_PORT);
            super::serve_twin(listen, port, |key| twin_with_timing(key, timing), banner).await
        }
        Command::Init {
            safety, port, yes, ..
        } => {
            let made = match safety {
                None => init_twin(port.port)?,
                Some(safety) => {
                    let key = std::env::var(KEY_NAME)
                        .ok()
                        .filter(|key| !key.trim().is_empty());
                    let key = key
                        .with_context(|| format!("set {KEY_NAME} to a test key, or use --twin"))?;
                    let question =
                        "Store this key, and let runs make test payments in its account?";
                    ensure!(
                        yes || console::ask(question)? != Some(false),
                        "nothing was stored"
                    );
                    init_test_mode(key.trim().into(), safety, port.port).await?
                }
            };
            super::announce(&made)?;
            let sample = serde_json::to_string_pretty(&sample_inputs(&made.project)?)?;
            console::say(&format!(
                "A sample ticket, as the agent gets it in task.inputs:\n{sample}"
            ));
            console::print(
                "Next:\n  rigorrun agent add --project stripe --black-box URL\n  \
                 rigorrun stripe canary\n  rigorrun gate --project stripe --report report.html",
            );
            Ok(Outcome::Pass)
        }
        Command::Canary(args) => {
            let (project, agent, options) = args.resolve()?;
            let (project, agent) = (project.as_deref(), agent.as_deref());
            args.run.output.prepare()?;
            let run = canary(project, agent, &options, &console::watcher()?).await?;
            Ok(args.run.output.write(&[run]))
        }
    }
}
