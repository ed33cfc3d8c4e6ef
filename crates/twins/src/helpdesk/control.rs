//! The control endpoints: seed a world, add rows to it, say when its ticket is open, and dump it.

use axum::extract::{Path, Query, State};
use axum::http::StatusCode;
use axum::response::{IntoResponse, Response};
use axum::routing::{get, post};
use axum::{Json, Router};
use serde::Deserialize;
use serde_json::{Value, json};

use super::SharedDesk;
use super::desk::{Desk, LateActivity};
use super::overlap::Ticket;
use super::world::{Row, TABLES, World, object};

const GONE: (StatusCode, &str) = (StatusCode::NOT_FOUND, "it was restarted or cleared");

pub(super) fn router(desk: SharedDesk) -> Router {
    Router::new()
        .route("/columns", get(columns))
        .route("/worlds", post(open).delete(forget_all))
        .route("/worlds/{id}", get(dump).delete(retire))
        .route("/worlds/{id}/calls", get(calls))
        .route(
            "/worlds/{id}/ticket",
            post(open_ticket).delete(close_ticket),
        )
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

#[derive(Deserialize)]
struct NewWorld {
    #[serde(default)]
    overlaps: bool,
}

async fn open(State(desk): State<SharedDesk>, Query(new): Query<NewWorld>) -> Json<String> {
    Json(desk.lock().open_world(!new.overlaps))
}

async fn open_ticket(
    State(desk): State<SharedDesk>,
    Path(id): Path<String>,
    Json(ticket): Json<Ticket>,
) -> Response {
    let mut desk = desk.lock();
    let opened = desk.position(&id).map(|it| desk.open_ticket(it, ticket));
    opened.map(Json).ok_or(GONE).into_response()
}

async fn close_ticket(State(desk): State<SharedDesk>, Path(id): Path<String>) -> Response {
    let mut desk = desk.lock();
    let closed = desk.position(&id).map(|it| desk.close_ticket(it));
    closed.map(Json).ok_or(GONE).into_response()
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
    answer(&desk, &id, |world| {
        world.uncertain.has_unread = false;
        Json(&*world).into_response()
    })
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
    desk.lock().in_world(id, work).ok_or(GONE).into_response()
}
