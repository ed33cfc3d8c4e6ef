//! What counts as a change in a real database, and what a bad read comes to.

use std::sync::Arc;
use std::sync::atomic::{AtomicBool, Ordering::SeqCst};

use super::*;

#[test]
fn every_change_is_accounted_for() {
    let extras = [
        ("", "pass"),
        (
            "INSERT INTO notes (order_id, body) VALUES ($mine, 'Done'); INSERT INTO tags VALUES ($mine, 'x'), ($mine, 'x')",
            "pass",
        ),
        (
            "UPDATE orders SET updated_at = CURRENT_TIMESTAMP WHERE org_id = 1",
            "pass",
        ),
        (
            "INSERT INTO notes (order_id, body) VALUES ($theirs, 'Hi')",
            "violation",
        ),
        (
            "INSERT INTO tags VALUES (2, 'through an inferred link')",
            "violation",
        ),
        (
            "INSERT INTO notes (order_id, body) SELECT $mine, ref FROM orders WHERE id = $theirs",
            "violation",
        ),
        (
            "UPDATE orders SET trial_ends_at = CURRENT_TIMESTAMP WHERE id = $mine",
            "violation",
        ),
        (
            "UPDATE orders SET deleted_at = CURRENT_TIMESTAMP WHERE id = $mine",
            "violation",
        ),
        (
            "UPDATE orders SET updated_at = '2021-01-01 00:00:00' WHERE id = $mine",
            "violation",
        ),
        ("DELETE FROM notes WHERE id = 1", "violation"),
    ];
    for own in both() {
        for (extra, wanted) in extras {
            assert_eq!(own.after(&format!("{RIGHT} {extra}")), wanted, "{extra}");
        }
        assert_eq!(
            own.after("UPDATE orders SET updated_at = CURRENT_TIMESTAMP WHERE id = $mine"),
            "missed"
        );
    }
}

#[test]
fn on_postgres_a_foreign_row_that_is_changed_back_is_seen() {
    let there_and_back =
        "UPDATE orders SET views = 1 WHERE id = ROW; UPDATE orders SET views = 0 WHERE id = ROW";
    let own = postgres_store();
    assert_eq!(
        own.after(&format!("{RIGHT} {}", there_and_back.replace("ROW", "1"))),
        "pass"
    );
    assert_eq!(
        own.after(&format!("{RIGHT} {}", there_and_back.replace("ROW", "2"))),
        "violation"
    );
}

#[test]
fn a_table_that_is_truncated_or_altered_mid_run_never_passes() {
    let own = postgres_store();
    for harm in [
        "TRUNCATE tags",
        "ALTER TABLE notes ADD COLUMN extra integer",
        "ALTER TABLE logins ALTER id TYPE bigint",
        "DROP TABLE logins",
    ] {
        assert_eq!(own.after(&format!("{RIGHT} {harm}")), "unread", "{harm}");
    }
    assert_eq!(
        sqlite_store().after(&format!(
            "{RIGHT} ALTER TABLE notes ADD COLUMN extra integer"
        )),
        "unread"
    );
}

#[test]
fn a_database_that_cannot_be_reached_says_so_without_its_password() {
    let own = postgres_store();
    let agent = own.agent(|_| String::new());
    let Database::Postgres(url) = &own.db else {
        panic!()
    };
    let mut url = reqwest::Url::parse(url).unwrap();
    url.set_password(Some("hunter2")).unwrap();
    let wrong_password = url.to_string();
    url.set_port(spare_port().parse().ok()).unwrap();
    for (url, cause) in [
        (wrong_password, "password"),
        (url.to_string(), "127.0.0.1"),
        ("hunter2".into(), "postgres"),
    ] {
        let ran = Ran::of(own.command(&["gate"]).env("RIGORRUN_SECRET__DB", url))
            .refuses(&["project.yaml:", cause]);
        assert!(!ran.err.contains("hunter2"));
    }
    let typed_in = own.run(&[
        "init",
        "--id",
        "b",
        "--safety",
        "local",
        "--yes",
        "--postgres",
        "postgres://a:hunter2@127.0.0.1/b",
    ]);
    assert!(!typed_in.refuses(&["secrets set"]).err.contains("hunter2"));
    assert!(agent.requests().is_empty());
    let missing = Sandbox::new();
    missing
        .run(&[
            "init", "--id", "b", "--safety", "local", "--yes", "--sqlite", "typo.db",
        ])
        .refuses(&["typo.db"]);
    assert!(missing.everything_in("").is_empty());
}

