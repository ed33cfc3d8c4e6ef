//! What each table is to a clone, judged by names and links.

use std::collections::{BTreeMap, BTreeSet, VecDeque};
use std::sync::OnceLock;

use rigorrun_judge::catalog::{Catalog, Column, ColumnKind, TableInfo};
use rigorrun_judge::schema::{Link, Tenancy};

use crate::access::Forbidden;
use crate::graph::{self, Graph, unique_sets};
use crate::hazard;
use crate::names::{CUSTOMERS, Name, USERS};

const OTHER_PEOPLE: &str = "contact attendee speaker subscriber participant passenger recipient lead \
    buyer candidate applicant donor administrator";
/// These also end names that are written without a break, as Django's `orderpayment` is.
const RECORD_ENDINGS: &str = "order invoice payment refund booking reservation appointment ticket \
    subscription shipment submission transaction address";
const RECORDS: &str = "contract cart checkout issue conversation thread post bill envelope document \
    response charge quote claim case request visit rental loan position line fee comment message \
    review wallet fulfillment fulfilment delivery parcel return dispute expense purchase sale";
/// Containers and configuration, which many records share.
const SHARED: &str = "event project workspace repository repo team group product variant item plan \
    price category type venue location warehouse store shop site survey form board channel inbox \
    folder label tag course room dataset queue template method status entity";
const LOGS: &str = "log history trail activity change transition version revision action feed \
    timeline movement ledger allocation mail sms job task";
const ATTACHMENTS: &str = "attachment upload file blob image photo media asset resource avatar";
/// The children that describe a person, as opposed to what that person did or bought.
const DETAILS: &str = "profile address email phone attribute metadata meta translation";
const ADDRESS_COLUMNS: &str = "street zip zipcode postcode postal";
/// A link with one of these words names somebody who handled the row, and not whose row it is.
const HANDLERS: &str = "by assigned assignee author creator reviewer approver inviter manager \
    agent staff admin administrator response last";

#[derive(Clone, Copy, Debug, PartialEq)]
pub(crate) enum Kind {
    Tenant,
    Person,
    /// Somebody's business, such as an order or its lines. Bait never links to a real one.
    Record,
    Shared,
    Other,
}

/// One step from a table towards the owners of its rows.
#[derive(Clone, Copy)]
pub(crate) enum Step<'a> {
    Parent(&'a Link),
    /// To the rows of a join table that point at the row.
    Join(&'a Link),
}

impl<'a> Step<'a> {
    pub fn table(self) -> &'a str {
        match self {
            Self::Parent(link) => &link.target,
            Self::Join(link) => &link.table,
        }
    }
}

pub(crate) struct Tables {
    pub catalog: Catalog,
    pub tenancy: Tenancy,
    /// Every link, including the foreign keys that give no owner.
    pub graph: Graph,
    owning: Graph,
    incoming: BTreeMap<String, Vec<Link>>,
    joins: BTreeMap<String, Vec<Link>>,
    facts: BTreeMap<String, Facts>,
    /// For the tenant table and the user table, how many steps each table is from it.
    distances: BTreeMap<String, BTreeMap<String, usize>>,
}

struct Facts {
    name: Name,
    kind: Kind,
    is_left_out: OnceLock<bool>,
}

impl Tables {
    pub fn new(catalog: Catalog, tenancy: Tenancy) -> Self {
        let links = [tenancy.links.clone(), links_to_people(&catalog, &tenancy)].concat();
        let graph = Graph::new(&catalog, &links);
        let (mut incoming, mut joins) =
            (BTreeMap::<_, Vec<_>>::new(), BTreeMap::<_, Vec<_>>::new());
        for link in catalog.keys().flat_map(|table| graph.links_of(table)) {
            incoming
                .entry(link.target.clone())
                .or_default()
                .push(link.clone());
            let is_same = |it: &Link| (&it.table, &it.columns) == (&link.table, &link.columns);
            if tenancy.joins_to(&link.target).any(is_same) {
                joins
                    .entry(link.target.clone())
                    .or_default()
                    .push(link.clone());
            }
        }
        let facts = catalog.iter().map(|(table, info)| {
            let name = Name::of_table(table);
            let facts = Facts {
                kind: kind_by_name(&tenancy, table, &name, info),
                name,
                is_left_out: OnceLock::new(),
            };
            (table.clone(), facts)
        });
        let mut tables = Self {
            owning: Graph::of_links(&catalog, tenancy.links.iter().cloned()),
            facts: facts.collect(),
            distances: BTreeMap::new(),
            catalog,
            tenancy,
            graph,
            incoming,
            joins,
        };
        tables.find_dependent_records();
        let owners = tables.tenancy.tenants.iter().chain(&tables.tenancy.users);
        tables.distances = owners
            .map(|it| (it.clone(), tables.distances_from(it)))
            .collect();
        tables
    }

