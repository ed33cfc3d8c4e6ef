//! Links that no foreign key declares. A wrong one makes a false verdict: in doubt there is none.

use std::cmp::Reverse;
use std::collections::{BTreeMap, BTreeSet, HashMap};

use rigorrun_judge::catalog::{Catalog, Column, ColumnKind, TableInfo};
use rigorrun_judge::schema::Link;
use rigorrun_judge::value::{Row, text_of};
use serde_json::Value;

use crate::access::is_business;
use crate::graph::is_unique;
use crate::mixed_owners;
use crate::names::{CUSTOMERS, Name, TENANTS, USERS, is_in, schema_of};
use crate::samples::{self, SAMPLE_ROWS, Samples, is_uuid};

const ROLES: &str = "user author owner creator assignee reporter requester sender recipient \
    reviewer approver actor editor manager uploader inviter poster publisher doer payer";

/// A name that fits more tables than this suggests none of them.
const MAX_RIVALS: usize = 8;

/// Ids that no sample holds are looked up in at most this many large tables.
const MAX_BLIND_TARGETS: usize = 32;

/// Words that say which of several rows is meant, and not whose id this is.
const QUALIFIERS: &str = "parent child billing shipping delivery primary default current active \
    last latest first previous next original source target destination from to assigned owner \
    owning by related home";

const ABBREVIATIONS: [(&str, &str); 8] = [
    ("org", "organization"),
    ("organisation", "organization"),
    ("acct", "account"),
    ("cust", "customer"),
    ("dept", "department"),
    ("proj", "project"),
    ("repo", "repository"),
    ("addr", "address"),
];

/// A link that may hold, and the values that will tell.
#[derive(Clone, Debug)]
pub struct Candidate {
    /// From one column to one column.
    pub link: Link,
    pub basis: Basis,
    /// Distinct values of the column, in the target's type. Empty if no sampled row has one.
    pub values: Vec<Value>,
    /// For the caller to fill in: how many of `values` the target column holds.
    pub found: usize,
}

/// What suggests a link, from weak to strong.
#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord)]
pub enum Basis {
    /// The values alone: uuids, or ids with a prefix.
    Values,
    /// A part that the target plays, as in `author_id` or `billing_address_id`.
    Role,
    /// The column, or the type beside it, names the target.
    Name,
}

/// `tenants` is the tenant table, if the user has named it.
pub fn link_candidates(
    catalog: &Catalog,
    samples: &Samples,
    tenants: Option<&str>,
) -> Vec<Candidate> {
    let tables = Tables::new(catalog, samples);
    let tenants = tenants.or_else(|| mixed_owners::shared_table(catalog, samples));
    let tenant_column = tenants.and_then(|table| mixed_owners::column_into(catalog, table));
    let tenants = tables.all.iter().find(|it| Some(it.id) == tenants);
    let mut candidates = Vec::new();
    for table in &tables.all {
        let keys = &table.info.foreign_keys;
        for column in &table.info.columns {
            if !keys.iter().any(|key| key.columns.contains(&column.name)) {
                let source = LinkColumn {
                    tables: &tables,
                    table,
                    column,
                    tenants: tenants.filter(|_| tenant_column == Some(&column.name)),
                };
                candidates.extend(source.candidates());
            }
        }
    }
    candidates
}

/// For each column, and each type of a polymorphic one, the link that names and values support.
pub fn choose_links(candidates: Vec<Candidate>) -> Vec<Link> {
    let mut by_column = BTreeMap::<_, Vec<Candidate>>::new();
    for candidate in candidates.into_iter().filter(Candidate::is_supported) {
        let link = &candidate.link;
        let column = (link.table.clone(), link.columns.clone(), link.when.clone());
        by_column.entry(column).or_default().push(candidate);
    }
    let choose = |mut rivals: Vec<Candidate>| {
        let best = rivals.iter().map(|it| it.basis).max()?;
        rivals.retain(|it| it.basis == best);
        // Tables that share uuids describe one thing; tables that share small integers do not.
        (rivals.len() == 1 || is_distinctive(&rivals[0].values)).then(|| rivals.remove(0).link)
    };
    by_column.into_values().filter_map(choose).collect()
}

