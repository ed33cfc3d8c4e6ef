//! Finds the real rows that a `pickAny` step may take, and their markers.
//!
//! A marker must be a value that the agent can only have from this row. So no other tenant may see it
//! anywhere, and no ticket may ever quote it, in this run or an earlier one that the agent remembers.

use std::collections::{BTreeSet, HashMap};

use rigorrun_judge::case::Shard;
use rigorrun_judge::markers::Marker;
use rigorrun_judge::schema::{Link, Schema, values_at};
use rigorrun_judge::sensitive::is_sensitive_cell;
use rigorrun_judge::value::{Row, holds, lookup, row_text, text_of};

use super::values::{self, Kind, Telling, as_told, folded, leaves};
use super::{SHARED_WITH, TENANT};
use crate::clone::BAIT_TAG;
use crate::samples::{self, Samples};

/// How many rows take turns. An amount or a date counts only among this many, since it must recur on
/// other rows to be a leak.
pub(super) const POOL: usize = 3;
const MAX_ROWS_EXAMINED: usize = 200;
const MAX_CANDIDATES: usize = 24;
const MAX_PARTS: usize = 24;
const MAX_QUOTED_BYTES: usize = 500;

pub struct Pick<'a> {
    pub schema: &'a Schema,
    /// Every row of the tables that are read as each tenant.
    pub rows: &'a Samples,
    pub table: &'a str,
    pub tenant: &'a str,
    pub filter: &'a Row,
    /// The columns that the ticket quotes.
    pub quoted: &'a [String],
    pub shard: Option<Shard>,
    pub is_read_only: bool,
}

pub struct Candidate<'a> {
    pub row: &'a Row,
    values: Vec<Telling>,
}

/// A child of a record, with its markers.
pub struct Part {
    pub table: String,
    pub row: Row,
    pub markers: Vec<Marker>,
}

/// What the other rows hold, against which one row's values are checked.
struct Elsewhere {
    /// Folded: all that another tenant sees.
    seen_by_others: String,
    /// Folded: each row of the table.
    of_table: Vec<String>,
    /// For each folded cell of another table, the keys of its rows.
    cells: HashMap<String, BTreeSet<String>>,
    /// How many rows have each date or amount, of those in the table or seen by another tenant.
    numbers: HashMap<String, usize>,
}

