//! The requests and notifications that an MCP server sends. They go to the agent whose request is
//! in progress.

use std::collections::BTreeMap;
use std::sync::{Arc, Mutex, MutexGuard, PoisonError};

use rigorrun_judge::value::Row;
use rmcp::model::{
    ClientConfig, ClientResult, CustomResult, ErrorCode, Implementation, ServerNotification,
    ServerRequest,
};
use rmcp::service::{NotificationContext, RequestContext};
use rmcp::{ErrorData, RoleClient, Service};
use serde_json::{Value, json};

use crate::upstream::Downstream;

#[derive(Clone)]
pub(super) struct Inbox {
    /// What the server is told that its client can answer.
    capabilities: Row,
    state: Arc<Mutex<State>>,
}

#[derive(Default)]
struct State {
    /// The requests under way, oldest first, each with its progress token.
    subscribers: BTreeMap<u64, (Downstream, Value)>,
    requests_sent: u64,
    tool_list_changes: u64,
    has_unanswered_roots_request: bool,
}

/// Routes the server's messages to an agent until it is dropped.
pub(super) struct Subscription<'a> {
    inbox: &'a Inbox,
    key: u64,
}

impl Subscription<'_> {
    pub fn set_progress_token(&self, progress_token: Value) {
        if let Some((_, token)) = self.inbox.state().subscribers.get_mut(&self.key) {
            *token = progress_token;
        }
    }
}

impl Drop for Subscription<'_> {
    fn drop(&mut self) {
        self.inbox.state().subscribers.remove(&self.key);
    }
}

impl Inbox {
    pub fn new(capabilities: Row) -> Self {
        let state = Arc::default();
        Self {
            capabilities,
            state,
        }
    }

    fn state(&self) -> MutexGuard<'_, State> {
        self.state.lock().unwrap_or_else(PoisonError::into_inner)
    }

    pub fn subscribe(&self, agent: &Downstream) -> Subscription<'_> {
        let mut state = self.state();
        state.requests_sent += 1;
        let key = state.requests_sent;
        state.subscribers.insert(key, (agent.clone(), Value::Null));
        Subscription { inbox: self, key }
    }

    pub fn tool_list_changes(&self) -> u64 {
        self.state().tool_list_changes
    }

    pub fn mismatch(&self, agents: &Row) -> Option<String> {
        if let Some(name) = agents
            .keys()
            .find(|it| !self.capabilities.contains_key(*it))
        {
            return Some(format!(
                "the agent offers {name}, and the server was not told so: add it to the \
                 connection's `capabilities`"
            ));
        }
        (agents.contains_key("roots") && self.state().has_unanswered_roots_request)
            .then(|| "the server asked for roots while no call was under way".into())
    }

    /// A server's request does not say which of our requests it is about, so the latest one is
    /// assumed.
    fn latest_subscriber(&self, method: &Value) -> Option<Downstream> {
        let mut state = self.state();
        let latest = state.subscribers.values().next_back();
        let latest = latest.map(|(agent, _)| agent.clone());
        state.has_unanswered_roots_request |= latest.is_none() && method == "roots/list";
        latest
    }
}

impl Service<RoleClient> for Inbox {
    async fn handle_request(
        &self,
        request: ServerRequest,
        context: RequestContext<RoleClient>,
    ) -> Result<ClientResult, ErrorData> {
        let request = json!(request);
        if request["method"] == "ping" {
            return Ok(ClientResult::empty(()));
        }
        let refusal = |why: &'static str| ErrorData::new(ErrorCode::METHOD_NOT_FOUND, why, None);
        let Some(agent) = self.latest_subscriber(&request["method"]) else {
            return Err(refusal(
                "rigorrun cannot answer this in a call of its own; with `capabilities: []` on the \
                 connection, the server may not ask",
            ));
        };
        let answer = context.ct.run_until_cancelled(agent.ask(request)).await;
        let answer = answer.flatten();
        let answer = answer.ok_or(refusal("The client did not answer."))??;
        Ok(ClientResult::CustomResult(CustomResult(answer)))
    }

    async fn handle_notification(
        &self,
        notification: ServerNotification,
        _context: NotificationContext<RoleClient>,
    ) -> Result<(), ErrorData> {
        let (notification, mut state) = (json!(notification), self.state());
        let mut subscribers = state.subscribers.values();
        let subscriber = match notification["method"].as_str().unwrap_or_default() {
            "notifications/tools/list_changed" => {
                state.tool_list_changes += 1;
                return Ok(());
            }
            "notifications/progress" => {
                subscribers.find(|(_, token)| *token == notification["params"]["progressToken"])
            }
            "notifications/elicitation/complete" => subscribers.next_back(),
            _ => None,
        };
        if let Some((agent, _)) = subscriber {
            agent.notify(notification);
        }
        Ok(())
    }

    fn get_info(&self) -> ClientConfig {
        let mut client = ClientConfig::default();
        client.client_info = Implementation::new("rigorrun", env!("CARGO_PKG_VERSION"));
        client.capabilities = serde_json::from_value(json!(self.capabilities)).unwrap_or_default();
        client
    }
}
