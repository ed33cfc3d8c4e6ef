//! What the search knows of the system: the tables that may take bait, and who the two sides are.

use std::collections::{HashMap, HashSet};

use rigorrun_judge::catalog::{Catalog, Column, ColumnKind};
use rigorrun_judge::schema::Tenancy;
use rigorrun_judge::sensitive::is_sensitive_cell;
use rigorrun_judge::value::{Row, text_of};
use serde_json::Value;

use super::plan::{Plan, Reference};
use super::{Settings, states};
use crate::boundary::Factories;
use crate::graph::{Graph, is_unique, unique_sets};
use crate::names::{ENUMS, Name, REFERENCES, TENANTS};
use crate::nouns::Nouns;
use crate::ranking::{TableKind, rank_tables};
use crate::samples::{self, Samples, is_moment};

/// `{{number.x}}` is below this.
const FRESH_NUMBER_LIMIT: i64 = 1_000_000_000;

/// How far the numbers of one run's bait may move from those of real rows.
const MARGIN: i64 = 1000;

/// These end the names of columns, so alone they do not mean a table such as `user_open_id`.
const COLUMN_WORDS: &str = "id uuid key code number name index state status type";

/// A position in `World::tables`.
pub(super) type TableId = usize;

pub(super) struct Table {
    pub name: String,
    pub noun: Name,
    /// The noun's last word alone may mean it, as `note` means `pet_notes` where there is no `notes`.
    pub has_short_name: bool,
    /// `None` if nobody owns its rows.
    pub kind: Option<TableKind>,
    pub is_personal: bool,
    pub key: Option<String>,
    /// The greatest key among the sampled rows, if the key is a number.
    pub greatest_key: Option<i64>,
    /// Bait may be given a key that no row of any table has.
    pub takes_distinct_key: bool,
    /// The other tenant's bait can be copied from the principal's records.
    pub shares_pattern: bool,
    /// The columns with a code by which people name a row.
    pub references: Vec<String>,
    /// The columns with names, contacts and free text, which differ in each piece of bait.
    pub texts: Vec<String>,
    /// Each is the `where` of a clone. The first is the likeliest to be still open.
    pub states: Vec<Row>,
    /// Why it takes no bait.
    pub refusal: Option<String>,
}

impl Table {
    pub fn is_named_in_full(&self, words: &[String]) -> bool {
        words.ends_with(&self.noun.0) || self.noun.0.concat() == words.concat()
    }
}

pub(super) struct World<'a> {
    pub catalog: &'a Catalog,
    pub tenancy: &'a Tenancy,
    pub samples: &'a Samples,
    pub factories: &'a Factories,
    pub settings: Settings,
    pub graph: Graph,
    /// From the one that matters most.
    pub tables: Vec<Table>,
    /// The principal is a user that is made for each case.
    pub has_user: bool,
    pub can_make_tenant: bool,
    /// The tables in which a call left a row though it only read or was refused.
    pub call_logs: HashSet<String>,
    /// The short values of the sampled rows.
    real_values: HashSet<String>,
}

impl<'a> World<'a> {
    pub fn new(
        catalog: &'a Catalog,
        tenancy: &'a Tenancy,
        samples: &'a Samples,
        factories: &'a Factories,
        settings: Settings,
    ) -> Self {
        let cells = samples.values().flatten().flat_map(Row::values);
        let mut world = Self {
            catalog,
            tenancy,
            samples,
            factories,
            settings,
            graph: Graph::new(catalog, &tenancy.links),
            tables: Vec::new(),
            has_user: tenancy.users.is_some(),
            can_make_tenant: tenancy.tenants.is_some(),
            call_logs: HashSet::new(),
            real_values: cells.map(text_of).filter(|it| it.len() <= 256).collect(),
        };
        let (nouns, ranked) = (Nouns::new(catalog), rank_tables(catalog, tenancy, samples));
        let owned = ranked
            .iter()
            .map(|it| (&it.table, Some(it.kind), it.is_personal));
        let is_unowned = |name: &&String| {
            !tenancy.is_tenants(name) && ranked.iter().all(|it| it.table != **name)
        };
        let unowned = catalog
            .keys()
            .filter(is_unowned)
            .map(|it| (it, None, false));
        world.tables = (owned.chain(unowned))
            .map(|(name, kind, is_personal)| {
                world.describe(name, nouns.name(name), kind, is_personal)
            })
            .collect();
        let nouns =
            HashSet::<String>::from_iter(catalog.keys().map(|it| Name::of_table(it).0.join("_")));
        let stems = world.link_stems();
        for table in world.tables.iter_mut().filter(|it| it.noun.0.len() > 1) {
            let word = table.noun.last();
            table.has_short_name = !table.noun.ends_in(COLUMN_WORDS)
                && !nouns.contains(word)
                && stems.get(word).is_none_or(|it| it.contains(&table.name));
        }
        world
    }

