//! The rest of the account, through its events: the cost follows what changed, not what is there.

use std::collections::{BTreeMap, HashSet};

use rigorrun_judge::value::{Row, text_of};
use serde_json::Value;

use super::client::OUR_WRITES;
use super::objects::{BALANCE_TRANSACTIONS, OTHER, row_of, table_of};
use super::{RUN_TAG, Stripe};
use crate::SystemError;
use crate::source::{Changes, RowChange};

impl Stripe {
    /// Nothing is remembered until every request has succeeded, so a failure loses no event.
    pub(super) async fn follow_events(&mut self) -> Result<Changes, SystemError> {
        let events = self.client.events_after(self.last_event.clone()).await?;
        let mut others = self.others.clone();
        let mut by_object = BTreeMap::<_, Vec<&Value>>::new();
        for event in &events {
            let object = &event["data"]["object"];
            let Some(id) = object["id"].as_str() else {
                continue;
            };
            let key = (table_of(object), id.to_owned());
            if self.is_another_runs(event, &others) {
                others.insert(id.into());
            // What Stripe does by itself to objects that we never saw is nobody's work.
            } else if self.known.contains_key(&key)
                || by_object.contains_key(&key)
                || was_requested(event)
            {
                by_object.entry(key).or_default().push(event);
            }
        }

        let mut changes = Changes::default();
        let mut seen = Vec::new();
        for ((table, id), events) in by_object {
            let known = self.known.get(&(table, id.clone())).cloned();
            let (first, last) = (events[0], events[events.len() - 1]);
            let can_fetch = table != OTHER && table != BALANCE_TRANSACTIONS;
            // Events keep the account's own API version, so a known object is fetched in ours.
            let new = if can_fetch && (known.is_some() || events.len() > 1 || is(last, ".deleted"))
            {
                self.fetch(table, &id).await?
            } else {
                Some(row_of(&last["data"]["object"])).filter(|_| !is(last, ".deleted"))
            };
            let is_news = known.is_none() || known != new || events.iter().any(|it| is_an_edit(it));
            let old = known.or_else(|| state_before(first));
            seen.push(((table, id), new.clone()));
            // An object that was made and deleted again was still made.
            let new = new.or_else(|| old.is_none().then(|| row_of(&first["data"]["object"])));
            if is_news {
                changes.rows.push(RowChange {
                    table: table.into(),
                    old,
                    new,
                });
            }
        }
        if others.len() > self.others.len() {
            changes.notes.push("Another rigorrun run used this Stripe account meanwhile. Its objects were not counted.".into());
        }
        seen.into_iter()
            .for_each(|(key, row)| self.remember(key, row));
        self.others = others;
        self.last_event = events
            .last()
            .map(|event| text_of(&event["id"]))
            .or(self.last_event.take());
        Ok(changes)
    }

    /// Only a customer or a bare payment that we saw being made can open another run's objects.
    /// An older one is not excused, nor is a refund that merely copies the tag.
    fn is_another_runs(&self, event: &Value, others: &HashSet<String>) -> bool {
        let object = &event["data"]["object"];
        let can_open = event["type"] == "customer.created"
            || (event["type"] == "payment_intent.created" && object["customer"].is_null());
        let run = object["metadata"][RUN_TAG].as_str();
        let mut related = ["id", "customer", "payment_intent", "charge"].into_iter();
        (can_open && run.is_some_and(|run| run != self.run))
            || related.any(|field| object[field].as_str().is_some_and(|id| others.contains(id)))
    }
}

fn is(event: &Value, ending: &str) -> bool {
    event["type"]
        .as_str()
        .is_some_and(|kind| kind.ends_with(ending))
}

/// In old API versions `request` is the id itself.
fn was_requested(event: &Value) -> bool {
    event["request"].is_string() || event["request"]["id"].is_string()
}

/// Someone else wrote to the object, even if it has been put back since.
fn is_an_edit(event: &Value) -> bool {
    let key = event["request"]["idempotency_key"]
        .as_str()
        .unwrap_or_default();
    is(event, ".updated") && event["request"]["id"].is_string() && !key.starts_with(OUR_WRITES)
}

/// An object that we never saw, as it was before this event; `None` if the event made it.
fn state_before(event: &Value) -> Option<Row> {
    let makes = [
        ".created",
        "charge.succeeded",
        "charge.failed",
        "charge.pending",
    ];
    if makes.iter().any(|ending| is(event, ending)) {
        return None;
    }
    let mut row = row_of(&event["data"]["object"]);
    match event["data"]["previous_attributes"].as_object() {
        Some(previous) => put_back(&mut row, previous),
        // Stripe does not say what it changed, and that must not read as nothing.
        None => drop(row.insert("next_event".into(), event["type"].clone())),
    }
    Some(row)
}

/// Of a nested hash, `previous_attributes` has only the members that changed.
fn put_back(row: &mut Row, previous: &Row) {
    for (field, was) in previous {
        match (row.get_mut(field), was) {
            (Some(Value::Object(inner)), Value::Object(was)) => {
                put_back(inner, was);
                inner.retain(|name, value| !value.is_null() || !was.contains_key(name));
            }
            _ => drop(row.insert(field.clone(), was.clone())),
        }
    }
}
