//! What the project's settings keep a run from seeing.

use std::collections::BTreeSet;

use serde::{Deserialize, Serialize};

#[derive(Clone, Debug, Default, PartialEq, Serialize, Deserialize)]
#[serde(default)]
pub struct NotRead {
    /// Tables that are excluded individually.
    pub tables: BTreeSet<String>,
    /// Schemas of which no table is read.
    pub schemas: BTreeSet<String>,
    /// The tables, and columns as `table.column`, whose changes `ignore` hides.
    pub ignored: BTreeSet<String>,
}

impl NotRead {
    pub fn extend(&mut self, more: Self) {
        self.tables.extend(more.tables);
        self.schemas.extend(more.schemas);
        self.ignored.extend(more.ignored);
    }
}
