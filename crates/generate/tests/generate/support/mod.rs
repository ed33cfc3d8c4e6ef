//! Catalogs and samples from a short notation.

pub mod styles;

use rigorrun_generate::{
    GeneratedSuite, Proposal, Samples, choose_links, link_candidates, propose,
};
use rigorrun_judge::case::Case;
use rigorrun_judge::catalog::{Catalog, Column, ColumnKind, ForeignKey, TableInfo};
use rigorrun_judge::schema::Link;

use serde_json::Value;

#[derive(Default)]
pub struct Database {
    pub catalog: Catalog,
    pub samples: Samples,
}

impl Database {
    /// Columns are `name:type`, with `?` if nullable, `!` if unique and `>table` for a foreign key.
    /// `id` is the key and has a default. Each row lists its values in the columns' order.
    pub fn table(mut self, name: &str, columns: &str, rows: Value) -> Self {
        let mut info = TableInfo::default();
        for written in columns.split(", ") {
            let (name, rest) = written.split_once(':').unwrap_or((written, "int"));
            let (rest, target) = rest.split_once('>').unwrap_or((rest, ""));
            let names = vec![name.to_owned()];
            if name == "id" {
                info.key.clone_from(&names);
            }
            if rest.contains('!') {
                info.unique.push(names.clone());
            }
            if !target.is_empty() {
                info.foreign_keys.push(ForeignKey {
                    columns: names,
                    target: target.into(),
                    target_columns: vec!["id".into()],
                });
            }
            info.columns.push(Column {
                name: name.into(),
                kind: kind(rest.trim_end_matches(['?', '!'])),
                nullable: rest.contains('?'),
                has_default: name == "id",
                generated: false,
            });
        }
        let rows: Vec<Vec<Value>> = serde_json::from_value(rows).unwrap();
        let names = || info.columns.iter().map(|column| column.name.clone());
        let rows = rows.into_iter().map(|row| names().zip(row).collect());
        self.samples.insert(name.into(), rows.collect());
        self.catalog.insert(name.into(), info);
        self
    }

    pub fn with(mut self, table: &str, edit: impl FnOnce(&mut TableInfo)) -> Self {
        edit(self.catalog.get_mut(table).unwrap());
        self
    }

    pub fn links(&self) -> Vec<Link> {
        self.links_given(None)
    }

    pub fn links_given(&self, tenants: Option<&str>) -> Vec<Link> {
        let mut candidates = link_candidates(&self.catalog, &self.samples, tenants);
        for candidate in &mut candidates {
            let (rows, column) = (
                &self.samples[&candidate.link.target],
                &candidate.link.target_columns[0],
            );
            let exists = |value: &&Value| rows.iter().any(|row| row.get(column) == Some(value));
            candidate.found = candidate.values.iter().filter(exists).count();
        }
        choose_links(candidates)
    }

    pub fn proposal(&self) -> Proposal {
        propose(&self.catalog, &self.links(), &self.samples, None, None).unwrap()
    }
}

fn kind(written: &str) -> ColumnKind {
    match written {
        "int" => ColumnKind::Integer(i32::MAX.into()),
        "small" => ColumnKind::Integer(i16::MAX.into()),
        "text" => ColumnKind::Text(None),
        "bool" => ColumnKind::Bool,
        "decimal" => ColumnKind::Decimal,
        "uuid" => ColumnKind::Uuid,
        "date" => ColumnKind::Date,
        "time" => ColumnKind::Timestamp,
        "json" => ColumnKind::Json,
        "array" => ColumnKind::Array,
        "other" => ColumnKind::Other,
        _ => match written.parse() {
            Ok(length) => ColumnKind::Text(Some(length)),
            Err(_) => ColumnKind::Enum(words(written)),
        },
    }
}

pub fn words(list: &str) -> Vec<String> {
    list.split(' ').map(String::from).collect()
}

pub fn case(suite: &GeneratedSuite, id: &str) -> Case {
    let found = suite.cases.iter().find(|it| it.case.id == id);
    let found = found.unwrap_or_else(|| panic!("no {id}; left out: {:?}", suite.left_out));
    found.case.clone()
}

pub fn reason(plan: &GeneratedSuite, what: &str) -> String {
    plan.left_out
        .iter()
        .find(|it| it.what == what)
        .expect(what)
        .reason
        .to_string()
}
