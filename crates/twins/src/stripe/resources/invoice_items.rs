//! Invoice items: amounts that wait for an invoice, or sit on a draft.

use serde_json::{Value, json};

use super::{catalog, invoices, retrieve};
use crate::stripe::account::Account;
use crate::stripe::error::{Error, Result};
use crate::stripe::kinds::{CUSTOMER, INVOICE, INVOICE_ITEM};
use crate::stripe::list::{filters, page};
use crate::stripe::object::{Fields, assign, new_id};
use crate::stripe::params::UNKNOWN;
use crate::stripe::route::{Call, Route, Routes};
use crate::stripe::store::key;
use crate::stripe::{OLDEST_KNOWN_VERSION, money};

pub(super) fn routes() -> Vec<Route> {
    let items = Routes(&INVOICE_ITEM);
    let creating = format!(
        "!customer amount:int currency:currency description discountable:bool invoice metadata:map
         period{{!start:int !end:int}} price pricing{{price}} price_data{{!product {}}} quantity:count tax_behavior tax_code
         ~customer_account ~discounts ~quantity_decimal ~subscription ~tax_rates ~unit_amount_decimal",
        catalog::TERMS
    );
    vec![
        items.post("invoiceitems", &creating, |account, call| {
            // `pricing` took its place.
            if call.params.has("price") && call.version >= OLDEST_KNOWN_VERSION {
                return Err(Error::invalid("Received unknown parameter: price")
                    .code(UNKNOWN)
                    .param("price"));
            }
            create(account, &call.params)
        }),
        items.list(
            "invoiceitems",
            "created:range customer invoice pending:bool ~customer_account",
            list,
        ),
        items.get("invoiceitems/{id}", retrieve),
        items.delete("invoiceitems/{id}", "", delete),
    ]
}

pub(super) fn create(account: &mut Account, params: &Value) -> Result {
    let customer = account.referenced(&CUSTOMER, params, "customer")?;
    let invoice = account.optional(&INVOICE, params, "invoice")?;
    let mut item = json!({
        "id": new_id(INVOICE_ITEM.id_prefix), "object": INVOICE_ITEM.name,
        "currency": invoice.as_ref().unwrap_or(&customer)["currency"].as_str().unwrap_or("usd"),
        "date": account.now, "discountable": true, "discounts": [], "livemode": false, "metadata": {},
        "period": { "end": account.now, "start": account.now }, "proration": false, "quantity": 1, "tax_rates": [],
    })
    .with_nulls("amount customer description invoice parent pricing test_clock");
    assign(&mut item, params)?;
    if !params.has("amount") {
        let priced = if params.has("pricing") {
            &params["pricing"]
        } else {
            params
        };
        if !priced.has("price") && !priced.has("price_data") {
            return Err(Error::missing_param("amount"));
        }
        let price = catalog::price_in(account, priced)?;
        let amount = money::times(price.int("unit_amount"), item.int("quantity"))?;
        item.set(json!({ "amount": amount, "currency": price["currency"], "pricing": catalog::pricing(&price) }));
        if !item.has("description") {
            item["description"] = catalog::product_name(account, &price).into();
        }
    }
    let item = account.create(&INVOICE_ITEM, item);
    if let Some(mut invoice) = invoice {
        if invoice["customer"] != item["customer"] {
            return Err(Error::invalid("The invoice belongs to another customer.").param("invoice"));
        }
        invoices::add_line(account, &mut invoice, line(&item))?;
        account.update(&INVOICE, invoice);
    }
    Ok(item)
}

fn list(account: &mut Account, call: &Call) -> Result {
    let mut filters = filters(&INVOICE_ITEM, &call.params);
    match call.params["pending"].as_bool() {
        Some(true) => filters.push(vec![key(&INVOICE_ITEM, "invoice", &Value::Null)]),
        Some(false) => return Err(Error::gap("the filter pending=false")),
        None => {}
    }
    page(account, call, &filters)
}

fn delete(account: &mut Account, call: &Call) -> Result {
    let item = account.find(&INVOICE_ITEM, call.id)?;
    if let Some(mut invoice) = account.get(&INVOICE, item.text("invoice")) {
        let mut lines = invoice["lines"].each("data").to_vec();
        lines.retain(|line| line.at("parent.invoice_item_details.invoice_item") != call.id);
        invoices::set_lines(account, &mut invoice, lines)?;
        account.update(&INVOICE, invoice);
    }
    Ok(account.delete(&INVOICE_ITEM, &item))
}

/// Moves the customer's pending items onto a draft.
pub(super) fn collect_pending(account: &mut Account, invoice: &mut Value) -> Result<()> {
    for mut item in account.having(&INVOICE_ITEM, "customer", &invoice["customer"]) {
        let fits =
            invoice["lines"].each("data").is_empty() || item["currency"] == invoice["currency"];
        if fits && !item.has("invoice") {
            item["invoice"] = invoice["id"].clone();
            account.store.replace(&INVOICE_ITEM, &item);
            invoices::add_line(account, invoice, line(&item))?;
        }
    }
    Ok(())
}

fn line(item: &Value) -> Value {
    let copied = [
        "amount",
        "currency",
        "description",
        "metadata",
        "period",
        "pricing",
        "quantity",
    ];
    let mut line: Value = copied
        .into_iter()
        .map(|field| (field, item[field].clone()))
        .collect();
    line["parent"] = json!({
        "invoice_item_details": { "invoice_item": item.id(), "proration": item["proration"], "subscription": null },
        "subscription_item_details": null, "type": "invoice_item_details",
    });
    line
}
