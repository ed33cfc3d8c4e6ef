//! Refunds, by every route that makes one.

use serde_json::{Value, json};

use super::cards::{self, Effect};
use super::{balance, require_status, retrieve};
use crate::random;
use crate::stripe::account::Account;
use crate::stripe::error::{Error, Result};
use crate::stripe::kinds::{CHARGE, DISPUTE, PAYMENT_INTENT, REFUND};
use crate::stripe::list::list;
use crate::stripe::money;
use crate::stripe::object::{Fields, assign};
use crate::stripe::route::{Call, Route, Routes};

const UPDATED: [&str; 2] = ["refund.updated", "charge.refund.updated"];

pub(super) fn routes() -> Vec<Route> {
    let refunds = Routes(&REFUND);
    let creating = "amount:positive payment_intent metadata:map reason:duplicate|fraudulent|requested_by_customer
        currency:currency customer instructions_email refund_application_fee:bool reverse_transfer:bool ~origin";
    vec![
        refunds.post("refunds", &format!("charge {creating}"), create),
        refunds.list("refunds", "charge created:range payment_intent", list),
        refunds.get("refunds/{id}", retrieve),
        refunds.post("refunds/{id}", "metadata:map", update),
        refunds.post("refunds/{id}/cancel", "", cancel),
        refunds
            .post("charges/{parent}/refunds", creating, create)
            .under(&CHARGE),
        refunds
            .list("charges/{parent}/refunds", "", list)
            .under(&CHARGE),
        refunds
            .get("charges/{parent}/refunds/{id}", retrieve)
            .under(&CHARGE),
        refunds
            .post("charges/{parent}/refunds/{id}", "metadata:map", update)
            .under(&CHARGE),
        Routes(&CHARGE).post("charges/{id}/refund", creating, create_and_return_charge),
    ]
}

fn create(account: &mut Account, call: &Call) -> Result {
    let params = &call.params;
    let intent = account.optional(&PAYMENT_INTENT, params, "payment_intent")?;
    let charge = match (params["charge"].as_str(), &intent) {
        (Some(id), _) => account.find(&CHARGE, id)?,
        (None, Some(intent)) => account
            .get(&CHARGE, intent.text("latest_charge"))
            .ok_or_else(|| {
                Error::invalid(format!(
                    "This PaymentIntent ({}) does not have a successful charge to refund.",
                    intent.id()
                ))
            })?,
        (None, None) => {
            return Err(Error::invalid(
                "One of the following params should be provided for this request: payment_intent or charge.",
            ));
        }
    };
    if intent.is_some_and(|intent| intent["id"] != charge["payment_intent"]) {
        return Err(Error::invalid(
            "The charge does not belong to the PaymentIntent.",
        ));
    }
    refund(account, charge, params)
}

fn create_and_return_charge(account: &mut Account, call: &Call) -> Result {
    let charge = account.find(&CHARGE, call.id)?;
    refund(account, charge, &call.params)?;
    account.find(&CHARGE, call.id)
}

/// Refunds `params.amount`, or else what remains.
pub(super) fn refund(account: &mut Account, mut charge: Value, params: &Value) -> Result {
    let refundable = charge.int(if charge.is("captured") {
        "amount_captured"
    } else {
        "amount"
    });
    check_refundable(account, &charge)?;
    let amount = checked_amount(&charge, refundable, params)?;
    let effect = cards::effect_on(&charge);
    let fields = json!({
        "amount": amount, "charge": charge.id(), "currency": charge["currency"], "customer": charge["customer"],
        "destination_details": {
            "card": { "reference_status": "pending", "reference_type": "acquirer_reference_number", "type": "refund" },
            "type": "card",
        },
        "metadata": {}, "payment_intent": charge["payment_intent"], "payment_method": charge["payment_method"],
        "reason": params["reason"], "status": if effect == Effect::RefundIsSlow { "pending" } else { "succeeded" },
    });
    let mut refund = account
        .draft(&REFUND, fields)
        .with_nulls("balance_transaction customer_account receipt_number source_transfer_reversal transfer_reversal");
    assign(&mut refund, &json!({ "metadata": params["metadata"] }))?;
    if charge.is("captured") {
        refund["balance_transaction"] = balance::book(account, &refund, "refund", -amount, 0)
            .id()
            .into();
    }
    let mut refund = account.create(&REFUND, refund);

    charge.add("amount_refunded", amount);
    charge["refunded"] = (charge["amount_refunded"] == refundable).into();
    account.change(&CHARGE, &charge, &["charge.refunded"]);

    let reference = random::text(b"0123456789", 16);
    refund["destination_details"]["card"]
        .set(json!({ "reference": reference, "reference_status": "available" }));
    account.change(&REFUND, &refund, &UPDATED);
    match effect {
        Effect::RefundIsSlow => account.later(succeed, refund.id()),
        Effect::RefundFails => account.later(fail, refund.id()),
        _ => {}
    }
    Ok(refund)
}

