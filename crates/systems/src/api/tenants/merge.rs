//! Combines what each tenant sees of one key into rows with owners. It does no I/O.

use rigorrun_generate::visibility::{SHARED_WITH, TENANT};
use rigorrun_judge::value::{Row, changed_paths, lookup};
use serde_json::Value;

use crate::api::order::have_same_items;
use crate::source::RowChange;

/// Where a shared row looks different to a later tenant: by tenant, the values that differ.
const AS_SEEN_BY: &str = "_as_seen_by";
/// The tenants that no longer see a row which all once saw.
const HIDDEN_FROM: &str = "_hidden_from";

/// One row for each different record that the tenants see under one key. `seen` has each tenant that
/// sees one. A row that `was_common` to all stays nobody's, since no tenant gains by another's loss.
pub(super) fn combine(tenants: &[String], seen: &[(&str, &Row)], was_common: bool) -> Vec<Row> {
    let mut records: Vec<Vec<(&str, &Row)>> = Vec::new();
    for &(tenant, row) in seen {
        match records
            .iter_mut()
            .find(|it| compare(it[0].1, row).different == 0)
        {
            Some(record) => record.push((tenant, row)),
            None => records.push(vec![(tenant, row)]),
        }
    }
    let was_common = was_common && records.len() == 1;
    let with_owners = |record: Vec<(&str, &Row)>| {
        let (first, mut row) = (record[0].0, record[0].1.clone());
        let blind = (tenants.iter()).filter(|it| record.iter().all(|(tenant, _)| tenant != it));
        let blind = Vec::from_iter(blind.cloned());
        let is_common = blind.is_empty() || was_common;
        let views = record[1..].iter().filter_map(|(tenant, other)| {
            let paths = changed_paths(&row, other).into_iter();
            let value = |path: String| (lookup(other, &path).cloned().unwrap_or_default(), path);
            let values = Row::from_iter(paths.map(value).map(|(value, path)| (path, value)));
            (!values.is_empty()).then(|| (tenant.to_string(), Value::from(values)))
        });
        let views = Row::from_iter(views);
        row.insert(TENANT.into(), if is_common { "" } else { first }.into());
        if !is_common && record.len() > 1 {
            row.insert(
                SHARED_WITH.into(),
                record[1..].iter().map(|it| it.0).collect(),
            );
        }
        if is_common && !blind.is_empty() {
            row.insert(HIDDEN_FROM.into(), blind.into());
        }
        if !views.is_empty() {
            row.insert(AS_SEEN_BY.into(), views.into());
        }
        row
    };
    records.into_iter().map(with_owners).collect()
}

/// Counts of the texts and numbers that two rows both have. Flags and empty values are left out, since
/// one row often has other ones for each viewer, such as `permissions.admin`.
#[derive(Default)]
struct Likeness {
    equal: usize,
    different: usize,
}

fn compare(a: &Row, b: &Row) -> Likeness {
    let mut likeness = Likeness::default();
    for (name, value) in a.iter().filter(|(name, _)| *name != TENANT) {
        likeness.add(value, b.get(name).unwrap_or(&Value::Null));
    }
    likeness
}

impl Likeness {
    fn add(&mut self, a: &Value, b: &Value) {
        let is_telling =
            |it: &Value| it.is_number() || it.as_str().is_some_and(|it| !it.is_empty());
        match (a, b) {
            (Value::Object(a), Value::Object(b)) => {
                let both = a.iter().filter_map(|(name, it)| Some((it, b.get(name)?)));
                both.for_each(|(a, b)| self.add(a, b));
            }
            (Value::Array(items), Value::Array(others)) if have_same_items(items, others) => {
                items.iter().for_each(|it| self.add(it, it));
            }
            (Value::Array(a), Value::Array(b)) => a.iter().zip(b).for_each(|(a, b)| self.add(a, b)),
            _ if !is_telling(a) || !is_telling(b) => {}
            _ if a == b => self.equal += 1,
            _ => self.different += 1,
        }
    }
}

