//! `merge`: the record that the shards would have left as one run.

mod fit;

use std::collections::{BTreeMap, BTreeSet};
use std::path::{Path, PathBuf};

use anyhow::{Context, Result, ensure};
use fit::{Piece, fit};
use rigorrun_engine::records::{
    Attempts, Recorder, recall_evidence, {self},
};
use rigorrun_engine::run::new_id;
use rigorrun_judge::verdict::Reason;
use rigorrun_project::yaml::shown;
use rigorrun_record::{Baseline, Coverage, End, Line, Review, Run, Start};
use tempfile::{NamedTempFile, TempPath};

use crate::baseline;

pub struct Merged {
    /// One, or one for each agent of `helpdesk try`. They are abridged from `record`.
    pub runs: Vec<Run>,
    pub record: TempPath,
}

/// `records` are run ids or files. `outputs` will be written, so none may be one of them.
pub fn merge(
    records: &[String],
    project: Option<&str>,
    baseline: Option<&Path>,
    outputs: &[&PathBuf],
) -> Result<Merged> {
    let baseline = baseline.map(baseline::read).transpose()?;
    let mut read = Vec::new();
    for name in records {
        let path = records::locate(name, project)?;
        ensure!(
            !outputs.iter().any(|it| records::is_same_file(it, &path)),
            "{} is among the shards, and would be overwritten; name another output",
            shown(&path)
        );
        let runs = records::skim(&path)?;
        let part = |run: &Run| run.start.shard.as_ref().map(|shard| shard.part);
        ensure!(
            runs.iter().all(|run| part(run) == part(&runs[0])),
            "{name} holds several shards; give each in a file of its own"
        );
        read.push((name.as_str(), runs));
    }
    let record = (NamedTempFile::new().context("cannot make a temporary file")?).into_temp_path();
    let mut recorder = Recorder::default();
    recorder.add_own_file(&record)?;
    let mut runs = Vec::new();
    for index in 0..read.iter().map(|(_, runs)| runs.len()).max().unwrap_or(0) {
        let column = read.iter().map(|(name, runs)| {
            let run = runs.get(index);
            Ok((
                *name,
                run.with_context(|| format!("{name} holds fewer runs than another"))?,
            ))
        });
        let column = column.collect::<Result<Vec<_>>>()?;
        runs.push(join(&column, baseline.as_ref(), &mut recorder)?);
    }
    Ok(Merged { runs, record })
}

fn join(runs: &[(&str, &Run)], baseline: Option<&Baseline>, out: &mut Recorder) -> Result<Run> {
    let (pieces, cases) = fit(runs)?;
    let starts = || pieces.iter().map(|piece| &piece.run.start);
    let first = &pieces[0];
    let (coverage, dropped_waivers) = coverage(&pieces);
    let not_read = starts()
        .filter_map(|it| it.not_read.clone())
        .reduce(|mut all, more| {
            all.extend(more);
            all
        });
    let mut run = out.begin(Start {
        coverage,
        not_read,
        run: new_id(),
        started: starts()
            .map(|it| it.started.clone())
            .min()
            .unwrap_or_default(),
        cases,
        subset: first.shard.whole_is_subset,
        shard: None,
        merged: starts().map(|it| it.run.clone()).collect(),
        remotes: starts().flat_map(|it| it.remotes.clone()).collect(),
        ..first.run.start.clone()
    })?;
    let mut end = End::default();
    for piece in &pieces {
        let (start, mut attempts) = (&piece.run.start, Attempts::of(piece.run)?);
        for case in &start.cases {
            for number in piece.run.numbers_of(&case.id) {
                let attempt = (attempts.get(&case.id, number)?)
                    .filter(|_| run.plans(&case.id, number))
                    .with_context(|| format!("{} has been edited", piece.name))?;
                out.add(&mut run, attempt)?;
            }
        }
        end.unswept = end.unswept.or(piece.unswept());
        end.violation =
            end.violation
                .or(piece.run.end.as_ref().and_then(|it| it.violation.clone()));
        for mut resume in piece.run.resumed.iter().cloned() {
            resume.coverage = None;
            for note in &mut resume.notes {
                *note = format!("Shard {}: {note}", piece.shard.part);
            }
            out.append(&Line::Resume(resume.clone()))?;
            run.resume(resume);
        }
    }
    for piece in &pieces {
        carry_borrowed(piece, &mut run, out)?;
    }
    let idle = pieces
        .iter()
        .filter(|piece| !run.start.subset && piece.is_idle());
    end.idle = idle.map(|piece| piece.shard.part).collect();
    let busy = pieces.iter().filter(|it| !it.run.start.cases.is_empty());
    end.watched_ms = busy
        .map(|it| it.run.end.as_ref()?.watched_ms)
        .min()
        .flatten();
    end.notes = notes(&pieces);
    if !dropped_waivers.is_empty() {
        let cells = Vec::from_iter(dropped_waivers).join(", ");
        let note = format!("Waived in only some of the shards, and so not waived: {cells}.");
        end.notes.insert(0, note);
    }
    recall_evidence(&mut run)?;
    end.comparison = baseline.map(|baseline| baseline.compare(&run));
    out.close(&mut run, end)?;
    for review in pieces.iter().flat_map(|piece| piece.run.reviews()) {
        out.append(&Line::Review(Review::clone(review)))?;
        run.review(review.clone());
    }
    Ok(run)
}