fn check_refundable(account: &Account, charge: &Value) -> Result<()> {
    let refuse = |why: &str| Error::invalid(format!("Charge {} {why}.", charge.id()));
    let disputes = account.having(&DISPUTE, "charge", &charge["id"]);
    if !charge.is("paid") {
        Err(refuse("has failed, so it cannot be refunded"))
    } else if charge.is("refunded") {
        Err(refuse("has already been refunded").code("charge_already_refunded"))
    } else if disputes
        .iter()
        .any(|dispute| !dispute.is("is_charge_refundable"))
    {
        Err(refuse("has been charged back; cannot issue a refund").code("charge_disputed"))
    } else if !charge.is("captured") && charge.has("payment_intent") {
        Err(refuse(
            "is uncaptured and belongs to a PaymentIntent: cancel that instead",
        ))
    } else {
        Ok(())
    }
}

fn checked_amount(charge: &Value, refundable: i64, params: &Value) -> Result<i64> {
    let remainder = refundable - charge.int("amount_refunded");
    let amount = params["amount"].as_i64().unwrap_or(remainder);
    let (what, limit) = if amount > refundable {
        ("charge amount", refundable)
    } else if amount > remainder {
        ("unrefunded amount on charge", remainder)
    } else if amount < remainder && !charge.is("captured") {
        return Err(
            Error::invalid("An uncaptured charge cannot be refunded in part.").param("amount"),
        );
    } else {
        return Ok(amount);
    };
    let [asked, limit] = [amount, limit].map(|sum| money::format(sum, charge.text("currency")));
    Err(Error::invalid(format!(
        "Refund amount ({asked}) is greater than {what} ({limit})"
    ))
    .param("amount"))
}

fn update(account: &mut Account, call: &Call) -> Result {
    let mut refund = account.find(&REFUND, call.id)?;
    assign(&mut refund, &call.params)?;
    account.change(&REFUND, &refund, &UPDATED);
    Ok(refund)
}

/// Always refused, since a refund to a card never requires action.
fn cancel(account: &mut Account, call: &Call) -> Result {
    let refund = account.find(&REFUND, call.id)?;
    require_status(&refund, &["requires_action"], "cancel").map(|()| refund)
}

fn succeed(account: &mut Account, id: &str) -> Result<()> {
    let mut refund = account.find(&REFUND, id)?;
    refund["status"] = "succeeded".into();
    account.change(&REFUND, &refund, &UPDATED);
    Ok(())
}

fn fail(account: &mut Account, id: &str) -> Result<()> {
    let mut refund = account.find(&REFUND, id)?;
    let amount = refund.int("amount");
    let returned = balance::book(account, &refund, "refund_failure", amount, 0);
    refund.set(json!({
        "failure_balance_transaction": returned.id(), "failure_reason": "expired_or_canceled_card", "status": "failed",
    }));
    account.change(&REFUND, &refund, &UPDATED);
    account.emit("refund.failed", &refund);

    let mut charge = account.referenced(&CHARGE, &refund, "charge")?;
    charge.add("amount_refunded", -amount);
    charge["refunded"] = false.into();
    account.update(&CHARGE, charge);
    Ok(())
}
