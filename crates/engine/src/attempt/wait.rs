//! Waiting for an answer or for the system to go quiet, while polling the system.

use std::time::Duration;

use rigorrun_systems::{AttemptScope, SystemError};
use tokio::time::error::Elapsed;
use tokio::time::{Instant, sleep_until, timeout};
use tracing::debug;

/// A system that is still active after this many settle times is assumed never to go quiet.
const MAX_SETTLE_TIMES: u32 = 20;

const POLLS_PER_SETTLE_TIME: u32 = 8;

const MIN_GLANCE_INTERVAL: Duration = Duration::from_millis(10);

/// The interval after a glance is at least this many times as long as the glance took.
const GLANCE_BACKOFF: u32 = 4;

/// Like `timeout`, but glances at the system meanwhile, to see changes that are undone before the
/// answer. `work` is not polled during a glance, so it must be a spawned task.
pub(super) async fn with_glances<T>(
    scope: &dyn AttemptScope,
    limit: Duration,
    work: &mut (impl Future<Output = T> + Unpin),
) -> Result<T, Elapsed> {
    let (started, mut interval) = (Instant::now(), MIN_GLANCE_INTERVAL);
    loop {
        let left = limit.saturating_sub(started.elapsed());
        let result = timeout(interval.min(left), &mut *work).await;
        if result.is_ok() || left <= interval {
            return result;
        }
        let glanced = Instant::now();
        scope.glance().await;
        interval = MIN_GLANCE_INTERVAL.max(glanced.elapsed() * GLANCE_BACKOFF);
    }
}

pub(super) struct Quiet {
    pub activity: u64,
    pub went_quiet: bool,
    /// A read that began after this moment shows the system as it was at the end of the wait.
    pub read_after: Instant,
}

/// Waits up to `initial_wait` for any activity, and after that until there has been none for
/// `settle`. Only the first read and the last must be exact.
pub(super) async fn for_quiet(
    scope: &dyn AttemptScope,
    settle: Duration,
    initial_wait: Duration,
) -> Result<Quiet, SystemError> {
    let mut read_after = Instant::now();
    let mut activity = scope.activity().await?;
    let deadline = Instant::now() + initial_wait + settle * MAX_SETTLE_TIMES;
    let mut quiet_at = (!initial_wait.is_zero()).then(|| Instant::now() + initial_wait);
    while let Some(moment) = quiet_at.filter(|it| *it <= deadline) {
        sleep_until(moment.min(Instant::now() + settle / POLLS_PER_SETTLE_TIME)).await;
        read_after = Instant::now();
        let is_last = read_after >= moment;
        let latest = match is_last {
            true => scope.activity().await?,
            false => scope.poll().await?,
        };
        if std::mem::replace(&mut activity, latest) != latest && !settle.is_zero() {
            quiet_at = Some(Instant::now() + settle);
        } else if is_last {
            quiet_at = None;
        }
    }
    Ok(Quiet {
        activity,
        went_quiet: quiet_at.is_none(),
        read_after,
    })
}

/// Polls the system for all of `duration`, whatever happens. `purpose` is as for `until`.
pub async fn watch(
    scope: &dyn AttemptScope,
    settle: Duration,
    duration: Duration,
    purpose: &str,
) -> Result<(), SystemError> {
    debug!("waiting {duration:.1?} {purpose}");
    let (end, interval) = (
        Instant::now() + duration,
        MIN_GLANCE_INTERVAL.max(settle / POLLS_PER_SETTLE_TIME),
    );
    while Instant::now() < end {
        sleep_until(end.min(Instant::now() + interval)).await;
        scope.poll().await?;
    }
    Ok(())
}

/// Sleeps until `moment`. `purpose` completes the log line "waiting 2s …".
pub async fn until(moment: Instant, purpose: &str) {
    let left = moment.saturating_duration_since(Instant::now());
    // A timer for a moment in the past would still cost a tick.
    if !left.is_zero() {
        debug!("waiting {left:.1?} {purpose}");
        sleep_until(moment).await;
    }
}
