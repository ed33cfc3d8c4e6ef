//! Tells cheaply whether the system catalogs have changed, so that they are described only then.

use tokio_postgres::types::Type;

use super::connection::{PgConnection, QueryError};
use super::scan::IS_RECENT;
use crate::sql::joined;

/// All that the listing, the tables' descriptions and the other objects are derived from, but roles.
const CATALOGS: [&str; 26] = [
    "pg_am",
    "pg_attrdef",
    "pg_attribute",
    "pg_auth_members",
    "pg_class",
    "pg_constraint",
    "pg_database",
    "pg_db_role_setting",
    "pg_default_acl",
    "pg_depend",
    "pg_description",
    "pg_enum",
    "pg_event_trigger",
    "pg_extension",
    "pg_foreign_server",
    "pg_index",
    "pg_inherits",
    "pg_namespace",
    "pg_policy",
    "pg_proc",
    "pg_publication",
    "pg_publication_rel",
    "pg_rewrite",
    "pg_shdepend",
    "pg_trigger",
    "pg_type",
];

pub struct CatalogVersion {
    /// The rows in each catalog.
    counts: Vec<i64>,
    /// A digest, since the view of roles has no row versions.
    roles: String,
    has_recent_rows: bool,
}

impl CatalogVersion {
    /// `since` is the oldest transaction that the earlier snapshot may not see.
    pub async fn read(connection: &PgConnection, since: Option<&str>) -> Result<Self, QueryError> {
        let counts = CATALOGS.iter().enumerate().map(|(n, name)| {
            format!(
                "SELECT {n} n, count(*) total, count(*) FILTER (WHERE {IS_RECENT}) recent
                 FROM pg_catalog.{name} t"
            )
        });
        let sql = format!(
            "SELECT array_agg(total ORDER BY n), sum(recent) > 0,
               (SELECT md5(string_agg(r::text, '' ORDER BY oid)) FROM pg_catalog.pg_roles r)
             FROM ({}) counted",
            joined(counts, " UNION ALL ")
        );
        let rows = connection.read(None, &sql, &[(&since, Type::TEXT)]).await?;
        Ok(Self {
            counts: rows[0].get(0),
            has_recent_rows: rows[0].get(1),
            roles: rows[0].get(2),
        })
    }

    pub fn is_same_as(&self, earlier: &Self) -> bool {
        !self.has_recent_rows && self.counts == earlier.counts && self.roles == earlier.roles
    }
}
