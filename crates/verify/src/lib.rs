//! Checks what an MCP server says about its tools, by calling them in a sandbox and watching.

mod arguments;
mod discovery;
mod mcp;
mod observe;
mod options;
mod pin;
pub mod render;
mod requirements;
mod result;
mod sandbox;
mod server;
mod tool;
mod trial;
mod verdict;

use anyhow::{Context, Result};
use futures_util::{StreamExt, TryStreamExt, stream};
use rigorrun_judge::text::counted;

use arguments::UserArguments;
use discovery::Discovery;
#[cfg(feature = "fuzzing")]
pub use observe::trace::fuzz;
pub use options::Options;
pub use requirements::requirements;
pub use result::Verification;
use result::{Effect, EffectKind, ToolFinding, ToolVerdict};
use sandbox::{Backend, Sandbox};
use tool::Tool;
use trial::Trial;

/// A trial spends most of its time waiting for things to settle.
const MAX_CONCURRENT_TRIALS: usize = 10;

/// Dropping the future ends every process that it started.
pub async fn verify(options: &Options, progress: &dyn Fn(&str)) -> Result<Verification> {
    let source = pin::Package::parse(&options.package, &options.command)?;
    let given = UserArguments::read(options.args_file.as_deref())?;
    let backend = Backend::find(progress).await?;
    let pinned = source.pin(options, &backend, progress).await?;
    let mut sandbox = Sandbox::prepare(backend, pinned.launch).await?;
    let discovery = Discovery::run(&mut sandbox, &given, options).await?;
    progress(&format!(
        "Trying {}",
        counted(discovery.tools.len(), "tool")
    ));

    let mut order: Vec<(usize, &Tool)> = discovery.tools.iter().enumerate().collect();
    order.sort_by_key(|(_, tool)| {
        (
            !tool.is_task && !discovery.slow.contains(&tool.name),
            tool.is_read_only(),
        )
    });
    let (sandbox, discovery) = (&sandbox, &discovery);
    let checks = order.into_iter().map(|(index, tool)| async move {
        let trial = Trial {
            sandbox,
            discovery,
            tool,
            options,
        };
        let finding = check(&trial).await;
        let finding = finding.with_context(|| format!("cannot try {}", tool.name))?;
        anyhow::Ok((index, finding))
    });
    let mut findings: Vec<_> = (stream::iter(checks).buffer_unordered(MAX_CONCURRENT_TRIALS))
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

/// An effect counts against a tool only if a control run without the call does not show it.
async fn check(trial: &Trial<'_>) -> Result<ToolFinding> {
    let mut observed = trial.run().await?;
    let finding = verdict::decide(trial.tool, &observed, trial.options.strict);
    if finding.verdict == ToolVerdict::Conforms || !finding.rests_on_effects {
        return Ok(finding);
    }
    trial.mark_background(&mut observed).await?;
    // A slow periodic task may have changed an answer. It is unlikely to do so in a second trial
    // too.
    let is_answer = |it: &Effect| it.kind == EffectKind::Revealed && !it.background;
    if trial.tool.is_read_only() && observed.gap.is_none() && observed.effects.iter().any(is_answer)
    {
        let again = trial.run().await?;
        for effect in observed.effects.iter_mut().filter(|it| is_answer(it)) {
            effect.background =
                again.gap.is_none() && again.effects.iter().all(|it| it.target != effect.target);
        }
    }
    Ok(verdict::decide(trial.tool, &observed, trial.options.strict))
}
