//! Runs cases: attempts, conversations, settling, late work, the proxy, resuming and shards.

pub mod agent;
pub mod connect;
pub mod drive;
pub mod execute;
mod fingerprint;
pub mod options;
pub mod plan;
pub mod preflight;
pub mod proxy;
pub mod records;
pub mod redact;
pub mod resume;
pub mod review;
pub mod run;
mod shard;
mod watch;

pub use connect::serve_twin;
pub use watch::{Interrupted, Progress, Watcher};
