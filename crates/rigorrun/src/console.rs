//! The terminal: results on standard output; progress, prompts and errors on standard error.

use std::cell::Cell;
use std::fmt;
use std::io::{self, IsTerminal, Read, Write};
use std::sync::{Arc, Mutex, MutexGuard, PoisonError};
use std::time::{Duration, Instant};

use anyhow::{Context, Result, ensure};
use indicatif::{ProgressBar, ProgressState, ProgressStyle};
use rigorrun_engine::{Progress, Watcher};
use rigorrun_record::{Outcome, SafeWords};
use rigorrun_report::terminal::Terminal;
use rigorrun_report::text::{inert, inline, time_left_in_words};
use secrecy::SecretString;

const MAX_SECRET_BYTES: usize = 16 << 10;

const LOG_TIME_LEFT_EVERY: Duration = Duration::from_secs(10);

/// Set by `--masked`.
static SAFE_WORDS: Mutex<Option<SafeWords>> = Mutex::new(None);

/// From now on, notices and errors show no value. They may quote the system or the agent.
pub fn mask_messages() {
    *safe_words() = Some(SafeWords::default());
    std::panic::set_hook(Box::new(|panic| {
        let place = panic.location().map(ToString::to_string);
        status(&format!(
            "rigorrun panicked at {}",
            place.unwrap_or_default()
        ));
    }));
}

fn safe_words() -> MutexGuard<'static, Option<SafeWords>> {
    SAFE_WORDS.lock().unwrap_or_else(PoisonError::into_inner)
}

/// A reader that has gone away, as `head` does, must not change the exit code.
pub fn print(text: &str) {
    let _ = writeln!(anstream::stdout(), "{}", text.trim_end());
}

/// Prints text that may come from a user or an agent, with control characters escaped.
pub fn say(text: &str) {
    print(&inert(text));
}

pub fn notice(text: &str) {
    let masked = safe_words().as_ref().map(|it| it.filter(text));
    status(masked.as_deref().unwrap_or(text));
}

/// A notice that holds no value of a row, and so is never masked.
pub fn status(text: &str) {
    let _ = writeln!(anstream::stderr(), "{}", inert(text));
}

pub fn error(error: &anyhow::Error) -> Outcome {
    let words = safe_words().clone();
    status(&match words {
        Some(words) => crate::diagnostic::render_masked(error, &words),
        None => crate::diagnostic::render(error),
    });
    Outcome::Broken
}

/// `anstream` drops the colours where they are not wanted.
pub fn terminal() -> Terminal {
    Terminal {
        coloured: true,
        width: io::stdout()
            .is_terminal()
            .then(|| textwrap::termwidth().min(120)),
    }
}

/// `None` where there is no terminal to ask on.
pub fn ask(question: &str) -> Result<Option<bool>> {
    if !io::stdin().is_terminal() {
        return Ok(None);
    }
    write!(io::stderr(), "{} [y/N] ", inline(question))?;
    let mut answer = String::new();
    io::stdin().read_line(&mut answer)?;
    Ok(Some(answer.trim().to_lowercase().starts_with('y')))
}

pub fn read_secret(name: &str) -> Result<SecretString> {
    if io::stdin().is_terminal() {
        return Ok(rpassword::prompt_password(format!("Value of {}: ", inline(name)))?.into());
    }
    let mut bytes = Vec::new();
    let mut input = io::stdin().take(MAX_SECRET_BYTES as u64 + 1);
    input
        .read_to_end(&mut bytes)
        .context("cannot read standard input")?;
    ensure!(
        bytes.len() <= MAX_SECRET_BYTES,
        "a secret may be {} KiB long",
        MAX_SECRET_BYTES >> 10
    );
    let (text, _, is_malformed) = encoding_rs::UTF_8.decode(&bytes);
    ensure!(!is_malformed, "the value is not UTF-8 text");
    Ok(text.as_ref().into())
}

