//! Teaching a job a second time.

use rigorrun_generate::job::{RulesFile, Status};
use serde_json::json;

use super::{Lesson, statements};
use crate::support::Database;

/// Moves order 1 or 2, which are `paid` and `packed`, to `status`.
fn ship(instruction: &str, id: u64, status: &str) -> Lesson {
    let orders = json!([[1, "A-1", "paid"], [2, "A-2", "packed"], [3, "A-3", "void"]]);
    let database = Database::default().table("orders", "id, ref:text!, status:text", orders);
    let lesson = Lesson::new(database, instruction, json!({ "order": format!("A-{id}") }));
    lesson.update("orders", id, json!({ "status": status }))
}

/// The rules after shipping order 1, then `review`, then the `second` demonstration. The first
/// gives r1, the update; r2, that it sets `shipped`; and r3, that the order must be `paid`.
fn merged(review: impl FnOnce(&mut RulesFile), second: Lesson) -> String {
    let mut file = RulesFile::default();
    ship("Post it.", 1, "shipped").teach(&mut file);
    review(&mut file);
    second.teach(&mut file);
    let jobs = file.jobs.iter().map(|job| {
        let doubted = job.rules.iter().filter(|it| !it.exceptions.is_empty());
        let exceptions = doubted.map(|it| format!("{} is broken by {}\n", it.id, it.exceptions[0]));
        format!(
            "{} x{}\n{}{}",
            job.id,
            job.demonstrations,
            statements(job),
            String::from_iter(exceptions)
        )
    });
    jobs.collect()
}

#[test]
fn a_repeated_constant_is_observed_and_starting_states_add_up() {
    insta::assert_snapshot!(merged(|_| {}, ship("Post it.", 2, "shipped")), @"
    post x2
    r1 observed: The job updates the order in orders.
    r2 observed: The job sets the order's status to `shipped`.
    r3 inferred: The order's status must be `paid` or `packed` beforehand.
    ");
}

#[test]
fn a_constant_that_varies_may_be_any_value() {
    insta::assert_snapshot!(merged(|_| {}, ship("Post it.", 1, "sent")), @"
    post x2
    r1 observed: The job updates the order in orders, where status is any value.
    r3 inferred: The order's status must be `paid` beforehand.
    ");
}

#[test]
fn decisions_and_edits_are_kept_even_against_the_new_demonstration() {
    let review = |file: &mut RulesFile| {
        let rules = &mut file.jobs[0].rules;
        rules[0].statement = "It ships.".into();
        (rules[1].status, rules[2].status) = (Status::Rejected, Status::Confirmed);
    };
    insta::assert_snapshot!(merged(review, ship("Post it.", 2, "shipped")), @"
    post x2
    r1 observed: It ships.
    r2 rejected: The job sets the order's status to `shipped`.
    r3 confirmed: The order's status must be `paid` beforehand.
    r3 is broken by the latest demonstration
    ");
}

#[test]
fn another_job_gets_ids_that_were_never_used() {
    let delete_last_rule = |file: &mut RulesFile| drop(file.jobs[0].rules.pop());
    insta::assert_snapshot!(merged(delete_last_rule, ship("Cancel it.", 1, "void")), @"
    post x1
    r1 observed: The job updates the order in orders.
    r2 inferred: The job sets the order's status to `shipped`.
    cancel x1
    r4 observed: The job updates the order in orders.
    r5 inferred: The job sets the order's status to `void`.
    r6 inferred: The order's status must be `paid` beforehand.
    ");
}

#[test]
fn a_status_that_the_instructions_verb_names_needs_no_second_demonstration() {
    let job = ship("Ship it.", 1, "shipped").job();
    assert_eq!(job.rules[1].evidence, "the ticket says so");
    assert_eq!(job.rules[1].status, Status::Observed);
}
