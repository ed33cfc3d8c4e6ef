//! OpenAI's Chat Completions. The client keeps the conversation.

use rigorrun_judge::value::text_of;
use rigorrun_models::{chat, finish_reason};
use serde_json::{Value, json};

use super::{Adapter, Description, Event, ParsedAnswer, Request, RequestContext, items};
use crate::{Awaits, Speaker};

pub(super) const DESCRIPTION: Description = Description {
    name: "openai-chat",
    target: Some("model"),
    may_serve_a_backend: false,
    has_end_signal: true,
    new_adapter: || Box::<Chat>::default(),
};

#[derive(Default)]
struct Chat {
    /// `[DONE]` alone is no answer.
    has_chunks: bool,
}

/// The earlier turns, and this one.
pub(super) fn history(context: &RequestContext) -> Vec<Value> {
    let earlier = context.task.history.iter().map(|said| match said.role {
        Speaker::User => json!({ "role": "user", "content": said.text }),
        Speaker::Agent => json!({ "role": "assistant", "content": said.text }),
    });
    let latest = json!({ "role": "user", "content": context.task.text() });
    earlier.chain([latest]).collect()
}

impl Adapter for Chat {
    fn request(&mut self, context: &RequestContext) -> Request {
        self.has_chunks = false;
        let system = (context.policy).map(|policy| json!({ "role": "system", "content": policy }));
        let messages: Value = system.into_iter().chain(history(context)).collect();
        let body =
            json!({ "model": context.target, "messages": messages, "stream": context.stream });
        Request::post(context.endpoint.clone(), body).streamed(context.stream)
    }

    fn read(&mut self, event: &Event, parsed: &mut ParsedAnswer) {
        let json = event.json;
        if event.is_done() {
            if parsed.ending().is_none() && self.has_chunks {
                parsed.finish();
            }
            return parsed.close();
        }
        if let Some(error) = event.error() {
            return parsed.report(error);
        }
        let Some((choice, message)) = chat::first_choice(json) else {
            return;
        };
        self.has_chunks = true;
        let words = chat::words(message);
        parsed.message("").push_str(&words);
        let calls_a_tool = items(&message["tool_calls"]).next().is_some();
        let tool = "its caller to run a tool";
        let reason = Some(&choice["finish_reason"]).filter(|it| !it.is_null());
        match &*reason.map(text_of).unwrap_or_default() {
            reason if finish_reason::is_tool_calls(reason) => parsed.pause(Awaits::Other, tool),
            _ if calls_a_tool => parsed.pause(Awaits::Other, tool),
            // A server that runs its own tools goes on after a `finish_reason`.
            "" if event.is_streamed && !words.is_empty() => parsed.set(None),
            "" if event.is_streamed || !message.is_object() => {}
            reason if !reason.is_empty() && !finish_reason::is_complete(reason) => {
                parsed.fail(finish_reason::cut_short("finish_reason", reason));
            }
            _ if parsed.ending().is_some() && words.is_empty() => {}
            _ => parsed.finish(),
        }
    }
}
