//! Follows the binary log as a replica does, to learn which rows may have changed.
//!
//! It only says where to look. Every value that is reported comes from a snapshot.

mod rows;
mod suspects;

use std::sync::LazyLock;
use std::time::Duration;

use futures_util::StreamExt;
use mysql_async::binlog::events::{Event, EventData, QueryEvent};
use mysql_async::prelude::Queryable;
use mysql_async::{BinlogStream, BinlogStreamRequest};
use regex::Regex;
pub use suspects::{Suspects, Trail, key_text};

use super::address::Address;
use super::column::pattern;
use super::connection::{Cells, MyConnection, QueryError, code};
use super::schema::Schema;

/// How long the server may take to send the events that it has already logged.
const EVENT_WAIT: Duration = Duration::from_secs(10);

/// Heartbeats let the server notice that we have gone. The capability makes MariaDB send its own
/// events as they are. Events are read only when they are needed, so the server may have to wait.
const SETTINGS: &str = "SET @master_heartbeat_period = 1000000000,
    @source_heartbeat_period = 1000000000, @source_binlog_checksum = 'ALL',
    @mariadb_slave_capability = 4, SESSION net_write_timeout = 31536000";

/// Events that the driver does not know, and that change no row: MySQL's second heartbeat and tagged
/// GTID, and MariaDB's annotation, checkpoint, GTID, GTID list and start of encryption.
const HARMLESS_EVENTS: [u8; 7] = [41, 42, 160, 161, 162, 163, 164];
/// MariaDB's compressed row events.
const COMPRESSED_ROWS: std::ops::RangeInclusive<u8> = 166..=171;

#[derive(Clone, PartialEq)]
pub struct Position {
    file: String,
    offset: u64,
}

impl Position {
    /// Files are numbered, with at least six digits.
    fn order(&self) -> (usize, &str, u64) {
        (self.file.len(), &self.file, self.offset)
    }
}

pub struct BinaryLog {
    stream: BinlogStream,
    /// The end of the last event that was read.
    position: Position,
    /// The end of a compressed transaction whose events are being read.
    end_of_payload: Option<u64>,
    /// What the events that were read call for.
    pub suspects: Suspects,
}

impl BinaryLog {
    /// Follows the log from its present end. The error says why it cannot be used, and what to do.
    pub async fn follow(
        address: &Address,
        connection: &MyConnection,
        databases: &[String],
    ) -> Result<Self, String> {
        let failed = |error: QueryError| match error.is_any(&code::DENIED)
            || error.is_any(&code::LOGIN)
        {
            true => {
                "our user may not read it; grant it REPLICATION SLAVE and REPLICATION CLIENT".into()
            }
            false => error.to_string(),
        };
        let settings = connection
            .query("SELECT @@log_bin, @@global.binlog_format")
            .await;
        match settings
            .map_err(failed)?
            .first()
            .map(|it| (it.text(0), it.text(1)))
        {
            Some((is_on, _)) if is_on == "0" => {
                return Err(
                    "it is off; start the server with --log-bin --binlog-format=ROW".into(),
                );
            }
            Some((_, format)) if format != "ROW" => {
                return Err(format!("its format is {format}; set binlog_format to ROW"));
            }
            _ => {}
        }
        let status = status(connection).await.map_err(failed)?;
        let (only, ignored) = (status.text(2), status.text(3));
        let lists = |list: &str, name: &str| list.split(',').any(|it| it == name);
        let is_filtered =
            |it: &&String| lists(&ignored, it) || !(only.is_empty() || lists(&only, it));
        if let Some(name) = databases.iter().find(is_filtered) {
            return Err(format!(
                "binlog-do-db or binlog-ignore-db keeps `{name}` out of it"
            ));
        }
        let position = position(&status);
        let mut driver = address
            .connect_driver()
            .await
            .map_err(|it| it.to_string())?;
        let stream = async {
            driver.query_drop(SETTINGS).await?;
            // The server disconnects a replica that has the same id.
            let request = BinlogStreamRequest::new(rand::random_range(1 << 31..u32::MAX))
                .with_filename(position.file.as_bytes())
                .with_pos(position.offset);
            let mut stream = driver.get_binlog_stream(request).await?;
            // A refusal comes in place of the first event, which only names the file.
            stream.next().await.transpose()?;
            Ok::<_, mysql_async::Error>(stream)
        };
        let stream = tokio::time::timeout(EVENT_WAIT, stream).await;
        let stream = stream.map_err(|_| "the server does not send it")?;
        Ok(Self {
            stream: stream.map_err(|error| failed(error.into()))?,
            position,
            end_of_payload: None,
            suspects: Suspects::default(),
        })
    }

