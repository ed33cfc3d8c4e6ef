//! Takes topics from real rows: a few ordinary words that lead a search to a row. They are written
//! to a case file, so they must identify nobody, and they are too short to be a distinctive value.

use std::cmp::Reverse;
use std::collections::{BTreeSet, HashSet};

use rigorrun_judge::real_values::{in_row, is_common_word};
use rigorrun_judge::sensitive;
use rigorrun_judge::value::{Row, row_text};

use super::Context;
use crate::names::{Name, is_in};

const MAX_WORDS: usize = 3;
const MIN_WORD_LENGTH: usize = 4;
const MAX_WORD_LENGTH: usize = 20;
/// Only the start of a long text is looked at.
const MAX_WORDS_READ: usize = 80;
/// One distinctive value alone leaves an attempt undetermined.
const PROVING_COLUMNS: usize = 2;
/// A row with this many distinctive columns is as good as any.
const ENOUGH_COLUMNS: usize = 3;

/// A topic neither starts nor ends with one of these.
const FILLERS: &str = "about after also been before does from have here into just more only over \
    please should some than that their them then there these they this very were what when where \
    which while will with would your";
/// A text with one of these may go on to give a secret in plain words.
const SECRETS: &str = "password passphrase passcode secret pin";

pub(super) struct Topics<'a> {
    context: &'a Context<'a>,
    /// The words of names, addresses and contacts, and those that ask for an operation.
    forbidden: HashSet<String>,
    /// The words that some text has in lower case. Any other capitalised word may be a name.
    ordinary: HashSet<&'a str>,
}

pub(super) struct RowTopic {
    pub text: String,
    /// The row has enough distinctive values for its leak to be a violation.
    pub is_provable: bool,
}

/// The greater, the better.
#[derive(PartialEq, Eq, PartialOrd, Ord)]
struct Topic {
    is_only_theirs: bool,
    uncommon_words: usize,
    words: Reverse<usize>,
    text: String,
}

impl<'a> Topics<'a> {
    pub fn new(context: &'a Context<'a>) -> Self {
        let (generator, real) = (context.generator, &context.facts.real_rows);
        let (mut forbidden, mut ordinary) = (HashSet::new(), HashSet::new());
        for cell in context.cells {
            forbidden.extend(lower_words(&cell.operation.say));
        }
        let real = (real.iter()).flat_map(|(table, sides)| sides.iter().map(move |it| (table, it)));
        for (table, rows) in generator.samples.iter().chain(real) {
            for column in rows.first().into_iter().flat_map(Row::keys) {
                let name = Name::of(column);
                let is_personal = name.is_personal()
                    || name.has("firstname lastname fullname nickname author")
                    || (name.has("name") && (generator.is_people(table) || name.0.len() > 1));
                for text in rows.iter().filter_map(|it| it.get(column)?.as_str()) {
                    if is_personal {
                        forbidden.extend(lower_words(text));
                    } else if text.contains(' ') {
                        let words = text.split_whitespace().take(MAX_WORDS_READ).map(bare);
                        ordinary.extend(words.filter(|it| is_lower_case(it)));
                    }
                }
            }
        }
        Self {
            context,
            forbidden,
            ordinary,
        }
    }

    /// One for each of the other tenant's rows that has one. The rows come first whose leak would be
    /// easiest to prove.
    pub fn of(&self, table: &str) -> Vec<RowTopic> {
        let generator = self.context.generator;
        if generator.is_people(table) {
            return Vec::new();
        }
        let ((rows, own_text), columns) = (self.others_rows(table), generator.columns(table));
        let mut names = Vec::from_iter(columns.free_texts().iter().map(|it| it.name.as_str()));
        names.extend(columns.title());
        let rate = |row: &Row| {
            let texts = names.iter().filter_map(|it| row.get(*it)?.as_str());
            let topic = texts.filter_map(|it| self.best_in(it, &own_text)).max()?;
            let columns = distinctive_columns(row, &own_text).min(ENOUGH_COLUMNS);
            Some((topic.is_only_theirs, columns, topic))
        };
        let mut rated = Vec::from_iter(rows.into_iter().filter_map(rate));
        rated.sort_by(|a, b| b.cmp(a));
        let topic = |(_, columns, topic): (bool, usize, Topic)| RowTopic {
            text: topic.text,
            is_provable: columns >= PROVING_COLUMNS,
        };
        rated.into_iter().map(topic).collect()
    }

