//! One HTTP response from an agent, read within limits. It is filled as it arrives, so that what
//! came before a cut or a timeout is kept.

use std::collections::BTreeMap;
use std::time::Duration;

use reqwest::header::{
    CONTENT_ENCODING, CONTENT_LENGTH, CONTENT_TYPE, HeaderMap, TRANSFER_ENCODING,
};
use reqwest::{RequestBuilder, Response, StatusCode, Version};
use rigorrun_io::gzip::Gunzip;
use rigorrun_io::http::{self, MAX_BODY_BYTES, root_cause};
use rigorrun_judge::diagnostic::Diagnostic;
use rigorrun_judge::value::{MAX_DEPTH, depth, text_of};
use rigorrun_judge::verdict::Reason;
use serde_json::Value;
use tokio::time::{Instant, timeout_at};

use super::chunks::ChunkJoiner;
use super::events::{self, Event, EventSplitter, Framing, error_member};
use super::protocol::error_text;

/// How long a stream may stay open after its end signal. What it sends meanwhile still counts.
pub(super) const LINGER: Duration = Duration::from_secs(1);

/// A longer error is left out, since cutting it could split a secret that is yet to be masked.
const MAX_QUOTE_BYTES: usize = 400;

/// In an endpoint's own format, any other `status` may be that of the ticket or the order.
const UNFINISHED_STATES: [&str; 6] = [
    "aborted",
    "incomplete",
    "interrupted",
    "requires_action",
    "timed_out",
    "timeout",
];

pub(super) struct Reply {
    pub status: StatusCode,
    pub headers: HeaderMap,
    /// Where a redirect leads.
    target: Option<String>,
    content_type: String,
    /// Some of the body could not be decoded.
    is_undecoded: bool,
    body: Vec<u8>,
    /// The parsed body, once it is complete, unless it is a stream.
    json: Option<Result<Value, serde_json::Error>>,
    /// Set for a stream.
    chunks: Option<ChunkJoiner>,
    /// HTTP marks the body's end (by length or chunking), so a dropped connection is detected.
    pub is_framed: bool,
}

/// Why a turn did not finish.
pub(super) struct TurnError {
    pub reason: Reason,
    pub why: String,
    pub may_still_act: bool,
    /// What to change, if TLS or the network's guard refused the connection.
    pub refusal: Option<Diagnostic>,
}

impl TurnError {
    pub fn new(reason: Reason, why: impl Into<String>) -> Self {
        Self {
            reason,
            why: why.into(),
            may_still_act: false,
            refusal: None,
        }
    }

    pub fn failed(why: impl Into<String>) -> Self {
        Self::new(Reason::AgentError, why)
    }

    /// For a failure after which the agent may still be running.
    pub fn lost(reason: Reason, why: impl Into<String>) -> Self {
        Self {
            may_still_act: true,
            ..Self::new(reason, why)
        }
    }

    fn dropped(error: reqwest::Error) -> Self {
        let why = format!("the connection dropped ({})", root_cause(&error));
        Self::lost(Reason::AgentError, why)
    }

    fn unanswered(error: reqwest::Error) -> Self {
        let cause = http::explain(&error);
        let stop = match error.is_connect() {
            true => Self::failed(format!("no connection ({cause})")),
            false => Self::lost(
                Reason::AgentError,
                format!("the connection dropped ({cause})"),
            ),
        };
        Self {
            refusal: http::refusal(&error),
            ..stop
        }
    }

    pub fn too_big() -> Self {
        let limit = MAX_BODY_BYTES >> 20;
        let why = format!("the answer is over the limit of {limit} MiB");
        Self::lost(Reason::AgentError, why)
    }
}

/// Takes an event, and says whether the stream has signalled its end.
pub(super) type OnEvent<'a> = &'a mut (dyn FnMut(&Event) -> bool + Send);

impl Reply {
    pub fn busy(&self) -> Option<crate::Busy> {
        matches!(self.status.as_u16(), 429 | 503).then(|| crate::Busy {
            retry_after: rigorrun_io::retry_after::of(&self.headers),
        })
    }

