//! What the user asks `verify` to do.

use std::path::PathBuf;
use std::time::Duration;

pub struct Options {
    /// `npm:NAME@VERSION`, `pypi:NAME==VERSION` or `dir:PATH`.
    pub package: String,
    /// The server's arguments; for a folder, its command.
    pub command: Vec<String>,
    pub args_file: Option<PathBuf>,
    pub cache: PathBuf,
    pub settle: Duration,
    pub timeout: Duration,
    pub min_exercised: Option<usize>,
    pub max_undetermined: Option<usize>,
    pub strict: bool,
}
