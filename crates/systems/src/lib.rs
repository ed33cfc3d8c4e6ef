//! Reaches a system, arranges rows in it and reads it. Nothing here decides a case.

pub mod api;
pub mod browser;
pub mod deletion;
mod error;
mod held;
pub mod live;
pub mod mail;
pub mod postgres;
pub mod selection;
pub mod source;
mod sql;
pub mod sqlite;
mod subset;
mod system;
pub mod tools;
pub mod upstream;

pub use error::SystemError;
pub use system::{Arranged, AttemptScope, LateActivity, System, only_match};
