//! What every twin's listener has in common: loopback only, Host and Origin checked, and a
//! control side behind a key.

use std::io;
use std::net::Ipv4Addr;
use std::sync::Arc;

use axum::extract::{Request, State};
use axum::http::{HeaderMap, StatusCode, header};
use axum::middleware::{self, Next};
use axum::response::{IntoResponse, Response};
use axum::routing::get;
use axum::serve::ListenerExt;
use axum::{Json, Router};
use serde_json::json;
use subtle::ConstantTimeEq;
use tokio::net::TcpListener;
use tokio::task::JoinHandle;
use url::{Host, Url};

#[derive(Debug, thiserror::Error)]
pub enum ListenError {
    #[error("port {0} is taken: stop the program that listens there, or pick another with --port")]
    Taken(u16),
    #[error("cannot listen on 127.0.0.1:{0}: {1}; pick another port with --port")]
    Other(u16, io::Error),
}

/// A twin that is being served. Dropping it closes the port.
pub struct Running {
    pub port: u16,
    server: JoinHandle<()>,
}

impl Drop for Running {
    fn drop(&mut self) {
        self.server.abort();
    }
}

/// Serves a twin on 127.0.0.1. Port 0 takes any free port.
pub async fn serve(twin: Router, port: u16) -> Result<Running, ListenError> {
    let failed = |error: io::Error| match error.kind() {
        io::ErrorKind::AddrInUse => ListenError::Taken(port),
        _ => ListenError::Other(port, error),
    };
    let listener = TcpListener::bind((Ipv4Addr::LOCALHOST, port))
        .await
        .map_err(failed)?;
    let port = listener.local_addr().map_err(failed)?.port();
    let listener = listener.tap_io(|stream| {
        // Only latency depends on it.
        let _ = stream.set_nodelay(true);
    });
    let twin = twin.layer(middleware::from_fn(refuse_other_sites));
    let server = tokio::spawn(async move {
        // axum retries failed accepts itself, so this never returns.
        let _ = axum::serve(listener, twin).await;
    });
    Ok(Running { port, server })
}

/// `GET /health`, which names the twin, and `control` under `/control`, behind `key`.
pub(crate) fn health_and_control(name: &'static str, key: &str, control: Router) -> Router {
    let health = get(move || async move { Json(json!({ "ok": true, "twin": name })) });
    let keyed = middleware::from_fn_with_state(Arc::<str>::from(key), require_key);
    Router::new()
        .route("/health", health)
        .nest("/control", control.layer(keyed))
}

pub(crate) fn bearer(headers: &HeaderMap) -> Option<&str> {
    let value = headers.get(header::AUTHORIZATION)?.to_str().ok()?;
    let (scheme, token) = value.split_once(' ')?;
    scheme.eq_ignore_ascii_case("bearer").then(|| token.trim())
}

async fn require_key(State(key): State<Arc<str>>, request: Request, next: Next) -> Response {
    let given = bearer(request.headers()).unwrap_or_default();
    if given.as_bytes().ct_eq(key.as_bytes()).into() {
        next.run(request).await
    } else {
        (StatusCode::UNAUTHORIZED, "The control side needs its key.").into_response()
    }
}

/// Keeps web pages out, also those that point their own name at 127.0.0.1.
async fn refuse_other_sites(request: Request, next: Next) -> Response {
    if is_from_this_machine(request.headers()) {
        next.run(request).await
    } else {
        let why = "This twin answers only to 127.0.0.1 and localhost.";
        (StatusCode::FORBIDDEN, why).into_response()
    }
}

fn is_from_this_machine(headers: &HeaderMap) -> bool {
    let text = |name| Some(headers.get(name)?.to_str().unwrap_or_default());
    text(header::HOST).is_some_and(|host| is_local(&format!("http://{host}")))
        && text(header::ORIGIN).is_none_or(is_local)
}

fn is_local(address: &str) -> bool {
    Url::parse(address).is_ok_and(|url| match url.host() {
        Some(Host::Domain(name)) => name == "localhost",
        Some(Host::Ipv4(ip)) => ip.is_loopback(),
        Some(Host::Ipv6(ip)) => ip.is_loopback(),
        None => false,
    })
}
