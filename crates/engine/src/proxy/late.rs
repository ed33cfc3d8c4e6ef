//! Calls that come after their attempt. They are refused, so nobody knows what they would have done.

use std::collections::{HashSet, VecDeque};

use serde_json::Value;

/// At the fixed address, a late call is known by the ids of this many earlier conversations.
const REMEMBERED: usize = 8;

#[derive(Default)]
pub(super) struct LateCalls {
    /// The paths that were open once.
    closed: HashSet<String>,
    /// The ids that were made for each of the latest conversations, the newest first.
    ids: VecDeque<Vec<String>>,
    /// The tool of the first.
    pub first: Option<String>,
}

impl LateCalls {
    pub fn note_opened(&mut self, ids: &[String]) {
        self.ids.push_front(ids.to_vec());
        self.ids.truncate(REMEMBERED + 1);
    }

    pub fn note_closed(&mut self, path: &str) {
        self.closed.insert(path.into());
    }

    /// Takes a call at a path where no conversation is open.
    pub fn note_call(&mut self, path: &str, tool: &str) {
        if self.closed.contains(path) {
            self.first.get_or_insert(tool.into());
        }
    }

    /// Takes a call at the fixed address. True if it is about an earlier conversation.
    pub fn is_stray(&mut self, tool: &str, args: &Value) -> bool {
        let (args, mut conversations) = (args.to_string(), self.ids.iter());
        let current = conversations.next().map_or(&[][..], Vec::as_slice);
        let mut earlier = conversations.flatten();
        let is_stray = earlier.any(|id| args.contains(id) && !current.contains(id));
        if is_stray {
            self.first.get_or_insert(tool.into());
        }
        is_stray
    }
}
