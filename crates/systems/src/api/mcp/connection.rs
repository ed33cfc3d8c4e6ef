//! One session with a project's MCP server, for our own calls and for those that the proxy relays.

use async_trait::async_trait;
use rigorrun_io::address;
use rigorrun_io::mcp::{Client, Endpoint, Error, ErrorData, Session};
use rigorrun_io::redact::KnownSecrets;
use rigorrun_judge::value::Row;
use serde_json::Value;
use tokio::time::timeout;

use super::inbox::Inbox;
use crate::SystemError;
use crate::api::caller::{CALL_TIME, address, sent_secrets, too_slow};
use crate::api::config::{Context, McpConfig};
use crate::api::retry::CallError;
use crate::upstream::{Downstream, Upstream};

pub(super) struct Connection {
    pub server: ServerLabel,
    session: Session<Inbox>,
    inbox: Inbox,
}

/// What an error message needs: the server's name, and the secrets to mask in its words.
pub(super) struct ServerLabel {
    pub name: String,
    pub secrets: KnownSecrets,
}

impl Connection {
    pub async fn open(
        config: &McpConfig,
        context: &Context,
        capabilities: Row,
    ) -> Result<Self, SystemError> {
        let refuse = |why: &str| Err(SystemError::Refused(why.into()));
        let (headers, folder) = (&context.headers, &context.folder);
        let url;
        let (endpoint, name, secrets) = match (&config.url, config.command.as_slice()) {
            (Some(_), []) if config.capabilities.is_some() => {
                return refuse(
                    "`capabilities:` are for a `command:`; a `url:` is told the agent's own, so remove them",
                );
            }
            (None, [_, ..]) if !config.tenants.is_empty() => {
                return refuse(
                    "the headers of `tenants:` are sent to a `url:`; a `command:` takes none",
                );
            }
            (None, [_, ..]) if !config.headers.is_empty() => {
                return refuse("`headers:` are sent to a `url:`; remove them from a `command:`");
            }
            (Some(written), []) => {
                url = address(written)?;
                let name = format!("the MCP server at {}", address::display(&url));
                (
                    Endpoint::Http {
                        url: &url,
                        headers,
                        oauth: context.oauth.as_ref(),
                        certificates: &context.certificates,
                    },
                    name,
                    sent_secrets(headers, &url),
                )
            }
            (None, [program, args @ ..]) => {
                let name = format!("the MCP server `{program}`");
                (
                    Endpoint::Command {
                        program,
                        args,
                        folder,
                    },
                    name,
                    KnownSecrets::default(),
                )
            }
            _ => return refuse("an MCP connection takes either `url:` or `command:`"),
        };
        let (server, inbox) = (ServerLabel { name, secrets }, Inbox::new(capabilities));
        match Session::connect(&endpoint, inbox.clone(), Some(CALL_TIME)).await {
            Ok(session) => Ok(Self {
                server,
                session,
                inbox,
            }),
            Err(Error::Timeout) => Err(too_slow("the MCP server")),
            Err(Error::Spawn(error)) => Err(SystemError::Unreachable(format!(
                "cannot start `{}`: {error}; check `command:`",
                config.command[0]
            ))),
            Err(error) => Err(server.unreachable("did not connect", &error)),
        }
    }

    pub fn refused(&self, tool: &str, message: &str) -> SystemError {
        let message = self.server.secrets.quote(message);
        SystemError::Refused(format!("{tool} answered an error: {message}"))
    }

    /// A call of our own, for which nobody can answer the server's questions.
    pub async fn call_tool(&self, tool: &str, args: &Row) -> Result<Value, CallError> {
        let result = self.session.call_tool(tool, args).await;
        result.map_err(|error| match error {
            Error::Server(_) | Error::NeedsInput => self.refused(tool, &error.to_string()).into(),
            Error::Status {
                status,
                retry_after,
            } => CallError {
                error: self.unanswered(tool, &error),
                status: Some(status),
                retry_after,
            },
            _ => self.unanswered(tool, &error).into(),
        })
    }

    fn unanswered(&self, request: &str, error: &Error) -> SystemError {
        match error {
            Error::Timeout => too_slow(request),
            _ => self
                .server
                .unreachable(&format!("did not answer {request}"), error),
        }
    }
}

#[async_trait]
impl Upstream for Connection {
    fn description(&self) -> Value {
        self.session.server_info()
    }

    async fn tools(&self) -> Result<Vec<Value>, SystemError> {
        let listed = timeout(CALL_TIME, self.session.list_tools()).await;
        let listed = listed.map_err(|_| too_slow("the MCP server"))?;
        listed.map_err(|error| self.server.unreachable("did not list its tools", &error))
    }

    fn tool_list_changes(&self) -> u64 {
        self.inbox.tool_list_changes()
    }

    fn mismatch(&self, capabilities: &Row) -> Option<String> {
        self.inbox.mismatch(capabilities)
    }

    async fn request(
        &self,
        method: &str,
        params: Value,
        agent: &Downstream,
    ) -> Result<Result<Value, ErrorData>, SystemError> {
        let name = params["name"].as_str().unwrap_or(method).to_owned();
        let relay = Relay {
            connection: self,
            agent,
        };
        match relay.request_with_input(method, params).await {
            Ok(result) => Ok(Ok(result)),
            Err(Error::Server(error)) => {
                let message = self.server.secrets.quote(&error.message);
                Ok(Err(ErrorData::new(error.code, message, None)))
            }
            Err(error) => Err(self.unanswered(&name, &error)),
        }
    }
}

/// The session as an agent uses it: the server's questions and progress go to that agent.
struct Relay<'a> {
    connection: &'a Connection,
    agent: &'a Downstream,
}

#[async_trait]
impl Client for Relay<'_> {
    fn server_name(&self) -> &str {
        self.connection.session.server_name()
    }

    async fn send(&self, method: &str, params: Value) -> Result<Value, Error> {
        let Connection { session, inbox, .. } = self.connection;
        let subscription = inbox.subscribe(self.agent);
        let on_sent = |token| subscription.set_progress_token(token);
        session.send_tracked(method, params, on_sent).await
    }

    async fn answer(&self, question: &Value) -> Result<Option<Value>, Error> {
        // As in `send`, the server may send the agent more while it waits.
        let _subscription = self.connection.inbox.subscribe(self.agent);
        match self.agent.ask(question.clone()).await {
            Some(answer) => answer.map(Some).map_err(Error::Server),
            None => Err(Error::transport(
                "the agent did not answer the server's question",
            )),
        }
    }
}

impl ServerLabel {
    fn unreachable(&self, what: &str, error: &Error) -> SystemError {
        let cause = self.secrets.quote(&error.to_string());
        let mut message = format!("{} {what}: {cause}", self.name);
        if let Error::Transport { stderr, .. } = error
            && !stderr.is_empty()
        {
            message += &format!("; it last wrote: {}", self.secrets.quote(stderr));
        }
        SystemError::Unreachable(message)
    }
}
