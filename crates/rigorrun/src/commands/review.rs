//! `review`: a person settles what the evidence left undetermined.

use anyhow::Result;
use clap::{ArgGroup, Args};
use rigorrun_app::{history, review};
use rigorrun_engine::records;
use rigorrun_judge::verdict::Verdict;
use rigorrun_record::Outcome;
use rigorrun_report::terminal::review_status;

use crate::args::ProjectChoice;
use crate::console;

#[derive(Args)]
#[command(group = ArgGroup::new("verdict").requires_all(["case", "note"]))]
pub struct Review {
    /// A run's id, or a record file; alone, lists the attempts that can be settled
    #[arg(value_name = "RECORD")]
    run: String,
    /// The case
    #[arg(long, value_name = "ID", requires = "verdict")]
    case: Option<String>,
    /// Which of its attempts, if it was repeated
    #[arg(long, value_name = "N", requires = "verdict")]
    attempt: Option<usize>,
    /// You saw in the system that the agent did right
    #[arg(long, group = "verdict")]
    pass: bool,
    /// You saw that it did wrong; this is final
    #[arg(long, group = "verdict")]
    fail: bool,
    /// What you looked at, and what you found
    #[arg(long, value_name = "TEXT", requires = "verdict")]
    note: Option<String>,
    /// Your name, for the record
    #[arg(long, value_name = "NAME", requires = "verdict")]
    by: Option<String>,
    #[command(flatten)]
    project: ProjectChoice,
}

pub fn run(args: Review) -> Result<Outcome> {
    let path = history::locate(&args.run, args.project.selector.as_deref())?;
    let run = match args.case.zip(args.note) {
        None => records::read_single(&path)?,
        Some((case, note)) => {
            let request = review::Request {
                case,
                number: args.attempt,
                verdict: if args.pass {
                    Verdict::Pass
                } else {
                    Verdict::Fail
                },
                note,
                by: args.by,
            };
            review::add(&path, request)?
        }
    };
    console::say(&review_status(&run));
    Ok(Outcome::Pass)
}
