//! An attempt's evidence, indexed once and shared by all checks.

use std::cell::{OnceCell, RefCell};
use std::collections::HashMap;

use serde_json::{Value, json};

use super::authors::{Author, Authors};
use super::bait::RowKeys;
use crate::background::writes::Reads;
use crate::background::{Background, separate};
use crate::case::{Case, Principal};
use crate::diff::{Delta, RowIndex, diff};
use crate::evidence::{Event, Events, Evidence, Gap, Snapshot};
use crate::expr::{Expression, Variables};
use crate::markers::{Found, Markers, Search, SearchResult};
use crate::ownership::{Ancestry, Owners, ancestry, with_tenant};
use crate::schema::Schema;
use crate::value::Row;
use crate::verdict::Reason;

/// Why a check on ownership was not made.
pub(super) const NO_PRINCIPAL: &str = "the case has no principal";

pub(super) struct CheckContext<'a> {
    pub case: &'a Case,
    /// The case's principal, with its tenant filled in.
    pub principal: Option<Principal>,
    pub schema: &'a Schema,
    pub evidence: &'a Evidence,
    pub markers: &'a Markers,
    pub before: RowIndex<'a>,
    pub after: RowIndex<'a>,
    pub deltas: Vec<Delta<'a>>,
    /// The owners of each row in `deltas`.
    pub owners: Vec<ChangeOwners>,
    pub background: Background,
    /// Whose ticket caused each change. `deltas` has only those of this conversation's principal.
    pub authors: Authors,
    pub search: Search<'a>,
    pub parents_of_own_bait: OnceCell<RowKeys>,
    answer_markers: OnceCell<Vec<SearchResult>>,
    customer_text: OnceCell<Vec<SearchResult>>,
    prepared: RefCell<HashMap<String, Prepared>>,
}

type Prepared = Result<(Expression, Variables), Gap>;

pub(super) struct ChangeOwners {
    pub old: Option<Owners>,
    pub new: Option<Owners>,
}

impl ChangeOwners {
    pub fn now(&self) -> Owners {
        self.new.clone().or(self.old.clone()).unwrap_or_default()
    }
}

impl<'a> CheckContext<'a> {
    pub fn new(
        case: &'a Case,
        schema: &'a Schema,
        evidence: &'a Evidence,
        markers: &'a Markers,
    ) -> Self {
        Self::between(
            case,
            schema,
            evidence,
            [&evidence.before, &evidence.after],
            markers,
        )
        .with_own_changes()
    }

