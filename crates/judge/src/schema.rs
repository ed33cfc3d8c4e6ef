//! What a system says about itself before any case runs.

use std::collections::BTreeMap;

use crate::suggest;

#[derive(Clone, Debug, Default)]
pub struct Schema {
    pub tables: BTreeMap<String, TableSchema>,
    pub tenancy: Tenancy,
    /// Rows that every attempt starts with: the name that cases use, and the row's table.
    pub named: BTreeMap<String, String>,
}

#[derive(Clone, Debug)]
pub struct TableSchema {
    /// The column that identifies a row. It never changes.
    pub key: String,
    pub columns: Vec<String>,
}

#[derive(Clone, Debug, Default)]
pub struct Tenancy {
    pub tenants: Option<String>,
    pub users: Option<String>,
    pub links: Vec<Link>,
    pub outbound: Vec<Outbound>,
}

/// `table.column` holds the key of a row in `target`.
#[derive(Clone, Debug)]
pub struct Link {
    pub table: String,
    pub column: String,
    pub target: String,
}

/// Each new row of `table` left the system, for the address in the column `to`.
#[derive(Clone, Debug)]
pub struct Outbound {
    pub table: String,
    pub to: String,
}

impl Schema {
    pub(crate) fn table(&self, name: &str) -> Result<&TableSchema, String> {
        self.tables.get(name).ok_or_else(|| {
            let fix = suggest::instead(name, self.tables.keys());
            format!("there is no table `{name}`; {fix}")
        })
    }

    /// Checks the first step of a dotted path; what lies inside a JSON column is not known.
    pub(crate) fn check_column(&self, table: &str, path: &str) -> Result<(), String> {
        let columns = &self.table(table)?.columns;
        let column = path.split('.').next().unwrap_or(path);
        if columns.iter().any(|known| known == column || known == path) {
            return Ok(());
        }
        let fix = suggest::instead(column, columns);
        Err(format!("`{table}` has no column `{column}`; {fix}"))
    }
}

impl Tenancy {
    pub(crate) fn recipient_column(&self, table: &str) -> Option<&str> {
        let outbound = self.outbound.iter().find(|out| out.table == table)?;
        Some(&outbound.to)
    }
}
