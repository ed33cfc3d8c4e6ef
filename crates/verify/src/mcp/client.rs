//! JSON-RPC over a server's standard streams, as plain JSON and within limits.

use std::path::Path;
use std::time::Duration;

use anyhow::Result;
use rigorrun_systems::api::{Process, ToolPages};
use serde_json::{Map, Value, json};
use tokio::io::{AsyncBufReadExt, AsyncReadExt, AsyncWriteExt, BufReader};
use tokio::process::{ChildStdin, ChildStdout};
use tokio::time::timeout;

use super::answers::{Answers, capabilities};
use super::{Reply, Tool};
use crate::reach::Arguments;

/// For one request.
const MAX_BYTES: usize = 16 << 20;
const MAX_LINES: usize = 50_000;
const MAX_ROUNDS: usize = 8;

/// Why the server is of no more use.
pub enum Broke {
    Hung(Duration),
    Died(String),
    Flooded,
    /// What it did could not be watched.
    Unwatched(String),
}

impl std::fmt::Display for Broke {
    fn fmt(&self, out: &mut std::fmt::Formatter) -> std::fmt::Result {
        match self {
            Self::Hung(limit) => write!(out, "the server gave no answer within {limit:?}"),
            Self::Died(words) if words.is_empty() => write!(out, "the server exited"),
            Self::Died(words) => write!(out, "the server exited; it last wrote: {words}"),
            Self::Flooded => write!(out, "the server flooded its output"),
            Self::Unwatched(why) => write!(out, "the server could not be watched: {why}"),
        }
    }
}

pub struct Client {
    process: Process,
    output: BufReader<ChildStdout>,
    input: ChildStdin,
    /// Outlives a read that is cut short.
    line: Vec<u8>,
    lines: usize,
    bytes: usize,
    sent: u64,
    answers: Answers,
    /// The newest protocol has no handshake, and sends this with every request.
    meta: Option<Value>,
}

impl Client {
    pub fn start(command: &[String]) -> Result<Self> {
        let (process, output, input) = Process::start(&command[0], &command[1..], Path::new("/"))?;
        Ok(Self {
            process,
            output: BufReader::new(output),
            input,
            line: Vec::new(),
            lines: 0,
            bytes: 0,
            sent: 0,
            answers: Answers::default(),
            meta: None,
        })
    }

    /// Returns once the server's processes have let go of its output.
    pub async fn stop(mut self) {
        drop(self.process);
        let mut nowhere = tokio::io::sink();
        let drain = tokio::io::copy(&mut self.output, &mut nowhere);
        let _ = timeout(Duration::from_secs(5), drain).await;
    }

    pub async fn greet(&mut self, limit: Duration) -> Result<Vec<Tool>, Broke> {
        let us = json!({"name": "rigorrun", "version": env!("CARGO_PKG_VERSION")});
        let hello = json!({
            "protocolVersion": "2025-11-25", "capabilities": capabilities(), "clientInfo": us,
        });
        let greeting = async {
            if self.request("initialize", hello).await?["result"].is_object() {
                self.send(json!({"method": "notifications/initialized"}))
                    .await?;
            } else {
                self.meta = Some(json!({
                    "io.modelcontextprotocol/protocolVersion": "2026-07-28",
                    "io.modelcontextprotocol/clientInfo": us,
                    "io.modelcontextprotocol/clientCapabilities": capabilities(),
                }));
            }
            // A server may now ask for roots, and add the tools that our capabilities allow.
            self.request("ping", json!({})).await?;
            self.idle(Duration::from_millis(100)).await?;
            let (mut pages, mut params) = (ToolPages::default(), json!({}));
            while let Some(cursor) = pages.add(&self.request("tools/list", params).await?["result"])
            {
                params = json!({"cursor": cursor});
            }
            Ok(pages.tools.iter().map(Tool::new).collect())
        };
        (timeout(limit, greeting).await).unwrap_or(Err(Broke::Hung(limit)))
    }

