//! The occurrences of a job in history: for each, the row that corresponds to each related row.

use std::collections::{BTreeMap, HashMap, HashSet, VecDeque};

use rigorrun_judge::schema::tuple_text;
use rigorrun_judge::value::{Row, lookup};
use rigorrun_judge::verdict::ChangeKind;
use serde_json::Value;

use super::related::{RelatedRows, shared_words};
use crate::job::history::{ColumnClass, TYPE_COLUMNS};
use crate::job::rules::{Job, Presence};
use crate::job::times;
use crate::job::value::{is_filled, is_present, same_value, tuple};
use crate::names::Name;

pub(super) struct Occurrences<'a> {
    pub count: usize,
    /// For each related row that links lead to from the main row, its counterparts.
    pub matched: Vec<Option<MatchedRows<'a>>>,
}

pub(super) struct MatchedRows<'a> {
    pub rows: Vec<Option<&'a Row>>,
    /// The member from which it was reached.
    pub via: usize,
    pub distance: usize,
    /// If it was reached from a parent, its columns that link to that parent.
    pub via_columns: Vec<String>,
    /// The columns by whose values these rows were chosen.
    chosen_by: Vec<String>,
    /// The share of such rows that `rows` cannot hold, since their parent has another.
    pub surplus: f64,
}

impl<'a> Occurrences<'a> {
    pub fn of(related: &RelatedRows<'a>, job: &Job) -> Self {
        let (rows, chosen_by) = main_rows(related, job);
        let rows = Vec::from_iter(rows.into_iter().map(Some));
        let mut occurrences = Self {
            count: rows.len(),
            matched: related.members.iter().map(|_| None).collect(),
        };
        occurrences.matched[related.main_row] = Some(MatchedRows {
            rows,
            via: related.main_row,
            distance: 0,
            via_columns: Vec::new(),
            chosen_by,
            surplus: 0.0,
        });
        let mut open = VecDeque::from([related.main_row]);
        loop {
            while let Some(at) = open.pop_front() {
                open.extend(occurrences.bind_parents(related, at));
            }
            match (0..related.members.len())
                .find(|&at| occurrences.bind_child(related, job, at).is_some())
            {
                Some(child) => open.push_back(child),
                None => return occurrences,
            }
        }
    }

    /// The value of a member's column in each occurrence.
    pub fn values(&self, member: usize, column: &str) -> Vec<Option<&'a Value>> {
        let Some(matched) = &self.matched[member] else {
            return vec![None; self.count];
        };
        let value =
            |row: &Option<&'a Row>| lookup((*row)?, column).filter(|it| is_filled(column, it));
        matched.rows.iter().map(value).collect()
    }

    /// The different rows that stood for a member, unless they were chosen by this very column and
    /// so are no evidence about it.
    pub fn independent_rows(&self, member: usize, column: &str) -> Vec<&'a Row> {
        let matched = self.matched[member].iter();
        let matched = matched.filter(|it| !it.chosen_by.iter().any(|it| it == column));
        let mut seen = HashSet::new();
        let rows = matched.flat_map(|it| &it.rows).flatten().copied();
        rows.filter(|row| seen.insert(std::ptr::from_ref(*row)))
            .collect()
    }

    fn bind_parents(&mut self, related: &RelatedRows<'a>, child: usize) -> Vec<usize> {
        let mut parents = BTreeMap::<usize, (Vec<String>, Vec<String>)>::new();
        for (column, (parent, key)) in related.members[child].final_links() {
            let (columns, keys) = parents.entry(*parent).or_default();
            if !keys.contains(key) {
                columns.push(column.clone());
                keys.push(key.clone());
            }
        }
        parents.retain(|parent, _| self.matched[*parent].is_none());
        for (&parent, (columns, keys)) in &parents {
            let index = index(
                related.history.rows(related.members[parent].table).iter(),
                keys,
            );
            let Some(from) = &self.matched[child] else {
                continue;
            };
            let find = |row: &Option<&Row>| index.get(&tuple((*row)?, columns)?).copied();
            self.matched[parent] = Some(MatchedRows {
                rows: from.rows.iter().map(find).collect(),
                via: child,
                distance: from.distance + 1,
                via_columns: Vec::new(),
                chosen_by: Vec::new(),
                surplus: 0.0,
            });
        }
        parents.into_keys().collect()
    }

    fn bind_child(&mut self, related: &RelatedRows<'a>, job: &Job, at: usize) -> Option<()> {
        let member = &related.members[at];
        if self.matched[at].is_some() || (member.change.is_none() && !member.is_child) {
            return None;
        }
        let mut parents: Vec<_> = (member.links.iter())
            .filter_map(|(column, (parent, key))| {
                Some((
                    column.clone(),
                    *parent,
                    key,
                    self.matched[*parent].as_ref()?,
                ))
            })
            .collect();
        parents.sort_by_key(|(_, parent, _, matched)| {
            (related.members[*parent].change.is_none(), matched.distance)
        });
        let is_created = member.is == Presence::Created;
        if is_created {
            parents.truncate(1);
        }
        let &(_, via, _, first) = parents.first()?;
        let via_columns: Vec<String> = parents.iter().map(|(column, ..)| column.clone()).collect();
        let type_values = type_values(related, job, at);
        let rows = related.history.rows(member.table).iter();
        let rows = Vec::from_iter(rows.filter(|row| !is_created || has_all(row, &type_values)));
        let index = index(rows.iter().copied(), &via_columns);
        let linked = rows.iter().filter_map(|it| tuple(it, &via_columns)).count();
        let surplus = (linked - index.len()) as f64 / linked.max(1) as f64;
        let chosen_by = columns_of(&type_values);
        let find = |occurrence: usize| {
            let values = parents
                .iter()
                .map(|(_, _, key, matched)| matched.rows[occurrence]?.get(*key).cloned());
            let values: Vec<Value> = values.collect::<Option<_>>()?;
            index.get(&tuple_text(&values)).copied()
        };
        let (rows, distance) = ((0..self.count).map(find).collect(), first.distance + 1);
        self.matched[at] = Some(MatchedRows {
            rows,
            via,
            distance,
            via_columns,
            chosen_by,
            surplus,
        });
        Some(())
    }
}

