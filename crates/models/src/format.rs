//! The four formats behind one set of functions.

use serde_json::{Value, json};

use crate::conversation::{Reply, Request, Stamp, Turn};
use crate::{chat, gemini, messages, responses};

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Format {
    /// OpenAI's Chat Completions.
    Chat,
    /// OpenAI's Responses.
    Responses,
    /// Anthropic's Messages.
    Messages,
    /// Gemini's `generateContent`.
    Gemini,
}

impl Format {
    pub const ALL: [Self; 4] = [Self::Chat, Self::Responses, Self::Messages, Self::Gemini];

    pub fn write_request(self, request: &Request) -> Value {
        match self {
            Self::Chat => chat::write_request(request),
            Self::Responses => responses::write_request(request),
            Self::Messages => messages::write_request(request),
            Self::Gemini => gemini::write_request(request),
        }
    }

    /// What it does not know is left out. Gemini names the model and the stream in the path.
    pub fn read_request(self, body: &Value) -> Request {
        let mut request = Request {
            model: body["model"].as_str().unwrap_or_default().into(),
            stream: body["stream"] == true,
            ..Request::default()
        };
        match self {
            Self::Chat => chat::read_request(body, &mut request),
            Self::Responses => responses::read_request(body, &mut request),
            Self::Messages => messages::read_request(body, &mut request),
            Self::Gemini => gemini::read_request(body, &mut request),
        }
        request
    }

    pub fn write_reply(self, request: &Request, turn: &Turn, stamp: &Stamp) -> Value {
        match self {
            Self::Chat => chat::write_reply(request, turn, stamp),
            Self::Responses => responses::write_reply(request, turn, stamp),
            Self::Messages => messages::write_reply(request, turn, stamp),
            Self::Gemini => gemini::write_reply(request, turn, stamp),
        }
    }

    /// A reply from [`Self::write_reply`], as server-sent events.
    pub fn write_stream(self, reply: &Value) -> String {
        let events = match self {
            Self::Chat => chat::events(reply),
            Self::Responses => responses::events(reply),
            Self::Messages => messages::events(reply),
            Self::Gemini => vec![reply.clone()],
        };
        let frame = |event: &Value| match event["type"].as_str() {
            Some(name) => format!("event: {name}\ndata: {event}\n\n"),
            None => format!("data: {event}\n\n"),
        };
        let end = (self == Self::Chat).then(|| "data: [DONE]\n\n".to_owned());
        events.iter().map(frame).chain(end).collect()
    }

    /// `None` if it is not a reply in this format.
    pub fn read_reply(self, body: &Value) -> Option<Reply> {
        match self {
            Self::Chat => chat::read_reply(body),
            Self::Responses => responses::read_reply(body),
            Self::Messages => messages::read_reply(body),
            Self::Gemini => gemini::read_reply(body),
        }
    }

    /// The body of a refused request, which the clients of every format read.
    pub fn write_error(status: u16, message: &str) -> Value {
        json!({ "type": "error", "error": { "type": "invalid_request_error", "message": message,
                "code": status, "status": "INVALID_ARGUMENT", "param": null } })
    }
}

/// Gateways that have already sent a 200 report a failure in the body, or in its first choice.
pub fn reported_error(body: &Value) -> Option<String> {
    let choice = &body["choices"][0];
    let is_set = |it: &&Value| !matches!(it, Value::Null | Value::Bool(false)) && *it != "";
    let Some(error) = [&body["error"], &choice["error"]].into_iter().find(is_set) else {
        return (choice["finish_reason"] == "error").then(|| "the generation failed".into());
    };
    let message = error["message"].as_str().or(error.as_str());
    Some(message.map_or_else(|| error.to_string(), str::to_owned))
}
