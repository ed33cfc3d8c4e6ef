//! Routes each HTTP request to the MCP transport that its client needs.

use std::sync::Arc;

use axum::Router;
use axum::body::{Body, HttpBody, to_bytes};
use axum::extract::{Request, State};
use axum::http::StatusCode;
use axum::response::{IntoResponse, Response};
use rmcp::transport::streamable_http_server::SessionManager;
use rmcp::transport::streamable_http_server::session::local::LocalSessionManager;
use rmcp::transport::streamable_http_server::session::never::NeverSessionManager;
use rmcp::transport::{StreamableHttpServerConfig, StreamableHttpService};
use serde_json::Value;
use tokio_util::sync::CancellationToken;

use super::{Handler, relay};

const SESSION_HEADER: &str = "mcp-session-id";

/// The largest body that is read here, to decide where its request goes.
const MAX_PEEKED_BYTES: usize = 1 << 20;

/// Before protocol version 2026-07-28, a client needs a session to answer the server's questions.
/// Every other client is served without one.
#[derive(Clone)]
struct Transports {
    proxy: Handler,
    server_may_ask: bool,
    stateless: StreamableHttpService<Handler, NeverSessionManager>,
    stateful: StreamableHttpService<Handler, LocalSessionManager>,
    sessions: Arc<LocalSessionManager>,
}

/// Cancelling `closed` ends the open event streams.
pub(super) fn router(proxy: &Handler, server_may_ask: bool, closed: CancellationToken) -> Router {
    // The listener checks `Host`.
    let config = StreamableHttpServerConfig::default()
        .disable_allowed_hosts()
        .with_json_response(true)
        .with_sse_retry(None)
        .with_cancellation_token(closed);
    let handlers = || {
        let handler = proxy.clone();
        move || Ok(handler.clone())
    };
    let sessions = Arc::<LocalSessionManager>::default();
    let stateless_config = config.clone().with_legacy_session_mode(false);
    Router::new().fallback(route).with_state(Transports {
        proxy: proxy.clone(),
        server_may_ask,
        stateless: StreamableHttpService::new(handlers(), Arc::default(), stateless_config),
        stateful: StreamableHttpService::new(handlers(), sessions.clone(), config),
        sessions,
    })
}

async fn route(State(transports): State<Transports>, request: Request) -> Response {
    let (parts, mut body) = request.into_parts();
    let (proxy, path) = (&transports.proxy, parts.uri.path().trim_end_matches('/'));
    let interceptor = proxy.interceptor_at(path);
    // The fixed address also answers between attempts, so that an agent can connect at any time.
    if interceptor.is_none() && proxy.fixed_path() != Some(path) {
        return refuse(proxy, path, body).await;
    }
    let is_short = (body.size_hint().upper()).is_some_and(|it| it <= MAX_PEEKED_BYTES as u64);
    let mut is_stateful = false;
    if let Some(id) = parts
        .headers
        .get(SESSION_HEADER)
        .and_then(|it| it.to_str().ok())
    {
        is_stateful = transports
            .sessions
            .has_session(&id.into())
            .await
            .unwrap_or(false);
        // Few clients recover from an expired session, so serve this one without a session.
        if let Some(interceptor) = interceptor.filter(|_| !is_stateful && transports.server_may_ask)
        {
            interceptor.note_unrelayed(
                "the agent's MCP session had expired, so the server could ask it nothing",
            );
        }
    } else if transports.server_may_ask && is_short {
        let Ok(bytes) = to_bytes(body, MAX_PEEKED_BYTES).await else {
            return StatusCode::BAD_REQUEST.into_response();
        };
        let message: Value = serde_json::from_slice(&bytes).unwrap_or_default();
        is_stateful = message["method"] == "initialize"
            && !relay::answering_capabilities(&message["params"]["capabilities"]).is_empty();
        body = bytes.into();
    }
    let request = Request::from_parts(parts, body);
    match is_stateful {
        true => transports.stateful.handle(request).await.map(Body::new),
        false => transports.stateless.handle(request).await.map(Body::new),
    }
}

/// Answers a request at an address that is not open.
async fn refuse(proxy: &Handler, path: &str, body: Body) -> Response {
    let bytes = to_bytes(body, MAX_PEEKED_BYTES).await.unwrap_or_default();
    let message: Value = serde_json::from_slice(&bytes).unwrap_or_default();
    // A handshake counts as a call, since a client that reconnects never gets as far as calling.
    let methods = [relay::TOOL_CALL, "initialize", "server/discover"];
    if methods.iter().any(|it| message["method"] == *it) {
        let tool = message["params"]["name"].as_str().unwrap_or_default();
        proxy.late_calls().note_call(path, tool);
    }
    (
        StatusCode::NOT_FOUND,
        "This address is not open, or has been closed.",
    )
        .into_response()
}
