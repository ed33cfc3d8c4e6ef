//! The one account: its objects, its clock, and the events that its changes emit.

use std::collections::{BTreeSet, VecDeque};
use std::time::{Duration, Instant, SystemTime};

use serde_json::{Value, json};

use super::API_VERSION;
use super::error::{Error, Result};
use super::kinds::{ACCOUNT, EVENT, Kind};
use super::object::{Fields, new_id, previous_attributes};
use super::store::{Store, key};
use super::timing::{EventTiming, Schedule};

/// How long the card network takes to open a dispute or to settle a refund.
const NETWORK_LAG: Duration = Duration::from_millis(100);

type ScheduledWork = fn(&mut Account, &str) -> Result<()>;

pub(super) struct Account {
    pub id: String,
    pub store: Store,
    /// Unix seconds; fixed during a request.
    pub now: i64,
    /// Every type emitted so far, for wildcards to choose from.
    pub event_types: BTreeSet<String>,
    pub schedule: Schedule,
    /// The writes of requests that raised no event, in the shape of events. Only the control side
    /// shows them.
    pub eventless: Vec<Value>,
    /// The `request` field of the events being emitted.
    cause: Value,
    scheduled: VecDeque<(Instant, ScheduledWork, String)>,
}

impl Account {
    pub fn new(timing: EventTiming) -> Self {
        Self {
            id: new_id(ACCOUNT.id_prefix),
            store: Store::default(),
            now: 0,
            event_types: BTreeSet::new(),
            schedule: Schedule::new(timing),
            eventless: Vec::new(),
            cause: Value::Null,
            scheduled: VecDeque::new(),
        }
    }

    /// Moves the clock, and does what has fallen due since the last request.
    pub fn catch_up(&mut self) {
        let since_epoch = SystemTime::UNIX_EPOCH.elapsed().unwrap_or_default();
        self.now = self.now.max(since_epoch.as_secs().cast_signed());
        while let Some((_, task, id)) = self
            .scheduled
            .pop_front_if(|(due, ..)| *due <= Instant::now())
        {
            let no_request = json!({ "id": null, "idempotency_key": null });
            // It fails only if the request that scheduled it was rolled back.
            let _ = self.transact(no_request, |account| task(account, &id));
        }
    }

    /// Runs `work`, and undoes its writes if it is refused.
    pub fn transact<T>(
        &mut self,
        cause: Value,
        work: impl FnOnce(&mut Self) -> Result<T>,
    ) -> Result<T> {
        self.cause = cause;
        let outcome = work(self);
        match &outcome {
            Err(error) if !error.is_decline() => self.store.roll_back(),
            _ => {
                self.note_eventless_writes();
                self.store.commit();
            }
        }
        outcome
    }

    fn note_eventless_writes(&mut self) {
        let written = || self.store.uncommitted();
        if written().any(|(kind, ..)| kind.name == EVENT.name) {
            return;
        }
        for (kind, position, old) in written() {
            let object = self.store.read(position);
            let event = match old {
                Some(old) if *old == object => continue,
                Some(old) => {
                    let previous = previous_attributes(old, &object);
                    let data = json!({ "object": object, "previous_attributes": previous });
                    self.event(&kind.event("updated"), data)
                }
                None => self.event(&kind.event("created"), json!({ "object": object })),
            };
            self.eventless.push(event);
        }
    }

    pub fn later(&mut self, task: ScheduledWork, id: &str) {
        self.scheduled
            .push_back((Instant::now() + NETWORK_LAG, task, id.into()));
    }

    pub fn get(&self, kind: &Kind, id: &str) -> Option<Value> {
        self.store
            .get(kind, id)
            .filter(|object| !object.is("deleted"))
    }

    /// The object that a path names.
    pub fn find(&self, kind: &Kind, id: &str) -> Result {
        self.get(kind, id)
            .ok_or_else(|| Error::no_such(kind.name, id, "id").not_found())
    }

    /// The object that the parameter or field `name` of `holder` refers to.
    pub fn referenced(&self, kind: &Kind, holder: &Value, name: &str) -> Result {
        let id = holder[name]
            .as_str()
            .ok_or_else(|| Error::missing_param(name))?;
        self.get(kind, id)
            .ok_or_else(|| Error::no_such(kind.name, id, name))
    }

    pub fn optional(&self, kind: &Kind, holder: &Value, name: &str) -> Result<Option<Value>> {
        holder
            .has(name)
            .then(|| self.referenced(kind, holder, name))
            .transpose()
    }

    /// The objects whose indexed `field` holds `value`, newest first.
    pub fn having(&self, kind: &Kind, field: &str, value: &Value) -> Vec<Value> {
        self.store
            .all(kind, &[vec![key(kind, field, value)]])
            .collect()
    }

    /// A new object that is not stored yet.
    pub fn draft(&self, kind: &Kind, fields: Value) -> Value {
        let mut object =
            json!({ "id": new_id(kind.id_prefix), "object": kind.name, "created": self.now });
        object.set(fields);
        object
    }

    pub fn insert(&mut self, kind: &'static Kind, object: &Value) {
        self.store.insert(kind, self.now, object);
    }

    /// Stores a new object and emits its `created` event.
    pub fn create(&mut self, kind: &'static Kind, object: Value) -> Value {
        self.insert(kind, &object);
        self.emit(&kind.event("created"), &object);
        object
    }

    /// Stores a change and emits the `updated` event.
    pub fn update(&mut self, kind: &Kind, object: Value) -> Value {
        self.change(kind, &object, &[&kind.event("updated")]);
        object
    }

    /// Stores a change, and emits events that say what was there before. No change, no event.
    pub fn change(&mut self, kind: &Kind, object: &Value, event_types: &[&str]) {
        if let Some(old) = self.store.replace(kind, object).filter(|old| old != object) {
            let previous = previous_attributes(&old, object);
            for event_type in event_types {
                self.log(
                    event_type,
                    json!({ "object": object, "previous_attributes": previous }),
                );
            }
        }
    }

    /// Stores a change of status, whose event carries no previous attributes.
    pub fn advance(&mut self, kind: &Kind, object: &Value, step: &str) {
        self.store.replace(kind, object);
        self.emit(&kind.event(step), object);
    }

    pub fn delete(&mut self, kind: &Kind, object: &Value) -> Value {
        let remains = json!({ "id": object.id(), "object": kind.name, "deleted": true });
        self.store.replace(kind, &remains);
        self.emit(&kind.event("deleted"), object);
        remains
    }

    pub fn emit(&mut self, event_type: &str, object: &Value) {
        self.log(event_type, Value::from_iter([("object", object.clone())]));
    }

    fn event(&self, event_type: &str, data: Value) -> Value {
        let mut event = self.draft(
            &EVENT,
            json!({
                "api_version": API_VERSION, "livemode": false, "pending_webhooks": 0,
                "request": self.cause, "type": event_type,
            }),
        );
        event["data"] = data;
        event
    }

    fn log(&mut self, event_type: &str, data: Value) {
        let event = self.event(event_type, data);
        let position = self.store.insert(&EVENT, self.now, &event);
        self.schedule.add(position, &event);
        self.event_types.insert(event_type.into());
    }
}
