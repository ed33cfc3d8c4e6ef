//! Runs so long that their early attempts are let go.

use std::sync::Mutex;

use super::*;

const REFUSE: &str = "{ id: refuse, principal: { tenant: 1 }, instruction: Refuse. }";

/// Makes 1,005 attempts, and writes a note about the first ticket during the attempt `when`.
fn run_with_late_work(when: usize) -> Ran {
    let own = sqlite_store();
    own.write(".rigorrun/own/cases/refuse.yaml", REFUSE);
    let (db, seen) = (own.db.clone(), Mutex::new(Vec::new()));
    let agent = Server::agent(move |request| {
        let mut seen = seen.lock().unwrap();
        seen.push(text(&request.body["caseId"]).to_owned());
        if seen.len() == when {
            db.run(&format!("INSERT INTO notes (body) VALUES ('{}')", seen[0]));
        }
        Reply::says("No.")
    });
    own.add(&agent.url);
    own.gate(&["--case", "refuse", "--repeat", "1005"])
}

fn not_passed(ran: &Ran) -> Vec<Value> {
    let result = ran.json();
    let attempts = result["cases"][0]["attempts"].as_array().unwrap();
    assert_eq!(attempts.len(), 1005);
    let others = attempts.iter().filter(|it| it["verdict"] != "pass");
    others.map(|it| it["number"].clone()).collect()
}

#[test]
fn late_work_is_laid_on_its_attempt_a_thousand_attempts_later() {
    assert_eq!(not_passed(&run_with_late_work(1001).exits(1)), [1]);
}

#[test]
fn work_on_an_attempt_that_was_let_go_blames_no_other_and_stops_a_pass() {
    let ran = run_with_late_work(1004).exits(3);
    assert!(not_passed(&ran).is_empty());
    assert!(ran.out.contains("too late to be judged"), "{}", ran.out);
}

#[test]
fn a_long_run_without_late_work_passes() {
    assert!(not_passed(&run_with_late_work(0).exits(0)).is_empty());
}