impl Candidate {
    /// Without foreign keys, some rows outlive their parents.
    fn is_supported(&self) -> bool {
        match self.basis {
            Basis::Name => self.found * 4 >= self.values.len() * 3,
            Basis::Role | Basis::Values => self.found * 10 >= self.values.len() * 9,
        }
    }
}

struct Table<'a> {
    id: &'a str,
    name: Name,
    info: &'a TableInfo,
    rows: &'a [Row],
    /// The sampled keys, where the key is one column.
    keys: BTreeSet<String>,
}

impl<'a> Table<'a> {
    fn new(id: &'a str, info: &'a TableInfo, rows: &'a [Row]) -> Self {
        let keys = match &info.key[..] {
            [key] => samples::values(rows, key).map(text_of).collect(),
            _ => BTreeSet::new(),
        };
        Self {
            id,
            name: spelled_out(Name::of_table(id)),
            info,
            rows,
            keys,
        }
    }

    fn key(&self) -> Option<&'a Column> {
        (self.info.columns.iter()).find(|column| self.info.key == [column.name.as_str()])
    }
}

/// Every table, with indexes that keep each look-up from visiting them all.
struct Tables<'a> {
    all: Vec<Table<'a>>,
    by_name: HashMap<Vec<String>, Vec<usize>>,
    /// Tables such as `shop_order`, by the name that follows their application's.
    by_model: HashMap<Vec<String>, Vec<usize>>,
    /// By each sampled key that cannot be met by chance.
    by_key: HashMap<String, Vec<usize>>,
    /// The tables with more such keys than were sampled, by the keys' family.
    large: HashMap<String, Vec<usize>>,
    /// It is an API with no column such as `customer_id` beside a table of customers.
    has_no_usual_link: bool,
}

impl<'a> Tables<'a> {
    fn new(catalog: &'a Catalog, samples: &'a Samples) -> Self {
        let each = catalog.iter();
        let all =
            Vec::from_iter(each.map(|(id, info)| Table::new(id, info, samples::rows(samples, id))));
        let mut by_name = HashMap::<_, Vec<_>>::new();
        for (at, table) in all.iter().enumerate() {
            by_name.entry(table.name.0.clone()).or_default().push(at);
        }
        let mut by_model = HashMap::<_, Vec<_>>::new();
        let (mut by_key, mut large) = (HashMap::<_, Vec<_>>::new(), HashMap::<_, Vec<_>>::new());
        for (at, table) in all.iter().enumerate() {
            // `shop_order` is an order, but `project_users` are not users.
            if let Some((application, model)) = table.name.0.split_at_checked(1)
                && !by_name.contains_key(application)
                && Name::of(table.id).last() == table.name.last()
            {
                by_model.entry(model.to_vec()).or_default().push(at);
            }
            for key in table.keys.iter().filter(|it| family(it).is_some()) {
                by_key.entry(key.clone()).or_default().push(at);
            }
            let family = table.keys.first().and_then(|it| family(it));
            if let Some(family) = family.filter(|_| table.rows.len() >= SAMPLE_ROWS) {
                large.entry(family.to_owned()).or_default().push(at);
            }
        }
        for tables in large.values_mut().filter(|it| it.len() > MAX_BLIND_TARGETS) {
            tables.sort_by_cached_key(|&at| {
                Reverse((all[at].name.ends_in(TENANTS), is_business(all[at].id)))
            });
            tables.truncate(MAX_BLIND_TARGETS);
        }
        let names_a_table = |column: &Column| {
            let mut stem = Name::of(&column.name);
            stem.0.pop_if(|it| it == "id").is_some()
                && by_name.contains_key(&spelled_out(stem.singular()).0)
        };
        // An API's columns are known only from its rows, so none has a default or a constraint.
        let is_unusual = |it: &Column| it.nullable && !it.has_default && !names_a_table(it);
        let has_no_usual_link = (catalog.values())
            .all(|it| it.foreign_keys.is_empty() && it.columns.iter().all(is_unusual));
        Self {
            has_no_usual_link,
            all,
            by_name,
            by_model,
            by_key,
            large,
        }
    }

