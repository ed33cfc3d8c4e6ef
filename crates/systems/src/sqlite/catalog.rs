//! Describes an SQLite database's tables.

use std::collections::{BTreeMap, HashMap};

use rigorrun_judge::catalog::{Column, ColumnKind, ForeignKey, TableInfo};
use rusqlite::{Connection, Result, Row};

use crate::sql::{Objects, joined, quote};

/// The root page of `sqlite_schema`.
pub const SCHEMA_ROOT: u32 = 1;

const ROWID_NAMES: [&str; 3] = ["rowid", "_rowid_", "oid"];

#[derive(PartialEq)]
pub struct Table {
    pub name: String,
    pub info: TableInfo,
    /// Its `CREATE TABLE`.
    pub sql: String,
    pub has_rowid: bool,
    /// Besides its primary key, and also one on an expression.
    pub has_unique_index: bool,
    /// What finds one row, quoted: the rowid, or else the primary key.
    pub locator: Vec<String>,
    /// Whether it is `WITHOUT ROWID`, and each record starts with the values of `locator`.
    pub is_stored_by_key: bool,
    pub triggers: Vec<String>,
    pub is_virtual: bool,
}

impl Table {
    /// A name for the rowid, unless it has none, or its columns have taken all three.
    pub fn rowid(&self) -> Option<&String> {
        self.locator
            .first()
            .filter(|name| ROWID_NAMES.contains(&name.as_str()))
    }

    /// Selects the columns, and then the locator.
    pub fn select(&self) -> String {
        let columns = self.info.columns.iter().map(|column| quote(&column.name));
        let outputs = joined(columns.chain(self.locator.iter().cloned()), ", ");
        format!("SELECT {outputs} FROM {}", quote(&self.name))
    }
}

/// Each table's name and `CREATE TABLE`, by its name in lower case.
type Definitions = HashMap<String, (String, String)>;

fn all<T>(
    db: &Connection,
    sql: &str,
    argument: &str,
    read: impl FnMut(&Row) -> Result<T>,
) -> Result<Vec<T>> {
    db.prepare_cached(sql)?
        .query_map([argument], read)?
        .collect()
}

fn texts(db: &Connection, sql: &str, argument: &str) -> Result<Vec<String>> {
    all(db, sql, argument, |row| row.get(0))
}

/// Every table but SQLite's own, and those that only index or store another.
pub fn describe(db: &Connection) -> Result<BTreeMap<String, Table>> {
    // `sqlite_schema` has no index, so it is read once. Names in it compare without case.
    let sql = "SELECT type, name, tbl_name, sql FROM sqlite_schema
        WHERE type IN (?1, 'trigger') ORDER BY name";
    let objects: Vec<(String, String, String, String)> =
        all(db, sql, "table", |row| row.try_into())?;
    let (mut definitions, mut triggers) = (Definitions::new(), HashMap::<_, Vec<_>>::new());
    for (kind, name, table, sql) in objects {
        match kind.as_str() {
            "table" => drop(definitions.insert(name.to_ascii_lowercase(), (name, sql))),
            _ => triggers
                .entry(table.to_ascii_lowercase())
                .or_default()
                .push(sql),
        }
    }
    let list = r"SELECT name, NOT wr, type = 'virtual' FROM pragma_table_list
        WHERE schema = ?1 AND type <> 'shadow' AND name NOT LIKE 'sqlite\_%' ESCAPE '\'";
    let listed: Vec<(String, bool, bool)> = all(db, list, "main", |row| row.try_into())?;
    let mut tables = BTreeMap::new();
    for (name, has_rowid, is_virtual) in listed {
        let folded = name.to_ascii_lowercase();
        let Some((_, sql)) = definitions.get(&folded).cloned() else {
            continue;
        };
        if is_virtual && is_search_index(&sql) {
            continue;
        }
        let mut table = Table {
            triggers: triggers.remove(&folded).unwrap_or_default(),
            info: TableInfo::default(),
            locator: Vec::new(),
            name: name.clone(),
            sql,
            has_rowid,
            has_unique_index: false,
            is_stored_by_key: false,
            is_virtual,
        };
        // It may need a module, a function or a collation that only the application has.
        if let Err(error) = fill_in(db, &definitions, &mut table) {
            table.info.hidden = Some(format!("it cannot be read without an extension: {error}"));
        }
        tables.insert(name, table);
    }
    Ok(tables)
}

