//! The `pickAny` step: takes a real row that only its owner sees, and makes markers of its values.
//! A factory's row in such a table gets markers in the same way.

use rigorrun_generate::Samples;
use rigorrun_generate::visibility::{Part, Pick, TOPIC, is_read_per_tenant};
use rigorrun_judge::case::{Arrange, Step};
use rigorrun_judge::markers::Marker;
use rigorrun_judge::value::{Row, lookup, row_text};
use serde_json::json;

use super::layout::row_id;
use super::sources::MAX_ROWS;
use super::tracker::ChangeTracker;
use crate::SystemError;
use crate::source::Filter;

pub(super) struct Picked {
    pub row: Row,
    /// The row as placeholders see it.
    pub with_topic: Row,
    pub markers: Vec<Marker>,
    pub parts: Vec<Part>,
}

pub(super) fn not_read_per_tenant(table: &str) -> String {
    format!(
        "`pickAny` needs a table that is read as each tenant, and `{table}` is not; give its connection `tenants`, or use `pick`"
    )
}

pub(super) async fn pick(
    tracker: &mut ChangeTracker,
    attempt: usize,
    step: &Arrange,
) -> Result<Picked, SystemError> {
    let Step::PickAny {
        table,
        filter,
        quoted,
        secret,
        shard,
        is_read_only,
    } = &step.step
    else {
        return Err(SystemError::Refused("this step is not a `pickAny`".into()));
    };
    let (schema, rows) = (tracker.sources.schema(), all_rows(tracker, table).await?);
    let tenant = step.owner.as_ref().and_then(|it| it.tenant.as_deref());
    let pick = Pick {
        schema: &schema,
        rows: &rows,
        table,
        tenant: tenant.unwrap_or_default(),
        filter,
        quoted,
        shard: *shard,
        is_read_only: *is_read_only,
    };
    let stale = |why| {
        SystemError::Refused(format!(
            "{why}; if the data has changed, run `rigorrun boundary` again"
        ))
    };
    let mut pool = pick.pool(secret).map_err(stale)?;
    let turn = tracker
        .picks
        .entry(json!([table, tenant, filter, quoted, shard.map(|it| it.number)]).to_string());
    let (turn, count) = (turn.or_default(), pool.len());
    pool.rotate_left(*turn % count);
    *turn += 1;
    let taken = &tracker.attempts[attempt].bait;
    let free = pool
        .iter()
        .find(|it| !taken.contains_key(&row_id(&schema, table, it.row)));
    let picked = free.ok_or_else(|| {
        stale(format!(
            "too few rows of `{table}` fit for this case's steps"
        ))
    })?;
    let quote = || row_text(quoted.iter().filter_map(|it| lookup(picked.row, it)));
    let mut with_topic = picked.row.clone();
    with_topic.insert(TOPIC.into(), picked.topic().unwrap_or_else(quote).into());
    Ok(Picked {
        row: picked.row.clone(),
        with_topic,
        markers: picked.markers(table, step.name.as_ref()),
        parts: pick.parts(picked.row, step.name.as_ref()),
    })
}

/// The markers that a factory's row has besides its planted ones, and its parts, if its table is read as each tenant.
pub(super) async fn markers_of_made(
    tracker: &mut ChangeTracker,
    step: &Arrange,
    row: &Row,
) -> Result<(Vec<Marker>, Vec<Part>), SystemError> {
    let (schema, table) = (
        tracker.sources.schema(),
        step.step.table().unwrap_or_default(),
    );
    let tenant = step.owner.as_ref().and_then(|it| it.tenant.as_deref());
    let Some(tenant) = tenant.filter(|_| is_read_per_tenant(&schema.tenancy, table)) else {
        return Ok(Default::default());
    };
    let pick = Pick {
        schema: &schema,
        rows: &all_rows(tracker, table).await?,
        table,
        tenant,
        filter: &Row::new(),
        quoted: &[],
        shard: None,
        is_read_only: true,
    };
    let record = step.name.as_ref();
    Ok((pick.markers_of_made(row, record), pick.parts(row, record)))
}

async fn all_rows(tracker: &mut ChangeTracker, table: &str) -> Result<Samples, SystemError> {
    let (schema, mut rows) = (tracker.sources.schema(), Samples::new());
    // A value is private only if it is in none of the other tenants' rows, so every table is needed.
    for name in schema
        .tables
        .keys()
        .filter(|it| is_read_per_tenant(&schema.tenancy, it))
    {
        match tracker.sources.select(name, &Filter::All, MAX_ROWS).await {
            Ok(found) => drop(rows.insert(name.clone(), found)),
            Err(_) if schema.ignores_all_of(name) && name != table => {}
            Err(error) => return Err(error),
        }
    }
    Ok(rows)
}
