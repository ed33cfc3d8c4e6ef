//! An agent as `project.yaml` has it.

use rigorrun_agents::black_box::{self, HttpConfig, without_query};
use rigorrun_agents::{ConfigError, model};
use rigorrun_io::random;
use schemars::JsonSchema;
use serde::{Deserialize, Serialize};

use crate::slug::slug;

#[derive(Clone, Serialize)]
pub struct AgentSpec {
    pub name: String,
    #[serde(flatten)]
    pub kind: AgentKind,
    #[serde(skip_serializing_if = "Option::is_none")]
    pub token: Option<String>,
    #[serde(skip_serializing_if = "Option::is_none")]
    pub proxy: Option<ProxySpec>,
}

/// How an agent is given its tasks.
#[derive(Clone, Serialize)]
#[serde(rename_all = "camelCase")]
pub enum AgentKind {
    BlackBox(Box<black_box::Config>),
    Http(HttpConfig),
    Command(Vec<String>),
    Driven(DrivenSpec),
    Model(model::Config),
}

// The file's form. `#[serde(flatten)]` could not refuse an unknown key, or give an error's line.
#[derive(Clone, Deserialize, JsonSchema)]
#[serde(deny_unknown_fields, rename_all = "camelCase")]
#[schemars(rename = "AgentSpec")]
pub(crate) struct AgentFields {
    pub(super) name: String,
    black_box: Option<Box<black_box::Config>>,
    http: Option<HttpConfig>,
    command: Option<Vec<String>>,
    driven: Option<DrivenSpec>,
    model: Option<model::Config>,
    /// On a twin that has tokens: the access that the proxy gives the agent.
    token: Option<String>,
    /// In place of the project's.
    proxy: Option<ProxySpec>,
}

#[derive(Clone, Serialize, Deserialize, JsonSchema)]
#[serde(deny_unknown_fields)]
pub struct DrivenSpec {
    pub id: String,
}

#[derive(Clone, Copy, Default, Serialize, Deserialize, JsonSchema)]
#[serde(deny_unknown_fields, rename_all = "camelCase")]
pub struct ProxySpec {
    #[serde(skip_serializing_if = "Option::is_none")]
    pub port: Option<u16>,
    #[serde(skip_serializing_if = "Option::is_none")]
    pub max_steps: Option<usize>,
}

impl AgentFields {
    /// An error comes with the key of the kind that it is under, which is empty if there is none.
    pub(super) fn resolve(self) -> Result<AgentSpec, (&'static str, ConfigError)> {
        let kinds = [
            self.black_box.map(AgentKind::BlackBox),
            self.http.map(AgentKind::Http),
            self.command
                .filter(|it| !it.is_empty())
                .map(AgentKind::Command),
            self.driven.map(AgentKind::Driven),
            self.model.map(AgentKind::Model),
        ];
        let mut kinds = kinds.into_iter().flatten();
        match (kinds.next(), kinds.next()) {
            (Some(kind), None) => {
                kind.check().map_err(|error| (kind.key(), error))?;
                Ok(AgentSpec {
                    name: self.name,
                    kind,
                    token: self.token,
                    proxy: self.proxy,
                })
            }
            (first, _) => Err((
                first.map_or("", |it| it.key()),
                invalid("an agent needs exactly one of: blackBox, http, command, driven, model"),
            )),
        }
    }
}

impl AgentKind {
    /// A driven agent with a new id.
    pub fn new_driven() -> Self {
        let id = format!("agent_{}", random::hex(8));
        Self::Driven(DrivenSpec { id })
    }

    /// Its key in `project.yaml`.
    pub fn key(&self) -> &'static str {
        match self {
            Self::BlackBox(_) => "blackBox",
            Self::Http(_) => "http",
            Self::Command(_) => "command",
            Self::Driven(_) => "driven",
            Self::Model(_) => "model",
        }
    }

    /// Its URL without the query, its program, its id or its model's name.
    pub fn address(&self) -> &str {
        match self {
            Self::BlackBox(config) => without_query(&config.endpoint),
            Self::Http(config) => without_query(&config.endpoint),
            Self::Command(words) => words.first().map_or("", String::as_str),
            Self::Driven(driven) => &driven.id,
            Self::Model(config) => &config.name,
        }
    }

    pub fn is_driven(&self) -> bool {
        matches!(self, Self::Driven(_))
    }

    pub fn is_black_box(&self) -> bool {
        matches!(self, Self::BlackBox(_))
    }

    /// `http://127.0.0.1:8000/chat` is `127.0.0.1-8000-chat`.
    pub fn default_name(&self) -> String {
        if self.is_driven() {
            return "driven".into();
        }
        let address = self.address();
        slug(address.split_once("://").map_or(address, |(_, rest)| rest))
    }

    pub fn check(&self) -> Result<(), ConfigError> {
        match self {
            Self::BlackBox(config) => config.check(),
            Self::Http(config) => black_box::Config::from(config.clone()).check(),
            Self::Command(words) if words.is_empty() => Err(invalid("give the program to run")),
            Self::Driven(DrivenSpec { id }) if *id != slug(id) || id.contains('.') => {
                Err(invalid("this is not an id that `agent add --driven` made"))
            }
            Self::Command(_) | Self::Driven(_) | Self::Model(_) => Ok(()),
        }
    }
}

fn invalid(message: &str) -> ConfigError {
    ConfigError::new("", message)
}
