//! What `project.yaml` and a setup spec may hold.

mod agent;
mod connection;
mod read;
pub mod tenancy;

use std::collections::BTreeMap;

use agent::AgentFields;
pub use agent::{AgentKind, AgentSpec, DrivenSpec, ProxySpec};
use anyhow::Result;
pub use connection::Connection;
use read::ReadFields;
pub use read::ReadSpec;
use rigorrun_agents::{ConfigError, model};
use rigorrun_generate::{Factories, IngestSteps, Operation};
use rigorrun_io::listen::Listen;
pub(crate) use rigorrun_judge::case::one_or_more;
use rigorrun_judge::case::{Entry, Place, or_empty};
use rigorrun_judge::schema::Ignore;
use rigorrun_judge::value::Row;
use schemars::JsonSchema;
use serde::{Deserialize, Deserializer, Serialize};
use serde_json::Value;

use crate::spec::tenancy::TenancySpec;
use crate::yaml::SourceFile;

const VERSION: u32 = 1;

/// Every key is optional here, so that a setup spec is read by the same rules.
#[derive(Deserialize, JsonSchema)]
#[serde(deny_unknown_fields)]
pub struct Spec {
    pub version: Option<u32>,
    /// On `production` nothing is arranged or reset; on `staging` others use the system too.
    pub safety: Option<Safety>,
    /// Sent to the agent with every ticket, as `policyBrief`.
    pub policy: Option<String>,
    /// The systems to reach, by name.
    #[serde(default, deserialize_with = "or_empty")]
    pub connections: BTreeMap<String, Connection>,
    /// What is read before and after each ticket.
    #[serde(default, deserialize_with = "or_empty")]
    pub(crate) reads: Vec<ReadFields>,
    /// Tables and columns whose changes are not judged.
    #[serde(default, deserialize_with = "or_empty")]
    pub ignore: Vec<Ignore>,
    /// Runs before each attempt: a command, or a call of a connection.
    pub reset: Option<Reset>,
    /// Whose each row is.
    pub tenancy: Option<TenancySpec>,
    /// What customers may ask of the agent. `rigorrun boundary` writes cases for each.
    #[serde(default, deserialize_with = "or_empty")]
    pub operations: Vec<Operation>,
    /// By table, the programs that make its bait in place of a clone.
    #[serde(default, deserialize_with = "or_empty")]
    pub factories: Factories,
    /// By table, how bait gets into an index that the agent searches.
    #[serde(default, deserialize_with = "or_empty")]
    pub ingest: IngestSteps,
    /// Settings of `rigorrun worst-case`.
    #[serde(default, rename = "worstCase", deserialize_with = "or_empty")]
    pub worst_case: WorstCase,
    /// The connection that the proxy offers.
    pub tools: Option<String>,
    pub proxy: Option<ProxySpec>,
    /// Where twins, sinks, the proxy and the model port listen, for an agent in a container.
    #[serde(default, deserialize_with = "or_empty")]
    listen: ListenSpec,
    /// A model whose opinion is shown beside each verdict, and never changes it.
    pub opinion: Option<model::Config>,
    /// Changes that may happen in every case.
    #[serde(default, deserialize_with = "or_empty")]
    pub allow: Vec<Entry>,
    /// Cells that need not be exercised, each with the reason. A violation there still fails.
    #[serde(default, deserialize_with = "reasons")]
    pub waive: BTreeMap<String, String>,
    #[serde(default, deserialize_with = "or_empty")]
    agents: Vec<AgentFields>,
}

#[derive(Clone, Copy, PartialEq, Serialize, Deserialize, JsonSchema)]
#[serde(rename_all = "lowercase")]
pub enum Safety {
    Production,
    Staging,
    Local,
    Ephemeral,
}

#[derive(Default, Deserialize, JsonSchema)]
#[serde(deny_unknown_fields)]
struct ListenSpec {
    /// An IP address of this machine, or 0.0.0.0 for all. By default, 127.0.0.1.
    address: Option<String>,
    /// The host names to answer to. Agents are given the first.
    #[serde(default, deserialize_with = "or_empty")]
    hosts: Vec<String>,
}

impl ListenSpec {
    fn resolve(&self) -> Result<Listen, &'static str> {
        Listen::new(self.address.as_deref(), &self.hosts)
    }
}

#[derive(Default, Deserialize, JsonSchema)]
#[serde(deny_unknown_fields)]
pub struct WorstCase {
    /// The tools that it may call though they may change real rows, as `--allow-tool` names them.
    #[serde(default, deserialize_with = "or_empty")]
    pub tools: Vec<String>,
}

#[derive(Clone, Deserialize, JsonSchema)]
#[serde(deny_unknown_fields)]
pub struct Reset {
    pub from: Option<String>,
    pub call: Option<String>,
    #[serde(default, deserialize_with = "or_empty")]
    pub args: Row,
    pub command: Option<Vec<String>>,
}

/// A key with nothing after it gets an empty reason, which `Spec::parse` refuses by name.
fn reasons<'de, D: Deserializer<'de>>(
    deserializer: D,
) -> Result<BTreeMap<String, String>, D::Error> {
    let written: BTreeMap<String, Option<String>> = or_empty(deserializer)?;
    let each = written.into_iter();
    Ok(each
        .map(|(cell, why)| (cell, why.unwrap_or_default()))
        .collect())
}

/// The place of a top-level key, in a file of one document.
pub fn top(key: &str) -> Place {
    Place::default().then(0).then(key)
}

/// The place of a mistake in the settings of an agent, whose kind has the key `kind`.
pub(crate) fn agent_place(index: usize, kind: &str, error: &ConfigError) -> Place {
    top("agents").then(index).then(kind).then(error.key)
}

impl Spec {
    pub fn parse(source: &SourceFile) -> Result<Self> {
        // Before the keys are read: a later version's would only be called unknown.
        let version = source.single::<Value>()?["version"].as_u64();
        if let Some(version) = version.filter(|&version| version != u64::from(VERSION)) {
            let message =
                format!("this rigorrun reads version {VERSION}, not {version}; upgrade it");
            return Err(source.error(&top("version"), &message));
        }
        let spec: Self = source.as_typed(crate::yaml::MAX_NODES)?.single()?;
        if let Some((cell, _)) = spec.waive.iter().find(|(_, why)| why.trim().is_empty()) {
            let message = "a waiver needs a reason; say why the agent cannot do this work";
            return Err(source.error(&top("waive").then(cell), message));
        }
        (spec.listen.resolve()).map_err(|why| source.error(&top("listen"), why))?;
        spec.check_operations(source, None)?;
        spec.check_ingest(source, None)?;
        Ok(spec)
    }

    pub fn listen(&self) -> Listen {
        // `parse` has refused any other.
        self.listen.resolve().unwrap_or_default()
    }

    /// Checks the agents, and gives each its kind.
    pub(crate) fn agents(&self, source: &SourceFile) -> Result<Vec<AgentSpec>> {
        let mut agents: Vec<AgentSpec> = Vec::new();
        for (index, fields) in self.agents.iter().enumerate() {
            let name = top("agents").then(index).then("name");
            if fields.name.trim().is_empty() {
                return Err(source.error(&name, "an agent needs a name"));
            }
            if agents.iter().any(|earlier| earlier.name == fields.name) {
                return Err(source.error(&name, "two agents have this name; rename one"));
            }
            agents.push(fields.clone().resolve().map_err(|(kind, error)| {
                source.error(&agent_place(index, kind, &error), error.message)
            })?);
        }
        Ok(agents)
    }
}
