//! The API server of Google's Agent Development Kit: a session for each conversation.

use std::collections::HashSet;
use std::time::Duration;

use reqwest::StatusCode;
use rigorrun_judge::value::text_of;
use rigorrun_models::finish_reason;
use serde_json::{Value, json};

use super::{
    Adapter, Description, Ending, Event, Lookup, ParsedAnswer, Request, RequestContext, items,
    text, text_content,
};
use crate::Awaits;

pub(super) const DESCRIPTION: Description = Description {
    name: "adk",
    target: Some("app"),
    may_serve_a_backend: true,
    has_end_signal: false,
    new_adapter: || Box::<Adk>::default(),
};

const CONFIRMATION: &str = "adk_request_confirmation";
const INPUT: &str = "adk_request_input";

/// When a gateway hangs up on it, ADK aborts the run and then notes that in the session.
const TIME_TO_NOTE_AN_ABORT: Duration = Duration::from_millis(500);

const MAX_ARTIFACTS: usize = 100;

#[derive(Default)]
struct Adk {
    session: Option<String>,
    /// The long-running calls that wait for an answer.
    waiting: Vec<Value>,
    /// How many whole events came: partial ones belong to the next.
    whole_events: usize,
    /// The `identities` of a stream's events, until they are compared with the session.
    streamed: HashSet<String>,
    /// The names and versions of the files that this turn saved, and that we have yet to read.
    artifacts: Vec<(String, String)>,
}

/// The event has content: it is not just a state change, or a summary made after the turn.
fn is_substantial(event: &Value) -> bool {
    let members = ["content", "output", "errorCode", "errorMessage"];
    event["author"] != "user"
        && event["partial"] != true
        && members.iter().any(|key| !event[key].is_null())
}

/// Its id and what it holds, since some session services give an event a new id.
fn identities(event: &Value) -> impl Iterator<Item = String> {
    let members = ["author", "content", "output", "errorCode"].map(|key| &event[key]);
    let id = event["id"].as_str().map(String::from);
    id.into_iter().chain([json!(members).to_string()])
}

/// A model that says something and is then cut off has only a `finishReason`.
fn report_failure(event: &Value, parsed: &mut ParsedAnswer) {
    let errors = ["error", "errorMessage", "errorCode"].map(|key| &event[key]);
    let reason = event["finishReason"].as_str();
    if let Some(error) = errors.into_iter().find(|it| !it.is_null() && *it != "") {
        parsed.report(error);
    } else if let Some(reason) = reason.filter(|it| !finish_reason::is_complete(it)) {
        parsed.fail(finish_reason::cut_short("finishReason", reason));
    } else if event["interrupted"] == true {
        parsed.fail("the model was interrupted");
    }
}

fn base(context: &RequestContext) -> usize {
    let path = context.path();
    path.len() - usize::from(matches!(path.last(), Some(&("run" | "run_sse"))))
}

/// A user of its own by default, since ADK keeps state and memory for a user across sessions.
fn user<'a>(context: &'a RequestContext) -> &'a str {
    (context.extra["userId"].as_str()).unwrap_or(&context.task.case_id)
}

impl Adk {
    fn event(&mut self, event: &Value, parsed: &mut ParsedAnswer) {
        if event["author"] == "user" {
            return;
        }
        let parts = &event["content"]["parts"];
        let words = text_content(parts) + text(&event["outputTranscription"]["text"]);
        let id = format!("{} {}", self.whole_events, text(&event["author"]));
        if event["partial"] == true {
            parsed.message(&id).push_str(&words);
            parsed.result = None;
            parsed.set(None);
        } else {
            self.whole_events += 1;
            if !words.is_empty() {
                parsed.message(&id).clone_from(&words);
                parsed.final_message = Some(words);
            }
            self.attachments(event, parsed);
            self.ending(event, parsed);
        }
        report_failure(event, parsed);
    }

    fn attachments(&mut self, event: &Value, parsed: &mut ParsedAnswer) {
        for part in items(&event["content"]["parts"]) {
            parsed.attach(&part["inlineData"]);
            parsed.attach(&part["fileData"]);
            if part["functionCall"]["name"] == INPUT {
                parsed.attach(&part["functionCall"]["args"]);
            }
        }
        parsed.attach(&event["actions"]["renderUiWidgets"]);
        let saved = event["actions"]["artifactDelta"].as_object().into_iter();
        let saved = saved
            .flatten()
            .map(|(name, it)| (name.clone(), text_of(it)));
        self.artifacts.extend(saved);
        if self.artifacts.len() > MAX_ARTIFACTS {
            self.artifacts.truncate(MAX_ARTIFACTS);
            parsed.fail(format!(
                "the answer is over the limit of {MAX_ARTIFACTS} artifacts"
            ));
        }
    }

