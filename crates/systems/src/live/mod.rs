//! A live system: one or more sources whose state persists from one attempt to the next.
//!
//! `tracker` coordinates the parts. It reads `sources`, has `attribution` decide which attempt each
//! changed row belongs to, and records the change in `attempts`. `bait` journals the rows that
//! `arrange` makes, so that `removal` can delete them, even after a crash.

mod arrange;
mod attempt_changes;
mod attempt_strays;
mod attempts;
mod attribution;
mod bait;
mod bait_list;
mod between;
mod cloning;
mod config;
mod context;
mod digest;
mod factory;
mod ingest;
mod journal;
mod layout;
mod leftovers;
mod links;

mod pick_any;
mod program;
mod provenance;
mod real_rows;
mod references;
mod removal;
mod reset;
mod scope;
mod sources;
mod sweeps;
mod system;
mod tags;
mod tracker;
mod windows;

pub use cloning::TriedRecord;
pub use config::{Connection, Kind, Reset, Settings};
pub use layout::schema_of;
pub use removal::{CleanOptions, Cleaned};
pub use system::Live;
pub use tags::BAIT_TAG;
