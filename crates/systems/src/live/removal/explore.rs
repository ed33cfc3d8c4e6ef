//! Reads the rows around bait from the databases, as a graph.

use std::collections::{BTreeMap, BTreeSet, HashMap, HashSet};

use rigorrun_judge::catalog::ColumnKind;
use rigorrun_judge::schema::{tuple_text, values_at};
use rigorrun_judge::value::Row;
use serde_json::Value;

use super::plan::{Edge, Graph, Node, Origin, Role};
use crate::SystemError;
use crate::live::bait::orphan_digest;
use crate::live::context::{KEYS_AT_ONCE, MAX_ROWS};
use crate::live::ledger::row_id;
use crate::live::links::{Table, TableLink, Tables};
use crate::live::world::World;
use crate::source::Filter;

/// Words in a link's name which say that its parent wrote or handled the row.
const AUTHORS: [&str; 16] = [
    "admin", "actor", "agent", "author", "by", "creator", "editor", "employee", "operator",
    "poster", "reporter", "sender", "staff", "uploader", "user", "writer",
];
/// A real row may be handed to a person who is bait. That does not make it ours.
const ASSIGNEES: [&str; 4] = ["approver", "assigned", "assignee", "reviewer"];

pub struct Root {
    pub table: String,
    pub row: Row,
    pub origin: Origin,
    pub copies: usize,
}

pub struct Found<'t> {
    pub name: &'t str,
    pub table: &'t Table,
    pub row: Row,
    /// How many equal rows this stands for, in a table without a key.
    pub copies: usize,
}

impl Found<'_> {
    pub fn shown(&self) -> String {
        self.table.shown(self.name, &self.row)
    }
}

#[derive(Default)]
pub struct Explored<'t> {
    pub graph: Graph,
    /// Beside `graph.nodes`. The roots come first, in their order.
    pub rows: Vec<Found<'t>>,
    /// Beside `graph.edges`.
    pub links: Vec<&'t TableLink>,
    /// Old rows that held a root's key before it was made.
    pub orphans: Vec<Found<'t>>,
}

struct Explorer<'w, 't> {
    world: &'w mut World,
    tables: &'t Tables,
    force: bool,
    found: Explored<'t>,
    positions: HashMap<(&'t str, String), usize>,
    /// Each row's links that have an edge, by digest.
    followed: HashSet<(usize, String)>,
    dependents: BTreeSet<usize>,
    /// By table, whether its census is intact.
    intact: HashMap<&'t str, bool>,
    /// By table, whether it is a list that nobody owns.
    lookups: HashMap<&'t str, bool>,
    with_bait: BTreeSet<&'t str>,
    owned: BTreeSet<&'t str>,
}

/// With `force` it also reads below the real rows that point at bait.
pub async fn explore<'t>(
    world: &mut World,
    tables: &'t Tables,
    roots: Vec<Root>,
    force: bool,
) -> Result<Explored<'t>, SystemError> {
    let name_of = |name: &String| Some(&**tables.tables.get_key_value(name)?.0);
    let bait = roots.iter().filter(|root| root.origin == Origin::Bait);
    let with_bait: BTreeSet<&str> = bait.filter_map(|root| name_of(&root.table)).collect();
    let tenancy = &world.schema.tenancy;
    let owners = tenancy
        .tenants
        .iter()
        .chain(&tenancy.users)
        .filter_map(name_of);
    let mut explorer = Explorer {
        owned: tables.leading_to(owners.chain(with_bait.iter().copied())),
        with_bait,
        world,
        tables,
        force,
        found: Explored::default(),
        positions: HashMap::new(),
        followed: HashSet::new(),
        dependents: BTreeSet::new(),
        intact: HashMap::new(),
        lookups: HashMap::new(),
    };
    for root in roots {
        let at = explorer.add_row(&root.table, root.row);
        explorer.found.rows[at].copies = root.copies;
        explorer.found.graph.nodes[at].origin = root.origin;
        explorer.dependents.insert(at);
    }
    explorer.add_children().await?;
    explorer.add_parents().await?;
    explorer.add_identities();
    Ok(explorer.found)
}

/// Case is ignored, as it is in a uuid. A row too many only keeps more.
fn match_text(values: &[Value]) -> String {
    tuple_text(values).to_lowercase()
}

fn is_named(link: &TableLink, words: &[&str]) -> bool {
    let has_word = |it: &String| {
        rigorrun_judge::words::split(it)
            .iter()
            .any(|word| words.contains(&word.as_str()))
    };
    link.link.columns.iter().any(has_word)
}

