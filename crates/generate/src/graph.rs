//! Tables and the links between them.

use std::collections::{BTreeMap, BTreeSet, VecDeque};

use rigorrun_judge::catalog::{Catalog, TableInfo};
use rigorrun_judge::schema::{Link, Tenancy};
use rigorrun_judge::suggest;

pub(crate) fn table<'a>(catalog: &'a Catalog, name: &str) -> Result<&'a TableInfo, String> {
    catalog.get(name).ok_or_else(|| {
        let fix = suggest::instead(name, catalog.keys());
        format!("there is no table `{name}`; {fix}")
    })
}

/// The sets of columns that no two rows may share.
pub(crate) fn unique_sets(info: &TableInfo) -> impl Iterator<Item = &Vec<String>> {
    (info.unique.iter().chain([&info.key])).filter(|set| !set.is_empty())
}

pub(crate) fn is_unique(info: &TableInfo, column: &str) -> bool {
    unique_sets(info).any(|set| set == &[column])
}

pub(crate) struct Graph {
    by_table: BTreeMap<String, Vec<Link>>,
    referrers: BTreeMap<String, BTreeSet<String>>,
}

impl Graph {
    /// Of every foreign key and `links`, each once.
    pub fn new(catalog: &Catalog, links: &[Link]) -> Self {
        Self::of_links(
            catalog,
            Link::foreign_keys(catalog).chain(links.iter().cloned()),
        )
    }

    /// Of these links alone, each once.
    pub fn of_links(catalog: &Catalog, links: impl IntoIterator<Item = Link>) -> Self {
        let mut by_table = BTreeMap::<_, Vec<Link>>::new();
        let mut referrers = BTreeMap::<_, BTreeSet<_>>::new();
        for mut link in links {
            if let Some(target) = catalog.get(&link.target)
                && link.target_columns.is_empty()
            {
                link.target_columns.clone_from(&target.key);
            }
            let known = by_table.entry(link.table.clone()).or_default();
            let repeats = |it: &Link| {
                (&it.columns, &it.target, &it.when) == (&link.columns, &link.target, &link.when)
            };
            if link.table != link.target {
                (referrers.entry(link.target.clone()).or_default()).insert(link.table.clone());
            }
            if !known.iter().any(repeats) {
                known.push(link);
            }
        }
        Self {
            by_table,
            referrers,
        }
    }

    pub fn links_of(&self, table: &str) -> &[Link] {
        self.by_table.get(table).map_or(&[], Vec::as_slice)
    }

    /// The link by which every row of `table` can name a row of `target`.
    pub fn link(&self, table: &str, target: &str) -> Option<&Link> {
        (self.links_of(table).iter()).find(|link| link.target == target && link.when.is_none())
    }

    /// The other tables that link straight to this one.
    pub fn referrers(&self, table: &str) -> impl Iterator<Item = &str> {
        (self.referrers.get(table).into_iter().flatten()).map(String::as_str)
    }

    /// The tables that reach any of `targets`, these included.
    pub fn reaching<'a>(&self, targets: impl IntoIterator<Item = &'a str>) -> BTreeSet<String> {
        self.reaching_without(targets, None)
    }

    /// Like `reaching`, but never by way of the table `avoided`.
    pub fn reaching_without<'a>(
        &self,
        targets: impl IntoIterator<Item = &'a str>,
        avoided: Option<&str>,
    ) -> BTreeSet<String> {
        let mut open: Vec<&str> = targets.into_iter().map(|it| it as &str).collect();
        let mut seen = BTreeSet::new();
        while let Some(table) = open.pop() {
            if Some(table) != avoided && seen.insert(table.to_owned()) {
                open.extend(self.referrers(table));
            }
        }
        seen
    }

    /// The tables that have owners, by links or by joins. Each has the next table on its shortest
    /// way to the tenants, or else to the users.
    pub fn paths_to_owners(&self, tenancy: &Tenancy) -> BTreeMap<String, Option<String>> {
        let mut members = BTreeMap::<&str, Vec<&str>>::new();
        for join in &tenancy.joins {
            members.entry(&join.table).or_default().push(&join.target);
        }
        let mut paths = BTreeMap::new();
        for owners in tenancy.tenants.iter().chain(&tenancy.users) {
            let mut open = VecDeque::from([(owners.as_str(), None::<&str>)]);
            while let Some((table, next)) = open.pop_front() {
                if !paths.contains_key(table) {
                    paths.insert(table.to_owned(), next.map(String::from));
                    let joined = members.get(table).into_iter().flatten().copied();
                    open.extend(
                        self.referrers(table)
                            .chain(joined)
                            .map(|it| (it, Some(table))),
                    );
                }
            }
        }
        paths
    }
}
