//! File locks that give one run at a time a system. Postgres has a lock of its own.

use std::fs::{
    File, TryLockError, {self},
};
use std::path::{Path, PathBuf};
use std::time::Duration;

use anyhow::Result;
use rigorrun_project::home;
use sha2::{Digest, Sha256};

use super::Locks;
use crate::{Progress, Watcher};

const RETRY_PAUSE: Duration = Duration::from_millis(100);

/// The operating system releases it if we die.
pub(super) struct FileLock {
    _file: File,
    /// Set for a file in the user's own folder, which goes when the lock does.
    temporary: Option<PathBuf>,
}

impl Drop for FileLock {
    fn drop(&mut self) {
        if let Some(path) = &self.temporary {
            let _ = fs::remove_file(path);
        }
    }
}

pub(super) fn announce_wait(shown: &str, watcher: &Watcher) {
    let notice = format!("Waiting for another run to finish with {shown}.");
    watcher.tell(Progress::Notice(&notice));
}

async fn wait_for(file: &File, mut on_wait: impl FnMut()) -> Result<()> {
    loop {
        match file.try_lock() {
            Ok(()) => return Ok(()),
            Err(TryLockError::Error(error)) => return Err(error.into()),
            Err(TryLockError::WouldBlock) => on_wait(),
        }
        tokio::time::sleep(RETRY_PAUSE).await;
    }
}

/// Announces a wait, the first time that it is called.
fn notice<'a>(shown: &'a str, watcher: &'a Watcher) -> impl FnMut() + 'a {
    let mut shown = Some(shown);
    move || {
        shown
            .take()
            .into_iter()
            .for_each(|it| announce_wait(it, watcher))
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

impl Locks {
    /// Waits for any other run of this user on the same thing, which `identity` names and `shown`
    /// describes.
    pub(super) async fn lock(
        &mut self,
        identity: &str,
        shown: &str,
        watcher: &Watcher,
    ) -> Result<()> {
        let file = home::lock_file(&hex::encode(&Sha256::digest(identity)[..8]))?;
        wait_for(&file, notice(shown, watcher)).await?;
        self.locks.push(FileLock {
            _file: file,
            temporary: None,
        });
        Ok(())
    }

    /// Waits for anybody's run on a database file, through a lock file beside it. Nobody can arrange
    /// bait in a folder where that file cannot be made, so no lock is needed there.
    pub(super) async fn lock_beside(
        &mut self,
        database: &Path,
        shown: &str,
        watcher: &Watcher,
    ) -> Result<()> {
        let Ok(database) = database.canonicalize() else {
            return Ok(());
        };
        let name = database.file_name().unwrap_or_default().to_string_lossy();
        let path = database.with_file_name(format!(".{name}.rigorrun-lock"));
        let mut on_wait = notice(shown, watcher);
        while self
            .locks
            .iter()
            .all(|it| it.temporary.as_ref() != Some(&path))
        {
            // Another user's lock file can be locked without being written.
            let Ok(file) = File::create(&path).or_else(|_| File::open(&path)) else {
                break;
            };
            wait_for(&file, &mut on_wait).await?;
            // The run that we waited for has deleted it, and a third may have made another.
            if !is_deleted(&file) {
                self.locks.push(FileLock {
                    _file: file,
                    temporary: Some(path.clone()),
                });
            }
        }
        Ok(())
    }
}
