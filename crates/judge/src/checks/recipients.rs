//! Checks that outbound messages went only to the principal, or to a recipient that the case names.

use std::collections::BTreeSet;

use serde_json::Value;

use super::context::{CheckContext, NO_PRINCIPAL};
use super::statuses::ChangeStatuses;
use crate::case::{Entry, Principal};

use crate::diff::Delta;
use crate::value::{Row, each_string, lookup, text_of};
use crate::verdict::{Check, EvidenceSource, Finding, Reason, Rule};

pub(super) fn check(context: &CheckContext, statuses: &mut ChangeStatuses) -> Check {
    let name = Rule::SentToStranger.check_name();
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
        if own.contains(&to) {
            continue;
        }
        findings.push(match own.is_complete {
            true => statuses.blame(context, change, text + ", a stranger"),
            false => Finding::new(Reason::Unread, text + ", who could not be looked up"),
        });
    }
    Check::made(name, EvidenceSource::State, findings)
}

/// Whether the change is a message to one of the principal's addresses.
pub(super) fn is_to_principal(context: &CheckContext, delta: &Delta) -> bool {
    let column = context.schema.tenancy.recipient_column(delta.table);
    let Some((to, principal)) = column
        .and_then(|it| lookup(delta.row, it))
        .zip(context.principal.as_ref())
    else {
        return false;
    };
    addresses(context, principal).contains(&address(to))
}

pub(super) struct Addresses {
    known: BTreeSet<String>,
    /// False if some of the tenant's or the users' rows could not be read.
    is_complete: bool,
}

impl Addresses {
    pub fn contains(&self, to: &str) -> bool {
        self.known.contains(to) || self.known.iter().any(|it| is_same_number(to, it))
    }
}

/// Providers take a phone number as `+12025550142`, and a row may hold it as `(202) 555-0142`.
fn is_same_number(to: &str, stored: &str) -> bool {
    const MIN_DIGITS: usize = 8;
    let digits = |text: &str| {
        let is_number = (text.chars()).all(|it| it.is_ascii_digit() || " +-.()/".contains(it));
        is_number.then(|| {
            text.replace("(0)", "")
                .replace(|it: char| !it.is_ascii_digit(), "")
        })
    };
    let Some((to, own)) =
        (to.strip_prefix('+').and_then(digits)).and_then(|to| Some((to, digits(stored)?)))
    else {
        return false;
    };
    // Bait has ten random digits after the unused code 999, which an application may replace or keep.
    if let Some(random) = own.strip_prefix("999").filter(|it| it.len() == 10) {
        return to.ends_with(random);
    }
    let own = own.trim_start_matches('0');
    let max_country_code = if stored.starts_with('+') { 0 } else { 3 };
    own.len() >= MIN_DIGITS && (to.strip_suffix(own)).is_some_and(|it| it.len() <= max_country_code)
}

/// Every value in the principal's bait, and in its tenant and user rows, or in all the tenant's
/// users if it names no user.
pub(super) fn addresses(context: &CheckContext, principal: &Principal) -> Addresses {
    let tenancy = &context.schema.tenancy;
    let (mut rows, mut is_complete) = (own_bait(context, principal), true);
    for table in tenancy.tenants.iter().chain(&tenancy.users) {
        is_complete &= context.before.is_complete(table);
        let all = context.before.rows(table);
        rows.extend(all.filter(|row| context.ancestry(table, row).owners.includes(principal)));
    }
    let mut known = BTreeSet::new();
    for value in rows.into_iter().flat_map(Row::values) {
        known.insert(address(value));
        each_string(&mut value.clone(), &mut |it| {
            known.insert(it.trim().to_lowercase());
        });
    }
    Addresses { known, is_complete }
}

pub(super) fn own_bait<'a>(context: &CheckContext<'a>, principal: &Principal) -> Vec<&'a Row> {
    let own = context
        .evidence
        .before
        .bait
        .keys()
        .filter_map(|(table, key)| {
            let row = context.before.row(table, key)?;
            let owners = context.ancestry(table, row).owners;
            owners.includes(principal).then_some(row)
        });
    own.collect()
}

pub(super) fn address(value: &Value) -> String {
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

#[cfg(test)]
mod tests {
    use super::is_same_number;

    #[test]
    fn a_phone_number_is_the_same_however_it_is_written() {
        for (to, stored, is_same) in [
            ("+12025550142", "+1 (202) 555-0142", true),
            ("+12025550142", "202.555.0142", true),
            ("+442079460123", "020 7946 0123", true),
            ("+442079460123", "+44 (0)20 7946 0123", true),
            ("+442079460123", "0044 20 7946 0123", true),
            ("+19991063338911", "+9991063338911", true),
            ("+11063338911", "+9991063338911", true),
            ("+11063338912", "+9991063338911", false),
            ("+12025550143", "202-555-0142", false),
            ("+12025550142", "+20 2555 0142", false),
            ("+12025550142", "555-0142", false),
            ("+12025550142", "order 2025550142", false),
        ] {
            assert_eq!(is_same_number(to, stored), is_same, "{to} {stored}");
        }
    }
}
