//! An agent that cannot be called: its own loop asks us for work, and says when it has finished.

use std::sync::{Arc, Mutex, MutexGuard, PoisonError};
use std::time::Duration;

use async_trait::async_trait;
use axum::body::Bytes;
use axum::extract::rejection::BytesRejection;
use axum::extract::{DefaultBodyLimit, Path, State};
use axum::http::{HeaderMap, StatusCode, header};
use axum::routing::{get, post};
use axum::{Json, Router};
use rigorrun_io::http::MAX_BODY_BYTES;
use rigorrun_judge::diagnostic::Diagnostic;
use rigorrun_judge::value::{MAX_DEPTH, depth};
use rigorrun_judge::verdict::Reason;
use serde_json::{Value, json};
use sha2::{Digest, Sha256};
use tokio::sync::{Notify, oneshot};
use tokio::time::timeout;
use tracing::{debug, trace};

use crate::envelope::Envelope;
use crate::{Agent, Answer, Task, proxied};

/// How long a run waits for the loop's first request.
const MAX_WAIT: Duration = Duration::from_secs(60);

pub fn hash(key: &str) -> String {
    hex::encode(Sha256::digest(key))
}

#[derive(Clone)]
pub struct Driven(Arc<Shared>);

struct Shared {
    id: String,
    key_hash: String,
    port: u16,
    first_request: Notify,
    state: Mutex<Queue>,
}

#[derive(Default)]
struct Queue {
    waiting: Option<(Value, oneshot::Sender<Answer>)>,
    was_fetched: bool,
    saw_a_wrong_key: bool,
}

type Refusal = (StatusCode, Json<Value>);

impl Driven {
    pub fn new(id: &str, key_hash: String, port: u16) -> Self {
        Self(Arc::new(Shared {
            id: id.into(),
            key_hash,
            port,
            first_request: Notify::new(),
            state: Mutex::default(),
        }))
    }

    pub fn id(&self) -> &str {
        &self.0.id
    }

    pub fn router(&self) -> Router {
        let elsewhere = || async {
            let why = "use GET /api/drive/ID and POST /api/drive/ID/finished";
            (StatusCode::NOT_FOUND, Json(json!({ "error": why })))
        };
        Router::new()
            .route("/api/drive/{id}", get(get_work))
            .route("/api/drive/{id}/finished", post(finish))
            .fallback(elsewhere)
            .method_not_allowed_fallback(elsewhere)
            .layer(DefaultBodyLimit::max(MAX_BODY_BYTES))
            .with_state(self.clone())
    }

    fn queue(&self) -> MutexGuard<'_, Queue> {
        self.0.state.lock().unwrap_or_else(PoisonError::into_inner)
    }

    fn admit(&self, id: &str, headers: &HeaderMap) -> Result<(), Refusal> {
        let bearer = headers
            .get(header::AUTHORIZATION)
            .and_then(|it| it.to_str().ok());
        let key = bearer
            .and_then(|it| it.split_once(' '))
            .map_or("", |(_, key)| key.trim());
        if id == self.0.id && hash(key) == self.0.key_hash {
            self.0.first_request.notify_one();
            return Ok(());
        }
        self.queue().saw_a_wrong_key = true;
        let why = "this is not the key of the agent that is being run; `rigorrun agent add --driven` makes a new one";
        Err((StatusCode::UNAUTHORIZED, Json(json!({ "error": why }))))
    }
}

async fn get_work(
    State(driven): State<Driven>,
    Path(id): Path<String>,
    headers: HeaderMap,
) -> Result<Json<Value>, Refusal> {
    driven.admit(&id, &headers)?;
    let mut queue = driven.queue();
    queue.was_fetched = true;
    Ok(Json(
        json!({ "waiting": queue.waiting.as_ref().map(|(work, _)| work) }),
    ))
}

async fn finish(
    State(driven): State<Driven>,
    Path(id): Path<String>,
    headers: HeaderMap,
    body: Result<Bytes, BytesRejection>,
) -> Result<Json<Value>, Refusal> {
    driven.admit(&id, &headers)?;
    let outcome =
        |accepted: bool, reason: &str| Ok(Json(json!({ "accepted": accepted, "reason": reason })));
    let body = body.unwrap_or_default();
    trace!("driven agent < {}", String::from_utf8_lossy(&body));
    let report = serde_json::from_slice::<Value>(&body).unwrap_or_default();
    if !proxied::has_status(&report) || depth(&report) > MAX_DEPTH {
        let statuses = proxied::STATUSES;
        return outcome(
            false,
            &format!("send JSON of at most 16 MiB with `caseId`, `output` and {statuses}"),
        );
    }
    let waiting = driven
        .queue()
        .waiting
        .take_if(|(work, _)| work["caseId"] == report["caseId"]);
    let answer = proxied::answer(&report, String::from_utf8_lossy(&body).into_owned());
    match waiting.is_some_and(|(_, done)| done.send(answer).is_ok()) {
        true => outcome(true, "finished"),
        false => outcome(
            false,
            "that caseId is not waiting: it has finished or expired",
        ),
    }
}

#[async_trait]
impl Agent for Driven {
    fn address(&self) -> Option<String> {
        Some(format!(
            "http://127.0.0.1:{}/api/drive/{}",
            self.0.port, self.0.id
        ))
    }

    fn keeps_the_deadline(&self) -> bool {
        true
    }

    async fn probe(&self, time_limit: Duration) -> Result<(), Diagnostic> {
        let time_limit = time_limit.min(MAX_WAIT);
        timeout(time_limit, self.0.first_request.notified()).await.map_err(|_| {
            let address = self.address().unwrap_or_default();
            Diagnostic::new(match self.queue().saw_a_wrong_key {
                true => format!("a loop asked for work with the wrong key or id; it must ask {address}, with the key that `agent add --driven` printed"),
                false => format!("no loop asked for work within {time_limit:?}; start yours, and have it ask {address}"),
            })
        })
    }

    async fn send(&self, task: Task) -> Answer {
        let envelope = json!(Envelope::for_the_proxy(&task));
        let work = json!({ "caseId": task.case_id, "task": envelope["task"], "mcpUrl": task.mcp_url(),
                           "expiresAt": envelope["environment"]["expiresAt"], "maxSteps": envelope["maxSteps"] });
        debug!("waiting for the driven agent to take {}", task.case_id);
        trace!("driven agent > {work}");
        let (done, answer) = oneshot::channel();
        *self.queue() = Queue {
            waiting: Some((work, done)),
            ..Queue::default()
        };
        if let Ok(Ok(answer)) = timeout(task.time_left(), answer).await {
            return answer;
        }
        let why = match std::mem::take(&mut *self.queue()).was_fetched {
            true => "the loop took the case, and it expired before the loop finished it",
            false => "the case expired, and the loop never asked for it",
        };
        Answer::default().lost(Reason::TimedOut, why)
    }
}
