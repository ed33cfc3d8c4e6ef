//! Proposals for schemas in which links alone do not lead to the right owners.

use rigorrun_generate::{Proposal, TableKind, check_sides, other_tenant};
use serde_json::{Value, json};

use crate::support::{Database, words};

fn two(database: Database, table: &str) -> Database {
    database.table(table, "id, name:text", json!([[1, "Alder"], [2, "Birch"]]))
}

fn organizations() -> Database {
    two(Database::default(), "organizations")
}

fn joins(proposal: &Proposal) -> Vec<String> {
    let joins = proposal.tenancy.joins.iter();
    joins
        .map(|it| format!("{}.{}", it.table, it.columns[0]))
        .collect()
}

fn doubts(proposal: &Proposal) -> String {
    proposal.doubts.iter().map(|it| format!("{it}\n")).collect()
}

fn tenants(database: &Database) -> Option<String> {
    database.proposal().tenancy.tenants
}

#[test]
fn the_tenant_is_the_table_that_every_project_is_inside() {
    let studio = |link: &str, rows: Value| {
        let start = organizations().table("projects", &format!("id, {link}, name:text"), rows);
        (0..8).fold(start, |database, n| {
            database.table(
                &format!("sketches{n}"),
                "id, project_id:int>projects, note:text",
                json!([]),
            )
        })
    };
    let inside = studio("organization_id:int>organizations", json!([[1, 1, "A"]]));
    assert_eq!(tenants(&inside).as_deref(), Some("organizations"));
    assert!(doubts(&inside.proposal()).contains("--tenant-table projects"));
    let seldom = studio(
        "organization_id:int?>organizations",
        json!([[1, null, "A"]]),
    );
    assert_eq!(tenants(&seldom).as_deref(), Some("projects"));
}

#[test]
fn a_company_that_belongs_to_an_account_is_not_outside_it() {
    let database = Database::default()
        .table("accounts", "id, company_id", json!([[1, 1]]))
        .table("companies", "id, account_id", json!([[1, 1], [2, 1]]))
        .table("deals", "id, account_id, title:text", json!([]));
    assert_eq!(tenants(&database).as_deref(), Some("accounts"));
}

#[test]
fn a_project_that_holds_the_people_is_the_tenant_though_more_links_to_a_transaction() {
    let start = two(two(Database::default(), "project"), "transaction")
        .table("person", "id, project_id:int>project", json!([[1, 1]]))
        .table(
            "bill",
            "id, payer_id:int>person, amount",
            json!([[1, 1, 5]]),
        );
    let database = ["a", "b", "c", "d"].iter().fold(start, |database, name| {
        database.table(&format!("{name}_version"), "id, transaction_id", json!([]))
    });
    let tenancy = database.proposal().tenancy;
    assert_eq!(
        (tenancy.tenants.as_deref(), tenancy.users),
        (Some("project"), None)
    );
}

#[test]
fn a_membership_is_found_by_its_member_and_not_by_the_inviter() {
    let proposal = two(two(Database::default(), "accounts"), "users")
        .table(
            "account_users",
            "id, account_id, inviter_id:int?, user_id, role:text",
            json!([[1, 1, null, 1, "a"]]),
        )
        .proposal();
    assert_eq!(proposal.tenancy.memberships, ["account_users"]);
    assert_eq!(joins(&proposal), ["account_users.user_id"]);
}

fn staff_and_customers(customer: Value) -> Proposal {
    two(organizations(), "users")
        .table(
            "memberships",
            "user_id, organization_id",
            json!([[1, 1], [2, 2]]),
        )
        .table("password_resets", "id, user_id, token:text", json!([]))
        .table(
            "customers",
            "id, organization_id, email:text",
            json!([[1, 1, "a@x.test"]]),
        )
        .table(
            "bills",
            "id, organization_id, customer_id:int?, approved_by, total",
            json!([[1, 1, customer, 1, 5]]),
        )
        .proposal()
}

#[test]
fn users_are_those_whom_the_main_rows_belong_to_and_staff_still_reach_their_tenant() {
    let proposal = staff_and_customers(json!(1));
    assert_eq!(proposal.tenancy.users.as_deref(), Some("customers"));
    assert_eq!(
        proposal.path_to_owners("password_resets"),
        ["users", "memberships", "organizations"]
    );
    assert!(
        proposal
            .ranked
            .iter()
            .any(|it| it.table == "bills" && it.is_personal)
    );
    assert!(doubts(&proposal).contains("`tenancy: { users: null }`"));
}

