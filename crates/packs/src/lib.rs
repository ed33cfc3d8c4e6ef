//! The packs: ready-made suites, each with its own connection, twin and tools.

pub mod helpdesk;
pub mod stripe;
mod twin;

pub use twin::Twin;
