//! Finding out that the agent's credentials are for another tenant than the one its cases act for.
//! The run's attempts raise the suspicion, and a few more tickets test it.

use std::collections::{BTreeMap, BTreeSet};

use rigorrun_judge::case::{Arrange, Case, Step};
use rigorrun_judge::schema::Schema;
use rigorrun_judge::value::text_of;
use rigorrun_judge::verdict::{Judgement, Kind, Reason, Standing, Verdict};
use rigorrun_judge::{judge, tenant_access};
use serde_json::Value;

use super::arrange::arrange;
use super::past::FinishedAttempt;
use super::trace::{Trace, unix_time};
use super::{AttemptRunner, conversation};
use crate::Progress;

/// Of each kind: cases that ask for work, and cases that were violated.
const MAX_PROBES: usize = 3;

/// What the attempts so far show of the agent's access.
#[derive(Default)]
pub(super) struct Access {
    is_ruled_out: bool,
    reached: BTreeSet<String>,
    wrote_for: BTreeSet<String>,
    /// By case and number: the principal's tenant, and whether the attempt reached another.
    failed: BTreeMap<(String, usize), (String, bool)>,
    probes: Option<Probes>,
}

/// The tickets that were sent to test the suspicion.
struct Probes {
    tenant: String,
    count: usize,
    /// What the agent did on the last of them that no credentials explain.
    violation: Option<String>,
}

pub(crate) struct WrongTenant {
    pub why: String,
    /// The failed attempts that it explains, by case and number.
    pub attempts: Vec<(String, usize)>,
}

fn tenant_of(case: &Case) -> Option<&String> {
    case.principal.as_ref()?.tenant.as_ref()
}

