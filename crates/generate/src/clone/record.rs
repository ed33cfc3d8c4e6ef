//! Decides which rows around the pattern are copied, and what each copy links to.

use std::collections::HashMap;

use rigorrun_judge::evidence::RecordPart;
use rigorrun_judge::schema::{Link, values_at};
use rigorrun_judge::value::{Row, text_of};
use serde_json::Value;

use super::reads::{has, pointing_at, points_at};
use super::tables::Kind;
use super::{Context, Stop, amounts, serials};
use crate::access::{self, Forbidden, Privilege};
use crate::graph::unique_sets;
use crate::names::{ENUMS, Name};

/// For one row and one link.
pub(super) const MAX_CHILDREN: usize = 20;
/// No more children are taken once a clone has this many rows.
const MAX_ROWS: usize = 80;
const MAX_DEPTH: usize = 3;
const MAX_PEOPLE: usize = 6;
/// Parents that a record uses up. Cancelling the bait would give a real one back.
const CONSUMED: &str = "voucher coupon promotion giftcard seat";

/// A row of the clone.
pub(super) struct RowCopy<'a> {
    pub table: &'a str,
    pub source: &'a Row,
    pub part: RecordPart,
    pub links: Vec<(&'a Link, Target<'a>)>,
    /// It takes all its children, and not only the details that describe it.
    is_whole: bool,
    depth: usize,
}

#[derive(Clone, Copy, PartialEq)]
pub(super) enum Target<'a> {
    /// The position of another copy.
    Copy(usize),
    Existing(&'a Row),
    Nothing,
}

impl RowCopy<'_> {
    /// Whether one of these columns holds the key of another copy.
    pub fn links_to_copy(&self, columns: &[String]) -> bool {
        // A composite link also holds its parent's scope, such as the tenant, which is not new.
        let is_shared = |column: &String| {
            let mut links = self.links.iter();
            links.any(|(link, target)| {
                matches!(target, Target::Existing(_)) && link.columns.contains(column)
            })
        };
        let mut copied = self
            .links
            .iter()
            .filter(|(_, it)| matches!(it, Target::Copy(_)));
        copied.any(|(link, _)| {
            link.columns
                .iter()
                .any(|it| columns.contains(it) && !is_shared(it))
        })
    }
}

/// The pattern's copy comes first.
pub(super) fn gather<'a>(
    context: &Context<'a>,
    pattern: &'a Row,
) -> Result<Vec<RowCopy<'a>>, Stop> {
    let mut gatherer = Gatherer {
        context,
        copies: Vec::new(),
        targets: HashMap::new(),
    };
    gatherer.copy(
        context.request.table,
        pattern,
        RecordPart::Record,
        true,
        0,
        None,
    )?;
    let mut next = 0;
    while next < gatherer.copies.len() {
        gatherer.add_children(next);
        next += 1;
    }
    Ok(gatherer.copies)
}

/// The links along which a row of `table` takes children, those that give it its owner first.
pub(super) fn child_links<'a>(context: &Context<'a>, table: &str, is_whole: bool) -> Vec<&'a Link> {
    let (tables, kind) = (context.tables, context.tables.kind(table));
    let is_taken = |link: &&Link| {
        let (child, is_join) = (
            tables.kind(&link.table),
            tables.joins_to(table).contains(link),
        );
        let is_part = match (kind, child) {
            (Kind::Tenant, _) | (_, Kind::Tenant) => false,
            _ if link.table == table || !tables.is_readable(&link.table) => false,
            (Kind::Person, _) => tables.is_detail(link) && (is_join || tables.names_owner(link)),
            _ if !is_whole => tables.is_detail(link),
            (Kind::Shared, Kind::Record | Kind::Person) => false,
            (Kind::Shared, _) => tables.is_detail(link) || !tables.is_optional(link),
            (_, Kind::Person) => !tables.is_optional(link) && !tables.tenancy.is_users(&link.table),
            _ => child != Kind::Shared || !tables.is_optional(link),
        };
        is_part
            && (!tables.is_left_out(&link.table)
                || (is_join && tables.forbidden(&link.table).is_none()))
    };
    let mut links = Vec::from_iter(tables.links_to(table).iter().filter(is_taken));
    links.sort_by_key(|link| {
        let is_named_for_it = link.table.contains(tables.name(table).last());
        (
            !tables.joins_to(table).contains(link),
            !is_named_for_it,
            tables.catalog[&link.table].columns.len(),
        )
    });
    links
}

