//! The run record, with one JSON line per event, and the summaries and comparisons made from it.
//! Every output is rendered from a record.

mod attempt;
mod baseline;
mod calibration;
mod cell_state;
mod comparison;
mod counts;
mod coverage;
mod fingerprint;
mod limits;
mod line;
mod masking;
mod picture;
mod review;
mod run;
mod score;
mod start;
mod statistics;
mod summary;
mod table_results;

pub use attempt::{
    Attempt, Exchange, Independence, Isolation, Labels, Opinion, OtherExchange, Strength, Tokens,
    Try,
};
pub use baseline::Baseline;
pub use calibration::{Calibration, Moved};
pub use cell_state::CellState;
pub use comparison::{CellResult, Comparison, Difference, Sides};
pub use counts::Counts;
pub use coverage::{Coverage, Untested};
pub use fingerprint::{Remote, RunFingerprint, Shard, ShardIndex, Variants};
pub use limits::NotRead;
pub use line::{End, FORMAT, Line, Resume};
pub use masking::{MASK, SafeWords};
pub use picture::{Answer, Picture, RunName, TableRow, TableState};
pub use review::{MAX_NOTE_CHARS, Objection, Review};
pub use run::{MAX_REPEATS, Origin, Run, TryCounts};
pub use score::{Outcome, Score};
pub use start::{Commit, PlannedCase, Start, Variant};
pub use summary::{CaseResult, Cell, Family, Summary, Tally};
pub use table_results::{TableCell, TableResults};
