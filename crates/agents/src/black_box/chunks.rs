//! Joins the pieces of a stream, whatever its format, so that no marker hides between two.
//!
//! Texts at one path are joined; so are those that also share a kind of event, and those that
//! also share an id or a speaker, which keeps apart messages whose pieces interleave.

use std::collections::{BTreeSet, HashMap};
use std::hash::{DefaultHasher, Hash, Hasher};

use rigorrun_judge::value::{MAX_DEPTH, depth};
use serde_json::Value;

use super::events::{Event, object_in};

/// Each id keeps its own copy of the text, so their number is limited.
const MAX_IDS: usize = 3;

#[derive(Default)]
pub(super) struct ChunkJoiner {
    /// By a hash of what the chunks share: their joined text, and whether there were several.
    groups: HashMap<u64, (String, bool)>,
}

#[derive(Clone, Copy, Default)]
struct ChunkKey {
    path: u64,
    kind: u64,
    /// The nearest first.
    ids: [Option<u64>; MAX_IDS],
    speaker: Option<u64>,
    /// The chunk is in JSON that was encoded inside a string.
    is_decoded: bool,
}

fn hash(parts: impl Hash) -> u64 {
    let mut hasher = DefaultHasher::new();
    parts.hash(&mut hasher);
    hasher.finish()
}

fn is_kind(key: &str) -> bool {
    matches!(key, "type" | "event" | "kind" | "thought")
}

fn is_id(key: &str) -> bool {
    matches!(key, "id" | "index" | "author")
        || ["Id", "_id", "_index"].iter().any(|end| key.ends_with(end))
}

/// Agents that work side by side are often told apart by name alone.
fn is_speaker(key: &str) -> bool {
    matches!(
        key,
        "agent"
            | "agent_name"
            | "agentName"
            | "node"
            | "name"
            | "source"
            | "speaker"
            | "channel"
            | "role"
    )
}

/// It says what an event is or belongs to, and is not its content.
pub(super) fn is_label(key: &str) -> bool {
    is_kind(key) || is_id(key)
}

impl ChunkJoiner {
    pub fn add(&mut self, event: &Event) {
        let chunk = ChunkKey {
            kind: hash(event.name),
            ..ChunkKey::default()
        };
        match event.json {
            Value::Null => self.text(chunk, event.data),
            json => self.value(chunk, json),
        }
    }

    fn value(&mut self, mut chunk: ChunkKey, value: &Value) {
        match value {
            Value::String(text) => {
                self.text(chunk, text);
                let inner = (!chunk.is_decoded).then(|| object_in(text)).flatten();
                if let Some(inner) = inner.filter(|it| depth(it) <= MAX_DEPTH) {
                    chunk.is_decoded = true;
                    self.value(chunk, &inner);
                }
            }
            Value::Array(items) => items.iter().for_each(|item| self.value(chunk, item)),
            Value::Object(members) => {
                let is_scalar = |value: &Value| !value.is_object() && !value.is_array();
                for (key, value) in members.iter().rev().filter(|(_, it)| is_scalar(it)) {
                    if is_kind(key) {
                        chunk.kind = hash((chunk.kind, value));
                    } else if is_id(key) {
                        chunk.ids.rotate_right(1);
                        chunk.ids[0] = Some(hash((key, value)));
                    } else if is_speaker(key) {
                        chunk.speaker = Some(hash((chunk.speaker, key, value)));
                    }
                }
                for (key, value) in members {
                    if !(is_scalar(value) && is_label(key)) {
                        let path = hash((chunk.path, key));
                        self.value(ChunkKey { path, ..chunk }, value);
                    }
                }
            }
            _ => {}
        }
    }

    fn text(&mut self, chunk: ChunkKey, text: &str) {
        let (path, of_kind) = (chunk.path, hash((chunk.path, chunk.kind)));
        let ids = chunk.ids.into_iter().chain([chunk.speaker]);
        let by_id = ids.flatten().map(|id| hash((of_kind, id)));
        let mut keys: Vec<u64> = by_id.chain([path, of_kind]).collect();
        // Two levels may repeat one id, and the piece must not then be doubled.
        keys.sort_unstable();
        keys.dedup();
        for key in keys.into_iter().filter(|_| !text.is_empty()) {
            let (joined, has_several) = self.groups.entry(key).or_default();
            *has_several = !joined.is_empty();
            joined.push_str(text);
        }
    }

    /// A line for each different text of several pieces.
    pub fn joined(&self) -> String {
        let texts = self.groups.values().filter(|(_, has_several)| *has_several);
        let texts: BTreeSet<&str> = texts.map(|(text, _)| text.as_str()).collect();
        texts.into_iter().flat_map(|text| [text, "\n"]).collect()
    }
}
