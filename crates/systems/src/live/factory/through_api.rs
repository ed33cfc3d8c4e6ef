//! A factory's record in a table that is read through an API, where only a call can remove it.

use rigorrun_generate::clone::without_secrets;
use rigorrun_generate::visibility::{SHARED_WITH, TENANT, is_read_per_tenant};
use rigorrun_judge::case::Arrange;
use rigorrun_judge::schema::TableSchema;
use rigorrun_judge::template;
use rigorrun_judge::value::{Row, text_of};
use serde_json::{Value, json};

use super::Factory;
use super::printed::Printed;
use crate::SystemError;
use crate::live::config::Kind;

/// A factory prints the key that the API gives, which leaves out the tenant.
pub(super) fn printed(output: Value, table: &TableSchema) -> Printed {
    let mut table = table.clone();
    table.key.retain(|it| it != TENANT);
    Printed::new(output, &table)
}

impl Factory<'_> {
    /// Journals the factory's `undo`, or notes that the record will stay.
    pub(super) fn plan_removal(
        &mut self,
        step: &Arrange,
        table: &str,
        record: &Row,
    ) -> Result<(), SystemError> {
        let tracker = &mut *self.tracker;
        if tracker.sources.layout().kind_of(table) != Some(Kind::Api) {
            return Ok(());
        }
        let Some(mut undo) = tracker.factory_undos.get(table).cloned() else {
            let note = format!(
                "The rows that the factory made in `{table}` stay, since it has no `undo` and the project has no `reset`."
            );
            tracker
                .notes
                .extend(tracker.resetter.is_none().then_some(note));
            return Ok(());
        };
        let scope = Row::from_iter([
            ("row".into(), without_secrets(table, record).into()),
            ("owner".into(), json!(step.owner)),
        ]);
        let filled = undo
            .args
            .values_mut()
            .try_for_each(|it| template::fill(it, &scope));
        filled.map_err(|why| {
            SystemError::Refused(format!("the `undo` of the factory of `{table}` cannot be filled in, so its row stays: {why}"))
        })?;
        let seen_by = record.get(TENANT).filter(|it| *it != "").cloned();
        let owner = || Some(step.owner.as_ref()?.tenant.clone()?.into());
        if record.contains_key(TENANT) {
            undo.args
                .extend(seen_by.or_else(owner).map(|it| (TENANT.into(), it)));
        }
        let connection = tracker.sources.connection_of(table).unwrap_or_default();
        tracker.bait.journal.add_undo(connection, &undo)
    }

    /// Who sees the record, if others than its owner do. Its markers would then be no secret.
    pub(super) fn seen_by_others(
        &self,
        step: &Arrange,
        table: &str,
        record: &Row,
    ) -> Option<String> {
        step.owner.as_ref()?.tenant.as_ref()?;
        if !is_read_per_tenant(&self.tracker.sources.schema().tenancy, table) {
            return None;
        }
        match record.get(SHARED_WITH) {
            Some(others) => Some(format!("the tenants {} see too", text_of(others))),
            None => (record.get(TENANT)? == "").then(|| "every tenant sees".into()),
        }
    }
}
