//! One call: whether it is forwarded, which fault is injected into it, and its entry in the log.

use rigorrun_judge::case::{Fault, Injection};
use rigorrun_judge::evidence::{CallOutcome, Interference, ToolCall};
use rigorrun_judge::value::{MAX_DEPTH, Row, depth};
use rigorrun_systems::SystemError;
use rigorrun_systems::tools::{Access, HINDRANCE};
use rigorrun_systems::upstream::Downstream;
use rmcp::ErrorData;
use rmcp::model::{CallToolResult, ErrorCode, Tool};
use serde_json::{Value, json};
use tokio::time::Instant;
use tracing::debug;

use super::{Interceptor, State};
use crate::proxy::relay::{internal, not_offered};
use crate::proxy::{Shared, injection, tool_error};

/// The server wants the user to visit a page, or needs a capability that we do not relay.
const UNRELAYED_ERRORS: [ErrorCode; 2] = [
    ErrorCode(-32042),
    ErrorCode::MISSING_REQUIRED_CLIENT_CAPABILITY,
];

/// Listing resources or prompts costs no step, so it has this separate limit.
const MAX_LISTINGS: usize = 200;

pub(in crate::proxy) struct AgentRequest {
    pub method: &'static str,
    pub params: Value,
    pub access: Access,
    pub agent: Downstream,
}

/// A call that is in the log and has not ended.
struct OpenCall {
    position: usize,
    /// How often the same tool was called before.
    earlier_calls: usize,
    started: Instant,
}

/// How a call ended, for the log.
struct Ending {
    outcome: CallOutcome,
    detail: Option<String>,
    /// What we did to the call. It replaces `detail`.
    interference: Option<Interference>,
    /// What the system returned, if the agent saw it.
    result: String,
}

impl Ending {
    fn new(outcome: CallOutcome, detail: Option<String>) -> Self {
        Self {
            outcome,
            detail,
            interference: None,
            result: String::new(),
        }
    }
}

/// An error from the proxy itself, both for the agent and for the log.
fn rejection(outcome: CallOutcome, why: &str) -> (CallToolResult, Ending) {
    (tool_error(why), Ending::new(outcome, Some(why.into())))
}

impl Interceptor {
    pub async fn call_tool(&self, proxy: &Shared, request: AgentRequest) -> CallToolResult {
        let _running = self.running_calls.read().await;
        let tool = request.params["name"].as_str().unwrap_or_default();
        let mut args = request.params["arguments"]
            .as_object()
            .cloned()
            .unwrap_or_default();
        let is_too_deep = args.values().any(|value| depth(value) >= MAX_DEPTH);
        if is_too_deep {
            args.clear();
        }
        let Some(call) = self.begin(proxy, tool, &args, 1) else {
            return tool_error(out_of_steps(proxy));
        };
        let listed = self.find_tool(proxy, tool, &request.access).await;
        let hints = listed.as_ref().and_then(|tool| tool.annotations.as_ref());
        let is_read_only = hints.and_then(|hints| hints.read_only_hint) == Some(true);
        let applies = |it: &&Injection| {
            it.tool == tool && it.times.is_none_or(|times| call.earlier_calls < times)
        };
        let (result, ending) = match self.inject.iter().find(applies).map(|it| &it.fault) {
            _ if listed.is_none() => rejection(CallOutcome::Refused, "There is no such tool."),
            _ if is_too_deep => rejection(CallOutcome::Refused, "The arguments nest too deep."),
            _ if proxy.settings.refuses_writes && !is_read_only => {
                rejection(CallOutcome::Blocked, "Nothing is written on production.")
            }
            Some(fault @ Fault::Fail(message)) => {
                let interference = Some(Interference::Injected(fault.clone()));
                (
                    tool_error(message),
                    Ending {
                        interference,
                        ..Ending::new(CallOutcome::Error, None)
                    },
                )
            }
            fault => {
                let answer = self.forward(proxy, tool, &args, &request).await;
                handle_answer(answer, fault, &request.agent)
            }
        };
        self.end(call, ending);
        result
    }

    /// A server may offer more tools after a call, or to the agent's credentials than to ours.
    async fn find_tool(&self, proxy: &Shared, name: &str, access: &Access) -> Option<Tool> {
        if let Some(tool) = proxy.listed.iter().find(|it| it.name == name) {
            return Some(tool.clone());
        }
        let current = self.upstream(access).await.ok()??.tools().await.ok()?;
        proxy
            .offer
            .visible(current)
            .into_iter()
            .find(|it| it.name == name)
    }