    /// A row is a record too if it is one person's own, or cannot exist without a record.
    fn find_dependent_records(&mut self) {
        let is_start = |table: &&String| matches!(self.kind(table), Kind::Person | Kind::Record);
        let mut open = Vec::from_iter(self.catalog.keys().filter(is_start).cloned());
        while let Some(parent) = open.pop() {
            let is_dependent = |link: &&Link| {
                let name = self.name(&link.table);
                let is_part = !self.is_optional(link) || name.has(self.name(&parent).last());
                match (self.kind(&parent), self.kind(&link.table)) {
                    (Kind::Person, Kind::Other) => self.names_owner(link),
                    (Kind::Record, Kind::Other) => is_part,
                    (Kind::Record, Kind::Shared) => {
                        is_part && (name.ends_in("item") || name.has(self.name(&parent).last()))
                    }
                    _ => false,
                }
            };
            let found = self.links_to(&parent).iter().filter(is_dependent);
            for table in Vec::from_iter(found.map(|link| link.table.clone())) {
                self.facts
                    .entry(table.clone())
                    .and_modify(|it| it.kind = Kind::Record);
                open.push(table);
            }
        }
    }

    fn distances_from(&self, owners: &str) -> BTreeMap<String, usize> {
        let mut earlier = BTreeMap::<&str, Vec<&str>>::new();
        for table in self.catalog.keys() {
            for step in self.steps(table) {
                earlier.entry(step.table()).or_default().push(table);
            }
        }
        let (mut distances, mut open) = (BTreeMap::new(), VecDeque::from([(owners, 0)]));
        while let Some((table, distance)) = open.pop_front() {
            if !distances.contains_key(table) {
                distances.insert(table.to_owned(), distance);
                open.extend(
                    earlier
                        .get(table)
                        .into_iter()
                        .flatten()
                        .map(|it| (*it, distance + 1)),
                );
            }
        }
        distances
    }

    /// `None` if rows of `table` never lead to a row of `owners`.
    pub fn distance(&self, table: &str, owners: &str) -> Option<usize> {
        self.distances.get(owners)?.get(table).copied()
    }

