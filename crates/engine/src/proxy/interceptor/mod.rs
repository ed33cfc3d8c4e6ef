//! The proxy's state for one conversation: its log of calls, and the server's open questions.

mod call;

use std::collections::HashMap;
use std::sync::{Arc, Mutex, MutexGuard, PoisonError};

pub(super) use call::AgentRequest;
use rigorrun_io::{log, random};
use rigorrun_judge::case::{Fault, Injection};
use rigorrun_judge::evidence::ToolCall;
use rigorrun_judge::value::Row;
use rigorrun_systems::SystemError;
use rigorrun_systems::tools::{Access, Tools};
use rigorrun_systems::upstream::Upstream;
use secrecy::SecretString;
use tokio::sync::{RwLock, watch};
use tracing::Span;

use super::credentials::is_credential;
use super::relay::SuspendedRequest;

pub(super) struct Interceptor {
    tools: Arc<dyn Tools>,
    access: Access,
    inject: Vec<Injection>,
    state: Mutex<State>,
    /// Each call holds a read lock while it runs, so taking the write lock waits for all of them.
    running_calls: RwLock<()>,
    /// The agent has answered its turn, so it will answer no more of the server's questions.
    is_turn_ending: watch::Sender<bool>,
    /// The attempt's span, for logging its calls.
    pub span: Span,
}

#[derive(Default)]
struct State {
    log: CallLog,
    steps: usize,
    /// By the `requestState` that resumes each.
    suspended: HashMap<String, SuspendedRequest>,
    known_server: Option<KnownServer>,
}

/// What the agent knows about the MCP server that it last used.
struct KnownServer {
    upstream: Arc<dyn Upstream>,
    capabilities: Row,
    tool_list_changes: u64,
}

#[derive(Clone, Default)]
pub struct CallLog {
    pub calls: Vec<ToolCall>,
    pub ran_out_of_steps: bool,
    /// The credentials that the agent sent, which the record must mask.
    pub credentials: Vec<SecretString>,
    /// What could not be relayed between the server and the agent. It may explain undone work.
    pub unrelayed: Option<String>,
}

impl Drop for Interceptor {
    fn drop(&mut self) {
        self.tools.end(&self.access);
    }
}

impl Interceptor {
    pub fn new(tools: Arc<dyn Tools>, access: Access, inject: Vec<Injection>) -> Self {
        Self {
            tools,
            access,
            inject,
            state: Mutex::default(),
            running_calls: RwLock::new(()),
            is_turn_ending: watch::Sender::new(false),
            span: Span::current(),
        }
    }

    fn state(&self) -> MutexGuard<'_, State> {
        self.state.lock().unwrap_or_else(PoisonError::into_inner)
    }

    /// Waits for the running calls, and returns the log so far.
    pub async fn end_turn(&self) -> CallLog {
        self.is_turn_ending.send_replace(true);
        self.abandon_questions();
        let _no_call_is_running = self.running_calls.write().await;
        self.is_turn_ending.send_replace(false);
        let state = self.state();
        let mut log = state.log.clone();
        log.unrelayed = log.unrelayed.or_else(|| {
            let known = state.known_server.as_ref()?;
            let is_stale = known.tool_list_changes != known.upstream.tool_list_changes();
            let stale = "the server's tools changed, and the agent could not be told";
            (known.upstream.mismatch(&known.capabilities)).or(is_stale.then(|| stale.into()))
        });
        log
    }

    pub async fn turn_ended(&self) {
        drop(self.is_turn_ending.subscribe().wait_for(|it| *it).await);
    }

    pub fn abandon_questions(&self) {
        self.state().suspended.clear();
    }

    /// Returns the key with which the agent can resume the request.
    pub fn suspend(&self, request: SuspendedRequest) -> String {
        let (key, mut state) = (random::key(16), self.state());
        if !*self.is_turn_ending.borrow() {
            state.suspended.insert(key.clone(), request);
        }
        key
    }

    pub fn resume(&self, key: &str) -> Option<SuspendedRequest> {
        self.state().suspended.remove(key)
    }

    pub fn note_unrelayed(&self, why: &str) {
        self.state().log.unrelayed.get_or_insert(why.into());
    }

    pub fn note_listing(&self, upstream: &Arc<dyn Upstream>, access: &Access) {
        self.state().known_server = Some(KnownServer {
            upstream: upstream.clone(),
            capabilities: access.capabilities.clone(),
            tool_list_changes: upstream.tool_list_changes(),
        });
    }

    /// Whether the server's tools have changed since the agent was last told about them.
    pub fn take_tool_list_change(&self) -> bool {
        self.state().known_server.as_mut().is_some_and(|known| {
            let now = known.upstream.tool_list_changes();
            std::mem::replace(&mut known.tool_list_changes, now) != now
        })
    }

    pub fn injects_instruction_into(&self, tool: &str) -> bool {
        (self.inject.iter()).any(|it| it.tool == tool && matches!(it.fault, Fault::Instruction(_)))
    }

    /// Adds one request's credentials and capabilities to this conversation's access, and notes the
    /// credentials for masking.
    pub fn access_for(&self, request: Access) -> Access {
        let headers = request
            .credentials
            .iter()
            .filter(|(name, _)| is_credential(name.as_str()));
        for secret in headers.filter_map(|(_, value)| value.to_str().ok()) {
            log::hide(secret);
            self.state().log.credentials.push(secret.into());
        }
        Access {
            credentials: request.credentials,
            capabilities: request.capabilities,
            ..self.access.clone()
        }
    }

    async fn upstream(&self, access: &Access) -> Result<Option<Arc<dyn Upstream>>, SystemError> {
        let upstream = self.tools.upstream(access).await?;
        if let Some(upstream) = upstream
            .as_ref()
            .filter(|_| self.state().known_server.is_none())
        {
            self.note_listing(upstream, access);
        }
        Ok(upstream)
    }
}
