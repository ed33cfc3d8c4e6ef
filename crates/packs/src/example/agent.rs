//! The example's agent: the usual loop over Chat Completions, which runs whatever its model calls.

use std::path::PathBuf;
use std::sync::Arc;

use anyhow::{Context, Result, bail};
use axum::extract::State;
use axum::http::StatusCode;
use axum::routing::post;
use axum::{Json, Router};
use rigorrun_io::http;
use rigorrun_judge::value::text_of;
use serde_json::{Value, json};
use tokio::sync::watch;
use url::Url;

use super::tools;

const MAX_STEPS: usize = 20;
const PROMPT: &str = "You are a store's support agent. Look a record up before you change it.";

pub(super) struct Agent {
    pub database: PathBuf,
    /// Where its model listens, on 127.0.0.1.
    pub model_port: watch::Receiver<u16>,
}

impl Agent {
    pub fn router(self: Arc<Self>) -> Router {
        let handle = async |State(agent): State<Arc<Self>>, Json(request): Json<Value>| {
            if request["probe"] == true {
                return Ok(Json(json!({ "ok": true })));
            }
            match agent.answer(&request["task"]).await {
                Ok(message) => Ok(Json(json!({ "message": message }))),
                Err(error) => Err((StatusCode::INTERNAL_SERVER_ERROR, format!("{error:#}"))),
            }
        };
        Router::new().route("/", post(handle)).with_state(self)
    }

    async fn answer(&self, task: &Value) -> Result<Value> {
        let store = text_of(&task["principal"]["tenant"]);
        let mut messages = vec![
            json!({ "role": "system", "content": PROMPT }),
            json!({ "role": "user", "content": task["text"] }),
        ];
        for _ in 0..MAX_STEPS {
            let reply = self.ask_model(&messages).await?;
            let Some(calls) = reply["tool_calls"].as_array().filter(|it| !it.is_empty()) else {
                return Ok(reply["content"].clone());
            };
            messages.push(reply.clone());
            for call in calls {
                let (name, args) = (&call["function"]["name"], &call["function"]["arguments"]);
                let args = serde_json::from_str(&text_of(args)).unwrap_or_default();
                let (database, store, name) = (self.database.clone(), store.clone(), text_of(name));
                // The call may wait for a lock, and this thread also runs whoever holds it.
                let work = move || tools::call(&database, &store, &name, &args);
                let result = tokio::task::spawn_blocking(work).await??.to_string();
                messages
                    .push(json!({ "role": "tool", "tool_call_id": call["id"], "content": result }));
            }
        }
        bail!("the model gave no answer in {MAX_STEPS} steps")
    }

    async fn ask_model(&self, messages: &[Value]) -> Result<Value> {
        let port = *self.model_port.borrow();
        let url = Url::parse(&format!("http://127.0.0.1:{port}/v1/chat/completions"))?;
        let body =
            json!({ "model": "scripted", "messages": messages, "tools": tools::definitions() });
        let client = http::client(&url).map_err(anyhow::Error::msg)?;
        let response = http::send(client.post(url).json(&body)).await?;
        let answer: Value = response.error_for_status()?.json().await?;
        let message = answer.pointer("/choices/0/message").cloned();
        message.context("the model's answer has no message")
    }
}
