//! Opening ports, and deciding whom they answer. Unless the user says otherwise, that is this
//! machine alone.

use std::io::{self, ErrorKind};
use std::net::{IpAddr, Ipv4Addr, Ipv6Addr, SocketAddr};
use std::sync::Arc;
use std::sync::atomic::{AtomicU64, Ordering::Relaxed};
use std::task::{Context, Poll};

use axum::Router;
use axum::extract::{Request, State};
use axum::http::{HeaderMap, StatusCode, header};
use axum::middleware::{self, Next};
use axum::response::{IntoResponse, Response};
use axum::serve::ListenerExt;
use tokio::net::{TcpListener, TcpStream};
use tokio::task::JoinSet;
use tracing::debug;
use url::{Host, Url};

use crate::address::is_local;

const LOOPBACK: IpAddr = IpAddr::V4(Ipv4Addr::LOCALHOST);

/// Docker Desktop and Podman forward these to loopback. No web site can own a name in `.internal`.
const CONTAINER_HOSTS: [&str; 2] = ["host.docker.internal", "host.containers.internal"];

/// A port that is free on one address may be in use on another.
const FREE_PORT_TRIES: usize = 8;

/// Why a request is refused. It quotes nothing of the request.
pub const OTHER_HOST: &str = "its `Host` is not a name that rigorrun was given, or its `Origin` is \
    another site; add the name with --listen-host, or to `listen.hosts` in project.yaml";

/// The header in which a server that has refused requests says how many, for another process to read.
pub const REFUSALS: &str = "rigorrun-refusals";

/// Where the ports that an agent or its system calls are opened, and the names that they answer to.
#[derive(Clone, Debug, PartialEq)]
pub struct Listen {
    address: IpAddr,
    hosts: Vec<Host>,
}

impl Default for Listen {
    fn default() -> Self {
        Self {
            address: LOOPBACK,
            hosts: Vec::new(),
        }
    }
}

impl Listen {
    /// Agents are given the first of `hosts`, or else the address.
    pub fn new(address: Option<&str>, hosts: &[String]) -> Result<Self, &'static str> {
        let address = address.map_or(Ok(LOOPBACK), str::parse).map_err(
            |_| "the address to listen on is an IP address without a port, such as 0.0.0.0",
        )?;
        let is_plain = |it: &String| !it.contains(['*', ',']);
        let parsed = (hosts.iter()).map(|it| Host::parse(it).ok().filter(|_| is_plain(it)));
        let hosts = parsed.collect::<Option<Vec<_>>>().ok_or(
            "a host to answer to is one name, without a scheme, a port or `*`, such as \
             host.docker.internal",
        )?;
        if address.is_unspecified() && hosts.is_empty() {
            return Err(
                "to listen on every address, also give the name by which the agent reaches this \
                 machine, with --listen-host or in `listen.hosts`",
            );
        }
        Ok(Self { address, hosts })
    }

    /// Whether other machines may be able to connect.
    pub fn is_exposed(&self) -> bool {
        !self.address.is_loopback()
    }

    /// `HOST:PORT`, as an agent reaches it.
    pub fn authority(&self, port: u16) -> String {
        match self.hosts.first() {
            Some(host) => format!("{host}:{port}"),
            None => SocketAddr::new(self.address, port).to_string(),
        }
    }

    pub fn origin(&self, port: u16) -> String {
        format!("http://{}", self.authority(port))
    }

    /// The options that ask for this.
    pub fn options(&self) -> Vec<String> {
        let address = (self.address != LOOPBACK).then(|| ("--listen", self.address.to_string()));
        let hosts = (self.hosts.iter()).map(|it| ("--listen-host", it.to_string()));
        let all = address.into_iter().chain(hosts);
        all.flat_map(|(name, value)| [name.into(), value]).collect()
    }

    /// Keeps web pages out, also those that point their own name at our address (DNS rebinding).
    pub fn accepts(&self, headers: &HeaderMap) -> bool {
        let text = |name| Some(headers.get(name)?.to_str().unwrap_or_default());
        let called = text(header::HOST).and_then(|it| Url::parse(&format!("http://{it}")).ok());
        called.is_some_and(|url| self.answers_to(&url))
            && text(header::ORIGIN).is_none_or(|it| Url::parse(it).is_ok_and(|url| is_local(&url)))
    }

    fn answers_to(&self, url: &Url) -> bool {
        let is_known = |host: Host<&str>| match host {
            _ if self.hosts.contains(&host.to_owned()) => true,
            Host::Domain(name) => CONTAINER_HOSTS.contains(&name),
            Host::Ipv4(_) | Host::Ipv6(_) => self.is_exposed(),
        };
        is_local(url) || url.host().is_some_and(is_known)
    }

    /// Port 0 takes any free one. The port is always open on 127.0.0.1 too, for our own clients.
    /// Needs a running tokio runtime.
    pub fn bind(&self, port: u16) -> Result<Listener, ListenError> {
        let mut tries = if port == 0 { FREE_PORT_TRIES } else { 1 };
        loop {
            tries -= 1;
            match self.bind_once(port) {
                Err(ListenError::Taken(_)) if tries > 0 => {}
                bound => return bound,
            }
        }
    }

    fn bind_once(&self, port: u16) -> Result<Listener, ListenError> {
        let (own, port) = open(LOOPBACK, port)?;
        let mut sockets = vec![own];
        if self.address != LOOPBACK {
            let (other, _) = match open(self.address, port) {
                // On Linux it includes 127.0.0.1. Elsewhere both are held, so that no second
                // server can take one of them.
                Err(ListenError::Taken(_)) if self.address.is_unspecified() => {
                    sockets.clear();
                    open(self.address, port)?
                }
                opened => opened?,
            };
            sockets.push(other);
        }
        Ok(Listener {
            sockets,
            port,
            listen: self.clone(),
        })
    }

    pub fn serve(&self, router: Router, port: u16) -> Result<Server, ListenError> {
        Ok(self.bind(port)?.serve(router))
    }
}

