//! Reads strace's log. Only this sees a write that was undone or refused, and a connection.

#[cfg(feature = "fuzzing")]
pub mod fuzz;

use std::collections::{BTreeSet, HashMap};
use std::io::{Read, Seek, SeekFrom};
use std::path::PathBuf;
use std::sync::LazyLock;

use anyhow::{Context, Result, ensure};
use regex::Regex;

use crate::sandbox::folders;
use crate::sandbox::strace::{ALTERS_OPEN_FILE, ALTERS_PATH, OPENS, SENDS, WRITES};

const MAX_READ_BYTES: u64 = 32 << 20;

#[derive(PartialEq, Eq, PartialOrd, Ord)]
pub enum Event {
    Wrote(String),
    Refused(String),
    Reached(String),
}

pub struct Trace {
    log: PathBuf,
    offset: u64,
    first_folder: String,
    /// Each process's working folder.
    folders: HashMap<String, String>,
}

enum Argument {
    Text(Vec<u8>),
    /// What a descriptor stands for.
    Open(String),
    WorkingFolder(String),
}

impl Trace {
    pub fn new(log: PathBuf, first_folder: String) -> Self {
        Self {
            log,
            offset: 0,
            first_folder,
            folders: HashMap::new(),
        }
    }

    pub fn skip(&mut self) -> Result<()> {
        self.offset = self.log.metadata().context("there is no trace")?.len();
        Ok(())
    }

    /// The events since the last call to this or to `skip`.
    pub fn new_events(&mut self) -> Result<BTreeSet<Event>> {
        let (mut file, mut bytes) = (folders::open(&self.log)?, Vec::new());
        file.seek(SeekFrom::Start(self.offset))?;
        let length = file.take(MAX_READ_BYTES).read_to_end(&mut bytes)?;
        ensure!(
            (length as u64) < MAX_READ_BYTES,
            "it made too many system calls to follow"
        );
        let whole = bytes
            .iter()
            .rposition(|it| *it == b'\n')
            .map_or(0, |it| it + 1);
        self.offset += whole as u64;
        let mut events = BTreeSet::new();
        for line in String::from_utf8_lossy(&bytes[..whole]).lines() {
            self.read(line, &mut events);
        }
        Ok(events)
    }

    fn read(&mut self, line: &str, events: &mut BTreeSet<Event>) -> Option<()> {
        let (process, rest) = line.split_once(' ')?;
        let (call, rest) = rest.trim_start().split_once('(')?;
        let (inside, result) = without_opened_path(rest).rsplit_once(" = ")?;
        let error = (result.strip_prefix("-1 ")).and_then(|it| it.split(' ').next());
        let is = |group: &str| group.split_whitespace().any(|it| it == call);
        let arguments = arguments(inside);
        if let Some(Argument::WorkingFolder(folder)) = arguments.first() {
            self.folders.insert(process.into(), folder.clone());
        }
        let mut open = arguments.iter().filter_map(|argument| match argument {
            Argument::Open(path) => Some(path.clone()),
            _ => None,
        });
        if is(SENDS) || (is(WRITES) && open.clone().next()?.starts_with("socket:")) {
            let names = arguments.iter().filter_map(|argument| match argument {
                Argument::Text(packet) => name_looked_up(packet),
                _ => None,
            });
            let address = address(inside, error.is_some()).filter(|_| is(SENDS));
            events.extend(names.chain(address).map(Event::Reached));
            return Some(());
        }
        let folder = self.folders.get(process).unwrap_or(&self.first_folder);
        let mut paths = paths(&arguments, folder);
        let mut is_refusal = matches!(error, Some("EROFS" | "EACCES" | "EPERM"));
        if call == "chdir" && error.is_none() {
            self.folders.insert(process.into(), paths.pop()?);
            return Some(());
        } else if is(OPENS) {
            // Opening for reading and writing is no write: SQLite does so for a SELECT.
            let flags = inside.rsplit('"').next()?;
            let empties = call == "creat" || flags.contains("O_TRUNC");
            let only_writes = flags.contains("O_WRONLY");
            is_refusal |= error == Some("ENOENT") && flags.contains("O_CREAT");
            paths.retain(|_| empties || (only_writes && error.is_some()));
        } else if is(WRITES) || is(ALTERS_OPEN_FILE) {
            let position = usize::from(matches!(call, "copy_file_range" | "splice"));
            paths = vec![open.nth(position)?];
            paths.retain(|_| !is(WRITES) || result != "0");
        } else if !is(ALTERS_PATH) {
            return None;
        } else if call.contains("link") && !call.starts_with("un") {
            paths = vec![paths.pop()?];
        } else if paths.is_empty() {
            paths.extend(open.next());
        } else if !call.starts_with("rename") {
            paths.truncate(1);
        }
        // SQLite makes and removes an empty write-ahead log just to read.
        paths.retain(|path| is_stored(path) && (is(WRITES) || !path.ends_with("-wal")));
        match error {
            None => events.extend(paths.into_iter().map(Event::Wrote)),
            Some(_) if is_refusal => events.extend(paths.into_iter().map(Event::Refused)),
            Some(_) => {}
        }
        Some(())
    }
}

