//! The HTTP under a session: its headers and token, and what a refusal says about the address.

use std::collections::HashMap;
use std::io;
use std::sync::Arc;

use futures_util::stream::BoxStream;
use reqwest::header::{ACCEPT, HeaderMap, HeaderName, HeaderValue, LOCATION};
use rmcp::model::ClientJsonRpcMessage;
use rmcp::transport::StreamableHttpClientTransport;
use rmcp::transport::streamable_http_client::{
    SseError, StreamableHttpClient, StreamableHttpClientTransportConfig, StreamableHttpError,
    StreamableHttpPostResponse, StreamableHttpResponseLimits,
};
use serde_json::json;
use sse_stream::Sse;
use url::Url;

use super::Error;
use super::oauth::OAuth;
use crate::http::{self, MAX_BODY_BYTES};
use crate::tls::Certificates;
use crate::{address, log};

const NEEDS_LOGIN: &str = "HTTP 401, so it needs a login or refuses this one. For OAuth, run \
    `rigorrun login --mcp URL NAME` and give --oauth NAME, or give --client-id and --client-secret \
    (in project.yaml: `oauth`). For a fixed token, give --header authorization=NAME";
const REFUSES_TOKEN: &str = "HTTP 401, even for a new token; check that the authorization server \
    issues tokens for this address";

pub(super) type HttpError = StreamableHttpError<reqwest::Error>;
pub(super) type Events = BoxStream<'static, Result<Sse, SseError>>;
type Headers = HashMap<HeaderName, HeaderValue>;

#[derive(Clone)]
pub(super) struct Remote {
    pub url: Url,
    pub headers: Headers,
    client: reqwest::Client,
    oauth: Option<Arc<OAuth>>,
}

/// What a server that refused the handshake wants instead.
pub(super) enum Detour {
    /// The same address, with its last `/` added or removed.
    Slash(Url),
    /// It may speak the older transport.
    Sse,
}

impl Remote {
    pub fn new(
        url: &Url,
        headers: &HeaderMap,
        oauth: Option<&Arc<OAuth>>,
        certificates: &Certificates,
    ) -> Result<Self, Error> {
        // rmcp does not use `http::send`, and its errors may quote the whole address.
        http::hide_credentials(headers);
        log::hide(url.query().unwrap_or_default());
        let owned = |(name, value): (&HeaderName, &HeaderValue)| (name.clone(), value.clone());
        Ok(Self {
            url: url.clone(),
            headers: headers.iter().map(owned).collect(),
            client: http::client_with(url, certificates).map_err(Error::transport)?,
            oauth: oauth.cloned(),
        })
    }

    pub fn streamable(&self) -> StreamableHttpClientTransport<Self> {
        let mut config = StreamableHttpClientTransportConfig::with_uri(self.url.as_str());
        config.custom_headers.clone_from(&self.headers);
        StreamableHttpClientTransport::with_client(self.clone(), config)
    }

    /// Sends a ping, since rmcp keeps neither the status nor the headers of a refusal. An error says
    /// more than the refusal did.
    pub async fn detour(&self) -> Result<Option<Detour>, Error> {
        let token = self.token(None).await.map_err(Error::transport)?;
        let request = (self.client.post(self.url.clone()))
            .headers(self.headers.clone().into_iter().collect())
            .header(ACCEPT, "application/json, text/event-stream")
            .json(&json!({ "jsonrpc": "2.0", "id": 0, "method": "ping" }));
        let request = token
            .iter()
            .fold(request, |it, token| it.bearer_auth(token));
        let Ok(response) = http::send(request).await else {
            return Ok(None);
        };
        let location = response.headers().get(LOCATION);
        let target = location.and_then(|it| self.url.join(it.to_str().ok()?).ok());
        match (response.status().as_u16(), target) {
            (status @ 300..400, Some(target)) => match with_slash_of(&self.url, &target) {
                Some(url) => Ok(Some(Detour::Slash(url))),
                None => Err(Error::transport(format!(
                    "HTTP {status}, a redirect to {}, which is not followed; if that is the server, \
                     give that address with --mcp (in project.yaml: `url`)",
                    address::display(&target)
                ))),
            },
            (401, _) => Err(Error::transport(self.why_unauthorized())),
            (400 | 404 | 405, _) => Ok(Some(Detour::Sse)),
            _ => Ok(None),
        }
    }

