//! Reconstructs an object's state before and after some of its events. The events are treated as a
//! set, since their order within a second is unknown and some may not have arrived yet.

use std::collections::{BTreeMap, HashSet};

use rigorrun_judge::value::Row;
use serde_json::Value;

use super::feed::created;
use super::objects::row_of;

const CREATIONS: [&str; 4] = [
    ".created",
    "charge.succeeded",
    "charge.failed",
    "charge.pending",
];

#[derive(Clone, Default)]
pub(super) struct History(Vec<Value>);

impl History {
    pub fn add(&mut self, event: &Value) {
        self.0.push(event.clone());
    }

    /// False if no API request caused any of the events.
    pub fn was_requested(&self) -> bool {
        self.0.iter().any(|event| request_id(event).is_some())
    }

    pub fn shows_creation(&self) -> bool {
        self.0.iter().any(is_creation)
    }

    pub fn shows_deletion(&self) -> bool {
        self.0.iter().any(is_deletion)
    }

    /// The states in which the object may have ended up: at least one, and several only where the
    /// events do not tell.
    pub fn last_states(&self) -> Vec<Row> {
        let last_second = self.0.iter().map(created).max();
        let events = Vec::from_iter(self.0.iter().filter(|it| Some(created(it)) == last_second));
        let changes = distinct_changes(events);
        let left = Vec::from_iter(changes.iter().filter_map(|it| state_before(it)));
        let later = changes.iter().filter(|it| !is_creation(it));
        let reached = Vec::from_iter(later.map(|it| state_after(it)));
        let count = |states: &[Row], state: &Row| states.iter().filter(|it| *it == state).count();
        let is_final = |state: &&Row| count(&reached, state) > count(&left, state);
        let mut states = Vec::from_iter(reached.iter().filter(is_final).cloned());
        if states.is_empty() {
            states.extend(changes.iter().map(|it| state_after(it)));
        }
        states.sort_by_cached_key(|state| Value::from(state.clone()).to_string());
        states.dedup();
        states
    }

    /// The last state, with the events' changes reverted.
    pub fn first_state(&self, last: &Row) -> Row {
        let mut by_second = BTreeMap::<i64, Vec<&Value>>::new();
        for event in &self.0 {
            by_second.entry(created(event)).or_default().push(event);
        }
        let mut row = last.clone();
        for events in by_second.into_values().rev() {
            row.extend(first_values(&distinct_changes(events)));
        }
        // These events do not list what changed, which must not be taken to mean that nothing did.
        let unexplained = (self.0.iter())
            .filter(|it| !it["data"]["previous_attributes"].is_object() && !is_deletion(it));
        if let Some(kind) = unexplained.filter_map(|it| it["type"].as_str()).min() {
            row.insert("next_event".into(), kind.into());
        }
        row
    }
}

/// One change can raise two events, such as `refund.updated` and `charge.refund.updated`.
fn distinct_changes(mut events: Vec<&Value>) -> Vec<&Value> {
    let mut seen = HashSet::new();
    events.retain(|it| seen.insert((is_creation(it), &it["request"], &it["data"])));
    events
}

/// Each field's original value: the one that it was changed from more often than to. A field that
/// was changed and changed back has none.
fn first_values(events: &[&Value]) -> Vec<(String, Value)> {
    let mut balances = BTreeMap::<(String, String), (Value, i64)>::new();
    for event in events {
        let after = state_after(event);
        for (field, was) in state_before(event).unwrap_or_default() {
            let is = after.get(&field).cloned().unwrap_or_default();
            if was != is {
                for (value, step) in [(was, 1), (is, -1)] {
                    let key = (field.clone(), value.to_string());
                    balances.entry(key).or_insert((value, 0)).1 += step;
                }
            }
        }
    }
    let left = balances.into_iter().filter(|(_, (_, count))| *count > 0);
    left.map(|((field, _), (value, _))| (field, value))
        .collect()
}

pub(super) fn is(event: &Value, ending: &str) -> bool {
    event["type"]
        .as_str()
        .is_some_and(|kind| kind.ends_with(ending))
}

/// In old API versions `request` is the id itself.
pub(super) fn request_id(event: &Value) -> Option<&str> {
    event["request"]
        .as_str()
        .or(event["request"]["id"].as_str())
}

fn is_creation(event: &Value) -> bool {
    CREATIONS.iter().any(|ending| is(event, ending))
}

/// A subscription that is "deleted" stays, as canceled.
fn is_deletion(event: &Value) -> bool {
    is(event, ".deleted") && !is(event, "subscription.deleted")
}

fn state_after(event: &Value) -> Row {
    row_of(&event["data"]["object"])
}

fn state_before(event: &Value) -> Option<Row> {
    let mut object = event["data"]["object"].as_object()?.clone();
    put_back(
        &mut object,
        event["data"]["previous_attributes"].as_object()?,
    );
    Some(row_of(&object.into()))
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

#[cfg(test)]
mod tests {
    use rand::rngs::StdRng;
    use rand::seq::SliceRandom;
    use rand::{RngExt, SeedableRng};
    use serde_json::json;

    use super::*;

    #[test]
    fn edits_in_any_order_give_the_true_first_and_last_state() {
        for seed in 0..500 {
            let mut rng = StdRng::seed_from_u64(seed);
            let first = json!({ "id": "cus_1", "name": 0, "email": 0, "phone": 0 });
            let (mut object, mut second, mut events) = (first.clone(), 0, Vec::new());
            for request in 0..rng.random_range(1..7) {
                let field = ["name", "email", "phone"][rng.random_range(0..3)];
                let was = object[field].as_i64().unwrap();
                object[field] = ((was + rng.random_range(1..3)) % 3).into();
                second += i64::from(rng.random_bool(0.2));
                let event = json!({
                    "type": "customer.updated", "created": second, "request": { "id": request.to_string() },
                    "data": { "object": object, "previous_attributes": { field: was } },
                });
                events.extend(vec![event; rng.random_range(1..3)]);
            }
            let in_order = History(events.clone());
            events.shuffle(&mut rng);
            let (shuffled, last) = (History(events), row_of(&object));
            assert_eq!(shuffled.last_states(), in_order.last_states(), "{seed}");
            assert!(shuffled.last_states().contains(&last), "{seed}");
            assert_eq!(shuffled.first_state(&last), row_of(&first), "{seed}");
        }
    }
}
