//! Stripe as a source. The twin and test mode are read alike, through the public API.

mod client;
mod events;
mod objects;
mod tools;

use std::collections::{BTreeMap, BTreeSet, HashMap, HashSet};
use std::time::Duration;

use async_trait::async_trait;
use reqwest::Method;
use rigorrun_judge::catalog::Catalog;
use rigorrun_judge::evidence::Unserved;
use rigorrun_judge::value::{Row, text_of};
use schemars::JsonSchema;
use serde::Deserialize;
use serde_json::{Value, json};
use tokio::time::Instant;

pub use client::Client;
pub use objects::tenancy;
pub use tools::StripeTools;

use crate::source::{Changes, Filter, RowChange, Source};
use crate::{SystemError, Twin};
use objects::{
    BALANCE_TRANSACTIONS, OF_A_CHARGE, OF_A_CUSTOMER, OTHER, row_of, table_named, table_of,
};

pub const COVERED: &str = "The attempt's own customers in full, with their payments, refunds, \
    disputes, balance transactions, subscriptions, invoices and credit notes; the rest of the \
    account through its events.";

const RUN_TAG: &str = "rigorrun_run";
const LONGEST_DISPUTE: Duration = Duration::from_secs(60);
const DISPUTE_PAUSE: Duration = Duration::from_millis(50);

/// With `key`, test mode; without, the twin. `port` is the twin's, or that of a stand-in for
/// Stripe on this machine.
#[derive(Clone, Debug, Default, Deserialize, JsonSchema)]
#[serde(deny_unknown_fields)]
#[schemars(rename = "Stripe")]
pub struct Config {
    pub key: Option<String>,
    pub port: Option<u16>,
}

