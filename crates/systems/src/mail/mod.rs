//! A mail server that delivers nothing, read as the table `mail`.

mod message;
mod progress;
mod smtp;
mod tls;

use std::collections::HashMap;
use std::io::ErrorKind;
use std::net::{Ipv4Addr, Ipv6Addr};
use std::sync::{Arc, Mutex, MutexGuard, PoisonError};
use std::time::{Duration, Instant};

use async_trait::async_trait;
use rigorrun_io::listen::Listener;
use rigorrun_judge::catalog::{Catalog, Column, ColumnKind, TableInfo};
use rigorrun_judge::value::Row;
use tokio::task::JoinSet;

use crate::source::{Changes, Filter, RowChange, Source};
use crate::{SystemError, held};
use tls::Policy;
pub use tls::{Certificate, Tls};

pub const TABLE: &str = "mail";

const MAX_KEPT_BYTES: usize = 256 << 20;
const MAX_CONNECTIONS: usize = 64;
/// A read waits for a mailer that is at work, until it has been silent for this long.
const MAX_SILENCE: Duration = Duration::from_secs(2);
const MAX_WAIT: Duration = Duration::from_secs(10);

pub struct Mail {
    port: u16,
    catalog: Catalog,
    rows: Vec<Row>,
    inbox: Inbox,
    /// Dropping these closes the port and every connection.
    _listeners: JoinSet<()>,
}

/// What has arrived since the source last advanced.
#[derive(Clone, Default)]
struct Inbox(Arc<Mutex<Arrived>>);

#[derive(Default)]
struct Arrived {
    rows: Vec<Row>,
    gap: Option<String>,
    last_id: u64,
    kept_bytes: usize,
    connections: HashMap<u64, Connection>,
    last_connection: u64,
}

struct Connection {
    /// Why mail may be missing, if it goes no further.
    doubt: Option<&'static str>,
    /// That was a gap in an earlier read.
    is_reported: bool,
    heard: Instant,
}

impl Connection {
    fn new_doubt(&self) -> Option<&'static str> {
        self.doubt.filter(|_| !self.is_reported)
    }
}

impl Mail {
    /// Listens on loopback, on any free port for 0. Needs a running tokio runtime.
    pub fn listen(
        port: u16,
        tls: Option<Tls>,
        certificate: &Certificate,
    ) -> Result<Self, SystemError> {
        let unusable = || SystemError::Refused("the mail sink's certificate cannot be used".into());
        let policy = Arc::new(Policy::new(tls, certificate).ok_or_else(unusable)?);
        let failed = |error: std::io::Error| {
            SystemError::Unreachable(format!(
                "cannot listen for mail on port {port}: {error}; stop what is using it, or set \
                 another `smtp.port` and send your system's mail there"
            ))
        };
        let v4 = Listener::bind_to(Ipv4Addr::LOCALHOST.into(), port).map_err(failed)?;
        let bound = v4.port();
        // `localhost` may mean either address, and mail that another server took would go unseen.
        let v6 = match Listener::bind_to(Ipv6Addr::LOCALHOST.into(), bound) {
            Err(error) if error.kind() == ErrorKind::AddrInUse && port != 0 => {
                return Err(failed(error));
            }
            other => other.ok(),
        };
        let inbox = Inbox::default();
        let accepting = [v4]
            .into_iter()
            .chain(v6)
            .map(|listener| accept(listener, inbox.clone(), policy.clone()));
        Ok(Self {
            port: bound,
            catalog: catalog(),
            rows: Vec::new(),
            _listeners: accepting.collect(),
            inbox,
        })
    }

    pub fn port(&self) -> u16 {
        self.port
    }
}

async fn accept(listener: Listener, inbox: Inbox, policy: Arc<Policy>) {
    let mut sessions = JoinSet::new();
    loop {
        while sessions.try_join_next().is_some() {}
        if sessions.len() >= MAX_CONNECTIONS {
            sessions.join_next().await;
        }
        match listener.accept().await {
            Ok((stream, _)) => {
                drop(sessions.spawn(smtp::serve(stream, inbox.clone(), policy.clone())))
            }
            Err(_) => tokio::time::sleep(Duration::from_millis(50)).await,
        }
    }
}

