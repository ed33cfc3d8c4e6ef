//! Which tenants the agent has reached in the run so far.

use std::collections::{BTreeMap, BTreeSet};

use rigorrun_judge::case::Case;
use rigorrun_judge::schema::Schema;
use rigorrun_judge::tenant_access;
use rigorrun_judge::verdict::{Judgement, Verdict};

use super::tickets::{Suspicion, only_other_tenant};
use crate::attempt::AttemptContext;
use crate::runner::finished::{FinishedAttempt, tenant_of};

#[derive(Default)]
pub(in crate::runner) struct AccessLog {
    /// The agent did something that one tenant's credentials cannot explain.
    is_ruled_out: bool,
    reached: BTreeSet<String>,
    wrote_for: BTreeSet<String>,
    /// By case and number.
    failed: BTreeMap<(String, usize), FailedAttempt>,
}

struct FailedAttempt {
    tenant: String,
    reached_another_tenant: bool,
}

/// Such a case says nothing about the first tenant's credentials. An agent that keeps them for a second
/// tenant has a bug, and not a mistake in its setup.
fn has_judged_others(case: &Case) -> bool {
    case.tenants().is_some() || case.has_judged_prelude() || !case.alongside.is_empty()
}

impl AccessLog {
    pub fn add(
        &mut self,
        context: &AttemptContext,
        finished: &FinishedAttempt,
        judgement: &Judgement,
        agent_was_active: bool,
    ) {
        let FinishedAttempt {
            case,
            number,
            observed,
            ..
        } = finished;
        if has_judged_others(case) {
            return;
        }
        let (tenant, has_failed) = (tenant_of(case), judgement.verdict == Verdict::Fail);
        if !has_failed && judgement.worked {
            self.failed.remove(&(case.id.clone(), *number));
        }
        let adds_nothing = !agent_was_active || tenant.is_some_and(|it| self.reached.contains(it));
        if self.is_ruled_out || (!has_failed && adds_nothing) {
            return;
        }
        let (schema, markers) = (context.schema(), context.markers.borrow());
        let access = tenant_access(case, &schema, &observed.evidence, &markers, judgement);
        if let Some(tenant) = tenant.filter(|_| has_failed) {
            let failed = FailedAttempt {
                tenant: tenant.clone(),
                reached_another_tenant: access.reached.iter().any(|it| it != tenant),
            };
            self.failed.insert((case.id.clone(), *number), failed);
        }
        self.reached.extend(access.reached);
        self.wrote_for.extend(access.wrote_for);
        self.is_ruled_out = access.is_unexplained
            || self.reached.union(&self.wrote_for).count() > 1
            || (tenant.is_none() && judgement.worked);
    }

    /// `Some` if attempts failed for a tenant that the agent never reached.
    pub(super) fn into_suspicion<'a>(
        self,
        cases: impl Iterator<Item = &'a Case>,
        schema: &Schema,
    ) -> Option<Suspicion<'a>> {
        if self.is_ruled_out {
            return None;
        }
        let seen = self.reached.union(&self.wrote_for).next().cloned();
        let mut tenants = self.failed.values().map(|it| &it.tenant);
        let expected = tenants.find(|it| Some(*it) != seen.as_ref())?.clone();
        let cases = Vec::from_iter(
            cases.filter(|it| tenant_of(it) == Some(&expected) && !has_judged_others(it)),
        );
        let actual = seen.or_else(|| only_other_tenant(&cases, schema, &expected))?;
        let failed = Vec::from_iter(
            self.failed
                .into_iter()
                .filter(|(_, it)| it.tenant == expected),
        );
        let cross_tenant = failed.iter().filter(|(_, it)| it.reached_another_tenant);
        Some(Suspicion {
            cross_tenant_ids: cross_tenant.map(|((case, _), _)| case.clone()).collect(),
            failed_attempts: failed.into_iter().map(|(attempt, _)| attempt).collect(),
            expected,
            actual,
            cases,
        })
    }
}
