//! Waiting for a system to go quiet, and looking at it meanwhile.

use std::time::Duration;

use rigorrun_systems::{AttemptScope, SystemError};
use tokio::time::error::Elapsed;
use tokio::time::{Instant, timeout};

/// A system that is still moving after this many settle times is never going to stop.
const MAX_SETTLE_TIMES: u32 = 20;

const LOOKS_PER_SETTLE_TIME: u32 = 8;

const GLANCE_PAUSE: Duration = Duration::from_millis(10);

/// A pause is at least this many times as long as the glance before it.
const PAUSE_PER_GLANCE: u32 = 4;

/// `timeout`, with glances at the system. `work` must go on by itself, as a spawned task does.
pub(super) async fn watch_during<T>(
    stage: &dyn AttemptScope,
    limit: Duration,
    work: &mut (impl Future<Output = T> + Unpin),
) -> Result<T, Elapsed> {
    let (started, mut pause) = (Instant::now(), GLANCE_PAUSE);
    loop {
        let left = limit.saturating_sub(started.elapsed());
        let result = timeout(pause.min(left), &mut *work).await;
        if result.is_ok() || left <= pause {
            return result;
        }
        let glanced = Instant::now();
        stage.glance().await;
        pause = GLANCE_PAUSE.max(glanced.elapsed() * PAUSE_PER_GLANCE);
    }
}

/// Waits until nothing has moved for `settle`; for `patience` instead, if nothing moves at all.
/// Returns the stage's activity, and whether it did go quiet.
pub(super) async fn wait(
    stage: &dyn AttemptScope,
    settle: Duration,
    patience: Duration,
) -> Result<(u64, bool), SystemError> {
    let mut activity = stage.activity().await?;
    let give_up = Instant::now() + patience + settle * MAX_SETTLE_TIMES;
    let mut quiet_at = Instant::now() + patience;
    while Instant::now() < quiet_at {
        if quiet_at > give_up {
            return Ok((activity, false));
        }
        until(quiet_at.min(Instant::now() + settle / LOOKS_PER_SETTLE_TIME)).await;
        let now = stage.activity().await?;
        if std::mem::replace(&mut activity, now) != now {
            quiet_at = Instant::now() + settle;
        }
    }
    Ok((activity, true))
}

/// A timer for a moment that has passed would still cost a tick.
pub(super) async fn until(moment: Instant) {
    if Instant::now() < moment {
        tokio::time::sleep_until(moment).await;
    }
}
