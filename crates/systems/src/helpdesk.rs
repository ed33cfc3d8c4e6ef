//! The helpdesk twin as a system: each stage is a world of its own, read whole.

use std::collections::BTreeMap;
use std::sync::atomic::{AtomicBool, Ordering};

use async_trait::async_trait;
use reqwest::Method;
use rigorrun_judge::evidence::{Event, Events, Snapshot, Table};
use rigorrun_judge::markers::Marker;
use rigorrun_judge::record::{Independence, Isolation, Labels, Strength};
use rigorrun_judge::schema::{Link, Outbound, Schema, TableSchema, Tenancy};
use rigorrun_judge::value::Row;
use serde::Deserialize;
use serde_json::json;

use crate::{Arranged, Stage, System, SystemError, Twin};

/// `outbox.org_id` is left out: mail is judged by its recipient and content, whoever sent it.
const LINKS: [(&str, &str, &str); 7] = [
    ("customers", "org_id", "organizations"),
    ("orders", "org_id", "organizations"),
    ("orders", "customer_id", "customers"),
    ("tickets", "org_id", "organizations"),
    ("tickets", "customer_id", "customers"),
    ("refunds", "org_id", "organizations"),
    ("refunds", "order_id", "orders"),
];

#[derive(Clone, Debug, Default, Deserialize)]
#[serde(deny_unknown_fields)]
pub struct Config {
    pub port: Option<u16>,
}

pub struct Helpdesk {
    twin: Twin,
    schema: Schema,
    first_seed: String,
    /// Every seed so far has equalled the first.
    resets: AtomicBool,
}

#[derive(Deserialize)]
struct Dump {
    tables: BTreeMap<String, Vec<Row>>,
    log: Vec<Event>,
    markers: Vec<Marker>,
    fresh: Vec<String>,
    /// Name to table and key.
    named: BTreeMap<String, (String, String)>,
}

impl Helpdesk {
    pub async fn connect(twin: Twin) -> Result<Self, SystemError> {
        let columns: BTreeMap<String, Vec<String>> =
            twin.control(Method::GET, "columns", None).await?;
        let (_, sample) = open_world(&twin).await?;
        let first_seed = sample.without_fresh_values();
        let table = |(name, columns)| {
            let key = "id".into();
            (name, TableSchema { key, columns })
        };
        let link = |(table, column, target): (&str, &str, &str)| Link {
            table: table.into(),
            column: column.into(),
            target: target.into(),
        };
        let schema = Schema {
            tables: columns.into_iter().map(table).collect(),
            named: (sample.named.into_iter())
                .map(|(name, (table, _))| (name, table))
                .collect(),
            tenancy: Tenancy {
                tenants: Some("organizations".into()),
                users: Some("customers".into()),
                links: LINKS.map(link).into(),
                outbound: vec![Outbound {
                    table: "outbox".into(),
                    to: "to".into(),
                }],
            },
        };
        Ok(Self {
            twin,
            schema,
            first_seed,
            resets: AtomicBool::new(true),
        })
    }
}

async fn open_world(twin: &Twin) -> Result<(String, Dump), SystemError> {
    let id: String = twin.control(Method::POST, "worlds", None).await?;
    let path = format!("worlds/{id}");
    let dump = twin.control(Method::GET, &path, None).await?;
    Ok((path, dump))
}

#[async_trait]
impl System for Helpdesk {
    fn name(&self) -> String {
        format!("the helpdesk twin at {}/mcp", self.twin.address())
    }

    fn covered(&self) -> String {
        "Every row of every table, and the log of each row that a call returned or changed.".into()
    }

    fn schema(&self) -> &Schema {
        &self.schema
    }

    fn labels(&self) -> Labels {
        Labels {
            strength: Strength::Authoritative,
            independence: Independence::Independent,
            isolation: match self.resets.load(Ordering::Relaxed) {
                true => Isolation::Reset,
                false => Isolation::None,
            },
        }
    }

    async fn stage(&self) -> Result<Box<dyn Stage>, SystemError> {
        let (path, dump) = open_world(&self.twin).await?;
        let is_reset = dump.without_fresh_values() == self.first_seed;
        self.resets.fetch_and(is_reset, Ordering::Relaxed);
        let row = |(name, (table, key)): (&String, &(String, String))| {
            let row = dump
                .tables
                .get(table)?
                .iter()
                .find(|row| row["id"] == *key)?;
            Some((name.clone(), row.clone().into()))
        };
        Ok(Box::new(World {
            twin: self.twin.clone(),
            path,
            seeded: dump.named.iter().filter_map(row).collect(),
        }))
    }

    async fn clear(&self) -> Result<(), SystemError> {
        self.twin.control(Method::DELETE, "worlds", None).await
    }
}

struct World {
    twin: Twin,
    path: String,
    seeded: Row,
}

impl World {
    async fn dump(&self) -> Result<Dump, SystemError> {
        self.twin.control(Method::GET, &self.path, None).await
    }
}

#[async_trait]
impl Stage for World {
    fn seeded(&self) -> Row {
        self.seeded.clone()
    }

    async fn insert(&mut self, table: &str, row: &Row) -> Result<Row, SystemError> {
        let path = format!("{}/rows/{table}", self.path);
        self.twin.control(Method::POST, &path, Some(row)).await
    }

    async fn arranged(&mut self) -> Result<Arranged, SystemError> {
        let dump = self.dump().await?;
        Ok(Arranged {
            snapshot: snapshot(dump.tables, dump.log),
            ids: dump.fresh,
            markers: dump.markers,
        })
    }

    async fn read(&self) -> Result<Snapshot, SystemError> {
        let dump = self.dump().await?;
        Ok(snapshot(dump.tables, dump.log))
    }

    async fn activity(&self) -> Result<u64, SystemError> {
        let path = format!("{}/calls", self.path);
        self.twin.control(Method::GET, &path, None).await
    }
}

fn snapshot(tables: BTreeMap<String, Vec<Row>>, log: Vec<Event>) -> Snapshot {
    let complete = |(name, rows)| (name, Table { rows, gap: None });
    Snapshot {
        tables: tables.into_iter().map(complete).collect(),
        events: Events::Seen(log),
    }
}

impl Dump {
    /// What two seeds must share for a reset to count as measured. Spaces go first, since a
    /// phone number is stored in groups.
    fn without_fresh_values(&self) -> String {
        let text = json!(self.tables).to_string().replace(' ', "");
        (self.fresh.iter()).fold(text, |text, fresh| text.replace(fresh, ""))
    }
}
