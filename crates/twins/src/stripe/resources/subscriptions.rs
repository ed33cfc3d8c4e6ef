//! Subscriptions. They are billed once, when they begin: the twin never renews one.

use serde_json::{Value, json};

use super::coupons::{self, DISCOUNTS};
use super::subscription_items::{self, DAY};
use super::{catalog, invoice_items, invoice_payments, invoices, payment_methods, retrieve};
use crate::stripe::account::Account;
use crate::stripe::error::{Error, Result};
use crate::stripe::kinds::{CUSTOMER, INVOICE, SUBSCRIPTION};
use crate::stripe::list::{filters, page};
use crate::stripe::object::{Fields, assign};
use crate::stripe::route::{Call, Route, Routes};
use crate::stripe::store::{Filter, key};

const CANCELLATION_DETAILS: &str = "cancellation_details{comment
    feedback:customer_service|low_quality|missing_features|other|switched_service|too_complex|too_expensive|unused}";

pub(super) fn routes() -> Vec<Route> {
    let subscriptions = Routes(&SUBSCRIPTION);
    let item = format!(
        "price price_data{{!product {}}} quantity:count metadata:map ~billing_thresholds ~discounts ~plan ~tax_rates",
        catalog::TERMS
    );
    let editable = format!(
        "automatic_tax:any cancel_at cancel_at_period_end:bool collection_method:charge_automatically|send_invoice
         days_until_due:count default_payment_method description {DISCOUNTS} invoice_settings:any metadata:map
         off_session:bool payment_settings:any trial_settings:any
         payment_behavior:allow_incomplete|default_incomplete|error_if_incomplete|pending_if_incomplete
         proration_behavior:always_invoice|create_prorations|none
         ~add_invoice_items ~application_fee_percent ~billing_cycle_anchor ~billing_schedules ~billing_thresholds
         ~default_source ~default_tax_rates ~on_behalf_of ~pending_invoice_item_interval ~transfer_data ~trial_from_plan"
    );
    let creating = format!(
        "!customer !items[{item}] billing_mode:any currency:currency trial_end trial_period_days:count
         ~backdate_start_date ~billing_cycle_anchor_config ~customer_account {editable}"
    );
    let updating = format!(
        "items[id deleted:bool ~clear_usage {item}] {CANCELLATION_DETAILS} ~proration_date ~trial_end
         pause_collection{{!behavior:keep_as_draft|mark_uncollectible|void resumes_at:positive}} {editable}"
    );
    let filters = "collection_method created:range customer price
        status:active|all|canceled|ended|incomplete|incomplete_expired|past_due|paused|trialing|unpaid
        ~automatic_tax ~current_period_end ~current_period_start ~customer_account ~plan ~test_clock";
    vec![
        subscriptions.post("subscriptions", &creating, create),
        subscriptions.list("subscriptions", filters, list),
        subscriptions.search("subscriptions/search"),
        subscriptions.get("subscriptions/{id}", retrieve),
        subscriptions.post("subscriptions/{id}", &updating, update),
        subscriptions.delete(
            "subscriptions/{id}",
            &format!("{CANCELLATION_DETAILS} invoice_now:bool prorate:bool"),
            cancel,
        ),
        subscriptions
            .list("customers/{parent}/subscriptions", "", list)
            .under(&CUSTOMER),
    ]
}

pub(in crate::stripe) fn not_canceled() -> Filter {
    ["active", "incomplete", "trialing"]
        .map(|status| key(&SUBSCRIPTION, "status", &status.into()))
        .into()
}

fn list(account: &mut Account, call: &Call) -> Result {
    let mut params = call.params.clone();
    let status = params["status"].take();
    let mut filters = filters(&SUBSCRIPTION, &params);
    match status.as_str() {
        None => filters.push(not_canceled()),
        Some("all") => {}
        Some("ended") => filters.push(vec![key(&SUBSCRIPTION, "status", &"canceled".into())]),
        Some(_) => filters.push(vec![key(&SUBSCRIPTION, "status", &status)]),
    }
    page(account, call, &filters)
}

fn create(account: &mut Account, call: &Call) -> Result {
    let params = &call.params;
    let customer = account.referenced(&CUSTOMER, params, "customer")?;
    let trial_end = match params["trial_end"].as_str() {
        Some("now") => None,
        Some(time) => Some(future_time(account, "trial_end", time)?),
        None => Some(account.now + params.int("trial_period_days") * DAY)
            .filter(|&end| end > account.now),
    };
    let fields = json!({
        "automatic_tax": { "enabled": false }, "billing_cycle_anchor": trial_end.unwrap_or(account.now),
        "billing_mode": { "type": "flexible" }, "cancel_at_period_end": false,
        "cancellation_details": { "comment": null, "feedback": null, "reason": null },
        "collection_method": "charge_automatically", "customer": customer.id(), "default_tax_rates": [], "discounts": [],
        "invoice_settings": {}, "livemode": false, "metadata": {}, "payment_settings": {}, "start_date": account.now,
        "trial_end": trial_end, "trial_start": trial_end.map(|_| account.now),
    });
    let mut subscription = account.draft(&SUBSCRIPTION, fields).with_nulls(
        "application application_fee_percent cancel_at canceled_at days_until_due default_payment_method default_source \
         description ended_at on_behalf_of pause_collection pending_setup_intent pending_update schedule test_clock \
         transfer_data trial_settings",
    );
    subscription_items::apply(account, &mut subscription, params.each("items"), false)?;
    edit(account, &mut subscription, params)?;

    let mut invoice = first_invoice(account, &customer, &subscription)?;
    let is_sent = subscription["collection_method"] == "send_invoice";
    if invoice["status"] == "open" && !is_sent && params["payment_behavior"] != "default_incomplete"
    {
        match invoice_payments::collect(account, &mut invoice, None) {
            Err(decline)
                if decline.is_decline() && params["payment_behavior"] == "error_if_incomplete" =>
            {
                account.store.roll_back();
                return Err(decline);
            }
            Err(error) if !error.is_decline() => return Err(error),
            _ => {}
        }
    }
    let status = match trial_end {
        Some(_) => "trialing",
        None if is_sent || invoice["status"] == "paid" => "active",
        None => "incomplete",
    };
    subscription.set(json!({ "latest_invoice": invoice.id(), "status": status }));
    Ok(account.create(&SUBSCRIPTION, subscription))
}

