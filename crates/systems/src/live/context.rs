//! Loads the unchanged rows that the judge needs: parents, join rows and recipients.

use std::collections::{BTreeMap, HashSet};

use rigorrun_judge::case::Principal;
use rigorrun_judge::schema::{Schema, values_at};
use rigorrun_judge::value::{Row, lookup, text_of};
use serde_json::Value;

use super::attempt_changes::AttemptChanges;
use super::attribution::RowRef;
use super::layout::row_id;
use super::sources::{KEYS_AT_ONCE, MAX_ROWS, Sources};
use crate::source::Filter;

/// A shorter recipient would match too many users.
const MIN_RECIPIENT_LENGTH: usize = 4;

pub(super) struct ContextLoader<'a> {
    pub sources: &'a mut Sources,
    pub changes: &'a mut AttemptChanges,
}

impl ContextLoader<'_> {
    /// Loads every row that these rows lead to. Call it before the sources advance again.
    pub async fn add_related(&mut self, mut rows: Vec<(String, Row)>) {
        let schema = self.sources.schema();
        while !rows.is_empty() {
            let queries = queries(
                &schema,
                &std::mem::take(&mut rows),
                &mut self.changes.looked_up,
            );
            for (table, filter) in queries {
                rows.extend(self.load(table, &filter).await);
            }
        }
    }

    pub async fn add_principal(&mut self, principal: &Principal) {
        let layout = self.sources.layout();
        for (_, table, key) in layout.schema.tenancy.rows_of(principal) {
            if let Some(filter) = layout.key_filter(table, key) {
                let rows = self.load(table, &filter).await;
                self.add_related(rows).await;
            }
        }
    }

    pub async fn add_whole_tables(&mut self) {
        for table in self.changes.whole_tables.clone() {
            let rows = self.select(&table, &Filter::All).await;
            (self.changes).set_whole_table(&self.sources.schema(), &table, rows);
        }
    }

    async fn load(&mut self, table: &str, filter: &Filter) -> Vec<(String, Row)> {
        let (rows, schema) = (self.select(table, filter).await, self.sources.schema());
        for row in &rows {
            (self.changes).add_context(row_id(&schema, table, row), row.clone());
        }
        rows.into_iter().map(|row| (table.into(), row)).collect()
    }

    /// If the rows cannot be loaded, their table counts as unread for this attempt.
    async fn select(&mut self, table: &str, filter: &Filter) -> Vec<Row> {
        let why = match self.sources.select(table, filter, MAX_ROWS + 1).await {
            Ok(rows) if rows.len() <= MAX_ROWS => return rows,
            Ok(_) => format!("a check needs more than {MAX_ROWS} of its rows; use `changes`"),
            Err(error) => error.to_string(),
        };
        self.changes.failed_lookups.insert(table.into(), why);
        Vec::new()
    }
}

/// The queries for the rows that are directly related to these, and not yet `looked_up`.
fn queries<'s>(
    schema: &'s Schema,
    rows: &[(String, Row)],
    looked_up: &mut HashSet<RowRef>,
) -> Vec<(&'s str, Filter)> {
    let tenancy = &schema.tenancy;
    let mut wanted = BTreeMap::<(&str, &[String]), Vec<Vec<Value>>>::new();
    let mut queries = Vec::new();
    for (table, row) in rows {
        let parents = (schema.links_from(table))
            .filter(|link| tenancy.leads_to_owners(link))
            .chain(tenancy.parent.iter().filter(|link| link.table == *table))
            .map(|link| (&link.target, schema.target_columns(link), link.values(row)));
        let joins = tenancy.joins_to(table).map(|link| {
            let key = values_at(row, schema.target_columns(link));
            (&link.table, &link.columns[..], key)
        });
        for (table, columns, key) in parents.chain(joins) {
            let key = key.filter(|key| looked_up.insert(RowRef::new(table, columns, key)));
            wanted.entry((table, columns)).or_default().extend(key);
        }
        let recipient = (tenancy.recipient_column(table)).and_then(|column| lookup(row, column));
        if let Some((users, to)) = tenancy.users.as_deref().zip(recipient)
            && looked_up.insert(RowRef::new(users, &[], std::slice::from_ref(to)))
            && text_of(to).len() >= MIN_RECIPIENT_LENGTH
        {
            queries.push((users, Filter::Contains(text_of(to))));
        }
    }
    for ((table, columns), keys) in wanted {
        let query = |keys: &[Vec<Value>]| (table, Filter::In(columns.to_vec(), keys.into()));
        queries.extend(keys.chunks(KEYS_AT_ONCE).map(query));
    }
    queries
}
