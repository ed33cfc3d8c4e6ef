//! OpenAI's Responses.

use serde_json::{Value, json};

use super::openai_chat::history;
use super::{
    Adapter, Description, Ending, Event, ParsedAnswer, Request, RequestContext, text, text_content,
};
use crate::Awaits;

pub(super) const DESCRIPTION: Description = Description {
    name: "openai-responses",
    target: Some("model"),
    may_serve_a_backend: true,
    has_end_signal: true,
    new_adapter: || Box::<Responses>::default(),
};

/// Items that ask the caller to act, unless an output with their `call_id` follows.
const CALLS: [&str; 6] = [
    "function_call",
    "custom_tool_call",
    "computer_call",
    "local_shell_call",
    "shell_call",
    "apply_patch_call",
];

#[derive(Default)]
struct Responses {
    /// The latest response, unless the server says that it does not keep it.
    stored: Option<String>,
    /// The server shows that it keeps conversations. Others ignore `previous_response_id`.
    remembers: bool,
    approvals: Vec<Value>,
    /// The items that a stream has finished: its last event need not repeat them.
    streamed: Vec<Value>,
}

impl Adapter for Responses {
    fn request(&mut self, context: &RequestContext) -> Request {
        self.streamed.clear();
        let mut body = json!({ "model": context.target, "input": context.task.text(),
                               "stream": context.stream });
        if let Some(policy) = context.policy {
            body["instructions"] = policy.into();
        }
        let is_needed = self.remembers || !self.approvals.is_empty();
        match self.stored.take().filter(|_| is_needed) {
            Some(id) => body["previous_response_id"] = id.into(),
            None if context.task.history.is_empty() => {}
            None => body["input"] = history(context).into(),
        }
        if !self.approvals.is_empty() {
            let approve = |id| {
                json!({ "type": "mcp_approval_response", "approval_request_id": id,
                        "approve": true })
            };
            body["input"] = self.approvals.drain(..).map(approve).collect();
        }
        Request::post(context.endpoint.clone(), body).streamed(context.stream)
    }

    fn read(&mut self, event: &Event, parsed: &mut ParsedAnswer) {
        let json = event.json;
        match event.kind() {
            _ if !event.is_streamed => self.conclude(json, text(&json["status"]), parsed),
            "response.output_text.delta" | "response.refusal.delta" => {
                let message = parsed.message(text(&json["item_id"]));
                message.push_str(text(&json["delta"]));
            }
            "response.output_item.done" => self.streamed.push(json["item"].clone()),
            kind @ ("response.completed" | "response.failed" | "response.incomplete") => {
                let stated = json["response"]["status"].as_str();
                let stated = stated.filter(|_| kind == "response.completed");
                let status = stated.unwrap_or(&kind["response.".len()..]);
                self.conclude(&json["response"], status, parsed);
                parsed.close();
            }
            _ => event.error().into_iter().for_each(|it| parsed.report(it)),
        }
    }

    fn status_request(
        &mut self,
        context: &RequestContext,
        parsed: &ParsedAnswer,
    ) -> Option<Request> {
        let is_pending = parsed.ending() == Some(&Ending::Pending);
        let id = self.stored.as_ref().filter(|_| is_pending)?;
        Some(Request::get(
            context.sibling_url(context.path().len(), &[id]),
        ))
    }
}

impl Responses {
    fn conclude(&mut self, response: &Value, status: &str, parsed: &mut ParsedAnswer) {
        let id = response["id"].as_str().map(String::from);
        self.stored = id.filter(|_| response["store"] != false);
        self.remembers =
            response["store"] == true || response.get("previous_response_id").is_some();
        let output = response["output"].as_array().filter(|it| !it.is_empty());
        let output = output.unwrap_or(&self.streamed);
        let of_type = |kind: &'static str| output.iter().filter(move |it| it["type"] == kind);
        let mut messages = Vec::new();
        for (index, message) in of_type("message").enumerate() {
            let words = text_content(&message["content"]);
            parsed.message(&index.to_string()).clone_from(&words);
            messages.push(words);
        }
        parsed.final_message = Some(messages.join("\n\n"));
        let is_answered = |call: &Value| {
            let is_output = |it: &&Value| text(&it["type"]).ends_with("_output");
            (output.iter().filter(is_output)).any(|it| it["call_id"] == call["call_id"])
        };
        let mut calls = CALLS.into_iter().flat_map(of_type);
        let approvals = of_type("mcp_approval_request").map(|it| it["id"].clone());
        self.approvals = approvals.collect();
        match status {
            _ if !response["error"].is_null() => parsed.report(&response["error"]),
            "queued" | "in_progress" => parsed.set(Some(Ending::Pending)),
            "failed" | "cancelled" | "incomplete" => {
                let reason = response["incomplete_details"]["reason"].as_str();
                let reason = reason.map(|it| format!(" ({it})")).unwrap_or_default();
                parsed.fail(format!("the response's status is `{status}`{reason}"));
            }
            "" if output.is_empty() => {}
            _ if calls.any(|call| !is_answered(call)) => {
                parsed.pause(Awaits::Other, "its caller to run a tool");
            }
            _ if !self.approvals.is_empty() => {
                let awaits = match self.stored {
                    Some(_) => Awaits::Approval,
                    None => Awaits::Other,
                };
                parsed.pause(awaits, "a tool call to be approved");
            }
            "completed" | ""
                if (of_type("message").next_back())
                    .is_some_and(|it| it["status"] == "incomplete") =>
            {
                parsed.fail("the last message's status is `incomplete`");
            }
            "completed" | "" => parsed.finish(),
            other => parsed.fail(format!("the response's status is `{other}`")),
        }
    }
}