fn first_invoice(account: &mut Account, customer: &Value, subscription: &Value) -> Result {
    let mut invoice = invoices::draft(account, customer);
    invoice.set(json!({
        "billing_reason": "subscription_create", "discounts": subscription["discounts"],
        "parent": {
            "quote_details": null, "type": "subscription_details",
            "subscription_details": { "metadata": subscription["metadata"], "subscription": subscription.id() },
        },
    }));
    let inherited = [
        "collection_method",
        "days_until_due",
        "default_payment_method",
    ];
    invoices::edit(
        account,
        &mut invoice,
        &inherited
            .into_iter()
            .map(|field| (field, subscription[field].clone()))
            .collect(),
    )?;
    for item in subscription["items"].each("data") {
        invoices::add_line(
            account,
            &mut invoice,
            subscription_items::invoice_line(account, subscription, item)?,
        )?;
    }
    invoice_items::collect_pending(account, &mut invoice)?;
    let invoice = account.create(&INVOICE, invoice);
    invoices::finalize(account, invoice)
}

fn update(account: &mut Account, call: &Call) -> Result {
    let params = &call.params;
    let mut subscription = account.find(&SUBSCRIPTION, call.id)?;
    let mut names = params
        .as_object()
        .into_iter()
        .flatten()
        .map(|(name, _)| name.as_str());
    if subscription["status"] == "canceled"
        && !names.all(|name| matches!(name, "cancellation_details" | "expand" | "metadata"))
    {
        return Err(Error::invalid(
            "A canceled subscription can only update its cancellation_details and metadata.",
        ));
    }
    if params.has("items") {
        if params["proration_behavior"] == "always_invoice" {
            return Err(Error::gap("proration_behavior=always_invoice"));
        }
        subscription_items::apply(
            account,
            &mut subscription,
            params.each("items"),
            params["proration_behavior"] != "none",
        )?;
    }
    edit(account, &mut subscription, params)?;
    Ok(account.update(&SUBSCRIPTION, subscription))
}

fn edit(account: &mut Account, subscription: &mut Value, params: &Value) -> Result<()> {
    let held = subscription.each("discounts").to_vec();
    let mut plain = params.clone();
    if let Some(names) = plain.as_object_mut() {
        names.retain(|name, _| !matches!(name.as_str(), "currency" | "items" | "trial_end"));
    }
    assign(subscription, &plain)?;
    if params.get("discounts").is_some() {
        coupons::replace_discounts(account, subscription, &held, params.each("discounts"))?;
    }
    if let Some(given) = params["default_payment_method"].as_str() {
        let method = payment_methods::attached(account, given, subscription.text("customer"))?;
        subscription["default_payment_method"] = method.id().into();
    }
    if params.has("cancel_at_period_end") || params.get("cancel_at").is_some() {
        let period_end = subscription["items"]["data"][0].int("current_period_end");
        let cancel_at = match params["cancel_at"].as_str() {
            Some("max_period_end" | "min_period_end") => Some(period_end),
            Some(time) => Some(future_time(account, "cancel_at", time)?),
            None => params.is("cancel_at_period_end").then_some(period_end),
        };
        subscription
            .set(json!({ "cancel_at": cancel_at, "canceled_at": cancel_at.map(|_| account.now) }));
        subscription["cancellation_details"]["reason"] =
            cancel_at.map(|_| "cancellation_requested").into();
    }
    Ok(())
}

fn future_time(account: &Account, name: &str, given: &str) -> Result<i64> {
    let time = given
        .parse::<u32>()
        .ok()
        .map(i64::from)
        .filter(|&time| time > account.now);
    time.ok_or_else(|| {
        Error::invalid("Invalid timestamp: must be an integer Unix timestamp in the future.")
            .param(name)
    })
}

fn cancel(account: &mut Account, call: &Call) -> Result {
    let mut subscription = account.find(&SUBSCRIPTION, call.id)?;
    if subscription["status"] == "canceled" {
        return Err(Error::no_such("subscription", call.id, "id").not_found());
    }
    if call.params.is("invoice_now") {
        return Err(Error::gap("invoice_now"));
    }
    if call.params.is("prorate") {
        for item in subscription["items"].each("data") {
            subscription_items::prorate(account, &subscription, item, true)?;
        }
    }
    assign(&mut subscription, &call.params)?;
    Ok(end(account, subscription))
}

pub(super) fn cancel_all_of(account: &mut Account, customer: &Value) {
    for subscription in account.having(&SUBSCRIPTION, "customer", &customer["id"]) {
        if subscription["status"] != "canceled" {
            end(account, subscription);
        }
    }
}

fn end(account: &mut Account, mut subscription: Value) -> Value {
    subscription
        .set(json!({ "canceled_at": account.now, "ended_at": account.now, "status": "canceled" }));
    subscription["cancellation_details"]["reason"] = "cancellation_requested".into();
    account.advance(&SUBSCRIPTION, &subscription, "deleted");
    subscription
}
