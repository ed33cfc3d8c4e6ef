//! Relays one request from the agent, and the server's questions and notifications until it ends.

use std::sync::Arc;

use axum::http::request::Parts;
use rigorrun_judge::value::Row;
use rigorrun_systems::tools::Access;
use rigorrun_systems::upstream::{Downstream, ServerMessage};
use rmcp::model::{ErrorCode, InputRequiredResult};
use rmcp::service::{RequestContext, ServiceError};
use rmcp::{ErrorData, RoleServer};
use serde::de::DeserializeOwned;
use serde_json::{Value, json};
use tokio::sync::{mpsc, oneshot};
use tokio::task::JoinHandle;
use tracing::Instrument;

use super::credentials::headers_to_forward;
use super::interceptor::AgentRequest;
use super::{Handler, Interceptor};

pub(super) type Context = RequestContext<RoleServer>;
type AnswerSender = oneshot::Sender<Result<Value, ErrorData>>;

pub(super) const TOOL_CALL: &str = "tools/call";
pub(super) const NO_TICKET: &str = "No ticket is open.";

/// The key of the server's question in an input-required result, which holds only one.
const QUESTION: &str = "question";

pub(super) enum Relayed {
    Done(Value),
    /// The agent must repeat its request, with the answer to this question.
    Question(InputRequiredResult),
}

impl Relayed {
    pub fn result<T: DeserializeOwned>(self) -> Result<T, ErrorData> {
        match self {
            Self::Done(result) => serde_json::from_value(result).map_err(internal),
            Self::Question(_) => Err(internal("the server asked for input")),
        }
    }
}

struct RunningRequest {
    /// A separate task, so that a call is completed and logged even if the agent hangs up.
    task: JoinHandle<Result<Value, ErrorData>>,
    messages: mpsc::Receiver<ServerMessage>,
}

/// A request that waits to be repeated with the answer to the server's question.
pub(super) struct SuspendedRequest(RunningRequest, AnswerSender);

pub(super) fn internal(why: impl ToString) -> ErrorData {
    ErrorData::internal_error(why.to_string(), None)
}

/// The client capabilities that let a server ask the client something.
pub(super) fn answering_capabilities(capabilities: &Value) -> Row {
    let all = capabilities.as_object().into_iter().flatten();
    all.filter(|(name, _)| matches!(name.as_str(), "elicitation" | "sampling" | "roots"))
        .map(|(name, value)| (name.clone(), value.clone()))
        .collect()
}

impl Handler {
    pub(super) fn interceptor_of(&self, context: &Context) -> Option<Arc<Interceptor>> {
        self.interceptor_at(context.extensions.get::<Parts>()?.uri.path())
    }

    pub(super) fn access(&self, context: &Context) -> Access {
        let http = context.extensions.get::<Parts>();
        let credentials = http.map(|it| headers_to_forward(&it.headers));
        let mut access = Access {
            credentials: credentials.unwrap_or_default(),
            capabilities: answering_capabilities(&json!(context.client_capabilities())),
            ..Access::default()
        };
        if let Some(interceptor) = self.interceptor_of(context) {
            access = interceptor.access_for(access);
        }
        access
    }

