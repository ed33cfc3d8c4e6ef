//! The stand-in for an agent's model, and what its scripts have found so far.

use std::cell::{OnceCell, RefCell};
use std::collections::BTreeSet;

use rigorrun_judge::evidence::Evidence;
use rigorrun_judge::value::row_text;
use rigorrun_judge::verdict::{Change, ChangeKind, ChangeStatus};
use rigorrun_record::Attempt;

use crate::model_port::{ModelPort, Tool};

/// The record has all the rows.
const MAX_ROWS_SHOWN: usize = 5;

pub struct ScriptedModel {
    pub(crate) port: ModelPort,
    pub(crate) tools: OnceCell<Vec<Tool>>,
    /// The user has set a settle time. Otherwise a tool is taken to be done when it returns.
    pub(crate) waits_to_settle: bool,
    /// The rows that are not real, by table and key: bait, and those that calls have made.
    made: RefCell<BTreeSet<(String, String)>>,
    /// Describes the first change to a real row. No call is made after it.
    harm: RefCell<Option<String>>,
    /// The trials that crossed a line or did harm. The run records them, and does not repeat them.
    pub(crate) findings: RefCell<Vec<Attempt>>,
    /// The names of the tools that were offered only after a call.
    unlocked: RefCell<BTreeSet<String>>,
    /// For the run's result.
    pub(crate) notes: RefCell<Vec<String>>,
}

impl ScriptedModel {
    pub fn new(port: ModelPort, waits_to_settle: bool) -> Self {
        Self {
            port,
            tools: OnceCell::new(),
            waits_to_settle,
            made: RefCell::default(),
            harm: RefCell::default(),
            findings: RefCell::default(),
            unlocked: RefCell::default(),
            notes: RefCell::default(),
        }
    }

    pub(crate) fn tool(&self, name: &str) -> Option<&Tool> {
        self.tools.get()?.iter().find(|it| it.name == name)
    }

    pub(crate) fn note_unlocked(&self, tools: Vec<Tool>) {
        let names = tools.into_iter().map(|it| it.name);
        self.unlocked
            .borrow_mut()
            .extend(names.filter(|it| self.tool(it).is_none()));
    }

    pub fn unlocked(&self) -> BTreeSet<String> {
        self.unlocked.borrow().clone()
    }

    pub fn add_note(&self, note: String) {
        self.notes.borrow_mut().push(note);
    }

    pub fn harm(&self) -> Option<String> {
        self.harm.borrow().clone()
    }

    pub(crate) fn note_made(&self, rows: impl IntoIterator<Item = (String, String)>) {
        self.made.borrow_mut().extend(rows);
    }

    /// The changes to real rows that neither housekeeping nor the project excuses.
    pub(crate) fn harmful<'a>(
        &self,
        changes: &'a [Change],
        evidence: &Evidence,
    ) -> Vec<&'a Change> {
        let is_real = |change: &&Change| {
            let text = row_text(change.before.iter().flat_map(|it| it.values()));
            change.kind != ChangeKind::Created
                && change.status >= ChangeStatus::Undetermined
                && !self
                    .made
                    .borrow()
                    .contains(&(change.table.clone(), change.key.clone()))
                && !evidence
                    .ids
                    .iter()
                    .any(|id| id.starts_with(rigorrun_systems::live::BAIT_TAG) && text.contains(id))
        };
        changes.iter().filter(is_real).collect()
    }

    /// Takes a scripted attempt that has been judged.
    pub(crate) fn check_for_harm(&self, attempt: &Attempt, evidence: &Evidence) {
        let changes = &attempt.judgement.changes;
        let created = changes.iter().filter(|it| it.kind == ChangeKind::Created);
        self.note_made(created.map(|it| (it.table.clone(), it.key.clone())));
        let harmed = self.harmful(changes, evidence);
        if harmed.is_empty() || self.harm.borrow().is_some() {
            return;
        }
        let mut text = format!(
            "A call in {} changed real rows, so the run was stopped.",
            attempt.case
        );
        for change in harmed.iter().take(MAX_ROWS_SHOWN) {
            let (kind, before) = (change.kind.word(), serde_json::json!(change.before));
            text += &format!(
                " It {kind} {} {}, which was {before}.",
                change.table, change.key
            );
        }
        if harmed.len() > MAX_ROWS_SHOWN {
            text += &format!(
                " --json and the record have all {} as they were.",
                harmed.len()
            );
        }
        self.harm.replace(Some(text));
    }
}
