//! Follows links and join tables from a row to its owners.

use std::collections::BTreeSet;

use serde_json::Value;

use super::{Keys, Owners, common};
use crate::diff::RowIndex;
use crate::evidence::RecordPart;
use crate::schema::{Link, Schema, tuple_text, values_at};
use crate::value::{Row, text_of};

type TableRow<'a> = (&'a str, &'a Row);

/// A row, the rows that its links lead to, and the owners among them.
pub(crate) struct Ancestry<'a> {
    pub rows: Vec<TableRow<'a>>,
    pub owners: Owners,
}

/// Each parent comes from the first of `reads` that has it, so a deleted parent still owns its
/// children.
pub(crate) fn ancestry<'a>(
    schema: &'a Schema,
    reads: &[&RowIndex<'a>],
    table: &'a str,
    row: &'a Row,
) -> Ancestry<'a> {
    let mut search = Search {
        schema,
        reads,
        open: Vec::new(),
        joins_entered: 0,
    };
    let mut found = search.walk((table, row));
    search.add_tenants_above(&mut found.owners);
    found
}

struct Search<'s, 'a> {
    schema: &'a Schema,
    reads: &'s [&'s RowIndex<'a>],
    /// The rows whose owners are being worked out. Reaching one again says nothing new.
    open: Vec<TableRow<'a>>,
    /// Above zero while a join row is walked, of which only the tenants matter.
    joins_entered: usize,
}

