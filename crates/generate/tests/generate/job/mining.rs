//! Each kind of rule is mined from a history that follows it, and not from one that does not.

use serde_json::{Value, json};

use super::shop::{self, Policy::*};
use super::{Lesson, statements};
use crate::support::Database;

/// The policy rules that are mined, in any order.
#[track_caller]
fn check(lesson: Lesson, expected: &[&str]) {
    let job = lesson.job();
    let policy = job.rules.iter().filter(|it| !it.is_effect());
    let (mut mined, mut expected) = (
        Vec::from_iter(policy.map(|it| &it.statement)),
        expected.to_vec(),
    );
    mined.sort();
    expected.sort();
    assert_eq!(mined, expected);
}

#[test]
fn a_random_history_gives_no_rule() {
    check(shop::refund(&[]), &[]);
}

#[test]
fn a_history_with_one_policy_gives_that_rule_alone() {
    for (policy, statement) in [
        (
            WebOrdersOnly,
            "The order's channel must be `web` beforehand.",
        ),
        (
            NotWhileLocked,
            "The order's locked_at must be empty beforehand.",
        ),
        (NeedsInvoice, "The order's invoice must be set."),
        (
            OncePerOrder,
            "There is at most one refund for each order_id.",
        ),
        (
            WithinTotal,
            "The refund's amount must not exceed the order's total.",
        ),
        (
            ApprovalAbove5000,
            "The refund's approver_id must be set when the refund's amount is above 5,000.",
        ),
        (
            ApproverOfSameShop,
            "The approver's shop_id must be the same as the order's shop_id.",
        ),
        (
            ApproverIsNotSeller,
            "The refund's approver_id must differ from the order's seller_id.",
        ),
    ] {
        check(shop::refund(&[policy]), &[statement]);
    }
}

#[test]
fn all_policies_are_found_together_with_their_evidence() {
    let job = shop::refund(&shop::ALL).job();
    let evidence = job
        .rules
        .iter()
        .map(|it| format!("{}: {}\n", it.id, it.evidence));
    insta::assert_snapshot!(statements(&job) + "\n" + &String::from_iter(evidence));
}

#[test]
fn a_few_exceptions_are_listed_and_many_defeat_the_rule() {
    let with_exceptions = |count| {
        let mut lesson = shop::refund(&[WithinTotal]);
        for refund in &mut lesson.database.samples.get_mut("refunds").unwrap()[..count] {
            refund["amount"] = json!(20_000);
        }
        lesson
    };
    let job = with_exceptions(2).job();
    let rule = job.rules.iter().find(|it| !it.is_effect()).unwrap();
    assert_eq!(rule.exceptions, ["refunds 1", "refunds 2"]);
    check(with_exceptions(6), &[]);
}

#[test]
fn a_rule_that_the_demonstration_breaks_is_dropped() {
    let mut lesson = shop::refund(&[WebOrdersOnly]);
    let orders = lesson.database.samples.get_mut("orders").unwrap();
    orders.last_mut().unwrap()["channel"] = json!("store");
    check(lesson, &[]);
}

#[test]
fn calls_give_their_order() {
    let mut lesson = shop::refund(&[]);
    lesson.demonstration.calls = ["find", "find", "pay"].map(String::from).into();
    check(lesson, &["`find` must be called before `pay`."]);
}

/// Ticket 1 is open. The others were closed from `open` or `waiting`, as `ticket_events` shows.
fn tickets() -> Lesson {
    let status = |id| ["spam", "open"].get(id % 10).unwrap_or(&"closed");
    let tickets = (1..=20).map(|id| json!([id, format!("T-{id}"), status(id)]));
    let closed = (1..=20).filter(|&id| *status(id) == "closed");
    let events = closed.map(|id| json!([id, id, (["open", "waiting"][id % 2]), "closed"]));
    let comments = json!([[1, 2, "Real text"]]);
    let database = Database::default()
        .table("tickets", "id, ref:text!, status:text", tickets.collect())
        .table(
            "ticket_events",
            "id, ticket_id:int>tickets, from_status:text, to_status:text",
            events.collect(),
        )
        .table("comments", "id, ticket_id:int>tickets, body:text", comments);
    Lesson::new(database, "Handle the ticket.", json!({ "ticket": "T-1" }))
}

#[test]
fn a_starting_status_comes_from_the_demonstration_or_from_a_log_of_transitions() {
    let closed = || tickets().update("tickets", 1, json!({ "status": "closed" }));
    check(
        closed(),
        &["The ticket's status must be `open` beforehand."],
    );
    let event = json!({ "id": 21, "ticket_id": 1, "from_status": "open", "to_status": "closed" });
    check(
        closed().insert("ticket_events", event),
        &[
            "The ticket's status must be `open` or `waiting` beforehand.",
            "Each time, the job leaves a row in ticket_events.",
        ],
    );
}

#[test]
fn a_deletion_may_depend_on_a_status_and_on_having_no_children() {
    check(
        tickets().delete("tickets", 1),
        &[
            "The ticket's status must be `open` beforehand.",
            "There must be no row in comments for the ticket.",
        ],
    );
}

#[test]
fn a_balance_is_never_overdrawn_or_raised_past_its_cap() {
    let adjust = |balance: Value| {
        let wallets = (1..=40).map(|id| json!([id, format!("W-{id}"), id * 100, id * 100 + 90]));
        let database =
            Database::default().table("wallets", "id, ref:text!, balance, cap", wallets.collect());
        let inputs = json!({ "wallet": "W-5", "amount": 30 });
        Lesson::new(database, "Adjust the wallet.", inputs).update("wallets", 5, balance)
    };
    check(
        adjust(json!({ "balance": 470 })),
        &["The input amount must not exceed the wallet's balance."],
    );
    check(
        adjust(json!({ "balance": 530 })),
        &["The wallet's new balance must not exceed the wallet's cap."],
    );
}