fn open(ip: IpAddr, port: u16) -> Result<(TcpListener, u16), ListenError> {
    let wanted = SocketAddr::new(ip, port);
    let opened = std::net::TcpListener::bind(wanted).and_then(|socket| {
        socket.set_nonblocking(true)?;
        let address = socket.local_addr()?;
        debug!("listening on {address}");
        Ok((TcpListener::from_std(socket)?, address.port()))
    });
    opened.map_err(|error| match error.kind() {
        ErrorKind::AddrInUse => ListenError::Taken(port),
        ErrorKind::AddrNotAvailable => ListenError::NotOurs(ip),
        _ => ListenError::Other(wanted, error),
    })
}

#[derive(Debug, thiserror::Error)]
pub enum ListenError {
    #[error("port {0} is taken: stop the program that listens there, or pick another with --port")]
    Taken(u16),
    #[error(
        "cannot listen on {0}, which is not an address of this machine; change --listen, or \
         `listen.address` in project.yaml"
    )]
    NotOurs(IpAddr),
    #[error("cannot listen on {0}: {1}; pick another port with --port")]
    Other(SocketAddr, io::Error),
}

/// An open port.
pub struct Listener {
    sockets: Vec<TcpListener>,
    port: u16,
    listen: Listen,
}

impl Listener {
    /// On 127.0.0.1 alone.
    pub fn bind(port: u16) -> Result<Self, ListenError> {
        Listen::default().bind(port)
    }

    /// Also takes the port on `::1`, which `localhost` may mean, if this machine has that address.
    pub fn add_ipv6_loopback(&mut self) -> Result<(), ListenError> {
        let (ip, own) = (Ipv6Addr::LOCALHOST.into(), self.listen.address);
        if own == ip || own == Ipv6Addr::UNSPECIFIED {
            return Ok(());
        }
        match open(ip, self.port) {
            Ok((socket, _)) => self.sockets.push(socket),
            Err(taken @ ListenError::Taken(_)) => return Err(taken),
            Err(_) => {}
        }
        Ok(())
    }

    pub fn port(&self) -> u16 {
        self.port
    }

    /// For a protocol other than HTTP.
    pub async fn accept(&self) -> io::Result<(TcpStream, SocketAddr)> {
        std::future::poll_fn(|context| self.poll_accept(context)).await
    }

    pub fn poll_accept(&self, context: &mut Context) -> Poll<io::Result<(TcpStream, SocketAddr)>> {
        let mut polled = self.sockets.iter().map(|it| it.poll_accept(context));
        polled.find(Poll::is_ready).unwrap_or(Poll::Pending)
    }

