//! The first 100 bytes of a database. <https://www.sqlite.org/fileformat2.html> describes them, and
//! the other formats that this folder reads.

use std::io;

use super::bytes::{ReadAt, u16_at, u32_at};

pub const HEADER_BYTES: usize = 100;

/// All zeros for an empty file, which is a database without tables.
#[derive(Clone, Copy, PartialEq)]
pub struct Header(pub [u8; HEADER_BYTES]);

pub fn is_page_size(size: usize) -> bool {
    size.is_power_of_two() && (512..=65_536).contains(&size)
}

/// Pages are numbered from 1.
pub fn page_offset(page: u32, page_size: usize) -> u64 {
    u64::from(page.saturating_sub(1)) * page_size as u64
}

impl Header {
    pub fn read(file: &impl ReadAt) -> io::Result<Self> {
        let mut header = Self([0; HEADER_BYTES]);
        let is_empty = file.fill(&mut header.0, 0)? == 0;
        let is_valid =
            header.0.starts_with(b"SQLite format 3\0") && is_page_size(header.page_size());
        match is_empty || is_valid {
            true => Ok(header),
            false => Err(io::Error::other("it is not a database")),
        }
    }

    fn number(&self, at: usize) -> u32 {
        u32_at(&self.0, at).unwrap_or_default()
    }

    pub fn page_size(&self) -> usize {
        match u16_at(&self.0, 16).unwrap_or_default() {
            0 => 4096,
            1 => 65_536,
            size => size,
        }
    }

    /// A page's size without the bytes that are reserved for extensions.
    pub fn usable_size(&self) -> usize {
        self.page_size() - usize::from(self.0[20])
    }

    pub fn is_wal(&self) -> bool {
        self.0[19] == 2
    }

    /// Counts commits, except in WAL mode.
    pub fn change_counter(&self) -> u32 {
        self.number(24)
    }

    pub fn first_freelist_trunk(&self) -> u32 {
        self.number(32)
    }

    pub fn schema_version(&self) -> u32 {
        self.number(40)
    }

    pub fn is_utf8(&self) -> bool {
        self.number(56) <= 1
    }

    /// Whether equal pages mean the same under both headers.
    pub fn has_format_of(&self, other: &Self) -> bool {
        ([16..18, 20..24, 40..48, 56..60].into_iter()).all(|at| self.0[at.clone()] == other.0[at])
    }

    /// The header for a private copy: it has no log, its size is that of its file, and a new
    /// `generation` makes a connection forget the pages that it has cached.
    pub fn for_copy(mut self, generation: u32) -> Self {
        self.0[18..20].fill(1);
        self.0[24..28].copy_from_slice(&generation.to_be_bytes());
        self.0[92..96].copy_from_slice(&(!generation).to_be_bytes());
        self
    }
}
