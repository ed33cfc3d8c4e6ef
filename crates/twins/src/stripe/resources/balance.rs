//! The account itself, its balance, and the transactions that move it.

use serde_json::{Value, json};

use super::retrieve;
use crate::stripe::account::Account;
use crate::stripe::error::Result;
use crate::stripe::kinds::{ACCOUNT, BALANCE, BALANCE_TRANSACTION};
use crate::stripe::list::list;
use crate::stripe::object::Fields;
use crate::stripe::route::{Call, Route, Routes};

pub(super) fn routes() -> Vec<Route> {
    let transactions = Routes(&BALANCE_TRANSACTION);
    vec![
        Routes(&ACCOUNT).get("account", describe_account),
        Routes(&BALANCE).get("balance", balance),
        transactions.list(
            "balance_transactions",
            "created:range currency:currency source type ~payout",
            list,
        ),
        transactions.get("balance_transactions/{id}", retrieve),
    ]
}

fn describe_account(account: &mut Account, _: &Call) -> Result {
    Ok(json!({
        "id": account.id, "object": "account", "charges_enabled": true, "country": "US", "default_currency": "usd",
        "details_submitted": true, "email": null, "metadata": {}, "payouts_enabled": false, "type": "standard",
    }))
}

fn balance(account: &mut Account, _: &Call) -> Result {
    let entry = |currency: &str, amount: i64| json!({ "amount": amount, "currency": currency, "source_types": { "card": amount } });
    let mut totals: Vec<_> = account.store.all(&BALANCE, &[]).collect();
    if totals.is_empty() {
        totals.push(json!({ "id": "usd" }));
    }
    let available: Value = totals
        .iter()
        .rev()
        .map(|total| entry(total.id(), total.int("amount")))
        .collect();
    let pending: Value = totals
        .iter()
        .rev()
        .map(|total| entry(total.id(), 0))
        .collect();
    Ok(
        json!({ "object": "balance", "available": available, "livemode": false, "pending": pending }),
    )
}

/// Moves `amount`, less `fee`, into the balance on behalf of `source`.
pub(super) fn book(
    account: &mut Account,
    source: &Value,
    transaction_type: &str,
    amount: i64,
    fee: i64,
) -> Value {
    let currency = source.text("currency");
    let fee_details = (fee != 0).then(|| {
        json!({ "amount": fee, "application": null, "currency": currency, "description": "Stripe processing fees", "type": "stripe_fee" })
    });
    let category = match transaction_type {
        "adjustment" if amount < 0 => "dispute",
        "adjustment" => "dispute_reversal",
        same => same,
    };
    let transaction = account.draft(&BALANCE_TRANSACTION, json!({
        "amount": amount, "available_on": account.now, "balance_type": "payments", "currency": currency,
        "description": source["description"], "exchange_rate": null, "fee": fee, "fee_details": fee_details.as_slice(),
        "net": amount - fee, "reporting_category": category, "source": source.id(), "status": "available", "type": transaction_type,
    }));
    account.insert(&BALANCE_TRANSACTION, &transaction);

    let before = account
        .get(&BALANCE, currency)
        .map_or(0, |total| total.int("amount"));
    let total = json!({ "id": currency, "amount": before.saturating_add(amount - fee) });
    if account.store.replace(&BALANCE, &total).is_none() {
        account.insert(&BALANCE, &total);
    }
    transaction
}
