//! Infers what a link's parent is to its child, from the schema and the link's name.

use std::collections::{BTreeSet, HashMap};

use rigorrun_judge::schema::Schema;
use rigorrun_judge::words;

use super::found::Root;
use super::plan::Role;
use crate::live::leftovers::Leftovers;
use crate::live::links::{LinkedTables, TableLink};
use crate::live::provenance::Origin;

/// Words in a link's name which say that its parent wrote or handled the row.
const AUTHORS: [&str; 17] = [
    "admin",
    "administrator",
    "actor",
    "agent",
    "author",
    "by",
    "creator",
    "editor",
    "employee",
    "operator",
    "poster",
    "reporter",
    "sender",
    "staff",
    "uploader",
    "user",
    "writer",
];
const ASSIGNEES: [&str; 4] = ["approver", "assigned", "assignee", "reviewer"];

/// The last word of a table that keeps the earlier versions of another's rows.
const HISTORIES: [&str; 4] = ["history", "revision", "version", "versions"];

pub struct Roles<'t> {
    tables: &'t LinkedTables,
    with_bait: BTreeSet<&'t str>,
    /// The tables whose rows can lead to a tenant, a user or bait.
    owned: BTreeSet<&'t str>,
    /// Caches whether a table is a look-up table: one that nobody owns and that gained no rows.
    is_lookup: HashMap<&'t str, bool>,
}

impl<'t> Roles<'t> {
    pub fn new(schema: &Schema, tables: &'t LinkedTables, roots: &[Root]) -> Self {
        let name_of = |name: &String| Some(tables.tables.get_key_value(name)?.0.as_str());
        let bait = roots.iter().filter(|root| root.origin == Origin::Bait);
        let with_bait: BTreeSet<&str> = bait.filter_map(|root| name_of(&root.table)).collect();
        let owners = schema.tenancy.tenants.iter().chain(&schema.tenancy.users);
        Self {
            tables,
            owned: tables.leading_to(owners.filter_map(name_of).chain(with_bait.iter().copied())),
            with_bait,
            is_lookup: HashMap::new(),
        }
    }

    pub fn of(&mut self, schema: &Schema, leftovers: &Leftovers, link: &'t TableLink) -> Role {
        let (tenancy, child, target) = (&schema.tenancy, &*link.link.table, &*link.link.target);
        let is_read = |name: &str| self.tables.tables[name].is_read;
        let is_lookup = *self.is_lookup.entry(target).or_insert_with(|| {
            is_read(target) && !self.owned.contains(target) && !leftovers.has_new_rows(target)
        });
        // The project's `links` sets this foreign key to `none`.
        let gives_no_owner = is_read(target)
            && is_read(child)
            && !(schema.links_from(child)).any(|it| it.columns == link.link.columns);
        let is_author = is_named(link, &AUTHORS) || gives_no_owner;
        // A version points at the change that made it, which is new but nobody's.
        let is_changeset = is_read(target)
            && !self.owned.contains(target)
            && words::split(child)
                .last()
                .is_some_and(|it| HISTORIES.contains(&it.as_str()));
        match target {
            _ if tenancy.is_tenants(target) || is_lookup || is_changeset => Role::Context,
            _ if target == child && self.with_bait.contains(target) => Role::Associate,
            _ if tenancy.is_users(target) && is_author => Role::Author,
            _ if tenancy.is_users(target) => Role::Associate,
            _ if self.with_bait.contains(target) => Role::Subject,
            _ if is_author => Role::Author,
            _ => Role::Subject,
        }
    }
}

/// Whether a new row may be real even though it has this link to bait. A real row may be assigned to
/// a user who is bait, and a real user may be referred by one.
pub fn is_incidental(schema: &Schema, link: &TableLink) -> bool {
    let table = &link.link.table;
    (*table == link.link.target && schema.tenancy.is_users(table)) || is_named(link, &ASSIGNEES)
}

fn is_named(link: &TableLink, wanted: &[&str]) -> bool {
    let mut words = link.link.columns.iter().flat_map(|name| words::split(name));
    words.any(|word| wanted.contains(&word.as_str()))
}
