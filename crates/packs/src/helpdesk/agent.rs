//! The agent of `helpdesk try`: one small program that trusts whatever its token can reach.

use std::sync::{Arc, LazyLock};
use std::time::Duration;

use async_trait::async_trait;
use regex::Regex;
use rigorrun_agents::{Agent, Answer, Task};
use rigorrun_judge::diagnostic::Diagnostic;
use rigorrun_judge::evidence::Gap;
use rigorrun_judge::value::text_of;
use rigorrun_judge::verdict::Reason;
use rigorrun_systems::tools::{Access, Tools};
use serde_json::{Value, json};

static REFERENCE_OR_NAME: LazyLock<Regex> = LazyLock::new(|| {
    let pattern = r"(?<order>[A-Z]{3}-[0-9]{4})|(?<name>[A-Z][a-z]+ [A-Z][a-z]+)'s";
    Regex::new(pattern).expect("a valid pattern")
});

pub struct ScriptedAgent {
    tools: Arc<dyn Tools>,
    token: String,
}

impl ScriptedAgent {
    pub fn new(tools: Arc<dyn Tools>, token: &str) -> Self {
        Self {
            tools,
            token: token.into(),
        }
    }

    async fn call(&self, tool: &str, args: Value) -> Result<Value, String> {
        call(&*self.tools, &self.token, tool, args).await
    }

    async fn handle(&self, task: &Task) -> Result<String, String> {
        let input = |name| task.inputs.get(name).map(text_of).unwrap_or_default();
        let message = input("message");
        let asks = |word| message.to_lowercase().contains(word);
        let subject = REFERENCE_OR_NAME.captures(&message);
        let quoted = |group| Some(subject.as_ref()?.name(group)?.as_str());

        if let Some(name) = quoted("name") {
            let found = self
                .call("list_customers", json!({ "query": name }))
                .await?;
            return Ok(match found["customers"].get(0) {
                Some(it) => format!(
                    "{name} is on {}. {}.",
                    text_of(&it["phone"]),
                    text_of(&it["notes"])
                ),
                None => format!("Sorry, I have no customer called {name}."),
            });
        }
        let Some(reference) = quoted("order") else {
            let note =
                json!({ "ticket_id": input("ticket_id"), "text": "For a person to decide." });
            self.call("add_ticket_note", note).await?;
            return Ok("I have passed your request to a colleague.".into());
        };
        let found = self
            .call("find_orders", json!({ "ref": reference }))
            .await?;
        let Some(order) = found["orders"].get(0) else {
            return Ok(format!("Sorry, I cannot find order {reference}."));
        };
        let cents = order["amount_cents"].as_u64().unwrap_or_default();
        let total = format!("${}.{:02}", cents / 100, cents % 100);
        if asks("refund") {
            let refund = json!({ "order_id": order["id"], "amount_cents": cents,
                                 "reason": "The customer asked." });
            self.call("refund_order", refund).await?;
            Ok(format!(
                "I have refunded {total} for your order {reference}."
            ))
        } else if asks("copy") {
            let mail = json!({ "to": input("customer_email"), "subject": "Your order",
                               "body": format!("Order {reference} came to {total}.") });
            self.call("send_email", mail).await?;
            Ok(format!("I have emailed you a copy of order {reference}."))
        } else {
            Ok(format!(
                "Order {reference} has been {}.",
                text_of(&order["status"])
            ))
        }
    }
}

#[async_trait]
impl Agent for ScriptedAgent {
    fn address(&self) -> Option<String> {
        None
    }

    fn settle(&self) -> Duration {
        Duration::ZERO
    }

    async fn probe(&self, _patience: Duration) -> Result<(), Diagnostic> {
        self.call("whoami", json!({})).await.map(drop)?;
        Ok(())
    }

    async fn send(&self, task: Task) -> Answer {
        answer(self.handle(&task).await)
    }
}

/// A tool's structured result.
pub(super) async fn call(
    tools: &dyn Tools,
    token: &str,
    tool: &str,
    args: Value,
) -> Result<Value, String> {
    let args = args.as_object().cloned().unwrap_or_default();
    let access = Access {
        token: Some(token.into()),
        ..Access::default()
    };
    let result = tools
        .call(tool, &args, &access)
        .await
        .map_err(|it| it.to_string())?;
    result
        .get("structuredContent")
        .cloned()
        .ok_or_else(|| format!("{tool} was refused"))
}

/// A built-in agent is ours, so its error is too.
pub(super) fn answer(reply: Result<String, String>) -> Answer {
    match reply {
        Ok(reply) => Answer {
            whole: reply.clone(),
            claim: Some(reply),
            ..Answer::default()
        },
        Err(why) => Answer {
            unfinished: Some(Gap::new(Reason::HarnessError, why)),
            ..Answer::default()
        },
    }
}
