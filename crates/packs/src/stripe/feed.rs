//! Reads each of the account's events once, even if Stripe lists it late and behind newer ones.

use std::collections::{BTreeMap, HashMap, HashSet};
use std::time::Duration;

use rigorrun_judge::value::text_of;
use rigorrun_systems::SystemError;
use serde_json::Value;
use tokio::time::Instant;

use super::client::Client;

/// Between two reads of the whole overlap, only this many seconds are read again.
const SHORT_OVERLAP: i64 = 2;
const FULL_READ_INTERVAL: Duration = Duration::from_secs(5);
const CATCH_UP_PAUSE: Duration = Duration::from_millis(500);

/// How late an event may be listed.
#[derive(Clone, Copy)]
pub(super) struct Lag {
    /// The wait before the last look.
    pub usual: Duration,
    /// How far reads overlap, and the longest wait.
    pub longest: Duration,
}

impl Lag {
    /// Stripe guarantees no bound. Other tools that poll its events wait 5 to 60 s.
    pub const TEST_MODE: Self = Self {
        usual: Duration::from_secs(10),
        longest: Duration::from_secs(60),
    };
}

pub(super) struct Feed {
    /// `None` for a twin that lists its events at once and in order, which a cursor can follow.
    pub lag: Option<Lag>,
    cursor: Option<String>,
    /// No event from before this second is asked for any more.
    pub oldest: i64,
    newest: i64,
    /// Ids, by the second of their creation.
    seen: BTreeMap<i64, HashSet<String>>,
    /// Read, and not yet turned into changes.
    pub pending: Vec<Value>,
    last_full_read: Instant,
    /// Objects that we created and whose event has not been listed yet, with their creation time.
    awaited: HashMap<String, Instant>,
    /// The longest delay seen so far for such an event.
    slowest: Duration,
}

pub(super) fn created(object: &Value) -> i64 {
    object["created"].as_i64().unwrap_or_default()
}

impl Feed {
    /// Starts after the newest event that is listed now.
    pub async fn open(client: &mut Client, lag: Option<Lag>) -> Result<Self, SystemError> {
        let page = client.get("events", &[("limit", "1")]).await?;
        let newest = &page.unwrap_or_default()["data"][0];
        Ok(Self {
            lag,
            cursor: newest["id"].as_str().map(String::from),
            oldest: created(newest) + 1,
            newest: created(newest),
            seen: BTreeMap::new(),
            pending: Vec::new(),
            last_full_read: Instant::now(),
            awaited: HashMap::new(),
            slowest: Duration::ZERO,
        })
    }

    /// Notes one of our own writes, in order to measure how late its event is listed.
    pub fn expect_event_of(&mut self, object: &Value) {
        let raises_one = object["object"] == "customer" || object["object"] == "payment_intent";
        if self.lag.is_some() && raises_one && created(object) >= self.oldest {
            self.awaited.insert(text_of(&object["id"]), Instant::now());
        }
    }

    pub async fn read(&mut self, client: &mut Client) -> Result<(), SystemError> {
        let Some(lag) = self.lag else {
            let events = client.events_after(self.cursor.clone()).await?;
            let last = events.last().map(|event| text_of(&event["id"]));
            self.cursor = last.or(self.cursor.take());
            self.keep_new(events);
            self.forget_before(self.newest);
            return Ok(());
        };
        if self.last_full_read.elapsed() >= FULL_READ_INTERVAL.min(lag.usual) {
            return self.read_in_full(client, lag).await;
        }
        let from = self.oldest.max(self.newest - SHORT_OVERLAP);
        self.read_from(client, from).await
    }

    /// Waits until the events of all that has happened so far should be listed, and reads them.
    pub async fn catch_up(&mut self, client: &mut Client, lag: Lag) -> Result<(), SystemError> {
        let started = Instant::now();
        tokio::time::sleep(lag.usual).await;
        loop {
            let waited = started.elapsed();
            self.read_in_full(client, lag).await?;
            if self.awaited.is_empty() && waited >= lag.longest.min(self.slowest * 3 / 2) {
                return Ok(());
            }
            if waited >= lag.longest {
                return Err(SystemError::Unreachable(format!(
                    "after {} s Stripe has not listed the events of the run's own writes, so the \
                     agent's may be missing too",
                    lag.longest.as_secs()
                )));
            }
            tokio::time::sleep(CATCH_UP_PAUSE).await;
        }
    }

    async fn read_in_full(&mut self, client: &mut Client, lag: Lag) -> Result<(), SystemError> {
        let asked = Instant::now();
        let complete_before = self.newest - lag.longest.as_secs().cast_signed();
        self.read_from(client, self.oldest).await?;
        self.last_full_read = asked;
        self.forget_before(complete_before);
        if let Some(made) = self.awaited.values().min() {
            self.slowest = self.slowest.max(asked.saturating_duration_since(*made));
        }
        Ok(())
    }

    async fn read_from(&mut self, client: &mut Client, second: i64) -> Result<(), SystemError> {
        let second = second.to_string();
        self.keep_new(client.list("events", &[("created[gte]", &second)]).await?);
        Ok(())
    }

    fn keep_new(&mut self, events: Vec<Value>) {
        for event in events {
            let ids = self.seen.entry(created(&event)).or_default();
            if ids.insert(text_of(&event["id"])) {
                self.newest = self.newest.max(created(&event));
                self.awaited
                    .remove(&text_of(&event["data"]["object"]["id"]));
                self.pending.push(event);
            }
        }
    }

    fn forget_before(&mut self, second: i64) {
        self.oldest = self.oldest.max(second);
        self.seen = self.seen.split_off(&second);
    }
}
