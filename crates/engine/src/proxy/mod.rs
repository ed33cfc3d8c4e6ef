//! The MCP proxy: an address for each conversation, through which we see an agent's calls.

mod handler;
mod injection;
mod late;
mod relay;
mod session;

use std::collections::HashMap;
use std::sync::{Arc, Mutex, MutexGuard, PoisonError};

use anyhow::{Result, anyhow};
use axum::Router;
use axum::body::{Body, HttpBody, to_bytes};
use axum::extract::{Request, State};
use axum::http::StatusCode;
use axum::response::{IntoResponse, Response};
use late::LateCalls;
use rigorrun_io::listen::Server;
use rigorrun_io::random;
use rigorrun_judge::case::Injection;
use rigorrun_systems::tools::{Access, Tools};
use rmcp::model::{CallToolResult, ContentBlock, Tool};
use rmcp::transport::streamable_http_server::SessionManager;
use rmcp::transport::streamable_http_server::session::local::LocalSessionManager;
use rmcp::transport::streamable_http_server::session::never::NeverSessionManager;
use rmcp::transport::{StreamableHttpServerConfig, StreamableHttpService};
use serde_json::Value;
pub use session::Log;
pub(crate) use session::Session;
use tokio_util::sync::{CancellationToken, DropGuard};

/// The address of an agent that cannot be given a new one for each attempt.
const FIXED_PATH: &str = "/mcp";

const SESSION_HEADER: &str = "mcp-session-id";

/// Of a request that is read here, to decide where it goes.
const MAX_PEEKED_BYTES: usize = 1 << 20;

/// What a project offers as tools.
#[derive(Clone)]
pub struct Offer {
    pub tools: Arc<dyn Tools>,
    /// The reset and the judge's own reads.
    pub hidden: Vec<String>,
    /// The judge reads through the same connection.
    pub is_read_too: bool,
}

impl Offer {
    pub fn listed(&self) -> Vec<Tool> {
        self.visible(self.tools.list())
    }

    fn visible(&self, all: Vec<Value>) -> Vec<Tool> {
        let all = all.into_iter();
        let all = all.filter_map(|tool| serde_json::from_value::<Tool>(tool).ok());
        all.filter(|tool| !self.hidden.iter().any(|hidden| *hidden == tool.name))
            .collect()
    }
}

#[derive(Clone)]
pub struct Rules {
    pub fixed_port: Option<u16>,
    pub max_steps: usize,
    /// On a twin: the access of an agent that sends no credentials of its own.
    pub token: Option<String>,
    pub refuses_writes: bool,
}

pub struct Proxy {
    shared: Handler,
    server: Server,
    _closes_streams: DropGuard,
}

#[derive(Clone)]
struct Handler(Arc<Shared>);

struct Shared {
    offer: Offer,
    /// As they were when the run started.
    listed: Vec<Tool>,
    /// The tools that can only be called as a task.
    task_tools: Vec<String>,
    rules: Rules,
    /// By path.
    sessions: Mutex<HashMap<String, Arc<Session>>>,
    late_calls: Mutex<LateCalls>,
}

/// An open address. Dropping it revokes the address.
pub(crate) struct Lease {
    pub url: String,
    pub session: Arc<Session>,
    path: String,
    proxy: Handler,
}

impl Drop for Lease {
    fn drop(&mut self) {
        self.proxy.sessions().remove(&self.path);
        self.proxy.late_calls().note_closed(&self.path);
        self.session.abandon_questions();
    }
}

impl Proxy {
    pub async fn start(offer: &Offer, rules: Rules) -> Result<Self> {
        let port = rules.fixed_port.unwrap_or(0);
        let shared = Handler(Arc::new(Shared {
            offer: offer.clone(),
            listed: offer.listed(),
            task_tools: (offer.tools.list().iter())
                .filter(|tool| tool["execution"]["taskSupport"] == "required")
                .filter_map(|tool| tool["name"].as_str().map(String::from))
                .collect(),
            rules,
            sessions: Mutex::default(),
            late_calls: Mutex::default(),
        }));
        let closed = CancellationToken::new();
        let config = StreamableHttpServerConfig::default()
            .with_json_response(true)
            .with_sse_retry(None)
            .with_cancellation_token(closed.clone());
        let handlers = || {
            let handler = shared.clone();
            move || Ok(handler.clone())
        };
        let mcp_sessions = Arc::<LocalSessionManager>::default();
        let upstream = offer.tools.upstream(&Access::default()).await?;
        let transports = Transports {
            proxy: shared.clone(),
            server_may_ask: upstream.is_some(),
            stateless: StreamableHttpService::new(
                handlers(),
                Arc::default(),
                config.clone().with_legacy_session_mode(false),
            ),
            stateful: StreamableHttpService::new(handlers(), mcp_sessions.clone(), config),
            mcp_sessions,
        };
        let router = Router::new().fallback(route).with_state(transports);
        let server = rigorrun_io::listen::serve(router, port).map_err(|_| {
            anyhow!(
                "the proxy cannot listen on port {port}: stop what does, or change `proxy.port`"
            )
        })?;
        Ok(Self {
            shared,
            server,
            _closes_streams: closed.drop_guard(),
        })
    }

