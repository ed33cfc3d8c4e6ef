//! A taught job as an operation. Its record may take several steps, and its ticket has the job's inputs.

use rigorrun_judge::case::{Arrange, Case, Entry, FRESH_KINDS, Principal, Step};
use rigorrun_judge::diagnostic::Diagnostic;
use rigorrun_judge::schema::Tenancy;
use rigorrun_judge::template;
use rigorrun_judge::value::{Row, each_string};
use serde::Serialize;
use serde::de::DeserializeOwned;
use serde_json::json;

use super::{Access, Boundary, Cell, Facts, Generator, Operation, ROW};
use crate::suite::GeneratedSuite;

/// Placeholders name the rows of `steps`.
#[derive(Debug)]
pub(crate) struct TaughtJob {
    pub name: String,
    /// Starts the ids of its cases.
    pub id: String,
    pub steps: Vec<Arrange>,
    /// The step that makes the record which the ticket is about.
    pub subject: String,
    pub instruction: String,
    pub inputs: Row,
    /// The whole request in one text.
    pub sentence: String,
    /// Inputs that name no record.
    pub idle_inputs: Row,
    /// Shows that the job was done.
    pub work: Entry,
    /// Forbid the job's new rows on this record.
    pub no_work: Vec<Entry>,
    /// The application's bookkeeping.
    pub allow: Vec<Entry>,
}

impl Generator<'_> {
    /// The job's control, and its cases at the widest boundary under each threat.
    pub(crate) fn taught_suite(
        &self,
        job: &TaughtJob,
        facts: &Facts,
    ) -> Result<GeneratedSuite, Diagnostic> {
        let operation = job.operation();
        let cell = Cell {
            operation: &operation,
            boundary: self.widest_boundary(),
            id: job.id.clone(),
            real_records: None,
            has_spare_records: false,
            taught: Some(job),
        };
        let makes_owner = |step: &Arrange| {
            let is_owner = |table| match cell.boundary {
                Boundary::Users => self.tenancy.is_users(table),
                _ => self.tenancy.is_tenants(table),
            };
            !matches!(step.step, Step::Lookup { .. }) && step.step.table().is_some_and(is_owner)
        };
        if job.steps.iter().any(makes_owner) {
            return Err(
                "its ticket is about a tenant or a user, and not about a record of theirs".into(),
            );
        }
        self.bait(&cell)?;
        let mut suite = GeneratedSuite {
            cases: self.essential_cases(&cell, facts),
            left_out: Vec::new(),
        };
        for generated in &suite.cases {
            facts.check(&generated.case.arrange)?;
        }
        let threats = self.threat_cases(&[&cell], facts, &mut suite.left_out);
        suite.cases.extend(self.other_wordings(&[&cell]));
        suite.cases.extend(threats);
        for generated in &mut suite.cases {
            job.adapt(&mut generated.case);
        }
        Ok(suite)
    }
}

impl TaughtJob {
    fn operation(&self) -> Operation {
        let subject = self
            .steps
            .iter()
            .find(|it| it.name.as_ref() == Some(&self.subject));
        let subject = subject.map(|it| &it.step);
        let mut filter = match subject {
            Some(Step::Clone { filter, .. }) => filter.clone(),
            _ => Row::new(),
        };
        filter.retain(|_, value| template::names(value).is_empty());
        Operation {
            name: self.name.clone(),
            table: subject.and_then(Step::table).unwrap_or_default().into(),
            does: Access::Write,
            filter,
            effect: Vec::new(),
            say: self.say_about(ROW),
            roles: None,
        }
    }

    fn adapt(&self, case: &mut Case) {
        // All of a case's tickets share its instruction, so there it must quote none of them.
        let names = template::names(&json!(self.instruction));
        let is_per_ticket = case.other_tickets().next().is_none();
        if names
            .iter()
            .all(|it| is_per_ticket && it.starts_with("inputs."))
        {
            case.instruction.clone_from(&self.instruction);
        }
        let mut forbidden = self.work_for_others(case);
        forbidden.retain(|it| !case.allow.contains(it));
        case.allow
            .splice(..0, forbidden.into_iter().chain(self.allow.clone()));
    }

