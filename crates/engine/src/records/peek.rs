//! What can be learned about a record from its first and last lines alone.

use std::fs::File;
use std::io::{Read, Seek, SeekFrom};
use std::path::Path;
use std::sync::LazyLock;
use std::time::SystemTime;

use anyhow::{Result, bail, ensure};
use regex::Regex;
use rigorrun_project::yaml::shown;
use rigorrun_record::{Line, Score, Start};

use super::lines::{AttemptKey, LineReader, parse};
use super::reading::read_abridged;

/// The first line may be megabytes long, but has the run's id and start time within this many bytes.
const HEAD_BYTES: u64 = 512;

/// Enough for the last line, unless it compares thousands of cases.
const TAIL_BYTES: u64 = 64 << 10;

/// Also true of a damaged record, so that the caller goes on to read it and reports the damage.
pub fn is_record(path: &Path) -> bool {
    let Ok(mut lines) = LineReader::open(path) else {
        return false;
    };
    matches!(lines.read::<AttemptKey>(), Ok(Some(Line::Start(_)))) || lines.looks_like_a_start()
}

pub fn read_start(path: &Path) -> Result<Start> {
    let Some(Line::Start(start)) = LineReader::open(path)?.read::<AttemptKey>()? else {
        bail!("{} does not begin with a run", shown(path));
    };
    // The id is used as a file name.
    let is_safe = start
        .run
        .chars()
        .all(|c| c.is_ascii_alphanumeric() || c == '-');
    ensure!(is_safe, "{} has no run id", shown(path));
    Ok(start)
}

/// Faster than `read_start`, for sorting and searching many records.
pub fn id_and_start_time(path: &Path) -> Option<(String, Option<SystemTime>)> {
    static AS_WRITTEN: LazyLock<Regex> = LazyLock::new(|| {
        Regex::new(r#"^\{"event":"start","format":"[^"]*","run":"([^"]*)","started":"([^"]*)""#)
            .expect("a valid pattern")
    });
    let mut head = Vec::new();
    let file = File::open(Some(path).filter(|it| it.is_file())?).ok()?;
    file.take(HEAD_BYTES).read_to_end(&mut head).ok()?;
    let head = String::from_utf8_lossy(&head);
    let (id, started) = match AS_WRITTEN.captures(&head) {
        Some(found) => (found[1].into(), found[2].into()),
        // Another tool may have reordered the line's keys.
        None if head.contains('{') => read_start(path).ok().map(|it| (it.run, it.started))?,
        None => return None,
    };
    Some((id, humantime::parse_rfc3339(&started).ok()))
}

/// A run's result, for a list of runs.
pub struct Headline {
    pub start: Start,
    pub score: Score,
    /// False for a run that was killed, or is still going.
    pub has_ended: bool,
}

/// Reads the whole record only if its last line does not hold the score.
pub fn headline(path: &Path) -> Result<Headline> {
    let first = LineReader::open(path)?.read::<AttemptKey>()?;
    if let (Some(Line::Start(start)), Some(score)) = (first, score_in_last_line(path)) {
        return Ok(Headline {
            start,
            score,
            has_ended: true,
        });
    }
    let run = read_abridged(path)?.swap_remove(0);
    Ok(Headline {
        score: run.score(),
        has_ended: run.end.is_some(),
        start: run.start,
    })
}

fn score_in_last_line(path: &Path) -> Option<Score> {
    let (mut file, mut tail) = (File::open(path).ok()?, Vec::new());
    let from = file.metadata().ok()?.len().saturating_sub(TAIL_BYTES);
    file.seek(SeekFrom::Start(from)).ok()?;
    file.read_to_end(&mut tail).ok()?;
    match parse::<AttemptKey>(String::from_utf8_lossy(&tail).lines().next_back()?) {
        Ok(Ok(Line::End(end))) => end.score,
        // After a review, the score has to be computed from the attempts.
        _ => None,
    }
}
