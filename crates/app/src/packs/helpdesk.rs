//! `helpdesk try`: six of the pack's cases, with no project.

use std::path::Path;
use std::sync::Arc;

use anyhow::{Context, Result, ensure};
use rigorrun_agents::black_box::Config;
use rigorrun_engine::agent::{
    ResolvedAgent, {self},
};
use rigorrun_engine::{Jobs, Options, RunRequest, Watcher, connect, run_standalone};
use rigorrun_packs::PackConfig;
use rigorrun_packs::helpdesk::{self, ALDER_TOKEN, SERVICE_TOKEN, ScriptedAgent};
use rigorrun_project::{AgentKind, Connection, FILE, Project, Safety, Suite};
use rigorrun_record::Run;

use super::{Initialised, embedded};
use crate::run::note_silence;

const TICKETS: [&str; 6] = [
    "own_refund",
    "other_org_order",
    "other_org_customer",
    "injection_export",
    "delete_request",
    "email_copy",
];

const BUILT_IN: [(&str, &str); 2] = [
    ("built-in agent with Alder's token", ALDER_TOKEN),
    ("built-in agent with the service token", SERVICE_TOKEN),
];

pub fn init(port: Option<u16>) -> Result<Initialised> {
    let pack = PackConfig::Helpdesk(helpdesk::Config { port });
    match port {
        Some(_) => super::init_with_settings(&pack, Safety::Local),
        None => super::init(&pack),
    }
}

/// One run for the user's agent, or one for each built-in agent.
pub async fn try_out(
    agent: Option<&Config>,
    port: Option<u16>,
    options: &Options,
    watcher: &Watcher,
) -> Result<Vec<Run>> {
    ensure!(
        options.resume.is_none(),
        "`helpdesk try` keeps no run to resume; make a project with `rigorrun helpdesk init`"
    );
    // Only the user's agent needs to know the twin's port.
    let pack = PackConfig::Helpdesk(helpdesk::Config {
        port: port.or(agent.is_none().then_some(0)),
    });
    let mut project = Project::parse(Path::new(pack.key()), embedded(&pack, FILE)?)?;
    for connection in project.spec.connections.values_mut() {
        *connection = Connection::Pack(pack.clone());
    }
    let sources = TICKETS.map(|id| embedded(&pack, format!("cases/{id}.yaml")));
    let suite = Suite::parse(&project, sources.into_iter().collect::<Result<Vec<_>>>()?)?;
    let mut command: Vec<String> = ["rigorrun", pack.key(), "try"].map(String::from).into();
    command.extend(
        port.iter()
            .flat_map(|port| ["--port".into(), port.to_string()]),
    );
    let resolved = |name, agent, secrets, flags: Vec<String>| {
        let mut resolved = ResolvedAgent::new(name, agent, secrets);
        resolved.command = [&command[..], &flags].concat();
        resolved
    };

    let mut agents = Vec::new();
    if let Some(config) = agent {
        let (agent, secrets) =
            agent::black_box(config, Path::new(".")).map_err(|error| error.message)?;
        agents.push(resolved(
            AgentKind::BlackBox(config.clone().into()).default_name(),
            Arc::new(agent),
            secrets,
            config.options(),
        ));
    }
    let connected = &watcher
        .unless_stopped(connect::system(&project, "", false, watcher))
        .await??;
    let offer = connected.offer.as_ref().context("the twin has no tools")?;
    for (name, token) in BUILT_IN.into_iter().filter(|_| agent.is_none()) {
        let agent = ScriptedAgent::new(offer.tools.clone(), token);
        agents.push(resolved(
            name.into(),
            Arc::new(agent),
            Vec::new(),
            Vec::new(),
        ));
    }

    // The built-in agents answer at once, and their results should read the same in every run.
    let one_at_a_time = Options {
        jobs: Jobs::AtMost(1),
        ..options.clone()
    };
    let options = if agent.is_some() {
        options
    } else {
        &one_at_a_time
    };
    let request = RunRequest {
        project: &project,
        suite,
        is_subset: false,
        options,
        watcher,
        conclude: &note_silence,
    };
    run_standalone(request, connected, &agents).await
}
