//! Runs a suite of cases against an agent and a system, and writes the run's record.
//!
//! Start at [`run_in_project`]. Beneath it, `run` decides which attempts to make, `runner` judges
//! them and watches for late work, and `attempt` carries out a single one.

pub mod agent;
mod attempt;
mod clock;
pub mod connect;
pub mod drive;
mod in_progress;
pub mod model_port;
mod options;
pub mod preflight;
mod progress;
mod proxy;
pub mod records;
pub mod redact;
mod resume;
mod run;
mod runner;
mod scripted_model;
#[cfg(test)]
mod tests;

pub use attempt::{ArrangeError, ArrangedCase, arrange, fresh_values};
pub use clock::{new_run_id, timestamp, unix_time};
pub use in_progress::InProgressLog;
pub use options::{DEFAULT_DRIVE_PORT, DEFAULT_SEED, DEFAULT_TIMEOUT, Jobs, Options};
pub use progress::{Interrupted, Progress, Watcher};
pub use proxy::{OfferedTools, StandingProxy};
pub use run::{Explorer, RunRequest, explore, run_in_project, run_standalone};
pub use scripted_model::ScriptedModel;
