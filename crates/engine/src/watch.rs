//! How a caller follows a run, and stops it.

use std::fmt;

use rigorrun_record::{Attempt, Start};
use tokio::sync::watch::Receiver;

pub enum Progress<'a> {
    Notice(&'a str),
    Started(&'a Start),
    /// With this many attempts made already.
    Resumed(usize),
    Playing(&'a str),
    /// It may yet be judged again, if its work lands late.
    Judged(&'a Attempt),
    Sweeping,
    Clearing,
    Ended,
}

pub struct Watcher {
    pub progress: Box<dyn Fn(Progress)>,
    /// Turns true when the user wants to stop.
    pub stop: Receiver<bool>,
}

/// The user stopped us before there was a record.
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

    pub async fn unless_stopped<T>(&self, work: impl Future<Output = T>) -> Result<T, Interrupted> {
        let mut stop = self.stop.clone();
        tokio::select! {
            biased;
            Ok(_) = stop.wait_for(|&stop| stop) => Err(Interrupted),
            done = work => Ok(done),
        }
    }
}
