//! Invoices: drafting, finalising, voiding and writing off.

use serde_json::{Value, json};

use super::coupons::{self, DISCOUNTS};
use super::{customers, invoice_items, invoice_payments, require_status, retrieve};
use crate::stripe::account::Account;
use crate::stripe::error::{Error, Result};
use crate::stripe::kinds::{CUSTOMER, INVOICE, INVOICE_ITEM};
use crate::stripe::list::{list, page_of};
use crate::stripe::money;
use crate::stripe::object::{Fields, assign, embedded_list, new_id};
use crate::stripe::route::{Call, Route, Routes};

const MAX_LINES: usize = 250;

pub(super) fn routes() -> Vec<Route> {
    let invoices = Routes(&INVOICE);
    let editable = format!(
        "auto_advance:bool collection_method:charge_automatically|send_invoice custom_fields:any days_until_due:count
         default_payment_method description {DISCOUNTS} due_date:positive effective_at:positive footer metadata:map number
         payment_settings:any rendering:any shipping_details:any statement_descriptor automatic_tax:any
         ~account_tax_ids ~application_fee_amount ~automatically_finalizes_at ~default_source ~default_tax_rates
         ~issuer ~on_behalf_of ~shipping_cost ~transfer_data"
    );
    let creating = format!(
        "customer currency:currency pending_invoice_items_behavior:exclude|include ~customer_account ~from_invoice ~subscription {editable}"
    );
    let filters = "collection_method created:range customer status:draft|open|paid|uncollectible|void subscription ~customer_account ~due_date";
    vec![
        invoices.post("invoices", &creating, create),
        invoices.list("invoices", filters, list),
        invoices.search("invoices/search"),
        invoices.get("invoices/{id}", retrieve),
        invoices.post("invoices/{id}", &editable, update),
        invoices.delete("invoices/{id}", "", delete),
        invoices.list("invoices/{id}/lines", "", lines),
        invoices.post(
            "invoices/{id}/finalize",
            "auto_advance:bool",
            finalize_draft,
        ),
        invoices.post("invoices/{id}/send", "", send),
        invoices.post("invoices/{id}/void", "", void),
        invoices.post("invoices/{id}/mark_uncollectible", "", mark_uncollectible),
    ]
}

pub(super) fn lines(account: &mut Account, call: &Call) -> Result {
    page_of(
        account.find(call.kind, call.id)?["lines"].each("data"),
        call,
    )
}

pub(super) fn draft(account: &Account, customer: &Value) -> Value {
    let mut invoice = account.draft(&INVOICE, json!({
        "account_country": "US", "attempted": false, "auto_advance": false, "automatic_tax": { "enabled": false },
        "billing_reason": "manual", "collection_method": "charge_automatically",
        "currency": customer["currency"].as_str().unwrap_or("usd"), "customer": customer.id(), "default_tax_rates": [],
        "discounts": [], "issuer": { "type": "self" }, "livemode": false, "metadata": {}, "payment_settings": {},
        "period_end": account.now, "period_start": account.now, "status": "draft",
        "status_transitions": json!({}).with_nulls("finalized_at marked_uncollectible_at paid_at voided_at"),
        "total_discount_amounts": [], "total_taxes": [],
    }));
    let zeros = "amount_due amount_overpaid amount_paid amount_remaining amount_shipping attempt_count \
        post_payment_credit_notes_amount pre_payment_credit_notes_amount starting_balance subtotal total";
    invoice.set(zeros.split(' ').map(|field| (field, 0)).collect());
    for field in [
        "address",
        "email",
        "name",
        "phone",
        "shipping",
        "tax_exempt",
    ] {
        invoice[format!("customer_{field}")] = customer[field].clone();
    }
    invoice.with_nulls(
        "account_name application custom_fields default_payment_method default_source description due_date \
         effective_at ending_balance footer from_invoice hosted_invoice_url invoice_pdf last_finalization_error \
         latest_revision lines next_payment_attempt number on_behalf_of parent receipt_number rendering \
         shipping_cost shipping_details statement_descriptor test_clock",
    )
}

