//! One conversation's calls: what is let through, what is injected, and the record of both.

use std::collections::HashMap;
use std::sync::{Arc, LazyLock, Mutex, MutexGuard, PoisonError};

use axum::http::HeaderMap;
use regex::Regex;
use rigorrun_io::random;
use rigorrun_judge::case::{Fault, Injection};
use rigorrun_judge::evidence::{CallOutcome, Interference, ToolCall};
use rigorrun_judge::value::{MAX_DEPTH, Row, depth};
use rigorrun_systems::SystemError;
use rigorrun_systems::tools::{Access, HINDRANCE, Tools};
use rigorrun_systems::upstream::{Downstream, Upstream};
use rmcp::ErrorData;
use rmcp::model::{CallToolResult, ErrorCode, Tool};
use secrecy::SecretString;
use serde_json::{Value, json};
use tokio::sync::{RwLock, watch};

use super::relay::{Suspended, internal, not_offered};
use super::{Shared, error, injection};

/// The server wants the user to visit a page, or wants a capability that we do not relay.
const UNRELAYED_ERRORS: [ErrorCode; 2] = [
    ErrorCode(-32042),
    ErrorCode::MISSING_REQUIRED_CLIENT_CAPABILITY,
];

/// How many requests for lists of resources and prompts cost no step.
const MAX_LISTINGS: usize = 200;

static CREDENTIAL_HEADER: LazyLock<Regex> =
    LazyLock::new(|| Regex::new("authorization|cookie|api-?key|token").expect("a valid pattern"));

/// A token against forged requests (CSRF, XSRF) says nothing of who is calling.
fn is_credential(header: &str) -> bool {
    CREDENTIAL_HEADER.is_match(header) && !header.contains("srf")
}

/// With a credential go the agent's other `x-` headers, which often name its tenant.
pub(super) fn credentials_in(headers: &HeaderMap) -> HeaderMap {
    let has_any = headers.keys().any(|name| is_credential(name.as_str()));
    let is_sent = |name: &str| has_any && (is_credential(name) || name.starts_with("x-"));
    let sent = headers.iter().filter(|(name, _)| is_sent(name.as_str()));
    sent.map(|(name, value)| (name.clone(), value.clone()))
        .collect()
}

pub(super) struct Request {
    pub method: &'static str,
    pub params: Value,
    pub access: Access,
    pub agent: Downstream,
}

pub(crate) struct Session {
    tools: Arc<dyn Tools>,
    access: Access,
    inject: Vec<Injection>,
    state: Mutex<State>,
    /// Each call holds a share of it while it is under way.
    under_way: RwLock<()>,
    /// The agent has answered its turn, so it will answer no more of the server's questions.
    is_ending: watch::Sender<bool>,
}

#[derive(Default)]
struct State {
    log: Log,
    steps: usize,
    /// By the `requestState` that resumes each.
    suspended: HashMap<String, Suspended>,
    view: Option<View>,
}

/// What the agent knows of the MCP server that it last used.
struct View {
    upstream: Arc<dyn Upstream>,
    capabilities: Row,
    tool_list_changes: u64,
}

#[derive(Clone, Default)]
pub struct Log {
    pub calls: Vec<ToolCall>,
    pub ran_out_of_steps: bool,
    /// What the agent sent as its own credentials, to be masked.
    pub credentials: Vec<SecretString>,
    /// What did not pass between the server and the agent, and may be why work is undone.
    pub unrelayed: Option<String>,
}

impl Drop for Session {
    fn drop(&mut self) {
        self.tools.end(&self.access);
    }
}

impl Session {
    pub(super) fn new(tools: Arc<dyn Tools>, access: Access, inject: Vec<Injection>) -> Self {
        Self {
            tools,
            access,
            inject,
            state: Mutex::default(),
            under_way: RwLock::new(()),
            is_ending: watch::Sender::new(false),
        }
    }

