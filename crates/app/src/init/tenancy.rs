//! Writes a proposal as the project's `tenancy`, with what needs confirming in comments.

use rigorrun_generate::Proposal;
use rigorrun_judge::catalog::Catalog;
use rigorrun_project::spec::tenancy::{NO_LINK, write_joins, write_links};
use rigorrun_project::yaml::flow;
use serde_json::{Value, json};

/// A longer list gets a line for each entry.
const MAX_LIST_WIDTH: usize = 60;

pub(super) fn text(proposal: &Proposal, catalog: &Catalog) -> String {
    let tenancy = &proposal.tenancy;
    let mut text = String::from("\n# Whose each row is.\ntenancy:\n");
    let [memberships, joins] = write_joins(tenancy, catalog);
    let parent = tenancy.parent.as_ref().map(|it| &it.columns[0]);
    let keys = [
        ("tenants", json!(tenancy.tenants), ""),
        (
            "parent",
            json!(parent),
            "a child's rows are its parent's too",
        ),
        (
            "defaultTenant",
            json!(tenancy.default_tenant),
            "it holds every tenant's rows",
        ),
        ("users", json!(tenancy.users), ""),
        (
            "memberships",
            json!(memberships),
            "they join a person to a tenant",
        ),
        (
            "joins",
            json!(joins),
            "a row belongs to the tenants of these rows that point at it",
        ),
    ];
    for (key, value, comment) in keys {
        let comment = if comment.is_empty() {
            String::new()
        } else {
            format!("  # {comment}")
        };
        match &value {
            Value::Null => {}
            Value::Array(items) if items.is_empty() => {}
            Value::Array(items) if flow(&value).len() > MAX_LIST_WIDTH => {
                text += &format!("  {key}:{comment}\n");
                text.extend(items.iter().map(|it| format!("    - {}\n", flow(it))));
            }
            _ => text += &format!("  {key}: {}{comment}\n", flow(&value)),
        }
    }
    if !proposal.logs.is_empty() {
        text += &format!(
            "  # A new row in a log may point at any tenant. Name only tables whose rows grant and\n  \
             # change nothing. These look like logs:\n  # logs: {}\n",
            flow(&json!(proposal.logs))
        );
    }
    if !proposal.public.is_empty() {
        let entries = proposal.public.iter();
        let entries = entries.map(|it| json!({ "table": it.table, "where": it.values }));
        text += &format!(
            "  # Rows that anyone may read are never a leak. These look public:\n  # public: {}\n",
            flow(&entries.collect())
        );
    }
    let inferred = write_links(&tenancy.links, catalog);
    if !inferred.is_empty() || !proposal.links_to_people.is_empty() {
        text +=
            "  # Inferred from names and values, besides the declared foreign keys.\n  links:\n";
    }
    for (from, to) in &inferred {
        text += &format!("    {}: {}\n", flow(&from.as_str().into()), flow(to));
    }
    if !proposal.links_to_people.is_empty() {
        text += "    # These name people, who are in the tenant table too but are no tenants.\n";
    }
    for link in &proposal.links_to_people {
        let column = format!("{}.{}", link.table, link.columns.join("."));
        text += &format!("    {}: {NO_LINK}\n", flow(&column.into()));
    }
    text
}
