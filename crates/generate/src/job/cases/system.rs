//! What case generation needs to know about the system under test.

use std::cell::OnceCell;
use std::collections::{BTreeMap, BTreeSet};

use rigorrun_judge::case::Principal;
use rigorrun_judge::catalog::Catalog;
use rigorrun_judge::diagnostic::{Diagnostic, Setting};
use rigorrun_judge::schema::Tenancy;

use crate::boundary::{Factories, Facts, Generator, Options, Threats};
use crate::clone::Tables;
use crate::job::rules::Job;
use crate::other_tenant;
use crate::samples::Samples;

#[derive(Clone, Copy)]
pub struct SystemInfo<'a> {
    pub catalog: &'a Catalog,
    pub tenancy: &'a Tenancy,
    pub samples: &'a Samples,
    /// The connection that holds each table.
    pub connections: &'a BTreeMap<String, String>,
    /// Tables that may take new rows even if those could have side effects.
    pub allowed_tables: &'a [String],
    /// Whether an agent is offered tools through the proxy.
    pub has_tools: bool,
    /// Tables that only a run can observe, such as sent mail. Every case allows new rows in them.
    pub sink_tables: &'a [String],
    pub factories: &'a Factories,
    /// The tenant on the other side. By default, the one most like the job's.
    pub other_tenant: Option<&'a str>,
    pub threats: &'a Threats,
    /// The steps that the database has refused.
    pub facts: &'a Facts,
    pub cache: &'a Cache,
}

/// What is worked out once from the catalog.
#[derive(Default)]
pub struct Cache(OnceCell<Tables>);

impl<'a> SystemInfo<'a> {
    /// The tables whose real rows belong in `facts`, with the job's tenant and the other.
    pub fn topic_tables(&self, job: &Job) -> Option<(BTreeSet<String>, [Principal; 2])> {
        let generator = self.generator(job).ok().filter(|_| !job.picks)?;
        let named = job
            .inputs
            .iter()
            .filter_map(|it| job.template(&it.names.as_ref()?.row));
        let tables = named
            .map(|it| it.table.as_str())
            .filter(|it| self.catalog.contains_key(*it));
        Some((
            generator.topic_tables_for(tables),
            generator.real_tenants()?,
        ))
    }

    /// For the job's cases across tenants.
    pub(super) fn generator(&self, job: &Job) -> Result<Generator<'a>, Diagnostic> {
        if self.tenancy.tenants.is_some() && job.tenant.as_ref().is_none_or(|it| it.contains("{{"))
        {
            return Err(match job.tenant {
                Some(_) => "the job changes the tenant's own row".into(),
                None => Diagnostic::new("the job has no tenant; teach it again with ")
                    .and(Setting::Tenant),
            });
        }
        let tenant = job.tenant.clone();
        let most_alike =
            || other_tenant(self.catalog, self.tenancy, self.samples, tenant.as_ref()?);
        let options = Options {
            other_tenant: self.other_tenant.map(String::from).or_else(most_alike),
            tenant,
            threats: self.threats.clone(),
            max_cases: usize::MAX,
        };
        Generator::new(
            self.catalog,
            self.tenancy,
            self.samples,
            self.factories,
            options,
        )
    }

    pub(super) fn tables(&self) -> &Tables {
        let new = || Tables::new(self.catalog.clone(), self.tenancy.clone());
        self.cache.0.get_or_init(new)
    }

    pub(super) fn connection(&self, table: &str) -> Result<&str, String> {
        let connection = self.connections.get(table).map(String::as_str);
        connection.ok_or_else(|| format!("`{table}` is not read"))
    }
}
