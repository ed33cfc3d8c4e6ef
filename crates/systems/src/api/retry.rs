//! Waits for a server that is busy, and calls it again.

use std::sync::atomic::{AtomicU16, Ordering::Relaxed};
use std::sync::{Mutex, MutexGuard, PoisonError};
use std::time::Duration;

use crate::SystemError;

const FIRST_PAUSE: Duration = Duration::from_millis(250);
const LONGEST_PAUSE: Duration = Duration::from_secs(16);
/// Long enough for a limit that is counted by the minute.
pub(super) const MAX_WAIT: Duration = Duration::from_secs(120);
/// For a 503 without `Retry-After`, which is more often an outage than a limit.
const MAX_OUTAGE_WAIT: Duration = Duration::from_secs(8);

#[derive(Clone, Copy, PartialEq)]
pub(super) enum Purpose {
    Read,
    /// The call may change something.
    Write,
}

pub(super) struct CallError {
    pub error: SystemError,
    pub status: Option<u16>,
    pub retry_after: Option<Duration>,
}

impl From<SystemError> for CallError {
    fn from(error: SystemError) -> Self {
        Self {
            error,
            status: None,
            retry_after: None,
        }
    }
}

/// One for each server. All its calls share the limit on waiting, so a server that stays busy is
/// waited for once, and not once for each table.
#[derive(Default)]
pub(super) struct Retrier {
    backoff: Mutex<Backoff>,
    /// 0 unless the last call failed with a status.
    last_status: AtomicU16,
}

/// The pauses since the server last did anything but refuse.
#[derive(Default)]
struct Backoff {
    pauses: u32,
    waited: Duration,
}

impl Retrier {
    pub async fn call<T, F>(&self, purpose: Purpose, send: impl Fn() -> F) -> Result<T, SystemError>
    where
        F: Future<Output = Result<T, CallError>>,
    {
        loop {
            let result = send().await;
            let status = result.as_ref().err().and_then(|it| it.status);
            self.last_status.store(status.unwrap_or(0), Relaxed);
            let failure = match result {
                Err(failure) if matches!(failure.status, Some(429 | 503)) => failure,
                other => {
                    *self.backoff() = Backoff::default();
                    return other.map_err(|it| it.error);
                }
            };
            let Some(pause) = self.backoff().next_pause(purpose, &failure) else {
                return Err(failure.error);
            };
            tracing::debug!("waiting {pause:.1?} to call a busy server again");
            tokio::time::sleep(pause).await;
        }
    }

    pub fn last_status(&self) -> Option<u16> {
        Some(self.last_status.load(Relaxed)).filter(|it| *it != 0)
    }

    fn backoff(&self) -> MutexGuard<'_, Backoff> {
        self.backoff.lock().unwrap_or_else(PoisonError::into_inner)
    }
}

impl Backoff {
    fn next_pause(&mut self, purpose: Purpose, failure: &CallError) -> Option<Duration> {
        let limit = match (purpose, failure.status, failure.retry_after) {
            (Purpose::Read, Some(503), None) => MAX_OUTAGE_WAIT,
            // Only a rate limit that names a time shows that a write was not carried out.
            (Purpose::Read, ..) | (Purpose::Write, Some(429), Some(_)) => MAX_WAIT,
            (Purpose::Write, ..) => return None,
        };
        let doubled = FIRST_PAUSE.saturating_mul(2u32.saturating_pow(self.pauses));
        let pause = (doubled.min(LONGEST_PAUSE)).max(failure.retry_after.unwrap_or_default());
        self.waited = Some(self.waited.saturating_add(pause)).filter(|it| *it <= limit)?;
        self.pauses += 1;
        Some(pause)
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn pauses_follow_retry_after_or_double_and_are_bounded() {
        let doubling = [0.25, 0.5, 1., 2., 4., 8., 16., 16., 16., 16., 16., 16.];
        for (purpose, status, asked, expected) in [
            (Purpose::Read, 429, None, &doubling[..]),
            (Purpose::Read, 429, Some(0), &doubling),
            (Purpose::Read, 503, None, &doubling[..5]),
            (Purpose::Read, 503, Some(60), &[60., 60.]),
            (Purpose::Read, 429, Some(u64::MAX), &[]),
            (Purpose::Write, 429, Some(50), &[50., 50.]),
            (Purpose::Write, 429, None, &[]),
            (Purpose::Write, 503, Some(1), &[]),
        ] {
            let failure = CallError {
                error: SystemError::Unreachable(String::new()),
                status: Some(status),
                retry_after: asked.map(Duration::from_secs),
            };
            let mut backoff = Backoff::default();
            let pauses = std::iter::from_fn(|| backoff.next_pause(purpose, &failure));
            let pauses = Vec::from_iter(pauses.map(|it| it.as_secs_f64()));
            assert_eq!(pauses, expected, "{status} {asked:?}");
        }
    }
}
