//! What a customer calls one row of each table: Django's `shop_orderline` is an "order line".

use std::collections::{BTreeMap, BTreeSet};

use rigorrun_judge::catalog::Catalog;

use crate::names::Name;

/// The shortest word that may be either half of a name written as one word.
const MIN_WORD_LENGTH: usize = 4;

/// Without the Django tables, a prefix is an application's only if this many tables share it.
const MIN_TABLES_WITH_PREFIX: usize = 3;

pub(crate) struct Nouns(BTreeMap<String, Name>);

impl Nouns {
    pub fn new(catalog: &Catalog) -> Self {
        let mut names: BTreeMap<String, Name> =
            (catalog.keys().map(|it| (it.clone(), Name::of_table(it)))).collect();
        let is_django = catalog
            .keys()
            .any(|it| it.starts_with("django_") || it == "auth_user");
        let prefixes = app_prefixes(&names, is_django);
        for name in names.values_mut() {
            if name.0.len() > 1 && prefixes.contains(&name.0[0]) {
                name.0.remove(0);
            }
        }
        // Only Django runs the words of a name together.
        if is_django {
            let words = BTreeSet::from_iter(names.values().map(|it| it.0.concat()));
            names
                .values_mut()
                .for_each(|name| split_compound(name, &words));
        }
        Self(names)
    }

    pub fn name(&self, table: &str) -> Name {
        (self.0.get(table).cloned()).unwrap_or_else(|| Name::of_table(table))
    }

    pub fn of(&self, table: &str) -> String {
        Some(self.name(table).spoken())
            .filter(|it| !it.is_empty())
            .unwrap_or("record".into())
    }
}

/// The first words that only say which application or module a table is part of.
fn app_prefixes(names: &BTreeMap<String, Name>, is_django: bool) -> BTreeSet<String> {
    let mut second_words = BTreeMap::<&String, BTreeSet<Option<&String>>>::new();
    for name in names.values().filter(|it| !it.0.is_empty()) {
        second_words
            .entry(&name.0[0])
            .or_default()
            .insert(name.0.get(1));
    }
    let are_most_prefixed =
        names.values().filter(|it| it.0.len() > 1).count() * 10 >= names.len() * 9;
    // `order` is no prefix where there is a table of orders.
    second_words.retain(|_, seconds| {
        !seconds.contains(&None)
            && (is_django || (are_most_prefixed && seconds.len() >= MIN_TABLES_WITH_PREFIX))
    });
    second_words.into_keys().cloned().collect()
}

/// Splits a single word that starts or ends with another table's noun.
fn split_compound(name: &mut Name, nouns: &BTreeSet<String>) {
    let [word] = &name.0[..] else { return };
    let places = MIN_WORD_LENGTH..=word.len().saturating_sub(MIN_WORD_LENGTH);
    let mut halves = places.filter_map(|at| word.split_at_checked(at));
    let is_compound = |(first, second): &(&str, &str)| {
        (nouns.contains(*first) || nouns.contains(*second))
            && !["ment", "tion", "ation", "ship"].contains(second)
    };
    if let Some((first, second)) = halves.find(is_compound) {
        name.0 = vec![first.into(), second.into()];
    }
}
