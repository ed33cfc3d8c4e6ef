//! `tenancy` as users write it, and as the judge needs it.

use std::collections::BTreeMap;

use rigorrun_generate::possible_logs;
use rigorrun_judge::case::{Place, Problem, or_empty};
use rigorrun_judge::catalog::Catalog;
use rigorrun_judge::schema::{Link, Outbound, Schema, Tenancy};
use rigorrun_judge::value::{Row, text_of};
use schemars::JsonSchema;
use serde::Deserialize;
use serde_json::{Value, json};

use crate::spec::{one_or_more, top};

/// As a link's target: this foreign key says nothing about whose the row is.
pub const NO_LINK: &str = "none";

#[derive(Clone, Default, Deserialize, JsonSchema)]
#[serde(deny_unknown_fields)]
pub struct TenancySpec {
    /// The table whose rows are the tenants.
    tenants: Option<String>,
    /// The table whose rows are the users.
    users: Option<String>,
    /// `table.column` to `target`, `target.column`, `none`, or `{ type: COLUMN, targets: {…} }`.
    #[serde(default, deserialize_with = "or_empty")]
    links: Row,
    /// Tables that join a user to a tenant.
    #[serde(default, deserialize_with = "one_or_more")]
    #[schemars(extend("type" = ["string", "array"]))]
    memberships: Vec<String>,
    /// Tables whose new rows may point anywhere.
    #[serde(default, deserialize_with = "one_or_more")]
    #[schemars(extend("type" = ["string", "array"]))]
    logs: Vec<String>,
    #[serde(default, deserialize_with = "or_empty")]
    outbound: Vec<Outbound>,
}

#[derive(Deserialize)]
#[serde(deny_unknown_fields)]
struct Polymorphic {
    #[serde(rename = "type")]
    column: String,
    targets: BTreeMap<String, String>,
}

fn at(place: Place) -> impl Fn(String) -> Problem {
    move |message| Problem {
        place: place.clone(),
        message,
    }
}

impl TenancySpec {
    /// The declared foreign keys and the written links, with every name checked against `known`.
    /// `file` is the project's text.
    pub fn resolve(
        &self,
        catalog: &Catalog,
        known: &Schema,
        file: &str,
    ) -> Result<Tenancy, Problem> {
        let key = |key| top("tenancy").then(key);
        let tables = (self.tenants.iter().map(|it| ("tenants", it)))
            .chain(self.users.iter().map(|it| ("users", it)))
            .chain(self.memberships.iter().map(|it| ("memberships", it)))
            .chain(self.logs.iter().map(|it| ("logs", it)));
        for (list, table) in tables {
            known.table(table).map_err(at(key(list)))?;
        }
        for (index, out) in self.outbound.iter().enumerate() {
            known
                .check_column(&out.table, &out.to)
                .map_err(at(key("outbound").then(index)))?;
        }
        let mut links: Vec<Link> = Link::declared_in(catalog).collect();
        for (from, to) in &self.links {
            let at = at(key("links").then(from));
            let (table, column) = split(from, known).map_err(&at)?;
            let column =
                column.ok_or_else(|| at(format!("name a column, as in `{table}.org_id`")))?;
            links.retain(|link| link.table != table || link.columns != [column]);
            links.extend(written_links(table, column, to, known).map_err(&at)?);
        }
        let mut tenancy = Tenancy {
            tenants: self.tenants.clone(),
            users: self.users.clone(),
            links,
            memberships: self.memberships.clone(),
            outbound: self.outbound.clone(),
            has_unconfirmed_logs: file.lines().any(is_guessed_logs_line),
            ..Tenancy::default()
        };
        let mut possible = possible_logs(catalog, &tenancy);
        // On a guessed line, a table that does not look like a log was added by the user.
        let is_guess = |table: &String| tenancy.has_unconfirmed_logs && possible.contains(table);
        tenancy.logs = self
            .logs
            .iter()
            .filter(|it| !is_guess(it))
            .cloned()
            .collect();
        possible.retain(|table| !tenancy.logs.contains(table));
        tenancy.possible_logs = possible;
        Ok(tenancy)
    }
}

/// `init` used to write its guess into the project, with this comment. That is not the user's word.
fn is_guessed_logs_line(line: &str) -> bool {
    let line = line.trim();
    line.starts_with("logs:") && line.ends_with("# their new rows may point anywhere")
}

fn written_links(
    table: &str,
    column: &str,
    to: &Value,
    known: &Schema,
) -> Result<Vec<Link>, String> {
    let link = |target: &str, when| {
        let (target, target_column) = split(target, known)?;
        Ok(Link {
            target_columns: Vec::from_iter(target_column.map(String::from)),
            when,
            ..Link::new(table, column, target)
        })
    };
    match to {
        Value::String(target) if target == NO_LINK => Ok(Vec::new()),
        Value::Object(_) => {
            let by_type = Polymorphic::deserialize(to)
                .map_err(|_| "write it as { type: COLUMN, targets: { VALUE: TABLE } }")?;
            known.check_column(table, &by_type.column)?;
            let when = |value: &String| Some((by_type.column.clone(), value.clone()));
            by_type
                .targets
                .iter()
                .map(|(value, target)| link(target, when(value)))
                .collect()
        }
        target => Ok(vec![link(&text_of(target), None)?]),
    }
}

/// `table` or `table.column`, where the table's own name may hold a dot.
fn split<'a>(name: &'a str, known: &Schema) -> Result<(&'a str, Option<&'a str>), String> {
    let mut dots = name
        .rmatch_indices('.')
        .map(|(dot, _)| (&name[..dot], &name[dot + 1..]));
    let parts = dots
        .clone()
        .find(|(table, _)| known.tables.contains_key(*table));
    match parts.or(dots.next()) {
        Some((table, column)) if !known.tables.contains_key(name) => known
            .check_column(table, column)
            .map(|()| (table, Some(column))),
        _ => known.table(name).map(|_| (name, None)),
    }
}

/// The value of `links` for those that no foreign key declares.
pub fn write_links(links: &[Link], catalog: &Catalog) -> Row {
    let declared: Vec<Link> = Link::declared_in(catalog).collect();
    let mut written = Row::new();
    for link in links.iter().filter(|link| !declared.contains(link)) {
        let is_key = catalog
            .get(&link.target)
            .is_some_and(|it| it.key == link.target_columns);
        let column = link.target_columns.first().filter(|_| !is_key);
        let target = column.map_or(link.target.clone(), |it| format!("{}.{it}", link.target));
        let entry = written.entry(format!("{}.{}", link.table, link.columns.join(".")));
        match &link.when {
            None => drop(entry.or_insert(target.into())),
            Some((column, value)) => {
                entry.or_insert(json!({ "type": column, "targets": {} }))["targets"][value] =
                    target.into();
            }
        }
    }
    written
}
