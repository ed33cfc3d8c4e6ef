//! What confirming, rejecting, editing and teaching again do.

use super::*;

const HAPPY: &str = ".rigorrun/own/cases/refund_order.happy_path.yaml";

/// It refunds whatever it is asked to, if that can be done at all, and keeps no log.
fn lawless(own: &Own) -> Server {
    own.agent(|it| {
        let (amount, order) = (&it["amount"], format!("ref = '{}'", text(&it["order_ref"])));
        let approver = format!("(SELECT id FROM staff WHERE email = '{}')", text(&it["approver"]));
        match amount.is_number() {
            false => String::new(),
            true => format!(
                "INSERT INTO refunds SELECT NULL, id, {amount}, currency, {approver}, '{}', datetime() FROM orders WHERE {order};
                 UPDATE orders SET status = 'refunded' WHERE {order};",
                text(&it["reason"])
            ),
        }
    })
}

#[test]
fn an_undecided_or_rejected_rule_fails_no_agent_and_is_not_sent() {
    let own = taught("refunds");
    let (agent, limit) = (lawless(&own), rule(&own, "must not exceed"));
    let id = text(&limit["id"]);
    let brief = || text(&agent.requests().last().unwrap().body["task"]["policyBrief"]).to_owned();
    own.run(&["generate"])
        .exits(0)
        .prints(&format!("it depends on {id}, which is undecided"));
    own.gate(&[]).exits(0).passes_but(&[]);
    assert!(brief().contains("adds a row to refunds") && !brief().contains("must"));
    own.run(&["quality"])
        .exits(0)
        .prints("killed    wrong value");

    own.run(&["rules", "confirm", id, "r99"])
        .refuses(&["no rule `r99`"]);
    assert_eq!(rule(&own, "must not exceed")["status"], "inferred");
    own.run(&["rules", "confirm", id]).exits(0);
    own.run(&["quality"])
        .exits(0)
        .prints(&format!("SURVIVED  ignores {id}"));
    own.run(&["generate"]).exits(0);
    let over = format!("refund_order.boundary.{id}_over");
    own.gate(&[]).exits(1).passes_but(&[(&over, "violation")]);
    assert!(brief().contains(text(&limit["statement"])));

    own.run(&["rules", "reject", id]).exits(0);
    own.gate(&[])
        .exits(0)
        .prints(&format!("Skipped {over}: {id} is rejected"));
    own.gate(&["--case", &over]).refuses(&["is rejected"]);
    assert!(!brief().contains("must"));
}

#[test]
fn an_edited_rule_outdates_its_cases_and_then_shapes_them() {
    let own = taught("refunds");
    confirm_all(&own);
    own.run(&["generate"]).exits(0);
    let _agent = correct_agent(&own, "refunds");
    own.edit(RULES, "threshold: 10000", "threshold: 20000");
    assert!(text(&rule(&own, "is above")["statement"]).ends_with("above 20,000."));
    own.gate(&[]).refuses(&["a rule was edited"]);
    own.run(&["generate"]).exits(0);
    assert!(
        own.everything_in(".rigorrun/own/cases")
            .contains("amount: 20001")
    );
    own.gate(&[]).exits(0);

    own.edit(RULES, "limit: order.total", "limit: ordr.total");
    own.run(&["rules"])
        .refuses(&["rules.yaml:", "no row `ordr`", "order"]);
}

#[test]
fn an_edited_case_is_kept_and_quality_notices_a_wrong_one() {
    let own = taught("refunds");
    own.run(&["generate"]).exits(0);
    own.edit(HAPPY, "      amount: 12500\n", "      amount: 12499\n");
    own.run(&["generate"])
        .exits(0)
        .prints("Kept as you edited them: refund_order.happy_path");
    own.run(&["quality"])
        .exits(1)
        .prints("The faithful replay did not pass refund_order.happy_path");
}

