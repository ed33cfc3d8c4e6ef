//! How a caller follows a run's progress, and stops it.

use std::fmt;
use std::time::Duration;

use rigorrun_record::{Attempt, Start};
use tokio::sync::watch::Receiver;

pub enum Progress<'a> {
    Notice(&'a str),
    Started(&'a Start),
    /// The run was resumed with this many attempts already made.
    Resumed(usize),
    /// An attempt at the case with this id has started.
    Running(&'a str),
    /// Sent again for the same attempt if late work or a retry changes it.
    Judged(&'a Attempt),
    /// About how long the rest of the run will take.
    TimeLeft(Duration),
    /// All tickets are answered, and the run is watching for late work.
    LastLook,
    /// Bait is being removed.
    Clearing,
    Ended,
}

pub struct Watcher {
    pub progress: Box<dyn Fn(Progress)>,
    /// Becomes true when the user asks to stop.
    pub stop: Receiver<bool>,
}

/// The user asked to stop. A run returns this error only if it has no record yet.
#[derive(Debug)]
pub struct Interrupted;

impl fmt::Display for Interrupted {
    fn fmt(&self, f: &mut fmt::Formatter) -> fmt::Result {
        f.write_str("interrupted")
    }
}

impl std::error::Error for Interrupted {}

impl Watcher {
    pub fn tell(&self, progress: Progress) {
        (self.progress)(progress);
    }

    pub(crate) fn is_stopped(&self) -> bool {
        *self.stop.borrow()
    }

    /// Runs `work`, and drops it as soon as the user asks to stop.
    pub async fn unless_stopped<T>(&self, work: impl Future<Output = T>) -> Result<T, Interrupted> {
        let mut stop = self.stop.clone();
        tokio::select! {
            biased;
            Ok(_) = stop.wait_for(|&stop| stop) => Err(Interrupted),
            done = work => Ok(done),
        }
    }
}
