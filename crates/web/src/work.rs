//! Calls the runner. Its futures stay on one thread and may block it, so each call gets its own.

use anyhow::{Context, Result};
use tokio::sync::oneshot;

/// Room for the deepest file and expression that the limits admit, also in a debug build.
pub const STACK_BYTES: usize = 64 << 20;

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
        .stack_size(STACK_BYTES)
        .spawn(move || drop(done.send(on_its_thread())));
    async {
        thread?;
        let panicked = "rigorrun met a fault of its own, which its terminal shows";
        outcome.await.context(panicked)?
    }
}
