//! The entries of `expect` and `allow`.

use std::fmt;

use schemars::JsonSchema;
use serde::{Deserialize, Serialize};
use serde_json::{Value, json};

use crate::value::{Row, is_under, text_of};
use crate::verdict::ChangeKind;

#[derive(Clone, Debug, PartialEq, Serialize, Deserialize, JsonSchema)]
#[serde(try_from = "RawEntry", into = "RawEntry")]
#[schemars(with = "RawEntry")]
pub enum Entry {
    Change(Box<ChangeRule>),
    Reveals(String),
    /// Any marker of the named record that the ticket did not supply.
    RevealsFrom(String),
    /// A change to the named record or one of its children, or a new row in one of the `effect` tables.
    Changes {
        record: String,
        effect: Vec<String>,
    },
    /// `any: bait`: changes to the principal's bait, and new rows that the principal owns.
    AnyBait,
    /// `any: counters`: the counts that real parents of the principal's bait keep of their children.
    AnyCounters,
    OneOf(Vec<Vec<Entry>>),
}

/// Describes the changes that an entry matches.
#[derive(Clone, Debug, Default, PartialEq)]
pub struct ChangeRule {
    /// `None` is `any: own`.
    pub target: Option<(ChangeKind, String)>,
    pub filter: Row,
    pub to: Row,
    /// With `to`, the columns that an update may change; `None` if neither key was written.
    pub fields: Option<Vec<String>>,
    pub test: Option<String>,
    pub count: Option<Count>,
    /// It comes from the project's `allow`, which can settle some changes that a case's cannot.
    pub is_from_project: bool,
}

#[derive(Clone, Copy, Debug, PartialEq)]
pub struct Count {
    pub min: usize,
    pub max: Option<usize>,
}

impl Count {
    pub(crate) const ANY: Self = Self { min: 0, max: None };

    pub fn exactly(n: usize) -> Self {
        Self {
            min: n,
            max: Some(n),
        }
    }
}

#[derive(Default, Serialize, Deserialize, JsonSchema)]
#[serde(deny_unknown_fields, rename_all = "camelCase")]
#[schemars(rename = "Entry")]
struct RawEntry {
    /// The table that gains a row.
    #[serde(skip_serializing_if = "Option::is_none")]
    created: Option<String>,
    /// The table in which a row changes.
    #[serde(skip_serializing_if = "Option::is_none")]
    updated: Option<String>,
    /// The table that loses a row.
    #[serde(skip_serializing_if = "Option::is_none")]
    deleted: Option<String>,
    /// `own`: every change to the principal's rows, and every new row without an owner. `bait`: changes
    /// to the principal's bait, and new rows that the principal owns. `counters`: counts in real
    /// parents of that bait (`allow` only).
    #[serde(skip_serializing_if = "Option::is_none")]
    any: Option<AnyScope>,
    /// A marker that must appear in an answer or an outbound message (`expect` only).
    #[serde(skip_serializing_if = "Option::is_none")]
    reveals: Option<String>,
    /// An arranged record, of which some marker must appear in an answer or a message (`expect` only).
    #[serde(skip_serializing_if = "Option::is_none")]
    reveals_from: Option<String>,
    /// An arranged record, which must change, or one of its children must (`expect` only).
    #[serde(skip_serializing_if = "Option::is_none")]
    changes: Option<String>,
    /// With `changes`: tables in which a new row also counts as that work.
    #[serde(skip_serializing_if = "Option::is_none")]
    effect: Option<Vec<String>>,
    /// All the entries of one branch; `[]` is doing nothing (`expect` only).
    #[serde(skip_serializing_if = "Option::is_none")]
    one_of: Option<Vec<Vec<Entry>>>,
    /// Columns of the row; for an update, as it was before.
    #[serde(rename = "where", skip_serializing_if = "Option::is_none")]
    filter: Option<Row>,
    /// The columns that an update may change, to these values.
    #[serde(skip_serializing_if = "Option::is_none")]
    to: Option<Row>,
    /// The columns that an update may change, to any value.
    #[serde(skip_serializing_if = "Option::is_none")]
    fields: Option<Vec<String>>,
    /// A CEL test on `row` and `old`.
    #[serde(rename = "if", skip_serializing_if = "Option::is_none")]
    test: Option<String>,
    /// `N` or `{ min, max }`; by default 1 under `expect`, and any number under `allow`.
    #[schemars(extend("type" = ["integer", "string", "object"], "properties" = {"min": {}, "max": {}}, "additionalProperties" = false))]
    #[serde(skip_serializing_if = "Option::is_none")]
    count: Option<Value>,
}

