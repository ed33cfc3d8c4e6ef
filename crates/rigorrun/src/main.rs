//! The command line. It parses, calls `app`, and prints.

mod args;
mod commands;
mod console;
mod diagnostic;
mod results;

use std::process::ExitCode;

use clap::{CommandFactory, FromArgMatches};
use rigorrun_engine::Interrupted;
use rigorrun_io::child;
use rigorrun_judge::sensitive::without_passwords;
use rigorrun_packs::PackConfig;
use rigorrun_project::STACK_BYTES;
use rigorrun_record::Outcome;

/// An attempt is mostly small allocations.
#[global_allocator]
static ALLOCATOR: mimalloc::MiMalloc = mimalloc::MiMalloc;

fn main() -> ExitCode {
    let packs = PackConfig::all().into_iter();
    child::withhold_variables(packs.flat_map(|it| it.profile().secret_variables).copied());
    let parsed = commands::Cli::command()
        .try_get_matches()
        .and_then(|matches| {
            if args::Output::is_masked_in(&matches) {
                console::mask_messages();
            }
            commands::Cli::from_arg_matches(&matches)
        });
    let command = match parsed {
        Ok(cli) => {
            rigorrun_io::log::init(cli.verbose, console::notice);
            cli.command
                .unwrap_or_else(|| commands::Command::Open(Default::default()))
        }
        Err(error) if without_passwords(&error.to_string()) == error.to_string() => error.exit(),
        Err(error) => {
            console::notice(&without_passwords(&error.to_string()));
            return ExitCode::from(2);
        }
    };
    let work = move || {
        let runtime = tokio::runtime::Builder::new_current_thread()
            .enable_all()
            .build()?;
        let outcome = runtime.block_on(commands::dispatch(command));
        runtime.shutdown_background();
        outcome
    };
    let worker = std::thread::Builder::new()
        .stack_size(STACK_BYTES)
        .spawn(work);
    let outcome = match worker.map(|worker| worker.join()) {
        Ok(Ok(Ok(outcome))) => outcome,
        Ok(Ok(Err(error))) if error.is::<Interrupted>() => Outcome::Interrupted,
        Ok(Ok(Err(error))) => console::error(&error),
        Err(error) => console::error(&error.into()),
        // The panic message is already printed. A panic is never the agent's failure.
        Ok(Err(_)) => Outcome::Broken,
    };
    ExitCode::from(match outcome {
        Outcome::Pass => 0,
        Outcome::Fail => 1,
        Outcome::Broken => 2,
        Outcome::Undetermined => 3,
        Outcome::Interrupted => 130,
    })
}
