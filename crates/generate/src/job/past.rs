//! The earlier times that the job was done: for each, the row of history that plays each part.

use std::collections::{BTreeMap, HashMap};

use rigorrun_judge::value::{Row, lookup};
use rigorrun_judge::verdict::Kind;
use serde_json::Value;

use super::book::{Job, Presence};
use super::cast::Cast;
use super::history::{SORTS, Shape, alike, is_given, tuple};
use crate::names::Name;

pub(super) struct Past<'a> {
    pub times: usize,
    /// For each member, if history leads to it.
    pub bound: Vec<Option<Bound<'a>>>,
}

pub(super) struct Bound<'a> {
    pub rows: Vec<Option<&'a Row>>,
    /// The member from which it was reached.
    pub via: usize,
    pub steps: usize,
    /// If it was reached against its links: those columns.
    pub by: Vec<String>,
}

impl<'a> Past<'a> {
    pub fn of(cast: &Cast<'a>, job: &Job) -> Self {
        let rows: Vec<_> = done_before(cast, job).into_iter().map(Some).collect();
        let mut past = Self {
            times: rows.len(),
            bound: cast.members.iter().map(|_| None).collect(),
        };
        past.bound[cast.anchor] = Some(Bound {
            rows,
            via: cast.anchor,
            steps: 0,
            by: Vec::new(),
        });
        let mut open = std::collections::VecDeque::from([cast.anchor]);
        loop {
            while let Some(at) = open.pop_front() {
                open.extend(past.bind_parents(cast, at));
            }
            match (0..cast.members.len()).find(|&at| past.bind_child(cast, job, at).is_some()) {
                Some(child) => open.push_back(child),
                None => return past,
            }
        }
    }

    /// What a member's column held, each time.
    pub fn values(&self, member: usize, column: &str) -> Vec<Option<&'a Value>> {
        let Some(bound) = &self.bound[member] else {
            return vec![None; self.times];
        };
        let value = |row: &Option<&'a Row>| lookup((*row)?, column).filter(|it| is_given(it));
        bound.rows.iter().map(value).collect()
    }

    fn bind_parents(&mut self, cast: &Cast<'a>, child: usize) -> Vec<usize> {
        let mut parents = BTreeMap::<usize, (Vec<String>, Vec<String>)>::new();
        for (column, (parent, key)) in cast.members[child].final_links() {
            let (columns, keys) = parents.entry(*parent).or_default();
            if !keys.contains(key) {
                columns.push(column.clone());
                keys.push(key.clone());
            }
        }
        parents.retain(|parent, _| self.bound[*parent].is_none());
        for (&parent, (columns, keys)) in &parents {
            let index = index(cast.history.rows(cast.members[parent].table).iter(), keys);
            let Some(from) = &self.bound[child] else {
                continue;
            };
            let find = |row: &Option<&Row>| index.get(&tuple((*row)?, columns)?).copied();
            self.bound[parent] = Some(Bound {
                rows: from.rows.iter().map(find).collect(),
                via: child,
                steps: from.steps + 1,
                by: Vec::new(),
            });
        }
        parents.into_keys().collect()
    }

    fn bind_child(&mut self, cast: &Cast<'a>, job: &Job, at: usize) -> Option<()> {
        let member = &cast.members[at];
        if self.bound[at].is_some() || (member.change.is_none() && !member.is_support) {
            return None;
        }
        let mut ties: Vec<_> = (member.links.iter())
            .filter_map(|(column, (parent, key))| {
                Some((column.clone(), *parent, key, self.bound[*parent].as_ref()?))
            })
            .collect();
        ties.sort_by_key(|(_, parent, _, bound)| {
            (cast.members[*parent].change.is_none(), bound.steps)
        });
        let is_created = member.is == Presence::Created;
        if is_created {
            ties.truncate(1);
        }
        let &(_, via, _, first) = ties.first()?;
        let by: Vec<String> = ties.iter().map(|(column, ..)| column.clone()).collect();
        let sorts = sorts(cast, job, at);
        let rows = cast.history.rows(member.table).iter();
        let index = index(rows.filter(|row| !is_created || has_all(row, &sorts)), &by);
        let find = |time: usize| {
            let values = ties
                .iter()
                .map(|(_, _, key, bound)| bound.rows[time]?.get(*key).cloned());
            let values: Vec<Value> = values.collect::<Option<_>>()?;
            index
                .get(&rigorrun_judge::schema::tuple_text(&values))
                .copied()
        };
        let (rows, steps) = ((0..self.times).map(find).collect(), first.steps + 1);
        self.bound[at] = Some(Bound {
            rows,
            via,
            steps,
            by,
        });
        Some(())
    }
}

fn index<'a>(rows: impl Iterator<Item = &'a Row>, columns: &[String]) -> HashMap<String, &'a Row> {
    rows.filter_map(|row| Some((tuple(row, columns)?, row)))
        .collect()
}

fn has_all(row: &Row, wanted: &[(&String, &Value)]) -> bool {
    (wanted.iter()).all(|(column, value)| lookup(row, column).is_some_and(|it| alike(it, value)))
}

/// What tells the job's rows from the others in their table.
fn sorts<'a>(cast: &Cast, job: &'a Job, member: usize) -> Vec<(&'a String, &'a Value)> {
    let is_sort = |(column, value): &(&String, &Value)| {
        let name = Name::of(column);
        let is_asked = job
            .inputs
            .iter()
            .any(|it| super::inputs::overlap(&it.name, column) > 0);
        value.is_string()
            && !is_asked
            && (name.ends_in(SORTS)
                || (cast.members[member].is == Presence::Created && name.has("to new")))
    };
    job.rows[member].values.iter().filter(is_sort).collect()
}

/// The anchor's rows that look as the job leaves one. A deleted row leaves none.
fn done_before<'a>(cast: &Cast<'a>, job: &Job) -> Vec<&'a Row> {
    let (anchor, history) = (&cast.members[cast.anchor], cast.history);
    let rows = history.rows(anchor.table).iter();
    let (Some(change), Some(kind)) = (anchor.change, anchor.kind()) else {
        return Vec::new();
    };
    let Some(new) = &change.new else {
        return Vec::new();
    };
    if kind == Kind::Created {
        let sorts = sorts(cast, job, cast.anchor);
        return rows.filter(|row| has_all(row, &sorts)).collect();
    }
    let set = || {
        let paths = change.meant.iter();
        paths.filter_map(|path| Some((path, lookup(new, path).filter(|it| is_given(it))?)))
    };
    let shape = |path: &str| history.shape(anchor.table, path);
    let words: Vec<_> = set()
        .filter(|(path, _)| matches!(shape(path), Shape::Word | Shape::Flag))
        .collect();
    let filled: Vec<_> = set()
        .filter(|(path, _)| !lookup(anchor.row, path).is_some_and(is_given))
        .collect();
    match (words.is_empty(), filled.is_empty()) {
        (true, true) => Vec::new(),
        (true, false) => rows
            .filter(|row| lookup(row, filled[0].0).is_some_and(is_given))
            .collect(),
        (false, _) => rows.filter(|row| has_all(row, &words)).collect(),
    }
}