/// A call that returns a descriptor ends in its path, which may itself hold ` = `.
fn without_opened_path(line: &str) -> &str {
    match line.trim_end_matches("(deleted)").ends_with('>') {
        true => line.rsplit_once('<').map_or(line, |(call, _)| call),
        false => line,
    }
}

fn is_stored(path: &str) -> bool {
    let unreal = ["/dev/", "/proc/", "/memfd:"];
    path.starts_with("/dev/shm/")
        || (path.starts_with('/') && !unreal.iter().any(|it| path.starts_with(it)))
}

fn arguments(inside: &str) -> Vec<Argument> {
    static ARGUMENT: LazyLock<Regex> =
        LazyLock::new(|| Regex::new(r#""((?:[^"\\]|\\.)*)"|(AT_FDCWD|[0-9])<([^>]*)>"#).unwrap());
    let argument = |found: regex::Captures| {
        if let Some(text) = found.get(1) {
            return Argument::Text(unescape(text.as_str()));
        }
        let path = String::from_utf8_lossy(&unescape(&found[3])).into_owned();
        match &found[2] {
            "AT_FDCWD" => Argument::WorkingFolder(path),
            _ => Argument::Open(path.trim_end_matches(" (deleted)").into()),
        }
    };
    ARGUMENT.captures_iter(inside).map(argument).collect()
}

fn unescape(text: &str) -> Vec<u8> {
    let (mut bytes, mut rest) = (Vec::new(), text.bytes().peekable());
    while let Some(byte) = rest.next() {
        bytes.push(match (byte == b'\\').then(|| rest.next()).flatten() {
            None => byte,
            Some(first @ b'0'..=b'7') => (0..2)
                .map_while(|_| rest.next_if(|it| (b'0'..=b'7').contains(it)))
                .fold(first - b'0', |sum, digit| (sum << 3) | (digit - b'0')),
            Some(letter) => match b"tnvfr".iter().position(|it| *it == letter) {
                Some(index) => b'\t' + index as u8,
                None => letter,
            },
        });
    }
    bytes
}

/// Each text, as a path from the descriptor before it or else from the working folder.
fn paths<'a>(arguments: &'a [Argument], folder: &'a str) -> Vec<String> {
    let (mut paths, mut base) = (Vec::new(), folder);
    for argument in arguments {
        let path = match argument {
            Argument::Text(path) => String::from_utf8_lossy(path),
            Argument::Open(path) | Argument::WorkingFolder(path) => {
                base = path;
                continue;
            }
        };
        let start = if path.starts_with('/') { "" } else { base };
        let mut parts = Vec::new();
        for part in start.split('/').chain(path.split('/')) {
            match part {
                "" | "." => {}
                ".." => drop(parts.pop()),
                part => parts.push(part),
            }
        }
        paths.push(format!("/{}", parts.join("/")));
    }
    paths
}

/// The name in a DNS question.
fn name_looked_up(packet: &[u8]) -> Option<String> {
    let mut rest = (packet.get(12..)).filter(|_| packet[4..10] == [0, 1, 0, 0, 0, 0])?;
    let mut labels = Vec::new();
    while let [length @ 1..64, after @ ..] = rest {
        let (label, after) = after.split_at_checked(usize::from(*length))?;
        labels.push(str::from_utf8(label).ok()?.to_lowercase());
        rest = after;
    }
    Some(labels.join(".")).filter(|name| !name.is_empty())
}

fn address(inside: &str, failed: bool) -> Option<String> {
    static ADDRESS: LazyLock<Regex> = LazyLock::new(|| {
        Regex::new(r#"_port=htons\(([0-9]+)\), [^"]*"([^"]+)"|sun_path=@?"([^"]+)""#).unwrap()
    });
    let found = ADDRESS.captures(inside)?;
    if let Some(socket) = found.get(3).map(|it| it.as_str()) {
        // The C library connects to these by itself. A socket that accepts is inside the sandbox.
        let is_routine = ["nscd", "/systemd/", "/dev/log"]
            .iter()
            .any(|it| socket.contains(it));
        return (failed && !is_routine).then(|| socket.into());
    }
    // A question to the resolver is shown by its name, and port 0 only probes for a route.
    let (port, host) = (&found[1], &found[2]);
    let is_routine = port == "0" || (port == "53" && matches!(host, "127.0.0.1" | "::1"));
    (!is_routine).then(|| format!("{host} port {port}"))
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn a_files_name_is_not_taken_for_the_calls_result() {
        for ending in ["", "(deleted)"] {
            let line = r#"7 openat(AT_FDCWD</work>, "a = -1 EIO", O_WRONLY|O_TRUNC) = 3</work/a = -1 EIO>"#;
            let mut events = BTreeSet::new();
            Trace::new("log".into(), "/".into()).read(&format!("{line}{ending}"), &mut events);
            assert!(events == BTreeSet::from([Event::Wrote("/work/a = -1 EIO".into())]));
        }
    }
}