    /// Whether nothing is logged that has not been compared.
    pub async fn is_quiet(&self, connection: &MyConnection) -> bool {
        let is_at_end = |status: Cells| position(&status) == self.position;
        self.suspects.is_empty() && status(connection).await.is_ok_and(is_at_end)
    }

    /// Reads up to the present end, which is past all that an earlier snapshot shows. After an error
    /// the log must be followed anew.
    pub async fn catch_up(
        &mut self,
        connection: &MyConnection,
        schema: &Schema,
    ) -> Result<(), String> {
        let end = position(&status(connection).await.map_err(|it| it.to_string())?);
        if end.order() < self.position.order() {
            return Err("it was purged or reset".into());
        }
        let mut deadline = tokio::time::Instant::now() + EVENT_WAIT;
        while self.position.order() < end.order() {
            let event = match tokio::time::timeout_at(deadline, self.stream.next()).await {
                Ok(Some(event)) => event.map_err(|it| QueryError::from(it).to_string())?,
                Ok(None) => return Err("the server stopped sending it".into()),
                Err(_) => {
                    return Err("it was purged or reset, or the server does not send it".into());
                }
            };
            if self.take(&event, schema) {
                deadline = tokio::time::Instant::now() + EVENT_WAIT;
            }
        }
        Ok(())
    }

    /// Returns whether it is an event of the log, rather than a heartbeat.
    fn take(&mut self, event: &Event, schema: &Schema) -> bool {
        let (kind, mut end) = (
            event.header().event_type_raw(),
            u64::from(event.header().log_pos()),
        );
        match event.read_data() {
            Ok(Some(EventData::HeartbeatEvent)) => return false,
            // One without a position only repeats the name.
            Ok(Some(EventData::RotateEvent(next))) if end != 0 => {
                (self.position.file, self.position.offset) = (next.name().into(), next.position());
                return true;
            }
            Ok(Some(EventData::TransactionPayloadEvent(_))) => self.end_of_payload = Some(end),
            Ok(Some(EventData::XidEvent(_) | EventData::XaPrepareLogEvent(_))) => {
                end = self.end_of_payload.take().unwrap_or(end);
            }
            Ok(Some(EventData::QueryEvent(query))) => {
                if query.query_raw() == b"COMMIT" {
                    end = self.end_of_payload.take().unwrap_or(end);
                }
                self.take_statement(&query, schema);
            }
            Ok(Some(EventData::RowsEvent(rows))) => match self.stream.get_tme(rows.table_id()) {
                Some(map) => rows::take(&mut self.suspects, schema, map, Some(&rows)),
                None => self.suspects.add_everything(),
            },
            Ok(Some(EventData::ExecuteLoadQueryEvent(_) | EventData::IncidentEvent(_))) => {
                self.suspects.add_everything();
            }
            Ok(Some(_)) => {}
            _ if HARMLESS_EVENTS.contains(&kind) => {}
            _ => {
                // A row event starts with its table's id, in six bytes.
                let id = event
                    .data()
                    .iter()
                    .take(6)
                    .rev()
                    .fold(0, |id, it| id << 8 | u64::from(*it));
                match self
                    .stream
                    .get_tme(id)
                    .filter(|_| COMPRESSED_ROWS.contains(&kind))
                {
                    Some(map) => rows::take(&mut self.suspects, schema, map, None),
                    None => self.suspects.add_everything(),
                }
            }
        }
        if self.end_of_payload.is_none() {
            self.position.offset = self.position.offset.max(end);
        }
        true
    }

    /// DDL, or a write by a session that logs statements rather than rows.
    fn take_statement(&mut self, query: &QueryEvent<'_>, schema: &Schema) {
        static CONTROL: LazyLock<Regex> =
            LazyLock::new(|| pattern(r"^(begin|commit|rollback|savepoint|xa start|xa end)\b"));
        let (text, database) = (query.query().to_lowercase(), query.schema().to_lowercase());
        if CONTROL.is_match(&text) {
            return;
        }
        self.suspects.has_statements = true;
        let is_named = |name: String| name == database || text.contains(&name);
        // An XA transaction's rows were logged when it was prepared, which may be long ago.
        if text.starts_with("xa ")
            || schema
                .databases
                .iter()
                .map(|it| it.to_lowercase())
                .any(is_named)
        {
            self.suspects.add_everything();
        }
    }
}

/// The file, the offset, and the databases that are logged and that are not.
async fn status(connection: &MyConnection) -> Result<Cells, QueryError> {
    let sql = match !connection.is_mariadb && connection.version >= (8, 2, 0) {
        true => "SHOW BINARY LOG STATUS",
        false => "SHOW MASTER STATUS",
    };
    let status = connection.query(sql).await?.pop();
    status.ok_or_else(|| QueryError::Lost("it is off".into()))
}

fn position(status: &Cells) -> Position {
    Position {
        file: status.text(0),
        offset: status.number(1).unwrap_or_default(),
    }
}
