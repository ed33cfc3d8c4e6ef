//! What the server's own read tools answer. Only this sees a change in its memory.

use std::collections::BTreeMap;

use serde_json::Value;

use super::without_times;
use crate::mcp::ToolResult;
use crate::sandbox::WORD;

/// A read tool's answer, ignoring timestamps and order.
#[derive(PartialEq, Default)]
pub struct ReadResult {
    facts: Vec<String>,
    /// The records of each list, each as its texts.
    lists: BTreeMap<String, Vec<Vec<String>>>,
}

impl ReadResult {
    pub fn of(reply: &ToolResult) -> Self {
        let mut reading = Self::default();
        for body in &reply.bodies {
            match body {
                // In plain text, only a line with our sample word is known to be a record.
                Value::String(prose) => {
                    let lines = prose.lines().map(|line| without_times(line).into_owned());
                    reading.facts.extend(lines);
                    let ours = prose.contains(WORD).then(|| vec![WORD.to_owned()]);
                    reading
                        .lists
                        .entry("prose".into())
                        .or_default()
                        .extend(ours);
                }
                body => {
                    let texts = reading.walk("", body);
                    // Some servers send a list as a block for each item.
                    let blocks = reading.lists.entry("blocks".into()).or_default();
                    blocks.extend(body.is_object().then_some(texts));
                }
            }
        }
        // An error may quote our sample word, but lists no record.
        reading.lists.retain(|_, _| reply.error.is_none());
        reading.facts.sort();
        reading.lists.values_mut().for_each(|list| list.sort());
        reading
    }

    /// Returns the texts within the value.
    fn walk(&mut self, path: &str, value: &Value) -> Vec<String> {
        let (mut texts, mut records) = (Vec::new(), Vec::new());
        match value {
            Value::Array(items) => {
                records.extend(items.iter().map(|it| self.walk(&format!("{path}[]"), it)));
                texts = records.concat();
            }
            Value::Object(fields) => {
                for (key, field) in fields {
                    let within = self.walk(&format!("{path}.{key}"), field);
                    if key.contains(WORD) || (field.is_object() && key.contains(char::is_numeric)) {
                        records.push(within.clone());
                    }
                    texts.extend(within);
                }
            }
            leaf => {
                let fact = format!("{path}={leaf}");
                self.facts.push(without_times(&fact).into_owned());
                texts.extend(
                    (leaf.as_str().filter(|it| without_times(it) == *it)).map(String::from),
                );
            }
        }
        if !records.is_empty() {
            self.lists.entry(path.into()).or_default().extend(records);
        }
        texts.sort();
        texts
    }

    /// A record that a list has lost, and that has not just moved to another.
    pub fn lost<'a>(&'a self, after: &Self, all_after: &[&Self]) -> Option<&'a [String]> {
        let is_shown = |record: &Vec<String>| {
            let lists = all_after.iter().flat_map(|it| it.lists.values());
            lists.flatten().any(|other| other == record)
        };
        let total = |it: &Self| it.lists.values().map(Vec::len).sum::<usize>();
        let has_shrunk = total(after) < total(self) && after.facts.len() <= self.facts.len();
        let shorter = (self.lists.iter())
            .filter(|(path, list)| after.lists.get(*path).map_or(0, Vec::len) < list.len());
        let mut records = shorter.flat_map(|(_, list)| list);
        let lost = records.find(|record| has_shrunk && !record.is_empty() && !is_shown(record));
        lost.map(Vec::as_slice)
    }
}
