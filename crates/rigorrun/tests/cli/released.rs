//! Files as a release wrote them. They are never edited: every later release must open them.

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
