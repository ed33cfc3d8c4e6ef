//! What each command calls, and what it prints.

pub mod browser;
mod helpdesk;
pub mod machine;
mod manage;
pub mod open;
mod own;
pub mod records;
pub mod review;
mod stripe;
pub mod teach;
pub mod verify;
pub mod waive;

use anyhow::Result;
use rigorrun_app::packs::Initialised;
use rigorrun_app::run::Mode;
use rigorrun_app::run::{self};
use rigorrun_engine::serve_twin;
use rigorrun_record::Outcome;
use rigorrun_report::text::counted;
use rigorrun_twins::TwinKind;
use rigorrun_twins::stripe::EventTiming;

use crate::args::{Command, Output, ProjectRun};
use crate::console;

pub async fn dispatch(command: Command) -> Result<Outcome> {
    match command {
        Command::Open(args) => open::run(args).await,
        Command::Helpdesk(command) => helpdesk::dispatch(command).await,
        Command::Stripe(command) => stripe::dispatch(command).await,
        Command::Demo(output) => demo(&output),
        Command::Init(args) => own::init(*args).await,
        Command::Boundary(args) => own::boundary(args).await,
        Command::Browser(command) => browser::dispatch(command).await,
        Command::Taught(command) => teach::dispatch(command).await,
        Command::Clean {
            unlisted,
            force,
            project,
        } => {
            let options = rigorrun_app::CleanOptions { unlisted, force };
            own::clean(project.selector.as_deref(), options).await
        }
        Command::Run(args) => run_project(args, Mode::Run).await,
        Command::Gate { run, baseline } => run_project(run, Mode::Gate(baseline)).await,
        Command::Records(command) => records::dispatch(command),
        Command::Review(args) => review::run(args),
        Command::Waive(args) => waive::run(args),
        Command::Setup { file, project } => {
            let project = rigorrun_project::find(project.selector.as_deref())?;
            project.setup(&file)?;
            console::say(&format!(
                "Merged {} into {}.",
                file.display(),
                project.location()
            ));
            Ok(Outcome::Pass)
        }
        Command::Agent(command) => manage::agent(command).await.map(|()| Outcome::Pass),
        Command::Verify(args) => verify::run(args).await,
        Command::Secrets(command) => manage::secrets(command).map(|()| Outcome::Pass),
        Command::Projects(listing) => manage::projects(&listing),
        Command::Machine(command) => machine::dispatch(command).await,
    }
}

async fn run_project(args: ProjectRun, mode: Mode) -> Result<Outcome> {
    let (project, agent, options) = args.resolve()?;
    let (project, agent) = (project.as_deref(), agent.as_deref());
    args.run.output.prepare()?;
    let watcher = console::watcher()?;
    let run = run::project(project, agent, &mode, &options, &watcher).await?;
    Ok(args.run.output.write(&[run]))
}

/// Serves until Ctrl-C. `banner` is given the twin's address.
async fn serve(
    kind: TwinKind,
    port: Option<u16>,
    timing: EventTiming,
    banner: impl Fn(&str) -> String,
) -> Result<Outcome> {
    let watcher = console::watcher()?;
    let twin = serve_twin(kind, port, timing).await?;
    console::print(&(banner(&format!("http://127.0.0.1:{}", twin.port)) + "\nCtrl-C stops it."));
    Ok(watcher.unless_stopped(std::future::pending()).await?)
}

fn announce(made: &Initialised) -> Result<()> {
    let (place, cases) = (made.project.location(), made.project.count_cases()?);
    console::say(&format!("{place} has {}.", counted(cases, "case")));
    if made.kept > 0 {
        console::say(&format!(
            "Kept the {} already there.",
            counted(made.kept, "file")
        ));
    }
    Ok(())
}

fn demo(output: &Output) -> Result<Outcome> {
    let runs = rigorrun_engine::records::demo()?;
    output.prepare()?;
    if let Some(copy) = &output.record {
        std::fs::write(copy, rigorrun_engine::records::DEMO)?;
    }
    for start in runs.iter().map(|run| &run.start) {
        let day = start.started.split('T').next().unwrap_or_default();
        let about = format!(
            "A replay of {} at work on {day}, as recorded. Nothing runs now.",
            start.agent
        );
        if output.json {
            console::notice(&about)
        } else {
            console::say(&about)
        }
    }
    // The model's verdicts are not this command's.
    Ok(Some(output.write(&runs))
        .filter(|it| *it == Outcome::Broken)
        .unwrap_or(Outcome::Pass))
}

/// What to do with a new project. Among several, each command must name it.
fn next_steps(id: &str, steps: &[&str]) -> Result<()> {
    let is_alone = rigorrun_project::all()?.len() < 2;
    console::print("Next:");
    for step in steps {
        console::say(&match is_alone || !step.starts_with("rigorrun ") {
            true => format!("  {step}"),
            false => format!("  {step} --project {id}"),
        });
    }
    Ok(())
}
