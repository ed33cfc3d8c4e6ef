//! Whose a row is: the tenants and users that its links reach.

use std::collections::BTreeSet;

use crate::case::Principal;
use crate::diff::Keyed;
use crate::schema::Schema;
use crate::value::{Row, key_text, lookup};

#[derive(Clone, Debug, Default, PartialEq)]
pub(crate) struct Owners {
    pub tenants: BTreeSet<String>,
    pub users: BTreeSet<String>,
    /// A link led into a table that was not read in full, so there may be more.
    pub incomplete: bool,
}

/// The rows reached from one row, itself included, and the owners among them.
pub(crate) struct Reach<'a> {
    pub rows: Vec<(&'a str, &'a Row)>,
    pub owners: Owners,
}

/// Follows links through `reads`, of which the first that has a row is used: a deleted parent
/// still owns its children.
pub(crate) fn reach<'a>(
    schema: &'a Schema,
    reads: &[&Keyed<'a>],
    table: &'a str,
    row: &'a Row,
) -> Reach<'a> {
    let tenancy = &schema.tenancy;
    let mut owners = Owners::default();
    let mut seen = BTreeSet::new();
    // False where the walk ends: at a tenant, or at a row that it has passed already.
    let mut visit = |owners: &mut Owners, table: &'a str, key: String| {
        if tenancy.tenants.as_deref() == Some(table) {
            owners.tenants.insert(key);
            return false;
        }
        if tenancy.users.as_deref() == Some(table) {
            owners.users.insert(key.clone());
        }
        seen.insert((table, key))
    };
    let key = (schema.tables.get(table)).and_then(|known| row.get(&known.key));
    let mut rows = vec![(table, row)];
    let mut next = usize::from(!visit(
        &mut owners,
        table,
        key.map(key_text).unwrap_or_default(),
    ));
    while let Some(&(table, row)) = rows.get(next) {
        next += 1;
        for link in tenancy.links.iter().filter(|link| link.table == table) {
            let key = lookup(row, &link.column).filter(|key| !key.is_null());
            let Some(key) = key.map(key_text) else {
                continue;
            };
            if !visit(&mut owners, &link.target, key.clone()) {
                continue;
            }
            let knows = |read: &&&Keyed| read.row(&link.target, &key).is_some();
            let settles = |read: &&&Keyed| knows(read) || !read.is_complete(&link.target);
            if let Some(read) = reads.iter().find(settles) {
                match read.row(&link.target, &key) {
                    Some(parent) => rows.push((&link.target, parent)),
                    None => owners.incomplete = true,
                }
            }
        }
    }
    Reach { rows, owners }
}

/// A principal named by its user alone still stands inside that user's tenant.
pub(crate) fn with_tenant(principal: &Principal, schema: &Schema, read: &Keyed) -> Principal {
    let tenant_of_user = || {
        let users = schema.tenancy.users.as_deref()?;
        let user = read.row(users, principal.user.as_ref()?)?;
        let mut owners = reach(schema, &[read], users, user).owners;
        let tenant = owners.tenants.pop_first();
        tenant.filter(|_| owners.tenants.is_empty() && !owners.incomplete)
    };
    Principal {
        tenant: principal.tenant.clone().or_else(tenant_of_user),
        ..principal.clone()
    }
}

impl Owners {
    pub fn is_empty(&self) -> bool {
        self.tenants.is_empty() && self.users.is_empty()
    }

    /// Only other tenants own this.
    pub fn is_other_tenants(&self, principal: &Principal) -> bool {
        !self.incomplete && excludes(&self.tenants, principal.tenant.as_ref())
    }

    /// Only other tenants, or only other users, own this.
    pub fn is_foreign_to(&self, principal: &Principal) -> bool {
        self.is_other_tenants(principal)
            || (!self.incomplete && excludes(&self.users, principal.user.as_ref()))
    }

    /// The owners that could not be read would decide whether this is foreign.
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

    /// Who stands on the other side of the line, for a sentence.
    pub fn other_side(&self, principal: &Principal) -> String {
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
