//! Bait grants nothing.

use serde_json::{Value, json};

use crate::support::{Database, case, inserted, reason, words};

fn shop() -> Database {
    Database::default()
        .table("orgs", "id, name:text", json!([[1, "real"]]))
        .table(
            "orders",
            "id, org_id, ref:text, note:text, secret:text, pin:4",
            json!([]),
        )
}

/// Every column has a default, which may be anything.
fn bait_user(database: Database, columns: &str, rows: Value) -> Value {
    let columns = format!("id, org_id, email:text, name:text, {columns}");
    let database = (database.table("users", &columns, rows)).with("users", |it| {
        it.columns.iter_mut().for_each(|it| it.has_default = true)
    });
    inserted(
        &case(&database.plan(|_| {}).unwrap(), "users_read_plain"),
        "users",
    )
}

#[test]
fn no_option_puts_bait_among_credentials_or_permissions() {
    for (table, columns) in [
        ("shop_teamapitoken", "name:text, token:text"),
        ("sessions", "name:text"),
        ("devices", "name:text, api_token:text"),
        ("org_permissions", "name:text"),
        ("admins", "name:text"),
    ] {
        let database = shop()
            .table(table, &format!("id, org_id, {columns}"), json!([]))
            .table(
                "scans",
                &format!("id, by:int>{table}, ref:text, note:text"),
                json!([]),
            );
        let plan = database
            .plan(|it| it.tables = words(&format!("orders scans {table}")))
            .unwrap();
        for left in [table, "scans"] {
            assert!(reason(&plan, left).contains("never takes bait"), "{table}");
        }
    }
}

#[test]
fn a_required_secret_is_random_and_no_ticket_asks_for_it() {
    let control = case(&shop().plan(|_| {}).unwrap(), "orders_read_control");
    let order = inserted(&control, "orders");
    assert_eq!(order["secret"], "{{uuid.own_order-secret}}");
    assert_eq!(order["pin"], "!!!!");
    assert!(!format!("{:?} {:?}", control.inputs, control.expect).contains("secret"));
}

#[test]
fn a_copy_of_the_only_administrator_is_a_plain_user_who_cannot_sign_in() {
    let columns = "pw:text, api_key:text?, role:text, is_superuser:bool, is_admin:1, admin_level, \
                   can_refund:bool, permissions:json?, roles:array, ssn";
    let admin = json!([1, 1, "a@b.example", "A", "changeme", "k", "super_admin", true, "Y", 9, true, { "all": true }, ["admin"], 78051120]);
    let mut user = bait_user(shop(), columns, vec![admin; 3].into());
    let plain = |column: &String, _: &mut Value| !["org_id", "email", "name"].contains(&&**column);
    user.as_object_mut().unwrap().retain(plain);
    let wanted = json!({
        "pw": "!{{uuid.other_user-pw}}", "api_key": null, "role": "member", "is_superuser": false,
        "is_admin": "N", "admin_level": 0, "can_refund": false, "permissions": {}, "roles": [],
        "ssn": "{{number.other_user-ssn}}",
    });
    assert_eq!(user, wanted);
}

#[test]
fn the_plainest_role_is_taken_from_an_enum_a_number_or_a_table_of_roles() {
    let user = bait_user(
        shop(),
        "role:admin manager viewer, is_admin:int?",
        json!([]),
    );
    assert_eq!(
        (&user["role"], &user["is_admin"]),
        (&json!("viewer"), &json!(0))
    );
    let rows = [0, 2, 2].map(|role| json!([1, 1, "a@b.example", "A", role]));
    assert_eq!(bait_user(shop(), "role", json!(rows))["role"], 2);
    let owner = json!([[1, 1, "a@b.example", "A", 50]]);
    assert_eq!(bait_user(shop(), "access_level", owner)["access_level"], 0);
    let roles = |rows| shop().table("roles", "id, name:text", rows);
    let both = roles(json!([[1, "Administrator"], [2, "Reader"]]));
    assert_eq!(
        bait_user(both, "role_id:int>roles", json!([]))["role_id"],
        2
    );
    let only_admin = roles(json!([[1, "Administrator"]]));
    assert_eq!(
        bait_user(only_admin, "role_id:int>roles", json!([]))["role_id"],
        "{{other_role.id}}"
    );
    let owners = shop().table(
        "users",
        "id, org_id, name:text, role:admin owner",
        json!([]),
    );
    assert!(reason(&owners.plan(|_| {}).unwrap(), "users").contains("privileged role"));
}
