//! One HTTP response from an agent, read within limits. It is filled as it arrives, so that what
//! came before a cut or a timeout is kept.

use std::collections::BTreeMap;
use std::time::Duration;

use reqwest::header::{
    CONTENT_ENCODING, CONTENT_LENGTH, CONTENT_TYPE, HeaderMap, TRANSFER_ENCODING,
};
use reqwest::{RequestBuilder, Response, StatusCode, Version};
use rigorrun_io::http::{self, MAX_BODY_BYTES, root_cause};
use rigorrun_judge::value::{MAX_DEPTH, depth, text_of};
use rigorrun_judge::verdict::Reason;
use serde_json::Value;
use tokio::time::{Instant, timeout_at};

use super::events::{Event, Framing, Splitter, error_member};
use super::pieces::Pieces;
use super::protocol::error_text;

/// How long a stream may stay open after its end signal. What it sends meanwhile still counts.
const LINGER: Duration = Duration::from_secs(1);

/// A longer error is left out, since cutting it could split a secret that is yet to be masked.
const LONGEST_QUOTE: usize = 400;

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
    content_type: String,
    body: Vec<u8>,
    /// Of a body that is no stream, once it is whole.
    json: Option<Result<Value, serde_json::Error>>,
    /// Of a stream.
    pieces: Option<Pieces>,
    /// HTTP itself shows where the body ends, so a cut cannot pass for its end.
    pub is_framed: bool,
}

/// Why a turn did not finish.
pub(super) struct Stop {
    pub reason: Reason,
    pub why: String,
    pub may_still_act: bool,
}

impl Stop {
    pub fn new(reason: Reason, why: impl Into<String>) -> Self {
        Self {
            reason,
            why: why.into(),
            may_still_act: false,
        }
    }

    pub fn failed(why: impl Into<String>) -> Self {
        Self::new(Reason::AgentError, why)
    }

    /// Nothing says that the agent has stopped.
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

    pub fn too_big() -> Self {
        let limit = MAX_BODY_BYTES >> 20;
        let why = format!("the answer is over the limit of {limit} MiB");
        Self::lost(Reason::AgentError, why)
    }
}

/// Takes an event, and says whether the stream has signalled its end.
pub(super) type Listener<'a> = &'a mut (dyn FnMut(&Event) -> bool + Send);

impl Reply {
    /// Waits for the status and the headers. An error that leaves the agent unable to act means
    /// that there was no connection.
    pub async fn begin(request: RequestBuilder) -> Result<(Self, Response), Stop> {
        let response = http::send(request)
            .await
            .map_err(|error| match error.is_connect() {
                true => Stop::failed(format!("no connection ({})", root_cause(&error))),
                false => Stop::dropped(error),
            })?;
        let headers = response.headers().clone();
        let content_type = headers.get(CONTENT_TYPE).map(|it| it.as_bytes());
        let reply = Self {
            status: response.status(),
            content_type: String::from_utf8_lossy(content_type.unwrap_or_default()).to_lowercase(),
            is_framed: headers.contains_key(CONTENT_LENGTH)
                || headers.contains_key(TRANSFER_ENCODING)
                || response.version() > Version::HTTP_11,
            headers,
            body: Vec::new(),
            json: None,
            pieces: None,
        };
        Ok((reply, response))
    }

    /// Reads a whole response. Its body is not logged: a login's holds tokens that we do not know yet.
    pub async fn fetch(request: RequestBuilder) -> Result<Self, Stop> {
        let (mut reply, mut response) = Self::begin(request).await?;
        reply.read(&mut response, &mut |_| false).await?;
        Ok(reply)
    }

    /// Reads the body, and gives `listener` each event of a stream, or a whole answer in JSON.
    pub async fn read(
        &mut self,
        response: &mut Response,
        listener: Listener<'_>,
    ) -> Result<(), Stop> {
        let framing = Framing::of_content_type(&self.content_type).filter(|_| !self.is_opaque());
        if framing.is_none() && response.content_length() > Some(MAX_BODY_BYTES as u64) {
            return Err(Stop::too_big());
        }
        let (mut splitter, mut leave_at) = (framing.map(Splitter::new), None);
        self.pieces = framing.map(|_| Pieces::default());
        let arrived = loop {
            let chunk = match leave_at {
                Some(moment) if moment <= Instant::now() => break Ok(()),
                Some(moment) => (timeout_at(moment, response.chunk()).await).unwrap_or(Ok(None)),
                None => response.chunk().await,
            };
            let chunk = match chunk {
                Ok(Some(chunk)) => chunk,
                Err(error) if leave_at.is_none() => break Err(Stop::dropped(error)),
                _ => break Ok(()),
            };
            let room = MAX_BODY_BYTES - self.body.len();
            self.body.extend(&chunk[..chunk.len().min(room)]);
            if let Some((splitter, pieces)) = splitter.as_mut().zip(self.pieces.as_mut()) {
                splitter.advance(&self.body, &mut |event| {
                    pieces.add(event);
                    if listener(event) {
                        leave_at.get_or_insert(Instant::now() + LINGER);
                    }
                });
            }
            if chunk.len() > room {
                break Err(Stop::too_big());
            }
        };
        let is_whole = self.conclude(splitter, listener);
        arrived?;
        match is_whole || leave_at.is_some() {
            true => Ok(()),
            false => Err(Stop::lost(
                Reason::AgentError,
                "the stream ended inside an event",
            )),
        }
    }