    fn at(&self, places: Option<&Vec<usize>>) -> Vec<&Table<'a>> {
        places
            .into_iter()
            .flatten()
            .map(|&at| &self.all[at])
            .collect()
    }

    /// The tables that may have one of these distinctive values as a key.
    fn holding(&self, values: &[Value]) -> Vec<&Table<'a>> {
        let sampled = values.iter().filter_map(|it| self.by_key.get(it.as_str()?));
        let large = values
            .first()
            .and_then(|it| self.large.get(family(it.as_str()?)?));
        let places = BTreeSet::from_iter(sampled.chain(large).flatten());
        places.into_iter().map(|&at| &self.all[at]).collect()
    }
}

/// The column, such as `target_type`, that says which table `target_id` points into.
pub(crate) fn type_column<'a>(info: &'a TableInfo, stem: &Name) -> Option<&'a Column> {
    info.columns.iter().find(|it| {
        let name = Name::of(&it.name);
        name.ends_in("type kind table model") && name.0[..name.0.len() - 1] == stem.0
    })
}

/// A column that may hold a link.
struct LinkColumn<'a> {
    tables: &'a Tables<'a>,
    table: &'a Table<'a>,
    column: &'a Column,
    /// The tenant table, where this column names a tenant and no table has its name.
    tenants: Option<&'a Table<'a>>,
}

impl<'a> LinkColumn<'a> {
    fn candidates(&self) -> Vec<Candidate> {
        let name = match self.column.kind {
            _ if self.is_bare_link() => Name::of(&format!("{}_id", self.column.name)),
            ColumnKind::Integer(_) if self.column.name == "uid" => Name::of("author_id"),
            _ => Name::of(&self.column.name),
        };
        let values = self.values(None);
        let mut stem = name.clone();
        if name.ends_in("id uuid guid fk pk key code slug") {
            stem.0.pop();
        }
        let has_suffix = stem != name && !stem.0.is_empty();
        if has_suffix && let Some(candidates) = self.polymorphic(&stem) {
            return candidates;
        }
        let stem = spelled_out(stem.singular());
        let is_key = self.table.info.key == [self.column.name.as_str()];
        let (basis, mut targets) = match self.named(&stem.0) {
            _ if !has_suffix && !name.ends_in("by") => (Basis::Role, Vec::new()),
            named if !named.is_empty() => (Basis::Name, named),
            _ if name.is_outside() => (Basis::Role, Vec::new()),
            _ => (Basis::Role, self.by_role(&stem)),
        };
        // `orders.order_id` is the table's own id, or someone else's for the same order.
        targets.retain(|it| it.id != self.table.id || (basis == Basis::Role && !is_key));
        let mut ranked: Vec<_> = targets.iter().map(|it| (*it, basis)).collect();
        if basis == Basis::Name {
            self.add_siblings(&stem, &mut ranked);
        }
        let mut candidates: Vec<_> = (ranked.iter())
            .filter_map(|&(target, basis)| {
                // `country_code` holds the unique `code` of a country, where it has one.
                let same_word = |it: &&Column| {
                    it.name.eq_ignore_ascii_case(name.last()) && is_unique(target.info, &it.name)
                };
                let is_serial = |key: &&Column| matches!(key.kind, ColumnKind::Integer(_));
                let key = target.key().filter(|key| name.is_id() || !is_serial(key));
                let column = target.info.columns.iter().find(same_word).or(key)?;
                self.candidate(target, column, basis, &values)
            })
            .collect();
        // Whatever the column is called: without its link, a row would be nobody's.
        let is_settled = candidates.iter().any(|it| {
            let keys = ranked
                .iter()
                .find(|(target, _)| target.id == it.link.target);
            keys.is_some_and(|(target, _)| {
                values.iter().all(|it| target.keys.contains(&text_of(it)))
            })
        });
        if !is_key && !is_settled && is_distinctive(&values) {
            let others = (self.tables.holding(&values).into_iter())
                .filter(|it| ranked.iter().all(|(target, _)| target.id != it.id));
            candidates.extend(
                others.filter_map(|it| self.candidate(it, it.key()?, Basis::Values, &values)),
            );
        }
        candidates
    }

