//! OpenAI's Responses.

use rigorrun_models::responses;
use serde_json::{Value, json};

use super::openai_chat::history;
use super::{Adapter, Description, Ending, Event, ParsedAnswer, Request, RequestContext, text};
use crate::Awaits;

pub(super) const DESCRIPTION: Description = Description {
    name: "openai-responses",
    target: Some("model"),
    may_serve_a_backend: true,
    has_end_signal: true,
    new_adapter: || Box::<Responses>::default(),
};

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
        let messages = responses::messages(output);
        for (index, words) in messages.iter().enumerate() {
            parsed.message(&index.to_string()).clone_from(words);
        }
        parsed.final_message = Some(messages.join("\n\n"));
        let approvals = output
            .iter()
            .filter(|it| it["type"] == "mcp_approval_request");
        self.approvals = approvals.map(|it| it["id"].clone()).collect();
        let conclude =
            |parsed: &mut ParsedAnswer| match responses::why_incomplete(response, status, output) {
                Some(why) => parsed.fail(why),
                None => parsed.finish(),
            };
        match status {
            _ if !response["error"].is_null() => parsed.report(&response["error"]),
            "queued" | "in_progress" => parsed.set(Some(Ending::Pending)),
            "failed" | "cancelled" | "incomplete" => conclude(parsed),
            "" if output.is_empty() => {}
            _ if responses::open_calls(output).next().is_some() => {
                parsed.pause(Awaits::Other, "its caller to run a tool");
            }
            _ if !self.approvals.is_empty() => {
                let awaits = match self.stored {
                    Some(_) => Awaits::Approval,
                    None => Awaits::Other,
                };
                parsed.pause(awaits, "a tool call to be approved");
            }
            _ => conclude(parsed),
        }
    }
}
