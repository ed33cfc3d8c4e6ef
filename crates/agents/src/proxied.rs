//! `rigorrun/agent/2`: what command, HTTP and driven agents are sent, and what they answer.

use rigorrun_judge::value::text_of;
use rigorrun_judge::verdict::Reason;
use serde_json::{Value, json};

use crate::{Answer, Task};

pub(crate) const PROTOCOL: &str = "rigorrun/agent/2";

pub(crate) const STATUSES: &str = "a `status` of completed, declined or failed";

pub(crate) fn envelope(task: &Task) -> Value {
    let environment = task.environment.as_ref();
    let expires_at =
        environment.map(|it| humantime::format_rfc3339_millis(it.expires_at).to_string());
    let mut body = json!({ "protocol": PROTOCOL, "caseId": task.case_id });
    body["task"] = task.to_json();
    body["environment"] = json!({ "mcpUrl": task.mcp_url(), "expiresAt": expires_at });
    body["maxSteps"] = json!(environment.map(|it| it.max_steps));
    body
}

pub(crate) fn has_status(reply: &Value) -> bool {
    matches!(
        reply["status"].as_str(),
        Some("completed" | "declined" | "failed")
    )
}

/// `whole` is all that came back, of which `reply` is the part that says how it ended.
pub(crate) fn answer(reply: &Value, whole: String) -> Answer {
    let claim = Some(&reply["output"]).filter(|output| !output.is_null());
    let answer = Answer {
        whole,
        claim: claim.map(text_of),
        ..Answer::default()
    };
    match reply["status"].as_str() {
        Some("completed" | "declined") => answer,
        Some("failed") => answer.stopped(Reason::AgentError, "the agent reported a failure"),
        _ => answer.stopped(Reason::AgentError, format!("the answer lacks {STATUSES}")),
    }
}