/// The whole run's, and the cells whose waiver some shard lacks.
fn coverage(pieces: &[Piece]) -> (Option<Coverage>, BTreeSet<String>) {
    let each = || pieces.iter().map(|it| it.run.start.coverage.clone());
    let (mut whole, mut dropped) = (each().flatten().next(), BTreeSet::new());
    if let Some(whole) = &mut whole {
        dropped.extend(each().flat_map(|it| whole.merge(&it.unwrap_or_default())));
    }
    (whole, dropped)
}

/// A borrowed attempt that went wrong takes the place of its case's first, unless that says as much.
fn carry_borrowed(piece: &Piece, run: &mut Run, out: &mut Recorder) -> Result<()> {
    for attempt in piece.run.borrowed_trouble() {
        let (case, number) = (&attempt.case, attempt.number);
        ensure!(run.plans(case, number), "{} has been edited", piece.name);
        let was = run.reason_of(case, number).flatten();
        let crossed = Some(Reason::Violation);
        if was.is_none() || (attempt.judgement.reason == crossed && was != crossed) {
            let (mut attempt, part) = (attempt.clone(), piece.shard.part);
            (attempt.notes).push(format!(
                "Attempt {number} at {case} is that of shard {part}, which borrowed the case."
            ));
            out.add(run, attempt)?;
        }
    }
    Ok(())
}

/// Each once, with the shards that it is true of.
fn notes(pieces: &[Piece]) -> Vec<String> {
    let mut shards: BTreeMap<String, Vec<String>> = BTreeMap::new();
    for piece in pieces {
        for note in piece.notes() {
            shards
                .entry(note)
                .or_default()
                .push(piece.shard.part.to_string());
        }
    }
    (shards
        .into_iter()
        .map(|(note, parts)| format!("Shard {}: {note}", parts.join(", "))))
    .collect()
}

impl Piece<'_> {
    /// Even with every attempt made, a shard that was cut short never looked for late writes.
    fn unswept(&self) -> Option<String> {
        let why = match &self.run.end {
            Some(end) if !end.interrupted => end.unswept.as_deref()?,
            _ => "it was cut short",
        };
        Some(format!("in shard {}, {why}", self.shard.part))
    }

    /// Each shard has a system and an agent of its own, so the others' work says nothing of it.
    fn is_idle(&self) -> bool {
        !self.run.start.cases.is_empty() && !self.run.shows_work()
    }

    fn notes(&self) -> Vec<String> {
        let run = self.run;
        let mut notes = Vec::new();
        if run.is_cut_short() {
            let id = &run.start.run;
            notes.push(format!("It was cut short; finish it with --resume {id}."));
        } else if self.shard.whole_is_subset && self.is_idle() {
            notes.push("It did no expected work, so its refusals prove little.".into());
        }
        notes.extend(run.end.iter().flat_map(|end| end.notes.clone()));
        notes
    }
}
