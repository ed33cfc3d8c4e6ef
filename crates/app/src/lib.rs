//! One function for each thing that a user does. The command line and the interface both call these.

pub mod agents;
pub mod allow;
pub mod bait;
pub mod baseline;
pub mod boundary;
pub mod browser;
pub mod ci;
mod clean;
pub mod demo;
pub mod doctor;
pub mod example;
pub mod generated;
pub mod history;
pub mod init;
pub mod mcp_login;
pub mod merge;
pub mod operations;
pub mod overview;
pub mod packs;
pub mod review;
pub mod run;
pub mod settings;
mod survey;
pub mod teach;
pub mod tickets;
pub mod worst_case;

pub use clean::{CleanOptions, clean};
