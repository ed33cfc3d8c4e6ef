//! A mail server that delivers nothing, read as the table `mail`.

mod connector;
mod inbox;
mod message;
mod progress;
mod smtp;
mod tls;

use std::io::ErrorKind;
use std::net::{Ipv4Addr, Ipv6Addr};
use std::sync::Arc;
use std::time::Duration;

use async_trait::async_trait;
pub use connector::Config;
use rigorrun_io::listen::Listener;
use rigorrun_judge::catalog::{Catalog, Column, ColumnKind, TableInfo};
use rigorrun_judge::value::Row;
use tokio::task::JoinSet;

use crate::source::{Changes, Filter, RowChange, Source};
use crate::{SystemError, held};
use inbox::Inbox;
use tls::Policy;
pub use tls::{Certificate, Tls};

pub const TABLE: &str = "mail";

const MAX_CONNECTIONS: usize = 64;

pub struct Mail {
    port: u16,
    catalog: Catalog,
    rows: Vec<Row>,
    inbox: Inbox,
    /// Dropping these closes the port and every connection.
    _listeners: JoinSet<()>,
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
                "cannot listen for mail on port {port}: {error}; stop what is using it (for an open \
                 demonstration, `rigorrun teach abandon`), or set another `smtp.port` and send your \
                 system's mail there"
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
        let (mut rows, gap) = self.inbox.take();
        let created = |row: &Row| RowChange {
            table: TABLE.into(),
            old: None,
            new: Some(row.clone()),
        };
        let changes = Changes {
            rows: rows.iter().map(created).collect(),
            gaps: gap.into_iter().map(|why| (TABLE.into(), why)).collect(),
            ..Changes::default()
        };
        self.rows.append(&mut rows);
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
            other => Err(SystemError::Refused(format!(
                "the mail sink has no table `{other}`, only `{TABLE}`"
            ))),
        }
    }
}
