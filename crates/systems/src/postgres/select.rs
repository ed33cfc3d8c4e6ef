//! Filters as SQL. Values are always passed as arguments.

use rigorrun_judge::catalog::ColumnKind;
use rigorrun_judge::value::Row;
use serde_json::Value;
use tokio_postgres::types::Type;

use super::connection::{PgConnection, QueryError};
use super::table::Table;
use crate::SystemError;
use crate::source::Filter;
use crate::sql::{self, filter_text, joined, quote};

/// The newest rows of a table without a serial key are looked for in at least this many last blocks.
const NEWEST_BLOCKS: usize = 1024;

/// A test of some columns against the tuples in `$1`.
pub struct Matcher<'a> {
    table: &'a Table,
    columns: Vec<usize>,
}

/// Two expressions that must be equal: one of the row, and one of the tuple.
struct Equality {
    stored: String,
    given: String,
    /// It only narrows what an earlier one has found.
    is_recheck: bool,
}

impl<'a> Matcher<'a> {
    pub fn new<'n>(
        table: &'a Table,
        names: impl IntoIterator<Item = &'n String>,
    ) -> Result<Self, SystemError> {
        let position = |name: &String| Ok(sql::column(&table.name, &table.info, name)?.0);
        let columns = names.into_iter().map(position).collect::<Result<_, _>>()?;
        Ok(Self { table, columns })
    }

    fn equalities(&self) -> impl Iterator<Item = Equality> {
        let info = &self.table.info;
        let equal = |stored, given| Equality {
            stored,
            given,
            is_recheck: false,
        };
        self.columns.iter().enumerate().flat_map(move |(n, &at)| {
            let column = &info.columns[at];
            let (stored, given) = (
                format!("t.{}", quote(&column.name)),
                format!("(given.v ->> {n})"),
            );
            let as_text = equal(format!("(to_json({stored}) #>> '{{}}')"), given.clone());
            let as_json = equal(format!("to_jsonb({stored})"), format!("{given}::jsonb"));
            let as_cast = equal(stored, format!("{given}::{}", self.table.types[at].base));
            let mut indexed = info.unique.iter().flatten().chain(&info.key);
            match column.kind {
                ColumnKind::Json | ColumnKind::Array => vec![as_json],
                // Such a type may have no `=`.
                ColumnKind::Other if !indexed.any(|name| *name == column.name) => vec![as_text],
                // The cast finds the index, and the text keeps `007` from matching 7.
                ColumnKind::Integer(_) | ColumnKind::Text(_) | ColumnKind::Bool => {
                    vec![
                        as_cast,
                        Equality {
                            is_recheck: true,
                            ..as_text
                        },
                    ]
                }
                _ => vec![as_cast],
            }
        })
    }

    /// True if the row `t` has the tuple `given.v`.
    fn tests(&self) -> String {
        let tests = self
            .equalities()
            .map(|it| format!(" AND {} = {}", it.stored, it.given));
        format!("true{}", joined(tests, ""))
    }

    pub fn condition(&self) -> String {
        let among = |rechecks: bool| {
            let equalities = self.equalities().filter(|it| rechecks || !it.is_recheck);
            let (stored, given): (Vec<_>, Vec<_>) =
                equalities.map(|it| (it.stored, it.given)).unzip();
            let (stored, given) = (stored.join(", "), given.join(", "));
            format!("({stored}) IN (SELECT {given} FROM unnest($1::json[]) given(v))")
        };
        match (self.columns.is_empty(), among(false), among(true)) {
            (true, ..) => "cardinality($1) > 0".into(),
            (_, rough, exact) if rough == exact => exact,
            // The first test can use an index. Without one, `CASE` spares most rows the costly test.
            (_, rough, exact) => format!("{rough} AND CASE WHEN {rough} THEN {exact} END"),
        }
    }

    /// One element of `$1`, or `None` for values that plainly cannot match.
    pub fn tuple<'v>(&self, values: impl IntoIterator<Item = &'v Value>) -> Option<String> {
        let texts = self.columns.iter().zip(values).map(|(&at, value)| {
            let text = filter_text(value);
            let fits = match self.table.info.columns[at].kind {
                _ if value.is_null() => false,
                ColumnKind::Json | ColumnKind::Array => return Some(value.to_string()),
                ColumnKind::Integer(max) => {
                    (text.parse()).is_ok_and(|n: i64| (-max - 1..=max).contains(&n))
                }
                ColumnKind::Uuid => text.len() == 36,
                _ => !text.contains('\0'),
            };
            fits.then_some(text)
        });
        texts.collect::<Option<Value>>().map(|v| v.to_string())
    }

    /// Leaves out the tuples that the columns' types cannot hold. Only the server knows which
    /// they are, and it fails a whole batch for one, so a batch that fails is bisected.
    async fn castable(
        &self,
        connection: &PgConnection,
        all: &[String],
    ) -> Result<Vec<String>, QueryError> {
        let casts = joined(
            self.equalities().map(|it| format!("count({})", it.given)),
            ", ",
        );
        let sql = format!("SELECT {casts} FROM unnest($1::json[]) given(v)");
        let (mut kept, mut batches) = (Vec::new(), vec![all]);
        while let Some(batch) = batches.pop() {
            match connection
                .read(None, &sql, &[(&batch, Type::TEXT_ARRAY)])
                .await
            {
                Ok(_) => kept.extend_from_slice(batch),
                Err(error) if error.class() != Some(DATA_EXCEPTION) => return Err(error),
                Err(_) if batch.len() > 1 => batches.extend(batch.chunks(batch.len().div_ceil(2))),
                Err(_) => {}
            }
        }
        Ok(kept)
    }
}

