//! The URLs of the pages.
//!
//! A browser sends a cookie to every port of a host, so any local server that the user visits could
//! learn it. It is sent only below its path, though. The pages therefore lie below a random one,
//! which no answer names to a request without the cookie or the token.

use std::sync::LazyLock;

use rigorrun_io::random;

static ROOT: LazyLock<String> = LazyLock::new(|| format!("/{}/", random::key(16)));

/// The address of the first screen. It ends in a slash.
pub fn root() -> &'static str {
    &ROOT
}

/// The address of a page, such as `packs/stripe`.
pub fn url(path: &str) -> String {
    format!("{}{path}", root())
}
