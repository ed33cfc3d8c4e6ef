//! The routes that every twin has: a health check, and control endpoints that require a key.

use std::sync::Arc;

use axum::extract::{Request, State};
use axum::http::{HeaderMap, StatusCode, header};
use axum::middleware::{self, Next};
use axum::response::{IntoResponse, Response};
use axum::routing::get;
use axum::{Json, Router};
use serde_json::json;
use subtle::ConstantTimeEq;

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
