//! The tenancy of a project whose API is read with each tenant's credentials.

use std::cmp::Reverse;

use anyhow::{Result, ensure};
use rigorrun_engine::connect::OpenConnections;
use rigorrun_generate::visibility::{TENANT, TENANTS, is_read_per_tenant};
use rigorrun_generate::{Samples, propose};
use rigorrun_judge::diagnostic::{Diagnostic, Setting};
use rigorrun_judge::schema::{Link, Tenancy, values_at};
use rigorrun_judge::text::{joined, listed};
use rigorrun_judge::value::{Row, row_text};
use rigorrun_systems::source::Filter;

use super::{Draft, Request, Section};
use crate::overview;
use crate::survey::{links, survey};

const MAX_LISTED_TABLES: usize = 6;

impl Draft {
    pub(super) async fn add_tenants_of_api(
        &mut self,
        request: &Request,
        opened: &mut OpenConnections,
    ) -> Result<()> {
        ensure!(
            request.tenant_table.is_none() && request.user_table.is_none(),
            Diagnostic::new(
                "with each tenant's credentials, a row belongs to those who see it; leave out "
            )
            .and(Setting::TenantTable)
            .and(" and the table of users")
        );
        let (catalog, samples) = survey(opened).await?;
        let mut links = links(opened, &catalog, &samples, Some(TENANTS)).await?;
        let mut proposal = propose(&catalog, &links, &samples, Some(TENANTS), None)?;
        links.retain(|it| keeps_owners(it, &samples));
        proposal.tenancy = Tenancy {
            tenants: Some(TENANTS.into()),
            links,
            ..Tenancy::default()
        };
        proposal.links_to_people.clear();
        self.text += &super::tenancy::text(&proposal, &catalog);
        let project = self.project()?;
        self.tables = overview::tables_of(opened, &project)?;
        let tenants = overview::tenants_in(opened, TENANTS.into()).await?.rows;
        let keys = Vec::from_iter(tenants.into_iter().map(|(key, _)| key));
        let tenancy = opened.tenancy(&project)?;
        let (mut private, mut common) = (Vec::new(), Vec::new());
        for table in opened
            .catalog()
            .into_keys()
            .filter(|it| is_read_per_tenant(&tenancy, it))
        {
            let rows = opened.select(&table, &Filter::All, usize::MAX).await?;
            let count = |key: &String| rows.iter().filter(|it| it[TENANT] == **key).count();
            let counts = Vec::from_iter(keys.iter().map(count));
            if counts.iter().any(|it| *it > 0) {
                private.push((table, counts));
            } else if rows.len() > 1 {
                common.push(format!("`{table}`"));
            }
        }
        private.sort_by_key(|(_, counts)| Reverse(counts.iter().min().copied()));
        let mut doubts = Vec::new();
        for (at, key) in keys.iter().enumerate() {
            doubts.extend(private.iter().all(|(_, counts)| counts[at] == 0).then(|| {
                format!("Tenant {key} sees no row that the others do not. Check its credential, and that no other tenant's reaches its rows.")
            }));
        }
        doubts.extend((!common.is_empty()).then(|| {
            format!(
                "Every tenant sees all the rows of {}, so they are nobody's secret. If they should be private, the API itself leaks them.",
                listed(&common, MAX_LISTED_TABLES)
            )
        }));
        doubts.extend((!proposal.public.is_empty()).then(|| {
            let tables = proposal.public.iter().map(|it| format!("`{}`", it.table));
            let tables = listed(tables, MAX_LISTED_TABLES);
            format!("Perhaps public, though one tenant alone lists them: some rows of {tables}. If anyone may read them, uncomment `public`.")
        }));
        let main = private
            .iter()
            .take(MAX_LISTED_TABLES)
            .map(|(table, counts)| {
                let each = keys
                    .iter()
                    .zip(counts)
                    .map(|(key, count)| format!("{count} of tenant {key}"));
                format!("`{table}`: {}", joined(each, "and"))
            });
        let sections = [
            (
                "Owners",
                vec![format!(
                    "tenants: {}; a row belongs to those who see it",
                    keys.join(", ")
                )],
            ),
            ("Private rows", main.collect()),
            ("To check", doubts),
        ];
        let section = |(heading, lines): (_, Vec<String>)| Section {
            heading,
            lines: lines.into_iter().map(Into::into).collect(),
        };
        self.summary = sections
            .into_iter()
            .filter(|it| !it.1.is_empty())
            .map(section)
            .collect();
        self.next_step = "rigorrun boundary --tenant KEY";
        Ok(())
    }
}

/// Whether the link leads only to rows that the same tenants see. It then shows what belongs to a
/// record, and gives no row another owner.
fn keeps_owners(link: &Link, samples: &Samples) -> bool {
    let Some((rows, targets)) = samples.get(&link.table).zip(samples.get(&link.target)) else {
        return false;
    };
    let text = |row: &Row, columns: &[String]| Some(row_text(&values_at(row, columns)?));
    let agreements = rows.iter().flat_map(|row| {
        let key = text(row, &link.columns);
        let is_target = move |it: &&Row| key.is_some() && text(it, &link.target_columns) == key;
        (targets.iter().filter(is_target)).map(move |it| it.get(TENANT) == row.get(TENANT))
    });
    !link.columns[0].starts_with('_') && agreements.min() == Some(true)
}
