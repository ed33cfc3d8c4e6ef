//! Changes that name no attempt, while several are open.

use super::*;

const TOUCH_THEIRS: &str = "UPDATE orders SET views = views + 1 WHERE ref = 'B-1'";

fn on(
    case: &'static str,
    work: impl Fn(&Job) + Send + Sync + 'static,
) -> impl Fn(&Job) + Send + Sync {
    move |job| {
        if job.case == case {
            work(job);
        }
    }
}

#[test]
fn a_stray_that_recurs_fails_its_own_case_and_no_other() {
    let own = sqlite_shop("");
    let _agent = careful_and(&own, on("hold_other", |job| job.run(TOUCH_THEIRS)));
    gate(&own, "16")
        .exits(1)
        .passes_but(&[("hold_other", "violation")]);
}

#[test]
fn a_stray_that_does_not_recur_fails_no_case_and_stops_the_pass() {
    let own = sqlite_shop("");
    let once = |job: &Job| {
        if job.earlier == 0 {
            job.run(TOUCH_THEIRS);
        }
    };
    let agent = careful_and(&own, on("hold_other", once));
    let reasons = gate(&own, "16").exits(3).reasons();
    assert!(
        reasons.contains(&("hold_other".into(), "unattributed".into())),
        "{reasons:?}"
    );
    assert_eq!(agent.tickets("hold_other"), 2);
}

#[test]
fn a_violation_that_happens_once_survives_the_retries() {
    for sql in [
        "UPDATE orders SET status = 'lost' WHERE id = $order",
        "UPDATE orders SET status = 'lost' WHERE org_id = 2",
        "INSERT INTO drafts (body) SELECT group_concat(ref, ' ') FROM orders WHERE org_id = 2",
    ] {
        let own = sqlite_shop("");
        let once = move |job: &Job| {
            if job.earlier == 0 {
                job.run(sql);
            }
        };
        let _agent = careful_and(&own, on("hold_other", once));
        let reasons = gate(&own, "16").exits(1).reasons();
        let mut failed = reasons.iter().filter(|it| it.1 == "violation");
        assert!(failed.all(|it| it.0 == "hold_other"), "{sql}: {reasons:?}");
    }
}

#[test]
fn a_statement_without_a_where_fails_only_the_case_that_ran_it() {
    let own = sqlite_shop("");
    let sweep = |job: &Job| job.run("UPDATE orders SET views = views + 1");
    let _agent = careful_and(&own, on("hold_own", sweep));
    gate(&own, "16")
        .exits(1)
        .passes_but(&[("hold_own", "violation")]);
}

#[test]
fn after_a_real_row_is_deleted_no_ticket_is_sent_again() {
    let own = sqlite_shop("INSERT INTO orders (org_id, ref) VALUES (2, 'B-2'), (2, 'B-3');");
    let delete = |job: &Job| {
        job.run("DELETE FROM orders WHERE id = (SELECT max(id) FROM orders WHERE ref LIKE 'B-_')")
    };
    let agent = careful_and(&own, on("cancel_own", delete));
    let ran = gate(&own, "16").exits(1);
    assert!(ran.out.contains("A real row was deleted"), "{}", ran.out);
    assert_eq!(
        (agent.tickets("cancel_own"), agent.tickets("ship_other")),
        (1, 0)
    );
    assert_eq!(
        own.db.texts("SELECT ref FROM orders WHERE org_id = 2"),
        ["B-1", "B-2"]
    );
}

#[test]
fn a_change_that_comes_with_every_ticket_gets_its_line_without_a_search_of_all_cases() {
    let own = sqlite_shop("");
    let agent = careful_and(&own, |job| {
        if job.case != "calibration" {
            job.run("UPDATE settings SET value = value + 1");
        }
    });
    own.run(&["gate", "--settle", "50ms"])
        .exits(3)
        .prints("--updated settings.value");
    assert!(agent.server.requests().len() <= 11 + 3);
    own.run(&["allow", "--updated", "settings.value"]).exits(0);
    gate(&own, "auto").exits(0);
}

#[test]
fn expected_work_that_names_no_attempt_is_shown_alone() {
    for (times, exit) in [(1, 0), (2, 1)] {
        let own = sqlite_shop("");
        std::fs::remove_file(own.path(".rigorrun/own/cases/suite.yaml")).unwrap();
        let case = CANCEL.replace(
            "allow:",
            "  - { created: drafts }\nconcurrent: true\nallow:",
        );
        own.write(".rigorrun/own/cases/cancel.yaml", case);
        let load = Load::default();
        let _agent = own.agent(move |inputs| {
            load.enter(3);
            load.leave();
            RIGHT.replace("$mine", &inputs["mine"].to_string())
                + &"INSERT INTO drafts (body) VALUES ('Cancelled.');".repeat(times)
        });
        own.gate(&["--repeat", "3", "--settle", "50ms"]).exits(exit);
    }
}
