//! `rigorrun/agent/2`: what command, HTTP and driven agents answer.

use rigorrun_judge::value::text_of;
use rigorrun_judge::verdict::Reason;
use serde_json::Value;

use crate::Answer;

pub(crate) const PROTOCOL: &str = "rigorrun/agent/2";

pub(crate) const STATUSES: &str = "a `status` of completed, declined or failed";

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
