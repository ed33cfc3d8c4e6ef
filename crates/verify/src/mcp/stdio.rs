//! JSON-RPC over the standard streams of a server that may be hostile.
//!
//! `rigorrun_io::mcp::RunningServer` would not do here: it sets no limit on how much a server sends for
//! one request, and it drops a server whose handshake is malformed.

use std::time::Duration;

use rigorrun_io::mcp::{Error, ErrorData};
use serde_json::{Value, json};
use tokio::io::{AsyncBufReadExt, AsyncReadExt, AsyncWriteExt, BufReader};
use tokio::process::{ChildStdin, ChildStdout};
use tokio::time::timeout;

use super::answers::Answers;

/// For one request.
const MAX_BYTES: usize = 16 << 20;
const MAX_LINES: usize = 50_000;

const MAX_CLOSE_WAIT: Duration = Duration::from_secs(5);

pub struct Streams {
    stdin: ChildStdin,
    stdout: BufReader<ChildStdout>,
    /// Keeps a partial line when a read is cancelled.
    line: Vec<u8>,
    /// Since the last request was sent.
    lines_read: usize,
    bytes_read: usize,
    last_id: u64,
    pub answers: Answers,
}

impl Streams {
    pub fn new(stdin: ChildStdin, stdout: ChildStdout) -> Self {
        Self {
            stdin,
            stdout: BufReader::new(stdout),
            line: Vec::new(),
            lines_read: 0,
            bytes_read: 0,
            last_id: 0,
            answers: Answers::default(),
        }
    }

    pub async fn request(&mut self, method: &str, params: Value) -> Result<Value, Error> {
        self.last_id += 1;
        self.write(json!({"id": self.last_id, "method": method, "params": params}))
            .await?;
        let mut response = self.response_to(self.last_id).await?;
        if response["result"].is_object() {
            return Ok(response["result"].take());
        }
        let message = response["error"]["message"]
            .as_str()
            .unwrap_or("(no result)");
        Err(Error::Server(ErrorData::internal_error(
            message.to_owned(),
            None,
        )))
    }

    /// Waits, and answers what the server asks meanwhile.
    pub async fn idle(&mut self, time: Duration) -> Result<(), Error> {
        let never = self.response_to(u64::MAX);
        timeout(time, never)
            .await
            .map_or(Ok(()), |result| result.map(drop))
    }

    /// Returns once every process of the server has closed its standard output.
    pub async fn wait_until_closed(mut self) {
        let mut nowhere = tokio::io::sink();
        let _ = timeout(
            MAX_CLOSE_WAIT,
            tokio::io::copy(&mut self.stdout, &mut nowhere),
        )
        .await;
    }

    pub async fn write(&mut self, mut message: Value) -> Result<(), Error> {
        message["jsonrpc"] = "2.0".into();
        let written = self
            .stdin
            .write_all(format!("{message}\n").as_bytes())
            .await;
        written.map_err(|_| exited())
    }

    async fn response_to(&mut self, id: u64) -> Result<Value, Error> {
        (self.lines_read, self.bytes_read) = (0, 0);
        loop {
            let message = self.read().await?;
            match (message.get("method"), message.get("id")) {
                (None, Some(answered)) if answered == id => return Ok(message),
                (Some(_), Some(asked)) => {
                    let unknown = json!({"code": -32601, "message": "Method not found"});
                    let answer = match self.answers.to(&message) {
                        Some(result) => json!({"id": asked, "result": result}),
                        None => json!({"id": asked, "error": unknown}),
                    };
                    self.write(answer).await?;
                }
                _ => {}
            }
        }
    }

    /// A line that is not JSON, such as a banner, is null.
    async fn read(&mut self) -> Result<Value, Error> {
        let room = MAX_BYTES.saturating_sub(self.bytes_read + self.line.len());
        if room == 0 || self.lines_read > MAX_LINES {
            return Err(Error::Flooded);
        }
        let mut stdout = (&mut self.stdout).take(room as u64);
        if !matches!(stdout.read_until(b'\n', &mut self.line).await, Ok(1..)) {
            return Err(exited());
        }
        let line = std::mem::take(&mut self.line);
        self.lines_read += 1;
        self.bytes_read += line.len();
        Ok(serde_json::from_slice(&line).unwrap_or_default())
    }
}

fn exited() -> Error {
    Error::transport("the server exited")
}
