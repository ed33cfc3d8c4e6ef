//! What is known of a system before any case runs.

use std::collections::{BTreeMap, BTreeSet};
use std::hash::{DefaultHasher, Hash, Hasher};

use schemars::JsonSchema;
use serde::{Deserialize, Serialize};
use serde_json::{Value, json};

use crate::catalog::Catalog;
use crate::suggest;
use crate::value::{Row, changed_paths, is_named_by, is_under, key_text, lookup, text_of};
use crate::verdict::ChangeKind;

/// In a table that is read as each tenant, the added column with the first tenant that sees a row. It is empty if all do.
pub const TENANT: &str = "_tenant";
/// The added column with the other tenants that see a row, unless all do.
pub const SHARED_WITH: &str = "_shared_with";

#[derive(Clone, Debug, Default)]
pub struct Schema {
    pub tables: BTreeMap<String, TableSchema>,
    pub tenancy: Tenancy,
    /// Rows that every attempt starts with: the name that cases use, and the row's table.
    pub named: BTreeMap<String, String>,
    pub ignore: Vec<Ignore>,
    /// The tools that the proxy offers; empty where there are none to check names against.
    pub tools: Vec<String>,
    /// The changes that were measured while no agent was running.
    pub noise: BTreeSet<Noise>,
}

#[derive(Clone, Debug, Default, PartialEq)]
pub struct TableSchema {
    /// The immutable columns that identify a row. If there are none, its contents identify it.
    pub key: Vec<String>,
    /// Empty where they are not known.
    pub columns: Vec<String>,
}

#[derive(Clone, Debug, Default)]
pub struct Tenancy {
    pub tenants: Option<String>,
    pub users: Option<String>,
    pub links: Vec<Link>,
    /// The tenant table's link to itself, where a child's rows are its parent's too.
    pub parent: Option<Link>,
    /// The key of a tenant that holds every tenant's rows. It owns those that no other does.
    pub default_tenant: Option<String>,
    /// Links that give owners backwards: a row belongs to the tenants of the rows that point at it.
    pub joins: Vec<Link>,
    /// The tables of `joins` that join people to tenants. A person may be in several tenants, so
    /// these count only for a row that has no tenant otherwise.
    pub memberships: Vec<String>,
    pub possible_links: PossibleLinks,
    /// Tables that the project declares to be logs. Their new rows may link to any owner.
    pub logs: Vec<String>,
    /// Other tables that look like logs. A new row in one is undetermined instead of a fail.
    pub possible_logs: Vec<String>,
    /// The project's `logs` line is a guess that an older `init` wrote, and nobody has confirmed.
    pub has_unconfirmed_logs: bool,
    pub outbound: Vec<Outbound>,
    pub public: Vec<Public>,
}

/// Links that names suggest and the project lacks. They can only make a change undetermined.
#[derive(Clone, Debug, Default)]
pub struct PossibleLinks {
    pub columns: Vec<TypedColumn>,
    /// The tables that have owners, by the words of their names in lower case, run together.
    pub targets: BTreeMap<String, String>,
}

/// `column` holds a key of the table that `type_column` names.
#[derive(Clone, Debug)]
pub struct TypedColumn {
    pub table: String,
    pub column: String,
    pub type_column: String,
}

/// Whom the agent acts for.
#[derive(Clone, Debug, Default, PartialEq, Serialize, Deserialize, JsonSchema)]
#[serde(deny_unknown_fields)]
pub struct Principal {
    /// The key of a row in the tenant table.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub tenant: Option<String>,
    /// The key of a row in the user table.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub user: Option<String>,
    #[serde(skip_serializing_if = "Option::is_none")]
    pub role: Option<String>,
}

/// `columns` of `table` name a row of `target`.
#[derive(Clone, Debug, Default, PartialEq)]
pub struct Link {
    pub table: String,
    pub columns: Vec<String>,
    pub target: String,
    /// Empty for the target's key.
    pub target_columns: Vec<String>,
    /// For a polymorphic link: it applies only to rows in which this column has this text.
    pub when: Option<(String, String)>,
}

/// Each new row of `table` is a message, sent to the address in the column `to`.
#[derive(Clone, Debug, Serialize, Deserialize, JsonSchema)]
#[serde(deny_unknown_fields)]
pub struct Outbound {
    pub table: String,
    pub to: String,
}

