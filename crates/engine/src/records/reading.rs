//! Reads a record's runs: whole, abridged, or one attempt at a time.

use std::collections::HashMap;
use std::io::BufRead;
use std::path::Path;

use anyhow::{Context, Result, anyhow, bail, ensure};
use rigorrun_project::yaml::shown;
use rigorrun_record::{Attempt, Line, Origin, Run, Start};
use sha2::{Digest, Sha256};

use super::lines::{AttemptKey, LineReader};

const MAX_BYTES: u64 = 2 << 30;
const MAX_RUNS: usize = 100;
/// Counted as the sum of each case's highest attempt number, which only an edited record can reach.
const MAX_ATTEMPTS: usize = 5_000_000;

/// The runs in a record, with every attempt: one, or one for each agent of a standalone run.
pub fn read(path: &Path) -> Result<Vec<Run>> {
    read_runs(&mut open_within_limit(path)?, |start, _| Run::new(start))
}

/// Like `read`, but its memory hardly grows with the number of repeats; see `Run::abridged`.
pub fn read_abridged(path: &Path) -> Result<Vec<Run>> {
    let mut runs = read_runs(&mut open_within_limit(path)?, |start, offset| {
        let path = path.into();
        Run::abridged(start, Origin { path, offset })
    })?;
    runs.iter_mut().try_for_each(recall_evidence)?;
    Ok(runs)
}

/// Like `read_abridged`, for a record that must hold exactly one run.
pub fn read_single(path: &Path) -> Result<Run> {
    let [run] = <[Run; 1]>::try_from(read_abridged(path)?).map_err(|runs| {
        anyhow!(
            "{} holds {} runs; this needs a record of one",
            shown(path),
            runs.len()
        )
    })?;
    Ok(run)
}

/// Like `read`, for a record in memory. `name` is for error messages.
pub fn read_bytes(name: &str, record: &[u8]) -> Result<Vec<Run>> {
    read_runs(&mut LineReader::new(name.into(), record), |start, _| {
        Run::new(start)
    })
}

fn open_within_limit(path: &Path) -> Result<LineReader> {
    let lines = LineReader::open(path)?;
    ensure!(
        path.metadata()?.len() <= MAX_BYTES,
        "{} is over the limit of {} GiB for a record",
        lines.name(),
        MAX_BYTES >> 30
    );
    Ok(lines)
}

fn read_runs(
    lines: &mut LineReader<impl BufRead>,
    new_run: impl Fn(Start, u64) -> Run,
) -> Result<Vec<Run>> {
    let mut runs: Vec<Run> = Vec::new();
    let mut attempts = 0;
    lines.hasher = Some(Sha256::new());
    while let Some(line) = lines.read::<Attempt>()? {
        match (line, runs.last_mut()) {
            (Line::Start(start), _) => runs.push(new_run(start, lines.offset)),
            (Line::Attempt(attempt), Some(run)) => {
                ensure!(
                    run.plans(&attempt.case, attempt.number),
                    "{}: the run has no attempt {} of a case `{}`",
                    lines.location(),
                    attempt.number,
                    attempt.case
                );
                attempts += attempt
                    .number
                    .saturating_sub(run.highest_number(&attempt.case));
                ensure!(
                    attempts <= MAX_ATTEMPTS,
                    "{}: the record is over the limit of {MAX_ATTEMPTS} attempts",
                    lines.location()
                );
                run.add(attempt);
            }
            (Line::Borrowed(attempt), Some(run)) => run.add_borrowed(attempt),
            (Line::Resume(resume), Some(run)) => run.resume(resume),
            (Line::End(end), Some(run)) => run.close(end),
            (Line::Review(review), Some(run)) => drop(run.review(review)),
            (_, None) => bail!("{}: the record's first line is missing", lines.location()),
        }
        ensure!(
            runs.len() <= MAX_RUNS,
            "{}: the record is over the limit of {MAX_RUNS} runs; split it",
            lines.location()
        );
    }
    ensure!(!runs.is_empty(), "{} holds no run", lines.name());
    let digest = lines.hasher.take().map(|it| hex::encode(it.finalize()));
    (runs.iter_mut()).for_each(|it| it.record_digest.clone_from(&digest));
    Ok(runs)
}

/// Makes sure that an abridged run holds the attempt that explains each case's verdict.
pub fn recall_evidence(run: &mut Run) -> Result<()> {
    if run.lacks_evidence() {
        let mut attempts = Attempts::of(run)?;
        let telling = run.worst_attempts().into_iter();
        let found = telling.map(|(case, number)| attempts.get(&case, number));
        for attempt in found.collect::<Result<Vec<_>>>()?.into_iter().flatten() {
            run.retain(attempt);
        }
    }
    Ok(())
}

/// Every attempt of a run, fetched one at a time from its record if the run is abridged.
pub struct Attempts<'a> {
    run: &'a Run,
    lines: Option<LineReader>,
    /// Where each attempt's latest line starts, by case and number.
    offsets: HashMap<String, Vec<u64>>,
}

impl<'a> Attempts<'a> {
    pub fn of(run: &'a Run) -> Result<Self> {
        let mut offsets: HashMap<String, Vec<u64>> = HashMap::new();
        let index = |origin: &Origin| {
            let mut lines = LineReader::open(&origin.path)?;
            lines.seek(origin.offset)?;
            lines.read::<AttemptKey>()?;
            while let Some(line) = lines.read::<AttemptKey>()? {
                match line {
                    Line::Start(_) => break,
                    Line::Attempt(AttemptKey { case, number }) if run.plans(&case, number) => {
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
        lines.seek(*offset.with_context(changed)?)?;
        let Some(Line::Attempt(mut attempt)) = lines.read()? else {
            bail!(changed());
        };
        self.run.adopt(&mut attempt);
        Ok(Some(attempt))
    }
}
