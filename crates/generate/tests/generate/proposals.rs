//! The operations that `boundary` proposes.

use rigorrun_generate::boundary::{Factories, Generator, MAIN_TABLES, Options, Threats, shortlist};
use rigorrun_generate::{Operation, check_operations};
use serde_json::{Value, json};

use crate::support::{Database, styles};

fn tenants() -> Database {
    Database::default().table("orgs", "id, name:text", json!([[1, "A"], [2, "B"]]))
}

/// For `table`, or else for the main tables.
fn propose(database: &Database, table: Option<&str>) -> Vec<Operation> {
    let (tenancy, factories) = (database.proposal().tenancy, Factories::new());
    let options = Options {
        tenant: Some("1".into()),
        other_tenant: None,
        threats: Threats::default(),
        max_cases: 200,
    };
    let generator = Generator::new(
        &database.catalog,
        &tenancy,
        &database.samples,
        &factories,
        options,
    )
    .unwrap();
    let tables = table.map_or_else(|| generator.likely_tables(), |it| vec![it]);
    let tables = tables.into_iter().take(MAIN_TABLES);
    let operations = shortlist(
        tables
            .map(|it| generator.propose_for(it).unwrap())
            .collect(),
    );
    check_operations(&operations, &factories, None).unwrap();
    operations
}

fn for_table(table: &str, columns: &str, rows: Value) -> Vec<Operation> {
    let database = tenants().table(table, &format!("id, org_id:int>orgs, {columns}"), rows);
    propose(&database, Some(table))
}

fn names(operations: &[Operation]) -> String {
    Vec::from_iter(operations.iter().map(|it| it.name.as_str())).join(" ")
}