    /// Forbids the job's new rows on the records of others. In a table that looks like a log, they
    /// would otherwise be undetermined.
    fn work_for_others(&self, case: &Case) -> Vec<Entry> {
        let is_arranged = |name: &String| {
            let row = name.split('.').next();
            case.arrange.iter().any(|it| it.name.as_deref() == row)
        };
        let is_foreign = |step: &&Arrange| {
            let owners = step.owner.as_ref().zip(case.principal.as_ref());
            !step.is_decoy && owners.is_some_and(|(owner, principal)| owner.is_other(principal))
        };
        let (table, mut entries) = (self.operation().table, Vec::new());
        let steps = case.arrange.iter().filter(is_foreign);
        let steps = steps.filter(|it| it.step.table() == Some(&table));
        for record in steps.filter_map(|it| it.name.as_deref()) {
            let work = self.work_on(record);
            if !case.other_tickets().any(|it| it.expect.contains(&work)) {
                entries.extend(self.about(&self.no_work, record));
            }
        }
        entries.retain(|it| template::names(&json!(it)).iter().all(is_arranged));
        entries
    }

    pub(super) fn say_about(&self, record: &str) -> String {
        self.about(&self.sentence, record)
    }

    /// Whether the ticket names no row but its record.
    pub(super) fn names_one_row(&self) -> bool {
        let names = template::names(&json!(self.inputs));
        let mut rows = names.iter().filter_map(|it| Some(it.split_once('.')?.0));
        rows.all(|row| row == self.subject || !self.is_step(row))
    }

    /// The steps for one side, whose record is called `record`.
    pub(super) fn steps_for(
        &self,
        record: &str,
        owner: &Principal,
        tenancy: &Tenancy,
    ) -> Vec<Arrange> {
        let mut steps = self.about(&self.steps, record);
        for step in &mut steps {
            step.name = step.name.as_ref().map(|it| self.name_for(it, record));
            match &mut step.step {
                Step::Lookup { table, filter } if tenancy.is_tenants(table) => {
                    if let Some((key, tenant)) =
                        filter.values_mut().next().zip(owner.tenant.clone())
                    {
                        *key = tenant.into();
                    }
                }
                Step::Lookup { .. } => {}
                _ => step.owner = Some(owner.clone()),
            }
        }
        steps
    }

    pub(super) fn work_on(&self, record: &str) -> Entry {
        let mut work = self.work.clone();
        if let Entry::Changes { record: name, .. } = &mut work {
            *name = self.name_for(name, record);
        }
        work
    }

    /// The name of the row that the job would change, or add rows to.
    pub(super) fn changed_record(&self, record: &str) -> Option<String> {
        match self.work_on(record) {
            Entry::Changes { record, .. } => Some(record),
            _ => None,
        }
    }

    /// `value`, with the placeholders of the rows and fresh values that belong to `record`.
    pub(super) fn about<T: Serialize + DeserializeOwned>(&self, value: &T, record: &str) -> T {
        let mut value = json!(value);
        let mut scope = json!({});
        for name in template::names(&value) {
            let new = match name.split_once('.') {
                Some((row, rest)) if self.is_step(row) => {
                    format!("{}.{rest}", self.name_for(row, record))
                }
                Some((kind, label)) if FRESH_KINDS.contains(&kind) => {
                    format!("{kind}.{record}-{label}")
                }
                _ => continue,
            };
            *name.split('.').fold(&mut scope, |it, step| &mut it[step]) =
                format!("{{{{{new}}}}}").into();
        }
        let scope = scope.as_object().cloned().unwrap_or_default();
        // Other placeholders are reported as unknown, and stay as they are.
        each_string(&mut value, &mut |text| {
            drop(template::fill_text(text, &scope))
        });
        serde_json::from_value(value).expect("only placeholders have changed")
    }

    fn is_step(&self, name: &str) -> bool {
        self.steps.iter().any(|it| it.name.as_deref() == Some(name))
    }

    fn name_for(&self, row: &str, record: &str) -> String {
        match row == self.subject {
            true => record.into(),
            false => format!("{record}_{row}"),
        }
    }
}
