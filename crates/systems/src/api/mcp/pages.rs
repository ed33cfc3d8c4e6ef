//! Gathers `tools/list` from a server that may repeat a tool or a cursor.

use std::collections::HashSet;

use serde_json::Value;

const MAX_PAGES: usize = 1_000;

#[derive(Default)]
pub struct ToolPages {
    /// Each has a name of its own, and is otherwise as the server sent it.
    pub tools: Vec<Value>,
    names: HashSet<String>,
    cursors: HashSet<String>,
}

impl ToolPages {
    /// Returns the cursor to ask for next.
    pub fn add(&mut self, page: &Value) -> Option<String> {
        for tool in page["tools"].as_array()? {
            if (tool["name"].as_str()).is_some_and(|name| self.names.insert(name.into())) {
                self.tools.push(tool.clone());
            }
        }
        let next = page["nextCursor"].as_str()?;
        (self.cursors.insert(next.into()) && self.cursors.len() < MAX_PAGES).then(|| next.into())
    }
}