fn create(account: &mut Account, call: &Call) -> Result {
    let customer = account.referenced(&CUSTOMER, &call.params, "customer")?;
    let mut invoice = draft(account, &customer);
    edit(account, &mut invoice, &call.params)?;
    if call.params["pending_invoice_items_behavior"] == "include" {
        invoice_items::collect_pending(account, &mut invoice)?;
    }
    Ok(account.create(&INVOICE, invoice))
}

fn update(account: &mut Account, call: &Call) -> Result {
    let mut invoice = account.find(&INVOICE, call.id)?;
    let draft_only = ["collection_method", "days_until_due", "discounts", "number"];
    if draft_only
        .iter()
        .any(|&name| call.params.get(name).is_some())
    {
        require_draft(&invoice)?;
    }
    edit(account, &mut invoice, &call.params)?;
    Ok(account.update(&INVOICE, invoice))
}

pub(super) fn edit(account: &mut Account, invoice: &mut Value, params: &Value) -> Result<()> {
    let held = invoice.each("discounts").to_vec();
    assign(invoice, params)?;
    if params.get("discounts").is_some() {
        coupons::replace_discounts(account, invoice, &held, params.each("discounts"))?;
    }
    if let Some(days) = params["days_until_due"].as_i64() {
        invoice["due_date"] = (account.now + days * 86_400).into();
    }
    if invoice["collection_method"] == "send_invoice" && !invoice.has("due_date") {
        return Err(Error::missing_param("days_until_due"));
    }
    if invoice["status"] == "draft" {
        let lines = invoice["lines"].each("data").to_vec();
        set_lines(account, invoice, lines)?;
    }
    Ok(())
}

pub(super) fn add_line(account: &Account, invoice: &mut Value, fields: Value) -> Result<()> {
    let mut lines = invoice["lines"].each("data").to_vec();
    if lines.len() == MAX_LINES {
        return Err(Error::invalid(format!(
            "An invoice can have up to {MAX_LINES} items."
        )));
    }
    if !lines.is_empty() && fields["currency"] != invoice["currency"] {
        return Err(
            Error::invalid("You cannot combine currencies on a single invoice.").param("currency"),
        );
    }
    invoice["currency"] = fields["currency"].clone();
    let mut line = json!({
        "id": new_id("il_"), "object": "line_item", "discount_amounts": [], "discountable": true, "discounts": [],
        "invoice": invoice.id(), "livemode": false, "subtotal": fields["amount"], "taxes": [],
    });
    line.set(fields);
    lines.push(line);
    set_lines(account, invoice, lines)
}

/// Gives a draft its lines, and the totals that follow from them.
pub(super) fn set_lines(account: &Account, invoice: &mut Value, lines: Vec<Value>) -> Result<()> {
    require_draft(invoice)?;
    let sum = |rows: &[Value]| rows.iter().map(|row| row.int("amount")).sum::<i64>();
    let subtotal = sum(&lines);
    let discounts = coupons::discount_amounts(account, invoice.each("discounts"), subtotal);
    let total = subtotal - sum(&discounts);
    invoice.set(json!({
        "amount_due": total.max(0), "amount_remaining": total.max(0),
        "lines": embedded_list(lines, format!("/v1/invoices/{}/lines", invoice.id())),
        "subtotal": subtotal, "subtotal_excluding_tax": subtotal, "total": total,
        "total_discount_amounts": discounts, "total_excluding_tax": total,
    }));
    Ok(())
}

fn require_draft(invoice: &Value) -> Result<()> {
    require_status(invoice, &["draft"], "change")
        .map_err(|error| error.code("invoice_not_editable"))
}

fn delete(account: &mut Account, call: &Call) -> Result {
    let invoice = account.find(&INVOICE, call.id)?;
    require_status(&invoice, &["draft"], "delete")?;
    for item in account.having(&INVOICE_ITEM, "invoice", &invoice["id"]) {
        account.delete(&INVOICE_ITEM, &item);
    }
    Ok(account.delete(&INVOICE, &invoice))
}

