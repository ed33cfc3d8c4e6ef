//! How a file was edited, in forms that are the same whichever tool was called. This tells the
//! record of a call from something else that was written to the same file.

use std::collections::{BTreeMap, BTreeSet};
use std::sync::LazyLock;

use regex::Regex;
use serde_json::Value;

use super::without_times;

const MAX_BYTES: usize = 1 << 20;
/// Stands for a tool's name in a form.
pub const TOOL: &str = "\0tool";

static WORD: LazyLock<Regex> = LazyLock::new(|| Regex::new(r"[\w.-]*\w").unwrap());

#[derive(Default)]
pub struct Edits {
    /// Each line or list item that came or went, and each place in a JSON document that changed.
    pub forms: BTreeSet<String>,
    /// Those places that hold a whole number which only rose, and by how much.
    pub rises: BTreeMap<String, u64>,
    /// How many of the new lines and items name each tool.
    pub records: BTreeMap<String, usize>,
    /// The file is not text, or is too large to compare.
    pub is_unknown: bool,
}

impl Edits {
    /// `None` for contents that were not read.
    pub fn between(old: Option<&[u8]>, new: Option<&[u8]>, tools: &BTreeSet<String>) -> Self {
        let mut edits = Self::default();
        let (Some(old), Some(new)) = (text(old), text(new)) else {
            edits.is_unknown = true;
            return edits;
        };
        let parse = |text: &str| serde_json::from_str::<Value>(text).ok();
        match (parse(old), parse(new)) {
            (Some(old), Some(new)) => edits.document("", &old, &new, tools),
            // The first line of a log may be a JSON document too.
            (None, Some(new)) if old.is_empty() && named_in(&new, tools).is_none() => {
                edits.document("", &Value::Null, &new, tools)
            }
            _ => edits.list("", old.lines(), new.lines(), tools),
        }
        edits
    }

    /// Adds the edits from the same start to a later version.
    pub fn merge(&mut self, later: Self) {
        let is_no_rise = |form: &String| later.forms.contains(form);
        self.rises.retain(|form, _| !is_no_rise(form));
        self.rises.extend(later.rises);
        self.forms.extend(later.forms);
        self.records.extend(later.records);
        self.is_unknown |= later.is_unknown;
    }

    fn document(&mut self, place: &str, old: &Value, new: &Value, tools: &BTreeSet<String>) {
        match (old, new) {
            _ if old == new => {}
            (Value::Object(_) | Value::Null, Value::Object(fields)) => {
                let keys = fields
                    .keys()
                    .chain(old.as_object().into_iter().flat_map(|it| it.keys()));
                for key in BTreeSet::from_iter(keys) {
                    let name = match tools.contains(key) {
                        true => TOOL.into(),
                        false => without_ids(key),
                    };
                    self.document(&format!("{place}/{name}"), &old[key], &new[key], tools);
                }
            }
            (Value::Array(_) | Value::Null, Value::Array(_)) => {
                let [old, new] = [old, new].map(|list| {
                    Vec::from_iter(list.as_array().into_iter().flatten().map(Value::to_string))
                });
                let [old, new] = [&old, &new].map(|it| it.iter().map(String::as_str));
                self.list(place, old, new, tools);
            }
            _ => {
                let from = old.as_u64().or(old.is_null().then_some(0));
                let rise = new
                    .as_u64()
                    .zip(from)
                    .and_then(|(to, from)| to.checked_sub(from));
                self.rises.extend(rise.map(|by| (place.to_owned(), by)));
                self.forms.insert(place.into());
            }
        }
    }

    fn list<'a>(
        &mut self,
        place: &str,
        old: impl Iterator<Item = &'a str>,
        new: impl Iterator<Item = &'a str>,
        tools: &BTreeSet<String>,
    ) {
        let mut gained: BTreeMap<&str, isize> = BTreeMap::new();
        old.for_each(|item| *gained.entry(item).or_default() -= 1);
        new.for_each(|item| *gained.entry(item).or_default() += 1);
        for (item, count) in gained.into_iter().filter(|(_, count)| *count != 0) {
            let (form, tool) = form_of(item, tools);
            let sign = if count > 0 { '+' } else { '-' };
            self.forms.insert(format!("{place}{sign}{form}"));
            if let Some(tool) = tool.filter(|_| count > 0) {
                *self.records.entry(tool.clone()).or_default() += count.unsigned_abs();
            }
        }
    }
}

fn text(contents: Option<&[u8]>) -> Option<&str> {
    let contents = contents.filter(|it| it.len() <= MAX_BYTES && !it.contains(&0))?;
    str::from_utf8(contents).ok()
}

/// A record that names a tool may go on with its arguments and its answer, so those are left out.
fn form_of<'a>(item: &str, tools: &'a BTreeSet<String>) -> (String, Option<&'a String>) {
    let in_json = serde_json::from_str::<Value>(item)
        .ok()
        .and_then(|it| named_in(&it, tools));
    let in_text = || {
        WORD.find_iter(item).find_map(|word| {
            let tool = tools.get(word.as_str())?;
            Some((without_ids(&item[..word.start()]), tool))
        })
    };
    match in_json.or_else(in_text) {
        Some((before, tool)) => (before + TOOL, Some(tool)),
        None => (without_ids(item), None),
    }
}

/// The key whose value is a tool's name, and that name.
fn named_in<'a>(record: &Value, tools: &'a BTreeSet<String>) -> Option<(String, &'a String)> {
    let mut fields = record.as_object()?.iter();
    fields.find_map(|(key, value)| Some((key.clone(), tools.get(value.as_str()?)?)))
}

/// Without times, numbers, and words that have a digit.
fn without_ids(text: &str) -> String {
    let plain = |word: &regex::Captures| match word[0].contains(char::is_numeric) {
        true => "0".to_owned(),
        false => word[0].to_owned(),
    };
    WORD.replace_all(&without_times(text), plain).into_owned()
}
