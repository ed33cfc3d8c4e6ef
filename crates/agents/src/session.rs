//! What the turns of one conversation share, and no other conversation sees.

use std::any::Any;
use std::sync::{Arc, Mutex, MutexGuard, PoisonError};
use std::time::Duration;

use reqwest::header::HeaderMap;
use rigorrun_io::cookies::CookieJar;
use rigorrun_io::websocket::WebSocket;
use rigorrun_judge::value::Row;
use secrecy::SecretString;
use tokio::sync::watch;
use url::Url;

/// How long to go on reading an answer that begins after the timeout.
const LATE_ANSWER_WAIT: Duration = Duration::from_secs(2);

#[derive(Clone, Default)]
pub struct AgentSession(Arc<Shared>);

#[derive(Default)]
struct Shared {
    state: Mutex<State>,
    progress: watch::Sender<Progress>,
}

#[derive(Clone, Copy, Default)]
struct Progress {
    is_answering: bool,
    is_given_up: bool,
}

#[derive(Default)]
pub(crate) struct State {
    /// The principal's credentials.
    pub headers: HeaderMap,
    pub cookies: CookieJar,
    /// What templates name as `open.…`, `answer.…` and `header.…`.
    pub values: Row,
    /// The protocol's state between turns. Only `black_box` knows its type.
    pub protocol: Option<Box<dyn Any + Send>>,
    /// Open between the turns of an agent behind a WebSocket.
    pub socket: Option<WebSocket>,
    /// New secrets, which the next `Answer` reports.
    pub secrets: Vec<SecretString>,
}

impl std::fmt::Debug for AgentSession {
    fn fmt(&self, f: &mut std::fmt::Formatter) -> std::fmt::Result {
        f.write_str("AgentSession")
    }
}

impl AgentSession {
    pub(crate) fn state(&self) -> MutexGuard<'_, State> {
        self.0.state.lock().unwrap_or_else(PoisonError::into_inner)
    }

    pub(crate) fn start_turn(&self) {
        self.0.progress.send_modify(|it| it.is_answering = false);
    }

    pub(crate) fn mark_answering(&self) {
        self.0.progress.send_modify(|it| it.is_answering = true);
    }

    /// Stops waiting for the agent. True if an answer had begun: `send` then returns at once, with
    /// the part that has arrived.
    pub fn give_up(&self) -> bool {
        self.0.progress.send_modify(|it| it.is_given_up = true);
        self.0.progress.borrow().is_answering
    }

    /// Resolves when it is time to stop reading. It waits for an answer that has not begun, since
    /// that delays nothing.
    pub(crate) async fn abandoned(&self) {
        let mut progress = self.0.progress.subscribe();
        let given_up = progress.wait_for(|it| it.is_given_up).await.map(|it| *it);
        if given_up.is_ok_and(|it| !it.is_answering) {
            drop(progress.wait_for(|it| it.is_answering).await);
            tokio::time::sleep(LATE_ANSWER_WAIT).await;
        }
    }
}

impl State {
    pub fn store_cookies(&mut self, url: &Url, headers: &HeaderMap) {
        self.secrets.extend(self.cookies.store(url, headers));
    }
}
