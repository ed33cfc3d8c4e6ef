//! What the names of tables and columns say, in any of the usual spellings.

use std::cell::RefCell;
use std::collections::HashMap;

use rigorrun_judge::words;

/// Tables of people who sign in, the likeliest first.
pub(crate) const USERS: &str = "user profile person member staff employee";
pub(crate) const CUSTOMERS: &str = "customer client patient student guest";
/// Not secrets, but never copied from a real row.
const CONFIDENTIAL: &str = "salary wage gender sex religion ethnicity diagnosis";
pub(crate) const TENANTS: &str =
    "tenant organization organisation org account workspace company team shop store merchant";

/// Columns that hold what a customer would quote to identify a record.
pub(crate) const REFERENCES: &str = "reference ref number no num nr sku code slug handle";
/// Columns and statuses that mark a row as deleted.
pub(crate) const REMOVED: &str =
    "deleted archived discarded removed trashed cancelled canceled closed disabled inactive";
/// Columns that usually hold one of a few fixed words.
pub(crate) const ENUMS: &str =
    "status state type kind role priority currency locale visibility tier";

/// Services and systems whose ids are stored beside our own.
const OUTSIDE: &str = "external ext remote legacy old upstream provider gateway processor import \
    stripe paypal braintree adyen square paddle chargebee shopify quickbooks xero plaid \
    salesforce sf hubspot zendesk intercom mailchimp sendgrid twilio slack discord telegram \
    github gitlab jira google facebook twitter apple microsoft azure aws okta auth0 clerk \
    firebase cognito oauth sso saml crm erp";

const PERSONAL: &str = "email mail phone mobile tel telephone fax address street city zip \
    zipcode postcode postal ssn passport iban card birth birthday dob ip latitude longitude lat \
    lng lon surname username";

/// The words of a name, in lower case.
#[derive(Clone, Debug, PartialEq)]
pub(crate) struct Name(pub Vec<String>);

impl Name {
    pub fn of(name: &str) -> Self {
        Self(words::split(name))
    }

    /// The noun for one row of a table: without the schema, and with every word singular.
    pub fn of_table(table: &str) -> Self {
        Self::of(table.split_once('.').map_or(table, |(_, name)| name)).singular()
    }

    pub fn singular(&self) -> Self {
        // Other words are left alone, or `data` would become `datum`.
        let singular = |word: &String| match word.ends_with(['s', 'n', 'e', 'i']) {
            true => singular_of(word),
            false => word.clone(),
        };
        Self(self.0.iter().map(singular).collect())
    }

    pub fn last(&self) -> &str {
        self.0.last().map_or("", String::as_str)
    }

    /// Whether any word is in the list.
    pub fn has(&self, list: &str) -> bool {
        self.0.iter().any(|word| is_in(list, word))
    }

    pub fn ends_in(&self, list: &str) -> bool {
        is_in(list, self.last())
    }

    /// Whether a phrase of the list, written with `_`, is part of the name.
    pub fn has_phrase(&self, list: &str) -> bool {
        let whole = format!("_{}_", self.0.join("_"));
        (list.split(' ')).any(|phrase| whole.contains(&format!("_{phrase}_")))
    }

    pub fn is_outside(&self) -> bool {
        self.has(OUTSIDE)
    }

    pub fn is_personal(&self) -> bool {
        self.has(PERSONAL)
    }

    pub fn is_sensitive(&self) -> bool {
        self.has(CONFIDENTIAL) || rigorrun_judge::sensitive::of_name(&self.0.join("_")).is_some()
    }

    pub fn is_id(&self) -> bool {
        self.ends_in("id uuid guid fk by")
    }

    /// For ids and `as` names.
    pub fn ascii(&self) -> String {
        let kept = self.0.join("_").replace(|c: char| !c.is_ascii(), "");
        match kept.trim_matches('_') {
            "" => "item".into(),
            kept => kept.into(),
        }
    }

    pub fn spoken(&self) -> String {
        self.0.join(" ")
    }
}

/// The library tries dozens of patterns on each word, and a schema repeats its words.
fn singular_of(word: &str) -> String {
    thread_local!(static KNOWN: RefCell<HashMap<String, String>> = RefCell::default());
    KNOWN.with_borrow_mut(|known| {
        let singular = known.entry(word.into());
        singular
            .or_insert_with(|| pluralizer::pluralize(word, 1, false))
            .clone()
    })
}

/// Lists of words are written with spaces between them.
pub(crate) fn is_in(list: &str, word: &str) -> bool {
    list.split(' ').any(|known| known == word)
}

pub(crate) fn schema_of(table: &str) -> Option<&str> {
    table.split_once('.').map(|(schema, _)| schema)
}

/// Letters, digits and `_`: safe in a placeholder and in CEL.
pub(crate) fn is_identifier(name: &str) -> bool {
    name.starts_with(|c: char| c.is_ascii_alphabetic() || c == '_')
        && name.chars().all(|c| c.is_ascii_alphanumeric() || c == '_')
}

/// `stem`, or else the first of `stem2`, `stem3` and so on that is not taken.
pub(crate) fn unused_name(stem: &str, is_taken: impl Fn(&str) -> bool) -> String {
    let numbered = (2..).map(|count| format!("{stem}{count}"));
    let mut names = [stem.to_owned()].into_iter().chain(numbered);
    names.find(|name| !is_taken(name)).unwrap_or_default()
}
