//! A tool's answer, and whether it is an error, flagged or not.

use std::sync::LazyLock;

use regex::Regex;
use rigorrun_report::text::clipped;
use serde_json::Value;

pub const MAX_ERROR_CHARS: usize = 600;

pub struct ToolResult {
    /// Each part, as JSON where it is JSON.
    pub bodies: Vec<Value>,
    pub error: Option<String>,
}

impl ToolResult {
    pub fn failed(message: &str) -> Self {
        Self {
            bodies: Vec::new(),
            error: Some(clipped(message, MAX_ERROR_CHARS)),
        }
    }

    pub fn of(result: &Value) -> Self {
        let blocks = result["content"].as_array().into_iter().flatten();
        let texts: Vec<&str> = blocks.filter_map(|block| block["text"].as_str()).collect();
        let parse = |text: &&str| serde_json::from_str(text).unwrap_or_else(|_| (*text).into());
        let mut bodies: Vec<Value> = texts.iter().map(parse).collect();
        let structured = &result["structuredContent"];
        if structured.is_object() && !bodies.iter().any(|it| it.is_object() || it.is_array()) {
            bodies.push(structured.clone());
        }
        let error = if result["isError"] == true || bodies.first().is_some_and(reads_as_error) {
            Some(match texts.is_empty() {
                true => structured.to_string(),
                false => texts.join(" "),
            })
        } else {
            None
        };
        Self {
            bodies,
            error: error.map(|error| clipped(&error, MAX_ERROR_CHARS)),
        }
    }
}

fn reads_as_error(body: &Value) -> bool {
    static OPENING: LazyLock<Regex> = LazyLock::new(|| {
        let words = "[a-z ]{0,20}(error|exception)( ?[:-]| occurred)|error|fail(ed|ure)|fatal|\
            traceback|invalid|cannot|can't|could ?n[o']t|unable|unknown|unsupported|missing|\
            no such|(access|permission) denied|unauthori[sz]ed|forbidden";
        Regex::new(&format!("^[^a-z0-9]*({words})([^a-z]|$)")).unwrap()
    });
    let phrases = [
        "not found",
        "does not exist",
        "is required",
        "must be",
        "failed:",
        "failed to",
        "error:",
        "error -",
        "not set",
        "not configured",
        "enoent",
    ];
    match body {
        Value::String(text) => {
            let start = clipped(text.trim(), 200).to_lowercase();
            let is_brief = text.len() < 200 && !start.contains('\n');
            OPENING.is_match(&start) || (is_brief && phrases.iter().any(|it| start.contains(it)))
        }
        Value::Object(_) => {
            let error = &body["error"];
            error.is_object()
                || error == true
                || error.as_str().is_some_and(|it| !it.is_empty())
                || body["errors"].as_array().is_some_and(|it| !it.is_empty())
                || body["isError"] == true
                || body["success"] == false
                || body["ok"] == false
                || body["status"] == "error"
        }
        _ => false,
    }
}
