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

use anyhow::{Result, anyhow, ensure};
pub(crate) use interceptor::CallLog;
use interceptor::Interceptor;
use late::LateCalls;
use rigorrun_io::listen::{Listen, ListenError, Server};
use rigorrun_io::random;
use rigorrun_io::redact::hide_everywhere;
use rigorrun_judge::case::Injection;
use rigorrun_project::secrets;
use rigorrun_systems::tools::{Access, Tools};
use rmcp::model::{CallToolResult, ContentBlock, Tool};
use secrecy::ExposeSecret;
use serde_json::Value;
pub use standing::StandingProxy;
use tokio_util::sync::{CancellationToken, DropGuard};

const PATH: &str = "/mcp";

/// The secret that guards a fixed port which other machines can reach.
const KEY_NAME: &str = "PROXY_KEY";
const MIN_KEY_LENGTH: usize = 24;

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
    /// The agent is a part of rigorrun, so the proxy stays on loopback.
    pub is_for_this_process: bool,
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
    /// For an agent that cannot be given a new address for each attempt.
    fixed_path: Option<String>,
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
    pub async fn start(
        offer: &OfferedTools,
        settings: ProxySettings,
        listen: Listen,
    ) -> Result<Self> {
        let listen = match settings.is_for_this_process {
            true => Listen::default(),
            false => listen,
        };
        let port = settings.fixed_port.unwrap_or(0);
        let handler = Handler(Arc::new(Shared {
            offer: offer.clone(),
            listed: offer.listed(),
            task_tools: (offer.tools.list().iter())
                .filter(|tool| tool["execution"]["taskSupport"] == "required")
                .filter_map(|tool| tool["name"].as_str().map(String::from))
                .collect(),
            fixed_path: settings
                .fixed_port
                .map(|_| fixed_path(&listen))
                .transpose()?,
            settings,
            interceptors: Mutex::default(),
            late_calls: Mutex::default(),
        }));
        let server_may_ask = offer.tools.upstream(&Access::default()).await?.is_some();
        let closed = CancellationToken::new();
        let router = transport::router(&handler, server_may_ask, closed.clone());
        let server = listen.serve(router, port).map_err(|error| match error {
            ListenError::NotOurs(_) => error.into(),
            _ => anyhow!(
                "the proxy cannot listen on port {port}: stop what does, or change `proxy.port`"
            ),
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

    /// Whether it has refused a request for its host name.
    pub fn has_refused(&self) -> bool {
        self.server.has_refused()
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
        let path = match handler.fixed_path() {
            Some(path) => path.into(),
            None => format!("/{}{PATH}", random::key(24)),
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
        let url = self.server.origin() + &path;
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
        self.fixed_path().is_some()
    }

    fn fixed_path(&self) -> Option<&str> {
        self.0.fixed_path.as_deref()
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

/// Whoever can call the proxy can use the project's credentials, so off loopback its path is a key.
fn fixed_path(listen: &Listen) -> Result<String> {
    if !listen.is_exposed() {
        return Ok(PATH.into());
    }
    let needed = format!(
        "off loopback, a fixed `proxy.port` needs the secret {KEY_NAME}, of {MIN_KEY_LENGTH} or more \
         letters and digits, and the agent then calls /KEY{PATH}"
    );
    let key = secrets::get(KEY_NAME).map_err(|error| anyhow!("{needed}; {error:#}"))?;
    let key = key.expose_secret();
    let is_plain = key
        .chars()
        .all(|it| it.is_ascii_alphanumeric() || "-_".contains(it));
    ensure!(
        is_plain && key.len() >= MIN_KEY_LENGTH,
        "{needed}; store such a one with `rigorrun secrets set {KEY_NAME}`"
    );
    hide_everywhere(key);
    Ok(format!("/{key}{PATH}"))
}

fn tool_error(text: impl Into<String>) -> CallToolResult {
    CallToolResult::error(vec![ContentBlock::text(text)])
}