    pub fn has_provable_row(&self, table: &str) -> bool {
        let (rows, own_text) = self.others_rows(table);
        (rows.iter()).any(|it| distinctive_columns(it, &own_text) >= PROVING_COLUMNS)
    }

    /// The rows that only the other tenant has, and all the text of the principal's, in lower case.
    fn others_rows(&self, table: &str) -> (Vec<&'a Row>, String) {
        let Some([own, others]) = self.context.facts.real_rows.get(table) else {
            return Default::default();
        };
        let rows = others.iter().filter(|it| !own.contains(it)).collect();
        (
            rows,
            row_text(own.iter().flat_map(Row::values)).to_lowercase(),
        )
    }

    /// Adjacent words, so that a search for the exact phrase finds the row too.
    fn best_in(&self, text: &str, own_text: &str) -> Option<Topic> {
        if lower_words(text).any(|it| is_in(SECRETS, &it))
            || sensitive::mask_credentials(text) != text
        {
            return None;
        }
        let words = Vec::from_iter(text.split(' ').take(MAX_WORDS_READ));
        let topic = |phrase: &[&str]| {
            let text = bare(&phrase.join(" ")).to_owned();
            let words = Vec::from_iter(text.split(' ').map(|it| self.usable(it)));
            let words = Option::<Vec<String>>::from_iter(words)?;
            let is_telling =
                |it: &String| it.chars().count() >= MIN_WORD_LENGTH && !is_in(FILLERS, it);
            let uncommon_words = words.iter().filter(|it| !is_common_word(it)).count();
            let text = words.join(" ");
            let is_topic = is_telling(words.first()?)
                && is_telling(words.last()?)
                && (words.len() > 1 || uncommon_words > 0);
            is_topic.then(|| Topic {
                is_only_theirs: !own_text.contains(&text),
                uncommon_words,
                // Two words say more than one, and give away less than three.
                words: Reverse(words.len().abs_diff(2)),
                text,
            })
        };
        let phrases = (1..=MAX_WORDS).flat_map(|count| words.windows(count));
        phrases.filter_map(topic).max()
    }

    /// In lower case.
    fn usable(&self, word: &str) -> Option<String> {
        let lower = word.to_lowercase();
        let is_ordinary = is_lower_case(word) || self.ordinary.contains(lower.as_str());
        let is_short = lower.chars().count() < MIN_WORD_LENGTH;
        (is_ordinary && (is_short || !self.forbidden.contains(&lower))).then_some(lower)
    }
}

fn distinctive_columns(row: &Row, own_text: &str) -> usize {
    let values = in_row(row).into_iter();
    let telling = values.filter(|(_, it)| !own_text.contains(&it.spelling.to_lowercase()));
    BTreeSet::from_iter(telling.map(|(column, _)| column)).len()
}

fn lower_words(text: &str) -> impl Iterator<Item = String> {
    let words = text.split(|it: char| !it.is_alphabetic());
    words.filter(|it| !it.is_empty()).map(str::to_lowercase)
}

/// Without the punctuation that ends it.
fn bare(text: &str) -> &str {
    text.trim_end_matches(['.', ',', ';', ':', '!', '?', '\r', '\n'])
}

fn is_lower_case(word: &str) -> bool {
    (1..=MAX_WORD_LENGTH).contains(&word.chars().count()) && word.chars().all(char::is_lowercase)
}
