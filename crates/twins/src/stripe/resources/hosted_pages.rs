//! Payment links and sessions of the customer portal. Their addresses lead to no page.

use serde_json::json;

use super::{catalog, retrieve, update};
use crate::stripe::account::Account;
use crate::stripe::error::Result;
use crate::stripe::kinds::{CUSTOMER, PAYMENT_LINK, PORTAL_SESSION};
use crate::stripe::list::list;
use crate::stripe::object::{Fields, assign, new_id, token};
use crate::stripe::route::{Call, Route, Routes};

pub(super) fn routes() -> Vec<Route> {
    let (links, sessions) = (Routes(&PAYMENT_LINK), Routes(&PORTAL_SESSION));
    let editable = "after_completion:any allow_promotion_codes:bool inactive_message metadata:map
        ~automatic_tax ~billing_address_collection ~custom_fields ~custom_text ~customer_creation ~invoice_creation
        ~name_collection ~optional_items ~payment_intent_data ~payment_method_collection ~payment_method_options
        ~payment_method_types ~phone_number_collection ~restrictions ~shipping_address_collection ~shipping_options
        ~submit_type ~subscription_data ~tax_id_collection ~consent_collection";
    let creating = format!(
        "!line_items[price price_data{{product {}}} !quantity:count ~adjustable_quantity] {editable}
         ~application_fee_amount ~application_fee_percent ~currency ~on_behalf_of ~transfer_data",
        catalog::TERMS
    );
    vec![
        links.post("payment_links", &creating, create_link),
        links.list("payment_links", "active:bool", list),
        links.get("payment_links/{id}", retrieve),
        links.post(
            "payment_links/{id}",
            &format!("active:bool ~line_items {editable}"),
            update,
        ),
        sessions.post(
            "billing_portal/sessions",
            "!customer locale return_url ~configuration ~customer_account ~flow_data ~on_behalf_of",
            create_session,
        ),
    ]
}

fn create_link(account: &mut Account, call: &Call) -> Result {
    let mut link = json!({
        "id": new_id(PAYMENT_LINK.id_prefix), "object": PAYMENT_LINK.name, "active": true,
        "after_completion": { "type": "hosted_confirmation" }, "allow_promotion_codes": false,
        "livemode": false, "metadata": {}, "url": format!("https://buy.stripe.invalid/test_{}", token(24)),
    })
    .with_nulls("application currency inactive_message on_behalf_of");
    for item in call.params.each("line_items") {
        link["currency"] = catalog::price_in(account, item)?["currency"].clone();
    }
    assign(&mut link, &call.params)?;
    Ok(account.create(&PAYMENT_LINK, link))
}

fn create_session(account: &mut Account, call: &Call) -> Result {
    let customer = account.referenced(&CUSTOMER, &call.params, "customer")?;
    let fields = json!({
        "configuration": "bpc_default", "customer": customer.id(), "livemode": false,
        "url": format!("https://billing.stripe.invalid/p/session/test_{}", token(24)),
    });
    let mut session = account
        .draft(&PORTAL_SESSION, fields)
        .with_nulls("flow locale on_behalf_of return_url");
    assign(&mut session, &call.params)?;
    Ok(account.create(&PORTAL_SESSION, session))
}
