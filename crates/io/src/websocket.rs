//! A WebSocket on the HTTP client, so that it has the same certificates, proxy and guards.

use futures_util::{SinkExt, StreamExt};
use reqwest::header::{
    CONNECTION, SEC_WEBSOCKET_ACCEPT, SEC_WEBSOCKET_KEY, SEC_WEBSOCKET_VERSION, UPGRADE,
};
use reqwest::{RequestBuilder, Response, Upgraded};
use tokio_tungstenite::WebSocketStream;
use tokio_tungstenite::tungstenite::Message;
use tokio_tungstenite::tungstenite::handshake::{client::generate_key, derive_accept_key};
use tokio_tungstenite::tungstenite::protocol::frame::coding::CloseCode;
use tokio_tungstenite::tungstenite::protocol::{Role, WebSocketConfig};
use tracing::trace;

use crate::http::{MAX_BODY_BYTES, root_cause};

pub struct Handshake {
    accept: String,
}

impl Handshake {
    /// Makes a GET ask for a WebSocket.
    pub fn start(request: RequestBuilder) -> (Self, RequestBuilder) {
        let key = generate_key();
        let accept = derive_accept_key(key.as_bytes());
        let request = request
            .header(CONNECTION, "Upgrade")
            .header(UPGRADE, "websocket")
            .header(SEC_WEBSOCKET_VERSION, "13")
            .header(SEC_WEBSOCKET_KEY, key);
        (Self { accept }, request)
    }

    /// For a response with the status 101.
    pub async fn finish(self, response: Response) -> Result<WebSocket, String> {
        let accept = response.headers().get(SEC_WEBSOCKET_ACCEPT);
        if accept.is_none_or(|it| *it != self.accept) {
            return Err("its handshake is not a WebSocket's".into());
        }
        let stream = response.upgrade().await.map_err(|it| root_cause(&it))?;
        let limits = WebSocketConfig::default()
            .max_message_size(Some(MAX_BODY_BYTES))
            .max_frame_size(Some(MAX_BODY_BYTES));
        let socket = WebSocketStream::from_raw_socket(stream, Role::Client, Some(limits));
        Ok(WebSocket(Box::new(socket.await)))
    }
}

pub struct WebSocket(Box<WebSocketStream<Upgraded>>);

impl WebSocket {
    pub async fn send(&mut self, text: String) -> Result<(), String> {
        trace!("WebSocket > {text}");
        let sent = self.0.send(Message::text(text)).await;
        sent.map_err(|it| root_cause(&it))
    }

    /// The next message, or `None` if the server closes normally. Cancelling it loses nothing.
    pub async fn receive(&mut self) -> Result<Option<Vec<u8>>, String> {
        loop {
            let message = self.0.next().await.ok_or("it is closed")?;
            match message.map_err(|it| root_cause(&it))? {
                Message::Close(frame) => {
                    // This sends our half of the closing handshake.
                    let _ = self.0.flush().await;
                    return match frame.map(|it| it.code) {
                        None | Some(CloseCode::Normal) => Ok(None),
                        Some(code) => Err(format!("it was closed with the code {code}")),
                    };
                }
                message @ (Message::Text(_) | Message::Binary(_)) => {
                    let bytes = message.into_data().to_vec();
                    trace!("WebSocket < {}", String::from_utf8_lossy(&bytes));
                    return Ok(Some(bytes));
                }
                _ => {}
            }
        }
    }

    pub async fn close(mut self) {
        let _ = self.0.send(Message::Close(None)).await;
    }
}
