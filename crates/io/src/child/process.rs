//! A running child, and killing it with everything that it started.

use std::io;
use std::process::{Command, ExitStatus, Output, Stdio};
use std::time::{Duration, Instant};

use process_wrap::tokio::{ChildWrapper, CommandWrap};
use tokio::io::{AsyncRead, AsyncReadExt};
use tokio::process::{ChildStderr, ChildStdin, ChildStdout};
use tokio::sync::watch;
use tracing::debug;

/// Far more than any message shows, so that this cut cannot split a secret in the part shown.
const MAX_STDERR_BYTES: usize = 32 << 10;
const EXCERPT_BYTES: usize = 300;
/// How long to wait for a child's standard error to close, before using what has arrived.
const STDERR_WAIT: Duration = Duration::from_millis(250);

/// A child in its own process group (on Windows, its own job). Dropping it kills the group.
pub struct Process {
    child: Box<dyn ChildWrapper>,
    /// For the log. It leaves out the arguments, which may hold a credential.
    name: String,
    started: Instant,
    has_exited: bool,
    kills_on_drop: bool,
    stderr: watch::Receiver<Vec<u8>>,
}

impl Process {
    pub fn spawn(command: Command) -> io::Result<Self> {
        let program = command.get_program().display().to_string();
        let mut command = CommandWrap::from(tokio::process::Command::from(command));
        command.command_mut().kill_on_drop(true);
        #[cfg(unix)]
        command.wrap(process_wrap::tokio::ProcessGroup::leader());
        #[cfg(windows)]
        command.wrap(process_wrap::tokio::JobObject);
        let spawned = command.spawn();
        let child = spawned.inspect_err(|error| debug!("cannot start {program}: {error}"))?;
        let name = format!("process {} ({program})", child.id().unwrap_or_default());
        debug!("{name} started");
        Ok(Self {
            child,
            name,
            started: Instant::now(),
            has_exited: false,
            kills_on_drop: true,
            stderr: watch::channel(Vec::new()).1,
        })
    }

    /// Spawns a child to talk to over its standard streams, and keeps the end of its standard error.
    pub fn spawn_piped(mut command: Command) -> io::Result<(Self, ChildStdin, ChildStdout)> {
        command
            .stdin(Stdio::piped())
            .stdout(Stdio::piped())
            .stderr(Stdio::piped());
        let mut process = Self::spawn(command)?;
        let child = &mut process.child;
        let (Some(stdin), Some(stdout), Some(stderr)) = (
            child.stdin().take(),
            child.stdout().take(),
            child.stderr().take(),
        ) else {
            unreachable!("all three are piped");
        };
        let (sender, receiver) = watch::channel(Vec::new());
        process.stderr = receiver;
        tokio::spawn(keep_tail(stderr, sender));
        Ok((process, stdin, stdout))
    }

    pub fn id(&self) -> Option<u32> {
        self.child.id()
    }

    /// Waits for the child itself, not for the processes that it started.
    pub async fn wait(&mut self) -> io::Result<ExitStatus> {
        let status = self.child.inner_mut().wait().await?;
        self.has_exited = true;
        debug!(
            "{} ended in {:.1?}, {status}",
            self.name,
            self.started.elapsed()
        );
        Ok(status)
    }

    /// Waits for the child, and leaves running what it started: a reset may restart a server.
    pub async fn finish(mut self) -> io::Result<ExitStatus> {
        let status = self.wait().await?;
        self.kills_on_drop = false;
        Ok(status)
    }

    pub fn kill(&mut self) {
        // This fails only if the whole group has exited.
        let _ = self.child.start_kill();
        self.kills_on_drop = false;
        if !self.has_exited {
            debug!("{} stopped after {:.1?}", self.name, self.started.elapsed());
        }
    }

    /// The last 32 KiB that a child of `spawn_piped` wrote to standard error.
    pub async fn stderr(&self) -> String {
        let mut tail = self.stderr.clone();
        let _ = tokio::time::timeout(STDERR_WAIT, tail.wait_for(|_| false)).await;
        String::from_utf8_lossy(&tail.borrow())
            .trim_end()
            .to_owned()
    }

    /// The end of `stderr`, short enough for an error message.
    pub async fn stderr_excerpt(&self) -> String {
        let text = self.stderr().await;
        let start = text.ceil_char_boundary(text.len().saturating_sub(EXCERPT_BYTES));
        text[start..].trim_start().to_owned()
    }
}

impl Drop for Process {
    fn drop(&mut self) {
        if self.kills_on_drop {
            self.kill();
        }
    }
}

/// Runs a command to its end, with no input, and returns all that it printed.
pub async fn output(mut command: Command) -> io::Result<Output> {
    command
        .stdin(Stdio::null())
        .stdout(Stdio::piped())
        .stderr(Stdio::piped());
    let mut process = Process::spawn(command)?;
    let (stdout, stderr) = (process.child.stdout().take(), process.child.stderr().take());
    let (stdout, stderr) = tokio::try_join!(read_all(stdout), read_all(stderr))?;
    let status = process.finish().await?;
    Ok(Output {
        status,
        stdout,
        stderr,
    })
}

async fn read_all(pipe: Option<impl AsyncRead + Unpin>) -> io::Result<Vec<u8>> {
    let mut bytes = Vec::new();
    if let Some(mut pipe) = pipe {
        pipe.read_to_end(&mut bytes).await?;
    }
    Ok(bytes)
}

/// Reads continuously, since a child blocks once the pipe is full. Ends with the `Process`.
async fn keep_tail(mut stderr: ChildStderr, tail: watch::Sender<Vec<u8>>) {
    let mut chunk = vec![0; MAX_STDERR_BYTES];
    let read = async {
        while let Ok(length @ 1..) = stderr.read(&mut chunk).await {
            tail.send_modify(|tail| {
                tail.extend(&chunk[..length]);
                tail.drain(..tail.len().saturating_sub(MAX_STDERR_BYTES));
            });
            tokio::task::yield_now().await;
        }
    };
    tokio::select! {
        () = read => {}
        () = tail.closed() => {}
    }
}

#[cfg(all(test, unix))]
mod tests {
    use super::*;
    use crate::child::command;

    /// The shell exits at once, and leaves a `cat` that echoes the pipe.
    async fn start_background_cat() -> (Process, ChildStdin, ChildStdout) {
        let mut shell = command("sh");
        shell.args(["-c", "exec 3<&0; cat <&3 &"]);
        let (mut process, stdin, stdout) = Process::spawn_piped(shell).unwrap();
        assert!(process.wait().await.unwrap().success());
        (process, stdin, stdout)
    }

    #[tokio::test]
    async fn dropping_a_process_kills_what_it_started() {
        let (process, _open_stdin, stdout) = start_background_cat().await;
        drop(process);
        let closed = tokio::time::timeout(Duration::from_secs(30), read_all(Some(stdout))).await;
        assert!(closed.unwrap().unwrap().is_empty());
    }

    #[tokio::test]
    async fn a_finished_process_leaves_what_it_started() {
        let (process, mut stdin, stdout) = start_background_cat().await;
        process.finish().await.unwrap();
        tokio::io::AsyncWriteExt::write_all(&mut stdin, b"alive")
            .await
            .unwrap();
        drop(stdin);
        assert_eq!(read_all(Some(stdout)).await.unwrap(), b"alive");
    }
}