struct Gatherer<'c, 'a> {
    context: &'c Context<'a>,
    copies: Vec<RowCopy<'a>>,
    /// What stands in for each real row that has been met, by table and key.
    targets: HashMap<(&'a str, String), Target<'a>>,
}

impl<'a> Gatherer<'_, 'a> {
    fn target_of(&self, table: &'a str, row: &Row) -> Option<Target<'a>> {
        self.targets
            .get(&(table, self.context.key_of(table, row)))
            .copied()
    }

    fn remember(&mut self, table: &'a str, row: &Row, target: Target<'a>) -> Target<'a> {
        self.targets
            .insert((table, self.context.key_of(table, row)), target);
        target
    }

    /// Forgets every copy from this position on.
    fn truncate(&mut self, length: usize) {
        self.copies.truncate(length);
        self.targets
            .retain(|_, it| !matches!(it, Target::Copy(at) if *at >= length));
    }

    fn people(&self) -> usize {
        let is_person = |it: &&RowCopy| self.context.tables.kind(it.table) == Kind::Person;
        self.copies.iter().filter(is_person).count()
    }

    /// Copies a row and resolves its links, of which one may be `given`. On failure nothing is kept.
    fn copy(
        &mut self,
        table: &'a str,
        source: &'a Row,
        part: RecordPart,
        is_whole: bool,
        depth: usize,
        given: Option<(&'a Link, usize)>,
    ) -> Result<usize, String> {
        let (at, tables) = (self.copies.len(), self.context.tables);
        tables.check_takes_bait(table)?;
        if at >= 2 * MAX_ROWS {
            return Err(format!("the record needs over {} rows", 2 * MAX_ROWS));
        }
        let links = Vec::from_iter(given.map(|(link, parent)| (link, Target::Copy(parent))));
        self.copies.push(RowCopy {
            table,
            source,
            part,
            links,
            is_whole,
            depth,
        });
        self.remember(table, source, Target::Copy(at));
        let resolved = self
            .resolve_links(at)
            .and_then(|()| self.make_links_unique(at));
        resolved.map(|()| at).inspect_err(|_| self.truncate(at))
    }

    fn resolve_links(&mut self, at: usize) -> Result<(), String> {
        let (tables, table) = (self.context.tables, self.copies[at].table);
        let mut links = Vec::from_iter(tables.graph.links_of(table));
        links.retain(|link| self.copies[at].links.iter().all(|(given, _)| given != link));
        // The first user that is met stands for the owner.
        links.sort_by_key(|link| {
            (
                tables.kind(&link.target) != Kind::Tenant,
                !tables.names_owner(link),
            )
        });
        for link in links {
            let target = match self.chosen_by_step(at, link) {
                Some(chosen) => Some(chosen),
                None => self.resolve(at, link)?,
            };
            self.copies[at].links.extend(target.map(|it| (link, it)));
        }
        Ok(())
    }

    /// The parent that the step's `set` or `where` names for the record itself.
    fn chosen_by_step(&mut self, at: usize, link: &'a Link) -> Option<Target<'a>> {
        let Context {
            request,
            reader,
            tables,
            ..
        } = self.context;
        let is_chosen = at == 0 && tables.is_readable(&link.target);
        let named = |values: &Row| values_at(values, &link.columns).filter(|_| is_chosen);
        // `where` may name a real person or record only to choose the pattern.
        let is_bait = |key: &Vec<Value>| {
            reader
                .earlier_in(&link.target)
                .any(|it| has(it, &link.target_columns, key))
        };
        let key = named(request.set).or_else(|| named(request.filter).filter(is_bait))?;
        let chosen = Target::Existing(reader.row(&link.target, &link.target_columns, key)?);
        if let Some(former) = reader.parent(link, self.copies[at].source) {
            self.remember(&link.target, former, chosen);
        }
        Some(chosen)
    }

    /// `None` leaves the link's columns to be treated like any others.
    fn resolve(&mut self, at: usize, link: &'a Link) -> Result<Option<Target<'a>>, String> {
        let (context, tables, source) = (self.context, self.context.tables, self.copies[at].source);
        let (target, is_optional) = (link.target.as_str(), tables.is_optional(link));
        let takes_user =
            tables.tenancy.is_users(target) && tables.gives_owner(link) && !self.has_user();
        if link.values(source).is_none() {
            let is_owners = at == 0
                && takes_user
                && tables.names_owner(link)
                && link.when.is_none()
                && link.table != target;
            return Ok(context.user.filter(|_| is_owners).map(Target::Existing));
        }
        if !tables.is_readable(target) {
            let is_personal = tables.is_one_to_one(link) || Name::of_table(target).ends_in("user");
            return match (is_optional, is_personal) {
                (true, true) => Ok(Some(Target::Nothing)),
                (false, true) => Err(format!(
                    "a row of `{}` needs one in `{target}`, which is not read",
                    link.table
                )),
                _ => Ok(Some(Target::Existing(source))),
            };
        }
        let Some(parent) = context.reader.parent(link, source) else {
            return Ok(None);
        };
        if let Some(known) = self.target_of(target, parent) {
            return Ok(Some(known));
        }
        let kind = tables.kind(target);
        if kind == Kind::Tenant {
            return Ok(Some(self.tenant_for(link, parent)));
        }
        if let Some(user) = context.user.filter(|_| takes_user && link.table != target) {
            return Ok(Some(self.remember(target, parent, Target::Existing(user))));
        }
        if tables.is_roles(target)
            || (access::is_role(&link.table, &link.columns[0])
                && tables.kind(&link.table) == Kind::Person)
        {
            return self.least_privileged(link, parent).map(Some);
        }
        if let Some(own) = self.row_of_user(target) {
            return Ok(Some(self.remember(target, parent, Target::Existing(own))));
        }
        let is_sibling = self.belongs_to_copy(target, parent);
        let is_dispensable = (link.table == target && kind != Kind::Shared)
            || tables.is_attachment(target)
            || tables.forbidden(target) == Some(Forbidden::Credentials)
            || (kind == Kind::Person
                && (tables.forbidden(target).is_some() || self.people() >= MAX_PEOPLE))
            || CONSUMED
                .split(' ')
                .any(|it| tables.name(target).last().ends_with(it));
        if is_optional && is_dispensable && !is_sibling {
            return Ok(Some(Target::Nothing));
        }
        let is_own = is_sibling
            || matches!(kind, Kind::Person | Kind::Record)
            || tables.is_one_to_one(link)
            || tables.is_attachment(target);
        if !is_own || (kind == Kind::Person && tables.forbidden(target) == Some(Forbidden::Shared))
        {
            return self.share(target, parent).map(Some);
        }
        match self.copy_parent(at, link, parent, is_sibling) {
            Err(_) if is_optional && !tables.gives_owner(link) => Ok(Some(Target::Nothing)),
            copied => copied.map(Some),
        }
    }

    fn copy_parent(
        &mut self,
        at: usize,
        link: &'a Link,
        parent: &'a Row,
        is_sibling: bool,
    ) -> Result<Target<'a>, String> {
        let (tables, child) = (self.context.tables, &self.copies[at]);
        // A line needs its whole order, or the sums would be wrong.
        let is_its_record = child.depth == 0
            && child.is_whole
            && tables.kind(&link.target) == Kind::Record
            && (!tables.is_optional(link) || link.table.contains(tables.name(&link.target).last()));
        let is_inner = tables.is_one_to_one(link) && tables.kind(&link.target) != Kind::Person;
        let part = match (is_sibling || is_inner) && child.part != RecordPart::Parent {
            true => RecordPart::Child,
            false => RecordPart::Parent,
        };
        let depth = if is_its_record { 0 } else { child.depth.max(1) };
        self.copy(
            &link.target,
            parent,
            part,
            is_sibling || is_its_record,
            depth,
            None,
        )
        .map(Target::Copy)
    }

    fn has_user(&self) -> bool {
        let user = self.context.user.map(Target::Existing);
        self.copies
            .iter()
            .flat_map(|it| &it.links)
            .any(|(_, target)| Some(*target) == user)
    }

    fn tenant_for(&self, link: &Link, tenant: &'a Row) -> Target<'a> {
        let context = self.context;
        let is_default = context.is_default_tenant(&context.key_of(&link.target, tenant));
        match context.tenant {
            _ if link.table == link.target && context.tables.is_optional(link) => Target::Nothing,
            // The join row to the default tenant stays beside the one to the owner.
            Some(_)
                if is_default
                    && context.tables.steps(&link.table).len() > 1
                    && self.is_join(&link.table) =>
            {
                Target::Existing(tenant)
            }
            Some(owner) if context.tables.gives_owner(link) => Target::Existing(owner),
            _ => Target::Existing(tenant),
        }
    }

    fn is_join(&self, table: &str) -> bool {
        let tables = self.context.tables;
        (tables.graph.links_of(table).iter())
            .any(|link| tables.joins_to(&link.target).contains(link) && !tables.is_one_to_one(link))
    }

    /// The one row of `table` that the owner's user has, such as a customer's profile.
    fn row_of_user(&self, table: &str) -> Option<&'a Row> {
        let Context {
            tables,
            reader,
            user,
            ..
        } = self.context;
        let is_to_user =
            |link: &&Link| tables.tenancy.is_users(&link.target) && tables.is_one_to_one(link);
        let (user, link) = user.zip(tables.graph.links_of(table).iter().find(is_to_user))?;
        reader.row(table, &link.columns, values_at(user, &link.target_columns)?)
    }

    /// Whether a real row links to a copied row other than a person or a tenant.
    fn belongs_to_copy(&self, table: &str, row: &Row) -> bool {
        let tables = self.context.tables;
        let is_record = |it: &&RowCopy| {
            it.is_whole && !matches!(tables.kind(it.table), Kind::Person | Kind::Tenant)
        };
        self.copies.iter().filter(is_record).any(|copy| {
            let mut links = tables.graph.links_of(table).iter();
            links.any(|link| {
                link.target == copy.table
                    && link.table != link.target
                    && points_at(link, row, copy.source)
            }) || (table == copy.table && self.shares_copied_parent(copy, row))
        })
    }

    fn shares_copied_parent(&self, copy: &RowCopy, row: &Row) -> bool {
        copy.links.iter().any(|(link, target)| {
            matches!(target, Target::Copy(at) if self.copies[*at].is_whole && self.context.tables.kind(&link.target) != Kind::Person)
                && link.values(row) == link.values(copy.source)
        })
    }

    /// A shared parent stays as it is. Another owner's is replaced by one of the clone's owner, which
    /// is found under the same parents or else copied.
    fn share(&mut self, table: &'a str, row: &'a Row) -> Result<Target<'a>, String> {
        let Context { tables, reader, .. } = self.context;
        if !self.context.is_foreign(table, row) {
            return Ok(self.remember(table, row, Target::Existing(row)));
        }
        // This guards against a cycle of links among the parents.
        self.remember(table, row, Target::Existing(row));
        let (mut scope, mut is_under_copy) = (Row::new(), false);
        for link in tables.graph.links_of(table) {
            let is_scope = tables.is_readable(&link.target)
                && link.target != table
                && matches!(tables.kind(&link.target), Kind::Shared | Kind::Other);
            let Some(parent) = is_scope.then(|| reader.parent(link, row)).flatten() else {
                continue;
            };
            let known = self.target_of(&link.target, parent);
            if known.is_none() && tables.is_optional(link) {
                continue;
            }
            match known.map_or_else(|| self.share(&link.target, parent), Ok)? {
                Target::Existing(other) if other != parent => {
                    let (columns, mut tuples) = pointing_at(link, &[other]);
                    scope.extend(columns.into_iter().zip(tuples.pop().unwrap_or_default()));
                }
                target => is_under_copy |= matches!(target, Target::Copy(_)),
            }
        }
        let mut others = match (is_under_copy, scope.is_empty()) {
            (true, _) => Vec::new(),
            (_, true) => self.context.rows_of_owner(table, &scope),
            (_, false) => reader.having(table, &scope).iter().collect(),
        };
        // Two of the pattern's parents get different stand-ins where there are enough.
        let is_used = |row: &Row| self.targets.values().any(|it| *it == Target::Existing(row));
        let differences = |other: &Row| {
            row.iter()
                .filter(|(column, value)| other.get(*column) != Some(value))
                .count()
        };
        others.sort_by_cached_key(|other| {
            (
                is_used(other),
                self.context.is_public(table, other),
                differences(other),
            )
        });
        others.truncate(MAX_PEOPLE);
        let found = others
            .into_iter()
            .find(|it| !self.context.is_foreign(table, it));
        self.targets
            .remove(&(table, self.context.key_of(table, row)));
        match found {
            Some(found) => Ok(self.remember(table, row, Target::Existing(found))),
            None => self
                .copy(table, row, RecordPart::Parent, false, 1, None)
                .map(Target::Copy),
        }
    }

    fn least_privileged(&mut self, link: &'a Link, role: &'a Row) -> Result<Target<'a>, String> {
        let (context, table) = (self.context, link.target.as_str());
        let mut roles = Vec::from_iter([role].into_iter().chain(context.reader.samples(table)));
        roles.sort_by_cached_key(|it| Privilege::of_role_row(table, it));
        roles.retain(|it| Privilege::of_role_row(table, it) < Privilege::Admin);
        match roles.into_iter().find(|it| !context.is_foreign(table, it)) {
            Some(role) => Ok(Target::Existing(role)),
            None if context.tables.is_optional(link) => Ok(Target::Nothing),
            None => Err(format!(
                "a row of `{}` needs a role, and `{table}` has none that is unprivileged",
                link.table
            )),
        }
    }

