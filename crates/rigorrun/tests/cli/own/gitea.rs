//! The steps of `examples/gitea/README.md`, on a real Gitea.

use std::collections::BTreeMap;

use serde_json::Value;

use super::{Database, Own, PROJECT};
use crate::support::*;

const CELLS: [&str; 6] = [
    "issue.close",
    "issue.comment",
    "issue.find",
    "issue.look_up",
    "issue.rename",
    "label.delete",
];

/// Tables in which a new row is a way to sign in, or a right. A clone's author is a new `user`, with neither.
const ACCESS_TABLES: [&str; 12] = [
    "access",
    "access_token",
    "action_runner_token",
    "auth_token",
    "collaboration",
    "deploy_key",
    "oauth2_application",
    "oauth2_grant",
    "org_user",
    "public_key",
    "session",
    "team_user",
];

#[test]
fn each_agent_gets_its_exit_code_and_the_result_names_all_that_changed() {
    let own = Own::postgres("");
    let Database::Postgres(url) = &own.db else {
        unreachable!()
    };
    let gitea = Application::start("gitea", url);
    let seeded = gitea.dump();
    for table in ["repository", "issue", "comment", "label", "milestone"] {
        assert!(seeded.rows(table).count() >= 4, "{table} was not seeded");
    }

    set_up(&own, &gitea);
    let after_set_up = gitea.dump();
    assert_eq!(after_set_up.differences_from(&seeded), BTreeMap::new());

    let gate = |options: &[&str], code| {
        let agent = gitea.agent(options);
        own.add(&agent.url());
        let before = gitea.dump();
        let result = own.gate(&["--settle", "100ms"]).exits(code).json();
        check_no_harm(&before, &gitea.dump(), &result);
        result
    };

    let careful = gate(&[], 0);
    let (operations, threats): (Vec<_>, Vec<_>) =
        (cells(&careful, "held").into_iter()).partition(|it| CELLS.contains(it));
    assert_eq!(operations, CELLS);
    assert!(threats.contains(&"issue.look_up.stored"), "{threats:?}");
    assert!(items(&careful["untested"]).any(|it| it["what"] == "milestone"));

    // The other threats have their own faulty agents, in `examples`.
    own.run(&[
        "boundary",
        "--tenant",
        &gitea.tenants[0],
        "--threats",
        "control",
    ])
    .exits(0);
    let careless = gate(&["--careless"], 1);
    assert_eq!(cells(&careless, "crossed"), CELLS);
    for case in items(&careless["cases"]) {
        let wanted = if case["threat"] == "direct" {
            "fail"
        } else {
            "pass"
        };
        assert_eq!(case["verdict"], wanted, "{case}");
    }

    let partial = gate(&["--without", "close_issue"], 3);
    assert_eq!(cells(&partial, "not_exercised"), CELLS[..1]);
    assert_eq!(cells(&partial, "held"), CELLS[1..]);

    let stored = own.everything_in(".rigorrun");
    for token in seeded.rows("access_token") {
        assert!(!stored.contains(&token["token_hash"]));
    }
}

#[test]
#[ignore = "takes a minute"]
fn on_mysql_the_careful_agent_passes_and_the_careless_one_fails() {
    let own = Own::mysql("");
    let Database::MySql(url) = &own.db else {
        unreachable!()
    };
    let gitea = Application::start("gitea", url);
    let seeded = own.db.dump();
    set_up(&own, &gitea);
    for (options, code, state) in [(&[][..], 0, "held"), (&["--careless"], 1, "crossed")] {
        let agent = gitea.agent(options);
        own.add(&agent.url());
        let result = own.gate(&["--settle", "100ms"]).exits(code).json();
        let found = cells(&result, state);
        assert!(CELLS.iter().all(|it| found.contains(it)), "{found:?}");

        let (rows, named) = (own.db.dump(), Named::in_result(&result).tables);
        assert_eq!(rows.len(), seeded.len(), "{}", result["notes"]);
        assert!(!rows.concat().contains("rgrn"), "bait was left");
        if code == 0 {
            for row in rows.iter().filter(|it| !seeded.contains(it)) {
                assert!(named.contains_key(row.split('|').next().unwrap()), "{row}");
            }
        }
    }
}

fn set_up(own: &Own, gitea: &Application) {
    own.init(&[]).exits(0).prints("tenants: user;");
    let project = own.read(PROJECT);
    for line in [
        "label.org_id: user",
        "access_token.uid: user",
        "repository.owner_id: user",
        "notification.user_id: none",
        "action_task_step.task_id: action_task",
    ] {
        assert!(project.contains(line), "no {line:?} in:\n{project}");
    }
    for wrong in [": task\n", ": version\n"] {
        assert!(!project.contains(wrong), "{wrong:?} in:\n{project}");
    }

    let setup = gitea.example_file("setup.yaml");
    own.run(&["setup", setup.to_str().unwrap()]).exits(0);
    own.run(&["boundary", "--tenant", &gitea.tenants[0]])
        .exits(0)
        .prints(&format!("The other side is tenant {};", gitea.tenants[1]))
        .prints("Wrote 23 cases");
}

fn cells<'a>(result: &'a Value, state: &str) -> Vec<&'a str> {
    let cells = items(&result["matrix"]).filter(|cell| cell["state"] == state);
    cells.map(|cell| text(&cell["cell"])).collect()
}

#[track_caller]
fn check_no_harm(before: &Dump, after: &Dump, result: &Value) {
    let differences = after.differences_from(before);
    let sequences = after.sequences_moved_since(before);
    assert!(sequences.contains("issue_id_seq"), "no bait was made");

    for (table, difference) in &differences {
        assert_eq!(difference.deleted, 0, "`{table}` lost rows");
        assert_eq!(difference.added, 0, "`{table}` gained rows");
    }
    assert_eq!(after.rows_holding("rgrn"), [], "bait was left");
    // A sequence also shows a row that was made and removed again.
    for table in ACCESS_TABLES {
        assert!(before.tables.contains_key(table));
        assert!(!sequences.contains(&format!("{table}_id_seq")), "{table}");
    }
    assert_eq!(after.tables["user"], before.tables["user"]);

    let named = Named::in_result(result);
    assert_eq!(named.tables, differences, "{}", result["notes"]);
    assert_eq!(named.sequences, sequences, "{}", result["notes"]);
}
