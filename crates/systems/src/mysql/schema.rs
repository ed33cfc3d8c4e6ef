//! The tables and other objects of the databases that are read, as they were at one moment.

use rigorrun_judge::catalog::Catalog;
use rigorrun_record::NotRead;

use super::catalog::{self, Tables, catalog_error};
use super::connection::MyConnection;
use super::objects::{self, DdlCounts};
use super::table::Table;
use crate::selection::TableSelection;
use crate::{SystemError, sql};

#[derive(PartialEq)]
pub struct Schema {
    /// The URL's, and then any others that the project names.
    pub databases: Vec<String>,
    pub tables: Tables,
    /// The other tables in those databases.
    pub unread: Tables,
    pub objects: sql::Objects,
}

impl Schema {
    /// `connection` must hold a snapshot.
    pub async fn read(
        connection: &MyConnection,
        selection: &TableSelection,
        counts: &DdlCounts,
    ) -> Result<Self, SystemError> {
        let databases = databases(connection, selection).await?;
        let mut objects = objects::read(connection, &databases, counts).await?;
        let (mut tables, mut unread) = (Tables::new(), Tables::new());
        for database in &databases {
            if !catalog::may_read_all(connection, database).await? {
                return Err(SystemError::Refused(format!(
                    "our user may not read all of the database `{database}`, and MySQL hides the \
                     tables that it may not read; run GRANT SELECT ON `{database}`.* for it"
                )));
            }
            let is_listed = selection.schemas.contains(database)
                || (selection.schemas.is_empty() && *database == databases[0]);
            for (name, table) in catalog::describe(connection, &databases[0], database).await? {
                if selection.covers(&name) && (is_listed || selection.names(&name)) {
                    tables.insert(name, table);
                } else {
                    objects.insert(format!("table {name}"), table.definition.clone());
                    unread.insert(name, table);
                }
            }
        }
        Ok(Self {
            databases,
            tables,
            unread,
            objects,
        })
    }

    pub fn all_tables(&self) -> impl Iterator<Item = &Table> {
        self.tables.values().chain(self.unread.values())
    }

    pub fn check(&self, selection: &TableSelection) -> Result<(), SystemError> {
        let databases = Vec::from_iter(self.databases.iter().map(String::as_str));
        let tables = Vec::from_iter(self.all_tables().map(|it| it.name.as_str()));
        selection.check(&databases, &tables)
    }

    pub fn catalog(&self) -> Catalog {
        let described = |table: &Table| (table.name.clone(), table.info.clone());
        self.tables.values().map(described).collect()
    }

    pub fn not_read(&self) -> NotRead {
        NotRead {
            tables: self.unread.keys().cloned().collect(),
            ..NotRead::default()
        }
    }
}

/// To a project, MySQL's databases are schemas.
async fn databases(
    connection: &MyConnection,
    selection: &TableSelection,
) -> Result<Vec<String>, SystemError> {
    let sql = "SELECT schema_name, CAST(schema_name AS BINARY) = CAST(DATABASE() AS BINARY),
          schema_name = DATABASE()
        FROM information_schema.schemata ORDER BY 2 DESC, 3 DESC, 1";
    let rows = connection.read(sql).await.map_err(catalog_error)?;
    if rows.first().is_none_or(|it| it.text(2) != "1") {
        return Err(SystemError::Unreachable("the database is gone".into()));
    }
    let is_named = |name: &String| {
        let prefix = format!("{name}.");
        selection.schemas.contains(name)
            || selection.tables.iter().any(|it| it.starts_with(&prefix))
    };
    let names = rows.iter().map(|it| it.text(0)).enumerate();
    Ok((names
        .filter(|(at, name)| *at == 0 || is_named(name))
        .map(|it| it.1))
    .collect())
}
