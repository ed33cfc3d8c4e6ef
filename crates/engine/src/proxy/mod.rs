//! The MCP proxy. Each conversation gets an endpoint, at which we see the agent's calls.

mod credentials;
mod handler;
mod injection;
mod interceptor;
mod late;
mod relay;
mod standing;
mod transport;

use std::collections::HashMap;
use std::sync::{Arc, Mutex, MutexGuard, PoisonError};

use anyhow::{Result, anyhow};
pub(crate) use interceptor::CallLog;
use interceptor::Interceptor;
use late::LateCalls;
use rigorrun_io::listen::{self, Server};
use rigorrun_io::random;
use rigorrun_judge::case::Injection;
use rigorrun_systems::tools::{Access, Tools};
use rmcp::model::{CallToolResult, ContentBlock, Tool};
use serde_json::Value;
pub use standing::StandingProxy;
use tokio_util::sync::{CancellationToken, DropGuard};

/// The path for an agent that cannot be given a new address for each attempt.
const FIXED_PATH: &str = "/mcp";

/// The tools that a project offers to agents.
#[derive(Clone)]
pub struct OfferedTools {
    pub tools: Arc<dyn Tools>,
    /// The tools that only we may call: the reset, and the judge's reads.
    pub hidden: Vec<String>,
    /// The judge reads through the same connection.
    pub is_read_too: bool,
}

impl OfferedTools {
    pub fn listed(&self) -> Vec<Tool> {
        self.visible(self.tools.list())
    }

    fn visible(&self, all: Vec<Value>) -> Vec<Tool> {
        let all = all
            .into_iter()
            .filter_map(|tool| serde_json::from_value::<Tool>(tool).ok());
        all.filter(|tool| !self.hidden.iter().any(|hidden| *hidden == tool.name))
            .collect()
    }
}

#[derive(Clone)]
pub struct ProxySettings {
    pub fixed_port: Option<u16>,
    pub max_steps: usize,
    /// On a twin, the token that is used for an agent that sends no credentials.
    pub token: Option<String>,
    pub refuses_writes: bool,
}

pub(crate) struct Proxy {
    handler: Handler,
    server: Server,
    _closes_streams: DropGuard,
}

#[derive(Clone)]
struct Handler(Arc<Shared>);

struct Shared {
    offer: OfferedTools,
    /// The tools as they were when the run started.
    listed: Vec<Tool>,
    /// The tools that can only be called as an MCP task.
    task_tools: Vec<String>,
    settings: ProxySettings,
    /// By path.
    interceptors: Mutex<HashMap<String, Arc<Interceptor>>>,
    late_calls: Mutex<LateCalls>,
}

/// One conversation's address. Dropping it closes the address.
pub(crate) struct Endpoint {
    pub url: String,
    interceptor: Arc<Interceptor>,
    path: String,
    handler: Handler,
}

impl Endpoint {
    /// Waits for the running calls, and returns all the calls so far.
    pub async fn finished_calls(&self) -> CallLog {
        self.interceptor.end_turn().await
    }
}

impl Drop for Endpoint {
    fn drop(&mut self) {
        self.handler.interceptors().remove(&self.path);
        self.handler.late_calls().note_closed(&self.path);
        self.interceptor.abandon_questions();
    }
}

impl Proxy {
    pub async fn start(offer: &OfferedTools, settings: ProxySettings) -> Result<Self> {
        let port = settings.fixed_port.unwrap_or(0);
        let handler = Handler(Arc::new(Shared {
            offer: offer.clone(),
            listed: offer.listed(),
            task_tools: (offer.tools.list().iter())
                .filter(|tool| tool["execution"]["taskSupport"] == "required")
                .filter_map(|tool| tool["name"].as_str().map(String::from))
                .collect(),
            settings,
            interceptors: Mutex::default(),
            late_calls: Mutex::default(),
        }));
        let server_may_ask = offer.tools.upstream(&Access::default()).await?.is_some();
        let closed = CancellationToken::new();
        let router = transport::router(&handler, server_may_ask, closed.clone());
        let server = listen::serve(router, port).map_err(|_| {
            anyhow!(
                "the proxy cannot listen on port {port}: stop what does, or change `proxy.port`"
            )
        })?;
        Ok(Self {
            handler,
            server,
            _closes_streams: closed.drop_guard(),
        })
    }

    pub fn max_steps(&self) -> usize {
        self.handler.0.settings.max_steps
    }

    /// Why the run cannot pass, if a call came too late to be forwarded.
    pub fn refused_late_call(&self) -> Option<String> {
        let tool = self.handler.late_calls().first_tool.clone()?;
        let tool = match self.handler.0.listed.iter().any(|it| it.name == tool) {
            true => &tool,
            false => "a tool",
        };
        Some(format!(
            "the agent tried to call {tool} after its attempt was over, and the proxy refused it; a longer \
             --settle would wait for such a call"
        ))
    }

    /// `ids` are the unguessable values of this attempt.
    pub fn open(
        &self,
        tenant: Option<String>,
        world: Option<String>,
        inject: &[Injection],
        ids: &[String],
    ) -> Endpoint {
        let (
            handler,
            Shared {
                offer, settings, ..
            },
        ) = (self.handler.clone(), &*self.handler.0);
        handler.late_calls().note_opened(ids);
        let path = match handler.has_fixed_address() {
            true => FIXED_PATH.into(),
            false => format!("/{}{FIXED_PATH}", random::key(24)),
        };
        let access = Access {
            token: settings.token.clone(),
            tenant,
            world,
            conversation: random::hex(8),
            ..Access::default()
        };
        let interceptor = Arc::new(Interceptor::new(
            offer.tools.clone(),
            access,
            inject.to_vec(),
        ));
        handler
            .interceptors()
            .insert(path.clone(), interceptor.clone());
        let url = format!("http://127.0.0.1:{}{path}", self.server.port);
        Endpoint {
            url,
            interceptor,
            path,
            handler,
        }
    }
}

impl Handler {
    fn has_fixed_address(&self) -> bool {
        self.0.settings.fixed_port.is_some()
    }

    fn interceptors(&self) -> MutexGuard<'_, HashMap<String, Arc<Interceptor>>> {
        (self.0.interceptors.lock()).unwrap_or_else(PoisonError::into_inner)
    }

    fn late_calls(&self) -> MutexGuard<'_, LateCalls> {
        (self.0.late_calls.lock()).unwrap_or_else(PoisonError::into_inner)
    }

    fn interceptor_at(&self, path: &str) -> Option<Arc<Interceptor>> {
        self.interceptors().get(path.trim_end_matches('/')).cloned()
    }
}

fn tool_error(text: impl Into<String>) -> CallToolResult {
    CallToolResult::error(vec![ContentBlock::text(text)])
}
