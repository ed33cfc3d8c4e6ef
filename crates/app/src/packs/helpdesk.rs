//! `helpdesk try`: six of the pack's cases, with no project.

use std::path::Path;
use std::sync::Arc;

use anyhow::{Error, Result, ensure};
use rigorrun_agents::Scripted;
use rigorrun_agents::black_box::Config;
use rigorrun_engine::agent::{
    ResolvedAgent, {self},
};
use rigorrun_engine::options::Options;
use rigorrun_engine::plan::{RunFiles, RunPlan, mention_silence};
use rigorrun_engine::records::Recorder;
use rigorrun_engine::resume::Earlier;
use rigorrun_engine::run::new_id;
use rigorrun_engine::{Watcher, connect};
use rigorrun_project::{AgentSpec, FILE, Project, Safety, Suite};
use rigorrun_record::{Coverage, Run};
use rigorrun_twins::TwinKind;
pub use rigorrun_twins::helpdesk::{ALDER_TOKEN, BIRCH_TOKEN, SERVICE_TOKEN};
use serde_json::json;

use super::{Initialised, embedded};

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
    let mut suite = Suite::parse(&project, sources.into_iter().collect::<Result<Vec<_>>>()?)?;
    let mut command: Vec<String> = ["rigorrun", PACK, "try"].map(String::from).into();
    command.extend(
        port.iter()
            .flat_map(|port| ["--port".into(), port.to_string()]),
    );
    let player = |name, agent, secrets, flags: Vec<String>| {
        let mut player = ResolvedAgent::new(name, agent, secrets);
        player.command = [&command[..], &flags].concat();
        player
    };

    let mut players = Vec::new();
    if let Some(config) = agent {
        let (agent, secrets) =
            agent::black_box(config, Path::new(".")).map_err(|error| error.message)?;
        players.push(player(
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
        players.push(player(name.into(), Arc::new(agent), Vec::new(), Vec::new()));
    }

    let takes_turns = players.iter().all(|it| it.agent.takes_later_turns());
    suite.vary(&project, options.variants, takes_turns)?;
    let job = RunPlan {
        coverage: Coverage::default(),
        project: &project,
        whole: suite.select(&options.cases)?,
        is_subset: !options.cases.is_empty(),
        connected,
        options,
        watcher,
    };
    let mut prepared = Vec::new();
    for player in &players {
        prepared.push((player, job.prepare(player).await?));
    }
    let mut recorder = Recorder::default();
    if let Some(path) = &options.record {
        recorder.add_file(path)?;
    }
    let mut runs = Vec::new();
    for (player, ready) in prepared {
        let sitting = RunFiles {
            run: recorder.begin(job.start(new_id(), player)?)?,
            recorder: &mut recorder,
            flight: None,
            earlier: Earlier::default(),
        };
        runs.push(job.play(sitting, player, &ready, &mention_silence).await?);
    }
    Ok(runs)
}
