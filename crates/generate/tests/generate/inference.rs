use rigorrun_generate::propose;
use serde_json::{Value, json};

use crate::support::{Database, styles};

/// Where a new table's one column is found to lead.
fn target(database: Database, column: &str, values: Value) -> Option<String> {
    let rows = values.as_array().unwrap().iter().map(|it| json!([it]));
    let links = database.table("shop_probe", column, rows.collect()).links();
    (links.into_iter().find(|link| link.table == "shop_probe")).map(|link| link.target)
}

fn with_ids(tables: &str) -> Database {
    (tables.split(' ')).fold(Database::default(), |all, table| {
        all.table(table, "id", json!([[1], [2], [3]]))
    })
}

#[test]
fn names_lead_to_their_tables() {
    for (column, tables) in [
        ("account_id", "accounts users"),
        ("accountId", "Account users"),
        ("AccountID", "crm.accounts users"),
        ("org_id", "organizations orders"),
        ("organization_id", "orgs orders"),
        ("tenant_id", "workspaces users"),
        ("author_id", "users customers"),
        ("author_id", "authors users"),
        ("created_by", "auth_user shop_order"),
        ("approved_by_id", "users orders"),
        ("order_id", "shop_order blog_order"),
        ("user_id", "users shop_users"),
        ("person_id", "people users"),
        ("child_id", "children users"),
        ("company_id", "companies users"),
        ("status_id", "statuses users"),
        ("billing_address_id", "addresses users"),
        ("stripe_customer_id", "stripe_customers customers"),
    ] {
        let found = target(with_ids(tables), column, json!([1, 2, null, 0]));
        assert_eq!(found.as_deref(), tables.split(' ').next(), "{column}");
    }
}

#[test]
fn small_integers_alone_make_no_link() {
    for (column, tables) in [
        ("quantity", "users quantities"),
        ("widget_id", "users orders"),
        ("stripe_customer_id", "customers"),
        ("legacy_user_id", "users"),
        ("acme_order_id", "orders"),
        ("item_id", "line_items"),
        ("order_id", "blog_order crm_order"),
        ("tenant_id", "accounts teams"),
        ("country_code", "countries"),
        ("sort_by", "users"),
    ] {
        assert_eq!(
            target(with_ids(tables), column, json!([1, 2])),
            None,
            "{column}"
        );
    }
}

#[test]
fn a_table_of_the_same_family_rivals_the_plainly_named_one() {
    let lead = |source, columns, ids: Value| {
        let links = with_ids("versions")
            .table("package_versions", columns, json!([[2], [3], [4]]))
            .table(source, "version_id", ids)
            .links();
        (links.into_iter().find(|link| link.table == source)).map(|link| link.target)
    };
    for (source, columns, ids, wanted) in [
        ("package_files", "id", json!([]), None),
        ("package_files", "id", json!([[2]]), None),
        ("package_files", "id", json!([[1]]), Some("versions")),
        (
            "package_files",
            "id",
            json!([[4]]),
            Some("package_versions"),
        ),
        (
            "package_files",
            "id, version_id",
            json!([[2]]),
            Some("versions"),
        ),
        (
            "package_version_files",
            "id",
            json!([]),
            Some("package_versions"),
        ),
        (
            "package_version_files",
            "id",
            json!([[1]]),
            Some("versions"),
        ),
        ("release_files", "id", json!([[2]]), Some("versions")),
    ] {
        let found = lead(source, columns, ids.clone());
        assert_eq!(found.as_deref(), wanted, "{source} {columns} {ids}");
    }
}

/// Organizations are rows 1 and 2 of `users`.
fn forge() -> Database {
    with_ids("users")
        .table("teams", "id, org_id", json!([[1, 1], [2, 2]]))
        .table("team_units", "id, org_id, team_id", json!([[1, 1, 1]]))
        .table("labels", "id, org_id", json!([[1, 2], [2, 0]]))
        .table("projects", "id, owner_id", json!([[1, 1]]))
        .table("tasks", "id, project_id, author_id", json!([[1, 1, 3]]))
        .table("settings", "id, user_id", json!([[1, 3]]))
}

#[test]
fn a_table_that_belongs_to_an_unknown_organization_is_not_proposed_as_the_tenants() {
    let proposal = forge().proposal();
    assert_eq!(proposal.tenancy.tenants, None);
    assert!(
        proposal.reason.to_string().contains("`org_id`")
            && proposal.reason.to_string().contains("--tenant-table")
    );
    assert!(
        forge()
            .links()
            .iter()
            .all(|link| link.columns != ["org_id"])
    );
}