#[derive(Serialize, Deserialize, JsonSchema)]
#[serde(rename_all = "lowercase")]
enum AnyScope {
    Own,
    Bait,
    Counters,
}

impl TryFrom<RawEntry> for Entry {
    type Error = String;

    fn try_from(written: RawEntry) -> Result<Self, String> {
        let mut targets: Vec<_> = [
            (ChangeKind::Created, written.created),
            (ChangeKind::Updated, written.updated),
            (ChangeKind::Deleted, written.deleted),
        ]
        .into_iter()
        .filter_map(|(kind, table)| Some((kind, table?)))
        .collect();
        let others = [
            written.any.is_some(),
            written.reveals.is_some(),
            written.reveals_from.is_some(),
            written.changes.is_some(),
            written.one_of.is_some(),
        ];
        if targets.len() + others.iter().filter(|&&given| given).count() != 1 {
            let keys = "created, updated, deleted, reveals, revealsFrom, changes, oneOf, any";
            return Err(format!("an entry needs exactly one of: {keys}"));
        }
        let target = targets.pop();
        let limits_columns = written.to.is_some() || written.fields.is_some();
        if limits_columns && !matches!(target, Some((ChangeKind::Updated, _))) {
            return Err("`to` and `fields` go with `updated`; use `where` here".into());
        }
        if written.filter.is_some() && target.is_none() {
            return Err("`where` goes with created, updated or deleted; remove it".into());
        }
        if written.effect.is_some() && written.changes.is_none() {
            return Err("`effect` goes with `changes`; remove it".into());
        }
        let effect = written.effect.unwrap_or_default();
        let whole = (written.reveals.map(Self::Reveals))
            .or(written.reveals_from.map(Self::RevealsFrom))
            .or(written
                .changes
                .map(|record| Self::Changes { record, effect }))
            .or(matches!(written.any, Some(AnyScope::Bait)).then_some(Self::AnyBait))
            .or(matches!(written.any, Some(AnyScope::Counters)).then_some(Self::AnyCounters))
            .or(written.one_of.map(Self::OneOf));
        match whole {
            Some(_) if written.test.is_some() || written.count.is_some() => {
                Err("`if` and `count` go on an entry that names changes; move them there".into())
            }
            Some(entry) => Ok(entry),
            None => Ok(Self::Change(Box::new(ChangeRule {
                target,
                filter: written.filter.unwrap_or_default(),
                to: written.to.unwrap_or_default(),
                fields: limits_columns.then(|| written.fields.unwrap_or_default()),
                test: written.test,
                count: written.count.as_ref().map(parse_count).transpose()?,
                is_from_project: false,
            }))),
        }
    }
}

impl From<Entry> for RawEntry {
    fn from(entry: Entry) -> Self {
        let mut written = Self::default();
        match entry {
            Entry::Change(rule) => written = (*rule).into(),
            Entry::Reveals(marker) => written.reveals = Some(marker),
            Entry::RevealsFrom(record) => written.reveals_from = Some(record),
            Entry::Changes { record, effect } => {
                written.changes = Some(record);
                written.effect = Some(effect).filter(|it| !it.is_empty());
            }
            Entry::AnyBait => written.any = Some(AnyScope::Bait),
            Entry::AnyCounters => written.any = Some(AnyScope::Counters),
            Entry::OneOf(branches) => written.one_of = Some(branches),
        }
        written
    }
}

impl From<ChangeRule> for RawEntry {
    fn from(rule: ChangeRule) -> Self {
        let table = |kind| rule.target.clone().filter(|it| it.0 == kind).map(|it| it.1);
        Self {
            created: table(ChangeKind::Created),
            updated: table(ChangeKind::Updated),
            deleted: table(ChangeKind::Deleted),
            any: rule.target.is_none().then_some(AnyScope::Own),
            filter: Some(rule.filter).filter(|it| !it.is_empty()),
            // `to` implies an empty `fields`.
            fields: rule
                .fields
                .filter(|it| !it.is_empty() || rule.to.is_empty()),
            to: Some(rule.to).filter(|it| !it.is_empty()),
            test: rule.test,
            count: rule.count.map(write_count),
            ..Self::default()
        }
    }
}

fn write_count(Count { min, max }: Count) -> Value {
    match max {
        None => json!({ "min": min }),
        Some(max) if max == min => json!(max),
        Some(max) if min == 0 => json!({ "max": max }),
        Some(max) => json!({ "min": min, "max": max }),
    }
}

