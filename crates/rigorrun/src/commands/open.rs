//! `rigorrun open`

use anyhow::Result;
use clap::Args;
use rigorrun_judge::record::Outcome;
use rigorrun_web::Interface;

use crate::console;

#[derive(Args, Default)]
pub struct Open {
    /// The port on 127.0.0.1 [default: 41925, or a free one if that is taken]
    #[arg(long, value_name = "N")]
    port: Option<u16>,
    /// Print the address, and start no browser
    #[arg(long)]
    no_open: bool,
}

pub async fn run(args: Open) -> Result<Outcome> {
    let watcher = console::watcher()?;
    let interface = Interface::bind(args.port).await?;
    console::print(&format!("rigorrun is open at {}", interface.address()));
    console::notice("Keep that address to yourself. Ctrl-C stops it; --help lists the commands.");
    let stopped = watcher.unless_stopped(std::future::pending::<()>());
    interface.serve(!args.no_open, stopped).await?;
    Ok(Outcome::Interrupted)
}
