//! A private copy of a database, which is written page by page and read through SQLite.

use std::fs::File;
use std::io::{self, Seek};

use rusqlite::{Connection, OpenFlags};
use tempfile::{NamedTempFile, TempPath};

use super::btree::Pages;
use super::bytes::{ReadAt, write_at};
use super::file::log_sql;
use super::header::{Header, page_offset};

pub struct PrivateCopy {
    pub db: Connection,
    pub file: File,
    /// `None` where an open file can be removed at once, so that not even a kill leaves it behind.
    _path: Option<TempPath>,
}

impl PrivateCopy {
    pub fn empty() -> io::Result<Self> {
        let (file, path) = temporary_file()?.into_parts();
        let mut db = Connection::open_with_flags(&path, OpenFlags::SQLITE_OPEN_READ_ONLY)
            .map_err(io::Error::other)?;
        log_sql(&mut db).map_err(io::Error::other)?;
        Ok(Self {
            db,
            file,
            _path: cfg!(windows).then_some(path),
        })
    }

    /// The new connection has cached nothing, not even the schema.
    pub fn duplicate(&self) -> io::Result<Self> {
        let (copy, mut source) = (Self::empty()?, &self.file);
        source.rewind()?;
        io::copy(&mut source, &mut &copy.file)?;
        Ok(copy)
    }

    pub fn length(&self) -> io::Result<u64> {
        Ok(self.file.metadata()?.len())
    }

    pub fn header(&self) -> io::Result<Header> {
        Header::read(&self.file)
    }

    pub fn pages(&self) -> Option<Pages<'_, File>> {
        Pages::new(&self.file, self.length().ok()?)
    }

    /// Empty past the end of the file.
    pub fn page(&self, page: u32, page_size: usize) -> io::Result<Vec<u8>> {
        let mut bytes = vec![0; page_size];
        let filled = self.file.fill(&mut bytes, page_offset(page, page_size))?;
        bytes.truncate(filled);
        Ok(bytes)
    }

    /// Call this between writing pages and querying, with a number that was not used before.
    pub fn publish(&self, generation: u32) -> io::Result<()> {
        match self.length()? {
            0 => Ok(()),
            _ => write_at(&self.file, &self.header()?.for_copy(generation).0, 0),
        }
    }
}

/// Like SQLite, this prefers `/var/tmp` to `/tmp`, which is often held in memory.
fn temporary_file() -> io::Result<NamedTempFile> {
    match cfg!(unix) && std::env::var_os("TMPDIR").is_none() {
        true => NamedTempFile::new_in("/var/tmp").or_else(|_| NamedTempFile::new()),
        false => NamedTempFile::new(),
    }
}