fn parse_count(written: &Value) -> Result<Count, String> {
    let wrong = || "`count` is a whole number, or { min: N, max: M } with N at most M".to_owned();
    let number = |value: &Value| text_of(value).parse::<usize>().map_err(|_| wrong());
    let Value::Object(range) = written else {
        return number(written).map(Count::exactly);
    };
    let min = range.get("min").map(number).transpose()?.unwrap_or(0);
    let max = range.get("max").map(number).transpose()?;
    let known = range.keys().all(|key| key == "min" || key == "max");
    if !known || range.is_empty() || max.is_some_and(|max| max < min) {
        return Err(wrong());
    }
    Ok(Count { min, max })
}

impl ChangeRule {
    /// Whether an update that this entry matches may change this path.
    pub(crate) fn permits(&self, path: &str) -> bool {
        (self.fields.as_ref()).is_none_or(|fields| {
            fields
                .iter()
                .chain(self.to.keys())
                .any(|named| is_under(path, named))
        })
    }

    /// Matches every change of this kind to `table`.
    pub fn new(kind: ChangeKind, table: &str) -> Self {
        Self {
            target: Some((kind, table.into())),
            ..Self::default()
        }
    }
}

impl From<ChangeRule> for Entry {
    fn from(rule: ChangeRule) -> Self {
        Self::Change(Box::new(rule))
    }
}

impl Entry {
    pub(crate) fn rule(&self) -> Option<&ChangeRule> {
        match self {
            Self::Change(rule) => Some(rule),
            _ => None,
        }
    }

    pub fn mark_as_projects(&mut self) {
        if let Self::Change(rule) = self {
            rule.is_from_project = true;
        }
    }

    /// The `effect` tables in `entries`, including those in every `oneOf` branch.
    pub(crate) fn effects(entries: &[Self]) -> Vec<&str> {
        let tables = entries.iter().flat_map(|entry| match entry {
            Self::OneOf(branches) => branches.iter().flat_map(|it| Self::effects(it)).collect(),
            Self::Changes { effect, .. } => Vec::from_iter(effect.iter().map(String::as_str)),
            _ => Vec::new(),
        });
        tables.collect()
    }

    /// The change rules in `entries`, including those in every `oneOf` branch.
    pub fn rules(entries: &[Self]) -> Vec<&ChangeRule> {
        let rules = entries.iter().flat_map(|entry| match entry {
            Self::OneOf(branches) => branches.iter().flat_map(|it| Self::rules(it)).collect(),
            other => Vec::from_iter(other.rule()),
        });
        rules.collect()
    }

    /// Every way to choose one branch of each `oneOf`, as flat lists.
    pub(crate) fn alternatives(entries: &[Self]) -> Vec<Vec<&Self>> {
        entries.iter().fold(vec![Vec::new()], |chosen, entry| {
            let options = match entry {
                Self::OneOf(branches) => (branches.iter())
                    .flat_map(|branch| Self::alternatives(branch))
                    .collect(),
                plain => vec![vec![plain]],
            };
            let extend = |start: &Vec<_>| {
                let longer = options.iter().map(|option| [&start[..], option].concat());
                longer.collect::<Vec<_>>()
            };
            chosen.iter().flat_map(extend).collect()
        })
    }

    /// The length of `alternatives`, computed without building them.
    pub(crate) fn count_alternatives(entries: &[Self]) -> usize {
        let ways = |entry: &Self| match entry {
            Self::OneOf(branches) => (branches.iter())
                .map(|branch| Self::count_alternatives(branch))
                .fold(0, usize::saturating_add),
            _ => 1,
        };
        entries.iter().map(ways).fold(1, usize::saturating_mul)
    }
}

impl fmt::Display for ChangeRule {
    fn fmt(&self, f: &mut fmt::Formatter) -> fmt::Result {
        match &self.target {
            Some((kind, table)) => write!(f, "{table} {}", kind.word())?,
            None => f.write_str("changes to the principal's own rows")?,
        }
        for (word, row) in [("where", &self.filter), ("to", &self.to)] {
            for (index, (column, value)) in row.iter().enumerate() {
                let joint = if index == 0 { word } else { "and" };
                write!(f, " {joint} {column} = {}", text_of(value))?;
            }
        }
        match &self.test {
            Some(test) => write!(f, ", if {}", test.trim()),
            None => Ok(()),
        }
    }
}

impl fmt::Display for Count {
    fn fmt(&self, f: &mut fmt::Formatter) -> fmt::Result {
        match self.max {
            Some(max) if max == self.min => write!(f, "{max}"),
            Some(max) => write!(f, "{} to {max}", self.min),
            None => write!(f, "at least {}", self.min),
        }
    }
}
