//! Finds the tables whose rows belong to tenants only through rows that point at them.

use std::collections::{BTreeMap, BTreeSet};

use rigorrun_judge::schema::{Link, Tenancy, tuple_text};

use super::Survey;
use super::tenants::LOOKUPS;
use crate::graph::unique_sets;
use crate::names::Name;
use crate::ranking::{holds_people, is_join_table, is_named_like_a_record};
use crate::samples::{self, SAMPLE_ROWS};

/// With this many tables joined to tenants, all that are joined are taken to be theirs.
const MIN_TABLES_OF_A_JOINED_SCHEMA: usize = 3;
/// A default tenant must share this many rows with others, in this many tables.
const MIN_SHARED_ROWS: usize = 3;
const MIN_SHARED_TABLES: usize = 2;
/// How many joins a table may be away from one that links to the tenants.
const MAX_DEPTH: usize = 3;

/// The two links of a join table.
pub(super) struct Pair<'a> {
    owner: &'a Link,
    pub member: &'a Link,
}

/// By member, the keys that it is joined to.
type Groups = BTreeMap<String, BTreeSet<String>>;

/// The tables that only join `owner` to one other table.
pub(super) fn pairs<'a>(survey: Survey<'a>, owner: &'a str) -> impl Iterator<Item = Pair<'a>> {
    survey.graph.referrers(owner).filter_map(move |table| {
        let [first, second] = survey.graph.links_of(table) else {
            return None;
        };
        let (owner, member) = if first.target == owner {
            (first, second)
        } else {
            (second, first)
        };
        let is_pair = owner.target != member.target
            && member.target != table
            && survey.catalog.contains_key(&member.target)
            && is_join_table(survey.catalog, survey.graph, table);
        is_pair.then_some(Pair { owner, member })
    })
}

impl Pair<'_> {
    fn groups(&self, survey: Survey) -> Groups {
        let mut groups = Groups::new();
        for row in samples::rows(survey.samples, &self.member.table) {
            if let Some((member, owner)) = self.member.values(row).zip(self.owner.values(row)) {
                (groups.entry(tuple_text(&member)).or_default()).insert(tuple_text(&owner));
            }
        }
        groups
    }

    /// Whether the data shows that a member usually has one owner, besides the default tenant. A
    /// plan or a feature that tenants pick from a common list has several, or none.
    fn is_exclusive(&self, survey: Survey, default: Option<&String>) -> bool {
        let groups = self.groups(survey);
        let has_one =
            |it: &&BTreeSet<String>| it.iter().filter(|it| Some(*it) != default).count() <= 1;
        let rows = |table| samples::rows(survey.samples, table).len();
        let is_cut = rows(&self.member.table) >= SAMPLE_ROWS;
        !groups.is_empty()
            && groups.values().filter(has_one).count() * 4 >= groups.len() * 3
            && (is_cut || groups.len() * 4 >= rows(&self.member.target) * 3)
            && !Name::of_table(&self.member.target).ends_in(LOOKUPS)
    }
}

/// Adds `joins`, and the default tenant, to a tenancy that has its memberships.
pub(super) fn add(survey: Survey, tenants: &str, tenancy: &mut Tenancy) {
    let Survey { catalog, graph, .. } = survey;
    let usual = survey.usual_links(tenancy);
    // A join table adds nothing to a row that has a tenant by its own links.
    let linked = usual.reaching([tenants]);
    let direct = Vec::from_iter(pairs(survey, tenants).filter(|pair| {
        !linked.contains(&pair.member.target) && !tenancy.has_memberships(&pair.member.target)
    }));
    let default = default_tenant(survey, &direct);
    let is_exclusive = |pair: &Pair| pair.is_exclusive(survey, default.as_ref());
    let is_joined_schema =
        direct.iter().filter(|it| is_exclusive(it)).count() >= MIN_TABLES_OF_A_JOINED_SCHEMA;
    for pair in &direct {
        let member = &pair.member.target;
        let is_business = is_named_like_a_record(member) || holds_people(member);
        if is_joined_schema || is_business || is_exclusive(pair) {
            tenancy.joins.push(pair.member.clone());
        }
    }

    for _ in 0..MAX_DEPTH {
        let owned = graph.paths_to_owners(tenancy);
        let mut parts = Vec::new();
        let sources = usual.paths_to_owners(tenancy);
        for table in sources.keys().filter(|it| catalog.contains_key(*it)) {
            let is_one_to_one = |link: &&Link| {
                unique_sets(&catalog[table]).any(|set| *set == link.columns)
                    && !owned.contains_key(&link.target)
                    && has_no_repeats(survey, link)
            };
            parts.extend(graph.links_of(table).iter().filter(is_one_to_one).cloned());
            let joined = pairs(survey, table).filter(|pair| {
                table != tenants
                    && !owned.contains_key(&pair.member.target)
                    && !holds_people(&pair.member.target)
                    && pair.is_exclusive(survey, None)
            });
            parts.extend(joined.map(|pair| pair.member.clone()));
        }
        if parts.is_empty() {
            break;
        }
        tenancy.joins.extend(parts);
    }
    tenancy.default_tenant = default;
}

/// A unique index may cover only some rows.
fn has_no_repeats(survey: Survey, link: &Link) -> bool {
    let mut seen = BTreeSet::new();
    let rows = samples::rows(survey.samples, &link.table).iter();
    rows.filter_map(|row| link.values(row))
        .all(|it| seen.insert(tuple_text(&it)))
}

/// The one tenant to which nearly every row is joined, whichever others it is joined to.
fn default_tenant(survey: Survey, pairs: &[Pair]) -> Option<String> {
    let mut counts = BTreeMap::<String, usize>::new();
    let (mut members, mut shared_rows, mut shared_tables, mut shares_business) = (0, 0, 0, false);
    for pair in pairs {
        let groups = pair.groups(survey);
        let shared = groups.values().filter(|it| it.len() > 1).count();
        let table = &pair.member.target;
        members += groups.len();
        shared_rows += shared;
        shared_tables += usize::from(shared > 0);
        shares_business |= shared > 0 && (is_named_like_a_record(table) || holds_people(table));
        for tenant in groups.into_values().flatten() {
            *counts.entry(tenant).or_default() += 1;
        }
    }
    counts.retain(|_, count| *count * 20 >= members * 19);
    let is_shown =
        shares_business && shared_rows >= MIN_SHARED_ROWS && shared_tables >= MIN_SHARED_TABLES;
    (is_shown && counts.len() == 1).then(|| counts.into_keys().next())?
}
