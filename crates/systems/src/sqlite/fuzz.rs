//! The fuzz target for SQLite's pages, logs and journals. It opens no file.

use std::collections::BTreeSet;

use super::btree::{Pages, leading_values};
use super::journal;
use super::page_map::{Extent, PageMap};
use super::wal::Log;

const PAGE_SIZE: usize = 512;
const ROOT: u32 = 2;

/// Takes the two halves of `data` for two versions of a database, and all of it for a log.
pub fn files(data: &[u8]) {
    let (before, after) = data.split_at(data.len() / 2);
    changed_rows_are_compared([before, after]);
    journal::written_pages(&after, &before, u32::MAX);
    leading_values(data, 4);
    a_log_reads_the_same_in_two_parts(data);
}

fn a_log_reads_the_same_in_two_parts(data: &[u8]) -> Option<()> {
    let [half, whole] = [&data[..data.len() / 2], data].map(|it| Log::open(it).ok().flatten());
    let (half, whole) = (half?, whole?);
    let mut first = half.commits_after(&half.start()).ok()?;
    let rest = whole.commits_after(&first.end).ok()?;
    let all = whole.commits_after(&whole.start()).ok()?;
    assert!(whole.contains(&first.end).ok()?);
    first.pages.extend(rest.pages);
    assert_eq!((first.pages, rest.end), (all.pages, all.end));
    Some(())
}

/// Each row's rowid and record.
fn all_rows(bytes: &[u8]) -> Option<BTreeSet<(Option<i64>, Vec<u8>)>> {
    let (pages, mut rows) = (Pages::new(&bytes, bytes.len() as u64)?, BTreeSet::new());
    let mut seen = BTreeSet::from([0, 1]);
    pages.walk(ROOT, &mut |node| {
        let mut used = vec![node.page];
        for cell in &node.cells {
            used.extend(pages.overflow(node, cell)?);
            rows.insert((cell.rowid, pages.record(node, cell)?));
        }
        // A page with two parents is corrupt, and then only a panic or a hang is a fault.
        used.into_iter().all(|it| seen.insert(it)).then_some(())
    })?;
    Some(rows)
}

fn changed_rows_are_compared([before, after]: [&[u8]; 2]) -> Option<()> {
    let old = Pages::new(&before, before.len() as u64)?;
    let new = Pages::new(&after, after.len() as u64)?;
    let mut map = PageMap::new(&old, [ROOT].into_iter())?;
    let numbered = (1..).zip(before.chunks(PAGE_SIZE).zip(after.chunks(PAGE_SIZE)));
    let changed = numbered.filter(|(_, (old, new))| old != new).map(|it| it.0);
    let extents = map.update([&old, &new], &changed.collect(), |page| page == ROOT)?;
    if [before, after]
        .iter()
        .any(|it| it.get(16..21) != Some(&[2, 0, 1, 1, 0]))
    {
        return None;
    }
    for (rowid, _) in all_rows(before)?.symmetric_difference(&all_rows(after)?) {
        if let (Some(rowid), Extent::Rowids(ranges)) = (rowid, &extents[&ROOT]) {
            assert!(ranges.iter().any(|it| (it.0..=it.1).contains(rowid)));
        }
    }
    Some(())
}
