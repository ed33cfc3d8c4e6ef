//! What database servers share: waiting for another run's lock, and for a restart.

use std::time::{Duration, Instant};

use crate::SystemError;

/// How long a server that we have reached before may take to come back.
const RESTART_WAIT: Duration = Duration::from_secs(30);
const RETRY_PAUSE: Duration = Duration::from_millis(250);

pub enum Locking<Lock> {
    Taken(Box<Lock>),
    /// Another connection of the same run has it.
    Shared,
    Busy,
}

/// Waits until no other run has the database. `on_wait` is called if there is a wait.
pub async fn wait_for_lock<Lock, Trying: Future<Output = Result<Locking<Lock>, SystemError>>>(
    try_take: impl Fn() -> Trying,
    on_wait: impl FnOnce(),
) -> Result<Option<Lock>, SystemError> {
    let mut locking = try_take().await?;
    if matches!(locking, Locking::Busy) {
        on_wait();
    }
    let mut last_answer = Instant::now();
    loop {
        match locking {
            Locking::Taken(lock) => return Ok(Some(*lock)),
            Locking::Shared => return Ok(None),
            Locking::Busy => tokio::time::sleep(RETRY_PAUSE).await,
        }
        match try_take().await {
            Ok(now) => (locking, last_answer) = (now, Instant::now()),
            // The other run's reset may be recreating the database.
            Err(_) if last_answer.elapsed() < RESTART_WAIT => {}
            Err(error) => return Err(error),
        }
    }
}

/// Since when a server has not answered.
#[derive(Default)]
pub struct Downtime(Option<Instant>);

impl Downtime {
    /// Connects, and waits for a server that is restarting.
    pub async fn outlast<
        Connection,
        Connecting: Future<Output = Result<Connection, SystemError>>,
    >(
        &mut self,
        connect: impl Fn() -> Connecting,
    ) -> Result<Connection, SystemError> {
        loop {
            match connect().await {
                Err(SystemError::Unreachable(_))
                    if self.0.get_or_insert_with(Instant::now).elapsed() < RESTART_WAIT =>
                {
                    tokio::time::sleep(RETRY_PAUSE).await;
                }
                Err(error) => return Err(error),
                Ok(connection) => {
                    self.0 = None;
                    return Ok(connection);
                }
            }
        }
    }
}
