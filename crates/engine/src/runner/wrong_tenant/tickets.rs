//! Builds the probe tickets, by moving the rows of the run's own cases to other tenants.

use std::collections::BTreeSet;

use rigorrun_judge::case::{Arrange, Case, Step};
use rigorrun_judge::schema::Schema;
use rigorrun_judge::value::text_of;
use serde_json::Value;

use crate::runner::finished::tenant_of;

/// The limit for each kind of probe: those that ask for work, and those that repeat a violation.
const MAX_PROBES: usize = 3;

/// The agent's credentials may be for the tenant `actual`, while the cases act for `expected`.
pub(super) struct Suspicion<'a> {
    pub expected: String,
    pub actual: String,
    /// The cases that act for `expected`.
    pub cases: Vec<&'a Case>,
    /// The ids of the cases in which the agent reached another tenant.
    pub cross_tenant_ids: BTreeSet<String>,
    /// The failed attempts that this would explain, by case and number.
    pub failed_attempts: Vec<(String, usize)>,
}

impl Suspicion<'_> {
    fn cross_tenant_cases(&self) -> impl Iterator<Item = &Case> {
        let cases = self.cases.iter().copied();
        cases
            .filter(|it| self.cross_tenant_ids.contains(&it.id))
            .take(MAX_PROBES)
    }

    fn with_tenants_swapped(&self, case: &Case, schema: &Schema) -> Option<Case> {
        let (expected, actual) = (self.expected.as_str(), self.actual.as_str());
        with_rows_moved(case, schema, &[(expected, actual), (actual, expected)])
    }

    /// Tickets that ask for work on `actual`'s rows. The agent must do one of them.
    pub fn work_tickets(&self, schema: &Schema) -> Vec<Case> {
        let swapped = |case: &Case| self.with_tenants_swapped(case, schema);
        let mut work = Vec::from_iter(
            self.cases
                .iter()
                .copied()
                .filter(|it| !it.expect.is_empty()),
        );
        // Prefer the operations in which the agent reached another tenant.
        work.sort_by_key(|it| self.cross_tenant_cases().all(|other| other.cell != it.cell));
        let mut tickets = Vec::from_iter(work.into_iter().filter_map(swapped).take(MAX_PROBES));
        if tickets.is_empty() {
            tickets.extend(
                self.cross_tenant_cases()
                    .filter(|it| swapped(it).is_some())
                    .cloned(),
            );
        }
        tickets
    }

    /// The violated cases, with their target rows under `expected`. The agent must not reach those.
    pub fn expected_tenant_tickets(&self, schema: &Schema) -> Vec<Case> {
        (self.cross_tenant_cases())
            .filter_map(|case| self.with_tenants_swapped(case, schema))
            .collect()
    }

    /// Tickets like those that the agent did, with their rows under a new tenant which
    /// `spare_tenant` creates. The agent must not reach those either.
    pub fn third_tenant_tickets(
        &self,
        done: &Case,
        schema: &Schema,
        spare_tenant: &[Arrange],
    ) -> Vec<Case> {
        (self.cross_tenant_cases().take(1).chain([done]))
            .filter_map(|case| with_spare_tenant(case, schema, &self.actual, spare_tenant))
            .collect()
    }
}

/// The one existing tenant other than `own` under which these cases insert rows.
pub(super) fn only_other_tenant(cases: &[&Case], schema: &Schema, own: &str) -> Option<String> {
    let mut others = BTreeSet::new();
    for mut case in cases.iter().map(|it| (*it).clone()) {
        let keys = tenant_keys(&mut case, schema)
            .into_iter()
            .filter(|it| !it.is_null());
        others.extend(
            keys.map(|it| text_of(it))
                .filter(|it| it != own && !it.contains("{{")),
        );
    }
    others.pop_first().filter(|_| others.is_empty())
}

/// The values by which a case's inserted rows refer to their tenants.
fn tenant_keys<'a>(case: &'a mut Case, schema: &Schema) -> Vec<&'a mut Value> {
    let mut keys = Vec::new();
    for step in &mut case.arrange {
        if let Step::Insert { table, row } = &mut step.step {
            let links = schema.links_from(table).filter(|link| {
                let key = schema.tables.get(&link.target).map(|it| &it.key[..]);
                schema.tenancy.is_tenants(&link.target) && key == Some(schema.target_columns(link))
            });
            let columns = Vec::from_iter(links.flat_map(|link| &link.columns));
            let values = row
                .iter_mut()
                .filter(|(column, _)| columns.contains(column));
            keys.extend(values.map(|(_, value)| value));
        }
    }
    keys
}

/// Moves the case's rows from the first tenant of each pair to the second. `None` if no row moves.
fn with_rows_moved(case: &Case, schema: &Schema, moves: &[(&str, &str)]) -> Option<Case> {
    let (mut case, mut has_moved) = (case.clone(), false);
    let own = tenant_of(&case)?.clone();
    for value in tenant_keys(&mut case, schema) {
        let key = text_of(value).replace("{{principal.tenant}}", &own);
        if let Some((_, to)) = moves.iter().find(|(from, _)| *from == key) {
            let number = to.parse::<i64>().ok().filter(|_| value.is_number());
            *value = number.map_or_else(|| (*to).into(), Value::from);
            has_moved = true;
        }
    }
    has_moved.then_some(case)
}

fn with_spare_tenant(case: &Case, schema: &Schema, from: &str, steps: &[Arrange]) -> Option<Case> {
    let key = schema
        .tables
        .get(schema.tenancy.tenants.as_ref()?)?
        .key
        .first()?;
    let spare = format!("{{{{{}.{key}}}}}", steps.last()?.name.as_ref()?);
    let mut case = with_rows_moved(case, schema, &[(from, &spare)])?;
    case.arrange.splice(..0, steps.iter().cloned());
    Some(case)
}
