//! One HTTP response from an agent, read within limits.

use std::collections::BTreeMap;

use reqwest::header::{CONTENT_ENCODING, CONTENT_TYPE};
use reqwest::{RequestBuilder, StatusCode};
use rigorrun_judge::value::{MAX_DEPTH, depth, text_of};
use rigorrun_judge::verdict::Reason;
use serde_json::Value;

use crate::{Answer, MAX_ANSWER_BYTES, cause};

pub(super) struct Reply {
    pub status: StatusCode,
    content_type: String,
    /// Its text is in pieces or compressed, so a leak could hide in it.
    is_opaque: bool,
    headers: String,
    text: String,
    json: Result<Value, serde_json::Error>,
}

/// What arrived before a request went wrong, and why it did.
pub(super) struct Broken {
    pub connected: bool,
    pub why: String,
    pub received: String,
}

impl Reply {
    pub async fn fetch(request: RequestBuilder) -> Result<Self, Broken> {
        let broken = |why, received: &[u8]| Broken {
            connected: true,
            why,
            received: String::from_utf8_lossy(received).into_owned(),
        };
        let dropped = |error| format!("the connection dropped ({})", cause(error));
        let mut response = request
            .send()
            .await
            .map_err(|error| match error.is_connect() {
                true => Broken {
                    connected: false,
                    ..broken(format!("no connection ({})", cause(error)), &[])
                },
                false => broken(dropped(error), &[]),
            })?;
        let too_big = || {
            format!(
                "the answer is over the limit of {} MiB",
                MAX_ANSWER_BYTES >> 20
            )
        };
        if response.content_length() > Some(MAX_ANSWER_BYTES as u64) {
            return Err(broken(too_big(), &[]));
        }
        let mut body = Vec::new();
        while let Some(chunk) = (response.chunk().await).map_err(|it| broken(dropped(it), &body))? {
            if body.len() + chunk.len() > MAX_ANSWER_BYTES {
                return Err(broken(too_big(), &body));
            }
            body.extend(chunk);
        }
        let text_of_header = |value: &reqwest::header::HeaderValue| {
            String::from_utf8_lossy(value.as_bytes()).into_owned()
        };
        let headers = response.headers();
        let content_type = headers.get(CONTENT_TYPE).map(text_of_header);
        let content_type = content_type.unwrap_or_default().to_lowercase();
        let is_opaque = ["event-stream", "ndjson", "jsonl"]
            .iter()
            .any(|it| content_type.contains(it))
            || headers.contains_key("x-vercel-ai-data-stream")
            || headers
                .get(CONTENT_ENCODING)
                .is_some_and(|it| it != "identity");
        let (text, ..) = encoding_rs::UTF_8.decode(&body);
        Ok(Self {
            status: response.status(),
            content_type,
            is_opaque,
            headers: headers
                .values()
                .map(|it| text_of_header(it) + "\n")
                .collect(),
            json: serde_json::from_str(&text),
            text: text.into_owned(),
        })
    }

    pub fn json(&self) -> &Value {
        self.json.as_ref().unwrap_or(&Value::Null)
    }

    /// Headers and body, since a leak may be in either; and the texts that share a key, joined,
    /// since it may be split among them.
    pub fn whole(&self) -> String {
        let mut pieces = BTreeMap::new();
        gather("", self.json(), &mut pieces);
        let joined = pieces.values().filter(|texts| texts.len() > 1);
        let joined: String = joined.map(|texts| texts.concat() + "\n").collect();
        format!("{}{}\n{joined}", self.headers, self.text)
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

    /// The body, if it is words rather than JSON.
    pub fn plain_text(&self) -> Option<&str> {
        Some(self.text.trim()).filter(|text| self.json.is_err() && !text.is_empty())
    }

    /// The `status` member, in lower case.
    pub fn state(&self) -> String {
        self.json()["status"].as_str().unwrap_or("").to_lowercase()
    }

    /// Ends `answer` as unfinished if this reply cannot be an agent's completed work.
    pub fn check(&self, answer: Answer) -> Answer {
        let status = self.status;
        let is = |kind: &str| self.content_type.contains(kind);
        let json = self.json();
        let reports_error = json["ok"] == false
            || json["success"] == false
            || !matches!(&json["error"], Value::Null | Value::Bool(false)) && json["error"] != "";
        let failed = |answer: Answer, why: String| answer.stopped(Reason::AgentError, why);

        if status.is_redirection() {
            failed(
                answer,
                format!("the agent answered {status}, and a redirect is never followed"),
            )
        } else if matches!(status.as_u16(), 408 | 502 | 504 | 524) {
            // A gateway gave up; the agent behind it may not have.
            answer.lost(Reason::AgentError, format!("the agent answered {status}"))
        } else if !status.is_success() {
            failed(answer, format!("the agent answered {status}"))
        } else if self.is_opaque {
            let why = "the answer is a stream or compressed, so a leak could hide; have the agent \
                       answer with one JSON object";
            answer.stopped(Reason::Unsupported, why)
        } else if let (true, Err(error), Some(_)) = (is("json"), &self.json, self.plain_text()) {
            failed(
                answer,
                format!("the answer is not the JSON that it says it is ({error})"),
            )
        } else if depth(json) > MAX_DEPTH {
            failed(
                answer,
                format!("the answer nests deeper than the limit of {MAX_DEPTH}"),
            )
        } else if is("text/html") && self.text.to_ascii_lowercase().contains("<html") {
            failed(
                answer,
                "the answer is a web page, such as a sign-in form".into(),
            )
        } else if matches!(&*self.state(), "failed" | "error") || reports_error {
            let mut why = format!("the agent reported a failure inside a {}", status.as_u16());
            if !json["error"].is_null() {
                why += &format!(": {}", text_of(&json["error"]));
            }
            failed(answer, why)
        } else {
            answer
        }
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