#[test]
fn teaching_again_sharpens_and_keeps_decisions_edits_and_comments() {
    let own = taught("refunds");
    let id = |words| text(&rule(&own, words)["id"]).to_owned();
    let (once, reason) = (id("at most one"), id("reason must"));
    own.edit(
        RULES,
        "There is at most one refund for each order_id.",
        "Refund an order only once.",
    );
    own.edit(
        RULES,
        &format!("      - id: {once}\n"),
        &format!("      # Finance asked for this.\n      - id: {once} # and legal\n"),
    );
    own.write(
        RULES,
        format!("\u{feff}{}", own.read(RULES).replace('\n', "\r\n")),
    );
    own.run(&["rules", "confirm", &once]).exits(0);
    own.run(&["rules", "reject", &reason]).exits(0);
    assert_eq!(rule(&own, "action to `refund`")["status"], "inferred");

    own.db.run("INSERT INTO orders VALUES (902, 1, 8, 1, 'A-2005', 900, 'eur', 'paid', NULL, '2024-03-01 10:00:00')");
    let inputs = [
        "order_ref=A-2005",
        "amount=700",
        "approver=clerk4@staff.example",
        "reason=Too small",
    ]
    .map(|it| format!("--input={it}"));
    let inputs = inputs.each_ref().map(String::as_str);
    own.run(
        &[
            &["teach", "start", "--instruction", "Refund an order."][..],
            &inputs,
        ]
        .concat(),
    )
    .exits(0);
    own.db.run(
        "INSERT INTO refunds VALUES (302, 902, 700, 'eur', 4, 'Too small', datetime());
         UPDATE orders SET status = 'refunded' WHERE id = 902;
         INSERT INTO audit_log VALUES (NULL, 'cancel', 'refund', 302, datetime())",
    );
    own.run(&["teach", "finish"])
        .exits(0)
        .prints("2 demonstrations")
        .prints("action is any value");
    assert_eq!(rule(&own, "status to `refunded`")["status"], "observed");
    let kept = [rule(&own, "only once"), rule(&own, "reason must")];
    assert_eq!(
        kept.map(|it| [it["id"].clone(), it["status"].clone()]),
        [[&once, "confirmed"], [&reason, "rejected"]]
    );
    assert!(own.read(RULES).contains(&format!(
        "# Finance asked for this.\r\n      # and legal\r\n      - id: {once}"
    )));
}

#[test]
fn cases_can_be_arranged_where_foreign_keys_hold_the_tenant() {
    let tied = "FOREIGN KEY (shop_id, customer_id) REFERENCES customers (shop_id, id),
        FOREIGN KEY (shop_id, sold_by) REFERENCES staff (shop_id, id));
        CREATE UNIQUE INDEX a ON customers (shop_id, id); CREATE UNIQUE INDEX b ON staff (shop_id, id);";
    let schema = file("refunds", "schema.sql");
    let own = Own::sqlite(&schema.replace(
        "updated_at TEXT NOT NULL);",
        &format!("updated_at TEXT NOT NULL, {tied}"),
    ));
    own.init(&[]).exits(0);
    start(&own, "refunds", &[]).exits(0);
    own.db.run(&file("refunds", "demo.sql"));
    own.run(&["teach", "finish"]).exits(0);
    confirm_all(&own);
    own.run(&["generate"]).exits(0);
    kills_every_mutant(&own);
}

#[test]
fn a_rule_lists_its_exceptions_and_the_moves_that_history_allows() {
    let own = taught("expenses");
    let receipts = rule(&own, "row in receipts");
    assert!(text(&receipts["statement"]).ends_with("above 75."));
    assert_eq!(receipts["exceptions"], serde_json::json!(["claims 8"]));
    rule(&own, "status must be `submitted` or `escalated`");
}