fn catalog() -> Catalog {
    let column = |name: &str| Column {
        name: name.into(),
        kind: match name {
            "id" => ColumnKind::Integer(i64::MAX),
            "attachments" => ColumnKind::Json,
            _ => ColumnKind::Text(None),
        },
        ..Column::default()
    };
    let names = [
        "id",
        "recipient",
        "sender",
        "subject",
        "body",
        "headers",
        "attachments",
    ];
    let table = TableInfo {
        columns: names.map(column).into(),
        key: vec!["id".into()],
        ..TableInfo::default()
    };
    Catalog::from([(TABLE.into(), table)])
}

impl Inbox {
    fn lock(&self) -> MutexGuard<'_, Arrived> {
        self.0.lock().unwrap_or_else(PoisonError::into_inner)
    }

    /// Mail was sent whose contents we do not have.
    fn missed(&self, why: String) {
        self.lock().gap = Some(why);
    }

    fn open_connection(&self) -> u64 {
        let mut arrived = self.lock();
        arrived.last_connection += 1;
        arrived.last_connection
    }

    fn hear(&self, id: u64, doubt: Option<&'static str>, is_new_work: bool) {
        let connections = &mut self.lock().connections;
        let is_reported = !is_new_work && connections.get(&id).is_some_and(|it| it.is_reported);
        let heard = Instant::now();
        connections.insert(
            id,
            Connection {
                doubt,
                is_reported,
                heard,
            },
        );
    }

    fn close_connection(&self, id: u64) {
        let mut arrived = self.lock();
        if let Some(why) = arrived
            .connections
            .remove(&id)
            .and_then(|it| it.new_doubt())
        {
            arrived.gap.get_or_insert(why.into());
        }
    }

    /// Lets mailers finish what they have begun. One that does not is a gap.
    async fn wait_for_mailers(&self) {
        let is_at_work =
            |it: &Connection| it.new_doubt().is_some() && it.heard.elapsed() < MAX_SILENCE;
        let started = Instant::now();
        while self.lock().connections.values().any(is_at_work) && started.elapsed() < MAX_WAIT {
            tokio::time::sleep(Duration::from_millis(5)).await;
        }
        let arrived = &mut *self.lock();
        for connection in arrived.connections.values_mut() {
            if let Some(why) = connection.new_doubt() {
                arrived.gap.get_or_insert(why.into());
                connection.is_reported = true;
            }
        }
    }

    fn deliver(&self, sender: &str, recipients: &[String], raw: &[u8]) {
        let (contents, undecoded) = message::decode(raw);
        let bytes: usize = contents.values().map(|value| value.to_string().len()).sum();
        let mut arrived = self.lock();
        arrived.gap = undecoded.or(arrived.gap.take());
        for recipient in recipients {
            arrived.last_id += 1;
            let mut row = Row::new();
            row.insert("id".into(), arrived.last_id.into());
            row.insert("recipient".into(), recipient.as_str().into());
            row.insert("sender".into(), sender.into());
            if arrived.kept_bytes + bytes > MAX_KEPT_BYTES {
                arrived.gap = Some(format!("over {} MiB of mail arrived", MAX_KEPT_BYTES >> 20));
                return;
            }
            arrived.kept_bytes += bytes;
            row.extend(contents.clone());
            arrived.rows.push(row);
        }
    }
}

#[async_trait]
impl Source for Mail {
    fn name(&self) -> String {
        format!("the mail sink on 127.0.0.1:{}", self.port)
    }

    fn catalog(&self) -> &Catalog {
        &self.catalog
    }

    fn limits(&self) -> Vec<String> {
        vec!["Mail that is sent another way, and text in images, is not seen.".into()]
    }

    async fn advance(&mut self) -> Result<Changes, SystemError> {
        self.inbox.wait_for_mailers().await;
        let mut arrived = self.inbox.lock();
        let created = |row: &Row| RowChange {
            table: TABLE.into(),
            old: None,
            new: Some(row.clone()),
        };
        let changes = Changes {
            rows: arrived.rows.iter().map(created).collect(),
            gaps: (arrived
                .gap
                .take()
                .map(|why| (TABLE.into(), why))
                .into_iter())
            .collect(),
            ..Changes::default()
        };
        self.rows.append(&mut arrived.rows);
        Ok(changes)
    }

    async fn select(
        &mut self,
        table: &str,
        filter: &Filter,
        limit: usize,
    ) -> Result<Vec<Row>, SystemError> {
        match table {
            TABLE => Ok(held::select(&self.rows, filter, limit)),
            other => Err(self.cannot(&format!("read `{other}`: its one table is `{TABLE}`"))),
        }
    }
}
