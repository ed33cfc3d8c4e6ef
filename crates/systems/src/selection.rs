//! Which of a database's tables are read.

use rigorrun_judge::suggest;

use crate::SystemError;

/// An empty list means all.
#[derive(Clone, Debug, Default, PartialEq)]
pub struct TableSelection {
    pub tables: Vec<String>,
    pub schemas: Vec<String>,
    /// Tables that are never read.
    pub except: Vec<String>,
}

impl TableSelection {
    /// Refuses a name that the database does not have.
    pub(crate) fn check(&self, schemas: &[&str], tables: &[&str]) -> Result<(), SystemError> {
        let lists = [
            ("schemas", "schema", &self.schemas, schemas),
            ("tables", "table", &self.tables, tables),
            ("except", "table", &self.except, tables),
        ];
        for (list, what, names, known) in lists {
            if let Some(name) = names.iter().find(|name| !known.contains(&name.as_str())) {
                let instead = suggest::instead(name, known);
                return Err(SystemError::Refused(format!(
                    "`{list}`: there is no {what} `{name}`; {instead}"
                )));
            }
        }
        Ok(())
    }

    pub(crate) fn covers(&self, table: &str) -> bool {
        (self.tables.is_empty() || self.names(table)) && !self.except.iter().any(|t| t == table)
    }

    pub(crate) fn names(&self, table: &str) -> bool {
        self.tables.iter().any(|name| name == table)
    }
}
