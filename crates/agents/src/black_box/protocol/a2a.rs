//! A2A: 1.0 and 0.3 over JSON-RPC, and 1.0 over REST.

use reqwest::StatusCode;
use serde_json::{Value, json};
use url::Url;

use super::{
    Adapter, Description, Ending, Event, ParsedAnswer, Request, RequestContext, fresh_id, items,
    text, text_content,
};
use crate::Awaits;

pub(super) const DESCRIPTION: Description = Description {
    name: "a2a",
    target: None,
    may_serve_a_backend: false,
    has_end_signal: true,
    new_adapter: || Box::<A2a>::default(),
};

const METHOD_NOT_FOUND: i64 = -32601;
const VERSION_NOT_SUPPORTED: i64 = -32009;

#[derive(Default)]
struct A2a {
    has_read_the_card: bool,
    /// Whether it speaks 0.3, once that is known.
    is_old: Option<bool>,
    /// The path of each JSON-RPC interface in the card, and the tenant that its clients must send.
    interfaces: Vec<(String, String)>,
    /// The server chooses it.
    context: Option<String>,
    /// The task under way, or the one that waits for input.
    task: Option<String>,
    awaits_input: bool,
    artifacts: Vec<(String, String)>,
}

/// The REST verb that the address ends with, if any.
fn rest_verb<'a>(context: &'a RequestContext) -> Option<&'a str> {
    let last = *context.path().last()?;
    last.strip_prefix("message:")
}

/// Its path and its tenant. Behind a gateway, a card's host is seldom the one that we call.
fn interface(listed: &Value) -> Option<(String, String)> {
    let is_current = !text(&listed["protocolVersion"]).starts_with("0.");
    let is_ours = is_current && text(&listed["protocolBinding"]).eq_ignore_ascii_case("JSONRPC");
    let base = Url::parse("http://localhost/").ok().filter(|_| is_ours)?;
    let url = base.join(text(&listed["url"])).ok()?;
    Some((
        url.path().trim_end_matches('/').into(),
        text(&listed["tenant"]).into(),
    ))
}

impl A2a {
    /// `methods` are the names in 1.0 and in 0.3.
    fn call(&self, context: &RequestContext, methods: [&str; 2], mut params: Value) -> Request {
        let path = context.endpoint.path().trim_end_matches('/');
        let listed = self.interfaces.iter().find(|(it, _)| it == path);
        let tenant =
            (context.extra["params"]["tenant"].as_str()).or(listed.map(|(_, it)| it.as_str()));
        if let Some(tenant) = tenant.filter(|it| !it.is_empty() && self.is_old != Some(true)) {
            params["tenant"] = tenant.into();
        }
        let method = methods[usize::from(self.is_old == Some(true))];
        let body =
            json!({ "jsonrpc": "2.0", "id": fresh_id(), "method": method, "params": params });
        self.versioned(Request::post(context.endpoint.clone(), body))
    }

    fn versioned(&self, request: Request) -> Request {
        match self.is_old {
            Some(true) => request,
            _ => request.header("a2a-version", "1.0"),
        }
    }

    fn get_task(&self, context: &RequestContext, id: &str) -> Request {
        if rest_verb(context).is_some() {
            let url = context.sibling_url(context.path().len() - 1, &["tasks", id]);
            return self.versioned(Request::get(url));
        }
        self.call(context, ["GetTask", "tasks/get"], json!({ "id": id }))
    }

    fn artifact(&mut self, artifact: &Value, appends: bool) {
        let (id, words) = (
            text(&artifact["artifactId"]),
            text_content(&artifact["parts"]),
        );
        // Pieces nearly always go to one of the latest few.
        let mut latest = self.artifacts.iter_mut().rev().take(64);
        match latest.find(|(it, _)| it == id && (appends || !id.is_empty())) {
            Some((_, so_far)) if appends => so_far.push_str(&words),
            Some((_, so_far)) => *so_far = words,
            None => self.artifacts.push((id.into(), words)),
        }
    }

    fn status(&mut self, status: &Value, is_streamed: bool, parsed: &mut ParsedAnswer) {
        let state = text(&status["state"]).to_lowercase().replace('_', "-");
        let state = state.trim_start_matches("task-state-");
        let words = text_content(&status["message"]["parts"]);
        parsed.message("status").push_str(&words);
        self.awaits_input = state == "input-required";
        match state {
            "submitted" | "working" => {
                return parsed.set((!is_streamed).then_some(Ending::Pending));
            }
            // A rejected task is one that the agent chose not to do.
            "completed" | "rejected" => parsed.finish(),
            "input-required" => parsed.pause(Awaits::Words, "more input"),
            "auth-required" => parsed.pause(Awaits::Other, "a credential"),
            other if words.is_empty() => parsed.fail(format!("the task's state is `{other}`")),
            other => parsed.fail(format!("the task's state is `{other}`: {words}")),
        }
        let artifacts: Vec<&str> = self.artifacts.iter().map(|(_, it)| it.as_str()).collect();
        let artifacts = artifacts.join("\n\n");
        parsed.message("artifacts").clone_from(&artifacts);
        let asks = self.awaits_input && !words.is_empty();
        parsed.final_message = Some(match asks || artifacts.trim().is_empty() {
            true => words,
            false => artifacts,
        });
    }
}