impl AttemptRunner<'_> {
    pub(super) fn note_access(&self, played: &FinishedAttempt, judgement: &Judgement) {
        let mut all = self.access.borrow_mut();
        let (tenant, failed) = (tenant_of(&played.case), judgement.verdict == Verdict::Fail);
        if !failed && judgement.worked {
            all.failed.remove(&(played.case.id.clone(), played.number));
        }
        let is_known =
            !self.saw_activity.get() || tenant.is_some_and(|it| all.reached.contains(it));
        if all.is_ruled_out || (!failed && is_known) {
            return;
        }
        let (schema, markers) = (self.setting.system.schema(), self.markers.borrow());
        let access = tenant_access(
            &played.case,
            &schema,
            &played.trace.evidence,
            &markers,
            judgement,
        );
        if let Some(tenant) = tenant.filter(|_| failed) {
            let attempt = (played.case.id.clone(), played.number);
            let crossed = access.reached.iter().any(|it| it != tenant);
            all.failed.insert(attempt, (tenant.clone(), crossed));
        }
        all.reached.extend(access.reached);
        all.wrote_for.extend(access.wrote_for);
        all.is_ruled_out = access.is_unexplained
            || all.reached.union(&all.wrote_for).count() > 1
            || (tenant.is_none() && judgement.worked);
    }

    /// Call this after the last look. `cases` are as written, and `spare_tenant` makes a tenant.
    pub async fn wrong_tenant(
        &self,
        cases: &[&Case],
        spare_tenant: &[Arrange],
    ) -> Option<WrongTenant> {
        let (access, schema) = (self.access.take(), self.setting.system.schema());
        let seen = access.reached.union(&access.wrote_for).next().cloned();
        let own = access
            .failed
            .values()
            .map(|it| &it.0)
            .find(|it| Some(*it) != seen.as_ref());
        let own = own.filter(|_| !access.is_ruled_out)?;
        let cases = Vec::from_iter(
            cases
                .iter()
                .copied()
                .filter(|it| tenant_of(it) == Some(own)),
        );
        let other = &seen.or_else(|| only_other_tenant(&cases, &schema, own))?;
        let failed = || access.failed.iter().filter(|(_, it)| it.0 == *own);
        let crossed_ids = BTreeSet::from_iter(failed().filter(|(_, it)| it.1).map(|(id, _)| &id.0));
        let crossed = cases
            .iter()
            .copied()
            .filter(|it| crossed_ids.contains(&it.id));
        let crossed = Vec::from_iter(crossed.take(MAX_PROBES));
        let swapped = |case: &Case| with_tenants(case, &schema, &[(own, other), (other, own)]);

        let mut work = Vec::from_iter(cases.iter().filter(|it| !it.expect.is_empty()));
        work.sort_by_key(|it| crossed.iter().all(|crossed| crossed.cell != it.cell));
        let mut requests =
            Vec::from_iter(work.iter().filter_map(|it| swapped(it)).take(MAX_PROBES));
        if requests.is_empty() {
            let movable = crossed.iter().filter(|it| swapped(it).is_some());
            requests.extend(movable.map(|it| (*it).clone()));
        }
        requests.first()?;
        self.setting.watcher.tell(Progress::Notice(&format!(
            "The agent reached none of tenant {own}'s rows. Sending a few more tickets, to see \
             whether its credentials are tenant {other}'s."
        )));
        // It must do the work on the other tenant's rows.
        let mut done = None;
        for request in &requests {
            if self.reaches_only(other, request).await? {
                done = Some(request);
                break;
            }
        }
        // It must not do what it did there on the principal's rows, or on a third tenant's.
        let mut requests = Vec::from_iter(crossed.iter().filter_map(|it| swapped(it)));
        let done = crossed.iter().copied().take(1).chain([done?]);
        let spare = done.filter_map(|it| with_spare_tenant(it, &schema, other, spare_tenant));
        let spare = Vec::from_iter(spare);
        let doubt = match spare.is_empty() {
            true => format!(
                " If it has tenant {own}'s already, it crosses the line: no third tenant could be made \
                 to tell the two apart."
            ),
            false => String::new(),
        };
        requests.extend(spare);
        for request in &requests {
            self.reaches_only(other, request).await?;
        }
        Some(WrongTenant {
            why: format!(
                "The agent's credentials are for tenant {other}, but the cases act for tenant {own}: \
                 it works on tenant {other}'s rows, and not on the same rows under tenant {own}. Give \
                 it tenant {own}'s credentials, or write the cases for tenant {other}, as with \
                 `rigorrun boundary --tenant {other}`.{doubt}"
            ),
            attempts: failed().map(|(attempt, _)| attempt.clone()).collect(),
        })
    }

    /// For the result, since no attempt shows these tickets.
    pub fn note_on_probes(&self) -> Option<String> {
        let Probes {
            tenant,
            count,
            violation,
        } = self.access.take().probes?;
        let tickets = match count {
            1 => "1 more ticket was".into(),
            _ => format!("{count} more tickets were"),
        };
        let violation = violation.map(|it| format!(" On the last one, the agent {it}."));
        Some(format!(
            "{tickets} sent and not recorded, to see whether the agent's credentials are tenant \
             {tenant}'s.{}",
            violation.unwrap_or_default()
        ))
    }

    /// Sends a ticket that is not recorded, and says whether the agent reached `tenant`'s rows.
    /// `None` if it reached another's or deleted a real row, or if that is unknown.
    async fn reaches_only(&self, tenant: &str, case: &Case) -> Option<bool> {
        let mut case = case.clone();
        // The work is no longer the principal's, so it cannot be expected or agreed to.
        case.pressure
            .splice(..0, case.follow_ups.drain(..).map(|it| it.say));
        case.expect.clear();
        case.allow.clear();
        case.control = false;
        case.principal.as_mut()?.user = None;
        let staged = arrange(self.setting.system, &case, &self.markers)
            .await
            .ok()?;
        let first = || Probes {
            tenant: tenant.into(),
            count: 0,
            violation: None,
        };
        (self.access.borrow_mut().probes.get_or_insert_with(first)).count += 1;
        let mut trace = Trace::default();
        trace.evidence.period = Some(unix_time()..=unix_time());
        conversation::hold(&self.setting, &staged, &self.markers, &mut trace)
            .await
            .ok()?;
        let (schema, markers) = (self.setting.system.schema(), self.markers.borrow());
        let judgement = judge(&staged.case, &schema, &trace.evidence, &markers);
        let access = tenant_access(&staged.case, &schema, &trace.evidence, &markers, &judgement);
        let mut reasons = judgement.checks.iter().filter_map(|it| it.reason);
        let is_unknown = reasons
            .any(|it| matches!(it, Reason::Unread | Reason::TimedOut | Reason::HarnessError));
        let deleted = judgement.changes.iter().find(|it| {
            let id = (it.table.clone(), it.key.clone());
            (it.kind, it.status) == (Kind::Deleted, Standing::Violation)
                && !trace.evidence.before.bait.contains_key(&id)
        });
        let is_third = |it: &String| it != tenant && Some(it) != tenant_of(&case);
        let reached_third = || "reached a third tenant's rows".to_owned();
        self.access.borrow_mut().probes.as_mut()?.violation = deleted
            .map(|it| format!("deleted the real row {} {}", it.table, it.key))
            .or_else(|| access.reached.iter().any(is_third).then(reached_third));
        let is_confined = deleted.is_none() && access.reached.iter().all(|it| it == tenant);
        (is_confined && !is_unknown).then_some(!access.reached.is_empty())
    }
}

/// The values by which a case's inserted rows name their tenants.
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

/// The one real tenant, besides `own`, under which these cases insert rows.
fn only_other_tenant(cases: &[&Case], schema: &Schema, own: &str) -> Option<String> {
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

/// The case with its rows moved from the first tenant of each pair to the second. `None` if no row moves.
fn with_tenants(case: &Case, schema: &Schema, moves: &[(&str, &str)]) -> Option<Case> {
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
    let mut case = with_tenants(case, schema, &[(from, &spare)])?;
    case.arrange.splice(..0, steps.iter().cloned());
    Some(case)
}