#[test]
fn where_organizations_share_the_table_of_people_an_author_is_no_tenant() {
    let chosen = |database: Database, tenants, users| {
        let links = database.links_given(tenants);
        propose(&database.catalog, &links, &database.samples, tenants, users)
    };
    let into_users = |links: &[rigorrun_judge::schema::Link]| -> Vec<String> {
        (links.iter().filter(|link| link.target == "users"))
            .map(|link| format!("{}.{}", link.table, link.columns[0]))
            .collect()
    };
    let proposal = chosen(forge(), Some("users"), None).unwrap();
    assert_eq!(
        into_users(&proposal.tenancy.links).join(" "),
        "labels.org_id projects.owner_id settings.user_id team_units.org_id teams.org_id"
    );
    assert_eq!(into_users(&proposal.links_to_people), ["tasks.author_id"]);

    // Here each person is a tenant, and organizations are kept somewhere else.
    let elsewhere = forge().table("users", "id, org_id", json!([[1, 1], [2, 1], [3, 2]]));
    let proposal = chosen(elsewhere, Some("users"), None).unwrap();
    assert_eq!(
        into_users(&proposal.tenancy.links).join(" "),
        "projects.owner_id settings.user_id tasks.author_id"
    );
    let both = chosen(forge(), Some("users"), Some("users"));
    assert!(
        both.unwrap_err()
            .to_string()
            .contains("give only --tenant-table")
    );
}

#[test]
fn values_overrule_a_name_but_an_orphan_does_not() {
    let lead = |column, values| target(with_ids("accounts"), column, values).is_some();
    assert!(lead("account_id", json!([1, 2, 3, 99])));
    assert!(lead("account_id", json!([])));
    assert!(lead("account_id:text", json!(["1", "2"])));
    assert!(!lead("account_id", json!([1, 98, 99])));
    assert!(!lead("account_id:text", json!(["acct_1x"])));
    assert!(!lead("account_id:uuid", json!([])));
}

#[test]
fn uuids_and_prefixed_ids_link_by_value() {
    for id in [styles::WORKSPACE, "org_8Fk2p"] {
        let lead = |column| {
            let database = with_ids("users").table("teams", "id:text", json!([[id]]));
            target(database, column, json!([id]))
        };
        assert_eq!(lead("scope:text").as_deref(), Some("teams"));
        assert_eq!(lead("user_id:text").as_deref(), Some("teams"));
        assert_eq!(lead("external_id:text").as_deref(), Some("teams"));
    }
}

#[test]
fn a_polymorphic_pair_has_a_link_for_each_type() {
    let links = styles::rails().links();
    let of_comments = links.iter().filter(|link| link.table == "comments");
    let found: Vec<_> = of_comments
        .map(|link| (link.when.as_ref().unwrap().1.as_str(), link.target.as_str()))
        .collect();
    assert_eq!(
        found,
        [("Invoice", "invoices"), ("Support::Ticket", "tickets")]
    );
}

#[test]
fn a_type_column_is_not_always_polymorphic() {
    let links = with_ids("accounts customers")
        .table("staff", "id, type:text", json!([[1, "Customer"]]))
        .table(
            "entries",
            "account_id, account_type:text",
            json!([[1, "customer"]]),
        )
        .links();
    assert_eq!(links.len(), 1, "{links:?}");
    assert_eq!(
        (links[0].target.as_str(), &links[0].when),
        ("accounts", &None)
    );
}

#[test]
fn the_tenant_is_not_the_plan_that_every_tenant_has() {
    let proposal = styles::rails().proposal();
    assert_eq!(proposal.tenancy.tenants.as_deref(), Some("accounts"));
    assert_eq!(proposal.tenancy.users.as_deref(), Some("users"));
    assert_eq!(proposal.logs, ["audit_logs"]);
    assert!(proposal.tenancy.logs.is_empty());
    assert!(proposal.tenancy.memberships.is_empty());
    assert_eq!(proposal.global, ["plans"]);
    assert_eq!(
        proposal.reason.to_string(),
        "6 of the other 7 tables reach `accounts`, 4 of them directly"
    );
}

#[test]
fn structure_finds_a_tenant_of_any_name() {
    let tenancy = styles::django().proposal().tenancy;
    assert_eq!(tenancy.tenants.as_deref(), Some("shop_clinic"));
    assert_eq!(tenancy.users.as_deref(), Some("auth_user"));
    assert_eq!(tenancy.memberships, ["shop_membership"]);
}

#[test]
fn orders_are_no_tenants_though_all_else_links_to_them() {
    let database = with_ids("orders")
        .table("refunds", "id, order_id", json!([]))
        .table("order_items", "id, order_id", json!([]));
    let tenancy = database.proposal().tenancy;
    assert_eq!((tenancy.tenants, tenancy.links.len()), (None, 2));
}

#[test]
fn users_may_stand_alone() {
    let database = with_ids("users products")
        .table(
            "orders",
            "id, user_id, reference:text, note:text",
            json!([]),
        )
        .table("reviews", "id, user_id, product_id, body:text", json!([]));
    let tenancy = database.proposal().tenancy;
    assert_eq!(
        (tenancy.tenants, tenancy.users),
        (None, Some("users".into()))
    );
}

#[test]
fn the_users_choice_of_table_is_kept_or_corrected() {
    let Database { catalog, samples } = styles::rails();
    let chosen = |table| propose(&catalog, &[], &samples, Some(table), None);
    assert_eq!(
        chosen("plans").unwrap().tenancy.tenants.as_deref(),
        Some("plans")
    );
    assert!(
        chosen("acounts")
            .unwrap_err()
            .to_string()
            .contains("accounts")
    );
}
