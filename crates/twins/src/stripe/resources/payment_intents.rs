//! PaymentIntents.

use axum::http::Method;
use serde_json::{Value, json};

use super::{charges, payment_methods, require_status, retrieve};
use crate::stripe::account::Account;
use crate::stripe::error::{Error, Result};
use crate::stripe::kinds::{CHARGE, CUSTOMER, INVOICE_PAYMENT, PAYMENT_INTENT};
use crate::stripe::list::list;
use crate::stripe::money;
use crate::stripe::object::{Fields, assign, token};
use crate::stripe::route::{Call, Route, Routes};

const UNCONFIRMED: [&str; 2] = ["requires_payment_method", "requires_confirmation"];
const FIRST_VERSION_WITHOUT_METHOD_TYPES: &str = "2026-09-30";

pub(super) fn routes() -> Vec<Route> {
    let intents = Routes(&PAYMENT_INTENT);
    let paying = "payment_method payment_method_types:texts allowed_payment_method_types:texts
        excluded_payment_method_types:texts payment_method_options:any receipt_email shipping:any
        capture_method:automatic|automatic_async|manual setup_future_usage:off_session|on_session
        ~amount_details ~hooks ~payment_details ~payment_method_data";
    let confirming = "error_on_requires_action:bool off_session:any radar_options:any return_url
        use_stripe_sdk:bool ~confirmation_token ~mandate ~mandate_data";
    let describing = "metadata:map statement_descriptor statement_descriptor_suffix ~application_fee_amount ~transfer_data";
    let editable = format!(
        "{paying} {describing} customer description transfer_group ~customer_account ~payment_method_configuration"
    );
    let creating = format!(
        "!amount:positive !currency:currency confirm:bool confirmation_method:automatic|manual
         automatic_payment_methods{{!enabled:bool allow_redirects:always|never}} ~on_behalf_of {editable} {confirming}"
    );
    let capturing = format!(
        "amount_to_capture:positive final_capture:bool ~amount_details ~hooks ~payment_details {describing}"
    );
    vec![
        intents.post("payment_intents", &creating, create),
        intents.list(
            "payment_intents",
            "created:range customer ~customer_account",
            list,
        ),
        intents.search("payment_intents/search"),
        intents.route(
            Method::GET,
            "payment_intents/{id}",
            "client_secret",
            retrieve,
        ),
        intents.post(
            "payment_intents/{id}",
            &format!("amount:positive currency:currency {editable}"),
            update,
        ),
        intents.post(
            "payment_intents/{id}/confirm",
            &format!("{paying} {confirming} ~amount_to_confirm"),
            confirm,
        ),
        intents.post("payment_intents/{id}/capture", &capturing, capture),
        intents.post(
            "payment_intents/{id}/cancel",
            "cancellation_reason:abandoned|duplicate|fraudulent|requested_by_customer",
            cancel,
        ),
    ]
}

pub(super) fn draft(account: &Account) -> Value {
    let mut intent = account.draft(&PAYMENT_INTENT, json!({
        "amount_capturable": 0, "amount_details": { "tip": {} }, "amount_received": 0,
        "capture_method": "automatic_async", "confirmation_method": "automatic", "livemode": false, "metadata": {},
        "payment_method_options": {}, "payment_method_types": ["card"], "status": "requires_payment_method",
    }));
    intent["client_secret"] = format!("{}_secret_{}", intent.id(), token(25)).into();
    intent.with_nulls(
        "allowed_payment_method_types amount application application_fee_amount automatic_payment_methods \
         canceled_at cancellation_reason currency customer customer_account description \
         excluded_payment_method_types last_payment_error latest_charge next_action on_behalf_of \
         payment_method processing receipt_email review setup_future_usage shipping source \
         statement_descriptor statement_descriptor_suffix transfer_data transfer_group",
    )
}

fn create(account: &mut Account, call: &Call) -> Result {
    let mut intent = draft(account);
    if !call.params.has("payment_method_types") {
        intent["automatic_payment_methods"] =
            json!({ "allow_redirects": "always", "enabled": true });
    }
    edit(account, &mut intent, call)?;
    let intent = account.create(&PAYMENT_INTENT, intent);
    if call.params.is("confirm") {
        confirm_with(account, intent, &call.params)
    } else {
        Ok(intent)
    }
}

/// Stripe has no event for this.
fn update(account: &mut Account, call: &Call) -> Result {
    let mut intent = account.find(&PAYMENT_INTENT, call.id)?;
    if ["amount", "currency", "payment_method"]
        .iter()
        .any(|&name| call.params.get(name).is_some())
        || intent.has("customer") && call.params.get("customer").is_some()
    {
        require_state(&intent, &UNCONFIRMED, "update")?;
    }
    edit(account, &mut intent, call)?;
    account.store.replace(&PAYMENT_INTENT, &intent);
    Ok(intent)
}

