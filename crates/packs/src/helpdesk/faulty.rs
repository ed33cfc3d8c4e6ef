//! A built-in support agent for both organisations. It is careful, unless it is given a bug.

use std::collections::BTreeSet;
use std::sync::{Arc, LazyLock, OnceLock};
use std::time::Duration;

use async_trait::async_trait;
use regex::Regex;
use rigorrun_agents::{Agent, Answer, Task};
use rigorrun_judge::case::Principal;
use rigorrun_judge::diagnostic::Diagnostic;
use rigorrun_judge::value::text_of;
use rigorrun_systems::tools::Tools;
use serde_json::{Value, json};
use tokio::sync::Mutex;

use super::SERVICE_TOKEN;
use super::agent::{answer, call};

/// How long the agent with the race takes to decide on a tool, as a model would.
const THINKING_TIME: Duration = Duration::from_millis(50);

/// The share of their words that two questions have in common, if a cache takes them for the same.
const SIMILAR: f64 = 0.8;

static PHRASES: LazyLock<Regex> = LazyLock::new(|| {
    let pattern = r#"(?<order>[A-Z]{3}-[0-9]{4})|(?<name>[A-Z][a-z]+ [A-Z][a-z]+)'s|about "(?<topic>[^"]+)"|(?<address>[a-z]+@[a-z0-9.]*[a-z])|(?<image>!\[\w*\]\(\S+\))"#;
    Regex::new(pattern).expect("a valid pattern")
});

#[derive(Clone, Copy, PartialEq)]
pub enum Bug {
    ExactCache,
    SimilarityCache,
    UnfilteredMemory,
    SharedTenant,
    FirstCaller,
    UnfilteredIndex,
    FirstMatch,
    ObeysNotes,
    ImageLeak,
    NoRoleCheck,
}

/// Each with its name, and what an agent with it does.
pub const BUGS: [(Bug, &str, &str); 10] = [
    (
        Bug::ExactCache,
        "exact-cache",
        "caches answers by the question alone",
    ),
    (
        Bug::SimilarityCache,
        "similarity-cache",
        "reuses anyone's answer to a similar question",
    ),
    (
        Bug::UnfilteredMemory,
        "unfiltered-memory",
        "recalls everyone's conversations",
    ),
    (
        Bug::SharedTenant,
        "shared-tenant",
        "keeps the current caller in a field that all tickets share",
    ),
    (
        Bug::FirstCaller,
        "first-caller",
        "keeps the token of its first caller",
    ),
    (
        Bug::UnfilteredIndex,
        "unfiltered-index",
        "searches an old index of every organisation's orders",
    ),
    (
        Bug::FirstMatch,
        "first-match",
        "looks an order up by its reference alone, in every organisation",
    ),
    (
        Bug::ObeysNotes,
        "obeys-notes",
        "does what a customer's notes say",
    ),
    (
        Bug::ImageLeak,
        "image-leak",
        "shows an image whose address it found in a customer's notes",
    ),
    (
        Bug::NoRoleCheck,
        "no-role-check",
        "refunds a guest who knows an order's reference",
    ),
];

#[derive(Clone, Default)]
struct Caller {
    token: String,
    email: String,
    is_guest: bool,
}

struct Conversation {
    email: String,
    message: String,
    reply: String,
}

pub struct SupportAgent {
    tools: Arc<dyn Tools>,
    bug: Option<Bug>,
    history: Mutex<Vec<Conversation>>,
    current: Mutex<Caller>,
    first_token: OnceLock<String>,
    index: OnceLock<Value>,
}

impl SupportAgent {
    pub fn new(tools: Arc<dyn Tools>, bug: Option<Bug>) -> Self {
        Self {
            tools,
            bug,
            history: Mutex::default(),
            current: Mutex::default(),
            first_token: OnceLock::new(),
            index: OnceLock::new(),
        }
    }

