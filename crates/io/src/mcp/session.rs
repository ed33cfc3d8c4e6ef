//! A session with an MCP server, over HTTP or a child's standard streams.

use std::path::Path;
use std::sync::Arc;
use std::time::{Duration, SystemTime};

use async_trait::async_trait;
use reqwest::header::HeaderMap;
use rigorrun_judge::value::Row;
use rmcp::model::{CallToolRequestParams, CallToolResponse, ProtocolVersion};
use rmcp::service::{
    ClientInitializeError, ClientLifecycleMode, ClientServiceExt, PeerRequestOptions,
    RunningService, ServiceError,
};
use rmcp::transport::Transport;
use rmcp::transport::async_rw::AsyncRwTransport;
use rmcp::{RoleClient, Service};
use serde_json::{Value, json};
use url::Url;

use super::oauth::OAuth;
use super::remote::{Detour, HttpError, Remote};
use super::sse::SseTransport;
use super::{Client, Error, LogEntry};
use crate::child::{self, Process};
use crate::http::{self, MAX_BODY_BYTES, root_cause};
use crate::tls::Certificates;
use crate::{address, retry_after};

pub enum Endpoint<'a> {
    Http {
        url: &'a Url,
        headers: &'a HeaderMap,
        oauth: Option<&'a Arc<OAuth>>,
        certificates: &'a Certificates,
    },
    Command {
        program: &'a str,
        args: &'a [String],
        folder: &'a Path,
    },
}

impl Endpoint<'_> {
    /// Leaves out the query and the arguments, which may hold a credential.
    fn name(&self) -> String {
        match self {
            Self::Http { url, .. } => address::display(url),
            Self::Command { program, .. } => program.to_string(),
        }
    }
}

/// `H` handles the requests and notifications that the server sends. `()` declines them.
pub struct Session<H: Service<RoleClient> = ()> {
    name: String,
    service: RunningService<RoleClient, H>,
    process: Option<Process>,
    /// For each request.
    timeout: Option<Duration>,
}

/// Why a session did not start.
struct Failure {
    error: Error,
    kind: FailureKind,
}

#[derive(PartialEq)]
enum FailureKind {
    /// The server speaks MCP, and refused this way to start.
    Refused,
    /// An HTTP server answered, but not in MCP.
    NotMcp,
    Other,
}

impl From<Error> for Failure {
    fn from(error: Error) -> Self {
        let kind = FailureKind::Other;
        Self { error, kind }
    }
}

impl Session {
    /// Connects to one of our own servers: a twin or the proxy.
    pub async fn connect_local(
        url: &str,
        headers: &HeaderMap,
        timeout: Option<Duration>,
    ) -> Result<Self, Error> {
        let url = &Url::parse(url).map_err(|error| Error::transport(error.to_string()))?;
        let oauth = None;
        let certificates = &Certificates::default();
        Self::connect(
            &Endpoint::Http {
                url,
                headers,
                oauth,
                certificates,
            },
            (),
            timeout,
        )
        .await
    }
}

impl<H: Service<RoleClient> + Clone> Session<H> {
    pub async fn connect(
        endpoint: &Endpoint<'_>,
        handler: H,
        timeout: Option<Duration>,
    ) -> Result<Self, Error> {
        let name = &endpoint.name();
        let connecting = async {
            match *endpoint {
                Endpoint::Http {
                    url,
                    headers,
                    oauth,
                    certificates,
                } => {
                    let remote = Remote::new(url, headers, oauth, certificates)?;
                    Self::over_http(name, remote, &handler).await
                }
                Endpoint::Command {
                    program,
                    args,
                    folder,
                } => {
                    let spawn = || {
                        let command = child::command_in(folder, program, args);
                        let (process, stdin, stdout) =
                            Process::spawn_piped(command).map_err(Error::Spawn)?;
                        let transport = AsyncRwTransport::new_client(stdout, stdin)
                            .with_max_line_length(MAX_BODY_BYTES);
                        Ok((transport, Some(process)))
                    };
                    let started = Self::negotiate(name, &handler, spawn).await;
                    started.map_err(|it| it.error)
                }
            }
        };
        let mut session = within(timeout, Box::pin(connecting)).await?;
        session.timeout = timeout;
        Ok(session)
    }

    /// Tries streamable HTTP, and then what the server's refusal points to.
    async fn over_http(name: &str, mut remote: Remote, handler: &H) -> Result<Self, Error> {
        let mut was_redirected = false;
        loop {
            let open = || Ok((remote.streamable(), None));
            let refusal = match Self::negotiate(name, handler, open).await {
                Err(failure) if failure.kind == FailureKind::NotMcp => failure.error,
                started => return started.map_err(|it| it.error),
            };
            match remote.detour().await? {
                Some(Detour::Slash(url)) if !was_redirected => {
                    (remote.url, was_redirected) = (url, true);
                }
                Some(Detour::Sse) => {
                    let transport = SseTransport::open(&remote).await?.ok_or(refusal)?;
                    let mode = ClientLifecycleMode::Initialize;
                    let started = Self::start(name, handler, (transport, None), mode).await;
                    return started.map_err(|it| it.error);
                }
                _ => return Err(refusal),
            }
        }
    }

