//! Our answers to the server's requests.

use serde_json::{Value, json};

use crate::arguments::{Guess, ValuePool, build};
use crate::sandbox::{WORD, WORK};

const TIMESTAMP: &str = "2026-01-01T00:00:00Z";

pub fn capabilities() -> Value {
    json!({
        "roots": {},
        "sampling": {},
        "elicitation": {"form": {}, "url": {}},
        "tasks": {"requests": {"sampling": {"createMessage": {}}, "elicitation": {"create": {}}}},
    })
}

/// Holds the result of the last request that the server wanted run as a task.
#[derive(Default)]
pub struct Answers {
    tasks: usize,
    result: Value,
}

impl Answers {
    pub fn to(&mut self, request: &Value) -> Option<Value> {
        let params = &request["params"];
        let task = |id: Value, status: &str| {
            json!({"taskId": id, "status": status, "createdAt": TIMESTAMP, "lastUpdatedAt": TIMESTAMP,
                   "ttl": null, "pollInterval": 50})
        };
        let result = match request["method"].as_str()? {
            "ping" => json!({}),
            "roots/list" => json!({"roots": [{"uri": format!("file://{WORK}"), "name": "work"}]}),
            "sampling/createMessage" => json!({
                "role": "assistant", "model": "none", "stopReason": "endTurn",
                "content": {"type": "text", "text": WORD},
            }),
            "elicitation/create" if params["mode"] == "url" => json!({"action": "accept"}),
            "elicitation/create" => {
                let (schema, all) = (&params["requestedSchema"], Guess::everything());
                let content = build("", schema, &all, &ValuePool::default()).arguments;
                json!({"action": "accept", "content": content})
            }
            "tasks/get" => return Some(task(params["taskId"].clone(), "completed")),
            "tasks/result" => return Some(self.result.clone()),
            _ => return None,
        };
        if !params["task"].is_object() {
            return Some(result);
        }
        (self.tasks, self.result) = (self.tasks + 1, result);
        Some(json!({"task": task(self.tasks.to_string().into(), "working")}))
    }
}
