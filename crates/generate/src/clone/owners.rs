//! Finds an owner's real rows, and a real row's owners.

use std::collections::BTreeSet;

use rigorrun_judge::case::Principal;
use rigorrun_judge::schema::{tuple_text, values_at};
use rigorrun_judge::value::Row;
use serde_json::Value;

use super::reads::pointing_at;
use super::tables::{Kind, Step};
use super::{Context, Stop};

/// The most tables on the way from a row to its owner.
const MAX_DEPTH: usize = 6;
/// How many ways to the owner are tried from each table.
const MAX_WAYS: usize = 3;
const MAX_ROWS: usize = 100;

#[derive(Default)]
pub(super) struct Owners {
    pub tenants: BTreeSet<String>,
    pub users: BTreeSet<String>,
}

/// The rows of an owner's tenant and user.
pub(super) type OwnerRows<'a> = [Option<&'a Row>; 2];

impl<'a> Context<'a> {
    pub(super) fn find_owner(&self, owner: &Principal) -> Result<OwnerRows<'a>, Stop> {
        let (tenancy, mut rows) = (&self.tables.tenancy, [None; 2]);
        for (level, table, key) in tenancy.rows_of(owner) {
            let columns = &crate::graph::table(&self.tables.catalog, table)?.key;
            if columns.len() != 1 {
                return Err(
                    format!("the {level} table `{table}` needs a key of one column").into(),
                );
            }
            let row = self.reader.row(table, columns, vec![key.into()]).ok_or_else(|| {
                format!("the owner `{key}` is not a key of `{table}`; use the key of one of its rows")
            })?;
            rows[usize::from(level != "tenant")] = Some(row);
        }
        Ok(rows)
    }

    /// Identifies a row within its table.
    pub(super) fn key_of(&self, table: &str, row: &Row) -> String {
        let key = values_at(row, &self.tables.catalog[table].key).filter(|it| !it.is_empty());
        key.map_or_else(
            || Value::from(row.clone()).to_string(),
            |it| tuple_text(&it),
        )
    }

    pub(super) fn is_default_tenant(&self, key: &str) -> bool {
        self.tables.tenancy.default_tenant.as_deref() == Some(key)
    }

    /// Real rows with these values that belong to the owner's user, or else to its tenant.
    pub(super) fn rows_of_owner(&self, table: &str, values: &Row) -> Vec<&'a Row> {
        self.rows_of([self.tenant, self.user], table, values)
    }

    pub(super) fn rows_of(
        &self,
        [tenant, user]: OwnerRows<'a>,
        table: &str,
        values: &Row,
    ) -> Vec<&'a Row> {
        let tenancy = &self.tables.tenancy;
        let levels = [(&tenancy.users, user), (&tenancy.tenants, tenant)];
        for (owners, owner) in levels {
            let Some((owners, owner)) = owners.as_deref().zip(owner) else {
                continue;
            };
            if self.reader.earlier_in(owners).any(|it| it == owner) {
                continue;
            }
            let rows = self.rows_under((owners, owner), table, values, &mut Vec::new());
            if !rows.is_empty() || self.reader.is_waiting() {
                return rows;
            }
        }
        Vec::new()
    }

    /// `path` holds the tables that lead here, which must not be visited again.
    fn rows_under(
        &self,
        (owners, owner): (&str, &'a Row),
        table: &str,
        values: &Row,
        path: &mut Vec<String>,
    ) -> Vec<&'a Row> {
        if table == owners {
            return vec![owner];
        }
        let tables = self.tables;
        let distance = |table: &str| tables.distance(table, owners).unwrap_or(usize::MAX);
        if distance(table) == usize::MAX || path.len() >= MAX_DEPTH {
            return Vec::new();
        }
        path.push(table.into());
        let mut steps = tables.steps(table);
        steps.retain(|it| {
            distance(it.table()) <= distance(table) + 1 && !path.iter().any(|on| on == it.table())
        });
        steps.sort_by_key(|step| {
            // A person may belong to several tenants, so any other way is surer.
            let is_through_person =
                step.table() != owners && tables.kind(step.table()) == Kind::Person;
            let is_optional = matches!(step, Step::Parent(link) if tables.is_optional(link));
            (is_through_person, distance(step.table()), is_optional)
        });
        let mut found: &[Row] = &[];
        for step in steps.into_iter().take(MAX_WAYS) {
            let next = self.rows_under((owners, owner), step.table(), &Row::new(), path);
            let (mut columns, mut tuples) = match step {
                Step::Parent(link) => pointing_at(link, &next),
                Step::Join(link) => {
                    let keys = next.iter().filter_map(|row| link.values(row));
                    (link.target_columns.clone(), keys.collect())
                }
            };
            columns.extend(values.keys().cloned());
            tuples
                .iter_mut()
                .for_each(|it| it.extend(values.values().cloned()));
            found = self.reader.matching(table, columns, tuples, MAX_ROWS);
            if !found.is_empty() || self.reader.is_waiting() {
                break;
            }
        }
        path.pop();
        found.iter().collect()
    }

    /// The tenants and users that a row's links lead to. They do not lead on through a person,
    /// unless nothing else gives the row a tenant.
    pub(super) fn owners_of(&self, table: &str, row: &Row) -> Owners {
        let mut owners = Owners::default();
        self.add_owners(table, row, &mut Vec::new(), &mut owners);
        owners
    }

    fn add_owners(&self, table: &str, row: &Row, path: &mut Vec<String>, owners: &mut Owners) {
        let (tables, tenancy) = (self.tables, &self.tables.tenancy);
        if tenancy.is_tenants(table) {
            owners.tenants.insert(self.key_of(table, row));
        } else if tenancy.is_users(table) {
            owners.users.insert(self.key_of(table, row));
        }
        let leads_to_owner = |table: &str| {
            (tenancy.tenants.iter().chain(&tenancy.users))
                .any(|it| tables.distance(table, it).is_some())
        };
        path.push(table.into());
        let mut steps = tables.steps(table);
        steps.retain(|it| {
            path.len() <= MAX_DEPTH
                && leads_to_owner(it.table())
                && !path.iter().any(|on| on == it.table())
        });
        let is_last_resort = |step: &Step| {
            matches!(step, Step::Join(_)) || tables.kind(step.table()) == Kind::Person
        };
        steps.sort_by_key(is_last_resort);
        for step in steps {
            let has_tenant = !owners.tenants.is_empty();
            match step {
                Step::Parent(link) if is_last_resort(&step) && has_tenant => {
                    if tenancy.is_users(&link.target) && tables.names_owner(link) {
                        owners.users.extend(
                            self.reader
                                .parent(link, row)
                                .map(|it| self.key_of(&link.target, it)),
                        );
                    }
                }
                Step::Parent(link) => {
                    if let Some(parent) = self.reader.parent(link, row) {
                        self.add_owners(&link.target, parent, path, owners);
                    }
                }
                Step::Join(_) if has_tenant => {}
                Step::Join(link) => {
                    for join in self.reader.children(link, &[row], MAX_ROWS) {
                        self.add_owners(&link.table, join, path, owners);
                    }
                }
            }
        }
        path.pop();
    }

    /// Whether a real row belongs only to others than the clone's owner.
    pub(super) fn is_foreign(&self, table: &str, row: &Row) -> bool {
        let (Owners { mut tenants, users }, owner) =
            (self.owners_of(table, row), self.request.owner);
        tenants.retain(|it| !self.is_default_tenant(it) || Some(it) == owner.tenant.as_ref());
        let excludes = |owners: &BTreeSet<String>, key: &Option<String>| {
            key.as_ref()
                .is_some_and(|key| !owners.is_empty() && !owners.contains(key))
        };
        excludes(&tenants, &owner.tenant) || excludes(&users, &owner.user)
    }
}
