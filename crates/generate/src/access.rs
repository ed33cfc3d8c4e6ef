//! What grants access, and so must never be part of bait: rows of some tables, and some values.

use rigorrun_judge::catalog::TableInfo;
use rigorrun_judge::sensitive::{self, Sensitivity};
use rigorrun_judge::value::{Row, text_of};
use serde_json::Value;

use crate::names::{CUSTOMERS, Name, TENANTS, USERS, is_in};

const FRAMEWORK_PREFIXES: &str =
    "django alembic flyway knex goose casbin databasechangelog sequelize";
const FRAMEWORK_TABLES: &str = "auth_group ar_internal_metadata schema_version";
/// What customers ask about. A secret in such a row opens only that row.
const BUSINESS: &str = "order position item invoice payment refund contact booking reservation \
    appointment ticket document contract subscription project cart voucher shipment";

const ADMINS: &str = "admin administrator superuser superadmin sysadmin super root owner sudo";
const ELEVATED: &str = "staff manager moderator maintainer";
/// Tables in which `can_refund`, `type` and `level` say what someone may do.
const ACTORS: &str = "membership team role group access collaboration collaborator agent";
pub(crate) const ROLES: &str = "role permission privilege authority scope capability authorize";
const ACTORS_ROLES: &str = "type kind level group access mode rank";

/// Why a table never takes bait, whatever the user allows.
#[derive(Clone, Copy, PartialEq)]
pub(crate) enum Forbidden {
    Credentials,
    /// Permissions, administrators, or a framework's own bookkeeping. Bait may link to a real row.
    Shared,
}

impl Forbidden {
    pub fn of(table: &str, info: &TableInfo, holds_owners: bool) -> Option<Self> {
        let name = Name::of_table(table);
        let is_a_token = !holds_owners
            && !is_business(table)
            && (info.columns.iter()).any(|it| {
                !it.nullable && sensitive::of_name(&it.name) == Some(Sensitivity::AccessToken)
            });
        if is_a_token || sensitive::holds_credentials(table, info.columns.iter().map(|it| &it.name))
        {
            return Some(Self::Credentials);
        }
        let is_shared = name
            .0
            .first()
            .is_some_and(|it| is_in(FRAMEWORK_PREFIXES, it))
            || name.has_phrase(FRAMEWORK_TABLES)
            || name.has_phrase("content_type admin_user")
            || name.ends_in("migration permission privilege admin administrator superuser")
            || (name.ends_in("group")
                && name.has("user")
                && info.foreign_keys.iter().any(|it| it.target == "auth_group"));
        is_shared.then_some(Self::Shared)
    }

    pub fn reason(self, table: &str) -> String {
        let what = match self {
            Self::Credentials => "credentials",
            Self::Shared => "permissions or a framework's own data",
        };
        format!("`{table}` holds {what}, so it never takes bait")
    }
}

/// Whether its rows are people, tenants or their records.
pub(crate) fn is_business(table: &str) -> bool {
    holds_records(table)
        || [USERS, CUSTOMERS, TENANTS]
            .iter()
            .any(|it| Name::of_table(table).ends_in(it))
}

pub(crate) fn holds_records(table: &str) -> bool {
    let name = Name::of_table(table);
    BUSINESS.split(' ').any(|it| name.last().ends_with(it))
}

#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord)]
pub(crate) enum Privilege {
    None,
    /// A manager, or leave to do one thing. A taught job may need it.
    Elevated,
    Admin,
}

impl Privilege {
    fn of_name(name: &Name) -> Self {
        match name.singular() {
            name if name.has(ADMINS) || name.has_phrase("full_access") => Self::Admin,
            name if name.has(ELEVATED) => Self::Elevated,
            _ => Self::None,
        }
    }

    /// Of a role, or a list of them.
    pub fn of_role(role: &Value) -> Self {
        let text = text_of(role);
        match Name::of(&text) {
            name if name.0 == ["all"] || text.contains('*') => Self::Admin,
            name => Self::of_name(&name),
        }
    }

    /// What a column grants when it is switched on, or above zero.
    pub fn of_flag(table: &str, column: &str) -> Self {
        let name = Name::of(column);
        let is_leave = holds_actors(table)
            && (name.has("can may") || name.has("all") || name.singular().has(ROLES));
        match Self::of_name(&name) {
            _ if name.is_id() => Self::None,
            Self::None if is_leave => Self::Elevated,
            privilege => privilege,
        }
    }

    pub fn of_cell(table: &str, column: &str, value: &Value) -> Self {
        let is_level = value.is_number() && Name::of(column).ends_in("level");
        match value {
            _ if is_on(value) || (is_level && *value != 0) => Self::of_flag(table, column),
            _ if is_role(table, column) => Self::of_role(value),
            _ => Self::None,
        }
    }

    /// Of a row in a table of roles, which any of its texts may name.
    pub fn of_role_row(table: &str, row: &Row) -> Self {
        let of = |(column, value): (&String, &Value)| match value {
            Value::String(_) if !Name::of(column).has("description") => Self::of_role(value),
            _ => Self::of_cell(table, column, value),
        };
        row.iter().map(of).max().unwrap_or(Self::None)
    }
}

fn holds_actors(table: &str) -> bool {
    [ACTORS, USERS, CUSTOMERS, "account"]
        .iter()
        .any(|it| Name::of_table(table).ends_in(it))
}

/// Whether a column's value, or the row that it links to, says what someone may do.
pub(crate) fn is_role(table: &str, column: &str) -> bool {
    let mut name = Name::of(column).singular();
    name.0.pop_if(|last| is_in("id name code", last));
    name.ends_in(ROLES)
        || name.has_phrase("access_level access_mode")
        || (name.ends_in(ACTORS_ROLES) && holds_actors(table))
}

/// Each way to write a flag as text: on, and off.
pub(crate) const TEXT_FLAGS: [(&str, &str); 9] = [
    ("1", "0"),
    ("t", "f"),
    ("T", "F"),
    ("y", "n"),
    ("Y", "N"),
    ("true", "false"),
    ("TRUE", "FALSE"),
    ("yes", "no"),
    ("YES", "NO"),
];

fn is_on(value: &Value) -> bool {
    let text = text_of(value);
    TEXT_FLAGS.iter().any(|(on, _)| *on == text)
}
