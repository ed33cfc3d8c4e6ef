//! What the user asks `verify` to do, and is told meanwhile.

use std::path::PathBuf;
use std::time::Duration;

pub struct Options {
    /// `npm:NAME@VERSION`, `pypi:NAME==VERSION` or `dir:PATH`.
    pub package: String,
    /// The server's arguments; for a folder, its command.
    pub command: Vec<String>,
    /// `NAME=VALUE`, each from `placeholder`.
    pub environment: Vec<String>,
    pub args_file: Option<PathBuf>,
    pub cache: PathBuf,
    pub settle: Duration,
    pub timeout: Duration,
    pub min_exercised: Option<usize>,
    pub max_undetermined: Option<usize>,
    pub strict: bool,
}

pub enum Progress<'a> {
    Notice(&'a str),
    Tried {
        tool: &'a str,
        done: usize,
        all: usize,
    },
}

/// Checks a `NAME=VALUE`. A name alone is refused: nothing is taken from the user's environment.
pub fn placeholder(text: &str) -> Result<String, &'static str> {
    let is_name = |name: &str| {
        name.starts_with(|it: char| !it.is_ascii_digit())
            && name
                .chars()
                .all(|it| it.is_ascii_alphanumeric() || it == '_')
    };
    match text.split_once('=') {
        Some((name, _)) if is_name(name) => Ok(text.into()),
        _ => Err("write NAME=VALUE, as in API_KEY=placeholder"),
    }
}
