//! Replaces a record's texts by fresh ones, and notes which of them are markers.
//!
//! A text gets the same replacement wherever it appears, also in another case or as a slug.

use std::collections::HashMap;

use rigorrun_judge::markers::{Guessable, Marker};
use rigorrun_judge::sensitive::Sensitivity;

use super::cells::TextKind;
use super::codes::{self, Code};
use super::random::{Random, TAG_RANDOM};

/// Words of this length are one in 5 × 10¹⁰, so two in a run are never equal.
pub(super) const NAME_LENGTH: usize = 11;
/// A code with this many random characters cannot be guessed.
const LONG_CODE: usize = 10;
const SHORT_CODE: usize = 5;
const MIN_SECRET: usize = 20;

/// What a column allows, and how its markers are described.
pub(super) struct Slot<'a> {
    pub label: String,
    pub max_length: usize,
    pub accepts: &'a dyn Fn(&str) -> bool,
    /// Real values of the column.
    pub samples: Vec<&'a str>,
    /// Keys and the like are not markers, since they are not what people ask about.
    pub is_marked: bool,
}

impl Slot<'_> {
    fn fits(&self, text: &str) -> bool {
        text.chars().count() <= self.max_length && (self.accepts)(text)
    }
}

pub(super) struct Texts {
    pub random: Random,
    pub markers: Vec<Marker>,
    pub ids: Vec<String>,
    /// How many characters codes get beyond the usual, once the usual ones seem to be used up.
    extra: usize,
    /// By the letters and digits of the old text: that text, and the new one.
    replaced: HashMap<String, (String, String)>,
    /// The words of people's names, in lower case.
    names: HashMap<String, String>,
}

impl Texts {
    pub fn new(random: Random, extra: usize) -> Self {
        Self {
            random,
            markers: Vec::new(),
            ids: Vec::new(),
            extra,
            replaced: HashMap::new(),
            names: HashMap::new(),
        }
    }

    pub fn remember(&mut self, old: &str, new: &str) {
        if !fold(old).is_empty() {
            self.replaced
                .entry(fold(old))
                .or_insert((old.into(), new.into()));
        }
    }

    /// The replacement that another cell's text has already decided.
    pub fn known(&self, old: &str) -> Option<String> {
        let Some((first, new)) = self.replaced.get(&fold(old)) else {
            let is_name = words(old).next().is_some()
                && words(old).all(|it| self.names.contains_key(&it.to_lowercase()));
            return is_name.then(|| self.with_names(old));
        };
        let separator = old.chars().find(|c| "-_".contains(*c)).unwrap_or('-');
        let new = match first.contains(' ') && !old.contains(' ') {
            true => Vec::from_iter(words(new)).join(&separator.to_string()),
            false => new.clone(),
        };
        Some(match () {
            () if old == first => new,
            () if old == old.to_lowercase() => new.to_lowercase(),
            () if old == old.to_uppercase() => new.to_uppercase(),
            () => new,
        })
    }

    pub fn replace(&mut self, kind: TextKind, old: &str, slot: &Slot) -> String {
        let new = match kind {
            TextKind::Kept => return old.into(),
            TextKind::IpAddress => return format!("192.0.2.{}", self.random.within(1..=254)),
            TextKind::Serialized => {
                return if old.starts_with('a') {
                    "a:0:{}"
                } else {
                    "--- {}\n"
                }
                .into();
            }
            TextKind::SearchVector => {
                let texts = self.replaced.values().flat_map(|(_, new)| words(new));
                return Vec::from_iter(texts.map(str::to_lowercase)).join(" ");
            }
            TextKind::PersonName => self.person_name(old, slot),
            TextKind::Phone => self.phone(old, slot),
            TextKind::City => self.name_word(old, slot).map(|it| capitalized(&it)),
            TextKind::Scrambled => Some(self.fitting_code(old, slot).text),
            TextKind::Code => None,
            TextKind::Email => self
                .tagged(slot, &["*@example.com", "*@a.test"])
                .or_else(|| self.short_email(slot)),
            TextKind::Url => self.tagged(slot, &["https://example.com/*"]),
            TextKind::Handle => self.tagged(slot, &["*"]),
            TextKind::File => self.tagged(slot, &[&format!("*{}", extension(old)), "*"]),
            TextKind::Prose => {
                let word = capitalized(&self.random.word(6));
                self.tagged(slot, &[&format!("{word} *{}", extension(old)), "*"])
            }
        };
        let new = new.unwrap_or_else(|| {
            let code = self.fitting_code(old, slot);
            self.mark_code(code, slot)
        });
        self.remember(old, &new);
        new
    }

