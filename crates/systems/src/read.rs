//! What a project asks to be read from a connection.

use rigorrun_judge::value::Row;
use serde::Serialize;
use serde_json::{Value, json};

use crate::selection::TableSelection;

#[derive(Clone, Debug, PartialEq)]
pub enum Read {
    /// All that a database or a sink has.
    Everything,
    Tables(TableSelection),
    Call(CallRead),
    Page(PageRead),
}

/// Which reads a kind of connection takes.
#[derive(Clone, Copy, PartialEq)]
pub enum ReadKind {
    Everything,
    /// `Tables`, or `Everything`.
    Tables,
    Call,
    Page,
}

/// A call whose answer is rows of a table.
#[derive(Clone, Debug, Default, PartialEq, Serialize)]
pub struct CallRead {
    pub call: String,
    /// The table for each of whose rows the call is made.
    #[serde(rename = "for", skip_serializing_if = "Option::is_none")]
    pub parent: Option<String>,
    #[serde(skip_serializing_if = "Row::is_empty")]
    pub args: Row,
    #[serde(skip_serializing_if = "Option::is_none")]
    pub table: Option<String>,
    /// A JSONPath to the rows.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub rows: Option<String>,
    #[serde(skip_serializing_if = "Vec::is_empty")]
    pub key: Vec<String>,
    /// The user says that it lists every row, in every state.
    #[serde(skip_serializing_if = "std::ops::Not::not")]
    pub complete: bool,
}

/// A part of a page whose contents are rows of a table.
#[derive(Clone, Debug, Default, PartialEq, Serialize)]
pub struct PageRead {
    pub page: String,
    pub table: String,
    /// Selects a table or a list.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub rows: Option<String>,
    /// Selects labelled fields, which make one row.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub fields: Option<String>,
    #[serde(skip_serializing_if = "Vec::is_empty")]
    pub key: Vec<String>,
    /// Selects the control that leads to the next page.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub next: Option<String>,
    /// Words that the page shows when it has no rows.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub empty: Option<String>,
    /// The column whose link leads to a page with more of the row's `fields`.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub follow: Option<String>,
    /// The user says that it lists every row, in every state.
    #[serde(skip_serializing_if = "std::ops::Not::not")]
    pub complete: bool,
}

impl Read {
    pub fn as_call(&self) -> Option<&CallRead> {
        match self {
            Self::Call(read) => Some(read),
            _ => None,
        }
    }

    pub fn as_page(&self) -> Option<&PageRead> {
        match self {
            Self::Page(read) => Some(read),
            _ => None,
        }
    }

    /// This read of the connection `from`, as an item of a project's `reads`.
    pub fn to_entry(&self, from: &str) -> Value {
        let settings = match self {
            Self::Everything => json!({}),
            Self::Tables(it) => {
                json!({ "tables": it.tables, "schemas": it.schemas, "except": it.except })
            }
            Self::Call(read) => json!(read),
            Self::Page(read) => json!(read),
        };
        let mut entry = Row::from_iter([("from".into(), from.into())]);
        entry.extend(settings.as_object().cloned().unwrap_or_default());
        entry.into()
    }
}

/// Combines a database's reads.
pub(crate) fn selected_tables(reads: &[Read]) -> TableSelection {
    let mut all = TableSelection::default();
    for read in reads {
        if let Read::Tables(selection) = read {
            all.tables.extend_from_slice(&selection.tables);
            all.schemas.extend_from_slice(&selection.schemas);
            all.except.extend_from_slice(&selection.except);
        }
    }
    all
}