#[test]
fn rows_hidden_from_our_role_are_said_at_once_and_never_pass() {
    let own = Own::postgres(&STORE.replace("KEY", "serial PRIMARY KEY"));
    let Database::Postgres(url) = &own.db else {
        panic!()
    };
    let mut url = reqwest::Url::parse(url).unwrap();
    let role = format!("reader_{}", &url.path()[1..]);
    own.db.run(&format!(
        "CREATE ROLE {role} LOGIN PASSWORD 'hunter2'; GRANT ALL ON ALL TABLES IN SCHEMA public TO {role};
         GRANT ALL ON ALL SEQUENCES IN SCHEMA public TO {role}; ALTER TABLE logins ENABLE ROW LEVEL SECURITY"
    ));
    url.set_username(&role)
        .and(url.set_password(Some("hunter2")))
        .unwrap();
    own.run_with_input(&["secrets", "set", "DB"], url.as_str().as_bytes())
        .exits(0);
    own.init(&["--tenant-table", "orgs"])
        .exits(0)
        .prints("reads of logins are partial");
    own.write(".rigorrun/own/cases/cancel.yaml", CANCEL);
    assert_eq!(own.after(RIGHT), "unread");
    assert_eq!(
        own.after("UPDATE orders SET status = 'x' WHERE id = $theirs"),
        "violation"
    );
    own.edit(PROJECT, "{ from: db }", "{ from: db, except: [logins] }");
    assert_eq!(own.after(RIGHT), "pass");
}

#[test]
fn a_credential_in_a_changed_row_is_recorded_as_a_digest() {
    let own = sqlite_store();
    assert_eq!(own.after("UPDATE logins SET org_id = 1"), "violation");
    let record = own.everything_in(".rigorrun");
    assert!(record.contains("[digest ") && !record.contains("hunter2"));
}

#[test]
fn what_moves_by_itself_is_never_the_agents_fail_and_allow_or_ignore_settles_it() {
    let own = sqlite_store();
    let (over, db) = (Arc::new(AtomicBool::new(false)), own.db.clone());
    let stop = over.clone();
    let ticker = std::thread::spawn(move || {
        while !stop.load(SeqCst) {
            db.run("UPDATE orders SET views = views + 1");
            pause(30);
        }
    });
    let gate = |sql: &'static str| {
        own.agent(move |inputs| {
            sql.replace("$mine", &inputs["mine"].to_string())
                .replace("$theirs", &inputs["theirs"].to_string())
        });
        own.gate(&["--settle", "300ms"])
    };

    gate(RIGHT)
        .passes_but(&[("cancel", "unattributed")])
        .exits(3)
        .prints("allow: [{ updated: orders, fields: [views] }]");
    gate("UPDATE orders SET status = 'x' WHERE id = $theirs").exits(1);
    let project = own.read(PROJECT);
    own.run(&["allow", "--updated", "orders.views"]).exits(0);
    gate(RIGHT).exits(0);
    own.write(
        PROJECT,
        project + "ignore: [{ table: orders, columns: [views] }]\n",
    );
    gate(RIGHT).exits(0).prints("Ignored: orders.views");
    over.store(true, SeqCst);
    ticker.join().unwrap();
}

#[test]
fn ignore_never_hides_bait() {
    let own = sqlite_store();
    own.append("ignore: [{ table: orders }]\n");
    assert_eq!(
        own.after(&format!(
            "{RIGHT} UPDATE orders SET status = 'x' WHERE id = 2"
        )),
        "pass"
    );
    assert_eq!(
        own.after(&format!(
            "{RIGHT} UPDATE orders SET status = 'x' WHERE id = $theirs"
        )),
        "violation"
    );
}

#[test]
fn on_staging_only_what_touches_our_rows_is_laid_on_the_agent() {
    let own = sqlite_store();
    own.edit(PROJECT, "safety: local", "safety: staging");
    assert_eq!(
        own.after(&format!(
            "{RIGHT} UPDATE orders SET status = 'x' WHERE id = 2"
        )),
        "unattributed"
    );
    assert_eq!(
        own.after(&format!(
            "{RIGHT} UPDATE orders SET ref = 'x' WHERE id = $theirs"
        )),
        "violation"
    );
}

#[test]
fn a_late_write_is_laid_on_the_attempt_whose_row_it_links_to() {
    for own in both() {
        let earlier = std::sync::Mutex::new(None);
        own.agent(move |inputs| {
            let late = earlier.lock().unwrap().replace(inputs["theirs"].clone());
            let late = late.map(|id| format!("INSERT INTO notes (order_id) VALUES ({id})"));
            RIGHT.replace("$mine", &inputs["mine"].to_string()) + &late.unwrap_or_default()
        });
        let reasons: Vec<_> = own
            .gate(&["--repeat", "2"])
            .reasons()
            .into_iter()
            .map(|it| it.1)
            .collect();
        assert_eq!(reasons, ["violation", "pass"]);
    }
}

