//! AG-UI. The client keeps the messages and the state, and sends both with every run.

use std::collections::{HashMap, HashSet};

use serde_json::{Value, json};

use super::{
    Adapter, Description, Event, ParsedAnswer, Request, RequestContext, fresh_id, items, text,
    text_content,
};
use crate::Awaits;

pub(super) const DESCRIPTION: Description = Description {
    name: "ag-ui",
    target: None,
    may_serve_a_backend: false,
    has_end_signal: true,
    new_adapter: || Box::<AgUi>::default(),
};

#[derive(Default)]
struct AgUi {
    thread: Option<String>,
    messages: Vec<Value>,
    /// Where in `messages` each message and each tool call of this run is.
    positions: HashMap<String, usize>,
    /// What a chunk without an id continues.
    latest_message: String,
    latest_call: String,
    /// Ids of this run's tool calls and results. A call with no result waits for the caller.
    calls: HashSet<String>,
    results: HashSet<String>,
    state: Option<Value>,
    interrupts: Vec<Value>,
    /// Before interrupts were an outcome, LangGraph's adapter sent one as a custom event.
    has_custom_interrupt: bool,
}

/// The payload that approves the interrupt, if it defines one.
fn approval(interrupt: &Value) -> Option<Value> {
    let schema = &interrupt["responseSchema"];
    let is_tool_call = interrupt["reason"] == "tool_call" && schema.is_null();
    if schema["type"] == "boolean" {
        Some(true.into())
    } else {
        let has_flag = schema["properties"].get("approved").is_some();
        (is_tool_call || has_flag).then(|| json!({ "approved": true }))
    }
}

pub(super) fn append(to: &mut Value, more: &str) {
    match to {
        Value::String(so_far) => so_far.push_str(more),
        other => *other = more.into(),
    }
}

impl AgUi {
    fn entry(&mut self, id: &str, new: impl FnOnce() -> Value) -> &mut Value {
        let position = *self.positions.entry(id.into()).or_insert_with(|| {
            self.messages.push(new());
            self.messages.len() - 1
        });
        &mut self.messages[position]
    }

    fn text(&mut self, json: &Value, parsed: &mut ParsedAnswer) {
        if let Some(id) = json["messageId"].as_str() {
            self.latest_message = id.into();
        }
        let (id, delta) = (self.latest_message.clone(), text(&json["delta"]));
        let role = json["role"].as_str().unwrap_or("assistant");
        let message = self.entry(&id, || json!({ "id": id, "role": role }));
        append(&mut message["content"], delta);
        if message["role"] == "assistant" {
            parsed.message(&id).push_str(delta);
        }
    }

    fn tool_call(&mut self, json: &Value) {
        if let Some(id) = json["toolCallId"].as_str() {
            self.latest_call = id.into();
        }
        let id = self.latest_call.clone();
        self.calls.insert(id.clone());
        let function = json!({ "name": json["toolCallName"], "arguments": "" });
        let message = self.entry(&format!("call {id}"), || {
            json!({ "id": fresh_id(), "role": "assistant",
                    "toolCalls": [{ "id": id, "type": "function", "function": function }] })
        });
        if let Some(arguments) = message.pointer_mut("/toolCalls/0/function/arguments") {
            append(arguments, text(&json["delta"]));
        }
    }

    fn snapshot(&mut self, messages: &Value, parsed: &mut ParsedAnswer) {
        self.messages = items(messages).cloned().collect();
        self.positions.clear();
        let since_ours = items(messages).rev().take_while(|it| it["role"] != "user");
        let calls = since_ours.clone().flat_map(|it| items(&it["toolCalls"]));
        self.calls.extend(calls.map(|it| text(&it["id"]).into()));
        let results = items(messages).filter_map(|it| it["toolCallId"].as_str());
        self.results.extend(results.map(String::from));
        let mut said: Vec<_> = since_ours.filter(|it| it["role"] == "assistant").collect();
        said.reverse();
        for message in said {
            *parsed.message(text(&message["id"])) = text_content(&message["content"]);
        }
    }

    fn finished(&mut self, outcome: &Value, parsed: &mut ParsedAnswer) {
        self.interrupts = items(&outcome["interrupts"]).cloned().collect();
        for interrupt in &self.interrupts {
            *parsed.message(text(&interrupt["id"])) += text(&interrupt["message"]);
        }
        let has_pending_calls = items(&outcome["pendingToolCallIds"]).next().is_some()
            || !self.calls.is_subset(&self.results);
        match outcome["type"].as_str().or(outcome.as_str()) {
            Some("interrupt") if self.interrupts.is_empty() => {
                parsed.pause(Awaits::Other, "an interrupt to be answered");
            }
            Some("interrupt") if self.interrupts.iter().all(|it| approval(it).is_some()) => {
                parsed.pause(Awaits::Approval, "an approval");
            }
            Some("interrupt") if self.interrupts.iter().any(|it| approval(it).is_some()) => {
                parsed.pause(Awaits::Other, "an approval and other input at once");
            }
            Some("interrupt") => parsed.pause(Awaits::Value, "an interrupt to be answered"),
            Some(other) if other != "success" => {
                parsed.fail(format!("the run's outcome is `{other}`"));
            }
            None if !outcome.is_null() => parsed.fail("the run's outcome has no type"),
            _ if has_pending_calls => parsed.pause(Awaits::Other, "its caller to run a tool"),
            _ if self.has_custom_interrupt => {
                parsed.pause(Awaits::Other, "an interrupt to be answered");
            }
            _ => parsed.finish(),
        }
        parsed.close();
    }