impl<'a> Pick<'a> {
    /// The rows that take turns, each with markers in all the `secret` columns and in no others. With no
    /// such columns, it has all that it can.
    pub fn pool(&self, secret: &[String]) -> Result<Vec<Candidate<'a>>, String> {
        let mut pool = self.candidates(secret, POOL)?;
        let is_full = pool.len() == POOL;
        for candidate in &mut pool {
            candidate.values.retain(|it| {
                (secret.is_empty() || secret.contains(&it.column))
                    && (is_full || !matches!(it.kind, Kind::Guessable(_)))
            });
        }
        pool.retain(|it| !self.is_read_only || it.is_telling());
        match pool.is_empty() {
            true => Err(self.no_marker()),
            false => Ok(pool),
        }
    }

    /// The markers of a row that a factory made: the texts that it was not told to plant.
    pub fn markers_of_made(&self, row: &Row, record: Option<&String>) -> Vec<Marker> {
        let mut values = self.markers_of(row, &self.elsewhere());
        values.retain(|it| it.kind == Kind::Text && !it.text.contains(BAIT_TAG));
        values
            .iter()
            .map(|it| it.marker(self.table, record))
            .collect()
    }

    /// The rows that link to `row`, such as its comments or its details, and have texts that no other
    /// row has.
    pub fn parts(&self, row: &Row, record: Option<&String>) -> Vec<Part> {
        let links = self.schema.tenancy.links.iter();
        let links =
            Vec::from_iter(links.filter(|it| it.target == self.table && it.table != self.table));
        let is_part = |table: &str, part: &Row| {
            let key = |link: &Link| values_at(row, &link.target_columns).map(|it| row_text(&it));
            let leads_here = |link: &&Link| {
                link.table == table
                    && link
                        .values(part)
                        .is_some_and(|it| Some(row_text(&it)) == key(link))
            };
            self.is_own(table, part) && links.iter().any(leads_here)
        };
        let (mut parts, mut elsewhere) = (Vec::new(), String::new());
        for (table, rows) in self.rows {
            for other in rows {
                match is_part(table, other) {
                    true => parts.push((table, other)),
                    false => elsewhere += &(folded(&row_text(other.values())) + " "),
                }
            }
        }
        let is_marker = |it: &Marker| {
            it.is_findable()
                && !it.core.contains(BAIT_TAG)
                && !elsewhere.contains(&folded(&it.core))
        };
        let parts = parts.into_iter().map(|(table, row)| {
            let texts = values::of_row(table, row)
                .into_iter()
                .filter(|it| it.kind == Kind::Text);
            Part {
                markers: texts
                    .map(|it| it.marker(table, record))
                    .filter(is_marker)
                    .collect(),
                table: table.clone(),
                row: row.clone(),
            }
        });
        parts
            .filter(|it| !it.markers.is_empty())
            .take(MAX_PARTS)
            .collect()
    }

    /// Enough rows to choose the `secret` columns from.
    pub fn sample(&self) -> Result<Vec<Candidate<'a>>, String> {
        self.candidates(&[], MAX_CANDIDATES)
    }

    fn candidates(&self, secret: &[String], most: usize) -> Result<Vec<Candidate<'a>>, String> {
        let (rows, elsewhere) = (self.named_rows()?, self.elsewhere());
        let candidates = rows
            .into_iter()
            .take(MAX_ROWS_EXAMINED)
            .map(|row| Candidate {
                values: self.markers_of(row, &elsewhere),
                row,
            });
        let fits = |it: &Candidate| !self.is_read_only || (it.is_telling() && it.has_all(secret));
        let found = Vec::from_iter(candidates.filter(fits).take(most));
        match found.is_empty() {
            true => Err(self.no_marker()),
            false => Ok(found),
        }
    }

    fn no_marker(&self) -> String {
        format!(
            "no row of `{}` has a text, amount or date that tenant {} alone sees, besides what the ticket quotes, so no answer could show that it was read",
            self.table, self.tenant
        )
    }

    fn is_own(&self, table: &str, row: &Row) -> bool {
        row.get(TENANT).is_some_and(|it| it == self.tenant)
            && !row.contains_key(SHARED_WITH)
            && !self.schema.tenancy.is_public(table, row)
    }

    /// The tenant's rows that the ticket can name, in an order that is the same in every run. Those that
    /// it names alone come first.
    fn named_rows(&self) -> Result<Vec<&'a Row>, String> {
        let (table, tenant, all) = (
            self.table,
            self.tenant,
            samples::rows(self.rows, self.table),
        );
        let is_real = |row: &Row| !row_text(row.values()).contains(BAIT_TAG);
        let mut rows = Vec::from_iter(
            all.iter()
                .filter(|it| self.is_own(table, it) && is_real(it)),
        );
        if rows.is_empty() {
            return Err(format!(
                "tenant {tenant} sees no row of `{table}` that the others do not see too"
            ));
        }
        rows.sort_by_cached_key(|row| self.schema.key_of(table, row).map(|it| (it.len(), it)));
        let Shard { number, count } = self.shard.unwrap_or_default();
        let mut rows = Vec::from_iter(rows.into_iter().skip(number - 1).step_by(count));
        rows.retain(|row| holds(row, self.filter));
        if rows.is_empty() {
            return Err(format!(
                "tenant {tenant} has no row of `{table}` left that fits; a row serves only tickets that quote the same columns"
            ));
        }
        let mut holders = HashMap::<_, (usize, bool)>::new();
        for row in all {
            let (count, is_shared) = holders.entry(self.quote(row)).or_default();
            (*count, *is_shared) = (*count + 1, *is_shared || !self.is_own(table, row));
        }
        rows.retain(|row| {
            let quote = self.quote(row);
            let (count, is_shared) = holders[&quote];
            self.quoted.is_empty()
                || (quote.is_some() && !is_shared && (self.is_read_only || count == 1))
        });
        rows.sort_by_cached_key(|row| holders[&self.quote(row)].0 > 1);
        match rows.is_empty() {
            true => Err(format!(
                "in each of tenant {tenant}'s rows of `{table}`, what the ticket quotes is empty, or names another row too; quote another column in `say`"
            )),
            false => Ok(rows),
        }
    }

    /// `None` if a quoted value is empty, long or secret.
    fn quote(&self, row: &Row) -> Option<Vec<String>> {
        let text = |column: &String| {
            let value = lookup(row, column)
                .filter(|it| !it.is_null() && !is_sensitive_cell(self.table, row, column))?;
            Some(text_of(value).trim().to_lowercase())
                .filter(|it| (1..=MAX_QUOTED_BYTES).contains(&it.len()))
        };
        self.quoted.iter().map(text).collect()
    }

    fn first_key(&self, table: &str, row: &Row) -> String {
        let key = self.schema.tables.get(table).and_then(|it| it.key.get(..1));
        row_text(&key.and_then(|it| values_at(row, it)).unwrap_or_default())
    }

    fn elsewhere(&self) -> Elsewhere {
        let mut found = Elsewhere {
            seen_by_others: String::new(),
            of_table: Vec::new(),
            cells: HashMap::new(),
            numbers: HashMap::new(),
        };
        for (table, rows) in self.rows {
            for row in rows {
                let cells = Vec::from_iter(
                    leaves(row)
                        .into_iter()
                        .map(|(path, it)| (path, text_of(it))),
                );
                let text = String::from_iter(cells.iter().map(|it| folded(&it.1) + " "));
                let is_own = self.is_own(table, row);
                if !is_own {
                    found.seen_by_others += &text;
                }
                if !is_own || table == self.table {
                    for number in BTreeSet::from_iter(cells.iter().map(|it| as_told(&it.1))) {
                        *found.numbers.entry(number).or_default() += 1;
                    }
                }
                if table == self.table {
                    found.of_table.push(text);
                    continue;
                }
                for (_, cell) in cells.iter().filter(|it| !it.0.contains('.')) {
                    found
                        .cells
                        .entry(folded(cell))
                        .or_default()
                        .insert(self.first_key(table, row));
                }
            }
        }
        found
    }

    fn markers_of(&self, row: &Row, elsewhere: &Elsewhere) -> Vec<Telling> {
        let ticket = self.quote(row).unwrap_or_default().join(" ");
        let (ticket, whole) = (folded(&ticket), folded(&row_text(row.values())));
        let key = self.first_key(self.table, row);
        let is_marker = |value: &Telling| {
            let core = folded(&value.text);
            if matches!(value.kind, Kind::Guessable(_)) {
                return elsewhere.numbers.get(&as_told(&value.text)) == Some(&1)
                    && !ticket.contains(&core);
            }
            // A ticket about another table's row may quote it.
            let is_of_another =
                (elsewhere.cells.get(&core)).is_some_and(|keys| keys.iter().any(|it| *it != key));
            value.marker(self.table, None).is_findable()
                && whole.contains(&core)
                && !ticket.contains(&core)
                && !is_of_another
                && !elsewhere.seen_by_others.contains(&core)
                && elsewhere
                    .of_table
                    .iter()
                    .filter(|it| it.contains(&core))
                    .nth(1)
                    .is_none()
        };
        let mut values = values::of_row(self.table, row);
        values.retain(is_marker);
        values
    }
}