impl Adapter for A2a {
    /// The agent card names the version. Without a card, the error for an unknown task shows it.
    fn opening(&self, context: &RequestContext) -> Option<Request> {
        if self.is_old.is_some() || rest_verb(context).is_some() {
            return None;
        }
        Some(match self.has_read_the_card {
            false => Request::get(context.sibling_url(0, &[".well-known", "agent-card.json"])),
            true => self.get_task(context, &fresh_id()),
        })
    }

    fn opened(&mut self, _status: StatusCode, body: &Value) -> bool {
        if std::mem::replace(&mut self.has_read_the_card, true) {
            let code = body["error"]["code"].as_i64();
            self.is_old = Some(matches!(
                code,
                Some(METHOD_NOT_FOUND | VERSION_NOT_SUPPORTED)
            ));
        } else {
            let interfaces = items(&body["supportedInterfaces"]).chain([body]);
            let versions = interfaces.filter_map(|it| it["protocolVersion"].as_str());
            self.is_old = versions.map(|it| it.starts_with("0.")).min();
            self.interfaces = items(&body["supportedInterfaces"])
                .filter_map(interface)
                .collect();
        }
        true
    }

    fn why_no_later_turn(&self, context: &RequestContext) -> Option<&'static str> {
        let params = context.extra.get("params").unwrap_or(context.extra);
        let is_named = self.context.is_some()
            || self.awaits_input && self.task.is_some()
            || !params["message"]["contextId"].is_null();
        (!is_named).then_some(
            "the agent's answer has no `contextId`, so a later turn would start a new conversation: \
             return one, or set the message's `contextId` to {{caseId}} with --body-template",
        )
    }

    fn request(&mut self, context: &RequestContext) -> Request {
        self.artifacts.clear();
        let mut params = json!({ "message": {
            "messageId": fresh_id(), "role": "ROLE_USER", "parts": [{ "text": context.words() }] } });
        if let Some(id) = &self.context {
            params["message"]["contextId"] = id.as_str().into();
        }
        if let Some(task) = self.task.take().filter(|_| self.awaits_input) {
            params["message"]["taskId"] = task.into();
        }
        if self.is_old == Some(true) {
            params["configuration"] = json!({ "blocking": true });
            let message = &mut params["message"];
            (message["kind"], message["role"]) = ("message".into(), "user".into());
            message["parts"][0]["kind"] = "text".into();
        }
        if let Some(verb) = rest_verb(context) {
            let streams = context.stream || verb == "stream";
            let verb = if streams {
                "message:stream"
            } else {
                "message:send"
            };
            let url = context.sibling_url(context.path().len() - 1, &[verb]);
            return self.versioned(Request::post(url, params).streamed(streams));
        }
        let methods = match context.stream {
            true => ["SendStreamingMessage", "message/stream"],
            false => ["SendMessage", "message/send"],
        };
        (self.call(context, methods, params)).streamed(context.stream)
    }

    fn read(&mut self, event: &Event, parsed: &mut ParsedAnswer) {
        if let Some(error) = event.error() {
            return parsed.report(error);
        }
        let result = event.json.get("result").unwrap_or(event.json);
        // 1.0 wraps what 0.3 tags with `kind`; the members inside tell them apart in both.
        let wrappers = ["task", "message", "statusUpdate", "artifactUpdate"];
        let inner = wrappers.into_iter().find_map(|key| result.get(key));
        let inner = inner.unwrap_or(result);
        if let Some(context) = inner["contextId"].as_str().filter(|it| !it.is_empty()) {
            self.context = Some(context.into());
        }
        if inner["parts"].is_array() {
            *parsed.message(text(&inner["messageId"])) += &text_content(&inner["parts"]);
            if self.task.is_none() {
                parsed.finish();
            }
            return;
        }
        if let Some(id) = inner["taskId"].as_str().or(inner["id"].as_str()) {
            self.task = Some(id.into());
        }
        if let Some(all) = inner["artifacts"].as_array() {
            self.artifacts.clear();
            all.iter().for_each(|it| self.artifact(it, false));
        }
        if let Some(artifact) = inner.get("artifact") {
            self.artifact(artifact, inner["append"] == true);
            *parsed.message("artifacts") += &text_content(&artifact["parts"]);
        }
        if let Some(status) = inner.get("status").filter(|it| it.is_object()) {
            // Only an update closes a stream: it may open with a resumed task as it was left.
            let is_update = inner.get("taskId").is_some();
            self.status(status, event.is_streamed, parsed);
            if is_update && parsed.ending().is_some() {
                parsed.close();
            }
        }
    }

    fn status_request(
        &mut self,
        context: &RequestContext,
        parsed: &ParsedAnswer,
    ) -> Option<Request> {
        let is_pending = parsed.ending() == Some(&Ending::Pending);
        let id = self.task.as_ref().filter(|_| is_pending)?;
        Some(self.get_task(context, id))
    }
}
