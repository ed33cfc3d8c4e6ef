//! Masks a message word by word. Only rigorrun's own words and the names of a run's parts are kept,
//! so a value need not be known to be hidden.

use std::collections::HashSet;
use std::sync::LazyLock;

use crate::Start;

/// Takes the place of whatever is masked.
pub const MASK: &str = "[masked]";

/// The words of our messages, less those that are likely as a status or a tenant's key. A word that
/// is missing here is only masked needlessly.
static VOCABULARY: LazyLock<HashSet<&str>> =
    LazyLock::new(|| include_str!("vocabulary.txt").split_whitespace().collect());

const SEPARATORS: [char; 9] = ['(', ')', '[', ']', '{', '}', ',', ';', '`'];

#[derive(Clone, Debug, Default)]
pub struct SafeWords {
    names: HashSet<String>,
    /// Known values, in lower case. They are masked even if they are words of ours.
    values: HashSet<String>,
}

impl SafeWords {
    /// Keeps the names of this run, its cases and its cells.
    pub fn add_run(&mut self, start: &Start) {
        self.add_names([&start.run, &start.project]);
        for case in &start.cases {
            self.add_names(case.cell.iter().chain([&case.id]).chain(&case.tables));
            self.add_names(case.cell.iter().flat_map(|it| it.split('.')));
        }
    }

    pub(super) fn add_names(&mut self, names: impl IntoIterator<Item = impl Into<String>>) {
        self.names.extend(names.into_iter().map(Into::into));
    }

    pub(super) fn add_value(&mut self, value: &str) {
        self.values.insert(value.to_lowercase());
    }

    /// Masks each number, quotation and unknown word.
    pub fn filter(&self, text: &str) -> String {
        let (mut out, mut rest, mut starts_sentence) = (String::new(), text, true);
        while let Some(first) = rest.chars().next() {
            let after_first = &rest[first.len_utf8()..];
            if first.is_whitespace() || SEPARATORS.contains(&first) {
                out.push(first);
                rest = after_first;
            } else if let Some(closing) = closing_quote(first) {
                let (quoted, after) = after_first.split_once(closing).unwrap_or((after_first, ""));
                match self.names.contains(quoted) {
                    true => out += &rest[..rest.len() - after.len()],
                    false => push_mask(&mut out),
                }
                (rest, starts_sentence) = (after, false);
            } else {
                let is_end = |c: char| c.is_whitespace() || SEPARATORS.contains(&c) || c == '"';
                let (token, after) = rest.split_at(rest.find(is_end).unwrap_or(rest.len()));
                let word = token.trim_end_matches(['.', ':', '!', '?']);
                let is_our_advice = word == "1" && out.ends_with("--jobs ");
                match is_our_advice || self.is_safe(word, starts_sentence) {
                    true => out += word,
                    false => push_mask(&mut out),
                }
                out += &token[word.len()..];
                (rest, starts_sentence) = (after, token.ends_with(['.', '!', '?']));
            }
        }
        out
    }

    fn is_safe(&self, word: &str, starts_sentence: bool) -> bool {
        let word = word.strip_suffix("'s").unwrap_or(word);
        let lower = word.to_lowercase();
        let is_ours =
            VOCABULARY.contains(word) || (starts_sentence && VOCABULARY.contains(&*lower));
        word.is_empty() || self.names.contains(word) || (is_ours && !self.values.contains(&lower))
    }
}

fn closing_quote(opening: char) -> Option<char> {
    match opening {
        '"' | '\'' => Some(opening),
        '“' => Some('”'),
        '‘' => Some('’'),
        _ => None,
    }
}

/// One mask stands for a row of them, so that not even the number of words shows.
fn push_mask(out: &mut String) {
    let kept = out.trim_end_matches(' ').len();
    match out[..kept].ends_with(MASK) {
        true => out.truncate(kept),
        false => *out += MASK,
    }
}
