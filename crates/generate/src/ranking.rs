//! Ranks the tenants' tables by how likely a customer is to ask about their rows. It only orders
//! tables, so names may count as well as data.

use std::cmp::Reverse;
use std::collections::{BTreeMap, BTreeSet, HashSet};

use rigorrun_judge::catalog::{Catalog, Column, ColumnKind};
use rigorrun_judge::schema::{Link, Tenancy};
use rigorrun_judge::sensitive::holds_credentials;
use rigorrun_judge::value::{Row, text_of};

use crate::graph::Graph;
use crate::logs::{is_likely_log, is_named_like_a_log};
use crate::names::{CUSTOMERS, Name, REFERENCES, USERS, is_in};
use crate::samples::{self, SAMPLE_ROWS, Samples};

/// What customers write to support about.
const RECORDS: &str = "order invoice bill payment refund booking reservation appointment visit \
    ticket issue case claim document contract subscription shipment parcel post comment \
    submission application conversation message contact response";

const CONTAINERS: &str = "tenant organization organisation org workspace team shop store site";

/// These may also end a longer word, as in `mailtemplate`.
const SETTING_ENDINGS: &str = "setting settingsstore config configuration preference translation \
    template rule type category policy metadata";
const SETTINGS: &str = "meta unit level index counter sequence key";

const INTERNAL: &str = "webhook hook notification outbox invitation invite session role permission \
    access migration cache lock verification";

/// Columns that a join table may have besides its links.
const BOOKKEEPING: &str = "id position sort order rank role mode status state type created updated \
    modified joined at";

/// A table that fewer link to is not one that most others live in.
const MIN_CONTAINED_TABLES: usize = 8;
/// How many of the most linked-to tables may be containers.
const MAX_CONTAINERS: usize = 5;

#[derive(Clone, Debug)]
pub struct RankedTable {
    pub table: String,
    pub kind: TableKind,
    /// Comparable only within a kind.
    pub score: i32,
    pub has_rows: bool,
    /// Its rows are one user's own. Never so without `tenancy.users`.
    pub is_personal: bool,
}

/// From the most interesting to the least.
#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord)]
pub enum TableKind {
    Business,
    /// What most other rows live in, such as projects or events.
    Container,
    Setting,
    Join,
    Log,
    /// Credentials, permissions, webhooks and a framework's own data.
    Internal,
}

/// Every table that has owners, but the tenant table. They are sorted by kind, and within a kind
/// those with rows come first.
pub fn rank_tables(catalog: &Catalog, tenancy: &Tenancy, samples: &Samples) -> Vec<RankedTable> {
    let graph = Graph::of_links(catalog, tenancy.links.iter().cloned());
    let mut owned = graph.paths_to_owners(tenancy);
    owned.retain(|table, _| catalog.contains_key(table) && !tenancy.is_tenants(table));
    let ranking = Ranking {
        catalog,
        tenancy,
        samples,
        graph: &graph,
    };
    let containers = ranking.containers(&owned);
    let kinds: BTreeMap<&str, TableKind> = (owned.keys())
        .map(|table| (table.as_str(), ranking.kind(table, &containers)))
        .collect();
    let personal = ranking.personal_tables();
    let mut ranked = Vec::from_iter(kinds.iter().map(|(&table, &kind)| RankedTable {
        table: table.into(),
        kind,
        score: ranking.score(table, &kinds),
        has_rows: !samples::rows(samples, table).is_empty(),
        is_personal: personal.contains(table),
    }));
    ranked.sort_by_key(|it| (it.kind, !it.has_rows, Reverse(it.score)));
    ranked
}

/// Whether the name is that of an order, a ticket or the like.
pub(crate) fn is_named_like_a_record(table: &str) -> bool {
    Name::of_table(table).ends_in(RECORDS)
}

pub(crate) fn holds_people(table: &str) -> bool {
    let name = Name::of_table(table);
    (name.ends_in(USERS) || name.ends_in(CUSTOMERS)) && !name.is_outside()
}

/// Whether a table only pairs rows of other tables.
pub(crate) fn is_join_table(catalog: &Catalog, graph: &Graph, table: &str) -> bool {
    let (links, name) = (graph.links_of(table), Name::of_table(table));
    let Some(info) = catalog.get(table) else {
        return false;
    };
    let is_link = |column: &&Column| {
        let could_link = matches!(column.kind, ColumnKind::Integer(_) | ColumnKind::Uuid);
        let words = Name::of(&column.name);
        links.iter().any(|link| link.columns.contains(&column.name))
            || (could_link && ((words.is_id() && words.0.len() > 1) || column.name == "uid"))
    };
    let (ends, others): (Vec<&Column>, Vec<&Column>) = info.columns.iter().partition(is_link);
    let is_bookkeeping = |column: &&Column| {
        matches!(column.kind, ColumnKind::Bool | ColumnKind::Timestamp)
            || Name::of(&column.name)
                .0
                .iter()
                .any(|it| it != "id" && is_in(BOOKKEEPING, it))
            || column.name.eq_ignore_ascii_case("id")
    };
    // A booking may hold no more than a guest, a room and a time.
    let names_an_end = || (links.iter()).any(|link| name.has(Name::of_table(&link.target).last()));
    ends.len() >= 2
        && others.iter().all(is_bookkeeping)
        && (!name.ends_in(RECORDS) || names_an_end())
}

