//! Fetching the unchanged rows that the judge needs: parents, memberships and recipients.

use std::collections::BTreeMap;

use rigorrun_judge::case::Principal;
use rigorrun_judge::schema::values_at;
use rigorrun_judge::value::{Row, lookup, text_of};
use serde_json::Value;

use super::Kind;
use super::ledger::row_id;
use super::naming::handle;
use super::world::World;
use crate::source::Filter;

/// The most rows that are loaded at once, for an expression or a look-up.
pub(super) const MAX_ROWS: usize = 100_000;
pub(super) const KEYS_AT_ONCE: usize = 500;

impl World {
    /// Adds all that the links of these rows reach. It is done while the sources still stand
    /// where the rows were seen.
    pub async fn add_context(&mut self, attempt: usize, mut rows: Vec<(String, Row)>) {
        let schema = self.schema.clone();
        let tenancy = &schema.tenancy;
        while !rows.is_empty() {
            let mut wanted = BTreeMap::<(&str, &[String]), Vec<Vec<Value>>>::new();
            let mut lookups = Vec::new();
            let asked = &mut self.ledgers[attempt].asked;
            for (table, row) in std::mem::take(&mut rows) {
                let parents = (schema
                    .links_from(&table)
                    .filter(|link| tenancy.leads_to_owners(link)))
                .map(|link| (&link.target, schema.target_columns(link), link.values(&row)));
                let memberships = (tenancy
                    .memberships
                    .iter()
                    .flat_map(|it| schema.links_from(it)))
                .filter(|link| link.target == table && tenancy.is_users(&table))
                .map(|link| {
                    (
                        &link.table,
                        &link.columns[..],
                        values_at(&row, schema.target_columns(link)),
                    )
                });
                for (table, columns, values) in parents.chain(memberships) {
                    let values =
                        values.filter(|values| asked.insert(handle(table, columns, values)));
                    wanted.entry((table, columns)).or_default().extend(values);
                }
                let recipient = tenancy
                    .recipient_column(&table)
                    .and_then(|to| lookup(&row, to));
                if let Some((users, to)) = tenancy.users.as_deref().zip(recipient)
                    && asked.insert(handle(users, &[], std::slice::from_ref(to)))
                    && text_of(to).len() > 3
                {
                    lookups.push((users, Filter::Contains(text_of(to))));
                }
            }
            for ((table, columns), keys) in &wanted {
                let filter =
                    |keys: &[Vec<Value>]| (*table, Filter::In(columns.to_vec(), keys.into()));
                lookups.extend(keys.chunks(KEYS_AT_ONCE).map(filter));
            }
            for (table, filter) in lookups {
                rows.extend(self.fetch(attempt, table, &filter).await);
            }
        }
    }

    pub async fn add_principal(&mut self, attempt: usize, who: &Principal) {
        let schema = self.schema.clone();
        for (_, table, key) in schema.tenancy.rows_of(who) {
            if let Some(filter) = self.by_key(table, key) {
                let rows = self.fetch(attempt, table, &filter).await;
                self.add_context(attempt, rows).await;
            }
        }
    }

    /// Only a database that hides no row can tell.
    pub async fn lacks(&mut self, table: &str, key: &str) -> bool {
        let is_whole =
            self.kind_of(table) == Some(Kind::Database) && !self.hidden().contains_key(table);
        match (self.by_key(table, key), self.source_of(table)) {
            (Some(filter), Ok(source)) if is_whole => {
                (source.select(table, &filter, 1).await).is_ok_and(|rows| rows.is_empty())
            }
            _ => false,
        }
    }

    fn by_key(&self, table: &str, key: &str) -> Option<Filter> {
        let columns = &self.schema.tables.get(table)?.key;
        (columns.len() == 1).then(|| Filter::In(columns.clone(), vec![vec![key.into()]]))
    }

    pub async fn add_whole_tables(&mut self, attempt: usize) {
        for table in self.ledgers[attempt].whole.clone() {
            let rows = self.select(attempt, &table, &Filter::All).await;
            self.ledgers[attempt].set_whole_table(&self.schema, &table, rows);
        }
    }

    async fn fetch(&mut self, attempt: usize, table: &str, filter: &Filter) -> Vec<(String, Row)> {
        let rows = self.select(attempt, table, filter).await;
        let ledger = &mut self.ledgers[attempt];
        for row in &rows {
            ledger.add_context(row_id(&self.schema, table, row), row.clone());
        }
        rows.into_iter().map(|row| (table.into(), row)).collect()
    }

    /// What cannot be had leaves its table unread for this attempt.
    async fn select(&mut self, attempt: usize, table: &str, filter: &Filter) -> Vec<Row> {
        let selected = async {
            self.source_of(table)?
                .select(table, filter, MAX_ROWS + 1)
                .await
        };
        let why = match selected.await {
            Ok(rows) if rows.len() <= MAX_ROWS => return rows,
            Ok(_) => format!("a check needs more than {MAX_ROWS} of its rows; use `changes`"),
            Err(error) => error.to_string(),
        };
        self.ledgers[attempt].unknown.insert(table.into(), why);
        Vec::new()
    }
}