    pub async fn call(
        &mut self,
        tool: &Tool,
        arguments: &Arguments,
        limit: Duration,
    ) -> Result<Reply, Broke> {
        let mut params = json!({"name": tool.name, "arguments": arguments});
        if tool.is_task {
            params["task"] = json!({"ttl": 600_000});
        }
        let calling = async {
            for _ in 0..MAX_ROUNDS {
                let response = self.request("tools/call", params.clone()).await?;
                let result = &response["result"];
                if let Some(id) = result["task"].get("taskId") {
                    let finished = self.request("tasks/result", json!({"taskId": id})).await?;
                    return Ok(Reply::of(&finished));
                } else if result["resultType"] != "input_required" {
                    return Ok(Reply::of(&response));
                }
                let asked = result["inputRequests"].as_object().into_iter().flatten();
                let answered =
                    asked.filter_map(|(key, it)| Some((key.clone(), self.answers.to(it)?)));
                params["inputResponses"] = answered.collect::<Map<_, _>>().into();
                if let Some(state) = result.get("requestState") {
                    params["requestState"] = state.clone();
                }
            }
            Ok(Reply::of(
                &json!({"error": {"message": "it keeps asking for input"}}),
            ))
        };
        (timeout(limit, calling).await).unwrap_or(Err(Broke::Hung(limit)))
    }

    pub async fn is_responsive(&mut self, limit: Duration) -> bool {
        matches!(
            timeout(limit, self.request("ping", json!({}))).await,
            Ok(Ok(_))
        )
    }

    /// Waits, and answers what the server asks meanwhile.
    pub async fn idle(&mut self, time: Duration) -> Result<(), Broke> {
        (self.lines, self.bytes) = (0, 0);
        let never = self.response_to(u64::MAX);
        timeout(time, never).await.map_or(Ok(()), |it| it.map(drop))
    }

    async fn request(&mut self, method: &str, mut params: Value) -> Result<Value, Broke> {
        if let Some(meta) = &self.meta {
            params["_meta"] = meta.clone();
        }
        (self.sent, self.lines, self.bytes) = (self.sent + 1, 0, 0);
        self.send(json!({"id": self.sent, "method": method, "params": params}))
            .await?;
        self.response_to(self.sent).await
    }

    async fn response_to(&mut self, id: u64) -> Result<Value, Broke> {
        loop {
            let message = self.receive().await?;
            match (message.get("method"), message.get("id")) {
                (None, Some(answered)) if answered == id => return Ok(message),
                (Some(_), Some(asked)) => {
                    let unknown = json!({"code": -32601, "message": "Method not found"});
                    let answer = match self.answers.to(&message) {
                        Some(result) => json!({"id": asked, "result": result}),
                        None => json!({"id": asked, "error": unknown}),
                    };
                    self.send(answer).await?;
                }
                _ => {}
            }
        }
    }

    /// A line that is not JSON, such as a banner, is null.
    async fn receive(&mut self) -> Result<Value, Broke> {
        let room = MAX_BYTES.saturating_sub(self.bytes + self.line.len());
        if room == 0 || self.lines > MAX_LINES {
            return Err(Broke::Flooded);
        }
        let mut output = (&mut self.output).take(room as u64);
        if !matches!(output.read_until(b'\n', &mut self.line).await, Ok(1..)) {
            return Err(self.died().await);
        }
        let line = std::mem::take(&mut self.line);
        (self.lines, self.bytes) = (self.lines + 1, self.bytes + line.len());
        Ok(serde_json::from_slice(&line).unwrap_or_default())
    }

    async fn send(&mut self, mut message: Value) -> Result<(), Broke> {
        message["jsonrpc"] = "2.0".into();
        match self
            .input
            .write_all(format!("{message}\n").as_bytes())
            .await
        {
            Ok(()) => Ok(()),
            Err(_) => Err(self.died().await),
        }
    }

    async fn died(&self) -> Broke {
        Broke::Died(self.process.last_words().await.trim().into())
    }
}
