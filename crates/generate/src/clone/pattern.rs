//! Chooses the real record that a clone copies.

use std::cmp::Reverse;
use std::collections::HashMap;

use rigorrun_judge::schema::{Link, tuple_text, values_at};
use rigorrun_judge::value::{Row, holds, is_named_by, lookup};
use serde_json::Value;

use super::amounts::is_amount;
use super::owners::OwnerRows;
use super::record::{MAX_CHILDREN, child_links};
use super::tables::Kind;
use super::{Context, Stop};
use crate::access::Privilege;
use crate::names::{ENUMS, Name};
use crate::{samples, values};

const MAX_CANDIDATES: usize = 24;

/// A row of the owner, or of `like`, that fits the filter, or else anybody's. If no row fits, one
/// that comes closest is taken, and the clone is given the filter's values. An amount says least
/// about a row's state.
pub(super) fn choose<'a>(context: &Context<'a>) -> Result<Option<&'a Row>, Stop> {
    let owner = match context.request.like {
        Some(like) => context.find_owner(like)?,
        None => [context.tenant, context.user],
    };
    let (table, no_filter) = (context.request.table, Row::new());
    let mut state = context.request.filter.clone();
    state.retain(|column, _| !is_amount(&Name::of(column)));
    let agreement = |row: &Row| {
        let agrees = |(column, value): &(&String, &Value)| {
            is_named_by(lookup(row, column).unwrap_or(&Value::Null), value)
        };
        state.iter().filter(agrees).count()
    };
    for filter in [context.request.filter, &state, &no_filter] {
        let mut rows = of_owner(context, owner, filter);
        if rows.is_empty() && !context.reader.is_waiting() {
            rows.extend(context.reader.having(table, &whole_columns(filter)));
            rows.retain(|row| holds(row, filter));
        }
        if !rows.is_empty() || context.reader.is_waiting() {
            let closest = rows.iter().map(|row| agreement(row)).max();
            rows.retain(|row| Some(agreement(row)) == closest);
            return Ok(most_typical(context, rows));
        }
    }
    Ok(None)
}

pub(super) fn choose_of_owner<'a>(context: &Context<'a>) -> Option<&'a Row> {
    let owner = [context.tenant, context.user];
    most_typical(context, of_owner(context, owner, context.request.filter))
}

fn of_owner<'a>(context: &Context<'a>, owner: OwnerRows<'a>, filter: &Row) -> Vec<&'a Row> {
    let mut rows = context.rows_of(owner, context.request.table, &whole_columns(filter));
    rows.retain(|row| holds(row, filter));
    rows
}

/// The part of a filter that a query can test: no paths into JSON, and no nulls.
fn whole_columns(filter: &Row) -> Row {
    let whole = filter
        .iter()
        .filter(|(column, value)| !column.contains('.') && !value.is_null());
    whole
        .map(|(column, value)| (column.clone(), value.clone()))
        .collect()
}

/// The row that is most like the others, in its filled columns, its status and its children.
fn most_typical<'a>(context: &Context<'a>, mut rows: Vec<&'a Row>) -> Option<&'a Row> {
    let table = context.request.table;
    let oddities = values::Oddities::new(rows.first()?);
    let is_person = context.tables.kind(table) == Kind::Person;
    let drawbacks = |row: &Row| {
        let privileges = row
            .iter()
            .filter(|_| is_person)
            .map(|(column, value)| Privilege::of_cell(table, column, value));
        (
            context.is_public(table, row),
            privileges.max(),
            oddities.count(row),
        )
    };
    let each = Vec::from_iter(rows.iter().map(|row| drawbacks(row)));
    let (fewest, mut each) = (each.iter().min(), each.iter());
    rows.retain(|_| each.next() == fewest);
    rows.truncate(MAX_CANDIDATES);

    let mut scores = vec![0_i64; rows.len()];
    let mut prefer_common = |has: Vec<bool>, weight: i64| {
        let is_common = 2 * has.iter().filter(|it| **it).count() >= has.len();
        for (score, has) in scores.iter_mut().zip(has) {
            *score += weight * i64::from(has == is_common);
        }
    };
    for column in rows[0].keys() {
        let is_filled =
            |row: &&Row| samples::cell(row, column).is_some_and(|it| *it != "" && *it != 0);
        prefer_common(rows.iter().map(is_filled).collect(), 1);
        if Name::of(column).ends_in(ENUMS) {
            let values = Vec::from_iter(rows.iter().map(|row| row.get(column)));
            let counts = Vec::from_iter(
                values
                    .iter()
                    .map(|value| values.iter().filter(|it| *it == value).count()),
            );
            let most = counts.iter().max();
            prefer_common(counts.iter().map(|it| Some(it) == most).collect(), 3);
        }
    }
    let mut is_too_large = vec![false; rows.len()];
    let mut has_unwanted = is_too_large.clone();
    for link in child_links(context, table, true) {
        let children = context
            .reader
            .children(link, &rows, MAX_CANDIDATES * MAX_CHILDREN);
        let mut by_parent = HashMap::<String, usize>::new();
        for key in children.iter().filter_map(|child| link.values(child)) {
            *by_parent.entry(tuple_text(&key)).or_default() += 1;
        }
        let count = |row: &Row| {
            by_parent
                .get(&tuple_text(&values_at(row, &link.target_columns)?))
                .copied()
        };
        let counts = Vec::from_iter(rows.iter().map(|row| count(row).unwrap_or(0)));
        if context.request.without.contains(&link.table) {
            // Its counters and totals would still speak of the children that are left out.
            let pairs = has_unwanted.iter_mut().zip(counts);
            pairs.for_each(|(it, count)| *it |= count > 0);
            continue;
        }
        prefer_common(counts.iter().map(|&it| it > 0).collect(), 2);
        is_too_large
            .iter_mut()
            .zip(counts)
            .for_each(|(it, count)| *it |= count > MAX_CHILDREN);
    }
    // Tickets quote contacts, so a record that has them serves more cases.
    let contact_columns =
        Vec::from_iter(rows[0].keys().filter(|it| Name::of(it).has("email phone")));
    let contacts = |row: &Row| {
        let texts = contact_columns
            .iter()
            .filter_map(|&column| row.get(column)?.as_str());
        texts.filter(|it| !it.is_empty()).count()
    };
    let mut order = Vec::from_iter(0..rows.len());
    order.sort_by_cached_key(|&at| {
        (
            is_too_large[at],
            has_unwanted[at],
            Reverse(scores[at] + 2 * contacts(rows[at]) as i64),
        )
    });
    // The last variant tries another record.
    let rank = usize::from(context.request.variant + 1 == super::VARIANTS);
    Some(rows[order[rank.min(order.len() - 1)]])
}

impl Context<'_> {
    /// Whether the project lets anyone read the row, or one of its parents.
    pub(super) fn is_public(&self, table: &str, row: &Row) -> bool {
        let tenancy = &self.tables.tenancy;
        let may_be_public = |link: &&Link| {
            tenancy.public.iter().any(|it| it.table == link.target)
                && self.tables.is_readable(&link.target)
        };
        let mut links = self
            .tables
            .graph
            .links_of(table)
            .iter()
            .filter(may_be_public);
        tenancy.is_public(table, row)
            || links.any(|link| {
                self.reader
                    .parent(link, row)
                    .is_some_and(|it| tenancy.is_public(&link.target, it))
            })
    }
}
