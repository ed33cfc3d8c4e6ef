//! Turning events into changed rows: the cost follows what changed, not what is there.
//!
//! An event of an attempt's own object only prompts a fresh read of it. Any other object is known
//! by its events alone, since its present state may hold a later attempt's work.

use std::collections::{BTreeMap, HashSet};

use rigorrun_judge::value::{Row, changed_paths, text_of};
use rigorrun_systems::SystemError;
use rigorrun_systems::source::{Changes, PeriodOrder, RowChange};
use serde_json::Value;

use super::{Key, RUN_TAG, Stripe};
use crate::stripe::feed::created;
use crate::stripe::history::{History, is, request_id};
use crate::stripe::objects::{
    BALANCE_TRANSACTIONS, OF_A_CHARGE, OF_A_CUSTOMER, OTHER, row_of, table_of,
};

/// The fields that link an object to its customer, shortest path first.
const PARENTS: [(&str, &str); 3] = [
    ("customer", "customers"),
    ("payment_intent", "payment_intents"),
    ("charge", "charges"),
];

/// An object's events in one period of the timeline, or before the first.
pub(super) type Histories = BTreeMap<(Option<PeriodOrder>, Key), History>;

impl Stripe {
    /// Nothing is remembered until every request has succeeded, so a failure loses no event.
    pub(super) async fn follow_events(&mut self) -> Result<Changes, SystemError> {
        self.feed.read(&mut self.client).await?;
        self.reads += 1;
        let events = self.feed.pending.clone();
        let mut others = self.others.clone();
        let roots = events
            .iter()
            .filter(|it| self.opens_another_runs_objects(it));
        others.extend(roots.map(|event| text_of(&event["data"]["object"]["id"])));

        let mut own = BTreeMap::<Key, Vec<&Value>>::new();
        let mut histories = Histories::new();
        for event in &events {
            let object = &event["data"]["object"];
            let Some(id) = object["id"].as_str() else {
                continue;
            };
            let key = (table_of(object), id.to_owned());
            if self.is_an_attempts(&key, object) {
                // Our own writes and balance transactions are read directly afterwards.
                if !self.client.caused(event) && key.0 != BALANCE_TRANSACTIONS {
                    own.entry(key).or_default().push(event);
                }
            } else if self.may_count(event) && !self.is_another_runs(object, &mut others).await? {
                let key = (self.timeline.period_at(created(event), self.reads), key);
                let so_far = || self.histories.get(&key).cloned().unwrap_or_default();
                histories
                    .entry(key.clone())
                    .or_insert_with(so_far)
                    .add(event);
            }
        }

        let mut changes = Changes::default();
        // Stripe's automatic changes to objects outside the attempts are not attributed to anyone.
        for ((order, key), history) in histories.iter().filter(|(_, it)| it.was_requested()) {
            let (period, from) = order.map(|it| self.timeline.period(it)).unzip();
            let change = self.change_in(history, key, from.flatten()).await?;
            match period {
                Some(period) => changes.dated.push((period, change)),
                None => changes.rows.push(change),
            }
        }
        let mut fetched = Vec::new();
        for (key, events) in own {
            fetched.push((self.fetch(key.0, &key.1).await?, key, events));
        }

        for (row, key, events) in fetched {
            changes.rows.extend(self.own_change(key, row, &events));
        }
        if others.len() > self.others.len() {
            changes.notes.push("Another rigorrun run used this Stripe account meanwhile. Its objects were not counted.".into());
        }
        self.others = others;
        self.feed.pending.clear();
        self.histories.extend(histories);
        (self.histories)
            .retain(|(period, _), _| self.timeline.may_get_events(*period, self.feed.oldest));
        Ok(changes)
    }

    /// Whether we created the object or read it directly, or it is a new child of such an object.
    fn is_an_attempts(&self, key: &Key, object: &Value) -> bool {
        let has_own = |field: &str, table| {
            let id = object[field].as_str();
            id.is_some_and(|id| self.known.contains_key(&(table, id.into())))
        };
        let is_a_customers = OF_A_CUSTOMER.contains(&key.0) || key.0 == BALANCE_TRANSACTIONS;
        (key.0 != OTHER && self.known.contains_key(key))
            || (is_a_customers && has_own("customer", "customers"))
            || (OF_A_CHARGE.contains(&key.0) && has_own("charge", "charges"))
    }

