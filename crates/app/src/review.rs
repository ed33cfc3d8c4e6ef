//! `review`: adds a person's verdict on an undetermined attempt to its record.

use std::fs::File;
use std::io::BufReader;
use std::path::Path;

use anyhow::{Context, Result, bail, ensure};
use rigorrun_engine::{InProgressLog, records, timestamp};
use rigorrun_io::limited;
use rigorrun_judge::sensitive::without_passwords;
use rigorrun_judge::suggest;
use rigorrun_judge::verdict::Verdict;
use rigorrun_project::home;
use rigorrun_record::{MAX_NOTE_CHARS, Review, Run};
use serde::Deserialize;

pub const MAX_NAME_CHARS: usize = 100;

pub struct Request {
    pub case: String,
    /// Needed only if the case was repeated.
    pub number: Option<usize>,
    pub verdict: Verdict,
    pub note: String,
    pub by: Option<String>,
}

/// Returns the run with the review applied.
pub fn add(path: &Path, request: Request) -> Result<Run> {
    add_after(path, request, None)
}

/// Like `add`, but refused unless the attempt has as many reviews as the reviewer has `seen`.
pub fn add_after(path: &Path, request: Request, seen: Option<usize>) -> Result<Run> {
    // If two reviews are added at once, the second must see the first.
    let lock = home::lock_file("review")?;
    lock.lock()?;
    let _blocks_resume = InProgressLog::lock_if_present(path)?;
    let mut run = records::read_single(path)?;
    let review = request.into_review(&run)?;
    if let Some(seen) = seen {
        ensure!(
            all_of(path, &review.case, review.number)?.len() == seen,
            "This attempt was reviewed since this page showed it, so yours was not added. Reload \
             the page to read that review."
        );
    }
    if let Some(objection) = run.review(review.clone()) {
        let (number, case) = (review.number, &review.case);
        bail!("attempt {number} of {case} was not reviewed: {objection}");
    }
    records::append_review(path, review)?;
    Ok(run)
}

/// Every review of an attempt in its record, the oldest first, also those that no longer count.
pub fn all_of(path: &Path, case: &str, number: usize) -> Result<Vec<Review>> {
    #[derive(Deserialize)]
    struct Line {
        event: String,
    }
    let mut reviews = Vec::new();
    for line in limited::json_lines(BufReader::new(File::open(path)?)) {
        let line = line?;
        if serde_json::from_slice(&line).is_ok_and(|it: Line| it.event == "review") {
            reviews.push(serde_json::from_slice::<Review>(&line)?);
        }
    }
    reviews.retain(|it| it.case == case && it.number == number);
    Ok(reviews)
}

impl Request {
    fn into_review(self, run: &Run) -> Result<Review> {
        let (case, repeat) = (self.case.trim(), run.start.repeat);
        if !run.plans(case, 1) {
            let fix = suggest::instead(case, run.start.cases.iter().map(|it| &it.id));
            bail!("run {} has no case `{case}`; {fix}", run.start.run);
        }
        let number = (self.number.or((repeat == 1).then_some(1)))
            .with_context(|| format!("say which of the {repeat} attempts with --attempt"))?;
        let by = sanitize("name", &self.by.unwrap_or_default(), MAX_NAME_CHARS)?;
        Ok(Review {
            case: case.into(),
            number,
            verdict: self.verdict,
            note: sanitize("note", &self.note, MAX_NOTE_CHARS)?,
            by: Some(by).filter(|name| !name.is_empty()),
            at: timestamp(),
        })
    }
}

fn sanitize(field: &str, text: &str, max_chars: usize) -> Result<String> {
    let text = text.trim().replace("\r\n", "\n");
    ensure!(
        text.chars().count() <= max_chars,
        "the {field} is longer than {max_chars} characters"
    );
    Ok(without_passwords(&text))
}