/// Shows progress as a bar on a terminal and a line for each attempt in a log. Ctrl-C, or a CI
/// system's SIGTERM, stops the run cleanly.
pub fn watcher() -> Result<Watcher> {
    let (stopper, stop) = tokio::sync::watch::channel(false);
    let signal = stop_signal()?;
    tokio::spawn(async move {
        signal.await;
        let _ = stopper.send(true);
    });
    let style = ProgressStyle::with_template("{spinner} {pos}/{len}{left} {msg}  {prefix}")?;
    let time_left = Arc::new(Mutex::new(None));
    let shown = time_left.clone();
    let style = style.with_key(
        "left",
        move |_: &ProgressState, out: &mut dyn fmt::Write| {
            if let Some(left) = shown.lock().ok().and_then(|it| *it) {
                let _ = write!(out, ", {}", time_left_in_words(left));
            }
        },
    );
    let last_logged = Cell::new(Instant::now());
    let bar = std::cell::RefCell::new(ProgressBar::hidden());
    // Chosen once, since a log gets a line for every attempt.
    let log = Terminal {
        coloured: anstream::AutoStream::choice(&io::stderr()) != anstream::ColorChoice::Never,
        width: None,
    };
    let progress = move |progress: Progress| {
        let mut bar = bar.borrow_mut();
        match progress {
            Progress::Notice(text) => bar.suspend(|| notice(text)),
            Progress::Started(start) => {
                safe_words().iter_mut().for_each(|it| it.add_run(start));
                let attempts = (start.cases.len() * start.repeat) as u64;
                *bar = ProgressBar::new(attempts).with_style(style.clone());
                if rigorrun_io::log::is_enabled() {
                    // Log lines would garble a bar, so each attempt gets a line, as in CI.
                    bar.set_draw_target(indicatif::ProgressDrawTarget::hidden());
                }
                bar.enable_steady_tick(Duration::from_millis(120));
            }
            Progress::Resumed(done) => bar.set_position(done as u64),
            Progress::Running(_) if bar.is_hidden() => {}
            Progress::Running(case) => bar.set_message(inline(case)),
            Progress::Judged(attempt) => {
                let step = u64::from(attempt.tries.len() < 2);
                bar.set_position((bar.position() + step).min(bar.length().unwrap_or(0)));
                if bar.is_hidden() {
                    let _ = io::stderr().write_all((log.progress_line(attempt) + "\n").as_bytes());
                } else if attempt.judgement.reason.is_some() {
                    bar.set_prefix(terminal().progress_line(attempt));
                }
            }
            Progress::TimeLeft(left) => {
                if let Ok(mut shown) = time_left.lock() {
                    *shown = Some(left);
                }
                if bar.is_hidden() && last_logged.get().elapsed() >= LOG_TIME_LEFT_EVERY {
                    last_logged.set(Instant::now());
                    let (done, all) = (bar.position(), bar.length().unwrap_or(0));
                    status(&format!(
                        "{done} of {all} attempts, {}.",
                        time_left_in_words(left)
                    ));
                }
            }
            Progress::LastLook => bar.set_message("watching for late writes"),
            Progress::Clearing => bar.set_message("clearing up"),
            Progress::Ended => bar.finish_and_clear(),
        }
    };
    Ok(Watcher {
        progress: Box::new(progress),
        stop,
    })
}

#[cfg(unix)]
fn stop_signal() -> io::Result<impl Future<Output = ()>> {
    use tokio::signal::unix::{SignalKind, signal};
    let mut interrupt = signal(SignalKind::interrupt())?;
    let mut terminate = signal(SignalKind::terminate())?;
    Ok(async move {
        tokio::select! { _ = interrupt.recv() => {}, _ = terminate.recv() => {} }
    })
}

#[cfg(windows)]
fn stop_signal() -> io::Result<impl Future<Output = ()>> {
    let mut interrupt = tokio::signal::windows::ctrl_c()?;
    Ok(async move {
        interrupt.recv().await;
    })
}
