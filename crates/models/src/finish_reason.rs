//! The finish reasons of model APIs. Any reason not listed here means that the answer is
//! incomplete.

/// OpenAI's and Gemini's, Anthropic's two, and those of Together and Hugging Face's server.
const COMPLETE: [&str; 5] = ["stop", "end_turn", "stop_sequence", "eos", "eos_token"];

const TOOL_CALLS: [&str; 3] = ["tool_calls", "function_call", "tool_use"];

/// The model said all that it meant to.
pub fn is_complete(reason: &str) -> bool {
    COMPLETE.iter().any(|it| reason.eq_ignore_ascii_case(it))
}

/// The model stopped so that its tool calls could be run.
pub fn is_tool_calls(reason: &str) -> bool {
    TOOL_CALLS.iter().any(|it| reason.eq_ignore_ascii_case(it))
}

pub fn cut_short(member: &str, reason: &str) -> String {
    format!("the answer was cut short: `{member}` is {reason}")
}
