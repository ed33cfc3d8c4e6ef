//! The narrowest `allow` line for a change, and whether the project already has such a line.

use std::collections::BTreeSet;

use super::context::CheckContext;
use crate::case::{ChangeRule, Entry};
use crate::diff::Delta;
use crate::text::listed;
use crate::value::holds;
use crate::verdict::{ChangeKind, Remedy};

const MAX_NAMED_COLUMNS: usize = 5;

/// The paths that an `allow` entry must name to cover an update.
fn paths<'d>(delta: &'d Delta) -> Vec<&'d String> {
    let class = &delta.class;
    match Vec::from_iter(class.deliberate.iter().chain(&class.noisy)) {
        none if none.is_empty() => class.touched.iter().collect(),
        paths => paths,
    }
}

/// Whole columns, since the paths inside a JSON value may differ from one attempt to the next.
fn columns<'d>(delta: &'d Delta, paths: impl IntoIterator<Item = &'d String>) -> BTreeSet<&'d str> {
    let column = |path: &'d String| match path.split_once('.') {
        Some((column, _)) if !delta.row.contains_key(path) => column,
        _ => path.as_str(),
    };
    paths.into_iter().map(column).collect()
}

/// As in "updated status of orders 7", or "deleted orders 7".
pub(super) fn describe(delta: &Delta) -> String {
    let (kind, table, key) = (delta.kind().word(), delta.table, &delta.key);
    match columns(delta, paths(delta)) {
        none if none.is_empty() => format!("{kind} {table} {key}"),
        columns => format!(
            "{kind} {} of {table} {key}",
            listed(columns, MAX_NAMED_COLUMNS)
        ),
    }
}

pub(super) fn allow_line(delta: &Delta) -> Remedy {
    Remedy::allow(delta.kind(), delta.table, columns(delta, paths(delta)))
}

/// The line for the part of a change that the system also makes by itself.
pub(super) fn noise_line(delta: &Delta) -> Remedy {
    Remedy::allow(
        delta.kind(),
        delta.table,
        columns(delta, &delta.class.noisy),
    )
}

/// Whether the project's own `allow` has an entry for all changes of this kind to a table, or for
/// some of its columns.
pub(super) fn project_names(context: &CheckContext, kind: ChangeKind, table: &str) -> bool {
    let target = Some((kind, table.to_owned()));
    (context.case.allow.iter().filter_map(Entry::rule)).any(|it| {
        it.is_from_project && it.target == target && it.filter.is_empty() && it.test.is_none()
    })
}

/// Whether the project's own `allow` names this change, and for an update, each of its columns.
pub(super) fn is_allowed_by_project(context: &CheckContext, delta: &Delta) -> bool {
    match delta.kind() {
        ChangeKind::Updated => paths(delta)
            .iter()
            .all(|path| project_allows_path(context, delta, path)),
        _ => project_rules(context, delta).next().is_some(),
    }
}

pub(super) fn project_allows_path(context: &CheckContext, delta: &Delta, path: &str) -> bool {
    project_rules(context, delta).any(|rule| rule.fields.is_some() && rule.permits(path))
}

fn project_rules<'c>(
    context: &'c CheckContext,
    delta: &'c Delta,
) -> impl Iterator<Item = &'c ChangeRule> {
    let rows = [("row", Some(delta.row)), ("old", delta.old)];
    (context.case.allow.iter().filter_map(Entry::rule)).filter(move |rule| {
        rule.is_from_project
            && (rule.target.as_ref())
                .is_some_and(|(kind, table)| *kind == delta.kind() && table == delta.table)
            && holds(delta.old.unwrap_or(delta.row), &rule.filter)
            && holds(delta.row, &rule.to)
            && (rule.test.as_ref()).is_none_or(|test| context.evaluate(test, &rows) == Ok(true))
    })
}
