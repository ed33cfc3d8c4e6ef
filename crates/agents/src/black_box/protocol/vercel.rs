//! The AI SDK's UI message stream. The client keeps the messages, part by part.

use std::collections::HashMap;

use rigorrun_models::finish_reason;
use serde_json::{Value, json};

use super::ag_ui::append;
use super::{
    Adapter, Description, Event, Lookup, ParsedAnswer, Request, RequestContext, fresh_id, text,
};
use crate::Awaits;

pub(super) const DESCRIPTION: Description = Description {
    name: "vercel",
    target: None,
    may_serve_a_backend: false,
    has_end_signal: true,
    new_adapter: || Box::<Vercel>::default(),
};

#[derive(Default)]
struct Vercel {
    messages: Vec<Value>,
    /// The agent's message under way, which an approval continues.
    id: Option<String>,
    parts: Vec<Value>,
    /// Where in `parts` each open text and each tool call is.
    positions: HashMap<String, usize>,
    /// A model's step began, so only `finish` and then `[DONE]` end the stream.
    has_steps: bool,
}

impl Vercel {
    fn part(&mut self, key: String, new: impl FnOnce() -> Value) -> usize {
        *self.positions.entry(key).or_insert_with(|| {
            self.parts.push(new());
            self.parts.len() - 1
        })
    }

    /// `kind` is `text` or `reasoning`. A later step may use an ended part's id again.
    fn text(&mut self, kind: &str, stage: &str, json: &Value, parsed: &mut ParsedAnswer) {
        let key = format!("{kind} {}", text(&json["id"]));
        let at = self.part(key.clone(), || json!({ "type": kind, "text": "" }));
        let (part, delta) = (&mut self.parts[at], text(&json["delta"]));
        append(&mut part["text"], delta);
        copy(json, part, &["providerMetadata"]);
        if kind == "text" {
            parsed.message(&at.to_string()).push_str(delta);
        }
        if stage == "end" {
            self.positions.remove(&key);
        }
    }

    fn tool(&mut self, stage: &str, json: &Value) {
        let (id, name) = (&json["toolCallId"], text(&json["toolName"]));
        let at = self.part(format!("tool {id}"), || match json["dynamic"] == true {
            true => json!({ "type": "dynamic-tool", "toolName": name, "toolCallId": id }),
            false => json!({ "type": format!("tool-{name}"), "toolCallId": id }),
        });
        let part = &mut self.parts[at];
        copy(
            json,
            part,
            &["input", "output", "errorText", "providerExecuted"],
        );
        if stage == "output-available" {
            part["preliminary"] = (json["preliminary"] == true).into();
        }
        part["state"] = match stage {
            "input-start" | "input-delta" => "input-streaming",
            "input-error" => "output-error",
            "approval-request" => "approval-requested",
            other => other,
        }
        .into();
        if let ("input-available", Some(metadata)) = (stage, json.get("providerMetadata")) {
            part["callProviderMetadata"] = metadata.clone();
        }
        if stage == "approval-request" {
            part["approval"] = json!({ "id": json["approvalId"] });
            copy(
                json,
                &mut part["approval"],
                &["signature", "inputSchemaInput"],
            );
            if json["isAutomatic"] == true {
                approve(part);
            }
        }
    }

    /// The server's own answer to a request for approval.
    fn approval_response(&mut self, json: &Value) {
        let is_asked = |part: &&mut Value| part["approval"]["id"] == json["approvalId"];
        if let Some(part) = self.parts.iter_mut().rev().find(is_asked)
            && part["approval"].is_object()
        {
            part["state"] = "approval-responded".into();
            copy(json, &mut part["approval"], &["approved", "reason"]);
        }
    }

    fn step_start(&self) -> usize {
        let start = self.parts.iter().rposition(|it| it["type"] == "step-start");
        start.map_or(0, |at| at + 1)
    }

    /// The step is tried again, and the client forgets what it held.
    fn reset_step(&mut self) {
        let kept = self.step_start();
        self.parts.truncate(kept);
        self.positions.retain(|_, at| *at < kept);
    }

    /// The SDK gives the model its tools' results whatever the finish reason, unless it has
    /// reached its step limit.
    fn ends_with_unread_results(&self) -> bool {
        let step = self.parts[self.step_start()..].iter().rev();
        let mut after_the_text = step.take_while(|part| part["type"] != "text");
        let is_servers =
            |it: &Value| it["toolCallId"].is_string() && it["providerExecuted"] != true;
        self.has_steps && after_the_text.any(is_servers)
    }

