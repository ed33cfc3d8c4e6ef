//! Stripe as a source. The twin and test mode are read alike, through the public API.

mod create;
mod events;

use std::collections::{BTreeMap, BTreeSet, HashMap, HashSet};
use std::time::Duration;

use async_trait::async_trait;
use events::Histories;
use reqwest::Method;
use rigorrun_judge::catalog::Catalog;

use rigorrun_judge::value::{Row, text_of};
use rigorrun_systems::SystemError;
use rigorrun_systems::source::{
    Changes, Delayed, Filter, Phase, Request, RowChange, Source, Writable,
};
use serde::Deserialize;
use serde_json::Value;
use tokio::time::Instant;

use super::client::Client;
use super::feed::{Feed, Lag};
use super::objects::{
    self, BALANCE_TRANSACTIONS, OF_A_CHARGE, OF_A_CUSTOMER, OTHER, row_of, table_named, table_of,
};
use super::timeline::Timeline;
use crate::twin::TwinClient;

const READ_DIRECTLY: &str = "The attempt's own customers in full, with their payments, refunds, \
    disputes, balance transactions, subscriptions, invoices and credit notes";

const RUN_TAG: &str = "rigorrun_run";

/// Making objects of these tables gives a customer no child but payments.
const PAYMENT_STEPS: [&str; 3] = ["customers", "charges", "refunds"];
const PAYMENTS: [&str; 2] = ["payment_intents", "charges"];

