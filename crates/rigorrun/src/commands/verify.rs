//! `verify`. The doc comments on its options are the help text.

use std::path::PathBuf;
use std::time::Duration;

use anyhow::Result;
use clap::Args;
use indicatif::{ProgressBar, ProgressStyle};
use rigorrun_record::Outcome;
use rigorrun_report::text::{clipped, inline};
use rigorrun_verify::{Options, Progress, placeholder, render, verify};

use crate::args::{duration, timeout};
use crate::console;
use crate::results::{prepare_paths, save};

#[derive(Args)]
pub struct Verify {
    /// npm:NAME@VERSION, pypi:NAME==VERSION or dir:PATH
    #[arg(value_name = "SERVER")]
    package: String,
    /// The server's own arguments; with dir:, the command that starts it
    #[arg(last = true, value_name = "ARG")]
    command: Vec<String>,
    /// A JSON or YAML file of arguments, by tool, for those that cannot be guessed
    #[arg(long, value_name = "FILE")]
    args: Option<PathBuf>,
    /// A placeholder for a variable that the server wants; never a real secret
    #[arg(long, value_name = "NAME=VALUE", value_parser = placeholder)]
    env: Vec<String>,
    /// How long to keep watching after an answer
    #[arg(long, value_name = "TIME", default_value = "500ms", value_parser = duration)]
    settle: Duration,
    /// How long a call may take
    #[arg(long, value_name = "TIME", default_value = "20s", value_parser = timeout)]
    timeout: Duration,
    /// Exit 3 if fewer tools than this were exercised
    #[arg(long, value_name = "N")]
    min_exercised: Option<usize>,
    /// Exit 3 if more tools than this are undetermined
    #[arg(long, value_name = "N")]
    max_undetermined: Option<usize>,
    /// Count incidental writes and bookkeeping too, and allow no undetermined tool
    #[arg(long)]
    strict: bool,
    /// Print the result as one line of JSON
    #[arg(long)]
    json: bool,
    /// Write an HTML report
    #[arg(long, value_name = "FILE")]
    report: Option<PathBuf>,
    /// Write JUnit XML
    #[arg(long, value_name = "FILE")]
    junit: Option<PathBuf>,
}

/// One line that changes on a terminal, and a line for each tool in a log.
fn show(bar: &ProgressBar, progress: Progress) {
    match progress {
        Progress::Notice(text) => bar.suspend(|| console::notice(text)),
        Progress::Tried { tool, done, all } => {
            let line = format!("{done}/{all} tried: {}", inline(&clipped(tool, 60)));
            match bar.is_hidden() || rigorrun_io::log::is_enabled() {
                true => console::notice(&line),
                false => bar.set_message(line),
            }
        }
    }
}

pub async fn run(args: Verify) -> Result<Outcome> {
    prepare_paths(&[&args.report, &args.junit])?;
    let options = Options {
        package: args.package,
        command: args.command,
        environment: args.env,
        args_file: args.args,
        cache: rigorrun_project::home::package_cache()?,
        settle: args.settle,
        timeout: args.timeout,
        min_exercised: args.min_exercised,
        max_undetermined: args.max_undetermined,
        strict: args.strict,
    };
    let watcher = console::watcher()?;
    let bar = ProgressBar::no_length().with_style(ProgressStyle::with_template("{spinner} {msg}")?);
    if !rigorrun_io::log::is_enabled() {
        bar.enable_steady_tick(Duration::from_millis(120));
    }
    let progress = |progress: Progress| show(&bar, progress);
    let found = watcher.unless_stopped(verify(&options, &progress)).await;
    bar.finish_and_clear();
    let found = found??;
    console::print(&match args.json {
        true => render::json(&found),
        false => render::terminal(&found, console::terminal()),
    });
    let report = (args.report).map(|path| save(&path, render::html(&found)));
    let junit = (args.junit).map(|path| save(&path, render::junit(&found)?));
    let failures = report.into_iter().chain(junit).filter_map(Result::err);
    Ok((failures.map(|error| console::error(&error))).fold(found.outcome(), Ord::max))
}
