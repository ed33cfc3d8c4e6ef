//! `agent add` and `agent probe`: try an agent, and store it.

use anyhow::Result;
use rigorrun_agents::driven;
use rigorrun_engine::DEFAULT_TIMEOUT;
use rigorrun_engine::agent::ResolvedAgent;
use rigorrun_engine::drive::key_hash_file;
use rigorrun_io::private_file;
use rigorrun_io::random;
use rigorrun_judge::diagnostic::Diagnostic;
use rigorrun_project::{AgentSpec, Connection, DrivenSpec, Project};

/// Probes the agent, then stores it in place of any other of that name.
/// Also returns what the probe's answer suggests changing.
pub async fn add(
    project: &Project,
    mut agent: AgentSpec,
) -> Result<(AgentSpec, Option<Diagnostic>)> {
    let advice = probe(project, &agent).await?;
    project.store_agent(&mut agent)?;
    Ok((agent, advice))
}

pub async fn probe_named(project: &Project, name: &str) -> Result<Option<Diagnostic>> {
    probe(project, &project.agents()[project.agent(Some(name))?]).await
}

async fn probe(project: &Project, agent: &AgentSpec) -> Result<Option<Diagnostic>> {
    let player = ResolvedAgent::from_spec(project, agent, 0).map_err(|error| error.message)?;
    player.agent.probe(DEFAULT_TIMEOUT).await?;
    let has_no_tools = project.spec.connections.values().all(|it| {
        matches!(
            it,
            Connection::Sqlite { .. } | Connection::Postgres { .. } | Connection::Smtp { .. }
        )
    });
    let lacking = (player.proxy.is_some() && has_no_tools).then_some(
        "This agent works through the proxy, and the project has no tools to offer there. \
             Before a run, add an MCP, OpenAPI or browser connection.",
    );
    Ok(lacking.map(Diagnostic::new).or(player.agent.advice()))
}

/// A loop cannot be probed. Returns the agent and its key, which is not kept.
pub fn add_driven(project: &Project, mut agent: AgentSpec) -> Result<(AgentSpec, String)> {
    let (id, key) = (
        format!("agent_{}", random::hex(8)),
        format!("rrd_{}", random::key(24)),
    );
    private_file::replace(&key_hash_file(&id)?, driven::hash(&key).as_bytes())?;
    agent.driven = Some(DrivenSpec { id });
    ResolvedAgent::from_spec(project, &agent, 0).map_err(|error| error.message)?;
    project.store_agent(&mut agent)?;
    Ok((agent, key))
}
