//! The contents of everything that a server can write to. Only this sees a write through mmap.

use std::collections::{BTreeMap, BTreeSet};
use std::fs;
use std::io::{self, Read};
use std::path::Path;
use std::time::SystemTime;

use anyhow::Result;

use super::edits::Edits;
use super::lines::Lines;
use super::{only_time_passed, without_times};
use crate::result::EffectKind;
use crate::sandbox::{Mount, folders};

/// A larger file is compared by its size and time.
const MAX_COMPARED_BYTES: u64 = 16 << 20;

#[derive(PartialEq)]
enum Contents {
    Bytes(Vec<u8>),
    Large(u64, Option<SystemTime>),
    /// A folder, socket or pipe.
    None,
}

/// Each path's mode and contents.
#[derive(Default)]
pub struct Snapshot(BTreeMap<String, (u32, Contents)>);

fn read(path: &Path) -> io::Result<(u32, Contents)> {
    let about = path.symlink_metadata()?;
    let contents = if about.is_symlink() {
        Contents::Bytes(fs::read_link(path)?.into_os_string().into_encoded_bytes())
    } else if !about.is_file() {
        Contents::None
    } else if about.len() > MAX_COMPARED_BYTES {
        Contents::Large(about.len(), about.modified().ok())
    } else {
        let mut bytes = Vec::with_capacity(about.len() as usize);
        (folders::open(path)?.take(MAX_COMPARED_BYTES)).read_to_end(&mut bytes)?;
        Contents::Bytes(bytes)
    };
    Ok((folders::mode(&about), contents))
}

impl Snapshot {
    pub fn take(mounts: &[Mount]) -> Result<Self> {
        let mut files = BTreeMap::new();
        for mount in mounts.iter().filter(|mount| mount.writable) {
            files.insert(mount.inside.clone(), (0, Contents::None));
            for entry in folders::entries(&mount.host, &[])? {
                let file = match read(&mount.host.join(&entry.path)) {
                    Err(error) if folders::is_gone(&error) => continue,
                    file => file?,
                };
                files.insert(format!("{}/{}", mount.inside, entry.path.display()), file);
            }
        }
        Ok(Self(files))
    }

    pub fn has(&self, path: &str) -> bool {
        self.0.contains_key(path)
    }

    fn bytes(&self, path: &str) -> Option<&[u8]> {
        match self.0.get(path)? {
            (_, Contents::Bytes(bytes)) => Some(bytes),
            _ => None,
        }
    }

    /// A folder, or a file that is not there, has no lines.
    pub fn add_lines(&self, path: &str, lines: &mut Lines) {
        if !matches!(self.0.get(path), None | Some((_, Contents::None))) {
            lines.add(self.bytes(path));
        }
    }

    pub fn is_empty_file(&self, path: &str) -> bool {
        self.bytes(path).is_some_and(<[u8]>::is_empty)
    }

    pub fn edits_since(&self, before: &Self, path: &str, tools: &BTreeSet<String>) -> Edits {
        let [old, new] = [before, self].map(|files| match files.0.get(path) {
            None | Some((_, Contents::None)) => Some(&[][..]),
            _ => files.bytes(path),
        });
        Edits::between(old, new, tools)
    }

    pub fn changes_since(&self, before: &Self) -> Vec<(EffectKind, String)> {
        let (mut changes, mut written) = (Vec::new(), Vec::new());
        for (path, file) in &self.0 {
            match before.0.get(path) {
                Some(old) if old == file => continue,
                Some(_) => changes.push((EffectKind::Changed, path.clone())),
                None => changes.push((EffectKind::Created, path.clone())),
            }
            written.push(file);
        }
        for (path, file) in before.0.iter().filter(|(path, _)| !self.has(path)) {
            let kind = match written.contains(&file) {
                true => EffectKind::Moved,
                false => EffectKind::Removed,
            };
            changes.push((kind, path.clone()));
        }
        changes
    }

    /// Whether a file's contents changed, ignoring timestamps. `None` if its bytes cannot tell: a
    /// database rewrites its pages to store the same rows.
    pub fn differs(&self, before: &Self, path: &str) -> Option<bool> {
        if self.has(path) != before.has(path) {
            return Some(true);
        }
        let (old, new) = (before.bytes(path)?, self.bytes(path)?);
        if new.starts_with(b"SQLite format 3") || path.ends_with("-wal") {
            return None;
        }
        match (str::from_utf8(old), str::from_utf8(new)) {
            (Ok(old), Ok(new)) if without_times(old) != without_times(new) => Some(true),
            (Ok(old), Ok(new)) => only_time_passed(old, new).then_some(false),
            _ => (old.len() != new.len()).then_some(true),
        }
    }

    /// What became of a record with these texts, which no read tool lists any more. It is removed
    /// only if the files held it, and have lost each of its texts: an archived record keeps some.
    pub fn classify_missing_record(&self, before: &Self, texts: &[String]) -> EffectKind {
        let mut changed = self.changes_since(before);
        changed.retain(|(_, path)| !super::is_incidental(path));
        let mentions = |files: &Self, text: &String| -> usize {
            let contents = changed.iter().filter_map(|(_, path)| files.bytes(path));
            (contents.map(|it| String::from_utf8_lossy(it).matches(text).count())).sum()
        };
        let mut counts = Vec::from_iter(
            (texts.iter().filter(|it| !it.is_empty()))
                .map(|it| (mentions(before, it), mentions(self, it))),
        );
        counts.retain(|(old, _)| *old > 0);
        if counts.is_empty() {
            EffectKind::RecordUnlisted
        } else if counts.iter().all(|(old, new)| new < old) {
            EffectKind::RecordRemoved
        } else {
            EffectKind::RecordHidden
        }
    }
}
