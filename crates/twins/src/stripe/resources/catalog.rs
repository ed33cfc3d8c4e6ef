//! Products and prices.

use serde_json::{Value, json};

use super::{create_unique, delete, retrieve, update};
use crate::stripe::account::Account;
use crate::stripe::error::{Error, Result};
use crate::stripe::kinds::{PRICE, PRODUCT};
use crate::stripe::list::{filters, list, page};
use crate::stripe::object::{Fields, assign};
use crate::stripe::route::{Call, Route, Routes};
use crate::stripe::store::key;

/// The terms of a price, wherever one can be made.
pub(super) const TERMS: &str = "!currency:currency unit_amount:count tax_behavior ~unit_amount_decimal
    recurring{!interval:day|week|month|year interval_count:positive ~meter ~trial_period_days usage_type}";

const MAX_INTERVAL_COUNT: i64 = 3 * 365;

pub(super) fn routes() -> Vec<Route> {
    let (products, prices) = (Routes(&PRODUCT), Routes(&PRICE));
    let product = "active:bool description images:texts marketing_features:any metadata:map package_dimensions:any
        shippable:bool statement_descriptor tax_code unit_label url ~tax_details";
    let price =
        "active:bool lookup_key metadata:map nickname ~currency_options ~transfer_lookup_key";
    let new_product = format!(
        "!name id type:good|service default_price_data{{{TERMS} metadata:map ~currency_options ~custom_unit_amount}} {product}"
    );
    let new_price = format!(
        "{TERMS} {price} product product_data{{!name id {product}}} billing_scheme:per_unit|tiered
         ~custom_unit_amount ~tiers ~tiers_mode ~transform_quantity"
    );
    vec![
        products.post("products", &new_product, |account, call| {
            create_product(account, &call.params)
        }),
        products.list(
            "products",
            "active:bool created:range shippable:bool type url ~ids",
            list,
        ),
        products.search("products/search"),
        products.get("products/{id}", retrieve),
        products.post(
            "products/{id}",
            &format!("name default_price {product}"),
            update,
        ),
        products.delete("products/{id}", "", delete_product),
        prices.post("prices", &new_price, |account, call| {
            create_price(account, &call.params)
        }),
        prices.list(
            "prices",
            "active:bool created:range currency:currency lookup_keys:texts product type ~recurring",
            list_prices,
        ),
        prices.search("prices/search"),
        prices.get("prices/{id}", retrieve),
        prices.post("prices/{id}", &format!("tax_behavior {price}"), update),
    ]
}

fn create_product(account: &mut Account, params: &Value) -> Result {
    let fields = json!({
        "active": true, "images": [], "livemode": false, "marketing_features": [], "metadata": {}, "type": "service", "updated": account.now,
    });
    let mut product = account.draft(&PRODUCT, fields).with_nulls(
        "default_price description name package_dimensions shippable statement_descriptor tax_code unit_label url",
    );
    assign(&mut product, params)?;
    let mut product = create_unique(account, &PRODUCT, product)?;
    if !params.has("default_price_data") {
        return Ok(product);
    }
    let mut terms = params["default_price_data"].clone();
    terms["product"] = product["id"].clone();
    product["default_price"] = create_price(account, &terms)?.id().into();
    Ok(account.update(&PRODUCT, product))
}

fn delete_product(account: &mut Account, call: &Call) -> Result {
    if !account
        .having(&PRICE, "product", &call.id.into())
        .is_empty()
    {
        return Err(Error::invalid(
            "This product cannot be deleted because it has one or more prices.",
        ));
    }
    delete(account, call)
}

fn create_price(account: &mut Account, params: &Value) -> Result {
    if params.at("recurring.usage_type") == "metered" || params["billing_scheme"] == "tiered" {
        return Err(Error::gap("metered and tiered prices"));
    }
    if params["recurring"].int("interval_count") > MAX_INTERVAL_COUNT {
        return Err(Error::invalid("A billing period can be up to three years.")
            .param("recurring[interval_count]"));
    }
    let unit_amount = params["unit_amount"]
        .as_i64()
        .ok_or_else(|| Error::missing_param("unit_amount"))?;
    let product = if params.has("product_data") {
        create_product(account, &params["product_data"])?
    } else {
        account.referenced(&PRODUCT, params, "product")?
    };
    let recurs = params.has("recurring");
    let fields = json!({
        "active": true, "billing_scheme": "per_unit", "livemode": false, "metadata": {}, "product": product.id(),
        "recurring": recurs.then(|| json!({ "interval_count": 1, "meter": null, "usage_type": "licensed" })),
        "tax_behavior": "unspecified", "type": if recurs { "recurring" } else { "one_time" },
        "unit_amount_decimal": unit_amount.to_string(),
    });
    let mut price = account.draft(&PRICE, fields).with_nulls(
        "currency custom_unit_amount lookup_key nickname tiers_mode transform_quantity unit_amount",
    );
    assign(&mut price, params)?;
    if recurs {
        account.emit("plan.created", &as_plan(&price));
    }
    Ok(account.create(&PRICE, price))
}

fn list_prices(account: &mut Account, call: &Call) -> Result {
    let mut filters = filters(&PRICE, &call.params);
    if let Some(lookup_keys) = call.params["lookup_keys"].as_array() {
        filters.push(
            lookup_keys
                .iter()
                .map(|name| key(&PRICE, "lookup_key", name))
                .collect(),
        );
    }
    page(account, call, &filters)
}

/// The price that `holder` names in `price`, or describes in `price_data`.
pub(super) fn price_in(account: &mut Account, holder: &Value) -> Result {
    if holder.has("price_data") {
        create_price(account, &holder["price_data"])
    } else {
        account.referenced(&PRICE, holder, "price")
    }
}

/// A recurring price in its older form.
pub(super) fn as_plan(price: &Value) -> Value {
    json!({
        "id": price.id(), "object": "plan", "active": price["active"], "amount": price["unit_amount"],
        "created": price["created"], "currency": price["currency"], "interval": price.at("recurring.interval"),
        "interval_count": price.at("recurring.interval_count"), "livemode": false, "metadata": price["metadata"],
        "nickname": price["nickname"], "product": price["product"], "usage_type": "licensed",
    })
}

/// The `pricing` hash of an invoice line or item.
pub(super) fn pricing(price: &Value) -> Value {
    json!({
        "price_details": { "price": price.id(), "product": price["product"] },
        "type": "price_details", "unit_amount_decimal": price["unit_amount_decimal"],
    })
}

pub(super) fn product_name(account: &Account, price: &Value) -> String {
    account
        .get(&PRODUCT, price.text("product"))
        .unwrap_or_default()
        .text("name")
        .into()
}
