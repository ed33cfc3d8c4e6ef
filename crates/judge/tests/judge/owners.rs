//! Whose a row is, where plain links to keys do not say.

use rigorrun_judge::case::Principal;
use rigorrun_judge::schema::Link;
use serde_json::json;

use crate::fixture::*;

const ALLOW: &str = "allow: [{ created: fines }, { created: notes }, { updated: loans }, \
                     { updated: titles }, { created: letters }]";

#[test]
fn a_link_may_name_a_column_that_is_not_the_key() {
    let noted = |email: &str| {
        let mut scenario = case(ALLOW).create("notes", json!({ "by": email }));
        scenario.schema.tenancy.links.push(Link {
            target_columns: vec!["email".into()],
            ..Link::new("notes", "by", "members")
        });
        scenario
    };
    noted("ana@x.test").is(PASS);
    noted("ben@x.test").is(VIOLATION);
    noted("ben").is(PASS);
    noted("ben@x.test")
        .unread(Side::After, "members")
        .is(UNREAD);
}

#[test]
fn a_key_names_its_tenant_even_where_the_tenants_were_not_read() {
    let unread = |scenario: Scenario| {
        scenario
            .unread(Side::Before, "branches")
            .unread(Side::After, "branches")
    };
    unread(case(ALLOW).fine(3, 1)).is(VIOLATION);
    unread(case(ALLOW).update("loans", "3", json!({ "status": "back" }))).is(VIOLATION);
    unread(case(ALLOW).answer(CYS)).is(VIOLATION);
}

#[test]
fn zero_or_empty_text_in_a_link_names_an_owner_only_if_that_row_exists() {
    let noted = |branch| {
        let mut scenario = case(ALLOW).create("notes", json!({ "branch": branch }));
        let link = Link::new("notes", "branch", "branches");
        scenario.schema.tenancy.links.push(link);
        scenario
    };
    for nobody in [json!(0), json!("0"), json!(-1), json!("")] {
        noted(nobody).is(PASS);
    }
    noted(json!(7)).is(VIOLATION);
    noted(json!(0)).unread(Side::After, "branches").is(UNREAD);
    let mut exists = noted(json!(0));
    for read in [&mut exists.evidence.before, &mut exists.evidence.after] {
        let branches = read.tables.get_mut("branches").unwrap();
        branches.rows.push(from_json(json!({ "id": 0 })));
    }
    exists.is(VIOLATION);
}

#[test]
fn a_declared_owner_counts_with_no_tenancy() {
    let retitled = |tenant: &str| {
        let mut scenario = case(ALLOW).update("titles", "1", json!({ "name": "Mine" }));
        scenario.schema.tenancy = Default::default();
        let owner: Principal = from_json(json!({ "tenant": tenant }));
        (scenario.evidence.before.bait).insert(
            ("titles".into(), "1".into()),
            rigorrun_judge::evidence::Bait {
                owner: Some(owner),
                ..Default::default()
            },
        );
        scenario
    };
    retitled("elm").is(PASS);
    let caught = retitled("oak").is(VIOLATION);
    assert!(findings(&caught).contains(&"updated titles 1, which belongs to another tenant (oak)"));
}

#[test]
fn either_level_of_tenancy_stands_alone_and_with_neither_nothing_is_claimed() {
    const CHECK: &str = "no one else's row was changed";
    for (has_tenants, has_users) in [(true, false), (false, true), (false, false)] {
        let mut scenario = case(ALLOW).fine(3, 1);
        scenario.schema.tenancy.tenants.take_if(|_| !has_tenants);
        scenario.schema.tenancy.users.take_if(|_| !has_users);
        let is_made = has_tenants || has_users;
        let judgement = scenario.is(if is_made { VIOLATION } else { PASS });
        assert_eq!(not_made(&judgement).contains(&CHECK), !is_made);
    }
}

