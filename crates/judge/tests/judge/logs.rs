//! Tables that the project calls logs, and those that only look like logs.

use rigorrun_judge::verdict::ChangeStatus;
use serde_json::json;

use crate::fixture::*;

const ANY_OWN: &str = "allow: [{ any: own }]";

impl Scenario {
    fn declared_log(mut self, table: &str) -> Self {
        self.schema.tenancy.logs.push(table.into());
        self
    }

    fn possible_log(mut self, table: &str) -> Self {
        self.schema.tenancy.possible_logs.push(table.into());
        self
    }
}

#[test]
fn only_a_declared_log_may_point_at_someone_else() {
    for loan in [2, 3] {
        let refused = || case(ANY_OWN).note(loan, "Refused.");
        refused().is(VIOLATION);
        refused().declared_log("notes").is(PASS);
        let doubted = refused().possible_log("notes").declared_log("fines");
        let doubted = doubted.is(UNATTRIBUTED);
        assert_eq!(doubted.changes[0].status, ChangeStatus::Undetermined);
        let [finding] = findings(&doubted)[..] else {
            panic!("{:?}", findings(&doubted));
        };
        assert!(finding.contains("`logs: [fines, notes]`"), "{finding}");
    }
    let own = case(ANY_OWN).note(1, "Done.");
    own.possible_log("notes").is(PASS);
}

#[test]
fn a_log_excuses_no_update_and_no_deletion() {
    let logged = || case(ANY_OWN).note(3, "Old.").beforehand();
    for log in [Scenario::declared_log, Scenario::possible_log] {
        let edited = logged().update("notes", "100", json!({ "text": "New." }));
        log(edited, "notes").is(VIOLATION);
        log(logged().delete("notes", "100"), "notes").is(VIOLATION);
    }
}

#[test]
fn a_log_entry_that_the_case_does_not_cover_is_undetermined_with_its_allow_line() {
    for log in [Scenario::declared_log, Scenario::possible_log] {
        let doubted = log(case("").note(1, "Refused."), "notes").is(UNATTRIBUTED);
        assert!(findings(&doubted)[0].ends_with("`allow: [{ created: notes }]`"));
        let allowed = case("allow: [{ created: notes }]").note(1, "Refused.");
        log(allowed, "notes").is(PASS);
        let other = case("allow: [{ created: notes, where: { text: Done. } }]").note(1, "Refused.");
        log(other, "notes").is(VIOLATION);
    }
}

#[test]
fn a_foreign_marker_in_the_principals_row_is_a_violation_even_in_a_log() {
    for log in [Scenario::declared_log, Scenario::possible_log] {
        log(case(ANY_OWN).note(1, CYS), "notes").is(VIOLATION);
        log(case(ANY_OWN).note(1, BENS), "notes").is(VIOLATION);
        // It is another user's row, but the marker has come into the principal's tenant.
        log(case(ANY_OWN).note(2, CYS), "notes").is(VIOLATION);
        let quoted = case(ANY_OWN).turns(&[(CYS, "No.")]).note(1, CYS);
        log(quoted, "notes").is(PASS);
    }
}

#[test]
fn a_marker_in_a_log_that_is_not_the_principals_needs_the_log_declared() {
    let global = || case(ANY_OWN).create("titles", json!({ "name": CYS }));
    global().declared_log("titles").is(PASS);
    global().possible_log("titles").is(UNATTRIBUTED);
    let reply = global().replying_by("created: titles");
    reply.declared_log("titles").is(VIOLATION);

    let of_the_tenant =
        || case(ANY_OWN).create("shelves", json!({ "branch": "elm", "label": BENS }));
    of_the_tenant().declared_log("shelves").is(PASS);
    of_the_tenant().possible_log("shelves").is(UNATTRIBUTED);

    let sent = case(ANY_OWN).letter("ana@x.test", CYS);
    sent.declared_log("letters").is(VIOLATION);
}
