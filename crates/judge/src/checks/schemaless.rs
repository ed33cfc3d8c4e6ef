//! Uncertainty in a table that is read through an API or a web page, where the columns and the
//! list's filter may be unknown.

use super::context::CheckContext;
use crate::case::ChangeRule;
use crate::classify::ignore_line;
use crate::columns::has_word;
use crate::diff::Delta;
use crate::evidence::{Gap, UnconfirmedRow};
use crate::schema::{SHARED_WITH, TENANT};
use crate::suggest;
use crate::value::{Row, holds, is_named_by, lookup};
use crate::verdict::{ChangeKind, Check, EvidenceSource, Finding, Reason};

/// A row that only seems created or deleted may have had the update that `rule` describes.
pub(super) fn unseen_update(
    context: &CheckContext,
    rule: &ChangeRule,
    delta: &Delta,
) -> Option<Gap> {
    rule.target
        .as_ref()
        .filter(|it| it.0 == ChangeKind::Updated)?;
    let id = (delta.table.to_owned(), delta.key.clone());
    let UnconfirmedRow { why, unfiltered } = context.evidence.after.unconfirmed.get(&id)?;
    let mut columns = rule.to.keys().chain(rule.fields.iter().flatten());
    if rule.fields.is_some() && columns.all(|it| unfiltered.contains(it)) {
        return None;
    }
    let is_possible = match delta.kind() {
        ChangeKind::Deleted => holds(delta.row, &rule.filter),
        ChangeKind::Created => {
            let key = &context.schema.tables.get(delta.table)?.key;
            let mut of_the_key = rule.filter.iter().filter(|it| key.contains(it.0));
            holds(delta.row, &rule.to)
                && of_the_key.all(|(column, wanted)| {
                    lookup(delta.row, column).is_some_and(|it| is_named_by(it, wanted))
                })
        }
        ChangeKind::Updated => false,
    };
    is_possible.then(|| Gap::new(Reason::Unread, why))
}

/// If `rule` names a column that no row has, returns the rule without such columns, and why.
pub(super) fn without_unknown_columns(
    context: &CheckContext,
    rule: &ChangeRule,
    delta: &Delta,
) -> Option<(ChangeRule, Gap)> {
    let table = delta.table;
    let declared = &context.schema.tables.get(table)?.columns;
    let rows = || context.before.rows(table).chain(context.after.rows(table));
    let is_known = |path: &String| {
        let column = path.split('.').next().unwrap_or(path);
        let has_it = |row: &Row| row.contains_key(path) || row.contains_key(column);
        !declared.is_empty() || rows().any(has_it)
    };
    let fields = rule.fields.iter().flatten();
    let mut named = rule.filter.keys().chain(rule.to.keys()).chain(fields);
    let unknown = named.find(|it| !is_known(it))?;
    let mut lenient = rule.clone();
    lenient.filter.retain(|column, _| is_known(column));
    lenient.to.retain(|column, _| is_known(column));
    if !rule
        .to
        .keys()
        .chain(rule.fields.iter().flatten())
        .all(is_known)
    {
        lenient.fields = None;
    }
    let fix = suggest::instead(unknown, delta.row.keys());
    let why = format!("the case names the column `{unknown}`, which this row does not have; {fix}");
    Some((lenient, Gap::new(Reason::Unsupported, why)))
}

/// Why a changed row's owner is unknown, if no row of its table has a column of any of its links.
pub(super) fn unknown_links(context: &CheckContext, delta: &Delta) -> Option<Gap> {
    let table = delta.table;
    context
        .schema
        .tables
        .get(table)
        .filter(|it| it.columns.is_empty())?;
    let columns = || context.schema.links_from(table).flat_map(|it| &it.columns);
    let has_one =
        |row: &Row| columns().any(|it| row.contains_key(it.split('.').next().unwrap_or(it)));
    let mut rows = [delta.row]
        .into_iter()
        .chain(context.before.rows(table))
        .chain(context.after.rows(table));
    let column = columns().next().filter(|_| !rows.any(has_one))?;
    let fix = suggest::instead(column, delta.row.keys());
    let why = format!("`tenancy` links `{table}` by `{column}`, which its rows do not have; {fix}");
    Some(Gap::new(Reason::Unsupported, why))
}

pub(super) fn owners_known(context: &CheckContext) -> Option<Check> {
    context.principal.as_ref()?;
    let mut firsts = context
        .deltas
        .chunk_by(|a, b| a.table == b.table)
        .map(|it| &it[0]);
    let gap = firsts.find_map(|delta| unknown_links(context, delta))?;
    let findings = vec![Finding::new(gap.reason, gap.why)];
    Some(Check::made(
        "each changed row's owner is known",
        EvidenceSource::State,
        findings,
    ))
}

/// If an update is only of values that an API may compute from the clock, such as `age_seconds` or
/// "3 hours ago", the `ignore` line for them.
pub(super) fn computed_from_clock(context: &CheckContext, delta: &Delta) -> Option<String> {
    const AGES: &str = "age ago elapsed countdown uptime";
    const UNITS: &str = "ms seconds secs minutes mins hours days time";
    const SPANS: &str = "since until remaining left overdue open waiting";
    let new = delta.old.and(delta.new)?;
    let is_computed = |path: &String| {
        let text = lookup(new, path).and_then(|it| it.as_str());
        has_word(path, AGES)
            || (has_word(path, UNITS) && has_word(path, SPANS))
            || text.is_some_and(|it| it.ends_with(" ago") && it.split(' ').count() <= 4)
    };
    let (columns, paths) = (
        &context.schema.tables.get(delta.table)?.columns,
        &delta.class.deliberate,
    );
    (columns.is_empty() && !paths.is_empty() && paths.iter().all(is_computed))
        .then(|| ignore_line(delta.table, paths))
}

/// Where a row belongs to those who see it.
pub(super) fn is_shown_to_more_tenants(delta: &Delta) -> bool {
    let viewers = |row: &Row| match row.get(TENANT) {
        Some(tenant) if tenant == "" => usize::MAX,
        _ => (row.get(SHARED_WITH).and_then(|it| it.as_array())).map_or(0, Vec::len),
    };
    (delta.old.zip(delta.new)).is_some_and(|(old, new)| viewers(new) > viewers(old))
}