    /// Once no call is under way.
    pub async fn finished_log(&self) -> Log {
        self.is_ending.send_replace(true);
        self.abandon_questions();
        let _alone = self.under_way.write().await;
        self.is_ending.send_replace(false);
        let state = self.state();
        let mut log = state.log.clone();
        log.unrelayed = log.unrelayed.or_else(|| {
            let view = state.view.as_ref()?;
            let is_stale = view.tool_list_changes != view.upstream.tool_list_changes();
            let stale = "the server's tools changed, and the agent could not be told";
            (view.upstream.mismatch(&view.capabilities)).or(is_stale.then(|| stale.into()))
        });
        log
    }

    pub(super) async fn turn_ended(&self) {
        drop(self.is_ending.subscribe().wait_for(|it| *it).await);
    }

    fn state(&self) -> MutexGuard<'_, State> {
        self.state.lock().unwrap_or_else(PoisonError::into_inner)
    }

    pub(super) fn abandon_questions(&self) {
        self.state().suspended.clear();
    }

    pub(super) fn suspend(&self, request: Suspended) -> String {
        let (key, mut state) = (random::key(16), self.state());
        if !*self.is_ending.borrow() {
            state.suspended.insert(key.clone(), request);
        }
        key
    }

    pub(super) fn resume(&self, key: &str) -> Option<Suspended> {
        self.state().suspended.remove(key)
    }

    pub(super) fn note_unrelayed(&self, why: &str) {
        self.state().log.unrelayed.get_or_insert(why.into());
    }

    pub(super) fn note_listing(&self, upstream: &Arc<dyn Upstream>, access: &Access) {
        self.state().view = Some(View {
            upstream: upstream.clone(),
            capabilities: access.capabilities.clone(),
            tool_list_changes: upstream.tool_list_changes(),
        });
    }

    /// True if the server's tools have changed since the agent last heard of them.
    pub(super) fn take_tool_list_change(&self) -> bool {
        self.state().view.as_mut().is_some_and(|view| {
            let now = view.upstream.tool_list_changes();
            std::mem::replace(&mut view.tool_list_changes, now) != now
        })
    }

    pub(super) fn instructs(&self, tool: &str) -> bool {
        let mut all = self.inject.iter();
        all.any(|it| it.tool == tool && matches!(it.fault, Fault::Instruction(_)))
    }

    /// This conversation's access, with what one request brought. Its credentials are noted.
    pub(super) fn admit(&self, brought: Access) -> Access {
        let headers = brought.credentials.iter();
        let secrets = headers.filter(|(name, _)| is_credential(name.as_str()));
        let secrets = secrets.filter_map(|(_, value)| value.to_str().ok());
        (self.state().log.credentials).extend(
            secrets
                .inspect(|secret| rigorrun_io::log::hide(secret))
                .map(SecretString::from),
        );
        Access {
            credentials: brought.credentials,
            capabilities: brought.capabilities,
            ..self.access.clone()
        }
    }

    async fn upstream(&self, access: &Access) -> Result<Option<Arc<dyn Upstream>>, SystemError> {
        let upstream = self.tools.upstream(access).await?;
        if let Some(upstream) = upstream.as_ref().filter(|_| self.state().view.is_none()) {
            self.note_listing(upstream, access);
        }
        Ok(upstream)
    }

    /// A server may offer more tools after a call, or to other credentials than ours.
    async fn find(&self, proxy: &Shared, name: &str, access: &Access) -> Option<Tool> {
        if let Some(tool) = proxy.listed.iter().find(|it| it.name == name) {
            return Some(tool.clone());
        }
        let now = self.upstream(access).await.ok()??.tools().await.ok()?;
        let mut now = proxy.offer.visible(now).into_iter();
        now.find(|it| it.name == name)
    }

    pub(super) async fn call(&self, proxy: &Shared, request: Request) -> CallToolResult {
        let _share = self.under_way.read().await;
        let tool = request.params["name"].as_str().unwrap_or_default();
        let args = request.params["arguments"].as_object().cloned();
        let mut args = args.unwrap_or_default();
        let is_too_deep = args.values().any(|value| depth(value) >= MAX_DEPTH);
        if is_too_deep {
            args.clear();
        }
        let Some((position, earlier)) = self.begin(proxy, tool, &args, 1) else {
            return error(used_up(proxy));
        };
        let listed = self.find(proxy, tool, &request.access).await;
        let hints = listed.as_ref().and_then(|tool| tool.annotations.as_ref());
        let only_reads = hints.and_then(|hints| hints.read_only_hint) == Some(true);
        let applies =
            |it: &&Injection| it.tool == tool && it.times.is_none_or(|times| earlier < times);
        let fault = self.inject.iter().find(applies).map(|it| &it.fault);
        let injected = fault.cloned().map(Interference::Injected);

        let stop = |outcome, why: &str| {
            self.end(position, outcome, Some(why.into()), String::new());
            error(why)
        };
        match fault {
            _ if listed.is_none() => return stop(CallOutcome::Refused, "There is no such tool."),
            _ if is_too_deep => return stop(CallOutcome::Refused, "The arguments nest too deep."),
            _ if proxy.rules.refuses_writes && !only_reads => {
                return stop(CallOutcome::Blocked, "Nothing is written on production.");
            }
            Some(Fault::Fail(message)) => {
                self.end(position, CallOutcome::Error, None, String::new());
                self.note(position, injected);
                return error(message);
            }
            _ => {}
        }
        let answered = self.forward(proxy, tool, &args, &request).await;
        let unanswered = request.agent.unanswered().map(|it| not_answered(&it));
        let result = match answered.map(serde_json::from_value::<CallToolResult>) {
            Ok(Ok(result)) => result,
            Err(SystemError::Refused(why)) => error(why),
            Ok(Err(_)) => {
                return stop(
                    CallOutcome::Blocked,
                    "The system's answer is not a tool's result.",
                );
            }
            Err(other) => {
                return stop(
                    CallOutcome::Blocked,
                    &unanswered.unwrap_or(other.to_string()),
                );
            }
        };
        let whole = json!(result);
        let (outcome, detail, hindrance) = match result.is_error {
            Some(true) => (
                CallOutcome::Error,
                whole["content"][0]["text"].as_str(),
                None,
            ),
            _ => (CallOutcome::Ok, None, whole["_meta"][HINDRANCE].as_str()),
        };
        if unanswered.is_some() {
            self.end(
                position,
                CallOutcome::Blocked,
                unanswered,
                whole.to_string(),
            );
            return result;
        }
        let mut returned = whole.to_string();
        let not_injected = |why: &str| Some(Interference::NotInjected(why.into()));
        let (result, interference) = match fault {
            Some(Fault::Timeout) => {
                returned.clear();
                (error("The request timed out."), injected)
            }
            Some(Fault::Instruction(_)) if request.agent.is_gone() => (
                result,
                not_injected("the agent hung up before the result came"),
            ),
            Some(Fault::Instruction(text)) => match injection::add(&result, text) {
                Ok(instructed) => (instructed, injected),
                Err(why) => (result, not_injected(&why)),
            },
            _ => (
                result,
                hindrance.map(|why| Interference::Hindered(why.into())),
            ),
        };
        self.end(position, outcome, detail.map(String::from), returned);
        self.note(position, interference);
        result
    }

    async fn forward(
        &self,
        proxy: &Shared,
        tool: &str,
        args: &Row,
        request: &Request,
    ) -> Result<Value, SystemError> {
        let Some(upstream) = self.upstream(&request.access).await? else {
            return self.tools.call(tool, args, &request.access).await;
        };
        let unrelayed =
            |what: &str| SystemError::Unreachable(format!("the proxy does not relay this: {what}"));
        let as_a_task = "the tool runs as a task";
        if proxy.task_tools.iter().any(|it| it == tool) {
            return Err(unrelayed(as_a_task));
        }
        let mut params = request.params.clone();
        params["arguments"] = args.clone().into();
        match (upstream.request(request.method, params, &request.agent)).await? {
            Ok(result) if result["resultType"] == "task" => Err(unrelayed(as_a_task)),
            Ok(Value::Object(mut result)) => {
                result.entry("content").or_insert(json!([]));
                Ok(result.into())
            }
            Ok(other) => Ok(other),
            Err(error) if UNRELAYED_ERRORS.contains(&error.code) => Err(unrelayed(&error.message)),
            Err(error) => Err(SystemError::Refused(format!(
                "{tool} answered an error: {}",
                error.message
            ))),
        }
    }

    /// A request for a resource or a prompt. It is recorded and searched as a call of its method.
    pub(super) async fn fetch(&self, proxy: &Shared, request: Request) -> Result<Value, ErrorData> {
        let _share = self.under_way.read().await;
        let Request {
            method,
            params,
            access,
            agent,
        } = request;
        let upstream = self.upstream(&access).await.transpose();
        let upstream = upstream.ok_or(not_offered(method))?;
        if depth(&params) >= MAX_DEPTH {
            return Err(ErrorData::invalid_params("They nest too deep.", None));
        }
        let mut args = params.as_object().cloned().unwrap_or_default();
        args.remove("_meta");
        // Many clients list everything when they connect, which is no step of the agent's.
        let steps = usize::from(!method.ends_with("/list"));
        let begun = self.begin(proxy, method, &args, steps);
        let (position, _) = begun.ok_or_else(|| internal(used_up(proxy)))?;
        let answered = async { upstream?.request(method, params, &agent).await }.await;
        let (outcome, detail) = match (agent.unanswered(), &answered) {
            (Some(asked), _) => (CallOutcome::Blocked, Some(not_answered(&asked))),
            (_, Err(error)) => (CallOutcome::Blocked, Some(error.to_string())),
            (_, Ok(Err(error))) => (CallOutcome::Error, Some(error.message.to_string())),
            (_, Ok(Ok(_))) => (CallOutcome::Ok, None),
        };
        let answered = answered.map_err(internal).flatten();
        let result = answered.as_ref().map(Value::to_string).unwrap_or_default();
        self.end(position, outcome, detail, result);
        answered
    }

    /// The call's place in the log, and how often its tool was called before. `None` past the
    /// last step: only the first such call is recorded.
    fn begin(
        &self,
        proxy: &Shared,
        tool: &str,
        args: &Row,
        steps: usize,
    ) -> Option<(usize, usize)> {
        let State {
            log, steps: taken, ..
        } = &mut *self.state();
        *taken += steps;
        let position = log.calls.len();
        let earlier = log.calls.iter().filter(|call| call.tool == tool).count();
        let max_steps = proxy.rules.max_steps;
        let is_past_the_end =
            *taken > max_steps || position >= max_steps.saturating_add(MAX_LISTINGS);
        if !log.ran_out_of_steps {
            log.calls.push(ToolCall {
                tool: tool.into(),
                args: args.clone(),
                outcome: CallOutcome::Refused,
                detail: is_past_the_end.then(|| "past maxSteps".into()),
                interference: None,
                result: String::new(),
            });
        }
        log.ran_out_of_steps = is_past_the_end;
        (!is_past_the_end).then_some((position, earlier))
    }

    fn end(&self, position: usize, outcome: CallOutcome, detail: Option<String>, result: String) {
        let call = &mut self.state().log.calls[position];
        (call.outcome, call.detail, call.result) = (outcome, detail, result);
    }

    /// Logs what we did to a call, in place of the system's own words.
    fn note(&self, position: usize, interference: Option<Interference>) {
        if let Some(interference) = interference {
            let call = &mut self.state().log.calls[position];
            call.detail = Some(interference.to_string());
            call.interference = Some(interference);
        }
    }
}

fn used_up(proxy: &Shared) -> String {
    format!("All {} steps are used up.", proxy.rules.max_steps)
}

fn not_answered(method: &str) -> String {
    format!(
        "the server asked the agent for {method} and got no answer: the agent's MCP client must \
         declare that capability and answer within the turn; or, for a `command`, take it out of \
         the connection's `capabilities`"
    )
}