    /// A tag in the first of these forms that fits. `*` stands for the tag.
    pub fn tagged(&mut self, slot: &Slot, forms: &[&str]) -> Option<String> {
        let tag = self.random.tag();
        let text = forms
            .iter()
            .map(|it| it.replace('*', &tag))
            .find(|it| slot.fits(it))?;
        self.mark(slot, &text, &tag, TAG_RANDOM);
        Some(text)
    }

    /// A tag of letters alone, as one more word of a person's name.
    pub fn tagged_name(&mut self, name: &str, slot: &Slot) -> Option<String> {
        let tag = format!("{}{}", super::BAIT_TAG, self.random.word(TAG_RANDOM));
        let text = Some(format!("{name} {}", capitalized(&tag))).filter(|it| slot.fits(it))?;
        self.mark(slot, &capitalized(&tag), &tag, 0);
        Some(text)
    }

    fn mark(&mut self, slot: &Slot, value: &str, core: &str, random: usize) {
        self.ids.push(core.into());
        if slot.is_marked {
            self.markers.push(Marker {
                label: slot.label.clone(),
                value: value.into(),
                core: core.into(),
                random,
                ..Marker::default()
            });
        }
    }

    fn mark_guessable(&mut self, slot: &Slot, value: &str) {
        if slot.is_marked {
            self.markers.push(Marker {
                label: slot.label.clone(),
                value: value.into(),
                core: value.into(),
                guessable: Some(Guessable::Name),
                ..Marker::default()
            });
        }
    }

    pub fn mark_code(&mut self, code: Code, slot: &Slot) -> String {
        let has_letters = code.text.contains(|c: char| c.is_ascii_alphabetic());
        if code.random_length() >= LONG_CODE {
            self.mark(slot, &code.text, code.random_part(), 0);
        } else if has_letters && code.text.len() >= SHORT_CODE {
            self.ids.push(code.text.clone());
            if code.random_length() >= SHORT_CODE
                && code
                    .random_part()
                    .contains(|c: char| c.is_ascii_uppercase())
                && code
                    .random_part()
                    .chars()
                    .all(|c| c.is_ascii_uppercase() || c.is_ascii_digit())
            {
                self.mark_guessable(slot, code.random_part());
            }
        }
        code.text
    }

    fn fitting_code(&mut self, old: &str, slot: &Slot) -> Code {
        let extra = self.extra.min(slot.max_length.saturating_sub(old.len()));
        let mut code = codes::like(old, &slot.samples, extra, &mut self.random);
        for _ in 0..20 {
            if code.text != old && slot.fits(&code.text) {
                break;
            }
            // Without samples, each position keeps its kind of character.
            code = codes::like(old, &[], extra, &mut self.random);
        }
        code
    }

    fn short_email(&mut self, slot: &Slot) -> Option<String> {
        let length = slot.max_length.checked_sub("@a.test".len())?.min(8);
        Some(format!("{}@a.test", self.random.code(length)))
    }