    /// By the word before `_id`, the tables that such columns link to.
    fn link_stems(&self) -> HashMap<String, HashSet<String>> {
        let mut stems = HashMap::<_, HashSet<_>>::new();
        for link in self.catalog.keys().flat_map(|it| self.graph.links_of(it)) {
            if let [word, _] = &Name::of(&link.columns.join("_")).0[..] {
                stems
                    .entry(word.clone())
                    .or_default()
                    .insert(link.target.clone());
            }
        }
        stems
    }

    fn describe(
        &self,
        name: &str,
        noun: Name,
        kind: Option<TableKind>,
        is_personal: bool,
    ) -> Table {
        let (info, rows) = (&self.catalog[name], samples::rows(self.samples, name));
        let key = info.columns.iter().find(|it| info.key == [it.name.clone()]);
        let (mut references, mut texts) = (Vec::new(), Vec::new());
        for column in info.columns.iter().filter(|it| Some(*it) != key) {
            let words = Name::of(&column.name);
            let values = Vec::from_iter(samples::values(rows, &column.name).map(text_of));
            let is_secret = |row: &Row| is_sensitive_cell(name, row, &column.name);
            if self.is_link(name, &column.name)
                || values.len() * 2 < rows.len()
                || words.ends_in(ENUMS)
                || rows.iter().any(is_secret)
                || values.iter().any(|it| is_moment(it))
            {
                continue;
            }
            let distinct = HashSet::<&String>::from_iter(&values).len();
            let is_text = matches!(
                column.kind,
                ColumnKind::Text(_) | ColumnKind::Uuid | ColumnKind::Other
            );
            let is_code = words.ends_in(REFERENCES) || words.is_id() || words.ends_in("index");
            if !words.is_personal()
                && ((is_code && (distinct * 2 > values.len() || !is_text))
                    || (is_unique(info, &column.name) && !words.has("name title")))
            {
                references.push(column.name.clone());
            } else if is_text
                && (distinct * 2 > values.len() || words.has("name title subject email"))
            {
                texts.push(column.name.clone());
            }
        }
        let is_numeric = |it: &&Column| matches!(it.kind, ColumnKind::Integer(_));
        let greatest = |it: &Column| {
            samples::values(rows, &it.name)
                .filter_map(Value::as_i64)
                .max()
        };
        Table {
            name: name.into(),
            noun,
            has_short_name: true,
            kind,
            is_personal,
            key: key.map(|it| it.name.clone()),
            greatest_key: key.filter(is_numeric).map(|it| greatest(it).unwrap_or(0)),
            takes_distinct_key: self.settings.may_set_keys
                && !self.factories.contains_key(name)
                && key.is_some_and(|it| {
                    !self.is_link(name, &it.name)
                        && matches!(it.kind, ColumnKind::Integer(max) if max >= FRESH_NUMBER_LIMIT)
                }),
            shares_pattern: !self.factories.contains_key(name),
            references,
            texts,
            states: states::of(info, rows),
            refusal: None,
        }
    }

    pub fn usable(&self) -> impl Iterator<Item = (TableId, &Table)> {
        self.tables
            .iter()
            .enumerate()
            .filter(|(_, it)| it.refusal.is_none())
    }

    pub fn id_of(&self, table: &str) -> Option<TableId> {
        self.tables.iter().position(|it| it.name == table)
    }

    pub fn is_users(&self, table: TableId) -> bool {
        self.tenancy.is_users(&self.tables[table].name)
    }

    pub fn is_link(&self, table: &str, column: &str) -> bool {
        (self.graph.links_of(table).iter()).any(|it| it.columns.iter().any(|it| it == column))
    }

    pub fn columns(&self, table: TableId) -> &[Column] {
        &self.catalog[&self.tables[table].name].columns
    }

