//! `demo`: a real model's run on the helpdesk twin, as `scripts/record-demo` recorded it.

use anyhow::Result;
use rigorrun_engine::records;
use rigorrun_record::Run;

pub const RECORD: &[u8] = include_bytes!("../demo/record.jsonl");

pub fn runs() -> Result<Vec<Run>> {
    let mut runs = records::read_bytes("the demo", RECORD)?;
    // The user does not have that model, so offer no command to repeat the run.
    runs.iter_mut().for_each(|run| run.start.command.clear());
    Ok(runs)
}
