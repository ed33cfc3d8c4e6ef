//! Customers and their credit balances.

use serde_json::{Value, json};

use super::{ADDRESS, payment_methods, retrieve, subscriptions};
use crate::random;
use crate::stripe::account::Account;
use crate::stripe::error::{Error, Result};
use crate::stripe::kinds::{CUSTOMER, CUSTOMER_BALANCE_TRANSACTION};
use crate::stripe::list::list;
use crate::stripe::object::{Fields, assign};
use crate::stripe::route::{Call, Route, Routes};

pub(super) fn routes() -> Vec<Route> {
    let (customers, transactions) = (Routes(&CUSTOMER), Routes(&CUSTOMER_BALANCE_TRANSACTION));
    let editable = format!(
        "email name metadata:map phone description {ADDRESS} balance:int business_name individual_name
         invoice_prefix next_invoice_sequence:positive preferred_locales:texts shipping:any
         invoice_settings{{custom_fields:any default_payment_method footer rendering_options:any}}
         tax_exempt:none|exempt|reverse validate:bool ~cash_balance ~source ~tax"
    );
    let all = "customers/{parent}/balance_transactions";
    let one = "customers/{parent}/balance_transactions/{id}";
    vec![
        customers.post(
            "customers",
            &format!("{editable} payment_method ~tax_id_data ~test_clock"),
            create,
        ),
        customers.list("customers", "created:range email ~test_clock", list),
        customers.search("customers/search"),
        customers.get("customers/{id}", retrieve_even_if_deleted),
        customers.post(
            "customers/{id}",
            &format!("{editable} ~default_source"),
            update,
        ),
        customers.delete("customers/{id}", "", delete),
        transactions
            .post(
                all,
                "!amount:int !currency:currency description metadata:map",
                create_transaction,
            )
            .under(&CUSTOMER),
        transactions
            .list(all, "created:range invoice", list)
            .under(&CUSTOMER),
        transactions.get(one, retrieve).under(&CUSTOMER),
        transactions
            .post(one, "description metadata:map", update_transaction)
            .under(&CUSTOMER),
    ]
}

fn create(account: &mut Account, call: &Call) -> Result {
    let fields = json!({
        "balance": 0, "delinquent": false, "invoice_prefix": random::text(b"0123456789ABCDEF", 8),
        "invoice_settings": json!({}).with_nulls("custom_fields default_payment_method footer rendering_options"),
        "livemode": false, "metadata": {}, "next_invoice_sequence": 1, "preferred_locales": [], "tax_exempt": "none",
    });
    let mut customer = account.draft(&CUSTOMER, fields).with_nulls(
        "address currency customer_account default_source description discount email name phone shipping test_clock",
    );
    let params = &call.params;
    if let Some(given) = params["payment_method"].as_str() {
        let method = payment_methods::resolve(account, given)?;
        let method = payment_methods::attach_to(account, method, customer.id())?;
        // Both parameters may name the same test card, which stands for one new payment method.
        if params.at("invoice_settings.default_payment_method") == given {
            let mut params = params.clone();
            params["invoice_settings"]["default_payment_method"] = method["id"].clone();
            edit(account, &mut customer, &params)?;
            return Ok(account.create(&CUSTOMER, customer));
        }
    }
    edit(account, &mut customer, params)?;
    Ok(account.create(&CUSTOMER, customer))
}

fn retrieve_even_if_deleted(account: &mut Account, call: &Call) -> Result {
    account
        .store
        .get(&CUSTOMER, call.id)
        .ok_or_else(|| Error::no_such("customer", call.id, "id").not_found())
}

fn update(account: &mut Account, call: &Call) -> Result {
    let mut customer = retrieve_even_if_deleted(account, call)?;
    if customer.is("deleted") {
        return Err(Error::no_such("customer", call.id, "id"));
    }
    edit(account, &mut customer, &call.params)?;
    Ok(account.update(&CUSTOMER, customer))
}

fn edit(account: &mut Account, customer: &mut Value, params: &Value) -> Result<()> {
    if let Some(email) = params["email"]
        .as_str()
        .filter(|email| !email.contains('@'))
    {
        return Err(Error::invalid(format!("Invalid email address: {email}"))
            .code("email_invalid")
            .param("email"));
    }
    if let Some(balance) = params["balance"]
        .as_i64()
        .filter(|&balance| customer["balance"] != balance)
    {
        let amount = balance.saturating_sub(customer.int("balance"));
        let currency = customer["currency"].as_str().unwrap_or("usd");
        let details = json!({ "amount": amount, "currency": currency, "type": "adjustment" });
        record_transaction(account, customer, &details)?;
    }
    for name in ["business_name", "individual_name"]
        .into_iter()
        .filter(|name| params.has(name))
    {
        customer[name] = params[name].clone();
    }
    assign(customer, params)?;
    if let Some(given) = params
        .at("invoice_settings.default_payment_method")
        .as_str()
    {
        let method = payment_methods::attached(account, given, customer.id())?;
        customer["invoice_settings"]["default_payment_method"] = method["id"].clone();
    }
    Ok(())
}

fn delete(account: &mut Account, call: &Call) -> Result {
    let customer = account.find(&CUSTOMER, call.id)?;
    subscriptions::cancel_all_of(account, &customer);
    Ok(account.delete(&CUSTOMER, &customer))
}

fn create_transaction(account: &mut Account, call: &Call) -> Result {
    move_balance(account, call.params.clone())
}

/// Stripe has no event for this.
fn update_transaction(account: &mut Account, call: &Call) -> Result {
    let mut transaction = account.find(call.kind, call.id)?;
    assign(&mut transaction, &call.params)?;
    account.store.replace(call.kind, &transaction);
    Ok(transaction)
}

/// `details` holds the transaction's `customer`, `amount`, `currency` and any other of its fields.
pub(super) fn move_balance(account: &mut Account, details: Value) -> Result {
    let mut customer = account.referenced(&CUSTOMER, &details, "customer")?;
    let transaction = record_transaction(account, &mut customer, &details)?;
    account.update(&CUSTOMER, customer);
    Ok(transaction)
}

fn record_transaction(account: &mut Account, customer: &mut Value, details: &Value) -> Result {
    if customer.has("currency") && customer["currency"] != details["currency"] {
        return Err(Error::gap("customer balances in a second currency"));
    }
    customer["currency"] = details["currency"].clone();
    customer.add("balance", details.int("amount"));
    let fields = json!({
        "customer": customer.id(), "ending_balance": customer["balance"], "livemode": false, "metadata": {}, "type": "adjustment",
    });
    let mut transaction = account
        .draft(&CUSTOMER_BALANCE_TRANSACTION, fields)
        .with_nulls(
            "amount checkout_session credit_note currency customer_account description invoice",
        );
    assign(&mut transaction, details)?;
    account.insert(&CUSTOMER_BALANCE_TRANSACTION, &transaction);
    Ok(transaction)
}
