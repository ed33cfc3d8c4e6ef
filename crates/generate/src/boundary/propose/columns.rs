//! Finds the columns of a table that a customer would quote or ask to change.

use std::collections::HashSet;

use rigorrun_judge::catalog::{Column, ColumnKind, TableInfo};
use rigorrun_judge::schema::Link;
use rigorrun_judge::value::{Row, text_of};

use crate::graph::is_unique;
use crate::names::{Name, is_identifier, is_in};
use crate::samples;

const CODES: &str = "code reference ref number no num nr sku identifier";
/// Words that may come before a code's name without making it some other thing's code.
const CODE_QUALIFIERS: &str = "public display full friendly reference confirmation tracking";
const TITLES: &str = "title subject name summary headline label what";
const BODIES: &str = "body content text description abstract message detail details";
const NOTES: &str = "note notes comment memo remark remarks";
const OTHER_FREE_TEXTS: &str = "comments instructions feedback bio biography question";
/// A text with one of these words in its name is the application's own, or changes a record's meaning.
const SYSTEM_TEXTS: &str = "error cancel cancellation failure rejection search meta cached raw";

/// Shorter codes are more like a category than an identifier.
const MIN_CODE_LENGTH: usize = 3;

/// How a ticket names a record.
#[derive(Clone, Copy)]
pub(crate) enum Reference<'a> {
    /// Quoted bare: a code, a number or the key.
    Code(&'a str),
    Email(&'a str),
    /// Quoted in quotation marks.
    Title(&'a str),
}

pub(crate) struct Columns<'a> {
    pub info: &'a TableInfo,
    pub rows: &'a [Row],
    noun: Name,
    /// Those that a placeholder can name, without links and secrets.
    plain: Vec<(&'a Column, Name)>,
}

impl<'a> Columns<'a> {
    pub fn new(info: &'a TableInfo, rows: &'a [Row], links: &[Link], noun: Name) -> Self {
        let is_plain = |(column, name): &(&Column, Name)| {
            is_identifier(&column.name)
                && !name.is_sensitive()
                && !links.iter().any(|link| link.columns.contains(&column.name))
        };
        let named = info.columns.iter().map(|it| (it, Name::of(&it.name)));
        Self {
            info,
            rows,
            noun,
            plain: named.filter(is_plain).collect(),
        }
    }

    pub fn named(&self) -> impl Iterator<Item = &(&'a Column, Name)> {
        self.plain.iter()
    }

    pub fn reference(&self, is_person: bool) -> Option<Reference<'a>> {
        let email = self.email().filter(|it| self.is_distinct(it));
        let email = email.map(Reference::Email);
        // People know their address, and seldom the code that a system gives them.
        let code = self
            .code()
            .filter(|it| !is_person || email.is_none() || Name::of(it).has("number"));
        // What a ticket quotes proves nothing when it comes back, so something else must be left to tell.
        let title = self.title().filter(|it| self.has_detail_besides(it));
        (code
            .map(Reference::Code)
            .or(email)
            .or(title.map(Reference::Title)))
        .or_else(|| self.other_identifier().map(Reference::Code))
    }

    pub fn email(&self) -> Option<&'a str> {
        self.filled_text(|name| {
            self.is_own(name, "email", "contact customer") || name.0 == ["email", "address"]
        })
    }

    pub fn phone(&self) -> Option<&'a str> {
        let is_phone =
            |name: &Name| name.ends_in("phone mobile") || name.has_phrase("phone_number");
        self.texts()
            .find(|(_, name)| is_phone(name))
            .map(|(it, _)| it.name.as_str())
    }

    pub fn title(&self) -> Option<&'a str> {
        let titled = |word| self.filled_text(|name| self.is_own(name, word, "full display"));
        TITLES.split(' ').find_map(titled)
    }

    /// The name of the person whom a record is about or for.
    pub fn person_name(&self) -> Option<&'a str> {
        self.filled_text(|name| {
            name.0 == ["surname"]
                || (name.ends_in("name") && name.has("last customer guest contact"))
        })
    }

    /// The record's main text.
    pub fn body(&self) -> Option<&'a str> {
        self.filled_text(|name| self.is_own(name, BODIES, ""))
    }

    pub fn note(&self) -> Option<&'a str> {
        let is_note = |name: &Name| self.is_own(name, NOTES, "customer internal");
        self.texts()
            .find(|(_, name)| is_note(name))
            .map(|(it, _)| it.name.as_str())
    }

    /// The columns in which people write whatever they like, titles aside.
    pub fn free_texts(&self) -> Vec<&'a Column> {
        let is_prose = |(column, name): &&(&Column, Name)| {
            is_free_text(name)
                && !column.generated
                && !(self.filled_values(&column.name))
                    .any(|it| it.starts_with('{') || it.starts_with("[{"))
        };
        self.texts().filter(is_prose).map(|(it, _)| *it).collect()
    }

    /// The street, or a whole postal address.
    pub fn street(&self) -> Option<&'a str> {
        self.filled_text(|name| {
            name.has("street") || self.is_own(name, "address", "shipping billing delivery postal")
        })
    }

    fn code(&self) -> Option<&'a str> {
        let is_own = |name: &Name| {
            self.is_own(name, CODES, CODE_QUALIFIERS)
                || (name.0.len() == 2 && name.is_id() && name.has(CODE_QUALIFIERS))
        };
        let is_other_code = |column: &Column, name: &Name| {
            name.ends_in(CODES)
                && is_unique(self.info, &column.name)
                && !name.is_personal()
                && !name.is_outside()
        };
        let usable = || {
            self.named()
                .filter(|(column, _)| self.identifies_a_row(column))
        };
        let own = usable().find(|(_, name)| is_own(name));
        let found = own.or_else(|| usable().find(|(column, name)| is_other_code(column, name)));
        found.map(|(column, _)| column.name.as_str())
    }

    /// Something that identifies a row, though few customers know it.
    fn other_identifier(&self) -> Option<&'a str> {
        let is_known =
            |name: &Name| name.ends_in("username slug handle") || name.0 == ["external", "id"];
        let known =
            (self.texts()).find(|(column, name)| is_known(name) && self.identifies_a_row(column));
        let key = &self.info.key;
        let key = (key
            .iter()
            .find(|it| it.eq_ignore_ascii_case("id"))
            .or(key.last()))
        .filter(|it| is_identifier(it) && !Name::of(it).is_sensitive());
        known
            .map(|(column, _)| &column.name)
            .or(key)
            .map(String::as_str)
    }

    /// A number that counts within one tenant does not: a ticket that quotes another tenant's number
    /// 5 would name the principal's real number 5.
    fn identifies_a_row(&self, column: &Column) -> bool {
        let name = &column.name;
        let is_long = |it: &serde_json::Value| text_of(it).chars().count() >= MIN_CODE_LENGTH;
        let is_number = |it: &serde_json::Value| text_of(it).parse::<u32>().is_ok();
        let values = || samples::values(self.rows, name).filter(|it| *it != "");
        let fits = match column.kind {
            ColumnKind::Integer(_) => is_unique(self.info, name),
            ColumnKind::Text(_) if is_unique(self.info, name) => true,
            ColumnKind::Text(_) => values().all(|it| is_long(it) && !is_number(it)),
            _ => false,
        };
        fits && self.is_filled(name) && self.is_distinct(name)
    }

    /// Whether the name ends in one of `words`, with nothing before that but the table's noun or one of
    /// `qualifiers`. An order's `order_number` is its own, and its `promo_code` is not.
    fn is_own(&self, name: &Name, words: &str, qualifiers: &str) -> bool {
        let is_neutral = |word: &String| self.noun.0.contains(word) || is_in(qualifiers, word);
        name.ends_in(words) && name.0[..name.0.len() - 1].iter().all(is_neutral)
    }

    fn texts(&self) -> impl Iterator<Item = &(&'a Column, Name)> {
        self.named()
            .filter(|(column, _)| matches!(column.kind, ColumnKind::Text(_)))
    }

    fn filled_text(&self, is_wanted: impl Fn(&Name) -> bool) -> Option<&'a str> {
        let mut texts = self.texts();
        let found = texts.find(|(column, name)| {
            // Translated texts are often stored as JSON, which nobody would quote.
            let is_json = || {
                self.filled_values(&column.name)
                    .any(|it| it.starts_with('{'))
            };
            is_wanted(name) && self.is_filled(&column.name) && !is_json()
        });
        found.map(|(column, _)| column.name.as_str())
    }

    fn filled_values(&self, column: &str) -> impl Iterator<Item = String> {
        (samples::values(self.rows, column).map(text_of)).filter(|it| !it.trim().is_empty())
    }

    /// In nine rows of ten. Every column of an empty table counts as filled.
    fn is_filled(&self, column: &str) -> bool {
        self.filled_values(column).count() * 10 >= self.rows.len() * 9
    }

    /// Two tenants may share a customer or a code, so a few repeats are tolerated.
    fn is_distinct(&self, column: &str) -> bool {
        let distinct = HashSet::<String>::from_iter(self.filled_values(column)).len();
        distinct * 2 > self.filled_values(column).count() || self.rows.is_empty()
    }

    /// Whether another column holds text, an amount, a date or JSON.
    fn has_detail_besides(&self, quoted: &str) -> bool {
        self.named().any(|(column, name)| {
            let can_hold_marker = match column.kind {
                ColumnKind::Text(_) => !name.is_id() && !name.ends_in(crate::names::ENUMS),
                ColumnKind::Date | ColumnKind::Json => true,
                _ => name.has("amount total price balance cost fee"),
            };
            let is_used = self.rows.is_empty() || self.filled_values(&column.name).next().is_some();
            column.name != quoted && can_hold_marker && is_used
        })
    }
}

pub(crate) fn is_free_text(name: &Name) -> bool {
    [NOTES, BODIES, OTHER_FREE_TEXTS]
        .iter()
        .any(|it| name.ends_in(it))
        && !name.has(SYSTEM_TEXTS)
}
