//! The control endpoints: seed a world, add rows to it, and dump it.

use axum::extract::{Path, Query, State};
use axum::http::StatusCode;
use axum::response::{IntoResponse, Response};
use axum::routing::{get, post};
use axum::{Json, Router};
use serde::Deserialize;
use serde_json::{Value, json};

use super::SharedDesk;
use super::desk::{Desk, LateActivity};
use super::world::{Row, TABLES, World, object};

pub(super) fn router(desk: SharedDesk) -> Router {
    Router::new()
        .route("/columns", get(columns))
        .route("/worlds", post(open).delete(forget_all))
        .route("/worlds/{id}", get(dump).delete(retire))
        .route("/worlds/{id}/calls", get(calls))
        .route("/worlds/{id}/rows/{table}", post(insert))
        .route("/late-activity", post(take_late_activity))
        .with_state(desk)
}

async fn columns() -> Json<Row> {
    let tables = TABLES.iter().map(|table| {
        let others = object((table.defaults)()).into_iter().map(|(name, _)| name);
        let columns: Value = std::iter::once("id".to_owned()).chain(others).collect();
        (table.name.to_owned(), columns)
    });
    Json(tables.collect())
}

async fn open(State(desk): State<SharedDesk>) -> Json<String> {
    Json(desk.lock().open_world())
}

async fn forget_all(State(desk): State<SharedDesk>) -> Json<Value> {
    *desk.lock() = Desk::new();
    Json(json!(null))
}

#[derive(Deserialize)]
struct SeenCalls {
    calls: u64,
}

async fn retire(
    State(desk): State<SharedDesk>,
    Path(id): Path<String>,
    Query(seen): Query<SeenCalls>,
) -> Json<bool> {
    Json(desk.lock().retire(&id, seen.calls))
}

async fn take_late_activity(State(desk): State<SharedDesk>) -> Json<LateActivity> {
    Json(std::mem::take(&mut desk.lock().late_activity))
}

async fn dump(State(desk): State<SharedDesk>, Path(id): Path<String>) -> Response {
    answer(&desk, &id, |world| Json(&*world).into_response())
}

async fn calls(State(desk): State<SharedDesk>, Path(id): Path<String>) -> Response {
    answer(&desk, &id, |world| Json(world.calls).into_response())
}

async fn insert(
    State(desk): State<SharedDesk>,
    Path((id, table)): Path<(String, String)>,
    Json(row): Json<Row>,
) -> Response {
    answer(&desk, &id, |world| match world.insert(&table, row) {
        Ok(row) => {
            let texts = row.values().filter_map(Value::as_str);
            world.added.extend(texts.map(str::to_lowercase));
            Json(row).into_response()
        }
        Err(why) => (StatusCode::UNPROCESSABLE_ENTITY, why).into_response(),
    })
}

fn answer(desk: &SharedDesk, id: &str, work: impl FnOnce(&mut World) -> Response) -> Response {
    let gone = (StatusCode::NOT_FOUND, "it was restarted or cleared");
    let response = desk.lock().in_world(id, work);
    response.unwrap_or_else(|| gone.into_response())
}
