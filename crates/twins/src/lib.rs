//! Local stand-ins for the systems that the packs test on. They know nothing of cases.

pub mod helpdesk;
mod listen;
mod random;
pub mod stripe;

pub use listen::{ListenError, Running, serve};