#[test]
fn no_users_are_proposed_where_the_main_rows_name_nobody() {
    let proposal = staff_and_customers(json!(null));
    assert_eq!(proposal.tenancy.users, None);
    assert_eq!(proposal.tenancy.memberships, ["memberships"]);
    assert!(proposal.ranked.iter().all(|it| !it.is_personal));
}

#[test]
fn staff_reach_their_tenant_through_a_team() {
    let proposal = two(organizations(), "users")
        .table("teams", "id, organization_id", json!([[1, 1]]))
        .table("team_members", "id, team_id, user_id", json!([[1, 1, 1]]))
        .table("team_watchers", "id, team_id, user_id", json!([[1, 1, 2]]))
        .proposal();
    assert_eq!(joins(&proposal), ["team_members.user_id"]);
}

/// Channel 1 has every row, and the others have one each.
fn channels() -> Database {
    let start = Database::default()
        .table(
            "channel",
            "id, code:text",
            json!([[3, "birch"], [2, "alder"], [1, "all"]]),
        )
        .table(
            "customer",
            "id, email:text",
            json!([[1, "a@x.test"], [2, "b@x.test"]]),
        )
        .table(
            "order",
            "id, customer_id, code:text",
            json!([[1, 1, "A"], [2, 2, "B"]]),
        )
        .table("payment", "id, order_id, amount", json!([[1, 1, 5]]))
        .table("product", "id, sku:text", json!([[1, "A"], [2, "B"]]))
        .table("delivery", "id, carrier:text", json!([[1, "A"]]))
        .table("order_deliveries", "order_id, delivery_id", json!([[1, 1]]));
    ["customer", "order", "product"]
        .iter()
        .fold(start, |database, table| {
            let rows = json!([[1, 1], [1, 2], [2, 1], [2, 3]]);
            database.table(
                &format!("{table}_channels"),
                &format!("{table}_id, channel_id"),
                rows,
            )
        })
}

#[test]
fn rows_belong_to_tenants_through_join_tables() {
    let proposal = channels().proposal();
    assert_eq!(proposal.tenancy.tenants.as_deref(), Some("channel"));
    assert_eq!(proposal.tenancy.default_tenant.as_deref(), Some("1"));
    assert_eq!(
        joins(&proposal),
        words(
            "customer_channels.customer_id order_channels.order_id product_channels.product_id order_deliveries.delivery_id"
        )
    );
    assert_eq!(proposal.global, [""; 0]);
}

#[test]
fn a_list_that_tenants_pick_from_is_nobodys() {
    let proposal = two(two(organizations(), "modules"), "themes")
        .table(
            "organization_modules",
            "organization_id, module_id",
            json!([[1, 1], [1, 2], [2, 1], [2, 2]]),
        )
        .table(
            "organization_themes",
            "organization_id, theme_id",
            json!([[1, 1], [1, 2], [2, 1]]),
        )
        .proposal();
    assert_eq!(proposal.global, ["modules", "themes"]);
    assert_eq!(proposal.tenancy.default_tenant, None);
}

#[test]
fn a_row_that_one_record_points_at_is_a_part_of_it() {
    let proposal = two(two(organizations(), "layouts"), "fonts")
        .table(
            "letters",
            "id, organization_id, layout_id:int!, font_id:int!, body:text",
            json!([[1, 1, 1, 1], [2, 2, 2, 1]]),
        )
        .proposal();
    assert_eq!(
        (joins(&proposal), proposal.global),
        (words("letters.layout_id"), words("fonts"))
    );
}

#[test]
fn the_other_side_never_holds_the_tenants_rows_or_is_held_by_it() {
    let teams = Database::default()
        .table(
            "teams",
            "id, parent_id:int?",
            json!([[2, null], [4, 3], [3, 1], [1, null]]),
        )
        .table("parcels", "id, team_id", json!([[1, 1], [2, 3], [3, 4]]));
    for (database, tenant, other, refused) in [(teams, "1", "2", "4"), (channels(), "2", "3", "1")]
    {
        let Database { catalog, samples } = &database;
        let tenancy = database.proposal().tenancy;
        assert_eq!(
            other_tenant(catalog, &tenancy, samples, tenant).as_deref(),
            Some(other)
        );
        let check = |a, b| check_sides(catalog, &tenancy, samples, a, Some(b)).is_ok();
        assert!(check(tenant, other) && !check(tenant, refused) && !check(refused, tenant));
    }
}