impl<'a> Search<'_, 'a> {
    /// Tenants come from links and `joins`, and from people only where those give none.
    fn walk(&mut self, start: TableRow<'a>) -> Ancestry<'a> {
        let tenancy = &self.schema.tenancy;
        let mut found = Ancestry {
            rows: vec![start],
            owners: Owners::default(),
        };
        let (mut records, mut people, mut groups) = (Vec::new(), Vec::new(), Vec::new());
        let is_within_a_join = self.joins_entered > 0;
        let mut next = 0;
        while let Some(&row) = found.rows.get(next) {
            next += 1;
            self.add_row(&mut found.owners, row);
            if self.open.contains(&row) {
                if next == 1 {
                    self.follow_links(&mut found, row);
                }
            } else if tenancy.has_memberships(row.0) {
                people.push(row);
            } else {
                let joined = self.joined_tenants(row, &mut found.owners);
                if joined.is_empty() {
                    self.follow_links(&mut found, row);
                } else {
                    groups.push(joined);
                    records.push(row);
                }
            }
        }

        // The default tenant owns a row only if no other does.
        let default = tenancy.default_tenant.as_ref();
        let mut default_owner = None;
        let mut without_default = |tenants: &mut Keys| {
            if default.is_some_and(|it| tenants.remove(it)) {
                default_owner = default.cloned();
            }
        };
        without_default(&mut found.owners.tenants);
        groups.iter_mut().for_each(&mut without_default);
        found.owners.add_groups(groups);
        if found.owners.tenants.is_empty() {
            let each = people.into_iter();
            let mut groups = Vec::from_iter(each.map(|it| self.tenants_of_person(it, &mut found)));
            groups.iter_mut().for_each(&mut without_default);
            found.owners.add_groups(groups);
        }
        if found.owners.tenants.is_empty() {
            found.owners.tenants.extend(default_owner);
        }

        // A joined record's own links give no tenant, but may lead to a user or to bait.
        for record in records.into_iter().filter(|_| !is_within_a_join) {
            let above = self.walk_links(record);
            found.add_all_but_tenants(above);
        }
        found
    }

    /// Like `walk`, without the join tables that point at `start`.
    fn walk_links(&mut self, start: TableRow<'a>) -> Ancestry<'a> {
        self.open.push(start);
        let found = self.walk(start);
        self.open.pop();
        found
    }

    /// A person's own link, such as `current_team_id`, counts as one more membership.
    fn tenants_of_person(&mut self, person: TableRow<'a>, found: &mut Ancestry<'a>) -> Keys {
        let linked = self.walk_links(person);
        let mut tenants = self.joined_tenants(person, &mut found.owners);
        tenants.extend(linked.owners.tenants.iter().cloned());
        found.add_all_but_tenants(linked);
        tenants
    }

    /// The tenants of the join rows that point at `member`. Where the reads differ, only tenants
    /// that have it in each count, so that an agent cannot join a row and then call it its own.
    fn joined_tenants(&mut self, member: TableRow<'a>, owners: &mut Owners) -> Keys {
        let (schema, reads) = (self.schema, self.reads);
        let mut by_read = vec![Keys::new(); reads.len()];
        self.open.push(member);
        self.joins_entered += 1;
        for join in schema.tenancy.joins_to(member.0) {
            let Some(key) = values_at(member.1, schema.target_columns(join)) else {
                continue;
            };
            let key = tuple_text(&key);
            let points_here =
                |row: &&Row| join.values(row).is_some_and(|it| tuple_text(&it) == key);
            for (read, tenants) in reads.iter().zip(&mut by_read) {
                owners.incomplete |= !read.is_complete(&join.table);
                for row in read.rows(&join.table).filter(points_here) {
                    if !self.open.contains(&(join.table.as_str(), row)) {
                        let joined = self.walk((&join.table, row)).owners;
                        tenants.extend(joined.tenants);
                        owners.incomplete |= joined.incomplete;
                    }
                }
            }
        }
        self.joins_entered -= 1;
        self.open.pop();
        by_read.retain(|tenants| !tenants.is_empty());
        common(&by_read).unwrap_or_else(|| by_read.into_iter().flatten().collect())
    }

    /// Counts the row itself if it is a tenant or a user, and the owner that a case gave it.
    fn add_row(&self, owners: &mut Owners, (table, row): TableRow) {
        let bait = self.reads.iter().find_map(|read| read.bait(table, row));
        let declared = bait.and_then(|it| it.owner.as_ref());
        // Where people are kept among the tenants, a record's cloned author is not a tenant of its own.
        let is_author = declared.is_some()
            && self.schema.tenancy.is_tenants(table)
            && bait.is_some_and(|it| it.part == RecordPart::Parent);
        if !is_author {
            owners.add(self.schema, table, || self.schema.key_of(table, row));
        }
        owners.merge(declared.map(Owners::from).unwrap_or_default());
    }

    fn follow_links(&self, found: &mut Ancestry<'a>, (table, row): TableRow<'a>) {
        let links = self.schema.links_from(table);
        for link in links.filter(|link| self.schema.tenancy.leads_to_owners(link)) {
            self.follow(found, link, row);
        }
    }

    fn follow(&self, found: &mut Ancestry<'a>, link: &'a Link, row: &Row) {
        let (schema, reads) = (self.schema, self.reads);
        let Some(values) = link.values(row) else {
            return;
        };
        // A link that holds a tenant's or user's key identifies that owner, even if its row was not
        // read.
        let holds_key = (schema.tables.get(&link.target))
            .is_some_and(|target| target.key == schema.target_columns(link));
        let is_found = || reads.iter().any(|it| it.target(link, &values).is_some());
        let holds_key = holds_key && (!values.iter().any(may_mean_nobody) || is_found());
        if holds_key {
            (found.owners).add(schema, &link.target, || Some(tuple_text(&values)));
        }
        for read in reads {
            if let Some(parent) = read.target(link, &values) {
                return found.add_row((&link.target, parent));
            }
            if !read.is_complete(&link.target) {
                found.owners.incomplete |= !(holds_key && schema.tenancy.is_tenants(&link.target));
                return;
            }
        }
    }

    /// Opens each tenant's part of the row to its parents, and to the default tenant.
    fn add_tenants_above(&self, owners: &mut Owners) {
        let tenancy = &self.schema.tenancy;
        for tenant in owners.tenants.clone() {
            let mut above = BTreeSet::from_iter(tenancy.default_tenant.clone());
            if let Some(link) = &tenancy.parent {
                owners.incomplete |= self.reads.iter().any(|it| !it.is_complete(&link.table));
                let parent_of = |key: &str| {
                    let row = self.reads.iter().find_map(|it| it.row(&link.table, key))?;
                    let values = link.values(row)?;
                    let parent = self.reads.iter().find_map(|it| it.target(link, &values))?;
                    self.schema.key_of(&link.table, parent)
                };
                let mut parent = parent_of(&tenant);
                while let Some(key) = parent.filter(|it| above.insert(it.clone())) {
                    parent = parent_of(&key);
                }
            }
            if !above.is_empty() {
                owners.open_to.entry(tenant).or_default().extend(above);
            }
        }
    }
}

impl<'a> Ancestry<'a> {
    fn add_all_but_tenants(&mut self, more: Self) {
        self.owners.users.extend(more.owners.users);
        self.owners.incomplete |= more.owners.incomplete;
        more.rows.into_iter().for_each(|row| self.add_row(row));
    }

    fn add_row(&mut self, row: TableRow<'a>) {
        if !self.rows.contains(&row) {
            self.rows.push(row);
        }
    }
}

/// Without foreign keys, applications write 0, -1 or empty text for "nobody" or "the system". Such
/// a value names an owner only if a row has that key.
fn may_mean_nobody(value: &Value) -> bool {
    let text = text_of(value);
    text.is_empty() || text.parse::<i64>().is_ok_and(|number| number <= 0)
}
