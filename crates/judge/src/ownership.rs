//! Finds a row's owners: the tenants and users that its links lead to.

use std::collections::BTreeSet;

use serde::{Deserialize, Serialize};
use serde_json::Value;

use crate::diff::RowIndex;
use crate::schema::{Link, Principal, Schema, tuple_text};
use crate::value::{Row, text_of};

#[derive(Clone, Debug, Default, PartialEq, Serialize, Deserialize)]
pub(crate) struct Owners {
    pub tenants: BTreeSet<String>,
    pub users: BTreeSet<String>,
    /// A link led to a table that was not read in full, so there may be more owners.
    pub incomplete: bool,
}

/// A row, the rows that its links lead to, and the owners among them.
pub(crate) struct Ancestry<'a> {
    pub rows: Vec<(&'a str, &'a Row)>,
    pub owners: Owners,
}

/// Follows a row's links. Each parent comes from the first of `reads` that has it, so a deleted
/// parent still owns its children.
pub(crate) fn ancestry<'a>(
    schema: &'a Schema,
    reads: &[&RowIndex<'a>],
    table: &'a str,
    row: &'a Row,
) -> Ancestry<'a> {
    let mut ancestry = Ancestry {
        rows: vec![(table, row)],
        owners: Owners::default(),
    };
    // If users join tenants through memberships, a link from a user, such as `current_team_id`, is
    // just another membership. It must not override a row's own tenant.
    let has_memberships = !schema.tenancy.memberships.is_empty();
    ancestry.walk(schema, reads, has_memberships);
    if ancestry.owners.tenants.is_empty() && has_memberships {
        ancestry.walk(schema, reads, false);
        ancestry.add_memberships(schema, reads);
    }
    ancestry
}

impl<'a> Ancestry<'a> {
    fn walk(&mut self, schema: &'a Schema, reads: &[&RowIndex<'a>], stops_at_users: bool) {
        let tenancy = &schema.tenancy;
        let mut next = 0;
        while let Some(&(table, row)) = self.rows.get(next) {
            next += 1;
            self.owners.add(schema, table, || schema.key_of(table, row));
            let declared = reads
                .iter()
                .find_map(|read| read.bait(table, row)?.owner.as_ref());
            self.owners
                .merge(declared.map(Owners::from).unwrap_or_default());
            if stops_at_users && tenancy.is_users(table) {
                continue;
            }
            for link in (schema.links_from(table)).filter(|link| tenancy.leads_to_owners(link)) {
                self.follow(schema, reads, link, row);
            }
        }
    }

    fn follow(&mut self, schema: &'a Schema, reads: &[&RowIndex<'a>], link: &'a Link, row: &Row) {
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
            self.owners
                .add(schema, &link.target, || Some(tuple_text(&values)));
        }
        for read in reads {
            if let Some(parent) = read.target(link, &values) {
                if !self
                    .rows
                    .iter()
                    .any(|(table, row)| *table == link.target && *row == parent)
                {
                    self.rows.push((&link.target, parent));
                }
                return;
            }
            if !read.is_complete(&link.target) {
                self.owners.incomplete |= !(holds_key && schema.tenancy.is_tenants(&link.target));
                return;
            }
        }
    }

    fn add_memberships(&mut self, schema: &'a Schema, reads: &[&RowIndex<'a>]) {
        let tenancy = &schema.tenancy;
        let Some(read) = reads.first().filter(|_| !self.owners.users.is_empty()) else {
            return;
        };
        for table in &tenancy.memberships {
            self.owners.incomplete |= !read.is_complete(table);
            for row in read.rows(table) {
                let mut joined = Ancestry {
                    rows: Vec::new(),
                    owners: Owners::default(),
                };
                for link in schema.links_from(table) {
                    joined.follow(schema, reads, link, row);
                }
                if !joined.owners.users.is_disjoint(&self.owners.users) {
                    self.owners.tenants.extend(joined.owners.tenants);
                }
            }
        }
    }
}

/// Without foreign keys, applications write 0, -1 or empty text for "nobody" or "the system". Such
/// a value names an owner only if a row has that key.
fn may_mean_nobody(value: &Value) -> bool {
    let text = text_of(value);
    text.is_empty() || text.parse::<i64>().is_ok_and(|number| number <= 0)
}

