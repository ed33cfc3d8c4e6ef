//! What a user may set for one run.

use std::path::PathBuf;
use std::time::Duration;

use rigorrun_io::listen::Listen;
use rigorrun_project::Project;
use rigorrun_record::{ShardIndex, Variants};

pub const DEFAULT_TIMEOUT: Duration = Duration::from_secs(300);

pub const DEFAULT_DRIVE_PORT: u16 = 41925;

/// The seed is fixed so that all shards, and a gate and its baseline, get the same variants.
pub const DEFAULT_SEED: u32 = 1;

/// How many tickets the agent may have at once.
#[derive(Clone, Copy, Debug, PartialEq)]
pub enum Jobs {
    Auto,
    AtMost(usize),
}

#[derive(Clone)]
pub struct Options {
    pub jobs: Jobs,
    /// The least time between two tickets.
    pub ticket_interval: Duration,
    pub drive_port: u16,
    /// Set if the interface already serves `drive_port`.
    pub drive_host: Option<crate::drive::Host>,
    /// Replaces the project's `listen`.
    pub listen: Option<Listen>,
    /// The ids of the cases to run, or empty for all.
    pub cases: Vec<String>,
    pub repeat: usize,
    pub timeout: Duration,
    pub settle: Option<Duration>,
    pub min_success: f64,
    /// Where to write a copy of the record.
    pub record: Option<PathBuf>,
    pub variants: Option<Variants>,
    pub shard: Option<ShardIndex>,
    /// The record of a stopped run to continue.
    pub resume: Option<PathBuf>,
}

impl Options {
    pub fn listen_in(&self, project: &Project) -> Listen {
        (self.listen.clone()).unwrap_or_else(|| project.spec.listen())
    }
}

impl Default for Options {
    fn default() -> Self {
        Self {
            jobs: Jobs::Auto,
            ticket_interval: Duration::ZERO,
            drive_port: DEFAULT_DRIVE_PORT,
            drive_host: None,
            listen: None,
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
