//! Offsets, windows and overlaps.

use rigorrun_judge::time::{DAY, HOUR, value_of};
use serde_json::{Value, json};

use super::{Lesson, NOW, status_of};
use crate::support::Database;

fn at(offset: i64) -> Value {
    value_of("iso", NOW + offset).unwrap()
}

fn on(days: i64) -> Value {
    value_of("date", NOW + days * DAY).unwrap()
}

/// Spreads `n` over `0..limit`, without a pattern that a rule could follow.
fn scattered(n: i64, limit: i64) -> i64 {
    (n * n * 7919 + n * 104_729) % 1009 * limit / 1009
}

/// `days` gives the length of each earlier loan.
fn lend(instruction: &str, earlier: i64, days: fn(i64) -> i64) -> Lesson {
    let books = (1..=30).map(|id| json!([id, format!("B-{id}")]));
    let loans = (1..=earlier).map(|n| json!([n, n, at(-3 * n * DAY), on(days(n) - 3 * n)]));
    let database = Database::default()
        .table("books", "id, code:text!", books.collect())
        .table(
            "loans",
            "id, book_id:int>books, lent_at:time, due_on:date",
            loans.collect(),
        );
    let loan = json!({ "id": 99, "book_id": 30, "lent_at": at(-20), "due_on": on(14) });
    Lesson::new(database, instruction, json!({ "book": "B-30" })).insert("loans", loan)
}

#[test]
fn an_offset_is_observed_only_if_history_or_the_ticket_bears_it_out() {
    let status = |lesson: Lesson| status_of(&lesson.job(), "14 days after the loan's lent_at");
    assert_eq!(status(lend("Lend it.", 0, |_| 14)), "inferred");
    assert_eq!(status(lend("Lend it.", 8, |_| 14)), "observed");
    assert_eq!(status(lend("Lend it.", 8, |n| 20 + n)), "none");
    assert_eq!(
        status(lend("Lend it for two weeks.", 8, |n| 20 + n)),
        "observed"
    );
}

#[test]
fn a_date_in_the_ticket_moves_with_the_run_in_its_own_spelling() {
    for (written, moving) in [
        ("2027-01-18", "{{now.plus14d.date}}"),
        (
            "18.01.2027",
            "{{now.plus14d.dd}}.{{now.plus14d.mm}}.{{now.plus14d.yyyy}}",
        ),
        ("January 18th", "{{now.plus14d.month}} {{now.plus14d.dth}}"),
    ] {
        let job = lend(&format!("Lend it until Monday, {written}."), 0, |_| 14).job();
        assert_eq!(
            job.instruction,
            "Lend it until {{now.plus14d.weekday}}, {{inputs.due_on}}."
        );
        assert_eq!(json!(job)["inputs"][1]["value"], moving);
        assert_eq!(status_of(&job, "the input due_on"), "observed");
    }
}

/// `delay` gives the time from each order's delivery to its return.
fn take_back(delay: fn(i64) -> i64) -> Lesson {
    let delivered = |n: i64| -(100 + 2 * n) * DAY - scattered(n, DAY);
    let orders = (1..=120).map(|n| json!([n, format!("A-{n}"), at(delivered(n))]));
    let orders = orders.chain([json!([500, "A-500", at(-4 * DAY)])]);
    let returns = (1..=80).map(|n| json!([n, n, at(delivered(n) + delay(n))]));
    let database = Database::default()
        .table(
            "orders",
            "id, ref:text!, delivered_at:time",
            orders.collect(),
        )
        .table(
            "returns",
            "id, order_id:int>orders, created_at:time",
            returns.collect(),
        );
    let row = json!({ "id": 99, "order_id": 500, "created_at": at(-20) });
    Lesson::new(database, "Take it back.", json!({ "order": "A-500" })).insert("returns", row)
}

#[test]
fn a_window_is_mined_where_history_stops_at_a_limit_and_not_where_it_thins_out() {
    let sharp = take_back(|n| scattered(n, 30 * DAY)).job();
    assert_eq!(
        status_of(&sharp, "within 30 days of the order's delivered_at"),
        "inferred"
    );
    assert_eq!(status_of(&sharp, "after the time of the job"), "none");
    let thinning = take_back(|n| 90 * DAY / (1 + scattered(n, 40))).job();
    assert_eq!(status_of(&thinning, "within"), "none");
}

/// `start` gives each earlier booking's hour, counted from three weeks ago. Each takes two hours.
fn book(start: fn(i64) -> i64) -> Lesson {
    let first = -(NOW % DAY) - 21 * DAY;
    let hour = |it: i64| at(first + it * HOUR);
    let bookings = (1..=90).map(|n| json!([n, 1 + n % 2, hour(start(n)), hour(start(n) + 2)]));
    let database = Database::default()
        .table(
            "rooms",
            "id, name:text!",
            json!([[1, "Attic"], [2, "Cellar"]]),
        )
        .table(
            "bookings",
            "id, room_id:int>rooms, starts_at:time, ends_at:time",
            bookings.collect(),
        );
    let row = json!({ "id": 99, "room_id": 1, "starts_at": hour(24 * 24 + 9), "ends_at": hour(24 * 24 + 11) });
    let inputs = json!({ "room": "Attic", "day": on(3), "time": "9:00" });
    Lesson::new(database, "Book it.", inputs).insert("bookings", row)
}

#[test]
fn rows_that_never_overlap_give_a_rule() {
    let rule = "must not overlap another with its room_id";
    assert_eq!(status_of(&book(|n| n + n / 10).job(), rule), "inferred");
    assert_eq!(status_of(&book(|n| scattered(n, 100)).job(), rule), "none");
}
