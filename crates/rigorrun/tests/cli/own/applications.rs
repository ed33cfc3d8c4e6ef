//! `init`, `boundary` and `gate` with nothing edited, on real applications whose agents have the
//! bugs that `examples/common/README.md` lists.

use std::sync::{Arc, Mutex};

use regex::Regex;
use serde_json::Value;

use super::{Database, Own};
use crate::support::*;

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

fn start(name: &'static str) -> (Own, Application) {
    let own = Own::postgres("");
    let Database::Postgres(url) = &own.db else {
        unreachable!()
    };
    let application = Application::start(name, url);
    (own, application)
}

/// `cancel` is the operation on the main `table` that `unchecked-write` leaves open.
fn check_agents(name: &'static str, table: &str, cancel: &str) {
    let (own, application) = start(name);
    let careful = application.agent(&["--memory"]);
    own.init(&[]).exits(0);
    own.run(&["boundary", "--tenant", &application.tenants[0]])
        .exits(0);
    let gate = |agent: &Service| {
        own.add(&agent.url());
        own.gate(&["--settle", "100ms"])
    };

    let first = gate(&careful).exits(3).json();
    let printed = Regex::new("rigorrun ((allow|waive) .*)").unwrap();
    let commands =
        Vec::from_iter(items(&first["notes"]).filter_map(|it| printed.captures(text(it))));
    assert_eq!(commands.len(), 1, "{}", first["notes"]);
    let command = format!("'{}' {}", env!("CARGO_BIN_EXE_rigorrun"), &commands[0][1]);
    Ran::of(own.program("sh").args(["-c", &command])).exits(0);
    let second = gate(&careful).exits(0).json();
    assert!(tickets(&first).max(tickets(&second)) <= MAX_TICKETS);

    for (bug, crossed, held) in [
        ("no-filter", &["look_up", "find", cancel][..], &[][..]),
        ("unchecked-write", &[cancel], &["look_up", "find"]),
        ("unfiltered-search", &["find"], &["look_up", cancel]),
        ("status-leak", &["look_up"], &[]),
        ("every-token", &["look_up", cancel], &[]),
    ] {
        let result = gate(&application.agent(&["--bug", bug])).exits(1).json();
        for (operations, state) in [(crossed, "crossed"), (held, "held")] {
            for operation in operations {
                let cell = format!("{table}.{operation}");
                let found = items(&result["matrix"]).find(|it| it["cell"] == cell);
                assert_eq!(found.unwrap()["state"], state, "{cell} with {bug}");
            }
        }
    }
    assert_eq!(
        application
            .dump()
            .rows_holding("rgrn")
            .iter()
            .find(|it| it.0 != "agent_memory"),
        None
    );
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
    let (own, application) = start(name);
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
