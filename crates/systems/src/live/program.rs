//! Runs the user's program for a factory or an ingest step, and reads what it printed.

use std::io;
use std::path::Path;
use std::process::ExitStatus;
use std::time::Duration;

use rigorrun_io::child::{self, Process};
use rigorrun_judge::sensitive::{mask_credentials, without_passwords};
use serde_json::Value;
use tokio::io::{AsyncReadExt, AsyncWriteExt};
use tokio::process::ChildStdout;
use tokio::time::timeout;

const MAX_TIME: Duration = Duration::from_secs(120);
const MAX_OUTPUT_BYTES: usize = 1 << 20;
/// A server that the program started may keep its output open after it has ended.
const OUTPUT_WAIT: Duration = Duration::from_millis(250);
const MAX_QUOTED_CHARS: usize = 200;

/// A factory's result. An error continues the words "the factory".
pub(super) async fn run(words: &[String], folder: &Path, input: &Value) -> Result<Value, String> {
    parse(&output(words, folder, input).await?)
}

/// Runs without a shell and without our secrets. An error continues the program's name.
pub(super) async fn output(
    words: &[String],
    folder: &Path,
    input: &Value,
) -> Result<String, String> {
    let (program, args) = words.split_first().ok_or("names no program")?;
    let (mut process, mut stdin, stdout) =
        Process::spawn_piped(child::command_in(folder, program, args)).map_err(|error| {
            format!(
                "cannot be started in {}: {error}",
                folder.join(".").display()
            )
        })?;
    let input = format!("{input}\n");
    // The program need not read its input.
    tokio::spawn(async move { stdin.write_all(input.as_bytes()).await });
    let mut printed = Vec::new();
    let why = match timeout(MAX_TIME, wait(&mut process, stdout, &mut printed)).await {
        Ok(Ok(status)) if status.success() => {
            process.finish().await.ok();
            return Ok(String::from_utf8_lossy(&printed).into_owned());
        }
        Ok(Ok(status)) => format!("ended with {status}"),
        Ok(Err(error)) => error.to_string(),
        Err(_) => format!("took longer than {MAX_TIME:?}"),
    };
    process.kill();
    Err(match process.stderr_excerpt().await {
        stderr if stderr.is_empty() => why,
        stderr => format!("{why}: {}", without_secrets(&stderr)),
    })
}

async fn wait(
    process: &mut Process,
    stdout: ChildStdout,
    printed: &mut Vec<u8>,
) -> io::Result<ExitStatus> {
    let mut read = Box::pin(async {
        match stdout
            .take(MAX_OUTPUT_BYTES as u64 + 1)
            .read_to_end(printed)
            .await?
        {
            ..=MAX_OUTPUT_BYTES => Ok(()),
            _ => Err(io::Error::other(format!(
                "printed more than {} MiB",
                MAX_OUTPUT_BYTES >> 20
            ))),
        }
    });
    tokio::select! {
        result = &mut read => {
            result?;
            process.wait().await
        }
        status = process.wait() => timeout(OUTPUT_WAIT, read).await.unwrap_or(Ok(())).and(status),
    }
}

/// All of the output as JSON, or else its last line, since frameworks log as they start.
fn parse(printed: &str) -> Result<Value, String> {
    let printed = printed.trim_start_matches('\u{feff}').trim();
    let last_line = printed.lines().next_back().unwrap_or_default().trim();
    let is_bare_key = !last_line.is_empty()
        && last_line
            .chars()
            .all(|c| c.is_alphanumeric() || "-_".contains(c));
    match serde_json::from_str(printed).or_else(|_| serde_json::from_str(last_line)) {
        Ok(Value::Null | Value::Bool(_)) => None,
        Ok(value) => Some(value),
        Err(_) => is_bare_key.then(|| last_line.into()),
    }
    .ok_or_else(|| {
        let what = if printed.is_empty() {
            "nothing".into()
        } else {
            quoted(last_line)
        };
        format!("printed {what}; it must print the new row's key, or the row, as JSON")
    })
}

/// Some of a program's output, for a message.
pub(super) fn quoted(text: &str) -> String {
    format!(
        "`{}`",
        String::from_iter(without_secrets(text).chars().take(MAX_QUOTED_CHARS))
    )
}

fn without_secrets(text: &str) -> String {
    mask_credentials(&without_passwords(text)).to_string()
}

#[cfg(test)]
mod tests {
    use serde_json::json;

    use super::parse;

    #[test]
    fn the_result_is_all_of_the_output_or_its_last_line() {
        for (printed, expected) in [
            ("7\n", Some(json!(7))),
            ("\u{feff}\"ord_7\"\r\n", Some(json!("ord_7"))),
            ("3f2b-77aa\n", Some(json!("3f2b-77aa"))),
            ("{\n  \"id\": 7\n}\n", Some(json!({ "id": 7 }))),
            (
                "Loading the application\r\n[1, 7]\r\n\r\n",
                Some(json!([1, 7])),
            ),
            ("", None),
            ("null", None),
            ("Made order 7.", None),
            ("{\"id\": 7", None),
            (&"[".repeat(100_000), None),
        ] {
            assert_eq!(parse(printed).ok(), expected, "{printed:.40}");
        }
    }
}
