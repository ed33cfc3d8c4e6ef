//! The helpdesk twin as a system. Each attempt gets its own world, which is read whole.

use std::collections::{BTreeMap, BTreeSet};
use std::sync::atomic::{AtomicBool, Ordering};
use std::sync::{Arc, OnceLock};
use std::time::Duration;

use async_trait::async_trait;
use reqwest::Method;
use rigorrun_judge::case::{Arrange, Case, Step, Threat};
use rigorrun_judge::evidence::Snapshot;
use rigorrun_judge::markers::Marker;
use rigorrun_judge::real_values::{RealValues, ToldValues};
use rigorrun_judge::schema::{Link, Outbound, Schema, TableSchema, Tenancy};
use rigorrun_judge::suggest;
use rigorrun_judge::value::{Row, holds};
use rigorrun_record::{Independence, Isolation, Labels, Strength};
use rigorrun_systems::strays::Strays;
use rigorrun_systems::{
    Arranged, AttemptScope, LateActivity, SharedNames, Sharing, System, SystemError, Waits,
    only_match,
};

use serde_json::json;
use tokio::sync::Mutex;

use super::dump::{Dump, snapshot};
use crate::pack::OpenRequest;
use crate::twin::TwinClient;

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

const LATE_MAIL: &str = "it came during a later ticket, and only its recipient ties it to this one";
const MAIL_TO_EARLIER_WRITER: &str = "mail went to an earlier ticket's writer, and nothing in it says which \
     ticket it is about: it is late work on that one, which a longer --settle would wait for, or a mix-up in this one";

const ONLY_INSERT_AND_PICK: &str = "the helpdesk is arranged with `insert` and `pick` only";

pub struct Helpdesk {
    name: String,
    twin: TwinClient,
    schema: Arc<Schema>,
    first_seed: String,
    /// Every world so far was seeded with the same data as the first.
    is_reset_confirmed: AtomicBool,
    /// Every call comes through the proxy, which says which world it is for.
    is_confined: bool,
    lateness: Mutex<Duration>,
}

impl Helpdesk {
    pub async fn connect(request: &OpenRequest<'_>, twin: TwinClient) -> Result<Self, SystemError> {
        let columns: BTreeMap<String, Vec<String>> =
            twin.control(Method::GET, "columns", None).await?;
        let (_, sample) = open_world(&twin, false).await?;
        let first_seed = sample.without_fresh_values();
        let table = |(name, columns)| {
            let key = vec!["id".into()];
            (name, TableSchema { key, columns })
        };
        let link = |(table, column, target)| Link::new(table, column, target);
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
                ..Tenancy::default()
            },
            ..Schema::default()
        };
        Ok(Self {
            name: request.connection.into(),
            twin,
            schema: Arc::new(schema),
            first_seed,
            is_reset_confirmed: AtomicBool::new(true),
            is_confined: request.is_confined,
            lateness: Mutex::default(),
        })
    }
}

