//! Describes tables from `information_schema`, which shows the present rather than a snapshot.

use std::collections::{BTreeMap, BTreeSet};
use std::sync::LazyLock;

use regex::Regex;
use rigorrun_judge::catalog::{Column, ForeignKey, TableInfo};

use super::column::{Declared, StoredColumn, pattern};
use super::connection::{Cells, MyConnection, QueryError, code, quote, text_literal};
use super::spelling;
use super::table::Table;
use crate::SystemError;

pub type Tables = BTreeMap<String, Table>;

const TABLES: &str = "SELECT table_name, engine, create_time, table_type
    FROM information_schema.tables WHERE table_type IN ('BASE TABLE', 'SYSTEM VERSIONED') AND table_schema = ?";

const COLUMNS: &str = "SELECT table_name, column_name, data_type, column_type,
      character_maximum_length, character_set_name, collation_name, is_nullable, column_default,
      extra, generation_expression
    FROM information_schema.columns WHERE table_schema = ? ORDER BY ordinal_position";

const UNIQUE: &str = "SELECT table_name, index_name, column_name FROM information_schema.statistics
    WHERE non_unique = 0 AND table_schema = ? ORDER BY seq_in_index";

const FOREIGN_KEYS: &str = "SELECT table_name, constraint_name, column_name,
      referenced_table_schema, referenced_table_name, referenced_column_name
    FROM information_schema.key_column_usage
    WHERE referenced_table_name IS NOT NULL AND table_schema = ? ORDER BY ordinal_position";

const MARIADB_CHECKS: &str = "SELECT table_name, check_clause
    FROM information_schema.check_constraints WHERE constraint_schema = ? ORDER BY constraint_name";

const MYSQL_CHECKS: &str = "SELECT t.table_name, c.check_clause
    FROM information_schema.check_constraints c JOIN information_schema.table_constraints t
      USING (constraint_schema, constraint_name)
    WHERE t.constraint_type = 'CHECK' AND t.table_schema = ? ORDER BY constraint_name";

pub fn catalog_error(error: QueryError) -> SystemError {
    SystemError::Unreachable(format!("cannot read MySQL's catalog: {error}"))
}

/// Runs a query in which `?` stands for a database's name.
pub async fn about(
    connection: &MyConnection,
    sql: &str,
    database: &str,
) -> Result<Vec<Cells>, SystemError> {
    let rows = connection
        .read(&sql.replace('?', &text_literal(database)))
        .await;
    rows.map_err(catalog_error)
}

/// Whether our user may read every table that the database has or will have. Only then does the
/// server say that a table is missing, rather than that it is forbidden.
pub async fn may_read_all(connection: &MyConnection, database: &str) -> Result<bool, SystemError> {
    let sql = format!(
        "SELECT 1 FROM {}.`rigorrun: no such table`",
        quote(database)
    );
    match connection.read(&sql).await {
        Err(error) if error.is_any(&code::DENIED) => Ok(false),
        Err(error) if !error.is_any(&[code::NO_SUCH_TABLE]) => Err(catalog_error(error)),
        _ => Ok(true),
    }
}

/// The other databases that have a foreign key into one of these, as far as our user may see.
pub async fn referring_databases(
    connection: &MyConnection,
    databases: &[String],
) -> Result<BTreeSet<String>, SystemError> {
    let sql = "SELECT DISTINCT table_schema, referenced_table_schema
        FROM information_schema.key_column_usage WHERE referenced_table_schema <> table_schema";
    let rows = connection.read(sql).await.map_err(catalog_error)?;
    let refers = |it: &&Cells| databases.contains(&it.text(1)) && !databases.contains(&it.text(0));
    Ok(rows.iter().filter(refers).map(|it| it.text(0)).collect())
}

/// A table outside the URL's database, `home`, is `database.table`.
pub fn table_name(home: &str, database: &str, table: &str) -> String {
    let part = |name: &str| match name.contains(['.', '"']) {
        true => crate::sql::quote(name),
        false => name.to_owned(),
    };
    match database == home {
        true => part(table),
        false => format!("{}.{}", part(database), part(table)),
    }
}

