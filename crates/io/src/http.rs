//! The HTTP client. It sends each request once, to the address given, and logs it.

use std::error::Error;
use std::time::{Duration, Instant};

use reqwest::header::{HeaderMap, HeaderName, HeaderValue, SET_COOKIE};
use reqwest::{Client, RequestBuilder, Response, StatusCode};
use rigorrun_judge::sensitive::is_secret_parameter;
use tracing::{debug, trace};
use url::Url;

use crate::address::{self, is_local};
use crate::log;

pub const CONNECT_TIMEOUT: Duration = Duration::from_secs(10);

/// The limit on one answer from an agent, a system or a model.
pub const MAX_BODY_BYTES: usize = 16 << 20;

/// A request is never retried, so it would fail if the server closed a pooled connection just as we
/// reused it. No server closes one this soon.
const MAX_IDLE: Duration = Duration::from_millis(20);

/// A client for the server at `url`. It follows no redirect, and limits only the time to connect.
pub fn client(url: &Url) -> Result<Client, String> {
    build(url, url.scheme() == "https" || !is_local(url))
}

/// Like `client`, but it can also reach other hosts over HTTPS when `url` is a local one.
pub fn client_with_tls(url: &Url) -> Result<Client, String> {
    build(url, true)
}

fn build(url: &Url, needs_tls: bool) -> Result<Client, String> {
    let mut builder = Client::builder()
        .user_agent(concat!("rigorrun/", env!("CARGO_PKG_VERSION")))
        .redirect(reqwest::redirect::Policy::none())
        .retry(reqwest::retry::never())
        .connect_timeout(CONNECT_TIMEOUT)
        .pool_idle_timeout(MAX_IDLE);
    if is_local(url) {
        builder = builder.no_proxy();
    }
    if !needs_tls {
        // Loading the system's certificates is slow, and fails where there are none.
        builder = builder.tls_certs_only([]);
    }
    builder.build().map_err(|error| root_cause(&error))
}

/// Sends a request and waits for the response's headers. An error never holds the address, whose
/// query may be secret.
pub async fn send(request: RequestBuilder) -> reqwest::Result<Response> {
    let (client, request) = request.build_split();
    let request = request.map_err(reqwest::Error::without_url)?;
    if !log::is_enabled() {
        return client
            .execute(request)
            .await
            .map_err(reqwest::Error::without_url);
    }
    let name = format!("{} {}", request.method(), address::display(request.url()));
    hide_credentials(request.headers());
    let body = request.body().and_then(|body| body.as_bytes());
    trace!(
        "{name} > {} {}",
        list(request.headers()),
        String::from_utf8_lossy(body.unwrap_or_default())
    );
    let started = Instant::now();
    let response = client
        .execute(request)
        .await
        .map_err(reqwest::Error::without_url);
    let time = started.elapsed();
    match &response {
        Ok(response) => {
            hide_credentials(response.headers());
            debug!("{name}: {} in {time:.1?}", response.status());
        }
        Err(error) => debug!("{name}: failed in {time:.1?}: {}", root_cause(error)),
    }
    response
}

/// Reads and logs a whole body. `None` if it is longer than `max_bytes`.
pub async fn read_body(
    response: &mut Response,
    max_bytes: usize,
) -> reqwest::Result<Option<Vec<u8>>> {
    if response.content_length() > Some(max_bytes as u64) {
        return Ok(None);
    }
    let mut body = Vec::new();
    while let Some(chunk) = response
        .chunk()
        .await
        .map_err(reqwest::Error::without_url)?
    {
        if body.len() + chunk.len() > max_bytes {
            return Ok(None);
        }
        body.extend_from_slice(&chunk);
    }
    log_body(response, &body);
    Ok(Some(body))
}

/// For a caller that reads the body itself.
pub fn log_body(response: &Response, body: &[u8]) {
    // A server that refuses a key may quote a part of it, which no mask would match.
    if ![StatusCode::UNAUTHORIZED, StatusCode::FORBIDDEN].contains(&response.status()) {
        trace!(
            "{} < {}",
            address::display(response.url()),
            String::from_utf8_lossy(body)
        );
    }
}

/// The innermost cause of an error, such as "Connection refused".
pub fn root_cause(error: &dyn Error) -> String {
    error.source().map_or_else(|| error.to_string(), root_cause)
}

fn is_credential(name: &HeaderName, value: &HeaderValue) -> bool {
    let is_named_so = name != "idempotency-key" && is_secret_parameter(name.as_str());
    value.is_sensitive() || name == SET_COOKIE || is_named_so
}

/// Keeps the credentials in these headers out of the log, also where a body repeats them.
pub(crate) fn hide_credentials(headers: &HeaderMap) {
    for (name, value) in headers
        .iter()
        .filter(|(name, value)| is_credential(name, value))
    {
        let value = String::from_utf8_lossy(value.as_bytes());
        match value.split_once(';') {
            Some((cookie, _attributes)) if name == SET_COOKIE => log::hide(cookie),
            _ => log::hide(&value),
        }
    }
}

fn list(headers: &HeaderMap) -> String {
    let shown = headers.iter().map(|(name, value)| match value.to_str() {
        Ok(text) if !is_credential(name, value) => format!("{name}: {text};"),
        _ => format!("{name}: [secret];"),
    });
    Vec::from_iter(shown).join(" ")
}
