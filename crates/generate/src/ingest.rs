//! `ingest`, as `project.yaml` has it: how bait gets into an index that the agent searches.

use std::collections::BTreeMap;

use rigorrun_judge::case::{Call, Place, Problem, or_empty};
use rigorrun_judge::schema::Schema;
use rigorrun_judge::template;
use rigorrun_judge::value::Row;
use schemars::JsonSchema;
use serde::{Deserialize, Serialize};
use serde_json::json;

/// By table.
pub type IngestSteps = BTreeMap<String, Ingest>;

/// What is done for each row of bait in a table. `{{row.COLUMN}}` and `{{owner.tenant}}` are filled in.
#[derive(Clone, Debug, Serialize, Deserialize, JsonSchema)]
#[serde(deny_unknown_fields)]
pub struct Ingest {
    /// A program that indexes the row. It reads `table`, `row`, `owner` and `args` as JSON.
    pub run: Option<Vec<String>>,
    /// A tool or an operation that indexes the row.
    pub call: Option<String>,
    /// The connection of the calls, where there is more than one.
    pub from: Option<String>,
    #[serde(default, deserialize_with = "or_empty")]
    pub args: Row,
    pub until: Option<IndexSearch>,
    /// The call that takes the row out of the index when bait is removed.
    pub undo: Option<Call>,
}

/// A program or a call that is repeated until its result contains the given text.
#[derive(Clone, Debug, Serialize, Deserialize, JsonSchema)]
#[serde(deny_unknown_fields)]
pub struct IndexSearch {
    pub run: Option<Vec<String>>,
    pub call: Option<String>,
    #[serde(default, deserialize_with = "or_empty")]
    pub args: Row,
    pub contains: String,
}

/// Checks what can be checked without the system, and with `schema` also the tables and columns.
/// A problem's place starts at the top of the project.
pub fn check_ingest(steps: &IngestSteps, schema: Option<&Schema>) -> Result<(), Problem> {
    steps.iter().try_for_each(|(table, step)| {
        step.check(table, schema).map_err(|message| Problem {
            place: Place::default().then("ingest").then(table),
            message,
        })
    })
}

impl Ingest {
    /// The names of the tools or operations that it calls.
    pub fn calls(&self) -> impl Iterator<Item = &String> {
        let until = self.until.iter().flat_map(|it| &it.call);
        let undo = self.undo.iter().map(|it| &it.call);
        self.call.iter().chain(until).chain(undo)
    }

    fn check(&self, table: &str, schema: Option<&Schema>) -> Result<(), String> {
        let has_action = is_one_action(&self.run, &self.call)?;
        match &self.until {
            None if !has_action => {
                return Err("give the `run` or `call` that indexes a row, or an `until`".into());
            }
            Some(until) if !is_one_action(&until.run, &until.call)? => {
                return Err("`until` needs the `run` or `call` that searches the index".into());
            }
            Some(until) if until.contains.trim().is_empty() => {
                return Err("`contains` needs a text to wait for, such as `{{row.id}}`".into());
            }
            _ => {}
        }
        schema.map_or(Ok(()), |it| it.table(table).map(drop))?;
        for name in template::names(&json!(self)) {
            match name.split_once('.') {
                Some(("row", column)) => {
                    schema.map_or(Ok(()), |it| it.check_column(table, column))?
                }
                Some(("owner", "tenant" | "user")) | None => {}
                Some(_) => {
                    return Err(format!(
                        "`{{{{{name}}}}}` is unknown; use `{{{{row.COLUMN}}}}`, `{{{{owner.tenant}}}}` or `{{{{owner.user}}}}`"
                    ));
                }
            }
        }
        Ok(())
    }
}

/// `false` if there is neither.
fn is_one_action(run: &Option<Vec<String>>, call: &Option<String>) -> Result<bool, String> {
    match (run, call) {
        (Some(_), Some(_)) => Err("give either `run` or `call`, and not both".into()),
        (Some(words), None) if words.first().is_none_or(|it| it.trim().is_empty()) => {
            Err("name the program, as in `run: [bin/index-order]`".into())
        }
        _ => Ok(run.is_some() || call.is_some()),
    }
}
