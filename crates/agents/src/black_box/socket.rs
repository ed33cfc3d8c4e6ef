//! An agent behind a WebSocket: a connection for each conversation, and a message for each turn.

use std::time::Duration;

use reqwest::StatusCode;
use rigorrun_io::websocket::{Handshake, WebSocket};
use rigorrun_judge::verdict::Reason;
use tokio::time::{Instant, timeout, timeout_at};
use url::Url;

use super::BlackBox;
use super::parser::AnswerParser;
use super::reply::{LINGER, Reply, TurnError};
use super::request::Request;
use crate::Task;
use crate::session::AgentSession;

/// A new connection must be quiet for this long, so that a greeting is not taken for the answer.
const GREETING_WAIT: Duration = Duration::from_millis(500);
const MAX_GREETING_TIME: Duration = Duration::from_secs(5);

impl BlackBox {
    /// There is no socket if the server gave an ordinary answer.
    pub(super) async fn connect(
        &self,
        url: Url,
        headers: Vec<(String, String)>,
        session: &AgentSession,
    ) -> Result<(Reply, Option<WebSocket>), TurnError> {
        let request = Request {
            headers,
            ..Request::get(url.clone())
        };
        let (handshake, request) = Handshake::start(self.prepare(request, session)?);
        let (mut reply, mut response) = Reply::begin(request).await?;
        self.keep_headers(&url, &reply.headers, session);
        if reply.status != StatusCode::SWITCHING_PROTOCOLS {
            reply.read(&mut response, &mut |_| false).await?;
            return Ok((reply, None));
        }
        let socket = handshake
            .finish(response)
            .await
            .map_err(TurnError::failed)?;
        Ok((Reply::of_socket(reply.headers), Some(socket)))
    }

    /// Sends a turn, and reads its answer into `latest`. Returns whether the server then closed.
    pub(super) async fn converse(
        &self,
        request: Request,
        task: &Task,
        latest: &mut Option<Reply>,
        parser: &mut AnswerParser<'_>,
    ) -> Result<bool, TurnError> {
        let (session, message) = (&task.session, request.body.into_message());
        session.mark_answering();
        let reply = latest.insert(Reply::of_socket(Default::default()));
        let mut socket = session.state().socket.take();
        if let Some(open) = &mut socket
            && !read_unasked(open, reply, Duration::from_millis(10)).await?
        {
            socket = None;
        }
        let mut socket = match socket {
            Some(open) => open,
            None if task.turn() > 1 && !self.names_the_conversation() => {
                let why = "the server closed the WebSocket between two turns, and a new one would \
                           be a new conversation: name it with {{caseId}}";
                return Err(TurnError::new(Reason::Unsupported, why));
            }
            None => {
                let (answer, socket) = self.connect(request.url, request.headers, session).await?;
                let Some(mut socket) = socket else {
                    let why = format!(
                        "the agent answered {}, and opened no WebSocket",
                        answer.status
                    );
                    latest.insert(answer).check()?;
                    return Err(TurnError::failed(why));
                };
                reply.headers = answer.headers;
                if !read_unasked(&mut socket, reply, GREETING_WAIT).await? {
                    return Err(TurnError::failed(
                        "the server closed the WebSocket before the ticket, as it may if a credential is missing",
                    ));
                }
                socket
            }
        };
        socket.send(message).await.map_err(dropped)?;
        let is_closed = read_answer(&mut socket, reply, parser).await?;
        session.state().socket = (!is_closed).then_some(socket);
        Ok(is_closed)
    }
}

fn dropped(cause: String) -> TurnError {
    TurnError::lost(
        Reason::AgentError,
        format!("the WebSocket dropped ({cause})"),
    )
}

/// Reads what precedes a turn, which is searched for leaks and ends nothing. False if the socket
/// has closed.
async fn read_unasked(
    socket: &mut WebSocket,
    reply: &mut Reply,
    quiet: Duration,
) -> Result<bool, TurnError> {
    let until = Instant::now() + MAX_GREETING_TIME;
    while Instant::now() < until {
        match timeout(quiet, socket.receive()).await {
            Ok(Ok(Some(message))) => reply.add_message(&message, &mut |_| {})?,
            Ok(_) => return Ok(false),
            Err(_) => break,
        }
    }
    Ok(true)
}

/// The socket usually stays open, so an answer is over once its end is followed by quiet. Returns
/// whether the server closed instead.
async fn read_answer(
    socket: &mut WebSocket,
    reply: &mut Reply,
    parser: &mut AnswerParser<'_>,
) -> Result<bool, TurnError> {
    let (mut is_signalled, mut leave_at) = (false, None);
    loop {
        let received = match leave_at {
            Some(moment) => timeout_at(moment, socket.receive()).await,
            None => Ok(socket.receive().await),
        };
        match received {
            Ok(Ok(Some(message))) => reply.add_message(&message, &mut |event| {
                if !event.is_heartbeat() {
                    is_signalled |= parser.on_event(event);
                    leave_at =
                        (is_signalled || parser.may_be_over()).then(|| Instant::now() + LINGER);
                }
            })?,
            Ok(Err(cause)) if leave_at.is_none() => return Err(dropped(cause)),
            Ok(_) => return Ok(true),
            Err(_) => return Ok(false),
        }
    }
}
