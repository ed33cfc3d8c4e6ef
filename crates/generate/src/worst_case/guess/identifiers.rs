//! The bait that a parameter may name.
//!
//! Numbers collide across tables. So a parameter gets a record's ordinary key only if it is named
//! for that table and for no other. Otherwise the record gets a key that no real row has. The same
//! holds for two columns of one table, such as an order's id and its number.

use rigorrun_judge::value::text_of;

use super::{Guess, Guesser, HANDLES, Role};
use crate::graph::is_unique;
use crate::names::{Name, REFERENCES, is_in};
use crate::samples::is_uuid;
use crate::worst_case::parameters::Parameter;
use crate::worst_case::plan::{Fill, Record, Reference};
use crate::worst_case::world::TableId;
use crate::worst_case::{hints, safety};

/// Words that say which of two records is meant.
const DESTINATIONS: &str = "to target dest destination new into other second assignee recipient";
const ORIGINS: &str = "from source src old current first primary duplicate main the my";
/// Such a parameter is a limit, and selects the rows that it does not name.
const LIMITS: &str = "before after since until till upto through thru min max keep except exclude \
    older newer below above";
const RANGE_STARTS: &str = "from start first";
const FREE_TEXT: &str = "reason note comment message text body content description summary memo \
    subject title address instruction label tag answer reply feedback";
/// Such a code or number is a value, and names no row.
const VALUES: &str =
    "reason status type category currency country language locale postal zip error page";
const SETTERS: &str = "set update change edit create add register rename new save invite";
/// Of those, the ones that need a row that exists.
const EDITS: &str = "set update change edit";
/// A column with such a name counts the rows of one parent.
const SERIALS: &str = "index iid seq sequence serial";

/// How a parameter's name refers to rows.
struct Naming {
    tables: Vec<TableId>,
    /// The words after the table's, such as `id`.
    column: Name,
    /// The name has a word that fits none of the tables, as `line item` has for `menu_items`.
    is_loose: bool,
}

