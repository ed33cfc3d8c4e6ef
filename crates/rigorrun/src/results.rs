//! Writes runs in the formats that were asked for.

use std::fs;
use std::io::{self, BufWriter, Write};
use std::path::{Path, PathBuf, absolute};

use anyhow::{Context, Error, Result, ensure};
use rigorrun_engine::records::{Attempts, ensure_writable};
use rigorrun_io::private_file;
use rigorrun_record::{Outcome, Run};
use rigorrun_report::github;

use crate::args::Output;
use crate::console;

impl Output {
    /// Finds a path that cannot be written before a run, not after it.
    pub fn prepare(&self) -> Result<()> {
        ensure!(
            !self.masked || self.record.is_none(),
            "a record is never masked, so --record cannot go with --masked; leave one of them out"
        );
        ensure!(
            !self.masked || !rigorrun_io::log::is_enabled(),
            "the log is never masked, so -v cannot go with --masked; leave one of them out"
        );
        prepare_paths(&self.files())
    }

    pub fn files(&self) -> [&Option<PathBuf>; 5] {
        [
            &self.report,
            &self.junit,
            &self.sarif,
            &self.github,
            &self.record,
        ]
    }

    /// Returns the worst of the runs' outcomes. A file that cannot be written never hides a fail.
    pub fn write(&self, runs: &[Run]) -> Outcome {
        let text = |run: &Run| console::terminal().render(run);
        self.write_as(runs, text, rigorrun_report::html)
    }

    /// With `text` for the terminal, and `page` for the HTML report. Both are given the runs as they
    /// are to be shown, and must show no other.
    pub fn write_as(
        &self,
        runs: &[Run],
        text: impl Fn(&Run) -> String,
        page: impl Fn(&[Run]) -> String,
    ) -> Outcome {
        let masked = self
            .masked
            .then(|| Vec::from_iter(runs.iter().map(Run::masked)));
        let runs = masked.as_deref().unwrap_or(runs);
        let mut printed = Ok(());
        for (index, run) in runs.iter().enumerate() {
            match (self.json, index) {
                (true, _) => printed = printed.and_then(|()| print_json(run)),
                (false, 0) => console::print(&text(run)),
                (false, _) => console::print(&format!("\n{}", text(run))),
            }
        }
        let report = (self.report.as_ref()).map(|path| save_privately(path, page(runs)));
        let junit = (self.junit.as_ref()).map(|path| save(path, rigorrun_report::junit(runs)?));
        let sarif = (self.sarif.as_ref())
            .map(|path| save(path, rigorrun_report::sarif(runs).map_err(Error::msg)?));
        let github = self.github.as_ref().map(|path| write_github(path, runs));
        let failures = report
            .into_iter()
            .chain(junit)
            .chain(sarif)
            .chain(github)
            .chain([printed])
            .filter_map(Result::err);
        let outcomes = runs.iter().map(|run| run.summary().outcome);
        let worst = outcomes
            .chain(failures.map(|error| console::error(&error)))
            .max();
        worst.unwrap_or(Outcome::Undetermined)
    }
}

fn print_json(run: &Run) -> Result<()> {
    let mut attempts = Attempts::of(run)?;
    let mut out = BufWriter::with_capacity(64 << 10, io::stdout().lock());
    let fetch = |case: &str, number| attempts.get(case, number).map_err(io::Error::other);
    let written = rigorrun_report::write_json(run, &mut out, fetch)
        .and_then(|()| writeln!(out))
        .and_then(|()| out.flush());
    match written {
        // A reader that has gone away, as `head` does, must not change the exit code.
        Err(error) if error.kind() == io::ErrorKind::BrokenPipe => Ok(()),
        written => written.context("cannot print the result"),
    }
}

pub fn prepare_paths(paths: &[&Option<PathBuf>]) -> Result<()> {
    let mut seen = Vec::new();
    for path in paths.iter().copied().flatten() {
        let whole = absolute(path)?;
        ensure!(
            !seen.contains(&whole),
            "two outputs name {}; give each its own file",
            path.display()
        );
        seen.push(whole);
        ensure_writable(path)?;
    }
    Ok(())
}

/// For the HTML report, which shows changed rows.
fn save_privately(path: &Path, contents: String) -> Result<()> {
    private_file::create(path).with_context(|| format!("cannot write {}", path.display()))?;
    save(path, contents)
}

pub fn save(path: &Path, contents: String) -> Result<()> {
    fs::write(path, contents).with_context(|| format!("cannot write {}", path.display()))?;
    console::status(&format!("Wrote {}", path.display()));
    Ok(())
}

/// GitHub also reads workflow commands from standard error, which keeps standard output for the result.
fn write_github(summary: &Path, runs: &[Run]) -> Result<()> {
    let _ = write!(
        io::stderr(),
        "{}",
        runs.iter().map(github::annotations).collect::<String>()
    );
    let page: String = runs.iter().map(github::summary).collect();
    (fs::File::options().append(true).create(true).open(summary))
        .and_then(|mut file| file.write_all(page.as_bytes()))
        .with_context(|| format!("cannot write {}", summary.display()))
}
