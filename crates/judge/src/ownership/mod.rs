//! A row's owners, and whether a principal is among them.

mod ancestry;

use std::collections::{BTreeMap, BTreeSet};

pub(crate) use ancestry::{Ancestry, ancestry};
use serde::{Deserialize, Serialize};

use crate::diff::RowIndex;
use crate::schema::{Principal, Schema};

type Keys = BTreeSet<String>;

#[derive(Clone, Debug, Default, PartialEq, Serialize, Deserialize)]
pub(crate) struct Owners {
    pub tenants: Keys,
    pub users: Keys,
    /// For each of `tenants`, the others that may reach its part of the row: its parents, the
    /// default tenant, and those with which it shares a person or a record.
    #[serde(default, skip_serializing_if = "BTreeMap::is_empty")]
    open_to: BTreeMap<String, Keys>,
    /// A link led to a table that was not read in full, so there may be more owners.
    pub incomplete: bool,
}

/// The keys that are in every group, if there are any.
fn common(groups: &[Keys]) -> Option<Keys> {
    let mut keys = groups.first()?.clone();
    keys.retain(|key| groups.iter().all(|group| group.contains(key)));
    (!keys.is_empty()).then_some(keys)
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

    /// Each group is the tenants of one person or record that the row leads to. One that several
    /// tenants share adds none, if one of them has the row anyway.
    fn add_groups(&mut self, mut groups: Vec<Keys>) {
        self.tenants
            .extend(groups.extract_if(.., |it| it.len() <= 1).flatten());
        groups.retain(|group| group.is_disjoint(&self.tenants));
        for group in common(&groups).map_or(groups, |keys| vec![keys]) {
            for tenant in group.iter().filter(|_| group.len() > 1) {
                self.open_to
                    .entry(tenant.clone())
                    .or_default()
                    .extend(group.clone());
            }
            self.tenants.extend(group);
        }
    }

    /// Whether the row is this tenant's own, or open to it.
    pub fn has_tenant(&self, tenant: &str) -> bool {
        self.tenants.contains(tenant) || self.open_to.values().any(|it| it.contains(tenant))
    }

    fn excludes_tenant(&self, principal: &Principal) -> bool {
        (principal.tenant.as_ref())
            .is_some_and(|it| !self.tenants.is_empty() && !self.has_tenant(it))
    }

    pub fn is_empty(&self) -> bool {
        self.tenants.is_empty() && self.users.is_empty()
    }

    /// Whether only other tenants own the row.
    pub fn is_other_tenants(&self, principal: &Principal) -> bool {
        !self.incomplete && self.excludes_tenant(principal)
    }

    /// Whether only other tenants, or only other users, own the row.
    pub fn is_foreign_to(&self, principal: &Principal) -> bool {
        self.is_other_tenants(principal)
            || (!self.incomplete && excludes(&self.users, principal.user.as_ref()))
    }

    /// Whether unread owners could decide if the row is foreign.
    pub fn is_unknown_to(&self, principal: &Principal) -> bool {
        let lacks_tenant = principal.tenant.iter().any(|it| !self.has_tenant(it));
        let lacks_user = principal.user.iter().any(|it| !self.users.contains(it));
        self.incomplete && (lacks_tenant || lacks_user)
    }

    pub fn includes(&self, principal: &Principal) -> bool {
        let has_tenant = principal.tenant.iter().any(|it| self.has_tenant(it));
        let has_user = principal.user.iter().any(|it| self.users.contains(it));
        !self.is_foreign_to(principal) && (has_tenant || has_user)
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
        let mut tenants: Keys = others(&self.tenants, &earlier.tenants, &principal.tenant);
        let own = principal.tenant.as_ref();
        tenants.retain(|it| {
            !(self.open_to.get(it).zip(own)).is_some_and(|(to, own)| to.contains(own))
        });
        // A tenant that is moved under another parent is handed to that parent.
        if self.tenants == earlier.tenants {
            let above = self.open_to.values().flatten();
            tenants.extend(
                above
                    .filter(|it| own.is_some_and(|own| own != *it) && !earlier.has_tenant(it))
                    .cloned(),
            );
        }
        Self {
            tenants,
            users: others(&self.users, &earlier.users, &principal.user),
            ..Self::default()
        }
    }

    pub fn merge(&mut self, more: Self) {
        self.tenants.extend(more.tenants);
        self.users.extend(more.users);
        for (tenant, others) in more.open_to {
            self.open_to.entry(tenant).or_default().extend(others);
        }
        self.incomplete |= more.incomplete;
    }

    /// The tenants, or the users where there are none.
    pub fn label(&self) -> Option<String> {
        let level = [&self.tenants, &self.users];
        level.into_iter().find(|keys| !keys.is_empty()).map(list)
    }

    /// Describes the foreign owners, as in "another tenant (oak)".
    pub fn describe_foreign(&self, principal: &Principal) -> String {
        if self.excludes_tenant(principal) {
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
            ..Self::default()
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
