//! The items of a subscription: their periods, and what they are billed.

use serde_json::{Value, json};

use super::{catalog, invoice_items};
use crate::stripe::account::Account;
use crate::stripe::error::{Error, Result};
use crate::stripe::money;
use crate::stripe::object::{Fields, assign, embedded_list, new_id};

pub(super) const DAY: i64 = 86_400;
const MAX_ITEMS: usize = 20;

/// Adds, changes and removes items. With `prorates`, pending invoice items make up the difference.
pub(super) fn apply(
    account: &mut Account,
    subscription: &mut Value,
    changes: &[Value],
    prorates: bool,
) -> Result<()> {
    let mut items = subscription["items"].each("data").to_vec();
    let first = items.first().cloned();
    for change in changes {
        let old =
            match change["id"].as_str() {
                Some(id) => {
                    let index = items.iter().position(|item| item.id() == id);
                    Some(items.remove(
                        index.ok_or_else(|| Error::no_such("subscription item", id, "items"))?,
                    ))
                }
                None => None,
            };
        let new = (!change.is("deleted"))
            .then(|| edited(account, subscription, old.clone(), change))
            .transpose()?;
        let terms = |item: &Option<Value>| {
            item.as_ref()
                .map(|item| (item["price"]["id"].clone(), item.int("quantity")))
        };
        if prorates && terms(&old) != terms(&new) {
            for (item, is_credit) in [(&old, true), (&new, false)] {
                if let Some(item) = item {
                    prorate(account, subscription, item, is_credit)?;
                }
            }
        }
        items.extend(new);
    }
    if !(1..=MAX_ITEMS).contains(&items.len()) {
        return Err(
            Error::invalid(format!("A subscription needs 1 to {MAX_ITEMS} items.")).param("items"),
        );
    }
    let model = &first.as_ref().unwrap_or(&items[0])["price"];
    if items.iter().any(|item| {
        ["currency", "recurring"]
            .iter()
            .any(|&field| item["price"][field] != model[field])
    }) {
        return Err(Error::gap(
            "a second interval or currency on one subscription",
        ));
    }
    subscription["currency"] = model["currency"].clone();
    subscription["items"] = embedded_list(
        items,
        format!("/v1/subscription_items?subscription={}", subscription.id()),
    );
    Ok(())
}

fn edited(
    account: &mut Account,
    subscription: &Value,
    old: Option<Value>,
    change: &Value,
) -> Result {
    let price = match &old {
        Some(old) if !change.has("price") && !change.has("price_data") => old["price"].clone(),
        _ => catalog::price_in(account, change)?,
    };
    if !price.has("recurring") {
        return Err(
            Error::invalid("A subscription only accepts prices with `type=recurring`.")
                .param("items"),
        );
    }
    let start = subscription.int("start_date");
    let mut item = old.unwrap_or_else(|| {
        json!({
            "id": new_id("si_"), "object": "subscription_item", "created": account.now, "current_period_start": start,
            "current_period_end": subscription["trial_end"].as_i64().unwrap_or_else(|| period_end(start, &price["recurring"])),
            "discounts": [], "metadata": {}, "quantity": 1, "subscription": subscription.id(), "tax_rates": [],
        })
    });
    assign(&mut item, change)?;
    item.set(json!({ "plan": catalog::as_plan(&price), "price": price }));
    Ok(item)
}

/// Credits or bills the rest of the item's period.
pub(super) fn prorate(
    account: &mut Account,
    subscription: &Value,
    item: &Value,
    is_credit: bool,
) -> Result<()> {
    let (start, end) = (
        item.int("current_period_start"),
        item.int("current_period_end"),
    );
    let share_left = (end - account.now).max(0) as f64 / (end - start).max(1) as f64;
    let amount = (amount(subscription, item)? as f64 * share_left).round() as i64;
    if amount != 0 {
        let (amount, time) = if is_credit {
            (-amount, "Unused")
        } else {
            (amount, "Remaining")
        };
        invoice_items::create(
            account,
            &json!({
                "amount": amount, "currency": item.at("price.currency"), "customer": subscription["customer"],
                "description": format!("{time} time on {}", catalog::product_name(account, &item["price"])),
                "period": { "end": end, "start": account.now }, "proration": true,
            }),
        )?;
    }
    Ok(())
}

pub(super) fn invoice_line(account: &Account, subscription: &Value, item: &Value) -> Result {
    let price = &item["price"];
    Ok(json!({
        "amount": amount(subscription, item)?, "currency": price["currency"],
        "description": format!("{} × {}", item["quantity"], catalog::product_name(account, price)),
        "metadata": subscription["metadata"],
        "parent": {
            "invoice_item_details": null, "type": "subscription_item_details",
            "subscription_item_details": { "proration": false, "subscription": subscription.id(), "subscription_item": item.id() },
        },
        "period": { "end": item["current_period_end"], "start": item["current_period_start"] },
        "pricing": catalog::pricing(price), "quantity": item["quantity"],
    }))
}

fn amount(subscription: &Value, item: &Value) -> Result<i64> {
    if subscription.has("trial_end") {
        Ok(0)
    } else {
        money::times(item["price"].int("unit_amount"), item.int("quantity"))
    }
}

fn period_end(start: i64, recurring: &Value) -> i64 {
    let count = recurring.int("interval_count");
    let days = match recurring.text("interval") {
        "day" => count,
        "week" => 7 * count,
        "month" => days_in_months(start / DAY, count),
        _ => days_in_months(start / DAY, 12 * count),
    };
    start + days * DAY
}

/// The days from `day` (counted from 1970) to the same date `months` later, or to the end of that
/// month if it is shorter.
fn days_in_months(mut day: i64, months: i64) -> i64 {
    let length = |month: i64| match (month % 12 + 1, 1970 + month / 12) {
        (2, year) => 28 + i64::from(year % 4 == 0 && (year % 100 != 0 || year % 400 == 0)),
        (4 | 6 | 9 | 11, _) => 30,
        _ => 31,
    };
    let mut month = 0;
    while day >= length(month) {
        day -= length(month);
        month += 1;
    }
    (month..month + months).map(length).sum::<i64>() - day + day.min(length(month + months) - 1)
}

#[cfg(test)]
mod tests {
    use super::days_in_months;

    #[test]
    fn a_period_ends_on_the_same_date_or_at_the_end_of_a_shorter_month() {
        let january_31_2024 = 19_753;
        assert_eq!(days_in_months(january_31_2024, 1), 29);
        assert_eq!(days_in_months(january_31_2024, 12), 366);
        assert_eq!(days_in_months(january_31_2024 - 16, 1), 31);
    }
}