    fn why_unauthorized(&self) -> &'static str {
        self.oauth.as_ref().map_or(NEEDS_LOGIN, |_| REFUSES_TOKEN)
    }

    async fn token(&self, refused: Option<&str>) -> Result<Option<String>, String> {
        match &self.oauth {
            Some(oauth) => oauth.token(refused).await.map(Some),
            None => Ok(None),
        }
    }

    /// A server does nothing for a request whose token it refuses, so that one is sent once more,
    /// with a new token.
    async fn authorized<T, F: Future<Output = Result<T, HttpError>>>(
        &self,
        send: impl Fn(Option<String>) -> F,
    ) -> Result<T, HttpError> {
        let token = self.token(None).await.map_err(failure)?;
        let mut result = send(token.clone()).await;
        if token.is_some() && matches!(result, Err(HttpError::AuthRequired(_))) {
            result = send(self.token(token.as_deref()).await.map_err(failure)?).await;
        }
        result.map_err(|error| match error {
            HttpError::AuthRequired(_) => failure(self.why_unauthorized()),
            HttpError::InsufficientScope(ref refusal)
                if let Some(scope) = &refusal.required_scope =>
            {
                failure(format!(
                    "HTTP 403, since the token lacks the scope {scope}; ask for it with --scope"
                ))
            }
            other => other,
        })
    }
}

fn failure(why: impl Into<String>) -> HttpError {
    io::Error::other(why.into()).into()
}

/// `url` with the path of `target`, if they differ by a last `/`. The scheme and the port stay ours,
/// since a server behind a gateway often redirects to its own.
fn with_slash_of(url: &Url, target: &Url) -> Option<Url> {
    let [from, to] = [url, target].map(Url::path);
    let is_slash = to.strip_suffix('/') == Some(from) || from.strip_suffix('/') == Some(to);
    let mut moved = url.clone();
    moved.set_path(to);
    (is_slash && url.host() == target.host()).then_some(moved)
}

impl StreamableHttpClient for Remote {
    type Error = reqwest::Error;

    async fn post_message(
        &self,
        uri: Arc<str>,
        message: ClientJsonRpcMessage,
        session: Option<Arc<str>>,
        _: Option<String>,
        headers: Headers,
    ) -> Result<StreamableHttpPostResponse, HttpError> {
        let mut limits = StreamableHttpResponseLimits::default();
        limits.max_sse_event_size = MAX_BODY_BYTES;
        limits.max_json_response_size = MAX_BODY_BYTES;
        let send = |token| {
            let (uri, message) = (uri.clone(), message.clone());
            let (session, headers) = (session.clone(), headers.clone());
            (self.client)
                .post_message_with_response_limits(uri, message, session, token, headers, limits)
        };
        self.authorized(send).await
    }

    async fn delete_session(
        &self,
        uri: Arc<str>,
        session: Arc<str>,
        _: Option<String>,
        headers: Headers,
    ) -> Result<(), HttpError> {
        // No refresh here: the process may end before the new token is stored.
        let token = match &self.oauth {
            Some(oauth) => oauth.last_token().await,
            None => None,
        };
        self.client
            .delete_session(uri, session, token, headers)
            .await
    }

    async fn get_stream(
        &self,
        uri: Arc<str>,
        session: Option<Arc<str>>,
        last_event: Option<String>,
        _: Option<String>,
        headers: Headers,
    ) -> Result<Events, HttpError> {
        let send = |token| {
            self.client.get_stream_with_max_sse_event_size(
                uri.clone(),
                session.clone(),
                last_event.clone(),
                token,
                headers.clone(),
                MAX_BODY_BYTES,
            )
        };
        self.authorized(send).await
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn only_a_last_slash_is_taken_from_a_redirect() {
        let url = "https://a.example/mcp?k=1".parse().unwrap();
        let moved = |to: &str| with_slash_of(&url, &to.parse().unwrap()).map(String::from);
        let expected = Some("https://a.example/mcp/?k=1".to_owned());
        assert_eq!(moved("https://a.example/mcp/"), expected);
        assert_eq!(moved("http://a.example:8000/mcp/"), expected);
        for target in [
            "https://b.example/mcp/",
            "https://a.example/v2/",
            "https://a.example/mcp",
        ] {
            assert_eq!(moved(target), None, "{target}");
        }
    }
}