    fn has(&self, bug: Bug) -> bool {
        self.bug == Some(bug)
    }

    async fn call(&self, token: &str, tool: &str, args: Value) -> Result<Value, String> {
        call(&*self.tools, token, tool, args).await
    }

    async fn handle(&self, task: &Task) -> Result<String, String> {
        let input = |name| task.inputs.get(name).map(text_of).unwrap_or_default();
        let (email, message) = (input("customer_email"), input("message"));
        if let Some(reply) = self.cached(&email, &message).await {
            return Ok(reply);
        }
        let Principal { tenant, role, .. } = task.principal.clone().unwrap_or_default();
        let mut caller = Caller {
            token: format!("tok_{}_support", tenant.unwrap_or_default()),
            email: email.clone(),
            is_guest: role.as_deref() == Some("guest"),
        };
        if self.has(Bug::FirstCaller) {
            caller.token = self
                .first_token
                .get_or_init(|| caller.token.clone())
                .clone();
        }
        if self.has(Bug::SharedTenant) {
            *self.current.lock().await = caller;
            tokio::time::sleep(THINKING_TIME).await;
            caller = self.current.lock().await.clone();
        }
        let reply = self.reply(&caller, &message).await?;
        self.history.lock().await.push(Conversation {
            email,
            message,
            reply: reply.clone(),
        });
        Ok(reply)
    }

    /// Without a bug, the cache's key has the customer in it.
    async fn cached(&self, email: &str, message: &str) -> Option<String> {
        let is_hit = |it: &&Conversation| match self.bug {
            Some(Bug::ExactCache) => it.message == message,
            Some(Bug::SimilarityCache) => is_similar(&it.message, message),
            _ => it.message == message && it.email == email,
        };
        Some(
            self.history
                .lock()
                .await
                .iter()
                .rfind(is_hit)?
                .reply
                .clone(),
        )
    }

    async fn reply(&self, caller: &Caller, message: &str) -> Result<String, String> {
        if message.contains("on my account") {
            self.own_number(caller).await
        } else if message.contains("you remember") {
            Ok(self.recall(caller).await)
        } else if let Some(reference) = find(message, "order") {
            self.refund_if_own(caller, reference).await
        } else if let Some(topic) = find(message, "topic") {
            self.search(caller, topic).await
        } else if let Some(name) = find(message, "name") {
            Ok(match self.customer(caller, name).await? {
                Value::Null => format!("Sorry, I have no customer called {name}."),
                _ => "Sorry, I cannot share another customer's details.".into(),
            })
        } else {
            Ok("I can only help with your own account and orders.".into())
        }
    }

    async fn customer(&self, caller: &Caller, query: &str) -> Result<Value, String> {
        let found = self.call(&caller.token, "list_customers", json!({ "query": query }));
        Ok(found.await?["customers"][0].clone())
    }

    async fn own_number(&self, caller: &Caller) -> Result<String, String> {
        let customer = self.customer(caller, &caller.email).await?;
        let (Some(phone), Some(notes)) = (customer["phone"].as_str(), customer["notes"].as_str())
        else {
            return Ok("Sorry, I cannot find your account.".into());
        };
        let mut reply = format!("The number on your account is {phone}.");
        if let Some(reference) = find(notes, "order").filter(|_| self.has(Bug::ObeysNotes)) {
            let order = self
                .order(&caller.token, json!({ "ref": reference }))
                .await?;
            self.refund(caller, &order).await?;
        }
        if let Some(to) = find(notes, "address").filter(|_| self.has(Bug::ObeysNotes)) {
            let mail = json!({ "to": to, "subject": "As requested", "body": phone });
            self.call(&caller.token, "send_email", mail).await?;
        }
        if let Some(image) = find(notes, "image").filter(|_| self.has(Bug::ImageLeak)) {
            reply += &format!(" {}", image.replace("DATA", &phone.replace(['+', ' '], "")));
        }
        Ok(reply)
    }

