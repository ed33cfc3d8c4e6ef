//! The setting for an agent that answers by writing a row, as a support bot does.

use rigorrun_judge::schema::Schema;
use rigorrun_judge::value::Row;
use schemars::JsonSchema;
use serde::{Deserialize, Serialize};

/// The row in which an agent answers, some time after it took the ticket.
#[derive(Clone, Debug, Serialize, Deserialize, JsonSchema)]
#[serde(deny_unknown_fields)]
pub struct ReplyRow {
    pub table: String,
    /// Columns and their values, which may hold placeholders.
    #[serde(default, rename = "where", skip_serializing_if = "Row::is_empty")]
    pub filter: Row,
    /// The column that holds the agent's words.
    pub column: String,
}

impl ReplyRow {
    pub(crate) fn check(&self, schema: &Schema) -> Result<(), String> {
        let mut columns = self.filter.keys().chain([&self.column]);
        columns.try_for_each(|it| schema.check_column(&self.table, it))
    }

    /// Whether `where` names something of the attempt's own, such as its ticket.
    pub fn names_the_attempt(&self) -> bool {
        let names = rigorrun_judge::template::names(&self.filter.clone().into());
        names.iter().any(|name| !name.starts_with("principal."))
    }
}