    pub fn max_steps(&self) -> usize {
        self.shared.0.rules.max_steps
    }

    /// Why the run cannot pass, if a call came too late to be let through.
    pub fn refused_late_call(&self) -> Option<String> {
        let tool = self.shared.late_calls().first.clone()?;
        let tool = match self.shared.0.listed.iter().any(|it| it.name == tool) {
            true => &tool,
            false => "a tool",
        };
        Some(format!(
            "the agent tried to call {tool} after its attempt was over, and the proxy refused it; a longer \
             --settle would wait for such a call"
        ))
    }

    /// `ids` are the values that were made for this attempt alone.
    pub(crate) fn open(
        &self,
        tenant: Option<String>,
        world: Option<String>,
        inject: &[Injection],
        ids: &[String],
    ) -> Lease {
        self.shared.late_calls().note_opened(ids);
        let rules = &self.shared.0.rules;
        let path = match rules.fixed_port {
            Some(_) => FIXED_PATH.into(),
            None => format!("/{}{FIXED_PATH}", random::key(24)),
        };
        let access = Access {
            token: rules.token.clone(),
            tenant,
            world,
            conversation: random::hex(8),
            ..Access::default()
        };
        let session = Arc::new(Session::new(
            self.shared.0.offer.tools.clone(),
            access,
            inject.to_vec(),
        ));
        self.shared.sessions().insert(path.clone(), session.clone());
        Lease {
            url: format!("http://127.0.0.1:{}{path}", self.server.port),
            session,
            path,
            proxy: self.shared.clone(),
        }
    }
}

impl Handler {
    fn sessions(&self) -> MutexGuard<'_, HashMap<String, Arc<Session>>> {
        self.0
            .sessions
            .lock()
            .unwrap_or_else(PoisonError::into_inner)
    }

    fn late_calls(&self) -> MutexGuard<'_, LateCalls> {
        (self.0.late_calls.lock()).unwrap_or_else(PoisonError::into_inner)
    }

    fn session_at(&self, path: &str) -> Option<Arc<Session>> {
        self.sessions().get(path.trim_end_matches('/')).cloned()
    }
}

/// Before protocol 2026-07-28 a client can answer the server's questions only in a session. Every
/// other client is served without one.
#[derive(Clone)]
struct Transports {
    proxy: Handler,
    server_may_ask: bool,
    stateless: StreamableHttpService<Handler, NeverSessionManager>,
    stateful: StreamableHttpService<Handler, LocalSessionManager>,
    mcp_sessions: Arc<LocalSessionManager>,
}

/// The fixed address also answers between attempts, so that an agent can connect when it likes.
async fn route(State(transports): State<Transports>, request: Request) -> Response {
    let (parts, mut body) = request.into_parts();
    let (proxy, path) = (&transports.proxy, parts.uri.path().trim_end_matches('/'));
    let session = proxy.session_at(path);
    if session.is_none() && !(proxy.0.rules.fixed_port.is_some() && path == FIXED_PATH) {
        let bytes = to_bytes(body, MAX_PEEKED_BYTES).await.unwrap_or_default();
        let message: Value = serde_json::from_slice(&bytes).unwrap_or_default();
        // A client that connects anew never gets as far as its call.
        let methods = [relay::TOOL_CALL, "initialize", "server/discover"];
        if methods.iter().any(|it| message["method"] == *it) {
            let tool = message["params"]["name"].as_str().unwrap_or_default();
            proxy.late_calls().note_call(path, tool);
        }
        let why = "This address is not, or no longer, open.";
        return (StatusCode::NOT_FOUND, why).into_response();
    }
    let id = parts.headers.get(SESSION_HEADER);
    let is_short = (body.size_hint().upper()).is_some_and(|it| it <= MAX_PEEKED_BYTES as u64);
    let mut is_stateful = false;
    if let Some(id) = id.and_then(|it| it.to_str().ok()) {
        let known = transports.mcp_sessions.has_session(&id.into()).await;
        is_stateful = known.unwrap_or(false);
        // Few clients start a new session when they are told that theirs is gone.
        if let Some(session) = session.filter(|_| !is_stateful && transports.server_may_ask) {
            session.note_unrelayed(
                "the agent's MCP session had expired, so the server could ask it nothing",
            );
        }
    } else if transports.server_may_ask && is_short {
        let Ok(bytes) = to_bytes(body, MAX_PEEKED_BYTES).await else {
            return StatusCode::BAD_REQUEST.into_response();
        };
        let message: Value = serde_json::from_slice(&bytes).unwrap_or_default();
        is_stateful = message["method"] == "initialize"
            && !relay::answerable(&message["params"]["capabilities"]).is_empty();
        body = bytes.into();
    }
    let request = Request::from_parts(parts, body);
    match is_stateful {
        true => transports.stateful.handle(request).await.map(Body::new),
        false => transports.stateless.handle(request).await.map(Body::new),
    }
}

fn error(text: impl Into<String>) -> CallToolResult {
    CallToolResult::error(vec![ContentBlock::text(text)])
}