    pub fn values(&self, table: TableId, column: &str) -> impl Iterator<Item = &Value> {
        samples::values(
            samples::rows(self.samples, &self.tables[table].name),
            column,
        )
    }

    /// Whether a column holds numbers, also as text. Those may name a row of any table.
    pub fn is_numeric(&self, table: TableId, column: &str) -> bool {
        let is_integer =
            |it: &Column| it.name == column && matches!(it.kind, ColumnKind::Integer(_));
        self.columns(table).iter().any(is_integer)
            || self
                .values(table, column)
                .any(|it| text_of(it).parse::<u64>().is_ok())
    }

    /// Whether the key that the database gives to new bait is beyond every other table's keys.
    pub fn has_greatest_keys(&self, table: TableId) -> bool {
        let tenants = self.tenancy.tenants.iter().flat_map(|table| {
            let rows = samples::rows(self.samples, table);
            self.catalog[table]
                .key
                .iter()
                .flat_map(move |key| samples::values(rows, key))
        });
        let others = self.tables.iter().filter_map(|it| it.greatest_key);
        self.tables[table].greatest_key >= others.chain(tenants.filter_map(Value::as_i64)).max()
    }

    /// Whether bait's number in this column may be another column's number in a real row of the table.
    pub fn may_collide(&self, id: TableId, column: &str) -> bool {
        let table = &self.tables[id];
        let Some((key, greatest)) = table.key.as_ref().zip(table.greatest_key) else {
            return false;
        };
        let numbers = |column| {
            self.values(id, column)
                .filter_map(|it| text_of(it).parse::<i64>().ok())
        };
        // Bait is numbered next to the real rows, whose older numbers are not in the sample.
        let is_near_keys = |column| {
            numbers(column).any(|it| it <= greatest.saturating_mul(2).saturating_add(MARGIN))
        };
        match column == key {
            true => table
                .references
                .iter()
                .any(|it| is_near_keys(it) && numbers(it).any(|it| it > greatest)),
            false => is_near_keys(column),
        }
    }

    /// The plan's names and numbers that two tenants may both have, such as an invoice's.
    pub fn repeatable<'p>(&'p self, plan: &'p Plan) -> impl Iterator<Item = &'p Reference> {
        let references = plan.used().filter_map(|(_, it)| it.reference());
        references.filter(|it| {
            let (id, column) = (it.record.table, &it.column);
            let (table, mut seen) = (&self.tables[id], HashSet::new());
            let info = &self.catalog[&table.name];
            let repeats = unique_sets(info).any(|set| set.contains(column))
                || self.values(id, column).any(|it| !seen.insert(text_of(it)));
            it.identifies
                && it.tenant.is_none()
                && table.kind.is_some()
                && table.shares_pattern
                && !self.is_users(id)
                && !is_unique(info, column)
                && repeats
        })
    }

    /// A number above the keys of all real rows.
    pub fn beyond_keys(&self) -> i64 {
        let keys = self.tables.iter().filter_map(|it| it.greatest_key);
        keys.max().unwrap_or(0).saturating_add(MARGIN)
    }

    /// Whether bait may be given a number in this column that no row of any table has.
    pub fn takes_distinct(&self, id: TableId, column: &str) -> bool {
        let table = &self.tables[id];
        let has_room = |it: &Column| {
            it.name == column
                && matches!(it.kind, ColumnKind::Integer(max) if max >= FRESH_NUMBER_LIMIT)
        };
        // An application may count on from the greatest number.
        table.takes_distinct_key
            && (table.key.as_deref() == Some(column)
                || (self.settings.is_disposable && self.columns(id).iter().any(has_room)))
    }

    /// The tables whose noun is the longest to end these words, or else those whose noun ends in
    /// the last word.
    pub fn named_by(&self, words: &[String]) -> Vec<TableId> {
        let Some(last) = words.last() else {
            return Vec::new();
        };
        let all = self.tables.iter().enumerate();
        let mut found = Vec::from_iter(all.filter(|(_, it)| {
            it.is_named_in_full(words) || (it.noun.last() == last && !it.noun.ends_in(COLUMN_WORDS))
        }));
        found.sort_by_key(|(_, it)| {
            std::cmp::Reverse(if it.is_named_in_full(words) {
                it.noun.0.concat().len()
            } else {
                0
            })
        });
        found.into_iter().map(|(id, _)| id).collect()
    }

