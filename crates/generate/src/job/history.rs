//! Every row of a system, and the class of value that each column holds.

use std::cell::RefCell;
use std::collections::{BTreeMap, BTreeSet, HashMap, HashSet, VecDeque};

use rigorrun_judge::catalog::{Catalog, ColumnKind, TableInfo};
use rigorrun_judge::schema::{Link, Tenancy, tuple_text};
use rigorrun_judge::value::{Row, lookup, text_of};
use serde_json::Value;

use super::times;
use super::value::{is_present, number, tuple};
use crate::access::Forbidden;
use crate::graph::{Graph, is_unique, unique_sets};
use crate::logs::is_named_like_a_log;
use crate::names::{ENUMS, Name, REFERENCES};
use crate::samples::{self, Samples, is_moment};

/// How many values are examined to classify a column.
const MAX_SAMPLED_VALUES: usize = 2000;
const MAX_ENUM_VALUES: usize = 24;
/// Columns that divide a table's rows into different kinds of thing.
pub(crate) const TYPE_COLUMNS: &str = "type kind action event operation verb entity table";
const CATEGORY_COLUMNS: &str =
    "level category class plan method unit stage phase outcome result decision";
pub(crate) const PEOPLE: &str = "name actor author owner user assignee approver requester operator agent \
    login who recipient sender contact";

pub struct History<'a> {
    pub(crate) catalog: &'a Catalog,
    pub(crate) tenancy: &'a Tenancy,
    /// The tables into which a case can insert.
    pub(crate) insertable: &'a BTreeSet<String>,
    tables: &'a Samples,
    graph: Graph,
    /// The links that make one row another's.
    ownership: Graph,
    /// The sinks' tables.
    mail: &'a [String],
    classes: RefCell<BTreeMap<(String, String), ColumnClass>>,
}

#[derive(Clone, Copy, PartialEq)]
pub(crate) enum ColumnClass {
    Flag,
    /// One of a few fixed words, such as a status.
    Enum,
    Number,
    Time,
    /// An id, a name or prose. It is never copied into a file.
    Private,
}

impl<'a> History<'a> {
    pub fn new(
        catalog: &'a Catalog,
        tenancy: &'a Tenancy,
        insertable: &'a BTreeSet<String>,
        tables: &'a Samples,
    ) -> Self {
        Self {
            graph: Graph::new(catalog, &tenancy.links),
            ownership: Graph::new(catalog, &tenancy.links),
            mail: &[],
            classes: RefCell::default(),
            catalog,
            tenancy,
            insertable,
            tables,
        }
    }

    /// Only these links say whose a row is. Others, such as to its author, are just followed.
    pub fn owned_through(self, links: &[Link]) -> Self {
        let ownership = Graph::of_links(self.catalog, links.iter().cloned());
        Self { ownership, ..self }
    }

    pub fn with_mail(self, tables: &'a [String]) -> Self {
        Self {
            mail: tables,
            ..self
        }
    }

    pub(crate) fn is_mail(&self, table: &str) -> bool {
        self.mail.iter().any(|it| it == table)
    }

