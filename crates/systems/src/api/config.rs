//! What a project says about an MCP server or an HTTP API.

use std::collections::BTreeMap;
use std::path::PathBuf;

use reqwest::header::HeaderMap;
use schemars::JsonSchema;
use serde::{Deserialize, Serialize};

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
}

#[derive(Clone, Debug, Default)]
pub struct Context {
    /// Where relative paths and commands start.
    pub folder: PathBuf,
    /// The configuration's headers, with the secrets' values.
    pub headers: HeaderMap,
}

impl CallRead {
    /// The table that it fills: `notes` for `list_notes`, unless one is given.
    pub fn table_name(&self) -> String {
        (self.table.clone()).unwrap_or_else(|| names::subject(&self.call))
    }
}