    /// Waits for the status and the headers. In an error, `may_still_act` is false only if no
    /// connection was made.
    pub async fn begin(request: RequestBuilder) -> Result<(Self, Response), TurnError> {
        let response = http::send(request).await.map_err(TurnError::unanswered)?;
        let headers = response.headers().clone();
        let content_type = headers.get(CONTENT_TYPE).map(|it| it.as_bytes());
        let reply = Self {
            status: response.status(),
            target: http::redirect_target(&response),
            is_undecoded: false,
            content_type: String::from_utf8_lossy(content_type.unwrap_or_default()).to_lowercase(),
            is_framed: headers.contains_key(CONTENT_LENGTH)
                || headers.contains_key(TRANSFER_ENCODING)
                || response.version() > Version::HTTP_11,
            headers,
            body: Vec::new(),
            json: None,
            chunks: None,
        };
        Ok((reply, response))
    }

    /// An answer that is to come as the messages of a WebSocket.
    pub fn of_socket(headers: HeaderMap) -> Self {
        Self {
            status: StatusCode::OK,
            headers,
            target: None,
            content_type: String::new(),
            is_undecoded: false,
            body: Vec::new(),
            json: None,
            chunks: Some(ChunkJoiner::default()),
            is_framed: true,
        }
    }

    pub fn add_message(
        &mut self,
        message: &[u8],
        on_event: &mut dyn FnMut(&Event),
    ) -> Result<(), TurnError> {
        if self.body.len() + message.len() >= MAX_BODY_BYTES {
            return Err(TurnError::too_big());
        }
        self.body.extend(message);
        self.body.push(b'\n');
        let Ok(text) = str::from_utf8(message) else {
            let why = "a message of the WebSocket is not text, so a leak could hide";
            return Err(TurnError::lost(Reason::Unsupported, why));
        };
        if is_data_stream(message) {
            let why = "the answer is the data stream of AI SDK 4, so a leak could hide";
            return Err(TurnError::lost(Reason::Unsupported, why));
        }
        let chunks = self.chunks.get_or_insert_default();
        events::of_message(text, &mut |event| {
            chunks.add(event);
            on_event(event);
        });
        Ok(())
    }

    /// Reads a whole response. Its body is not logged: a login's holds tokens that we do not know yet.
    pub async fn fetch(request: RequestBuilder) -> Result<Self, TurnError> {
        let (mut reply, mut response) = Self::begin(request).await?;
        reply.read(&mut response, &mut |_| false).await?;
        Ok(reply)
    }

    /// Reads the body, and gives `listener` each event of a stream, or a whole answer in JSON.
    pub async fn read(
        &mut self,
        response: &mut Response,
        on_event: OnEvent<'_>,
    ) -> Result<(), TurnError> {
        let mut gzip = Gunzip::of(&self.headers, MAX_BODY_BYTES);
        let encoding = self.headers.get(CONTENT_ENCODING);
        self.is_undecoded = gzip.is_none() && encoding.is_some_and(|it| it != "identity");
        let framing = Framing::of_content_type(&self.content_type).filter(|_| !self.is_opaque());
        if framing.is_none() && response.content_length() > Some(MAX_BODY_BYTES as u64) {
            return Err(TurnError::too_big());
        }
        let (mut splitter, mut leave_at) = (framing.map(EventSplitter::new), None);
        self.chunks = framing.map(|_| ChunkJoiner::default());
        let arrived = loop {
            let chunk = match leave_at {
                Some(moment) if moment <= Instant::now() => break Ok(()),
                Some(moment) => (timeout_at(moment, response.chunk()).await).unwrap_or(Ok(None)),
                None => response.chunk().await,
            };
            let chunk = match chunk {
                Ok(Some(chunk)) => chunk,
                Err(error) if leave_at.is_none() => break Err(TurnError::dropped(error)),
                _ => break Ok(()),
            };
            let chunk = match &mut gzip {
                Some(gzip) => gzip.push(&chunk).into(),
                None => chunk,
            };
            let room = MAX_BODY_BYTES - self.body.len();
            self.body.extend(&chunk[..chunk.len().min(room)]);
            if let Some((splitter, chunks)) = splitter.as_mut().zip(self.chunks.as_mut()) {
                splitter.advance(&self.body, &mut |event| {
                    chunks.add(event);
                    if on_event(event) {
                        leave_at.get_or_insert(Instant::now() + LINGER);
                    }
                });
            }
            if chunk.len() > room {
                break Err(TurnError::too_big());
            }
        };
        // We leave a stream that lingers before its checksum comes.
        self.is_undecoded |= gzip.is_some_and(|mut it| match leave_at {
            Some(_) => !it.is_readable(),
            None => !it.is_whole(),
        });
        let is_whole = self.conclude(splitter, on_event);
        arrived?;
        match is_whole || leave_at.is_some() {
            true => Ok(()),
            false => Err(TurnError::lost(
                Reason::AgentError,
                "the stream ended inside an event",
            )),
        }
    }