    pub(super) async fn relay(
        &self,
        method: &'static str,
        params: Value,
        context: &Context,
    ) -> Result<Relayed, ErrorData> {
        let Some(interceptor) = self.interceptor_of(context) else {
            return self.between_attempts(method, params, context).await;
        };
        let access = self.access(context);
        let has_handshake = (context.protocol_version()).is_none_or(|it| it.has_initialize());
        let mut running = match params["requestState"].as_str() {
            None => self.start(&interceptor, method, params, access.clone(), context),
            Some(key) => {
                let unknown = ErrorData::invalid_params(
                    "No request is waiting with this `requestState`.",
                    None,
                );
                let SuspendedRequest(running, answer) = interceptor.resume(key).ok_or(unknown)?;
                if let Some(response) = params["inputResponses"].get(QUESTION) {
                    drop(answer.send(Ok(response.clone())));
                }
                running
            }
        };
        let result = loop {
            let message = tokio::select! {
                biased;
                () = context.ct.cancelled() => return Err(internal("The request was cancelled.")),
                Some(message) = running.messages.recv() => message,
                result = &mut running.task => break result.map_err(internal)?,
            };
            let (question, answer) = match message {
                ServerMessage::Request(question, answer) => (question, answer),
                ServerMessage::Notification(notification) => {
                    notify(notification, context).await;
                    continue;
                }
            };
            let kind = question["method"]
                .as_str()
                .and_then(|it| it.split('/').next());
            if !kind.is_some_and(|it| access.capabilities.contains_key(it)) {
                continue;
            }
            if has_handshake {
                ask(question, answer, &interceptor, context).await;
            } else if let Ok(questions) = serde_json::from_value(json!({ QUESTION: question })) {
                let key = interceptor.suspend(SuspendedRequest(running, answer));
                let result = InputRequiredResult::new(Some(questions), Some(key));
                return Ok(Relayed::Question(result));
            }
        };
        if has_handshake && interceptor.take_tool_list_change() {
            let changed = json!({ "method": "notifications/tools/list_changed" });
            notify(changed, context).await;
        }
        result.map(Relayed::Done)
    }

    fn start(
        &self,
        interceptor: &Arc<Interceptor>,
        method: &'static str,
        mut params: Value,
        access: Access,
        context: &Context,
    ) -> RunningRequest {
        // Forward `_meta`, where an agent may name its tenant, without the protocol's per-hop keys.
        let mut meta = context.meta.0.0.clone();
        meta.retain(|key, _| {
            key != "progressToken" && !key.starts_with("io.modelcontextprotocol/")
        });
        if !meta.is_empty() {
            params["_meta"] = meta.into();
        }
        let (agent, messages) = Downstream::new();
        let request = AgentRequest {
            method,
            params,
            access,
            agent,
        };
        let (interceptor, proxy) = (interceptor.clone(), self.0.clone());
        let span = interceptor.span.clone();
        let forwarding = async move {
            match method {
                TOOL_CALL => Ok(json!(interceptor.call_tool(&proxy, request).await)),
                _ => interceptor.fetch(&proxy, request).await,
            }
        };
        let task = tokio::spawn(forwarding.instrument(span));
        RunningRequest { task, messages }
    }

    /// An agent at the fixed address may list resources and prompts before its first ticket.
    async fn between_attempts(
        &self,
        method: &'static str,
        params: Value,
        context: &Context,
    ) -> Result<Relayed, ErrorData> {
        if !method.ends_with("/list") {
            return Err(ErrorData::invalid_request(NO_TICKET, None));
        }
        let access = self.access(context);
        let upstream = self.0.offer.tools.upstream(&access).await;
        let upstream = upstream.map_err(internal)?.ok_or(not_offered(method))?;
        let (nobody, _) = Downstream::new();
        let result = upstream.request(method, params, &nobody).await;
        result.map_err(internal)?.map(Relayed::Done)
    }
}

pub(super) fn not_offered(method: &'static str) -> ErrorData {
    ErrorData::new(ErrorCode::METHOD_NOT_FOUND, method, None)
}

async fn notify(mut notification: Value, context: &Context) {
    if notification["method"] == "notifications/progress" {
        let Some(token) = context.meta.get_progress_token() else {
            return;
        };
        notification["params"]["progressToken"] = json!(token);
    }
    if let Ok(notification) = serde_json::from_value(notification) {
        drop(context.peer.send_notification(notification).await);
    }
}

/// Passes the server's question to the agent. Gives up when the server stops waiting, or when the
/// agent's request or turn ends.
async fn ask(
    question: Value,
    mut answer: AnswerSender,
    interceptor: &Interceptor,
    context: &Context,
) {
    let Ok(question) = serde_json::from_value(question) else {
        return;
    };
    let response = tokio::select! {
        response = context.peer.send_request(question) => response,
        () = answer.closed() => return,
        () = context.ct.cancelled() => return,
        () = interceptor.turn_ended() => return,
    };
    match response {
        Ok(result) => drop(answer.send(Ok(json!(result)))),
        Err(ServiceError::McpError(error)) => drop(answer.send(Err(error))),
        Err(_) => {}
    }
}