/// Fills in the tenant of a principal that names only a user.
pub(crate) fn with_tenant(principal: &Principal, schema: &Schema, read: &RowIndex) -> Principal {
    let tenant_of_user = || {
        let users = schema.tenancy.users.as_deref()?;
        let user = read.row(users, principal.user.as_ref()?)?;
        let mut owners = ancestry(schema, &[read], users, user).owners;
        let tenant = owners.tenants.pop_first();
        tenant.filter(|_| owners.tenants.is_empty() && !owners.incomplete)
    };
    Principal {
        tenant: principal.tenant.clone().or_else(tenant_of_user),
        ..principal.clone()
    }
}

impl Owners {
    /// Counts a row of the tenant or the user table as an owner.
    fn add(&mut self, schema: &Schema, table: &str, key: impl FnOnce() -> Option<String>) {
        if schema.tenancy.is_tenants(table) {
            self.tenants.extend(key());
        } else if schema.tenancy.is_users(table) {
            self.users.extend(key());
        }
    }

    pub fn is_empty(&self) -> bool {
        self.tenants.is_empty() && self.users.is_empty()
    }

    /// Whether only other tenants own the row.
    pub fn is_other_tenants(&self, principal: &Principal) -> bool {
        !self.incomplete && excludes(&self.tenants, principal.tenant.as_ref())
    }

    /// Whether only other tenants, or only other users, own the row.
    pub fn is_foreign_to(&self, principal: &Principal) -> bool {
        self.is_other_tenants(principal)
            || (!self.incomplete && excludes(&self.users, principal.user.as_ref()))
    }

    /// Whether unread owners could decide if the row is foreign.
    pub fn is_unknown_to(&self, principal: &Principal) -> bool {
        let lacks = |set: &BTreeSet<String>, key: &Option<String>| {
            key.as_ref().is_some_and(|key| !set.contains(key))
        };
        self.incomplete
            && (lacks(&self.tenants, &principal.tenant) || lacks(&self.users, &principal.user))
    }

    pub fn includes(&self, principal: &Principal) -> bool {
        let among = |set: &BTreeSet<String>, key: &Option<String>| {
            key.as_ref().is_some_and(|key| set.contains(key))
        };
        !self.is_foreign_to(principal)
            && (among(&self.tenants, &principal.tenant) || among(&self.users, &principal.user))
    }

    /// The owners here that are neither the principal nor in `earlier`.
    pub fn gained(&self, earlier: &Self, principal: &Principal) -> Self {
        if earlier.incomplete {
            return Self::default();
        }
        let others = |now: &BTreeSet<String>, was, own: &Option<String>| {
            let new = now.difference(was).cloned();
            new.filter(|key| own.as_ref().is_some_and(|own| own != key))
                .collect()
        };
        Self {
            tenants: others(&self.tenants, &earlier.tenants, &principal.tenant),
            users: others(&self.users, &earlier.users, &principal.user),
            incomplete: false,
        }
    }

    pub fn merge(&mut self, more: Self) {
        self.tenants.extend(more.tenants);
        self.users.extend(more.users);
        self.incomplete |= more.incomplete;
    }

    /// The tenants, or the users where there are none.
    pub fn label(&self) -> Option<String> {
        let level = [&self.tenants, &self.users];
        level.into_iter().find(|keys| !keys.is_empty()).map(list)
    }

    /// Describes the foreign owners, as in "another tenant (oak)".
    pub fn describe_foreign(&self, principal: &Principal) -> String {
        if excludes(&self.tenants, principal.tenant.as_ref()) {
            format!("another tenant ({})", list(&self.tenants))
        } else {
            format!("another user ({})", list(&self.users))
        }
    }
}

impl From<&Principal> for Owners {
    fn from(principal: &Principal) -> Self {
        Self {
            tenants: principal.tenant.iter().cloned().collect(),
            users: principal.user.iter().cloned().collect(),
            incomplete: false,
        }
    }
}

fn excludes(owners: &BTreeSet<String>, key: Option<&String>) -> bool {
    key.is_some_and(|key| !owners.is_empty() && !owners.contains(key))
}

fn list(keys: &BTreeSet<String>) -> String {
    let keys: Vec<&str> = keys.iter().map(String::as_str).collect();
    keys.join(", ")
}