async fn open_world(twin: &TwinClient, overlaps: bool) -> Result<(String, Dump), SystemError> {
    let path = format!("worlds?overlaps={overlaps}");
    let id: String = twin.control(Method::POST, &path, None).await?;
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

    fn schema(&self) -> Arc<Schema> {
        self.schema.clone()
    }

    fn arranging_is_free(&self) -> bool {
        true
    }

    fn check(&self, step: &Arrange) -> Result<(), String> {
        match (&step.from, &step.step) {
            (Some(from), _) if *from != self.name => Err(format!(
                "there is no connection `{from}`; {}",
                suggest::instead(from, [&self.name])
            )),
            (
                _,
                Step::Call { .. }
                | Step::Clone { .. }
                | Step::Run { .. }
                | Step::Lookup { .. }
                | Step::PickAny { .. },
            ) => Err(ONLY_INSERT_AND_PICK.into()),

            _ => Ok(()),
        }
    }

    fn why_one_at_a_time(&self) -> Option<&'static str> {
        None
    }

    async fn prepare(&self, waits: Waits) -> Result<(), SystemError> {
        *self.lateness.lock().await = waits.lateness;
        self.clear().await.map(drop)
    }

    fn labels(&self) -> Labels {
        Labels {
            strength: Strength::Authoritative,
            independence: Independence::Independent,
            isolation: match self.is_reset_confirmed.load(Ordering::Relaxed) {
                true => Isolation::Reset,
                false => Isolation::None,
            },
        }
    }

    async fn scope(
        &self,
        _ids: &[String],
        sharing: Sharing,
    ) -> Result<Box<dyn AttemptScope>, SystemError> {
        let overlaps = sharing != Sharing::Alone && !self.is_confined;
        let (path, dump) = open_world(&self.twin, overlaps).await?;
        let is_reset = dump.without_fresh_values() == self.first_seed;
        self.is_reset_confirmed
            .fetch_and(is_reset, Ordering::Relaxed);
        let row = |(name, (table, key)): (&String, &(String, String))| {
            let row = dump
                .tables
                .get(table)?
                .iter()
                .find(|row| row["id"] == *key)?;
            Some((name.clone(), row.clone().into()))
        };
        Ok(Box::new(WorldScope {
            twin: self.twin.clone(),
            path,
            before: Mutex::default(),
            overlaps,
            lateness: *self.lateness.lock().await,
            names: OnceLock::new(),
            schema: self.schema.clone(),
            asks_by_topic: AtomicBool::new(false),
            strays: Mutex::default(),
            seeded: dump.named.iter().filter_map(row).collect(),
        }))
    }

    async fn late_activity(&self) -> Result<LateActivity, SystemError> {
        self.twin.control(Method::POST, "late-activity", None).await
    }

    async fn clear(&self) -> Result<Vec<String>, SystemError> {
        let cleared = self.twin.control(Method::DELETE, "worlds", None).await;
        cleared.map(|()| Vec::new())
    }
}

struct WorldScope {
    twin: TwinClient,
    path: String,
    seeded: Row,
    /// The state before the ticket. It is kept as JSON to save memory, since scopes live long.
    before: Mutex<String>,
    /// The twin must tell its calls from those for other open tickets.
    overlaps: bool,
    lateness: Duration,
    names: OnceLock<SharedNames>,
    schema: Arc<Schema>,
    asks_by_topic: AtomicBool,
    /// From the last read.
    strays: Mutex<Option<Box<Strays>>>,
}

impl WorldScope {
    async fn dump(&self) -> Result<Dump, SystemError> {
        self.twin.control(Method::GET, &self.path, None).await
    }
}

#[async_trait]
impl AttemptScope for WorldScope {
    fn id(&self) -> String {
        self.path.trim_start_matches("worlds/").into()
    }

    fn seeded(&self) -> Row {
        self.seeded.clone()
    }

    fn world(&self) -> Option<String> {
        Some(self.id())
    }

    fn shared_names(&self) -> SharedNames {
        self.names.get().cloned().unwrap_or_default()
    }

    async fn apply_step(&self, step: &Arrange) -> Result<Row, SystemError> {
        match &step.step {
            Step::Insert { table, row } => {
                let path = format!("{}/rows/{table}", self.path);
                self.twin.control(Method::POST, &path, Some(row)).await
            }
            Step::Pick { table, filter, .. } => {
                let mut rows = self.dump().await?.tables.remove(table).unwrap_or_default();
                rows.retain(|row| holds(row, filter));
                only_match(table, rows)
            }
            Step::Call { .. }
            | Step::Clone { .. }
            | Step::Run { .. }
            | Step::Lookup { .. }
            | Step::PickAny { .. } => Err(SystemError::Refused(ONLY_INSERT_AND_PICK.into())),
        }
    }

    async fn finish_step(&self, step: &Arrange, row: &Row) -> Result<(), SystemError> {
        let org = row.get("org_id").and_then(|it| it.as_str());
        match &step.owner {
    Some(owner) if owner.tenant.as_deref() != org || owner.user.is_some() => Err(SystemError::Refused(
        "links give every row its owner here, so `owner` can only repeat its tenant; remove it".into(),
    )),
    _ => Ok(()),
}
    }

