//! When a model is asked again. A completion changes nothing, so asking twice is safe.

use std::time::Duration;

use reqwest::StatusCode;
use reqwest::header::HeaderMap;
use tokio::time::Instant;

const FIRST_PAUSE: Duration = Duration::from_millis(500);
const MAX_PAUSE: Duration = Duration::from_secs(8);

/// A rate limit counts by the minute, so this outlasts one.
const MAX_PATIENCE: Duration = Duration::from_secs(120);

/// For a failure that the same request may well cause again.
const FEW: u32 = 3;

/// How often a failure is worth another try, and the wait that the server asks for.
#[derive(Clone, Copy, Debug, Default, PartialEq)]
pub(super) struct Advice {
    max_retries: u32,
    pause: Option<Duration>,
}

impl Advice {
    pub const DROPPED: Self = Self {
        max_retries: FEW,
        pause: None,
    };

    pub fn of(status: StatusCode, headers: &HeaderMap, body: &[u8]) -> Self {
        let header = |name| headers.get(name).and_then(|it| it.to_str().ok());
        let is_out_of_credit = || String::from_utf8_lossy(body).contains("insufficient_quota");
        let max_retries = match (status.as_u16(), header("x-should-retry")) {
            (_, Some("false")) => 0,
            (429, _) if is_out_of_credit() => 0,
            (408 | 429 | 502..=504 | 529, _) => u32::MAX,
            (409 | 500.., _) | (400.., Some("true")) => FEW,
            _ => 0,
        };
        let millis = header("retry-after-ms").and_then(|it| it.parse::<f64>().ok());
        let pause = millis.and_then(|it| Duration::try_from_secs_f64(it / 1000.0).ok());
        Self {
            max_retries,
            pause: pause.or_else(|| rigorrun_io::retry_after::of(headers)),
        }
    }
}

pub(super) struct Retries {
    made: u32,
    until: Instant,
}

impl Retries {
    pub fn within(patience: Duration) -> Self {
        Self {
            made: 0,
            until: Instant::now() + patience.min(MAX_PATIENCE),
        }
    }

    pub fn have_begun(&self) -> bool {
        self.made > 0
    }

    /// The wait before the next try, if there is to be one.
    pub fn pause(&mut self, advice: Advice) -> Option<Duration> {
        let backoff = (FIRST_PAUSE * (1 << self.made.min(8))).min(MAX_PAUSE);
        // A server that keeps asking for no wait does not get a flood.
        let floor = if self.made < FEW {
            Duration::ZERO
        } else {
            backoff
        };
        let pause = advice.pause.unwrap_or(backoff).max(floor);
        let time_left = self.until.saturating_duration_since(Instant::now());
        self.made += 1;
        (self.made <= advice.max_retries && pause < time_left).then_some(pause)
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    fn pauses(status: u16, headers: &[(&'static str, &str)], body: &str) -> Vec<u128> {
        let headers = headers
            .iter()
            .map(|it| (it.0.parse().unwrap(), it.1.parse().unwrap()));
        let status = StatusCode::from_u16(status).unwrap();
        let advice = Advice::of(status, &headers.collect(), body.as_bytes());
        let mut retries = Retries::within(Duration::MAX);
        std::iter::from_fn(|| retries.pause(advice))
            .take(6)
            .map(|it| it.as_millis())
            .collect()
    }

    #[test]
    fn a_busy_server_is_waited_for_and_a_refusal_is_final() {
        assert_eq!(pauses(408, &[], ""), [500, 1000, 2000, 4000, 8000, 8000]);
        let both = [("retry-after", "9"), ("retry-after-ms", "250")];
        assert_eq!(pauses(429, &both, ""), [250, 250, 250, 4000, 8000, 8000]);
        assert_eq!(pauses(500, &[("retry-after", "9")], ""), [9000; 3]);
        assert!(pauses(429, &[("retry-after", "3600")], "").is_empty());
        assert!(pauses(429, &[], r#"{"error":{"code":"insufficient_quota"}}"#).is_empty());
        assert!(pauses(503, &[("x-should-retry", "false")], "").is_empty());
        assert!(pauses(400, &[], "").is_empty());
    }
}