    pub fn serve(self, router: Router) -> Server {
        let guard = Arc::new(Guard {
            listen: self.listen,
            refusals: AtomicU64::new(0),
        });
        let router = router.layer(middleware::from_fn_with_state(guard.clone(), check_host));
        let serve = |socket: TcpListener| {
            let socket = socket.tap_io(|stream| {
                // Only latency depends on it.
                let _ = stream.set_nodelay(true);
            });
            let router = router.clone();
            async move {
                // axum retries failed accepts itself, so this never returns.
                let _ = axum::serve(socket, router).await;
            }
        };
        Server {
            port: self.port,
            guard,
            _tasks: self.sockets.into_iter().map(serve).collect(),
        }
    }
}

/// An HTTP server. Dropping it closes the port.
pub struct Server {
    pub port: u16,
    guard: Arc<Guard>,
    _tasks: JoinSet<()>,
}

impl Server {
    /// As an agent reaches it.
    pub fn origin(&self) -> String {
        self.guard.listen.origin(self.port)
    }

    /// Whether it has refused a request, for the reason in [`OTHER_HOST`].
    pub fn has_refused(&self) -> bool {
        self.guard.refusals.load(Relaxed) > 0
    }
}

/// Serves `router` on 127.0.0.1 alone.
pub fn serve(router: Router, port: u16) -> Result<Server, ListenError> {
    Listen::default().serve(router, port)
}

struct Guard {
    listen: Listen,
    refusals: AtomicU64,
}

async fn check_host(State(guard): State<Arc<Guard>>, request: Request, next: Next) -> Response {
    if guard.listen.accepts(request.headers()) {
        let mut response = next.run(request).await;
        if let count @ 1.. = guard.refusals.load(Relaxed) {
            response.headers_mut().insert(REFUSALS, count.into());
        }
        return response;
    }
    guard.refusals.fetch_add(1, Relaxed);
    let why = format!("rigorrun refused a request: {OTHER_HOST}");
    debug!("{why}");
    (StatusCode::FORBIDDEN, why).into_response()
}

#[cfg(test)]
mod tests {
    use super::*;

    fn listen(address: &str, hosts: &[&str]) -> Result<Listen, &'static str> {
        let hosts = Vec::from_iter(hosts.iter().map(|it| it.to_string()));
        Listen::new(Some(address), &hosts)
    }

    #[test]
    fn only_known_names_are_answered_and_no_other_site_is() {
        let exposed = listen("0.0.0.0", &["Rigorrun", "ci_1"]).unwrap();
        for (host, origin, by_default, when_exposed) in [
            ("localhost:1", None, true, true),
            ("[::1]:1", Some("http://localhost:3000"), true, true),
            ("host.docker.internal:1", None, true, true),
            ("rigorrun:1", None, false, true),
            ("CI_1", None, false, true),
            ("172.17.0.1:1", None, false, true),
            ("rigorrun.example:1", None, false, false),
            ("host.docker.internal.example", None, false, false),
            ("rigorrun:1", Some("http://site.example"), false, false),
            ("127.0.0.1:1", Some("null"), false, false),
            ("", None, false, false),
        ] {
            let mut headers = HeaderMap::from_iter([(header::HOST, host.parse().unwrap())]);
            headers.extend(origin.map(|it| (header::ORIGIN, it.parse().unwrap())));
            let accepted = [&Listen::default(), &exposed].map(|it| it.accepts(&headers));
            assert_eq!(accepted, [by_default, when_exposed], "{host} {origin:?}");
        }
    }

    #[test]
    fn an_agent_is_given_the_first_name_or_else_the_address() {
        let origin = |address, hosts| listen(address, hosts).map(|it| it.origin(80));
        assert_eq!(origin("::", &["a", "b"]).unwrap(), "http://a:80");
        assert_eq!(origin("172.17.0.1", &[]).unwrap(), "http://172.17.0.1:80");
        assert_eq!(origin("fd00::1", &[]).unwrap(), "http://[fd00::1]:80");
        for (address, hosts, advice) in [
            ("0.0.0.0", &[][..], "--listen-host"),
            ("0.0.0.0:80", &["a"], "without a port"),
            ("0.0.0.0", &["http://a"], "without a scheme"),
            ("0.0.0.0", &["a:80"], "without a scheme"),
            ("0.0.0.0", &["*"], "without a scheme"),
            ("0.0.0.0", &[""], "without a scheme"),
        ] {
            assert!(origin(address, hosts).unwrap_err().contains(advice));
        }
    }
}