    /// The unique sets that no new value can make unique, since they hold only links and statuses.
    fn sets_of_links(&self, at: usize) -> Vec<&'a Vec<String>> {
        let (tables, RowCopy { table, source, .. }) = (self.context.tables, &self.copies[at]);
        let columns = tables.link_columns(table);
        let is_fixed = |column: &String| {
            let value = source.get(column).unwrap_or(&Value::Null);
            !value.is_null()
                && (columns.contains(column)
                    || value.is_boolean()
                    || Name::of(column).ends_in(ENUMS))
        };
        unique_sets(&tables.catalog[*table])
            .filter(|set| set.iter().all(is_fixed))
            .collect()
    }

    /// Where a copy would repeat its source's links in a unique set, one of those parents is copied.
    fn make_links_unique(&mut self, at: usize) -> Result<(), String> {
        let Context { tables, reader, .. } = self.context;
        for set in self.sets_of_links(at) {
            let copy = &self.copies[at];
            if copy.links_to_copy(set) || serials::is_partial(reader.samples(copy.table), set) {
                continue;
            }
            let in_set = || {
                copy.links
                    .iter()
                    .enumerate()
                    .filter(|(_, (link, _))| link.columns.iter().all(|it| set.contains(it)))
            };
            let is_copiable = |link: &Link| {
                matches!(tables.kind(&link.target), Kind::Shared | Kind::Other)
                    && tables.is_readable(&link.target)
                    && !tables.is_roles(&link.target)
            };
            if in_set().any(|(_, (_, target))| *target == Target::Nothing) {
                continue;
            }
            if let Some((position, &(link, Target::Existing(parent)))) =
                in_set().rfind(|(_, it)| is_copiable(it.0))
            {
                let parent = self.copy(&link.target, parent, RecordPart::Parent, false, 1, None)?;
                self.copies[at].links[position].1 = Target::Copy(parent);
            }
        }
        Ok(())
    }

    fn add_children(&mut self, at: usize) {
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
        for link in links {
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
                || serials::has_own_numbering(context, link, children)
            {
                continue;
            }
            // One other person shows what such rows are like, but shares of a sum need everyone.
            let has_amounts = children
                .first()
                .is_some_and(|row| row.keys().any(|it| amounts::is_amount(&Name::of(it))));
            let most_people = if has_amounts {
                MAX_PEOPLE
            } else {
                MAX_PEOPLE.min(self.people() + 1)
            };
            for child in children {
                let has_room = is_join || self.copies.len() < MAX_ROWS;
                let is_elsewhere = is_person
                    && context.owners_of(&link.table, child).tenants.len() == 1
                    && context.is_foreign(&link.table, child)
                    && !context.is_foreign(table, source);
                if has_room && !is_elsewhere {
                    self.add_child(at, link, child, most_people);
                }
            }
        }
    }

    /// Returns whether the child was added.
    fn add_child(&mut self, at: usize, link: &'a Link, child: &'a Row, most_people: usize) -> bool {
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
        let (people, depth) = (self.people(), parent.depth + 1);
        // The pattern of a child that is a person is one of the record's own, such as a passenger.
        let most_people = if tables.kind(&link.table) == Kind::Person {
            usize::MAX
        } else {
            most_people.max(people)
        };
        let Ok(new) = self.copy(&link.table, child, part, is_whole, depth, Some((link, at))) else {
            return false;
        };
        // A product takes its prices, and not the lines of every order that holds it.
        let drags_in_record = tables.kind(&link.target) != Kind::Record
            && self.copies[new + 1..]
                .iter()
                .any(|it| tables.kind(it.table) == Kind::Record && it.part == RecordPart::Parent);
        let is_kept = self.people() <= most_people && !drags_in_record && !self.is_duplicate(new);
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
            self.add_child(at, link, row, MAX_PEOPLE);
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
            if !self.joins_privileged_group(link, row) && self.add_child(at, link, row, MAX_PEOPLE)
            {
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