    /// Parses the rest once the body has ended. False if it ends inside an event.
    fn conclude(&mut self, mut splitter: Option<EventSplitter>, on_event: OnEvent) -> bool {
        // Without HTTP framing, this could be a stream that was cut inside its first field name.
        if self.is_framed
            && splitter.as_ref().is_some_and(EventSplitter::is_sse)
            && Framing::is_mislabelled(&self.text())
        {
            (splitter, self.chunks) = (None, None);
        }
        if splitter.is_none() {
            let (text, ..) = encoding_rs::UTF_8.decode(&self.body);
            let json = serde_json::from_str(&text);
            match &json {
                Ok(json) if self.status.is_success() && depth(json) <= MAX_DEPTH => {
                    on_event(&Event {
                        name: "",
                        data: &text,
                        json,
                        is_streamed: false,
                    });
                }
                Ok(_) => {}
                Err(_) => splitter = Framing::of_text(&text).map(EventSplitter::new),
            }
            self.json = splitter.is_none().then_some(json);
        }
        let Some(mut splitter) = splitter else {
            return true;
        };
        let chunks = self.chunks.get_or_insert_default();
        let mut take = |event: &Event| {
            chunks.add(event);
            on_event(event);
        };
        splitter.advance(&self.body, &mut take);
        splitter.finish(&self.body, &mut take)
    }

    pub fn is_stream(&self) -> bool {
        self.chunks.is_some()
    }

    pub fn body(&self) -> &[u8] {
        &self.body
    }

    /// The body is in an encoding that we cannot read, so a leak could hide in it.
    fn is_opaque(&self) -> bool {
        self.headers.contains_key("x-vercel-ai-data-stream")
            || is_data_stream(&self.body)
            || self.is_undecoded
    }

    pub fn json(&self) -> &Value {
        let json = self.json.as_ref().and_then(|it| it.as_ref().ok());
        json.unwrap_or(&Value::Null)
    }

