//! Reading a record: whole, abridged, one attempt at a time, or only how it came out.

use std::collections::HashMap;
use std::fs::File;
use std::io::{BufRead, Read, Seek, SeekFrom};
use std::path::Path;

use anyhow::{Context, Result, bail, ensure};
use rigorrun_record::{Attempt, Line, Origin, Run, Score, Start};

use super::DEMO;
use super::lines::{Lines, Which, parse};

/// Room for a last line, unless it compares thousands of cases.
const TAIL: u64 = 64 << 10;

const MAX_BYTES: u64 = 2 << 30;
const MAX_RUNS: usize = 100;
/// Each case counts up to its highest attempt number. No record within `MAX_BYTES` has so many.
const MAX_ATTEMPTS: usize = 5_000_000;

/// The runs in a record, with every attempt: one, or one for each agent of `helpdesk try`.
pub fn read(path: &Path) -> Result<Vec<Run>> {
    gather(&mut open_whole(path)?, |start, _| Run::new(start))
}

/// Like `read`, in memory that hardly grows with the repeats: see `Run::abridged`.
pub fn skim(path: &Path) -> Result<Vec<Run>> {
    let mut runs = gather(&mut open_whole(path)?, |start, offset| {
        let path = path.into();
        Run::abridged(start, Origin { path, offset })
    })?;
    runs.iter_mut().try_for_each(recall_evidence)?;
    Ok(runs)
}

/// A real model's run on the helpdesk twin, as `scripts/record-demo` left it.
pub fn demo() -> Result<Vec<Run>> {
    let mut lines = Lines::new("the demo".into(), DEMO);
    // No command here would run its model again.
    gather(&mut lines, |start, _| {
        Run::new(Start {
            command: Vec::new(),
            ..start
        })
    })
}

fn open_whole(path: &Path) -> Result<Lines> {
    let lines = Lines::open(path)?;
    ensure!(
        path.metadata()?.len() <= MAX_BYTES,
        "{} is over the limit of {} GiB for a record",
        lines.name(),
        MAX_BYTES >> 30
    );
    Ok(lines)
}

fn gather(lines: &mut Lines<impl BufRead>, begin: impl Fn(Start, u64) -> Run) -> Result<Vec<Run>> {
    let mut runs: Vec<Run> = Vec::new();
    let mut attempts = 0;
    while let Some(line) = lines.read::<Attempt>()? {
        match (line, runs.last_mut()) {
            (Line::Start(start), _) => runs.push(begin(start, lines.offset)),
            (Line::Attempt(attempt), Some(run)) => {
                ensure!(
                    run.plans(&attempt.case, attempt.number),
                    "{}: the run has no attempt {} of a case `{}`",
                    lines.place(),
                    attempt.number,
                    attempt.case
                );
                attempts += attempt
                    .number
                    .saturating_sub(run.highest_number(&attempt.case));
                ensure!(
                    attempts <= MAX_ATTEMPTS,
                    "{}: the record is over the limit of {MAX_ATTEMPTS} attempts",
                    lines.place()
                );
                run.add(attempt);
            }
            (Line::Borrowed(attempt), Some(run)) => run.add_borrowed(attempt),
            (Line::Resume(resume), Some(run)) => run.resume(resume),
            (Line::End(end), Some(run)) => run.close(end),
            (Line::Review(review), Some(run)) => drop(run.review(review)),
            (_, None) => bail!("{}: the record's first line is missing", lines.place()),
        }
        ensure!(
            runs.len() <= MAX_RUNS,
            "{}: the record is over the limit of {MAX_RUNS} runs; split it",
            lines.place()
        );
    }
    ensure!(!runs.is_empty(), "{} holds no run", lines.name());
    Ok(runs)
}

/// Makes sure that an abridged run holds the attempt that explains each case's verdict.
pub fn recall_evidence(run: &mut Run) -> Result<()> {
    if run.lacks_evidence() {
        let mut attempts = Attempts::of(run)?;
        let telling = run.telling_attempts().into_iter();
        let found = telling.map(|(case, number)| attempts.get(&case, number));
        for attempt in found.collect::<Result<Vec<_>>>()?.into_iter().flatten() {
            run.recall(attempt);
        }
    }
    Ok(())
}

/// Every attempt of a run, fetched one at a time from its record if the run is abridged.
pub struct Attempts<'a> {
    run: &'a Run,
    lines: Option<Lines>,
    /// Where each attempt's latest line starts, by case and number.
    offsets: HashMap<String, Vec<u64>>,
}

impl<'a> Attempts<'a> {
    pub fn of(run: &'a Run) -> Result<Self> {
        let mut offsets: HashMap<String, Vec<u64>> = HashMap::new();
        let index = |origin: &Origin| {
            let mut lines = Lines::open(&origin.path)?;
            lines.go_to(origin.offset)?;
            lines.read::<Which>()?;
            while let Some(line) = lines.read::<Which>()? {
                match line {
                    Line::Start(_) => break,
                    Line::Attempt(Which { case, number }) if run.plans(&case, number) => {
                        let offsets = offsets.entry(case).or_default();
                        offsets.resize(offsets.len().max(number), 0);
                        offsets[number - 1] = lines.offset;
                    }
                    _ => {}
                }
            }
            anyhow::Ok(lines)
        };
        let lines = run.origin().map(index).transpose()?;
        Ok(Self {
            run,
            lines,
            offsets,
        })
    }

    /// `None` if it was never judged.
    pub fn get(&mut self, case: &str, number: usize) -> Result<Option<Attempt>> {
        if !self.run.plans(case, number) || !self.run.has_judged(case, number) {
            return Ok(None);
        }
        let Some(lines) = &mut self.lines else {
            return Ok(self.run.attempt(case, number).cloned());
        };
        let changed = || format!("the record of run {} has changed", self.run.start.run);
        let offset = self.offsets.get(case).and_then(|it| it.get(number - 1));
        lines.go_to(*offset.with_context(changed)?)?;
        let Some(Line::Attempt(mut attempt)) = lines.read()? else {
            bail!(changed());
        };
        if let Some(end) = &self.run.end {
            end.relabel(&mut attempt);
        }
        Ok(Some(attempt))
    }
}

/// How a run came out, for a list of runs.
pub struct Headline {
    pub start: Start,
    pub score: Score,
    /// False for a run that was killed, or is still going.
    pub has_ended: bool,
}

/// Of a record in `runs/`. Only its first and last lines are read, where the last has the score.
pub fn headline(path: &Path) -> Result<Headline> {
    let first = Lines::open(path)?.read::<Which>()?;
    if let (Some(Line::Start(start)), Some(score)) = (first, last_score(path)) {
        return Ok(Headline {
            start,
            score,
            has_ended: true,
        });
    }
    let run = skim(path)?.swap_remove(0);
    Ok(Headline {
        score: run.score(),
        has_ended: run.end.is_some(),
        start: run.start,
    })
}

fn last_score(path: &Path) -> Option<Score> {
    let (mut file, mut tail) = (File::open(path).ok()?, Vec::new());
    let from = file.metadata().ok()?.len().saturating_sub(TAIL);
    file.seek(SeekFrom::Start(from)).ok()?;
    file.read_to_end(&mut tail).ok()?;
    match parse::<Which>(String::from_utf8_lossy(&tail).lines().next_back()?) {
        Ok(Ok(Line::End(end))) => end.score,
        // Also after a review, which counts only beside the attempt that it names.
        _ => None,
    }
}
