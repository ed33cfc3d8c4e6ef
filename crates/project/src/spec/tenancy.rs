//! `tenancy` as users write it, and as the judge needs it.

use std::collections::{BTreeMap, BTreeSet};

use rigorrun_generate::{MemberLinks, possible_links, possible_logs};
use rigorrun_judge::case::{Place, Problem, or_empty};
use rigorrun_judge::catalog::Catalog;
use rigorrun_judge::schema::{Link, Outbound, Public, Schema, Tenancy};
use rigorrun_judge::value::{Row, text_of};
use schemars::JsonSchema;
use serde::Deserialize;
use serde_json::{Value, json};

use crate::spec::{one_or_more, top};

/// As a link's target: this foreign key says nothing about whose the row is.
pub const NO_LINK: &str = "none";

#[derive(Clone, Default, Deserialize, JsonSchema)]
#[serde(deny_unknown_fields, rename_all = "camelCase")]
pub struct TenancySpec {
    /// The table whose rows are the tenants.
    tenants: Option<String>,
    /// The tenant table's column that names a tenant's parent. A child's rows are its parent's too.
    parent: Option<String>,
    /// The key of a tenant that holds every tenant's rows. It owns those that no other does.
    #[schemars(extend("type" = ["string", "integer", "null"]))]
    default_tenant: Option<String>,
    /// The table whose rows are the users.
    users: Option<String>,
    /// `table.column` to `target`, `target.column`, `none`, or `{ type: COLUMN, targets: {…} }`.
    #[serde(default, deserialize_with = "or_empty")]
    links: Row,
    /// Tables that join a person to a tenant, each as `table` or `table.column`.
    #[serde(default, deserialize_with = "one_or_more")]
    #[schemars(extend("type" = ["string", "array"]))]
    memberships: Vec<String>,
    /// Tables whose rows give their tenants to the rows that they point at, each as `table` or
    /// `table.column`.
    #[serde(default, deserialize_with = "one_or_more")]
    #[schemars(extend("type" = ["string", "array"]))]
    joins: Vec<String>,
    /// Tables whose new rows may point anywhere.
    #[serde(default, deserialize_with = "one_or_more")]
    #[schemars(extend("type" = ["string", "array"]))]
    logs: Vec<String>,
    #[serde(default, deserialize_with = "or_empty")]
    outbound: Vec<Outbound>,
    /// Rows that anyone may read. They are never markers.
    #[serde(default, deserialize_with = "or_empty")]
    public: Vec<Public>,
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
            .chain(self.logs.iter().map(|it| ("logs", it)));
        for (list, table) in tables {
            known.table(table).map_err(at(key(list)))?;
        }
        for (index, public) in self.public.iter().enumerate() {
            let place = key("public").then(index);
            known
                .table(&public.table)
                .map_err(at(place.then("table")))?;
            for column in public.filter.keys() {
                (known.check_column(&public.table, column))
                    .map_err(at(place.then("where").then(column)))?;
            }
        }
        for (index, out) in self.outbound.iter().enumerate() {
            known
                .check_column(&out.table, &out.to)
                .map_err(at(key("outbound").then(index)))?;
        }
        let (mut written, mut columns) = (Vec::new(), BTreeSet::new());
        for (from, to) in &self.links {
            let at = at(key("links").then(from));
            let (table, column) = split(from, known).map_err(&at)?;
            let column =
                column.ok_or_else(|| at(format!("name a column, as in `{table}.org_id`")))?;
            columns.insert((table, column));
            written.extend(written_links(table, column, to, known).map_err(&at)?);
        }
        let is_overridden = |link: &Link| matches!(&link.columns[..], [only] if columns.contains(&(link.table.as_str(), only.as_str())));
        let declared = Link::declared_in(catalog).filter(|link| !is_overridden(link));
        let links = declared.chain(written).collect();
        let mut tenancy = Tenancy {
            tenants: self.tenants.clone(),
            users: self.users.clone(),
            links,
            default_tenant: self.default_tenant.clone(),
            outbound: self.outbound.clone(),
            public: self.public.clone(),
            has_unconfirmed_logs: file.lines().any(is_guessed_logs_line),
            ..Tenancy::default()
        };
        tenancy.parent = self
            .parent_link(&tenancy, known)
            .map_err(at(key("parent")))?;
        (tenancy.joins, tenancy.memberships) = self.member_links(catalog, &tenancy, known)?;
        tenancy.possible_links = possible_links(catalog, &tenancy);
        (tenancy.possible_links.columns).retain(|it| {
            self.links
                .get(&format!("{}.{}", it.table, it.column))
                .is_none_or(|to| to != NO_LINK)
        });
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