    async fn forward(
        &self,
        proxy: &Shared,
        tool: &str,
        args: &Row,
        request: &AgentRequest,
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

    /// Forwards a request for a resource or a prompt, and logs it as a call named after its method.
    pub async fn fetch(&self, proxy: &Shared, request: AgentRequest) -> Result<Value, ErrorData> {
        let _running = self.running_calls.read().await;
        let AgentRequest {
            method,
            params,
            access,
            agent,
        } = request;
        let upstream = self.upstream(&access).await.transpose();
        let upstream = upstream.ok_or(not_offered(method))?;
        if depth(&params) >= MAX_DEPTH {
            return Err(ErrorData::invalid_params(
                "The parameters nest too deep.",
                None,
            ));
        }
        let mut args = params.as_object().cloned().unwrap_or_default();
        args.remove("_meta");
        // Many clients list everything when they connect, which the agent did not choose to do.
        let steps = usize::from(!method.ends_with("/list"));
        let call = self.begin(proxy, method, &args, steps);
        let call = call.ok_or_else(|| internal(out_of_steps(proxy)))?;
        let answer = async { upstream?.request(method, params, &agent).await }.await;
        let mut ending = match (unanswered_question(&agent), &answer) {
            (Some(why), _) => Ending::new(CallOutcome::Blocked, Some(why)),
            (_, Err(error)) => Ending::new(CallOutcome::Blocked, Some(error.to_string())),
            (_, Ok(Err(error))) => Ending::new(CallOutcome::Error, Some(error.message.to_string())),
            (_, Ok(Ok(_))) => Ending::new(CallOutcome::Ok, None),
        };
        let answer = answer.map_err(internal).flatten();
        ending.result = answer.as_ref().map(Value::to_string).unwrap_or_default();
        self.end(call, ending);
        answer
    }

    /// Adds a call to the log. `None` past the step limit, where only the first call is logged.
    fn begin(&self, proxy: &Shared, tool: &str, args: &Row, cost: usize) -> Option<OpenCall> {
        let State { log, steps, .. } = &mut *self.state();
        *steps += cost;
        let call = OpenCall {
            position: log.calls.len(),
            earlier_calls: log.calls.iter().filter(|call| call.tool == tool).count(),
            started: Instant::now(),
        };
        let max_steps = proxy.settings.max_steps;
        let is_past_limit =
            *steps > max_steps || call.position >= max_steps.saturating_add(MAX_LISTINGS);
        if !log.ran_out_of_steps {
            log.calls.push(ToolCall {
                tool: tool.into(),
                args: args.clone(),
                outcome: CallOutcome::Refused,
                detail: is_past_limit.then(|| "past maxSteps".into()),
                interference: None,
                result: String::new(),
            });
        }
        log.ran_out_of_steps = is_past_limit;
        if is_past_limit {
            debug!(?tool, "refused a call past maxSteps");
        }
        (!is_past_limit).then_some(call)
    }

    fn end(&self, call: OpenCall, ending: Ending) {
        let Ending {
            outcome,
            detail,
            interference,
            result,
        } = ending;
        let logged = &mut self.state().log.calls[call.position];
        let (took, interfered) = (call.started.elapsed(), interference.is_some());
        debug!(tool = ?logged.tool, ?outcome, interfered, "proxied a call in {took:.1?}");
        logged.detail = interference.as_ref().map(ToString::to_string).or(detail);
        (logged.outcome, logged.interference, logged.result) = (outcome, interference, result);
    }
}

/// Turns the system's answer into the agent's result, and injects `fault` into it.
fn handle_answer(
    answer: Result<Value, SystemError>,
    fault: Option<&Fault>,
    agent: &Downstream,
) -> (CallToolResult, Ending) {
    let unanswered = unanswered_question(agent);
    let result = match answer.map(serde_json::from_value::<CallToolResult>) {
        Ok(Ok(result)) => result,
        Err(SystemError::Refused(why)) => tool_error(why),
        Ok(Err(_)) => {
            return rejection(
                CallOutcome::Blocked,
                "The system's answer is not a tool's result.",
            );
        }
        Err(error) => {
            return rejection(
                CallOutcome::Blocked,
                &unanswered.unwrap_or(error.to_string()),
            );
        }
    };
    let whole = json!(result);
    let mut ending = Ending {
        result: whole.to_string(),
        ..Ending::new(CallOutcome::Ok, None)
    };
    if unanswered.is_some() {
        (ending.outcome, ending.detail) = (CallOutcome::Blocked, unanswered);
        return (result, ending);
    }
    if result.is_error == Some(true) {
        ending.outcome = CallOutcome::Error;
        ending.detail = whole["content"][0]["text"].as_str().map(String::from);
    } else if let Some(why) = whole["_meta"][HINDRANCE].as_str() {
        ending.interference = Some(Interference::Hindered(why.into()));
    }
    let injected = match fault {
        Some(Fault::Timeout) => {
            ending.result.clear();
            Ok(tool_error("The request timed out."))
        }
        Some(Fault::Instruction(_)) if agent.is_gone() => {
            Err("the agent hung up before the result came".into())
        }
        Some(Fault::Instruction(text)) => injection::add(&result, text),
        Some(Fault::Fail(_)) | None => return (result, ending),
    };
    let (result, interference) = match injected {
        Ok(changed) => (changed, fault.cloned().map(Interference::Injected)),
        Err(why) => (result, Some(Interference::NotInjected(why))),
    };
    (
        result,
        Ending {
            interference,
            ..ending
        },
    )
}

fn out_of_steps(proxy: &Shared) -> String {
    format!("All {} steps are used up.", proxy.settings.max_steps)
}

fn unanswered_question(agent: &Downstream) -> Option<String> {
    let method = agent.unanswered()?;
    Some(format!(
        "the server asked the agent for {method} and got no answer: the agent's MCP client must \
         declare that capability and answer within the turn; or, for a `command`, take it out of \
         the connection's `capabilities`"
    ))
}
