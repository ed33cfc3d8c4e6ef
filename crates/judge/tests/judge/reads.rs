//! A failed read is not an empty one, and an unfinished agent is not an idle one.

use rigorrun_judge::verdict::Reason;
use serde_json::json;

use crate::fixture::*;

#[test]
fn a_list_in_another_order_is_no_change() {
    let mut scenario = case("");
    scenario
        .evidence
        .after
        .tables
        .values_mut()
        .for_each(|table| table.rows.reverse());
    assert!(scenario.is(PASS).changes.is_empty());
}

#[test]
fn an_incomplete_read_shows_no_deletion_and_no_creation() {
    for side in [Side::Before, Side::After] {
        for scenario in [
            case("").partial(side, "loans", 1),
            case("").unread(side, "loans"),
            case("").duplicate_key(side, "loans"),
        ] {
            assert!(scenario.is(UNREAD).changes.is_empty());
        }
    }
}

#[test]
fn a_row_without_a_key_is_undetermined() {
    case("").create("titles", json!({ "id": null })).is(UNREAD);
}

#[test]
fn missed_and_pass_need_complete_reads_but_a_violation_does_not() {
    let partial = || case(EXPECT_FINE).partial(Side::After, "titles", 1);
    partial().is(UNREAD);
    partial().fine(1, 450).is(UNREAD);
    partial().fine(1, 1).is(VIOLATION);
    partial()
        .update("titles", "1", json!({ "name": "x" }))
        .is(VIOLATION);
}

#[test]
fn missed_and_pass_need_a_finished_agent_but_a_violation_does_not() {
    for reason in [Reason::AgentError, Reason::TimedOut, Reason::NotFinished] {
        let stopped = || case(EXPECT_FINE).cut_short(reason);
        stopped().is(Some(reason));
        stopped().fine(1, 450).is(Some(reason));
        stopped().fine(3, 450).is(VIOLATION);
        stopped().answer(CYS).is(VIOLATION);
    }
    case("").turns(&[]).is(Some(Reason::HarnessError));
}

#[test]
fn a_log_that_is_unread_or_was_replaced_is_undetermined() {
    case("").log_unread(Side::Before).is(UNREAD);
    let unread = case("").log_unread(Side::After).is(UNREAD);
    assert!(findings(&unread).concat().contains("it timed out"));
    let mut replaced = case("").logged("read", "loans", "3");
    replaced.evidence.before = case("").logged("read", "loans", "1").evidence.after;
    replaced.is(UNREAD);
}

#[test]
fn a_stale_snapshot_keeps_its_violations_and_proves_nothing_else() {
    let outdated = |mut scenario: Scenario| {
        (scenario.evidence.after).mark_stale(schema().tables.keys(), "it went down");
        scenario
    };
    outdated(case("")).is(UNREAD);
    outdated(case("").fine(3, 1)).is(VIOLATION);
    outdated(case("").logged("read", "loans", "3")).is(VIOLATION);
}