fn edit(account: &mut Account, intent: &mut Value, call: &Call) -> Result<()> {
    let params = &call.params;
    if params.has("payment_method_types") && call.version >= FIRST_VERSION_WITHOUT_METHOD_TYPES {
        let error = Error::invalid(
            "payment_method_types is no longer supported. Use allowed_payment_method_types.",
        );
        return Err(error
            .code("payment_method_types_no_longer_supported")
            .param("payment_method_types"));
    }
    account.optional(&CUSTOMER, params, "customer")?;
    assign(intent, params)?;
    money::check_payment(intent.int("amount"), intent.text("currency"))?;
    if let Some(given) = params["payment_method"].as_str() {
        let method = payment_methods::resolve(account, given)?;
        if method.has("customer") && method["customer"] != intent["customer"] {
            return Err(
                Error::invalid("The payment method belongs to another customer.")
                    .param("payment_method"),
            );
        }
        intent.set(json!({ "payment_method": method.id(), "status": "requires_confirmation" }));
    }
    Ok(())
}

fn confirm(account: &mut Account, call: &Call) -> Result {
    let mut intent = find_standalone(account, call.id)?;
    require_state(&intent, &UNCONFIRMED, "confirm")?;
    edit(account, &mut intent, call)?;
    confirm_with(account, intent, &call.params)
}

fn confirm_with(account: &mut Account, intent: Value, params: &Value) -> Result {
    if !intent.has("payment_method") {
        let error = Error::invalid(
            "You cannot confirm this PaymentIntent because it's missing a payment method.",
        );
        return Err(error.code("payment_intent_unexpected_state"));
    }
    let automatic = &intent["automatic_payment_methods"];
    let may_redirect = automatic.is("enabled") && automatic["allow_redirects"] != "never";
    let is_on_session = !params.has("off_session") || params["off_session"] == false;
    if may_redirect
        && is_on_session
        && !params.has("return_url")
        && !intent.has("allowed_payment_method_types")
    {
        return Err(Error::invalid(
            "Some payment methods of this PaymentIntent may redirect your customer, so you must provide a \
             `return_url`, or set `automatic_payment_methods[allow_redirects]` to `never`.",
        ));
    }
    pay(account, intent)
}

/// Charges the intent's payment method.
pub(super) fn pay(account: &mut Account, mut intent: Value) -> Result {
    let method = payment_methods::resolve(account, intent.text("payment_method"))?;
    let mut charge = charges::draft(account, &method, &intent)?;
    charge["payment_intent"] = intent["id"].clone();
    intent["latest_charge"] = charge["id"].clone();
    let captures = intent["capture_method"] != "manual";
    if let Err(decline) = charges::attempt(account, charge, captures) {
        intent.set(json!({ "last_payment_error": decline.fields(), "payment_method": null, "status": "requires_payment_method" }));
        account.advance(&PAYMENT_INTENT, &intent, "payment_failed");
        return Err(decline
            .with("payment_intent", intent)
            .with("payment_method", method));
    }
    if intent.has("setup_future_usage") && intent.has("customer") {
        payment_methods::attach_to(account, method, intent.text("customer"))?;
    }
    let (amount_field, status, step) = if captures {
        ("amount_received", "succeeded", "succeeded")
    } else {
        (
            "amount_capturable",
            "requires_capture",
            "amount_capturable_updated",
        )
    };
    intent.set(
        json!({ amount_field: intent["amount"], "last_payment_error": null, "status": status }),
    );
    account.advance(&PAYMENT_INTENT, &intent, step);
    Ok(intent)
}

fn capture(account: &mut Account, call: &Call) -> Result {
    let mut intent = account.find(&PAYMENT_INTENT, call.id)?;
    require_state(&intent, &["requires_capture"], "capture")?;
    assign(&mut intent, &call.params)?;
    let charge = account.referenced(&CHARGE, &intent, "latest_charge")?;
    let charge = charges::capture_part(account, charge, &call.params, "amount_to_capture")?;
    intent.set(json!({ "amount_capturable": 0, "amount_received": charge["amount_captured"], "status": "succeeded" }));
    account.advance(&PAYMENT_INTENT, &intent, "succeeded");
    Ok(intent)
}

fn cancel(account: &mut Account, call: &Call) -> Result {
    let intent = find_standalone(account, call.id)?;
    require_state(
        &intent,
        &[UNCONFIRMED[0], UNCONFIRMED[1], "requires_capture"],
        "cancel",
    )?;
    Ok(cancel_for(
        account,
        intent,
        &call.params["cancellation_reason"],
    ))
}

pub(super) fn cancel_for(account: &mut Account, mut intent: Value, reason: &Value) -> Value {
    intent.set(json!({ "amount_capturable": 0, "canceled_at": account.now, "cancellation_reason": reason, "status": "canceled" }));
    account.advance(&PAYMENT_INTENT, &intent, "canceled");
    intent
}

fn find_standalone(account: &Account, id: &str) -> Result {
    let intent = account.find(&PAYMENT_INTENT, id)?;
    if intent["status"] != "succeeded"
        && !account
            .having(&INVOICE_PAYMENT, "payment_intent", &intent["id"])
            .is_empty()
    {
        return Err(Error::gap("direct changes to an invoice's PaymentIntent"));
    }
    Ok(intent)
}

fn require_state(intent: &Value, allowed: &[&str], action: &str) -> Result<()> {
    require_status(intent, allowed, action).map_err(|error| {
        error
            .code("payment_intent_unexpected_state")
            .with("payment_intent", intent.clone())
    })
}
