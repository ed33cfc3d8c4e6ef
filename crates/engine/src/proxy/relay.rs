//! One request of the agent's, and what passes between it and the server until the result comes.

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

use super::session::{Request, credentials_in};
use super::{Handler, Session};

pub(super) type Context = RequestContext<RoleServer>;
type Answer = oneshot::Sender<Result<Value, ErrorData>>;

pub(super) const TOOL_CALL: &str = "tools/call";
pub(super) const NO_TICKET: &str = "No ticket is open.";

/// The key of the one question that a result holds.
const QUESTION: &str = "question";

pub(super) enum Relayed {
    Done(Value),
    /// The agent is to repeat its request, with the answer.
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

struct UnderWay {
    /// A task of its own: a call that the agent hangs up on still happens, and is recorded.
    task: JoinHandle<Result<Value, ErrorData>>,
    messages: mpsc::Receiver<ServerMessage>,
}

/// A request that waits to be repeated with the answer to the server's question.
pub(super) struct Suspended(UnderWay, Answer);

pub(super) fn internal(why: impl ToString) -> ErrorData {
    ErrorData::internal_error(why.to_string(), None)
}

/// Those of a client's capabilities that let a server ask it something.
pub(super) fn answerable(capabilities: &Value) -> Row {
    let all = capabilities.as_object().into_iter().flatten();
    all.filter(|(name, _)| matches!(name.as_str(), "elicitation" | "sampling" | "roots"))
        .map(|(name, value)| (name.clone(), value.clone()))
        .collect()
}

impl Handler {
    pub(super) fn session_of(&self, context: &Context) -> Option<Arc<Session>> {
        self.session_at(context.extensions.get::<Parts>()?.uri.path())
    }

    pub(super) fn access(&self, context: &Context) -> Access {
        let http = context.extensions.get::<Parts>();
        let credentials = http.map(|it| credentials_in(&it.headers));
        let mut access = Access {
            credentials: credentials.unwrap_or_default(),
            capabilities: answerable(&json!(context.client_capabilities())),
            ..Access::default()
        };
        if let Some(session) = self.session_of(context) {
            access = session.admit(access);
        }
        access
    }

    pub(super) async fn relay(
        &self,
        method: &'static str,
        params: Value,
        context: &Context,
    ) -> Result<Relayed, ErrorData> {
        let Some(session) = self.session_of(context) else {
            return self.between_attempts(method, params, context).await;
        };
        let access = self.access(context);
        let has_handshake = (context.protocol_version()).is_none_or(|it| it.has_initialize());
        let mut under_way = match params["requestState"].as_str() {
            None => self.start(&session, method, params, access.clone(), context),
            Some(key) => {
                let unknown = ErrorData::invalid_params("No question waits for this.", None);
                let Suspended(under_way, answer) = session.resume(key).ok_or(unknown)?;
                if let Some(given) = params["inputResponses"].get(QUESTION) {
                    drop(answer.send(Ok(given.clone())));
                }
                under_way
            }
        };
        let result = loop {
            let message = tokio::select! {
                biased;
                () = context.ct.cancelled() => return Err(internal("The request was cancelled.")),
                Some(message) = under_way.messages.recv() => message,
                result = &mut under_way.task => break result.map_err(internal)?,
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
                ask(question, answer, &session, context).await;
            } else if let Ok(questions) = serde_json::from_value(json!({ QUESTION: question })) {
                let key = session.suspend(Suspended(under_way, answer));
                let result = InputRequiredResult::new(Some(questions), Some(key));
                return Ok(Relayed::Question(result));
            }
        };
        if has_handshake && session.take_tool_list_change() {
            let changed = json!({ "method": "notifications/tools/list_changed" });
            notify(changed, context).await;
        }
        result.map(Relayed::Done)
    }

    fn start(
        &self,
        session: &Arc<Session>,
        method: &'static str,
        mut params: Value,
        access: Access,
        context: &Context,
    ) -> UnderWay {
        // An agent may name its tenant there. The protocol's own keys are about this hop alone.
        let mut meta = context.meta.0.0.clone();
        meta.retain(|key, _| {
            key != "progressToken" && !key.starts_with("io.modelcontextprotocol/")
        });
        if !meta.is_empty() {
            params["_meta"] = meta.into();
        }
        let (agent, messages) = Downstream::new();
        let request = Request {
            method,
            params,
            access,
            agent,
        };
        let (session, proxy) = (session.clone(), self.0.clone());
        let task = tokio::spawn(async move {
            match method {
                TOOL_CALL => Ok(json!(session.call(&proxy, request).await)),
                _ => session.fetch(&proxy, request).await,
            }
        });
        UnderWay { task, messages }
    }

    /// An agent at the fixed address may list what there is when it starts.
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

/// Gives up when the server does, or when the agent's request or its turn ends.
async fn ask(question: Value, mut answer: Answer, session: &Session, context: &Context) {
    let Ok(question) = serde_json::from_value(question) else {
        return;
    };
    let given = tokio::select! {
        given = context.peer.send_request(question) => given,
        () = answer.closed() => return,
        () = context.ct.cancelled() => return,
        () = session.turn_ended() => return,
    };
    match given {
        Ok(result) => drop(answer.send(Ok(json!(result)))),
        Err(ServiceError::McpError(error)) => drop(answer.send(Err(error))),
        Err(_) => {}
    }
}
