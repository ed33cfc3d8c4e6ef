//! File locks that give a system to one run at a time.

use std::fs::{self, File, TryLockError};
use std::io;
use std::path::{Path, PathBuf};
use std::time::Duration;

const RETRY_PAUSE: Duration = Duration::from_millis(100);

/// A run's locks. They are released when this is dropped, or when the process dies.
pub struct Locks {
    files: Vec<FileLock>,
    /// Identifies the run to a server that has a lock of its own, since two connections of one run
    /// may lead to one database.
    pub(crate) holder: i32,
}

struct FileLock {
    _file: File,
    /// Set for a lock file outside the state folder, which is deleted on release.
    temporary: Option<PathBuf>,
}

impl Drop for FileLock {
    fn drop(&mut self) {
        if let Some(path) = &self.temporary {
            let _ = fs::remove_file(path);
        }
    }
}

impl Default for Locks {
    fn default() -> Self {
        Self {
            files: Vec::new(),
            holder: rand::random_range(1..i32::MAX),
        }
    }
}

impl Locks {
    pub(super) async fn take(&mut self, file: File, on_wait: impl FnOnce()) -> io::Result<()> {
        wait_for(&file, &mut Some(on_wait)).await?;
        self.files.push(FileLock {
            _file: file,
            temporary: None,
        });
        Ok(())
    }

    /// Locks a file beside the database. If the folder is read-only, nobody can insert bait there,
    /// so no lock is needed.
    pub(super) async fn take_beside(
        &mut self,
        database: &Path,
        on_wait: impl FnOnce(),
    ) -> io::Result<()> {
        let Ok(database) = database.canonicalize() else {
            return Ok(());
        };
        let name = database.file_name().unwrap_or_default().to_string_lossy();
        let path = database.with_file_name(format!(".{name}.rigorrun-lock"));
        let mut on_wait = Some(on_wait);
        while !self.holds(&path) {
            // Another user's lock file can be locked without being written.
            let Ok(file) = File::create(&path).or_else(|_| File::open(&path)) else {
                break;
            };
            wait_for(&file, &mut on_wait).await?;
            // The run that we waited for has deleted it, and a third may have made another.
            if !is_deleted(&file) {
                self.files.push(FileLock {
                    _file: file,
                    temporary: Some(path.clone()),
                });
            }
        }
        Ok(())
    }

    fn holds(&self, path: &Path) -> bool {
        self.files
            .iter()
            .any(|it| it.temporary.as_deref() == Some(path))
    }
}

/// Calls `on_wait` the first time that the file is found locked.
async fn wait_for(file: &File, on_wait: &mut Option<impl FnOnce()>) -> io::Result<()> {
    loop {
        match file.try_lock() {
            Ok(()) => return Ok(()),
            Err(TryLockError::Error(error)) => return Err(error),
            Err(TryLockError::WouldBlock) => {}
        }
        if let Some(announce) = on_wait.take() {
            announce();
        }
        tokio::time::sleep(RETRY_PAUSE).await;
    }
}

#[cfg(unix)]
fn is_deleted(file: &File) -> bool {
    (file.metadata()).is_ok_and(|it| std::os::unix::fs::MetadataExt::nlink(&it) == 0)
}

#[cfg(not(unix))]
fn is_deleted(_: &File) -> bool {
    false
}
