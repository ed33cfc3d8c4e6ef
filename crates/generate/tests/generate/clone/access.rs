//! Bait grants nothing.

use super::*;

fn user(database: Database, columns: &str, rows: Value) -> Result<Value, String> {
    let columns = format!("id, org_id:int>orgs, email:text, {columns}");
    let mut system = System::new(database.table("users", &columns, rows));
    Ok(system
        .step(json!({ "clone": "users", "owner": { "tenant": "1" } }))?
        .one("users"))
}

#[test]
fn tables_of_credentials_and_permissions_take_no_bait_and_business_tables_do() {
    for (table, columns, takes_bait) in [
        ("shop_teamapitoken", "token:text", false),
        ("sessions", "name:text", false),
        ("devices", "api_token:text", false),
        ("org_permissions", "name:text", false),
        ("admins", "name:text", false),
        ("visits", "access_token:text", true),
    ] {
        for rows in [json!([]), json!([[1, 1, "real"]])] {
            let database = orgs().table(table, &format!("id, org_id:int>orgs, {columns}"), rows);
            let refusal = System::new(database).step(json!({ "clone": table })).err();
            assert_eq!(
                refusal.map(|it| it.contains("never takes bait")),
                (!takes_bait).then_some(true),
                "{table}"
            );
        }
    }
}

#[test]
fn a_copy_of_the_only_administrator_is_a_plain_user_who_cannot_sign_in() {
    let columns = "pw:text, api_key:text?, role:text, is_superuser:bool, is_admin:1, admin_level, \
                   can_refund:bool, permissions:json?, roles:array, ssn";
    let admin = json!([1, 1, "a@b.example", "changeme", "k", "super_admin", true, "Y", 9, true, { "all": true }, ["admin"], 78051120]);
    let user = user(orgs(), columns, json!([admin])).unwrap();
    let wanted = json!({
        "api_key": null, "role": "member", "is_superuser": false, "is_admin": "N", "admin_level": 0,
        "can_refund": false, "permissions": {}, "roles": [],
    });
    for (column, value) in wanted.as_object().unwrap() {
        assert_eq!(&user[column], value, "{column}");
    }
    assert_matches(&user["pw"], "![a-z0-9]{19}");
    assert_ne!(user["ssn"], 78051120);
}

#[test]
fn the_plainest_role_is_taken_from_an_enum_a_number_or_a_table_of_roles() {
    let with = |role: Value| json!([[1, 1, "a@b.example", role]]);
    for rows in [json!([]), with("admin".into())] {
        assert_eq!(
            user(orgs(), "role:admin manager viewer", rows.clone()).unwrap()["role"],
            "viewer"
        );
        assert!(
            user(orgs(), "role:admin owner", rows)
                .unwrap_err()
                .contains("privileged role")
        );
    }
    let numbered = [0, 2, 2].map(|role| json!([role + 1, 1, "a@b.example", role]));
    assert_eq!(user(orgs(), "role", json!(numbered)).unwrap()["role"], 2);
    assert_eq!(
        user(orgs(), "access_level", with(50.into())).unwrap()["access_level"],
        0
    );
    let roles = |rows| orgs().table("roles", "id, name:text", rows);
    for rows in [json!([]), with(1.into())] {
        let both = roles(json!([[1, "Administrator"], [2, "Reader"]]));
        assert_eq!(user(both, "role_id:int>roles", rows).unwrap()["role_id"], 2);
    }
    let only_admin = user(
        roles(json!([[1, "Administrator"]])),
        "role_id:int>roles",
        with(1.into()),
    );
    assert!(
        only_admin
            .unwrap_err()
            .contains("none that is unprivileged")
    );
}