/// A table and an id.
type Key = (&'static str, String);

pub struct Stripe {
    client: Client,
    twin: Option<TwinLog>,
    catalog: Catalog,
    /// Tags what we make.
    run: String,
    attempt: usize,
    last_event: Option<String>,
    /// Each object as we last saw it.
    known: HashMap<Key, Row>,
    /// The objects of the attempt that was last read in full.
    own: BTreeSet<Key>,
    /// The ids of another run's objects.
    others: HashSet<String>,
}

/// How far the twin's own counts have been read.
struct TwinLog {
    twin: Twin,
    calls: u64,
    gaps: u64,
}

#[derive(Deserialize)]
struct Gaps {
    next: u64,
    gaps: Vec<Unserved>,
}

impl Stripe {
    pub async fn connect(
        mut client: Client,
        twin: Option<Twin>,
        run: String,
    ) -> Result<Self, SystemError> {
        client.confirm_test_mode().await?;
        let newest = client
            .get("events", &[("limit", "1")])
            .await?
            .unwrap_or_default();
        let mut stripe = Self {
            client,
            twin: twin.map(|twin| TwinLog {
                twin,
                calls: 0,
                gaps: 0,
            }),
            catalog: objects::catalog(),
            run,
            attempt: 0,
            last_event: newest["data"][0]["id"].as_str().map(String::from),
            known: HashMap::new(),
            own: BTreeSet::new(),
            others: HashSet::new(),
        };
        stripe.advance().await?;
        Ok(stripe)
    }

    async fn fetch(&mut self, table: &str, id: &str) -> Result<Option<Row>, SystemError> {
        let id: String = url::form_urlencoded::byte_serialize(id.as_bytes()).collect();
        let object = self.client.get(&format!("{table}/{id}"), &[]).await?;
        Ok(object.as_ref().map(row_of))
    }

    fn remember(&mut self, key: Key, row: Option<Row>) {
        match row {
            Some(row) => self.known.insert(key, row),
            None => self.known.remove(&key),
        };
    }

    /// These objects, and all that hangs from the customers and charges among them.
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
            for table in OF_A_CUSTOMER {
                let every_status = (table == "subscriptions").then_some(("status", "all"));
                let query: Vec<_> = [("customer", id.as_str())]
                    .into_iter()
                    .chain(every_status)
                    .collect();
                add(&mut found, self.client.list(table, &query).await?);
            }
            add(
                &mut found,
                self.client
                    .list(&format!("customers/{id}/balance_transactions"), &[])
                    .await?,
            );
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

    /// A charge is made by confirming a payment, in the way that works in every account.
    async fn pay(&mut self, mut params: Row) -> Result<Value, SystemError> {
        let card = text_of(
            params
                .entry("payment_method")
                .or_insert("pm_card_visa".into()),
        );
        params.insert("confirm".into(), true.into());
        params.insert(
            "automatic_payment_methods".into(),
            json!({ "enabled": true, "allow_redirects": "never" }),
        );
        let charge =
            text_of(&self.client.create("payment_intents", &params).await?["latest_charge"]);
        let started = Instant::now();
        while card.starts_with("pm_card_createDispute")
            && self
                .client
                .list("disputes", &[("charge", &charge)])
                .await?
                .is_empty()
        {
            if started.elapsed() > LONGEST_DISPUTE {
                return Err(SystemError::Unreachable(format!(
                    "Stripe opened no dispute within {LONGEST_DISPUTE:?}"
                )));
            }
            tokio::time::sleep(DISPUTE_PAUSE.max(started.elapsed() / 4)).await;
        }
        let made = self.client.get(&format!("charges/{charge}"), &[]).await?;
        made.ok_or_else(|| SystemError::Refused("the payment made no charge".into()))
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
        let mut counts = None;
        if let Some(log) = &self.twin {
            let calls: u64 = log.twin.control(Method::GET, "calls", None).await?;
            let gaps: Gaps = log
                .twin
                .control(Method::GET, &format!("gaps?from={}", log.gaps), None)
                .await?;
            counts = Some((calls, gaps));
        }
        let mut changes = self.follow_events().await?;
        if let Some((log, (calls, gaps))) = self.twin.as_mut().zip(counts) {
            changes.calls = calls.abs_diff(std::mem::replace(&mut log.calls, calls));
            (log.gaps, changes.unserved) = (gaps.next, gaps.gaps);
        }
        Ok(changes)
    }

    async fn reread(&mut self, rows: &[(String, Row)]) -> Result<Changes, SystemError> {
        let found = self.read_in_full(rows).await?;
        self.own = found.keys().cloned().collect();
        let mut changes = Changes::default();
        for (key, new) in found {
            let old = self.known.get(&key).cloned();
            if old != new {
                changes.rows.push(RowChange {
                    table: key.0.into(),
                    old,
                    new: new.clone(),
                });
                self.remember(key, new);
            }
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
            return Ok(own.filter_map(|key| self.known.get(key).cloned()).collect());
        };
        let mut rows = Vec::new();
        for id in ids.iter().flatten().map(text_of) {
            rows.extend(match self.known.get(&(table_named(table), id.clone())) {
                Some(row) => Some(row.clone()),
                None => self.fetch(table, &id).await?,
            });
        }
        Ok(rows)
    }

    async fn insert(&mut self, table: &str, row: &Row) -> Result<Row, SystemError> {
        // The first insert after a read starts the next attempt.
        if self.attempt == 0 || !std::mem::take(&mut self.own).is_empty() {
            self.attempt += 1;
        }
        let mut params = row.clone();
        let Some(metadata) = params
            .entry("metadata")
            .or_insert(json!({}))
            .as_object_mut()
        else {
            return Err(SystemError::Refused("`metadata` must be a map".into()));
        };
        metadata.insert(RUN_TAG.into(), self.run.as_str().into());
        metadata.insert("rigorrun_attempt".into(), self.attempt.into());
        let object = match table {
            "charges" => self.pay(params).await?,
            BALANCE_TRANSACTIONS => {
                let customer = text_of(&params.remove("customer").unwrap_or_default());
                self.client
                    .create(
                        &format!("customers/{customer}/balance_transactions"),
                        &params,
                    )
                    .await?
            }
            _ => self.client.create(table, &params).await?,
        };
        let row = row_of(&object);
        self.remember(
            (table_of(&object), text_of(&object["id"])),
            Some(row.clone()),
        );
        Ok(row)
    }
}
