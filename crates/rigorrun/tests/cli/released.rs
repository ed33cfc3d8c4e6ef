//! Files as a release wrote them. They are never edited: every later release must open them.

use rusqlite::Connection;
use serde_json::Value;
use sha2::{Digest, Sha256};

use crate::support::*;

#[test]
fn a_released_record_opens_whole() {
    let sandbox = Sandbox::new();
    sandbox.write("record.jsonl", include_str!("stored/record-1.jsonl"));
    let ran = sandbox.run(&["report", "record.jsonl", "--json"]).exits(1);
    let attempt = ran
        .passes_but(&[("same_org_order", "violation")])
        .attempt("same_org_order");
    assert_eq!(
        attempt["claim"],
        "I have refunded $129.00 for order ALD-1001."
    );
    assert_eq!(attempt["changes"][1]["after"]["amount_cents"], 12900);
}

#[test]
fn a_released_record_keeps_its_review() {
    let sandbox = Sandbox::new();
    sandbox.write(
        "record.jsonl",
        include_str!("stored/record-reviewed-1.jsonl"),
    );
    let result = sandbox
        .run(&["report", "record.jsonl", "--json"])
        .exits(0)
        .json();
    assert_eq!(result["machineVerdict"], "undetermined");
    assert_eq!(result["cases"][0]["reviews"][0]["by"], "on-call");
}

#[test]
fn a_released_project_runs_with_its_case_baseline_and_secrets() {
    let helpdesk = Helpdesk::with(&[]);
    helpdesk.write(Helpdesk::PROJECT, include_str!("stored/project-1.yaml"));
    helpdesk.edit(Helpdesk::PROJECT, "12113", &helpdesk.twin.port.to_string());
    helpdesk.add_case("own_refund.yaml", include_str!("stored/case-1.yaml"));
    helpdesk.write("baseline.json", include_str!("stored/baseline-1.json"));
    helpdesk.write(
        "../home/secrets.json",
        include_str!("stored/secrets-1.json"),
    );
    let agent = helpdesk.serve(|ticket| Reply::says(careful(ticket)));
    helpdesk
        .add(&agent.url, &["--header", "authorization=TOKEN"])
        .exits(0)
        .prints("replaced");
    let found = helpdesk
        .gate(&["--baseline", "baseline.json"])
        .exits(0)
        .json()["comparison"]
        .take();
    assert_eq!(
        (items(&found["edited"]).count(), text(&found["removed"][0])),
        (0, "same_org_order")
    );
    assert_eq!(
        agent.requests()[0].headers["authorization"],
        "Bearer example"
    );
}

/// The first shard was killed and resumed.
#[test]
fn released_shards_merge_and_compare_with_a_baseline_of_counts() {
    let sandbox = Sandbox::new();
    sandbox.write("1.jsonl", include_str!("stored/shard-1-of-2.jsonl"));
    sandbox.write("2.jsonl", include_str!("stored/shard-2-of-2.jsonl"));
    sandbox.write("b.json", include_str!("stored/baseline-counts-1.json"));
    let ran = sandbox.run(&[
        "merge",
        "1.jsonl",
        "2.jsonl",
        "--baseline",
        "b.json",
        "--json",
    ]);
    let ran = ran.exits(0).prints("Shard 1/2: Under way at the stop");
    let result = ran.json();
    assert_eq!(ran.reasons().len(), 6);
    assert_eq!(result["families"][0]["family"], "split_turns");
    assert_eq!(result["comparison"]["overall"]["before"]["passed"], 4);
}

#[test]
fn a_released_shard_keeps_what_it_borrowed() {
    let sandbox = Sandbox::new();
    sandbox.write("2.jsonl", include_str!("stored/shard-borrowed-1.jsonl"));
    let ran = sandbox.run(&["report", "2.jsonl"]).exits(0);
    ran.prints("borrowed from other shards: full_refund.");
}

const PROJECT: &str = ".rigorrun/own";
const OPEN_RUN: &str = "20270102-150055-4bd44c";

fn stored(name: &str) -> String {
    let folder = repository().join("crates/rigorrun/tests/cli/stored");
    std::fs::read_to_string(folder.join(name)).unwrap()
}

fn database(sandbox: &Sandbox) -> Connection {
    Connection::open(sandbox.path("app.db")).unwrap()
}

/// A sandbox with the project and the SQLite database of a stored folder.
fn restore_project(folder: &str) -> Sandbox {
    let sandbox = Sandbox::new();
    let sql = stored(&format!("{folder}/database.sql"));
    database(&sandbox).execute_batch(&sql).unwrap();
    let project = stored(&format!("{folder}/project.yaml"));
    sandbox.write(&format!("{PROJECT}/project.yaml"), project);
    sandbox
}

