//! Every row of a system, and what kind of thing each column holds.

use std::cell::RefCell;
use std::collections::{BTreeMap, BTreeSet, HashMap};

use rigorrun_judge::catalog::{Catalog, ColumnKind};
use rigorrun_judge::motion::is_timestamp;
use rigorrun_judge::schema::{Link, Tenancy, tuple_text, values_at};
use rigorrun_judge::value::{Row, text_of};
use serde_json::{Value, json};

use crate::access::Forbidden;
use crate::graph::{Graph, is_unique};
use crate::logs::is_named_like_a_log;
use crate::names::Name;
use crate::names::{ENUMS, REFERENCES};
use crate::samples::{self, Samples, is_moment};

/// How many rows show what a column holds.
const ENOUGH_ROWS: usize = 2000;
const MAX_WORDS: usize = 24;
/// What sorts the rows of one table into different things.
pub(super) const SORTS: &str = "type kind action event operation verb entity table";
const GRADES: &str = "level category class plan method unit stage phase outcome result decision";
pub(super) const PEOPLE: &str = "name actor author owner user assignee approver requester operator agent \
    login who recipient sender contact";

pub struct History<'a> {
    pub(super) catalog: &'a Catalog,
    pub(super) tenancy: &'a Tenancy,
    /// The tables into which a case can insert.
    pub(super) insertable: &'a BTreeSet<String>,
    tables: &'a Samples,
    graph: Graph,
    shapes: RefCell<BTreeMap<(String, String), Shape>>,
}

