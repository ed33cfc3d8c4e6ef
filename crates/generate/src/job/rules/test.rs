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
        /// A row in a log, which only a `logged` rule makes compulsory.
        #[serde(default, skip_serializing_if = "std::ops::Not::not")]
        optional: bool,
    },
    /// A written value that one demonstration is not enough to establish.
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
    Clock,
    Fresh,
    Text,
    Unknown,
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
            Self::Logged { .. } | Self::Order { .. } => Vec::new(),
        }
    }
}