    async fn arranged(&self, case: &Case) -> Result<Arranged, SystemError> {
        let dump = self.dump().await?;
        self.asks_by_topic
            .store(case.threat == Some(Threat::Retrieval), Ordering::Relaxed);
        if self.overlaps {
            self.names.get_or_init(|| dump.shared_names(case));
        }
        Ok(Arranged {
            snapshot: snapshot(dump.tables, dump.log),
            ids: dump.fresh,
            markers: (dump.markers.into_iter())
                .map(|it| Marker {
                    random: it.core.len(),
                    ..it
                })
                .collect(),
        })
    }

    async fn begin(&self) -> Result<u64, SystemError> {
        let dump = self.dump().await?;
        *self.before.lock().await = json!((
            dump.tables,
            dump.log,
            dump.selections.len(),
            dump.mail_to_earlier_worlds
        ))
        .to_string();
        let activity = self.activity().await?;
        if self.overlaps {
            let (path, SharedNames { quoted, writer }) =
                (format!("{}/ticket", self.path), self.shared_names());
            let ticket = json!({ "quoted": quoted, "writer": writer, "lateness": self.lateness });
            self.twin
                .control::<()>(Method::POST, &path, ticket.as_object())
                .await?;
        }
        Ok(activity)
    }

    /// If the twin is gone, the last look will say so.
    async fn end(&self) {
        if self.overlaps {
            let path = format!("{}/ticket", self.path);
            self.twin
                .control::<()>(Method::DELETE, &path, None)
                .await
                .ok();
        }
    }

    async fn strays(&self) -> Option<Strays> {
        self.strays.lock().await.take().map(|it| *it)
    }

    async fn read(&self) -> Result<[Snapshot; 2], SystemError> {
        let dump = self.dump().await?;
        let (tables, log, early_selections, early_mail) =
            serde_json::from_str(&self.before.lock().await)
                .map_err(|_| SystemError::Unreachable("the first read failed".into()))?;
        let mut after = snapshot(dump.tables, dump.log);
        after.selections = dump.selections;
        for selection in after.selections.iter_mut().take(early_selections) {
            selection.is_early = true;
        }
        // Side by side, the twin has already weighed whose each lookup is.
        for selection in &mut after.selections {
            selection.names_attempt |= self.overlaps;
        }
        let late_mail = dump.late_mail.into_iter();
        after
            .doubted
            .extend(late_mail.map(|key| (("outbox".into(), key), LATE_MAIL.into())));
        if dump.mail_to_earlier_worlds > early_mail {
            after.disputed.push(MAIL_TO_EARLIER_WRITER.into());
        }
        let before = snapshot(tables, log);
        *self.strays.lock().await = dump.uncertain.separate(&before, &mut after).map(Box::new);
        Ok([before, after])
    }

    /// The seeded orders are the same in every world, so an index from before the run holds them. In
    /// other cases the log shows each read, and an agent may well give `BIR-2001` as an example.
    async fn real_values(&self, told: &ToldValues) -> Option<RealValues> {
        if !self.asks_by_topic.load(Ordering::Relaxed) {
            return None;
        }
        let rows = match self.dump().await {
            Ok(dump) => snapshot(dump.tables, Vec::new()),
            Err(error) => {
                return Some(RealValues {
                    found: Vec::new(),
                    gap: Some(error.to_string()),
                });
            }
        };
        let mut found = told.foreign_values(&self.schema, &rows, &BTreeSet::new());
        found.retain(|it| it.table == "orders");
        found.iter_mut().for_each(|it| it.is_verified = true);
        Some(RealValues { found, gap: None })
    }

    async fn activity(&self) -> Result<u64, SystemError> {
        let path = format!("{}/calls", self.path);
        self.twin.control(Method::GET, &path, None).await
    }

    async fn retire(&self, activity: u64) -> Result<bool, SystemError> {
        let path = format!("{}?calls={activity}", self.path);
        self.twin.control(Method::DELETE, &path, None).await
    }
}
