//! Payment methods, which all come from test cards.

use serde_json::{Value, json};

use super::{cards, retrieve};
use crate::stripe::account::Account;
use crate::stripe::error::{Error, Result};
use crate::stripe::kinds::{CUSTOMER, PAYMENT_METHOD};
use crate::stripe::list::list;
use crate::stripe::object::Fields;
use crate::stripe::route::{Call, Route, Routes};

pub(super) fn routes() -> Vec<Route> {
    let methods = Routes(&PAYMENT_METHOD);
    vec![
        methods.list(
            "payment_methods",
            "customer type ~allow_redisplay ~customer_account",
            list,
        ),
        methods.get("payment_methods/{id}", retrieve),
        methods.post(
            "payment_methods/{id}/attach",
            "customer ~customer_account",
            attach,
        ),
        methods.post("payment_methods/{id}/detach", "", detach),
        methods
            .list(
                "customers/{parent}/payment_methods",
                "type ~allow_redisplay",
                list,
            )
            .under(&CUSTOMER),
        methods
            .get("customers/{parent}/payment_methods/{id}", retrieve)
            .under(&CUSTOMER),
    ]
}

/// A stored payment method, or a new one if `given` names a test card.
pub(super) fn resolve(account: &mut Account, given: &str) -> Result {
    let Some(name) = given
        .strip_prefix("pm_card_")
        .or_else(|| given.strip_prefix("tok_"))
    else {
        return account
            .get(&PAYMENT_METHOD, given)
            .ok_or_else(|| Error::no_such("PaymentMethod", given, "payment_method"));
    };
    let card = cards::named(name).ok_or_else(|| Error::gap(format!("the test card {given}")))?;
    let address = json!({}).with_nulls("city country line1 line2 postal_code state");
    let method = account.draft(&PAYMENT_METHOD, json!({
        "allow_redisplay": "unspecified", "card": card, "customer": null, "livemode": false, "metadata": {}, "type": "card",
        "billing_details": json!({ "address": address }).with_nulls("email name phone tax_id"),
    }));
    account.insert(&PAYMENT_METHOD, &method);
    Ok(method)
}

/// A payment method of this customer's. A test card's name attaches a new one.
pub(super) fn attached(account: &mut Account, given: &str, customer: &str) -> Result {
    let method = resolve(account, given)?;
    if method.id() != given {
        attach_to(account, method, customer)
    } else if method["customer"] == customer {
        Ok(method)
    } else {
        Err(Error::invalid(format!(
            "The payment method {given} must be attached to the customer."
        )))
    }
}

pub(super) fn attach_to(account: &mut Account, mut method: Value, customer: &str) -> Result {
    if !method.has("customer") {
        method["customer"] = customer.into();
        account.advance(&PAYMENT_METHOD, &method, "attached");
    } else if method["customer"] != customer {
        return Err(Error::invalid(
            "The payment method is already attached to another customer.",
        ));
    }
    Ok(method)
}

fn attach(account: &mut Account, call: &Call) -> Result {
    let customer = account.referenced(&CUSTOMER, &call.params, "customer")?;
    let method = resolve(account, call.id).map_err(Error::not_found)?;
    attach_to(account, method, customer.id())
}

fn detach(account: &mut Account, call: &Call) -> Result {
    let mut method = account.find(&PAYMENT_METHOD, call.id)?;
    let Value::String(owner) = method["customer"].take() else {
        return Err(Error::invalid(
            "The payment method is not attached to a customer.",
        ));
    };
    account.change(&PAYMENT_METHOD, &method, &["payment_method.detached"]);
    if let Some(mut customer) = account.get(&CUSTOMER, &owner)
        && customer.at("invoice_settings.default_payment_method") == call.id
    {
        customer["invoice_settings"]["default_payment_method"].take();
        account.update(&CUSTOMER, customer);
    }
    Ok(method)
}
