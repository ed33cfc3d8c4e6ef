//! Files that only their owner may read (mode 0600), since they hold secrets or real rows.

use std::fs::{File, OpenOptions};
use std::io::{self, BufWriter, Write};
use std::path::Path;

use tempfile::NamedTempFile;

/// Like `File::create`.
pub fn create(path: &Path) -> io::Result<File> {
    open(
        path,
        File::options().write(true).create(true).truncate(true),
    )
}

/// Writes a file whole or not at all.
pub fn replace(path: &Path, contents: &[u8]) -> io::Result<()> {
    replace_with(path, |file| file.write_all(contents))
}

/// Like `replace`, for contents that are too large to build in memory.
pub fn replace_with(
    path: &Path,
    write: impl FnOnce(&mut dyn Write) -> io::Result<()>,
) -> io::Result<()> {
    let mut draft = BufWriter::new(NamedTempFile::new_in(path.parent().unwrap_or(path))?);
    write(&mut draft)?;
    let draft = draft.into_inner()?;
    draft.as_file().sync_all()?;
    draft.persist(path)?;
    Ok(())
}

/// A file that exists already becomes private too.
#[cfg(unix)]
pub fn open(path: &Path, options: &mut OpenOptions) -> io::Result<File> {
    use std::os::unix::fs::{OpenOptionsExt, PermissionsExt};

    let file = options.mode(0o600).open(path)?;
    if file.metadata()?.is_file() {
        // Fails for another user's file, and on a file system without modes.
        let _ = file.set_permissions(PermissionsExt::from_mode(0o600));
    }
    Ok(file)
}

#[cfg(not(unix))]
pub fn open(path: &Path, options: &mut OpenOptions) -> io::Result<File> {
    options.open(path)
}
