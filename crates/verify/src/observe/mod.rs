//! Three views of what a call did. Each sees something that the others miss.

pub mod files;
pub mod readings;
pub mod trace;

use std::borrow::Cow;
use std::sync::LazyLock;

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

/// Contents are compared, and times are not.
fn without_times(text: &str) -> Cow<'_, str> {
    static TIME: LazyLock<Regex> = LazyLock::new(|| {
        let clock = r"[0-9]{1,2}:[0-9]{2}(:[0-9]{2}(\.[0-9]+)?)?";
        let epoch = r"(?-u:\b)[12][0-9]{9}([0-9]{3}){0,3}(\.[0-9]+)?(?-u:\b)";
        Regex::new(&format!(
            "([0-9]{{4}}-[0-9]{{2}}-[0-9]{{2}}[T ])?{clock}|{epoch}"
        ))
        .unwrap()
    });
    TIME.replace_all(text, "<time>")
}
