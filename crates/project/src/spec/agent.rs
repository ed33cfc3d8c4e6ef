//! An agent as `project.yaml` has it.

use rigorrun_agents::black_box::{
    HttpConfig, without_query, {self},
};
use rigorrun_agents::{ConfigError, model};
use schemars::JsonSchema;
use serde::{Deserialize, Serialize};

use crate::slug::slug;

#[derive(Clone, Default, Serialize, Deserialize, JsonSchema)]
#[serde(deny_unknown_fields, rename_all = "camelCase")]
pub struct AgentSpec {
    pub name: String,
    #[serde(skip_serializing_if = "Option::is_none")]
    pub black_box: Option<black_box::Config>,
    #[serde(skip_serializing_if = "Option::is_none")]
    pub http: Option<HttpConfig>,
    #[serde(skip_serializing_if = "Option::is_none")]
    pub command: Option<Vec<String>>,
    #[serde(skip_serializing_if = "Option::is_none")]
    pub driven: Option<DrivenSpec>,
    #[serde(skip_serializing_if = "Option::is_none")]
    pub model: Option<model::Config>,
    /// On the helpdesk twin: the access that the proxy gives it.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub token: Option<String>,
    /// In place of the project's.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub proxy: Option<ProxySpec>,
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

impl AgentSpec {
    /// Each kind that is set: its key, and what identifies the agent there.
    fn kinds(&self) -> Vec<(&'static str, &str)> {
        let kinds = [
            (
                "blackBox",
                self.black_box
                    .as_ref()
                    .map(|it| without_query(&it.endpoint)),
            ),
            (
                "http",
                self.http.as_ref().map(|it| without_query(&it.endpoint)),
            ),
            (
                "command",
                self.command
                    .as_ref()
                    .and_then(|words| words.first())
                    .map(String::as_str),
            ),
            ("driven", self.driven.as_ref().map(|it| it.id.as_str())),
            ("model", self.model.as_ref().map(|it| it.name.as_str())),
        ];
        kinds
            .into_iter()
            .filter_map(|(key, what)| Some((key, what?)))
            .collect()
    }

    pub fn kind(&self) -> (&'static str, &str) {
        self.kinds().first().copied().unwrap_or_default()
    }

    /// `http://127.0.0.1:8000/chat` is `127.0.0.1-8000-chat`.
    pub fn default_name(&self) -> String {
        match self.kind() {
            ("driven", _) => "driven".into(),
            (_, what) => slug(what.split_once("://").map_or(what, |(_, rest)| rest)),
        }
    }

    pub fn check(&self) -> Result<(), ConfigError> {
        let wrong = |message: &str| Err(ConfigError::new("", message));
        if self.kinds().len() != 1 {
            return wrong("an agent needs exactly one of: blackBox, http, command, driven, model");
        }
        if self
            .driven
            .as_ref()
            .is_some_and(|it| it.id != slug(&it.id) || it.id.contains('.'))
        {
            return wrong("this is not an id that `agent add --driven` made");
        }
        let http = self.http.clone().map(black_box::Config::from);
        self.black_box
            .iter()
            .chain(&http)
            .try_for_each(black_box::Config::check)
    }
}
