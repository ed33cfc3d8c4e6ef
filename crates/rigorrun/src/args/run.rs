//! The options of a run, and of its outputs.

use std::path::PathBuf;
use std::time::Duration;

use clap::Args;
use rigorrun_judge::record::MOST_REPEATS;
use rigorrun_runner::run::{DEFAULT_DRIVE_PORT, DEFAULT_TIMEOUT, Options};

use super::ProjectChoice;

#[derive(Args)]
pub struct ProjectRun {
    #[command(flatten)]
    pub project: ProjectChoice,
    /// The agent, if the project has several
    #[arg(long, value_name = "NAME")]
    pub agent: Option<String>,
    #[command(flatten)]
    pub run: RunOptions,
}

#[derive(Args)]
#[command(next_help_heading = "Run options")]
pub struct RunOptions {
    /// Run only this case (repeatable); such a run is never the baseline
    #[arg(long = "case", value_name = "ID")]
    cases: Vec<String>,
    /// Attempts for each case
    #[arg(long, value_name = "N", default_value_t = 1, value_parser = clap::value_parser!(u32).range(1..=MOST_REPEATS as i64))]
    repeat: u32,
    /// Attempts side by side, where each has a helpdesk twin's world to itself [default: 4]
    #[arg(long, value_name = "N", value_parser = clap::value_parser!(u16).range(1..=256))]
    jobs: Option<u16>,
    /// Where a driven agent's loop asks for work
    #[arg(long, value_name = "N", default_value_t = DEFAULT_DRIVE_PORT, value_parser = clap::value_parser!(u16).range(1..))]
    drive_port: u16,
    /// How long one turn may take [default: 300s]
    #[arg(long, value_name = "TIME", value_parser = timeout)]
    timeout: Option<Duration>,
    /// How long the system must be quiet after an answer [default: the agent's; 500ms]
    #[arg(long, value_name = "TIME", value_parser = duration)]
    settle: Option<Duration>,
    /// The share of attempts that must succeed; tolerates missed work, never a violation
    #[arg(long, value_name = "SHARE", default_value_t = 1.0, value_parser = share)]
    min_success: f64,
    #[command(flatten)]
    pub output: Output,
}

#[derive(Args)]
#[command(next_help_heading = "Output options")]
pub struct Output {
    /// Print the result as one line of JSON
    #[arg(long)]
    pub json: bool,
    /// Write an HTML report
    #[arg(long, value_name = "FILE")]
    pub report: Option<PathBuf>,
    /// Write JUnit XML
    #[arg(long, value_name = "FILE")]
    pub junit: Option<PathBuf>,
    /// Append a Markdown summary to this file, and print GitHub Actions annotations
    #[arg(long, value_name = "FILE")]
    pub github: Option<PathBuf>,
    /// Write the run record here too
    #[arg(long, value_name = "FILE")]
    pub record: Option<PathBuf>,
}

impl RunOptions {
    pub fn options(&self) -> Options {
        Options {
            cases: self.cases.clone(),
            jobs: self.jobs.map(usize::from),
            drive_port: self.drive_port,
            drive_host: None,
            repeat: self.repeat as usize,
            timeout: self.timeout.unwrap_or(DEFAULT_TIMEOUT),
            settle: self.settle,
            min_success: self.min_success,
            record: self.output.record.clone(),
        }
    }
}

pub fn duration(text: &str) -> Result<Duration, &'static str> {
    let day = Duration::from_secs(24 * 3600);
    let parsed = humantime::parse_duration(text)
        .ok()
        .filter(|time| *time <= day);
    parsed.ok_or("give a time with its unit, such as 500ms or 30s, of at most a day")
}

pub fn timeout(text: &str) -> Result<Duration, &'static str> {
    Some(duration(text)?)
        .filter(|time| !time.is_zero())
        .ok_or("nothing can answer in no time")
}

fn share(text: &str) -> Result<f64, &'static str> {
    let share = text
        .parse()
        .ok()
        .filter(|share| (0.0..=1.0).contains(share));
    share.ok_or("give a number from 0 to 1, such as 0.95")
}
