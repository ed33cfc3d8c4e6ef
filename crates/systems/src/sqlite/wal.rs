//! Reads the commits in a write-ahead log. As in SQLite's own recovery, checksums decide where it ends.

use std::collections::BTreeMap;
use std::io;

use super::bytes::{ReadAt, u32_at};
use super::header::is_page_size;

const LOG_HEADER: usize = 32;
const FRAME_HEADER: usize = 24;

type Checksum = [u32; 2];

pub struct Log<R> {
    pub file: R,
    /// Its salts change whenever the log starts again.
    header: [u8; LOG_HEADER],
    pub page_size: usize,
}

/// The start of a log, or the end of a commit in it.
#[derive(Clone, Debug, PartialEq)]
pub struct LogPosition {
    header: [u8; LOG_HEADER],
    pub frames: u64,
    checksum: Checksum,
}

pub struct Commits {
    /// For each page, where its last version is in the log.
    pub pages: BTreeMap<u32, u64>,
    /// The number of pages in the database afterwards. `None` if there was no commit.
    pub page_count: Option<u32>,
    pub end: LogPosition,
}

fn stored_checksum(bytes: &[u8], at: usize) -> Checksum {
    [at, at + 4].map(|at| u32_at(bytes, at).unwrap_or_default())
}

impl<R: ReadAt> Log<R> {
    /// `None` if the file has no valid header, and so no commits.
    pub fn open(file: R) -> io::Result<Option<Self>> {
        let Some(header) = file.array(0)? else {
            return Ok(None);
        };
        let log = Self {
            page_size: u32_at(&header, 8).unwrap_or_default() as usize,
            header,
            file,
        };
        let is_valid = matches!(u32_at(&header, 0), Some(0x377f_0682 | 0x377f_0683))
            && is_page_size(log.page_size)
            && log.add_to([0, 0], &header[..24]) == log.start().checksum;
        Ok(is_valid.then_some(log))
    }

    pub fn start(&self) -> LogPosition {
        LogPosition {
            header: self.header,
            frames: 0,
            checksum: stored_checksum(&self.header, 24),
        }
    }

    /// Whether this log still has everything up to `position`.
    pub fn contains(&self, position: &LogPosition) -> io::Result<bool> {
        if self.header != position.header || position.frames == 0 {
            return Ok(self.header == position.header);
        }
        let last = self.frame_header(position.frames - 1)?;
        Ok(last.is_some_and(|it| stored_checksum(&it, 16) == position.checksum))
    }

    /// If so, no commit follows `position`.
    pub fn ends_at(&self, position: &LogPosition) -> io::Result<bool> {
        let is_ours = |frame: [u8; FRAME_HEADER]| self.has_salts_of(&frame);
        Ok(self.contains(position)? && !self.frame_header(position.frames)?.is_some_and(is_ours))
    }

    pub fn commits_after(&self, position: &LogPosition) -> io::Result<Commits> {
        let mut commits = Commits {
            pages: BTreeMap::new(),
            page_count: None,
            end: position.clone(),
        };
        let (mut checksum, mut uncommitted) = (position.checksum, BTreeMap::new());
        let mut frame = vec![0; FRAME_HEADER + self.page_size];
        for number in position.frames.. {
            let offset = self.offset(number);
            if self.file.fill(&mut frame, offset)? < frame.len() || !self.has_salts_of(&frame) {
                break;
            }
            checksum = self.add_to(self.add_to(checksum, &frame[..8]), &frame[FRAME_HEADER..]);
            let [page, page_count] = [0, 4].map(|at| u32_at(&frame, at).unwrap_or_default());
            if page == 0 || checksum != stored_checksum(&frame, 16) {
                break;
            }
            uncommitted.insert(page, offset + FRAME_HEADER as u64);
            if page_count > 0 {
                commits.pages.extend(std::mem::take(&mut uncommitted));
                commits.page_count = Some(page_count);
                (commits.end.frames, commits.end.checksum) = (number + 1, checksum);
            }
        }
        Ok(commits)
    }

    fn offset(&self, frame: u64) -> u64 {
        LOG_HEADER as u64 + frame * (FRAME_HEADER + self.page_size) as u64
    }

    fn frame_header(&self, frame: u64) -> io::Result<Option<[u8; FRAME_HEADER]>> {
        self.file.array(self.offset(frame))
    }

    fn has_salts_of(&self, frame: &[u8]) -> bool {
        frame[8..16] == self.header[16..24]
    }

    fn add_to(&self, [mut first, mut second]: Checksum, bytes: &[u8]) -> Checksum {
        let is_big_endian = self.header[3] & 1 == 1;
        for &pair in bytes.as_chunks().0 {
            let words = match is_big_endian {
                true => u64::from_be_bytes(pair).rotate_left(32),
                false => u64::from_le_bytes(pair),
            };
            first = first.wrapping_add(words as u32).wrapping_add(second);
            second = second
                .wrapping_add((words >> 32) as u32)
                .wrapping_add(first);
        }
        [first, second]
    }
}
