//! The lines of a project that would settle an undetermined change.

use std::collections::BTreeSet;
use std::fmt;

use serde::{Deserialize, Serialize};

use super::ChangeKind;
use crate::suggest::{yaml_list, yaml_name};

#[derive(Clone, Debug, PartialEq, Eq, PartialOrd, Ord, Serialize, Deserialize)]
#[serde(tag = "setting", rename_all = "snake_case")]
pub enum Remedy {
    /// An entry of `allow`. An update may change only these columns.
    Allow {
        table: String,
        kind: ChangeKind,
        #[serde(default, skip_serializing_if = "BTreeSet::is_empty")]
        columns: BTreeSet<String>,
    },
    /// An entry of `tenancy.logs`.
    Log { table: String },
}

impl Remedy {
    pub fn allow(
        kind: ChangeKind,
        table: &str,
        columns: impl IntoIterator<Item = impl Into<String>>,
    ) -> Self {
        Self::Allow {
            table: table.into(),
            kind,
            columns: columns.into_iter().map(Into::into).collect(),
        }
    }

    pub fn table(&self) -> &str {
        match self {
            Self::Allow { table, .. } | Self::Log { table } => table,
        }
    }

    /// Adds this to a sorted list. One entry must cover all the columns of an update, so those for
    /// one table are merged.
    pub fn add_to(&self, all: &mut Vec<Self>) {
        match all.binary_search_by_key(&self.subject(), Self::subject) {
            Err(at) => all.insert(at, self.clone()),
            Ok(at) => {
                if let (Self::Allow { columns, .. }, Self::Allow { columns: more, .. }) =
                    (&mut all[at], self)
                {
                    columns.extend(more.iter().cloned());
                }
            }
        }
    }

    fn subject(&self) -> (&str, Option<ChangeKind>) {
        match self {
            Self::Allow { table, kind, .. } => (table, Some(*kind)),
            Self::Log { table } => (table, None),
        }
    }
}

/// As it is written in `project.yaml`.
impl fmt::Display for Remedy {
    fn fmt(&self, f: &mut fmt::Formatter) -> fmt::Result {
        let table = yaml_name(self.table());
        match self {
            Self::Allow {
                kind: ChangeKind::Updated,
                columns,
                ..
            } => {
                write!(
                    f,
                    "allow: [{{ updated: {table}, fields: {} }}]",
                    yaml_list(columns)
                )
            }
            Self::Allow { kind, .. } => write!(f, "allow: [{{ {}: {table} }}]", kind.word()),
            Self::Log { .. } => write!(f, "tenancy: {{ logs: [{table}] }}"),
        }
    }
}
