//! The fuzz target for URLs, column types, checks and values. It connects to nothing.

use std::sync::LazyLock;

use regex::Regex;
use rigorrun_judge::catalog::ColumnKind;
use serde_json::Value;

use super::address::{DIALECT, parameters};
use super::catalog::plain_check;
use super::column::{Declared, StoredColumn, pattern};
use crate::database_url::check_password_is_hidden;

const TYPES: &str = "tinyint bigint bit decimal float double enum json date timestamp uuid time \
    binary blob varchar";

/// An enum's label reads back, and no value becomes anything in SQL but one literal.
pub fn texts(text: &str) {
    static LITERAL: LazyLock<Regex> =
        LazyLock::new(|| pattern(r"^(NULL|\+?[0-9.e-]+|(_utf8mb4 )?X'[0-9a-f]*')$"));
    check_password_is_hidden(text, &DIALECT, parameters);
    for is_mariadb in [false, true] {
        plain_check(text, is_mariadb);
    }
    let label = text.replace('\\', r"\\").replace('\'', "''");
    for data_type in TYPES.split(' ') {
        let declared = Declared {
            data_type: data_type.into(),
            column_type: match data_type {
                "enum" => format!("enum('{label}','last')"),
                _ => format!("{data_type}({text})"),
            },
            length: Some(16),
            charset: (data_type == "varchar").then(|| "utf8mb4".into()),
            collation: String::new(),
            is_checked_as_json: false,
        };
        let (storage, kind) = declared.types();
        if let ColumnKind::Enum(labels) = &kind {
            assert_eq!(labels, &[text, "last"]);
        }
        let column = StoredColumn {
            name: "c".into(),
            storage,
            kind,
            is_nullable: true,
            is_long: false,
            is_virtual: false,
            is_auto_increment: false,
            is_stamped: false,
            spelling: None,
        };
        for value in [Value::from(text), column.decode(text.as_bytes())] {
            for literal in column
                .compared(&value)
                .iter()
                .chain([&column.written(&value)])
            {
                assert!(LITERAL.is_match(literal), "{data_type}: {literal}");
            }
        }
    }
}
