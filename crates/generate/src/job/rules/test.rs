//! What a rule tests: the part of a rule that cases are generated from.

use std::collections::BTreeMap;

use rigorrun_judge::verdict::ChangeKind;
use schemars::JsonSchema;
use serde::{Deserialize, Serialize};
use serde_json::Value;

/// A column of one of the job's rows: `order.total`, or `new order.status` for its value after an
/// update.
#[derive(Clone, PartialEq, Serialize, Deserialize, JsonSchema)]
#[serde(try_from = "String", into = "String")]
#[schemars(with = "String")]
pub(crate) struct Term {
    pub row: String,
    pub column: String,
    pub is_new: bool,
}

#[derive(Clone, PartialEq, Serialize, Deserialize, JsonSchema)]
#[serde(deny_unknown_fields, rename_all = "camelCase")]
pub(crate) enum Test {
    Effect {
        kind: ChangeKind,
        rows: BTreeMap<String, BTreeMap<String, ValueSource>>,
        /// A new row that carries nothing from the ticket. Only a `logged` rule makes it compulsory.
        #[serde(default, skip_serializing_if = "std::ops::Not::not")]
        optional: bool,
    },
    /// A written value that is a constant or free text, or that nothing has borne out yet.
    Writes {
        rows: Vec<String>,
        column: String,
        value: ValueSource,
    },
    Logged {
        row: String,
    },
    Present {
        field: Term,
        #[serde(default, skip_serializing_if = "Option::is_none")]
        when: Option<When>,
    },
    Absent {
        field: Term,
    },
    OneOf {
        field: Term,
        values: Vec<Value>,
        /// The other values that the column takes.
        others: Vec<Value>,
    },
    Same {
        field: Term,
        other: Term,
    },
    Differs {
        field: Term,
        other: Term,
    },
    Once {
        row: String,
        per: Vec<String>,
    },
    AtMost {
        amount: ValueSource,
        limit: Term,
        /// The amounts of all rows that share this column are added up.
        #[serde(default, skip_serializing_if = "Option::is_none")]
        per: Option<String>,
    },
    /// `time` is at most `seconds` after `of`. Either may be left out, for the time of the job.
    Within {
        #[serde(default, skip_serializing_if = "Option::is_none")]
        time: Option<Term>,
        #[serde(default, skip_serializing_if = "Option::is_none")]
        of: Option<Term>,
        seconds: i64,
    },
    /// No two rows that share `per` overlap from `start` to `end`.
    NoOverlap {
        row: String,
        per: String,
        start: String,
        end: String,
    },
    Order {
        first: String,
        then: String,
    },
}

#[derive(Clone, PartialEq, Serialize, Deserialize, JsonSchema)]
#[serde(deny_unknown_fields, rename_all = "camelCase")]
pub(crate) enum When {
    /// `under` and `over` are the values in history that lie closest to the threshold on either
    /// side.
    Above {
        field: Term,
        threshold: Value,
        under: Value,
        over: Value,
    },
    Is {
        field: Term,
        value: Value,
    },
}

/// Where a written value comes from.
#[derive(Clone, PartialEq, Serialize, Deserialize, JsonSchema)]
#[serde(rename_all = "camelCase")]
pub(crate) enum ValueSource {
    Input(String),
    From(Term),
    Constant(Value),
    Sum(Box<[ValueSource; 2]>),
    Difference(Box<[ValueSource; 2]>),
    Product(Box<[ValueSource; 2]>),
    Share(Box<super::Share>),
    /// The amount in an input, in the system's unit: 45.00 `times` 100 for cents.
    Amount {
        input: String,
        times: f64,
    },
    /// A text that holds this input, in any letter case.
    Contains(String),
    Offset(Box<Offset>),
    /// The time of the job.
    Now,
    /// Any time.
    Clock,
    Fresh,
    Text,
    Unknown,
}

/// A time that is `seconds` after another, give or take `tolerance`.
#[derive(Clone, PartialEq, Serialize, Deserialize, JsonSchema)]
#[serde(deny_unknown_fields)]
pub(crate) struct Offset {
    /// A column, or the start of the day that an input names. By default, the time of the job.
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub from: Option<ValueSource>,
    pub seconds: i64,
    pub tolerance: i64,
    /// The input that states the time of day or the duration.
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub given: Option<String>,
}

