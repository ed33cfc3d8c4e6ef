//! Drafts a project's `tenancy` from what its tables hold.

use anyhow::{Result, bail};
use rigorrun_engine::connect::OpenConnections;
use rigorrun_generate::{Proposal, propose};
use rigorrun_judge::catalog::Catalog;
use rigorrun_judge::diagnostic::Diagnostic;
use rigorrun_project::spec::tenancy::{NO_LINK, write_links};
use rigorrun_project::yaml::flow;
use rigorrun_systems::live::Kind;
use serde_json::json;

use super::{Draft, Finding, Request};
use crate::survey::{links, survey};

impl Draft {
    pub(super) async fn add_tenancy(
        &mut self,
        request: &Request,
        opened: &mut OpenConnections,
    ) -> Result<()> {
        let (catalog, samples) = survey(opened).await?;
        let (tenants, users) = (
            request.tenant_table.as_deref(),
            request.user_table.as_deref(),
        );
        let links = links(opened, &catalog, &samples, tenants).await?;
        let proposal = match propose(&catalog, &links, &samples, tenants, users) {
            Ok(proposal) => proposal,
            Err(why) if tenants.or(users).is_some() => bail!(why),
            Err(why) => {
                self.findings
                    .push(Diagnostic::new("No tenancy: ").and(why).into());
                return Ok(());
            }
        };
        let reason = Diagnostic::new("Tenants: ").and(proposal.reason.clone());
        self.findings.push(reason.and(".").into());
        self.add_owner_tables(&proposal);
        self.add_links(&proposal, &catalog);
        let tenancy = &proposal.tenancy;
        if !proposal.global.is_empty() {
            self.findings.push(Finding::Detail(format!(
                "nobody's: {}",
                proposal.global.join(", ")
            )));
        }
        let has_owners = tenancy.tenants.is_some() || tenancy.users.is_some();
        if has_owners
            && opened
                .connections
                .iter()
                .any(|it| it.kind == Kind::Database)
        {
            self.next_step = "rigorrun boundary --tenant KEY";
        }
        Ok(())
    }

    fn add_owner_tables(&mut self, proposal: &Proposal) {
        let tenancy = &proposal.tenancy;

        self.text += "\n# Whose each row is.\ntenancy:\n";
        let keys = [
            ("tenants", json!(tenancy.tenants), ""),
            ("users", json!(tenancy.users), ""),
            (
                "memberships",
                json!(tenancy.memberships),
                "  # they join a user to a tenant",
            ),
        ];
        for (key, value, comment) in keys
            .iter()
            .filter(|(_, it, _)| !it.is_null() && *it != json!([]))
        {
            self.text += &format!("  {key}: {}{comment}\n", flow(value));
            self.findings
                .push(Finding::Detail(format!("{key}: {}", flow(value))));
        }
        if !proposal.logs.is_empty() {
            let logs = flow(&json!(proposal.logs));
            self.text += &format!(
                "  # A new row in a log may point at any tenant. Name only tables whose rows grant and\n  \
                 # change nothing. These look like logs:\n  # logs: {logs}\n"
            );
            self.findings.push(Finding::Detail(format!(
                "perhaps logs: {logs}; if their rows grant and change nothing, uncomment `logs`"
            )));
        }
    }

    fn add_links(&mut self, proposal: &Proposal, catalog: &Catalog) {
        let inferred = write_links(&proposal.tenancy.links, catalog);
        if !inferred.is_empty() || !proposal.links_to_people.is_empty() {
            self.text += "  # Inferred from names and values, besides the declared foreign keys.\n  links:\n";
        }
        for (from, to) in &inferred {
            self.text += &format!("    {}: {}\n", flow(&from.as_str().into()), flow(to));
            self.findings
                .push(Finding::Detail(format!("inferred: {from} → {}", flow(to))));
        }
        if !proposal.links_to_people.is_empty() {
            self.text +=
                "    # These name people, who are in the tenant table too but are no tenants.\n";
            let columns: Vec<String> = (proposal.links_to_people.iter())
                .map(|link| format!("{}.{}", link.table, link.columns.join(".")))
                .collect();
            for column in &columns {
                self.text += &format!("    {}: {NO_LINK}\n", flow(&column.as_str().into()));
            }
            self.findings.push(Finding::Detail(format!(
                "give no owner, since they name people: {}",
                columns.join(", ")
            )));
        }
    }
}
