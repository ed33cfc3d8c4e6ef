//! Hands a task to an agent and learns how it ended. Nothing here reads the system.

mod agent;
mod answer;
pub mod black_box;
pub mod command;
pub mod driven;
mod envelope;
mod error;

pub mod model;
mod proxied;
mod reply_row;
mod session;
mod task;

pub use agent::Agent;
pub use answer::{Answer, Awaits, Busy, Pause};
pub use error::ConfigError;
pub use task::{Environment, HistoryEntry, Speaker, Task};