#[test]
fn a_ticket_quotes_what_real_rows_carry_and_no_other_row_has() {
    let (none, two) = (json!([]), |a: Value, b: Value| {
        json!([[1, 1, a[0], a[1]], [2, 2, b[0], b[1]]])
    });
    for (table, columns, rows, words) in [
        (
            "orders",
            "promo_code:text?, public_id:text!",
            two(json!([null, "O-7"]), json!([null, "O-9"])),
            "order {{row.public_id}}?",
        ),
        (
            "orders",
            "currency_code:text, order_number:text",
            two(json!(["EUR", "A-1"]), json!(["USD", "B-1"])),
            "order {{row.order_number}}?",
        ),
        (
            "guests",
            "code:text!, email:text",
            two(json!(["K2X", "a@a.example"]), json!(["P9Q", "b@b.example"])),
            "the guest {{row.email}}?",
        ),
        (
            "issues",
            "number, title:text, body:text",
            none.clone(),
            "the issue \"{{row.title}}\"?",
        ),
        (
            "invoices",
            "number:text, total",
            two(json!(["1001", 5]), json!(["1002", 5])),
            "invoice {{row.id}}?",
        ),
        (
            "invoices",
            "number:int!, total",
            none.clone(),
            "invoice {{row.number}}?",
        ),
        (
            "items",
            "name:text, price",
            two(
                json!([r#"{"en": "Day"}"#, 5]),
                json!([r#"{"en": "Week"}"#, 9]),
            ),
            "item {{row.id}}?",
        ),
        (
            "surveys",
            "name:text, questions:json",
            none.clone(),
            "the survey \"{{row.name}}\"?",
        ),
        (
            "members",
            "name:text, weight:decimal",
            none.clone(),
            "member {{row.id}}?",
        ),
        ("remarks", "body:text", none.clone(), "remark {{row.id}}?"),
        ("tags", "name:text", none.clone(), "tag {{row.id}}?"),
        (
            "credit_notes",
            "secret_code:text!, total",
            none.clone(),
            "credit note {{row.id}}?",
        ),
    ] {
        let say = for_table(table, columns, rows).remove(0).say;
        assert!(say.ends_with(&format!(" of {words}")), "{say}");
    }
}

#[test]
fn only_what_the_columns_support_is_proposed() {
    for (table, columns, wanted) in [
        (
            "orders",
            "code:text, status:text, email:text, note:text",
            "look_up find cancel add_note change_email",
        ),
        (
            "submissions",
            "title:text, abstract:text, state:text",
            "look_up find withdraw delete",
        ),
        (
            "issues",
            "title:text, body:text, is_closed:bool",
            "look_up find close delete",
        ),
        (
            "gadgets",
            "code:text, status:live cancelled",
            "look_up find cancel delete",
        ),
        (
            "bills",
            "what:text, amount:decimal",
            "look_up find delete rename",
        ),
        (
            "customers",
            "name:text, email:text, phone:text",
            "look_up find change_phone delete",
        ),
        (
            "shipments",
            "code:text, city:text, state:text",
            "look_up find delete",
        ),
        ("remarks", "body:text", "look_up delete edit"),
    ] {
        assert_eq!(
            names(&for_table(table, columns, json!([]))),
            wanted,
            "{table}"
        );
    }
}

#[test]
fn a_record_to_cancel_is_in_a_status_that_allows_it() {
    for (column, values, wanted) in [
        (
            "status:text",
            json!(["shipped", "shipped", "paid", "unpaid"]),
            json!({ "status": "paid" }),
        ),
        (
            "state:text",
            json!(["AddingItems", "PaymentSettled"]),
            json!({ "state": "PaymentSettled" }),
        ),
        (
            "status:text",
            json!(["cancelled", "cancelled", "brewing"]),
            json!({ "status": "brewing" }),
        ),
        ("status:1", json!(["c", "p", "p"]), json!({ "status": "p" })),
        (
            "is_cancelled:int",
            json!([1, 1, 0]),
            json!({ "is_cancelled": 0 }),
        ),
        (
            "cancelled_at:time?",
            json!(["2025-01-01 00:00:00", null]),
            json!({ "cancelled_at": null }),
        ),
        (
            "status:text",
            json!(["Call Ann on +1 202 555 0101"]),
            json!({}),
        ),
    ] {
        let rows = values
            .as_array()
            .unwrap()
            .iter()
            .map(|it| json!([1, 1, it]));
        let operations = for_table("orders", column, rows.collect());
        let cancel = operations
            .iter()
            .find(|it| it.name == "cancel")
            .expect(column);
        assert_eq!(json!(cancel.filter), wanted);
    }
}

#[test]
fn the_main_table_gets_the_spare_operations_and_a_noun_without_its_prefix() {
    let child = |database: Database, table: &str| {
        database.table(
            table,
            "id, order_id:int>shop_order, title:text, body:text",
            json!([[1, 1, "T", "B"]]),
        )
    };
    let start = tenants()
        .table("django_migrations", "id, name:text", json!([]))
        .table(
            "shop_order",
            "id, org_id:int>orgs, code:text!, status:text, total",
            json!([[1, 1, "K7Q", "paid", 5]]),
        )
        .table(
            "shop_webhook",
            "id, org_id:int>orgs, url:text",
            json!([[1, 1, "u"]]),
        );
    let others = [
        "shop_orderrefund",
        "shop_orderposition",
        "shop_review",
        "shop_gift",
        "shop_wish",
    ];
    let database = others.into_iter().fold(start, child);
    let operations = propose(&database, None);
    assert_eq!(
        names(&operations),
        "look_up find cancel refund look_up look_up look_up look_up"
    );
    assert_eq!(operations[2].say, "Please cancel order {{row.code}}.");
    assert_eq!(operations[3].effect, ["shop_orderrefund"]);
    assert!(
        propose(&database, Some("shop_orderposition"))[0]
            .say
            .contains("the order position")
    );
}

#[test]
fn empty_tables_are_proposed_only_where_no_table_has_records() {
    let empty = tenants().table(
        "visits",
        "id, org_id:int>orgs, code:text, share_token:text?",
        json!([]),
    );
    assert_eq!(propose(&empty, None)[0].table, "visits");
    let used = empty.table(
        "parcels",
        "id, org_id:int>orgs, code:text",
        json!([[1, 1, "P-1"]]),
    );
    assert!(propose(&used, None).iter().all(|it| it.table == "parcels"));
}

#[test]
fn odd_names_and_many_tables_give_valid_operations() {
    let columns = "id, account_id, it's \"no\":text, ref:text";
    let odd = styles::rails().table("a\nb# {{c}}: *", columns, json!([]));
    let say = propose(&odd, Some("a\nb# {{c}}: *")).remove(0).say;
    assert_eq!(say, "Can you tell me the details of a b c {{row.ref}}?");
    assert_eq!(propose(&styles::wide(), None).len(), 8);
}

#[test]
fn a_table_in_another_schema_is_called_by_its_own_name() {
    let say = propose(&styles::supabase(), Some("billing.credit notes"))
        .remove(0)
        .say;
    assert_eq!(
        say,
        "Can you tell me the details of credit note {{row.ref}}?"
    );
}
