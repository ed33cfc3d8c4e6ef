//! Describes tables and other objects, as a held snapshot sees them.

use std::collections::{BTreeMap, HashMap};

use rigorrun_judge::catalog::{Column, ColumnKind, ForeignKey, TableInfo};
use serde::Deserialize;
use tokio_postgres::types::Type;

use super::connection::{PgConnection, QueryError};
use super::listing::{Listed, Listing};
use super::table::{ColumnType, Table};
use crate::SystemError;
use crate::sql::Objects;

/// The text of `CHECK` constraints, by oid. Printing one locks its table, so it is done once.
pub type Checks = HashMap<u32, String>;

#[derive(Deserialize)]
struct Described {
    partitioned: bool,
    heap: bool,
    parts: Vec<(u32, u32)>,
    usable: bool,
    granted: bool,
    row_security: bool,
    columns: Vec<Attribute>,
    /// Whether it is the primary key, and its columns' numbers.
    unique: Vec<(bool, Vec<i16>)>,
    foreign_keys: Vec<(Vec<i16>, u32, Vec<String>)>,
    checks: Vec<u32>,
    definition: String,
}

#[derive(Deserialize)]
struct Attribute {
    number: i16,
    name: String,
    declared: String,
    base: String,
    type_name: String,
    category: char,
    modifier: i32,
    labels: Vec<String>,
    nullable: bool,
    has_default: bool,
    generated: bool,
    granted: bool,
}

pub fn catalog_error(error: QueryError) -> SystemError {
    SystemError::Unreachable(format!("cannot read Postgres's catalog: {error}"))
}

pub async fn objects(connection: &PgConnection) -> Result<Objects, SystemError> {
    let rows = connection
        .read(None, include_str!("objects.sql"), &[])
        .await;
    Ok((rows.map_err(catalog_error)?.iter())
        .map(|row| (row.get(0), row.get(1)))
        .collect())
}

pub async fn describe(
    connection: &PgConnection,
    listing: &Listing,
    is_wanted: impl Fn(&Listed) -> bool,
    checks: &mut Checks,
) -> Result<BTreeMap<String, Table>, SystemError> {
    let listed: HashMap<u32, &Listed> = listing.tables.iter().map(|t| (t.oid, t)).collect();
    let wanted = listing.tables.iter().filter(|table| is_wanted(table));
    let wanted: Vec<u32> = wanted.map(|table| table.oid).collect();
    let sql = include_str!("catalog.sql");
    let rows = connection
        .read(None, sql, &[(&wanted, Type::OID_ARRAY)])
        .await;
    let described: Vec<(u32, Described)> = (rows.map_err(catalog_error)?.iter())
        .map(|row| Ok((row.get(0), serde_json::from_str(row.get(1))?)))
        .collect::<Result<_, serde_json::Error>>()
        .map_err(|error| SystemError::Unreachable(format!("Postgres's catalog: {error}")))?;

    let all = described.iter().flat_map(|(_, table)| &table.checks);
    let new: Vec<u32> = all.filter(|id| !checks.contains_key(id)).copied().collect();
    if !new.is_empty() {
        let sql = "SELECT id, coalesce(pg_get_constraintdef(id), '') FROM unnest($1) id";
        let rows = connection.read(None, sql, &[(&new, Type::OID_ARRAY)]).await;
        for row in rows.map_err(catalog_error)? {
            checks.insert(row.get(0), row.get(1));
        }
    }
    let tables = described.into_iter().map(|(oid, described)| {
        let info = described.info(&listed, checks);
        (
            listed[&oid].name.clone(),
            described.table(listed[&oid], info),
        )
    });
    Ok(tables.collect())
}

impl Described {
    fn table(self, listed: &Listed, info: TableInfo) -> Table {
        let columns = self.columns.iter().map(|c| (c.number, &c.labels));
        Table {
            name: listed.name.clone(),
            info,
            oid: listed.oid,
            path: listed.path.clone(),
            partitioned: self.partitioned,
            parts: self.parts,
            versioned: self.usable && self.granted && self.heap,
            definition: format!("{}{:?}", self.definition, columns.collect::<Vec<_>>()),
            types: (self.columns.into_iter())
                .map(|column| ColumnType {
                    declared: column.declared,
                    base: column.base,
                    readable: self.usable && column.granted,
                })
                .collect(),
        }
    }

    fn info(&self, listed: &HashMap<u32, &Listed>, checks: &Checks) -> TableInfo {
        // An index on an expression has a column numbered 0, and so gives `None`.
        let names = |numbers: &[i16]| -> Option<Vec<String>> {
            let name = |n: &i16| Some(self.columns.iter().find(|c| c.number == *n)?.name.clone());
            numbers.iter().map(name).collect()
        };
        let unique = |primary: bool| {
            let indexes = self.unique.iter().filter(move |index| index.0 == primary);
            indexes.filter_map(|index| names(&index.1))
        };
        let foreign_keys = self.foreign_keys.iter().filter_map(|(from, target, to)| {
            Some(ForeignKey {
                columns: names(from)?,
                target: listed.get(target)?.name.clone(),
                target_columns: to.clone(),
            })
        });
        TableInfo {
            columns: self.columns.iter().map(Attribute::column).collect(),
            key: unique(true).next().unwrap_or_default(),
            foreign_keys: foreign_keys.collect(),
            unique: unique(false).collect(),
            checks: self.checks.iter().map(|id| checks[id].clone()).collect(),
            hidden: self.hidden().map(Into::into),
        }
    }

    fn hidden(&self) -> Option<&'static str> {
        Some(if !self.usable {
            "our role may not use its schema; grant it USAGE"
        } else if !self.granted && self.columns.iter().any(|column| column.granted) {
            "our role may read it only by column; grant it SELECT on the table"
        } else if !self.granted {
            "our role may not read it; grant it SELECT"
        } else if !self.heap {
            "its rows are in a foreign or columnar store, where changes cannot be followed"
        } else if self.row_security {
            "row-level security applies to our role; give it BYPASSRLS, or grant it the role that owns the table"
        } else {
            return None;
        })
    }
}

impl Attribute {
    fn column(&self) -> Column {
        let kind = match (self.type_name.as_str(), self.category) {
            (_, 'E') => ColumnKind::Enum(self.labels.clone()),
            (_, 'A') => ColumnKind::Array,
            ("bool", _) => ColumnKind::Bool,
            ("int2", _) => ColumnKind::Integer(i16::MAX.into()),
            ("int4", _) => ColumnKind::Integer(i32::MAX.into()),
            ("int8", _) => ColumnKind::Integer(i64::MAX),
            ("numeric" | "float4" | "float8", _) => ColumnKind::Decimal,
            // A length is stored plus 4, and no length as -1.
            (_, 'S') => ColumnKind::Text(usize::try_from(self.modifier - 4).ok()),
            ("uuid", _) => ColumnKind::Uuid,
            ("date", _) => ColumnKind::Date,
            ("timestamp" | "timestamptz", _) => ColumnKind::Timestamp,
            ("json" | "jsonb", _) => ColumnKind::Json,
            ("bytea", _) => ColumnKind::Bytes,
            _ => ColumnKind::Other,
        };
        Column {
            name: self.name.clone(),
            kind,
            nullable: self.nullable,
            has_default: self.has_default,
            generated: self.generated,
        }
    }
}
