//! Cuts a stream into events as its bytes arrive: server-sent events, or JSON lines.

use serde::de::IgnoredAny;
use serde_json::{Deserializer, Value};

/// One event of a stream, or a whole answer.
pub(crate) struct Event<'a> {
    pub name: &'a str,
    pub data: &'a str,
    /// Null if the data is not JSON.
    pub json: &'a Value,
    pub is_streamed: bool,
}

impl Event<'_> {
    pub fn is_done(&self) -> bool {
        self.data.trim() == "[DONE]"
    }

    /// Its `type` or `event` member, or else its name.
    pub fn kind(&self) -> &str {
        let member = self.json["type"].as_str().or(self.json["event"].as_str());
        member.unwrap_or(self.name)
    }

    /// It only keeps the connection open.
    pub fn is_heartbeat(&self) -> bool {
        let words = ["ping", "heartbeat", "keepalive", "keep-alive", "keep_alive"];
        self.is_streamed && words.iter().any(|it| self.kind().eq_ignore_ascii_case(it))
    }

    /// The event is about a tool call. The agent may go on to answer after a tool has failed.
    pub fn is_about_a_tool(&self) -> bool {
        self.is_streamed && self.name != "error" && self.kind().to_lowercase().contains("tool")
    }

    /// What it says went wrong, in the ways that most formats share.
    pub fn error(&self) -> Option<&Value> {
        let is_error = self.name == "error" || self.kind() == "error";
        let error = error_member(self.json).filter(|_| !self.is_about_a_tool());
        error.or(is_error.then_some(self.json))
    }

    /// It was meant as JSON, or is a Python `dict` printed in its place. A model's bare token may
    /// start like JSON too.
    pub fn is_broken(&self) -> bool {
        let starts = |start: &str| self.data.starts_with(start);
        self.json.is_null() && (starts("{\"") || starts("{'")) && self.data.contains(':')
    }
}

pub(super) fn error_member(json: &Value) -> Option<&Value> {
    // GraphQL's `errors` count only if there is no data.
    let is_all_null = |data: &Value| {
        data.as_object()
            .map_or(data.is_null(), |it| it.values().all(Value::is_null))
    };
    let is_envelope = |key: &String| matches!(&**key, "errors" | "data" | "extensions");
    let errors = json["errors"].get(0).filter(|_| {
        is_all_null(&json["data"])
            && json
                .as_object()
                .is_some_and(|it| it.keys().all(is_envelope))
    });
    let error = &json["error"];
    let is_empty = match error {
        Value::Null => true,
        Value::Bool(it) => !it,
        Value::Number(_) => error == 0,
        Value::String(it) => it.is_empty(),
        Value::Array(it) => it.is_empty(),
        Value::Object(it) => it.is_empty(),
    };
    (!is_empty).then_some(error).or(errors)
}

/// The object that a text holds, where JSON was encoded twice.
pub(super) fn object_in(text: &str) -> Option<Value> {
    let is_braced = text.starts_with('{') && text.trim_end().ends_with('}');
    serde_json::from_str(Some(text).filter(|_| is_braced)?).ok()
}

/// The JSON object that a text starts with, as it is written and as read, and what follows it.
fn first_object(text: &str) -> Option<(&str, Value, &str)> {
    let text = Some(text).filter(|it| it.starts_with('{'))?;
    let mut values = Deserializer::from_str(text).into_iter();
    let object = values.next()?.ok()?;
    let (written, rest) = text.split_at(values.byte_offset());
    Some((written, object, rest.trim_start()))
}

#[derive(Clone, Copy, PartialEq)]
pub(super) enum Framing {
    Sse,
    Lines,
}

impl Framing {
    pub fn of_content_type(content_type: &str) -> Option<Self> {
        let is = |kind: &str| content_type.contains(kind);
        if is("event-stream") {
            Some(Self::Sse)
        } else {
            (is("ndjson") || is("jsonl") || is("json-lines")).then_some(Self::Lines)
        }
    }

    /// For a stream under another content type, which would hide a leak between its pieces.
    pub fn of_text(text: &str) -> Option<Self> {
        let lines = || text.lines().filter(|line| !line.trim().is_empty());
        let first = lines().next()?;
        if starts(first, &SSE_FIELDS) && lines().any(|line| starts(line, &["data:"])) {
            return Some(Self::Sse);
        }
        let (.., rest) = first_object(first)?;
        let next = Some(rest).filter(|it| !it.is_empty()).or(lines().nth(1))?;
        next.starts_with('{').then_some(Self::Lines)
    }

    /// Whether a text that says it is server-sent events holds something else, and none of them.
    pub fn is_mislabelled(text: &str) -> bool {
        let lines = || text.lines().filter(|line| !line.trim().is_empty());
        !lines().any(|line| starts(line, &["data:", "event:"]))
            && lines().any(|line| !starts(line, &SSE_FIELDS))
    }
}

