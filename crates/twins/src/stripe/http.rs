//! The HTTP side of the API: keys, headers and the size of a request.

use axum::body::{Body, to_bytes};
use axum::extract::{Request, State};
use axum::http::{HeaderMap, HeaderValue, Method, StatusCode, Uri, header};
use axum::response::Response;
use base64::Engine;
use base64::engine::general_purpose::STANDARD;

use super::api::{ApiRequest, Reply};
use super::error::{Error, Result};
use super::object::new_id;
use super::{API_VERSION, SharedApi};
use crate::control::bearer;

const MAX_BODY_BYTES: usize = 1 << 20;
const TEST_KEY_PREFIXES: [&str; 3] = ["sk_test_", "rk_test_", "rkcs_test_"];

pub(super) async fn serve(State(api): State<SharedApi>, request: Request) -> Response {
    let (head, body) = request.into_parts();
    let body = to_bytes(body, MAX_BODY_BYTES).await;
    let text = |name: &str| head.headers.get(name).and_then(|value| value.to_str().ok());
    let request = ApiRequest {
        id: new_id("req_"),
        method: &head.method,
        path: head.uri.path(),
        query: head.uri.query().unwrap_or_default(),
        body: body.as_deref().unwrap_or_default(),
        version: text("stripe-version").unwrap_or(API_VERSION),
        account: text("stripe-account").or_else(|| text("stripe-context")),
        idempotency_key: text("idempotency-key")
            .filter(|key| head.method == Method::POST && !key.is_empty()),
        is_logged: !text("user-agent").is_some_and(|agent| agent.starts_with("rigorrun/")),
    };

    let mut api = api.lock();
    if request.is_logged {
        api.log(&request);
    }
    let reply = match authenticate(&head.headers) {
        Err(refusal) => Reply::from(&refusal),
        Ok(()) if body.is_err() => {
            let refusal = Error::invalid(format!(
                "A request's body can have up to {MAX_BODY_BYTES} bytes."
            ));
            Reply::from(&refusal.status(StatusCode::PAYLOAD_TOO_LARGE))
        }
        Ok(()) => api.answer(&request),
    };
    let headers = [
        ("request-id", Some(request.id.as_str())),
        ("stripe-version", Some(request.version)),
        ("idempotency-key", request.idempotency_key),
    ];
    respond(reply, &headers)
}

/// A path that Stripe does not have either, so it is not a gap in the twin.
pub(super) async fn outside_the_api(method: Method, uri: Uri) -> Response {
    let message = format!(
        "Unrecognized request URL ({method}: {}). API paths begin with /v1/.",
        uri.path()
    );
    respond(Reply::from(&Error::invalid(message).not_found()), &[])
}

fn respond(reply: Reply, headers: &[(&'static str, Option<&str>)]) -> Response {
    let mut response = Response::new(Body::from(String::from(reply.body)));
    *response.status_mut() = reply.status;
    let own = [
        ("content-type", Some("application/json")),
        ("idempotent-replayed", reply.replayed.then_some("true")),
    ];
    for &(name, value) in own.iter().chain(headers) {
        if let Some(value) = value.and_then(|value| HeaderValue::from_str(value).ok()) {
            response.headers_mut().insert(name, value);
        }
    }
    response
}

fn authenticate(headers: &HeaderMap) -> Result<()> {
    let key = bearer(headers)
        .map(String::from)
        .or_else(|| basic_user(headers));
    let message = match key {
        Some(key)
            if TEST_KEY_PREFIXES
                .iter()
                .any(|prefix| key.starts_with(prefix)) =>
        {
            return Ok(());
        }
        // The key is never echoed: it may be a real one.
        Some(_) => {
            "Invalid API Key provided. The twin takes any secret test key (sk_test_…), and no live key."
        }
        None => "You did not provide an API key. Send it as 'Authorization: Bearer sk_test_…'.",
    };
    Err(Error::invalid(message).status(StatusCode::UNAUTHORIZED))
}

/// Stripe takes the key after `Basic` both encoded and as it is.
fn basic_user(headers: &HeaderMap) -> Option<String> {
    let (scheme, given) = headers
        .get(header::AUTHORIZATION)?
        .to_str()
        .ok()?
        .split_once(' ')?;
    let decoded = STANDARD
        .decode(given)
        .ok()
        .and_then(|bytes| String::from_utf8(bytes).ok());
    scheme
        .eq_ignore_ascii_case("basic")
        .then(|| decoded.unwrap_or_else(|| given.into()))
}
