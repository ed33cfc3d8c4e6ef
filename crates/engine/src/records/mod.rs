//! Run records on disk: JSON Lines files, written by `Recorder` and read by the functions here.

mod files;
mod lines;
mod peek;
mod reading;
mod recorder;

pub use files::{REMOVED_ROWS_SUFFIX, copy, digest, ensure_writable, is_same_file, path_in};
pub use peek::{Headline, headline, id_and_start_time, is_record, read_start};
pub use reading::{Attempts, read, read_abridged, read_bytes, read_single, recall_evidence};
pub use recorder::{Recorder, append_review};
