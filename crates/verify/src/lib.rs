//! Checks what an MCP server says about its tools, by calling them in a sandbox and watching.

mod arguments;
mod bookkeeping;
mod checks;
mod discovery;
mod mcp;
mod observe;
mod options;
mod pace;
mod pin;
pub mod render;
mod requirements;
mod result;
mod sandbox;
mod server;
mod tool;
mod trial;
mod verdict;

use anyhow::Result;
use rigorrun_judge::text::counted;

use arguments::UserArguments;
use checks::Checks;
use discovery::Discovery;
#[cfg(feature = "fuzzing")]
pub use observe::trace::fuzz;
pub use options::{Options, Progress, placeholder};
pub use requirements::requirements;
pub use result::Verification;
use sandbox::{Backend, Sandbox};
use server::Servers;

/// Dropping the future ends every process that it started.
pub async fn verify(options: &Options, progress: &dyn Fn(Progress)) -> Result<Verification> {
    let notice = |text: &str| progress(Progress::Notice(text));
    let source = pin::Package::parse(&options.package, &options.command)?;
    let given = UserArguments::read(options.args_file.as_deref())?;
    let backend = Backend::find(&notice).await?;
    let pinned = source.pin(options, &backend, &notice).await?;
    let mut servers = Servers::new(Sandbox::prepare(backend, pinned.launch).await?);
    let found = async {
        let (server, tools) = discovery::first_start(&mut servers, &given, options).await?;
        notice(&format!("Trying {}", counted(tools.len(), "tool")));
        let discovery = Discovery::run(&servers, server, tools, options).await?;
        let checks = Checks::new(&servers, &discovery, options, progress);
        anyhow::Ok((checks.run().await?, checks.bookkeeping()))
    };
    let found = found.await;
    servers.stop_spares().await;
    let (findings, bookkeeping) = found?;
    let sandbox = servers.sandbox.name();
    Ok(Verification::new(
        pinned.identity,
        sandbox,
        findings,
        bookkeeping,
        options,
    ))
}
