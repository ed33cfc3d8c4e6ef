//! What `project.yaml` and a setup spec may hold.

use std::collections::BTreeMap;

use anyhow::Result;
use rigorrun_agents::{ConfigError, black_box};
use rigorrun_judge::case::{Entry, Place, or_empty};
use rigorrun_systems::{helpdesk, stripe};
use serde::{Deserialize, Serialize};

use crate::yaml::Source;

const VERSION: u32 = 1;

/// Every key is optional here, so that a setup spec is read by the same rules.
#[derive(Deserialize)]
#[serde(deny_unknown_fields)]
pub(crate) struct Spec {
    pub version: Option<u32>,
    pub safety: Option<Safety>,
    pub policy: Option<String>,
    #[serde(default, deserialize_with = "or_empty")]
    pub connections: BTreeMap<String, Connection>,
    #[serde(default, deserialize_with = "or_empty")]
    pub allow: Vec<Entry>,
    #[serde(default, deserialize_with = "or_empty")]
    pub agents: Vec<AgentSpec>,
}

#[derive(Clone, Copy, PartialEq, Serialize, Deserialize)]
#[serde(rename_all = "lowercase")]
pub enum Safety {
    Production,
    Staging,
    Local,
    Ephemeral,
}

#[derive(Clone, Deserialize)]
#[serde(rename_all = "camelCase")]
pub(crate) enum Connection {
    Helpdesk(helpdesk::Config),
    Stripe(stripe::Config),
}

#[derive(Clone, Serialize, Deserialize)]
#[serde(deny_unknown_fields, rename_all = "camelCase")]
pub struct AgentSpec {
    pub name: String,
    pub black_box: black_box::Config,
}

/// The place of a top-level key, in a file of one document.
pub(crate) fn top(key: &str) -> Place {
    Place::default().then(0).then(key)
}

pub(crate) fn agent_error(source: &Source, index: usize, error: &ConfigError) -> anyhow::Error {
    let place = top("agents").then(index).then("blackBox").then(error.key);
    source.error(&place, &error.message)
}

impl Spec {
    pub fn parse(source: &Source) -> Result<Self> {
        // Before the keys are read: a later version's would only be called unknown.
        let version = source.single::<serde_json::Value>()?["version"].as_u64();
        if let Some(version) = version.filter(|&version| version != u64::from(VERSION)) {
            let message =
                format!("this rigorrun reads version {VERSION}, not {version}; upgrade it");
            return Err(source.error(&top("version"), &message));
        }
        let spec: Self = source.single()?;
        for (index, agent) in spec.agents.iter().enumerate() {
            let name = top("agents").then(index).then("name");
            if agent.name.trim().is_empty() {
                return Err(source.error(&name, "an agent needs a name"));
            }
            if spec.agents[..index]
                .iter()
                .any(|earlier| earlier.name == agent.name)
            {
                return Err(source.error(&name, "two agents have this name; rename one"));
            }
            (agent.black_box.check()).map_err(|error| agent_error(source, index, &error))?;
        }
        Ok(spec)
    }
}