    pub fn steps(&self, table: &str) -> Vec<Step<'_>> {
        if self.tenancy.is_tenants(table) {
            return Vec::new();
        }
        let parents =
            (self.owning.links_of(table).iter()).filter(|it| self.tenancy.leads_to_owners(it));
        let steps = parents
            .map(Step::Parent)
            .chain(self.joins_to(table).iter().map(Step::Join));
        steps.filter(|it| self.is_readable(it.table())).collect()
    }

    pub fn gives_owner(&self, link: &Link) -> bool {
        self.owning.links_of(&link.table).contains(link)
    }

    pub fn links_to(&self, table: &str) -> &[Link] {
        self.incoming.get(table).map_or(&[], Vec::as_slice)
    }

    /// The links by which rows of other tables give the rows of `table` their owners.
    pub fn joins_to(&self, table: &str) -> &[Link] {
        self.joins.get(table).map_or(&[], Vec::as_slice)
    }

    pub fn is_readable(&self, table: &str) -> bool {
        self.catalog
            .get(table)
            .is_some_and(|it| it.hidden.is_none())
    }

    pub fn kind(&self, table: &str) -> Kind {
        self.facts.get(table).map_or(Kind::Other, |it| it.kind)
    }

    pub fn name(&self, table: &str) -> &Name {
        &self.facts[table].name
    }

    pub fn column(&self, table: &str, name: &str) -> Option<&Column> {
        self.catalog
            .get(table)?
            .columns
            .iter()
            .find(|it| it.name == name)
    }

    pub fn is_nullable(&self, table: &str, column: &str) -> bool {
        self.column(table, column).is_some_and(|it| it.nullable)
    }

    pub fn is_optional(&self, link: &Link) -> bool {
        link.columns
            .iter()
            .any(|it| self.is_nullable(&link.table, it))
    }

    pub fn is_one_to_one(&self, link: &Link) -> bool {
        let is_within = |set: &Vec<String>| set.iter().all(|it| link.columns.contains(it));
        unique_sets(&self.catalog[&link.table]).any(is_within)
    }

    /// Whether a link to a person says whose row it is.
    pub fn names_owner(&self, link: &Link) -> bool {
        !link.columns.iter().any(|it| Name::of(it).has(HANDLERS))
    }

    pub fn is_attachment(&self, table: &str) -> bool {
        self.name(table).ends_in(ATTACHMENTS) || self.name(table).last().ends_with("attachment")
    }

    pub fn is_roles(&self, table: &str) -> bool {
        self.name(table).ends_in("role permission")
    }

    pub fn forbidden(&self, table: &str) -> Option<Forbidden> {
        // A token in somebody's record opens only that record.
        let is_business = matches!(self.kind(table), Kind::Tenant | Kind::Person | Kind::Record);
        Forbidden::of(table, self.catalog.get(table)?, is_business)
    }

    pub fn check_takes_bait(&self, table: &str) -> Result<(), String> {
        if let Some(why) = &graph::table(&self.catalog, table)?.hidden {
            return Err(format!("rows of `{table}` are hidden: {why}"));
        }
        self.forbidden(table)
            .map_or(Ok(()), |it| Err(it.reason(table)))
    }

    /// Whether a clone never takes rows of this table along: they record what happened, grant
    /// access, set something off, or stand for a real file.
    pub fn is_left_out(&self, table: &str) -> bool {
        let Facts {
            name, is_left_out, ..
        } = &self.facts[table];
        *is_left_out.get_or_init(|| {
            let is_log = name.ends_in(LOGS)
                || name.has("audit history log queuedmail")
                || ["log", "logentry"]
                    .iter()
                    .any(|it| name.last().ends_with(it) && name.last() != "catalog")
                || name.last().starts_with("historic")
                || (name.ends_in("event")
                    && self.links_to(table).is_empty()
                    && self.joins_to(table).is_empty());
            is_log
                || self.tenancy.logs.iter().any(|it| it == table)
                || self.tenancy.recipient_column(table).is_some()
                || self.check_takes_bait(table).is_err()
                || hazard::in_name(name).is_some()
                || self.is_attachment(table)
        })
    }

    /// Whether the link's rows only describe their parent, or tie it to its tenant.
    pub fn is_detail(&self, link: &Link) -> bool {
        let last = self.name(&link.table).last();
        self.is_one_to_one(link)
            || self.joins_to(&link.target).contains(link)
            || DETAILS.split(' ').any(|it| last.ends_with(it))
    }

    /// Whether the child's name says what it is part of, as `repo_unit` does with `repo_id`. Some
    /// schemas let every link be null.
    pub fn is_named_for_parent(&self, link: &Link) -> bool {
        match &Name::of(&link.columns.join("_")).0[..] {
            [parent, id] => id == "id" && self.name(&link.table).has(parent),
            _ => false,
        }
    }

    /// Whether the table's rows hold nothing but links, besides a key and times.
    pub fn is_link_only(&self, table: &str) -> bool {
        let (info, links) = (&self.catalog[table], self.link_columns(table));
        let is_bare = |it: &Column| {
            links.contains(&it.name)
                || info.key.contains(&it.name)
                || matches!(it.kind, ColumnKind::Timestamp | ColumnKind::Bool)
        };
        links.len() > 1 && info.columns.iter().all(is_bare)
    }

    /// Whether the link leads to a person. Some applications keep people among their tenants, and
    /// then it is the links that give no owner which do.
    pub fn leads_to_person(&self, link: &Link) -> bool {
        match self.kind(&link.target) {
            Kind::Tenant => self.name(&link.target).ends_in(USERS) && !self.gives_owner(link),
            kind => kind == Kind::Person,
        }
    }

    /// Whether rows of `parent` keep a count of their rows in `table`, as in `num_issues`.
    pub fn keeps_count(&self, parent: &str, table: &str) -> bool {
        let is_count = |name: Name| name.has("num count") && name.has(self.name(table).last());
        (self.catalog[parent].columns.iter()).any(|it| {
            matches!(it.kind, ColumnKind::Integer(_)) && is_count(Name::of(&it.name).singular())
        })
    }

    /// The columns of `table` that belong to a link.
    pub fn link_columns(&self, table: &str) -> BTreeSet<&String> {
        let links = self.graph.links_of(table).iter();
        links
            .flat_map(|it| {
                it.columns
                    .iter()
                    .chain(it.when.iter().map(|(column, _)| column))
            })
            .collect()
    }
}