    fn parent_link(&self, tenancy: &Tenancy, known: &Schema) -> Result<Option<Link>, String> {
        let Some(column) = &self.parent else {
            return Ok(None);
        };
        let tenants = self.tenants.as_ref().ok_or("`parent` needs `tenants`")?;
        known.check_column(tenants, column)?;
        let is_it = |link: &&Link| {
            link.table == *tenants && link.target == *tenants && link.columns == [column.as_str()]
        };
        let link = tenancy.links.iter().find(is_it).cloned();
        Ok(link.or_else(|| Some(Link::new(tenants, column, tenants))))
    }

    /// The links that `memberships` and `joins` name, and the tables of the former.
    fn member_links(
        &self,
        catalog: &Catalog,
        tenancy: &Tenancy,
        known: &Schema,
    ) -> Result<(Vec<Link>, Vec<String>), Problem> {
        let members = MemberLinks::new(catalog, tenancy);
        let (mut links, mut memberships) = (Vec::new(), Vec::new());
        for (key, entries) in [("memberships", &self.memberships), ("joins", &self.joins)] {
            let (is_membership, at) = (key == "memberships", at(top("tenancy").then(key)));
            for entry in entries {
                let (table, column) = split(entry, known).map_err(&at)?;
                let mut found = Vec::from_iter(members.find(table, column, is_membership));
                if found.is_empty() && is_membership && column.is_none() {
                    let each = tenancy.links.iter();
                    found.extend(
                        each.filter(|it| it.table == table && tenancy.is_users(&it.target)),
                    );
                }
                if found.is_empty() {
                    return Err(at(match column {
                        Some(column) => format!(
                            "`{table}.{column}` must link to the table whose rows it gives tenants; \
                             add that to `links`"
                        ),
                        None => format!(
                            "cannot tell whose rows `{table}` gives tenants; name its link to them, \
                             as in `{table}.user_id`, and add that to `links` if no foreign key declares it"
                        ),
                    }));
                }
                links.extend(found.into_iter().cloned());
                memberships.extend(is_membership.then(|| table.to_owned()));
            }
        }
        Ok((links, memberships))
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
    let is_declared = |link: &Link| {
        let mut keys = catalog
            .get(&link.table)
            .into_iter()
            .flat_map(|it| &it.foreign_keys);
        link.when.is_none()
            && keys.any(|key| key.columns == link.columns && key.target == link.target)
    };
    let mut written = Row::new();
    for link in links.iter().filter(|link| !is_declared(link)) {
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

/// The values of `memberships` and `joins`. A column is named only where the table is not enough.
pub fn write_joins(tenancy: &Tenancy, catalog: &Catalog) -> [Vec<String>; 2] {
    let members = MemberLinks::new(catalog, tenancy);
    let [mut memberships, mut joins] = [Vec::new(), Vec::new()];
    for link in &tenancy.joins {
        let is_membership = tenancy.memberships.contains(&link.table);
        let finds_it = |column| members.find(&link.table, column, is_membership) == Some(link);
        let column = link.columns.iter().find(|it| finds_it(Some(it.as_str())));
        let entry = match column {
            // A record that has a part, unlike a join table, says little without its column.
            _ if (is_membership || members.joins_to_tenants(&link.table)) && finds_it(None) => {
                link.table.clone()
            }
            Some(column) => format!("{}.{column}", link.table),
            None => continue,
        };
        match is_membership {
            true => memberships.push(entry),
            false => joins.push(entry),
        }
    }
    [memberships, joins]
}