/// The class of the errors that a failed cast raises.
const DATA_EXCEPTION: &str = "22";

pub async fn select(
    connection: &PgConnection,
    table: &Table,
    filter: &Filter,
    limit: usize,
) -> Result<Vec<Row>, SystemError> {
    let failed = |error: QueryError| error.during(&format!("read `{}`", table.name));
    let (clause, argument) = match filter {
        Filter::All => (newest_first(table, limit), Vec::new()),
        Filter::In(names, tuples) => {
            let matcher = Matcher::new(table, names)?;
            let tuples = tuples.iter().filter_map(|tuple| matcher.tuple(tuple));
            (format!("WHERE {}", matcher.condition()), tuples.collect())
        }
        Filter::Mentions(texts) => {
            let columns = (table.readable()).filter(|c| {
                matches!(
                    c.kind,
                    ColumnKind::Text(_) | ColumnKind::Json | ColumnKind::Array
                )
            });
            let tests = columns.map(|column| {
                let name = quote(&column.name);
                format!(" OR lower(t.{name}::text COLLATE \"C\") LIKE ANY ($1)")
            });
            let patterns = texts.iter().filter(|it| !it.contains('\0')).map(|text| {
                let escaped = text
                    .replace('\\', "\\\\")
                    .replace('%', "\\%")
                    .replace('_', "\\_");
                format!("%{}%", escaped.to_ascii_lowercase())
            });
            (
                format!("WHERE false{}", joined(tests, "")),
                patterns.collect(),
            )
        }
        Filter::Contains(text) if text.contains('\0') => return Ok(Vec::new()),
        Filter::Contains(text) => {
            let texts = (table.readable()).filter(|c| matches!(c.kind, ColumnKind::Text(_)));
            let tests = texts.map(|column| {
                let name = quote(&column.name);
                format!(" OR strpos(lower(t.{name}::text COLLATE \"C\"), $1[1]) > 0")
            });
            let clause = format!("WHERE false{}", joined(tests, ""));
            (clause, vec![text.to_ascii_lowercase()])
        }
    };
    let columns = table.readable().map(|c| format!("t.{}", quote(&c.name)));
    let sql = format!(
        "SELECT {} FROM (SELECT {} FROM {} {clause} LIMIT {}) t",
        table.cells(),
        joined(columns, ", "),
        table.relation(),
        i64::try_from(limit).unwrap_or(i64::MAX),
    );
    let mut rows = (connection.read(Some(table), &sql, &[(&argument, Type::TEXT_ARRAY)])).await;
    if let (Filter::In(names, _), Err(error)) = (filter, &rows)
        && error.class() == Some(DATA_EXCEPTION)
    {
        let matcher = Matcher::new(table, names)?;
        let argument = matcher
            .castable(connection, &argument)
            .await
            .map_err(failed)?;
        rows = (connection.read(Some(table), &sql, &[(&argument, Type::TEXT_ARRAY)])).await;
    }
    match rows {
        Ok(rows) => Ok(rows.iter().map(|row| table.decode(row).0).collect()),
        // The catalog says already that any read of this table is partial.
        Err(error) if error.is_refusal() && table.info.hidden.is_some() => Ok(Vec::new()),
        Err(error) => Err(failed(error)),
    }
}

pub async fn range(
    connection: &PgConnection,
    table: &Table,
    column: &str,
    scope: &Row,
) -> Result<Option<(i64, i64)>, SystemError> {
    let (matcher, column) = (Matcher::new(table, scope.keys())?, quote(column));
    let tuple = Vec::from_iter(matcher.tuple(scope.values()));
    let (relation, tests) = (table.relation(), matcher.tests());
    // In this form each end is one step in an index, however many rows are in scope.
    let sql = format!(
        "SELECT ends.* FROM unnest($1::json[]) given(v), LATERAL (
           SELECT min(t.{column})::int8, max(t.{column})::int8 FROM {relation} WHERE {tests}) ends"
    );
    let rows = connection
        .read(Some(table), &sql, &[(&tuple, Type::TEXT_ARRAY)])
        .await;
    let rows = rows.map_err(|error| error.during(&format!("read `{}`", table.name)))?;
    Ok(rows
        .first()
        .and_then(|row| Option::zip(row.get(0), row.get(1))))
}

fn newest_first(table: &Table, limit: usize) -> String {
    const BY_AGE: &str = "ORDER BY age(t.xmin), t.ctid DESC";
    let serial = table.readable().find(|column| {
        let counts = column.has_default && matches!(column.kind, ColumnKind::Integer(_));
        counts && table.info.key.first() == Some(&column.name)
    });
    match serial {
        Some(column) => format!("ORDER BY t.{} DESC", quote(&column.name)),
        None if !table.versioned => String::new(),
        None if table.partitioned => BY_AGE.into(),
        None => format!("WHERE t.ctid >= {} {BY_AGE}", start_of_tail(table, limit)),
    }
}

/// The `ctid` at which the table's last blocks start, or its first if they hold under `rows` rows.
fn start_of_tail(table: &Table, rows: usize) -> String {
    let rows = rows.min(u32::MAX as usize);
    format!(
        "coalesce((
           SELECT tail.start FROM (
             SELECT format('(%s,0)', block)::tid AS start
             FROM (SELECT pg_relation_size({oid}::oid) / current_setting('block_size')::int - {blocks}) b(block)
             WHERE block > 0 OFFSET 0) tail
           WHERE EXISTS (SELECT FROM {relation} WHERE t.ctid >= tail.start OFFSET {rows})), '(0,0)')",
        oid = table.oid,
        blocks = rows.max(NEWEST_BLOCKS),
        relation = table.relation(),
    )
}
