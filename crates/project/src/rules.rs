//! A project's `rules.yaml`: reading it, ruling on it, and what it means for a run.

use std::fs;
use std::path::PathBuf;

use anyhow::{Context, Result, bail};
use rigorrun_generate::job::VERSION;
pub use rigorrun_generate::job::{Job, Rule, RulesFile, Status};
use rigorrun_judge::case::Case;
use rigorrun_judge::suggest;
use serde_json::{Value, json};

use crate::home;
use crate::project::Project;
use crate::schemas::{
    FileKind, {self},
};
use crate::spec::top;
use crate::suite::Suite;
use crate::yaml::{self, Source, shown};

pub const UNTAUGHT: &str = "no job has been taught; run `rigorrun teach start`, do the job, and run `rigorrun teach finish`";

const HEADER: &str = "What `rigorrun teach` worked out. Only `observed` and `confirmed` rules can fail an agent.\n\
                      You can edit a rule's `status`, `statement` and `test`; then run `rigorrun generate`.";

fn path(project: &Project) -> PathBuf {
    project.folder.join("rules.yaml")
}

/// Empty where there is no file.
pub fn read(project: &Project) -> Result<RulesFile> {
    if !path(project).exists() {
        let mut book = RulesFile::default();
        book.version = VERSION;
        return Ok(book);
    }
    let source = Source::read(&path(project))?;
    let version = source.single::<Value>()?["version"].as_u64();
    if let Some(version) = version.filter(|&it| it != u64::from(VERSION)) {
        let message = format!("this rigorrun reads version {VERSION}, not {version}; upgrade it");
        return Err(source.error(&top("version"), &message));
    }
    let book: RulesFile = source.single()?;
    book.check()
        .map_err(|it| source.error(&it.place, &it.message))?;
    Ok(book)
}

/// Of the file as it is now, for `require_version`.
pub fn version(project: &Project) -> Option<String> {
    Some(Source::read(&path(project)).ok()?.version())
}

/// Refuses a ruling on rules that have changed since they were shown.
pub fn require_version(project: &Project, seen: &str) -> Result<()> {
    Source::read(&path(project))?.require_version(seen)
}

/// The effect, and then policy from the least likely to be chance.
pub fn ranked(job: &Job) -> Vec<&Rule> {
    let mut rules = Vec::from_iter(&job.rules);
    rules.sort_by_key(|rule| (!rule.is_effect(), u32::MAX - rule.surprise));
    rules
}

/// The file is edited in place, so that the user's comments stay.
pub fn change<T>(project: &Project, edit: impl FnOnce(&mut RulesFile) -> Result<T>) -> Result<T> {
    let (path, lock) = (path(project), home::lock_file("projects")?);
    lock.lock()?;
    let mut book = read(project)?;
    let before = json!(book);
    let done = edit(&mut book)?;
    let mut text = yaml::document(HEADER, &book);
    if !path.exists() {
        schemas::write(&project.folder)?;
        text = FileKind::Rules.labelled(&text);
    } else {
        let source = Source::read(&path)?;
        let mut written: Value = source.single()?;
        text = match copy_statuses(&mut written, before, &json!(book)) {
            true => source.edited(&written)?.text,
            false => with_comments(&source.text, &text),
        };
    }
    fs::write(&path, text).with_context(|| format!("cannot write {}", shown(&path)))?;
    Ok(done)
}

/// False if more than statuses have changed.
fn copy_statuses(written: &mut Value, mut before: Value, after: &Value) -> bool {
    let count = |list: &Value| list.as_array().map_or(0, Vec::len);
    for job in 0..count(&after["jobs"]) {
        for rule in 0..count(&after["jobs"][job]["rules"]) {
            let at = format!("/jobs/{job}/rules/{rule}/status");
            for file in [&mut *written, &mut before] {
                if let Some((old, new)) = file.pointer_mut(&at).zip(after.pointer(&at)) {
                    old.clone_from(new);
                }
            }
        }
    }
    before == *after
}

/// A new text with the old one's comments, each above the job or rule to which it was nearest.
fn with_comments(old: &str, new: &str) -> String {
    let id = |line: &str| {
        Some(
            line.trim()
                .strip_prefix("- id:")?
                .split('#')
                .next()?
                .trim()
                .to_owned(),
        )
    };
    let (mut comments, mut waiting, mut owner) = (Vec::new(), Vec::new(), None);
    for line in old.lines() {
        let comment = comment_in(line).filter(|it| !new.contains(it));
        if line.trim().is_empty() || line.trim_start().starts_with('#') {
            waiting.extend(comment);
            continue;
        }
        owner = id(line).or(owner);
        comments.extend(
            waiting
                .drain(..)
                .chain(comment)
                .map(|it| (owner.clone(), it)),
        );
    }
    comments.extend(waiting.into_iter().map(|it| (None, it)));
    let ids: Vec<_> = new.lines().filter_map(id).collect();
    let mut lines = Vec::new();
    for line in new.lines() {
        let margin = &line[..line.len() - line.trim_start().len()];
        let belongs = |owner: &Option<String>| match owner {
            Some(owner) if ids.contains(owner) => id(line).as_ref() == Some(owner),
            _ => line.starts_with("version:"),
        };
        let own = comments.iter().filter(|(owner, _)| belongs(owner));
        lines.extend(own.map(|(_, comment)| format!("{margin}{comment}")));
        lines.push(line.into());
    }
    let ending = if old.contains("\r\n") { "\r\n" } else { "\n" };
    lines.join(ending) + ending
}