const SSE_FIELDS: [&str; 5] = ["data:", "event:", "id:", "retry:", ":"];

fn starts(line: &str, fields: &[&str]) -> bool {
    fields.iter().any(|it| line.starts_with(it))
}

pub(super) struct EventSplitter {
    framing: Framing,
    /// Where in the body the current line starts, and how far it has been searched for its end.
    start: usize,
    searched: usize,
    name: String,
    data: Option<String>,
}

impl EventSplitter {
    pub fn new(framing: Framing) -> Self {
        Self {
            framing,
            start: 0,
            searched: 0,
            name: String::new(),
            data: None,
        }
    }

    pub fn is_sse(&self) -> bool {
        self.framing == Framing::Sse
    }

    /// Gives `take` the events that `body`, which is all that has arrived, newly completes.
    pub fn advance(&mut self, body: &[u8], take: &mut dyn FnMut(&Event)) {
        let is_break = |byte: &u8| matches!(byte, b'\n' | b'\r');
        while let Some(offset) = body[self.searched..].iter().position(is_break) {
            let end = self.searched + offset;
            let completes_crlf = end > 0 && body[end - 1..=end] == *b"\r\n";
            if !completes_crlf {
                self.line(&String::from_utf8_lossy(&body[self.start..end]), take);
            }
            (self.start, self.searched) = (end + 1, end + 1);
        }
        self.searched = body.len();
    }

    /// Takes a last event that lacks its blank line. False if the body ends inside one.
    pub fn finish(&mut self, body: &[u8], take: &mut dyn FnMut(&Event)) -> bool {
        let rest = String::from_utf8_lossy(&body[self.start..]);
        let data = rest.strip_prefix("data:").unwrap_or(&rest).trim();
        let is_whole = rest.trim().is_empty()
            || rest.starts_with(':')
            || data == "[DONE]"
            || data.ends_with(['}', ']'])
                && (Deserializer::from_str(data).into_iter::<IgnoredAny>()).all(|it| it.is_ok());
        // Even cut, bare text is a piece that a leak may end in.
        if is_whole || !data.starts_with(['{', '[']) {
            self.line(&rest, take);
            self.line("", take);
        }
        self.start = body.len();
        is_whole
    }

    fn line(&mut self, line: &str, take: &mut dyn FnMut(&Event)) {
        let line = line.trim_start_matches('\u{feff}');
        let (field, value) = line.split_once(':').unwrap_or((line, ""));
        let value = value.strip_prefix(' ').unwrap_or(value);
        // No JSON line starts so, whatever the content type says.
        if starts(line, &["data:", "event:"]) {
            self.framing = Framing::Sse;
        }
        match (self.framing, field) {
            (Framing::Lines, _) if line.trim().is_empty() || line.starts_with(':') => {}
            (Framing::Lines, _) => dispatch("", line, take),
            _ if line.is_empty() => {
                let (name, data) = (std::mem::take(&mut self.name), self.data.take());
                if data.is_some() || !name.is_empty() {
                    dispatch(&name, &data.unwrap_or_default(), take);
                }
            }
            (_, "event") => {
                // A second name starts a new event, where a server leaves the blank line out.
                if !self.name.is_empty() {
                    self.line("", take);
                }
                self.name = value.trim().into();
            }
            (_, "data") => match &mut self.data {
                Some(data) => data.extend(["\n", value]),
                None => self.data = Some(value.into()),
            },
            _ => {}
        }
    }
}

/// The events in one message of a WebSocket.
pub(super) fn of_message(text: &str, take: &mut dyn FnMut(&Event)) {
    if Framing::of_text(text) != Some(Framing::Sse) {
        return dispatch("", text, take);
    }
    let (mut splitter, body) = (EventSplitter::new(Framing::Sse), format!("{text}\n\n"));
    splitter.advance(body.as_bytes(), take);
}

fn dispatch(name: &str, mut data: &str, take: &mut dyn FnMut(&Event)) {
    let mut give = |data: &str, json: &Value| {
        take(&Event {
            name,
            data,
            json,
            is_streamed: true,
        });
    };
    // Objects with no proper break between them are an event each.
    while let Some((written, object, rest)) = first_object(data) {
        if !(rest.is_empty() || rest.starts_with('{') || rest.trim_end() == "[DONE]") {
            break;
        }
        give(written, &object);
        if rest.is_empty() {
            return;
        }
        data = rest;
    }
    let json = match serde_json::from_str(data) {
        Ok(Value::String(text)) => object_in(&text).unwrap_or(Value::String(text)),
        Ok(json @ (Value::Object(_) | Value::Array(_))) => json,
        // A bare token such as `42` or `true` is text.
        _ => Value::Null,
    };
    give(data, &json);
}
