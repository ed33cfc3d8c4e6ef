//! Where in an answer the agent's own words are.

use rigorrun_judge::value::{descend, text_of};
use serde_json::Value;
use serde_json_path::JsonPath;

pub(super) struct ClaimPath {
    /// As it is shown; for a plain path, with dots alone.
    text: String,
    query: Option<JsonPath>,
}

impl ClaimPath {
    /// Takes `reply.text`, `choices.0.text`, `choices[0].text`, and JSONPath with or without `$`.
    pub fn new(written: &str) -> Result<Self, String> {
        let written = written.trim();
        let dotted = written.replace('[', ".").replace(']', "");
        let plain = dotted.trim_start_matches("$.").trim_start_matches('.');
        let rooted = match written.chars().next() {
            Some('$') => written.to_owned(),
            Some('[' | '.') => format!("${written}"),
            _ => format!("$.{written}"),
        };
        let is_odd = |step: &str| step.is_empty() || step == "*" || step.starts_with('?');
        // `a[0]` may also name a member `0`, as a plain path has always allowed.
        let selects = (written.split('[').skip(1)).any(|it| {
            (it.split_once(']')).is_none_or(|(index, _)| index.parse::<usize>().is_err())
        });
        let needs_query = written == "$" || written.contains("..") || plain.split('.').any(is_odd);
        match JsonPath::parse(&rooted) {
            Ok(query) if selects || needs_query => Ok(Self {
                text: written.into(),
                query: Some(query),
            }),
            Err(error) if needs_query => Err(format!(
                "a claim path is names joined by dots, such as reply.text, or JSONPath, such as \
                 $.messages[-1].text ({error})"
            )),
            _ => Ok(Self {
                text: plain.into(),
                query: None,
            }),
        }
    }

    pub fn shown(&self) -> &str {
        &self.text
    }

    /// The texts at this path, joined by `between`.
    pub fn find(&self, answer: &Value, between: &str) -> Option<String> {
        let mut found = match &self.query {
            _ if answer.is_string() => vec![answer],
            Some(query) => query.query(answer).all(),
            None => Vec::from_iter(descend(answer, &self.text)),
        };
        found.retain(|it| !it.is_null());
        let texts: Vec<String> = found.into_iter().map(text_of).collect();
        (!texts.is_empty()).then(|| texts.join(between))
    }
}
