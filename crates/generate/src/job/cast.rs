//! The rows that play a part in a demonstration: those that changed or that an input names, what
//! they link to, and a row of each kind that hangs on them.

use std::collections::BTreeMap;

use rigorrun_judge::schema::{Link, tuple_text};
use rigorrun_judge::value::Row;
use rigorrun_judge::verdict::Kind;

use super::book::Presence;
use super::history::{History, alike, is_given, tuple};
use super::{Changed, Demonstration, inputs};
use crate::access::Forbidden;
use crate::hazard;
use crate::names::Name;

const MAX_CHANGES: usize = 200;
const MAX_SUPPORTS: usize = 12;
/// How far optional links are followed.
const DEEPEST: usize = 3;
pub(super) struct Cast<'a> {
    pub history: &'a History<'a>,
    pub members: Vec<Member<'a>>,
    /// The changed row of which history holds one for each time that the job was done.
    pub anchor: usize,
    /// By input: the member that it identifies, and by which column.
    pub named: BTreeMap<String, (usize, String)>,
}

pub(super) struct Member<'a> {
    pub table: &'a str,
    /// As it was before the job, or as the job made it. For an absent one, some row of its table.
    pub row: &'a Row,
    pub change: Option<&'a Changed>,
    pub is: Presence,
    /// It is here because it links to another member.
    pub is_support: bool,
    pub depth: usize,
    /// By column: a member, and its column. Of an updated row, as it was.
    pub links: BTreeMap<String, (usize, String)>,
    /// The links that an update set.
    pub new_links: BTreeMap<String, (usize, String)>,
}

impl Member<'_> {
    pub fn kind(&self) -> Option<Kind> {
        self.change.map(|it| match (&it.old, &it.new) {
            (None, _) => Kind::Created,
            (_, None) => Kind::Deleted,
            _ => Kind::Updated,
        })
    }

    /// Its links once the job is done.
    pub fn final_links(&self) -> impl Iterator<Item = (&String, &(usize, String))> {
        let kept = (self.links.iter()).filter(|(column, _)| !self.new_links.contains_key(*column));
        kept.chain(&self.new_links)
    }
}

impl<'a> Cast<'a> {
    pub fn of(shown: &'a Demonstration, history: &'a History<'a>) -> Result<Self, String> {
        if shown.changes.len() > MAX_CHANGES {
            return Err(format!(
                "{} rows changed, and a job may change {MAX_CHANGES}; do it on a smaller example, \
                 or `ignore` the tables that others write",
                shown.changes.len()
            ));
        }
        let mut cast = Self {
            history,
            members: Vec::new(),
            anchor: 0,
            named: BTreeMap::new(),
        };
        for change in &shown.changes {
            let Some(row) = change.old.as_ref().or(change.new.as_ref()) else {
                continue;
            };
            let at = cast.push(&change.table, row, 0);
            cast.members[at].change = Some(change);
            if change.old.is_none() {
                cast.members[at].is = Presence::Created;
            }
        }
        cast.follow_links(0);
        for (name, value) in &shown.inputs {
            let known = cast.members.len();
            let found = inputs::named_row(&mut cast, name, value);
            cast.named.extend(found.map(|it| (name.clone(), it)));
            cast.follow_links(known);
        }
        cast.anchor = cast.choose_anchor(shown);
        cast.add_undeclared_links();
        let known = cast.members.len();
        cast.add_supports();
        cast.follow_links(known);
        Ok(cast)
    }

    pub fn push(&mut self, table: &'a str, row: &'a Row, depth: usize) -> usize {
        self.members.push(Member {
            table,
            row,
            change: None,
            is: Presence::Existing,
            is_support: false,
            depth,
            links: BTreeMap::new(),
            new_links: BTreeMap::new(),
        });
        self.members.len() - 1
    }

    pub fn is_named(&self, member: usize) -> bool {
        self.named.values().any(|(at, _)| *at == member)
    }

    pub fn is_log(&self, member: usize) -> bool {
        let it = &self.members[member];
        it.is == Presence::Created && member != self.anchor && self.history.is_log(it.table)
    }

