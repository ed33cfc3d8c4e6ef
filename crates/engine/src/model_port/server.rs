//! The port's HTTP. Headers and the query carry the agent's key, so no text of theirs, nor of the
//! path or the body, goes into a log or a message.

use std::sync::Arc;

use axum::body::to_bytes;
use axum::extract::{Request, State};
use axum::http::{Method, StatusCode, header};
use axum::response::{IntoResponse, Response};
use axum::{Json, Router};
use rigorrun_io::http::MAX_BODY_BYTES;
use rigorrun_models::{Endpoint, Format, Stamp};
use serde_json::{Value, json};
use tracing::debug;

use super::tickets::Tickets;
use crate::clock::unix_time;

pub(super) fn router(tickets: Arc<Tickets>) -> Router {
    Router::new().fallback(handle).with_state(tickets)
}

async fn handle(State(tickets): State<Arc<Tickets>>, request: Request) -> Response {
    let is_post = request.method() == Method::POST;
    answer(&tickets, request)
        .await
        .unwrap_or_else(|(status, why)| {
            debug!("model port: refused a request: {why}");
            if is_post {
                tickets.note_refusal(&why);
            }
            (status, Json(Format::write_error(status.as_u16(), &why))).into_response()
        })
}

async fn answer(tickets: &Tickets, request: Request) -> Result<Response, (StatusCode, String)> {
    let bad = |why: String| (StatusCode::BAD_REQUEST, why);
    let stamp = |id| Stamp {
        id,
        unix_time: unix_time().unsigned_abs(),
    };
    let (head, body) = request.into_parts();
    let bytes = to_bytes(body, MAX_BODY_BYTES).await.map_err(|_| {
        let why = format!(
            "its body was cut off, or is over {} MiB",
            MAX_BODY_BYTES >> 20
        );
        (StatusCode::PAYLOAD_TOO_LARGE, why)
    })?;
    let endpoint = Endpoint::of_path(head.uri.path()).ok_or_else(|| {
        let why =
            "its path is not that of Chat Completions, Responses, Messages or generateContent";
        (StatusCode::NOT_FOUND, why.to_owned())
    })?;
    let body = serde_json::from_slice::<Value>(&bytes)
        .ok()
        .filter(Value::is_object);
    let (format, model, stream) = match endpoint {
        Endpoint::Generate {
            format,
            model,
            stream,
        } => (format, model, stream),
        Endpoint::Service(service) => {
            let answer = service.answer(&body.unwrap_or_default(), &stamp(tickets.new_id(0)));
            return Ok(Json(answer.map_err(bad)?).into_response());
        }
    };
    let body = body.ok_or_else(|| bad("its body is not an uncompressed JSON object".into()))?;
    let mut request = format.read_request(&body);
    if !model.is_empty() {
        request.model = model;
    }
    let (id, turn) = tickets.reply(&mut request).await.map_err(bad)?;
    let (tools, calls) = (request.tools.len(), turn.calls.len());
    debug!("model port: {format:?} request with {tools} tools, answered with {calls} calls");
    let reply = format.write_reply(&request, &turn, &stamp(id));
    // Without this in its query, Gemini streams a JSON list.
    let wants_events = head.uri.query().is_some_and(|it| it.contains("alt=sse"));
    Ok(if request.stream || stream && wants_events {
        let events = [(header::CONTENT_TYPE, "text/event-stream")];
        (events, format.write_stream(&reply)).into_response()
    } else {
        Json(if stream { json!([reply]) } else { reply }).into_response()
    })
}
