//! What the mail sink and the HTTP sink share: a port, read as one table of messages.

mod inbox;

use std::future::poll_fn;
use std::sync::{Arc, Weak};
use std::task::Poll;
use std::time::Duration;

use async_trait::async_trait;
pub(crate) use inbox::Inbox;
use rigorrun_io::listen::{Listen, ListenError, Listener};
use rigorrun_judge::catalog::{Catalog, Column, ColumnKind, TableInfo};
use rigorrun_judge::value::Row;
use tokio::net::TcpStream;
use tokio::task::JoinSet;

use crate::source::{Changes, Filter, RowChange, Source};
use crate::{SystemError, held};

/// The column of every sink's table that says who gets the message.
pub const RECIPIENT: &str = "recipient";

const MAX_CONNECTIONS: usize = 64;

/// What tells one kind of sink from the other.
pub(crate) struct Protocol {
    /// As in "the mail sink".
    pub name: &'static str,
    /// Its key in `project.yaml`.
    pub key: &'static str,
    pub table: &'static str,
    /// Besides `id`.
    pub columns: &'static [(&'static str, ColumnKind)],
    /// What it cannot see.
    pub limit: &'static str,
}

pub struct Sink {
    protocol: &'static Protocol,
    port: u16,
    /// As the system reaches it.
    authority: String,
    table: String,
    catalog: Catalog,
    rows: Vec<Row>,
    inbox: Inbox,
    /// The task only borrows it, so the port is free as soon as the sink is dropped.
    _listener: Arc<Listener>,
    /// Dropping it closes every connection.
    _task: JoinSet<()>,
}

impl Sink {
    /// Listens on any free port for 0. Needs a running tokio runtime.
    pub(crate) fn listen<F: Future<Output = ()> + Send + 'static>(
        protocol: &'static Protocol,
        (listen, port): (&Listen, u16),
        serve: impl Fn(TcpStream, Inbox) -> F + Send + 'static,
    ) -> Result<Self, SystemError> {
        let failed = |error: ListenError| {
            let cause = match error {
                ListenError::NotOurs(_) => return SystemError::Refused(error.to_string()),
                ListenError::Taken(_) => "it is taken".into(),
                ListenError::Other(_, cause) => cause.to_string(),
            };
            SystemError::Unreachable(format!(
                "cannot listen for mail on port {port}: {cause}; stop what is using it (for an open \
                 demonstration, `rigorrun teach abandon`), or set another `{}.port` and send your \
                 system's mail there",
                protocol.key
            ))
        };
        let mut listener = listen.bind(port).map_err(failed)?;
        // Mail that another server took there would go unseen.
        if let Err(error) = listener.add_ipv6_loopback()
            && port != 0
        {
            return Err(failed(error));
        }
        let (inbox, listener) = (Inbox::default(), Arc::new(listener));
        let accepting = accept(Arc::downgrade(&listener), inbox.clone(), serve);
        Ok(Self {
            protocol,
            port: listener.port(),
            authority: listen.authority(listener.port()),
            table: protocol.table.into(),
            catalog: Catalog::from([(protocol.table.into(), table_info(protocol))]),
            rows: Vec::new(),
            _task: JoinSet::from_iter([accepting]),
            _listener: listener,
            inbox,
        })
    }

    /// Gives its table another name, if there is one.
    pub(crate) fn with_table(mut self, name: Option<&str>) -> Self {
        if let Some(name) = name {
            self.table = name.into();
            self.catalog = Catalog::from([(name.into(), table_info(self.protocol))]);
        }
        self
    }

    pub fn port(&self) -> u16 {
        self.port
    }
}

async fn accept<F: Future<Output = ()> + Send + 'static>(
    listener: Weak<Listener>,
    inbox: Inbox,
    serve: impl Fn(TcpStream, Inbox) -> F,
) {
    let mut sessions = JoinSet::new();
    loop {
        while sessions.try_join_next().is_some() {}
        if sessions.len() >= MAX_CONNECTIONS {
            sessions.join_next().await;
        }
        let accepted = poll_fn(|it| {
            listener
                .upgrade()
                .map_or(Poll::Pending, |open| open.poll_accept(it))
        });
        match accepted.await {
            Ok((stream, _)) => drop(sessions.spawn(serve(stream, inbox.clone()))),
            Err(_) => tokio::time::sleep(Duration::from_millis(50)).await,
        }
    }
}

fn table_info(protocol: &Protocol) -> TableInfo {
    let id = [("id", ColumnKind::Integer(i64::MAX))];
    let columns = id.iter().chain(protocol.columns);
    let columns = columns.map(|(name, kind)| Column {
        name: (*name).into(),
        kind: kind.clone(),
        ..Column::default()
    });
    TableInfo {
        columns: columns.collect(),
        key: vec!["id".into()],
        ..TableInfo::default()
    }
}

#[async_trait]
impl Source for Sink {
    fn name(&self) -> String {
        format!("the {} sink on {}", self.protocol.name, self.authority)
    }

    fn catalog(&self) -> &Catalog {
        &self.catalog
    }

    fn limits(&self) -> Vec<String> {
        vec![self.protocol.limit.into()]
    }

    async fn advance(&mut self) -> Result<Changes, SystemError> {
        self.inbox.wait_for_mailers().await;
        let (mut rows, gap) = self.inbox.take();
        let created = |row: &Row| RowChange {
            table: self.table.clone(),
            old: None,
            new: Some(row.clone()),
        };
        let changes = Changes {
            rows: rows.iter().map(created).collect(),
            gaps: (gap.into_iter().map(|why| (self.table.clone(), why))).collect(),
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
        match table == self.table {
            true => Ok(held::select(&self.rows, filter, limit)),
            false => Err(SystemError::Refused(format!(
                "the {} sink has no table `{table}`, only `{}`",
                self.protocol.name, self.table
            ))),
        }
    }
}
