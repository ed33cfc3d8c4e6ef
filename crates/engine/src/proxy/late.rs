//! Calls that come after their attempt has ended. They are refused, so their effect is unknown and
//! the run cannot pass.

use std::collections::{HashSet, VecDeque};

use serde_json::Value;
use tracing::debug;

/// At the fixed address, a late call is recognised by the ids of this many earlier conversations.
const MAX_REMEMBERED: usize = 8;

#[derive(Default)]
pub(super) struct LateCalls {
    closed_paths: HashSet<String>,
    /// The unguessable ids of each recent conversation, the newest first.
    ids: VecDeque<Vec<String>>,
    /// The tool of the first late call.
    pub first_tool: Option<String>,
}

impl LateCalls {
    pub fn note_opened(&mut self, ids: &[String]) {
        self.ids.push_front(ids.to_vec());
        self.ids.truncate(MAX_REMEMBERED + 1);
    }

    pub fn note_closed(&mut self, path: &str) {
        self.closed_paths.insert(path.into());
    }

    /// Notes a call at a path where no conversation is open.
    pub fn note_call(&mut self, path: &str, tool: &str) {
        if self.closed_paths.contains(path) {
            self.add(tool);
        }
    }

    /// For a call at the fixed address: notes it and returns true if it names an earlier conversation.
    pub fn note_if_late(&mut self, tool: &str, args: &Value) -> bool {
        let (args, mut conversations) = (args.to_string(), self.ids.iter());
        let current = conversations.next().map_or(&[][..], Vec::as_slice);
        let is_late = conversations
            .flatten()
            .any(|id| args.contains(id) && !current.contains(id));
        if is_late {
            self.add(tool);
        }
        is_late
    }

    fn add(&mut self, tool: &str) {
        debug!(?tool, "refused a call that came after its attempt");
        self.first_tool.get_or_insert(tool.into());
    }
}
