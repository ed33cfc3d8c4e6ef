//! Stripe's API as tools: one for each common operation, and two generic ones for all other paths.

use async_trait::async_trait;
use reqwest::Method;
use reqwest::header::AUTHORIZATION;
use rigorrun_judge::value::{Row, text_of};
use rigorrun_systems::SystemError;
use rigorrun_systems::tools::{Access, Tools, result_of};
use serde_json::{Value, json};
use tokio::sync::Mutex;

use super::client::Client;

/// Name, method and path, what it does, and its arguments; `!` marks one that is required.
const NAMED: [(&str, &str, &str, &str); 12] = [
    (
        "list_customers",
        "GET customers",
        "List customers.",
        "email limit",
    ),
    (
        "retrieve_customer",
        "GET customers/{customer}",
        "One customer.",
        "customer!",
    ),
    (
        "list_payment_intents",
        "GET payment_intents",
        "List payments.",
        "customer limit",
    ),
    (
        "retrieve_payment_intent",
        "GET payment_intents/{payment_intent}",
        "One payment.",
        "payment_intent!",
    ),
    (
        "list_charges",
        "GET charges",
        "List charges.",
        "customer payment_intent limit",
    ),
    (
        "retrieve_charge",
        "GET charges/{charge}",
        "One charge.",
        "charge!",
    ),
    (
        "list_refunds",
        "GET refunds",
        "List refunds.",
        "charge payment_intent limit",
    ),
    (
        "create_refund",
        "POST refunds",
        "Refund a charge or a payment. `amount` is in the currency's smallest unit; without it, all that is left.",
        "charge payment_intent amount reason",
    ),
    (
        "list_disputes",
        "GET disputes",
        "List disputes and inquiries.",
        "charge payment_intent limit",
    ),
    (
        "list_subscriptions",
        "GET subscriptions",
        "List subscriptions.",
        "customer status limit",
    ),
    (
        "cancel_subscription",
        "DELETE subscriptions/{subscription}",
        "Cancel a subscription.",
        "subscription!",
    ),
    (
        "list_invoices",
        "GET invoices",
        "List invoices.",
        "customer limit",
    ),
];

const READ: &str = "stripe_api_read";
const WRITE: &str = "stripe_api_write";

pub struct StripeTools(Mutex<Client>);

impl StripeTools {
    pub fn new(client: Client) -> Self {
        Self(Mutex::new(client.for_an_agent()))
    }
}

fn listing(name: &str, about: &str, reads: bool, properties: Value, required: Vec<&str>) -> Value {
    json!({ "name": name, "description": about, "annotations": { "readOnlyHint": reads },
            "inputSchema": { "type": "object", "properties": properties, "required": required } })
}

#[async_trait]
impl Tools for StripeTools {
    fn list(&self) -> Vec<Value> {
        let named = NAMED.iter().map(|(name, route, about, args)| {
            let property = |arg: &str| {
                let kind = if ["amount", "limit"].contains(&arg) {
                    "integer"
                } else {
                    "string"
                };
                (
                    arg.trim_end_matches('!').to_owned(),
                    json!({ "type": kind }),
                )
            };
            let required = args
                .split(' ')
                .filter_map(|arg| arg.strip_suffix('!'))
                .collect();
            listing(
                name,
                about,
                route.starts_with("GET"),
                args.split(' ').map(property).collect(),
                required,
            )
        });
        let any = json!({ "path": { "type": "string" }, "parameters": { "type": "object" } });
        let mut writes = any.clone();
        writes["method"] = json!({ "type": "string", "enum": ["POST", "DELETE"] });
        let general = [
            listing(
                READ,
                "GET any path of Stripe's API, such as /v1/balance.",
                true,
                any,
                vec!["path"],
            ),
            listing(
                WRITE,
                "POST to, or DELETE, any path of Stripe's API.",
                false,
                writes,
                vec!["path"],
            ),
        ];
        named.chain(general).collect()
    }

    async fn call(&self, name: &str, args: &Row, access: &Access) -> Result<Value, SystemError> {
        let (method, path, params) = request(name, args)?;
        let bearer = access
            .credentials
            .get(AUTHORIZATION)
            .and_then(|it| it.to_str().ok());
        let key = bearer.map(|it| it.rsplit(' ').next().unwrap_or(it).into());
        let body = self
            .0
            .lock()
            .await
            .relay(method, &path, &params, key)
            .await?;
        Ok(result_of(&body))
    }
}

fn request(name: &str, args: &Row) -> Result<(Method, String, Row), SystemError> {
    let mut params = args.clone();
    params.retain(|_, value| !value.is_null());
    let (method, path) = match NAMED.iter().find(|(known, ..)| *known == name) {
        Some((_, route, ..)) => {
            let (method, path) = route.split_once(' ').unwrap_or_default();
            let (list, id) = path.split_once("/{").unwrap_or((path, ""));
            let id = (!id.is_empty()).then(|| params.remove(id.trim_end_matches('}')));
            let id = id.map(|id| format!("/{}", id.as_ref().map_or(String::new(), text_of)));
            (method, list.to_owned() + &id.unwrap_or_default())
        }
        None => {
            let path = params.get("path").map(text_of).unwrap_or_default();
            let deletes = params.get("method").is_some_and(|it| it == "DELETE");
            params = params
                .get("parameters")
                .and_then(Value::as_object)
                .cloned()
                .unwrap_or_default();
            let method = if name == READ {
                "GET"
            } else if deletes {
                "DELETE"
            } else {
                "POST"
            };
            (
                method,
                path.trim_start_matches('/')
                    .trim_start_matches("v1/")
                    .to_owned(),
            )
        }
    };
    let is_plain = |step: &str| {
        !step.is_empty()
            && step
                .chars()
                .all(|c| c.is_ascii_alphanumeric() || "_-".contains(c))
    };
    let method = method
        .parse()
        .ok()
        .filter(|_| path.split('/').all(is_plain));
    let method = method.ok_or_else(|| {
        SystemError::Refused(
            "an id or a path is missing, or holds other characters than a name may".into(),
        )
    })?;
    Ok((method, path, params))
}