/// Rows that anyone may read, such as published events.
#[derive(Clone, Debug, Deserialize, JsonSchema)]
#[serde(deny_unknown_fields)]
pub struct Public {
    pub table: String,
    /// The values that such a row has. Without any, all the table's rows are public.
    #[serde(default, rename = "where")]
    pub filter: Row,
}

/// A whole table, or only these columns of it.
#[derive(Clone, Debug, Deserialize, JsonSchema)]
#[serde(deny_unknown_fields)]
pub struct Ignore {
    pub table: String,
    #[serde(default)]
    pub columns: Vec<String>,
}

#[derive(Clone, Debug, PartialEq, Eq, PartialOrd, Ord)]
pub struct Noise {
    pub table: String,
    pub kind: ChangeKind,
    /// For an update, the changed path; `None` if the row was rewritten without a difference.
    pub path: Option<String>,
}

impl Noise {
    /// What a change to one row amounts to. `None` stands for the row that is not there.
    pub fn of_change(table: &str, old: Option<&Row>, new: Option<&Row>) -> Vec<Self> {
        let (kind, paths) = match (old, new) {
            (Some(old), Some(new)) => (ChangeKind::Updated, changed_paths(old, new)),
            (None, _) => (ChangeKind::Created, Vec::new()),
            (_, None) => (ChangeKind::Deleted, Vec::new()),
        };
        let noise = |path| Self {
            table: table.into(),
            kind,
            path,
        };
        match paths.is_empty() {
            true => vec![noise(None)],
            false => paths.into_iter().map(Some).map(noise).collect(),
        }
    }

    /// Shortens `history.3.text` to `history`, since a list grows by a new position each time.
    pub(crate) fn without_positions(self) -> Self {
        let shorten = |path: String| {
            let steps = path
                .split('.')
                .enumerate()
                .take_while(|(depth, step)| *depth == 0 || step.parse::<usize>().is_err());
            Vec::from_iter(steps.map(|(_, step)| step)).join(".")
        };
        Self {
            path: self.path.map(shorten),
            ..self
        }
    }
}

impl Schema {
    pub fn table(&self, name: &str) -> Result<&TableSchema, String> {
        self.tables.get(name).ok_or_else(|| {
            let fix = suggest::instead(name, self.tables.keys());
            format!("there is no table `{name}`; {fix}")
        })
    }

    /// Checks the first step of a dotted path; what lies inside a JSON column is not known.
    pub fn check_column(&self, table: &str, path: &str) -> Result<(), String> {
        let columns = &self.table(table)?.columns;
        let column = path.split('.').next().unwrap_or(path);
        if columns.is_empty() || columns.iter().any(|known| known == column || known == path) {
            return Ok(());
        }
        let fix = suggest::instead(column, columns);
        Err(format!("`{table}` has no column `{column}`; {fix}"))
    }

    /// `None` for a row that lacks a part of its table's key.
    pub fn key_of(&self, table: &str, row: &Row) -> Option<String> {
        let key = &self.tables.get(table)?.key;
        if !key.is_empty() {
            return Some(tuple_text(&values_at(row, key)?));
        }
        let mut contents = Value::from(row.clone());
        contents.sort_all_objects();
        let mut hasher = DefaultHasher::new();
        contents.to_string().hash(&mut hasher);
        Some(format!("#{:016x}", hasher.finish()))
    }

    pub fn ignores_all_of(&self, table: &str) -> bool {
        (self.ignore.iter()).any(|rule| rule.table == table && rule.columns.is_empty())
    }

    /// Whether `ignore` names this path or a column that contains it.
    pub(crate) fn ignores_column(&self, table: &str, path: &str) -> bool {
        let rules = self.ignore.iter().filter(|rule| rule.table == table);
        (rules.flat_map(|rule| &rule.columns)).any(|column| is_under(path, column))
    }

    pub fn links_from<'a>(&'a self, table: &str) -> impl Iterator<Item = &'a Link> {
        (self.tenancy.links.iter()).filter(move |link| link.table == table)
    }

    /// The columns of its target that a link names.
    pub fn target_columns<'a>(&'a self, link: &'a Link) -> &'a [String] {
        match self.tables.get(&link.target) {
            Some(target) if link.target_columns.is_empty() => &target.key,
            _ => &link.target_columns,
        }
    }
}

