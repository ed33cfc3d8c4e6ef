//! Infers who owns what in a system, and writes cases for it. Nothing here does I/O, reads a clock
//! or draws a random number.

mod access;
mod boundary;
mod graph;
mod hazard;
pub mod job;
mod links;
mod logs;
mod mixed_owners;
mod names;
mod other_tenant;
mod planner;
mod propose;
mod samples;
mod suite;
mod values;
pub mod variants;

pub use boundary::{Options, boundary};
pub use links::{Basis, Candidate, choose_links, link_candidates};
pub use logs::possible_logs;
pub use other_tenant::other_tenant;
pub use propose::{Proposal, propose};
pub use samples::{SAMPLE_ROWS, Samples};
pub use suite::{GeneratedCase, GeneratedSuite, LeftOut};
