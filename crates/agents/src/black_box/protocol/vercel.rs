//! The AI SDK's UI message stream. The client keeps the messages, part by part.

use std::collections::HashMap;

use serde_json::{Value, json};

use super::ag_ui::append;
use super::{Dialect, Event, Reading, Request, Ticket, fresh_id, text};
use crate::Awaits;

#[derive(Default)]
pub(super) struct Vercel {
    messages: Vec<Value>,
    /// The agent's message under way, which an approval continues.
    id: Option<String>,
    parts: Vec<Value>,
    /// Where in `parts` each open text and each tool call is.
    positions: HashMap<String, usize>,
    /// A model's step began, so only `finish` ends the stream.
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
    fn text(&mut self, kind: &str, stage: &str, json: &Value, reading: &mut Reading) {
        let key = format!("{kind} {}", text(&json["id"]));
        let at = self.part(key.clone(), || json!({ "type": kind, "text": "" }));
        let (part, delta) = (&mut self.parts[at], text(&json["delta"]));
        append(&mut part["text"], delta);
        copy(json, part, &["providerMetadata"]);
        if kind == "text" {
            reading.message(&at.to_string()).push_str(delta);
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

    fn any_tool_is(&self, state: &str) -> bool {
        self.parts.iter().any(|part| part["state"] == state)
    }

    fn finished(&self, reason: &str, reading: &mut Reading) {
        match reason {
            "length" | "content-filter" | "error" => {
                reading.fail(format!(
                    "the answer was cut short: `finishReason` is {reason}"
                ));
            }
            _ if self.any_tool_is("input-available") => {
                reading.pause(Awaits::Other, "its caller to run a tool");
            }
            _ if self.any_tool_is("approval-requested") => {
                reading.pause(Awaits::Approval, "a tool call to be approved");
            }
            "tool-calls" => reading.pause(Awaits::Other, "another step after its tools ran"),
            _ => reading.finish(),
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

impl Dialect for Vercel {
    fn request(&mut self, ticket: &Ticket) -> Request {
        self.has_steps = false;
        let is_approval = self.any_tool_is("approval-requested");
        let parts = self.parts.iter_mut();
        (parts.filter(|part| part["state"] == "approval-requested")).for_each(approve);
        let id = self.id.take().unwrap_or_else(fresh_id);
        let theirs = json!({ "id": id, "role": "assistant", "parts": self.parts });
        let mut messages = self.messages.clone();
        messages.extend(Some(theirs).filter(|_| !self.parts.is_empty()));
        let mut body = json!({ "id": ticket.task.case_id, "trigger": "submit-message" });
        if is_approval {
            body["messageId"] = self.id.insert(id).as_str().into();
        } else {
            let parts = json!([{ "type": "text", "text": ticket.words() }]);
            messages.push(json!({ "id": fresh_id(), "role": "user", "parts": parts }));
            self.messages.clone_from(&messages);
            self.parts.clear();
            self.positions.clear();
        }
        body["messages"] = messages.into();
        Request::post(ticket.endpoint.clone(), body).streamed(true)
    }

    fn read(&mut self, event: &Event, reading: &mut Reading) {
        let json = event.json;
        if event.is_done() {
            // A stream that is written by hand has no steps, and need not have a `finish`.
            let is_whole = !self.positions.keys().any(|key| key.starts_with("text "));
            if reading.ending().is_none() && !self.has_steps && is_whole && !self.parts.is_empty() {
                self.finished("", reading);
            }
            return reading.close();
        }
        if reading.refuses(self.parts.len()) {
            return;
        }
        let kind = event.kind();
        match kind.split_once('-').unwrap_or((kind, "")) {
            ("start", "") => self.id = json["messageId"].as_str().map(String::from),
            ("start", "step") => {
                self.has_steps = true;
                self.parts.push(json!({ "type": "step-start" }));
                reading.set(None);
            }
            (kind @ ("text" | "reasoning"), stage @ ("start" | "delta" | "end")) => {
                self.text(kind, stage, json, reading);
            }
            ("tool", stage) if json["toolCallId"].is_string() => self.tool(stage, json),
            ("finish", "") => self.finished(text(&json["finishReason"]), reading),
            ("error", "") => reading.report(json.get("errorText").unwrap_or(json)),
            ("abort", "") => reading.fail("the agent aborted its answer"),
            _ => {}
        }
    }
}
