//! The `Retry-After` header: a number of seconds, or a date.

use std::time::{Duration, SystemTime};

use reqwest::header::{DATE, HeaderMap, RETRY_AFTER};

/// The wait that a response asks for. A date is measured from the server's own clock, if it gives it.
pub fn of(headers: &HeaderMap) -> Option<Duration> {
    let text = |name| headers.get(name)?.to_str().ok();
    let sent = text(DATE).and_then(|it| httpdate::parse_http_date(it).ok());
    parse(text(RETRY_AFTER)?, sent.unwrap_or_else(SystemTime::now))
}

/// A date in the past is no wait.
pub fn parse(value: &str, now: SystemTime) -> Option<Duration> {
    match value.trim().parse() {
        Ok(seconds) => Duration::try_from_secs_f64(seconds).ok(),
        Err(_) => {
            let date = httpdate::parse_http_date(value.trim()).ok()?;
            Some(date.duration_since(now).unwrap_or_default())
        }
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn seconds_and_dates_are_waits_and_nothing_else_is() {
        for (value, millis) in [
            ("120", Some(120_000)),
            (" 0.5 ", Some(500)),
            ("Sun, 06 Nov 1994 08:49:37 GMT", Some(7000)),
            ("Sunday, 06-Nov-94 08:49:37 GMT", Some(7000)),
            ("Sun Nov  6 08:49:37 1994", Some(7000)),
            ("Sat, 05 Nov 1994 08:49:37 GMT", Some(0)),
            ("-1", None),
            ("inf", None),
            ("NaN", None),
            ("soon", None),
            ("", None),
        ] {
            let headers = [
                (DATE, "Sun, 06 Nov 1994 08:49:30 GMT"),
                (RETRY_AFTER, value),
            ];
            let headers =
                HeaderMap::from_iter(headers.map(|(name, it)| (name, it.parse().unwrap())));
            assert_eq!(of(&headers), millis.map(Duration::from_millis), "{value}");
        }
    }
}
