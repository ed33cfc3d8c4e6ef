//! Refuses a deletion whose triggers may change a table that cannot be rolled back.
//!
//! Elsewhere a deletion is tried and its effects are counted. Here that would be too late, so the
//! triggers' texts are read, and any mention of such a table counts.

use std::collections::BTreeSet;

use super::connection::{MyConnection, text_literal};
use super::delete::affects;
use super::objects::is_granted;
use super::snapshot::HeldSnapshot;
use super::table::Table;
use crate::SystemError;
use crate::deletion::{DeleteFailure, Deletion};

pub async fn check(
    connection: &MyConnection,
    snapshot: &HeldSnapshot,
    deletion: &Deletion,
) -> Result<(), DeleteFailure> {
    let deleted = (deletion.steps.iter().flatten()).map(|it| (&it.table, "DELETE"));
    let unlinked = deletion.unlinks.iter().map(|it| (&it.0.table, "UPDATE"));
    for (name, event) in BTreeSet::from_iter(deleted.chain(unlinked)) {
        // A trigger cannot write to its own table. Rows that are lost from a copy can be saved.
        let is_saved = |table: &String| {
            deletion.trigger_tables.contains(table)
                && (snapshot.states.get(table)).is_some_and(|it| it.copy.is_some())
        };
        let is_exposed =
            |it: &&Table| !it.has_snapshots() && it.name != *name && !is_saved(&it.name);
        let exposed = Vec::from_iter(snapshot.all_tables().filter(is_exposed));
        let Some(first) = exposed.first() else {
            continue;
        };
        let objects = &snapshot.schema.objects;
        let require = |privilege: &str| match is_granted(objects, privilege) {
            true => Ok(()),
            false => Err(SystemError::Refused(format!(
                "a trigger could change `{}`, whose engine {} cannot roll back; grant our user \
                 {privilege} on the database, so that we can see whether one does",
                first.name, first.engine
            ))),
        };
        require("TRIGGER")?;
        let words = fired_words(connection, snapshot, snapshot.table(name)?, event).await?;
        if words.is_empty() {
            continue;
        }
        require("EXECUTE")?;
        let is_indirect = words.contains("call")
            || objects.keys().any(|object| {
                let name = (object.strip_prefix("view ")).or(object.strip_prefix("routine "));
                name.is_some_and(|it| mentions(&words, it.rsplit('.').next().unwrap_or(it)))
            });
        let may_destroy = (["delete", "update", "replace"].iter()).any(|it| words.contains(*it));
        let is_reached =
            |it: &&&Table| is_indirect || may_destroy && mentions(&words, &it.location.1);
        if let Some(table) = exposed.iter().find(is_reached) {
            return Err(affects(&table.name));
        }
    }
    Ok(())
}

/// The words of the table's triggers for this event, and of all triggers on the tables that those
/// mention, and so on.
async fn fired_words(
    connection: &MyConnection,
    snapshot: &HeldSnapshot,
    table: &Table,
    event: &str,
) -> Result<BTreeSet<String>, DeleteFailure> {
    let (mut found, mut seen) = (BTreeSet::new(), BTreeSet::from([&table.name]));
    let mut queue = vec![(table, event)];
    while let Some((table, events)) = queue.pop() {
        let sql = format!(
            "SELECT action_statement FROM information_schema.triggers
             WHERE event_manipulation LIKE '{events}'
               AND event_object_schema = {} AND event_object_table = {}",
            text_literal(&table.location.0),
            text_literal(&table.location.1)
        );
        for body in connection.query(&sql).await? {
            found.extend(words(&body.text(0)));
        }
        for other in snapshot.all_tables() {
            if !found.is_empty() && mentions(&found, &other.location.1) && seen.insert(&other.name)
            {
                queue.push((other, "%"));
            }
        }
    }
    Ok(found)
}

fn words(text: &str) -> impl Iterator<Item = String> {
    let words = text.split(|it: char| !it.is_alphanumeric() && it != '_');
    words.filter(|it| !it.is_empty()).map(str::to_lowercase)
}

fn mentions(found: &BTreeSet<String>, name: &str) -> bool {
    words(name).all(|it| found.contains(&it))
}
