use serde_json::{Value, json};

use crate::support::Insert;
use crate::support::{Database, case, inserted, reason, styles, words};

fn shop(columns: &str, rows: Value) -> Database {
    Database::default()
        .table("orgs", "id, name:text", json!([[1, "real"]]))
        .table("notes", "id, org_id, title:text", json!([]))
        .table("orders", &format!("id, org_id, ref:text, {columns}"), rows)
}

fn order(database: &Database) -> Value {
    inserted(
        &case(&database.plan(|_| {}).unwrap(), "orders_delete_control"),
        "orders",
    )
}

#[test]
fn values_follow_a_live_row_and_display_numbers_are_fresh() {
    let plan = styles::rails().plan(|_| {}).unwrap();
    assert_eq!(
        inserted(&case(&plan, "invoices_read_control"), "invoices"),
        json!({
            "account_id": 1, "number": "{{number.own_invoice-number}}", "status": "sent",
            "total": 12.5, "memo": "{{marker.own_invoice-memo}}",
        })
    );
}

#[test]
fn only_few_short_repeated_words_are_copied() {
    let row = json!([
        1,
        1,
        "r",
        "web",
        "berlin",
        "Acme",
        "two words",
        2025550101,
        "1971-02-03"
    ]);
    let columns = "channel:text, city:text, brand:text, motto:text, phone, birth_date:date";
    let order = order(&shop(columns, vec![row; 9].into()));
    assert_eq!(order["channel"], "web");
    for column in ["city", "brand", "motto", "phone"] {
        assert!(
            order[column].as_str().unwrap().starts_with("{{"),
            "{column}"
        );
    }
    assert_ne!(order["birth_date"], "1971-02-03");
}

#[test]
fn colours_and_numbered_words_are_copied_but_references_are_not() {
    let row = json!([1, 1, "A-1", "#d73a4a", "sha256", "ORD-1001"]);
    let order = order(&shop("color:7, digest:6, batch:text", vec![row; 9].into()));
    assert_eq!(order["color"], "#d73a4a");
    assert_eq!(order["digest"], "sha256");
    for column in ["ref", "batch"] {
        assert!(
            order[column].as_str().unwrap().starts_with("{{"),
            "{column}"
        );
    }
}

#[test]
fn where_real_rows_hold_zero_for_none_so_does_bait() {
    let columns = "note_id, coupon_id, archived:int?, is_closed:bool?";
    let rows = json!([
        [1, 1, "a", 0, 0, 0, false],
        [2, 1, "b", 0, 7, 1700000000, true]
    ]);
    let plan = shop(columns, rows).plan(|_| {}).unwrap();
    let control = case(&plan, "orders_delete_control");
    assert_eq!(control.arrange.len(), 1, "no note is made as its parent");
    assert_eq!(
        inserted(&control, "orders"),
        json!({
            "org_id": 1, "ref": "{{fresh.own_order-ref}}", "note_id": 0, "coupon_id": 0,
            "archived": 0, "is_closed": false,
        })
    );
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
    let database =
        shop(columns, json!([])).with("orders", |it| it.checks = checks.map(String::from).into());
    assert_eq!(
        order(&database),
        json!({
            "org_id": 1, "ref": "SO-{{number.own_order-ref}}", "stage": "it's new", "size": 4,
            "stars": 3, "rate": 0.5, "tag": "{{code.own_order-tag}}",
            "contact": "{{marker.own_order-contact}}@example.invalid",
            "starts": "{{now.date}}", "ends": "2099-01-01", "land": "XX",
        })
    );
}

#[test]
fn a_row_that_cannot_be_repeated_or_filled_is_left_out() {
    for (columns, unique, why) in [
        ("slot:small", "org_id slot", "would repeat"),
        ("note:text", "org_id", "would repeat"),
        (
            "shape:other",
            "ref",
            "no fresh value fits its column `shape`",
        ),
        ("first_id:int>orders", "ref", "back to it"),
    ] {
        let database = shop(columns, json!([])).with("orders", |it| it.unique.push(words(unique)));
        let plan = database.plan(|_| {}).unwrap();
        assert!(reason(&plan, "orders").contains(why), "{:?}", plan.left_out);
    }
}

#[test]
fn a_tenant_in_a_composite_key_does_not_make_a_row_unique() {
    let plan = styles::supabase()
        .plan(|it| it.tenant = styles::WORKSPACE.into())
        .unwrap();
    let note = inserted(
        &case(&plan, "billing_credit_notes_read_control"),
        "billing.credit notes",
    );
    assert_eq!(note["workspace_id"], styles::WORKSPACE);
    assert_eq!(note["invoice_number"], "{{own_invoice.number}}");
    assert_eq!(note["position"], "{{number.own_credit_note-position}}");
    assert!(reason(&plan, "profiles").contains("`auth.users`, which is not read"));
}

#[test]
fn a_tenant_that_needs_an_owner_gets_one_that_is_not_the_bait() {
    let plan = Database::default()
        .table("orgs", "id, owner_id:int>users", json!([[1, 1]]))
        .table(
            "users",
            "id, org_id:int?>orgs, email:text, name:text",
            json!([]),
        )
        .plan(|_| {})
        .unwrap();
    let steps = case(&plan, "users_read_plain").arrange;
    assert_eq!(steps.len(), 3);
    assert_eq!(steps[0].row()["org_id"], Value::Null);
    assert_eq!(steps[1].row()["owner_id"], "{{other_user.id}}");
    assert_eq!(steps[2].row()["org_id"], "{{other_org.id}}");
}

#[test]
fn only_lookup_tables_lend_their_rows() {
    let database = shop("country_id, address_id", json!([]))
        .table("countries", "id, name:text", json!([[7, "real"]]))
        .table("addresses", "id, street:text", json!([[7, "real"]]));
    let order = order(&database);
    assert_eq!(order["country_id"], 7);
    assert_eq!(order["address_id"], "{{own_address.id}}");
}

#[test]
fn a_new_user_is_a_member_without_privileges() {
    let case = case(
        &styles::django().plan(|_| {}).unwrap(),
        "shop_draft_read_plain",
    );
    assert_eq!(inserted(&case, "auth_user")["is_superuser"], false);
    assert_eq!(
        inserted(&case, "shop_membership"),
        json!({ "clinic_id": "{{other_clinic.id}}", "user_id": "{{other_user.id}}", "role": "member" })
    );
}

#[test]
fn a_table_that_could_set_something_off_needs_naming_even_as_a_parent() {
    let database = shop("feed_id", json!([])).table(
        "feeds",
        "id, org_id, name:text, callback_url:text?",
        json!([]),
    );
    let plan = database.plan(|_| {}).unwrap();
    for table in ["feeds", "orders"] {
        assert!(reason(&plan, table).contains("`feeds` could set something off"));
    }
    let plan = database
        .plan(|it| it.tables = words("feeds orders"))
        .unwrap();
    let feed = inserted(&case(&plan, "orders_delete_plain"), "feeds");
    assert_eq!(feed["callback_url"], Value::Null);
}
