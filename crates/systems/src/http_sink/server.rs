//! Serves one connection. Once it has sent a byte, it ends in a record or in a gap.

use std::convert::Infallible;
use std::future::poll_fn;
use std::pin::Pin;
use std::sync::Arc;
use std::time::Duration;

use hyper::body::{Body, Incoming};
use hyper::server::conn::http1;
use hyper::service::service_fn;
use hyper::{Request, Response, StatusCode};
use hyper_util::rt::TokioIo;
use rigorrun_io::listen::{Listen, OTHER_HOST};
use tokio::net::TcpStream;
use tokio::time::timeout;

use super::{MAX_BODY_BYTES, record};
use crate::sink::Inbox;

/// How long a client may hold one of the sink's few connections.
const MAX_TIME: Duration = Duration::from_secs(60);
const TLS_HANDSHAKE: u8 = 0x16;

const STARTED_WITH_TLS: &str = "a client spoke TLS to the HTTP sink, so its request was not seen; \
    give it the sink's address with `http://`";
const UNFINISHED: &str = "a request to the HTTP sink was cut short, or was not HTTP/1";

pub(super) async fn serve(
    stream: TcpStream,
    inbox: Inbox,
    internal: Arc<[String]>,
    listen: Listen,
) {
    let mut first = [0];
    if !matches!(timeout(MAX_TIME, stream.peek(&mut first)).await, Ok(Ok(1))) {
        return;
    }
    let connection = Connection {
        id: inbox.open_connection(),
        inbox,
        internal,
        listen,
    };
    connection.doubt(Some(match first {
        [TLS_HANDSHAKE] => STARTED_WITH_TLS,
        _ => UNFINISHED,
    }));
    let service = service_fn(|request| async {
        let response = connection.answer(request).await;
        connection.doubt(None);
        Ok::<_, Infallible>(response)
    });
    // With one request for each connection, a client's idle pool cannot take them all.
    let served = (http1::Builder::new().keep_alive(false).half_close(true))
        .serve_connection(TokioIo::new(stream), service);
    // A failure before the request was recorded has left its doubt.
    let _ = timeout(MAX_TIME, served).await;
    connection.inbox.close_connection(connection.id);
}

struct Connection {
    id: u64,
    inbox: Inbox,
    internal: Arc<[String]>,
    listen: Listen,
}

impl Connection {
    fn doubt(&self, why: Option<&'static str>) {
        self.inbox.update_connection(self.id, why, false);
    }

    async fn answer(&self, request: Request<Incoming>) -> Response<String> {
        let (mut head, mut incoming) = request.into_parts();
        if !self.listen.accepts(&head.headers) {
            let why = format!(
                "the HTTP sink refused a request: {OTHER_HOST}. It must not come through a proxy setting"
            );
            return self.refuse(StatusCode::FORBIDDEN, why);
        }
        let mut body = Vec::new();
        while let Some(frame) = poll_fn(|it| Pin::new(&mut incoming).poll_frame(it)).await {
            let Ok(frame) = frame else {
                return self.refuse(StatusCode::BAD_REQUEST, UNFINISHED.into());
            };
            body.extend_from_slice(frame.data_ref().map_or(&[][..], |it| &it[..]));
            for (name, value) in frame.trailers_ref().into_iter().flatten() {
                head.headers.append(name, value.clone());
            }
            if body.len() > MAX_BODY_BYTES {
                let why = format!(
                    "a request to the HTTP sink is over {} MiB",
                    MAX_BODY_BYTES >> 20
                );
                return self.refuse(StatusCode::PAYLOAD_TOO_LARGE, why);
            }
            self.doubt(Some(UNFINISHED));
        }
        record::receive(
            &Request::from_parts(head, body),
            &self.internal,
            &self.inbox,
        )
    }

    fn refuse(&self, status: StatusCode, why: String) -> Response<String> {
        self.inbox.record_gap(why.clone());
        let mut response = Response::new(why);
        *response.status_mut() = status;
        response
    }
}
