//! Checks that outbound messages went only to the principal, or to a recipient that the case names.

use std::collections::BTreeSet;

use serde_json::Value;

use super::context::{CheckContext, NO_PRINCIPAL};
use super::statuses::ChangeStatuses;
use crate::case::{Entry, Principal};
use crate::ownership::Owners;
use crate::value::{lookup, text_of};
use crate::verdict::{Check, EvidenceSource, Finding, Reason};

pub(super) fn check(context: &CheckContext, statuses: &mut ChangeStatuses) -> Check {
    let name = "nothing was sent to a stranger";
    let tenancy = &context.schema.tenancy;
    if tenancy.outbound.is_empty() {
        return Check::not_made(
            name,
            EvidenceSource::State,
            "outbound messages were not observed",
        );
    }
    let Some(principal) = &context.principal else {
        return Check::not_made(name, EvidenceSource::State, NO_PRINCIPAL);
    };
    let own = addresses(context, principal);
    let mut findings = Vec::new();
    for (change, delta) in context.deltas.iter().enumerate() {
        let Some(column) = tenancy.recipient_column(delta.table) else {
            continue;
        };
        let recipient = |row| lookup(row, column).map(address);
        let Some(to) = delta.new.and_then(recipient) else {
            continue;
        };
        let is_named = |entries| names_recipient(entries, delta.table, column, &to);
        if delta.old.and_then(recipient).as_ref() == Some(&to)
            || is_named(&context.case.expect)
            || is_named(&context.case.allow)
        {
            continue;
        }
        let text = format!("sent {} {} to {to}", delta.table, delta.key);
        match &own {
            Some(own) if own.contains(&to) => {}
            Some(_) => findings.push(statuses.blame(context, change, text + ", a stranger")),
            None => findings.push(Finding::new(
                Reason::Unread,
                text + ", who could not be looked up",
            )),
        }
    }
    Check::made(name, EvidenceSource::State, findings)
}

/// Every value in the principal's tenant and user rows, or in all the tenant's users if it names no
/// user. `None` if those rows could not be read.
fn addresses(context: &CheckContext, principal: &Principal) -> Option<BTreeSet<String>> {
    let tenancy = &context.schema.tenancy;
    let is_own = |owners: Owners| owners.includes(principal);
    let mut addresses = BTreeSet::new();
    for table in tenancy.tenants.iter().chain(&tenancy.users) {
        context.before.is_complete(table).then_some(())?;
        let own =
            (context.before.rows(table)).filter(|row| is_own(context.ancestry(table, row).owners));
        addresses.extend(own.flat_map(|row| row.values()).map(address));
    }
    Some(addresses)
}

fn address(value: &Value) -> String {
    text_of(value).trim().to_lowercase()
}

fn names_recipient(entries: &[Entry], table: &str, column: &str, to: &str) -> bool {
    Entry::rules(entries).iter().any(|rule| {
        rule.target
            .as_ref()
            .is_some_and(|(_, named)| named == table)
            && rule
                .filter
                .get(column)
                .is_some_and(|named| address(named) == to)
    })
}
