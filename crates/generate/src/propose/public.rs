//! Finds flags that may mark a row as one that anyone may read.

use rigorrun_judge::catalog::{Column, ColumnKind};
use rigorrun_judge::value::Row;
use serde_json::Value;

use super::Survey;
use crate::names::Name;
use crate::ranking::{RankedTable, TableKind};
use crate::samples;

const PUBLIC: &str = "public published live";

/// The values that a public row of `table` would have.
#[derive(Clone, Debug, PartialEq)]
pub struct PublicFlags {
    pub table: String,
    pub values: Row,
}

pub(super) fn flags(survey: Survey, ranked: &[RankedTable]) -> Vec<PublicFlags> {
    let tables = ranked
        .iter()
        .filter(|it| it.has_rows && it.kind <= TableKind::Container);
    let flags = tables.map(|it| {
        let rows = samples::rows(survey.samples, &it.table);
        let columns = survey.catalog[&it.table].columns.iter();
        let values = columns.filter_map(|it| Some((it.name.clone(), public_value(it, rows)?)));
        PublicFlags {
            table: it.table.clone(),
            values: values.collect(),
        }
    });
    flags.filter(|it| !it.values.is_empty()).collect()
}

/// The value that says "public" in this column, in the form that its rows use.
fn public_value(column: &Column, rows: &[Row]) -> Option<Value> {
    let mut name = Name::of(&column.name);
    name.0.retain(|word| word != "is");
    let values = || samples::values(rows, &column.name);
    let is_flag = column.kind == ColumnKind::Bool || values().all(|it| *it == 0 || *it == 1);
    let flag = |is_on: bool| match values().next()? {
        Value::Bool(_) => Some(Value::from(is_on)),
        Value::Number(_) if is_flag => Some(Value::from(u8::from(is_on))),
        _ => None,
    };
    match name.0.len() {
        1 if name.has(PUBLIC) => flag(true),
        // Few things that are not private are public, so some row must be such.
        1 if name.has("private") => flag(false).filter(|off| values().any(|it| it == off)),
        1 if name.has("status state visibility") => {
            let says_public =
                |text: &str| Name::of(text).0.len() == 1 && Name::of(text).has(PUBLIC);
            values()
                .find(|it| it.as_str().is_some_and(says_public))
                .cloned()
        }
        _ => None,
    }
}
