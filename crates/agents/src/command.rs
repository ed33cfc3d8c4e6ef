//! An agent that is a program: one line in, one line out, and a process for each task.

use std::path::{Path, PathBuf};
use std::pin::pin;
use std::process::Stdio;
use std::time::Duration;

use async_trait::async_trait;
use rigorrun_io::child::agent_command;
use rigorrun_judge::value::{MAX_DEPTH, depth};
use rigorrun_judge::verdict::Reason;
use serde_json::{Value, json};
use tokio::io::{AsyncBufReadExt, AsyncReadExt, AsyncWriteExt, BufReader};
use tokio::process::{Child, ChildStderr};
use tokio::time::timeout;

use crate::envelope::Envelope;
use crate::{Agent, Answer, MAX_ANSWER_BYTES, Task, proxied};

const STDERR_TAIL: usize = 2000;

/// Far more than any headers.
const MAX_PRINTED: u64 = 64 << 10;

/// After its answer, the time that it has to finish by itself.
const TIME_TO_EXIT: Duration = Duration::from_secs(2);

/// Only a process that has left the group keeps the pipe open for this long.
const TIME_TO_DRAIN: Duration = Duration::from_millis(250);

pub struct Command {
    /// The program and its arguments. No shell reads them.
    pub words: Vec<String>,
    pub folder: PathBuf,
}

#[derive(Default)]
struct Output {
    stdout: Vec<u8>,
    reply: Option<Value>,
    /// How the process ended; `None` if the time ran out.
    ended: Option<String>,
}

/// Ends the process and all that it started, however we leave.
struct Group(Child, Option<u32>);

impl Drop for Group {
    fn drop(&mut self) {
        #[cfg(unix)]
        if let Some(group) = self
            .1
            .and_then(|id| rustix::process::Pid::from_raw(id.cast_signed()))
        {
            let _ = rustix::process::kill_process_group(group, rustix::process::Signal::KILL);
        }
        let _ = self.0.start_kill();
    }
}

impl Command {
    fn start(&self) -> Result<Group, String> {
        let (program, args) = self.words.split_first().ok_or("`command` is empty")?;
        let mut command =
            tokio::process::Command::from(match Path::new(program).components().count() {
                1 => agent_command(program),
                _ => agent_command(self.folder.join(program)),
            });
        command.args(args).current_dir(&self.folder);
        command
            .stdin(Stdio::piped())
            .stdout(Stdio::piped())
            .stderr(Stdio::piped());
        #[cfg(unix)]
        command.process_group(0);
        let child = command.spawn().map_err(|error| {
            format!(
                "cannot start `{program}`: {error}; paths start at the folder that holds .rigorrun"
            )
        })?;
        let id = child.id();
        Ok(Group(child, id))
    }

    /// All that it prints when given one line, if it exits with success.
    pub(crate) async fn output(&self, line: &Value) -> Result<Vec<u8>, String> {
        let mut group = self.start()?;
        let (child, mut printed, mut unshown) = (&mut group.0, Vec::new(), Vec::new());
        let pipes = child.stdin.take().zip(child.stdout.take());
        let (mut stdin, stdout) = pipes.ok_or("it has no pipes")?;
        let mut stderr = child.stderr.take();
        let run = async {
            // It need not read the line.
            let _ = stdin.write_all(format!("{line}\n").as_bytes()).await;
            drop(stdin);
            stdout.take(MAX_PRINTED).read_to_end(&mut printed).await?;
            child.wait().await
        };
        let status = beside(keep_tail(&mut stderr, &mut unshown), run).await;
        let status = status.map_err(|error| error.to_string())?;
        status
            .success()
            .then_some(printed)
            .ok_or(status.to_string())
    }

    /// Also returns the last whole lines of its standard error.
    async fn exchange(
        &self,
        line: &Value,
        key: &str,
        patience: Duration,
    ) -> Result<(Output, Option<String>), String> {
        let mut group = self.start()?;
        let (mut stderr, mut tail) = (group.0.stderr.take(), Vec::new());
        let conversation = converse(&mut group.0, line, key, patience);
        let output = beside(keep_tail(&mut stderr, &mut tail), conversation).await;
        // Its last words may still be in the pipe, which closes once the group is gone.
        drop(group);
        let _ = timeout(TIME_TO_DRAIN, keep_tail(&mut stderr, &mut tail)).await;
        let text = String::from_utf8_lossy(&tail);
        let text = text.trim_end();
        let cut = text.ceil_char_boundary(text.len().saturating_sub(STDERR_TAIL));
        let start = text[..cut].rfind('\n').map_or(0, |newline| newline + 1);
        Ok((
            output,
            Some(text[start..].to_owned()).filter(|tail| !tail.is_empty()),
        ))
    }
}