fn index<'a>(rows: impl Iterator<Item = &'a Row>, columns: &[String]) -> HashMap<String, &'a Row> {
    rows.filter_map(|row| Some((tuple(row, columns)?, row)))
        .collect()
}

fn columns_of(values: &[(&String, &Value)]) -> Vec<String> {
    values.iter().map(|(column, _)| (*column).clone()).collect()
}

fn has_all(row: &Row, wanted: &[(&String, &Value)]) -> bool {
    (wanted.iter())
        .all(|(column, value)| lookup(row, column).is_some_and(|it| same_value(it, value)))
}

/// The values, such as `type = refund`, that distinguish the job's rows from others in their table.
fn type_values<'a>(
    related: &RelatedRows,
    job: &'a Job,
    member: usize,
) -> Vec<(&'a String, &'a Value)> {
    let is_type = |(column, value): &(&String, &Value)| {
        let name = Name::of(column);
        let is_asked = job
            .inputs
            .iter()
            .any(|it| shared_words(&it.name, column) > 0);
        (value.is_string() || (value.is_i64() && name.ends_in("type kind")))
            && !times::is_relative(value)
            && !is_asked
            && (name.ends_in(TYPE_COLUMNS)
                || (related.members[member].is == Presence::Created && name.has("to new")))
    };
    job.rows[member].values.iter().filter(is_type).collect()
}

/// The rows of the main table that look as the job leaves one. A job that deletes its main row
/// leaves none. Also returns the columns that tell them from other rows.
fn main_rows<'a>(related: &RelatedRows<'a>, job: &Job) -> (Vec<&'a Row>, Vec<String>) {
    let (main_row, history) = (&related.members[related.main_row], related.history);
    let rows = history.rows(main_row.table).iter();
    let (Some(change), Some(kind)) = (main_row.change, main_row.kind()) else {
        return Default::default();
    };
    let Some(new) = &change.new else {
        return Default::default();
    };
    if kind == ChangeKind::Created {
        let type_values = type_values(related, job, related.main_row);
        let rows = rows.filter(|row| has_all(row, &type_values));
        return (rows.collect(), columns_of(&type_values));
    }
    let set = || {
        let paths = change.deliberate.iter();
        paths.filter_map(|path| Some((path, lookup(new, path).filter(|it| is_present(it))?)))
    };
    let class = |path: &str| history.class(main_row.table, path);
    let words: Vec<_> = set()
        .filter(|(path, _)| matches!(class(path), ColumnClass::Enum | ColumnClass::Flag))
        .collect();
    let filled: Vec<_> = set()
        .filter(|(path, _)| !lookup(main_row.row, path).is_some_and(|it| is_filled(path, it)))
        .collect();
    match (&words[..], &filled[..]) {
        ([], []) => Default::default(),
        ([], [(path, _), ..]) => {
            let rows = rows.filter(|row| lookup(row, path).is_some_and(|it| is_filled(path, it)));
            (rows.collect(), vec![(*path).clone()])
        }
        _ => (
            rows.filter(|row| has_all(row, &words)).collect(),
            columns_of(&words),
        ),
    }
}