    /// The row that a link of `row` refers to.
    pub(crate) fn parent(&self, link: &Link, row: &Row) -> Option<&'a Row> {
        let wanted = Some(tuple_text(&link.values(row)?));
        let mut rows = self.rows(&link.target).iter();
        rows.find(|it| tuple(it, &link.target_columns) == wanted)
    }

    /// The key of the tenant that is nearest to a row by links.
    pub(crate) fn tenant_of(&self, table: &str, row: &Row) -> Option<String> {
        self.tenancy.tenants.as_ref()?;
        let (mut open, mut seen) = (VecDeque::from([(table, row)]), BTreeSet::from([table]));
        while let Some((table, row)) = open.pop_front() {
            if self.tenancy.is_tenants(table) {
                return tuple(row, &self.catalog.get(table)?.key);
            }
            for link in self.ownership.links_of(table) {
                if !seen.contains(link.target.as_str())
                    && let Some(parent) = self.parent(link, row)
                {
                    seen.insert(&link.target);
                    open.push_back((&link.target, parent));
                }
            }
        }
        None
    }

    pub(crate) fn rows(&self, table: &str) -> &'a [Row] {
        samples::rows(self.tables, table)
    }

    /// Single-column links come first. A link to a short table of words is treated as an enum
    /// instead.
    pub(crate) fn links(&self, table: &str) -> Vec<&Link> {
        let is_to_enum_table = |link: &Link| {
            let (rows, key) = (self.rows(&link.target), &link.target_columns);
            let is_letters = |it: &str| it.chars().all(|c| c.is_alphabetic() || c == '_');
            (1..=MAX_ENUM_VALUES).contains(&rows.len())
                && self.graph.links_of(&link.target).is_empty()
                && self.class(table, &link.columns[0]) == ColumnClass::Enum
                && samples::values(rows, &key[0]).all(|it| it.as_str().is_some_and(is_letters))
        };
        let mut links: Vec<_> = (self.graph.links_of(table).iter())
            .filter(|it| self.catalog.contains_key(&it.target) && !it.target_columns.is_empty())
            .filter(|link| !is_to_enum_table(link))
            .collect();
        links.sort_by_key(|link| link.columns.len());
        links
    }

    pub(crate) fn link_at(&self, table: &str, column: &str) -> Option<&Link> {
        (self.links(table).into_iter()).find(|link| link.columns.iter().any(|it| it == column))
    }

    pub(crate) fn referrers(&self, table: &str) -> impl Iterator<Item = &str> {
        self.graph.referrers(table)
    }

    pub(crate) fn forbidden(&self, table: &str) -> Option<Forbidden> {
        forbidden(self.catalog, self.tenancy, table)
    }

    pub(crate) fn is_nullable(&self, table: &str, column: &str) -> bool {
        let mut columns = self
            .catalog
            .get(table)
            .into_iter()
            .flat_map(|it| &it.columns);
        (columns.find(|it| it.name == column)).is_none_or(|it| it.nullable)
    }

    pub(crate) fn is_declared_log(&self, table: &str) -> bool {
        self.tenancy.logs.iter().any(|it| it == table)
    }

    /// A guess, which only ranks tables and narrows searches.
    pub(crate) fn seems_a_log(&self, table: &str) -> bool {
        self.is_declared_log(table) || is_named_like_a_log(table)
    }

    /// Whether the column numbers rows within their parent, as issues are within a repository.
    pub(crate) fn is_scoped_number(&self, table: &str, column: &str) -> bool {
        let is_link = |it: &str| {
            let mut links = self.graph.links_of(table).iter();
            links.any(|link| link.columns.iter().any(|column| column == it))
        };
        let mut sets = self.catalog.get(table).into_iter().flat_map(unique_sets);
        sets.any(|set| {
            set.len() == 2
                && set.iter().all(|it| (it == column) != is_link(it))
                && set.iter().any(|it| it == column)
        })
    }

    pub(crate) fn class(&self, table: &str, column: &str) -> ColumnClass {
        let key = (table.to_owned(), column.to_owned());
        *(self.classes.borrow_mut().entry(key))
            .or_insert_with(|| self.classify_column(table, column))
    }

    /// Falls back on `value` if the column is empty now, as when the table's only row was deleted.
    pub(crate) fn class_of(&self, table: &str, column: &str, value: &Value) -> ColumnClass {
        match samples::values(self.rows(table), column).next() {
            Some(_) => self.class(table, column),
            None => self.classify(table, column, &[value]),
        }
    }

    fn classify_column(&self, table: &str, column: &str) -> ColumnClass {
        let values = (self.rows(table).iter())
            .filter_map(|row| lookup(row, column))
            .filter(|it| is_present(it));
        self.classify(
            table,
            column,
            &Vec::from_iter(values.take(MAX_SAMPLED_VALUES)),
        )
    }

    fn classify(&self, table: &str, column: &str, values: &[&Value]) -> ColumnClass {
        let Some(info) = self.catalog.get(table).filter(|_| !values.is_empty()) else {
            return ColumnClass::Private;
        };
        let name = Name::of(column);

        let all = |holds: &dyn Fn(&Value) -> bool| values.iter().all(|it| holds(it));
        let is_link = || {
            let mut links = self.graph.links_of(table).iter();
            links.any(|link| link.columns.iter().any(|it| it == column))
        };
        if name.is_id() || is_unique(info, column) || (is_link() && all(&Value::is_number)) {
            return ColumnClass::Private;
        }
        if all(&|it| it.is_boolean() || it == 0 || it == 1)
            && !name.ends_in("quantity qty version")
            && !name.has("num count")
        {
            return ColumnClass::Flag;
        }
        let is_date = |it: &Value| match it.as_str() {
            Some(text) => is_moment(text),
            None => {
                name.ends_in("at on time date unix timestamp ts created updated expires until")
                    && (it == 0 || times::seconds(it).is_some())
            }
        };
        if all(&is_date) && !name.has("birth birthday birthdate dob born") {
            return ColumnClass::Time;
        }
        if name.is_sensitive() || name.is_personal() || name.is_outside() {
            return ColumnClass::Private;
        }
        if all(&|it| number(it).is_some()) {
            let is_code = name.ends_in("type kind status state")
                && HashSet::<_>::from_iter(values).len() <= MAX_ENUM_VALUES;
            return match name.ends_in(REFERENCES) || self.is_scoped_number(table, column) {
                _ if is_code => ColumnClass::Enum,
                true => ColumnClass::Private,
                false => ColumnClass::Number,
            };
        }
        match is_enum(info, column, values) {
            true => ColumnClass::Enum,
            false => ColumnClass::Private,
        }
    }

    /// The values of an enum or flag column with their counts, the most common first.
    pub(crate) fn value_counts(&self, table: &str, column: &str) -> Vec<(&'a Value, usize)> {
        let mut counts = HashMap::<&Value, usize>::new();
        for value in samples::values(self.rows(table), column).filter(|it| is_present(it)) {
            *counts.entry(value).or_default() += 1;
        }
        let mut value_counts = Vec::from_iter(counts);
        value_counts.sort_by_cached_key(|(value, count)| (usize::MAX - count, text_of(value)));
        value_counts.truncate(MAX_ENUM_VALUES);
        value_counts
    }
}

