//! Where in an answer the agent's own words are.

use rigorrun_judge::value::{descend, text_of};
use serde_json::Value;

pub(super) struct ClaimPath(String);

impl ClaimPath {
    /// Takes `reply.text`, `choices.0.text`, `choices[0].text` and `$.reply`.
    pub fn new(written: &str) -> Result<Self, String> {
        let dotted = written.trim().replace('[', ".").replace(']', "");
        let path = dotted.trim_start_matches("$.").trim_start_matches('.');
        if path.split('.').any(|step| step.is_empty() || step == "*") {
            return Err("a claim path is names joined by dots, such as reply.text".into());
        }
        Ok(Self(path.into()))
    }

    /// `Err` is advice on where the words may be instead.
    pub fn find(&self, answer: &Value) -> Result<String, String> {
        let claim = descend(answer, &self.0).or(answer.is_string().then_some(answer));
        if let Some(claim) = claim.filter(|claim| !claim.is_null()) {
            return Ok(text_of(claim));
        }
        let missing = format!("The answer has nothing at the claim path `{}`.", self.0);
        Err(match longest_text(answer) {
            Some((_, mut steps)) => {
                steps.reverse();
                let path = steps.join(".");
                format!(
                    "{missing} Its longest text is at `{path}`: use --claim-path {path} (in a \
                     project: `claimPath`). Verdicts do not depend on it."
                )
            }
            None => format!("{missing} It holds no text at all. Verdicts do not depend on it."),
        })
    }
}

/// The length of the text with the most words, and the steps to it, innermost first.
fn longest_text(value: &Value) -> Option<((usize, usize), Vec<String>)> {
    let best_of = |children: &mut dyn Iterator<Item = (String, &Value)>| {
        let below = children.filter_map(|(step, child)| {
            let (length, mut steps) = longest_text(child)?;
            steps.push(step);
            Some((length, steps))
        });
        below.max_by_key(|(length, _)| *length)
    };
    match value {
        Value::String(text) => Some(((text.split_whitespace().count(), text.len()), Vec::new())),
        Value::Array(items) => best_of(&mut (0..).map(|n: usize| n.to_string()).zip(items)),
        Value::Object(members) => best_of(&mut members.keys().cloned().zip(members.values())),
        _ => None,
    }
}