pub fn objects(db: &Connection) -> Result<Objects> {
    let sql = r"SELECT type || ' ' || name, sql FROM sqlite_schema
        WHERE sql IS NOT NULL AND name NOT LIKE ?1 ESCAPE '\'";
    Ok(Objects::from_iter(all(db, sql, r"sqlite\_%", |row| {
        row.try_into()
    })?))
}

pub fn roots(db: &Connection) -> Result<BTreeMap<u32, String>> {
    let sql = "SELECT rootpage, name FROM sqlite_schema WHERE type = ?1 AND rootpage > 0";
    let mut roots = BTreeMap::from_iter(all(db, sql, "table", |row| row.try_into())?);
    roots.insert(SCHEMA_ROOT, "sqlite_schema".to_owned());
    Ok(roots)
}

/// The counters of the tables that say `AUTOINCREMENT`.
pub fn sequences(db: &Connection) -> Result<BTreeMap<String, Option<i64>>> {
    if !db.table_exists(None::<&str>, "sqlite_sequence")? {
        return Ok(BTreeMap::new());
    }
    let sql = "SELECT name, seq FROM sqlite_schema LEFT JOIN sqlite_sequence USING (name)
        WHERE type = 'table' AND sql LIKE ?1";
    Ok(BTreeMap::from_iter(all(
        db,
        sql,
        "%AUTOINCREMENT%",
        |row| row.try_into(),
    )?))
}

/// A full-text table whose content is elsewhere, or a view of such a table's words.
fn is_search_index(sql: &str) -> bool {
    let sql = sql.to_lowercase().replace(char::is_whitespace, "");
    sql.contains("usingfts5vocab")
        || sql.contains("usingfts4aux")
        || (sql.contains("usingfts") && (sql.contains(",content=") || sql.contains("(content=")))
}

fn primary_key(db: &Connection, table: &str) -> Result<Vec<String>> {
    let sql = "SELECT name FROM pragma_table_xinfo(?1) WHERE pk > 0 ORDER BY pk";
    texts(db, sql, table)
}

fn fill_in(db: &Connection, definitions: &Definitions, table: &mut Table) -> Result<()> {
    let (name, info) = (table.name.as_str(), &mut table.info);
    // A primary key with no index of its own is the rowid, which SQLite fills in.
    let columns = r#"SELECT name, type, NOT "notnull" AND pk = 0,
          dflt_value IS NOT NULL OR hidden > 1
            OR (pk > 0 AND NOT EXISTS (SELECT 1 FROM pragma_index_list(?1) WHERE origin = 'pk')),
          hidden > 1
        FROM pragma_table_xinfo(?1) WHERE hidden <> 1 ORDER BY cid"#;
    info.columns = all(db, columns, name, |row| {
        Ok(Column {
            name: row.get(0)?,
            kind: kind(&row.get::<_, String>(1)?.to_uppercase()),
            nullable: row.get(2)?,
            has_default: row.get(3)?,
            generated: row.get(4)?,
        })
    })?;
    info.key = primary_key(db, name)?;
    info.checks = checks(&table.sql);
    info.foreign_keys = foreign_keys(db, definitions, name)?;
    let indexes = r#"SELECT name FROM pragma_index_list(?1)
        WHERE "unique" AND origin <> 'pk' ORDER BY name"#;
    for index in texts(db, indexes, name)? {
        table.has_unique_index = true;
        let sql = "SELECT name FROM pragma_index_info(?1) ORDER BY seqno";
        // An expression has no name.
        let names: Vec<Option<String>> = all(db, sql, &index, |row| row.get(0))?;
        (info.unique).extend(names.into_iter().collect::<Option<Vec<_>>>());
    }
    let is_free = |alias: &&str| !(info.columns.iter()).any(|c| c.name.eq_ignore_ascii_case(alias));
    table.locator = match ROWID_NAMES.into_iter().find(is_free) {
        Some(alias) if table.has_rowid => vec![alias.into()],
        _ => info.key.iter().map(|name| quote(name)).collect(),
    };
    // A key may name a column twice, with two collations.
    let stored = "SELECT name FROM pragma_index_info(?1) ORDER BY seqno";
    table.is_stored_by_key = !table.has_rowid && texts(db, stored, name)? == info.key;
    db.prepare(&table.select()).map(drop)
}

