//! What a user may set for one run.

use std::path::PathBuf;
use std::time::Duration;

use rigorrun_record::{Part, Variants};

pub const DEFAULT_TIMEOUT: Duration = Duration::from_secs(300);

pub const DEFAULT_DRIVE_PORT: u16 = 41925;

/// Fixed, so that shards agree and a gate is compared with a baseline of the same tickets.
pub const DEFAULT_SEED: u32 = 1;

#[derive(Clone)]
pub struct Options {
    pub jobs: Option<usize>,
    pub drive_port: u16,
    /// What already serves that port, if anything of ours does.
    pub drive_host: Option<crate::drive::Host>,
    /// Empty for all.
    pub cases: Vec<String>,
    pub repeat: usize,
    pub timeout: Duration,
    pub settle: Option<Duration>,
    pub min_success: f64,
    pub record: Option<PathBuf>,
    pub variants: Option<Variants>,
    pub shard: Option<Part>,
    /// The record of a run to go on with; see `resume::find`.
    pub resume: Option<PathBuf>,
}

impl Default for Options {
    fn default() -> Self {
        Self {
            jobs: None,
            drive_port: DEFAULT_DRIVE_PORT,
            drive_host: None,
            cases: Vec::new(),
            repeat: 1,
            timeout: DEFAULT_TIMEOUT,
            settle: None,
            min_success: 1.0,
            record: None,
            variants: None,
            shard: None,
            resume: None,
        }
    }
}