impl<'t> Explorer<'_, 't> {
    fn add_row(&mut self, name: &str, row: Row) -> usize {
        let (name, table) = self
            .tables
            .tables
            .get_key_value(name)
            .expect("a known table");
        let tenancy = &self.world.schema.tenancy;
        *self
            .positions
            .entry((name, table.id(&row)))
            .or_insert_with(|| {
                self.found.graph.nodes.push(Node {
                    is_owner: tenancy.is_tenants(name) || tenancy.is_users(name),
                    ..Node::default()
                });
                self.found.rows.push(Found {
                    name,
                    table,
                    row,
                    copies: 1,
                });
                self.found.rows.len() - 1
            })
    }

    fn add_edge(&mut self, child: usize, parent: usize, link: &'t TableLink, is_original: bool) {
        let role = self.role(link);
        let Found { table, row, .. } = &self.found.rows[child];
        let is_nullable = !link
            .link
            .columns
            .iter()
            .any(|it| table.info.key.contains(it))
            && (table.info.columns.iter())
                .any(|it| it.nullable && link.link.columns.contains(&it.name));
        self.followed
            .extend(link.digest(row).map(|digest| (child, digest)));
        self.found.graph.edges.push(Edge {
            child,
            parent,
            role,
            is_original,
            is_nullable,
        });
        self.found.links.push(link);
    }

    fn role(&mut self, link: &'t TableLink) -> Role {
        let (tenancy, target) = (&self.world.schema.tenancy, &*link.link.target);
        let is_read = |name: &str| self.tables.tables[name].is_read;
        // The project's `links` says `none` of this foreign key.
        let gives_no_owner = || {
            let mut links = self.world.schema.links_from(&link.link.table);
            is_read(target)
                && is_read(&link.link.table)
                && !links.any(|it| it.columns == link.link.columns)
        };
        let is_lookup = *self.lookups.entry(target).or_insert_with(|| {
            is_read(target)
                && !self.owned.contains(target)
                && !self.world.leftovers.has_new_rows(target)
        });
        let is_author = is_named(link, &AUTHORS) || gives_no_owner();
        match target {
            _ if tenancy.is_tenants(target) || is_lookup => Role::Context,
            _ if target == link.link.table && self.with_bait.contains(target) => Role::Associate,
            _ if tenancy.is_users(target) && is_author => Role::Author,
            _ if tenancy.is_users(target) => Role::Associate,
            _ if self.with_bait.contains(target) => Role::Subject,
            _ if is_author => Role::Author,
            _ => Role::Subject,
        }
    }

    async fn select(&mut self, name: &str, filter: &Filter) -> Result<Vec<Row>, SystemError> {
        let source = &mut self.world.connections[self.tables.tables[name].home].source;
        source.select(name, filter, MAX_ROWS + 1).await
    }

    fn by_table(&self, rows: impl IntoIterator<Item = usize>) -> BTreeMap<&'t str, Vec<usize>> {
        let mut tables = BTreeMap::<&str, Vec<usize>>::new();
        for row in rows {
            tables
                .entry(self.found.rows[row].name)
                .or_default()
                .push(row);
        }
        tables
    }

    async fn add_children(&mut self) -> Result<(), SystemError> {
        let mut expanded = self.dependents.clone();
        let mut next = Vec::from_iter(expanded.iter().copied());
        while !next.is_empty() {
            let first_edge = self.found.graph.edges.len();
            for (name, parents) in self.by_table(next) {
                for link in &self.tables.tables[name].from_children {
                    for parents in parents.chunks(KEYS_AT_ONCE) {
                        self.add_children_through(link, parents).await?;
                    }
                }
            }
            next = Vec::new();
            for edge in &self.found.graph.edges[first_edge..] {
                let is_forced = self.force && !self.found.graph.nodes[edge.child].is_owner;
                if edge.is_original {
                    self.dependents.insert(edge.child);
                }
                if (edge.is_original || is_forced) && expanded.insert(edge.child) {
                    next.push(edge.child);
                }
            }
        }
        Ok(())
    }

    async fn add_children_through(
        &mut self,
        link: &'t TableLink,
        parents: &[usize],
    ) -> Result<(), SystemError> {
        let (name, mut keys) = (&*link.link.table, Vec::new());
        let table = &self.tables.tables[name];
        let mut by_key = HashMap::<String, Vec<usize>>::new();
        for &parent in parents {
            if let Some(key) = values_at(&self.found.rows[parent].row, &link.link.target_columns) {
                by_key.entry(match_text(&key)).or_default().push(parent);
                keys.push(key);
            }
        }
        let rows = self
            .select(name, &Filter::In(link.link.columns.clone(), keys))
            .await?;
        if rows.len() > MAX_ROWS {
            parents
                .iter()
                .for_each(|&it| self.found.graph.nodes[it].is_pinned = true);
        }
        let mut copies = BTreeMap::<usize, usize>::new();
        for row in rows {
            let Some(parents) = link
                .link
                .values(&row)
                .and_then(|it| by_key.get(&match_text(&it)))
            else {
                continue;
            };
            if self.is_orphan(link, &row) {
                self.found.orphans.push(Found {
                    name,
                    table,
                    row,
                    copies: 1,
                });
                continue;
            }
            let is_original = self.is_original(link, &row).await?;
            let child = self.add_row(name, row);
            if *copies.entry(child).and_modify(|it| *it += 1).or_insert(1) == 1 {
                parents
                    .iter()
                    .for_each(|&parent| self.add_edge(child, parent, link, is_original));
            }
        }
        for (child, copies) in copies {
            if self.found.graph.nodes[child].origin == Origin::Other {
                self.found.rows[child].copies = copies;
            }
        }
        Ok(())
    }

    fn is_kept(&self, table: &str, row: &Row) -> bool {
        let kept = &self.world.journal.provenance().kept;
        !kept.is_empty() && kept.contains(&row_id(&self.world.schema, table, row))
    }

    fn is_orphan(&self, link: &TableLink, row: &Row) -> bool {
        let (name, orphans) = (&*link.link.table, &self.world.journal.provenance().orphans);
        let table = &self.tables.tables[name];
        let is_root = self.positions.get(&(name, table.id(row)));
        let is_root = is_root.is_some_and(|&at| self.found.graph.nodes[at].origin != Origin::Other);
        !is_root
            && (orphans.contains(&orphan_digest(table, link, row))
                || (!link.is_declared && self.is_kept(name, row)))
    }

    async fn is_original(&mut self, link: &'t TableLink, row: &Row) -> Result<bool, SystemError> {
        let name = &*link.link.table;
        let (table, provenance) = (&self.tables.tables[name], self.world.journal.provenance());
        // A person who signs up may have been referred by bait, and is real all the same.
        let is_between_users = name == link.link.target && self.world.schema.tenancy.is_users(name);
        if is_between_users || is_named(link, &ASSIGNEES) || self.is_kept(name, row) {
            return Ok(false);
        }
        if let Some(first) = provenance.first_links(name, &table.id(row)) {
            return Ok(link.digest(row).is_some_and(|it| first.contains(&it)));
        }
        let came_unseen = provenance.came_unseen(name, table, row);
        if !came_unseen || table.has_stable_key() {
            return Ok(came_unseen);
        }
        if !self.intact.contains_key(name) {
            let rows = self.select(name, &Filter::All).await?;
            let is_intact = self
                .world
                .journal
                .provenance()
                .is_intact(name, table, &rows);
            self.intact.insert(name, is_intact);
        }
        Ok(self.intact[name])
    }

    /// A link whose parent is not there, such as an id of 0, gets no edge.
    async fn add_parents(&mut self) -> Result<(), SystemError> {
        for (name, children) in self.by_table(self.dependents.clone()) {
            for link in &self.tables.tables[name].to_parents {
                let open = children.iter().filter_map(|&child| {
                    let row = &self.found.rows[child].row;
                    let is_followed = self.followed.contains(&(child, link.digest(row)?));
                    Some((child, link.link.values(row).filter(|_| !is_followed)?))
                });
                let open: Vec<(usize, Vec<Value>)> = open.collect();
                let parents = self.find_parents(link, &open).await?;
                for (child, key) in open {
                    if let Some(&parent) = parents.get(&match_text(&key)) {
                        self.add_edge(child, parent, link, false);
                    }
                }
            }
        }
        Ok(())
    }

    /// In a table that is not read, or not in full, each is taken to be there.
    async fn find_parents(
        &mut self,
        link: &TableLink,
        children: &[(usize, Vec<Value>)],
    ) -> Result<HashMap<String, usize>, SystemError> {
        let (name, columns) = (&*link.link.target, &link.link.target_columns);
        let table = &self.tables.tables[name];
        let keys = BTreeMap::from_iter(
            children
                .iter()
                .map(|(_, key)| (tuple_text(key), key.clone())),
        );
        let mut parents = HashMap::new();
        for keys in Vec::from_iter(keys.into_values()).chunks(KEYS_AT_ONCE) {
            let assumed = |key: &Vec<Value>| columns.iter().cloned().zip(key.clone()).collect();
            let rows = match table.is_read && table.info.hidden.is_none() {
                true => {
                    self.select(name, &Filter::In(columns.clone(), keys.into()))
                        .await?
                }
                false => keys.iter().map(assumed).collect(),
            };
            for row in rows {
                if let Some(key) = values_at(&row, columns) {
                    parents.insert(match_text(&key), self.add_row(name, row));
                }
            }
        }
        Ok(parents)
    }

    /// A unique set counts if it is made of links, and perhaps a day.
    fn add_identities(&mut self) {
        let Explored {
            graph, rows, links, ..
        } = &mut self.found;
        let mut parents = HashMap::<(usize, &String), Vec<usize>>::new();
        for (edge, link) in graph.edges.iter().zip(&*links) {
            for column in &link.link.columns {
                parents
                    .entry((edge.child, column))
                    .or_default()
                    .push(edge.parent);
            }
        }
        for &row in &self.dependents {
            let info = &rows[row].table.info;
            let is_day = |name: &&String| {
                (info.columns.iter()).any(|it| it.name == **name && it.kind == ColumnKind::Date)
            };
            let identity = |set: &Vec<String>| {
                let each = set
                    .iter()
                    .filter(|it| !is_day(it))
                    .map(|it| parents.get(&(row, it)).cloned());
                Some(each.collect::<Option<Vec<_>>>()?.concat()).filter(|it| !it.is_empty())
            };
            let sets = info.unique.iter().chain([&info.key]);
            graph.nodes[row].identified_by = sets.filter_map(identity).collect();
        }
    }
}
