//! Separates out a demonstration's changes to credentials, whose rows no case may copy.

use std::collections::BTreeSet;

use rigorrun_judge::case::{self, Entry};
use rigorrun_judge::schema::values_at;
use rigorrun_judge::sensitive::is_credential;
use rigorrun_judge::value::changed_paths;
use rigorrun_judge::verdict::ChangeKind;
use serde_json::Value;

use super::related::shared_words;
use super::{Demonstration, ObservedChange};
use crate::access::{self, Forbidden};
use crate::job::history::History;
use crate::job::rules::SignIn;
use crate::job::value::{is_present, same_value};
use crate::names::Name;

/// Phrases in the names of columns that record signing in, or calls to an API.
const SIGNING_IN: &str = "login sign_in signin last_used last_seen last_active last_activity last_access \
    last_accessed last_request last_ip user_agent api_call api_request request_count";
/// In a credential's own row, these record its use too.
const USAGE: &str = "last used use usage seen accessed request call hit count counter ip updated \
    modified remaining";

/// Takes out what the job did to existing credentials or permissions, such as ending a user's
/// sessions, if the rest can be tested without it. Returns their tables.
pub(super) fn take_untestable_changes(
    demo: &mut Demonstration,
    history: &History,
) -> BTreeSet<String> {
    let is_untestable = |it: &ObservedChange| {
        it.old.is_some()
            && history.forbidden(&it.table).is_some()
            && history.insertable.contains(&it.table)
    };
    if demo
        .changes
        .iter()
        .all(|it| is_untestable(it) || history.seems_a_log(&it.table))
    {
        return BTreeSet::new();
    }
    let taken = demo.changes.extract_if(.., |it| is_untestable(it));
    taken.map(|it| it.table).collect()
}

/// Takes out the side effects of being signed in, such as a token's last use or a new session,
/// unless nothing else changed. Cases allow them, since the agent signs in too.
pub(super) fn take_sign_in_changes(demo: &mut Demonstration, history: &History) -> Vec<SignIn> {
    let found = Vec::from_iter(demo.changes.iter().map(|it| sign_in(it, demo, history)));
    if found.iter().all(Option::is_some) {
        return Vec::new();
    }
    let touched = Vec::from_iter(demo.touches.iter().map(|it| sign_in(it, demo, history)));
    let mut is_job = found.iter().map(Option::is_none);
    demo.changes.retain(|_| is_job.next() == Some(true));
    let mut sign_ins = Vec::new();
    for sign_in in found.into_iter().chain(touched).flatten() {
        if !sign_ins.contains(&sign_in) {
            sign_ins.push(sign_in);
        }
    }
    sign_ins
}

fn sign_in(change: &ObservedChange, demo: &Demonstration, history: &History) -> Option<SignIn> {
    let (table, row) = (&change.table, change.old.as_ref().or(change.new.as_ref())?);
    let is_quoted = |(column, value): (&String, &Value)| {
        let is_key = history.catalog[table].key.contains(column);
        (demo.inputs.iter()).any(|(name, it)| {
            same_value(it, value)
                && (value.is_string() || (is_key && shared_words(name, table) > 0))
        })
    };
    let of_credentials = history.forbidden(table) == Some(Forbidden::Credentials);
    let is_session = of_credentials && Name::of_table(table).last().ends_with("session");
    let (kind, fields) = match (&change.old, &change.new) {
        (None, _) if is_session => (ChangeKind::Created, Vec::new()),
        (Some(old), Some(new)) => {
            let holds_one = old
                .iter()
                .any(|(column, it)| is_credential(column) && is_present(it));
            let signs_in = of_credentials
                || (holds_one
                    && !access::holds_records(table)
                    && !is_linked_to(change, demo, history));
            let is_usage = |path: &String| {
                let name = Name::of(path).singular();
                name.has_phrase(SIGNING_IN) || (of_credentials && name.has(USAGE))
            };
            let is_sign_in = signs_in && (is_session || change.deliberate.iter().all(is_usage));
            (is_sign_in && !row.iter().any(is_quoted))
                .then(|| (ChangeKind::Updated, changed_paths(old, new)))?
        }
        _ => return None,
    };
    Some(SignIn {
        table: table.clone(),
        kind,
        fields,
    })
}

/// A counter in a row that the job's own rows belong to may be part of the job.
fn is_linked_to(parent: &ObservedChange, demo: &Demonstration, history: &History) -> bool {
    demo.changes.iter().any(|child| {
        let links = history.links(&child.table).into_iter();
        links
            .filter(|link| link.target == parent.table)
            .any(|link| {
                let key = parent
                    .old
                    .as_ref()
                    .and_then(|it| values_at(it, &link.target_columns));
                key.is_some() && child.old.as_ref().and_then(|row| link.values(row)) == key
            })
    })
}

impl SignIn {
    /// As an `allow` entry.
    pub fn entry(&self) -> Entry {
        let fields = (self.kind == ChangeKind::Updated).then(|| self.fields.clone());
        case::ChangeRule {
            fields,
            ..case::ChangeRule::new(self.kind, &self.table)
        }
        .into()
    }
}
