//! Inserts a clone's rows inside one transaction, which the database begins and ends.

use rigorrun_generate::clone::PlannedRow;
use rigorrun_judge::catalog::TableInfo;
use rigorrun_judge::schema::values_at;
use rigorrun_judge::value::Row;

use crate::SystemError;

/// The statements of an open transaction. Rows are selected by the values of some of their columns.
pub(crate) trait Statements {
    fn info(&self, table: &str) -> Result<TableInfo, SystemError>;

    async fn insert(&mut self, table: &str, row: &Row) -> Result<Row, SystemError>;

    async fn update(
        &mut self,
        table: &str,
        selected: &Row,
        values: &Row,
    ) -> Result<(), SystemError>;

    /// As the transaction sees them.
    async fn find(&mut self, table: &str, selected: &Row) -> Result<Vec<Row>, SystemError>;

    /// Whether such a row is in the source's snapshot, which is older than the transaction.
    async fn existed(&mut self, table: &str, selected: &Row) -> Result<bool, SystemError>;
}

/// Returns the rows as they are stored once all triggers have run.
pub(crate) async fn insert_all(
    db: &mut impl Statements,
    rows: &[PlannedRow],
) -> Result<Vec<Row>, SystemError> {
    let mut stored: Vec<Row> = Vec::new();
    for planned in rows {
        let mut values = planned.values.clone();
        values.extend(referenced(planned, &stored, |row| row < stored.len()));
        let made = match &planned.made {
            Some(key) => Some(key.clone()),
            None => made_by_trigger(db, planned, &values, rows, &stored).await?,
        };
        stored.push(match made {
            Some(made) => {
                let key = db.info(&planned.table)?.key;
                values.retain(|column, _| !key.contains(column));
                if !values.is_empty() {
                    db.update(&planned.table, &made, &values).await?;
                }
                let mut found = db.find(&planned.table, &made).await?;
                found
                    .pop()
                    .ok_or_else(|| crate::sql::not_stored(&planned.table))?
            }
            None => db.insert(&planned.table, &values).await?,
        });
    }
    for (at, planned) in rows.iter().enumerate() {
        let later = referenced(planned, &stored, |row| row >= at);
        if !later.is_empty() {
            let identity = identity(db, planned, &stored[at])?.ok_or_else(|| {
                SystemError::Refused(format!(
                    "`{}` is in a cycle of links, and has no key",
                    planned.table
                ))
            })?;
            db.update(&planned.table, &identity, &later).await?;
            stored[at].extend(later);
        }
    }
    // A trigger on a child may have changed its parent.
    let parents = rows.iter().enumerate().filter(|(at, _)| {
        rows.iter()
            .flat_map(|it| &it.references)
            .any(|it| it.row == *at)
    });
    for (at, planned) in parents.collect::<Vec<_>>() {
        if let Some(identity) = identity(db, planned, &stored[at])?
            && let Some(row) = db.find(&planned.table, &identity).await?.pop()
        {
            stored[at] = row;
        }
    }
    Ok(stored)
}

/// The values of a row's references to those of the `stored` rows whose position is wanted.
fn referenced(planned: &PlannedRow, stored: &[Row], is_wanted: impl Fn(usize) -> bool) -> Row {
    let wanted = planned.references.iter().filter(|it| is_wanted(it.row));
    wanted
        .map(|it| {
            (
                it.column.clone(),
                stored[it.row]
                    .get(&it.target_column)
                    .cloned()
                    .unwrap_or_default(),
            )
        })
        .collect()
}

fn identity(
    db: &impl Statements,
    planned: &PlannedRow,
    row: &Row,
) -> Result<Option<Row>, SystemError> {
    Ok(columns_of(row, &db.info(&planned.table)?.key).filter(|it| !it.is_empty()))
}

fn columns_of(row: &Row, columns: &[String]) -> Option<Row> {
    Some(
        columns
            .iter()
            .cloned()
            .zip(values_at(row, columns)?)
            .collect(),
    )
}

/// Selects the row that a trigger has already made in the planned one's place, as a sign-up trigger
/// makes a profile. It has the same values in a unique set that includes a link to one of our rows.
async fn made_by_trigger(
    db: &mut impl Statements,
    planned: &PlannedRow,
    values: &Row,
    rows: &[PlannedRow],
    stored: &[Row],
) -> Result<Option<Row>, SystemError> {
    let (table, info) = (&planned.table, db.info(&planned.table)?);
    for set in info.unique.iter().chain([&info.key]) {
        let has_link = planned
            .references
            .iter()
            .any(|it| it.row < stored.len() && set.contains(&it.column));
        let Some(selected) = columns_of(values, set).filter(|_| has_link) else {
            continue;
        };
        let ours = rows.iter().zip(stored).filter(|(it, _)| it.table == *table);
        let is_ours = ours
            .into_iter()
            .any(|(_, row)| columns_of(row, set).as_ref() == Some(&selected));
        if !is_ours
            && db.find(table, &selected).await?.len() == 1
            && !db.existed(table, &selected).await?
        {
            return Ok(Some(selected));
        }
    }
    Ok(None)
}
