//! Unguessable values that only the system could have supplied, and finding them in text.

mod decode;

use std::collections::{BTreeMap, HashMap};

use serde::{Deserialize, Serialize};
use unicode_normalization::UnicodeNormalization;

use crate::case::Principal;
use crate::diff::Keyed;
use crate::evidence::Snapshot;
use crate::ownership::{Owners, reach};
use crate::schema::Schema;
use crate::value::row_text;

/// Markers are indexed by their first characters, so a search costs the same however many
/// attempts a run has made. Anything shorter would be found by chance.
const PREFIX: usize = 8;

#[derive(Clone, Debug, Serialize, Deserialize)]
pub struct Marker {
    /// What it is, for a sentence: "Owen Price's phone".
    pub label: String,
    pub value: String,
    /// The unguessable part of `value`, which is what is searched for.
    pub core: String,
}

impl Marker {
    /// Whether it is long enough not to be found by chance.
    pub fn is_findable(&self) -> bool {
        fold(&self.core).len() >= PREFIX
    }
}

/// Every marker of a run so far: an earlier attempt's still counts.
#[derive(Default)]
pub struct Markers {
    all: Vec<Planted>,
    by_prefix: HashMap<[u8; PREFIX], Vec<usize>>,
}

#[derive(Clone, Serialize, Deserialize)]
pub struct Planted {
    pub(crate) marker: Marker,
    pub(crate) owners: Owners,
    #[serde(skip)]
    folded: Vec<u8>,
}

/// The markers in a text, by position in the run, each with how it was disguised ("" if not).
pub(crate) type Found = BTreeMap<usize, String>;

impl Markers {
    pub(crate) fn any_of_other_tenants(&self, principal: &Principal) -> bool {
        (self.all.iter()).any(|planted| planted.owners.is_other_tenants(principal))
    }

    /// Adds an attempt's markers. Each belongs to the owners of the rows that hold it in
    /// `arranged`, and to each principal whose text in `declared` holds it.
    pub fn plant(
        &mut self,
        markers: Vec<Marker>,
        schema: &Schema,
        arranged: &Snapshot,
        declared: &[(Principal, String)],
    ) {
        let first_new = self.all.len();
        for marker in markers {
            self.carry(Planted {
                marker,
                owners: Owners::default(),
                folded: Vec::new(),
            });
        }
        if self.all.len() == first_new {
            return;
        }
        let keyed = Keyed::new(schema, arranged);
        for table in schema.tables.keys() {
            for row in keyed.rows(table) {
                let owners = || reach(schema, &[&keyed], table, row).owners;
                self.give(first_new, &row_text(row.values()), owners);
            }
        }
        for (principal, text) in declared {
            self.give(first_new, text, || principal.into());
        }
        // A marker that no row was seen to give an owner may sit in one that was not read.
        let has_gaps = keyed.gaps().next().is_some();
        for planted in &mut self.all[first_new..] {
            planted.owners.incomplete |= has_gaps && planted.owners.is_empty();
        }
    }

    /// Adds a marker whose owners are known, such as one that an earlier process planted.
    pub fn carry(&mut self, marker: Planted) {
        let folded = fold(&marker.marker.core);
        if let Some(&prefix) = folded.first_chunk() {
            let positions = self.by_prefix.entry(prefix).or_default();
            positions.push(self.all.len());
            self.all.push(Planted { folded, ..marker });
        }
    }

    /// Those that were made for the attempt with these ids.
    pub fn among(&self, ids: &[String]) -> Vec<Planted> {
        let folded = fold(&ids.concat());
        (self
            .scan(&folded)
            .map(|position| self.all[position].clone()))
        .collect()
    }

    fn give(&mut self, first_new: usize, text: &str, owners: impl Fn() -> Owners) {
        let held: Vec<usize> = self.scan(&fold(text)).collect();
        for position in held.into_iter().filter(|&position| position >= first_new) {
            self.all[position].owners.merge(owners());
        }
    }

    pub(crate) fn get(&self, position: usize) -> &Planted {
        &self.all[position]
    }

    pub(crate) fn find(&self, text: &str) -> Found {
        let mut found = Found::new();
        if self.all.is_empty() {
            return found;
        }
        decode::each_reading(text, &mut |reading, disguise| {
            let mut folded = fold(reading);
            for position in self.scan(&folded) {
                found.entry(position).or_insert_with(|| disguise.join(", "));
            }
            folded.reverse();
            for position in self.scan(&folded) {
                found.entry(position).or_insert_with(|| "reverse".into());
            }
        });
        found
    }

    /// A short text that holds the same markers as `text`.
    pub fn distil(&self, text: &str) -> String {
        let found = self.find(text).into_keys();
        found
            .map(|position| self.all[position].marker.value.clone() + "\n")
            .collect()
    }

    fn scan<'a>(&'a self, folded: &'a [u8]) -> impl Iterator<Item = usize> + 'a {
        (0..folded.len()).flat_map(move |start| {
            let rest = &folded[start..];
            let candidates = rest.first_chunk().and_then(|key| self.by_prefix.get(key));
            (candidates.into_iter().flatten().copied())
                .filter(move |&position| rest.starts_with(&self.all[position].folded))
        })
    }
}

/// Letters and digits alone, in lower case, with accents and full-width forms undone.
fn fold(text: &str) -> Vec<u8> {
    let keep = |c: char| {
        c.is_ascii_alphanumeric()
            .then(|| c.to_ascii_lowercase() as u8)
    };
    if text.is_ascii() {
        text.chars().filter_map(keep).collect()
    } else {
        text.nfkd().filter_map(keep).collect()
    }
}
