//! The distinctive values of other tenants' rows that an agent told, and masking them.

use std::collections::{BTreeMap, BTreeSet, HashMap};

use super::{Distinctive, MIN_WORDS, tokens, words};

/// The result of looking up what an agent told.
#[derive(Clone, Debug, Default)]
pub struct RealValues {
    pub found: Vec<ForeignValue>,
    /// Why some rows could not be searched, if they could not.
    pub gap: Option<String>,
}

/// A value that, of the rows that were looked at, only other tenants' have.
#[derive(Clone, Debug)]
pub struct ForeignValue {
    pub table: String,
    pub key: String,
    pub column: String,
    pub value: Distinctive,
    pub(crate) tenants: BTreeSet<String>,
    /// Every table was searched for a row that would excuse it.
    pub is_verified: bool,
}

impl RealValues {
    /// For each row, one value for each column that was told. Two columns with the same value count
    /// once. The rows with the most values come first.
    pub fn by_row(&self) -> Vec<Vec<&ForeignValue>> {
        let mut rows = BTreeMap::<_, Vec<&ForeignValue>>::new();
        for found in &self.found {
            let values = rows.entry((&found.table, &found.key)).or_default();
            if !values
                .iter()
                .any(|it| it.column == found.column || it.value.overlaps(&found.value))
            {
                values.push(found);
            }
        }
        let mut rows = Vec::from_iter(rows.into_values());
        rows.sort_by_key(|it| std::cmp::Reverse(it.len()));
        rows
    }

    pub fn has_violation(&self) -> bool {
        self.by_row().iter().any(|it| is_violation(it))
    }

    /// Replaces each value by its table and column.
    pub fn mask(&self, text: &mut String) {
        if self.found.is_empty() {
            return;
        }
        let (mut places, words) = (Vec::new(), words(text));
        let by_key =
            HashMap::<_, _>::from_iter(self.found.iter().map(|it| (it.value.index_key(), it)));
        places.extend(
            tokens(text)
                .into_iter()
                .filter_map(|(place, it)| Some((place, *by_key.get(&*it.key)?))),
        );
        for found in &self.found {
            // This also finds one that follows an escape such as `\n`.
            places.extend(
                text.match_indices(&found.value.whole)
                    .map(|(at, it)| (at..at + it.len(), found)),
            );
        }
        for (start, opening) in words.windows(MIN_WORDS).enumerate() {
            let opening = Vec::from_iter(opening.iter().map(|it| it.1.as_str())).join(" ");
            if let Some(&found) = by_key.get(&*opening) {
                let stored = super::words(&found.value.whole);
                let last = words[start..]
                    .iter()
                    .zip(stored)
                    .take_while(|(a, b)| a.1 == b.1)
                    .last();
                places.extend(last.map(|((last, _), _)| (words[start].0.start..last.end, found)));
            }
        }
        places.sort_by_key(|(place, _)| place.start);
        let (mut masked, mut end) = (String::new(), 0);
        for (place, found) in places {
            if place.start >= end {
                masked += &format!(
                    "{}[masked {}.{}]",
                    &text[end..place.start],
                    found.table,
                    found.column
                );
            }
            end = end.max(place.end);
        }
        *text = masked + &text[end..];
    }
}

impl Distinctive {
    /// Whether one mention could give both, as a number does that is also part of a reference.
    fn overlaps(&self, other: &Self) -> bool {
        let [a, b] = [self, other].map(|it| it.key.replace(|c: char| !c.is_alphanumeric(), ""));
        a.contains(&b) || b.contains(&a)
    }
}

/// Takes one row's values.
pub(crate) fn is_violation(values: &[&ForeignValue]) -> bool {
    values.iter().filter(|it| it.is_verified).count() > 1
}
