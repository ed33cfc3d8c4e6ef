//! The HTTP client. It sends each request once, to the address given, and logs it.

use std::error::Error;
use std::sync::OnceLock;
use std::time::{Duration, Instant};

use reqwest::header::{HeaderMap, HeaderName, HeaderValue, LOCATION, SET_COOKIE};
use reqwest::{Client, RequestBuilder, Response, StatusCode};
use rigorrun_judge::diagnostic::Diagnostic;
use rigorrun_judge::sensitive::is_secret_parameter;
use rmcp::transport::streamable_http_client::StreamableHttpError;
use tracing::{debug, trace};
use url::Url;

use crate::address::{self, is_local};
use crate::gzip::Gunzip;
use crate::log;
use crate::private_network::{self, NotPrivate};
use crate::tls::{self, Certificates};

pub const CONNECT_TIMEOUT: Duration = Duration::from_secs(10);

/// The limit on one answer from an agent, a system or a model.
pub const MAX_BODY_BYTES: usize = 16 << 20;

/// A request is never retried, so it would fail if the server closed a pooled connection just as we
/// reused it. No server closes one this soon.
const MAX_IDLE: Duration = Duration::from_millis(20);

/// A client for the server at `url`. It follows no redirect, and limits only the time to connect.
pub fn client(url: &Url) -> Result<Client, String> {
    client_with(url, &Certificates::default())
}

/// Off this machine, plain http goes only to a private network, and never through a proxy.
pub fn client_with(url: &Url, certificates: &Certificates) -> Result<Client, String> {
    let builder = Client::builder()
        .user_agent(concat!("rigorrun/", env!("CARGO_PKG_VERSION")))
        .redirect(reqwest::redirect::Policy::none())
        .retry(reqwest::retry::never())
        .connect_timeout(CONNECT_TIMEOUT)
        .pool_idle_timeout(MAX_IDLE)
        .tls_backend_preconfigured(certificates.client_config()?);
    let builder = match Route::of(url)? {
        Route::Local => builder.no_proxy(),
        Route::Private => builder.no_proxy().dns_resolver(private_network::Resolver),
        Route::Public => builder,
    };
    builder.build().map_err(|error| root_cause(&error))
}

#[derive(Clone, Copy)]
enum Route {
    Local,
    Private,
    Public,
}

impl Route {
    fn of(url: &Url) -> Result<Self, String> {
        match url.scheme() {
            _ if is_local(url) => Ok(Self::Local),
            "https" => Ok(Self::Public),
            _ => (private_network::check_literal(url).map(|()| Self::Private))
                .map_err(|error| error.to_string()),
        }
    }
}

/// For a caller with several servers. Each kind of client is made when it is first needed.
pub struct Clients {
    pub certificates: Certificates,
    by_route: [OnceLock<Result<Client, String>>; 3],
}

impl Clients {
    pub fn new(certificates: Certificates) -> Self {
        Self {
            certificates,
            by_route: Default::default(),
        }
    }

    pub fn get(&self, url: &Url) -> Result<&Client, String> {
        let slot = &self.by_route[Route::of(url)? as usize];
        let client = slot.get_or_init(|| client_with(url, &self.certificates));
        client.as_ref().map_err(String::clone)
    }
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
    if let Some(mut gzip) = Gunzip::of(response.headers(), max_bytes) {
        let unpacked = gzip.push(&body);
        if unpacked.len() > max_bytes {
            return Ok(None);
        }
        // Part of a body must not pass for all of it.
        if gzip.is_whole() {
            body = unpacked;
        }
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

/// Why a connection was refused and what to change, unless the server is simply not there.
pub fn refusal(error: &(dyn Error + 'static)) -> Option<Diagnostic> {
    let not_private = find::<NotPrivate>(error).map(|it| it.to_string().into());
    not_private.or_else(|| find(error).map(tls::explain))
}

/// The `refusal`, or else the `root_cause`.
pub fn explain(error: &(dyn Error + 'static)) -> String {
    let error = find::<reqwest::Error>(error).map_or(error, |it| it as &dyn Error);
    refusal(error).map_or_else(|| root_cause(error), |it| it.to_string())
}

pub fn is_tls_error(error: &(dyn Error + 'static)) -> bool {
    find::<rustls::Error>(error).is_some()
}

/// The first error of this type among the causes. `source` skips what an I/O error wraps, and what
/// the MCP transport's does.
fn find<'a, T: Error + 'static>(error: &'a (dyn Error + 'static)) -> Option<&'a T> {
    if let Some(found) = error.downcast_ref() {
        return Some(found);
    }
    if let Some(StreamableHttpError::<reqwest::Error>::Client(wrapped)) = error.downcast_ref() {
        return find(wrapped);
    }
    match error.downcast_ref().and_then(std::io::Error::get_ref) {
        Some(wrapped) => find(wrapped),
        None => find(error.source()?),
    }
}

/// Where a response redirects to, safe to show.
pub fn redirect_target(response: &Response) -> Option<String> {
    let location = response.headers().get(LOCATION)?.to_str().ok()?;
    let url = response.url().join(location).ok()?;
    Some(url.origin().ascii_serialization() + url.path())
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
