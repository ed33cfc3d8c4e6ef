//! What case generation needs to know about the system under test.

use std::collections::BTreeMap;

use rigorrun_judge::catalog::Catalog;
use rigorrun_judge::schema::Tenancy;

use crate::samples::Samples;

pub struct SystemInfo<'a> {
    pub catalog: &'a Catalog,
    pub tenancy: &'a Tenancy,
    pub samples: &'a Samples,
    /// The connection that holds each table.
    pub connections: &'a BTreeMap<String, String>,
    /// Tables that may take new rows even if those could have side effects.
    pub allowed_tables: &'a [String],
    /// Whether an agent is offered tools through the proxy.
    pub has_tools: bool,
    /// Tables that only a run can observe, such as sent mail. Every case allows new rows in them.
    pub sink_tables: &'a [String],
}

impl SystemInfo<'_> {
    pub(super) fn connection(&self, table: &str) -> Result<&str, String> {
        let connection = self.connections.get(table).map(String::as_str);
        connection.ok_or_else(|| format!("`{table}` is not read"))
    }
}
