//! `agent add` and `agent probe`: check that an agent answers, and store it.

use anyhow::Result;
use rigorrun_agents::driven;
use rigorrun_engine::DEFAULT_TIMEOUT;
use rigorrun_engine::agent::ResolvedAgent;
use rigorrun_engine::drive::key_hash_file;
use rigorrun_io::{private_file, random};
use rigorrun_judge::diagnostic::Diagnostic;
use rigorrun_project::{AgentKind, AgentSpec, Project};

const NO_TOOLS: &str = "This agent works through the proxy, and the project has no tools to offer \
    there. Before a run, add an MCP, OpenAPI or browser connection.";

pub struct AddedAgent {
    pub agent: AgentSpec,
    /// A driven agent's new key. Only its hash is stored.
    pub key: Option<String>,
    /// What the probe's answer suggests changing.
    pub advice: Option<Diagnostic>,
}

/// Probes the agent, then stores it in place of any other of that name. A driven agent cannot be
/// probed, and gets a key instead.
pub async fn add(project: &Project, mut agent: AgentSpec) -> Result<AddedAgent> {
    let (key, advice) = match &agent.kind {
        AgentKind::Driven(spec) => {
            let key = format!("rrd_{}", random::key(24));
            private_file::replace(&key_hash_file(&spec.id)?, driven::hash(&key).as_bytes())?;
            ResolvedAgent::from_spec(project, &agent, 0).map_err(|error| error.message)?;
            (Some(key), None)
        }
        _ => (None, probe(project, &agent).await?),
    };
    project.store_agent(&mut agent)?;
    Ok(AddedAgent { agent, key, advice })
}

pub async fn probe_named(project: &Project, name: &str) -> Result<Option<Diagnostic>> {
    probe(project, &project.agents()[project.agent(Some(name))?]).await
}

/// Returns advice for the user, if there is any.
async fn probe(project: &Project, spec: &AgentSpec) -> Result<Option<Diagnostic>> {
    let resolved = ResolvedAgent::from_spec(project, spec, 0).map_err(|error| error.message)?;
    resolved.agent.probe(DEFAULT_TIMEOUT).await?;
    if resolved.proxy.is_some() && !project.has_tools() {
        return Ok(Some(NO_TOOLS.into()));
    }
    Ok(resolved.agent.advice())
}
