//! The job's effect, told from coincidence and from the application's bookkeeping.

use rigorrun_generate::job::{Job, LearnError, RulesFile};
use serde_json::{Value, json};

use super::{Lesson, status_of};
use crate::support::Database;

const REFUNDS: &str = "id, order_id:int>orders, amount_cents, local_id, tax_rate";

/// Order 19 costs 100 with 19 of tax. Each of the `earlier` refunds has a parcel.
fn shop(earlier: i64, inputs: Value) -> Lesson {
    let orders = (1..=30).map(|n| json!([n, format!("A-{n}"), 81 + n, 100 + n + n % 19 * 7, 0]));
    let refunds = (1..=earlier).map(|n| json!([n, n, 1000 + 7 * n, 40 + n, 19]));
    let database = Database::default()
        .table(
            "orders",
            "id, ref:text!, price, total, num_refunds",
            orders.collect(),
        )
        .table("refunds", REFUNDS, refunds.collect())
        .table(
            "parcels",
            "id, order_id:int>orders",
            (1..=earlier).map(|n| json!([n, n])).collect(),
        );
    Lesson::new(database, "Refund it.", inputs)
}

fn with_refund(lesson: Lesson, order: i64, local_id: i64) -> Lesson {
    let row = json!({ "id": 90, "order_id": order, "amount_cents": 4500, "local_id": local_id, "tax_rate": 19 });
    lesson.insert("refunds", row)
}

fn refund(earlier: i64, order: i64, local_id: i64) -> Lesson {
    let inputs = json!({ "order": format!("A-{order}"), "amount": 45.00 });
    with_refund(shop(earlier, inputs), order, local_id)
}

fn after_both(first: Lesson, second: Lesson) -> Job {
    let mut file = RulesFile::default();
    first.teach(&mut file);
    second.teach(&mut file);
    file.jobs.remove(0)
}

#[test]
fn one_coincidence_is_never_observed() {
    let job = refund(0, 19, 19).job();
    assert_eq!(
        status_of(&job, "amount_cents is the input amount times 100"),
        "observed"
    );
    assert_eq!(status_of(&job, "local_id to the order's id"), "inferred");
    assert_eq!(
        status_of(&job, "tax_rate to the order's total minus"),
        "inferred"
    );
    assert!(job.advice().unwrap().contains("r2, r3 in doubt"));
}

#[test]
fn history_or_a_second_demonstration_refutes_it() {
    let job = refund(8, 19, 19).job();
    assert_eq!(status_of(&job, "local_id is any value"), "observed");
    assert_eq!(status_of(&job, "tax_rate to 19."), "observed");
    let job = after_both(refund(0, 19, 19), refund(0, 22, 5));
    assert_eq!(status_of(&job, "local_id is any value"), "observed");
    assert_eq!(status_of(&job, "tax_rate is any value"), "observed");
    assert_eq!(job.advice(), None);
}

#[test]
fn a_row_with_nothing_from_the_ticket_is_required_once_it_is_borne_out() {
    let parcel = |earlier, order| {
        refund(earlier, order, 50).insert("parcels", json!({ "id": 90, "order_id": order }))
    };
    let status = |job: Job| status_of(&job, "leaves a row in parcels");
    assert_eq!(status(parcel(0, 21).job()), "inferred");
    assert_eq!(status(parcel(8, 21).job()), "observed");
    assert_eq!(status(after_both(parcel(0, 21), parcel(0, 22))), "observed");
    assert_eq!(
        status(after_both(refund(0, 21, 50), parcel(0, 22))),
        "inferred"
    );
    let vanished = after_both(parcel(0, 21), refund(0, 22, 50));
    assert_eq!(
        json!(vanished)["signIn"],
        json!([{ "table": "parcels", "kind": "created" }])
    );
}

#[test]
fn a_counter_is_allowed_but_never_observed() {
    let counted = |order: u64| {
        refund(0, order as i64, 50).update("orders", order, json!({ "num_refunds": 1 }))
    };
    assert_eq!(
        status_of(&after_both(counted(21), counted(22)), "updates the order"),
        "inferred"
    );
}

#[test]
fn an_id_that_is_stored_but_matches_no_row_is_refused() {
    let lesson = shop(0, json!({ "order_id": 777 }));
    let learnt = with_refund(lesson, 777, 50).try_to_teach(&mut RulesFile::default());
    let Err(LearnError::Untied(untied)) = learnt else {
        panic!("it was accepted");
    };
    assert_eq!(
        untied[0].1,
        "(777) is stored as an id, but matches no row that is read"
    );
}