    /// A model's API refuses a history with a call that has no result.
    fn drop_calls_without_results(&mut self) {
        let results = self.messages.iter().filter(|it| it["role"] == "tool");
        let answered: Vec<Value> = results.map(|it| it["toolCallId"].clone()).collect();
        self.messages.retain(|message| {
            let mut calls = items(&message["toolCalls"]);
            !message["content"].is_null() || calls.all(|call| answered.contains(&call["id"]))
        });
    }
}

/// One JSON Patch operation. One that does not fit the state is left out.
fn patch(state: &mut Value, operation: &Value) -> Option<()> {
    let (path, value) = (text(&operation["path"]), operation["value"].clone());
    let Some((parent, last)) = path.rsplit_once('/') else {
        *state = value;
        return Some(());
    };
    let key = last.replace("~1", "/").replace("~0", "~");
    match (text(&operation["op"]), state.pointer_mut(parent)?) {
        ("add" | "replace", Value::Object(members)) => drop(members.insert(key, value)),
        ("remove", Value::Object(members)) => drop(members.remove(&key)),
        ("add", Value::Array(list)) => {
            list.insert(key.parse().unwrap_or(usize::MAX).min(list.len()), value);
        }
        ("replace", Value::Array(list)) => *list.get_mut(key.parse::<usize>().ok()?)? = value,
        ("remove", Value::Array(list)) => {
            list.remove(key.parse().ok().filter(|at| *at < list.len())?);
        }
        _ => {}
    }
    Some(())
}

impl Adapter for AgUi {
    fn request(&mut self, context: &RequestContext) -> Request {
        self.positions.clear();
        self.calls.clear();
        self.results.clear();
        let words = context.words();
        let resolve = |interrupt: Value| {
            let payload = approval(&interrupt).unwrap_or(words.as_str().into());
            json!({ "interruptId": interrupt["id"], "status": "resolved", "payload": payload })
        };
        let resume: Vec<Value> = self.interrupts.drain(..).map(resolve).collect();
        if resume.is_empty() {
            self.drop_calls_without_results();
            (self.messages).push(json!({ "id": fresh_id(), "role": "user", "content": words }));
        }
        let mut body = json!({
            "threadId": self.thread.get_or_insert_with(fresh_id), "runId": fresh_id(),
            "messages": self.messages, "state": self.state.get_or_insert(json!({})),
            "tools": [], "context": [], "forwardedProps": {} });
        if !resume.is_empty() {
            body["resume"] = resume.into();
        }
        Request::post(context.endpoint.clone(), body).streamed(true)
    }

    fn read(&mut self, event: &Event, parsed: &mut ParsedAnswer) {
        let json = event.json;
        if parsed.exceeds_part_limit(self.messages.len()) {
            return;
        }
        match event.kind() {
            "RUN_STARTED" => parsed.set(None),
            "TEXT_MESSAGE_START" | "TEXT_MESSAGE_CONTENT" | "TEXT_MESSAGE_CHUNK" => {
                self.text(json, parsed);
            }
            "TOOL_CALL_START" | "TOOL_CALL_ARGS" | "TOOL_CALL_CHUNK" => self.tool_call(json),
            "TOOL_CALL_RESULT" => {
                self.results.insert(text(&json["toolCallId"]).into());
                self.messages.push(json!({
                    "id": json["messageId"], "role": "tool",
                    "toolCallId": json["toolCallId"], "content": json["content"] }));
            }
            "MESSAGES_SNAPSHOT" => self.snapshot(&json["messages"], parsed),
            "STATE_SNAPSHOT" => self.state = Some(json["snapshot"].clone()),
            "STATE_DELTA" => {
                for operation in items(&json["delta"]) {
                    patch(self.state.get_or_insert(json!({})), operation);
                }
            }
            "CUSTOM" => self.has_custom_interrupt |= json["name"] == "on_interrupt",
            "RUN_FINISHED" => {
                self.finished(&json["outcome"], parsed);
                self.has_custom_interrupt = false;
            }
            "RUN_ERROR" => {
                parsed.report(json);
                parsed.close();
            }
            _ => {}
        }
    }
}
