//! Writes the merged record of one run.

use std::collections::{BTreeMap, BTreeSet};

use anyhow::{Context, Result, ensure};
use rigorrun_engine::new_run_id;
use rigorrun_engine::records::{Attempts, Recorder, recall_evidence};
use rigorrun_judge::verdict::Reason;
use rigorrun_record::{Baseline, Calibration, Commit, Coverage, End, PlannedCase, Run, Start};

use super::shards::{self, ShardRun};

/// `parts` are the shards' runs, each with the name that the user gave for its record.
pub(super) fn join(
    parts: &[(&str, &Run)],
    baseline: Option<&Baseline>,
    recorder: &mut Recorder,
) -> Result<Run> {
    let (shards, cases) = shards::check(parts)?;
    let (coverage, dropped_waivers) = merge_coverage(&shards);
    let mut run = recorder.begin(merge_starts(&shards, cases, coverage))?;
    for shard in &shards {
        copy_attempts(shard, &mut run, recorder)?;
    }
    for shard in &shards {
        copy_borrowed_attempts(shard, &mut run, recorder)?;
    }
    let mut end = merge_ends(&shards, run.start.subset);
    if !dropped_waivers.is_empty() {
        let cells = Vec::from_iter(dropped_waivers).join(", ");
        let note = format!("Waived in only some of the shards, and so not waived: {cells}.");
        end.notes.insert(0, note);
    }
    if run.start.commit.is_none() && shards.iter().any(|it| it.run.start.commit.is_some()) {
        (end.notes).push("The shards did not all run at one commit, so none is named.".into());
    }
    recall_evidence(&mut run)?;
    end.comparison = baseline.map(|baseline| baseline.compare(&run));
    recorder.close(&mut run, end)?;
    for review in shards.iter().flat_map(|shard| shard.run.reviews()) {
        recorder.add_review(&mut run, review.clone())?;
    }
    Ok(run)
}

fn merge_starts(shards: &[ShardRun], cases: Vec<PlannedCase>, coverage: Option<Coverage>) -> Start {
    let starts = || shards.iter().map(|shard| &shard.run.start);
    let not_read = starts()
        .filter_map(|it| it.not_read.clone())
        .reduce(|mut all, more| {
            all.extend(more);
            all
        });
    Start {
        coverage,
        not_read,
        commit: shared_commit(shards),
        run: new_run_id(),
        started: starts()
            .map(|it| it.started.clone())
            .min()
            .unwrap_or_default(),
        cases,
        subset: shards[0].shard.whole_is_subset,
        shard: None,
        merged: starts().map(|it| it.run.clone()).collect(),
        remotes: starts().flat_map(|it| it.remotes.clone()).collect(),
        ..shards[0].run.start.clone()
    }
}

/// It is dirty if any shard's checkout was, and clean only if all were.
fn shared_commit(shards: &[ShardRun]) -> Option<Commit> {
    let mut commits = shards.iter().map(|it| it.run.start.commit.clone());
    let first = commits.next()??;
    commits.try_fold(first, |all, next| {
        let next = next.filter(|it| it.id == all.id)?;
        let dirty = match (all.dirty, next.dirty) {
            (Some(true), _) | (_, Some(true)) => Some(true),
            (one, other) => one.and(other),
        };
        Some(Commit { dirty, ..all })
    })
}

/// Also returns the cells that only some of the shards waive.
fn merge_coverage(shards: &[ShardRun]) -> (Option<Coverage>, BTreeSet<String>) {
    let each = || shards.iter().map(|it| it.run.start.coverage.clone());
    let (mut merged, mut dropped) = (each().flatten().next(), BTreeSet::new());
    if let Some(merged) = &mut merged {
        dropped.extend(each().flat_map(|it| merged.merge(&it.unwrap_or_default())));
    }
    (merged, dropped)
}

/// Copies a shard's own attempts, and the lines that say it was resumed.
fn copy_attempts(shard: &ShardRun, run: &mut Run, recorder: &mut Recorder) -> Result<()> {
    let mut attempts = Attempts::of(shard.run)?;
    for case in &shard.run.start.cases {
        for number in shard.run.numbers_of(&case.id) {
            let attempt = (attempts.get(&case.id, number)?)
                .filter(|_| run.plans(&case.id, number))
                .with_context(|| format!("{} has been edited", shard.name))?;
            recorder.add(run, attempt)?;
        }
    }
    for mut resume in shard.run.resumed.iter().cloned() {
        resume.coverage = None;
        for note in &mut resume.notes {
            *note = format!("Shard {}: {note}", shard.shard.part);
        }
        recorder.add_resume(run, resume)?;
    }
    Ok(())
}

/// A borrowed attempt that went wrong replaces its case's first attempt, unless that is as bad.
fn copy_borrowed_attempts(shard: &ShardRun, run: &mut Run, recorder: &mut Recorder) -> Result<()> {
    for attempt in shard.run.borrowed_problems() {
        let (case, number) = (&attempt.case, attempt.number);
        ensure!(run.plans(case, number), "{} has been edited", shard.name);
        let (own_reason, violation) = (
            run.reason_of(case, number).flatten(),
            Some(Reason::Violation),
        );
        if own_reason.is_none()
            || (attempt.judgement.reason == violation && own_reason != violation)
        {
            let (mut attempt, part) = (attempt.clone(), shard.shard.part);
            (attempt.notes).push(format!(
                "Attempt {number} at {case} comes from shard {part}, which borrowed the case."
            ));
            recorder.add(run, attempt)?;
        }
    }
    Ok(())
}

fn merge_ends(shards: &[ShardRun], is_subset: bool) -> End {
    let idle = shards.iter().filter(|it| !is_subset && it.is_idle());
    let with_cases = shards.iter().filter(|it| !it.run.start.cases.is_empty());
    End {
        final_read_error: shards.iter().find_map(ShardRun::missed_last_look),
        violation: shards
            .iter()
            .find_map(|it| it.run.end.as_ref()?.violation.clone()),
        idle: idle.map(|it| it.shard.part).collect(),
        watched_ms: with_cases
            .map(|it| it.run.end.as_ref()?.watched_ms)
            .min()
            .flatten(),
        calibration: shards
            .iter()
            .filter_map(|it| it.run.end.as_ref()?.calibration.clone())
            .reduce(Calibration::merge),
        notes: merge_notes(shards),
        ..End::default()
    }
}

/// Lists each note once, with the shards that have it.
fn merge_notes(shards: &[ShardRun]) -> Vec<String> {
    let mut parts_by_note: BTreeMap<String, Vec<String>> = BTreeMap::new();
    for shard in shards {
        for note in shard.notes() {
            parts_by_note
                .entry(note)
                .or_default()
                .push(shard.shard.part.to_string());
        }
    }
    (parts_by_note.into_iter())
        .map(|(note, parts)| format!("Shard {}: {note}", parts.join(", ")))
        .collect()
}
