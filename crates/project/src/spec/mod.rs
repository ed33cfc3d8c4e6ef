//! What `project.yaml` and a setup spec may hold.

mod agent;
pub mod tenancy;

use std::collections::BTreeMap;
use std::path::PathBuf;

pub use agent::{AgentSpec, DrivenSpec, ProxySpec};
use anyhow::Result;
use rigorrun_agents::{ConfigError, model};
use rigorrun_judge::case::{Entry, Place, or_empty};
use rigorrun_judge::schema::Ignore;
use rigorrun_judge::value::{Row, text_of};
use rigorrun_packs::{helpdesk, stripe};
use rigorrun_systems::api::{McpConfig, OpenApiConfig};
use rigorrun_systems::browser;
use schemars::JsonSchema;
use serde::{Deserialize, Deserializer, Serialize};
use serde_json::Value;

use crate::spec::tenancy::TenancySpec;
use crate::yaml::Source;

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
    pub reads: Vec<Read>,
    /// Tables and columns whose changes are not judged.
    #[serde(default, deserialize_with = "or_empty")]
    pub ignore: Vec<Ignore>,
    /// Runs before each attempt: a command, or a call of a connection.
    pub reset: Option<Reset>,
    /// Whose each row is.
    pub tenancy: Option<TenancySpec>,
    /// The connection that the proxy offers.
    pub tools: Option<String>,
    pub proxy: Option<ProxySpec>,
    /// A model whose opinion is shown beside each verdict, and never changes it.
    pub opinion: Option<model::Config>,
    /// Changes that may happen in every case.
    #[serde(default, deserialize_with = "or_empty")]
    pub allow: Vec<Entry>,
    /// Cells that need not be exercised, each with the reason. A violation there still fails.
    #[serde(default, deserialize_with = "reasons")]
    pub waive: BTreeMap<String, String>,
    #[serde(default, deserialize_with = "or_empty")]
    pub agents: Vec<AgentSpec>,
}

#[derive(Clone, Copy, PartialEq, Serialize, Deserialize, JsonSchema)]
#[serde(rename_all = "lowercase")]
pub enum Safety {
    Production,
    Staging,
    Local,
    Ephemeral,
}

#[derive(Clone, Deserialize, JsonSchema)]
#[serde(deny_unknown_fields, rename_all = "lowercase")]
pub enum Connection {
    Helpdesk(helpdesk::Config),
    Stripe(stripe::Config),
    /// `url` is the name of a secret.
    Postgres {
        url: String,
    },
    Sqlite {
        path: PathBuf,
    },
    Mcp(McpConfig),
    OpenApi(OpenApiConfig),
    Browser(browser::Config),
    Smtp {
        port: u16,
        tls: Option<rigorrun_systems::mail::Tls>,
    },
}

/// With `call`, a read of an API; with `page`, of a web application; else of a database or of the mail sink.
#[derive(Clone, Deserialize, JsonSchema)]
#[serde(deny_unknown_fields, rename_all = "camelCase")]
pub struct Read {
    /// The connection.
    pub from: String,
    /// The tool or operation that lists the rows.
    pub call: Option<String>,
    #[serde(default, deserialize_with = "or_empty")]
    pub args: Row,
    /// The name that the rows of the call or the page go by.
    pub table: Option<String>,
    /// A JSONPath to the rows in the answer, or a CSS selector of the page's table or list.
    pub rows: Option<String>,
    /// The path of a web application's page.
    pub page: Option<String>,
    /// A CSS selector of labelled fields, which make one row.
    pub fields: Option<String>,
    /// A CSS selector of the control that leads to the next page.
    pub next: Option<String>,
    /// Words that the page shows when it has no rows.
    pub empty: Option<String>,
    /// The column whose link leads to a page with more of the row's `fields`.
    pub follow: Option<String>,
    /// The columns that identify a row.
    #[serde(default, deserialize_with = "one_or_more")]
    #[schemars(extend("type" = ["string", "array"]))]
    pub key: Vec<String>,
    /// The call or the page lists every row in every state, so a row that leaves it was deleted.
    #[serde(default)]
    pub complete: bool,
    /// Only these tables of a database.
    #[serde(default, deserialize_with = "one_or_more")]
    #[schemars(extend("type" = ["string", "array"]))]
    pub tables: Vec<String>,
    /// Only these schemas of a database.
    #[serde(default, deserialize_with = "one_or_more")]
    #[schemars(extend("type" = ["string", "array"]))]
    pub schemas: Vec<String>,
    /// Tables that are not read.
    #[serde(default, deserialize_with = "one_or_more")]
    #[schemars(extend("type" = ["string", "array"]))]
    pub except: Vec<String>,
    /// The proxy does not offer its call.
    #[serde(default)]
    pub judge_only: bool,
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

pub(crate) fn one_or_more<'de, D: Deserializer<'de>>(
    deserializer: D,
) -> Result<Vec<String>, D::Error> {
    Ok(match Value::deserialize(deserializer)? {
        Value::Array(names) => names.iter().map(text_of).collect(),
        Value::Null => Vec::new(),
        name => vec![text_of(&name)],
    })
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

pub(crate) fn agent_place(agent: &AgentSpec, index: usize, error: &ConfigError) -> Place {
    top("agents")
        .then(index)
        .then(agent.kind().0)
        .then(error.key)
}

impl Spec {
    pub fn parse(source: &Source) -> Result<Self> {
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
            agent.check().map_err(|error| {
                source.error(&agent_place(agent, index, &error), error.message.clone())
            })?;
        }
        Ok(spec)
    }
}
