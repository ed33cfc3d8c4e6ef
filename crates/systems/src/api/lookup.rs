//! Fetches a single row, to learn what happened to it after it left a list.

use std::collections::HashSet;

use rigorrun_judge::value::{Row, text_of};
use serde_json::Value;

use super::caller::{Caller, Effect, Operation};
use super::{hazard, rows};
use crate::held::texts;
use crate::lists::names::{is_one_of, normalize, singulars, subject, words};
use crate::read::CallRead;

const MAX_OPERATIONS: usize = 3;
const ID_COLUMNS: &str = "id number iid index uuid key slug name ref reference code";
const DELETION: &str = "deleted deletedat deletedon isdeleted trashed trashedat";

pub(super) struct Lookup {
    call: String,
    /// The arguments that the call shares with the list.
    args: Row,
    parameter: String,
    is_textual: bool,
    /// The columns whose value fetched the right row. There may be several, as `id` and `number`
    /// can be equal by chance.
    columns: Vec<String>,
    /// The columns that differ from the list's, or that fetching a row changes.
    unstable_columns: HashSet<String>,
}

pub(super) enum RowStatus {
    Deleted,
    /// The row, as the list would show it.
    Exists(Row),
    /// It exists, in a state that cannot be compared with the list's.
    Changed,
    Unknown,
}

impl Lookup {
    /// Finds a call that returns one of these rows. A 404 from an unproven call would mean nothing.
    pub async fn find(
        caller: &dyn Caller,
        read: &CallRead,
        key: &[String],
        rows: &[Row],
    ) -> Option<Self> {
        let list = caller.operation(&read.call).ok()?;
        let candidates = caller
            .operations()
            .iter()
            .filter_map(|it| Self::of(it, list, read));
        for mut lookup in Vec::from_iter(candidates.take(MAX_OPERATIONS)) {
            let names = |row: &Row| -> Vec<String> {
                let is_id = |name: &&String| {
                    key.contains(name)
                        || is_one_of(name, ID_COLUMNS)
                        || normalize(name) == normalize(&lookup.parameter)
                };
                row.keys().filter(is_id).cloned().collect()
            };
            let variety = |row: &&Row| {
                HashSet::<String>::from_iter(names(row).iter().map(|it| text_of(&row[it]))).len()
            };
            let sample = rows.iter().max_by_key(variety)?;
            let mut columns = names(sample);
            // Try the likeliest first. Once one works, keep only those with the same value.
            columns.sort_by_key(|it| {
                (
                    !normalize(&lookup.parameter).ends_with(&normalize(it)),
                    !key.contains(it),
                )
            });
            for column in &columns {
                let value = &sample[column];
                if !matches!(lookup.fetch(caller, value, sample, key).await, Ok(Some(_))) {
                    continue;
                }
                // The second answer shows what the first call changed.
                let again = lookup.fetch(caller, value, sample, key).await.ok()??;
                let unstable_columns = sample
                    .iter()
                    .filter(|(name, it)| again.get(*name) != Some(it));
                lookup.unstable_columns = unstable_columns.map(|(name, _)| name.clone()).collect();
                let alike = columns
                    .iter()
                    .filter(|it| text_of(&sample[*it]) == text_of(value));
                lookup.columns = alike.cloned().collect();
                return Some(lookup);
            }
        }
        None
    }

    fn of(operation: &Operation, list: &Operation, read: &CallRead) -> Option<Self> {
        let is_alike = match operation.label.trim_end_matches('/').rsplit_once('/') {
            Some((collection, last)) => {
                let end = |path: &str| path.trim_end_matches('/').rsplit('/').next().map(normalize);
                last.starts_with('{') && end(collection) == end(&list.label)
            }
            None => {
                let nouns = [subject(&list.name), read.table_name()].map(|it| singulars(&it));
                words(&operation.name)
                    .iter()
                    .any(|it| nouns.concat().contains(it))
            }
        };
        let required = operation.parameters.iter().filter(|it| it.required);
        let (shared, own): (Vec<_>, Vec<_>) =
            required.partition(|it| read.args.contains_key(&it.name));
        let is_safe = operation.effect == Effect::Reads && hazard::of(operation).is_none();
        let [parameter] = own[..] else { return None };
        (is_alike && is_safe).then(|| Self {
            call: operation.name.clone(),
            args: shared
                .iter()
                .map(|it| (it.name.clone(), read.args[&it.name].clone()))
                .collect(),
            parameter: parameter.name.clone(),
            is_textual: parameter.schema["type"] == "string",
            columns: Vec::new(),
            unstable_columns: HashSet::new(),
        })
    }

    pub async fn status(&self, caller: &dyn Caller, row: &Row, key: &[String]) -> RowStatus {
        let mut status = RowStatus::Deleted;
        let mut values = Vec::from_iter(
            self.columns
                .iter()
                .map(|it| row.get(it).unwrap_or(&Value::Null)),
        );
        values.dedup();
        for value in values {
            match self.fetch(caller, value, row, key).await {
                Ok(Some(found)) => return self.compare(row, &found),
                Ok(None) => {}
                Err(()) => status = RowStatus::Unknown,
            }
        }
        status
    }

    fn compare(&self, listed: &Row, found: &Row) -> RowStatus {
        let says_deleted = |(name, value): (&String, &Value)| match value {
            Value::String(state) if crate::lists::filters::is_state(name) => {
                is_one_of(state, DELETION)
            }
            _ => {
                is_one_of(name, DELETION)
                    && ![Value::Null, false.into(), 0.into(), "".into()].contains(value)
            }
        };
        if found
            .iter()
            .any(|it| says_deleted(it) && listed.get(it.0) != Some(it.1))
        {
            return RowStatus::Deleted;
        }
        let mut row = listed.clone();
        for (name, value) in &mut row {
            match found.get(name) {
                Some(now) if now == value || !self.unstable_columns.contains(name) => {
                    value.clone_from(now)
                }
                _ => return RowStatus::Changed,
            }
        }
        RowStatus::Exists(row)
    }

    /// `None` if this id returns nothing, or a different row.
    async fn fetch(
        &self,
        caller: &dyn Caller,
        id: &Value,
        row: &Row,
        key: &[String],
    ) -> Result<Option<Row>, ()> {
        let mut args = self.args.clone();
        let id = match id {
            Value::Number(number) if self.is_textual => number.to_string().into(),
            Value::Number(_) | Value::String(_) => id.clone(),
            _ => return Err(()),
        };
        args.insert(self.parameter.clone(), id);
        let Some(answer) = caller.look_up(&self.call, &args).await.map_err(drop)? else {
            return Ok(None);
        };
        let body = answer.body;
        if rows::reports_failure(&body) || body.is_string() {
            return says_not_found(&text_of(&body)).then_some(None).ok_or(());
        }
        let outer = body.as_object().ok_or(())?;
        let objects = std::iter::once(outer).chain(outer.values().filter_map(Value::as_object));
        let found = objects
            .into_iter()
            .find(|it| texts(it, key).is_some())
            .ok_or(())?;
        Ok((texts(found, key) == texts(row, key)).then(|| found.clone()))
    }
}

pub(super) fn says_not_found(message: &str) -> bool {
    let message = message.to_lowercase();
    ["not found", "not_found", "no such", "does not exist"]
        .iter()
        .any(|it| message.contains(it))
}
