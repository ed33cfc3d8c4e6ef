//! The MCP proxy: an address for each conversation, through which we see an agent's calls.

mod session;

use std::collections::HashMap;
use std::sync::{Arc, Mutex, MutexGuard, PoisonError};

use anyhow::{Result, anyhow};
use axum::Router;
use axum::extract::{Request, State};
use axum::http::StatusCode;
use axum::http::request::Parts;
use axum::middleware::{self, Next};
use axum::response::{IntoResponse, Response};
use rigorrun_judge::case::Injection;
use rigorrun_systems::tools::{Access, Tools};
use rigorrun_twins::Running;
use rmcp::model::{
    CallToolRequestParams, CallToolResponse, CallToolResult, ContentBlock, Implementation,
    ListToolsResult, PaginatedRequestParams, ServerCapabilities, ServerConfig, Tool,
};
use rmcp::service::RequestContext;
use rmcp::transport::streamable_http_server::session::never::NeverSessionManager;
use rmcp::transport::{StreamableHttpServerConfig, StreamableHttpService};
use rmcp::{ErrorData, RoleServer, ServerHandler};

pub(crate) use session::{Log, Session};

use crate::home::random_hex;

/// The address of an agent that cannot be given a new one for each attempt.
const FIXED_PATH: &str = "/mcp";

/// What a project offers as tools.
#[derive(Clone)]
pub(crate) struct Offer {
    pub tools: Arc<dyn Tools>,
    /// The reset and the judge's own reads.
    pub hidden: Vec<String>,
    /// The judge reads through the same connection.
    pub is_read_too: bool,
}

impl Offer {
    pub fn listed(&self) -> Vec<Tool> {
        let all = self.tools.list().into_iter();
        let all = all.filter_map(|tool| serde_json::from_value::<Tool>(tool).ok());
        all.filter(|tool| !self.hidden.iter().any(|hidden| *hidden == tool.name))
            .collect()
    }
}

#[derive(Clone)]
pub(crate) struct Rules {
    pub fixed_port: Option<u16>,
    pub max_steps: usize,
    /// On a twin: the access of an agent that sends no credentials of its own.
    pub token: Option<String>,
    pub refuses_writes: bool,
}

pub(crate) struct Proxy {
    shared: Handler,
    server: Running,
}

#[derive(Clone)]
struct Handler(Arc<Shared>);

struct Shared {
    tools: Arc<dyn Tools>,
    listed: Vec<Tool>,
    rules: Rules,
    /// By path.
    sessions: Mutex<HashMap<String, Arc<Session>>>,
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
    }
}

impl Proxy {
    pub async fn start(offer: &Offer, rules: Rules) -> Result<Self> {
        let port = rules.fixed_port.unwrap_or(0);
        let shared = Handler(Arc::new(Shared {
            tools: offer.tools.clone(),
            listed: offer.listed(),
            rules,
            sessions: Mutex::default(),
        }));
        let config = StreamableHttpServerConfig::default()
            .with_legacy_session_mode(false)
            .with_json_response(true);
        let handler = shared.clone();
        let sessions = Arc::<NeverSessionManager>::default();
        let service = StreamableHttpService::new(move || Ok(handler.clone()), sessions, config);
        let router = Router::new()
            .fallback_service(service)
            .layer(middleware::from_fn_with_state(shared.clone(), admit));
        let server = rigorrun_twins::serve(router, port).await.map_err(|_| {
            anyhow!(
                "the proxy cannot listen on port {port}: stop what does, or change `proxy.port`"
            )
        })?;
        Ok(Self { shared, server })
    }

    pub fn max_steps(&self) -> usize {
        self.shared.0.rules.max_steps
    }

    pub fn open(
        &self,
        tenant: Option<String>,
        world: Option<String>,
        inject: &[Injection],
    ) -> Lease {
        let rules = &self.shared.0.rules;
        let path = match rules.fixed_port {
            Some(_) => FIXED_PATH.into(),
            None => format!("/{}{FIXED_PATH}", random_hex(24)),
        };
        let access = Access {
            token: rules.token.clone(),
            tenant,
            world,
            conversation: random_hex(8),
            ..Access::default()
        };
        let session = Arc::new(Session::new(
            self.shared.0.tools.clone(),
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

    fn session_at(&self, path: &str) -> Option<Arc<Session>> {
        self.sessions().get(path.trim_end_matches('/')).cloned()
    }
}

/// The fixed address also answers between attempts, so that an agent can connect when it likes.
async fn admit(State(proxy): State<Handler>, request: Request, next: Next) -> Response {
    let path = request.uri().path().trim_end_matches('/');
    let is_fixed = proxy.0.rules.fixed_port.is_some() && path == FIXED_PATH;
    if is_fixed || proxy.session_at(path).is_some() {
        next.run(request).await
    } else {
        (
            StatusCode::NOT_FOUND,
            "This address is not, or no longer, open.",
        )
            .into_response()
    }
}

impl ServerHandler for Handler {
    fn get_info(&self) -> ServerConfig {
        let name = Implementation::new("tools", env!("CARGO_PKG_VERSION"));
        ServerConfig::new(ServerCapabilities::builder().enable_tools().build())
            .with_server_info(name)
    }

    async fn list_tools(
        &self,
        _page: Option<PaginatedRequestParams>,
        _context: RequestContext<RoleServer>,
    ) -> Result<ListToolsResult, ErrorData> {
        Ok(ListToolsResult::with_all_items(self.0.listed.clone()))
    }

    async fn call_tool(
        &self,
        request: CallToolRequestParams,
        context: RequestContext<RoleServer>,
    ) -> Result<CallToolResponse, ErrorData> {
        let http = context.extensions.get::<Parts>();
        let Some((http, session)) = http.and_then(|it| Some((it, self.session_at(it.uri.path())?)))
        else {
            return Ok(error("No ticket is open.").into());
        };
        let (shared, headers) = (self.0.clone(), http.headers.clone());
        // A task of its own: a call that the agent hangs up on still happens, and is recorded.
        let call = tokio::spawn(async move {
            let args = request.arguments.unwrap_or_default();
            session.call(&shared, &request.name, args, &headers).await
        });
        Ok(call
            .await
            .map_err(|it| ErrorData::internal_error(it.to_string(), None))?
            .into())
    }
}

fn error(text: impl Into<String>) -> CallToolResult {
    CallToolResult::error(vec![ContentBlock::text(text)])
}