/// Whether most rows have a value in these columns. With no rows, whether they must.
pub(crate) fn is_usually_set(catalog: &Catalog, samples: &Samples, link: &Link) -> bool {
    let rows = samples::rows(samples, &link.table);
    if rows.is_empty() {
        let mut columns = catalog
            .get(&link.table)
            .into_iter()
            .flat_map(|it| &it.columns);
        return !columns.any(|it| it.nullable && link.columns.contains(&it.name));
    }
    let is_set = |row: &&Row| {
        link.values(row)
            .is_some_and(|it| it.iter().all(|it| *it != 0))
    };
    rows.iter().filter(is_set).count() * 2 > rows.len()
}

/// Whether a link to a table of people says whose the row is. Colleagues share a row that one of
/// them only made or was assigned.
pub(crate) fn names_its_owner(link: &Link) -> bool {
    let person = Name::of_table(&link.target);
    link.columns.iter().any(|column| {
        let name = Name::of(column);
        let words = &name.0[..name.0.len() - usize::from(name.is_id())];
        let is_owner = |word: &String| is_in("user owner customer", word) || word == person.last();
        !name.ends_in("by") && !words.is_empty() && words.iter().all(is_owner)
    })
}

struct Ranking<'a> {
    catalog: &'a Catalog,
    tenancy: &'a Tenancy,
    samples: &'a Samples,
    graph: &'a Graph,
}

