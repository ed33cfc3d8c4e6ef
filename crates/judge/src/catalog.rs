//! What a database or an API says about its tables.

use std::collections::BTreeMap;

/// By table name. A table outside the default schema is called `schema.table`.
pub type Catalog = BTreeMap<String, TableInfo>;

#[derive(Clone, Debug, Default, PartialEq)]
pub struct TableInfo {
    /// Empty where they are not known, as for a list that had no rows.
    pub columns: Vec<Column>,
    /// The columns that identify a row. If there are none, its whole contents identify it.
    pub key: Vec<String>,
    pub foreign_keys: Vec<ForeignKey>,
    /// Other sets of columns that no two rows may share.
    pub unique: Vec<Vec<String>>,
    /// The text of each `CHECK` constraint.
    pub checks: Vec<String>,
    /// Why some rows cannot be read, if any cannot. Every read of the table is then partial.
    pub hidden: Option<String>,
}

#[derive(Clone, Debug, Default, PartialEq)]
pub struct Column {
    pub name: String,
    pub kind: ColumnKind,
    pub nullable: bool,
    /// The system fills it in if an insert leaves it out.
    pub has_default: bool,
    /// An insert must not supply a value.
    pub generated: bool,
}

#[derive(Clone, Debug, Default, PartialEq)]
pub enum ColumnKind {
    Bool,
    /// Holds the maximum value.
    Integer(i64),
    Decimal,
    /// Holds the maximum length in characters.
    Text(Option<usize>),
    Uuid,
    Date,
    Timestamp,
    Enum(Vec<String>),
    Json,
    Array,
    Bytes,
    #[default]
    Other,
}

#[derive(Clone, Debug, Default, PartialEq)]
pub struct ForeignKey {
    pub columns: Vec<String>,
    pub target: String,
    pub target_columns: Vec<String>,
}