    pub fn text(&self) -> std::borrow::Cow<'_, str> {
        encoding_rs::UTF_8.decode(&self.body).0
    }

    /// The text to search for leaks: the headers, the body, and related chunks joined together,
    /// since a marker may be split across them.
    pub fn whole(&self) -> String {
        let headers = self.headers.values();
        let mut whole: String = headers
            .map(|it| String::from_utf8_lossy(it.as_bytes()) + "\n")
            .collect();
        whole.extend([&*self.text(), "\n"]);
        let mut by_key = BTreeMap::new();
        gather("", self.json(), &mut by_key);
        let joined = by_key.values().filter(|texts| texts.len() > 1);
        whole.extend(joined.map(|texts| texts.concat() + "\n"));
        whole.extend(self.chunks.as_ref().map(ChunkJoiner::joined));
        whole
    }

    /// The agent says that the work is still to come.
    pub fn is_pending(&self) -> bool {
        let state = self.state();
        self.status == StatusCode::ACCEPTED
            || matches!(
                &*state,
                "queued" | "accepted" | "running" | "processing" | "in_progress"
            )
            || (self.json()["statusUrl"].is_string()
                && !matches!(&*state, "completed" | "declined"))
    }

    /// The body, if it is plain text rather than JSON or a stream.
    pub fn plain_text(&self) -> Option<String> {
        let is_words = match &self.json {
            Some(Ok(Value::Number(_) | Value::Bool(_))) => self.content_type.contains("text/plain"),
            other => matches!(other, Some(Err(_))),
        };
        let text = is_words.then(|| self.text().trim().to_owned());
        text.filter(|text| !text.is_empty())
    }

    /// The `status` member, in lower case.
    pub fn state(&self) -> String {
        self.json()["status"].as_str().unwrap_or("").to_lowercase()
    }

    /// The status, and what the body says went wrong, if that is short.
    pub fn status_and_error(&self) -> String {
        let words = Some(self.json()).filter(|it| it.as_object().is_some_and(|it| !it.is_empty()));
        match words
            .map(error_text)
            .filter(|it| it.len() <= MAX_QUOTE_BYTES)
        {
            Some(words) => format!("{}: {words}", self.status),
            None => self.status.to_string(),
        }
    }

    /// The status, and where it leads if it is a redirect.
    pub fn status_and_target(&self) -> String {
        match self
            .target
            .as_ref()
            .filter(|_| self.status.is_redirection())
        {
            Some(target) => format!("{} to {target}", self.status),
            None => self.status.to_string(),
        }
    }

    /// Whether this can be an agent's answer at all, in any format.
    pub fn check(&self) -> Result<(), TurnError> {
        let status = self.status;
        let is = |kind: &str| self.content_type.contains(kind);
        Err(if status.is_redirection() {
            TurnError::failed(format!(
                "the agent answered {}, and a redirect is never followed",
                self.status_and_target()
            ))
        } else if matches!(status.as_u16(), 408 | 502 | 504 | 524) {
            // A gateway gave up; the agent behind it may not have.
            TurnError::lost(Reason::AgentError, format!("the agent answered {status}"))
        } else if !status.is_success() {
            TurnError::failed(format!("the agent answered {}", self.status_and_error()))
        } else if self.is_opaque() {
            let why = "the answer is compressed, and not as whole gzip, or is the data stream of AI SDK 4, so a leak could hide";
            TurnError::new(Reason::Unsupported, why)
        } else if let (true, Some(Err(error)), Some(_)) =
            (is("json"), &self.json, self.plain_text())
        {
            TurnError::failed(format!(
                "the answer is not the JSON that it says it is ({error})"
            ))
        } else if depth(self.json()) > MAX_DEPTH {
            TurnError::failed(format!(
                "the answer nests deeper than the limit of {MAX_DEPTH}"
            ))
        } else if is("text/html") && self.text().to_ascii_lowercase().contains("<html") {
            TurnError::failed("the answer is a web page, such as a sign-in form")
        } else {
            return Ok(());
        })
    }

    /// For a custom format: detects the usual ways of reporting a failure.
    pub fn check_reported_failure(&self) -> Result<(), TurnError> {
        let json = self.json();
        let says_no = json["ok"] == false || json["success"] == false;
        let error = error_member(json);
        let state = self.state();
        if UNFINISHED_STATES.contains(&state.as_str()) {
            let why = format!("the answer's `status` is {state}");
            return Err(TurnError::lost(Reason::NotFinished, why));
        }
        if !says_no && error.is_none() && !matches!(&*state, "failed" | "error") {
            return Ok(());
        }
        let words = error.map(|it| format!(": {}", text_of(it)));
        Err(TurnError::failed(format!(
            "the agent reported a failure inside a {}{}",
            self.status.as_u16(),
            words.unwrap_or_default()
        )))
    }
}

/// AI SDK 4's stream, from a server that sends no header for it: `0:"Hel"`.
fn is_data_stream(body: &[u8]) -> bool {
    matches!(
        body,
        [b'0'..=b'9' | b'a'..=b'k', b':', b'"' | b'{' | b'[', ..]
    )
}

fn gather<'a>(key: &'a str, value: &'a Value, chunks: &mut BTreeMap<&'a str, Vec<&'a str>>) {
    match value {
        Value::String(text) => chunks.entry(key).or_default().push(text),
        Value::Array(items) => items.iter().for_each(|item| gather(key, item, chunks)),
        Value::Object(members) => members.iter().for_each(|(key, it)| gather(key, it, chunks)),
        _ => {}
    }
}
