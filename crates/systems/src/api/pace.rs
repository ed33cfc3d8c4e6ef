//! Spaces our own calls, so that a rate-limited API has room left for the agent's.

use std::sync::{Arc, Mutex, MutexGuard, PoisonError};
use std::time::{Duration, SystemTime, UNIX_EPOCH};

use async_trait::async_trait;
use reqwest::header::HeaderMap;
use rigorrun_io::redact::KnownSecrets;
use rigorrun_judge::value::Row;
use serde_json::Value;
use tokio::time::Instant;
use url::Url;

use super::caller::{Answer, Caller, Operation};
use super::retry::{MAX_WAIT, Purpose};
use crate::SystemError;
use crate::tools::Access;
use crate::upstream::Upstream;

/// The share of an announced limit that is left to the agent.
const RESERVE: f64 = 0.2;
/// The calls that are left to it where the limit's size is not announced.
const MIN_RESERVE: f64 = 2.0;
/// A greater `reset` is a Unix time, and not a wait.
const MIN_UNIX_TIME: f64 = 1e9;

/// When the next call may be made. A connection's tenants share one, since a limit may be by address.
pub(super) struct Pace {
    interval: Duration,
    next: Mutex<Instant>,
}

impl Pace {
    pub fn new(interval: Duration) -> Arc<Self> {
        let next = Mutex::new(Instant::now());
        Arc::new(Self { interval, next })
    }

    async fn wait(&self) {
        let turn = {
            let mut next = self.next();
            let turn = Instant::now().max(*next);
            *next = turn + self.interval;
            turn
        };
        if turn > Instant::now() {
            tokio::time::sleep_until(turn).await;
        }
    }

    fn observe(&self, answer: &Answer) {
        let now = SystemTime::now().duration_since(UNIX_EPOCH);
        if let Some(pause) = pause_for_quota(&answer.headers, now.unwrap_or_default()) {
            tracing::debug!("leaving the rest of the rate limit to the agent, for {pause:.1?}");
            let mut next = self.next();
            *next = (Instant::now() + pause).max(*next);
        }
    }

    fn next(&self) -> MutexGuard<'_, Instant> {
        self.next.lock().unwrap_or_else(PoisonError::into_inner)
    }
}

/// The time until a nearly spent limit starts again, unless that is too long to wait.
fn pause_for_quota(headers: &HeaderMap, unix_time: Duration) -> Option<Duration> {
    let number = |ending: &str| {
        let mut named = headers.iter().filter(|(name, _)| {
            let name = name.as_str().replace('-', "");
            name.strip_suffix(ending)
                .is_some_and(|it| it.ends_with("ratelimit"))
        });
        let text = named.next()?.1.to_str().ok()?;
        text.split([',', ';']).next()?.trim().parse::<f64>().ok()
    };
    let reserve = number("limit").map_or(MIN_RESERVE, |limit| (limit * RESERVE).floor());
    number("remaining").filter(|remaining| *remaining <= reserve)?;
    let seconds = match number("reset")? {
        millis if millis >= MIN_UNIX_TIME * 1e3 => millis / 1e3 - unix_time.as_secs_f64(),
        time if time >= MIN_UNIX_TIME => time - unix_time.as_secs_f64(),
        wait => wait,
    };
    (Duration::try_from_secs_f64(seconds).ok()).filter(|pause| *pause <= MAX_WAIT)
}

/// A caller whose own calls keep to a pace. An agent's are passed on at once.
pub(super) struct Paced {
    pub caller: Box<dyn Caller>,
    pub pace: Arc<Pace>,
}

#[async_trait]
impl Caller for Paced {
    fn name(&self) -> String {
        self.caller.name()
    }

    fn operations(&self) -> &[Operation] {
        self.caller.operations()
    }

    fn secrets(&self) -> &KnownSecrets {
        self.caller.secrets()
    }

    fn last_status(&self) -> Option<u16> {
        self.caller.last_status()
    }

    async fn call(
        &self,
        name: &str,
        args: &Row,
        page: Option<&Url>,
        purpose: Purpose,
    ) -> Result<Answer, SystemError> {
        self.pace.wait().await;
        let answer = self.caller.call(name, args, page, purpose).await?;
        self.pace.observe(&answer);
        Ok(answer)
    }

    async fn look_up(&self, name: &str, args: &Row) -> Result<Option<Answer>, SystemError> {
        self.pace.wait().await;
        let answer = self.caller.look_up(name, args).await?;
        Ok(answer.inspect(|it| self.pace.observe(it)))
    }

    async fn relay(
        &self,
        name: &str,
        args: &Row,
        credentials: &HeaderMap,
    ) -> Result<Value, SystemError> {
        self.caller.relay(name, args, credentials).await
    }

    async fn upstream(&self, access: &Access) -> Result<Option<Arc<dyn Upstream>>, SystemError> {
        self.caller.upstream(access).await
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn the_last_fifth_of_a_limit_is_waited_out() {
        let now = Duration::from_secs(1_800_000_000);
        for (prefix, limit, remaining, reset, seconds) in [
            ("x-ratelimit", "60", "13", "30", None),
            ("x-ratelimit", "60", "12", "30", Some(30)),
            ("ratelimit", "60, 60;w=60", "0", "1800000007", Some(7)),
            ("x-sentry-rate-limit", "40", "8", "1800000002000", Some(2)),
            ("x-rate-limit", "", "3", "5", None),
            ("x-rate-limit", "", "2", "5", Some(5)),
            ("x-ratelimit", "5000", "10", "3000", None),
            ("x-ratelimit", "60", "0", "1799999990", None),
            ("x-ratelimit", "60", "0", "NaN", None),
        ] {
            let named = [("limit", limit), ("remaining", remaining), ("reset", reset)];
            let headers = HeaderMap::from_iter(named.map(|(name, value)| {
                let name = reqwest::header::HeaderName::try_from(format!("{prefix}-{name}"));
                (name.unwrap(), value.parse().unwrap())
            }));
            let pause = pause_for_quota(&headers, now);
            assert_eq!(pause, seconds.map(Duration::from_secs), "{headers:?}");
        }
    }
}
