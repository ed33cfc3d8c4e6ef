//! Cuts a stream into events as its bytes arrive: server-sent events, or JSON lines.

use serde_json::Value;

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

    /// What it says went wrong, in the ways that most formats share.
    pub fn error(&self) -> Option<&Value> {
        let is_error = self.name == "error" || self.kind() == "error";
        error_member(self.json).or(is_error.then_some(self.json))
    }
}

pub(super) fn error_member(json: &Value) -> Option<&Value> {
    let error = &json["error"];
    (!matches!(error, Value::Null | Value::Bool(false)) && error != "").then_some(error)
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
        let starts = |line: &str, fields: &[&str]| fields.iter().any(|it| line.starts_with(it));
        let is_object =
            |line: &str| serde_json::from_str::<Value>(line).is_ok_and(|it| it.is_object());
        if starts(first, &["data:", "event:", "id:", "retry:", ":"])
            && lines().any(|line| starts(line, &["data:"]))
        {
            Some(Self::Sse)
        } else {
            (is_object(first) && lines().nth(1).is_some_and(|it| it.starts_with('{')))
                .then_some(Self::Lines)
        }
    }
}

pub(super) struct Splitter {
    framing: Framing,
    /// Where in the body the current line starts, and how far it has been searched for its end.
    start: usize,
    searched: usize,
    name: String,
    data: Option<String>,
}

impl Splitter {
    pub fn new(framing: Framing) -> Self {
        Self {
            framing,
            start: 0,
            searched: 0,
            name: String::new(),
            data: None,
        }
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
            || data.ends_with(['}', ']']) && serde_json::from_str::<Value>(data).is_ok();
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
        match (self.framing, field) {
            (Framing::Lines, _) if line.trim().is_empty() => {}
            (Framing::Lines, _) => dispatch("", line, take),
            _ if line.is_empty() => {
                let (name, data) = (std::mem::take(&mut self.name), self.data.take());
                if data.is_some() || !name.is_empty() {
                    dispatch(&name, &data.unwrap_or_default(), take);
                }
            }
            (_, "event") => self.name = value.trim().into(),
            (_, "data") => match &mut self.data {
                Some(data) => data.extend(["\n", value]),
                None => self.data = Some(value.into()),
            },
            _ => {}
        }
    }
}

fn dispatch(name: &str, data: &str, take: &mut dyn FnMut(&Event)) {
    // A bare token such as `42` or `true` is text.
    let json = serde_json::from_str(data).ok();
    let json =
        json.filter(|it| matches!(it, Value::Object(_) | Value::Array(_) | Value::String(_)));
    take(&Event {
        name,
        data,
        json: &json.unwrap_or_default(),
        is_streamed: true,
    });
}
