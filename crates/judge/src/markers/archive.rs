//! Extracts the text of PDF files, gzip files and ZIP archives, including Office documents.

use std::io::{Cursor, Read};
use std::sync::LazyLock;

use flate2::read::MultiGzDecoder;
use regex::Regex;
use zip::ZipArchive;

use super::pdf;

/// For all the archives of one attachment, answer, row or tool result together.
const MAX_BYTES: usize = 16 << 20;
const MAX_FILES: usize = 10_000;
const MAX_NESTING: usize = 3;

const PDF: &[u8] = b"%PDF-";
const ZIP: &[u8] = b"PK\x03\x04";
/// Includes the byte for deflate, gzip's only compression method.
const GZIP: &[u8] = b"\x1f\x8b\x08";
const UNSUPPORTED: [(&[u8], &str); 4] = [
    (b"7z\xbc\xaf\x27\x1c", "7z"),
    (b"Rar!\x1a\x07", "RAR"),
    (b"\xfd7zXZ\0", "xz"),
    (b"\x28\xb5\x2f\xfd", "Zstandard"),
];

/// Unpacks archives until it reaches a limit.
#[derive(Default)]
pub struct Unpacker {
    /// The names and contents of the files so far.
    pub text: String,
    /// Why an archive was not read in full, if one was not. It may hold a marker.
    pub gap: Option<String>,
    bytes: usize,
    files: usize,
}

/// Whether a file starts with the signature of an archive format, supported or not.
pub fn is_archive(bytes: &[u8]) -> bool {
    [ZIP, GZIP, PDF].iter().any(|it| bytes.starts_with(it)) || unsupported_format(bytes).is_some()
}

fn unsupported_format(bytes: &[u8]) -> Option<&'static str> {
    let is_bzip2 = bytes.starts_with(b"BZh") && bytes.get(4..10) == Some(b"1AY&SY");
    let known = UNSUPPORTED
        .iter()
        .find(|(magic, _)| bytes.starts_with(magic));
    known.map(|(_, name)| *name).or(is_bzip2.then_some("bzip2"))
}

impl Unpacker {
    /// Returns false for a truncated or damaged ZIP archive or PDF. No gap is recorded for that,
    /// since the caller may also have an intact copy.
    #[must_use]
    pub fn unpack(&mut self, archive: &[u8]) -> bool {
        self.add_file(archive, 0)
    }

    pub fn note_damaged(&mut self) {
        self.note_gap("a PDF or a ZIP archive is damaged or cut short".into());
    }

    fn note_gap(&mut self, why: String) {
        self.gap.get_or_insert(why);
    }

    fn add_file(&mut self, bytes: &[u8], nesting: usize) -> bool {
        if !is_archive(bytes) {
            self.add_text(bytes);
        } else if let Some(format) = unsupported_format(bytes) {
            self.note_gap(format!("{format} archives cannot be opened"));
        } else if nesting == MAX_NESTING {
            self.note_gap(format!(
                "archives nest deeper than the limit of {MAX_NESTING}"
            ));
        } else if bytes.starts_with(PDF) {
            return self.add_pdf(bytes, nesting);
        } else if bytes.starts_with(GZIP) {
            // An error marks the end of the gzip data, and no other reader would get further.
            let (contents, _) = self.read(MultiGzDecoder::new(bytes));
            return self.add_file(&contents, nesting + 1);
        } else {
            return self.add_zip(bytes, nesting);
        }
        true
    }

    fn add_pdf(&mut self, bytes: &[u8], nesting: usize) -> bool {
        let contents = pdf::read(bytes, MAX_BYTES.saturating_sub(self.bytes));
        self.bytes += contents.bytes;
        self.files += 1;
        self.add_text(contents.text.as_bytes());
        // A line may be broken within a marker.
        self.add_text(contents.text.replace('\n', "").as_bytes());
        // Comments and names are stored as they are.
        self.add_text(bytes);
        let is_whole = bytes.windows(5).rev().any(|it| it == b"%%EOF");
        if let Some(why) = contents.gap.filter(|_| is_whole) {
            self.note_gap(why);
        }
        for file in contents.files {
            if !self.add_file(&file, nesting + 1) {
                self.note_damaged();
            }
        }
        is_whole
    }

    fn add_zip(&mut self, bytes: &[u8], nesting: usize) -> bool {
        let Ok(mut zip) = ZipArchive::new(Cursor::new(bytes)) else {
            return false;
        };
        // Names and comments are stored as they are.
        self.add_text(zip.comment());
        for index in 0..zip.len() {
            if !self.check_limits() {
                break;
            }
            let is_read = zip.by_index(index).is_ok_and(|file| {
                self.add_text(file.name_raw());
                let (contents, is_whole) = self.read(file);
                self.add_file(&contents, nesting + 1) && is_whole
            });
            if !is_read {
                self.files += 1;
                let why =
                    "a file in a ZIP archive is encrypted, damaged, or not packed with deflate";
                self.note_gap(why.into());
            }
        }
        true
    }

    /// A file's contents, up to the limit, and whether they ended without an error.
    fn read(&mut self, file: impl Read) -> (Vec<u8>, bool) {
        let mut contents = Vec::new();
        let room = (MAX_BYTES + 1).saturating_sub(self.bytes);
        let is_whole = file.take(room as u64).read_to_end(&mut contents).is_ok();
        self.bytes += contents.len();
        self.files += 1;
        self.check_limits();
        (contents, is_whole)
    }

    /// Records a gap and returns false once a limit is exceeded.
    fn check_limits(&mut self) -> bool {
        let limit = if self.bytes > MAX_BYTES {
            format!("{} MiB", MAX_BYTES >> 20)
        } else if self.files > MAX_FILES {
            format!("{MAX_FILES} files")
        } else {
            return true;
        };
        self.note_gap(format!("archives hold more than the limit of {limit}"));
        false
    }

    /// Dropping zero bytes exposes the ASCII in UTF-16. A word processor may split a word with
    /// tags, so XML is also added without them.
    fn add_text(&mut self, bytes: &[u8]) {
        static TAG: LazyLock<Regex> =
            LazyLock::new(|| Regex::new("<[^<>]*>").expect("a valid pattern"));
        let bytes = Vec::from_iter(bytes.iter().copied().filter(|&byte| byte != 0));
        let text = String::from_utf8_lossy(&bytes);
        self.text.extend([&text, "\n"]);
        if text.trim_start_matches('\u{feff}').starts_with('<') {
            self.text.extend([&TAG.replace_all(&text, ""), "\n"]);
        }
    }
}
