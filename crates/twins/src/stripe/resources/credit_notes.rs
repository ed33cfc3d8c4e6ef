//! Credit notes: they lower an open invoice, or give back part of a paid one.

use serde_json::{Value, json};

use super::{customers, invoice_payments, invoices, refunds, require_status, retrieve, update};
use crate::stripe::account::Account;
use crate::stripe::error::{Error, Result};
use crate::stripe::kinds::{CREDIT_NOTE, INVOICE};
use crate::stripe::list::list;
use crate::stripe::money;
use crate::stripe::object::{Fields, assign, embedded_list, new_id};
use crate::stripe::route::{Call, Route, Routes};

const PRE_PAYMENT: &str = "pre_payment_credit_notes_amount";
const POST_PAYMENT: &str = "post_payment_credit_notes_amount";

pub(super) fn routes() -> Vec<Route> {
    let notes = Routes(&CREDIT_NOTE);
    let creating = "!invoice amount:positive credit_amount:count out_of_band_amount:count refund_amount:count
        effective_at:positive email_type:credit_note|none memo metadata:map
        reason:duplicate|fraudulent|order_change|product_unsatisfactory ~refunds ~shipping_cost
        lines[!type:custom_line_item|invoice_line_item amount:count description invoice_line_item metadata:map
              quantity:count unit_amount:count ~tax_amounts ~tax_rates ~unit_amount_decimal]";
    vec![
        notes.post("credit_notes", creating, create),
        notes.list(
            "credit_notes",
            "created:range customer invoice ~customer_account",
            list,
        ),
        notes.get("credit_notes/{id}", retrieve),
        notes.post("credit_notes/{id}", "memo metadata:map", update),
        notes.list("credit_notes/{id}/lines", "", invoices::lines),
        notes.post("credit_notes/{id}/void", "", void),
    ]
}

fn create(account: &mut Account, call: &Call) -> Result {
    let params = &call.params;
    let mut invoice = account.referenced(&INVOICE, params, "invoice")?;
    require_status(&invoice, &["open", "paid", "uncollectible"], "credit")?;
    let lines = lines(&invoice, params)?;
    let amount = lines.iter().map(|line| line.int("amount")).sum();
    let (before_payment, after_payment) = split(&invoice, amount, params)?;

    let earlier = account
        .having(&CREDIT_NOTE, "invoice", &invoice["id"])
        .len();
    let fields = json!({
        "amount": amount, "amount_shipping": 0, "currency": invoice["currency"], "customer": invoice["customer"],
        "discount_amount": 0, "discount_amounts": [], "effective_at": account.now, "livemode": false, "metadata": {},
        "number": format!("{}-CN-{:02}", invoice.text("number"), earlier + 1),
        "post_payment_amount": after_payment, "pre_payment_amount": before_payment, "refunds": [], "status": "issued",
        "subtotal": amount, "subtotal_excluding_tax": amount, "total": amount, "total_excluding_tax": amount, "total_taxes": [],
        "type": if after_payment == 0 { "pre_payment" } else if before_payment == 0 { "post_payment" } else { "mixed" },
    });
    let mut note = account
        .draft(&CREDIT_NOTE, fields)
        .with_nulls("customer_balance_transaction invoice memo out_of_band_amount pdf reason shipping_cost voided_at");
    assign(&mut note, params)?;
    note["lines"] = embedded_list(lines, format!("/v1/credit_notes/{}/lines", note.id()));
    give_back(account, &invoice, &mut note, params)?;
    let note = account.create(&CREDIT_NOTE, note);

    invoice.add(POST_PAYMENT, after_payment);
    lower_amount_due(&mut invoice, before_payment);
    if before_payment > 0 && invoice["amount_remaining"] == 0 {
        invoice_payments::settle(account, &mut invoice);
    } else {
        account.update(&INVOICE, invoice);
    }
    Ok(note)
}

