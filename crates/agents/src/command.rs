//! An agent that is a program: one line in, one line out, and a process for each task.

use std::path::PathBuf;
use std::time::Duration;

use async_trait::async_trait;
use rigorrun_io::child::{self, Process};
use rigorrun_io::http::MAX_BODY_BYTES;
use rigorrun_judge::diagnostic::Diagnostic;
use rigorrun_judge::value::{MAX_DEPTH, depth};
use rigorrun_judge::verdict::Reason;
use serde_json::{Value, json};
use tokio::io::{AsyncBufReadExt, AsyncReadExt, AsyncWriteExt, BufReader};
use tokio::process::{ChildStdin, ChildStdout};
use tokio::time::timeout;
use tracing::trace;

use crate::envelope::Envelope;
use crate::{Agent, Answer, Task, proxied};

/// How much of its standard error is recorded, rounded up to whole lines.
const STDERR_BYTES: usize = 2000;

/// For an auth command. Far more than any headers.
const MAX_OUTPUT_BYTES: u64 = 64 << 10;

/// How long it has to exit by itself after its answer.
const EXIT_WAIT: Duration = Duration::from_secs(2);

pub struct Command {
    /// The program and its arguments. No shell reads them.
    pub words: Vec<String>,
    pub folder: PathBuf,
}

#[derive(Default)]
struct Output {
    stdout: Vec<u8>,
    stderr: Option<String>,
    reply: Option<Value>,
    /// How the process ended; `None` if the time ran out.
    ended: Option<String>,
}

impl Command {
    fn spawn(&self) -> Result<(Process, ChildStdin, ChildStdout), String> {
        let (program, args) = self.words.split_first().ok_or("`command` is empty")?;
        let mut command = child::command_in(&self.folder, program, args);
        child::remove_settings(&mut command);
        Process::spawn_piped(command).map_err(|error| {
            format!(
                "cannot start `{program}`: {error}; paths start at the folder that holds .rigorrun"
            )
        })
    }

    /// All that it prints when given one line, if it exits with success. None of it is logged.
    pub(crate) async fn output(&self, line: &Value) -> Result<Vec<u8>, String> {
        let (mut process, stdin, stdout) = self.spawn()?;
        write_line(stdin, line).await;
        let mut printed = Vec::new();
        let read = stdout
            .take(MAX_OUTPUT_BYTES)
            .read_to_end(&mut printed)
            .await;
        read.map_err(|error| error.to_string())?;
        let status = process.wait().await.map_err(|error| error.to_string())?;
        status
            .success()
            .then_some(printed)
            .ok_or(status.to_string())
    }

    /// Sends one line, and waits for a line of JSON that has the member `key`.
    async fn exchange(&self, line: &Value, key: &str, limit: Duration) -> Result<Output, String> {
        let (mut process, stdin, stdout) = self.spawn()?;
        trace!("{} > {line}", self.words[0]);
        let mut stdout = BufReader::new(stdout.take(MAX_BODY_BYTES as u64 + 1));
        let mut output = Output::default();
        let talk =
            async { tokio::join!(write_line(stdin, line), output.read_reply(&mut stdout, key)) };
        if timeout(limit, talk).await.is_ok() {
            let exit =
                async { tokio::join!(process.wait(), stdout.read_to_end(&mut output.stdout)) };
            output.ended = Some(match timeout(EXIT_WAIT, exit).await {
                Ok((Ok(status), _)) => status.to_string(),
                _ => "it closed its output".into(),
            });
        }
        // Killing it closes the pipe, so that the end of its standard error arrives.
        process.kill();
        output.stderr = last_lines(&process.stderr().await);
        trace!(
            "{} < {}",
            self.words[0],
            String::from_utf8_lossy(&output.stdout)
        );
        Ok(output)
    }
}

impl Output {
    /// Skips other lines, since a program may print more than its reply.
    async fn read_reply(&mut self, stdout: &mut (impl AsyncBufReadExt + Unpin), key: &str) {
        while self.reply.is_none() {
            let start = self.stdout.len();
            if !matches!(stdout.read_until(b'\n', &mut self.stdout).await, Ok(1..)) {
                break;
            }
            let line = serde_json::from_slice::<Value>(&self.stdout[start..]).ok();
            self.reply = line.filter(|line| line.get(key).is_some() && depth(line) <= MAX_DEPTH);
        }
    }
}

/// Closes the pipe afterwards. A program that does not read it is not an error in itself.
async fn write_line(mut stdin: ChildStdin, line: &Value) {
    let _ = stdin.write_all(format!("{line}\n").as_bytes()).await;
}

fn last_lines(text: &str) -> Option<String> {
    let cut = text.ceil_char_boundary(text.len().saturating_sub(STDERR_BYTES));
    let start = text[..cut].rfind('\n').map_or(0, |newline| newline + 1);
    Some(text[start..].to_owned()).filter(|lines| !lines.is_empty())
}

#[async_trait]
impl Agent for Command {
    /// Leaves out the arguments, which may hold a credential.
    fn address(&self) -> Option<String> {
        self.words
            .first()
            .map(|program| format!("the command `{program}`"))
    }

    fn keeps_the_deadline(&self) -> bool {
        true
    }

    async fn probe(&self, limit: Duration) -> Result<(), Diagnostic> {
        let probe = json!({ "protocol": proxied::PROTOCOL, "probe": true });
        let output = self.exchange(&probe, "ok", limit).await?;
        if output.reply.is_some_and(|reply| reply["ok"] == true) {
            return Ok(());
        }
        let stderr = output
            .stderr
            .map(|lines| format!(". It last wrote:\n{lines}"));
        Err(Diagnostic::new(format!(
            "the command did not answer the probe ({}): given a line with \"probe\": true, it must print {{\"ok\": true}}{}",
            output.ended.unwrap_or("the time ran out".into()),
            stderr.unwrap_or_default()
        )))
    }

    async fn send(&self, task: Task) -> Answer {
        let line = json!(Envelope::for_the_proxy(&task));
        let output = match self.exchange(&line, "status", task.time_left()).await {
            Ok(output) => output,
            Err(why) => return Answer::default().stopped(Reason::HarnessError, why),
        };
        let whole = String::from_utf8_lossy(&output.stdout).into_owned();
        let unanswered = |whole| Answer {
            whole,
            ..Answer::default()
        };
        let answer = match (&output.reply, &output.ended) {
            _ if output.stdout.len() > MAX_BODY_BYTES => {
                let why = format!(
                    "it printed more than the limit of {} MiB",
                    MAX_BODY_BYTES >> 20
                );
                unanswered(whole).stopped(Reason::AgentError, why)
            }
            (Some(reply), _) => proxied::answer(reply, whole),
            (None, None) => unanswered(whole).timed_out(),
            (None, Some(ended)) => {
                let why = format!("the command printed no line of JSON with a `status` ({ended})");
                unanswered(whole).stopped(Reason::AgentError, why)
            }
        };
        Answer {
            stderr: output.stderr,
            ..answer
        }
    }
}
