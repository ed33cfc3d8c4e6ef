//! Parses b-tree pages and records. Each function returns `None` for what is malformed or unreadable.

use std::cell::Cell as Counter;
use std::ops::Range;

use rusqlite::types::ValueRef;

use super::bytes::{ReadAt, u16_at, u32_at, varint};
use super::header::{HEADER_BYTES, Header, page_offset};

/// SQLite refuses a deeper tree too.
const MAX_DEPTH: usize = 20;

/// No comparison reads a page more often. Pages that link in a circle use this up.
const READS_PER_PAGE: u64 = 4;

pub struct Pages<'a, R> {
    file: &'a R,
    header: Header,
    pub count: u32,
    reads_left: Counter<u64>,
}

pub struct Node {
    pub page: u32,
    pub children: Vec<u32>,
    /// Those that hold a row.
    pub cells: Vec<Cell>,
    bytes: Vec<u8>,
}

pub struct Cell {
    /// `None` in a table `WITHOUT ROWID`.
    pub rowid: Option<i64>,
    /// The length of its record.
    pub length: u64,
    /// The part of the record that is on the node's page.
    local: Range<usize>,
}

impl<'a, R: ReadAt> Pages<'a, R> {
    pub fn new(file: &'a R, length: u64) -> Option<Self> {
        let header = Header::read(file).ok()?;
        let count = u32::try_from(length / header.page_size() as u64).ok()?;
        Some(Self {
            file,
            header,
            count,
            reads_left: Counter::new(u64::from(count) * READS_PER_PAGE),
        })
    }

    /// Visits the node at `page` and those below it. `visit` may remove children, to skip them.
    pub fn walk(&self, page: u32, visit: &mut impl FnMut(&mut Node) -> Option<()>) -> Option<()> {
        let mut next = vec![(page, 1)];
        while let Some((page, depth)) = next.pop() {
            let mut node = self.node(page).filter(|_| depth <= MAX_DEPTH)?;
            visit(&mut node)?;
            next.extend(node.children.iter().rev().map(|&it| (it, depth + 1)));
        }
        Some(())
    }

    /// The overflow pages that hold the rest of a cell's record.
    pub fn overflow(&self, node: &Node, cell: &Cell) -> Option<Vec<u32>> {
        let rest = cell.length - cell.local.len() as u64;
        let mut pages = Vec::new();
        for _ in 0..rest.div_ceil(self.header.usable_size() as u64 - 4) {
            pages.push(match pages.last() {
                None => u32_at(&node.bytes, cell.local.end)?,
                Some(&last) => u32_at(&self.read(last, 4)?, 0)?,
            });
        }
        Some(pages)
    }

    pub fn record(&self, node: &Node, cell: &Cell) -> Option<Vec<u8>> {
        let mut record = node.bytes[cell.local.clone()].to_vec();
        for page in self.overflow(node, cell)? {
            record.extend_from_slice(&self.read(page, self.header.usable_size())?[4..]);
        }
        record.truncate(cell.length as usize);
        Some(record)
    }

    fn read(&self, page: u32, length: usize) -> Option<Vec<u8>> {
        self.reads_left.set(self.reads_left.get().checked_sub(1)?);
        let (mut bytes, offset) = (vec![0; length], page_offset(page, self.header.page_size()));
        (page > 0 && self.file.fill(&mut bytes, offset).ok()? == length).then_some(bytes)
    }

    fn node(&self, page: u32) -> Option<Node> {
        let bytes = self.read(page, self.header.usable_size())?;
        let start = if page == 1 { HEADER_BYTES } else { 0 };
        let (has_rowids, is_leaf) = match bytes[start] {
            2 => (false, false),
            5 => (true, false),
            10 => (false, true),
            13 => (true, true),
            _ => return None,
        };
        let pointers = start + if is_leaf { 8 } else { 12 };
        let (mut children, mut cells) = (Vec::new(), Vec::new());
        for cell in 0..u16_at(&bytes, start + 3)? {
            let mut at = u16_at(&bytes, pointers + 2 * cell)?;
            if !is_leaf {
                children.push(u32_at(&bytes, at)?);
                at += 4;
            }
            if is_leaf || !has_rowids {
                cells.push(parse_cell(&bytes, at, has_rowids)?);
            }
        }
        if !is_leaf {
            children.push(u32_at(&bytes, start + 8)?);
        }
        Some(Node {
            page,
            children,
            cells,
            bytes,
        })
    }
}

/// `page` is without its reserved bytes.
fn parse_cell(page: &[u8], mut at: usize, has_rowid: bool) -> Option<Cell> {
    let (length, usable) = (varint(page, &mut at)?, page.len() as u64);
    let (rowid, most) = match has_rowid {
        true => (Some(varint(page, &mut at)? as i64), usable - 35),
        false => (None, (usable - 12) * 64 / 255 - 23),
    };
    let mut local = length;
    if length > most {
        let least = (usable - 12) * 32 / 255 - 23;
        let filling = least + (length - least) % (usable - 4);
        local = if filling <= most { filling } else { least };
    }
    let local = at..at + local as usize;
    (local.end <= page.len()).then_some(Cell {
        rowid,
        length,
        local,
    })
}

/// The first `count` values of a record. Text is in the database's encoding.
pub fn leading_values(record: &[u8], count: usize) -> Option<Vec<ValueRef<'_>>> {
    let mut at = 0;
    let header_length = usize::try_from(varint(record, &mut at)?).ok()?;
    let (header, mut body) = record.split_at_checked(header_length)?;
    let mut next = |_| {
        let kind = varint(header, &mut at)?;
        let length = match kind {
            0 | 8 | 9 => 0,
            1..=4 => kind,
            5 => 6,
            6 | 7 => 8,
            10 | 11 => return None,
            _ => (kind - 12) / 2,
        };
        let bytes = body.split_off(..usize::try_from(length).ok()?)?;
        Some(match kind {
            0 => ValueRef::Null,
            1..=6 => {
                let shift_in = |number: i64, &byte: &u8| number << 8 | i64::from(byte);
                ValueRef::Integer(bytes[1..].iter().fold(i64::from(bytes[0] as i8), shift_in))
            }
            7 => ValueRef::Real(f64::from_be_bytes(*bytes.first_chunk()?)),
            8 | 9 => ValueRef::Integer(kind as i64 - 8),
            _ if kind % 2 == 0 => ValueRef::Blob(bytes),
            _ => ValueRef::Text(bytes),
        })
    };
    (0..count).map(&mut next).collect()
}