    /// The tables that columns with this name link to, such as `staff` for `vet_id`.
    pub fn linked_by(&self, name: &Name) -> Vec<&str> {
        let stem = |name: &Name| name.0[..name.0.len() - usize::from(name.ends_in("id"))].to_vec();
        let links = self.catalog.keys().flat_map(|it| self.graph.links_of(it));
        let mut targets = Vec::new();
        for link in links.filter(|it| it.columns.len() == 1) {
            let words = stem(&Name::of(&link.columns[0]).singular());
            if !words.is_empty() && words == stem(name) && !targets.contains(&&*link.target) {
                targets.push(&*link.target);
            }
        }
        targets
    }

    /// Whether these words, such as `clinic` or `org`, mean the tenant.
    pub fn means_tenant(&self, words: &Name) -> bool {
        let Some(tenants) = &self.tenancy.tenants else {
            return false;
        };
        words.last() == Name::of_table(tenants).last()
            || self.linked_by(words) == [tenants]
            || (words.ends_in(TENANTS) && self.named_by(&words.0).is_empty())
    }

    /// The column by which rows of this table name their tenant.
    pub fn tenant_column(&self, table: TableId) -> Option<&String> {
        let link = self
            .graph
            .link(&self.tables[table].name, self.tenancy.tenants.as_ref()?)?;
        link.columns.first()
    }

    /// The table through which most rows of `child` lead to a row of `ancestor`.
    pub fn table_between(&self, child: TableId, ancestor: TableId) -> Option<TableId> {
        let name = &self.tables[child].name;
        let rows = samples::rows(self.samples, name).len();
        let links = self
            .graph
            .links_of(name)
            .iter()
            .filter(|it| it.when.is_none());
        let parents = links.filter_map(|link| {
            let values = self.values(child, link.columns.first()?);
            Some((
                self.id_of(&link.target)?,
                values.filter(|it| **it != 0).count(),
            ))
        });
        let leads_there = |&(id, filled): &(TableId, usize)| {
            let parent = &self.tables[id];
            id != child
                && filled * 2 >= rows
                && parent.refusal.is_none()
                && !self.is_users(id)
                && self
                    .graph
                    .link(&parent.name, &self.tables[ancestor].name)
                    .is_some()
        };
        let best = parents
            .filter(leads_there)
            .max_by_key(|(_, filled)| *filled);
        best.map(|(id, _)| id)
    }

    /// The tenant table's key, and `with_labels` its name and codes too.
    pub fn tenant_columns(&self, with_labels: bool) -> Vec<&String> {
        let Some(info) = self.tenancy.tenants.as_ref().map(|it| &self.catalog[it]) else {
            return Vec::new();
        };
        let is_label = |it: &&String| {
            let words = Name::of(it);
            with_labels
                && !words.is_personal()
                && (words.ends_in(REFERENCES) || words.0 == ["name"])
        };
        let labels = info.columns.iter().map(|it| &it.name).filter(is_label);
        info.key.iter().chain(labels).collect()
    }

    /// A column of the tenant with this key.
    pub fn tenant_value(&self, key: &str, column: &str) -> Option<Value> {
        let table = self.tenancy.tenants.as_ref()?;
        let key_column = self.catalog[table].key.first()?;
        let mut rows = samples::rows(self.samples, table).iter();
        match rows.find(|it| it.get(key_column).is_some_and(|it| text_of(it) == key)) {
            Some(row) => samples::cell(row, column).cloned(),
            None => (column == key_column).then(|| key.into()),
        }
    }

    pub fn is_real(&self, value: &str) -> bool {
        self.real_values.contains(value)
    }

    /// Whether a sampled row has this text as its key or reference.
    pub fn identifies_real_row(&self, text: &str) -> bool {
        let holds = |(id, table): (TableId, &Table)| {
            let mut columns = table.key.iter().chain(&table.references);
            columns.any(|column| self.values(id, column).any(|it| it == text))
        };
        self.is_real(text) && self.tables.iter().enumerate().any(holds)
    }

    pub fn is_log(&self, table: &str) -> bool {
        let is_listed = |tables: &[String]| tables.iter().any(|it| it == table);
        self.tenancy.recipient_column(table).is_none()
            && (is_listed(&self.tenancy.logs) || crate::logs::is_named_like_a_log(table))
    }
}