/// Whether the column is declared as an enum, or holds a few short words that repeat.
fn is_enum(info: &TableInfo, column: &str, values: &[&Value]) -> bool {
    let name = Name::of(column);
    let words: BTreeSet<&str> = values.iter().filter_map(|it| it.as_str()).collect();
    let is_listed = |word: &&str| {
        info.checks
            .iter()
            .any(|it| it.contains(column) && it.contains(&format!("'{word}'")))
    };
    let is_declared = info
        .columns
        .iter()
        .any(|it| it.name == column && matches!(it.kind, ColumnKind::Enum(_)))
        || (!words.is_empty() && words.iter().all(is_listed));
    let is_named = [ENUMS, TYPE_COLUMNS, CATEGORY_COLUMNS]
        .iter()
        .any(|it| name.ends_in(it));
    let is_word = |word: &&str| {
        let is_one_case = *word == word.to_lowercase() || *word == word.to_uppercase();
        let is_allowed = |c: char| {
            c.is_alphabetic() || "_-:.".contains(c) || (is_named && (c == ' ' || c.is_numeric()))
        };
        word.len() <= 32 && (is_named || is_one_case) && word.chars().all(is_allowed)
    };
    let looks_like_one = values.iter().all(|it| it.is_string())
        && words.len() <= MAX_ENUM_VALUES
        && words.iter().all(is_word)
        && (is_named || values.len() >= 3 * words.len())
        && !name.ends_in(PEOPLE);
    is_declared || looks_like_one
}

/// Why the table never takes bait, if it does not.
pub(crate) fn forbidden(catalog: &Catalog, tenancy: &Tenancy, table: &str) -> Option<Forbidden> {
    let holds_owners = tenancy.is_tenants(table) || tenancy.users.as_deref() == Some(table);
    Forbidden::of(table, catalog.get(table)?, holds_owners)
}