#[test]
fn organizations_are_found_among_people_by_their_type() {
    let forge = |people: Value| {
        Database::default()
            .table("user", "id, type", people)
            .table("team", "id, org_id", json!([[1, 1], [2, 2]]))
            .table("label", "id, org_id", json!([[1, 2], [2, 0]]))
            .table("org_user", "id, org_id, uid", json!([[1, 1, 3]]))
            .table("repository", "id, owner_id", json!([[1, 1]]))
            .table(
                "issue",
                "id, repo_id, poster_id, name:text",
                json!([[1, 1, 3, "A"]]),
            )
            .table("access_token", "id, uid", json!([[1, 3]]))
    };
    let proposal = forge(json!([[1, 1], [2, 1], [3, 0]])).proposal();
    assert_eq!(proposal.path_to_owners("issue"), ["repository", "user"]);
    assert_eq!(proposal.path_to_owners("access_token"), ["user"]);
    let people = proposal.links_to_people.iter().map(|it| &it.columns[0]);
    assert_eq!(Vec::from_iter(people), ["poster_id", "uid"]);
    assert_eq!(tenants(&forge(json!([[1, 1], [2, 0], [3, 0]]))), None);
}

#[test]
fn business_tables_with_rows_come_first_and_machinery_last() {
    let rows = |count: u32, rest: fn(u32) -> Vec<Value>| {
        let row = |n| [vec![json!(n), json!(n % 2 + 1)], rest(n)].concat();
        json!(Vec::from_iter((1..=count).map(row)))
    };
    let text = |n| vec![json!(format!("T{n}"))];
    let ranked = organizations()
        .table(
            "api_tokens",
            "id, organization_id, token:text",
            rows(20, text),
        )
        .table(
            "audit_logs",
            "id, organization_id, action:text",
            rows(20, text),
        )
        .table("banners", "id, organization_id, title:text", rows(2, text))
        .table(
            "invoices",
            "id, organization_id, number:text, total",
            json!([]),
        )
        .table(
            "mail_settings",
            "id, organization_id, email:text",
            rows(2, text),
        )
        .table(
            "zorbs",
            "id, organization_id, code:text, status:text, total",
            rows(12, |n| {
                vec![json!(format!("Z{n}")), json!("paid"), json!(n)]
            }),
        )
        .table(
            "zorb_lines",
            "id, zorb_id, price",
            rows(12, |n| vec![json!(n)]),
        )
        .table(
            "zorb_banners",
            "id, zorb_id, banner_id",
            rows(12, |_| vec![json!(1)]),
        )
        .table("countries", "id, code:text", json!([[1, "DE"]]))
        .proposal()
        .ranked;
    assert_eq!(
        Vec::from_iter(ranked.iter().map(|it| (it.table.as_str(), it.kind))),
        [
            ("zorbs", TableKind::Business),
            ("banners", TableKind::Business),
            ("zorb_lines", TableKind::Business),
            ("invoices", TableKind::Business),
            ("mail_settings", TableKind::Setting),
            ("zorb_banners", TableKind::Join),
            ("audit_logs", TableKind::Log),
            ("api_tokens", TableKind::Internal),
        ]
    );
}

#[test]
fn public_rows_are_proposed_by_their_flags_in_the_form_that_rows_use() {
    for (column, value, wanted) in [
        ("is_public:bool", json!(false), Some(json!(true))),
        ("published", json!(0), Some(json!(1))),
        ("isPrivate:bool", json!(false), Some(json!(false))),
        ("isPrivate:bool", json!(true), None),
        ("status:text", json!("PUBLISHED"), Some(json!("PUBLISHED"))),
        ("status:text", json!("paid"), None),
        ("public_id:text", json!("A"), None),
        ("live", json!(7), None),
    ] {
        let columns = format!("id, organization_id, {column}");
        let proposal = organizations()
            .table("talks", &columns, json!([[1, 1, value]]))
            .proposal();
        let found = proposal
            .public
            .first()
            .and_then(|it| it.values.values().next());
        assert_eq!(found, wanted.as_ref(), "{column} {value}");
    }
}
