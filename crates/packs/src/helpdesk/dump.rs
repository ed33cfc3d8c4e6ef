//! One world of the twin as evidence. It does no I/O.

use std::collections::{BTreeMap, BTreeSet};

use rigorrun_judge::case::Case;
use rigorrun_judge::evidence::{Event, Events, Selection, Snapshot, Table};
use rigorrun_judge::markers::Marker;
use rigorrun_judge::value::{Row, text_of};
use rigorrun_systems::SharedNames;
use rigorrun_systems::strays::{Presumed, RowOrigin, StrayRow, Strays};
use serde::Deserialize;
use serde_json::json;

/// The columns by which an agent can look up a row, and whose values are the same in every world.
const NAMES: [(&str, &str); 2] = [("customers", "name"), ("orders", "ref")];

#[derive(Deserialize)]
pub(super) struct Dump {
    pub tables: BTreeMap<String, Vec<Row>>,
    pub log: Vec<Event>,
    pub selections: Vec<Selection>,
    pub late_mail: Vec<String>,
    pub mail_to_earlier_worlds: usize,
    pub markers: Vec<Marker>,
    pub fresh: Vec<String>,
    /// The table and key of each seeded row, by its name.
    pub named: BTreeMap<String, (String, String)>,
    pub uncertain: Uncertain,
}

/// The calls that may have been for another ticket.
#[derive(Deserialize)]
pub(super) struct Uncertain {
    entries: Vec<UncertainEntry>,
    misled_by: Option<String>,
    aliases: BTreeMap<String, String>,
}

#[derive(Deserialize)]
struct UncertainEntry {
    /// In the log.
    position: usize,
    call: u64,
    is_presumed: bool,
}

pub(super) fn snapshot(tables: BTreeMap<String, Vec<Row>>, log: Vec<Event>) -> Snapshot {
    let complete = |(name, rows)| (name, Table { rows, gap: None });
    Snapshot {
        tables: tables.into_iter().map(complete).collect(),
        events: Events::Seen(log),
        ..Snapshot::default()
    }
}

impl Dump {
    /// The tables without their random values, for checking that two worlds start equal. Spaces are
    /// removed first, since a phone number is stored in groups.
    pub fn without_fresh_values(&self) -> String {
        let text = json!(self.tables).to_string().replace(' ', "");
        (self.fresh.iter()).fold(text, |text, fresh| text.replace(fresh, ""))
    }

    /// `case` has its placeholders filled.
    pub fn shared_names(&self, case: &Case) -> SharedNames {
        let text = json!(case).to_string().to_lowercase();
        let writer = case.principal.as_ref().and_then(|it| it.user.as_ref());
        let mut names = SharedNames::default();
        for (table, column) in NAMES {
            for row in self.tables.get(table).into_iter().flatten() {
                let (id, name) = (text_of(&row["id"]), text_of(&row[column]).to_lowercase());
                if writer == Some(&id) {
                    names.writer = Some(name);
                } else if !name.is_empty() && (text.contains(&name) || text.contains(&id)) {
                    names.quoted.insert(name);
                }
            }
        }
        names
    }
}

impl Uncertain {
    /// Takes the strays out of the state `after`, and returns them.
    pub fn separate(self, before: &Snapshot, after: &mut Snapshot) -> Option<Strays> {
        if self.entries.is_empty() && self.aliases.is_empty() && self.misled_by.is_none() {
            return None;
        }
        let all = after.clone();
        let (presumed, strays): (Vec<_>, Vec<_>) =
            self.entries.iter().partition(|it| it.is_presumed);
        *after = without(&strays, before, &all);
        Some(Strays {
            rows: rows_of(&strays, &all, RowOrigin::New),
            presumed: (!presumed.is_empty()).then(|| Presumed {
                after_without: without(&Vec::from_iter(&self.entries), before, &all),
                rows: rows_of(&presumed, &all, RowOrigin::Bait),
            }),
            snapshots: [before.clone(), all],
            misled_by: self.misled_by,
            aliases: self.aliases,
        })
    }
}

fn log_of(snapshot: &Snapshot) -> &[Event] {
    match &snapshot.events {
        Events::Seen(log) => log,
        _ => &[],
    }
}

fn rows_of(entries: &[&UncertainEntry], all: &Snapshot, origin: RowOrigin) -> Vec<StrayRow> {
    let (mut calls, mut read) = (
        BTreeMap::<_, Vec<u64>>::new(),
        BTreeMap::<_, Vec<u64>>::new(),
    );
    for entry in entries {
        let (by_row, access) = match log_of(all).get(entry.position) {
            Some(Event::Changed(access)) => (&mut calls, access),
            Some(Event::Read(access)) => (&mut read, access),
            _ => continue,
        };
        by_row
            .entry((access.table.clone(), access.key.clone()))
            .or_default()
            .push(entry.call);
    }
    // A call that only read a row has no part in a change to it.
    for (row, reads) in read {
        calls.entry(row).or_insert(reads);
    }
    let row = |((table, key), changes)| StrayRow {
        table,
        key,
        changes,
        origin,
    };
    calls.into_iter().map(row).collect()
}

/// The state `all`, as if the calls of these entries had not been made.
fn without(entries: &[&UncertainEntry], before: &Snapshot, all: &Snapshot) -> Snapshot {
    let positions = BTreeSet::from_iter(entries.iter().map(|it| it.position));
    let (mut after, mut log) = (all.clone(), Vec::new());
    for (position, event) in log_of(all).iter().enumerate() {
        if !positions.contains(&position) {
            log.push(event.clone());
        } else if let Event::Changed(access) = event
            && let Some(table) = after.tables.get_mut(&access.table)
        {
            table.rows.retain(|row| row["id"] != access.key);
            let earlier = before
                .tables
                .get(&access.table)
                .into_iter()
                .flat_map(|it| &it.rows);
            table
                .rows
                .extend(earlier.filter(|row| row["id"] == access.key).cloned());
        }
    }
    after.events = Events::Seen(log);
    after
}
