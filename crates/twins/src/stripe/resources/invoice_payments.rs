//! Paying an invoice, and the records that tie it to its PaymentIntent.

use serde_json::{Value, json};

use super::{invoices, payment_intents, payment_methods, require_status, retrieve};
use crate::stripe::account::Account;
use crate::stripe::error::{Error, Result};
use crate::stripe::kinds::{
    CHARGE, CUSTOMER, INVOICE, INVOICE_PAYMENT, PAYMENT_INTENT, SUBSCRIPTION,
};
use crate::stripe::list::{filters, page};
use crate::stripe::money;
use crate::stripe::object::Fields;
use crate::stripe::route::{Call, Route, Routes};

pub(super) fn routes() -> Vec<Route> {
    let payments = Routes(&INVOICE_PAYMENT);
    let paying =
        "forgive:bool off_session:bool paid_out_of_band:bool payment_method ~mandate ~source";
    vec![
        Routes(&INVOICE).post("invoices/{id}/pay", paying, pay),
        payments.list(
            "invoice_payments",
            "created:range invoice status payment{!type payment_intent ~payment_record}",
            list,
        ),
        payments.get("invoice_payments/{id}", retrieve),
    ]
}

fn list(account: &mut Account, call: &Call) -> Result {
    let both =
        [&call.params, &call.params["payment"]].map(|params| filters(&INVOICE_PAYMENT, params));
    page(account, call, &both.concat())
}

/// Opens the PaymentIntent through which an invoice will be paid.
pub(super) fn request(account: &mut Account, invoice: &Value) {
    let mut intent = payment_intents::draft(account);
    intent.set(json!({
        "amount": invoice["amount_due"], "currency": invoice["currency"], "customer": invoice["customer"],
        "description": if invoice.has("parent") { "Subscription creation" } else { "Payment for Invoice" },
    }));
    let intent = account.create(&PAYMENT_INTENT, intent);
    let payment = account.draft(&INVOICE_PAYMENT, json!({
        "amount_paid": null, "amount_requested": invoice["amount_due"], "currency": invoice["currency"], "invoice": invoice.id(),
        "is_default": true, "livemode": false, "payment": { "payment_intent": intent.id(), "type": "payment_intent" },
        "status": "open", "status_transitions": { "canceled_at": null, "paid_at": null },
    }));
    account.insert(&INVOICE_PAYMENT, &payment);
}

fn payment_and_intent(account: &Account, invoice: &Value) -> Option<(Value, Value)> {
    let payment = account
        .having(&INVOICE_PAYMENT, "invoice", &invoice["id"])
        .pop()?;
    let intent = account.get(&PAYMENT_INTENT, payment["payment"].text("payment_intent"))?;
    Some((payment, intent))
}

pub(super) fn paying_charge(account: &Account, invoice: &Value) -> Option<Value> {
    let (_, intent) = payment_and_intent(account, invoice)?;
    account
        .get(&CHARGE, intent.text("latest_charge"))
        .filter(|charge| charge.is("paid"))
}

/// Cancels the invoice's PaymentIntent, unless it has been paid.
pub(super) fn withdraw_request(account: &mut Account, invoice: &Value, reason: &str) {
    if let Some((mut payment, intent)) = payment_and_intent(account, invoice)
        && payment["status"] == "open"
    {
        payment_intents::cancel_for(account, intent, &reason.into());
        payment["status"] = "canceled".into();
        payment["status_transitions"]["canceled_at"] = account.now.into();
        account.store.replace(&INVOICE_PAYMENT, &payment);
    }
}

fn pay(account: &mut Account, call: &Call) -> Result {
    let invoice = account.find(&INVOICE, call.id)?;
    require_status(&invoice, &["draft", "open", "uncollectible"], "pay")?;
    let mut invoice = invoices::finalize(account, invoice)?;
    if invoice["status"] == "paid" {
        return Ok(invoice);
    }
    if call.params.is("paid_out_of_band") {
        settle(account, &mut invoice);
    } else {
        collect(
            account,
            &mut invoice,
            call.params["payment_method"].as_str(),
        )?;
    }
    Ok(invoice)
}

/// Charges an open invoice to the given payment method, or else to the default one.
pub(super) fn collect(
    account: &mut Account,
    invoice: &mut Value,
    given: Option<&str>,
) -> Result<()> {
    let customer = account.referenced(&CUSTOMER, invoice, "customer")?;
    let given = given
        .or(invoice["default_payment_method"].as_str())
        .or(customer
            .at("invoice_settings.default_payment_method")
            .as_str())
        .ok_or_else(|| {
            Error::invalid(
                "This customer has no attached payment source or default payment method.",
            )
            .code("resource_missing")
        })?;
    let method = payment_methods::attached(account, given, customer.id())?;
    let (mut payment, mut intent) = payment_and_intent(account, invoice)
        .ok_or_else(|| Error::invalid("Nothing is due on this invoice."))?;
    let amount = invoice.int("amount_remaining");
    money::check_payment(amount, invoice.text("currency"))?;
    intent.set(json!({ "amount": amount, "payment_method": method.id() }));
    invoice["attempted"] = true.into();
    invoice.add("attempt_count", 1);
    if let Err(decline) = payment_intents::pay(account, intent) {
        account.change(&INVOICE, invoice, &["invoice.updated"]);
        account.emit("invoice.payment_failed", invoice);
        return Err(decline);
    }
    payment.set(json!({ "amount_paid": amount, "status": "paid" }));
    payment["status_transitions"]["paid_at"] = account.now.into();
    account.advance(&INVOICE_PAYMENT, &payment, "paid");
    settle(account, invoice);
    account.emit("invoice.payment_succeeded", invoice);
    Ok(())
}

/// Marks an invoice paid, however that came about, and starts a subscription that waited for it.
pub(super) fn settle(account: &mut Account, invoice: &mut Value) {
    withdraw_request(account, invoice, "automatic");
    invoice.set(
        json!({ "amount_paid": invoice["amount_due"], "amount_remaining": 0, "attempted": true }),
    );
    invoices::enter(account, invoice, "paid", "paid");
    if let Some(mut subscription) = account.get(
        &SUBSCRIPTION,
        invoice
            .at("parent.subscription_details")
            .text("subscription"),
    ) && subscription["status"] == "incomplete"
    {
        subscription["status"] = "active".into();
        account.update(&SUBSCRIPTION, subscription);
    }
}