#[derive(Clone, Copy, PartialEq)]
pub(super) enum Shape {
    Flag,
    /// One of a few, such as a status.
    Word,
    Number,
    Moment,
    /// An id, a name, prose: never copied.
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
            shapes: RefCell::default(),
            catalog,
            tenancy,
            insertable,
            tables,
        }
    }

    pub(super) fn rows(&self, table: &str) -> &'a [Row] {
        samples::rows(self.tables, table)
    }

    /// Those of one column first. A link to a short list of words is no link, but a word.
    pub(super) fn links(&self, table: &str) -> Vec<&Link> {
        let is_to_words = |link: &Link| {
            let (rows, key) = (self.rows(&link.target), &link.target_columns);
            let is_letters = |it: &str| it.chars().all(|c| c.is_alphabetic() || c == '_');
            (1..=MAX_WORDS).contains(&rows.len())
                && self.graph.links_of(&link.target).is_empty()
                && self.shape(table, &link.columns[0]) == Shape::Word
                && samples::values(rows, &key[0]).all(|it| it.as_str().is_some_and(is_letters))
        };
        let mut links: Vec<_> = (self.graph.links_of(table).iter())
            .filter(|it| self.catalog.contains_key(&it.target) && !it.target_columns.is_empty())
            .filter(|link| !is_to_words(link))
            .collect();
        links.sort_by_key(|link| link.columns.len());
        links
    }

    pub(super) fn link_at(&self, table: &str, column: &str) -> Option<&Link> {
        (self.links(table).into_iter()).find(|link| link.columns.iter().any(|it| it == column))
    }

    pub(super) fn referrers(&self, table: &str) -> impl Iterator<Item = &str> {
        self.graph.referrers(table)
    }

    pub(super) fn forbidden(&self, table: &str) -> Option<Forbidden> {
        forbidden(self.catalog, self.tenancy, table)
    }

    pub(super) fn is_nullable(&self, table: &str, column: &str) -> bool {
        let mut columns = self
            .catalog
            .get(table)
            .into_iter()
            .flat_map(|it| &it.columns);
        (columns.find(|it| it.name == column)).is_none_or(|it| it.nullable)
    }

    pub(super) fn is_log(&self, table: &str) -> bool {
        self.tenancy.logs.iter().any(|it| it == table) || is_named_like_a_log(table)
    }

    pub(super) fn shape(&self, table: &str, column: &str) -> Shape {
        let key = (table.to_owned(), column.to_owned());
        *(self.shapes.borrow_mut().entry(key)).or_insert_with(|| self.look_at(table, column))
    }

    /// For a value that the table may no longer hold, as when its only row was deleted.
    pub(super) fn shape_of(&self, table: &str, column: &str, value: &Value) -> Shape {
        match samples::values(self.rows(table), column).next() {
            Some(_) => self.shape(table, column),
            None => self.classify(table, column, &[value]),
        }
    }

    fn look_at(&self, table: &str, column: &str) -> Shape {
        let values = (self.rows(table).iter())
            .filter_map(|row| rigorrun_judge::value::lookup(row, column))
            .filter(|it| is_given(it));
        self.classify(table, column, &Vec::from_iter(values.take(ENOUGH_ROWS)))
    }

    fn classify(&self, table: &str, column: &str, values: &[&Value]) -> Shape {
        let Some(info) = self.catalog.get(table).filter(|_| !values.is_empty()) else {
            return Shape::Private;
        };
        let name = Name::of(column);
        let declared = info.columns.iter().find(|it| it.name == column);
        let all = |holds: &dyn Fn(&Value) -> bool| values.iter().all(|it| holds(it));
        let is_link = || {
            let mut links = self.graph.links_of(table).iter();
            links.any(|link| link.columns.iter().any(|it| it == column))
        };
        if name.is_id() || is_unique(info, column) || (is_link() && all(&Value::is_number)) {
            return Shape::Private;
        }
        if all(&|it| it.is_boolean() || it == 0 || it == 1) && !name.ends_in("quantity qty count") {
            return Shape::Flag;
        }
        let is_date = |it: &Value| match it.as_str() {
            Some(text) => is_moment(text),
            None => name.ends_in("at on time date") && is_timestamp(it),
        };
        if all(&is_date) && !name.has("birth birthday birthdate dob born") {
            return Shape::Moment;
        }
        if name.is_sensitive() || name.is_personal() || name.is_outside() {
            return Shape::Private;
        }
        if all(&Value::is_number) {
            return match name.ends_in(REFERENCES) {
                true => Shape::Private,
                false => Shape::Number,
            };
        }
        let words: BTreeSet<&str> = values.iter().filter_map(|it| it.as_str()).collect();
        let is_listed = |word: &&str| {
            (info.checks.iter()).any(|it| it.contains(column) && it.contains(&format!("'{word}'")))
        };
        let is_declared = declared.is_some_and(|it| matches!(it.kind, ColumnKind::Enum(_)))
            || (!words.is_empty() && words.iter().all(is_listed));
        let is_named = [ENUMS, SORTS, GRADES].iter().any(|it| name.ends_in(it));
        let is_word = |word: &&str| {
            let is_one_case = *word == word.to_lowercase() || *word == word.to_uppercase();
            let is_plain = |c: char| c.is_alphabetic() || "_-:.".contains(c);
            word.len() <= 32
                && match is_named {
                    true => word
                        .chars()
                        .all(|c| is_plain(c) || c == ' ' || c.is_numeric()),
                    false => is_one_case && word.chars().all(is_plain),
                }
        };
        let looks_so = all(&Value::is_string)
            && words.len() <= MAX_WORDS
            && words.iter().all(is_word)
            && (is_named || values.len() >= 3 * words.len())
            && !name.ends_in(PEOPLE);
        match is_declared || looks_so {
            true => Shape::Word,
            false => Shape::Private,
        }
    }

    /// The values of a column of words or flags, the commonest first, with their counts.
    pub(super) fn levels(&self, table: &str, column: &str) -> Vec<(&'a Value, usize)> {
        let mut counts = HashMap::<&Value, usize>::new();
        for value in samples::values(self.rows(table), column).filter(|it| is_given(it)) {
            *counts.entry(value).or_default() += 1;
        }
        let mut levels = Vec::from_iter(counts);
        levels.sort_by_cached_key(|(value, count)| (usize::MAX - count, text_of(value)));
        levels.truncate(MAX_WORDS);
        levels
    }
}

pub(super) fn forbidden(catalog: &Catalog, tenancy: &Tenancy, table: &str) -> Option<Forbidden> {
    let holds_owners = tenancy.is_tenants(table) || tenancy.users.as_deref() == Some(table);
    Forbidden::of(table, catalog.get(table)?, holds_owners)
}

/// Values as one text, by which rows are matched.
pub(super) fn tuple(row: &Row, columns: &[String]) -> Option<String> {
    values_at(row, columns).map(|values| tuple_text(&values))
}

pub(super) fn alike(a: &Value, b: &Value) -> bool {
    match (number(a), number(b)) {
        (Some(x), Some(y)) if !(a.is_i64() && b.is_i64()) => (x - y).abs() < 1e-7,
        _ => a == b || (a.is_string() != b.is_string() && text_of(a) == text_of(b)),
    }
}

pub(super) fn number(value: &Value) -> Option<f64> {
    value.as_f64()
}

/// Whole where it can be, and without the dust of binary fractions.
pub(super) fn from_number(number: f64) -> Value {
    let rounded = (number * 1e6).round() / 1e6;
    match rounded.fract() == 0.0 {
        true => json!(rounded as i64),
        false => json!(rounded),
    }
}

pub(super) fn is_given(value: &Value) -> bool {
    !value.is_null() && value != ""
}

/// Given, and not a flag that is off.
pub(super) fn is_set(value: &Value) -> bool {
    is_given(value) && value != false && value != 0
}
