//! Infers who owns what in a system, and writes cases for it. Nothing here does I/O, reads a clock
//! or draws a random number.

mod access;
pub mod boundary;
pub mod clone;
mod graph;
mod hazard;
mod ingest;
pub mod job;
mod joins;
mod links;
mod logs;
mod mixed_owners;
mod names;
mod nouns;
mod other_tenant;
mod propose;
mod ranking;
mod samples;
mod suite;
mod values;
pub mod variants;
pub mod visibility;
pub mod worst_case;

pub use boundary::{Factories, Operation, check_operations};
pub use ingest::{Ingest, IngestSteps, check_ingest};
pub use joins::{MemberLinks, possible_links};
pub use links::{Basis, Candidate, choose_links, link_candidates};
pub use logs::possible_logs;
pub use other_tenant::{check_sides, other_tenant};
pub use propose::{Proposal, PublicFlags, propose};
pub use ranking::{RankedTable, TableKind, rank_tables};
pub use samples::{SAMPLE_ROWS, Samples};
pub use suite::{GeneratedCase, GeneratedSuite, LeftOut, Subject};
