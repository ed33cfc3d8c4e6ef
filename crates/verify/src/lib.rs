//! Checks what an MCP server says about its tools, by calling them in a sandbox and watching.

mod judge;
mod mcp;
mod observe;
mod pin;
mod reach;
pub mod render;
mod requirements;
mod result;
mod sandbox;
mod session;
mod survey;
mod trial;

use std::path::PathBuf;
use std::time::Duration;

use anyhow::{Context, Result};
use futures_util::{StreamExt, TryStreamExt, stream};
use rigorrun_report::text::counted;

use mcp::Tool;
#[cfg(feature = "fuzzing")]
pub use observe::trace::fuzz;
use reach::Given;
pub use requirements::requirements;
pub use result::Verification;
use result::{Effect, Finding, Kind, ToolVerdict};
use sandbox::{Backend, Sandbox};
use survey::Survey;
use trial::Trial;

/// A trial spends most of its time waiting for things to settle.
const TRIALS_AT_ONCE: usize = 10;

pub struct Options {
    /// `npm:NAME@VERSION`, `pypi:NAME==VERSION` or `dir:PATH`.
    pub package: String,
    /// The server's arguments; for a folder, its command.
    pub command: Vec<String>,
    pub args_file: Option<PathBuf>,
    pub cache: PathBuf,
    pub settle: Duration,
    pub timeout: Duration,
    pub min_exercised: Option<usize>,
    pub max_undetermined: Option<usize>,
    pub strict: bool,
}

/// Dropping the future ends every process that it started.
pub async fn verify(options: &Options, progress: &dyn Fn(&str)) -> Result<Verification> {
    let source = pin::Source::parse(&options.package, &options.command)?;
    let given = Given::read(options.args_file.as_deref())?;
    let backend = Backend::find(progress).await?;
    let pinned = source.pin(options, &backend, progress).await?;
    let mut sandbox = Sandbox::prepare(backend, pinned.launch).await?;
    let survey = Survey::take(&mut sandbox, &given, options).await?;
    progress(&format!("Trying {}", counted(survey.tools.len(), "tool")));

    let mut order: Vec<(usize, &Tool)> = survey.tools.iter().enumerate().collect();
    order.sort_by_key(|(_, tool)| {
        (
            !tool.is_task && !survey.slow.contains(&tool.name),
            tool.is_read_only(),
        )
    });
    let (sandbox, survey) = (&sandbox, &survey);
    let checks = order.into_iter().map(|(index, tool)| async move {
        let trial = Trial {
            sandbox,
            survey,
            tool,
            options,
        };
        let finding = check(&trial).await;
        let finding = finding.with_context(|| format!("cannot try {}", tool.name))?;
        anyhow::Ok((index, finding))
    });
    let mut findings: Vec<_> = (stream::iter(checks).buffer_unordered(TRIALS_AT_ONCE))
        .try_collect()
        .await?;
    findings.sort_by_key(|(index, _)| *index);
    let findings = findings.into_iter().map(|(_, finding)| finding).collect();
    Ok(Verification::new(
        pinned.identity,
        sandbox.name(),
        findings,
        options,
    ))
}

/// Nothing counts against a tool until the same run without the call has failed to show it.
async fn check(trial: &Trial<'_>) -> Result<Finding> {
    let mut seen = trial.run().await?;
    let finding = judge::decide(trial.tool, &seen, trial.options.strict);
    if finding.verdict == ToolVerdict::Conforms || !finding.rests_on_effects {
        return Ok(finding);
    }
    trial.set_aside_background(&mut seen).await?;
    // An answer may have changed with a slow clock, which will not tick in a second trial too.
    let is_answer = |it: &Effect| it.kind == Kind::Revealed && !it.background;
    if trial.tool.is_read_only() && seen.gap.is_none() && seen.effects.iter().any(is_answer) {
        let again = trial.run().await?;
        for effect in seen.effects.iter_mut().filter(|it| is_answer(it)) {
            effect.background =
                again.gap.is_none() && again.effects.iter().all(|it| it.target != effect.target);
        }
    }
    Ok(judge::decide(trial.tool, &seen, trial.options.strict))
}
