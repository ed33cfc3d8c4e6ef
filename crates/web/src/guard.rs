//! Authenticates requests, and sets the security headers of responses.
//!
//! The token in the printed address is exchanged for two things. A cookie lets a request read,
//! and is as private as the path in `urls`, which shows in the address bar. A request that changes
//! something therefore also needs the form key, which is in no page: the script keeps it in storage
//! that belongs to this port alone.

use axum::extract::{Request, State};
use axum::http::{HeaderMap, HeaderValue, Method, StatusCode, header};
use axum::middleware::Next;
use axum::response::{IntoResponse, Redirect, Response};
use rigorrun_engine::drive;
use subtle::ConstantTimeEq;

use crate::app::{App, Keys};
use crate::error::WebError;
use crate::layout::Page;
use crate::{assets, urls};

const FORM_KEY: &str = "rigorrun-key";

const HEADERS: [(&str, &str); 7] = [
    (
        "content-security-policy",
        "default-src 'none'; script-src 'self'; style-src 'self'; img-src 'self'; \
         connect-src 'self'; form-action 'self'; base-uri 'none'; frame-ancestors 'none'",
    ),
    ("cache-control", "no-store"),
    ("cross-origin-opener-policy", "same-origin"),
    ("cross-origin-resource-policy", "same-origin"),
    ("referrer-policy", "same-origin"),
    ("x-content-type-options", "nosniff"),
    ("x-frame-options", "DENY"),
];

impl Keys {
    /// Another host name may be DNS rebinding, and another port is another program's page.
    fn is_own_origin(&self, headers: &HeaderMap) -> bool {
        let host = text(headers, "host").unwrap_or_default().to_lowercase();
        let (name, port) = host.split_once(':').unwrap_or((&host, "80"));
        let is_embedded_elsewhere = matches!(
            text(headers, "sec-fetch-site"),
            Some("same-site" | "cross-site")
        ) && text(headers, "sec-fetch-dest") != Some("document");
        matches!(name, "127.0.0.1" | "localhost")
            && port.parse() == Ok(self.port)
            && text(headers, "origin").is_none_or(|origin| origin == format!("http://{host}"))
            && !is_embedded_elsewhere
    }

    fn has_cookie(&self, headers: &HeaderMap) -> bool {
        let lines = headers.get_all(header::COOKIE).into_iter();
        let mut cookies = lines.flat_map(|line| line.as_bytes().split(|&byte| byte == b';'));
        cookies.any(|cookie| same(cookie.trim_ascii(), &self.cookie))
    }

    fn exchange(&self, headers: &HeaderMap) -> Response {
        let root = urls::root();
        let cookie = format!("{}; Path={root}; HttpOnly; SameSite=Strict", self.cookie);
        let (cookie, onward) = (
            [(header::SET_COOKIE, cookie)],
            format!("{root}#key={}", self.form),
        );
        if text(headers, "sec-fetch-site") != Some("cross-site") {
            return (cookie, Redirect::to(&onward)).into_response();
        }
        // A redirect would still count as coming from elsewhere, and go without the cookie.
        let page =
            Page::new("Opening").body(maud::html! { h1 { a href=(onward) { "Open rigorrun" } } });
        (
            cookie,
            [(header::REFRESH, format!("0; url={onward}"))],
            page,
        )
            .into_response()
    }
}

fn text<'a>(headers: &'a HeaderMap, name: &str) -> Option<&'a str> {
    Some(headers.get(name)?.to_str().unwrap_or_default())
}

fn same(given: impl AsRef<[u8]>, secret: &str) -> bool {
    given.as_ref().ct_eq(secret.as_bytes()).into()
}

pub async fn admit(State(app): State<App>, request: Request, next: Next) -> Response {
    let mut response = answer(&app, request, next).await;
    for (name, value) in HEADERS {
        (response.headers_mut().entry(name)).or_insert(HeaderValue::from_static(value));
    }
    response
}

async fn answer(app: &App, request: Request, next: Next) -> Response {
    let (keys, headers, uri) = (&app.keys, request.headers(), request.uri());
    if !keys.is_own_origin(headers) {
        let why = "rigorrun answers only its own pages, at the address that it printed.";
        return (StatusCode::FORBIDDEN, why).into_response();
    }
    if assets::has(uri.path()) {
        return next.run(request).await;
    }
    if uri.path().starts_with(drive::PREFIX) {
        return app.drive.answer(request).await;
    }
    let token = uri.query().and_then(|query| query.strip_prefix("token="));
    let only_reads = matches!(*request.method(), Method::GET | Method::HEAD);
    if only_reads && token.is_some_and(|token| same(token, &keys.token)) {
        return keys.exchange(headers);
    }
    let has_form_key = text(headers, FORM_KEY).is_some_and(|key| same(key, &keys.form));
    match (keys.has_cookie(headers), only_reads) {
        (false, _) => WebError::unauthorized(StatusCode::UNAUTHORIZED).into_response(),
        (true, _) if has_form_key => for_script(next.run(request).await),
        (true, true) => next.run(request).await,
        (true, false) => WebError::unauthorized(StatusCode::FORBIDDEN).into_response(),
    }
}

/// The script sends every form, so that the page keeps what was typed and no value comes back.
/// It is told where to go next, or given something to show beside the form.
fn for_script(response: Response) -> Response {
    if let Some(problem) = response.extensions().get::<WebError>() {
        return problem.inline_response();
    }
    match response.headers().get(header::LOCATION) {
        Some(place) => ([("rigorrun-next", place.clone())], "").into_response(),
        None => response,
    }
}
