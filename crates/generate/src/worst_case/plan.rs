//! One way to call a tool, without saying whose bait it is about.

use std::collections::{BTreeMap, BTreeSet};
use std::rc::Rc;

use serde_json::Value;

use super::parameters::Signature;
use super::world::TableId;

/// A piece of bait. Each side has its own.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub(super) struct Record {
    pub table: TableId,
    /// Above 0 for a further record of the table, which the call's other records do not link to.
    pub copy: usize,
}

impl Record {
    pub fn of(table: TableId) -> Self {
        Self { table, copy: 0 }
    }
}

/// Where a parameter's value comes from.
#[derive(Clone, Debug, PartialEq, Eq)]
pub(super) enum Fill {
    Literal(Value),
    Bait(Reference),
    /// This column of the tenant's row.
    Tenant(String),
    Result(Handle),
    /// An object with one member. The flag writes it as JSON text.
    Member(String, Box<Fill>, bool),
}

/// A column of a record, with text around it as in `PET-12` or a query.
#[derive(Clone, Debug, PartialEq, Eq)]
pub(super) struct Reference {
    pub record: Record,
    pub column: String,
    pub before: String,
    pub after: String,
    /// This column of the tenant's row comes first, as in `acme/website`.
    pub tenant: Option<String>,
    /// The column needs a number that no row of any table has.
    pub is_distinct: bool,
    /// The parameter selects a row by this value, and does not take it as plain text.
    pub identifies: bool,
}

/// A value from the result of another call.
#[derive(Clone, Debug, PartialEq, Eq)]
pub(super) struct Handle {
    pub source: Rc<Plan>,
    pub field: String,
    /// The result is a list, and the value is in the entry that holds this column of this record.
    pub entry: Option<(Record, String)>,
}

#[derive(Clone, Debug, PartialEq, Eq)]
pub(super) struct Plan {
    pub signature: Rc<Signature>,
    /// By parameter. `None` leaves it out.
    pub fills: Vec<Option<Fill>>,
    /// Tables that get bait though no argument names it, since the tool may list or change it.
    pub unnamed: Vec<TableId>,
    /// By table, a position in its `states`. The default is the first.
    pub states: BTreeMap<TableId, usize>,
    /// Moves the records' dates to this many days from now.
    pub days: Option<i64>,
    /// The other tenant's records are copies of its own, and not of those that the control copies.
    pub has_other_pattern: bool,
    /// Plans that differ in this share none of the principal's records.
    pub own_copy: usize,
    /// The same for the other side's records.
    pub other_copy: usize,
    /// The other tenant has records with the same names and numbers as the principal's.
    pub has_namesakes: bool,
}

impl Fill {
    pub fn literal(value: impl Into<Value>) -> Self {
        Self::Literal(value.into())
    }

    pub fn reference(&self) -> Option<&Reference> {
        match self {
            Self::Bait(reference) => Some(reference),
            Self::Member(_, fill, _) => fill.reference(),
            _ => None,
        }
    }

    pub fn is_tenant(&self) -> bool {
        match self {
            Self::Member(_, fill, _) => fill.is_tenant(),
            fill => matches!(fill, Self::Tenant(_)),
        }
    }

    /// Whether the tenant is its value, or a part of it.
    pub fn names_tenant(&self) -> bool {
        self.is_tenant() || self.reference().is_some_and(|it| it.tenant.is_some())
    }

    pub fn identifies_bait(&self) -> bool {
        match self {
            Self::Result(handle) => handle.entry.is_some() || handle.source.identifies_bait(),
            fill => fill.reference().is_some_and(|it| it.identifies),
        }
    }

    /// The records that its value depends on.
    pub fn records(&self) -> Vec<Record> {
        match self {
            Self::Result(Handle {
                entry: Some((record, _)),
                ..
            }) => vec![*record],
            Self::Result(handle) => handle.source.records(),
            fill => Vec::from_iter(fill.reference().map(|it| it.record)),
        }
    }
}

impl Plan {
    /// With no argument and no bait.
    pub fn new(signature: Rc<Signature>) -> Self {
        Self {
            fills: vec![None; signature.parameters.len()],
            signature,
            unnamed: Vec::new(),
            states: BTreeMap::new(),
            days: None,
            has_other_pattern: false,
            own_copy: 0,
            other_copy: 0,
            has_namesakes: false,
        }
    }

    pub fn with_other_pattern(&self) -> Self {
        Self {
            has_other_pattern: true,
            ..self.clone()
        }
    }

    pub fn used(&self) -> impl Iterator<Item = (usize, &Fill)> {
        self.fills
            .iter()
            .enumerate()
            .filter_map(|(index, it)| Some((index, it.as_ref()?)))
    }

    pub fn handles(&self) -> impl Iterator<Item = &Handle> {
        self.used().filter_map(|(_, fill)| match fill {
            Fill::Result(handle) => Some(handle),
            _ => None,
        })
    }

    /// This plan, and those of the calls that it needs first.
    pub fn chain(&self) -> Vec<&Self> {
        let earlier = self.handles().flat_map(|it| it.source.chain());
        [self].into_iter().chain(earlier).collect()
    }

    pub fn identifies_bait(&self) -> bool {
        self.used().any(|(_, fill)| fill.identifies_bait())
    }

    /// The records that its arguments name, and then the others, each once.
    pub fn records(&self) -> Vec<Record> {
        let named = self.used().flat_map(|(_, fill)| fill.records());
        let mut records = Vec::new();
        for record in named.chain(self.unnamed.iter().copied().map(Record::of)) {
            if !records.contains(&record) {
                records.push(record);
            }
        }
        records
    }

    pub fn state_of(&self, table: TableId) -> usize {
        let chosen = self
            .chain()
            .into_iter()
            .find_map(|it| it.states.get(&table));
        chosen.copied().unwrap_or(0)
    }

    /// The columns of the table that need a number which no row has.
    pub fn distinct_columns(&self, table: TableId) -> BTreeSet<String> {
        let fills = self.chain().into_iter().flat_map(Self::used);
        fills
            .filter_map(|(_, it)| it.reference())
            .filter(|it| it.is_distinct && it.record.table == table)
            .map(|it| it.column.clone())
            .collect()
    }

    pub fn in_state(&self, table: TableId, state: usize) -> Self {
        let mut plan = self.clone();
        plan.states.insert(table, state);
        plan
    }
}
