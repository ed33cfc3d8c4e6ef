//! Coupons, and the discounts that redeem them.

use serde_json::{Value, json};

use super::{create_unique, delete, retrieve, update};
use crate::stripe::account::Account;
use crate::stripe::error::{Error, Result};
use crate::stripe::kinds::{COUPON, DISCOUNT};
use crate::stripe::list::list;
use crate::stripe::object::{Fields, assign, token};
use crate::stripe::route::{Call, Route, Routes};

pub(super) const DISCOUNTS: &str = "discounts[coupon discount ~promotion_code]";

pub(super) fn routes() -> Vec<Route> {
    let coupons = Routes(&COUPON);
    let editable = "name metadata:map ~currency_options";
    let creating = format!(
        "id amount_off:positive percent_off:decimal currency:currency duration:forever|once|repeating
         duration_in_months:positive max_redemptions:positive redeem_by:positive ~applies_to {editable}"
    );
    vec![
        coupons.post("coupons", &creating, create),
        coupons.list("coupons", "created:range", list),
        coupons.get("coupons/{id}", retrieve),
        coupons.post("coupons/{id}", editable, update),
        coupons.delete("coupons/{id}", "", delete),
    ]
}

fn create(account: &mut Account, call: &Call) -> Result {
    let params = &call.params;
    if params.has("amount_off") == params.has("percent_off") {
        return Err(Error::invalid(
            "You must pass exactly one of amount_off and percent_off.",
        ));
    }
    if params["percent_off"]
        .as_f64()
        .is_some_and(|percent| percent <= 0.0 || percent > 100.0)
    {
        return Err(
            Error::invalid("percent_off must be above 0 and at most 100.").param("percent_off"),
        );
    }
    for (needs, name) in [
        (params.has("amount_off"), "currency"),
        (params["duration"] == "repeating", "duration_in_months"),
    ] {
        if needs && !params.has(name) {
            return Err(Error::missing_param(name));
        }
    }
    let fields = json!({ "id": token(8), "duration": "once", "livemode": false, "metadata": {}, "times_redeemed": 0, "valid": true });
    let mut coupon = account.draft(&COUPON, fields).with_nulls(
        "amount_off currency duration_in_months max_redemptions name percent_off redeem_by",
    );
    assign(&mut coupon, params)?;
    create_unique(account, &COUPON, coupon)
}

/// Makes `wanted` the discounts of a subscription or an invoice, which held the ids `held`.
pub(super) fn replace_discounts(
    account: &mut Account,
    holder: &mut Value,
    held: &[Value],
    wanted: &[Value],
) -> Result<()> {
    let mut ids = Vec::new();
    for entry in wanted {
        let discount = match account.optional(&DISCOUNT, entry, "discount")? {
            Some(kept) => kept,
            None => redeem(account, holder, entry)?,
        };
        ids.push(discount["id"].clone());
    }
    for dropped in held
        .iter()
        .filter(|id| !ids.contains(id))
        .filter_map(Value::as_str)
    {
        if let Some(discount) = account.get(&DISCOUNT, dropped) {
            account.delete(&DISCOUNT, &discount);
        }
    }
    holder["discounts"] = ids.into();
    Ok(())
}

fn redeem(account: &mut Account, holder: &Value, entry: &Value) -> Result {
    let mut coupon = account.referenced(&COUPON, entry, "coupon")?;
    if !coupon.is("valid")
        || coupon["redeem_by"]
            .as_i64()
            .is_some_and(|last| last < account.now)
    {
        return Err(
            Error::invalid(format!("Coupon expired: {}", coupon.id())).code("coupon_expired")
        );
    }
    coupon.add("times_redeemed", 1);
    coupon["valid"] = (coupon["times_redeemed"] != coupon["max_redemptions"]).into();
    account.store.replace(&COUPON, &coupon);
    let discount = json!({
        "customer": holder["customer"], holder.text("object"): holder.id(),
        "source": { "coupon": coupon.id(), "type": "coupon" }, "start": account.now,
    });
    let discount = account.draft(&DISCOUNT, discount).with_nulls(
        "checkout_session end invoice invoice_item promotion_code subscription subscription_item",
    );
    Ok(account.create(&DISCOUNT, discount))
}

/// What each discount takes off `subtotal`, one after the other.
pub(super) fn discount_amounts(
    account: &Account,
    discounts: &[Value],
    subtotal: i64,
) -> Vec<Value> {
    let mut left = subtotal.max(0);
    let amount_of = |id: &Value| {
        let discount = account.get(&DISCOUNT, id.as_str()?)?;
        let coupon = account.get(&COUPON, discount["source"].text("coupon"))?;
        let share = coupon["percent_off"]
            .as_f64()
            .map(|percent| (left as f64 * percent / 100.0).round() as i64);
        let amount = share.unwrap_or(coupon.int("amount_off")).min(left);
        left -= amount;
        Some(json!({ "amount": amount, "discount": id }))
    };
    discounts.iter().filter_map(amount_of).collect()
}