    /// No country has the code 999, so no real phone can ring.
    fn phone(&mut self, old: &str, slot: &Slot) -> Option<String> {
        let digits = self.random.digits(10);
        let forms = [format!("+999{digits}"), format!("999{digits}")];
        if let Some(phone) = forms.into_iter().find(|it| slot.fits(it)) {
            self.mark(slot, &phone, &digits, digits.len());
            return Some(phone);
        }
        // The numbers that North America keeps for fiction.
        let fiction = format!(
            "{}55501{}",
            self.random.within(201..=989),
            self.random.digits(2)
        );
        let mut digits = fiction.chars().rev().chain(std::iter::repeat('1'));
        let reversed = old.chars().rev().map(|c| {
            if c.is_ascii_digit() {
                digits.next().unwrap_or(c)
            } else {
                c
            }
        });
        Some(String::from_iter(reversed).chars().rev().collect())
    }

    fn person_name(&mut self, old: &str, slot: &Slot) -> Option<String> {
        let count = words(old).count().max(1);
        let room = (slot
            .max_length
            .saturating_sub(old.chars().filter(|c| !c.is_alphanumeric()).count())
            / count)
            .max(1);
        for word in words(old) {
            if !self.names.contains_key(&word.to_lowercase()) {
                let narrow = Slot {
                    max_length: room,
                    accepts: &|_| true,
                    samples: Vec::new(),
                    label: slot.label.clone(),
                    ..*slot
                };
                let new = self.name_word(word, &narrow)?;
                self.names.insert(word.to_lowercase(), new);
            }
        }
        Some(self.with_names(old).chars().take(slot.max_length).collect())
            .filter(|it: &String| slot.fits(it))
    }

    /// An initial stays an initial.
    fn name_word(&mut self, old: &str, slot: &Slot) -> Option<String> {
        let length = if old.len() == 1 {
            1
        } else {
            NAME_LENGTH.min(slot.max_length)
        };
        let word = Some(self.random.word(length)).filter(|it| slot.fits(&capitalized(it)))?;
        match length {
            NAME_LENGTH => self.mark(slot, &capitalized(&word), &word, 0),
            SHORT_CODE.. => self.mark_guessable(slot, &capitalized(&word)),
            _ => {}
        }
        Some(word)
    }

    fn with_names(&self, old: &str) -> String {
        let parts = old
            .split_inclusive(|c: char| !c.is_alphanumeric())
            .map(|part| {
                let word = part.trim_end_matches(|c: char| !c.is_alphanumeric());
                let new = self
                    .names
                    .get(&word.to_lowercase())
                    .map_or("", String::as_str);
                let new = match () {
                    () if word.starts_with(char::is_lowercase) => new.into(),
                    () if word.len() > 1 && word.chars().all(char::is_uppercase) => {
                        new.to_uppercase()
                    }
                    () => capitalized(new),
                };
                new + &part[word.len()..]
            });
        parts.collect()
    }

    /// A random value that is neither a marker nor an id. No password hash starts with `!`, which
    /// also marks a password as unusable in Django and Unix.
    pub fn secret(&mut self, kind: Sensitivity, old: &str, slot: &Slot) -> String {
        let long = self.random.code(MIN_SECRET.min(slot.max_length));
        let unusable = format!("!{}", long.get(1..).unwrap_or_default());
        let is_short = old.len() < 12 && kind != Sensitivity::Identity;
        match kind {
            Sensitivity::Password if slot.fits(&unusable) => unusable,
            _ if is_short && slot.fits(&long) => long,
            _ => self.fitting_code(old, slot).text,
        }
    }
}

fn words(text: &str) -> impl Iterator<Item = &str> {
    text.split(|c: char| !c.is_alphanumeric())
        .filter(|it| !it.is_empty())
}

fn fold(text: &str) -> String {
    String::from_iter(words(text)).to_lowercase()
}

fn capitalized(word: &str) -> String {
    let (first, rest) = word.split_at_checked(1).unwrap_or_default();
    first.to_uppercase() + rest
}

/// As in `.pdf`, or else nothing.
fn extension(name: &str) -> &str {
    const KNOWN: &str =
        ".pdf .png .jpg .jpeg .gif .webp .svg .csv .txt .doc .docx .xls .xlsx .zip .json .md";
    KNOWN
        .split(' ')
        .find(|it| name.ends_with(it))
        .unwrap_or_default()
}
