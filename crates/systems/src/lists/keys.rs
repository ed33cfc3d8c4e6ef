//! Which columns identify a row.

use std::collections::{BTreeSet, HashMap};

use rigorrun_judge::value::{Row, text_of};
use serde_json::Value;

use super::names::{is_one_of, normalize, singulars, words};
use crate::held::texts;

/// A synthetic key for a read that returns a single object.
pub(crate) const READ_COLUMN: &str = "_read";

const IDS: &str = "id uuid guid uid gid sid pk";
/// Before `id`, these name another row, or an id that the API's user chose.
const NO_VENDORS: &str = "external parent owner user customer org organization organisation account tenant \
    workspace team project app company order source target";
const REFERENCES: &str = "key ref reference sku slug code number no";

pub(crate) type Key = Vec<String>;

/// The position of each row by its key.
pub(crate) type Index = HashMap<Key, usize>;

pub(crate) fn index(rows: &[Row], key: &[String]) -> Result<Index, String> {
    let names = key.join(", ");
    let mut index = Index::with_capacity(rows.len());
    for (position, row) in rows.iter().enumerate() {
        let lacking = || format!("a row has no `{names}`: name its columns with `key:`");
        if index
            .insert(texts(row, key).ok_or_else(lacking)?, position)
            .is_some()
        {
            return Err(format!(
                "two rows have the same `{names}`: name columns that tell them apart with `key:`"
            ));
        }
    }
    Ok(index)
}

/// The columns whose names suggest that they identify a row, likeliest first. Being unique so far
/// is not enough: a title can be edited, and another table's id can repeat.
pub(crate) fn candidates(row: &Row, tables: &[String]) -> Vec<String> {
    let own: Vec<String> = tables.iter().flat_map(|table| singulars(table)).collect();
    let mut names = Vec::new();
    for kinds in [IDS, REFERENCES] {
        names.extend((kinds == REFERENCES).then(|| vendor_id(row)).flatten());
        names.extend(kinds.split(' ').map(str::to_owned));
        names.extend(
            (own.iter()).flat_map(|noun| kinds.split(' ').map(move |k| format!("{noun}{k}"))),
        );
    }
    let column = |name: &String| row.keys().find(|column| normalize(column) == *name);
    let mut found: Vec<String> = names.iter().filter_map(column).cloned().collect();
    // A list of plain values, and the object that is a read's whole answer.
    found.extend(
        row.keys()
            .filter(|name| (row.len() == 1 && *name == "value") || *name == READ_COLUMN)
            .cloned(),
    );
    found
}

/// An id under the vendor's name, such as `lago_id`. It is told from another row's id by the columns that
/// hold those under the same name, such as `lago_customer_id`, or else by being a UUID in first place.
fn vendor_id(row: &Row) -> Option<String> {
    let ids = row.iter().map(|(name, value)| (words(name), value));
    let ids = Vec::from_iter(
        ids.enumerate()
            .filter(|(_, (words, _))| words.last().is_some_and(|it| it == "id")),
    );
    let is_uuid = |it: &Value| {
        it.as_str()
            .is_some_and(|it| it.split('-').map(str::len).eq([8, 4, 4, 4, 12]))
    };
    ids.iter().find_map(|(position, (words, value))| {
        let [vendor, _] = &words[..] else { return None };
        let names_others =
            (ids.iter()).any(|(_, (other, _))| other.len() > 2 && other[0] == *vendor);
        let is_own = names_others || (*position == 0 && is_uuid(value));
        (is_own && !is_one_of(vendor, NO_VENDORS)).then(|| words.concat())
    })
}

pub(crate) fn is_id(key: &[String]) -> bool {
    let last_word = |column: &String| words(column).pop().unwrap_or_default();
    key.iter().all(|column| is_one_of(&last_word(column), IDS))
}

/// Whether what is evidently the same row has a different key in two reads.
pub(crate) fn moved(old: &[Row], new: &[Row], key: &[String]) -> bool {
    let keys = |rows: &[Row]| -> BTreeSet<_> { rows.iter().map(|row| texts(row, key)).collect() };
    let (old_keys, new_keys) = (keys(old), keys(new));
    let (before, after) = (by_other_columns(old, key), by_other_columns(new, key));
    before.iter().any(|(others, rows)| {
        let ([was], Some([is])) = (rows.as_slice(), after.get(others).map(Vec::as_slice)) else {
            return false;
        };
        let (from, to) = (texts(was, key), texts(is, key));
        let replaced = !new_keys.contains(&from) && !old_keys.contains(&to);
        // A single other column, such as a status, could match another row by chance.
        from != to && was.len() > key.len() + usize::from(!replaced)
    })
}

/// Groups rows by an id outside the key, or else by all their other columns.
fn by_other_columns<'a>(rows: &'a [Row], key: &[String]) -> HashMap<String, Vec<&'a Row>> {
    let mut groups: HashMap<String, Vec<&Row>> = HashMap::new();
    for row in rows {
        let rest = || row.iter().filter(|(name, _)| !key.contains(name));
        let others = match rest().find(|(name, _)| is_one_of(name, "id uuid")) {
            Some((_, id)) => text_of(id),
            None => canonical(rest().map(|(name, v)| (name.clone(), v.clone())).collect()),
        };
        groups.entry(others).or_default().push(row);
    }
    groups
}

/// A row as text that does not depend on the order of its members.
pub(crate) fn canonical(row: Row) -> String {
    let mut value = Value::Object(row);
    value.sort_all_objects();
    value.to_string()
}

/// The error for a key whose value changed.
pub(crate) fn unstable_message(key: &[String]) -> String {
    let key = key.join(", ");
    format!("a row's `{key}` changed between two reads: name a column that stays with `key:`")
}
