//! Makes rmcp's OAuth requests with our own client. Their bodies hold credentials, and are never
//! logged.

use std::time::Duration;

use axum::http::{Request, Response};
use rmcp::transport::auth::{
    OAuthHttpClient, OAuthHttpClientError, OAuthHttpClientFuture, OAuthHttpRequest,
};
use tracing::debug;
use url::Url;

use crate::address::{self, is_local};
use crate::http;
use crate::limited::MAX_SMALL_FILE;
use crate::tls::Certificates;

const TIMEOUT: Duration = Duration::from_secs(30);

pub(super) struct Requests {
    server: Url,
    certificates: Certificates,
}

impl Requests {
    pub fn new(server: &Url, certificates: &Certificates) -> Self {
        Self {
            server: server.clone(),
            certificates: certificates.clone(),
        }
    }

    async fn send(
        &self,
        request: Request<Vec<u8>>,
    ) -> Result<Response<Vec<u8>>, OAuthHttpClientError> {
        let mut request = reqwest::Request::try_from(request)?;
        *request.timeout_mut() = Some(TIMEOUT);
        check_address(&self.server, request.url())?;
        let name = format!("{} {}", request.method(), address::display(request.url()));
        let failed =
            |error: reqwest::Error| format!("{name}: {}", http::explain(&error.without_url()));
        let sent = http::client_with(request.url(), &self.certificates)?.execute(request);
        let mut answer = sent.await.map_err(failed)?;
        debug!("{name}: {}", answer.status());
        let mut response = Response::new(Vec::new());
        *response.status_mut() = answer.status();
        response.headers_mut().clone_from(answer.headers());
        // Asked for its metadata, a server may open a stream that never ends.
        let kind = answer.headers().get("content-type");
        if kind.is_some_and(|it| it.as_bytes().starts_with(b"text/event-stream")) {
            return Ok(response);
        }
        while let Some(chunk) = answer.chunk().await.map_err(failed)? {
            response.body_mut().extend_from_slice(&chunk);
            if response.body().len() > MAX_SMALL_FILE {
                return Err(format!("{name}: the answer is too large").into());
            }
        }
        Ok(response)
    }
}

impl OAuthHttpClient for Requests {
    fn execute(&self, request: OAuthHttpRequest) -> OAuthHttpClientFuture<'_> {
        Box::pin(self.send(request.request))
    }
}

/// The server chooses these addresses, so it must not lead a credential to plain http, nor lead us
/// from another machine to this one.
pub(super) fn check_address(server: &Url, url: &Url) -> Result<(), String> {
    let is_allowed = match (url.scheme(), is_local(url)) {
        ("http" | "https", true) => is_local(server),
        ("https", false) => true,
        _ => url.origin() == server.origin(),
    };
    is_allowed.then_some(()).ok_or_else(|| {
        format!(
            "it names {}, which is refused: an authorization server needs https, and is on this \
             machine only if the MCP server is",
            address::display(url)
        )
    })
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn a_server_cannot_lead_to_plain_http_or_to_this_machine() {
        for (server, url, is_allowed) in [
            ("https://a.example/mcp", "https://id.example/token", true),
            ("http://127.0.0.1:1/mcp", "http://localhost:2/token", true),
            ("http://desk:1/mcp", "http://desk:1/token", true),
            ("http://desk:1/mcp", "http://desk:2/token", false),
            ("https://a.example/mcp", "http://a.example/token", false),
            ("https://a.example/mcp", "https://127.0.0.1/token", false),
            ("http://127.0.0.1:1/mcp", "file:///authorize", false),
        ] {
            let checked = check_address(&server.parse().unwrap(), &url.parse().unwrap());
            assert_eq!(checked.is_ok(), is_allowed, "{server} {url}");
        }
    }
}
