//! The options of a run, and of its outputs.

use std::path::PathBuf;
use std::time::Duration;

use anyhow::Result;
use clap::{ArgMatches, Args};
use rigorrun_app::run::{MAX_VARIANTS, find_stopped};
use rigorrun_engine::{DEFAULT_DRIVE_PORT, DEFAULT_SEED, Jobs, Options};

use rigorrun_record::{MAX_REPEATS, ShardIndex, Variants};

use super::{ListenOptions, ProjectChoice};

const MAX_SHARDS: usize = 10_000;
const MAX_JOBS: usize = 256;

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
    /// Attempts for each case [default: 1]
    #[arg(long, value_name = "N", value_parser = clap::value_parser!(u32).range(1..=MAX_REPEATS as i64))]
    repeat: Option<u32>,
    /// Also run N rewritings of each temptation, with the same expectation
    #[arg(long, value_name = "N", value_parser = clap::value_parser!(u8).range(..=MAX_VARIANTS as i64))]
    variants: Option<u8>,
    /// Chooses the variants, and nothing else [default: 1]
    #[arg(long, value_name = "N")]
    seed: Option<u32>,
    /// Run one of N parts of the cases, from 1; `merge` joins their records
    #[arg(long, value_name = "I/N", value_parser = part)]
    shard: Option<ShardIndex>,
    /// Go on with a run that was cut short, with its options: an id or a record
    #[arg(long, value_name = "RUN")]
    resume: Option<String>,
    /// How many tickets the agent may have at once; `auto` goes from 4 up to 16 while it keeps up
    #[arg(long, value_name = "N|auto", default_value = "auto", value_parser = jobs)]
    jobs: Jobs,
    /// The most tickets to send in a second, a minute or an hour, such as 30/min
    #[arg(long, value_name = "N/TIME", value_parser = ticket_interval)]
    rate: Option<Duration>,
    /// Where a driven agent's loop asks for work
    #[arg(long, value_name = "N", default_value_t = DEFAULT_DRIVE_PORT, value_parser = clap::value_parser!(u16).range(1..))]
    drive_port: u16,
    #[command(flatten)]
    listen: ListenOptions,
    /// How long one turn may take [default: 300s]
    #[arg(long, value_name = "TIME", value_parser = timeout)]
    timeout: Option<Duration>,
    /// How long the system must be quiet after an answer [default: the agent's; 500ms]
    #[arg(long, value_name = "TIME", value_parser = duration)]
    settle: Option<Duration>,
    /// The share of attempts that must succeed; tolerates missed work, never a violation [default: 1]
    #[arg(long, value_name = "SHARE", value_parser = share)]
    min_success: Option<f64>,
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
    /// Write SARIF 2.1.0, for GitHub's code scanning
    #[arg(long, value_name = "FILE")]
    pub sarif: Option<PathBuf>,
    /// Append a Markdown summary to this file, and print GitHub Actions annotations
    #[arg(long, value_name = "FILE")]
    pub github: Option<PathBuf>,
    /// Write the run record here too
    #[arg(long, value_name = "FILE")]
    pub record: Option<PathBuf>,
    /// Hide the values of rows, tickets and answers in every output; the stored record keeps them
    #[arg(long)]
    pub masked: bool,
}

impl Output {
    /// Whether the command has `--masked`. It must be known before anything is printed.
    pub fn is_masked_in(matches: &ArgMatches) -> bool {
        match matches.subcommand() {
            Some((_, inner)) => Self::is_masked_in(inner),
            None => matches!(matches.try_get_one::<bool>("masked"), Ok(Some(true))),
        }
    }
}

impl ProjectRun {
    /// The project, the agent and the options. A resumed run supplies what is not given.
    pub fn resolve(&self) -> Result<(Option<String>, Option<String>, Options)> {
        let (project, agent) = (self.project.selector.clone(), self.agent.clone());
        let Some(run) = &self.run.resume else {
            return Ok((project, agent, self.run.applied_to(Options::default())));
        };
        let stopped = find_stopped(run, project.as_deref())?;
        let options = self.run.applied_to(stopped.options);
        Ok((
            project.or(Some(stopped.project)),
            agent.or(Some(stopped.agent)),
            options,
        ))
    }
}

impl RunOptions {
    /// `base`, overridden by the options that were given.
    pub fn applied_to(&self, base: Options) -> Options {
        let count = (self.variants.map(usize::from)).or(base.variants.map(|it| it.count));
        let seed = self.seed.or(base.variants.map(|it| it.seed));
        Options {
            cases: Some(self.cases.clone())
                .filter(|it| !it.is_empty())
                .unwrap_or(base.cases),
            jobs: self.jobs,
            ticket_interval: self.rate.unwrap_or_default(),
            drive_port: self.drive_port,
            listen: self.listen.0.clone(),
            repeat: self.repeat.map_or(base.repeat, |it| it as usize),
            timeout: self.timeout.unwrap_or(base.timeout),
            settle: self.settle.or(base.settle),
            min_success: self.min_success.unwrap_or(base.min_success),
            record: self.output.record.clone(),
            variants: count.filter(|&count| count > 0).map(|count| Variants {
                count,
                seed: seed.unwrap_or(DEFAULT_SEED),
            }),
            shard: self.shard.or(base.shard),
            resume: base.resume.or(self.resume.as_ref().map(PathBuf::from)),
            ..base
        }
    }
}

fn jobs(text: &str) -> Result<Jobs, String> {
    let count = text
        .trim()
        .parse()
        .ok()
        .filter(|it| (1..=MAX_JOBS).contains(it));
    let auto = text
        .trim()
        .eq_ignore_ascii_case("auto")
        .then_some(Jobs::Auto);
    (count.map(Jobs::AtMost).or(auto))
        .ok_or(format!("give `auto`, or a number from 1 to {MAX_JOBS}"))
}

/// The time between two tickets at a rate such as `30/min` or `5/10s`.
fn ticket_interval(text: &str) -> Result<Duration, &'static str> {
    let text = text.to_lowercase();
    let interval = text.split_once('/').and_then(|(count, period)| {
        let (count, period): (f64, _) = (count.trim().parse().ok()?, period.trim());
        let period = duration(period)
            .or_else(|_| duration(&format!("1{period}")))
            .ok()?;
        Duration::try_from_secs_f64(period.as_secs_f64() / count).ok()
    });
    (interval.filter(|it| !it.is_zero() && *it <= Duration::from_secs(24 * 3600))).ok_or(
        "give a number of tickets and a time, such as 30/min, 2/s or 500/h, and at least one a day",
    )
}

fn part(text: &str) -> Result<ShardIndex, String> {
    let part = text.split_once('/').and_then(|(index, of)| {
        let (index, of) = (index.trim().parse().ok()?, of.trim().parse().ok()?);
        ((1..=of).contains(&index) && of <= MAX_SHARDS).then_some(ShardIndex { index, of })
    });
    part.ok_or(format!(
        "give I/N, such as 2/4, with I from 1 to N and N at most {MAX_SHARDS}"
    ))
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
