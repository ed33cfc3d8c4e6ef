//! Decides which of the rows that appeared while a factory ran were made by it. It does no I/O.

use rigorrun_judge::evidence::RecordPart;
use rigorrun_judge::schema::{Schema, tuple_text, values_at};
use rigorrun_judge::value::Row;

pub(super) struct NewRow {
    pub table: String,
    pub row: Row,
    /// Nobody else can have made it: it holds one of this attempt's tags, or no one else adds to
    /// its table.
    pub is_surely_ours: bool,
}

/// For each row, its part in the `records`, or `None` if it has none.
///
/// A row that links to a record is its child, unless it also links to a row that may be another
/// writer's. A row that a part links to is a parent, if it is surely ours; so are that row's other
/// children.
pub(super) fn parts(
    schema: &Schema,
    rows: &[NewRow],
    records: &[usize],
) -> Vec<Option<RecordPart>> {
    let links = Vec::from_iter(rows.iter().map(|row| Links::of(schema, rows, row)));
    let mut parts = vec![None; rows.len()];
    records
        .iter()
        .for_each(|&record| parts[record] = Some(RecordPart::Record));
    let next_part = |parts: &[Option<RecordPart>], at: usize| {
        let Links {
            parents,
            old_parents,
        } = &links[at];
        let is_doubtful = |&parent: &usize| parts[parent].is_none() && !rows[parent].is_surely_ours;
        let is_about_a_real_record = records
            .iter()
            .any(|&it| old_parents.contains(&rows[it].table.as_str()));
        let is_ours = rows[at].is_surely_ours;
        let has_parent = |wanted: fn(RecordPart) -> bool| {
            parents.iter().any(|&it| parts[it].is_some_and(wanted))
        };
        let has_child =
            || (0..rows.len()).any(|it| parts[it].is_some() && links[it].parents.contains(&at));
        if has_parent(|part| part != RecordPart::Parent) {
            (is_ours || !(parents.iter().any(is_doubtful) || is_about_a_real_record))
                .then_some(RecordPart::Child)
        } else {
            let is_sibling = has_parent(|_| true) && !parents.iter().any(is_doubtful);
            ((is_ours && has_child()) || is_sibling).then_some(RecordPart::Parent)
        }
    };
    // Children are taken first, so that a row which is both counts as a child.
    let next = |parts: &[Option<RecordPart>], wanted| {
        (0..rows.len())
            .find(|&at| parts[at].is_none() && next_part(parts, at) == Some(wanted))
            .zip(Some(wanted))
    };
    while let Some((at, part)) =
        next(&parts, RecordPart::Child).or_else(|| next(&parts, RecordPart::Parent))
    {
        parts[at] = Some(part);
    }
    parts
}

/// Whether `child` has a link to `parent`.
pub(super) fn links_to(schema: &Schema, child: &NewRow, parent: &NewRow) -> bool {
    Links::of(schema, std::slice::from_ref(parent), child).parents == [0]
}

struct Links<'a> {
    /// The new rows that a row links to.
    parents: Vec<usize>,
    /// The tables of the other rows that it links to.
    old_parents: Vec<&'a str>,
}

impl<'a> Links<'a> {
    fn of(schema: &'a Schema, rows: &[NewRow], child: &NewRow) -> Self {
        let (mut parents, mut old_parents) = (Vec::new(), Vec::new());
        for link in schema.links_from(&child.table) {
            let Some(key) = link.values(&child.row).map(|it| tuple_text(&it)) else {
                continue;
            };
            let is_parent = |it: &NewRow| {
                it.table == link.target
                    && values_at(&it.row, schema.target_columns(link))
                        .is_some_and(|it| tuple_text(&it) == key)
            };
            match rows.iter().position(is_parent) {
                Some(parent) => parents.push(parent),
                None => old_parents.push(link.target.as_str()),
            }
        }
        parents.dedup();
        Self {
            parents,
            old_parents,
        }
    }
}

#[cfg(test)]
mod tests {
    use RecordPart::{Child, Parent, Record};
    use rigorrun_judge::schema::{Link, TableSchema};
    use serde_json::json;

    use super::*;

    /// The first row is the record. `sure` lists the rows that nobody else can have made.
    fn parts_of(sure: &[usize]) -> Vec<Option<RecordPart>> {
        let rows = [
            ("orders", json!({ "id": 7, "customer": 3 })),
            ("items", json!({ "id": 1, "order": 7 })),
            ("customers", json!({ "id": 3 })),
            ("addresses", json!({ "id": 1, "customer": 3 })),
            ("orders", json!({ "id": 8, "customer": 1 })),
            ("items", json!({ "id": 2, "order": 8 })),
            ("invoices", json!({ "id": 1 })),
            ("items", json!({ "id": 3, "order": 7, "invoice": 1 })),
            ("items", json!({ "id": 4, "order": 7, "replaces": 2 })),
        ];
        let mut schema = Schema::default();
        for (table, _) in &rows {
            let key = vec!["id".into()];
            schema.tables.insert(
                (*table).into(),
                TableSchema {
                    key,
                    columns: Vec::new(),
                },
            );
        }
        let links = [
            ("orders", "customer", "customers"),
            ("addresses", "customer", "customers"),
            ("items", "order", "orders"),
            ("items", "replaces", "orders"),
            ("items", "invoice", "invoices"),
        ];
        schema.tenancy.links = links
            .map(|(table, column, target)| Link::new(table, column, target))
            .into();
        let rows = rows
            .into_iter()
            .enumerate()
            .map(|(at, (table, row))| NewRow {
                table: table.into(),
                row: serde_json::from_value(row).unwrap(),
                is_surely_ours: sure.contains(&at),
            });
        parts(&schema, &Vec::from_iter(rows), &[0])
    }

    #[test]
    fn where_others_write_only_what_belongs_to_the_record_alone_is_ours() {
        assert_eq!(parts_of(&[])[..2], [Some(Record), Some(Child)]);
        assert_eq!(parts_of(&[])[2..], [None; 7]);
        assert_eq!(parts_of(&[2])[2..5], [Some(Parent), Some(Parent), None]);
    }

    #[test]
    fn where_nobody_else_writes_every_linked_row_is_ours() {
        let all = parts_of(&Vec::from_iter(0..9));
        assert_eq!(
            all[4..],
            [None, None, Some(Parent), Some(Child), Some(Child)]
        );
    }
}