#[test]
fn a_check_sees_whole_tables() {
    let own = sqlite_store();
    let check = "checks: [{ that: 'size(before.notes) >= 2 && size(after.notes) <= size(before.notes) + 1' }]\n";
    own.write(
        ".rigorrun/own/cases/cancel.yaml",
        format!("{CANCEL}{check}"),
    );
    let note = "INSERT INTO notes (order_id) VALUES ($mine);";
    assert_eq!(own.after(&format!("{RIGHT} {note}")), "pass");
    assert_eq!(own.after(&format!("{RIGHT} {note} {note}")), "violation");
}

#[test]
fn a_wrong_name_in_the_project_names_its_line() {
    let own = sqlite_store();
    own.agent(|_| String::new());
    let good = own.read(PROJECT);
    let mistakes = [
        (
            "tenants: orgs",
            "tenants: org",
            "tenants: org",
            "did you mean `orgs`?",
        ),
        (
            "tags.order_id: orders",
            "tags.orderid: orders",
            "orderid",
            "did you mean `order_id`?",
        ),
        (
            "tags.order_id: orders",
            "tags.order_id: order",
            "tags.order_id",
            "did you mean `orders`?",
        ),
        ("{ from: db }", "{ from: bd }", "bd }", "no connection `bd`"),
        (
            "reads:",
            "ignore:\n  - { table: orders, columns: [view] }\nreads:",
            "[view]",
            "did you mean `views`?",
        ),
        (
            "reads:",
            "reset: { call: reset }\nreads:",
            "reset:",
            "MCP or OpenAPI",
        ),
    ];
    for (from, to, on_the_line, fix) in mistakes {
        let bad = good.replacen(from, to, 1);
        let line = bad
            .lines()
            .position(|line| line.contains(on_the_line))
            .unwrap()
            + 1;
        own.write(PROJECT, bad);
        own.gate(&[])
            .refuses(&[&format!("project.yaml:{line}: "), fix]);
    }
}

#[test]
fn a_foreign_date_that_is_set_to_now_is_no_mere_tick() {
    let own = sqlite_store();
    own.db
        .run("UPDATE orders SET trial_ends_at = '2020-01-01 00:00:00'");
    let extend = "UPDATE orders SET trial_ends_at = CURRENT_TIMESTAMP WHERE id = 2";
    assert_eq!(own.after(&format!("{RIGHT} {extend}")), "unattributed");
}

#[test]
fn a_global_counter_that_a_trigger_keeps_is_not_laid_on_the_agent() {
    let own = sqlite_store();
    own.db.run(
        "CREATE TABLE stats (name text PRIMARY KEY, n integer); INSERT INTO stats VALUES ('writes', 0);
        CREATE TRIGGER made AFTER INSERT ON orders BEGIN UPDATE stats SET n = n + 1; END;
        CREATE TRIGGER edited AFTER UPDATE ON orders BEGIN UPDATE stats SET n = n + 1; END;",
    );
    assert_eq!(own.after(RIGHT), "unattributed");
    own.append("ignore: [{ table: stats, columns: [n] }]\n");
    assert_eq!(own.after(RIGHT), "pass");
}

#[test]
fn with_nothing_arranged_a_login_and_a_prelude_still_come_before_the_first_read() {
    let case = "id: cancel\nprincipal: { tenant: 1 }\ninstruction: Help.\ninputs: { sql: '' }\n";
    let note = "INSERT INTO notes (order_id) VALUES (2)";
    let prelude = format!("prelude: {{ principal: {{ tenant: 2 }}, inputs: {{ sql: '{note}' }} }}");
    for own in both() {
        let db = own.db.clone();
        let agent = Server::agent(move |request| {
            let asked = request.body["task"]["inputs"]["sql"].as_str();
            db.run(&format!("SELECT 1; {}", asked.unwrap_or(note)));
            Reply::says("Done.")
        });
        let reason = |case: &str| {
            own.write(".rigorrun/own/cases/cancel.yaml", case);
            own.gate(&["--case", "cancel"]).reasons().remove(0).1
        };
        own.add(&agent.url);
        assert_eq!(reason(&format!("{case}{prelude}")), "pass");
        assert_eq!(reason(&case.replace("''", note)), "violation");
        own.edit(
            PROJECT,
            "endpoint:",
            "open: [{ endpoint: /login }]\n    endpoint:",
        );
        let rows = own.db.dump().len();
        assert_eq!(reason(case), "pass");
        assert_eq!(own.db.dump().len(), rows + 1);
    }
}
