//! Stripe's objects as tables.

use rigorrun_judge::catalog::{Catalog, Column, TableInfo};
use rigorrun_judge::schema::{Link, Tenancy};
use rigorrun_judge::value::Row;
use serde_json::Value;

/// The table for objects of any other type. Their rows come from events alone.
pub(super) const OTHER: &str = "other_objects";
pub(super) const BALANCE_TRANSACTIONS: &str = "customer_balance_transactions";

/// The type of object, and its table, which is also its path.
const TABLES: [(&str, &str); 14] = [
    ("customer", "customers"),
    ("payment_intent", "payment_intents"),
    ("charge", "charges"),
    ("refund", "refunds"),
    ("dispute", "disputes"),
    ("customer_balance_transaction", BALANCE_TRANSACTIONS),
    ("coupon", "coupons"),
    ("product", "products"),
    ("price", "prices"),
    ("subscription", "subscriptions"),
    ("invoice", "invoices"),
    ("invoiceitem", "invoiceitems"),
    ("credit_note", "credit_notes"),
    ("payment_method", "payment_methods"),
];

/// The tables that can be listed by `customer`.
pub(super) const OF_A_CUSTOMER: [&str; 6] = [
    "payment_intents",
    "charges",
    "subscriptions",
    "invoices",
    "invoiceitems",
    "credit_notes",
];

pub(super) const OF_A_CHARGE: [&str; 2] = ["refunds", "disputes"];

/// Stripe fills these in later or anew on every read, or they are credentials.
const UNSTEADY: [&str; 9] = [
    "balance_transaction",
    "balance_transactions",
    "client_secret",
    "destination_details",
    "hosted_invoice_url",
    "invoice_pdf",
    "pdf",
    "receipt_number",
    "receipt_url",
];

/// The columns of the tables that refund cases use most, so that a misspelt one is caught.
const COLUMNS: [(&str, &str); 2] = [
    (
        "refunds",
        "id object amount charge created currency customer description failure_reason instructions_email \
                 metadata next_action payment_intent payment_method pending_reason reason status \
                 failure_balance_transaction source_transfer_reversal transfer_reversal",
    ),
    (
        "disputes",
        "id object amount charge created currency evidence evidence_details is_charge_refundable livemode \
                  metadata payment_intent payment_method_details reason status",
    ),
];

pub(super) fn table_of(object: &Value) -> &'static str {
    let known = TABLES.iter().find(|(kind, _)| object["object"] == *kind);
    known.map_or(OTHER, |(_, table)| table)
}

pub(super) fn table_named(name: &str) -> &'static str {
    let mut tables = TABLES.iter().map(|(_, table)| *table);
    tables.find(|table| *table == name).unwrap_or(OTHER)
}

pub(super) fn row_of(object: &Value) -> Row {
    let mut row = object.as_object().cloned().unwrap_or_default();
    row.retain(|field, _| !UNSTEADY.contains(&field.as_str()));
    row
}

pub(super) fn catalog() -> Catalog {
    let table = |name: &str| {
        let known = COLUMNS.iter().filter(|(table, _)| *table == name);
        let column = |name: &str| Column {
            name: name.into(),
            ..Column::default()
        };
        let info = TableInfo {
            columns: known
                .flat_map(|(_, names)| names.split_whitespace())
                .map(column)
                .collect(),
            key: vec!["id".into()],
            ..TableInfo::default()
        };
        (name.to_owned(), info)
    };
    TABLES
        .iter()
        .map(|(_, name)| *name)
        .chain([OTHER])
        .map(table)
        .collect()
}

/// An account has no tenants, so the boundary is between its customers.
pub fn tenancy() -> Tenancy {
    let of_a_customer =
        OF_A_CUSTOMER
            .into_iter()
            .chain([BALANCE_TRANSACTIONS, "payment_methods", OTHER]);
    Tenancy {
        users: Some("customers".into()),
        links: (of_a_customer.map(|table| Link::new(table, "customer", "customers")))
            .chain(OF_A_CHARGE.map(|table| Link::new(table, "charge", "charges")))
            .collect(),
        ..Tenancy::default()
    }
}
