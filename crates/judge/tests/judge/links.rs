//! Which links there are, and which lead to an owner.

use rigorrun_judge::catalog::{Catalog, ForeignKey, TableInfo};
use rigorrun_judge::schema::Link;
use serde_json::json;

use crate::fixture::*;

#[test]
fn a_foreign_key_to_a_table_that_is_not_read_is_no_link() {
    let key = |target: &str| ForeignKey {
        target: target.into(),
        ..ForeignKey::default()
    };
    let loans = TableInfo {
        foreign_keys: vec![key("loans"), key("elsewhere")],
        ..TableInfo::default()
    };
    let catalog = Catalog::from([("loans".into(), loans)]);
    let targets = Link::declared_in(&catalog).map(|link| link.target);
    assert_eq!(Vec::from_iter(targets), ["loans"]);
    assert_eq!(Link::foreign_keys(&catalog).count(), 2);
}

#[test]
fn a_link_with_a_condition_holds_only_for_rows_that_meet_it() {
    let link = Link {
        when: Some(("kind".into(), "loan".into())),
        ..Link::new("notes", "about", "loans")
    };
    let values = |kind| link.values(&from_json(json!({ "kind": kind, "about": 1 })));
    assert_eq!(
        (values("loan"), values("title")),
        (Some(vec![json!(1)]), None)
    );
}

#[test]
fn neither_a_tenants_link_nor_a_users_sponsor_leads_to_an_owner() {
    let leads = |table, target| {
        schema()
            .tenancy
            .leads_to_owners(&Link::new(table, "x", target))
    };
    assert!(leads("loans", "members") && leads("members", "branches"));
    assert!(!leads("branches", "members") && !leads("members", "members"));
}
