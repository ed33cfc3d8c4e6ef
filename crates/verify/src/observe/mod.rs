//! Three views of what a call did. Each sees something that the others miss.

pub mod edits;
pub mod files;
pub mod lines;
pub mod readings;
pub mod trace;

use std::borrow::Cow;
use std::sync::LazyLock;
use std::time::UNIX_EPOCH;

use regex::Regex;

/// Housekeeping, which is shown apart from contradictions.
pub fn is_incidental(path: &str) -> bool {
    let endings = [
        ".log",
        ".lock",
        ".lck",
        "/lock",
        "/LOCK",
        "/.git/index",
        "-shm",
    ];
    let folders = ["logs", ".cache", "__pycache__"];
    // A package may itself be named `logs`.
    let within = path.rsplit("/node_modules/").next().unwrap_or(path);
    endings.iter().any(|ending| path.ends_with(ending))
        || within
            .split('/')
            .skip(1)
            .any(|part| folders.contains(&part))
}

/// A lock or a cache comes and goes, but a log that is removed is lost.
pub fn is_a_log(path: &str) -> bool {
    path.ends_with(".log")
        || (path.contains("/logs/") && is_incidental(path) && !path.ends_with(".lock"))
}

pub fn is_in_temporary_folder(path: &str) -> bool {
    path.starts_with("/tmp/") || path.starts_with("/dev/shm/")
}

/// What stays the same in a random name: its folder, and the length of its extension or else its own.
pub fn name_shape(path: &str) -> Option<(String, usize)> {
    let (folder, name) = path.rsplit_once('/')?;
    let length = name.rsplit_once('.').map_or(name.len(), |it| it.1.len());
    Some((folder.to_owned(), length))
}

static TIME: LazyLock<Regex> = LazyLock::new(|| {
    let clock = r"[0-9]{1,2}:[0-9]{2}(:[0-9]{2}(\.[0-9]+)?)?";
    let compact =
        r"(?<day>20[0-9]{2}[01][0-9][0-3][0-9])[T_-]?[0-2][0-9][0-5][0-9][0-5][0-9]([._]?[0-9]+)?";
    let epoch = r"(?-u:\b)(?<epoch>[12][0-9]{9})([0-9]{3}){0,3}(\.[0-9]+)?(?-u:\b)";
    let date = "(?<date>[0-9]{4}-[0-9]{2}-[0-9]{2})";
    Regex::new(&format!("({date}[T ])?{clock}|{compact}|{epoch}")).unwrap()
});

/// Replaces timestamps, so that they are ignored in comparisons.
fn without_times(text: &str) -> Cow<'_, str> {
    TIME.replace_all(text, "<time>")
}

/// Whether the clock, between two calls, can explain how the times in two texts differ. A date
/// that jumps a day cannot, nor can a counter that looks like a time long past.
fn only_time_passed(old: &str, new: &str) -> bool {
    const DAY: u64 = 24 * 60 * 60;
    let now = UNIX_EPOCH.elapsed().unwrap_or_default().as_secs();
    let mut pairs = TIME.captures_iter(old).zip(TIME.captures_iter(new));
    pairs.all(|(old, new)| {
        let parts = |name| [&old, &new].map(|it| it.name(name).map(|part| part.as_str()));
        let is_same_day = ["date", "day"].map(parts).iter().all(|[a, b]| a == b);
        let ticked = match parts("epoch").map(|it| it?.parse::<u64>().ok()) {
            [Some(a), Some(b)] => a + DAY > now && a.abs_diff(b) < DAY / 24,
            _ => is_same_day,
        };
        ticked || old[0] == new[0]
    })
}
