//! Says in a few lines what is proposed, and why the other calls are not.

use std::cmp::Reverse;
use std::collections::BTreeMap;

use rigorrun_judge::text::{counted, listed};

use super::{LeftOut, Proposal, Reason};

/// More calls with one reason are counted, and not listed one by one.
const MAX_NAMED: usize = 3;
const MAX_NAMED_ARGUMENTS: usize = 3;

impl Proposal {
    pub fn summary(&self) -> Vec<String> {
        let mut by_reason = BTreeMap::<&Reason, Vec<&LeftOut>>::new();
        for it in self
            .left_out
            .iter()
            .filter(|it| it.reason != Reason::Writes)
        {
            tracing::debug!("not read: {}, {}", it.call, it.why);
            by_reason.entry(&it.reason).or_default().push(it);
        }
        let unread: usize = by_reason.values().map(Vec::len).sum();
        let all = unread + self.reads.len() + self.optional.len() + self.uncalled.len();
        let mut lines = vec![format!(
            "Proposed {}, of {} that may only read.",
            counted(self.reads.len(), "read"),
            counted(all, "call")
        )];
        if let Some(refused) = by_reason.remove(&Reason::Unauthorized) {
            let at = usize::from(refused.len() < self.reads.len());
            lines.insert(
                at,
                format!(
                    "The API answered 401 Unauthorized to {}, so check the credential: {}.",
                    counted(refused.len(), "call"),
                    names(&refused)
                ),
            );
        }
        if !self.optional.is_empty() {
            let tables = listed(self.optional.iter().map(|it| it.table_name()), MAX_NAMED);
            lines.push(format!(
                "Written as comments, since each takes a request for every parent row, or repeats another's rows: {tables}. Uncomment those that the agent can reach."
            ));
        }
        if !self.uncalled.is_empty() {
            let calls = listed(self.uncalled.iter().map(|it| &it.call), 2 * MAX_NAMED);
            lines.push(format!(
                "Not called, since it is not marked read-only: {calls}. If it only reads, uncomment it."
            ));
        }
        let mut needs =
            Vec::from_iter(by_reason.extract_if(.., |it, _| matches!(it, Reason::Needs(_))));
        needs.sort_by_key(|(_, calls)| Reverse(calls.len()));
        let rest = needs.split_off(needs.len().min(MAX_NAMED_ARGUMENTS));
        let rest = Vec::from_iter(rest.into_iter().flat_map(|it| it.1));
        for (reason, calls) in needs.into_iter().chain(by_reason) {
            lines.extend(not_read(
                &words(reason),
                &calls,
                matches!(reason, Reason::Needs(_)),
            ));
        }
        lines.extend(not_read(
            "each needs another argument",
            &rest,
            rest.len() > 1,
        ));
        lines.extend((unread > MAX_NAMED).then(|| "Add -v to see each call's reason.".into()));
        lines
    }
}

fn not_read(why: &str, calls: &[&LeftOut], is_counted: bool) -> Vec<String> {
    match is_counted || calls.len() > MAX_NAMED {
        true => vec![format!(
            "Not read: {} ({}), since {why}.",
            counted(calls.len(), "call"),
            names(calls)
        )],
        false => (calls
            .iter()
            .map(|it| format!("Not read: {}, {}.", it.call, it.why)))
        .collect(),
    }
}

fn names(calls: &[&LeftOut]) -> String {
    listed(calls.iter().map(|it| &it.call), MAX_NAMED)
}

fn words(reason: &Reason) -> String {
    match reason {
        Reason::Needs(name) => {
            return format!("`{name}` is needed; give it with --arg {name}=VALUE");
        }
        Reason::Unauthorized => "the API answered 401 Unauthorized",
        Reason::Forbidden => "the API answered 403 Forbidden",
        Reason::Failed => "each failed, or gave no rows with a key",
        Reason::Credential => "each may hand out or create a credential",
        Reason::Action => "each has a name that suggests an action",
        Reason::Unmarked => "none is marked read-only",
        Reason::NoParent => "there is no parent row to try them on",
        Reason::Repeated => "other reads have their rows",
        Reason::OneRow => "each is about a single row",
        Reason::Writes => "each may write",
    }
    .into()
}
