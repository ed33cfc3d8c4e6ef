//! A stateful stand-in for Stripe's test mode: one account, which any test key opens.
//!
//! A request passes through `http` (keys, headers), `api` (routing, idempotency, gaps) and one
//! handler in `resources`, which changes the `account`.

mod account;
mod api;
mod error;
mod expand;
mod form;
mod http;
mod kinds;
mod list;
mod money;
mod object;
mod params;
mod query;
mod resources;
mod route;
mod search;
mod store;
mod timing;

use std::sync::{Arc, Mutex, MutexGuard, PoisonError};

use axum::extract::{Query, State};
use axum::routing::{any, get};
use axum::{Json, Router};
use serde::Deserialize;
use serde_json::{Value, json};

use crate::control::health_and_control;
use api::Api;
pub use timing::EventTiming;

pub const DEFAULT_PORT: u16 = 12112;

/// The version whose shapes the twin serves.
const API_VERSION: &str = "2026-12-16.endive";

/// Earlier versions have parameters and links that the twin has never heard of.
const OLDEST_KNOWN_VERSION: &str = "2025-03-31";

/// The twin: Stripe's API, `/health`, and a control side that needs `control_key`.
pub fn router(control_key: &str, timing: EventTiming) -> Router {
    let api = SharedApi(Arc::new(Mutex::new(Api::new(timing))));
    let control = Router::new()
        .route("/requests", get(requests))
        .route("/eventless", get(eventless))
        .route("/timing", get(event_timing))
        .with_state(api.clone());
    let serve = any(http::serve).with_state(api);
    health_and_control("stripe", control_key, control)
        .route("/v1/{*path}", serve.clone())
        .route("/v2/{*path}", serve)
        .fallback(http::outside_the_api)
}

#[derive(Clone)]
struct SharedApi(Arc<Mutex<Api>>);

impl SharedApi {
    fn lock(&self) -> MutexGuard<'_, Api> {
        self.0.lock().unwrap_or_else(PoisonError::into_inner)
    }
}

#[derive(Deserialize)]
struct Cursor {
    #[serde(default)]
    from: usize,
}

async fn requests(State(api): State<SharedApi>, Query(cursor): Query<Cursor>) -> Json<Value> {
    let api = api.lock();
    let requests = api.requests.get(cursor.from..).unwrap_or_default();
    Json(json!({ "next": api.requests.len(), "requests": requests }))
}

async fn eventless(State(api): State<SharedApi>, Query(cursor): Query<Cursor>) -> Json<Value> {
    let api = api.lock();
    let writes = api.account.eventless.get(cursor.from..);
    Json(writes.unwrap_or_default().into())
}

async fn event_timing(State(api): State<SharedApi>) -> Json<Value> {
    let EventTiming { delay, shuffle } = api.lock().account.schedule.timing;
    Json(json!({ "delay": delay, "shuffle": shuffle }))
}