/// The changes between the rows that one key had and has. `None` if they may be changes to one row
/// that looks different to each tenant. In a table that `is_numbered_per_tenant`, the tenant is a part
/// of the key.
pub(super) fn changes(
    table: &str,
    old: &[Row],
    new: &[Row],
    is_numbered_per_tenant: bool,
) -> Option<Vec<RowChange>> {
    let is_same = |a: &Row, b: &Row| !is_numbered_per_tenant || a[TENANT] == b[TENANT];
    let change = |old: Option<&Row>, new: Option<&Row>| RowChange {
        table: table.into(),
        old: old.cloned(),
        new: new.cloned(),
    };
    let mut changes = Vec::new();
    for was in old {
        match new.iter().find(|it| is_same(was, it)) {
            Some(is) if changed_paths(was, is).is_empty() => {}
            is => changes.push(change(Some(was), is)),
        }
    }
    let created = new
        .iter()
        .filter(|is| !old.iter().any(|it| is_same(it, is)));
    changes.extend(created.map(|it| change(None, Some(it))));
    let is_doubtful = |(at, a): (usize, &RowChange)| changes[..at].iter().any(|b| may_be_one(a, b));
    (!changes.iter().enumerate().any(is_doubtful)).then_some(changes)
}

fn may_be_one(a: &RowChange, b: &RowChange) -> bool {
    let rows = a.last_version().zip(b.last_version());
    let are_alike = rows.is_some_and(|(a, b)| {
        let Likeness { equal, different } = compare(a, b);
        let is_split = [a, b]
            .iter()
            .any(|it| it[TENANT] == "" || it.contains_key(SHARED_WITH));
        equal > different || is_split
    });
    match (&a.old, &a.new, &b.old, &b.new) {
        (Some(old), Some(new), Some(other_old), Some(other_new)) => {
            let of_other = changed_paths(other_old, other_new);
            let is_common =
                |it: &String| of_other.contains(it) && lookup(new, it) == lookup(other_new, it);
            are_alike && changed_paths(old, new).iter().any(is_common)
        }
        _ => are_alike,
    }
}

#[cfg(test)]
mod tests {
    use serde_json::json;

    use super::*;

    /// `seen` has what the tenants `a`, `b` and so on see, or null.
    fn combined(seen: &Value, was_common: bool) -> Vec<Row> {
        let seen = seen.as_array().unwrap();
        let tenants = ["a", "b", "c"].map(String::from);
        let rows =
            (tenants.iter().zip(seen)).filter_map(|(who, it)| Some((&**who, it.as_object()?)));
        combine(&tenants[..seen.len()], &Vec::from_iter(rows), was_common)
    }

    #[test]
    fn a_row_belongs_to_those_who_see_it() {
        let row = json!({ "id": 1 });
        for (seen, expected) in [
            (json!([null, row]), json!([{ "id": 1, "_tenant": "b" }])),
            (json!([row, row]), json!([{ "id": 1, "_tenant": "" }])),
            (
                json!([row, null, row]),
                json!([{ "id": 1, "_tenant": "a", "_shared_with": ["c"] }]),
            ),
            (
                json!([{ "can": { "edit": true } }, { "can": { "edit": false } }]),
                json!([{ "can": { "edit": true }, "_tenant": "", "_as_seen_by": { "b": { "can.edit": false } } }]),
            ),
            (
                json!([{ "is": { "total": 5 } }, { "is": { "total": 7 } }]),
                json!([{ "is": { "total": 5 }, "_tenant": "a" }, { "is": { "total": 7 }, "_tenant": "b" }]),
            ),
        ] {
            assert_eq!(json!(combined(&seen, false)), expected);
        }
        assert_eq!(
            json!(combined(&json!([null, row]), true)),
            json!([{ "id": 1, "_tenant": "", "_hidden_from": ["a"] }])
        );
    }

    #[test]
    fn a_change_to_both_tenants_rows_counts_only_if_they_are_clearly_two() {
        let row = |title, by, state| json!({ "id": 1, "title": title, "by": by, "state": state });
        let both = |state| json!([row("Ink", "ana", state), row("Pen", "bo", state)]);
        let viewed = |state| json!([row("Ink", "me", state), row("Ink", "ana", state)]);
        let (open, shut) = (both("open"), both("shut"));
        for (old, new, count) in [
            (&open, &shut, Some(2)),
            (&open, &json!([open[0], shut[1]]), Some(1)),
            (&viewed("open"), &viewed("shut"), None),
            (&json!([null, null]), &viewed("open"), None),
            // Two equal rows part, as when one tenant edits a label that each started with.
            (&json!([open[0], open[0]]), &json!([open[1], open[0]]), None),
        ] {
            let found = changes("t", &combined(old, false), &combined(new, false), true);
            assert_eq!(found.map(|it| it.len()), count, "{old} to {new}");
        }
    }
}
