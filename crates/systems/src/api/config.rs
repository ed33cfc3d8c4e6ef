//! What a project says about an MCP server or an HTTP API.

use std::collections::BTreeMap;
use std::num::NonZeroU32;
use std::path::PathBuf;
use std::sync::Arc;
use std::time::Duration;

use reqwest::header::HeaderMap;
use rigorrun_io::mcp::oauth::OAuth;
use rigorrun_io::tls::{Certificates, TlsConfig};
use rigorrun_judge::value::Row;
use schemars::JsonSchema;
use serde::{Deserialize, Serialize};

use super::OAuthConfig;
use crate::lists::names;
use crate::read::CallRead;

#[derive(Clone, Debug, Default, PartialEq, Deserialize, Serialize, JsonSchema)]
#[serde(rename_all = "camelCase", deny_unknown_fields)]
pub struct McpConfig {
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub url: Option<String>,
    #[serde(default, skip_serializing_if = "Vec::is_empty")]
    pub command: Vec<String>,
    /// The client capabilities announced to a `command`. By default, elicitation.
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub capabilities: Option<Vec<Capability>>,
    /// The name of a secret for each header.
    #[serde(default, skip_serializing_if = "BTreeMap::is_empty")]
    pub headers: BTreeMap<String, String>,
    /// How to get tokens for a `url`.
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub oauth: Option<OAuthConfig>,
    /// Values for any parameter of that name that a call leaves out.
    #[serde(default, skip_serializing_if = "Row::is_empty")]
    pub args: Row,
    /// Each tenant's own credentials, by its key. Each read is then made as each tenant.
    #[serde(default, skip_serializing_if = "BTreeMap::is_empty")]
    pub tenants: BTreeMap<String, TenantConfig>,
    /// The most calls that rigorrun itself makes, such as `60/min`.
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub rate: Option<String>,
    /// Addresses on a private network that may be called over plain http, such as `http://api:8000`.
    #[serde(default, skip_serializing_if = "Vec::is_empty")]
    pub allowed_hosts: Vec<String>,
    #[serde(default, skip_serializing_if = "TlsConfig::is_empty")]
    pub tls: TlsConfig,
}

#[derive(Clone, Copy, Debug, PartialEq, Deserialize, Serialize, JsonSchema)]
#[serde(rename_all = "lowercase")]
pub enum Capability {
    Elicitation,
    Sampling,
    Roots,
}

#[derive(Clone, Debug, Default, PartialEq, Deserialize, Serialize, JsonSchema)]
#[serde(rename_all = "camelCase", deny_unknown_fields)]
pub struct OpenApiConfig {
    /// A file, or an address that is fetched for each run.
    pub document: PathBuf,
    pub base_url: String,
    /// The address to call for each server that a path or an operation has of its own.
    #[serde(default, skip_serializing_if = "BTreeMap::is_empty")]
    pub servers: BTreeMap<String, String>,
    /// The name of a secret for each header.
    #[serde(default, skip_serializing_if = "BTreeMap::is_empty")]
    pub headers: BTreeMap<String, String>,
    /// Values for any parameter of that name that a call leaves out.
    #[serde(default, skip_serializing_if = "Row::is_empty")]
    pub args: Row,
    /// Each tenant's own credentials, by its key. Each read is then made as each tenant.
    #[serde(default, skip_serializing_if = "BTreeMap::is_empty")]
    pub tenants: BTreeMap<String, TenantConfig>,
    /// The most calls that rigorrun itself makes, such as `60/min`.
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub rate: Option<String>,
    /// Addresses on a private network that may be called over plain http, such as `http://api:8000`.
    #[serde(default, skip_serializing_if = "Vec::is_empty")]
    pub allowed_hosts: Vec<String>,
    #[serde(default, skip_serializing_if = "TlsConfig::is_empty")]
    pub tls: TlsConfig,
}

#[derive(Clone, Debug, Default, PartialEq, Deserialize, Serialize, JsonSchema)]
#[serde(deny_unknown_fields)]
pub struct TenantConfig {
    /// The name of a secret for each header. They are sent over the connection's own.
    pub headers: BTreeMap<String, String>,
    /// As the connection's `args`, for this tenant.
    #[serde(default, skip_serializing_if = "Row::is_empty")]
    pub args: Row,
}

/// What `init` is told about calling an MCP server or an HTTP API.
#[derive(Clone, Default)]
pub struct CallSettings {
    pub headers: BTreeMap<String, String>,
    pub args: Row,
    pub tenants: BTreeMap<String, TenantConfig>,
    pub rate: Option<String>,
    pub allowed_hosts: Vec<String>,
    pub tls: TlsConfig,
}

impl CallSettings {
    /// Adds `NAME=VALUE`, or `TENANT:NAME=VALUE` for one of `tenants`.
    pub fn add_arg(&mut self, written: &str) -> Result<(), &'static str> {
        let parts = written
            .split_once('=')
            .filter(|(name, _)| !name.trim().is_empty());
        let (name, text) =
            parts.ok_or("an argument is NAME=VALUE, or TENANT:NAME=VALUE, as in account_id=1")?;
        let of_tenant = (name.rsplit_once(':'))
            .and_then(|(tenant, name)| Some((self.tenants.get_mut(tenant.trim())?, name)));
        let (args, name) =
            of_tenant.map_or((&mut self.args, name), |(it, name)| (&mut it.args, name));
        let number = text.parse::<i64>().ok().filter(|it| it.to_string() == text);
        args.insert(
            name.trim().into(),
            number.map_or_else(|| text.into(), Into::into),
        );
        Ok(())
    }
}

/// The time between two calls at a rate such as `60/min`.
pub(super) fn interval(rate: &str) -> Result<Duration, String> {
    let seconds = rate.split_once('/').and_then(|(count, unit)| {
        let period = match unit.trim() {
            "s" => 1.0,
            "min" => 60.0,
            "h" => 3600.0,
            _ => return None,
        };
        Some(period / f64::from(count.trim().parse::<NonZeroU32>().ok()?.get()))
    });
    let why = "a rate is a number of calls and a time, such as 5/s, 60/min or 1000/h";
    seconds.map(Duration::from_secs_f64).ok_or(why.into())
}

#[derive(Clone, Debug, Default)]
pub struct Context {
    /// Where relative paths and commands start.
    pub folder: PathBuf,
    /// The configuration's headers, with the secrets' values.
    pub headers: HeaderMap,
    /// An MCP server's tokens.
    pub oauth: Option<Arc<OAuth>>,
    pub args: Row,
    /// Each tenant's key, headers and arguments.
    pub tenants: Vec<(String, HeaderMap, Row)>,
    /// The least time between two calls of our own.
    pub interval: Duration,
    pub certificates: Certificates,
}

impl CallRead {
    /// The table that it fills: `notes` for `list_notes`, unless one is given.
    pub fn table_name(&self) -> String {
        (self.table.clone()).unwrap_or_else(|| names::subject(&self.call))
    }
}
