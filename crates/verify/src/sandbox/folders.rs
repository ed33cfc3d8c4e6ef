//! Walks and copies folders that we do not trust. A link is never followed.

use std::fs::{self, File};
use std::io;
use std::path::{Path, PathBuf};

use anyhow::{Context, Result, ensure};
use walkdir::{FileType, WalkDir};

pub use system::{is_root, mode, open, owner};

const MAX_ENTRIES: usize = 100_000;
const MAX_BYTES: u64 = 1 << 30;

pub struct Entry {
    /// From the folder.
    pub path: PathBuf,
    pub kind: FileType,
}

/// In order of name. The top-level folders named in `hollow` are listed without their contents.
pub fn entries(folder: &Path, skipped: &[&str]) -> Result<Vec<Entry>> {
    let (mut found, mut bytes) = (Vec::new(), 0);
    let walk = WalkDir::new(folder).sort_by_file_name().into_iter();
    let is_skipped = |parent: &Path| skipped.iter().any(|name| parent == folder.join(name));
    for entry in
        walk.filter_entry(|it| it.depth() != 2 || !it.path().parent().is_some_and(is_skipped))
    {
        let entry = match entry {
            Err(error) if error.io_error().is_some_and(is_gone) => continue,
            entry => entry?,
        };
        bytes += entry.metadata().map_or(0, |it| it.len());
        ensure!(
            found.len() < MAX_ENTRIES && bytes <= MAX_BYTES,
            "{} holds more than {MAX_ENTRIES} files or 1 GiB",
            folder.display()
        );
        if entry.depth() > 0 {
            found.push(Entry {
                path: entry.path().strip_prefix(folder)?.into(),
                kind: entry.file_type(),
            });
        }
    }
    Ok(found)
}

pub fn is_gone(error: &io::Error) -> bool {
    error.kind() == io::ErrorKind::NotFound
}

/// The copy belongs to the sandbox's user. Sockets and devices stay behind.
pub fn copy(from: &Path, to: &Path, skipped: &[&str]) -> Result<()> {
    let entries = entries(from, skipped)?;
    fs::create_dir(to)?;
    system::give_to_sandbox_user(to)?;
    for Entry { path, kind } in entries {
        let (from, to) = (from.join(&path), to.join(&path));
        let made = match kind {
            kind if kind.is_dir() => fs::create_dir(&to),
            kind if kind.is_file() => copy_file(&from, &to),
            kind if kind.is_symlink() => fs::read_link(&from).and_then(|it| system::link(&it, &to)),
            _ => continue,
        };
        (made.and_then(|()| system::give_to_sandbox_user(&to)))
            .with_context(|| format!("cannot copy {}", from.display()))?;
    }
    Ok(())
}

/// Keeps the time, without which Python would compile every module again at every start.
fn copy_file(from: &Path, to: &Path) -> io::Result<()> {
    fs::copy(from, to)?;
    let _ = File::open(to).and_then(|it| it.set_modified(from.metadata()?.modified()?));
    Ok(())
}

pub fn make_private(folder: &Path) -> io::Result<()> {
    system::set_mode(folder, 0o700)
}

/// Whatever the umask was: the sandbox's user may not be ours.
pub fn make_readable(path: &Path) -> io::Result<()> {
    let about = path.symlink_metadata()?;
    if about.is_file() {
        system::set_mode(path, mode(&about) | 0o444)?;
    } else if about.is_dir() {
        system::set_mode(path, 0o755)?;
        for entry in fs::read_dir(path)? {
            make_readable(&entry?.path())?;
        }
    }
    Ok(())
}

#[cfg(unix)]
mod system {
    use std::os::unix::fs::{PermissionsExt, lchown, symlink};

    use rustix::fs::{Mode, OFlags};
    use rustix::process::{getegid, geteuid};

    use super::{File, Path, fs, io};

    const NOBODY: u32 = 65534;

    pub fn is_root() -> bool {
        geteuid().is_root()
    }

    /// The user and group that a server runs as.
    pub fn owner() -> (u32, u32) {
        match is_root() {
            true => (NOBODY, NOBODY),
            false => (geteuid().as_raw(), getegid().as_raw()),
        }
    }

    pub fn give_to_sandbox_user(path: &Path) -> io::Result<()> {
        match is_root() {
            true => lchown(path, Some(NOBODY), Some(NOBODY)),
            false => Ok(()),
        }
    }

    pub fn link(target: &Path, path: &Path) -> io::Result<()> {
        symlink(target, path)
    }

    pub fn mode(about: &fs::Metadata) -> u32 {
        about.permissions().mode()
    }

    pub fn set_mode(path: &Path, mode: u32) -> io::Result<()> {
        fs::set_permissions(path, fs::Permissions::from_mode(mode))
    }

    /// The server may have swapped the file for a link or a pipe since it was listed.
    pub fn open(path: &Path) -> io::Result<File> {
        let flags = OFlags::RDONLY | OFlags::NOFOLLOW | OFlags::NONBLOCK | OFlags::CLOEXEC;
        Ok(rustix::fs::open(path, flags, Mode::empty())?.into())
    }
}

/// Docker Desktop maps owners and modes itself.
#[cfg(windows)]
mod system {
    use super::{File, Path, fs, io};

    pub fn is_root() -> bool {
        false
    }

    pub fn owner() -> (u32, u32) {
        (1000, 1000)
    }

    pub fn give_to_sandbox_user(_: &Path) -> io::Result<()> {
        Ok(())
    }

    pub fn link(target: &Path, path: &Path) -> io::Result<()> {
        std::os::windows::fs::symlink_file(target, path)
    }

    pub fn mode(_: &fs::Metadata) -> u32 {
        0
    }

    pub fn set_mode(_: &Path, _: u32) -> io::Result<()> {
        Ok(())
    }

    pub fn open(path: &Path) -> io::Result<File> {
        File::open(path)
    }
}
