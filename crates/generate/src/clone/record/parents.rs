//! Decides what each link of a copy leads to: the same row, another of the owner's, a copy, or nothing.

use rigorrun_judge::evidence::RecordPart;
use rigorrun_judge::schema::{Link, values_at};
use rigorrun_judge::value::Row;
use serde_json::Value;

use super::{Gatherer, MAX_PEOPLE, RowCopy, Target};
use crate::access;
use crate::access::{Forbidden, Privilege};
use crate::clone::reads::{has, pointing_at, points_at};
use crate::clone::tables::Kind;
use crate::clone::{Context, amounts, serials};
use crate::names::Name;

/// Parents that a record uses up. Cancelling the bait would give a real one back.
const CONSUMED: &str = "voucher coupon promotion giftcard seat";
/// How many of the owner's rows are checked as the stand-in for another owner's parent.
const MAX_STAND_INS: usize = 6;
/// Beyond this many, a child's person is one of those already copied.
const USUAL_PEOPLE: usize = 2;

impl<'a> Gatherer<'_, 'a> {
    pub(super) fn resolve_links(&mut self, at: usize) -> Result<(), String> {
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
        let is_person = tables.leads_to_person(link) && Some(parent) != context.tenant;
        let kind = if is_person {
            Kind::Person
        } else {
            tables.kind(target)
        };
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
        let (people, copy) = (self.people(), &self.copies[at]);
        // Shares of a sum need a person each.
        let has_amounts = source.keys().any(|it| amounts::is_amount(&Name::of(it)));
        if is_person
            && copy.part != RecordPart::Record
            && people.len() >= USUAL_PEOPLE
            && !has_amounts
            && !tables.is_one_to_one(link)
            && let Some(&person) = people
                .iter()
                .rfind(|&&it| it != at && self.copies[it].table == target)
        {
            return Ok(Some(Target::Copy(person)));
        }
        // Closing the bait would make such a parent count it, and go on counting it once it is gone.
        if !is_person
            && tables.keeps_count(target, context.request.table)
            && !self.belongs_to_copy(target, parent)
        {
            match (at, is_optional && self.can_do_without(link)) {
                (0, true) if kind != Kind::Record => return Ok(Some(Target::Nothing)),
                (0, _) => {}
                _ if copy.part == RecordPart::Child => {
                    return Err(format!("`{target}` keeps a count"));
                }
                _ => {}
            }
        }
        let is_sibling = self.belongs_to_copy(target, parent);
        let is_dispensable = (link.table == target && kind != Kind::Shared)
            || tables.is_attachment(target)
            || tables.forbidden(target) == Some(Forbidden::Credentials)
            || (kind == Kind::Person
                && (tables.forbidden(target).is_some() || people.len() >= MAX_PEOPLE))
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
            && (!self.can_do_without(link)
                || link.when.is_some()
                || link.table.contains(tables.name(&link.target).last()));
        let is_inner = tables.is_one_to_one(link) && !tables.leads_to_person(link);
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

    /// Whether some real rows leave the link empty.
    fn can_do_without(&self, link: &Link) -> bool {
        let is_empty = |row: &Row| link.values(row).is_none_or(|it| it == [0]);
        self.context
            .reader
            .samples(&link.table)
            .iter()
            .any(is_empty)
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
        others.truncate(MAX_STAND_INS);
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

    /// Where a copy would repeat its source's links in a unique set, one of those parents is copied.
    pub(super) fn make_links_unique(&mut self, at: usize) -> Result<(), String> {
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
}
