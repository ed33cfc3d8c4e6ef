//! The rows that a demonstration involves: those that changed, those that an input identifies,
//! their parents, and one child of each kind.

mod children;
mod inputs;
mod naming;
mod roles;
mod templates;
mod written;

use std::collections::BTreeMap;

use rigorrun_judge::schema::{Link, tuple_text};
use rigorrun_judge::value::{Row, row_text};
use rigorrun_judge::verdict::ChangeKind;

use serde_json::Value;

use super::{Demonstration, ObservedChange};
use crate::access::Forbidden;
use crate::job::history::History;
use crate::job::rules::Presence;
use crate::job::value::{is_present, same_value, tuple};
use crate::names::Name;

pub(super) use inputs::shared_words;
pub(super) use templates::safe_key;
pub(super) use written::Written;

const MAX_CHANGES: usize = 200;
/// How far optional links are followed.
const MAX_DEPTH: usize = 3;
/// What a log calls the row that an entry is about.
const SUBJECTS: &str = "entity object target subject record item resource row ref model auditable";

pub(super) struct RelatedRows<'a> {
    pub demo: &'a Demonstration,
    /// When the job was done at the latest, in Unix seconds.
    pub done_at: i64,
    pub history: &'a History<'a>,
    pub members: Vec<RelatedRow<'a>>,
    /// The member whose table gains or changes one row each time that the job is done.
    pub main_row: usize,
    /// By input: the member that it identifies, and by which column.
    pub named: BTreeMap<String, (usize, String)>,
}

pub(super) struct RelatedRow<'a> {
    pub table: &'a str,
    /// The row before the job, or as the job created it. For an absent row, an example from its
    /// table.
    pub row: &'a Row,
    pub change: Option<&'a ObservedChange>,
    pub is: Presence,
    /// It was added only because it links to another member.
    pub is_child: bool,
    /// An input identifies it, but no link led to it from the rows that changed.
    pub is_searched: bool,
    is_log: bool,
    pub depth: usize,
    /// For each link column, the member and column that it refers to. For an updated row, before
    /// the update.
    pub links: BTreeMap<String, (usize, String)>,
    /// The links that an update set.
    pub new_links: BTreeMap<String, (usize, String)>,
}

impl RelatedRow<'_> {
    pub fn kind(&self) -> Option<ChangeKind> {
        self.change.map(|it| match (&it.old, &it.new) {
            (None, _) => ChangeKind::Created,
            (_, None) => ChangeKind::Deleted,
            _ => ChangeKind::Updated,
        })
    }

    /// Its links once the job is done.
    pub fn final_links(&self) -> impl Iterator<Item = (&String, &(usize, String))> {
        let kept = (self.links.iter()).filter(|(column, _)| !self.new_links.contains_key(*column));
        kept.chain(&self.new_links)
    }
}

impl<'a> RelatedRows<'a> {
    pub fn of(demo: &'a Demonstration, history: &'a History<'a>) -> Result<Self, String> {
        let mut related = Self::nearest(demo, history)?;
        related.add_undeclared_links();
        let known = related.members.len();
        related.add_children();
        related.follow_links(known);
        Ok(related)
    }

    /// Without the children. The changed rows come first, in the demonstration's order.
    pub fn nearest(demo: &'a Demonstration, history: &'a History<'a>) -> Result<Self, String> {
        if demo.changes.len() > MAX_CHANGES {
            return Err(format!(
                "{} rows changed, and a job may change {MAX_CHANGES}; do it on a smaller example, \
                 or `ignore` the tables that others write",
                demo.changes.len()
            ));
        }
        let mut related = Self {
            demo,
            done_at: *demo.period.end(),
            history,
            members: Vec::new(),
            main_row: 0,
            named: BTreeMap::new(),
        };
        for change in &demo.changes {
            let Some(row) = change.old.as_ref().or(change.new.as_ref()) else {
                continue;
            };
            let at = related.push(&change.table, row, 0);
            related.members[at].change = Some(change);
            if change.old.is_none() {
                related.members[at].is = Presence::Created;
            }
        }
        related.follow_links(0);
        for (name, value) in &demo.inputs {
            let known = related.members.len();
            let found = related.bind_input(name, value);
            related.named.extend(found.map(|it| (name.clone(), it)));
            related.follow_links(known);
        }
        related.link_to_named_rows();
        related.assign_roles();
        Ok(related)
    }

    pub fn push(&mut self, table: &'a str, row: &'a Row, depth: usize) -> usize {
        self.members.push(RelatedRow {
            table,
            row,
            change: None,
            is: Presence::Existing,
            is_child: false,
            is_searched: false,
            is_log: false,
            depth,
            links: BTreeMap::new(),
            new_links: BTreeMap::new(),
        });
        self.members.len() - 1
    }

    pub fn is_named(&self, member: usize) -> bool {
        self.named.values().any(|(at, _)| *at == member)
    }

    /// Whether it is mail, or a new row that carries nothing from the ticket.
    pub fn is_log(&self, member: usize) -> bool {
        self.members[member].is_log
    }

