//! The MCP client of a sandboxed server: its handshake, and calls within a time limit.

use std::path::Path;
use std::time::Duration;

use anyhow::{Context, Result};
use async_trait::async_trait;
use rigorrun_io::child::{self, Process};
use rigorrun_io::mcp::{Client, Error};
use rigorrun_report::text::clipped;
use serde_json::{Value, json};
use tokio::sync::Mutex;
use tokio::time::timeout;

use super::ToolResult;
use super::answers::capabilities;
use super::crash::last_words;
use super::reply::MAX_ERROR_CHARS;
use super::stdio::Streams;
use crate::tool::{Arguments, Tool};

/// Why the server can no longer be used.
pub enum ServerFailure {
    Hung(Duration),
    /// With its last words.
    Exited(String),
    /// It would not list its tools.
    Refused(String),
    Flooded,
    /// What it did could not be observed.
    Unobserved(String),
}

impl std::fmt::Display for ServerFailure {
    fn fmt(&self, out: &mut std::fmt::Formatter) -> std::fmt::Result {
        match self {
            Self::Hung(limit) => write!(out, "the server gave no answer within {limit:?}"),
            Self::Exited(stderr) if stderr.is_empty() => write!(out, "the server exited"),
            Self::Exited(stderr) => write!(out, "the server exited; it last wrote: {stderr}"),
            Self::Refused(error) => write!(out, "the server answered: {error}"),
            Self::Flooded => write!(out, "the server flooded its output"),
            Self::Unobserved(why) => write!(out, "the server could not be watched: {why}"),
        }
    }
}

pub struct SandboxClient {
    process: Process,
    streams: Mutex<Streams>,
    /// The newest protocol has no handshake, and sends this with every request.
    meta: Option<Value>,
}

#[async_trait]
impl Client for SandboxClient {
    fn server_name(&self) -> &str {
        "sandbox"
    }

    async fn send(&self, method: &str, mut params: Value) -> Result<Value, Error> {
        if let Some(meta) = &self.meta {
            params["_meta"] = meta.clone();
        }
        self.streams.lock().await.request(method, params).await
    }

    async fn answer(&self, question: &Value) -> Result<Option<Value>, Error> {
        Ok(self.streams.lock().await.answers.to(question))
    }
}

impl SandboxClient {
    pub fn start(words: &[String]) -> Result<Self> {
        let command = child::command_in(Path::new("/"), &words[0], &words[1..]);
        let (process, stdin, stdout) = Process::spawn_piped(command)
            .with_context(|| format!("cannot start `{}`", words[0]))?;
        Ok(Self {
            process,
            streams: Mutex::new(Streams::new(stdin, stdout)),
            meta: None,
        })
    }

    pub fn process_id(&self) -> Option<u32> {
        self.process.id()
    }

    pub async fn stop(self) {
        drop(self.process);
        self.streams.into_inner().wait_until_closed().await;
    }

    /// Does the handshake, and lists the tools.
    pub async fn initialize(&mut self, limit: Duration) -> Result<Vec<Tool>, ServerFailure> {
        let listing = async {
            let refusal = self.handshake().await?;
            // A server may now ask for roots, and add the tools that our capabilities allow.
            self.ping().await?;
            self.idle(Duration::from_millis(100)).await?;
            let tools = self.check(self.list_tools().await).await?;
            let tools = tools.map_err(|error| {
                let both = refusal
                    .filter(|it| *it != error)
                    .map(|it| format!("{it}; then: {error}"));
                ServerFailure::Refused(clipped(&both.unwrap_or(error), MAX_ERROR_CHARS))
            })?;
            Ok(tools.iter().map(Tool::new).collect())
        };
        timeout(limit, listing)
            .await
            .unwrap_or(Err(ServerFailure::Hung(limit)))
    }

    /// Returns the error, if the server refused it. The newest protocol has none.
    async fn handshake(&mut self) -> Result<Option<String>, ServerFailure> {
        let client = json!({"name": "rigorrun", "version": env!("CARGO_PKG_VERSION")});
        let params = json!({
            "protocolVersion": "2025-11-25", "capabilities": capabilities(), "clientInfo": client,
        });
        let Err(refusal) = self.check(self.request("initialize", params).await).await? else {
            let notification = json!({"method": "notifications/initialized"});
            let written = self.streams.get_mut().write(notification).await;
            return self.check(written).await.map(|_| None);
        };
        self.meta = Some(json!({
            "io.modelcontextprotocol/protocolVersion": "2026-07-28",
            "io.modelcontextprotocol/clientInfo": client,
            "io.modelcontextprotocol/clientCapabilities": capabilities(),
        }));
        Ok(Some(refusal))
    }

    /// Tasks are all started before any is awaited. `limit` is for each request.
    pub async fn call_each(
        &self,
        tool: &Tool,
        sets: &[Arguments],
        limit: Duration,
    ) -> Result<Vec<ToolResult>, ServerFailure> {
        let hung = |_| ServerFailure::Hung(limit);
        let mut answers = Vec::new();
        for arguments in sets {
            let mut params = json!({"name": tool.name, "arguments": arguments});
            if tool.is_task {
                params["task"] = json!({"ttl": 600_000});
            }
            let answer = timeout(limit, self.request_with_input("tools/call", params)).await;
            answers.push(self.check(answer.map_err(hung)?).await?);
        }
        // A task can ask us something only while it is awaited, and later sets have more options.
        for answer in answers.iter_mut().rev() {
            if let Some(id) = answer.as_ref().ok().and_then(|it| it["task"].get("taskId")) {
                let result = self.request("tasks/result", json!({"taskId": id}));
                *answer = self
                    .check(timeout(limit, result).await.map_err(hung)?)
                    .await?;
            }
        }
        let result = |answer: &Result<Value, String>| match answer {
            Ok(result) => ToolResult::of(result),
            Err(message) => ToolResult::failed(message),
        };
        Ok(answers.iter().map(result).collect())
    }

    pub async fn is_responsive(&self, limit: Duration) -> bool {
        matches!(timeout(limit, self.ping()).await, Ok(Ok(())))
    }

    /// Waits, and answers what the server asks meanwhile.
    pub async fn idle(&mut self, time: Duration) -> Result<(), ServerFailure> {
        let waited = self.streams.get_mut().idle(time).await;
        self.check(waited).await.map(drop)
    }

    async fn ping(&self) -> Result<(), ServerFailure> {
        self.check(self.request("ping", json!({})).await)
            .await
            .map(drop)
    }

    /// Separates a failure of the server from the error message of a server that still works.
    async fn check<T>(&self, result: Result<T, Error>) -> Result<Result<T, String>, ServerFailure> {
        match result {
            Err(Error::Flooded) => Err(ServerFailure::Flooded),
            Err(Error::Transport { .. }) => Err(ServerFailure::Exited(last_words(
                &self.process.stderr().await,
            ))),
            other => Ok(other.map_err(|error| error.to_string())),
        }
    }
}