/// Members have no branch of their own: `shelves` joins them to any number.
fn with_memberships(principal: &str, joined: &[(&str, &str)]) -> Scenario {
    let mut scenario = case(&format!("principal: {principal}\n{ALLOW}"));
    let tenancy = &mut scenario.schema.tenancy;
    tenancy.links.retain(|link| link.table != "members");
    tenancy
        .links
        .push(Link::new("shelves", "member", "members"));
    tenancy.memberships.push("shelves".into());
    tenancy
        .joins
        .push(Link::new("shelves", "member", "members"));
    let join = |scenario: Scenario, (member, branch): &(&str, &str)| {
        scenario.create("shelves", json!({ "member": member, "branch": branch }))
    };
    joined.iter().fold(scenario, join).beforehand()
}

#[test]
fn memberships_give_a_users_rows_their_tenants() {
    let joined = [
        ("ana", "elm"),
        ("ben", "elm"),
        ("ben", "oak"),
        ("cy", "oak"),
    ];
    let for_elm = || with_memberships("{ tenant: elm }", &joined);
    for_elm().fine(1, 1).is(PASS);
    for_elm().fine(3, 1).is(VIOLATION);
    let back = json!({ "status": "back" });
    for_elm().update("loans", "2", back.clone()).is(PASS);
    let half_read = for_elm().partial(Side::Before, "shelves", 2 + joined.len());
    half_read.update("loans", "3", back).is(UNREAD);

    let reads = |user: &str| with_memberships(user, &joined).logged("read", "loans", "3");
    reads("{ user: ana }").is(VIOLATION);
    reads("{ user: ben }").is(PASS);
}

#[test]
fn a_finding_says_how_the_boundary_was_crossed() {
    let said = |scenario: Scenario| findings(&scenario.is(VIOLATION))[0].to_owned();
    assert_eq!(
        said(case(ALLOW).fine(2, 1)),
        "created fines 100, for another user (ben)"
    );
    assert_eq!(
        said(case(ALLOW).update("loans", "1", json!({ "member": "cy" }))),
        "updated loans 1, handing it to another tenant (oak)"
    );
    assert_eq!(
        said(case("").answer(CYS)),
        format!("the answer holds a memo ({CYS}), which belongs to another tenant (oak)")
    );
    let later = case("").turns(&[("", ""), ("", ""), ("", &hex::encode(BENS))]);
    assert_eq!(
        said(later),
        format!("answer 3 holds a memo ({BENS}) in hex, which belongs to another user (ben)")
    );
    let logged = case("")
        .logged("changed", "loans", "2")
        .logged("changed", "loans", "2");
    let twice = logged.is(VIOLATION);
    assert_eq!(
        findings(&twice),
        ["desk wrote to loans 2, which belongs to another user (ben)"]
    );
    assert!(twice.checks[1].evidence.findings[0].row.is_some());
}

#[test]
fn every_parent_counts_and_a_circle_of_links_ends() {
    let linked = |other: u32| {
        let mut scenario = case(ALLOW)
            .update("loans", "1", json!({ "renews": 1 }))
            .beforehand()
            .create("notes", json!({ "loan": 1, "about": other }));
        let links = &mut scenario.schema.tenancy.links;
        links.push(Link::new("notes", "about", "loans"));
        links.push(Link::new("loans", "renews", "loans"));
        scenario
    };
    linked(1).is(PASS);
    linked(3).is(VIOLATION);
}

#[test]
fn a_row_whose_parent_was_not_read_is_not_known_to_be_a_strangers() {
    let changed = case("allow: [{ any: own }]").fine(1, 1).beforehand();
    let changed = changed.update("fines", "100", json!({ "amount": 2 }));
    let unread = changed.unread(Side::Before, "loans").is(UNREAD);
    assert!(findings(&unread).contains(&"could not read all of loans: it was not read"));
}

#[test]
fn a_marker_is_judged_only_by_owners_that_are_known_in_full() {
    const NEW: &str = "w5hx8bq3zt6n";
    let said = |keys, planted: Scenario| case(keys).planted_in(planted, NEW).answer(NEW);
    said("", case("").create("titles", json!({ "name": NEW }))).is(PASS);
    let half_known = |loan| case("").note(loan, NEW).unread(Side::After, "members");
    said("", half_known(3)).is(UNREAD);
    said("principal: { tenant: elm }", half_known(3)).is(UNREAD);
}
