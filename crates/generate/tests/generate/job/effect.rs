//! What one demonstration shows without any history: the sources of values, and what inputs are.

use serde_json::{Value, json};

use super::{Lesson, statements};
use crate::support::Database;

fn sale(instruction: &str, inputs: Value) -> Lesson {
    let customers = json!([
        [7, "ada@real.example", "Ada Real"],
        [8, "bob@real.example", "Bob Real"]
    ]);
    let products = json!([[7, "P-7", 250, "eur", 40], [9, "P-9", 90, "usd", 5]]);
    let sales = "id, product_id:int>products, customer_id:int?>customers, quantity:int?, total:int?, \
                 currency:text?, status:text?, note:text?, contact:text?, created_at:time?";
    let database = Database::default()
        .table("customers", "id, email:text!, name:text", customers)
        .table(
            "products",
            "id, sku:text!, price, currency:text, stock",
            products,
        )
        .table("sales", sales, json!([]));
    Lesson::new(database, instruction, inputs)
}

fn sold(instruction: &str, inputs: Value, values: Value) -> Lesson {
    let mut row = json!({ "id": 1, "product_id": 7 });
    row.as_object_mut().unwrap().extend(super::row(values));
    sale(instruction, inputs).insert("sales", row)
}

#[test]
fn each_written_value_is_traced_to_its_source() {
    for (column, value, status, source) in [
        (
            "quantity",
            json!(3),
            "observed",
            "quantity is the input quantity",
        ),
        (
            "total",
            json!(750),
            "inferred",
            "total to the input quantity times the product's price",
        ),
        (
            "total",
            json!(253),
            "inferred",
            "total to the input quantity plus the product's price",
        ),
        (
            "currency",
            json!("eur"),
            "inferred",
            "currency to the product's currency",
        ),
        (
            "created_at",
            json!("2024-03-01 10:00:00"),
            "observed",
            "created_at is a time from the clock",
        ),
        (
            "customer_id",
            json!(8),
            "observed",
            "customer_id is any value",
        ),
        (
            "status",
            json!("open"),
            "inferred",
            "sets the sale's status to `open`",
        ),
        (
            "note",
            json!("Ring Twice"),
            "inferred",
            "sets the sale's note to free text",
        ),
    ] {
        let inputs = json!({ "sku": "P-7", "quantity": 3 });
        let all = statements(&sold("Sell.", inputs, json!({ "quantity": 3, column: value })).job());
        assert!(
            all.lines()
                .any(|it| it.contains(status) && it.contains(source)),
            "{source}\n{all}"
        );
        assert!(
            all.contains("id is a fresh id") && all.contains("product_id is the product's id"),
            "{all}"
        );
    }
}

#[test]
fn an_update_is_traced_to_a_difference_and_a_side_effect_may_be_anything() {
    let lesson = sale("Sell.", json!({ "sku": "P-7", "quantity": 3 }));
    let mut lesson = lesson.update("products", 7, json!({ "stock": 37, "price": 251 }));
    lesson.demonstration.changes[0].deliberate = vec!["stock".into()];
    assert_eq!(
        lesson.job().rules[0].statement,
        "The job updates the product in products, where price is any value and stock is the \
         product's stock minus the input quantity."
    );
}

#[test]
fn inputs_are_bound_to_rows_and_only_harmless_values_are_kept() {
    let stored =
        json!({ "quantity": 8, "note": "Ring the bell twice", "contact": "eve@real.example" });
    for (name, value, expected) in [
        ("sku", json!("P-7"), json!({ "names": "product.sku" })),
        // Customer 7 has this key too.
        ("product_id", json!(7), json!({ "names": "product.id" })),
        // The job neither changes this row nor links to it.
        (
            "buyer",
            json!("bob@real.example"),
            json!({ "names": "customer.email" }),
        ),
        // It is an amount, although customer 8 exists.
        ("quantity", json!(8), json!({ "value": 8 })),
        ("speed", json!("express"), json!({ "value": "express" })),
        ("note", json!("Ring the bell twice"), json!({})),
        (
            "contact",
            json!("eve@real.example"),
            json!({ "like": "sale.contact" }),
        ),
        (
            "voucher_code",
            json!("X9-real"),
            json!({ "value": "{{fresh.voucher_code}}" }),
        ),
    ] {
        let mut lesson = sold("Sell.", json!({ name: value }), stored.clone());
        lesson.demonstration.unchecked = ["speed", "voucher_code"].map(String::from).into();
        let job = json!(lesson.job());
        let mut input = super::row(job["inputs"][0].clone());
        assert_eq!(input.remove("name"), Some(json!(name)));
        input.remove("unchecked");
        assert_eq!(Value::from(input), expected, "{name}");
        assert!(
            !job.to_string().contains("real") && !job.to_string().contains("Ring"),
            "{job}"
        );
    }
}

#[test]
fn the_instruction_quotes_no_real_value() {
    let instruction = "Sell the product P-7 to Ada Real, and tell boss@real.example.";
    let job = sold(
        instruction,
        json!({ "sku": "P-7" }),
        json!({ "customer_id": 7 }),
    )
    .job();
    assert_eq!(
        job.instruction,
        "Sell the product {{inputs.sku}} to {{inputs.customer_name}}, and tell someone@example.invalid."
    );
    assert_eq!(job.id, "sell_product_tell");
}