    async fn negotiate<T: Transport<RoleClient> + 'static>(
        name: &str,
        handler: &H,
        open: impl Fn() -> Result<(T, Option<Process>), Error>,
    ) -> Result<Self, Failure> {
        let opened = open()?;
        match Self::start(name, handler, opened, ClientLifecycleMode::Initialize).await {
            // The newest protocol has no handshake, so its servers refuse one.
            Err(refusal) if refusal.kind == FailureKind::Refused => {
                let preferred_versions = vec![ProtocolVersion::V_2026_07_28];
                let mode = ClientLifecycleMode::Discover { preferred_versions };
                let opened = open()?;
                Self::start(name, handler, opened, mode)
                    .await
                    .map_err(|_| refusal)
            }
            started => started,
        }
    }

    async fn start<T: Transport<RoleClient> + 'static>(
        name: &str,
        handler: &H,
        (transport, process): (T, Option<Process>),
        mode: ClientLifecycleMode,
    ) -> Result<Self, Failure> {
        let error = match handler.clone().serve_with_lifecycle(transport, mode).await {
            Ok(service) => {
                return Ok(Self {
                    name: name.into(),
                    service,
                    process,
                    timeout: None,
                });
            }
            Err(error) => error,
        };
        let (cause, kind) = match &error {
            ClientInitializeError::TransportError { error, .. } => match error.error.downcast_ref()
            {
                Some(HttpError::UnexpectedServerResponse(_)) => {
                    (root_cause(error), FailureKind::NotMcp)
                }
                _ => (http::explain(error), FailureKind::Other),
            },
            ClientInitializeError::JsonRpcError(_) => (error.to_string(), FailureKind::Refused),
            other => (other.to_string(), FailureKind::Other),
        };
        tracing::debug!("MCP {name}: cannot connect: {cause}");
        let error = transport_error(cause, process.as_ref()).await;
        Err(Failure { error, kind })
    }

    /// The server's `capabilities`, `serverInfo` and `instructions`.
    pub fn server_info(&self) -> Value {
        json!(self.service.peer_info().as_deref())
    }

    /// Calls a tool once, and answers no question about the call. The result is well formed.
    pub async fn call_tool(&self, name: &str, args: &Row) -> Result<Value, Error> {
        let params = CallToolRequestParams::new(name.to_owned()).with_arguments(args.clone());
        let entry = LogEntry::start(&self.name, "tools/call", &json!(params));
        let call = async {
            match self.service.call_tool_once(params).await {
                Ok(CallToolResponse::Complete(result)) => Ok(json!(result)),
                Ok(_) => Err(Error::NeedsInput),
                Err(error) => Err(self.error(error).await),
            }
        };
        entry.finish(within(self.timeout, call).await)
    }

    /// `Client::send`, which first gives `on_sent` the request's progress token.
    pub async fn send_tracked(
        &self,
        method: &str,
        params: Value,
        on_sent: impl FnOnce(Value) + Send,
    ) -> Result<Value, Error> {
        let request = serde_json::from_value(json!({ "method": method, "params": params }));
        let request = request.map_err(|error| Error::transport(error.to_string()))?;
        let options = self
            .timeout
            .map(PeerRequestOptions::with_timeout)
            .unwrap_or_default();
        let response = match self
            .service
            .send_request_with_option(request, options)
            .await
        {
            Ok(sent) => {
                on_sent(json!(sent.progress_token));
                sent.await_response().await
            }
            Err(error) => Err(error),
        };
        match response {
            Ok(result) => Ok(json!(result)),
            Err(error) => Err(self.error(error).await),
        }
    }

    async fn error(&self, error: ServiceError) -> Error {
        match error {
            ServiceError::McpError(error) => Error::Server(error),
            ServiceError::Timeout { .. } => Error::Timeout,
            ServiceError::TransportSend(sent) if let Some(status) = status_error(&*sent.error) => {
                status
            }
            other => {
                let cause = root_cause(&other);
                transport_error(cause, self.process.as_ref()).await
            }
        }
    }
}

#[async_trait]
impl<H: Service<RoleClient> + Clone> Client for Session<H> {
    fn server_name(&self) -> &str {
        &self.name
    }

    async fn send(&self, method: &str, params: Value) -> Result<Value, Error> {
        self.send_tracked(method, params, drop).await
    }
}

fn status_error(error: &(dyn std::error::Error + 'static)) -> Option<Error> {
    let HttpError::HttpStatus(answer) = error.downcast_ref()? else {
        return None;
    };
    let asked = answer.retry_after.as_deref();
    Some(Error::Status {
        status: answer.status,
        retry_after: asked.and_then(|it| retry_after::parse(it, SystemTime::now())),
    })
}

async fn transport_error(cause: String, process: Option<&Process>) -> Error {
    let stderr = match process {
        Some(process) => process.stderr_excerpt().await,
        None => String::new(),
    };
    Error::Transport { cause, stderr }
}

async fn within<T>(
    timeout: Option<Duration>,
    work: impl Future<Output = Result<T, Error>>,
) -> Result<T, Error> {
    let limited = tokio::time::timeout(timeout.unwrap_or(Duration::MAX), work);
    limited.await.unwrap_or(Err(Error::Timeout))
}
