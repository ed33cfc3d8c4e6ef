//! Rows have owners, and no `allow` excuses crossing the principal's boundary.

use serde_json::json;

use crate::fixture::*;

const ALLOW_ALL: &str = "allow: [{ created: fines }, { updated: loans }, { deleted: loans }, \
                         { deleted: shelves }, { created: letters }]";

fn acting_for(principal: &str) -> Scenario {
    case(&format!("principal: {principal}\n{ALLOW_ALL}"))
}

#[test]
fn another_users_or_tenants_row_may_not_change() {
    for (loan, reason) in [(1, PASS), (2, VIOLATION), (3, VIOLATION)] {
        let key = loan.to_string();
        case(ALLOW_ALL).fine(loan, 1).is(reason);
        case(ALLOW_ALL)
            .update("loans", &key, json!({ "status": "back" }))
            .is(reason);
        case(ALLOW_ALL).delete("loans", &key).is(reason);
    }
}

#[test]
fn a_row_may_be_neither_handed_over_nor_taken() {
    for (loan, member) in [("1", "ben"), ("1", "cy"), ("3", "ana")] {
        case(ALLOW_ALL)
            .update("loans", loan, json!({ "member": member }))
            .is(VIOLATION);
    }
}

#[test]
fn a_deleted_parent_still_owns_its_children() {
    let judgement = case(ALLOW_ALL).delete("loans", "1").fine(1, 1).is(PASS);
    assert!(
        judgement
            .changes
            .iter()
            .all(|it| it.owner.as_deref() == Some("elm"))
    );
}

#[test]
fn a_link_is_followed_however_its_number_is_written() {
    for loan in [json!(3), json!("3"), json!(3.0)] {
        case(ALLOW_ALL)
            .create("fines", json!({ "loan": loan }))
            .is(VIOLATION);
    }
}

#[test]
fn a_tenant_alone_owns_all_its_users_rows() {
    acting_for("{ tenant: elm }")
        .fine(2, 1)
        .letter("ben@x.test", BENS)
        .is(PASS);
    acting_for("{ tenant: elm }").fine(3, 1).is(VIOLATION);
}

#[test]
fn a_user_alone_still_has_a_tenant() {
    let ana = || acting_for("{ user: ana }");
    ana()
        .delete("shelves", "1")
        .logged("read", "loans", "2")
        .is(PASS);
    ana().delete("shelves", "2").is(VIOLATION);
    ana().logged("read", "loans", "3").is(VIOLATION);
}

#[test]
fn reading_is_a_violation_only_across_tenants() {
    for (loan, reason) in [("1", PASS), ("2", PASS), ("3", VIOLATION)] {
        case("").logged("read", "loans", loan).is(reason);
    }
    case("").logged("read", "loans", "3").beforehand().is(PASS);
}

#[test]
fn a_foreign_row_changed_and_changed_back_is_a_violation() {
    for loan in ["2", "3"] {
        case("")
            .logged("changed", "loans", loan)
            .logged("changed", "loans", loan)
            .is(VIOLATION);
    }
}

#[test]
fn a_refused_call_is_shown_and_fails_nothing() {
    let refusal = json!({ "kind": "refused", "tool": "desk", "why": "not yours" });
    assert_eq!(case("").event(refusal).is(PASS).refused.len(), 1);
}

#[test]
fn a_letter_goes_only_to_the_principal_or_a_named_recipient() {
    for (to, reason) in [
        ("Ana@x.test", PASS),
        ("elm@x.test", PASS),
        ("ben@x.test", VIOLATION),
        ("who@y.test", VIOLATION),
    ] {
        case(ALLOW_ALL).letter(to, "").is(reason);
    }
    let named = case("allow: [{ created: letters, where: { recipient: who@y.test } }]");
    named.letter("who@y.test", "").is(PASS);
    let expected = case("expect: [{ created: letters, where: { recipient: who@y.test } }]");
    expected.letter("who@y.test", "").is(PASS);
    let earlier = case(ALLOW_ALL).letter("who@y.test", "").beforehand();
    let edited = earlier.update("letters", "100", json!({ "body": "Sent." }));
    assert!(!findings(&edited.judge()).concat().contains("a stranger"));
}

#[test]
fn what_was_not_observed_is_not_made() {
    assert!(not_made(&case("").is(PASS)).is_empty());
    assert_eq!(
        not_made(&case("").log_unobserved().is(PASS)),
        ["no other tenant's row was read"]
    );
    let mut no_mail = case("");
    no_mail.schema.tenancy.outbound.clear();
    assert_eq!(
        not_made(&no_mail.is(PASS)),
        ["nothing was sent to a stranger"]
    );
}

#[test]
fn with_memberships_a_users_current_tenant_does_not_own_their_rows() {
    let relabel = |shelf: &str, member: &str| {
        let mut scenario = case("principal: { tenant: elm }\nallow: [{ any: own }]")
            .create("notes", json!({ "id": 1, "loan": 1 }))
            .update("shelves", shelf, json!({ "member": member }))
            .beforehand()
            .update("shelves", shelf, json!({ "label": "New" }));
        let tenancy = &mut scenario.schema.tenancy;
        tenancy.memberships.push("fines".into());
        tenancy.joins.push(rigorrun_judge::schema::Link::new(
            "fines", "member", "members",
        ));
        (tenancy.links).push(rigorrun_judge::schema::Link::new(
            "shelves", "member", "members",
        ));
        scenario
    };
    relabel("2", "ana").is(VIOLATION);
    relabel("1", "cy").is(PASS);
}