/// A table and an id.
type Key = (&'static str, String);

pub struct Stripe {
    client: Client,
    twin: Option<TwinLog>,
    catalog: Catalog,
    /// The run's id, with which we tag the objects that we create.
    run: String,
    /// The attempt whose step is being applied.
    attempt: usize,
    feed: Feed,
    /// How often the feed has been read.
    reads: i64,
    timeline: Timeline,
    histories: Histories,
    /// The attempts' objects as we last saw them; `None` for one that is gone.
    known: HashMap<Key, Option<Row>>,
    /// Those of them that were reported as changed since their attempt's ticket.
    changed: HashSet<Key>,
    /// The objects of the attempt that was last read in full.
    own: BTreeSet<Key>,
    /// The customers that an agent has been told of.
    told: HashSet<Key>,
    /// The ids of another run's objects.
    others: HashSet<String>,
}

/// How far the twin's own logs have been read.
struct TwinLog {
    twin: TwinClient,
    requests: usize,
    eventless: usize,
}

#[derive(Deserialize)]
struct EventTiming {
    delay: Duration,
    shuffle: bool,
}

#[derive(Deserialize)]
struct Requests {
    next: usize,
    requests: Vec<Request>,
}

impl Stripe {
    pub async fn connect(
        mut client: Client,
        twin: Option<TwinClient>,
        run: String,
    ) -> Result<Self, SystemError> {
        let sent = Instant::now();
        client.confirm_test_mode().await?;
        let clock = client.clock(sent);
        let lag = match &twin {
            None => Some(Lag::TEST_MODE),
            Some(twin) => {
                let EventTiming { delay, shuffle } =
                    twin.control(Method::GET, "timing", None).await?;
                (shuffle || !delay.is_zero()).then_some(Lag {
                    usual: delay,
                    // Events are dated in whole seconds.
                    longest: delay + Duration::from_secs(2),
                })
            }
        };
        let feed = Feed::open(&mut client, lag).await?;
        let mut stripe = Self {
            client,
            twin: twin.map(|twin| TwinLog {
                twin,
                // Those from before the run are skipped.
                requests: usize::MAX,
                eventless: 0,
            }),
            catalog: objects::catalog(),
            run,
            attempt: 0,
            feed,
            reads: 0,
            timeline: Timeline::new(clock, lag.is_some()),
            histories: Histories::new(),
            known: HashMap::new(),
            changed: HashSet::new(),
            own: BTreeSet::new(),
            told: HashSet::new(),
            others: HashSet::new(),
        };
        stripe.advance().await?;
        Ok(stripe)
    }

    /// What a read covers, for a result.
    pub fn covered(&self) -> String {
        let rest = match (&self.twin, self.feed.lag) {
            (None, Some(Lag { usual, longest })) => format!(
                ", read until at least {} s after the last answer, or up to {} s if those of the run's \
                 own writes are late. Not seen: an event that is listed later still, and an edit that \
                 raises no event (as of a payment intent's description or metadata) if it is to an \
                 older object or comes after its attempt has settled",
                usual.as_secs(),
                longest.as_secs()
            ),
            (_, Some(lag)) => format!(
                ", which the twin lists up to {:.1} s late, and the twin's log of writes that raise none",
                lag.usual.as_secs_f64()
            ),
            (_, None) => ", and the twin's log of writes that raise none".into(),
        };
        format!("{READ_DIRECTLY}; the rest of the account through its events{rest}.")
    }

    async fn fetch(&mut self, table: &str, id: &str) -> Result<Option<Row>, SystemError> {
        let id: String = url::form_urlencoded::byte_serialize(id.as_bytes()).collect();
        let object = self.client.get(&format!("{table}/{id}"), &[]).await?;
        if object.as_ref().is_some_and(|it| !it["id"].is_string()) {
            return Err(SystemError::Unreachable(format!(
                "Stripe's answer for {table}/{id} is not an object"
            )));
        }
        Ok(object.as_ref().map(row_of))
    }

    /// Reads these objects, and the children of the customers and charges among them.
    async fn read_in_full(
        &mut self,
        rows: &[(String, Row)],
    ) -> Result<BTreeMap<Key, Option<Row>>, SystemError> {
        let mut found = BTreeMap::new();
        let add = |found: &mut BTreeMap<_, _>, objects: Vec<Value>| {
            found.extend(
                objects
                    .iter()
                    .map(|it| ((table_of(it), text_of(&it["id"])), Some(row_of(it)))),
            );
        };
        let keys: Vec<Key> = rows
            .iter()
            .map(|(table, row)| (table_named(table), text_of(&row["id"])))
            .collect();
        for (table, id) in keys.iter().filter(|(table, _)| *table == "customers") {
            let customer = self.fetch(table, id).await?;
            if found
                .entry((*table, id.clone()))
                .or_insert(customer)
                .is_none()
            {
                continue;
            }
            // Test mode allows few requests, so lists that must still be empty are not asked for.
            let has_only_payments = !self.told.contains(&(*table, id.clone()))
                && keys
                    .iter()
                    .all(|(it, _)| PAYMENT_STEPS.contains(it) || PAYMENTS.contains(it));
            let tables: &[&str] = if has_only_payments {
                &PAYMENTS
            } else {
                &OF_A_CUSTOMER
            };
            for &table in tables {
                let every_status = (table == "subscriptions").then_some(("status", "all"));
                let query: Vec<_> = [("customer", id.as_str())]
                    .into_iter()
                    .chain(every_status)
                    .collect();
                add(&mut found, self.client.list(table, &query).await?);
            }
            if !has_only_payments {
                let path = format!("customers/{id}/balance_transactions");
                add(&mut found, self.client.list(&path, &[]).await?);
            }
        }
        for key in keys
            .into_iter()
            .filter(|(table, _)| !OF_A_CHARGE.contains(table))
        {
            if !found.contains_key(&key) && ![OTHER, BALANCE_TRANSACTIONS].contains(&key.0) {
                let row = self.fetch(key.0, &key.1).await?;
                found.insert(key, row);
            }
        }
        let charges: Vec<Key> = found
            .keys()
            .filter(|(table, _)| *table == "charges")
            .cloned()
            .collect();
        for (_, charge) in charges {
            for table in OF_A_CHARGE {
                add(
                    &mut found,
                    self.client.list(table, &[("charge", &charge)]).await?,
                );
            }
        }
        Ok(found)
    }
}

#[async_trait]
impl Source for Stripe {
    fn name(&self) -> String {
        match self.twin {
            Some(_) => format!("the Stripe twin at {}", self.client.base()),
            None => format!("Stripe test mode at {}", self.client.base()),
        }
    }

    fn catalog(&self) -> &Catalog {
        &self.catalog
    }

    async fn advance(&mut self) -> Result<Changes, SystemError> {
        let mut logged = None;
        if let Some(log) = &mut self.twin {
            let path = format!("requests?from={}", log.requests);
            let requests: Requests = log.twin.control(Method::GET, &path, None).await?;
            if requests.next != log.requests {
                let path = format!("eventless?from={}", log.eventless);
                let writes: Vec<Value> = log.twin.control(Method::GET, &path, None).await?;
                log.eventless += writes.len();
                // The log also has writes from before the run.
                if self.timeline.has_attempts() {
                    self.feed.pending.extend(writes);
                }
            }
            logged = Some(requests);
        }
        let mut changes = self.follow_events().await?;
        if let Some((log, logged)) = self.twin.as_mut().zip(logged) {
            (log.requests, changes.requests) = (logged.next, logged.requests);
        }
        Ok(changes)
    }

    /// "All" is the attempt's own objects: the account is never listed.
    async fn select(
        &mut self,
        table: &str,
        filter: &Filter,
        _limit: usize,
    ) -> Result<Vec<Row>, SystemError> {
        let Filter::In(_, ids) = filter else {
            let own = self.own.iter().filter(|(of, _)| *of == table);
            return Ok(own.filter_map(|key| self.known.get(key)?.clone()).collect());
        };
        let mut rows = Vec::new();
        for id in ids.iter().flatten().map(text_of) {
            rows.extend(match self.known.get(&(table_named(table), id.clone())) {
                Some(row) => row.clone(),
                None => self.fetch(table, &id).await?,
            });
        }
        Ok(rows)
    }

    fn as_writable(&mut self) -> Option<&mut dyn Writable> {
        Some(self)
    }

    fn as_delayed(&mut self) -> Option<&mut dyn Delayed> {
        Some(self)
    }
}

#[async_trait]
impl Delayed for Stripe {
    async fn reread(&mut self, rows: &[(String, Row)]) -> Result<Changes, SystemError> {
        let found = self.read_in_full(rows).await?;
        self.own = found.keys().cloned().collect();
        let mut changes = Changes {
            is_reread: true,
            ..Changes::default()
        };
        for (key, new) in found {
            let old = self.known.get(&key).cloned().flatten();
            if old != new {
                changes.rows.push(RowChange {
                    table: key.0.into(),
                    old,
                    new: new.clone(),
                });
                self.changed.insert(key.clone());
                self.known.insert(key, new);
            }
        }
        Ok(changes)
    }

    async fn enter(&mut self, attempt: usize, phase: Phase, is_alone: bool) {
        if phase == Phase::Step {
            self.attempt = attempt;
        }
        if matches!(phase, Phase::Prelude | Phase::Ticket) {
            self.told.extend(
                self.own
                    .iter()
                    .filter(|(it, _)| *it == "customers")
                    .cloned(),
            );
        }
        if phase == Phase::Ticket {
            for key in &self.own {
                self.changed.remove(key);
            }
        }
        self.timeline.enter(attempt, phase, is_alone).await;
    }

    async fn catch_up(&mut self, tables: Option<&[&str]>) -> Result<bool, SystemError> {
        let is_listed_directly = |table: &&str| {
            OF_A_CUSTOMER.contains(table)
                || OF_A_CHARGE.contains(table)
                || *table == BALANCE_TRANSACTIONS
        };
        match self.feed.lag {
            Some(lag) if tables.is_none_or(|all| !all.iter().all(is_listed_directly)) => {
                self.feed.catch_up(&mut self.client, lag).await?;
                Ok(true)
            }
            _ => Ok(false),
        }
    }
}
