//! The commands that look after projects, agents and secrets.

use anyhow::{Result, anyhow, ensure};
use clap::Subcommand;
use rigorrun_agents::black_box::check_secret_name;
use rigorrun_app::agents::{self, AddedAgent};
use rigorrun_engine::DEFAULT_DRIVE_PORT;
use rigorrun_judge::text::counted;
use rigorrun_packs::STARTER_COMMAND;
use rigorrun_project::secrets::{self, Store};
use rigorrun_project::{AgentSpec, Project};
use rigorrun_record::Outcome;
use rigorrun_report::text::inline;
use serde_json::{Value, json};

use crate::args::{AddAgent, JsonFlag, ProjectChoice};
use crate::console;

#[derive(Subcommand)]
pub enum Agent {
    /// Probe an agent, and store it in the project
    Add(Box<AddAgent>),
    /// List the project's agents
    List {
        #[command(flatten)]
        project: ProjectChoice,
        #[command(flatten)]
        listing: JsonFlag,
    },
    /// Take an agent out of the project
    Remove {
        name: String,
        #[command(flatten)]
        project: ProjectChoice,
    },
}

#[derive(Subcommand)]
pub enum Secrets {
    /// Store a secret; its value comes from a prompt or standard input
    Set {
        name: String,
        /// Caught here, so that the parser's error does not print a secret.
        #[arg(hide = true, allow_hyphen_values = true)]
        value: Vec<String>,
    },
    /// List the secrets' names, and where each is kept
    List(JsonFlag),
    /// Delete a secret
    Remove { name: String },
}

impl JsonFlag {
    /// Each item is its JSON, and its line.
    fn print(&self, name: &str, items: Vec<(Value, String)>, if_none: &str) {
        let (values, lines): (Vec<_>, Vec<_>) = items.into_iter().unzip();
        if self.json {
            console::print(&rigorrun_report::json_line(&json!({ name: values })));
        } else if lines.is_empty() {
            console::notice(if_none);
        } else {
            lines.iter().for_each(|line| console::print(&inline(line)));
        }
    }
}

fn describe(agent: &AgentSpec) -> (Value, String) {
    let (name, kind, address) = (&agent.name, agent.kind.key(), agent.kind.address());
    let value = json!({ "name": name, "kind": kind, "address": address });
    (value, format!("{name}  {kind}  {address}"))
}

async fn add(args: &AddAgent) -> Result<()> {
    let project = rigorrun_project::find(args.project.selector.as_deref())?;
    let AddedAgent { agent, key, advice } = agents::add(&project, args.spec()?).await?;
    advice.inspect(|it| console::notice(&it.to_string()));
    let (mut value, id) = (describe(&agent).0, agent.kind.address());
    let was_there = project.agents().iter().any(|old| old.name == agent.name);
    let did = if was_there { "replaced" } else { "added" };
    let stored = format!("{did} `{}` in {}.", agent.name, project.location());
    let text = match key {
        None => format!("The agent answers; {stored}"),
        Some(key) => {
            (value["agentId"], value["key"]) = (id.into(), key.as_str().into());
            format!(
                "Made a key, and {stored}\nIts loop asks http://127.0.0.1:{DEFAULT_DRIVE_PORT}/api/drive/{id}\n\
                 with this key, which is shown only now: {key}"
            )
        }
    };
    match args.listing.json {
        true => console::print(&rigorrun_report::json_line(&value)),
        false => console::say(&text),
    }
    Ok(())
}

pub async fn agent(command: Agent) -> Result<()> {
    match command {
        Agent::Add(args) => add(&args).await?,
        Agent::List { project, listing } => {
            let project = rigorrun_project::find(project.selector.as_deref())?;
            let agents = project.agents().iter().map(describe).collect();
            listing.print(
                "agents",
                agents,
                "No agent yet: `rigorrun agent add --black-box URL`.",
            );
        }
        Agent::Remove { name, project } => {
            rigorrun_project::find(project.selector.as_deref())?.remove_agent(&name)?;
            console::say(&format!("Removed `{name}`."));
        }
    }
    Ok(())
}

pub fn secrets(command: Secrets) -> Result<()> {
    match command {
        Secrets::Set { name, value } => {
            ensure!(
                value.is_empty(),
                "a command line ends up in history and process lists, so give only the name; the \
                 value comes from a prompt or standard input"
            );
            check_secret_name(&name).map_err(|why| anyhow!(why))?;
            let place = match secrets::set(&name, &console::read_secret(&name)?)? {
                Store::File => {
                    format!("{} (no keychain could take it)", secrets::file()?.display())
                }
                _ => "the system keychain".into(),
            };
            console::say(&format!("Stored {name} in {place}."));
        }
        Secrets::List(listing) => {
            let item = |(name, store): (String, Store)| {
                let line = format!("{name}  {}", store.word());
                (json!({ "name": name, "store": store.word() }), line)
            };
            let all = secrets::list()?.into_iter().map(item).collect();
            listing.print(
                "secrets",
                all,
                "No secret yet: `rigorrun secrets set NAME`.",
            );
        }
        Secrets::Remove { name } => {
            secrets::remove(&name)?;
            console::say(&format!("Removed {name}."));
        }
    }
    Ok(())
}

/// A broken project is reported, and the others are still listed.
pub fn projects(listing: &JsonFlag) -> Result<Outcome> {
    let mut outcome = Outcome::Pass;
    let mut items = Vec::new();
    for folder in rigorrun_project::all()? {
        match Project::open(&folder).and_then(|it| Ok((it.count_cases()?, it))) {
            Ok((cases, project)) => {
                let (id, path) = (&project.id, project.location());
                let agents: Vec<&str> = project.agents().iter().map(|it| &*it.name).collect();
                let line = format!(
                    "{id}  {}, {}  {path}",
                    counted(cases, "case"),
                    counted(agents.len(), "agent")
                );
                items.push((
                    json!({ "id": id, "path": path, "cases": cases, "agents": agents }),
                    line,
                ));
            }
            Err(error) => outcome = console::error(&error),
        }
    }
    if outcome == Outcome::Pass || !items.is_empty() {
        listing.print(
            "projects",
            items,
            &format!("No project here: `{STARTER_COMMAND}` makes one."),
        );
    }
    Ok(outcome)
}
