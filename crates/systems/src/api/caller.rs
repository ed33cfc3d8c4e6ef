//! What MCP and OpenAPI have in common: named calls that answer JSON.

use std::sync::Arc;
use std::time::Duration;

use async_trait::async_trait;
use reqwest::header::HeaderMap;
use rigorrun_io::redact::KnownSecrets;
use rigorrun_judge::value::Row;
use serde_json::Value;
use url::Url;

use super::columns::Declared;
use super::retry::Purpose;
use crate::SystemError;
use crate::lists::names::normalize;
use crate::tools::Access;
use crate::upstream::Upstream;

pub(super) const CALL_TIME: Duration = Duration::from_secs(60);

#[async_trait]
pub(super) trait Caller: Send + Sync {
    fn name(&self) -> String;

    fn operations(&self) -> &[Operation];

    fn secrets(&self) -> &KnownSecrets;

    /// The HTTP status with which our last call was refused, if it was.
    fn last_status(&self) -> Option<u16>;

    /// A call of our own, which waits for a busy server. With `page`, it goes to that address.
    async fn call(
        &self,
        name: &str,
        args: &Row,
        page: Option<&Url>,
        purpose: Purpose,
    ) -> Result<Answer, SystemError>;

    /// An agent's call, with its own credentials if it has any, and the whole MCP result.
    async fn relay(
        &self,
        name: &str,
        args: &Row,
        credentials: &HeaderMap,
    ) -> Result<Value, SystemError>;

    /// Like a `call` that reads, but `None` if what it asks for does not exist.
    async fn look_up(&self, name: &str, args: &Row) -> Result<Option<Answer>, SystemError>;

    /// As `Tools::upstream`.
    async fn upstream(&self, _access: &Access) -> Result<Option<Arc<dyn Upstream>>, SystemError> {
        Ok(None)
    }

    fn operation(&self, name: &str) -> Result<&Operation, SystemError> {
        let all = self.operations();
        let unknown = || {
            let mut names: Vec<&str> = all.iter().map(|known| known.name.as_str()).collect();
            names.sort_by_cached_key(|known| strsim::levenshtein(known, name));
            names.truncate(5);
            let (system, nearest) = (self.name(), names.join(", "));
            SystemError::Refused(format!("{system} has no call `{name}`; nearest: {nearest}"))
        };
        (all.iter().find(|known| known.name == name)).ok_or_else(unknown)
    }
}

pub(super) struct Operation {
    pub name: String,
    /// Other words for what it does, such as its path.
    pub label: String,
    pub effect: Effect,
    pub parameters: Vec<Parameter>,
    pub columns: Declared,
    /// By the schema of its answer.
    pub answers_credential: bool,
    /// As an MCP tool.
    pub listing: Value,
}

/// What a system declares of a call.
#[derive(Clone, Copy, PartialEq)]
pub(super) enum Effect {
    Reads,
    Undeclared,
    Writes,
}

pub(super) struct Parameter {
    pub name: String,
    pub required: bool,
    pub default: Option<Value>,
    pub schema: Value,
}

impl Operation {
    /// The first of these plain names that it takes.
    pub fn parameter(&self, names: &str) -> Option<&Parameter> {
        let named = |name| (self.parameters.iter()).find(|known| normalize(&known.name) == name);
        names.split(' ').find_map(named)
    }
}

#[derive(Default)]
pub(super) struct Answer {
    /// Text that is not JSON is a string.
    pub body: Value,
    /// How many pieces of content it came in. Some servers send a piece for each item of a list.
    pub pieces: usize,
    pub bytes: usize,
    pub headers: HeaderMap,
    /// Where it came from, if addresses mean anything to the caller.
    pub url: Option<Url>,
}

pub(super) fn json_or_text(text: &str) -> Value {
    let json = serde_json::from_str(text.trim_start_matches('\u{feff}'));
    json.unwrap_or_else(|_| text.into())
}

/// The credentials that we send to a system, which its answers may repeat.
pub(super) fn sent_secrets(headers: &HeaderMap, url: &Url) -> KnownSecrets {
    let mut secrets = KnownSecrets::default();
    for value in headers.values() {
        secrets.add(String::from_utf8_lossy(value.as_bytes()).trim());
    }
    secrets.add(url.query().unwrap_or_default());
    secrets
}

pub(super) fn address(text: &str) -> Result<Url, SystemError> {
    let url = Url::parse(text).ok();
    url.filter(|url| matches!(url.scheme(), "http" | "https"))
        .ok_or_else(|| SystemError::Refused("an address starts with http:// or https://".into()))
}

pub(super) fn too_slow(what: &str) -> SystemError {
    let seconds = CALL_TIME.as_secs();
    SystemError::Unreachable(format!("{what} did not answer within {seconds} s"))
}