fn comment_in(line: &str) -> Option<&str> {
    let (mut quote, mut last) = (None, ' ');
    for (at, c) in line.char_indices() {
        match (quote, c) {
            (None, '#') if last.is_whitespace() => return Some(line[at..].trim_end()),
            (None, '"' | '\'') if !last.is_alphanumeric() => quote = Some(c),
            (Some(open), _) if c == open && last != '\\' => quote = None,
            _ => {}
        }
        last = c;
    }
    None
}

/// Either every id is known and decided, or nothing is.
pub fn decide(project: &Project, ids: &[String], status: Status) -> Result<RulesFile> {
    change(project, |book| {
        let known: Vec<String> = book.rules().map(|(_, rule)| rule.id.clone()).collect();
        match ids.iter().find(|id| !known.contains(id)) {
            _ if known.is_empty() => bail!(UNTAUGHT),
            Some(id) => bail!("there is no rule `{id}`; {}", suggest::instead(id, &known)),
            None => {}
        }
        let rules = book.jobs.iter_mut().flat_map(|job| &mut job.rules);
        rules
            .filter(|it| ids.contains(&it.id))
            .for_each(|it| it.status = status);
        Ok(book.clone())
    })
}

/// Takes out the cases and checks that name a rule which is not in force, and adds the rules that
/// are to the policy. Returns a sentence for each that was taken out.
pub fn enforce(project: &mut Project, suite: &mut Suite, chosen: &[String]) -> Result<Vec<String>> {
    let book = read(project)?;
    let mut skipped = Vec::new();
    let mut refused = None;
    suite.cases.retain_mut(|written| {
        let case = &mut written.case;
        if let Some(why) = lapsed(&book, &case.rules).or_else(|| outdated(&book, case)) {
            skipped.push(format!("Skipped {}: {why}.", case.id));
            if chosen.contains(&case.id) {
                refused = skipped.last().cloned();
            }
            return false;
        }
        case.checks.retain(|check| {
            let (why, name) = (
                lapsed(&book, &check.rules),
                check.name.as_ref().unwrap_or(&check.that),
            );
            skipped.extend(
                why.iter()
                    .map(|why| format!("Skipped the check `{name}` of {}: {why}.", case.id)),
            );
            why.is_none()
        });
        true
    });
    if let Some(why) = refused.or(skipped.first().cloned().filter(|_| suite.cases.is_empty())) {
        bail!("{why} Confirm its rules, or run `rigorrun generate` again");
    }
    let in_force = book.rules().filter(|(_, rule)| rule.is_in_force());
    let lines = in_force.map(|(job, rule)| match book.jobs.len() {
        1 => job.says(rule),
        _ => format!("For the job {}: {}", job.id, job.says(rule)),
    });
    let written = project.spec.policy.take().map(|it| it.trim().to_owned());
    project.spec.policy = Some(Vec::from_iter(written.into_iter().chain(lines)).join("\n"));
    Ok(skipped)
}

fn lapsed(book: &RulesFile, ids: &[String]) -> Option<String> {
    ids.iter()
        .find_map(|id| match book.rules().find(|(_, it)| it.id == *id) {
            Some((_, rule)) if rule.is_in_force() => None,
            Some((_, rule)) if rule.status == Status::Rejected => Some(format!("{id} is rejected")),
            Some(_) => Some(format!("{id} is undecided")),
            None => Some(format!("there is no rule {id}")),
        })
}

fn outdated(book: &RulesFile, case: &Case) -> Option<String> {
    let edition = job_of(book, case)
        .filter(|_| case.category.is_some())?
        .edition();
    let advice = match &edition {
        Some(edition) => format!("set `edition: \"{edition}\"`"),
        None => "remove its `edition`".into(),
    };
    (edition != case.edition).then(|| {
        format!("a rule was edited after it was written; generate it again or, if it is still right, {advice}")
    })
}

pub fn job_of<'a>(book: &'a RulesFile, case: &Case) -> Option<&'a Job> {
    book.rules()
        .find(|(_, rule)| case.rules.contains(&rule.id))
        .map(|(job, _)| job)
}
