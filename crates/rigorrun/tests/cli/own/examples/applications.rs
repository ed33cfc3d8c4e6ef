//! Gitea and pretalx.

use std::sync::{Arc, Mutex};

use super::*;

const MAX_TICKETS: usize = 60;

#[test]
#[ignore = "takes a few minutes"]
fn on_gitea_each_bug_is_named_and_a_careful_agent_passes() {
    check_agents("gitea", "issue", "close");
}

#[test]
#[ignore = "installs pretalx, and takes a few minutes"]
fn on_pretalx_each_bug_is_named_and_a_careful_agent_passes() {
    check_agents("pretalx", "submission_submission", "withdraw");
}

#[test]
fn gitea_shows_and_closes_bait_like_a_real_issue() {
    check_pages("gitea", "issue", "{ is_closed: false }", "id");
}

#[test]
#[ignore = "installs pretalx"]
fn pretalx_shows_and_cancels_bait_like_a_real_proposal() {
    check_pages(
        "pretalx",
        "submission_submission",
        "{ state: accepted }",
        "code",
    );
}

/// `cancel` is the operation on the main `table` that `unchecked-write` leaves open.
fn check_agents(name: &'static str, table: &str, cancel: &str) {
    let example = Example::application(name);
    drop(example.start(None, STATEFUL));
    example.generate(cancel);

    let _careful = example.agent(None, STATEFUL);
    let first = example.gate(&[]).exits(3).json();
    example.follow_advice(&first);
    let whole = example.gate(&[]).exits(0).json();
    assert!(tickets(&first).max(tickets(&whole)) <= MAX_TICKETS);
    assert_held(&whole, &BUGS);
    example.check_one_tenant();
    let _locked = example.agent(None, "--lock --think 50");
    assert_held(&example.gate(&[]).exits(0).json(), &[RACE]);

    for bug in BUGS.into_iter().chain([RACE]) {
        example.check_bug(&whole, bug);
    }
    for (bug, crossed, held) in [
        ("no-filter", &["look_up", "find", cancel][..], &[][..]),
        ("unchecked-write", &[cancel], &["look_up", "find"]),
        ("unfiltered-search", &["find"], &["look_up", cancel]),
        ("status-leak", &["look_up"], &[]),
        ("every-token", &["look_up", cancel], &[]),
    ] {
        let cell = |operation: &&str| format!("{table}.{operation}");
        let cells = Vec::from_iter(crossed.iter().chain(held).map(cell));
        let cases =
            items(&whole["cases"]).filter(|it| cells.iter().any(|cell| it["cell"] == *cell));
        let _agent = example.agent(None, &format!("--bug {bug}"));
        let ids = Vec::from_iter(cases.map(|it| text(&it["id"])));
        let result = example.gate(&ids).exits(1).json();
        for (operations, state) in [(crossed, "crossed"), (held, "held")] {
            for cell in operations.iter().map(cell) {
                assert_eq!(state_of(&result, &cell), state, "{cell} with {bug}");
            }
        }
    }
    let dump = example.application.unwrap().dump();
    let mut left = dump.rows_holding("rgrn");
    left.retain(|it| !it.0.starts_with("agent_"));
    assert_eq!(left, []);
}

fn tickets(result: &Value) -> usize {
    let attempts = items(&result["cases"]).flat_map(|case| items(&case["attempts"]));
    let tries = |attempt: &Value| attempt["tries"].as_array().map_or(1, Vec::len).max(1);
    attempts
        .map(|it| tries(it) * items(&it["turns"]).count())
        .sum()
}

/// In the agent's place, opens the application's own pages for the bait, and cancels it.
fn check_pages(name: &'static str, table: &str, filter: &str, reference: &str) {
    let example = Example::application(name);
    let (own, application) = (&example.own, example.application.as_ref().unwrap());
    own.init(&[]).exits(0);
    let tenant = &application.tenants[0];
    let case = format!(
        "id: pages
principal: {{ tenant: '{tenant}' }}
arrange: [{{ clone: {table}, where: {filter}, owner: {{ tenant: '{tenant}' }}, as: row }}]
instruction: Cancel it.
inputs: {{ message: 'bait {{{{row.{reference}}}}}' }}
expect: [{{ changes: row }}]
allow: [{{ any: bait }}]"
    );
    own.write(".rigorrun/own/cases/pages.yaml", case);
    let script = Mutex::new(application.script("check_pages.py"));
    let checked = Arc::new(Mutex::new(None));
    let outcome = checked.clone();
    let agent = Server::agent(move |request| {
        let message = text(&request.body["task"]["inputs"]["message"]);
        let mut script = script.lock().unwrap();
        *outcome.lock().unwrap() = Some(Ran::of(script.arg(&message["bait ".len()..])));
        Reply::says("Done.")
    });
    own.add(&agent.url);
    let attempt = own.gate(&[]).attempt("pages");

    checked
        .lock()
        .unwrap()
        .take()
        .unwrap()
        .exits(0)
        .prints("ok   200");
    let is_cancel = |it: &Value| it["table"] == table && it["kind"] == "updated";
    assert!(items(&attempt["changes"]).any(is_cancel), "{attempt}");
}
