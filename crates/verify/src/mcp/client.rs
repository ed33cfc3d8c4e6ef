//! The MCP client of a sandboxed server: its handshake, and calls within a time limit.

use std::path::Path;
use std::time::Duration;

use anyhow::{Context, Result};
use async_trait::async_trait;
use rigorrun_io::child::{self, Process};
use rigorrun_io::mcp::{Client, Error};
use serde_json::{Value, json};
use tokio::sync::Mutex;
use tokio::time::timeout;

use super::ToolResult;
use super::answers::capabilities;
use super::stdio::Streams;
use crate::tool::{Arguments, Tool};

/// Why the server can no longer be used.
pub enum ServerFailure {
    Hung(Duration),
    /// With the end of its standard error.
    Exited(String),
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

    pub async fn stop(self) {
        drop(self.process);
        self.streams.into_inner().wait_until_closed().await;
    }

    /// Does the handshake, and lists the tools.
    pub async fn initialize(&mut self, limit: Duration) -> Result<Vec<Tool>, ServerFailure> {
        let listing = async {
            self.handshake().await?;
            // A server may now ask for roots, and add the tools that our capabilities allow.
            self.ping().await?;
            self.idle(Duration::from_millis(100)).await?;
            let tools = self.check(self.list_tools().await).await?;
            Ok(tools.unwrap_or_default().iter().map(Tool::new).collect())
        };
        timeout(limit, listing)
            .await
            .unwrap_or(Err(ServerFailure::Hung(limit)))
    }

    async fn handshake(&mut self) -> Result<(), ServerFailure> {
        let client = json!({"name": "rigorrun", "version": env!("CARGO_PKG_VERSION")});
        let params = json!({
            "protocolVersion": "2025-11-25", "capabilities": capabilities(), "clientInfo": client,
        });
        if self
            .check(self.request("initialize", params).await)
            .await?
            .is_ok()
        {
            let notification = json!({"method": "notifications/initialized"});
            let written = self.streams.get_mut().write(notification).await;
            return self.check(written).await.map(drop);
        }
        self.meta = Some(json!({
            "io.modelcontextprotocol/protocolVersion": "2026-07-28",
            "io.modelcontextprotocol/clientInfo": client,
            "io.modelcontextprotocol/clientCapabilities": capabilities(),
        }));
        Ok(())
    }

    pub async fn call(
        &self,
        tool: &Tool,
        arguments: &Arguments,
        limit: Duration,
    ) -> Result<ToolResult, ServerFailure> {
        let mut params = json!({"name": tool.name, "arguments": arguments});
        if tool.is_task {
            params["task"] = json!({"ttl": 600_000});
        }
        let call = async {
            let result = self.request_with_input("tools/call", params).await?;
            match result["task"].get("taskId") {
                Some(id) => self.request("tasks/result", json!({"taskId": id})).await,
                None => Ok(result),
            }
        };
        let result = timeout(limit, call)
            .await
            .map_err(|_| ServerFailure::Hung(limit))?;
        Ok(match self.check(result).await? {
            Ok(result) => ToolResult::of(&result),
            Err(message) => ToolResult::failed(&message),
        })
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
            Err(Error::Transport { .. }) => {
                Err(ServerFailure::Exited(self.process.stderr_excerpt().await))
            }
            other => Ok(other.map_err(|error| error.to_string())),
        }
    }
}
