//! Each pack's commands, and what they share. The doc comments are the help text.

mod helpdesk;
mod stripe;

use anyhow::Result;
use clap::{Args, Subcommand};
use rigorrun_app::packs::Initialised;
use rigorrun_judge::text::counted;
use rigorrun_packs::PackConfig;
use rigorrun_packs::twin::{self, Router};
use rigorrun_project::CurrentUser;
use rigorrun_record::Outcome;

use crate::args::ListenOptions;
use crate::console;

#[derive(Subcommand)]
pub enum Command {
    /// The helpdesk twin and its cases
    #[command(subcommand)]
    Helpdesk(helpdesk::Command),
    /// The Stripe twin, test mode and the refund cases
    #[command(subcommand)]
    Stripe(stripe::Command),
}

pub async fn dispatch(command: Command) -> Result<Outcome> {
    match command {
        Command::Helpdesk(command) => helpdesk::dispatch(command).await,
        Command::Stripe(command) => stripe::dispatch(command).await,
    }
}

#[derive(Args)]
pub struct Port {
    #[arg(long, value_name = "N", help = port_help())]
    port: Option<u16>,
}

fn port_help() -> String {
    let packs = PackConfig::all().into_iter();
    let defaults = packs.map(|it| format!("{} for {}", it.profile().default_port, it.key()));
    let defaults = Vec::from_iter(defaults).join(", ");
    format!("The twin's port [default: {defaults}]")
}

/// Serves until Ctrl-C. `routes` is given the control key, and `banner` the twin's address.
async fn serve_twin(
    listen: ListenOptions,
    port: u16,
    routes: impl FnOnce(&str) -> Router,
    banner: impl Fn(&str) -> String,
) -> Result<Outcome> {
    let watcher = console::watcher()?;
    let twin = twin::serve(&listen.0.unwrap_or_default(), port, routes, &CurrentUser)?;
    console::print(&(banner(&twin.origin()) + "\nCtrl-C stops it."));
    Ok(watcher.unless_stopped(std::future::pending()).await?)
}

fn announce(made: &Initialised) -> Result<()> {
    let (place, cases) = (made.project.location(), made.project.count_cases()?);
    console::say(&format!("{place} has {}.", counted(cases, "case")));
    if made.kept > 0 {
        console::say(&format!(
            "Kept the {} already there.",
            counted(made.kept, "file")
        ));
    }
    Ok(())
}