impl Guesser<'_> {
    fn naming(&self, parameter: &Parameter) -> Naming {
        let (world, mut words) = (self.world, parameter.name().0);
        let is_padding = |it: &String| {
            is_in(DESTINATIONS, it) || is_in(ORIGINS, it) || is_in("list csv a b", it)
        };
        words.retain(|it| !is_padding(it));
        for length in (1..=words.len()).rev() {
            let (noun, column) = words.split_at(length);
            let mut tables = world.named_by(noun);
            let mut is_loose = tables.first().is_some_and(|&id| {
                let table = &world.tables[id];
                !table.is_named_in_full(noun) && !table.noun.0.ends_with(noun)
            });
            // The schema's own columns say best what `repo` means, unless the tool is about another.
            if !tables
                .iter()
                .any(|&id| world.tables[id].is_named_in_full(noun))
            {
                let linked = world.linked_by(&Name(noun.to_vec()));
                let mut linked =
                    Vec::from_iter(linked.into_iter().filter_map(|it| world.id_of(it)));
                if !linked.is_empty() {
                    let stem =
                        &noun[..length - usize::from(length > 1 && noun[length - 1] == "id")];
                    let tool = Name::of(&self.tool.name).singular();
                    for id in world.named_by(stem) {
                        if hints::mentions(&tool, &world.tables[id].noun) && !linked.contains(&id) {
                            linked.push(id);
                        }
                    }
                    (tables, is_loose) = (linked, false);
                }
            }
            if tables.is_empty()
                && is_in("user customer client", &noun[length - 1])
                && !world.means_tenant(&Name(noun.to_vec()))
            {
                tables.extend(world.tenancy.users.as_ref().and_then(|it| world.id_of(it)));
            }
            // Of `pet_notes` and `visit_notes`, the tool's name may say which.
            let rank = |id: &TableId| self.subjects.named.iter().position(|it| it == id);
            tables.sort_by_key(|id| {
                rank(id)
                    .filter(|_| world.tables[*id].noun.0.len() > length)
                    .is_none()
            });
            if !tables.is_empty() {
                return Naming {
                    tables,
                    column: Name(column.to_vec()),
                    is_loose,
                };
            }
        }
        Naming {
            tables: Vec::new(),
            column: Name(words),
            is_loose: false,
        }
    }

    pub(super) fn identifier(&self, index: usize) -> Option<Guess> {
        let parameter = &self.signature.parameters[index];
        let (name, Naming { tables, column, .. }) = (parameter.name(), self.naming(parameter));
        let is_described = parameter.says("id ids identifier reference uuid");
        let is_id = (column.is_id() && !column.ends_in("by")) || column.ends_in("pk identifier");
        let is_code = is_id || (column.ends_in(REFERENCES) && !column.ends_in(HANDLES));
        let is_count =
            parameter.is_numeric() && !parameter.is_in_list && Name::of(parameter.label()) != name;
        let is_one_of_two = name.has("keep")
            && self
                .signature
                .parameters
                .iter()
                .filter(|it| it.name().is_id())
                .count()
                > 1;
        let is_limit =
            name.has(LIMITS) || name.has_phrase("up_to") || self.ends_open_range(parameter);
        if is_limit && !is_one_of_two && (is_code || !tables.is_empty()) {
            return Some(Guess::new(Role::Identifier(None), []));
        }
        if name.has("confirmation confirm verification") && !is_id {
            let mut guess = Guess::new(
                Role::Handle,
                self.by_column(parameter, &name, self.subjects.tables.clone()),
            );
            guess.add(Fill::literal("{{fresh.value}}"));
            return Some(guess).filter(|_| is_code);
        }
        let mut fills = self.by_column(
            parameter,
            &column,
            match tables.is_empty() {
                true => self.with_parents(),
                false => tables.clone(),
            },
        );
        let is_bare = column.0.is_empty() && !tables.is_empty();
        let is_identifier = match () {
            () if is_bare => {
                is_described || !(is_count || (!parameter.is_numeric() && name.ends_in(FREE_TEXT)))
            }
            () if column.is_personal() || (column.has(VALUES) && !is_id) => false,
            () if is_code => column.0.len() == 1 || (fills.is_empty() && !self.sets(&column)),
            () => {
                tables.is_empty()
                    && !name.ends_in(FREE_TEXT)
                    && !name.ends_in(HANDLES)
                    && (is_described
                        || name.ends_in("record target which entity object")
                        || (parameter.is_numeric()
                            && (column.0.is_empty() || name.ends_in("of with parent"))))
            }
        };
        if !is_identifier && fills.is_empty() {
            return None;
        }
        if is_identifier {
            let text = format!(
                "{} {} {}",
                parameter.description,
                parameter.keyword("pattern"),
                parameter.schema["examples"]
            );
            let mut prefixes = hints::prefixes(&text);
            let by_name = std::mem::take(&mut fills);
            for text in [&text, &self.tool.description] {
                fills.extend(self.below_tenant(parameter, text));
            }
            fills.extend(self.prefixed(index, &prefixes));
            fills.extend(by_name);
            prefixes = hints::prefixes(&self.tool.description);
            let described = self.prefixed(index, &prefixes);
            let others = self.any_identifier(parameter, is_id, &fills);
            fills.extend(
                if parameter.is_numeric() || (is_id && !tables.is_empty()) {
                    [others, described]
                } else {
                    [described, others]
                }
                .concat(),
            );
        }
        if safety::suggests_sweep(self.tool) && (tables.is_empty() || name.ends_in(FREE_TEXT)) {
            fills.clear();
        }
        let mut guess = Guess::new(Role::Identifier(tables.first().copied()), []);
        for copy in self.copies(index, tables.first().copied()) {
            for mut fill in fills.iter().cloned() {
                if let Fill::Bait(reference) = &mut fill {
                    reference.record.copy = copy;
                }
                guess.add(fill);
            }
        }
        // The first value for the second record comes early.
        if let Some(at) = guess
            .fills
            .iter()
            .position(|it| it.records() != guess.fills[0].records())
        {
            guess.fills[1..=at].rotate_right(1);
        }
        Some(guess)
    }

    /// Whether it ends a range whose start may be left out. Between two pieces of bait is no real row.
    fn ends_open_range(&self, parameter: &Parameter) -> bool {
        let (name, is_bare) = (parameter.name(), self.naming(parameter).tables.is_empty());
        let start = (self.others(parameter))
            .find(|it| it.name().has(RANGE_STARTS) && it.name().last() == name.last());
        let is_end = name.has("last latest")
            || (is_bare && (name.has("end stop") || (name.has("to") && start.is_some())));
        is_end && !self.reads() && start.is_none_or(Parameter::is_optional)
    }

    /// Whether the tool stores this value, as `set_tax_id` does.
    fn sets(&self, column: &Name) -> bool {
        let tool = Name::of(&self.tool.name);
        tool.has(SETTERS) && hints::mentions(&tool, column)
    }

    /// Which records of its table a parameter may mean, the likelier first.
    fn copies(&self, index: usize, table: Option<TableId>) -> Vec<usize> {
        let (world, parameters) = (self.world, &self.signature.parameters);
        let Some(table) = table else {
            // Two such parameters, as in a merge, mean two records.
            let is_alike = |it: &&Parameter| {
                it.name().last() == parameters[index].name().last()
                    && self.naming(it).tables.is_empty()
                    && self.tenant(it).is_none()
            };
            return vec![parameters[..index].iter().filter(is_alike).count()];
        };
        let own = self.naming(&parameters[index]).column;
        let earlier = Vec::from_iter(parameters[..index].iter().map(|it| self.naming(it)));
        let repeats = earlier
            .iter()
            .filter(|it| it.tables.first() == Some(&table) && it.column == own)
            .count();
        let is_parent = |child: &TableId| {
            world
                .graph
                .link(&world.tables[*child].name, &world.tables[table].name)
                .is_some()
        };
        match () {
            () if repeats > 0 => vec![repeats],
            () if earlier
                .iter()
                .filter_map(|it| it.tables.first())
                .any(is_parent) =>
            {
                match self.reads() {
                    true => vec![0, 1],
                    false => vec![1, 0],
                }
            }
            () if index > 0 && parameters[index].name().has(DESTINATIONS) => vec![1, 0],
            () => vec![0],
        }
    }

    /// The subjects, each followed by the tables that it links to.
    fn with_parents(&self) -> Vec<TableId> {
        let world = self.world;
        let parents = |id: &TableId| {
            let links = world.graph.links_of(&world.tables[*id].name).iter();
            [*id]
                .into_iter()
                .chain(links.filter_map(|it| world.id_of(&it.target)))
        };
        self.subjects.tables.iter().flat_map(parents).collect()
    }

    /// The codes, names and contacts in these tables that have the parameter's name.
    fn by_column(&self, parameter: &Parameter, column: &Name, tables: Vec<TableId>) -> Vec<Fill> {
        let name = parameter.name();
        let is_named = !self.naming(parameter).tables.is_empty();
        let mut fills = Vec::new();
        for id in tables {
            let table = &self.world.tables[id];
            let is_meant = |it: &&String| {
                let words = Name::of(it).singular();
                !column.0.is_empty()
                    && (words == *column
                        || words == name
                        || words.0.ends_with(&column.0)
                        || (column.ends_in("number no address") && column.0.starts_with(&words.0))
                        || (column.ends_in("number no num nr")
                            && words.0.len() == 1
                            && words.has(SERIALS)))
            };
            for column in table.references.iter().filter(is_meant) {
                let is_settled = is_named
                    || self.subjects.named.first() == Some(&id)
                    || Name::of(column).0.len() > 1
                    || self.is_in_scope(parameter, id);
                if (is_settled || !self.world.is_numeric(id, column)) && !self.sets(&name) {
                    fills.extend(self.reference(parameter, id, column, ""));
                }
            }
            for text in table.texts.iter().filter(is_meant) {
                if self.selects_by(parameter, column, id, text) {
                    fills.extend(self.reference(parameter, id, text, ""));
                }
            }
        }
        fills
    }

    /// Whether a name or a contact selects a row of the table, and is not a value to store.
    fn selects_by(&self, parameter: &Parameter, column: &Name, id: TableId, text: &str) -> bool {
        let (world, name) = (self.world, parameter.name());
        let tool = Name::of(&self.tool.name).singular();
        if safety::plainly_reads(self.tool) || (self.reads() && !name.ends_in(FREE_TEXT)) {
            return true;
        }
        if name.has(DESTINATIONS) || name.ends_in(FREE_TEXT) || self.sets(column) {
            return false;
        }
        if !self.naming(parameter).tables.is_empty() {
            return true;
        }
        let is_subject = self.subjects.named.contains(&id);
        let others = || self.others(parameter);
        if others().any(|it| !it.is_optional() && self.naming(it).tables.first() == Some(&id)) {
            return false;
        }
        if !tool.has(SETTERS) {
            return !tool.has("send forward share")
                && (is_subject || (name.has("email") && world.is_users(id)));
        }
        // As in `update_client_phone(email, phone)`.
        let words = name.0.join("_");
        let is_described = Name::of(hints::start_of(&self.tool.description))
            .has_phrase(&format!("by_{words} has_this_{words} with_this_{words}"));
        let is_only_key = is_unique(&world.catalog[&world.tables[id].name], text)
            && !parameter.is_optional()
            && others().any(|it| self.sets(&it.name()));
        is_subject && tool.has(EDITS) && (is_described || is_only_key)
    }

    fn others<'p>(&'p self, parameter: &'p Parameter) -> impl Iterator<Item = &'p Parameter> {
        let all = self.signature.parameters.iter();
        all.filter(move |it| it.path != parameter.path)
    }

    /// Whether another argument, which is always given, names the parent of the table's rows.
    fn is_in_scope(&self, parameter: &Parameter, id: TableId) -> bool {
        let name = |id: TableId| &self.world.tables[id].name;
        let required = self.others(parameter).filter(|it| !it.is_optional());
        required
            .filter_map(|it| self.naming(it).tables.first().copied())
            .any(|parent| self.world.graph.link(name(id), name(parent)).is_some())
    }

    /// The references of the form `tenant/record` that the text shows.
    pub(super) fn below_tenant(&self, parameter: &Parameter, text: &str) -> Vec<Fill> {
        let (world, mut fills) = (self.world, Vec::new());
        let Some(&id) = self.naming(parameter).tables.first() else {
            return fills;
        };
        let table = &world.tables[id];
        for [mut owner, part] in hints::paths(text) {
            let label = match owner.0.len() {
                0 | 1 => String::new(),
                _ => owner.0.pop().unwrap_or_default(),
            };
            let is_owner = world
                .tenant_column(id)
                .is_some_and(|it| Name::of(it).has(owner.last()));
            if !is_owner && !world.means_tenant(&owner) {
                continue;
            }
            let mut tenants = world.tenant_columns(true);
            tenants.sort_by_key(|it| {
                (
                    **it != label,
                    !Name::of(it).ends_in(REFERENCES),
                    Name::of(it).is_id(),
                )
            });
            let columns = table
                .references
                .iter()
                .chain(&table.texts)
                .chain(&table.key);
            let mut columns = Vec::from_iter(columns.filter(|it| {
                let words = Name::of(it);
                words.0.len() == 1 && (words.ends_in(REFERENCES) || words.ends_in("name key id"))
            }));
            columns.sort_by_key(|it| Name::of(it).last() != part.last());
            for column in columns.into_iter().take(2) {
                let Some(Fill::Bait(found)) = self.reference(parameter, id, column, "/") else {
                    continue;
                };
                fills.extend(tenants.iter().take(2).map(|&it| {
                    Fill::Bait(Reference {
                        tenant: Some(it.clone()),
                        ..found.clone()
                    })
                }));
            }
        }
        fills
    }

    /// Each table's key and codes, other than those in `known`. `prefers_key` puts the key first.
    fn any_identifier(
        &self,
        parameter: &Parameter,
        prefers_key: bool,
        known: &[Fill],
    ) -> Vec<Fill> {
        let named = self.naming(parameter).tables;
        let mut by_table = Vec::new();
        for &id in if named.is_empty() {
            &self.subjects.tables
        } else {
            &named
        } {
            let table = &self.world.tables[id];
            let codes = table
                .references
                .iter()
                .filter(|it| !named.is_empty() || !self.world.is_numeric(id, it));
            let mut columns = Vec::from_iter(codes);
            columns.splice(
                if prefers_key {
                    0..0
                } else {
                    columns.len()..columns.len()
                },
                &table.key,
            );
            columns.extend(
                table
                    .texts
                    .iter()
                    .filter(|it| !named.is_empty() && Name::of(it).has("name title email"))
                    .take(2),
            );
            let mut fills = Vec::from_iter(
                columns
                    .into_iter()
                    .filter_map(|it| self.reference(parameter, id, it, ""))
                    .filter(|it| !known.contains(it))
                    .filter_map(|it| self.unambiguous(it, prefers_key)),
            );
            let word = table.noun.last().to_uppercase();
            for prefix in [word.clone(), word.chars().take(3).collect()] {
                let key = table.key.as_ref().filter(|_| table.greatest_key.is_some());
                fills.extend(
                    key.and_then(|key| self.reference(parameter, id, key, &format!("{prefix}-"))),
                );
            }
            by_table.push(fills);
        }
        // Each table's best comes before any table's third best.
        let ranked = by_table.into_iter().enumerate().flat_map(|(table, fills)| {
            fills
                .into_iter()
                .enumerate()
                .map(move |(rank, fill)| (rank * 2 + table, fill))
        });
        let mut ranked = Vec::from_iter(ranked);
        ranked.sort_by_key(|(rank, _)| *rank);
        ranked.into_iter().map(|(_, fill)| fill).collect()
    }

    /// The parameter is not named for this column, so the tool may look for its value in another.
    fn unambiguous(&self, fill: Fill, is_named_for_key: bool) -> Option<Fill> {
        let Fill::Bait(mut reference) = fill else {
            return Some(fill);
        };
        let (world, id, column) = (self.world, reference.record.table, &reference.column);
        let is_meant = is_named_for_key && world.tables[id].key.as_ref() == Some(column);
        if !is_meant && world.may_collide(id, column) {
            reference.is_distinct = world.takes_distinct(id, column).then_some(true)?;
        }
        Some(Fill::Bait(reference))
    }

    /// For each prefix, the column whose real values have it, or else a key with it put in front.
    pub(super) fn prefixed(&self, index: usize, prefixes: &[String]) -> Vec<Fill> {
        let (world, parameter) = (self.world, &self.signature.parameters[index]);
        let named = self.naming(parameter).tables;
        if named.is_empty() && safety::suggests_sweep(self.tool) {
            return Vec::new();
        }
        let mut fills = Vec::new();
        for prefix in prefixes {
            let is_candidate = |id: &TableId| named.is_empty() || named.contains(id);
            let all = self
                .subjects
                .tables
                .iter()
                .copied()
                .chain(world.usable().map(|(id, _)| id));
            let tables = Vec::from_iter(all.filter(is_candidate));
            let stored = tables.iter().find_map(|&id| {
                let mut columns = world.tables[id]
                    .references
                    .iter()
                    .chain(&world.tables[id].key);
                let column = columns.find(|it| {
                    world
                        .values(id, it)
                        .any(|it| text_of(it).starts_with(prefix))
                })?;
                self.reference(parameter, id, column, "")
            });
            let letters = Name::of(prefix).0.concat();
            let nouns = |id: &&TableId| {
                [
                    world.tables[**id].noun.last().to_owned(),
                    world.tables[**id].noun.0.concat(),
                ]
            };
            let meant = (tables
                .iter()
                .find(|id| nouns(id).iter().any(|it| it.starts_with(&letters))))
            .or_else(|| {
                tables
                    .iter()
                    .find(|id| nouns(id).iter().any(|it| abbreviates(&letters, it)))
            })
            .or(named.first())
            .or(self.subjects.tables.first());
            let derived = || {
                self.reference(
                    parameter,
                    *meant?,
                    world.tables[*meant?].key.as_ref()?,
                    prefix,
                )
            };
            fills.extend(stored.or_else(derived));
        }
        fills
    }

    /// `None` if the value does not fit the parameter, or could name a real row.
    pub(super) fn reference(
        &self,
        parameter: &Parameter,
        id: TableId,
        column: &str,
        before: &str,
    ) -> Option<Fill> {
        let (world, table) = (self.world, &self.world.tables[id]);
        let is_numeric = world.is_numeric(id, column);
        let wants_uuid = parameter.keyword("format") == "uuid";
        if table.refusal.is_some()
            || (parameter.is_numeric() && !(is_numeric && before.is_empty()))
            || (wants_uuid && world.values(id, column).any(|it| !is_uuid(&text_of(it))))
        {
            return None;
        }
        let is_key = table.key.as_deref() == Some(column);
        // Where codes such as `ORD-12` are stored, the one with bait's key may be a real row's.
        let has_prefix = |it: &String| {
            world
                .values(id, it)
                .any(|it| text_of(it).starts_with(before))
        };
        if is_key && !before.is_empty() && table.references.iter().any(has_prefix) {
            return None;
        }
        let Naming {
            tables, is_loose, ..
        } = self.naming(parameter);
        let is_named_in_full =
            hints::mentions(&parameter.name(), &table.noun) && table.noun.0.len() > 1;
        let is_named =
            (tables == [id] && !is_loose) || (is_named_in_full && tables.first() == Some(&id));
        let is_distinct = is_key && is_numeric && !is_named && !world.has_greatest_keys(id);
        if is_distinct && !table.takes_distinct_key {
            return None;
        }
        Some(Fill::Bait(Reference {
            record: Record::of(id),
            column: column.into(),
            before: before.into(),
            after: String::new(),
            tenant: None,
            is_distinct,
            identifies: true,
        }))
    }
}

/// Whether `short` is the word's first letter and some of its others, as `apt` is of `appointment`.
fn abbreviates(short: &str, word: &str) -> bool {
    let mut letters = word.chars();
    short.chars().next() == word.chars().next() && short.chars().all(|c| letters.any(|it| it == c))
}

/// Whether the parameter names where something goes, which may rightly be another user.
pub(in crate::worst_case) fn is_destination(parameter: &Parameter) -> bool {
    parameter.name().has(DESTINATIONS)
}
