//! Which tables there are, what they are called, and which of them are read.

use std::collections::BTreeSet;

use rigorrun_record::NotRead;

use super::connection::{PgConnection, QueryError};
use crate::SystemError;
use crate::selection::TableSelection;
use crate::sql::quote;

/// Schemas with these prefixes always belong to a platform.
const PLATFORM_PREFIXES: [&str; 6] = [
    "_timescaledb_",
    "timescaledb_",
    "hdb_catalog",
    "hdb_pro_catalog",
    "hdb_views",
    "supabase_",
];

/// These are ordinary names, except in a database that Supabase set up.
const SUPABASE: [&str; 16] = [
    "_analytics",
    "_realtime",
    "_supavisor",
    "auth",
    "cron",
    "extensions",
    "graphql",
    "graphql_public",
    "net",
    "pgbouncer",
    "pgsodium",
    "pgsodium_masks",
    "pgtle",
    "realtime",
    "storage",
    "vault",
];

const LIST: &str = r"
    SELECT n.nspname::text,
      pg_get_userbyid(n.nspowner) LIKE 'supabase\_%' OR EXISTS (SELECT FROM pg_attribute
        WHERE attrelid = c.oid AND (n.nspname, c.relname) = ('auth', 'users')
          AND attname IN ('encrypted_password', 'raw_user_meta_data')),
      c.oid, c.relname::text,
      EXISTS (SELECT FROM pg_depend
        WHERE classid = 'pg_class'::regclass AND objid = c.oid AND deptype = 'e')
    FROM pg_namespace n
    LEFT JOIN pg_class c
      ON c.relnamespace = n.oid AND c.relkind IN ('r', 'p') AND NOT c.relispartition
    WHERE n.nspname NOT LIKE 'pg\_%' AND n.nspname <> 'information_schema'";

pub struct Listed {
    pub oid: u32,
    pub name: String,
    pub path: String,
    schema: String,
    of_extension: bool,
}

#[derive(Default)]
pub struct Listing {
    pub tables: Vec<Listed>,
    schemas: BTreeSet<String>,
    supabase: bool,
}

impl Listing {
    pub async fn read(connection: &PgConnection, default_schema: &str) -> Result<Self, QueryError> {
        // Quoted, so that a dot inside a name cannot give two tables the same name.
        let part = |name: &str| match name.contains(['.', '"']) {
            true => quote(name),
            false => name.to_owned(),
        };
        let mut listing = Self::default();
        for row in connection.read(None, LIST, &[]).await? {
            let schema: &str = row.get(0);
            listing.schemas.insert(schema.into());
            listing.supabase |= row.get(1) && SUPABASE.contains(&schema);
            let Some(oid) = row.get(2) else { continue };
            let table: &str = row.get(3);
            listing.tables.push(Listed {
                oid,
                name: match schema == default_schema {
                    true => part(table),
                    false => format!("{}.{}", part(schema), part(table)),
                },
                path: format!("{}.{}", quote(schema), quote(table)),
                schema: schema.into(),
                of_extension: row.get(4),
            });
        }
        // A restored dump has lost its owners, so Supabase is also recognised by its schemas.
        listing.supabase |= ["auth", "vault"]
            .iter()
            .all(|it| listing.schemas.contains(*it));
        Ok(listing)
    }

    pub fn check(&self, selection: &TableSelection) -> Result<(), SystemError> {
        let schemas: Vec<&str> = self.schemas.iter().map(String::as_str).collect();
        let tables: Vec<&str> = self.tables.iter().map(|t| t.name.as_str()).collect();
        selection.check(&schemas, &tables)
    }

    pub fn is_read(&self, table: &Listed, selection: &TableSelection) -> bool {
        let in_schemas = match selection.schemas.is_empty() {
            true => !table.of_extension && !self.is_platform(&table.schema),
            false => selection.schemas.contains(&table.schema),
        };
        selection.covers(&table.name) && (in_schemas || selection.names(&table.name))
    }

    pub fn left_out(&self, selection: &TableSelection) -> Vec<String> {
        let is_unread = |schema: &String| {
            !(self.tables.iter())
                .any(|table| table.schema == *schema && self.is_read(table, selection))
        };
        (self.schemas.iter())
            .filter(|schema| selection.schemas.is_empty() && self.is_platform(schema))
            .filter(|schema| is_unread(schema))
            .cloned()
            .collect()
    }

    pub fn not_read(&self, selection: &TableSelection) -> NotRead {
        let (read, unread): (Vec<_>, Vec<_>) = self
            .tables
            .iter()
            .partition(|it| self.is_read(it, selection));
        let partly_read = BTreeSet::from_iter(read.iter().map(|it| &it.schema));
        let mut not_read = NotRead::default();
        for table in unread {
            match partly_read.contains(&table.schema) || selection.except.contains(&table.name) {
                true => not_read.tables.insert(table.name.clone()),
                false => not_read.schemas.insert(table.schema.clone()),
            };
        }
        not_read
    }

    fn is_platform(&self, schema: &str) -> bool {
        (self.supabase && SUPABASE.contains(&schema))
            || PLATFORM_PREFIXES.iter().any(|p| schema.starts_with(p))
    }
}
