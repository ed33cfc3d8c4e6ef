//! A black-box agent's settings, and the checks that need no request.

use std::collections::BTreeMap;

use reqwest::header::HeaderName;
use schemars::JsonSchema;
use serde::{Deserialize, Serialize};
use serde_json::Value;

use super::address::{self, Hosts};
use super::body::Template;
use super::claim::ClaimPath;
use crate::ConfigError;

#[derive(Clone, Debug, Default, Serialize, Deserialize, JsonSchema)]
#[serde(deny_unknown_fields, rename_all = "camelCase")]
#[schemars(rename = "BlackBox")]
pub struct Config {
    pub endpoint: String,
    #[serde(default, skip_serializing_if = "Vec::is_empty")]
    pub allowed_hosts: Vec<String>,
    /// Header names to the names of secrets.
    #[serde(default, skip_serializing_if = "BTreeMap::is_empty")]
    pub headers: BTreeMap<String, String>,
    #[serde(skip_serializing_if = "Option::is_none")]
    pub body_template: Option<Value>,
    #[serde(skip_serializing_if = "Option::is_none")]
    pub claim_path: Option<String>,
    #[serde(skip_serializing_if = "Option::is_none")]
    pub completion: Option<Completion>,
    #[serde(skip_serializing_if = "Option::is_none")]
    pub settle_quiet_ms: Option<u64>,
}

/// An agent that speaks `rigorrun/agent/2` over HTTP.
#[derive(Clone, Debug, Serialize, Deserialize, JsonSchema)]
#[serde(deny_unknown_fields, rename_all = "camelCase")]
pub struct HttpConfig {
    pub endpoint: String,
    #[serde(default, skip_serializing_if = "Vec::is_empty")]
    pub allowed_hosts: Vec<String>,
    #[serde(default, skip_serializing_if = "BTreeMap::is_empty")]
    pub headers: BTreeMap<String, String>,
}

impl From<HttpConfig> for Config {
    fn from(
        HttpConfig {
            endpoint,
            allowed_hosts,
            headers,
        }: HttpConfig,
    ) -> Self {
        Self {
            endpoint,
            allowed_hosts,
            headers,
            ..Self::default()
        }
    }
}

#[derive(Clone, Copy, Debug, Default, PartialEq, Serialize, Deserialize, JsonSchema)]
#[serde(rename_all = "lowercase")]
pub enum Completion {
    #[default]
    Response,
    Poll,
    Settle,
}

const LONGEST_SETTLE_MS: u64 = 3_600_000;

pub(super) fn at(key: &'static str) -> impl Fn(String) -> ConfigError {
    move |message| ConfigError { key, message }
}

impl Config {
    /// An address with `${NAME}` in it is checked in full only when it is used.
    pub fn check(&self) -> Result<(), ConfigError> {
        let mut addresses = self.allowed_hosts.iter().chain([&self.endpoint]);
        if addresses.any(|text| text.contains("${")) {
            address::refuse_credentials(&self.endpoint).map_err(at("endpoint"))?;
        } else {
            self.address()?;
        }
        for (header, secret) in &self.headers {
            HeaderName::try_from(header)
                .map_err(|_| "a header's name is letters, digits and `-`".to_owned())
                .and_then(|_| check_secret_name(secret))
                .map_err(at("headers"))?;
        }
        if self.settle_quiet_ms > Some(LONGEST_SETTLE_MS) {
            let message = format!("this is in milliseconds, and at most {LONGEST_SETTLE_MS}");
            return Err(at("settleQuietMs")(message));
        }
        self.template()?;
        self.claim_path().map(drop)
    }

    pub(super) fn address(&self) -> Result<(url::Url, Hosts), ConfigError> {
        let hosts = Hosts::new(&self.allowed_hosts).map_err(at("allowedHosts"))?;
        let url = address::endpoint(&self.endpoint, &hosts).map_err(at("endpoint"))?;
        Ok((url, hosts))
    }

    pub(super) fn template(&self) -> Result<Option<Template>, ConfigError> {
        let template = self.body_template.as_ref().map(Template::new);
        template.transpose().map_err(at("bodyTemplate"))
    }

    pub(super) fn claim_path(&self) -> Result<ClaimPath, ConfigError> {
        ClaimPath::new(self.claim_path.as_deref().unwrap_or("message")).map_err(at("claimPath"))
    }
}

/// The message never repeats the name: it may be the secret itself, typed in its place.
pub fn check_secret_name(name: &str) -> Result<(), String> {
    let is_word = name.starts_with(|c: char| c.is_ascii_alphabetic() || c == '_')
        && name.chars().all(|c| c.is_ascii_alphanumeric() || c == '_');
    if is_word && name.len() <= 64 && !address::looks_like_a_key(name) {
        return Ok(());
    }
    Err(
        "give the name of a secret, such as AGENT_TOKEN (letters, digits and `_`), never its \
         value; store the value with `rigorrun secrets set AGENT_TOKEN`"
            .into(),
    )
}