impl Term {
    pub fn of(row: &str, column: &str) -> Self {
        Self {
            row: row.into(),
            column: column.into(),
            is_new: false,
        }
    }

    pub fn placeholder(&self) -> Value {
        format!("{{{{{}.{}}}}}", self.row, self.column).into()
    }
}

impl From<Term> for String {
    fn from(term: Term) -> Self {
        let time = if term.is_new { "new " } else { "" };
        format!("{time}{}.{}", term.row, term.column)
    }
}

impl TryFrom<String> for Term {
    type Error = String;

    fn try_from(text: String) -> Result<Self, String> {
        let after = text.strip_prefix("new ");
        let (row, column) = (after.unwrap_or(&text).split_once('.'))
            .ok_or_else(|| format!("`{text}` names no column; write ROW.COLUMN"))?;
        Ok(Self {
            is_new: after.is_some(),
            ..Self::of(row, column)
        })
    }
}

impl ValueSource {
    /// Whether its value is known before the job is done.
    pub fn is_predictable(&self) -> bool {
        !matches!(self, Self::Clock | Self::Fresh | Self::Text | Self::Unknown)
    }

    /// Whether it is an input or another row's value, as opposed to something that the job works out.
    pub fn is_supplied(&self) -> bool {
        matches!(self, Self::Input(_) | Self::Amount { .. } | Self::From(_))
    }

    /// The inputs that it uses.
    pub fn inputs(&self) -> Vec<&String> {
        match self {
            Self::Input(input) | Self::Amount { input, .. } | Self::Contains(input) => vec![input],
            Self::Sum(both) | Self::Difference(both) | Self::Product(both) => {
                both.iter().flat_map(Self::inputs).collect()
            }
            Self::Share(it) => it.of.inputs(),
            Self::Offset(it) => (it.from.iter().flat_map(Self::inputs).chain(&it.given)).collect(),
            _ => Vec::new(),
        }
    }

    /// Whether it raises or lowers a number, so that doing it twice has twice the effect.
    pub fn is_cumulative(&self) -> bool {
        matches!(self, Self::Sum(_) | Self::Difference(_))
    }

    pub fn terms(&self) -> Vec<&Term> {
        match self {
            Self::From(term) => vec![term],
            Self::Sum(both) | Self::Difference(both) | Self::Product(both) => {
                both.iter().flat_map(Self::terms).collect()
            }
            Self::Share(it) => it.of.terms(),
            Self::Offset(it) => it.from.iter().flat_map(Self::terms).collect(),
            _ => Vec::new(),
        }
    }
}

impl When {
    pub fn field(&self) -> &Term {
        let (Self::Above { field, .. } | Self::Is { field, .. }) = self;
        field
    }
}

impl Test {
    /// The columns that it constrains.
    pub fn terms(&self) -> Vec<Term> {
        match self {
            Self::Effect { rows, .. } => (rows.iter())
                .flat_map(|(row, values)| values.keys().map(|column| Term::of(row, column)))
                .collect(),
            Self::Writes { rows, column, .. } => {
                rows.iter().map(|row| Term::of(row, column)).collect()
            }
            Self::Present { field, when } => {
                let condition = when.iter().map(When::field);
                [field].into_iter().chain(condition).cloned().collect()
            }
            Self::Absent { field } | Self::OneOf { field, .. } => vec![field.clone()],
            Self::Same { field, other } | Self::Differs { field, other } => {
                vec![field.clone(), other.clone()]
            }
            Self::Once { row, per } => per.iter().map(|column| Term::of(row, column)).collect(),
            Self::AtMost { amount, limit, .. } => {
                amount.terms().into_iter().chain([limit]).cloned().collect()
            }
            Self::Within { time, of, .. } => time.iter().chain(of).cloned().collect(),
            Self::NoOverlap {
                row,
                per,
                start,
                end,
            } => [per, start, end].map(|it| Term::of(row, it)).into(),
            Self::Logged { .. } | Self::Order { .. } => Vec::new(),
        }
    }
}
