//! `helpdesk try`: six of the pack's cases, with no project.

use std::path::Path;
use std::sync::Arc;

use anyhow::{Error, Result, ensure};
use rigorrun_agents::Scripted;
use rigorrun_agents::black_box::Config;
use rigorrun_engine::agent::{
    ResolvedAgent, {self},
};
use rigorrun_engine::{Options, RunRequest, Watcher, connect, run_standalone};
use rigorrun_project::{AgentSpec, FILE, Project, Safety, Suite};
use rigorrun_record::Run;
use rigorrun_twins::TwinKind;
pub use rigorrun_twins::helpdesk::{ALDER_TOKEN, BIRCH_TOKEN, SERVICE_TOKEN};
use serde_json::json;

use super::{Initialised, embedded};
use crate::run::note_silence;

const PACK: &str = "helpdesk";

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
    let connection = port.map(|port| (Safety::Local, json!({ "port": port })));
    super::init(TwinKind::Helpdesk, connection)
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
    let project = Project::parse(Path::new(PACK), embedded(PACK, FILE)?)?;
    let sources = TICKETS.map(|id| embedded(PACK, &format!("cases/{id}.yaml")));
    let suite = Suite::parse(&project, sources.into_iter().collect::<Result<Vec<_>>>()?)?;
    let mut command: Vec<String> = ["rigorrun", PACK, "try"].map(String::from).into();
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
            AgentSpec {
                black_box: Some(config.clone()),
                ..AgentSpec::default()
            }
            .default_name(),
            Arc::new(agent),
            secrets,
            config.options(),
        ));
    }
    // Only an outside agent needs to know the port.
    let port = port.or(agent.is_none().then_some(0));
    let connected = &watcher
        .unless_stopped(connect::helpdesk("desk", port, watcher))
        .await??;
    for (name, token) in BUILT_IN.into_iter().filter(|_| agent.is_none()) {
        let url = format!("http://127.0.0.1:{}/mcp", connected.held.port);
        let agent = Scripted::connect(&url, token).await.map_err(Error::msg)?;
        agents.push(resolved(
            name.into(),
            Arc::new(agent),
            Vec::new(),
            Vec::new(),
        ));
    }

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
