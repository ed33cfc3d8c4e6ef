//! Takes along the children that make a record whole, and the memberships of its people.

use rigorrun_judge::evidence::RecordPart;
use rigorrun_judge::schema::Link;
use rigorrun_judge::value::{Row, text_of};

use super::{Gatherer, MAX_CHILDREN, MAX_PEOPLE, MAX_ROWS, RowCopy, child_links};
use crate::access::Privilege;
use crate::clone::tables::Kind;
use crate::clone::{Context, serials};

const MAX_DEPTH: usize = 3;

impl<'a> Gatherer<'_, 'a> {
    pub(super) fn add_children(&mut self, at: usize) {
        let (context, tables) = (self.context, self.context.tables);
        let RowCopy {
            table,
            source,
            is_whole,
            depth,
            ..
        } = self.copies[at];
        let links = child_links(context, table, is_whole && depth < MAX_DEPTH);
        let is_person = tables.kind(table) == Kind::Person;
        let is_unwanted = |link: &Link| at == 0 && context.request.without.contains(&link.table);
        for link in links.into_iter().filter(|it| !is_unwanted(it)) {
            let is_join = self.is_join(&link.table) && tables.joins_to(table).contains(link);
            let children = context.reader.children(link, &[source], MAX_CHILDREN);
            if is_person && is_join {
                self.add_memberships(at, link, children);
                continue;
            }
            // A row that has this one as its own part is copied only if the step asks for the part.
            let is_its_owner = tables.joins_to(table).contains(link) && !is_join && at != 0;
            if is_its_owner
                || depth > MAX_DEPTH
                || (!tables.joins_to(table).contains(link)
                    && serials::has_own_numbering(context, link, children))
            {
                continue;
            }
            for child in children {
                let has_room = is_join || self.copies.len() < MAX_ROWS;
                let is_elsewhere = is_person
                    && context.owners_of(&link.table, child).tenants.len() == 1
                    && context.is_foreign(&link.table, child)
                    && !context.is_foreign(table, source);
                if has_room && !is_elsewhere {
                    self.add_child(at, link, child);
                }
            }
        }
    }

    /// Returns whether the child was added.
    fn add_child(&mut self, at: usize, link: &'a Link, child: &'a Row) -> bool {
        if self.target_of(&link.table, child).is_some() {
            return false;
        }
        let (tables, parent) = (self.context.tables, &self.copies[at]);
        let part = if parent.part == RecordPart::Parent {
            RecordPart::Parent
        } else {
            RecordPart::Child
        };
        let is_whole = parent.is_whole && tables.kind(parent.table) != Kind::Person;
        let (people, depth) = (self.people().len(), parent.depth + 1);
        let Ok(new) = self.copy(&link.table, child, part, is_whole, depth, Some((link, at))) else {
            return false;
        };
        // A product takes its prices, and not the lines of every order that holds it.
        let drags_in_record = tables.kind(&link.target) != Kind::Record
            && self.copies[new + 1..]
                .iter()
                .any(|it| tables.kind(it.table) == Kind::Record && it.part == RecordPart::Parent);
        let is_kept = (self.people().len() <= MAX_PEOPLE.max(people)
            || tables.kind(&link.table) == Kind::Person)
            && !drags_in_record
            && !self.is_duplicate(new);
        if !is_kept {
            self.truncate(new);
        }
        is_kept
    }

    /// Two of the pattern's rows can become equal once their parents are replaced.
    fn is_duplicate(&self, at: usize) -> bool {
        let copy = &self.copies[at];
        let identity = |it: &RowCopy<'a>, set: &[String]| {
            let cell = |column: &String| match it
                .links
                .iter()
                .find(|(link, _)| link.columns.contains(column))
            {
                Some((_, target)) => (Some(*target), None),
                None => (None, it.source.get(column).map(text_of)),
            };
            Vec::from_iter(set.iter().map(cell))
        };
        let mut sets = self.sets_of_links(at);
        sets.retain(|set| !serials::is_partial(self.context.reader.samples(copy.table), set));
        let links = Vec::from_iter(
            self.context
                .tables
                .link_columns(copy.table)
                .into_iter()
                .cloned(),
        );
        sets.extend(
            self.context
                .tables
                .is_link_only(copy.table)
                .then_some(&links),
        );
        let mut others = self.copies[..at].iter().filter(|it| it.table == copy.table);
        others.any(|other| {
            sets.iter()
                .any(|set| identity(other, set) == identity(copy, set))
        })
    }

    /// A person gets one membership in the owner's tenant, and keeps any in the default tenant.
    fn add_memberships(&mut self, at: usize, link: &'a Link, own: &'a [Row]) {
        let (context, table) = (self.context, link.table.as_str());
        let is_default = |row: &&Row| {
            context
                .owners_of(table, row)
                .tenants
                .iter()
                .all(|it| context.is_default_tenant(it))
        };
        let (default, mut rows): (Vec<_>, Vec<_>) = own.iter().partition(is_default);
        for row in default
            .into_iter()
            .filter(|it| !self.joins_privileged_group(link, it))
            .collect::<Vec<_>>()
        {
            self.add_child(at, link, row);
        }
        rows.sort_by_cached_key(|row| {
            (
                context.is_foreign(table, row),
                Privilege::of_role_row(table, row),
            )
        });
        let has_none = |link: &Link| {
            context
                .reader
                .children(link, &[self.copies[at].source], MAX_CHILDREN)
                .is_empty()
        };
        let joins = context.tables.joins_to(&link.target);
        if at == 0 && joins.first() == Some(link) && joins.iter().all(has_none) {
            rows = context.rows_of_owner(table, &Row::new());
        }
        for row in rows {
            if !self.joins_privileged_group(link, row) && self.add_child(at, link, row) {
                return;
            }
        }
    }

    /// Whether a membership is of a team or a role that may do more than any member.
    fn joins_privileged_group(&self, to_person: &Link, membership: &Row) -> bool {
        let Context { tables, reader, .. } = self.context;
        let is_group = |link: &&Link| {
            link.columns != to_person.columns
                && tables.is_readable(&link.target)
                && tables.kind(&link.target) != Kind::Tenant
                && tables.name(&link.target).ends_in("team group")
        };
        (tables
            .graph
            .links_of(&to_person.table)
            .iter()
            .filter(is_group))
        .any(|link| {
            (reader.parent(link, membership))
                .is_some_and(|group| Privilege::of_role_row(&link.target, group) > Privilege::None)
        })
    }
}