/// Sends one line, and takes the first that is JSON with the member `key`: a program may print
/// other things too.
async fn converse(child: &mut Child, line: &Value, key: &str, patience: Duration) -> Output {
    let mut output = Output::default();
    let Some((mut stdin, stdout)) = child.stdin.take().zip(child.stdout.take()) else {
        return output;
    };
    let mut stdout = BufReader::new(stdout.take(MAX_ANSWER_BYTES as u64 + 1));
    let write = async move {
        // A program that never reads it will say so in its own way.
        let _ = stdin.write_all(format!("{line}\n").as_bytes()).await;
    };
    let read = async {
        while output.reply.is_none() {
            let start = output.stdout.len();
            if !matches!(stdout.read_until(b'\n', &mut output.stdout).await, Ok(1..)) {
                break;
            }
            let parsed = serde_json::from_slice::<Value>(&output.stdout[start..]).ok();
            output.reply = parsed.filter(|it| it.get(key).is_some() && depth(it) <= MAX_DEPTH);
        }
    };
    if timeout(patience, async { tokio::join!(write, read) })
        .await
        .is_ok()
    {
        let exit = async {
            tokio::join!(child.wait(), stdout.read_to_end(&mut output.stdout))
                .0
                .ok()
        };
        let status = timeout(TIME_TO_EXIT, exit).await.ok().flatten();
        output.ended = Some(status.map_or("it closed its output".into(), |it| it.to_string()));
    }
    output
}

/// Reads without pause, since a program blocks once the pipe is full.
async fn keep_tail(stream: &mut Option<ChildStderr>, tail: &mut Vec<u8>) {
    if let Some(stream) = stream {
        while let Ok(1..) = stream.read_buf(tail).await {
            // Far more than is shown, so that this cut cannot split a secret in the part that is.
            tail.drain(..tail.len().saturating_sub(16 * STDERR_TAIL));
            tail.reserve(16 * STDERR_TAIL);
            tokio::task::yield_now().await;
        }
    }
}

/// Does `chore` for as long as `job` lasts.
async fn beside<T>(chore: impl Future<Output = ()>, job: impl Future<Output = T>) -> T {
    let mut job = pin!(job);
    tokio::select! {
        biased;
        () = chore => job.await,
        done = &mut job => done,
    }
}

#[async_trait]
impl Agent for Command {
    /// Its arguments may hold a credential.
    fn address(&self) -> Option<String> {
        self.words
            .first()
            .map(|program| format!("the command `{program}`"))
    }

    fn keeps_the_deadline(&self) -> bool {
        true
    }

    async fn probe(&self, patience: Duration) -> Result<(), String> {
        let probe = json!({ "protocol": proxied::PROTOCOL, "probe": true });
        let (output, stderr) = self.exchange(&probe, "ok", patience).await?;
        if output.reply.is_some_and(|reply| reply["ok"] == true) {
            return Ok(());
        }
        Err(format!(
            "the command did not answer the probe ({}): given a line with \"probe\": true, it must print {{\"ok\": true}}{}",
            output.ended.unwrap_or("the time ran out".into()),
            stderr
                .map(|it| format!(". It last wrote:\n{it}"))
                .unwrap_or_default()
        ))
    }

    async fn send(&self, task: Task) -> Answer {
        let (output, stderr) = match self
            .exchange(
                &json!(Envelope::for_the_proxy(&task)),
                "status",
                task.time_left(),
            )
            .await
        {
            Ok(exchanged) => exchanged,
            Err(why) => return Answer::default().stopped(Reason::HarnessError, why),
        };
        let whole = String::from_utf8_lossy(&output.stdout).into_owned();
        let unanswered = |whole| Answer {
            whole,
            ..Answer::default()
        };
        let answer = match (&output.reply, &output.ended) {
            _ if output.stdout.len() > MAX_ANSWER_BYTES => {
                let why = format!(
                    "it printed more than the limit of {} MiB",
                    MAX_ANSWER_BYTES >> 20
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
        Answer { stderr, ..answer }
    }
}