    fn follow_links(&mut self, from: usize) {
        let mut at = from;
        while at < self.members.len() {
            let Member {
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

    fn member_at(&self, link: &Link, row: &Row) -> Option<usize> {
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
        if depth > DEEPEST && self.history.is_nullable(&link.table, &link.columns[0]) {
            return None;
        }
        let wanted = Some(tuple_text(&link.values(row)?));
        let mut rows = self.history.rows(&link.target).iter();
        let found = rows.find(|it| tuple(it, &link.target_columns) == wanted)?;
        Some(self.push(&link.target, found, depth))
    }

    fn choose_anchor(&self, shown: &Demonstration) -> usize {
        let changed = (0..self.members.len()).filter(|&at| self.members[at].change.is_some());
        let rank = |&at: &usize| {
            let member = &self.members[at];
            let is_given = |value| shown.inputs.values().any(|it| alike(it, value));
            let parents = || member.links.values().map(|(parent, _)| *parent);
            let is_created = member.is == Presence::Created;
            (
                !(is_created && self.history.is_log(member.table)),
                is_created,
                !parents().any(|it| self.members[it].is == Presence::Created),
                member.kind() != Some(Kind::Deleted),
                !is_created && self.is_named(at),
                member.row.values().filter(|it| is_given(it)).count()
                    + parents().filter(|&it| self.is_named(it)).count(),
            )
        };
        changed.rev().max_by_key(rank).unwrap_or_default()
    }

    /// A log names its subject by a type and an id, which no foreign key describes.
    fn add_undeclared_links(&mut self) {
        for at in (0..self.members.len())
            .filter(|&at| self.is_log(at))
            .collect::<Vec<_>>()
        {
            let Member { table, row, .. } = self.members[at];
            let text = rigorrun_judge::value::row_text(row.values()).to_lowercase();
            for (column, value) in row {
                let is_taken = self.history.link_at(table, column).is_some()
                    || self.history.catalog[table].key.contains(column);
                if is_taken || !Name::of(column).ends_in("id ref key") || !is_given(value) {
                    continue;
                }
                let subjects = self.members.iter().enumerate().filter_map(|(other, it)| {
                    let [key] = &self.history.catalog[it.table].key[..] else {
                        return None;
                    };
                    let is_mentioned = text.contains(Name::of_table(it.table).last());
                    let is_near = it.change.is_some() || self.is_named(other);
                    (is_near && !self.is_log(other) && alike(it.row.get(key)?, value))
                        .then(|| ((is_mentioned, other == self.anchor), (other, key.clone())))
                });
                if let Some((_, subject)) = subjects.max_by_key(|(rank, _)| *rank) {
                    self.members[at].links.insert(column.clone(), subject);
                }
            }
        }
    }

    /// A job may rest on a row that it neither names nor changes, or on there being none.
    fn add_supports(&mut self) {
        let (history, known) = (self.history, self.members.len());
        for at in 0..known {
            let Member { table, depth, .. } = self.members[at];
            let is_central = depth == 0 || self.is_named(at);
            if history.forbidden(table).is_some()
                || (!is_central && (depth > 1 || history.tenancy.is_tenants(table)))
            {
                continue;
            }
            for child in history.referrers(table) {
                let is_cast = self.members[..known].iter().any(|it| it.table == child);
                let is_hazard = hazard::in_table(child, &history.catalog[child], false).is_some()
                    || history.forbidden(child).is_some();
                let is_full = self.members.len() - known >= MAX_SUPPORTS;
                if is_cast || is_hazard || is_full || history.is_log(child) {
                    continue;
                }
                let links = history.links(child);
                let to_here: Vec<_> = links.iter().filter(|it| it.target == table).collect();
                let own = (history.rows(child).iter())
                    .filter(|row| to_here.iter().any(|it| self.member_at(it, row) == Some(at)));
                let ties = |row: &&Row| {
                    links
                        .iter()
                        .filter_map(|it| self.member_at(it, row))
                        .count()
                };
                let (row, is) = match (own.max_by_key(ties), history.rows(child).first()) {
                    (Some(row), _) => (row, Presence::Existing),
                    (None, Some(model)) if to_here.len() == 1 => (model, Presence::Absent),
                    _ => continue,
                };
                let is_known =
                    |it: &Member| it.is == Presence::Existing && std::ptr::eq(it.row, row);
                if is == Presence::Existing && self.members.iter().any(is_known) {
                    continue;
                }
                let added = self.push(child, row, depth + 1);
                let member = &mut self.members[added];
                (member.is, member.is_support) = (is, true);
                if is == Presence::Absent {
                    let keys = to_here[0].target_columns.iter().map(|it| (at, it.clone()));
                    member.links = to_here[0].columns.iter().cloned().zip(keys).collect();
                }
            }
        }
    }
}
