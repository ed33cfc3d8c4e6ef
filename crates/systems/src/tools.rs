//! A system as tools, for the proxy to offer.

use std::sync::Arc;

use async_trait::async_trait;
use reqwest::header::HeaderMap;
use rigorrun_judge::suggest;
use rigorrun_judge::value::Row;
use serde_json::{Value, json};

use crate::SystemError;
use crate::upstream::Upstream;

/// The key in a result's `_meta` that says how we kept the call from doing all that it might have.
pub const HINDRANCE: &str = "rigorrun/hindrance";

#[async_trait]
pub trait Tools: Send + Sync {
    /// As MCP lists them.
    fn list(&self) -> Vec<Value>;

    /// The listed name of what a read or a reset calls `call`.
    fn name_of(&self, call: &str) -> String {
        call.into()
    }

    /// The reverse of `name_of`.
    fn call_of(&self, tool: &str) -> String {
        tool.into()
    }

    /// Rejects a name that is not listed, without calling anything.
    fn check_name(&self, name: &str) -> Result<(), SystemError> {
        let tools = self.list();
        let names = || tools.iter().filter_map(|tool| tool["name"].as_str());
        if names().any(|known| known == name) {
            return Ok(());
        }
        let instead = suggest::instead(name, names());
        Err(SystemError::Refused(format!(
            "there is no tool `{name}`; {instead}"
        )))
    }

    /// Forwards a call once, and returns its MCP result. `Refused` is the system's own error.
    async fn call(&self, name: &str, args: &Row, access: &Access) -> Result<Value, SystemError>;

    /// Where the tools are an MCP server's: the session for an agent with this access.
    async fn upstream(&self, _access: &Access) -> Result<Option<Arc<dyn Upstream>>, SystemError> {
        Ok(None)
    }

    /// No more calls of this conversation will come.
    fn end(&self, _access: &Access) {}
}

/// On whose behalf a call is made.
#[derive(Clone, Default)]
pub struct Access {
    /// The agent's own credentials. Where there are any, they are sent in place of ours.
    pub credentials: HeaderMap,
    /// What the agent's MCP client says that it can answer: elicitation, sampling, roots.
    pub capabilities: Row,
    /// On a twin: the token to use if the agent sends none.
    pub token: Option<String>,
    /// The principal's, from which a twin's token is chosen where none is named.
    pub tenant: Option<String>,
    /// See `AttemptScope::world`.
    pub world: Option<String>,
    /// Tells one conversation's calls from another's.
    pub conversation: String,
}

/// JSON as a tool's result: as text for every client, and structured where it is an object.
pub fn result_of(body: &Value) -> Value {
    let text = rigorrun_judge::value::text_of(body);
    let mut result = json!({ "content": [{ "type": "text", "text": text }], "isError": false });
    if body.is_object() {
        result["structuredContent"] = body.clone();
    }
    result
}
