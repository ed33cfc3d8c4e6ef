//! Listening on loopback, and serving HTTP to clients on this machine alone.

use std::io;
use std::net::{IpAddr, Ipv4Addr, SocketAddr};
use std::task::{Context, Poll};

use axum::Router;
use axum::extract::Request;
use axum::http::{HeaderMap, StatusCode, header};
use axum::middleware::{self, Next};
use axum::response::{IntoResponse, Response};
use axum::serve::ListenerExt;
use tokio::net::{TcpListener, TcpStream};
use tokio::task::JoinHandle;
use tracing::debug;
use url::Url;

use crate::address::is_local;

#[derive(Debug, thiserror::Error)]
pub enum ListenError {
    #[error("port {0} is taken: stop the program that listens there, or pick another with --port")]
    Taken(u16),
    #[error("cannot listen on 127.0.0.1:{0}: {1}; pick another port with --port")]
    Other(u16, io::Error),
}

/// An open port. Opening one needs a running tokio runtime; port 0 takes any free one.
pub struct Listener {
    socket: TcpListener,
    port: u16,
}

impl Listener {
    /// On 127.0.0.1.
    pub fn bind(port: u16) -> Result<Self, ListenError> {
        Self::bind_to(Ipv4Addr::LOCALHOST.into(), port).map_err(|error| match error.kind() {
            io::ErrorKind::AddrInUse => ListenError::Taken(port),
            _ => ListenError::Other(port, error),
        })
    }

    pub fn bind_to(ip: IpAddr, port: u16) -> io::Result<Self> {
        let socket = std::net::TcpListener::bind((ip, port))?;
        socket.set_nonblocking(true)?;
        let address = socket.local_addr()?;
        debug!("listening on {address}");
        Ok(Self {
            socket: TcpListener::from_std(socket)?,
            port: address.port(),
        })
    }

    pub fn port(&self) -> u16 {
        self.port
    }

    /// For a protocol other than HTTP.
    pub async fn accept(&self) -> io::Result<(TcpStream, SocketAddr)> {
        self.socket.accept().await
    }

    pub fn poll_accept(&self, context: &mut Context) -> Poll<io::Result<(TcpStream, SocketAddr)>> {
        self.socket.poll_accept(context)
    }

    pub fn serve(self, router: Router) -> Server {
        let socket = self.socket.tap_io(|stream| {
            // Only latency depends on it.
            let _ = stream.set_nodelay(true);
        });
        let router = router.layer(middleware::from_fn(refuse_other_sites));
        let task = tokio::spawn(async move {
            // axum retries failed accepts itself, so this never returns.
            let _ = axum::serve(socket, router).await;
        });
        Server {
            port: self.port,
            task,
        }
    }
}

/// An HTTP server. Dropping it closes the port.
pub struct Server {
    pub port: u16,
    task: JoinHandle<()>,
}

impl Drop for Server {
    fn drop(&mut self) {
        self.task.abort();
    }
}

/// Binds to a port of 127.0.0.1 and serves `router` there.
pub fn serve(router: Router, port: u16) -> Result<Server, ListenError> {
    Ok(Listener::bind(port)?.serve(router))
}

/// Keeps web pages out, also those that point their own name at 127.0.0.1 (DNS rebinding).
async fn refuse_other_sites(request: Request, next: Next) -> Response {
    if is_from_this_machine(request.headers()) {
        next.run(request).await
    } else {
        let why = "This server answers only to 127.0.0.1 and localhost.";
        (StatusCode::FORBIDDEN, why).into_response()
    }
}

/// Whether a request's `Host`, and its `Origin` if it has one, are on loopback.
pub fn is_from_this_machine(headers: &HeaderMap) -> bool {
    let text = |name| Some(headers.get(name)?.to_str().unwrap_or_default());
    let is_local = |address: &str| Url::parse(address).is_ok_and(|url| is_local(&url));
    text(header::HOST).is_some_and(|host| is_local(&format!("http://{host}")))
        && text(header::ORIGIN).is_none_or(is_local)
}