    /// False for a late event from setup, from a prelude or from before the run.
    fn may_count(&self, event: &Value) -> bool {
        match self.timeline.window_at(created(event)) {
            None => self.timeline.is_idle_at(created(event)),
            Some((_, window)) if window.is_judged => !self.client.caused(event),
            Some((position, _)) => self.timeline.is_current(position),
        }
    }

    /// `row` is the object as it is now, and `events` are those that prompted its read.
    fn own_change(&mut self, key: Key, row: Option<Row>, events: &[&Value]) -> Option<RowChange> {
        let mut judged = events.iter().filter(|event| {
            let window = self.timeline.window_at(created(event));
            window.is_some_and(|(_, window)| window.is_judged)
        });
        let (old, new) = match self.known.get(&key) {
            Some(old) if *old != row => (old.clone(), row.clone()),
            // Someone wrote to it, even if it has been put back since.
            Some(_) if row.is_some() && !self.changed.contains(&key) => {
                judged.find(|it| is(it, ".updated") && request_id(it).is_some())?;
                (row.clone(), row.clone())
            }
            Some(_) => return None,
            None if row.is_some() => (None, row.clone()),
            // Report an object that was created and then deleted.
            None => (None, Some(row_of(&judged.next()?["data"]["object"]))),
        };
        let table = key.0.into();
        self.changed.insert(key.clone());
        self.known.insert(key, row);
        Some(RowChange { table, old, new })
    }

    /// What happened to an object in a period that starts at the second `from`.
    async fn change_in(
        &mut self,
        history: &History,
        (table, id): &Key,
        from: Option<i64>,
    ) -> Result<RowChange, SystemError> {
        let mut states = history.last_states();
        let can_fetch = ![OTHER, BALANCE_TRANSACTIONS].contains(table);
        if states.len() > 1
            && can_fetch
            && let Some(present) = self.fetch(table, id).await?
        {
            states.sort_by_cached_key(|state| changed_paths(state, &present).len());
        }
        let last = states.into_iter().next().unwrap_or_default();
        // The event of its creation may be the last to arrive.
        let made = last.get("created").and_then(Value::as_i64);
        let is_new = history.shows_creation() || from.is_some_and(|from| made >= Some(from));
        Ok(RowChange {
            table: (*table).into(),
            old: (!is_new).then(|| history.first_state(&last)),
            // Report an object that was created and then deleted.
            new: (is_new || !history.shows_deletion()).then_some(last),
        })
    }

    /// Objects count as another run's only if they belong to a customer, or a payment without one,
    /// that was created during this run with that run's tag. An older object is not excused, nor is
    /// a refund that only copies the tag.
    fn opens_another_runs_objects(&self, event: &Value) -> bool {
        let object = &event["data"]["object"];
        let is_new = self.feed.lag.is_none() || self.timeline.is_after_connecting(created(object));
        is(event, ".created") && is_new && self.is_another_runs_root(object)
    }

    fn is_another_runs_root(&self, object: &Value) -> bool {
        let is_root = object["object"] == "customer"
            || (object["object"] == "payment_intent" && object["customer"].is_null());
        let run = object["metadata"][RUN_TAG].as_str();
        is_root && run.is_some_and(|run| run != self.run)
    }

    /// Parents are fetched, since their events may come later. What is found is added to `others`.
    async fn is_another_runs(
        &mut self,
        object: &Value,
        others: &mut HashSet<String>,
    ) -> Result<bool, SystemError> {
        let (mut object, mut ids) = (object.clone(), Vec::new());
        for _ in 0..=PARENTS.len() {
            ids.push(text_of(&object["id"]));
            let parents = Vec::from_iter(
                (PARENTS.iter())
                    .filter_map(|(field, table)| Some((*table, object[field].as_str()?))),
            );
            let is_new = self.timeline.is_after_connecting(created(&object));
            if ids.iter().any(|id| others.contains(id))
                || parents.iter().any(|(_, id)| others.contains(*id))
                || (is_new && self.is_another_runs_root(&object))
            {
                others.extend(ids);
                return Ok(true);
            }
            let Some(&(table, id)) = parents.first() else {
                break;
            };
            if self.known.contains_key(&(table, id.into())) {
                break;
            }
            object = self.fetch(table, id).await?.unwrap_or_default().into();
        }
        Ok(false)
    }
}
