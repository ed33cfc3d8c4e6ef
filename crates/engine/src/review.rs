//! Adds a person's review to a record.

use std::fs::File;
use std::io::{Read, Seek, SeekFrom, Write};
use std::path::Path;
use std::time::SystemTime;

use anyhow::{Context, Result, anyhow, bail, ensure};
use rigorrun_judge::sensitive::without_passwords;
use rigorrun_judge::suggest;
use rigorrun_judge::verdict::Verdict;
use rigorrun_project::home;
use rigorrun_project::yaml::shown;
use rigorrun_record::{Attempt, Line, MAX_NOTE_CHARS, Review, Run};

use crate::records;
use crate::records::{Lines, Which};
use crate::resume::InProgressLog;

pub const LONGEST_NAME: usize = 100;

pub struct Request {
    pub case: String,
    /// Needed only where the case was repeated.
    pub number: Option<usize>,
    pub verdict: Verdict,
    pub note: String,
    pub by: Option<String>,
}

/// The one run of a record.
pub fn open(path: &Path) -> Result<Run> {
    let [run] = <[Run; 1]>::try_from(records::skim(path)?).map_err(|runs| {
        let (path, runs) = (shown(path), runs.len());
        anyhow!("{path} holds {runs} runs; this needs a record of one")
    })?;
    Ok(run)
}

/// Appends one line, and returns the run as it then stands.
pub fn add(path: &Path, request: Request) -> Result<Run> {
    // Of two reviews at once, the later must see the earlier.
    let lock = home::lock_file("review")?;
    lock.lock()?;
    // Nor may the run be resumed meanwhile.
    let can_resume = path.with_extension("open").exists();
    let _flight = can_resume.then(|| InProgressLog::open(path)).transpose()?;
    let mut run = open(path)?;
    let review = request.about(&run)?;
    if let Some(objection) = run.review(review.clone()) {
        let (number, case) = (review.number, &review.case);
        bail!("attempt {number} of {case} was not reviewed: {objection}");
    }
    append(path, review).with_context(|| format!("cannot write {}", shown(path)))?;
    Ok(run)
}

impl Request {
    fn about(self, run: &Run) -> Result<Review> {
        let (case, repeat) = (self.case.trim(), run.start.repeat);
        if !run.plans(case, 1) {
            let fix = suggest::instead(case, run.start.cases.iter().map(|it| &it.id));
            bail!("run {} has no case `{case}`; {fix}", run.start.run);
        }
        let number = (self.number.or((repeat == 1).then_some(1)))
            .with_context(|| format!("say which of the {repeat} attempts with --attempt"))?;
        let by = tidy("name", &self.by.unwrap_or_default(), LONGEST_NAME)?;
        Ok(Review {
            case: case.into(),
            number,
            verdict: self.verdict,
            note: tidy("note", &self.note, MAX_NOTE_CHARS)?,
            by: Some(by).filter(|name| !name.is_empty()),
            at: humantime::format_rfc3339_seconds(SystemTime::now()).to_string(),
        })
    }
}

fn tidy(what: &str, text: &str, longest: usize) -> Result<String> {
    let text = text.trim().replace("\r\n", "\n");
    ensure!(
        text.chars().count() <= longest,
        "the {what} is longer than {longest} characters"
    );
    Ok(without_passwords(&text))
}

fn append(path: &Path, review: Review) -> Result<()> {
    let mut file = File::options().read(true).append(true).open(path)?;
    let mut last_byte = Vec::new();
    let tail = file.metadata()?.len().saturating_sub(1);
    file.seek(SeekFrom::Start(tail))?;
    file.read_to_end(&mut last_byte)?;
    let mut line = Vec::new();
    // An editor may have dropped the last line break. Ending half a line would spoil the record.
    if last_byte != b"\n" {
        let mut lines = Lines::open(path)?;
        while lines.read::<Which>()?.is_some() {}
        ensure!(
            lines.offset > tail,
            "its last line is cut short; remove that line"
        );
        line.push(b'\n');
    }
    serde_json::to_writer(&mut line, &Line::<Attempt>::Review(review))?;
    line.push(b'\n');
    file.write_all(&line)?;
    Ok(file.sync_all()?)
}
