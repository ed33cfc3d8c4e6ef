//! A session with an MCP server, over streamable HTTP or a child's standard streams.

use std::path::Path;
use std::time::{Duration, SystemTime};

use async_trait::async_trait;
use reqwest::header::HeaderMap;
use rigorrun_judge::value::Row;
use rmcp::model::{CallToolRequestParams, CallToolResponse, ProtocolVersion};
use rmcp::service::{
    ClientInitializeError, ClientLifecycleMode, ClientServiceExt, PeerRequestOptions,
    RunningService, ServiceError,
};
use rmcp::transport::StreamableHttpClientTransport;
use rmcp::transport::async_rw::AsyncRwTransport;
use rmcp::transport::streamable_http_client::{
    StreamableHttpClientTransportConfig, StreamableHttpError,
};
use rmcp::{RoleClient, Service};
use serde_json::{Value, json};
use url::Url;

use super::{Client, Error, LogEntry};
use crate::child::{self, Process};
use crate::http::{self, MAX_BODY_BYTES, root_cause};
use crate::tls::Certificates;
use crate::{address, log, retry_after};

pub enum Endpoint<'a> {
    Http {
        url: &'a Url,
        headers: &'a HeaderMap,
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

impl Session {
    /// Connects to one of our own servers: a twin or the proxy.
    pub async fn connect_local(
        url: &str,
        headers: &HeaderMap,
        timeout: Option<Duration>,
    ) -> Result<Self, Error> {
        let url = &Url::parse(url).map_err(|error| Error::transport(error.to_string()))?;
        let certificates = &Certificates::default();
        Self::connect(
            &Endpoint::Http {
                url,
                headers,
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
        let start = |mode| Self::start(endpoint, handler.clone(), mode, timeout);
        let handshake = async {
            match start(ClientLifecycleMode::Initialize).await? {
                Ok(session) => Ok(session),
                // The newest protocol has no handshake, so its servers refuse one.
                Err(refusal) => {
                    let preferred_versions = vec![ProtocolVersion::V_2026_07_28];
                    match start(ClientLifecycleMode::Discover { preferred_versions }).await {
                        Ok(Ok(session)) => Ok(session),
                        _ => Err(refusal),
                    }
                }
            }
        };
        within(timeout, handshake).await
    }

    /// The inner error is the server's refusal of this way to start.
    async fn start(
        endpoint: &Endpoint<'_>,
        handler: H,
        mode: ClientLifecycleMode,
        timeout: Option<Duration>,
    ) -> Result<Result<Self, Error>, Error> {
        let (started, process) = match *endpoint {
            Endpoint::Http {
                url,
                headers,
                certificates,
            } => {
                let transport = http_transport(url, headers, certificates)?;
                (handler.serve_with_lifecycle(transport, mode).await, None)
            }
            Endpoint::Command {
                program,
                args,
                folder,
            } => {
                let command = child::command_in(folder, program, args);
                let (process, stdin, stdout) =
                    Process::spawn_piped(command).map_err(Error::Spawn)?;
                let transport = AsyncRwTransport::new_client(stdout, stdin)
                    .with_max_line_length(MAX_BODY_BYTES);
                (
                    handler.serve_with_lifecycle(transport, mode).await,
                    Some(process),
                )
            }
        };
        let name = endpoint.name();
        let error = match started {
            Ok(service) => {
                return Ok(Ok(Self {
                    name,
                    service,
                    process,
                    timeout,
                }));
            }
            Err(error) => error,
        };
        let cause = match &error {
            ClientInitializeError::TransportError { error, .. } => http::explain(error),
            other => other.to_string(),
        };
        tracing::debug!("MCP {name}: cannot connect: {cause}");
        let failure = transport_error(cause, process.as_ref()).await;
        match error {
            ClientInitializeError::JsonRpcError(_) => Ok(Err(failure)),
            _ => Err(failure),
        }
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

fn http_transport(
    url: &Url,
    headers: &HeaderMap,
    certificates: &Certificates,
) -> Result<StreamableHttpClientTransport<reqwest::Client>, Error> {
    // This transport does not use `http::send`, and its errors may quote the whole address.
    http::hide_credentials(headers);
    log::hide(url.query().unwrap_or_default());
    let mut config = StreamableHttpClientTransportConfig::with_uri(url.as_str());
    config.custom_headers = headers
        .iter()
        .map(|(name, value)| (name.clone(), value.clone()))
        .collect();
    config.max_sse_event_size = MAX_BODY_BYTES;
    config.max_json_response_size = MAX_BODY_BYTES;
    let client = http::client_with(url, certificates).map_err(Error::transport)?;
    Ok(StreamableHttpClientTransport::with_client(client, config))
}

fn status_error(error: &(dyn std::error::Error + 'static)) -> Option<Error> {
    let StreamableHttpError::<reqwest::Error>::HttpStatus(answer) = error.downcast_ref()? else {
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
