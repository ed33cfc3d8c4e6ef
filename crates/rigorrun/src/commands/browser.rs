//! The commands and options for a web application.

use std::io::IsTerminal;

use anyhow::{Result, ensure};
use clap::{Args, Subcommand};
use rigorrun_app::browser;
use rigorrun_engine::Watcher;
use rigorrun_judge::text::counted;
use rigorrun_project::Project;
use rigorrun_record::Outcome;
use rigorrun_report::json_line;
use rigorrun_systems::browser::Config;
use serde_json::json;

use crate::args::{JsonFlag, ProjectChoice};
use crate::console;

const ROWS_SHOWN: usize = 3;

#[derive(Subcommand)]
pub enum Command {
    /// Show what can be read on a page of the web application
    Page {
        /// Its path or address
        path: String,
        /// Add it to the project's reads
        #[arg(long)]
        add: bool,
        #[command(flatten)]
        listing: JsonFlag,
        #[command(flatten)]
        project: ProjectChoice,
    },
}

#[derive(Args)]
pub struct Application {
    /// Read the pages of this web application, and offer it to an agent as tools
    #[arg(long, value_name = "URL", group = "system")]
    browser: Option<String>,
    /// Sign in with this secret: USER:PASSWORD, or what `rigorrun login` saved
    #[arg(long, value_name = "SECRET", requires = "browser")]
    login: Option<String>,
    /// The page that asks for the password [default: where the URL leads]
    #[arg(long, value_name = "PATH", requires = "login")]
    login_page: Option<String>,
    /// Read this page (repeatable) [default: the first, and those in its navigation]
    #[arg(long, value_name = "PATH", requires = "browser")]
    pub page: Vec<String>,
    /// Let the pages load scripts and data from this origin too (repeatable)
    #[arg(long, value_name = "ORIGIN", requires = "browser")]
    loads_from: Vec<String>,
}

impl Application {
    pub fn config(&self) -> Option<Config> {
        Some(Config {
            url: self.browser.clone()?,
            login: self.login.clone(),
            login_page: self.login_page.clone(),
            loads_from: self.loads_from.clone(),
            ..Config::default()
        })
    }
}

#[derive(Args)]
pub struct Window {
    /// Open the web application in a window [default: on a terminal with a display]
    #[arg(long)]
    window: bool,
    /// Open no window
    #[arg(long, conflicts_with = "window")]
    no_window: bool,
}

impl Window {
    /// Opens the window after `teach start`. Without a terminal it opens only on request.
    pub async fn offer(&self, project: &Project, watcher: &Watcher) -> Result<()> {
        if self.no_window || !(self.window || browser::is_in(project)) {
            return Ok(());
        }
        if !browser::has_display() {
            let why = "there is no display to open a window on, so do the job in any browser";
            ensure!(!self.window, "{why}");
            console::notice(&format!("Note: {why}."));
        } else if self.window || std::io::stdin().is_terminal() {
            console::notice("Opening a window. Do the job there, and close it.");
            watcher.unless_stopped(browser::window(project)).await??;
        }
        Ok(())
    }
}

pub async fn dispatch(command: Command) -> Result<Outcome> {
    let watcher = console::watcher()?;
    match command {
        Command::Page {
            path,
            add,
            listing,
            project,
        } => {
            let project = rigorrun_project::find(project.selector.as_deref())?;
            let found = watcher.unless_stopped(browser::preview(&project, &path));
            let found = found.await??;
            show(&found, &listing);
            ensure!(
                found.iter().any(|it| it.problem.is_none()),
                "the page has no table, list or labelled fields that can be read"
            );
            if add {
                let added = counted(browser::add_reads(&project, &found)?, "read");
                console::notice(&format!("Added {added} to {}.", project.location()));
            }
        }
    }
    Ok(Outcome::Pass)
}

fn show(found: &[browser::Found], listing: &JsonFlag) {
    if listing.json {
        let parts = found.iter().map(|it| {
            json!({ "read": it.read, "kind": it.kind, "columns": it.columns, "rows": it.rows,
                    "problem": it.problem })
        });
        return console::print(&json_line(&json!({ "found": Vec::from_iter(parts) })));
    }
    for part in found {
        console::say(&part.to_string());
        for row in part.rows.iter().take(ROWS_SHOWN) {
            console::say(&format!("  {}", json!(row)));
        }
    }
}