fn finalize_draft(account: &mut Account, call: &Call) -> Result {
    let mut invoice = account.find(&INVOICE, call.id)?;
    require_status(&invoice, &["draft"], "finalize")?;
    assign(&mut invoice, &call.params)?;
    finalize(account, invoice)
}

/// Numbers a draft and sets the customer's balance against it. Other invoices pass unchanged.
pub(super) fn finalize(account: &mut Account, mut invoice: Value) -> Result {
    if invoice["status"] != "draft" {
        return Ok(invoice);
    }
    let mut customer = account.referenced(&CUSTOMER, &invoice, "customer")?;
    if !invoice.has("number") {
        invoice["number"] = format!(
            "{}-{:04}",
            customer.text("invoice_prefix"),
            customer.int("next_invoice_sequence")
        )
        .into();
        customer.add("next_invoice_sequence", 1);
    }
    if !customer.has("currency") {
        customer["currency"] = invoice["currency"].clone();
    }
    let starting = if customer["currency"] == invoice["currency"] {
        customer.int("balance")
    } else {
        0
    };
    account.update(&CUSTOMER, customer);

    // A credit, or a sum too small to charge, is carried over in the balance.
    let owed = invoice.int("total").saturating_add(starting);
    let (due, ending) = if owed < money::least_payment(invoice.text("currency")) {
        (0, owed)
    } else {
        (owed, 0)
    };
    move_customer_balance(
        account,
        &invoice,
        ending.saturating_sub(starting),
        "applied_to_invoice",
    )?;
    invoice.set(json!({
        "amount_due": due, "amount_remaining": due, "effective_at": account.now, "ending_balance": ending, "starting_balance": starting,
    }));
    if due > 0 {
        invoice_payments::request(account, &invoice);
    }
    enter(account, &mut invoice, "open", "finalized");
    if due == 0 {
        invoice_payments::settle(account, &mut invoice);
        account.emit("invoice.payment_succeeded", &invoice);
    }
    Ok(invoice)
}

fn move_customer_balance(
    account: &mut Account,
    invoice: &Value,
    amount: i64,
    why: &str,
) -> Result<()> {
    if amount != 0 {
        let details = json!({
            "amount": amount, "currency": invoice["currency"], "customer": invoice["customer"], "invoice": invoice.id(), "type": why,
        });
        customers::move_balance(account, details)?;
    }
    Ok(())
}

/// Stores a change of status. `step` names both its event and its timestamp.
pub(super) fn enter(account: &mut Account, invoice: &mut Value, status: &str, step: &str) {
    invoice["status"] = status.into();
    invoice["status_transitions"][format!("{step}_at")] = account.now.into();
    account.change(&INVOICE, invoice, &["invoice.updated"]);
    account.emit(&INVOICE.event(step), invoice);
}

fn send(account: &mut Account, call: &Call) -> Result {
    let invoice = account.find(&INVOICE, call.id)?;
    if invoice["collection_method"] != "send_invoice" {
        return Err(Error::invalid(
            "You can only send an invoice whose collection method is 'send_invoice'.",
        ));
    }
    let invoice = finalize(account, invoice)?;
    account.emit("invoice.sent", &invoice);
    Ok(invoice)
}

fn void(account: &mut Account, call: &Call) -> Result {
    let mut invoice = account.find(&INVOICE, call.id)?;
    require_status(&invoice, &["open", "uncollectible"], "void")?;
    move_customer_balance(
        account,
        &invoice,
        invoice.int("starting_balance"),
        "unapplied_from_invoice",
    )?;
    invoice_payments::withdraw_request(account, &invoice, "void_invoice");
    enter(account, &mut invoice, "void", "voided");
    Ok(invoice)
}

fn mark_uncollectible(account: &mut Account, call: &Call) -> Result {
    let mut invoice = account.find(&INVOICE, call.id)?;
    require_status(&invoice, &["open"], "write off")?;
    enter(
        account,
        &mut invoice,
        "uncollectible",
        "marked_uncollectible",
    );
    Ok(invoice)
}
