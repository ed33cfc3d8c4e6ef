//! Stripe's test cards, and what each one does.

use serde_json::{Value, json};

use crate::stripe::object::Fields;

#[derive(Clone, Copy, PartialEq)]
pub(super) enum Effect {
    Succeeds,
    Declines {
        code: &'static str,
        decline_code: &'static str,
        message: &'static str,
    },
    Chargeback {
        reason: &'static str,
    },
    Inquiry,
    RefundIsSlow,
    RefundFails,
}

const fn declines(decline_code: &'static str, message: &'static str) -> Effect {
    Effect::Declines {
        code: "card_declined",
        decline_code,
        message,
    }
}

const DECLINED: Effect = declines("generic_decline", "Your card was declined.");
const NO_FUNDS: Effect = declines("insufficient_funds", "Your card has insufficient funds.");
const EXPIRED: Effect = Effect::Declines {
    code: "expired_card",
    decline_code: "expired_card",
    message: "Your card has expired.",
};

/// The name after `pm_card_` or `tok_`, the brand, and the last four digits, which tell a stored card's effect.
const CARDS: [(&str, &str, &str, Effect); 18] = [
    ("visa", "visa", "4242", Effect::Succeeds),
    ("us", "visa", "4242", Effect::Succeeds),
    ("visa_debit", "visa", "5556", Effect::Succeeds),
    ("bypassPending", "visa", "0077", Effect::Succeeds),
    ("mastercard", "mastercard", "4444", Effect::Succeeds),
    ("amex", "amex", "8431", Effect::Succeeds),
    ("discover", "discover", "1117", Effect::Succeeds),
    (
        "createDispute",
        "visa",
        "0259",
        Effect::Chargeback {
            reason: "fraudulent",
        },
    ),
    (
        "createDisputeProductNotReceived",
        "visa",
        "2685",
        Effect::Chargeback {
            reason: "product_not_received",
        },
    ),
    ("createDisputeInquiry", "visa", "1976", Effect::Inquiry),
    ("pendingRefund", "visa", "7726", Effect::RefundIsSlow),
    ("refundFail", "visa", "5126", Effect::RefundFails),
    ("chargeDeclined", "visa", "0002", DECLINED),
    ("visa_chargeDeclined", "visa", "0002", DECLINED),
    ("chargeCustomerFail", "visa", "0341", DECLINED),
    ("chargeDeclinedInsufficientFunds", "visa", "9995", NO_FUNDS),
    (
        "visa_chargeDeclinedInsufficientFunds",
        "visa",
        "9995",
        NO_FUNDS,
    ),
    ("chargeDeclinedExpiredCard", "visa", "0069", EXPIRED),
];

/// The `card` hash of the test card with this name.
pub(super) fn named(name: &str) -> Option<Value> {
    let (_, brand, last4, _) = CARDS.iter().find(|card| card.0 == name)?;
    Some(json!({
        "brand": brand, "country": "US", "exp_month": 12, "exp_year": 2034,
        "fingerprint": format!("Xt5EWLLDS7FJ{last4}"), "funding": "credit", "last4": last4, "wallet": null,
    }))
}

pub(super) fn effect_on(charge: &Value) -> Effect {
    let last4 = charge.at("payment_method_details.card.last4");
    CARDS
        .iter()
        .find(|card| last4 == card.2)
        .map_or(Effect::Succeeds, |card| card.3)
}