pub async fn describe(
    connection: &MyConnection,
    home: &str,
    database: &str,
) -> Result<Tables, SystemError> {
    let by_table = async |sql: &str| {
        let mut tables = BTreeMap::<String, Vec<Cells>>::new();
        for row in about(connection, sql, database).await? {
            tables.entry(row.text(0)).or_default().push(row);
        }
        Ok::<_, SystemError>(tables)
    };
    let listed = about(connection, TABLES, database).await?;
    let (mut columns, mut unique) = (by_table(COLUMNS).await?, by_table(UNIQUE).await?);
    let mut foreign_keys = by_table(FOREIGN_KEYS).await?;
    let mut checks = match connection.is_mariadb {
        true => by_table(MARIADB_CHECKS).await?,
        false => by_table(MYSQL_CHECKS).await?,
    };
    let mut tables = Tables::new();
    for row in listed {
        let name = row.text(0);
        let mut table = Table {
            name: table_name(home, database, &name),
            info: TableInfo::default(),
            path: format!("{}.{}", quote(database), quote(&name)),
            engine: row.text(1),
            is_versioned: row.text(3) == "SYSTEM VERSIONED",
            columns: Vec::new(),
            definition: row.text(2),
            location: (database.into(), name.clone()),
        };
        let check = |it: &Cells| plain_check(&it.text(1), connection.is_mariadb);
        table.info.checks = checks.remove(&name).iter().flatten().map(check).collect();
        for column in columns.remove(&name).unwrap_or_default() {
            add_column(&mut table, &column, connection.is_mariadb);
        }
        add_unique(&mut table, unique.remove(&name).unwrap_or_default());
        for key in by_name(foreign_keys.remove(&name).unwrap_or_default()).into_values() {
            table.info.foreign_keys.push(ForeignKey {
                columns: key.iter().map(|it| it.text(2)).collect(),
                target: table_name(home, &key[0].text(3), &key[0].text(4)),
                target_columns: key.iter().map(|it| it.text(5)).collect(),
            });
        }
        if table.columns.is_empty() {
            table.info.hidden = Some("the server cannot open the table".into());
        }
        tables.insert(table.name.clone(), table);
    }
    spelling::add(&mut tables);
    Ok(tables)
}

/// Groups the columns of indexes or constraints.
fn by_name(rows: Vec<Cells>) -> BTreeMap<String, Vec<Cells>> {
    let mut groups = BTreeMap::<String, Vec<Cells>>::new();
    for row in rows {
        groups.entry(row.text(1)).or_default().push(row);
    }
    groups
}

fn add_column(table: &mut Table, row: &Cells, is_mariadb: bool) {
    let (name, extra) = (row.text(1), row.text(9).to_lowercase());
    let json_check = format!("json_valid({})", quote(&name));
    let is_checked_as_json = is_mariadb && table.info.checks.contains(&json_check);
    table
        .info
        .checks
        .retain(|it| !is_checked_as_json || *it != json_check);
    let declared = Declared {
        data_type: row.text(2).to_lowercase(),
        column_type: row.text(3),
        length: row.number(4),
        charset: row.get(5).filter(|it| it != "binary"),
        collation: row.text(6),
        is_checked_as_json,
    };
    let (storage, kind) = declared.types();
    let stored = StoredColumn {
        name: name.clone(),
        storage,
        kind: kind.clone(),
        is_nullable: row.text(7) == "YES",
        is_long: declared.is_long(),
        is_virtual: extra.contains("virtual"),
        is_auto_increment: extra.contains("auto_increment"),
        is_stamped: extra.contains("on update"),
        spelling: None,
    };
    // MariaDB quotes a default that is text, and writes no default as `NULL`.
    let default = row.get(8).filter(|it| !is_mariadb || it != "NULL");
    table.info.columns.push(Column {
        name,
        kind,
        nullable: stored.is_nullable,
        has_default: default.is_some() || stored.is_auto_increment,
        generated: !row.text(10).is_empty(),
    });
    table.definition += &format!("{:?}", [3, 8, 9, 10].map(|at| row.get(at)));
    table.columns.push(stored);
}

fn add_unique(table: &mut Table, rows: Vec<Cells>) {
    for (name, parts) in by_name(rows) {
        // An index on an expression has a part without a column.
        let Some(mut columns) = parts.iter().map(|it| it.get(2)).collect::<Option<Vec<_>>>() else {
            continue;
        };
        // The keys of a system-versioned table end in a hidden column.
        columns.retain(|it| table.position(it).is_some());
        match name == "PRIMARY" {
            true => table.info.key = columns,
            false => table.info.unique.push(columns),
        }
    }
}

/// A check with its texts as standard SQL writes them.
pub fn plain_check(clause: &str, is_mariadb: bool) -> String {
    static ESCAPE: LazyLock<Regex> = LazyLock::new(|| pattern(r"\\(['\\])"));
    static INTRODUCER: LazyLock<Regex> = LazyLock::new(|| pattern(r"([ (,])_[a-z0-9]+'"));
    // MySQL has escaped the whole clause once more.
    let clause = match is_mariadb {
        true => clause.into(),
        false => ESCAPE.replace_all(clause, "$1"),
    };
    let standard = |it: &regex::Captures| if &it[1] == "'" { "''" } else { "\\" };
    let clause = INTRODUCER.replace_all(&clause, "$1'");
    ESCAPE.replace_all(&clause, standard).into_owned()
}
