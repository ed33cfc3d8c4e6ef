//! Which of an agent's HTTP headers are its credentials.

use std::sync::LazyLock;

use axum::http::HeaderMap;
use regex::Regex;

/// A CSRF or XSRF token is not one, since it does not identify the caller.
pub(super) fn is_credential(header: &str) -> bool {
    static CREDENTIAL: LazyLock<Regex> = LazyLock::new(|| {
        Regex::new("authorization|cookie|api-?key|token").expect("a valid pattern")
    });
    CREDENTIAL.is_match(header) && !header.contains("srf")
}

/// The credentials, if there are any, and with them the `x-` headers, which often name a tenant.
pub(super) fn headers_to_forward(headers: &HeaderMap) -> HeaderMap {
    let has_any = headers.keys().any(|name| is_credential(name.as_str()));
    let is_forwarded = |name: &str| has_any && (is_credential(name) || name.starts_with("x-"));
    let forwarded = headers
        .iter()
        .filter(|(name, _)| is_forwarded(name.as_str()));
    forwarded
        .map(|(name, value)| (name.clone(), value.clone()))
        .collect()
}
