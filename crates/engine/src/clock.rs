//! Wall-clock time, in the forms that records use. Waits use tokio's clock instead.

use std::time::{SystemTime, UNIX_EPOCH};

use rigorrun_io::random;

/// Seconds since the Unix epoch.
pub fn unix_time() -> i64 {
    let elapsed = SystemTime::now().duration_since(UNIX_EPOCH);
    elapsed.unwrap_or_default().as_secs() as i64
}

/// The current time in RFC 3339, to the second.
pub fn timestamp() -> String {
    humantime::format_rfc3339_seconds(SystemTime::now()).to_string()
}

/// A unique id that sorts by time and is safe as a file name.
pub fn new_run_id() -> String {
    let time = timestamp().replace(['-', ':', 'Z'], "").replace('T', "-");
    format!("{time}-{}", random::hex(3))
}
