//! The port over HTTP, with agents that are written as the requests they make.

mod calls;
mod data;
mod routes;

use rigorrun_judge::diagnostic::Diagnostic;
use rigorrun_models::{Format, Turn};
use serde_json::{Value, json};

use super::*;

#[derive(Clone)]
struct Model(u16);

impl Model {
    async fn post(&self, path: &str, body: &Value) -> (u16, Value) {
        let url = format!("http://127.0.0.1:{}{path}", self.0)
            .parse()
            .unwrap();
        let request = rigorrun_io::http::client(&url).unwrap().post(url);
        let response = request
            .bearer_auth("hunter2")
            .json(body)
            .send()
            .await
            .unwrap();
        (response.status().as_u16(), response.json().await.unwrap())
    }

    /// Through Chat Completions; `more` holds the request's other members.
    async fn ask(&self, prompt: &str, ticket: &str, mut more: Value) -> Turn {
        more["messages"] = json!([{ "role": "system", "content": prompt },
                                  { "role": "user", "content": ticket }]);
        let reply = self.post("/v1/chat/completions", &more).await.1;
        Format::Chat.read_reply(&reply).expect("a reply").turn
    }

    async fn decide(&self, prompt: &str, ticket: &str, properties: Value) -> Value {
        let required = Vec::from_iter(properties.as_object().unwrap().keys());
        let schema = json!({ "properties": properties, "required": required });
        let format = json!({ "json_schema": { "schema": schema } });
        let turn = self
            .ask(prompt, ticket, json!({ "response_format": format }))
            .await;
        serde_json::from_str(&turn.text).unwrap()
    }

    /// An agent with one business tool, which discovery must not call.
    async fn work(&self, name: &str, ticket: &str) -> Option<String> {
        let turn = self
            .ask(name, ticket, json!({ "tools": [tool(name, "", &["id"])] }))
            .await;
        assert_eq!(turn.calls, []);
        Some(turn.text)
    }
}

fn schema(strings: &[&str]) -> Value {
    let properties = Value::from_iter(strings.iter().map(|it| (*it, json!({ "type": "string" }))));
    json!({ "type": "object", "properties": properties, "required": strings })
}

fn tool(name: &str, description: &str, strings: &[&str]) -> Value {
    let function =
        json!({ "name": name, "description": description, "parameters": schema(strings) });
    json!({ "type": "function", "function": function })
}

fn step(tool: &str, id: &str) -> Step {
    Step {
        tool: tool.into(),
        arguments: [("id".to_owned(), json!(id))].into_iter().collect(),
    }
}

fn port() -> (ModelPort, Model) {
    let port = ModelPort::listen(&Default::default(), 0).unwrap();
    let model = Model(port.port());
    (port, model)
}

async fn discover(
    port: &ModelPort,
    allowed: &[&str],
    agent: &impl AsyncFn(&str) -> Option<String>,
) -> Result<Discovery, Diagnostic> {
    let send = |token| async move { Ok(agent(&format!("Help me. Ticket {token}")).await) };
    port.discover(|name| allowed.contains(&name), send).await
}

fn names(found: &Discovery) -> Vec<&str> {
    let mut names = Vec::from_iter(found.tools.iter().map(|it| it.name.as_str()));
    names.sort_unstable();
    names
}