fn lines(invoice: &Value, params: &Value) -> Result<Vec<Value>> {
    match (params.has("amount"), params.each("lines")) {
        (true, []) => Ok(vec![line(
            invoice,
            &json!({ "type": "custom_line_item", "unit_amount": params["amount"] }),
        )?]),
        (false, []) => Err(Error::missing_param("amount")),
        (false, given) => given.iter().map(|given| line(invoice, given)).collect(),
        (true, _) => Err(Error::invalid(
            "You may only specify one of these parameters: amount, lines.",
        )),
    }
}

fn line(invoice: &Value, given: &Value) -> Result {
    let mut line = json!({
        "id": new_id("cnli_"), "object": "credit_note_line_item", "discount_amount": 0, "livemode": false, "quantity": 1,
    })
    .with_nulls("description unit_amount");
    if given["type"] == "invoice_line_item" {
        let id = given.text("invoice_line_item");
        let billed = invoice["lines"]
            .each("data")
            .iter()
            .find(|billed| billed.id() == id);
        let billed = billed.ok_or_else(|| Error::no_such("line item", id, "lines"))?;
        line.set(json!({ "description": billed["description"], "unit_amount": billed.int("amount") / billed.int("quantity").max(1) }));
    }
    line.set(given.clone());
    if !line.has("amount") {
        line["amount"] = money::times(line.int("unit_amount"), line.int("quantity"))?.into();
    }
    Ok(line)
}

/// How much of `amount` lowers what is still due, and how much was already paid.
fn split(invoice: &Value, amount: i64, params: &Value) -> Result<(i64, i64)> {
    let shown = |sum| money::format(sum, invoice.text("currency"));
    let creditable = invoice.int("total") - invoice.int(PRE_PAYMENT) - invoice.int(POST_PAYMENT);
    if amount < 1 || amount > creditable {
        let message = format!(
            "The credit note amount ({}) must be positive and at most what is left to credit on the invoice ({}).",
            shown(amount),
            shown(creditable)
        );
        return Err(Error::invalid(message).param("amount"));
    }
    let before_payment = amount.min(invoice.int("amount_remaining"));
    let after_payment = amount - before_payment;
    let given_back = params.int("refund_amount")
        + params.int("credit_amount")
        + params.int("out_of_band_amount");
    if given_back != after_payment {
        return Err(Error::invalid(format!(
            "The sum of refund_amount, credit_amount and out_of_band_amount ({}) must equal the part of the credit note that was already paid ({}).",
            shown(given_back),
            shown(after_payment)
        )));
    }
    Ok((before_payment, after_payment))
}

fn give_back(
    account: &mut Account,
    invoice: &Value,
    note: &mut Value,
    params: &Value,
) -> Result<()> {
    if let amount @ 1.. = params.int("refund_amount") {
        let charge = invoice_payments::paying_charge(account, invoice).ok_or_else(|| {
            Error::invalid("This invoice has no payment to refund.").param("refund_amount")
        })?;
        let refund = refunds::refund(account, charge, &json!({ "amount": amount }))?;
        note["refunds"] =
            json!([{ "amount_refunded": amount, "refund": refund.id(), "type": "refund" }]);
    }
    if let amount @ 1.. = params.int("credit_amount") {
        let details = json!({
            "amount": -amount, "credit_note": note.id(), "currency": note["currency"], "customer": note["customer"], "type": "credit_note",
        });
        note["customer_balance_transaction"] =
            customers::move_balance(account, details)?.id().into();
    }
    Ok(())
}

fn lower_amount_due(invoice: &mut Value, amount: i64) {
    invoice.add(PRE_PAYMENT, amount);
    invoice.add("amount_due", -amount);
    invoice.add("amount_remaining", -amount);
}

fn void(account: &mut Account, call: &Call) -> Result {
    let mut note = account.find(&CREDIT_NOTE, call.id)?;
    require_status(&note, &["issued"], "void")?;
    let mut invoice = account.referenced(&INVOICE, &note, "invoice")?;
    require_status(&invoice, &["open"], "void a credit note of")?;
    lower_amount_due(&mut invoice, -note.int("pre_payment_amount"));
    note.set(json!({ "status": "void", "voided_at": account.now }));
    account.advance(&CREDIT_NOTE, &note, "voided");
    account.update(&INVOICE, invoice);
    Ok(note)
}
