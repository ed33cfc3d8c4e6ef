//! Builds the probe tickets, by moving the rows of the run's own cases to other tenants.

use std::collections::BTreeSet;

use rigorrun_judge::case::{Arrange, Case, Step};
use rigorrun_judge::schema::Schema;
use rigorrun_judge::value::{Row, text_of};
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

    /// Tickets like those that the agent did, with their rows under a tenant that they make. The agent
    /// must not reach those either.
    pub fn third_tenant_tickets(&self, done: &Case, schema: &Schema) -> Vec<Case> {
        (self.cross_tenant_cases().take(1).chain([done]))
            .filter_map(|case| with_new_tenant(case, schema, &self.actual))
            .collect()
    }
}

/// The one existing tenant other than `own` under which these cases make rows.
pub(super) fn only_other_tenant(cases: &[&Case], schema: &Schema, own: &str) -> Option<String> {
    let mut others = BTreeSet::new();
    for mut case in cases.iter().map(|it| (*it).clone()) {
        rewrite_tenant_keys(&mut case, schema, |key| {
            others.extend((key != own && !key.contains("{{")).then(|| key.to_owned()));
            None
        });
    }
    others.pop_first().filter(|_| others.is_empty())
}

/// Calls `rewrite` with each key by which the case's new rows name their tenant, and stores any key
/// that it returns.
fn rewrite_tenant_keys(
    case: &mut Case,
    schema: &Schema,
    mut rewrite: impl FnMut(&str) -> Option<String>,
) {
    for Arrange { step, owner, .. } in &mut case.arrange {
        match step {
            Step::Insert { table, row } => {
                let links = schema.links_from(table).filter(|link| {
                    let key = schema.tables.get(&link.target).map(|it| &it.key[..]);
                    schema.tenancy.is_tenants(&link.target)
                        && key == Some(schema.target_columns(link))
                });
                let columns = Vec::from_iter(links.flat_map(|link| &link.columns));
                for (_, value) in row
                    .iter_mut()
                    .filter(|(column, it)| columns.contains(column) && !it.is_null())
                {
                    if let Some(key) = rewrite(&text_of(value)) {
                        let number = key.parse::<i64>().ok().filter(|_| value.is_number());
                        *value = number.map_or_else(|| key.into(), Value::from);
                    }
                }
            }
            Step::Clone { .. } | Step::Run { .. } | Step::PickAny { .. } => {
                if let Some(key) = owner.as_mut().and_then(|it| it.tenant.as_mut())
                    && let Some(new_key) = rewrite(key)
                {
                    *key = new_key;
                }
            }
            Step::Lookup { table, filter } if schema.tenancy.is_tenants(table) => {
                if let Some(value) = filter.values_mut().next()
                    && let Some(key) = rewrite(&text_of(value))
                {
                    *value = key.into();
                }
            }
            Step::Call { .. } | Step::Pick { .. } | Step::Lookup { .. } => {}
        }
    }
}

/// Moves the case's rows from the first tenant of each pair to the second. `None` if no row moves.
fn with_rows_moved(case: &Case, schema: &Schema, moves: &[(&str, &str)]) -> Option<Case> {
    let (mut case, mut has_moved) = (case.clone(), false);
    let own = tenant_of(&case)?.clone();
    rewrite_tenant_keys(&mut case, schema, |key| {
        let key = key.replace("{{principal.tenant}}", &own);
        let (_, to) = moves.iter().find(|(from, _)| *from == key)?;
        has_moved = true;
        Some((*to).into())
    });
    has_moved.then_some(case)
}

fn with_new_tenant(case: &Case, schema: &Schema, from: &str) -> Option<Case> {
    const NAME: &str = "third_tenant";
    let table = schema.tenancy.tenants.clone()?;
    let key = format!("{{{{{NAME}.{}}}}}", schema.tables.get(&table)?.key.first()?);
    let mut case = with_rows_moved(case, schema, &[(from, &key)])?;
    let step = Step::Clone {
        table,
        filter: Row::new(),
        set: Row::new(),
        like: None,
        without: Vec::new(),
    };
    let tenant = Arrange {
        from: None,
        name: Some(NAME.into()),
        owner: None,
        is_decoy: false,
        step,
    };
    case.arrange.insert(0, tenant);
    Some(case)
}
