//! `rigorrun helpdesk …`

use anyhow::Result;
use rigorrun_judge::record::Outcome;
use rigorrun_report::text::counted;
use rigorrun_runner::packs::helpdesk::{ALDER_TOKEN, BIRCH_TOKEN, SERVICE_TOKEN, try_out};
use rigorrun_runner::{TwinKind, packs, serve_twin};

use crate::args::Helpdesk;
use crate::console;

pub async fn dispatch(command: Helpdesk) -> Result<Outcome> {
    match command {
        Helpdesk::Try {
            agent,
            port,
            black_box,
            run,
        } => {
            let agent = agent.map(|url| black_box.at(url)).transpose()?;
            run.output.prepare()?;
            let watcher = console::watcher()?;
            let runs = try_out(agent.as_ref(), port.port, &run.options(), &watcher).await?;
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
        Helpdesk::Twin(port) => {
            let watcher = console::watcher()?;
            let twin = serve_twin(TwinKind::Helpdesk, port.port).await?;
            console::print(&format!(
                "Larch Helpdesk: MCP at http://127.0.0.1:{}/mcp\n\
                 Bearer tokens: {ALDER_TOKEN} and {BIRCH_TOKEN} (one organisation each), \
                 {SERVICE_TOKEN} (all)\nCtrl-C stops it.",
                twin.port
            ));
            Ok(watcher.unless_stopped(std::future::pending()).await?)
        }
        Helpdesk::Init(port) => {
            let made = packs::init(TwinKind::Helpdesk, port.port)?;
            let (place, cases) = (made.project.location(), made.project.count_cases()?);
            console::say(&format!("{place} has {}.", counted(cases, "case")));
            if made.kept > 0 {
                console::say(&format!(
                    "Kept the {} already there.",
                    counted(made.kept, "file")
                ));
            }
            console::print(
                "Next:\n  rigorrun agent add --black-box URL\n  rigorrun gate --report report.html",
            );
            Ok(Outcome::Pass)
        }
    }
}
