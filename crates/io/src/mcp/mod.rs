//! The MCP client. Messages are plain JSON, so that one malformed tool does not spoil a whole list.

pub mod oauth;
mod remote;
mod session;
mod sse;

use std::collections::HashSet;
use std::time::{Duration, Instant};

use async_trait::async_trait;
use rigorrun_judge::value::Row;
pub use rmcp::ErrorData;
use serde_json::{Value, json};
use tracing::{debug, trace};

pub use session::{Endpoint, Session};

const MAX_PAGES: usize = 1_000;

/// How often a server may answer one request by asking for input.
const MAX_ROUNDS: usize = 20;

#[derive(Debug, thiserror::Error)]
pub enum Error {
    /// The server answered with a JSON-RPC error.
    #[error("{}", .0.message)]
    Server(ErrorData),
    #[error("it asks for input, or runs as a task")]
    NeedsInput,
    #[error("it keeps asking for input")]
    TooManyRounds,
    #[error("its answer has no list of tools")]
    NoToolList,
    #[error("it did not answer in time")]
    Timeout,
    /// The server answered 429, or a 5xx status without a JSON-RPC error.
    #[error("HTTP {status}")]
    Status {
        status: u16,
        retry_after: Option<Duration>,
    },
    #[error("it flooded its output")]
    Flooded,
    #[error("{0}")]
    Spawn(std::io::Error),
    /// `stderr` is the end of what the server wrote there, if we started it.
    #[error("{cause}")]
    Transport { cause: String, stderr: String },
}

impl Error {
    pub fn transport(cause: impl Into<String>) -> Self {
        Self::Transport {
            cause: cause.into(),
            stderr: String::new(),
        }
    }
}

/// A connection to a server. An implementation carries one request and answers the server's
/// questions; logging, paging and rounds of input are the same for all.
#[async_trait]
pub trait Client: Sync {
    /// The server's address or program, safe to show.
    fn server_name(&self) -> &str;

    /// Sends one request and waits for its result. Callers use `request`.
    async fn send(&self, method: &str, params: Value) -> Result<Value, Error>;

    /// Answers a question that the server put in a result. `None` skips the question.
    async fn answer(&self, _question: &Value) -> Result<Option<Value>, Error> {
        Err(Error::NeedsInput)
    }

    async fn request(&self, method: &str, params: Value) -> Result<Value, Error> {
        let entry = LogEntry::start(self.server_name(), method, &params);
        entry.finish(self.send(method, params).await)
    }

    /// In the newest protocol a server asks for input in its result, and the request is sent again
    /// with the answers.
    async fn request_with_input(&self, method: &str, params: Value) -> Result<Value, Error> {
        let mut next = params.clone();
        for _ in 0..MAX_ROUNDS {
            let result = self.request(method, next).await?;
            if result["resultType"] != "input_required" {
                return Ok(result);
            }
            let questions = result["inputRequests"]
                .as_object()
                .cloned()
                .unwrap_or_default();
            let mut answers = Row::new();
            for (key, question) in questions {
                if let Some(answer) = self.answer(&question).await? {
                    answers.insert(key, answer);
                }
            }
            let mut members = params.as_object().cloned().unwrap_or_default();
            members.insert("inputResponses".into(), answers.into());
            match result.get("requestState") {
                Some(state) => members.insert("requestState".into(), state.clone()),
                None => members.remove("requestState"),
            };
            next = members.into();
        }
        Err(Error::TooManyRounds)
    }

    /// Each tool once, as the server sent it, even if the server repeats a tool or a cursor.
    async fn list_tools(&self) -> Result<Vec<Value>, Error> {
        let (mut tools, mut names, mut cursors) = (Vec::new(), HashSet::new(), HashSet::new());
        let mut params = json!({});
        loop {
            let page = self.request("tools/list", params).await?;
            let listed = page["tools"].as_array();
            for tool in listed.ok_or(Error::NoToolList)? {
                if tool["name"]
                    .as_str()
                    .is_some_and(|name| names.insert(name.to_owned()))
                {
                    tools.push(tool.clone());
                }
            }
            match page["nextCursor"].as_str() {
                Some(cursor) if cursors.insert(cursor.to_owned()) && cursors.len() < MAX_PAGES => {
                    params = json!({ "cursor": cursor });
                }
                _ => return Ok(tools),
            }
        }
    }
}

/// One request in the log.
struct LogEntry {
    name: String,
    started: Instant,
}

impl LogEntry {
    fn start(server: &str, method: &str, params: &Value) -> Self {
        let tool = params["name"].as_str().map(|tool| format!(" {tool}"));
        let name = format!("MCP {server} {method}{}", tool.unwrap_or_default());
        trace!("{name} > {params}");
        Self {
            name,
            started: Instant::now(),
        }
    }

    fn finish(self, result: Result<Value, Error>) -> Result<Value, Error> {
        let (name, time) = (self.name, self.started.elapsed());
        match &result {
            Ok(value) => {
                let outcome = if value["isError"] == true {
                    "tool error"
                } else {
                    "ok"
                };
                debug!("{name}: {outcome} in {time:.1?}");
                trace!("{name} < {value}");
            }
            Err(error) => debug!("{name}: failed in {time:.1?}: {error}"),
        }
        result
    }
}