    fn any_tool_is(&self, state: &str) -> bool {
        self.parts.iter().any(|part| part["state"] == state)
    }

    fn finished(&self, reason: &str, parsed: &mut ParsedAnswer) {
        let is_running = |part: &Value| {
            part["state"] == "input-streaming"
                || part["state"] == "output-available" && part["preliminary"] == true
        };
        match reason {
            // Before AI SDK 6 there may be none.
            _ if !matches!(reason, "stop" | "tool-calls" | "") => {
                parsed.fail(finish_reason::cut_short("finishReason", reason));
            }
            _ if self.any_tool_is("input-available") => {
                parsed.pause(Awaits::Other, "its caller to run a tool");
            }
            _ if self.any_tool_is("approval-requested") => {
                parsed.pause(Awaits::Approval, "a tool call to be approved");
            }
            _ if self.parts.iter().any(is_running) => {
                parsed.pause(Awaits::Other, "a tool call to end");
            }
            _ if reason == "tool-calls" || self.ends_with_unread_results() => {
                parsed.pause(Awaits::Other, "another step after its tools ran");
            }
            _ => parsed.finish(),
        }
    }
}

fn copy(from: &Value, to: &mut Value, keys: &[&str]) {
    for key in keys {
        if let Some(value) = from.get(key) {
            to[key] = value.clone();
        }
    }
}

fn approve(part: &mut Value) {
    part["state"] = "approval-responded".into();
    part["approval"]["approved"] = true.into();
}

impl Adapter for Vercel {
    fn request(&mut self, context: &RequestContext) -> Request {
        self.has_steps = false;
        let is_approval = self.any_tool_is("approval-requested");
        let parts = self.parts.iter_mut();
        (parts.filter(|part| part["state"] == "approval-requested")).for_each(approve);
        let id = self.id.take().unwrap_or_else(fresh_id);
        let theirs = json!({ "id": id, "role": "assistant", "parts": self.parts });
        let mut messages = self.messages.clone();
        messages.extend(Some(theirs).filter(|_| !self.parts.is_empty()));
        let mut body = json!({ "id": context.task.case_id, "trigger": "submit-message" });
        if is_approval {
            body["messageId"] = self.id.insert(id).as_str().into();
        } else {
            let parts = json!([{ "type": "text", "text": context.words() }]);
            messages.push(json!({ "id": fresh_id(), "role": "user", "parts": parts }));
            self.messages.clone_from(&messages);
            self.parts.clear();
            self.positions.clear();
        }
        body["messages"] = messages.into();
        Request::post(context.endpoint.clone(), body).streamed(true)
    }

    fn read(&mut self, event: &Event, parsed: &mut ParsedAnswer) {
        let json = event.json;
        if event.is_done() {
            // A stream that is written by hand has no steps, and need not have a `finish`.
            let is_whole = !self.positions.keys().any(|key| key.starts_with("text "));
            if parsed.ending().is_none() && !self.has_steps && is_whole && !self.parts.is_empty() {
                self.finished("", parsed);
            }
            return parsed.close();
        }
        if parsed.exceeds_part_limit(self.parts.len()) {
            return;
        }
        let kind = event.kind();
        match kind.split_once('-').unwrap_or((kind, "")) {
            ("start", "") => {
                self.id = json["messageId"].as_str().map(String::from);
                parsed.set(None);
            }
            ("reset", "step") => self.reset_step(),
            ("start", "step") => {
                self.has_steps = true;
                self.parts.push(json!({ "type": "step-start" }));
                parsed.set(None);
            }
            (kind @ ("text" | "reasoning"), stage @ ("start" | "delta" | "end")) => {
                self.text(kind, stage, json, parsed);
            }
            ("tool", "approval-response") => self.approval_response(json),
            ("data" | "source", _) | ("file", "") => parsed.attach(json),
            ("tool", stage) if json["toolCallId"].is_string() => self.tool(stage, json),
            ("finish", "") => self.finished(text(&json["finishReason"]), parsed),
            ("error", "") => parsed.report(json.get("errorText").unwrap_or(json)),
            ("abort", "") => parsed.fail("the agent aborted its answer"),
            _ => {}
        }
    }

    /// A route may merge several models' streams, each with a `finish` of its own.
    fn lookup(&mut self, _ticket: &RequestContext, parsed: &mut ParsedAnswer) -> Option<Lookup> {
        if self.has_steps && !parsed.is_closed() {
            parsed.set(None);
        }
        None
    }
}