fn foreign_keys(
    db: &Connection,
    definitions: &Definitions,
    table: &str,
) -> Result<Vec<ForeignKey>> {
    // A reference may spell its target in another case, and may leave the columns out.
    let sql = r#"SELECT k.id, k."from", k."table",
          (SELECT name FROM pragma_table_xinfo(k."table")
           WHERE iif(k."to" IS NULL, pk = k.seq + 1, name = k."to" COLLATE NOCASE))
        FROM pragma_foreign_key_list(?1) k ORDER BY k.id, k.seq"#;
    let links: Vec<(i64, String, String, Option<String>)> = all(db, sql, table, |r| r.try_into())?;
    let keys = links.chunk_by(|a, b| a.0 == b.0).filter_map(|links| {
        Some(ForeignKey {
            columns: links.iter().map(|link| link.1.clone()).collect(),
            target: definitions.get(&links[0].2.to_ascii_lowercase())?.0.clone(),
            target_columns: links.iter().map(|l| l.3.clone()).collect::<Option<_>>()?,
        })
    });
    Ok(keys.collect())
}

/// A declared type is only a hint, and any column may hold any value.
fn kind(declared: &str) -> ColumnKind {
    let has = |words: &[&str]| words.iter().any(|word| declared.contains(word));
    match declared {
        _ if has(&["BOOL"]) => ColumnKind::Bool,
        _ if has(&["INT"]) => ColumnKind::Integer(i64::MAX),
        _ if has(&["UUID"]) => ColumnKind::Uuid,
        _ if has(&["JSON"]) => ColumnKind::Json,
        _ if has(&["CHAR", "CLOB", "TEXT", "STRING"]) => {
            let length = declared.split(['(', ')']).nth(1);
            ColumnKind::Text(length.and_then(|length| length.trim().parse().ok()))
        }
        _ if has(&["BLOB"]) => ColumnKind::Bytes,
        _ if has(&["DATETIME", "TIMESTAMP"]) => ColumnKind::Timestamp,
        _ if has(&["REAL", "FLOA", "DOUB", "DEC", "NUM"]) => ColumnKind::Decimal,
        "DATE" => ColumnKind::Date,
        "" | "ANY" => ColumnKind::Text(None),
        _ => ColumnKind::Other,
    }
}

/// SQLite keeps `CHECK` constraints only in the text of `CREATE TABLE`.
fn checks(sql: &str) -> Vec<String> {
    let (mut found, mut open, mut depth, mut at) = (Vec::new(), None, 0, 0);
    while at < sql.len() {
        let token = first_token(&sql[at..]);
        match token {
            "(" => depth += 1,
            ")" => {
                depth -= 1;
                if let Some(start) = open.take_if(|_| depth == 1) {
                    found.push(sql[start..=at].to_owned());
                }
            }
            _ if depth == 1 && token.eq_ignore_ascii_case("check") => open = Some(at),
            _ => {}
        }
        at += token.len();
    }
    found
}

/// A word, a comment, something quoted, or else one character.
fn first_token(sql: &str) -> &str {
    let brackets = [
        ("'", "'"),
        ("\"", "\""),
        ("`", "`"),
        ("[", "]"),
        ("--", "\n"),
        ("/*", "*/"),
    ];
    let end = match brackets.iter().find(|(open, _)| sql.starts_with(open)) {
        Some((open, close)) => {
            (sql[open.len()..].find(close)).map(|n| open.len() + n + close.len())
        }
        None => (sql.find(|c: char| c.is_ascii() && !c.is_alphanumeric() && c != '_'))
            .map(|end| end.max(1)),
    };
    &sql[..end.unwrap_or(sql.len())]
}
