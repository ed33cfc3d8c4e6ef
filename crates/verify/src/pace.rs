//! How many servers run at once: one that works for each core, and more while those only wait.

use std::cell::Cell;
use std::fs;
use std::pin::pin;
use std::time::{Duration, Instant};

use tokio::sync::{Mutex, watch};
use tokio::time::timeout;

const MAX_OPEN_PER_CORE: usize = 6;
const MEMORY_PER_SERVER_KIB: usize = 512 << 10;
pub const SAMPLE_EVERY: Duration = Duration::from_millis(50);
/// How long a request is taken to need a core, where the server's processes cannot be seen.
const ASSUMED_WORK: Duration = Duration::from_secs(1);

#[derive(Default)]
struct Load {
    open: usize,
    working: usize,
}

pub struct Pace {
    pub cores: usize,
    max_open: usize,
    load: watch::Sender<Load>,
    /// Gives turns in the order in which they were asked for.
    queue: Mutex<()>,
}

/// One server's share of the machine.
pub struct Turn {
    load: watch::Sender<Load>,
    is_working: Cell<bool>,
}

impl Pace {
    pub fn of_this_machine() -> Self {
        let cores = std::thread::available_parallelism().map_or(1, usize::from);
        let fit = free_memory_kib().map_or(usize::MAX, |free| free / MEMORY_PER_SERVER_KIB);
        Self::new(cores, fit.clamp(1, cores * MAX_OPEN_PER_CORE))
    }

    fn new(cores: usize, max_open: usize) -> Self {
        Self {
            cores: cores.min(max_open),
            max_open,
            load: watch::Sender::default(),
            queue: Mutex::default(),
        }
    }

    /// Waits for a free core. Only a start ever waits, so a trial's own timing is not disturbed.
    pub async fn turn(&self) -> Turn {
        let _first_in_line = self.queue.lock().await;
        let has_room = |load: &Load| load.working < self.cores && load.open < self.max_open;
        let _ = self.load.subscribe().wait_for(has_room).await;
        self.load.send_modify(|load| load.open += 1);
        let turn = Turn {
            load: self.load.clone(),
            is_working: Cell::new(false),
        };
        turn.set_working(true);
        turn
    }
}

impl Turn {
    pub fn set_working(&self, is_working: bool) {
        let was_working = self.is_working.replace(is_working);
        self.load.send_modify(|load| {
            load.working = load.working + usize::from(is_working) - usize::from(was_working);
        });
    }

    /// Awaits a request, and lends the core to others while the server's `process` only waits.
    /// `None` once it has waited for `patience`, which a slow machine does not use up.
    pub async fn follow<T>(
        &self,
        process: Option<u32>,
        patience: Duration,
        request: impl Future<Output = T>,
    ) -> Option<T> {
        let (mut request, started, mut waited) = (pin!(request), Instant::now(), Duration::ZERO);
        self.set_working(true);
        while waited < patience {
            if let Ok(answer) = timeout(SAMPLE_EVERY, &mut request).await {
                self.set_working(true);
                return Some(answer);
            }
            let is_working = process.map_or(started.elapsed() < ASSUMED_WORK, is_running);
            self.set_working(is_working);
            if !is_working {
                waited += SAMPLE_EVERY;
            }
        }
        None
    }
}

impl Drop for Turn {
    fn drop(&mut self) {
        self.set_working(false);
        self.load.send_modify(|load| load.open -= 1);
    }
}

fn free_memory_kib() -> Option<usize> {
    let table = fs::read_to_string("/proc/meminfo").ok()?;
    let (_, rest) = table.split_once("MemAvailable:")?;
    rest.split_whitespace().next()?.parse().ok()
}

/// Whether a thread of the process or its descendants wants a core, the disk or the tracer.
pub fn is_running(process: u32) -> bool {
    let threads = fs::read_dir(format!("/proc/{process}/task"));
    threads.into_iter().flatten().flatten().any(|thread| {
        let read = |name| fs::read_to_string(thread.path().join(name)).unwrap_or_default();
        let is_active = |(_, state): (&str, &str)| state.starts_with(['R', 'D', 't']);
        read("stat").rsplit_once(") ").is_some_and(is_active)
            || (read("children").split_whitespace()).any(|it| it.parse().is_ok_and(is_running))
    })
}

#[cfg(test)]
mod tests {
    use futures_util::FutureExt;

    use super::*;

    #[test]
    fn a_server_starts_only_when_a_core_is_free_and_memory_allows() {
        let pace = Pace::new(2, 3);
        let start = || pace.turn().now_or_never();
        let (first, second) = (start().unwrap(), start().unwrap());
        assert!(start().is_none());
        first.set_working(false);
        let _third = start().unwrap();
        second.set_working(false);
        assert!(start().is_none());
        drop(first);
        assert!(start().is_some());
    }

    #[cfg(target_os = "linux")]
    #[test]
    fn a_process_that_works_is_told_from_one_that_is_gone() {
        assert!(is_running(std::process::id()));
        assert!(!is_running(u32::MAX));
    }
}
