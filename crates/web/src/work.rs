//! Runs engine work. Its futures are not `Send` and may block, so each call gets its own thread.

use std::cell::RefCell;
use std::rc::Rc;
use std::sync::LazyLock;

use anyhow::{Context, Result};
use rigorrun_engine::{Interrupted, Progress, Watcher};
use tokio::sync::{oneshot, watch};

/// Each piece of `watched` work holds a receiver until it has released its system.
static IS_STOPPING: LazyLock<watch::Sender<bool>> = LazyLock::new(Default::default);

/// The work starts at once, and goes on to its end even if nobody waits for it.
pub fn call<T: Send + 'static>(
    work: impl AsyncFnOnce() -> Result<T> + Send + 'static,
) -> impl Future<Output = Result<T>> + Send {
    let (done, outcome) = oneshot::channel();
    let on_its_thread = move || {
        let runtime = tokio::runtime::Builder::new_current_thread()
            .enable_all()
            .build()?;
        let outcome = runtime.block_on(work());
        runtime.shutdown_background();
        outcome
    };
    let thread = std::thread::Builder::new()
        .stack_size(rigorrun_project::STACK_BYTES)
        .spawn(move || drop(done.send(on_its_thread())));
    async {
        thread?;
        let panicked = "rigorrun hit an internal error; its terminal has the details";
        outcome.await.context(panicked)?
    }
}

/// For work on a system. It stops if the browser no longer waits, since it may hold the system's
/// lock or be waiting for it. Also gives the notices that the command line would have printed.
pub async fn watched<T: Send + 'static>(
    work: impl AsyncFnOnce(&Watcher) -> Result<T> + Send + 'static,
) -> Result<(T, Vec<String>)> {
    let (stopper, stop) = watch::channel(false);
    let (_stops, mut is_stopping) = (StopsWhenDropped(stopper), IS_STOPPING.subscribe());
    call(async move || {
        let notices = Rc::new(RefCell::new(Vec::new()));
        let noted = notices.clone();
        let progress = Box::new(move |progress: Progress| {
            if let Progress::Notice(text) = progress {
                noted.borrow_mut().push(text.to_owned());
            }
        });
        let watcher = Watcher { progress, stop };
        let done = tokio::select! {
            done = watcher.unless_stopped(work(&watcher)) => done??,
            _ = is_stopping.wait_for(|&it| it) => return Err(Interrupted.into()),
        };
        Ok((done, notices.take()))
    })
    .await
}

/// Stops all `watched` work and waits, so that it removes its browser profiles and unsaved secrets.
pub async fn stop_all() {
    IS_STOPPING.send_replace(true);
    IS_STOPPING.closed().await;
}

struct StopsWhenDropped(watch::Sender<bool>);

impl Drop for StopsWhenDropped {
    fn drop(&mut self) {
        self.0.send_replace(true);
    }
}