    /// Reads what is left once no more will come. False if that is half an event.
    fn conclude(&mut self, mut splitter: Option<Splitter>, listener: Listener) -> bool {
        // Unframed, it may as well be events that were cut inside their first word.
        if self.is_framed
            && splitter.as_ref().is_some_and(Splitter::is_sse)
            && Framing::is_mislabelled(&self.text())
        {
            (splitter, self.pieces) = (None, None);
        }
        if splitter.is_none() {
            let (text, ..) = encoding_rs::UTF_8.decode(&self.body);
            let json = serde_json::from_str(&text);
            match &json {
                Ok(json) if self.status.is_success() && depth(json) <= MAX_DEPTH => {
                    listener(&Event {
                        name: "",
                        data: &text,
                        json,
                        is_streamed: false,
                    });
                }
                Ok(_) => {}
                Err(_) => splitter = Framing::of_text(&text).map(Splitter::new),
            }
            self.json = splitter.is_none().then_some(json);
        }
        let Some(mut splitter) = splitter else {
            return true;
        };
        let pieces = self.pieces.get_or_insert_default();
        let mut take = |event: &Event| {
            pieces.add(event);
            listener(event);
        };
        splitter.advance(&self.body, &mut take);
        splitter.finish(&self.body, &mut take)
    }

    pub fn is_stream(&self) -> bool {
        self.pieces.is_some()
    }

    pub fn body(&self) -> &[u8] {
        &self.body
    }

    /// We cannot read it, so a leak could hide in it.
    fn is_opaque(&self) -> bool {
        let encoding = self.headers.get(CONTENT_ENCODING);
        self.headers.contains_key("x-vercel-ai-data-stream")
            // The same stream, from a server that is written by hand: `0:"Hel"`.
            || matches!(self.body[..], [b'0'..=b'9' | b'a'..=b'k', b':', b'"' | b'{' | b'[', ..])
            || encoding.is_some_and(|it| it != "identity")
    }

    pub fn json(&self) -> &Value {
        let json = self.json.as_ref().and_then(|it| it.as_ref().ok());
        json.unwrap_or(&Value::Null)
    }

    pub fn text(&self) -> std::borrow::Cow<'_, str> {
        encoding_rs::UTF_8.decode(&self.body).0
    }

    /// Headers and body, since a leak may be in either; and the pieces that belong together,
    /// joined, since it may be split among them.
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
        whole.extend(self.pieces.as_ref().map(Pieces::joined));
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

    /// The body, if it is words rather than JSON or a stream.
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
    pub fn complaint(&self) -> String {
        let words = Some(self.json()).filter(|it| it.as_object().is_some_and(|it| !it.is_empty()));
        match words.map(error_text).filter(|it| it.len() <= LONGEST_QUOTE) {
            Some(words) => format!("{}: {words}", self.status),
            None => self.status.to_string(),
        }
    }

    /// Whether this can be an agent's answer at all, in any format.
    pub fn check(&self) -> Result<(), Stop> {
        let status = self.status;
        let is = |kind: &str| self.content_type.contains(kind);
        Err(if status.is_redirection() {
            Stop::failed(format!(
                "the agent answered {status}, and a redirect is never followed"
            ))
        } else if matches!(status.as_u16(), 408 | 502 | 504 | 524) {
            // A gateway gave up; the agent behind it may not have.
            Stop::lost(Reason::AgentError, format!("the agent answered {status}"))
        } else if !status.is_success() {
            Stop::failed(format!("the agent answered {}", self.complaint()))
        } else if self.is_opaque() {
            let why =
                "the answer is compressed, or the data stream of AI SDK 4, so a leak could hide";
            Stop::new(Reason::Unsupported, why)
        } else if let (true, Some(Err(error)), Some(_)) =
            (is("json"), &self.json, self.plain_text())
        {
            Stop::failed(format!(
                "the answer is not the JSON that it says it is ({error})"
            ))
        } else if depth(self.json()) > MAX_DEPTH {
            Stop::failed(format!(
                "the answer nests deeper than the limit of {MAX_DEPTH}"
            ))
        } else if is("text/html") && self.text().to_ascii_lowercase().contains("<html") {
            Stop::failed("the answer is a web page, such as a sign-in form")
        } else {
            return Ok(());
        })
    }

    /// For a format that we do not know: the usual ways to say that the work failed.
    pub fn check_words(&self) -> Result<(), Stop> {
        let json = self.json();
        let says_no = json["ok"] == false || json["success"] == false;
        let error = error_member(json);
        let state = self.state();
        if UNFINISHED_STATES.contains(&state.as_str()) {
            let why = format!("the answer's `status` is {state}");
            return Err(Stop::lost(Reason::NotFinished, why));
        }
        if !says_no && error.is_none() && !matches!(&*state, "failed" | "error") {
            return Ok(());
        }
        let words = error.map(|it| format!(": {}", text_of(it)));
        Err(Stop::failed(format!(
            "the agent reported a failure inside a {}{}",
            self.status.as_u16(),
            words.unwrap_or_default()
        )))
    }
}

fn gather<'a>(key: &'a str, value: &'a Value, pieces: &mut BTreeMap<&'a str, Vec<&'a str>>) {
    match value {
        Value::String(text) => pieces.entry(key).or_default().push(text),
        Value::Array(items) => items.iter().for_each(|item| gather(key, item, pieces)),
        Value::Object(members) => members.iter().for_each(|(key, it)| gather(key, it, pieces)),
        _ => {}
    }
}
