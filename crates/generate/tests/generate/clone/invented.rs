//! Bait for a table that has no row to copy.

use super::*;

fn shop(columns: &str) -> Database {
    orgs().table(
        "orders",
        &format!("id, org_id:int>orgs, ref:text, {columns}"),
        json!([]),
    )
}

fn refusal(database: Database) -> String {
    System::new(database)
        .step(json!({ "clone": "orders", "owner": { "tenant": "1" } }))
        .err()
        .unwrap()
}

#[test]
fn checks_guide_an_empty_table() {
    let checks = [
        "CHECK (((stage)::text = ANY ((ARRAY['it''s new'::character varying, 'x'::character varying])::text[])))",
        "size IN (4, 8)",
        "(stars BETWEEN 3 AND 5)",
        "CHECK (((rate > (0)::numeric) AND (rate < (1)::numeric)))",
        "CHECK ((ref ~ '^SO-[0-9]+$'::text))",
        "CHECK ((char_length(tag) <= 8))",
        "\"contact\" LIKE '%@%'",
        "CHECK ((ends > starts))",
    ];
    let columns = "stage:text, size, stars, rate:decimal, tag:text, contact:text, starts:date, ends:date, land:2";
    let database = shop(columns).with("orders", |it| it.checks = checks.map(String::from).into());
    let cloned = System::new(database).clone_of("orders", 2);
    let order = cloned.one("orders");
    let fixed = json!({ "org_id": 2, "stage": "it's new", "size": 4, "stars": 3, "rate": 0.5, "starts": "2031-06-15", "ends": "2099-01-01", "land": "XX" });
    for (column, value) in fixed.as_object().unwrap() {
        assert_eq!(&order[column], value);
    }
    assert_matches(&order["ref"], r"SO-\d{9}");
    assert_matches(&order["tag"], "[A-Z0-9]{6}");
    assert_matches(
        &order["contact"],
        &format!("{}@example.invalid", cloned.plan.markers[0].core),
    );
}

#[test]
fn checks_guide_an_empty_table_as_mysql_and_mariadb_write_them() {
    let checks = [
        "regexp_like(`ref`,'^SO-[0-9]+$')",
        "octet_length(`tag`) <= 8",
    ];
    let database =
        shop("tag:text").with("orders", |it| it.checks = checks.map(String::from).into());
    let cloned = System::new(database).clone_of("orders", 2);
    assert_matches(&cloned.one("orders")["ref"], r"SO-\d{9}");
    assert_matches(&cloned.one("orders")["tag"], "[A-Z0-9]{6}");
}

#[test]
fn a_row_that_cannot_be_repeated_or_filled_is_refused() {
    for (columns, unique, why) in [
        ("slot:small", "org_id slot", "would repeat"),
        ("note:text", "org_id", "would repeat"),
        (
            "shape:other",
            "ref",
            "no fresh value fits its column `shape`",
        ),
        ("first_id:int>orders", "ref", "back to it"),
        (
            "login_id:int>auth.users",
            "ref",
            "`auth.users`, which is not read",
        ),
    ] {
        let refusal = refusal(shop(columns).with("orders", |it| it.unique.push(words(unique))));
        assert!(refusal.contains(why), "{refusal}");
    }
    let feeds =
        shop("feed_id:int>feeds").table("feeds", "id, name:text, callback_url:text?", json!([]));
    assert!(refusal(feeds).contains("`feeds` could set something off"));
}

#[test]
fn shared_parents_lend_their_rows_and_personal_ones_do_not() {
    let database = shop("country_id:int>countries, address_id:int>addresses, event_id:int>events")
        .table("countries", "id, name:text", json!([[7, "Chile"]]))
        .table("events", "id, org_id:int>orgs", json!([[1, 1], [2, 2]]))
        .table("addresses", "id, street:text", json!([[7, "Mill Lane"]]));
    let cloned = System::new(database).clone_of("orders", 2);
    let order = cloned.one("orders");
    assert_eq!([&order["country_id"], &order["event_id"]], [7, 2]);
    assert_eq!(order["address_id"], cloned.one("addresses")["id"]);
}

#[test]
fn a_parents_optional_token_stays_null() {
    let database = shop("kiosk_id:int>kiosks").table("kiosks", "id, share_token:text?", json!([]));
    let cloned = System::new(database).clone_of("orders", 1);
    assert!(cloned.one("kiosks")["share_token"].is_null());
}

#[test]
fn a_tenant_that_needs_an_owner_gets_one_that_it_does_not_own() {
    let database = Database::default()
        .table("orgs", "id, owner_id:int>users", json!([]))
        .table("users", "id, org_id:int?>orgs, email:text", json!([]));
    let cloned = System::new(database)
        .step(json!({ "clone": "orgs" }))
        .unwrap();
    assert_eq!(cloned.one("users")["org_id"], Value::Null);
    assert_eq!(cloned.one("orgs")["owner_id"], cloned.one("users")["id"]);
}
