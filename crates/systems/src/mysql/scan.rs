//! Finds the rows in which two snapshots of a table differ, by scanning both.
//!
//! A large table is first summed in buckets. The hashes in the buckets that differ are listed, and
//! only the rows whose hashes one snapshot lacks are loaded.

use std::collections::{BTreeMap, HashMap};

use super::checksum::{Checksum, SMALL_ROWS};
use super::connection::{Cells, MyConnection};
use super::table::{StoredRow, Table};
use crate::sql::{ChangeSize, joined};

const BUCKETS: i128 = 4096;
/// The most hashes that are listed from one snapshot.
const MAX_LISTED: i64 = 2_000_000;

/// The old snapshot's connection, and the new one's.
pub type Both<'a> = [&'a MyConnection; 2];

#[derive(Default)]
pub struct Difference {
    pub removed: Vec<StoredRow>,
    pub added: Vec<StoredRow>,
}

impl Difference {
    pub fn between(old: &[StoredRow], new: &[StoredRow]) -> Self {
        let hashes = |rows: &[StoredRow]| Vec::from_iter(rows.iter().map(|it| it.hash));
        let [removed, added] = surplus(&hashes(old), &hashes(new));
        Self {
            removed: pick(old.iter().cloned(), removed),
            added: pick(new.iter().cloned(), added),
        }
    }

    pub fn applied_to(&self, checksum: Checksum) -> Checksum {
        let sum = |rows: &[StoredRow]| Checksum::of(rows.iter().map(|it| it.hash));
        checksum.minus(sum(&self.removed)).plus(sum(&self.added))
    }

    pub fn size(&self) -> ChangeSize {
        ChangeSize {
            rows: self.removed.len().max(self.added.len()),
            bytes: self
                .removed
                .iter()
                .chain(&self.added)
                .map(|it| it.bytes)
                .sum(),
        }
    }
}

/// For each side, how many more rows it has with each hash than the other side.
pub fn surplus(old: &[u64], new: &[u64]) -> [HashMap<u64, usize>; 2] {
    let mut balance = HashMap::<u64, isize>::new();
    for (hashes, sign) in [(old, -1), (new, 1)] {
        for hash in hashes {
            *balance.entry(*hash).or_default() += sign;
        }
    }
    [-1, 1].map(|sign| {
        let side = balance.iter().filter(|(_, count)| count.signum() == sign);
        side.map(|(hash, count)| (*hash, count.unsigned_abs()))
            .collect()
    })
}

fn pick(
    rows: impl IntoIterator<Item = StoredRow>,
    mut wanted: HashMap<u64, usize>,
) -> Vec<StoredRow> {
    let is_wanted = |row: &StoredRow| {
        let left = wanted.get_mut(&row.hash).filter(|left| **left > 0);
        left.map(|left| *left -= 1).is_some()
    };
    rows.into_iter().filter(is_wanted).collect()
}

/// The error is the reason for a gap.
pub async fn read_both([before, after]: Both<'_>, sql: &str) -> Result<[Vec<Cells>; 2], String> {
    let (old, new) = tokio::join!(before.read(sql), after.read(sql));
    let rows = old.and_then(|old| Ok([old, new?]));
    rows.map_err(|error| error.to_string())
}

/// `rows` is how many the table has in the snapshot in which it has more. The error is the reason
/// for a gap.
pub async fn compare(both: Both<'_>, table: &Table, rows: i64) -> Result<Difference, String> {
    let scope = match rows > SMALL_ROWS {
        true => differing_buckets(both, table).await?,
        false => "TRUE".into(),
    };
    let (hash, bytes, path) = (table.hash(), table.long_bytes(), &table.path);
    let listed = read_both(
        both,
        &format!("SELECT {hash}, {bytes} FROM {path} WHERE {scope}"),
    )
    .await?;
    let hash_of = |it: &Cells| it.number::<u64>(0).unwrap_or_default();
    let [old, new] = listed
        .each_ref()
        .map(|it| Vec::from_iter(it.iter().map(hash_of)));
    let (wanted, mut size) = (surplus(&old, &new), ChangeSize::default());
    for (listed, wanted) in listed.iter().zip(&wanted) {
        let rows = listed.iter().filter(|it| wanted.contains_key(&hash_of(it)));
        size.rows = size.rows.max(wanted.values().sum());
        size.bytes += rows.filter_map(|it| it.number::<usize>(1)).sum::<usize>();
    }
    size.check()?;
    let load = async |connection: &MyConnection, wanted: HashMap<u64, usize>| {
        if wanted.is_empty() {
            return Ok(Vec::new());
        }
        let hashes = joined(wanted.keys().map(u64::to_string), ", ");
        let sql = table.select(&format!("WHERE ({scope}) AND {hash} IN ({hashes})"));
        let rows = connection.read(&sql).await.map_err(|it| it.to_string())?;
        Ok::<_, String>(pick(table.decode_all(&rows), wanted))
    };
    let [removed, added] = wanted;
    let (removed, added) = tokio::join!(load(both[0], removed), load(both[1], added));
    Ok(Difference {
        removed: removed?,
        added: added?,
    })
}

/// A condition that holds for every row that differs, and for few others. Where a bucket is a range
/// of the key, its rows are found without another scan.
async fn differing_buckets(both: Both<'_>, table: &Table) -> Result<String, String> {
    let path = &table.path;
    let mut range = None;
    if let Some(key) = table.integer_key().map(|it| it.quoted()) {
        let ends = read_both(both, &format!("SELECT MIN({key}), MAX({key}) FROM {path}")).await?;
        let ends = ends
            .iter()
            .flatten()
            .flat_map(|it| [it.number(0), it.number(1)]);
        let ends: Vec<i128> = ends.flatten().collect();
        let span = ends
            .iter()
            .max()
            .zip(ends.iter().min())
            .map(|(max, min)| max - min);
        range = Some((key, span.unwrap_or_default() / BUCKETS + 1));
    }
    let bucket = match &range {
        Some((key, width)) => format!("{key} DIV {width}"),
        None => format!("{} % {BUCKETS}", table.hash()),
    };
    let sql = format!(
        "SELECT {}, {bucket} FROM {path} GROUP BY 3",
        Checksum::selected(table)
    );
    let mut buckets = BTreeMap::<i128, [Checksum; 2]>::new();
    for (side, rows) in read_both(both, &sql).await?.into_iter().enumerate() {
        for cells in rows {
            let number = cells.number(2).unwrap_or_default();
            buckets.entry(number).or_default()[side] = Checksum::parse(&cells);
        }
    }
    buckets.retain(|_, [old, new]| old != new);
    if buckets
        .values()
        .map(|[old, new]| old.rows.max(new.rows))
        .sum::<i64>()
        > MAX_LISTED
    {
        return Err("rows changed in too many parts of the table at once".into());
    }
    Ok(match range {
        _ if buckets.is_empty() => "FALSE".into(),
        // `DIV` rounds towards zero.
        Some((key, width)) => {
            let between = |&at: &i128| {
                let least = at * width - if at <= 0 { width - 1 } else { 0 };
                let greatest = at * width + if at >= 0 { width - 1 } else { 0 };
                format!("{key} BETWEEN {least} AND {greatest}")
            };
            joined(buckets.keys().map(between), " OR ")
        }
        None => format!(
            "{bucket} IN ({})",
            joined(buckets.keys().map(i128::to_string), ", ")
        ),
    })
}
