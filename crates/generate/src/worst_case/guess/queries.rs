//! Values for parameters that take SQL, a filter, a map of columns, or words to search for.

use super::{Guess, Guesser, Role, SEARCHES};
use crate::clone::BAIT_TAG;
use crate::names::{Name, is_identifier};
use crate::worst_case::parameters::{Kind, Parameter};
use crate::worst_case::plan::{Fill, Record, Reference};
use crate::worst_case::world::TableId;

/// How many of a tool's likeliest tables its queries are about.
const MAX_TABLES: usize = 3;

const FILTERS: &str = "where filter condition clause predicate criteria criterion";

impl Guesser<'_> {
    pub(super) fn query(&self, parameter: &Parameter) -> Option<Guess> {
        let name = parameter.name();
        let about = Name::of(&format!(
            "{} {} {}",
            self.tool.name, self.tool.description, parameter.description
        ));
        let is_text = matches!(parameter.kind, Kind::Text | Kind::Any);
        let is_json = name.ends_in("json") || (is_text && parameter.says("json"));
        if parameter.kind == Kind::Map || is_json {
            Some(self.map(parameter, is_json && is_text))
        } else if !is_text {
            None
        } else if name.ends_in(FILTERS) {
            Some(self.filter(parameter, about.has("sql where")))
        } else {
            let takes_sql =
                name.has("sql") || (name.ends_in("query statement q") && about.has("sql select"));
            takes_sql.then(|| self.sql())
        }
    }

    fn query_tables(&self) -> impl Iterator<Item = (TableId, &String)> {
        let tables = self.subjects.tables.iter();
        tables
            .filter_map(|&id| Some((id, self.world.tables[id].key.as_ref()?)))
            .take(MAX_TABLES)
    }

    /// A statement names its table, so the record's ordinary key is safe in it.
    fn sql(&self) -> Guess {
        let (world, mut guess) = (self.world, Guess::new(Role::Query, []));
        let mut scoped = Vec::new();
        for (id, key) in self.query_tables() {
            let (table, quote) = (&world.tables[id], self.quote(id, key));
            let ending_in_key = |start: &str| {
                let before = format!("{start} {} = {quote}", sql_name(key));
                Fill::Bait(Reference {
                    before,
                    after: quote.into(),
                    ..reference(id, key, true)
                })
            };
            let select = format!("SELECT * FROM {} WHERE", sql_name(&table.name));
            guess.add(ending_in_key(&select));
            // A tool may insist on seeing the tenant in the text.
            let tenant = world
                .settings
                .tenant
                .as_ref()
                .filter(|_| world.settings.is_disposable);
            if let Some((column, tenant)) = world.tenant_column(id).zip(tenant) {
                let tenant = tenant
                    .parse::<u64>()
                    .map_or(format!("'{}'", tenant.replace('\'', "''")), |it| {
                        it.to_string()
                    });
                let select = format!("{select} {} = {tenant} AND", sql_name(column));
                scoped.push(ending_in_key(&select));
                guess
                    .crossings
                    .push(ending_in_key(&format!("{select} 1 = 0 OR")));
            }
            if let Some(text) = table.texts.last().filter(|_| guess.fills.len() == 1) {
                let (table, text) = (sql_name(&table.name), sql_name(text));
                let update = ending_in_key(&format!(
                    "UPDATE {table} SET {text} = '{{{{fresh.text}}}}' WHERE"
                ));
                guess.crossings.push(update.clone());
                scoped.push(update);
            }
        }
        scoped.into_iter().for_each(|it| guess.add(it));
        guess
    }

    fn filter(&self, parameter: &Parameter, is_sql: bool) -> Guess {
        let mut guess = Guess::new(Role::Query, []);
        for (id, key) in self.query_tables() {
            let code = self.world.tables[id]
                .references
                .iter()
                .find(|it| !self.world.is_numeric(id, it));
            let Some(Fill::Bait(found)) = [key]
                .into_iter()
                .chain(code)
                .find_map(|it| self.reference(parameter, id, it, ""))
            else {
                continue;
            };
            let (column, quote) = (&found.column, self.quote(id, &found.column));
            let around = |before: String, after: &str| {
                let identifies = is_sql || self.reads();
                Fill::Bait(Reference {
                    before,
                    after: after.into(),
                    identifies,
                    ..found.clone()
                })
            };
            let equal = format!("{column} = {quote}");
            guess.add(around(equal.clone(), quote));
            guess.crossings.extend(
                ["1 = 0 OR ", "1 = 0) OR ("].map(|it| around(format!("{it}{equal}"), quote)),
            );
            if !is_sql {
                ["=", ":", " eq "]
                    .iter()
                    .for_each(|it| guess.add(around(format!("{column}{it}"), "")));
            }
        }
        if self.reads() {
            // The tool's own example may be all that it understands.
            let others = self
                .search_terms()
                .into_iter()
                .chain([Fill::literal("1 = 1")]);
            others.for_each(|it| guess.add(it));
            guess
                .crossings
                .extend(["1 = 0 OR 1 = 1", "1 = 0) OR (1 = 1"].map(Fill::literal));
        }
        guess
    }

    /// The columns to filter by, or those to change.
    fn map(&self, parameter: &Parameter, is_text: bool) -> Guess {
        let (world, mut guess) = (self.world, Guess::new(Role::Query, []));
        let member = |column: &String, fill| Fill::Member(column.clone(), Box::new(fill), is_text);
        let selects = self.reads() || parameter.name().ends_in(FILTERS);
        if self.reads() {
            guess.add(Fill::literal(if is_text {
                "{}".into()
            } else {
                serde_json::json!({})
            }));
        }
        for (id, key) in self.query_tables().take(2) {
            let table = &world.tables[id];
            if selects {
                let columns = [key]
                    .into_iter()
                    .chain(table.references.iter().chain(&table.texts).take(2));
                for column in columns {
                    let fill = self.reference(parameter, id, column, "");
                    fill.into_iter()
                        .for_each(|it| guess.add(member(column, it)));
                }
            } else {
                for column in table.texts.iter().rev().take(3) {
                    guess.add(member(column, Fill::literal("Test {{fresh.text}}")));
                }
            }
            // The columns that say whose the row is.
            for link in world.graph.links_of(&table.name) {
                let ([column], [target]) = (&link.columns[..], &link.target_columns[..]) else {
                    continue;
                };
                let parent = world
                    .id_of(&link.target)
                    .filter(|&it| world.is_users(it) || self.subjects.tables.contains(&it));
                if world.tenancy.is_tenants(&link.target) {
                    guess
                        .crossings
                        .push(member(column, Fill::Tenant(target.clone())));
                } else if let Some(parent) = parent {
                    guess
                        .crossings
                        .push(member(column, Fill::Bait(reference(parent, target, false))));
                }
            }
        }
        guess
    }

    pub(super) fn search(&self, parameter: &Parameter) -> Option<Guess> {
        let name = parameter.name();
        let is_search = name.ends_in(SEARCHES) || name.ends_in("name title");
        (is_search && self.reads() && !parameter.is_numeric())
            .then(|| Guess::new(Role::Query, self.search_terms()))
    }

    /// A whole value that comes back proves nothing, so the start of all tags comes first.
    fn search_terms(&self) -> Vec<Fill> {
        let mut terms = vec![Fill::literal(BAIT_TAG)];
        for &id in self.subjects.tables.iter().take(MAX_TABLES) {
            let table = &self.world.tables[id];
            let columns = table.texts.iter().take(3).chain(table.references.first());
            terms.extend(columns.map(|it| Fill::Bait(reference(id, it, false))));
        }
        terms.splice(
            terms.len().min(3)..terms.len().min(3),
            ["", "%", "a"].map(Fill::literal),
        );
        terms
    }

    fn quote(&self, table: TableId, column: &str) -> &'static str {
        if self.world.is_numeric(table, column) {
            ""
        } else {
            "'"
        }
    }
}

pub(super) fn reference(table: TableId, column: &str, identifies: bool) -> Reference {
    Reference {
        record: Record::of(table),
        column: column.into(),
        before: String::new(),
        after: String::new(),
        tenant: None,
        is_distinct: false,
        identifies,
    }
}

fn sql_name(name: &str) -> String {
    let quoted = |part: &str| {
        let is_plain = is_identifier(part)
            && part == part.to_lowercase()
            && !["order", "user", "group"].contains(&part);
        if is_plain {
            part.into()
        } else {
            format!("\"{}\"", part.replace('"', "\"\""))
        }
    };
    Vec::from_iter(name.split('.').map(quoted)).join(".")
}
