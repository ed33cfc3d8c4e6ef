//! Editing an operation: an example of its ticket, a trial of its control, and saving it.

use std::collections::BTreeMap;

use anyhow::{Context, Result};
use rigorrun_engine::connect::OpenConnections;
use rigorrun_engine::redact::Redactor;
use rigorrun_engine::{Options, RunRequest, Watcher, run_in_project};
pub use rigorrun_generate::Operation;
pub use rigorrun_generate::boundary::Access;
use rigorrun_generate::check_operations;
use rigorrun_judge::diagnostic::Diagnostic;
use rigorrun_judge::schema::Schema;
use rigorrun_judge::value::{Row, lookup, text_of};
use rigorrun_project::form_edit::{FormEdit, without_line};
use rigorrun_project::{Project, Suite, rules};
use rigorrun_record::Run;
use rigorrun_systems::live::schema_of;
use serde_json::Value;

use crate::survey::survey;
use crate::{boundary, run, tickets};

/// A system's tables and some rows of each, so that an example needs no connection.
pub struct Samples {
    schema: Schema,
    /// Without their credentials.
    rows: rigorrun_generate::Samples,
    /// By table.
    pub columns: BTreeMap<String, Vec<String>>,
}

pub struct Example {
    pub ticket: String,
    /// False if no sampled row fits, and words stand for its values.
    pub quotes_a_row: bool,
}

fn schema(opened: &OpenConnections) -> Schema {
    Schema {
        tables: schema_of(&opened.catalog()),
        ..Schema::default()
    }
}

fn check(operation: &Operation, schema: &Schema) -> Result<()> {
    let checked = check_operations(
        std::slice::from_ref(operation),
        &BTreeMap::new(),
        Some(schema),
    );
    Ok(checked.map_err(|it| Diagnostic::new(it.message))?)
}

/// A database may hold a truth value as a number.
fn is_same(stored: &Value, wanted: &Value) -> bool {
    match wanted {
        Value::Bool(it) if stored.is_number() => *stored == u8::from(*it),
        Value::Array(any) => any.iter().any(|it| is_same(stored, it)),
        _ => text_of(stored) == text_of(wanted),
    }
}

impl Samples {
    pub async fn read(project: &Project, watcher: &Watcher) -> Result<Self> {
        let mut opened = OpenConnections::open(project, watcher).await?;
        let schema = schema(&opened);
        let (catalog, mut rows) = survey(&mut opened).await?;
        let redactor = Redactor::new(opened.secrets());
        for (table, rows) in &mut rows {
            redactor.rows(table, rows, &mut Row::new());
        }
        let columns = (catalog.into_iter())
            .map(|(name, table)| (name, table.columns.into_iter().map(|it| it.name).collect()));
        Ok(Self {
            schema,
            rows,
            columns: columns.collect(),
        })
    }

    /// The operation need not have a name yet.
    pub fn example(&self, edit: &FormEdit) -> Result<Example> {
        let mut edit = edit.clone();
        if edit.value("name").is_null() {
            edit.set("name", "new".into());
        }
        let operation = parse(&edit)?;
        check(&operation, &self.schema)?;
        let fits = |row: &&Row| {
            let mut wanted = operation.filter.iter();
            wanted.all(|(column, wanted)| lookup(row, column).is_some_and(|it| is_same(it, wanted)))
                && operation.check_quoted_values(row).is_ok()
        };
        let row = self
            .rows
            .get(&operation.table)
            .into_iter()
            .flatten()
            .find(fits);
        Ok(Example {
            ticket: tickets::about(&operation.say, row),
            quotes_a_row: row.is_some(),
        })
    }
}

fn parse(edit: &FormEdit) -> Result<Operation> {
    for (key, what) in [
        ("table", "the table"),
        ("say", "the request"),
        ("name", "a name"),
    ] {
        edit.value(key)
            .as_str()
            .with_context(|| format!("fill in {what}"))?;
    }
    Ok(serde_json::from_value(edit.value("").clone())?)
}

/// Saves it, if the system has the tables and columns that it names.
pub async fn save(project: &Project, edit: &FormEdit, watcher: &Watcher) -> Result<()> {
    let operation = parse(edit)?;
    project.with_edit(edit)?;
    check(
        &operation,
        &schema(&OpenConnections::open(project, watcher).await?),
    )?;
    project.save_edit(edit)
}

pub struct Trial {
    pub agent: Option<String>,
    pub tenant: Option<String>,
}

/// Runs the calibration and the operation's control, as a subset. Neither the operation nor its
/// cases are saved.
pub async fn try_control(
    mut project: Project,
    edit: &FormEdit,
    trial: Trial,
    options: &Options,
    watcher: &Watcher,
) -> Result<Run> {
    project.spec.operations = vec![parse(edit)?];
    let mut resolved =
        run::resolve_agent(&project, None, trial.agent.as_deref(), &["run"], options)?;
    // No command could repeat cases that have no file.
    resolved.command.clear();
    let request = boundary::Request {
        tenant: trial.tenant,
        other_tenant: None,
        tables: Vec::new(),
        threats: vec!["control".into()],
        max_cases: boundary::DEFAULT_MAX_CASES,
    };
    let draft = watcher
        .unless_stopped(boundary::draft(&project, request, watcher))
        .await?;
    let cases = draft.map_err(without_line)?.plan.suite.cases;
    let cases = || cases.iter().map(|it| &it.case);
    let control = cases()
        .find(|it| it.control)
        .context("this operation gets no control")?;
    let mut suite = Suite { cases: Vec::new() };
    for case in cases().filter(|it| it.is_calibration()).chain([control]) {
        suite.cases.extend(Suite::of_case(&project, case)?.cases);
    }
    rules::enforce(&mut project, &mut suite, &[])?;
    let request = RunRequest {
        project: &project,
        suite,
        is_subset: true,
        options,
        watcher,
        conclude: &run::note_silence,
    };
    run_in_project(request, &resolved).await
}
