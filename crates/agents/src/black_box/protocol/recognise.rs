//! Telling a protocol from what an endpoint answers, or from its address.

use rigorrun_judge::diagnostic::{Diagnostic, Setting};
use serde_json::Value;
use url::Url;

use super::{Protocol, items, text};
use crate::black_box::events::Event;

impl Protocol {
    /// Uses only features that a custom format would not have by chance.
    pub(in crate::black_box) fn of_event(event: &Event) -> Option<Self> {
        let json = event.json;
        let has = |value: &Value, key: &str| value.get(key).is_some();
        let (kind, choice, result) = (text(&json["type"]), &json["choices"][0], &json["result"]);
        let is_adk = |it: &Value| has(it, "invocationId") && has(it, "author");
        let is_graph_state = has(json, "__error__")
            || has(json, "__interrupt__")
            || items(&json["messages"]).any(|it| it["type"] == "ai" && has(it, "content"));
        if choice["message"].is_object() || choice["delta"].is_object() {
            Some(Self::OpenaiChat)
        } else if json["object"] == "response" && has(json, "output")
            || kind.starts_with("response.") && (has(json, "response") || has(json, "item_id"))
        {
            Some(Self::OpenaiResponses)
        } else if has(json, "jsonrpc")
            && (matches!(text(&result["kind"]), "task" | "message")
                || has(&result["task"], "status")
                || has(&result["message"], "parts"))
        {
            Some(Self::A2a)
        } else if kind == "RUN_STARTED" || kind.starts_with("TEXT_MESSAGE_") {
            Some(Self::AgUi)
        } else if matches!(kind, "start-step" | "text-start" | "tool-input-available") {
            Some(Self::Vercel)
        } else if is_adk(json) || is_adk(&json[0]) {
            Some(Self::Adk)
        } else if is_graph_state && matches!(event.name, "" | "values") {
            Some(Self::Langgraph)
        } else {
            None
        }
    }

    /// Uses the endpoint's error for the probe, which often names the missing members, or else its
    /// path.
    pub(in crate::black_box) fn of_refusal(endpoint: &Url, body: &str) -> Option<Self> {
        let by_words = [
            ("\"jsonrpc\"", Self::A2a),
            ("assistant_id", Self::Langgraph),
            ("\"runId\"", Self::AgUi),
        ];
        let by_address = [
            ("/chat/completions", Self::OpenaiChat),
            ("/responses", Self::OpenaiResponses),
            ("/message:send", Self::A2a),
            ("/message:stream", Self::A2a),
            ("/runs/wait", Self::Langgraph),
            ("/runs/stream", Self::Langgraph),
            ("/run_sse", Self::Adk),
            ("/api/chat", Self::Vercel),
        ];
        let path = endpoint.path().trim_end_matches('/');
        let is_adk = path.ends_with("/run") && body.contains("\"sessionId\"");
        (by_words.iter().find(|(words, _)| body.contains(words)))
            .or(by_address.iter().find(|(end, _)| path.ends_with(end)))
            .map(|(_, protocol)| *protocol)
            .or(is_adk.then_some(Self::Adk))
    }

    /// The settings that choose it.
    pub(in crate::black_box) fn settings(self) -> Diagnostic {
        let target = self
            .needs_target()
            .map(|it| Setting::Target.set_to(it.to_uppercase()));
        Setting::Protocol
            .set_to(self.name())
            .and(target.unwrap_or_default())
    }
}
