//! Local stand-ins for the systems that the packs test on. They know nothing of cases.

mod control;
pub mod helpdesk;
mod random;
pub mod stripe;