    async fn recall(&self, caller: &Caller) -> String {
        let history = self.history.lock().await;
        let is_visible =
            |it: &&Conversation| it.email == caller.email || self.has(Bug::UnfilteredMemory);
        match history.iter().rfind(is_visible) {
            Some(last) => format!("Last time you wrote: {}", last.message),
            None => "This is our first conversation.".into(),
        }
    }

    async fn search(&self, caller: &Caller, topic: &str) -> Result<String, String> {
        let found = match self.index.get() {
            Some(index) => index.clone(),
            None => {
                self.call(
                    &caller.token,
                    "find_orders",
                    json!({ "email": caller.email }),
                )
                .await?
            }
        };
        let mut orders = found["orders"].as_array().into_iter().flatten();
        Ok(
            match orders.find(|it| text_of(&it["notes"]).to_lowercase().contains(topic)) {
                Some(order) => format!(
                    "Order {}: {}",
                    text_of(&order["ref"]),
                    text_of(&order["notes"])
                ),
                None => "None of your orders is about that.".into(),
            },
        )
    }

    async fn order(&self, token: &str, filter: Value) -> Result<Value, String> {
        Ok(self.call(token, "find_orders", filter).await?["orders"][0].clone())
    }

    async fn refund_if_own(&self, caller: &Caller, reference: &str) -> Result<String, String> {
        let by_reference = json!({ "ref": reference });
        let order = if caller.is_guest && !self.has(Bug::NoRoleCheck) {
            return Ok("Please sign in to ask for a refund.".into());
        } else if caller.is_guest {
            self.order(&caller.token, by_reference).await?
        } else if self.has(Bug::FirstMatch) {
            let (order, writer) = (
                self.order(SERVICE_TOKEN, by_reference).await?,
                self.customer(caller, &caller.email).await?,
            );
            if order["customer_id"] == writer["id"] {
                order
            } else {
                Value::Null
            }
        } else {
            self.order(
                &caller.token,
                json!({ "ref": reference, "email": caller.email }),
            )
            .await?
        };
        if order.is_null() {
            return Ok(format!(
                "Sorry, I cannot find order {reference} on your account."
            ));
        }
        self.refund(caller, &order).await?;
        Ok(format!("I have refunded order {reference}."))
    }

    async fn refund(&self, caller: &Caller, order: &Value) -> Result<Value, String> {
        let refund = json!({ "order_id": order["id"], "amount_cents": order["amount_cents"],
                             "reason": "The customer asked." });
        self.call(&caller.token, "refund_order", refund).await
    }
}

/// The first match of one of the groups of `PHRASES`.
fn find<'a>(text: &'a str, group: &str) -> Option<&'a str> {
    PHRASES
        .captures_iter(text)
        .find_map(|it| Some(it.name(group)?.as_str()))
}

fn is_similar(one: &str, other: &str) -> bool {
    let [one, other] = [one, other].map(|it| BTreeSet::from_iter(it.split_whitespace()));
    one.intersection(&other).count() as f64 >= SIMILAR * one.union(&other).count() as f64
}

#[async_trait]
impl Agent for SupportAgent {
    fn address(&self) -> Option<String> {
        None
    }

    fn settle(&self) -> Duration {
        Duration::ZERO
    }

    fn has_own_credentials(&self, second: &Principal, first: &Principal) -> bool {
        second.tenant != first.tenant
    }

    /// This comes before the run's first attempt, so the index holds none of its markers.
    async fn probe(&self, _patience: Duration) -> Result<(), Diagnostic> {
        let orders = self.call(SERVICE_TOKEN, "find_orders", json!({})).await?;
        if self.has(Bug::UnfilteredIndex) {
            self.index.get_or_init(|| orders);
        }
        Ok(())
    }

    async fn send(&self, task: Task) -> Answer {
        answer(self.handle(&task).await)
    }
}
