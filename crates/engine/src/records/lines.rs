//! A record's lines, one at a time, each parsed straight into its type.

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

const MAX_BLANK_LINES: usize = 1000;

pub struct Lines<R = BufReader<File>> {
    name: String,
    reader: R,
    /// The latest line.
    bytes: Vec<u8>,
    number: usize,
    /// Where the latest line starts; after the last, where what is whole of the record ends.
    pub offset: u64,
}

/// Of an attempt's line, only which attempt it is.
#[derive(Deserialize)]
pub struct Which {
    pub case: String,
    pub number: usize,
}

#[derive(Deserialize)]
struct Head<'a> {
    #[serde(borrow)]
    event: Option<Cow<'a, str>>,
    format: Option<String>,
}

impl Lines {
    pub fn open(path: &Path) -> Result<Self> {
        let name = shown(path);
        let file = File::open(path).with_context(|| format!("cannot read {name}"))?;
        Ok(Self::new(name, BufReader::with_capacity(64 << 10, file)))
    }

    /// `offset` must be the start of a line.
    pub fn go_to(&mut self, offset: u64) -> Result<()> {
        if offset != self.offset + self.bytes.len() as u64 {
            self.reader.seek(SeekFrom::Start(offset))?;
        }
        self.bytes.clear();
        self.offset = offset;
        Ok(())
    }
}

impl<R: BufRead> Lines<R> {
    pub fn new(name: String, reader: R) -> Self {
        Self {
            name,
            reader,
            bytes: Vec::new(),
            number: 0,
            offset: 0,
        }
    }

    pub fn name(&self) -> &str {
        &self.name
    }

    /// The file and number of the latest line.
    pub fn place(&self) -> String {
        format!("{}:{}", self.name, self.number)
    }

    /// Of the latest line.
    pub fn looks_like_a_start(&self) -> bool {
        let head = &self.bytes[..self.bytes.len().min(64)];
        (encoding_rs::UTF_8.decode(head).0).starts_with(r#"{"event":"start""#)
    }

    pub fn read<A: DeserializeOwned>(&mut self) -> Result<Option<Line<A>>> {
        for _ in 0..=MAX_BLANK_LINES {
            self.offset += self.bytes.len() as u64;
            self.number += 1;
            limited::read_json_line(&mut self.reader, &mut self.bytes)
                .with_context(|| format!("cannot read {}", self.place()))?;
            if self.bytes.is_empty() {
                return Ok(None);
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
                    let place = self.place();
                    bail!("{place}: this is {format}, and this rigorrun reads {FORMAT}")
                }
                Err(_) if text.trim().is_empty() => {}
                // A kill can cut the last line short. The run then has no end, and cannot pass.
                Err(error) if error.is_eof() && self.reader.fill_buf()?.is_empty() => {
                    return Ok(None);
                }
                Err(error) => {
                    let place = self.place();
                    bail!("{place}: this is not a line of a run record ({error})")
                }
            }
        }
        bail!(
            "{}: over {MAX_BLANK_LINES} blank lines in a row; remove them",
            self.place()
        )
    }
}

/// The inner error names a format that is not ours.
pub(super) fn parse<A: DeserializeOwned>(
    text: &str,
) -> serde_json::Result<Result<Line<A>, String>> {
    // As we write them. A line that another tool has rearranged is looked through first.
    let event = if text.starts_with(r#"{"event":"attempt","#) {
        Some("attempt".into())
    } else {
        let head: Head = serde_json::from_str(text)?;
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
