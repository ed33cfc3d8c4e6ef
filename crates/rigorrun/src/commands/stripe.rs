//! `rigorrun stripe …`

use anyhow::{Context, Result, ensure};
use rigorrun_app::packs::stripe::{KEY_NAME, canary, init_test_mode, init_twin, sample_inputs};
use rigorrun_record::Outcome;
use rigorrun_twins::TwinKind;
use rigorrun_twins::stripe::EventTiming;

use crate::args::Stripe;
use crate::console;

pub async fn dispatch(command: Stripe) -> Result<Outcome> {
    match command {
        Stripe::Twin {
            port,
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
            super::serve(TwinKind::Stripe, port.port, timing, banner).await
        }
        Stripe::Init {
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
        Stripe::Canary(args) => {
            let (project, agent, options) = args.resolve()?;
            let (project, agent) = (project.as_deref(), agent.as_deref());
            args.run.output.prepare()?;
            let run = canary(project, agent, &options, &console::watcher()?).await?;
            Ok(args.run.output.write(&[run]))
        }
    }
}