    /// Whether it is one of many such entries. A feed has one for each reader, however many there are.
    pub fn is_feed(&self, member: usize) -> bool {
        let table = self.members[member].table;
        let entries = self
            .members
            .iter()
            .filter(|it| it.is_log && it.table == table);
        self.is_log(member) && entries.count() > 2
    }

    pub fn is_mail(&self, member: usize) -> bool {
        self.history.is_mail(self.members[member].table)
    }

    fn follow_links(&mut self, from: usize) {
        let mut at = from;
        while at < self.members.len() {
            let RelatedRow {
                table,
                row,
                is,
                change,
                ..
            } = self.members[at];
            let updated = change
                .filter(|it| it.old.is_some())
                .and_then(|it| it.new.as_ref());
            for link in self
                .history
                .links(table)
                .into_iter()
                .filter(|_| is != Presence::Absent)
            {
                let old = self.parent(at, link, row);
                let moved = updated.filter(|new| link.values(new) != link.values(row));
                let new = moved.and_then(|new| self.parent(at, link, new));
                let member = &mut self.members[at];
                for (parent, links) in [(old, &mut member.links), (new, &mut member.new_links)] {
                    for (column, key) in link.columns.iter().zip(&link.target_columns) {
                        if let Some(parent) = parent {
                            links.entry(column.clone()).or_insert((parent, key.clone()));
                        }
                    }
                }
            }
            at += 1;
        }
    }

    pub fn member_at(&self, link: &Link, row: &Row) -> Option<usize> {
        let wanted = Some(tuple_text(&link.values(row)?));
        self.members.iter().position(|it| {
            it.table == link.target
                && it.is != Presence::Absent
                && tuple(it.row, &link.target_columns) == wanted
        })
    }

    fn parent(&mut self, child: usize, link: &'a Link, row: &Row) -> Option<usize> {
        if let Some(known) = self.member_at(link, row) {
            return Some(known);
        }
        if self.history.forbidden(&link.target) == Some(Forbidden::Credentials) {
            return None;
        }
        let depth = self.members[child].depth + 1;
        if depth > MAX_DEPTH && self.history.is_nullable(&link.table, &link.columns[0]) {
            return None;
        }
        let wanted = Some(tuple_text(&link.values(row)?));
        let mut rows = self.history.rows(&link.target).iter();
        let found = rows.find(|it| tuple(it, &link.target_columns) == wanted)?;
        Some(self.push(&link.target, found, depth))
    }

    /// A new row may refer to a named one by a column that is not known as a link.
    fn link_to_named_rows(&mut self) {
        for target in 0..self.members.len() {
            let RelatedRow {
                table,
                row,
                is_searched,
                ..
            } = self.members[target];
            let ([key], true) = (&self.history.catalog[table].key[..], self.is_named(target))
            else {
                continue;
            };
            for member in self
                .members
                .iter_mut()
                .filter(|it| it.is == Presence::Created)
            {
                let holds_key = |(column, value): &(&String, &Value)| {
                    Name::of(column).ends_in("id")
                        && row.get(key) == Some(value)
                        && !member.links.values().any(|(it, _)| *it == target)
                        && (is_searched || self.history.is_scoped_number(member.table, column))
                        && self.history.link_at(member.table, column).is_none()
                        && !self.history.catalog[member.table].key.contains(column)
                };
                if let Some((column, _)) = member.row.iter().find(holds_key) {
                    member.links.insert(column.clone(), (target, key.clone()));
                }
            }
        }
    }

    /// Links log entries to their subjects. A log refers to those by a type and an id, without a
    /// foreign key.
    fn add_undeclared_links(&mut self) {
        for at in (0..self.members.len())
            .filter(|&at| self.is_log(at) && !self.is_mail(at))
            .collect::<Vec<_>>()
        {
            let RelatedRow { table, row, .. } = self.members[at];
            let text = row_text(row.values()).to_lowercase();
            for (column, value) in row {
                let is_taken = self.history.link_at(table, column).is_some()
                    || self.history.catalog[table].key.contains(column);
                if is_taken || !Name::of(column).ends_in("id ref key") || !is_present(value) {
                    continue;
                }
                let is_any_subject = Name::of(column).has(SUBJECTS);
                let subjects = self.members.iter().enumerate().filter_map(|(other, it)| {
                    let [key] = &self.history.catalog[it.table].key[..] else {
                        return None;
                    };
                    let is_mentioned = text.contains(Name::of_table(it.table).last());
                    let is_meant =
                        is_mentioned || is_any_subject || shared_words(column, it.table) > 0;
                    let is_near = is_meant && (it.change.is_some() || self.is_named(other));
                    (is_near && !self.is_log(other) && same_value(it.row.get(key)?, value))
                        .then(|| ((is_mentioned, other == self.main_row), (other, key.clone())))
                });
                if let Some((_, subject)) = subjects.max_by_key(|(rank, _)| *rank) {
                    self.members[at].links.insert(column.clone(), subject);
                }
            }
        }
    }
}
