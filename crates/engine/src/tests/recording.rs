//! What the recorder does with an attempt that is too large to read back.

use rigorrun_io::limited::MAX_JSON_VALUES;
use serde_json::Value;

use super::*;
use crate::records::{self, Recorder};

#[tokio::test(start_paused = true)]
async fn an_attempt_past_the_limits_is_recorded_without_its_values() {
    let ran = Scenario::new(&["cancel"]).run(|ticket| {
        ticket.cancel(&ticket.mine);
        Reply::now()
    });
    let ran = ran.await;
    let mut attempt = ran.attempt("cancel").clone();
    let many = Value::from(vec![Value::Null; MAX_JSON_VALUES]);
    let call = serde_json::json!({ "tool": "cancel", "args": { "many": many }, "outcome": "ok" });
    attempt.calls.push(serde_json::from_value(call).unwrap());
    let (file, mut recorder) = (tempfile::NamedTempFile::new().unwrap(), Recorder::default());
    recorder.add_copy(file.path()).unwrap();
    let mut run = recorder.begin(ran.run.start.clone()).unwrap();
    recorder.add(&mut run, attempt).unwrap();

    let runs = records::read(file.path()).unwrap();
    let recorded = runs[0].attempt("cancel", 1).unwrap();
    assert_eq!(recorded.judgement.verdict, Verdict::Pass);
    assert!(
        recorded
            .notes
            .last()
            .unwrap()
            .contains("too large to record")
    );
}