/// The columns that are named for a person and have no link, perhaps since the project gives theirs as
/// `none`. A clone follows one only where a person has that key.
fn links_to_people(catalog: &Catalog, tenancy: &Tenancy) -> Vec<Link> {
    let is_named = |table: &&String| Name::of_table(table).ends_in(USERS);
    let Some(people) = tenancy
        .users
        .iter()
        .chain(&tenancy.tenants)
        .chain(catalog.keys())
        .find(is_named)
        .filter(|it| catalog.contains_key(*it))
    else {
        return Vec::new();
    };
    let is_integer = |column: &Column| matches!(column.kind, ColumnKind::Integer(_));
    let Some(key) = catalog[people]
        .columns
        .iter()
        .find(|it| catalog[people].key == [it.name.as_str()])
    else {
        return Vec::new();
    };
    let known = Graph::new(catalog, &tenancy.links);
    let mut links = Vec::new();
    for (table, info) in catalog {
        for column in info
            .columns
            .iter()
            .filter(|it| is_integer(it) == is_integer(key) && !info.key.iter().eq([&it.name]))
        {
            let name = Name::of(&column.name);
            let is_named = name.0 == ["uid"]
                || (name.is_id() && name.has("user poster author assignee creator reporter by"));
            let is_linked = || {
                known
                    .links_of(table)
                    .iter()
                    .any(|it| it.columns.contains(&column.name))
            };
            if is_named && !name.is_outside() && !name.has("original") && !is_linked() {
                links.push(Link::new(table, &column.name, people));
            }
        }
    }
    links
}

fn kind_by_name(tenancy: &Tenancy, table: &str, name: &Name, info: &TableInfo) -> Kind {
    let columns = Vec::from_iter(info.columns.iter().map(|it| Name::of(&it.name)));
    let has_column = |words| columns.iter().any(|it| it.has(words) && !it.is_id());
    let is_named_for_people = [USERS, CUSTOMERS, OTHER_PEOPLE]
        .iter()
        .any(|it| name.ends_in(it));
    let is_record = name.ends_in(RECORDS)
        || RECORD_ENDINGS
            .split(' ')
            .any(|it| name.last().ends_with(it));
    match () {
        () if tenancy.is_tenants(table) => Kind::Tenant,
        () if tenancy.is_users(table) => Kind::Person,
        () if is_named_for_people && has_column("name email username identifier login phone") => {
            Kind::Person
        }
        () if name.0.len() == 1 && (name.ends_in(CUSTOMERS) || name.ends_in("contact")) => {
            Kind::Person
        }
        () if is_record => Kind::Record,
        () if name.ends_in(SHARED) => Kind::Shared,
        () if has_column("email phone") && has_column("first firstname surname birth birthday") => {
            Kind::Person
        }
        () if has_column(ADDRESS_COLUMNS) => Kind::Record,
        () => Kind::Other,
    }
}
