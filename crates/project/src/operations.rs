//! Checks a project's `operations`, `factories` and `ingest`, and adds proposed operations to its file.

use anyhow::Result;
use rigorrun_generate::{Operation, check_ingest, check_operations};
use rigorrun_judge::case::{Place, Problem};
use rigorrun_judge::schema::Schema;
use serde_json::{Value, json};

use crate::edit::merge;
use crate::project::Project;
use crate::spec::Spec;
use crate::yaml::{self, SourceFile};

const COMMENT: &str = "\
# What customers may ask of the agent, as `rigorrun boundary` proposed it. Make the list match what
# your agent can do, in your customers' words, and run `rigorrun boundary` again.
# `{{row.x}}` is a column of the record. `where` chooses the real record that is copied as bait, and
# `effect` names the tables in which a new row shows that a write was done.";

impl Spec {
    /// With `schema`, the tables and columns that they name are checked too.
    pub fn check_operations(&self, source: &SourceFile, schema: Option<&Schema>) -> Result<()> {
        check_operations(&self.operations, &self.factories, schema).map_err(|it| locate(source, it))
    }

    /// With `schema`, the tables and columns that it names are checked too.
    pub fn check_ingest(&self, source: &SourceFile, schema: Option<&Schema>) -> Result<()> {
        check_ingest(&self.ingest, schema).map_err(|it| locate(source, it))
    }
}

fn locate(source: &SourceFile, problem: Problem) -> anyhow::Error {
    let place = Place([Place::default().then(0).0, problem.place.0].concat());
    source.error(&place, problem.message)
}

impl Project {
    /// Each replaces any operation with its table and name.
    pub fn add_operations(&self, operations: &[Operation]) -> Result<()> {
        self.edit_file(|source| {
            let mut settings: Value = source.single()?;
            merge(&mut settings, json!({ "operations": operations }));
            let appended = with_commented_list(source, operations);
            // That fails where the file has the key already, or is not in block style.
            match appended
                .single::<Value>()
                .is_ok_and(|read| read == settings)
            {
                true => Ok(appended),
                false => source.edited(&settings),
            }
        })
    }
}

fn with_commented_list(source: &SourceFile, operations: &[Operation]) -> SourceFile {
    let lines = operations
        .iter()
        .map(|it| format!("  - {}\n", yaml::flow(&json!(it))));
    let gap = if source.text.ends_with('\n') {
        "\n"
    } else {
        "\n\n"
    };
    let mut list = format!("{gap}{COMMENT}\noperations:\n{}", String::from_iter(lines));
    if source.text.contains("\r\n") {
        list = list.replace('\n', "\r\n");
    }
    SourceFile {
        path: source.path.clone(),
        text: source.text.clone() + &list,
    }
}