    fn ending(&mut self, event: &Value, parsed: &mut ParsedAnswer) {
        let (parts, actions) = (&event["content"]["parts"], &event["actions"]);
        let all = |key: &'static str| items(parts).filter_map(move |part| part.get(key));
        let all = |key| all(key).filter(|it| !it.is_null());
        let long_running = || items(&event["longRunningToolIds"]);
        let is_long = |call: &&Value| long_running().any(|it| *it == call["id"]);
        self.waiting
            .extend(all("functionCall").filter(is_long).cloned());
        if self.waiting.is_empty() && long_running().next().is_some() {
            self.waiting.push(Value::Null);
        }
        if !self.waiting.is_empty() {
            let all_are = |name: &str| self.waiting.iter().all(|call| call["name"] == name);
            return if all_are(CONFIRMATION) {
                parsed.pause(Awaits::Approval, "a tool call to be confirmed");
            } else if all_are(INPUT) {
                parsed.pause(Awaits::Value, "input");
            } else {
                parsed.pause(Awaits::Other, "the result of a long-running tool");
            };
        }
        if !is_substantial(event) {
            return;
        }
        let uses_tools = all("functionCall").chain(all("functionResponse")).count() > 0;
        let last_part = items(parts).next_back().unwrap_or(&Value::Null);
        parsed.result = None;
        if uses_tools && actions["skipSummarization"] == true {
            let results = all("functionResponse").map(|it| text_of(&it["response"]));
            parsed.result = Some(results.collect());
            parsed.finish();
        } else if uses_tools || !last_part["codeExecutionResult"].is_null() {
            parsed.set(None);
        } else {
            // A workflow's node, whose output is the answer unless some node spoke.
            if !event["output"].is_null() && parsed.final_message.is_none() {
                parsed.result = Some(text_of(&event["output"]));
            }
            parsed.finish();
        }
    }
}

impl Adapter for Adk {
    fn opening(&self, context: &RequestContext) -> Option<Request> {
        let path = ["apps", context.target, "users", user(context), "sessions"];
        let url = context.sibling_url(base(context), &path);
        (self.session.is_none()).then(|| Request::post(url, json!({})))
    }

    fn opened(&mut self, _status: StatusCode, body: &Value) -> bool {
        self.session = body["id"].as_str().map(String::from);
        self.session.is_some()
    }

    fn request(&mut self, context: &RequestContext) -> Request {
        let words = context.words();
        let answer = |call: Value| {
            let response = match call["name"] == CONFIRMATION {
                true => json!({ "confirmed": true }),
                false => json!({ "result": words }),
            };
            json!({ "functionResponse": { "id": call["id"], "name": call["name"],
                                          "response": response } })
        };
        let mut parts: Vec<Value> = self.waiting.drain(..).map(answer).collect();
        if parts.is_empty() {
            parts.push(json!({ "text": words }));
        }
        let streams = context.stream || context.path().last() == Some(&"run_sse");
        let body = json!({
            "appName": context.target, "userId": user(context), "sessionId": self.session,
            "newMessage": { "role": "user", "parts": parts }, "streaming": streams });
        let url = context.sibling_url(base(context), &[if streams { "run_sse" } else { "run" }]);
        Request::post(url, body).streamed(streams)
    }

    fn read(&mut self, event: &Event, parsed: &mut ParsedAnswer) {
        let events = event.json.as_array().map(Vec::as_slice);
        for one in events.unwrap_or(std::slice::from_ref(event.json)) {
            if event.is_streamed && is_substantial(one) {
                self.streamed.extend(identities(one));
            }
            self.event(one, parsed);
        }
    }

    /// A stream has no end signal, so one that was cut between two agents looks finished. And an
    /// event only names the files that the agent saves for its caller.
    fn lookup(&mut self, context: &RequestContext, parsed: &mut ParsedAnswer) -> Option<Lookup> {
        let session = self.session.as_deref()?;
        let mut path = vec![
            "apps",
            context.target,
            "users",
            user(context),
            "sessions",
            session,
        ];
        if !matches!(parsed.ending(), Some(Ending::Finished | Ending::Paused(..))) {
            self.streamed.clear();
        }
        let delay = match self.artifacts.last() {
            Some((name, version)) => {
                path.push("artifacts");
                path.extend(name.split('/'));
                path.extend(["versions", version]);
                Duration::ZERO
            }
            None if self.streamed.is_empty() => return None,
            None => TIME_TO_NOTE_AN_ABORT,
        };
        Some(Lookup {
            url: context.sibling_url(base(context), &path),
            delay,
            is_output: !self.artifacts.is_empty(),
        })
    }

    fn looked_up(&mut self, body: &Value, parsed: &mut ParsedAnswer) {
        if let Some((name, _)) = self.artifacts.pop() {
            if body.is_null() {
                parsed.unconfirmed(format!(
                    "the server does not show the artifact `{name}`, so a leak could hide in it"
                ));
            }
            return;
        }
        let streamed = std::mem::take(&mut self.streamed);
        let is_ours = |it: &Value| it["author"] == "user" && !it["content"].is_null();
        let this_turn = items(&body["events"]).rev().take_while(|it| !is_ours(it));
        // A gateway may hide the tool calls on the way to an answer.
        let is_a_step = |it: &Value| {
            it["errorCode"].is_null() && text_content(&it["content"]["parts"]).is_empty()
        };
        let stored = this_turn.filter(|it| is_substantial(it)).enumerate();
        let mut due = stored.filter(|(back, it)| *back == 0 || !is_a_step(it));
        if due.clone().next().is_none() {
            parsed.unconfirmed(
                "the server does not show the session, so its stream may have been cut: allow GET \
                 on the session's address, or use /run",
            );
        } else if !due.all(|(_, event)| identities(event).any(|it| streamed.contains(&it))) {
            parsed.cut();
        }
    }
}
