//! Reads a record one line at a time.

use std::borrow::Cow;
use std::fs::File;
use std::io::{BufRead, BufReader, Seek, SeekFrom};
use std::path::Path;

use anyhow::{Context, Result, bail};
use rigorrun_io::limited;
use rigorrun_project::yaml::shown;
use rigorrun_record::{FORMAT, Line};
use serde::Deserialize;
use serde::de::{DeserializeOwned, Error};
use sha2::{Digest, Sha256};

const MAX_BLANK_LINES: usize = 1000;

pub(super) struct LineReader<R = BufReader<File>> {
    name: String,
    reader: R,
    /// The latest line.
    bytes: Vec<u8>,
    number: usize,
    /// Where the latest line starts. After the last line, where the record's complete lines end.
    pub offset: u64,
    /// If set, it is given every byte that is read.
    pub hasher: Option<Sha256>,
}

/// Parses only which attempt a line is about, which is much faster than parsing the attempt.
#[derive(Deserialize)]
pub(super) struct AttemptKey {
    pub case: String,
    pub number: usize,
}

#[derive(Deserialize)]
struct LineHeader<'a> {
    #[serde(borrow)]
    event: Option<Cow<'a, str>>,
    format: Option<String>,
}

impl LineReader {
    pub fn open(path: &Path) -> Result<Self> {
        let name = shown(path);
        let file = File::open(path).with_context(|| format!("cannot read {name}"))?;
        Ok(Self::new(name, BufReader::with_capacity(64 << 10, file)))
    }

    /// `offset` must be the start of a line.
    pub fn seek(&mut self, offset: u64) -> Result<()> {
        if offset != self.offset + self.bytes.len() as u64 {
            self.reader.seek(SeekFrom::Start(offset))?;
        }
        self.bytes.clear();
        self.offset = offset;
        Ok(())
    }
}

impl<R: BufRead> LineReader<R> {
    pub fn new(name: String, reader: R) -> Self {
        Self {
            name,
            reader,
            bytes: Vec::new(),
            number: 0,
            offset: 0,
            hasher: None,
        }
    }

    pub fn name(&self) -> &str {
        &self.name
    }

    /// The file name and number of the latest line.
    pub fn location(&self) -> String {
        format!("{}:{}", self.name, self.number)
    }

    /// Whether the latest line begins like a run's first line.
    pub fn looks_like_a_start(&self) -> bool {
        let head = &self.bytes[..self.bytes.len().min(64)];
        (encoding_rs::UTF_8.decode(head).0).starts_with(r#"{"event":"start""#)
    }

    /// `A` is the type that attempts are parsed into.
    pub fn read<A: DeserializeOwned>(&mut self) -> Result<Option<Line<A>>> {
        for _ in 0..=MAX_BLANK_LINES {
            self.offset += self.bytes.len() as u64;
            self.number += 1;
            limited::read_json_line(&mut self.reader, &mut self.bytes)
                .with_context(|| format!("cannot read {}", self.location()))?;
            if self.bytes.is_empty() {
                return Ok(None);
            }
            if let Some(hasher) = &mut self.hasher {
                hasher.update(&self.bytes);
            }
            let (text, encoding, _) = encoding_rs::UTF_8.decode(&self.bytes);
            match parse(&text) {
                _ if encoding != encoding_rs::UTF_8 => {
                    bail!(
                        "{}: a record is UTF-8, and this is UTF-16; save it as UTF-8",
                        self.name
                    )
                }
                Ok(Ok(line)) => return Ok(Some(line)),
                Ok(Err(format)) => {
                    let location = self.location();
                    bail!("{location}: this is {format}, and this rigorrun reads {FORMAT}")
                }
                Err(_) if text.trim().is_empty() => {}
                // A kill can cut the last line short. The run then has no end, and cannot pass.
                Err(error) if error.is_eof() && self.reader.fill_buf()?.is_empty() => {
                    return Ok(None);
                }
                Err(error) => {
                    let location = self.location();
                    bail!("{location}: this is not a line of a run record ({error})")
                }
            }
        }
        bail!(
            "{}: over {MAX_BLANK_LINES} blank lines in a row; remove them",
            self.location()
        )
    }
}

/// The length of a record without any incomplete last line.
pub(super) fn complete_length(path: &Path) -> Result<u64> {
    let mut lines = LineReader::open(path)?;
    while lines.read::<AttemptKey>()?.is_some() {}
    Ok(lines.offset)
}

/// The inner error is the name of a record format that this version cannot read.
pub(super) fn parse<A: DeserializeOwned>(
    text: &str,
) -> serde_json::Result<Result<Line<A>, String>> {
    // Fast path for attempts as we write them. Any other line is parsed twice, first for its event.
    let event = if text.starts_with(r#"{"event":"attempt","#) {
        Some("attempt".into())
    } else {
        let head: LineHeader = serde_json::from_str(text)?;
        if let Some(format) = head.format.filter(|format| format != FORMAT) {
            return Ok(Err(format));
        }
        head.event
    };
    Ok(Ok(match event.as_deref() {
        Some("start") => Line::Start(serde_json::from_str(text)?),
        Some("attempt") => Line::Attempt(serde_json::from_str(text)?),
        Some("borrowed") => Line::Borrowed(serde_json::from_str(text)?),
        Some("resume") => Line::Resume(serde_json::from_str(text)?),
        Some("end") => Line::End(serde_json::from_str(text)?),
        Some("review") => Line::Review(serde_json::from_str(text)?),
        Some(other) => return Err(Error::custom(format!("unknown event `{other}`"))),
        None => return Err(Error::missing_field("event")),
    }))
}
