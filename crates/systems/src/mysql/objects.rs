//! What a database holds besides rows, and the counters that tell when to look at it again.

use std::collections::BTreeMap;

use super::catalog::{about, catalog_error, may_read_all, table_name};
use super::connection::{Cells, MyConnection};
use crate::SystemError;
use crate::sql::{Objects, joined};

/// Each query gives a name and then whatever defines the object.
const IN_A_DATABASE: [(&str, &str); 5] = [
    (
        "view",
        "SELECT table_name, view_definition, definer, security_type, check_option
         FROM information_schema.views WHERE table_schema = ?",
    ),
    (
        "trigger",
        "SELECT trigger_name, event_object_table, event_manipulation, action_timing, action_statement
         FROM information_schema.triggers WHERE event_object_schema = ?",
    ),
    (
        "routine",
        "SELECT routine_name, routine_type, routine_definition, definer, security_type, last_altered
         FROM information_schema.routines WHERE routine_schema = ? ORDER BY routine_type",
    ),
    (
        "event",
        "SELECT event_name, event_definition, last_altered
         FROM information_schema.events WHERE event_schema = ?",
    ),
    (
        "index",
        "SELECT CONCAT(index_name, ' on ', table_name), non_unique, column_name, sub_part
         FROM information_schema.statistics WHERE index_name <> 'PRIMARY' AND table_schema = ?
         ORDER BY seq_in_index",
    ),
];

/// The privileges that reach the database. A grant's database may be a pattern.
const GRANTS: &str = "
    SELECT grantee, CONCAT_WS(' ', privilege_type, is_grantable)
      FROM information_schema.user_privileges
      WHERE privilege_type NOT REGEXP '^(USAGE|REPLICATION|BINLOG)'
    UNION ALL SELECT grantee, CONCAT_WS(' ', privilege_type, is_grantable, table_schema)
      FROM information_schema.schema_privileges WHERE ? LIKE table_schema
    UNION ALL SELECT grantee, CONCAT_WS(' ', privilege_type, is_grantable, table_name)
      FROM information_schema.table_privileges WHERE table_schema = ?
    UNION ALL SELECT grantee, CONCAT_WS(' ', privilege_type, table_name, column_name)
      FROM information_schema.column_privileges WHERE table_schema = ?
    ORDER BY 1, 2";

const MARIADB_ROLES: &str =
    "SELECT CONCAT(QUOTE(User), '@', QUOTE(Host)), CONCAT(QUOTE(Role), '@', QUOTE(''))
    FROM mysql.roles_mapping ORDER BY 1, 2";
const MYSQL_ROLES: &str = "SELECT CONCAT(QUOTE(to_user), '@', QUOTE(to_host)),
    CONCAT(QUOTE(from_user), '@', QUOTE(from_host)) FROM mysql.role_edges ORDER BY 1, 2";

/// Kinds of object, the privilege that shows them, and what the statements that change them end in.
const SHOWN_BY: [(&str, &str, &[&str]); 4] = [
    ("a trigger", "TRIGGER", &["_trigger"]),
    ("a view", "SHOW VIEW", &["_view"]),
    ("a routine", "EXECUTE", &["_procedure", "_function"]),
    ("an event", "EVENT", &["_event"]),
];

/// How many statements of each kind that changes a definition or a grant the server has begun, in
/// any database.
#[derive(Clone, Default, PartialEq)]
pub struct DdlCounts(BTreeMap<String, u64>);

impl DdlCounts {
    pub async fn read(connection: &MyConnection) -> Result<Self, SystemError> {
        let sql = "SHOW GLOBAL STATUS WHERE Variable_name
            REGEXP '^Com_(alter|create|drop|rename|grant|revoke|truncate|optimize|import)'
            AND Variable_name NOT LIKE '%temporary%' AND Value <> '0'";
        let rows = connection.read(sql).await.map_err(catalog_error)?;
        let count = |it: &Cells| (it.text(0), it.number(1).unwrap_or_default());
        Ok(Self(rows.iter().map(count).collect()))
    }

    fn of(&self, parts: &[&str]) -> String {
        let is_counted = |name: &str| parts.iter().any(|it| name.contains(it));
        let counts = self.0.iter().filter(|it| is_counted(it.0));
        counts.map(|it| it.1).sum::<u64>().to_string()
    }
}

/// The server hides an object from a user who lacks the privilege for its kind. The count of the
/// statements that change that kind then stands in for all of them.
pub async fn read(
    connection: &MyConnection,
    databases: &[String],
    counts: &DdlCounts,
) -> Result<Objects, SystemError> {
    let mut objects = Objects::new();
    let own_grants = connection.read("SHOW GRANTS").await;
    let own_grants = own_grants.map_err(catalog_error)?;
    for database in databases {
        for (kind, sql) in IN_A_DATABASE {
            for row in about(connection, sql, database).await? {
                let name = format!(
                    "{kind} {}",
                    table_name(&databases[0], database, &row.text(0))
                );
                *objects.entry(name).or_default() += &state(&row);
            }
        }
        for row in about(connection, GRANTS, database).await? {
            *objects.entry(account(&row.text(0))).or_default() += &state(&row);
        }
        for (kind, privilege, statements) in SHOWN_BY {
            if !own_grants
                .iter()
                .any(|it| gives(&it.text(0), privilege, database))
            {
                objects.insert(hidden_name(kind, privilege), counts.of(statements));
            }
        }
    }
    if !may_read_all(connection, "mysql").await? {
        let name = hidden_name("an account", "SELECT on `mysql`");
        objects.insert(name, counts.of(&["_grant", "_revoke"]));
        return Ok(objects);
    }
    let roles = match connection.is_mariadb {
        true => MARIADB_ROLES,
        false => MYSQL_ROLES,
    };
    for row in connection.read(roles).await.map_err(catalog_error)? {
        if objects.contains_key(&account(&row.text(1))) {
            *objects.entry(account(&row.text(0))).or_default() += &state(&row);
        }
    }
    Ok(objects)
}

fn hidden_name(kind: &str, privilege: &str) -> String {
    format!("{kind} on the server, which we may not see without {privilege},")
}

/// Whether our user has one of the privileges in `SHOWN_BY`, in every database that is read.
pub fn is_granted(objects: &Objects, privilege: &str) -> bool {
    let mut kinds = SHOWN_BY.iter().filter(|it| it.1 == privilege);
    kinds.any(|it| !objects.contains_key(&hidden_name(it.0, privilege)))
}

fn account(grantee: &str) -> String {
    format!("the access of {}", grantee.trim_end_matches("@''"))
}

fn state(row: &Cells) -> String {
    joined((1..row.0.len()).map(|at| format!("{:?};", row.get(at))), "")
}

/// Whether a line of `SHOW GRANTS` gives this privilege on the whole database.
fn gives(line: &str, privilege: &str, database: &str) -> bool {
    let parts = line
        .strip_prefix("GRANT ")
        .and_then(|it| it.split_once(" ON "));
    parts.is_some_and(|(privileges, rest)| {
        let rest = rest.replace(['`', '\\'], "");
        (privileges.split(", ")).any(|it| it == privilege || it == "ALL PRIVILEGES")
            && (rest.starts_with("*.* ") || rest.starts_with(&format!("{database}.* ")))
    })
}
