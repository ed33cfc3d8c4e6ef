//! `rigorrun open`

use std::process::{Command, Stdio};

use anyhow::Result;
use clap::Args;
use rigorrun_record::Outcome;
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
    /// Only show this file in the browser
    #[arg(long, hide = true)]
    browse: Option<String>,
}

pub async fn run(args: Open) -> Result<Outcome> {
    if let Some(file) = &args.browse {
        webbrowser::open(file)?;
        return Ok(Outcome::Pass);
    }
    let watcher = console::watcher()?;
    let interface = Interface::bind(args.port)?;
    console::print(&format!("rigorrun is open at {}", interface.address()));
    console::notice("Keep that address to yourself. Ctrl-C stops it; --help lists the commands.");
    let stopped = watcher.unless_stopped(std::future::pending::<()>());
    let opener = opener().filter(|_| !args.no_open);
    interface.serve(opener, stopped).await?;
    Ok(Outcome::Interrupted)
}

/// `webbrowser` hands the browser its whole environment, so it runs in a child without our secrets.
pub(super) fn opener() -> Option<Command> {
    let mut command = rigorrun_io::child::command(std::env::current_exe().ok()?);
    command.args(["open", "--browse"]).stderr(Stdio::null());
    Some(command)
}