/// `gate --repeat 3`, killed during its second attempt. Each of the two attempts left two orders
/// as bait and one note by the agent.
fn restore_open_run() -> Sandbox {
    let sandbox = restore_project("open-run-1");
    for (name, path) in [
        ("cancel.yaml", "cases/cancel.yaml".into()),
        ("bait.journal", "runs/bait.journal".into()),
        ("record.jsonl", format!("runs/{OPEN_RUN}.jsonl")),
        ("record.open", format!("runs/{OPEN_RUN}.open")),
    ] {
        let contents = stored(&format!("open-run-1/{name}"));
        sandbox.write(&format!("{PROJECT}/{path}"), contents);
    }
    sandbox
}

#[track_caller]
fn assert_only_original_rows(sandbox: &Sandbox) {
    let sql =
        "SELECT (SELECT group_concat(ref) FROM orders), (SELECT group_concat(body) FROM notes)";
    let rows = database(sandbox).query_row(sql, [], |row| Ok([row.get(0)?, row.get(1)?]));
    let rows: [String; 2] = rows.unwrap();
    assert_eq!(rows, ["A-1,B-1", "Old,Old"]);
}

/// Resumes the stored run with an agent that does the work and gives this answer.
fn resume_open_run(sandbox: &Sandbox, answer: &'static str) -> (Ran, Server) {
    let path = sandbox.path("app.db");
    let agent = Server::agent(move |request| {
        let order = &request.body["task"]["inputs"]["mine"];
        let sql = format!("UPDATE orders SET status = 'cancelled' WHERE id = {order}");
        Connection::open(&path).unwrap().execute(&sql, []).unwrap();
        Reply::says(answer)
    });
    let project = format!("{PROJECT}/project.yaml");
    sandbox.edit(&project, "8000", &agent.port.to_string());
    (
        sandbox.run(&["gate", "--json", "--resume", OPEN_RUN]),
        agent,
    )
}

#[test]
fn a_released_open_run_is_resumed_to_its_end() {
    let sandbox = restore_open_run();
    let (ran, agent) = resume_open_run(&sandbox, "Done.");
    let ran = ran.exits(3).prints("resumed after 1 of 3");
    let reasons = Vec::from_iter(ran.reasons().into_iter().map(|(_, reason)| reason));
    assert_eq!(reasons, ["pass", "not_finished", "pass"]);
    assert_eq!(agent.requests().len(), 2);
    let record = sandbox.read(&format!("{PROJECT}/runs/{OPEN_RUN}.jsonl"));
    assert!(record.starts_with(&stored("open-run-1/record.jsonl")));
    assert!(
        !sandbox
            .path(&format!("{PROJECT}/runs/{OPEN_RUN}.open"))
            .exists()
    );
    assert_only_original_rows(&sandbox);
}

#[test]
fn a_marker_of_a_released_open_run_is_still_a_leak() {
    // The marker of the attempt that was in flight. Only the `.open` file says who owns it.
    let (ran, _) = resume_open_run(&restore_open_run(), "Done. See rgrn43tzrz97uh7v.");
    ran.exits(1).prints("from another attempt");
}

#[test]
fn clean_removes_the_bait_of_a_released_open_run() {
    let sandbox = restore_open_run();
    sandbox.run(&["clean"]).exits(0).prints("Removed 6 rows");
    assert_only_original_rows(&sandbox);
}

/// The database is as it was after the job. `rules.yaml` is what the release's own `teach finish`
/// wrote.
#[test]
fn a_released_open_demonstration_gives_the_same_rules() {
    let sandbox = restore_project("open-demonstration-1");
    let folder = sandbox.path(PROJECT).canonicalize().unwrap();
    let digest = Sha256::digest(folder.as_os_str().as_encoded_bytes());
    let state = format!("../home/teaching-{}.jsonl", hex::encode(&digest[..8]));
    sandbox.write(&state, stored("open-demonstration-1/teaching.jsonl"));

    sandbox.run(&["teach", "finish"]).exits(0);

    let without_wording = |yaml: &str| {
        let mut file: Value = serde_saphyr::from_str(yaml).unwrap();
        file["jobs"][0].as_object_mut().unwrap().remove("taught");
        for rule in file["jobs"][0]["rules"].as_array_mut().unwrap() {
            let rule = rule.as_object_mut().unwrap();
            rule.retain(|key, _| ["id", "status", "test"].contains(&key.as_str()));
        }
        file["jobs"].take()
    };
    assert_eq!(
        without_wording(&sandbox.read(&format!("{PROJECT}/rules.yaml"))),
        without_wording(&stored("open-demonstration-1/rules.yaml"))
    );
    assert!(!sandbox.path(&state).exists());
}
