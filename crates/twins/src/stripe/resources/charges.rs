//! Charges.

use axum::http::StatusCode;
use serde_json::{Value, json};

use super::cards::{self, Effect};
use super::{balance, disputes, payment_methods, retrieve};
use crate::stripe::account::Account;
use crate::stripe::error::{Error, Result};
use crate::stripe::kinds::{CHARGE, CUSTOMER};
use crate::stripe::list::list;
use crate::stripe::money;
use crate::stripe::object::{Fields, assign};
use crate::stripe::route::{Call, Route, Routes};

/// What a charge takes over from its PaymentIntent, or from the parameters.
const ORDER_FIELDS: &str = "amount currency customer description metadata receipt_email shipping \
    statement_descriptor statement_descriptor_suffix transfer_group";

pub(super) fn routes() -> Vec<Route> {
    let charges = Routes(&CHARGE);
    let capturing = "receipt_email statement_descriptor statement_descriptor_suffix transfer_group
        ~application_fee ~application_fee_amount ~transfer_data";
    let editable = "customer description metadata:map shipping:any";
    let creating = format!(
        "!amount:positive !currency:currency capture:bool source radar_options:any ~destination ~on_behalf_of {editable} {capturing}"
    );
    vec![
        charges.post("charges", &creating, create),
        charges.list("charges", "created:range customer payment_intent transfer_group", list),
        charges.search("charges/search"),
        charges.get("charges/{id}", retrieve),
        charges.post("charges/{id}", &format!("{editable} fraud_details{{user_report:fraudulent|safe}} receipt_email transfer_group"), update),
        charges.post("charges/{id}/capture", &format!("amount:positive {capturing}"), capture),
    ]
}

pub(super) fn draft(account: &Account, method: &Value, order: &Value) -> Result {
    let fields = json!({
        "amount_captured": 0, "amount_refunded": 0, "billing_details": method["billing_details"],
        "calculated_statement_descriptor": "Stripe", "captured": false, "disputed": false, "fraud_details": {},
        "livemode": false, "metadata": {}, "paid": true, "payment_method": method.id(),
        "payment_method_details": { "card": method["card"], "type": "card" }, "refunded": false, "status": "succeeded",
        "outcome": {
            "network_status": "approved_by_network", "reason": null, "risk_level": "normal",
            "seller_message": "Payment complete.", "type": "authorized",
        },
    });
    let mut charge = account.draft(&CHARGE, fields).with_nulls(ORDER_FIELDS).with_nulls(
        "application application_fee application_fee_amount balance_transaction failure_balance_transaction \
         failure_code failure_message on_behalf_of payment_intent receipt_number receipt_url review source \
         source_transfer transfer_data",
    );
    let taken_over = ORDER_FIELDS
        .split(' ')
        .map(|field| (field, order[field].clone()));
    assign(&mut charge, &taken_over.collect())?;
    Ok(charge)
}

/// Stores a drafted charge as succeeded or failed. The only error is a decline.
pub(super) fn attempt(account: &mut Account, mut charge: Value, captures: bool) -> Result {
    if let Effect::Declines {
        code,
        decline_code,
        message,
    } = cards::effect_on(&charge)
    {
        charge.set(json!({ "failure_code": code, "failure_message": message, "paid": false, "status": "failed" }));
        charge["outcome"].set(json!({
            "network_status": "declined_by_network", "reason": decline_code,
            "seller_message": "The bank declined this payment.", "type": "issuer_declined",
        }));
        account.insert(&CHARGE, &charge);
        account.emit("charge.failed", &charge);
        let error = Error::invalid(message)
            .status(StatusCode::PAYMENT_REQUIRED)
            .with("type", "card_error");
        return Err(error
            .code(code)
            .with("decline_code", decline_code)
            .with("charge", charge.id()));
    }
    if captures {
        let amount = charge.int("amount");
        take_funds(account, &mut charge, amount);
    }
    account.insert(&CHARGE, &charge);
    account.emit("charge.succeeded", &charge);
    Ok(charge)
}

/// Captures the amount in the parameter `name`, or else all.
pub(super) fn capture_part(
    account: &mut Account,
    mut charge: Value,
    params: &Value,
    name: &str,
) -> Result {
    let amount = params[name].as_i64().unwrap_or(charge.int("amount"));
    if amount > charge.int("amount") {
        return Err(
            Error::invalid("You cannot capture more than was authorized.")
                .code("amount_too_large")
                .param(name),
        );
    }
    take_funds(account, &mut charge, amount);
    account.change(&CHARGE, &charge, &["charge.captured"]);
    Ok(charge)
}

fn take_funds(account: &mut Account, charge: &mut Value, amount: i64) {
    // Stripe's standard card price: 2.9% and 30 minor units.
    let fee = (amount * 29 + 500) / 1000 + 30;
    let transaction = balance::book(account, charge, "charge", amount, fee);
    charge.set(json!({ "amount_captured": amount, "balance_transaction": transaction.id(), "captured": true }));
    if matches!(
        cards::effect_on(charge),
        Effect::Chargeback { .. } | Effect::Inquiry
    ) {
        account.later(disputes::open, charge.id());
    }
}

fn create(account: &mut Account, call: &Call) -> Result {
    let params = &call.params;
    money::check_payment(params.int("amount"), params.text("currency"))?;
    let customer = account.optional(&CUSTOMER, params, "customer")?;
    let method = match (params["source"].as_str(), customer) {
        (Some(source), _) => payment_methods::resolve(account, source)?,
        (None, Some(_)) => return Err(Error::gap("charges to a customer's default source")),
        (None, None) => {
            return Err(
                Error::invalid("Must provide source or customer.").code("parameter_missing")
            );
        }
    };
    let charge = draft(account, &method, params)?;
    attempt(account, charge, params["capture"] != false)
}

fn update(account: &mut Account, call: &Call) -> Result {
    let charge = account.find(&CHARGE, call.id)?;
    account.optional(&CUSTOMER, &call.params, "customer")?;
    if charge.has("customer")
        && call
            .params
            .get("customer")
            .is_some_and(|new| *new != charge["customer"])
    {
        return Err(Error::invalid("This charge already belongs to a customer.").param("customer"));
    }
    super::update(account, call)
}

fn capture(account: &mut Account, call: &Call) -> Result {
    let mut charge = account.find(&CHARGE, call.id)?;
    let refuse = |why: &str| Error::invalid(format!("Charge {} {why}.", call.id));
    if charge.is("captured") {
        return Err(refuse("has already been captured").code("charge_already_captured"));
    }
    if charge.has("payment_intent") {
        return Err(refuse("belongs to a PaymentIntent: capture that instead"));
    }
    if !charge.is("paid") || charge.is("refunded") {
        return Err(refuse(
            "has failed or was released, so it cannot be captured",
        ));
    }
    let authorized = charge["amount"].clone();
    assign(&mut charge, &call.params)?;
    charge["amount"] = authorized;
    capture_part(account, charge, &call.params, "amount")
}