impl Ranking<'_> {
    /// The tables through which at least half of the others reach their owners.
    fn containers<'t, T>(&self, owned: &'t BTreeMap<String, T>) -> Vec<&'t str> {
        let counted = owned
            .keys()
            .map(|it| (self.graph.referrers(it).count(), it.as_str()));
        let mut hubs = Vec::from_iter(counted.filter(|(count, _)| *count >= MIN_CONTAINED_TABLES));
        hubs.sort_by_key(|(count, _)| Reverse(*count));
        let hubs = hubs
            .into_iter()
            .take(MAX_CONTAINERS)
            .map(|(_, table)| table);
        let tenants = self.tenancy.tenants.as_deref();
        hubs.filter(|table| !is_named_like_a_record(table) && !holds_people(table))
            .filter(|table| self.graph.reaching_without([*table], tenants).len() * 2 >= owned.len())
            .collect()
    }

    fn kind(&self, table: &str, containers: &[&str]) -> TableKind {
        let (name, info) = (Name::of_table(table), &self.catalog[table]);
        let is_leaf = self.graph.referrers(table).next().is_none();
        let has_column = |words| info.columns.iter().any(|it| Name::of(&it.name).has(words));
        let is_named = |tables: &[String]| tables.iter().any(|it| it == table);
        let ends_with = |words: &str| words.split(' ').any(|it| name.last().ends_with(it));
        let is_part_of_a_tenant =
            (self.tenancy.joins_to(table)).any(|it| self.tenancy.is_tenants(&it.table));
        if self.tenancy.is_users(table) {
            TableKind::Business
        } else if holds_credentials(table, info.columns.iter().map(|it| &it.name))
            || self.tenancy.recipient_column(table).is_some()
        {
            TableKind::Internal
        } else if is_named(&self.tenancy.memberships)
            || is_join_table(self.catalog, self.graph, table)
        {
            TableKind::Join
        } else if is_named(&self.tenancy.logs)
            || is_likely_log(self.catalog, self.graph, table)
            || (is_leaf && is_named_like_a_log(table) && !has_column("title name"))
            || (is_leaf && (name.ends_in("version action") || name.has("history")))
            || (name.ends_in("feed") && name.has("activity activities"))
            || ends_with("logentry")
            || (is_leaf && ends_with("log") && !name.ends_in("catalog blog dialog"))
        {
            TableKind::Log
        } else if (name.ends_in(INTERNAL) && !has_column("title subject price"))
            || name.has("authentication")
            || name.0.iter().any(|it| it.starts_with("queued"))
        {
            TableKind::Internal
        } else if containers.contains(&table) || name.ends_in(CONTAINERS) {
            TableKind::Container
        } else if name.ends_in(SETTINGS) || ends_with(SETTING_ENDINGS) || is_part_of_a_tenant {
            TableKind::Setting
        } else {
            TableKind::Business
        }
    }

    fn score(&self, table: &str, kinds: &BTreeMap<&str, TableKind>) -> i32 {
        let (name, rows) = (Name::of_table(table), samples::rows(self.samples, table));
        let links = self.graph.links_of(table);
        let mut columns = Vec::new();
        for column in &self.catalog[table].columns {
            let values = samples::values(rows, &column.name).map(text_of);
            let values = Vec::from_iter(values.filter(|it| !it.is_empty()));
            let is_link = links.iter().any(|it| it.columns.contains(&column.name));
            if values.len() * 2 >= rows.len() && !is_link {
                let varies = HashSet::<&String>::from_iter(&values).len() * 4 >= rows.len();
                columns.push((Name::of(&column.name), varies));
            }
        }
        let has = |words| columns.iter().any(|(name, _)| name.has(words));
        let has_reference = columns.iter().any(|(name, varies)| {
            let is_named = name.ends_in(REFERENCES) || name.0 == ["index"];
            *varies && (is_named || name.has_phrase("public_id")) && !name.is_personal()
        });
        let children = (self.graph.referrers(table))
            .filter(|child| kinds.get(child).is_some_and(|it| *it <= TableKind::Join))
            .filter(|child| !samples::rows(self.samples, child).is_empty())
            .count();
        // `order_lines` and `orderposition` are parts of an order.
        let is_part = links.iter().any(|link| {
            let (whole, own) = (Name::of_table(&link.target).0.concat(), name.0.concat());
            kinds.get(link.target.as_str()) == Some(&TableKind::Business)
                && own.len() > whole.len()
                && own.starts_with(&whole)
        });
        let is_record = RECORDS.split(' ').any(|it| name.last().ends_with(it));
        // A recipient is only asked about as part of the envelope, which has the status.
        let is_detail = links.iter().any(|link| {
            let mut columns = self
                .catalog
                .get(&link.target)
                .into_iter()
                .flat_map(|it| &it.columns);
            kinds.get(link.target.as_str()) == Some(&TableKind::Business)
                && link.target != table
                && !holds_people(&link.target)
                && columns.any(|it| Name::of(&it.name).0 == ["status"])
                && is_usually_set(self.catalog, self.samples, link)
        });
        let signs_in = name.ends_in(USERS)
            && (self.tenancy.has_memberships(table)
                || (self.catalog[table].columns.iter())
                    .any(|it| Name::of(&it.name).has("password passwd login")));
        let signs = [
            (4, is_record),
            (3, name.ends_in(CUSTOMERS)),
            (3, has("status state closed finished")),
            (3, has_reference),
            (2, has("total amount price balance cents")),
            (2, has("email phone")),
            (
                2,
                has("title subject name body content text what description"),
            ),
            (-3, is_part || (is_detail && !is_record)),
            (-6, signs_in && !self.tenancy.is_users(table)),
        ];
        let points = signs.iter().filter(|(_, holds)| *holds).map(|it| it.0);
        points.sum::<i32>() + self.volume(rows.len()) + children.min(4) as i32
    }

    /// Settings have one row for each tenant, and records have many.
    fn volume(&self, rows: usize) -> i32 {
        let owners = self
            .tenancy
            .tenants
            .as_ref()
            .or(self.tenancy.users.as_ref());
        let owners = owners.map_or(0, |it| samples::rows(self.samples, it).len());
        match rows / owners.max(1) {
            _ if rows >= SAMPLE_ROWS => 4,
            0 | 1 => 0,
            2 => 2,
            3..=5 => 3,
            _ => 4,
        }
    }

    /// The user table, and those whose rows usually lead to it by links that name an owner.
    fn personal_tables(&self) -> BTreeSet<&str> {
        let mut open = Vec::from_iter(self.tenancy.users.as_deref());
        let mut personal = BTreeSet::from_iter(open.iter().copied());
        while let Some(parent) = open.pop() {
            let gives_owner = |link: &Link| {
                let is_any_link_enough =
                    !self.tenancy.is_users(parent) || self.tenancy.tenants.is_none();
                link.target == parent
                    && (is_any_link_enough || names_its_owner(link))
                    && is_usually_set(self.catalog, self.samples, link)
            };
            for table in self.graph.referrers(parent) {
                if !self.tenancy.is_tenants(table)
                    && self.graph.links_of(table).iter().any(gives_owner)
                    && personal.insert(table)
                {
                    open.push(table);
                }
            }
        }
        personal
    }
}
