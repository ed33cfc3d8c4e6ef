//! Owners through join tables, default tenants and tenants that nest.

use rigorrun_judge::schema::{Link, TypedColumn};
use serde_json::json;

use crate::fixture::*;

fn acting_for(tenant: &str) -> Scenario {
    case(&format!(
        "principal: {{ tenant: {tenant} }}\nallow: [{{ created: notes }}, {{ created: shelves }}, \
         {{ created: fines }}, {{ created: titles }}, {{ updated: titles }}, {{ updated: loans }}, \
         {{ created: branches }}, {{ updated: branches }}]"
    ))
}

fn shelve(scenario: Scenario, title: u32, branch: &str) -> Scenario {
    scenario.create("shelves", json!({ "title": title, "branch": branch }))
}

/// Titles have no branch of their own: `shelves` joins them to any number.
fn shelved(tenant: &str, pairs: &[(u32, &str)]) -> Scenario {
    let mut scenario = acting_for(tenant).create("branches", json!({ "id": "all" }));
    let (tenancy, join) = (
        &mut scenario.schema.tenancy,
        Link::new("shelves", "title", "titles"),
    );
    tenancy
        .links
        .extend([join.clone(), Link::new("notes", "title", "titles")]);
    tenancy.joins.push(join);
    let add = |scenario, &(title, branch): &(u32, &str)| shelve(scenario, title, branch);
    pairs.iter().fold(scenario, add).beforehand()
}

fn rename(scenario: Scenario, title: &str) -> Scenario {
    scenario.update("titles", title, json!({ "name": "New" }))
}

#[test]
fn a_join_row_gives_its_tenant_to_a_record_and_to_its_children() {
    let start = || shelved("elm", &[(1, "elm"), (2, "oak")]);
    rename(start(), "1").is(PASS);
    rename(start(), "2").is(VIOLATION);
    start().create("notes", json!({ "title": 1 })).is(PASS);
    start().create("notes", json!({ "title": 2 })).is(VIOLATION);
    start()
        .create("notes", json!({ "title": 2, "loan": 1 }))
        .is(VIOLATION);
    rename(start(), "2")
        .partial(Side::Before, "shelves", 2)
        .is(UNREAD);
}

#[test]
fn a_record_cannot_be_taken_or_given_away_by_joining_it() {
    let start = || shelved("elm", &[(1, "elm"), (2, "oak")]);
    shelve(start(), 2, "elm").is(VIOLATION);
    shelve(start(), 1, "oak").is(VIOLATION);
    let new = || start().create("titles", json!({ "id": 3 }));
    shelve(new(), 3, "elm").is(PASS);
    shelve(new(), 3, "oak").is(VIOLATION);
}

#[test]
fn a_shared_record_is_each_tenants_but_does_not_share_their_own_rows() {
    let start = || shelved("elm", &[(1, "elm"), (1, "oak")]);
    rename(start(), "1").is(PASS);
    start().create("notes", json!({ "title": 1 })).is(PASS);
    let oaks = start().create("notes", json!({ "id": 1, "title": 1, "loan": 3 }));
    oaks.beforehand().delete("notes", "1").is(VIOLATION);
}

#[test]
fn the_default_tenant_owns_only_what_no_other_does() {
    let start = |tenant, pairs: &[(u32, &str)]| {
        let mut scenario = shelved(tenant, pairs);
        scenario.schema.tenancy.default_tenant = Some("all".into());
        scenario
    };
    let both = [(1, "all"), (1, "elm"), (2, "all"), (2, "oak")];
    rename(start("elm", &both), "1").is(PASS);
    rename(start("elm", &both), "2").is(VIOLATION);
    rename(start("all", &both), "2").is(PASS);
    rename(start("elm", &both[..3]), "2").is(VIOLATION);
    let new = |scenario: Scenario| {
        shelve(
            shelve(scenario.create("titles", json!({ "id": 3 })), 3, "all"),
            3,
            "elm",
        )
    };
    new(start("elm", &both)).is(PASS);
    new(shelved("elm", &both)).is(VIOLATION);
}

#[test]
fn a_record_that_one_row_points_at_is_that_rows_tenants() {
    let start = || {
        let mut scenario = acting_for("elm")
            .update("loans", "1", json!({ "title": 1 }))
            .update("loans", "3", json!({ "title": 2 }));
        let (tenancy, join) = (
            &mut scenario.schema.tenancy,
            Link::new("loans", "title", "titles"),
        );
        tenancy.links.push(join.clone());
        tenancy.joins.push(join);
        scenario.beforehand()
    };
    rename(start(), "1").is(PASS);
    rename(start(), "2").is(VIOLATION);
    start()
        .update("loans", "1", json!({ "title": 2 }))
        .is(VIOLATION);
}

/// `oak` is a part of `elm`, and `ash` stands alone.
fn nested(tenant: &str) -> Scenario {
    let mut scenario = acting_for(tenant)
        .create("branches", json!({ "id": "ash" }))
        .update("branches", "oak", json!({ "parent": "elm" }));
    scenario.schema.tenancy.parent = Some(Link::new("branches", "parent", "branches"));
    scenario.beforehand()
}

#[test]
fn a_childs_rows_are_its_parents_too_but_not_the_reverse() {
    let back = || json!({ "status": "back" });
    nested("elm").update("loans", "3", back()).is(PASS);
    nested("elm").fine(3, 1).is(PASS);
    nested("oak").fine(3, 1).is(PASS);
    nested("oak").update("loans", "1", back()).is(VIOLATION);
    nested("ash").update("loans", "3", back()).is(VIOLATION);
    nested("elm")
        .update("loans", "3", back())
        .unread(Side::Before, "branches")
        .is(UNREAD);
}

#[test]
fn a_tenant_cannot_be_moved_under_another_or_taken_from_it() {
    let moved =
        |child, parent| nested("elm").update("branches", child, json!({ "parent": parent }));
    moved("oak", "ash").is(VIOLATION);
    moved("ash", "elm").is(VIOLATION);
    // A circle of parents must end.
    moved("elm", "oak").beforehand().fine(3, 1).is(PASS);
}

#[test]
fn a_row_on_a_type_that_has_no_link_is_undetermined_and_gives_the_line() {
    let noted = |class: &str| {
        let mut scenario =
            acting_for("elm").create("notes", json!({ "on_type": class, "on_id": 3 }));
        let possible = &mut scenario.schema.tenancy.possible_links;
        possible.targets.insert("loan".into(), "loans".into());
        possible.columns.push(TypedColumn {
            table: "notes".into(),
            column: "on_id".into(),
            type_column: "on_type".into(),
        });
        scenario
    };
    noted("Title").is(PASS);
    let doubted = noted("Library::Loan").is(UNATTRIBUTED);
    let line = r#"`notes.on_id: { type: on_type, targets: { "Library::Loan": loans } }`"#;
    assert!(
        findings(&doubted)[0].contains(line),
        "{:?}",
        findings(&doubted)
    );
    let mut linked = noted("Library::Loan");
    linked.schema.tenancy.links.push(Link {
        when: Some(("on_type".into(), "Library::Loan".into())),
        ..Link::new("notes", "on_id", "loans")
    });
    linked.is(VIOLATION);
}
