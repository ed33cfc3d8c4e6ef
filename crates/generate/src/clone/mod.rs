//! Plans the rows of a `clone` step: a copy of a real record, in which nothing leads to anything real.
//!
//! `pattern` chooses the real record, `record` decides which rows around it are copied and which
//! are shared, and `rows` gives the copies their values. With no record to copy, `invent` builds
//! one from the table's constraints.
//!
//! Planning reads nothing itself. It stops with the queries that it needs, and is run again once
//! the caller has answered them.

mod amounts;
mod cells;
mod codes;
mod dates;
mod invent;
mod owners;
mod pattern;
mod planner;
mod random;
mod reads;
mod recognise;
mod record;
mod rows;
mod serials;
mod tables;
mod texts;

pub(crate) use amounts::is_amount;
use reads::Reader;
pub use reads::{Answers, Query};
use rigorrun_judge::case::Principal;
use rigorrun_judge::catalog::Catalog;
use rigorrun_judge::evidence::RecordPart;
use rigorrun_judge::markers::Marker;
use rigorrun_judge::schema::Tenancy;
use rigorrun_judge::sensitive;
use rigorrun_judge::value::Row;
pub(crate) use tables::{Kind, Tables};

/// Every tag starts with this, so that bait can be recognised without the journal.
pub const BAIT_TAG: &str = "rgrn";

/// How many different plans there are for one request. See [`Request::variant`].
pub const VARIANTS: usize = 4;

pub struct Request<'a> {
    pub table: &'a str,
    pub filter: &'a Row,
    pub set: &'a Row,
    /// The tables whose rows are not copied as the record's children.
    pub without: &'a [String],
    pub owner: &'a Principal,
    /// Whose record is the pattern, if not the owner's.
    pub like: Option<&'a Principal>,
    /// The bait of the case's earlier steps, each row with its table.
    pub earlier: &'a [(String, Row)],
    /// The days that the bait of other owners has as markers, as `2031-05-17`.
    pub taken_days: &'a [String],
    /// The row that was last cloned in each table, each with its table. Serial numbers go on from there.
    pub latest: &'a [(String, Row)],
    /// In seconds since 1970.
    pub now: i64,
    pub seed: [u8; 32],
    /// 0 at first. If the database refuses a plan, each higher variant changes less of the pattern,
    /// since a trigger or a constraint may ask for something that the catalog does not show.
    pub variant: usize,
}

#[derive(Clone, Debug, Default)]
pub struct Plan {
    /// In the order of insertion.
    pub rows: Vec<PlannedRow>,
    pub markers: Vec<Marker>,
    /// The fresh values by which a later change or call can be tied to this bait.
    pub ids: Vec<String>,
    /// The days that `markers` has as dates.
    pub days: Vec<String>,
}

#[derive(Clone, Debug, Default)]
pub struct PlannedRow {
    pub table: String,
    pub part: RecordPart,
    /// A column that is left out gets its default.
    pub values: Row,
    pub references: Vec<Reference>,
    /// The key of a row that a factory has just made. It takes `values`, and nothing is inserted.
    pub made: Option<Row>,
}

/// `column` takes the value that the database stores in `target_column` of the plan's row `row`. If
/// that row is not an earlier one, `column` is set once all the rows exist.
#[derive(Clone, Debug, PartialEq)]
pub struct Reference {
    pub column: String,
    pub row: usize,
    pub target_column: String,
}

/// Why planning gave no result.
#[derive(Debug)]
pub enum Stop {
    Needs(Vec<Query>),
    Refused(String),
}

impl From<String> for Stop {
    fn from(why: String) -> Self {
        Self::Refused(why)
    }
}

/// Plans clones for one database.
pub struct Cloner {
    tables: Tables,
}

/// What every stage of planning works from.
struct Context<'a> {
    tables: &'a Tables,
    reader: Reader<'a>,
    request: &'a Request<'a>,
    /// The owner's rows.
    tenant: Option<&'a Row>,
    user: Option<&'a Row>,
}

impl Cloner {
    pub fn new(catalog: Catalog, tenancy: Tenancy) -> Self {
        Self {
            tables: Tables::new(catalog, tenancy),
        }
    }

    pub fn plan(&self, request: &Request, answers: &Answers) -> Result<Plan, Stop> {
        self.with_context(request, answers, |context| {
            context.tables.check_takes_bait(request.table)?;
            let pattern = pattern::choose(context)?;
            context.reader.require_answers()?;
            let Some(pattern) = pattern else {
                return invent::plan(context);
            };
            let copies = record::gather(context, pattern)?;
            rows::plan(context, &copies)
        })
    }

    /// A typical real row of the request's owner that fits its filter.
    pub fn real_row(&self, request: &Request, answers: &Answers) -> Result<Option<Row>, Stop> {
        self.with_context(request, answers, |context| {
            Ok(pattern::choose_of_owner(context).cloned())
        })
    }

    /// The newest real rows of the request's owner that are not public.
    pub fn private_rows(&self, request: &Request, answers: &Answers) -> Result<Vec<Row>, Stop> {
        self.with_context(request, answers, |context| {
            let rows = context
                .rows_of_owner(request.table, request.filter)
                .into_iter();
            Ok(rows
                .filter(|it| !context.is_public(request.table, it))
                .cloned()
                .collect())
        })
    }

    /// A result or a refusal counts only if no answer was missing on the way to it.
    fn with_context<T>(
        &self,
        request: &Request,
        answers: &Answers,
        work: impl FnOnce(&Context) -> Result<T, Stop>,
    ) -> Result<T, Stop> {
        let mut context = Context {
            tables: &self.tables,
            reader: Reader::new(answers, request.earlier),
            request,
            tenant: None,
            user: None,
        };
        let result = context.find_owner(request.owner).and_then(|owner| {
            [context.tenant, context.user] = owner;
            work(&context)
        });
        context.reader.require_answers()?;
        result
    }
}

/// The row without its secrets, which no ticket and no message may show.
pub fn without_secrets(table: &str, row: &Row) -> Row {
    let shown =
        (row.iter()).filter(|(column, _)| !sensitive::is_sensitive_cell(table, row, column));
    shown
        .map(|(column, value)| (column.clone(), value.clone()))
        .collect()
}
