//! The DevTools protocol over a pipe: JSON messages, each ended by a zero byte. Unlike a debugging
//! port, a pipe is out of the reach of the agent under test.

use std::collections::HashMap;
use std::sync::{Arc, Mutex};
use std::time::Duration;

use serde_json::{Value, json};
use tokio::io::{AsyncBufReadExt, AsyncReadExt, AsyncWriteExt, BufReader};
use tokio::process::{ChildStdin, ChildStdout};
use tokio::sync::{mpsc, oneshot};

use super::locked;
use crate::SystemError;

const ANSWER_TIMEOUT: Duration = Duration::from_secs(60);
const MAX_MESSAGE_BYTES: u64 = 64 << 20;

/// Receives an event, and may answer it with a command.
pub(super) type Listener = Box<dyn Fn(&str, &Value) -> Option<(&'static str, Value)> + Send>;

#[derive(Clone)]
pub(super) struct Pipe(Arc<Mutex<State>>);

#[derive(Default)]
struct State {
    /// `None` once Chromium has gone.
    outgoing: Option<mpsc::UnboundedSender<String>>,
    last_id: u64,
    waiting: HashMap<u64, oneshot::Sender<Value>>,
    /// By session.
    listeners: HashMap<String, Listener>,
}

impl State {
    /// The empty session is the browser's own.
    fn send(&mut self, session: &str, method: &str, params: Value) -> Option<u64> {
        self.last_id += 1;
        let mut message = json!({ "id": self.last_id, "method": method, "params": params });
        if !session.is_empty() {
            message["sessionId"] = session.into();
        }
        self.outgoing.as_ref()?.send(format!("{message}\0")).ok()?;
        Some(self.last_id)
    }

    fn receive(&mut self, message: Value) {
        if let Some(id) = message["id"].as_u64() {
            if let Some(asker) = self.waiting.remove(&id) {
                let _ = asker.send(message);
            }
        } else if let Some(session) = message["sessionId"].as_str()
            && let Some(listener) = self.listeners.get(session)
            && let Some(event) = message["method"].as_str()
            && let Some((method, params)) = listener(event, &message["params"])
        {
            self.send(session, method, params);
        }
    }
}

impl Pipe {
    pub fn new(mut input: ChildStdin, output: ChildStdout) -> Self {
        let (outgoing, mut queue) = mpsc::unbounded_channel::<String>();
        tokio::spawn(async move {
            while let Some(message) = queue.recv().await
                && input.write_all(message.as_bytes()).await.is_ok()
            {}
        });
        let pipe = Self(Arc::new(Mutex::new(State {
            outgoing: Some(outgoing),
            ..State::default()
        })));
        tokio::spawn(pipe.clone().read(BufReader::new(output)));
        pipe
    }

    async fn read(self, mut output: BufReader<ChildStdout>) {
        loop {
            let mut bytes = Vec::new();
            let mut limited = (&mut output).take(MAX_MESSAGE_BYTES);
            if limited.read_until(0, &mut bytes).await.is_err() || bytes.pop() != Some(0) {
                break;
            }
            if let Ok(message) = serde_json::from_slice(&bytes) {
                locked(&self.0).receive(message);
            }
        }
        *locked(&self.0) = State::default();
    }

    pub fn is_open(&self) -> bool {
        locked(&self.0).outgoing.is_some()
    }

    pub fn listen(&self, session: &str, listener: Listener) {
        locked(&self.0).listeners.insert(session.into(), listener);
    }

    /// Closes a context, with its pages and all that they stored, and does not wait.
    pub fn dispose(&self, context: &str, session: &str) {
        let mut state = locked(&self.0);
        state.listeners.remove(session);
        let params = json!({ "browserContextId": context });
        state.send("", "Target.disposeBrowserContext", params);
    }

    pub async fn ask(
        &self,
        session: &str,
        method: &str,
        params: Value,
    ) -> Result<Value, SystemError> {
        let (asker, answer) = oneshot::channel();
        {
            let mut state = locked(&self.0);
            let id = state.send(session, method, params);
            state.waiting.extend(id.map(|id| (id, asker)));
        }
        let why = match tokio::time::timeout(ANSWER_TIMEOUT, answer).await {
            Ok(Ok(mut answer)) => match answer["error"]["message"].as_str() {
                Some(why) => format!("Chromium failed at {method}: {why}"),
                None => return Ok(answer["result"].take()),
            },
            Ok(Err(_)) => "Chromium has ended".into(),
            Err(_) => format!("the page did not answer within {ANSWER_TIMEOUT:?}"),
        };
        Err(SystemError::Unreachable(why))
    }
}
