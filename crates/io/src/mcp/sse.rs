//! The HTTP+SSE transport of protocol version 2024-11-05, which rmcp lacks. One event stream carries
//! all that the server sends, and its first event says where to post.

use std::sync::Arc;

use futures_util::StreamExt;
use rmcp::RoleClient;
use rmcp::model::{ClientJsonRpcMessage, ServerJsonRpcMessage};
use rmcp::transport::Transport;
use rmcp::transport::streamable_http_client::StreamableHttpClient;
use tokio::time::timeout;

use super::Error;
use super::remote::{Events, HttpError, Remote};
use crate::http::{CONNECT_TIMEOUT, root_cause};
use crate::{address, log};

pub(super) struct SseTransport {
    remote: Remote,
    endpoint: Arc<str>,
    events: Events,
}

impl SseTransport {
    /// `None` if the server does not speak this transport.
    pub async fn open(remote: &Remote) -> Result<Option<Self>, Error> {
        let (url, headers) = (remote.url.as_str().into(), remote.headers.clone());
        let mut events = match remote.get_stream(url, None, None, None, headers).await {
            Ok(events) => events,
            Err(HttpError::Io(why)) => return Err(Error::transport(root_cause(&why))),
            Err(_) => return Ok(None),
        };
        let first = async {
            loop {
                let event = events.next().await?.ok()?;
                if event.data.is_some() {
                    return event
                        .data
                        .filter(|_| event.event.as_deref() == Some("endpoint"));
                }
            }
        };
        let Ok(Some(first)) = timeout(CONNECT_TIMEOUT, first).await else {
            return Ok(None);
        };
        let Ok(endpoint) = remote.url.join(first.trim()) else {
            return Ok(None);
        };
        log::hide(endpoint.query().unwrap_or_default());
        if endpoint.origin() != remote.url.origin() {
            return Err(Error::transport(format!(
                "it asks for its messages at {}, and credentials go to no other origin; give the \
                 address of its stream at that origin with --mcp (in project.yaml: `url`)",
                address::display(&endpoint)
            )));
        }
        Ok(Some(Self {
            remote: remote.clone(),
            endpoint: endpoint.as_str().into(),
            events,
        }))
    }
}

impl Transport<RoleClient> for SseTransport {
    type Error = HttpError;

    fn send(
        &mut self,
        message: ClientJsonRpcMessage,
    ) -> impl Future<Output = Result<(), HttpError>> + Send + 'static {
        let (remote, endpoint) = (self.remote.clone(), self.endpoint.clone());
        async move {
            let posted = remote.post_message(endpoint, message, None, None, remote.headers.clone());
            posted.await.map(drop)
        }
    }

    async fn receive(&mut self) -> Option<ServerJsonRpcMessage> {
        loop {
            let event = self.events.next().await?.ok()?;
            if event.event.is_none_or(|it| it == "message")
                && let Ok(message) = serde_json::from_str(&event.data.unwrap_or_default())
            {
                return Some(message);
            }
        }
    }

    async fn close(&mut self) -> Result<(), HttpError> {
        Ok(())
    }
}
