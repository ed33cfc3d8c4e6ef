//! The API's resources. Each module declares its routes and holds their handlers.

mod balance;
mod cards;
mod catalog;
mod charges;
mod coupons;
mod credit_notes;
mod customers;
mod disputes;
mod events;
mod hosted_pages;
mod invoice_items;
mod invoice_payments;
mod invoices;
mod payment_intents;
mod payment_methods;
mod refunds;
mod subscription_items;
pub(super) mod subscriptions;

use super::account::Account;
use super::error::{Error, Result};
use super::kinds::Kind;
use super::object::{Fields, assign};
use super::route::{Call, Route};
use serde_json::Value;

const ADDRESS: &str = "address{city country line1 line2 postal_code state}";

pub(super) fn routes() -> Vec<Route> {
    let resources = [
        customers::routes,
        payment_intents::routes,
        charges::routes,
        refunds::routes,
        disputes::routes,
        events::routes,
        balance::routes,
        payment_methods::routes,
        coupons::routes,
        catalog::routes,
        subscriptions::routes,
        invoices::routes,
        invoice_items::routes,
        invoice_payments::routes,
        credit_notes::routes,
        hosted_pages::routes,
    ];
    resources.iter().flat_map(|routes| routes()).collect()
}

fn retrieve(account: &mut Account, call: &Call) -> Result {
    account.find(call.kind, call.id)
}

/// An update that only copies its parameters.
fn update(account: &mut Account, call: &Call) -> Result {
    let mut object = account.find(call.kind, call.id)?;
    assign(&mut object, &call.params)?;
    Ok(account.update(call.kind, object))
}

fn delete(account: &mut Account, call: &Call) -> Result {
    let object = account.find(call.kind, call.id)?;
    Ok(account.delete(call.kind, &object))
}

/// Creates an object whose id the caller may have chosen.
fn create_unique(account: &mut Account, kind: &'static Kind, object: Value) -> Result {
    if !object.has("id") {
        return Err(Error::missing_param("id"));
    }
    if account.get(kind, object.id()).is_some() {
        let message = format!(
            "A {} with the id '{}' already exists.",
            kind.name,
            object.id()
        );
        return Err(Error::invalid(message).code("resource_already_exists"));
    }
    Ok(account.create(kind, object))
}

fn require_status(object: &Value, allowed: &[&str], action: &str) -> Result<()> {
    let (name, status) = (object.text("object"), object.text("status"));
    if allowed.contains(&status) {
        return Ok(());
    }
    Err(Error::invalid(format!(
        "You cannot {action} this {name} because it has a status of {status}. It must be one of: {}.",
        allowed.join(", ")
    )))
}