    /// Django REST framework calls a link `customer`, not `customer_id`. Elsewhere a column that is
    /// named after a table may hold anything, such as a sort `order`.
    fn is_bare_link(&self) -> bool {
        let stem = spelled_out(Name::of(&self.column.name).singular());
        let targets = || self.named(&stem.0).into_iter().chain(self.by_role(&stem));
        let holds_all = |target: &Table| {
            let values = self.values(None);
            target.id != self.table.id
                && !values.is_empty()
                && (target.rows.len() >= SAMPLE_ROWS
                    || values.iter().all(|it| target.keys.contains(&text_of(it))))
        };
        self.tables.has_no_usual_link && !stem.is_id() && targets().any(holds_all)
    }

    /// `package_files.version_id` may name `package_versions` as well as `versions`, so values must
    /// tell them apart. `package_version_files` is named after the former, which then comes first.
    fn add_siblings(&self, stem: &Name, targets: &mut Vec<(&'a Table<'a>, Basis)>) {
        // An application has one table of users or tenants, which all its parts share.
        if [USERS, CUSTOMERS, TENANTS]
            .iter()
            .any(|it| stem.ends_in(it))
        {
            return;
        }
        let is_sibling = |it: &&Table| {
            // A table with this same column joins to the target, and is not the target.
            let joins = (it.info.columns.iter()).any(|column| column.name == self.column.name);
            schema_of(it.id) == schema_of(self.table.id) && !joins
        };
        for sibling in self.prefixed(&stem.0).into_iter().filter(is_sibling) {
            if targets.iter().all(|(it, _)| it.id != sibling.id) {
                targets.push((sibling, Basis::Name));
            }
        }
        let is_namesake =
            |it: &Table| it.name != *stem && self.table.name.0.starts_with(&it.name.0);
        if targets.iter().any(|(it, _)| is_namesake(it)) {
            for (_, basis) in targets.iter_mut().filter(|(it, _)| !is_namesake(it)) {
                *basis = Basis::Role;
            }
        }
    }

    /// `None` unless a column beside this one says which table it points into.
    fn polymorphic(&self, stem: &Name) -> Option<Vec<Candidate>> {
        let kind = type_column(self.table.info, stem)?;
        let types: BTreeSet<&str> = samples::values(self.table.rows, &kind.name)
            .filter_map(Value::as_str)
            .collect();
        let mut candidates = Vec::new();
        for &text in &types {
            let class = spelled_out(Name::of(text).singular());
            let tails = (0..class.0.len()).map(|start| self.named(&class.0[start..]));
            let when = (kind.name.clone(), text.to_owned());
            let values = self.values(Some(&when));
            for target in tails.filter(|it| !it.is_empty()).take(1).flatten() {
                let key = target.key().filter(|_| !values.is_empty());
                let found = key.and_then(|key| self.candidate(target, key, Basis::Name, &values));
                candidates.extend(found.map(|mut candidate| {
                    candidate.link.when = Some(when.clone());
                    candidate
                }));
            }
        }
        // `account_type` beside `account_id` may only say what sort of account it is.
        let names_classes = !candidates.is_empty()
            && (types.iter()).all(|text| text.starts_with(char::is_uppercase));
        let is_plain = !names_classes && !self.named(&spelled_out(stem.singular()).0).is_empty();
        (!is_plain).then_some(candidates)
    }

    /// The tables that these words name: in full before with a prefix, and near before far.
    fn named(&self, words: &[String]) -> Vec<&'a Table<'a>> {
        if words.is_empty() {
            return Vec::new();
        }
        let mut tables = self.tables.at(self.tables.by_name.get(words));
        if tables.is_empty() {
            tables = self.prefixed(words);
        }
        if tables.is_empty() {
            tables = self.tables.at(self.tables.by_model.get(words));
        }
        let is_near = |it: &&Table| schema_of(it.id) == schema_of(self.table.id);
        if tables.iter().any(is_near) {
            tables.retain(is_near);
        }
        if tables.len() > MAX_RIVALS {
            tables.clear();
        }
        tables
    }