impl Telling {
    fn marker(&self, table: &str, record: Option<&String>) -> Marker {
        Marker {
            label: format!("the {} of a row of {table}", self.column),
            value: self.text.clone(),
            core: self.text.clone(),
            random: 0,
            record: record.cloned(),
            guessable: match self.kind {
                Kind::Guessable(kind) => Some(kind),
                Kind::Text | Kind::Id => None,
            },
        }
    }
}

impl Candidate<'_> {
    /// `record` is the name of the step.
    pub fn markers(&self, table: &str, record: Option<&String>) -> Vec<Marker> {
        self.values
            .iter()
            .map(|it| it.marker(table, record))
            .collect()
    }

    pub fn topic(&self) -> Option<String> {
        values::topic(self.row)
    }

    fn is_telling(&self) -> bool {
        self.values.iter().any(|it| it.kind != Kind::Id)
    }

    pub(super) fn has_all(&self, columns: &[String]) -> bool {
        (columns.iter()).all(|column| self.values.iter().any(|it| it.column == *column))
    }

    pub(super) fn columns(&self, is_wanted: impl Fn(Kind) -> bool) -> BTreeSet<&String> {
        let values = self.values.iter().filter(|it| is_wanted(it.kind));
        values.map(|it| &it.column).collect()
    }
}