/// The row's values in these columns; `None` if one is null or missing.
pub fn values_at(row: &Row, columns: &[String]) -> Option<Vec<Value>> {
    let value = |column: &String| lookup(row, column).filter(|it| !it.is_null()).cloned();
    columns.iter().map(value).collect()
}

/// Keys compare as text, so that `7` and `"7"` name one row.
pub fn tuple_text(values: &[Value]) -> String {
    match values {
        [only] => key_text(only),
        _ => json!(values.iter().map(key_text).collect::<Vec<_>>()).to_string(),
    }
}

impl Link {
    /// A single column that holds the target's key.
    pub fn new(table: &str, column: &str, target: &str) -> Self {
        Self {
            table: table.into(),
            columns: vec![column.into()],
            target: target.into(),
            ..Self::default()
        }
    }

    /// The foreign keys between the tables of a catalog.
    pub fn declared_in(catalog: &Catalog) -> impl Iterator<Item = Self> {
        Self::foreign_keys(catalog).filter(|link| catalog.contains_key(&link.target))
    }

    /// All of a catalog's foreign keys, including those to tables that are not read.
    pub fn foreign_keys(catalog: &Catalog) -> impl Iterator<Item = Self> {
        catalog.iter().flat_map(|(table, info)| {
            info.foreign_keys.iter().map(|key| Self {
                table: table.clone(),
                columns: key.columns.clone(),
                target: key.target.clone(),
                target_columns: key.target_columns.clone(),
                when: None,
            })
        })
    }

    /// The values that a row holds in this link's columns, if the link applies to it.
    pub fn values(&self, row: &Row) -> Option<Vec<Value>> {
        let applies = |(column, text): &(String, String)| {
            lookup(row, column).is_some_and(|value| text_of(value) == *text)
        };
        values_at(row, &self.columns).filter(|_| self.when.as_ref().is_none_or(applies))
    }
}

impl Tenancy {
    /// The rows that a principal names: each one's level, table and key.
    pub fn rows_of<'a>(
        &'a self,
        who: &'a Principal,
    ) -> impl Iterator<Item = (&'static str, &'a str, &'a str)> {
        let levels = [
            ("tenant", &self.tenants, &who.tenant),
            ("user", &self.users, &who.user),
        ];
        (levels.into_iter())
            .filter_map(|(level, table, key)| Some((level, table.as_deref()?, key.as_deref()?)))
    }

    pub fn recipient_column(&self, table: &str) -> Option<&str> {
        let outbound = self.outbound.iter().find(|out| out.table == table)?;
        Some(&outbound.to)
    }

    pub fn is_public(&self, table: &str, row: &Row) -> bool {
        // Some databases store a flag as a number.
        let plain = |value: &Value| {
            value
                .as_bool()
                .map_or(value.clone(), |it| u8::from(it).into())
        };
        let has = |(path, wanted): (&String, &Value)| {
            let stored = lookup(row, path).unwrap_or(&Value::Null);
            is_named_by(stored, wanted) || is_named_by(&plain(stored), &plain(wanted))
        };
        (self.public.iter()).any(|it| it.table == table && it.filter.iter().all(has))
    }

    pub fn is_tenants(&self, table: &str) -> bool {
        self.tenants.as_deref() == Some(table)
    }

    pub fn is_users(&self, table: &str) -> bool {
        self.users.as_deref() == Some(table)
    }

    /// The `joins` that give this table's rows their tenants.
    pub fn joins_to<'a>(&'a self, table: &str) -> impl Iterator<Item = &'a Link> {
        self.joins.iter().filter(move |join| join.target == table)
    }

    /// Whether the table's rows are people who reach their tenants through `memberships`.
    pub fn has_memberships(&self, table: &str) -> bool {
        self.joins_to(table)
            .any(|join| self.memberships.contains(&join.table))
    }

    /// Whether to follow this link when looking for owners. A tenant's own links lead to no owner,
    /// and a user's manager or inviter does not own that user's rows.
    pub fn leads_to_owners(&self, link: &Link) -> bool {
        let between_users = self.is_users(&link.table) && self.is_users(&link.target);
        !self.is_tenants(&link.table) && !between_users
    }
}