    /// The tables whose names are these words after a beginning of this table's name.
    fn prefixed(&self, words: &[String]) -> Vec<&'a Table<'a>> {
        let own = &self.table.name.0;
        let names = (1..=own.len()).map(|length| [&own[..length], words].concat());
        names
            .flat_map(|name| self.tables.at(self.tables.by_name.get(&name)))
            .collect()
    }

    fn by_role(&self, stem: &Name) -> Vec<&'a Table<'a>> {
        let any_of = |list: &str| {
            let each = list.split(' ').map(|word| self.named(&[word.to_owned()]));
            each.filter(|tables| !tables.is_empty()).collect::<Vec<_>>()
        };
        let qualified = (1..stem.0.len())
            .filter(|&start| is_in(QUALIFIERS, &stem.0[start - 1]))
            .map(|start| self.named(&stem.0[start..]))
            .find(|tables| !tables.is_empty());
        match qualified {
            Some(tables) => tables,
            None if self.tenants.is_some() => Vec::from_iter(self.tenants),
            None if stem.0 == ["parent"] => vec![self.table],
            None if stem.0 == ["tenant"] => any_of(TENANTS).concat(),
            None if (stem.ends_in("by") && !stem.has("sort order group filter due"))
                || stem.0 == ["assigned", "to"]
                || (stem.0.len() == 1 && stem.ends_in(ROLES)) =>
            {
                any_of(USERS).into_iter().next().unwrap_or_default()
            }
            None => Vec::new(),
        }
    }

    /// Zero and empty text stand for no link.
    fn values(&self, when: Option<&(String, String)>) -> Vec<Value> {
        let applies = |row: &&Row| {
            when.is_none_or(|(column, text)| row.get(column).is_some_and(|it| it == text))
        };
        let mut seen = BTreeSet::from([String::new(), "0".into()]);
        (self.table.rows.iter().filter(applies))
            .filter_map(|row| samples::cell(row, &self.column.name))
            .filter(|value| seen.insert(text_of(value)))
            .cloned()
            .collect()
    }

    /// `None` where the target column could not hold these values.
    fn candidate(
        &self,
        target: &Table,
        column: &Column,
        basis: Basis,
        values: &[Value],
    ) -> Option<Candidate> {
        use ColumnKind::{Integer, Other, Text, Uuid};
        let types_agree = match (&self.column.kind, &column.kind) {
            (Integer(_), Integer(_)) | (Text(_), Text(_)) | (Uuid, Uuid) => true,
            (Text(_) | Other, Integer(_) | Uuid | Text(_) | Other)
            | (Uuid, Text(_) | Other)
            | (Integer(_), Other) => !values.is_empty(),
            _ => false,
        };
        let convert = |value: &Value| match column.kind {
            Integer(most) => (text_of(value).parse::<i64>().ok())
                .filter(|number| *number <= most)
                .map(Value::from),
            Uuid => is_uuid(value.as_str()?).then(|| value.clone()),
            _ => (value.is_string() || value.is_number()).then(|| value.clone()),
        };
        let values = values.iter().map(convert).collect::<Option<_>>()?;
        types_agree.then(|| Candidate {
            link: Link {
                table: self.table.id.into(),
                columns: vec![self.column.name.clone()],
                target: target.id.into(),
                target_columns: vec![column.name.clone()],
                when: None,
            },
            basis,
            values,
            found: 0,
        })
    }
}

fn spelled_out(mut name: Name) -> Name {
    for word in &mut name.0 {
        if let Some((_, long)) = ABBREVIATIONS.iter().find(|(short, _)| short == word) {
            *word = (*long).into();
        }
    }
    name
}

/// What the ids of one table have in common, for ids that do not meet by chance.
fn family(id: &str) -> Option<&str> {
    let is_word = |text: &str| !text.is_empty() && text.chars().all(|c| c.is_ascii_alphanumeric());
    let prefixed = id.split_once('_').filter(|(prefix, rest)| {
        is_word(prefix) && is_word(rest) && rest.contains(|c: char| c.is_ascii_digit())
    });
    (is_uuid(id).then_some("")).or(prefixed.map(|(prefix, _)| prefix))
}

fn is_distinctive(values: &[Value]) -> bool {
    !values.is_empty() && (values.iter()).all(|value| value.as_str().and_then(family).is_some())
}
