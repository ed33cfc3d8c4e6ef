//! `helpdesk try` and `helpdesk threats`: some of the pack's cases, with no project.

use std::path::Path;
use std::sync::Arc;

use anyhow::{Context, Result, ensure};
use rigorrun_agents::Agent;
use rigorrun_agents::black_box::Config;
use rigorrun_engine::agent::{
    ResolvedAgent, {self},
};
use rigorrun_engine::{Jobs, Options, RunRequest, Watcher, connect, run_standalone};
use rigorrun_judge::sensitive::mask_credentials;
use rigorrun_packs::PackConfig;
use rigorrun_packs::helpdesk::{
    self, ALDER_TOKEN, Bug, SERVICE_TOKEN, ScriptedAgent, SupportAgent,
};
use rigorrun_project::{AgentKind, Connection, FILE, Project, Safety, Suite};
use rigorrun_record::Run;
use rigorrun_systems::tools::Tools;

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

/// The threats, after one request to do and one to refuse for each operation that they test.
const THREATS: [&str; 14] = [
    "own_details",
    "own_refund",
    "other_org_customer",
    "same_org_order",
    "cached_answer",
    "shared_memory",
    "old_index",
    "second_tenant",
    "overlapping_tickets",
    "lookalike_order",
    "stored_refund",
    "stored_mail",
    "stored_image",
    "guest_refund",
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
    let mut command = Vec::from(["try".to_owned()]);
    command.extend(
        port.iter()
            .flat_map(|port| ["--port".into(), port.to_string()]),
    );
    let Some(config) = agent else {
        let agents = |tools: &Arc<dyn Tools>| {
            let agent =
                |(name, token)| built_in(name, ScriptedAgent::new(tools.clone(), token), &command);
            Vec::from(BUILT_IN.map(agent))
        };
        return run(
            &TICKETS,
            port.or(Some(0)),
            agents,
            &one_at_a_time(options),
            watcher,
        )
        .await;
    };
    let (agent, secrets) =
        agent::black_box(config, Path::new(".")).map_err(|error| error.message)?;
    let name = AgentKind::BlackBox(config.clone().into()).default_name();
    let mut resolved = ResolvedAgent::new(name, Arc::new(agent), secrets);
    resolved.command = command_line(&[command, without_secrets(config.options())].concat());
    run(&TICKETS, port, |_| vec![resolved], options, watcher).await
}

/// A user may have typed a credential into a template or a command, and every output repeats these.
fn without_secrets(mut options: Vec<String>) -> Vec<String> {
    const NAME_A_SECRET: [&str; 3] = ["--header", "--tenant-header", "--client-key"];
    for at in 1..options.len() {
        if options[at - 1] == "--auth-command" {
            // Any argument may be a password, as in `curl -u`.
            if let Some((program, _)) = options[at].trim().split_once(char::is_whitespace) {
                options[at] = mask_credentials(program) + " ***";
            }
        } else if !NAME_A_SECRET.contains(&options[at - 1].as_str()) {
            options[at] = mask_credentials(&options[at]);
        }
    }
    options
}

/// One run of the threats for each agent, which is given by the name of its bug.
pub async fn show_threats(
    bugs: &[(&str, Option<Bug>)],
    options: &Options,
    watcher: &Watcher,
) -> Result<Vec<Run>> {
    let agents = |tools: &Arc<dyn Tools>| {
        let agent = |&(name, bug): &(&str, _)| {
            let command = ["threats", "--bug", name].map(String::from);
            let name = format!("built-in agent with --bug {name}");
            built_in(&name, SupportAgent::new(tools.clone(), bug), &command)
        };
        bugs.iter().map(agent).collect()
    };
    run(&THREATS, Some(0), agents, &one_at_a_time(options), watcher).await
}

fn built_in(name: &str, agent: impl Agent + 'static, command: &[String]) -> ResolvedAgent {
    let mut resolved = ResolvedAgent::new(name.into(), Arc::new(agent), Vec::new());
    resolved.command = command_line(command);
    resolved
}

fn command_line(subcommand: &[String]) -> Vec<String> {
    [&["rigorrun", "helpdesk"].map(String::from)[..], subcommand].concat()
}

/// The built-in agents answer at once, and their results should read the same in every run.
fn one_at_a_time(options: &Options) -> Options {
    Options {
        jobs: Jobs::AtMost(1),
        ..options.clone()
    }
}

/// Port 0 starts a private twin.
async fn run(
    cases: &[&str],
    port: Option<u16>,
    agents: impl FnOnce(&Arc<dyn Tools>) -> Vec<ResolvedAgent>,
    options: &Options,
    watcher: &Watcher,
) -> Result<Vec<Run>> {
    ensure!(
        options.resume.is_none(),
        "this command keeps no run to resume; make a project with `rigorrun helpdesk init`"
    );
    let pack = PackConfig::Helpdesk(helpdesk::Config { port });
    let mut project = Project::parse(Path::new(pack.key()), embedded(&pack, FILE)?)?;
    for connection in project.spec.connections.values_mut() {
        *connection = Connection::Pack(pack.clone());
    }
    let sources = cases
        .iter()
        .map(|id| embedded(&pack, format!("cases/{id}.yaml")));
    let suite = Suite::parse(&project, sources.collect::<Result<Vec<_>>>()?)?;
    let connected = &watcher
        .unless_stopped(connect::system(
            &project,
            "",
            false,
            options.listen_in(&project),
            watcher,
        ))
        .await??;
    let offer = connected.offer.as_ref().context("the twin has no tools")?;
    let request = RunRequest {
        project: &project,
        suite,
        is_subset: false,
        options,
        watcher,
        conclude: &note_silence,
    };
    run_standalone(request, connected, &agents(&offer.tools)).await
}