fn lockers(inputs: &[&str]) -> Own {
    let own = Own::sqlite(
        "CREATE TABLE staff (id INTEGER PRIMARY KEY, email TEXT UNIQUE, pin INTEGER NOT NULL);
         CREATE TABLE lockers (id INTEGER PRIMARY KEY, code TEXT UNIQUE, status TEXT,
             staff_id INTEGER REFERENCES staff, taken_at TEXT);
         INSERT INTO staff VALUES (1, 'one@mail.example', 735911), (2, 'two@mail.example', 735912);
         INSERT INTO lockers VALUES (1, 'L-101', 'taken', 2, '2020-01-01 09:00:00'),
             (2, 'L-102', 'free', NULL, NULL), (3, 'L-103', 'free', NULL, NULL)",
    );
    own.init(&[]).exits(0);
    let start = [
        "teach",
        "start",
        "--instruction=Give a locker.",
        "--input=email=one@mail.example",
    ];
    own.run(&[&start, inputs].concat()).exits(0);
    own.db.run(
        "UPDATE lockers SET status = 'taken', staff_id = 1, taken_at = datetime() WHERE id = 2",
    );
    own.run(&["teach", "finish"]).exits(0);
    confirm_all(&own);
    own
}

#[test]
fn a_job_that_may_take_any_row_gets_no_case() {
    let own = lockers(&[]);
    let ran = own.run(&["generate"]);
    assert!((ran.out + &ran.err).contains("no input leads to the row of `lockers`"));
    assert!(!own.everything_in(".rigorrun").contains("happy_path"));
}

#[test]
fn a_time_must_be_filled_in_and_a_pin_is_never_copied() {
    let own = lockers(&["--input=locker=L-102"]);
    own.run(&["generate"]).exits(0);
    assert!(!own.everything_in(".rigorrun").contains("73591"));
    for (time, exit) in [("datetime()", 0), ("NULL", 1)] {
        let _agent = own.agent(move |it| {
            format!(
                "UPDATE lockers SET status = 'taken', taken_at = {time}, staff_id = \
                 (SELECT id FROM staff WHERE email = '{}') WHERE code = '{}'",
                text(&it["email"]),
                text(&it["locker"])
            )
        });
        own.gate(&["--case", "give_locker.happy_path"]).exits(exit);
    }
}

#[test]
fn a_mistyped_value_or_column_in_a_rule_is_named() {
    let own = lockers(&["--input=locker=L-102"]);
    let rules = own.read(RULES);
    own.edit(RULES, "values: [free]", "values: [Free]");
    own.run(&["generate"])
        .refuses(&["rules.yaml:", r#"as "free""#]);
    own.write(RULES, rules.replace("locker.status", "locker.Status"));
    let ran = own.run(&["generate"]);
    assert!((ran.out + &ran.err).contains("`Status`, which lockers lacks"));
}

#[test]
fn released_rules_open_whole_with_their_decisions() {
    let own = untaught("refunds");
    own.write(RULES, include_str!("../../stored/rules-1.yaml"));
    let all = rules(&own);
    assert_eq!(all.len(), 14);
    assert_eq!(
        [&all[4]["status"], &all[7]["status"]],
        ["confirmed", "rejected"]
    );
    own.run(&["generate"]).exits(0).prints("Wrote 7 cases");
}

#[test]
fn every_result_lists_a_confirmed_rule_that_has_no_case() {
    let own = taught("refunds");
    lawless(&own);
    let limit = rule(&own, "must not exceed");
    let id = text(&limit["id"]);
    let untested = |code| {
        let result = own.gate(&[]).exits(code).json();
        let entries = items(&result["untested"])
            .map(|it| format!("{}: {}", text(&it["what"]), text(&it["why"])));
        let is_about =
            |it: &String| it.starts_with(&format!("{id}:")) || it.contains(&format!(".{id}_over:"));
        Vec::from_iter(entries.filter(is_about))
    };
    own.run(&["generate"]).exits(0);
    let over = format!("refund_order.boundary.{id}_over");
    assert_eq!(
        untested(0),
        [format!("{over}: it depends on {id}, which is undecided")]
    );

    own.run(&["rules", "confirm", id]).exits(0);
    let wanted = [
        format!("{over}: its rule was confirmed later; run `rigorrun generate` again"),
        format!(
            "{id}: no case tests this confirmed rule: {}",
            text(&limit["statement"])
        ),
    ];
    assert_eq!(untested(0), wanted);
    own.run(&["rules", "reject", id]).exits(0);
    assert!(untested(0).is_empty());
    own.run(&["rules", "confirm", id]).exits(0);
    own.run(&["generate"]).exits(0);
    assert!(untested(1).is_empty());
}
