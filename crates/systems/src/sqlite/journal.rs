//! Which pages one of our own transactions wrote, from its rollback journal.

use std::collections::BTreeSet;

use super::bytes::{ReadAt, u32_at};
use super::header::{Header, page_offset};

/// The pages that may have changed, apart from those that were appended. `before` is the database as
/// it was, with `page_count` pages. The transaction must not have spilled its cache, since the journal
/// would then have several parts. `None` if either cannot be read.
pub fn written_pages(
    journal: &impl ReadAt,
    before: &impl ReadAt,
    page_count: u32,
) -> Option<BTreeSet<u32>> {
    let (header, start) = (Header::read(before).ok()?, journal.array::<28>(0).ok()??);
    let (sector_size, page_size) = (u32_at(&start, 20)?, header.page_size());
    if u32_at(&start, 24)? as usize != page_size {
        return None;
    }
    let mut pages = BTreeSet::new();
    // A record is a page's number, its old contents and a checksum.
    for offset in (u64::from(sector_size)..).step_by(page_size + 8) {
        match journal.array(offset).ok()? {
            Some(number) => pages.insert(u32::from_be_bytes(number)),
            None => break,
        };
    }
    // A free page is reused without being journalled, but the trunk page that listed it is journalled.
    let (mut trunk, mut seen) = (header.first_freelist_trunk(), BTreeSet::new());
    let mut page = vec![0; page_size];
    while trunk != 0 {
        let filled = before.fill(&mut page, page_offset(trunk, page_size)).ok()?;
        if filled < page_size || !seen.insert(trunk) {
            return None;
        }
        if pages.contains(&trunk) {
            for leaf in 0..u32_at(&page, 4)? as usize {
                pages.insert(u32_at(&page, 8 + 4 * leaf)?);
            }
        }
        trunk = u32_at(&page, 0)?;
    }
    pages.retain(|page| (1..=page_count).contains(page));
    Some(pages)
}
