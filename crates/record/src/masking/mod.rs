//! `--masked`: a run without the values of any row.
//!
//! Nothing is searched for. Names, counts and verdicts are kept, and all else is replaced. Each struct
//! is taken apart in full, so that a new field does not compile until it is kept or masked here.

mod attempt;
mod words;

use std::collections::BTreeSet;

pub(crate) use attempt::mask_remedy;
use sha2::{Digest, Sha256};
pub use words::{MASK, SafeWords};

use crate::{Attempt, Coverage, End, PlannedCase, Resume, Review, Start};

/// Unlike `MASK`, this needs no quotes in a shell.
const MASKED_ARGUMENT: &str = "MASKED";

/// The options of a repeat command whose values are never data.
const SAFE_OPTIONS: [&str; 10] = [
    "--project",
    "--repeat",
    "--variants",
    "--seed",
    "--settle",
    "--timeout",
    "--port",
    "--drive-port",
    "--allow-tool",
    "--bug",
];

fn hide(text: &mut String) {
    *text = MASK.into();
}

/// A path into a JSON column may hold a key that is data.
fn hide_json_keys(paths: &mut BTreeSet<String>) {
    let masked = paths.iter().map(|path| match path.split_once('.') {
        Some((column, _)) => format!("{column}.{MASKED_ARGUMENT}"),
        None => path.clone(),
    });
    *paths = masked.collect();
}

impl SafeWords {
    /// Keeps the names of the run's parts, and of the tables and columns that it met.
    pub(crate) fn of<'a>(start: &Start, attempts: impl Iterator<Item = &'a Attempt>) -> Self {
        let mut words = Self::default();
        words.add_run(start);
        let untested = start.coverage.iter().flat_map(|it| &it.untested);
        words.add_names(untested.map(|it| &it.what));
        for attempt in attempts {
            for change in &attempt.judgement.changes {
                let rows = change.before.iter().chain(&change.after);
                words.add_names(rows.flat_map(|it| it.keys()).chain([&change.table]));
            }
            let others = attempt.conversations.iter().map(|it| &it.principal);
            for who in attempt.principal.iter().chain(others) {
                (who.tenant.iter().chain(&who.user)).for_each(|it| words.add_value(it));
            }
        }
        words
    }

    pub(crate) fn filter_each<'a>(&self, texts: impl IntoIterator<Item = &'a mut String>) {
        texts.into_iter().for_each(|it| *it = self.filter(it));
    }

    pub(crate) fn mask_start(&self, start: &mut Start) {
        let Start {
            format: _,
            run: _,
            started: _,
            version: _,
            project: _,
            agent,
            address,
            system,
            covered,
            covered_briefly,
            policy,
            cases,
            subset: _,
            repeat: _,
            min_success: _,
            settle_ms: _,
            command,
            fingerprint: _,
            variants: _,
            shard: _,
            remotes: _,
            merged: _,
            coverage,
            not_read,
            commit: _,
            project_file: _,
        } = start;
        if address.take().is_some_and(|it| is_named_after(agent, &it)) {
            // Two such agents must stay apart, as in SARIF's categories.
            *agent = format!("[masked {}]", hex::encode(&Sha256::digest(&agent)[..3]));
        }
        mask_command(command, agent);
        self.filter_each(covered_briefly.iter_mut().chain([system, covered]));
        if !policy.is_empty() {
            hide(policy);
        }
        cases.iter_mut().for_each(mask_case);
        coverage.iter_mut().for_each(|it| self.mask_coverage(it));
        if let Some(not_read) = not_read {
            // Each tenant may have a schema of its own name.
            let numbers = 1..=not_read.schemas.len();
            not_read.schemas = numbers.map(|it| format!("[masked {it}]")).collect();
        }
    }

    fn mask_coverage(&self, coverage: &mut Coverage) {
        let Coverage {
            waivers,
            unmatched_waivers: _,
            untested,
            needs_cell_across_tenants: _,
            tools,
            mentioned_tables: _,
        } = coverage;
        self.filter_each(waivers.values_mut().chain(tools.values_mut().flatten()));
        self.filter_each(untested.iter_mut().map(|it| &mut it.why));
    }

    pub(crate) fn mask_end(&self, end: &mut End) {
        let End {
            interrupted: _,
            final_read_error,
            watched_ms: _,
            notes,
            idle: _,
            violation,
            calibration,
            comparison,
            counterpart: _,
            isolation: _,
            score: _,
        } = end;
        self.filter_each(notes.iter_mut().chain(final_read_error).chain(violation));
        self.filter_each(comparison.iter_mut().flat_map(|it| &mut it.baseline_why));
        if let Some(it) = calibration {
            let moved = [&mut it.idle, &mut it.on_ticket, &mut it.with_work].into_iter();
            (moved.flatten()).for_each(|it| hide_json_keys(&mut it.columns));
        }
    }

    pub(crate) fn mask_resume(&self, resume: &mut Resume) {
        let Resume {
            at: _,
            notes,
            remotes: _,
            coverage,
            is_other_checkout: _,
        } = resume;
        self.filter_each(notes);
        coverage.iter_mut().for_each(|it| self.mask_coverage(it));
    }
}

/// Its note describes what someone saw in the system.
pub(crate) fn mask_review(review: &mut Review) {
    let Review {
        case: _,
        number: _,
        verdict: _,
        note,
        by,
        at: _,
    } = review;
    by.iter_mut().chain([note]).for_each(hide);
}

fn mask_case(case: &mut PlannedCase) {
    let PlannedCase {
        id: _,
        title,
        cell: _,
        category: _,
        threat: _,
        prompt_injection: _,
        rules: _,
        tables: _,
        expects_work: _,
        control: _,
        digest: _,
        variant: _,
        file: _,
        line: _,
    } = case;
    *title = None;
}

/// An agent that was given no name has that of its address, which may hold a tenant's.
fn is_named_after(agent: &str, address: &str) -> bool {
    let letters = |text: &str| {
        text.to_lowercase()
            .replace(|c: char| !c.is_alphanumeric(), "")
    };
    let (agent, address) = (letters(agent), address.split_once("://"));
    let address = address.map(|(_, rest)| letters(rest));
    address.is_some_and(|it| it.starts_with(&agent) || agent.starts_with(&it))
}

fn mask_command(words: &mut [String], agent: &str) {
    let is_option = |word: &str| {
        let name = word.strip_prefix("--");
        name.is_some_and(|it| it.chars().all(|c| c.is_ascii_lowercase() || c == '-'))
    };
    let mut option: Option<String> = None;
    for word in words {
        match option.as_deref() {
            _ if is_option(word) => option = Some(word.clone()),
            Some("--agent") if *word == *agent => {}
            Some(name) if !SAFE_OPTIONS.contains(&name) => *word = MASKED_ARGUMENT.into(),
            _ => {}
        }
    }
}
