//! Rows that name another row by its type and key, where the project has no link for that type.
//! Such a row looks like nobody's, though it may be on another tenant's record.

use super::context::CheckContext;
use super::logs;
use super::statuses::ChangeStatuses;
use crate::diff::Delta;
use crate::suggest::yaml_name;
use crate::value::{Row, text_of};
use crate::verdict::{ChangeStatus, Finding, Reason};
use crate::words;

pub(super) fn findings(context: &CheckContext, statuses: &mut ChangeStatuses) -> Vec<Finding> {
    let mut findings = Vec::new();
    for (change, (delta, owners)) in context.deltas.iter().zip(&context.owners).enumerate() {
        let is_exempt = delta.is_incidental() || logs::entry(context, delta).is_some();
        if is_exempt || !owners.now().tenants.is_empty() {
            continue;
        }
        let mut versions = delta.new.into_iter().chain(delta.old);
        if let Some(text) = versions.find_map(|row| missing_link(context, delta, row)) {
            findings.push(Finding::new(Reason::Unattributed, text));
            statuses.mark(change, ChangeStatus::Undetermined);
        }
    }
    findings
}

fn missing_link(context: &CheckContext, delta: &Delta, row: &Row) -> Option<String> {
    let (schema, table) = (context.schema, delta.table);
    let possible = &schema.tenancy.possible_links;
    let mut columns = possible.columns.iter().filter(|it| it.table == table);
    columns.find_map(|typed| {
        let key = row.get(&typed.column).filter(|it| !it.is_null())?;
        let class = row.get(&typed.type_column)?.as_str()?;
        let mut links = schema.links_from(table);
        if links.any(|it| it.columns.contains(&typed.column) && it.values(row).is_some()) {
            return None;
        }
        // `Shop::Parcel` may be a row of `shop_parcels` or of `parcels`.
        let words = words::split(class);
        let target = (0..words.len()).find_map(|at| possible.targets.get(&words[at..].concat()))?;
        Some(format!(
            "{} {table} {}, which seems to be on {target} {}, but no link says so; add `{}: {{ \
             type: {}, targets: {{ {}: {} }} }}` to the project's `tenancy.links`",
            delta.kind().word(),
            delta.key,
            text_of(key),
            yaml_name(&format!("{table}.{}", typed.column)),
            yaml_name(&typed.type_column),
            yaml_name(class),
            yaml_name(target),
        ))
    })
}