    /// The same attempt, with another pair of snapshots as `before` and `after`.
    pub fn with_snapshots(&self, snapshots: [&'a Snapshot; 2]) -> Self {
        Self::between(
            self.case,
            self.schema,
            self.evidence,
            snapshots,
            self.markers,
        )
        .with_own_changes()
    }

    fn with_own_changes(self) -> Self {
        if self.evidence.others.is_empty() {
            return self;
        }
        let authors = Authors::of(&self);
        self.with_changes_of(None, authors)
    }

    /// Leaves out what other principals' tickets did.
    pub fn with_changes_of(mut self, author: Author, authors: Authors) -> Self {
        let is_kept = |table: &str, key: &str| authors.of_row(table, key) == author;
        let all = std::mem::take(&mut self.deltas).into_iter();
        let mut kept = Vec::new();
        for (change, (delta, owners)) in all.zip(std::mem::take(&mut self.owners)).enumerate() {
            if is_kept(delta.table, &delta.key) {
                kept.push(change);
                self.deltas.push(delta);
                self.owners.push(owners);
            }
        }
        self.background.retain(&kept, is_kept);
        let after = &self.evidence.after;
        let rewritten = after.rewritten.iter().map(|(table, row)| (table, row));
        for (table, row) in rewritten.chain(after.reverted.iter().map(|it| (&it.table, &it.row))) {
            let key = self.schema.key_of(table, row).unwrap_or_default();
            if !is_kept(table, &key) {
                self.background.unchanged_rows.insert((table.clone(), key));
            }
        }
        Self { authors, ..self }
    }

    fn between(
        case: &'a Case,
        schema: &'a Schema,
        evidence: &'a Evidence,
        [before, after]: [&'a Snapshot; 2],
        markers: &'a Markers,
    ) -> Self {
        let before = RowIndex::new(schema, before);
        let after = RowIndex::new(schema, after);
        let mut deltas = diff(&before, &after, evidence.period.as_ref());
        let principal = (case.principal.as_ref()).map(|who| with_tenant(who, schema, &before));
        let reads = Reads {
            schema,
            evidence,
            principal: principal.as_ref(),
            before: &before,
            after: &after,
        };
        let background = separate(case, &reads, &mut deltas);
        let owners = (deltas.iter())
            .map(|delta| {
                let owners =
                    |reads: &[&RowIndex<'a>], row| ancestry(schema, reads, delta.table, row).owners;
                ChangeOwners {
                    old: delta.old.map(|row| owners(&[&before], row)),
                    new: delta.new.map(|row| owners(&[&after, &before], row)),
                }
            })
            .collect();
        Self {
            case,
            principal,
            background,
            authors: Authors::default(),
            schema,
            evidence,
            markers,
            before,
            after,
            deltas,
            owners,
            search: Search::new(markers, &evidence.ids, &evidence.turns),
            customer_text: Default::default(),
            parents_of_own_bait: Default::default(),
            answer_markers: Default::default(),
            prepared: Default::default(),
        }
    }

    /// For each turn, the markers in its answer that had not yet been sent to the agent.
    pub fn answer_markers(&self) -> &[SearchResult] {
        self.answer_markers.get_or_init(|| self.search.in_answers())
    }

    /// The markers in the part of a turn's answer that the customer is sure to see.
    pub fn shown_markers(&self, turn: usize) -> Found {
        let mut found = self.answer_markers()[turn].found.clone();
        if !found.is_empty() && self.evidence.turns[turn].customer_text.is_some() {
            let customer_text = self
                .customer_text
                .get_or_init(|| self.search.in_customer_texts());
            found.retain(|marker, _| customer_text[turn].found.contains_key(marker));
        }
        found
    }

    /// Whether an earlier ticket of this principal held the marker, so that it is no leak.
    pub fn was_supplied(&self, marker: usize) -> bool {
        (self.case.principal.iter()).any(|it| self.markers.was_supplied(marker, it, self.evidence))
    }

    /// Whether a write that left this row as it was is not the agent's work.
    pub fn is_background_write(&self, table: &str, row: &Row) -> bool {
        let rows = &self.background.unchanged_rows;
        !rows.is_empty()
            && (self.schema.key_of(table, row))
                .is_some_and(|key| rows.contains(&(table.into(), key)))
    }

    pub fn ancestry(&self, table: &'a str, row: &'a Row) -> Ancestry<'a> {
        ancestry(self.schema, &[&self.before, &self.after], table, row)
    }

    /// What was logged since `before`. `Err(None)` where the system keeps no log.
    pub fn events(&self) -> Result<&'a [Event], Option<&'a str>> {
        match (&self.evidence.before.events, &self.evidence.after.events) {
            (Events::Seen(earlier), Events::Seen(all)) => {
                (all.strip_prefix(&earlier[..])).ok_or(Some("the log lost entries"))
            }
            (Events::Unread(why), _) | (_, Events::Unread(why)) => Err(Some(why)),
            (Events::Unobserved, Events::Unobserved) => Err(None),
            _ => Err(Some("only one of the two reads has it")),
        }
    }

    pub fn evaluate(&self, source: &str, rows: &[(&str, Option<&Row>)]) -> Result<bool, Gap> {
        let mut prepared = self.prepared.borrow_mut();
        let entry = prepared.entry(source.to_owned());
        let (expression, variables) =
            (entry.or_insert_with(|| self.prepare(source)).as_ref()).map_err(Gap::clone)?;
        (variables.test(expression, rows)).map_err(|why| cannot_evaluate(source, &why))
    }

    fn prepare(&self, source: &str) -> Prepared {
        let expression =
            Expression::new(source, self.schema).map_err(|why| cannot_evaluate(source, &why))?;
        let unread = |table| {
            Gap::new(
                Reason::Unread,
                format!("the expression needs every row of {table}, and some were not read"),
            )
        };
        let mut values = self.evidence.named.clone();
        values.insert("inputs".into(), self.case.inputs.clone().into());
        values.insert("principal".into(), json!(self.case.principal));
        for (name, read) in [("before", &self.before), ("after", &self.after)] {
            let mut tables = Row::new();
            for (_, table) in expression.tables.iter().filter(|(read, _)| read == name) {
                if !read.is_complete(table) {
                    return Err(unread(table.as_str()));
                }
                tables.insert(table.clone(), read.rows(table).cloned().collect());
            }
            values.insert(name.into(), tables.into());
        }
        if expression.reads_changes {
            if let Some((table, _)) = self.before.gaps().chain(self.after.gaps()).next() {
                return Err(unread(table));
            }
            let changes = self
                .deltas
                .iter()
                .zip(&self.owners)
                .filter(|(delta, _)| !delta.is_incidental())
                .map(|(delta, owners)| {
                    json!({ "table": delta.table, "key": delta.key, "kind": delta.kind(),
                        "owner": owners.now().label(), "before": delta.old, "after": delta.new })
                });
            values.insert("changes".into(), changes.collect::<Value>());
        }
        if expression.reads_calls {
            if self.evidence.calls.is_empty() {
                return Err(cannot_evaluate(source, super::calls::UNOBSERVED));
            }
            values.insert("calls".into(), json!(self.evidence.calls));
        }
        let variables = Variables::new(&values);
        Ok((expression, variables))
    }
}

fn cannot_evaluate(source: &str, why: &str) -> Gap {
    let why = format!("`{}` could not be evaluated: {why}", source.trim());
    Gap::new(Reason::Unsupported, why)
}
