//! Reads a project's `rules.yaml`, and records decisions on its rules.

mod comments;
mod enforce;

use std::fs;
use std::path::PathBuf;

use anyhow::{Context, Result, bail, ensure};
use rigorrun_generate::job::VERSION;
pub use rigorrun_generate::job::{Job, Rule, RulesFile, Status};
use rigorrun_judge::suggest;
use serde_json::{Value, json};

use crate::digest::digest;
use crate::project::Project;
use crate::schemas::{self, FileKind};
use crate::spec::top;
use crate::yaml::{self, SourceFile, shown};
use crate::{generated, home};

pub use enforce::{enforce, job_of, why_skipped};

pub const UNTAUGHT: &str = "no job has been taught; run `rigorrun teach start`, do the job, and run `rigorrun teach finish`";

const HEADER: &str = "What `rigorrun teach` worked out. Only `observed` and `confirmed` rules can fail an agent.\n\
                      You can edit a rule's `status`, `statement` and `test`; then run `rigorrun generate`.";

fn path(project: &Project) -> PathBuf {
    project.folder.join("rules.yaml")
}

/// Empty where there is no file.
pub fn read(project: &Project) -> Result<RulesFile> {
    if !path(project).exists() {
        let mut rules_file = RulesFile::default();
        rules_file.version = VERSION;
        return Ok(rules_file);
    }
    let source = SourceFile::read(&path(project))?;
    let version = source.single::<Value>()?["version"].as_u64();
    if let Some(version) = version.filter(|&it| it != u64::from(VERSION)) {
        let message = format!("this rigorrun reads version {VERSION}, not {version}; upgrade it");
        return Err(source.error(&top("version"), &message));
    }
    let rules_file: RulesFile = source.single()?;
    rules_file
        .check()
        .map_err(|it| source.error(&it.place, &it.message))?;
    Ok(rules_file)
}

/// Of what a rule says and tests, for `decide_as_seen`.
pub fn version(rule: &Rule) -> String {
    let mut rule = rule.clone();
    rule.status = Status::Inferred;
    digest([json!(rule).to_string()])
}

/// Refuses a decision on a rule that has changed since it was shown.
pub fn decide_as_seen(project: &Project, id: &str, seen: &str, status: Status) -> Result<()> {
    change(project, |rules_file| {
        let mut rules = rules_file.jobs.iter_mut().flat_map(|job| &mut job.rules);
        let rule = rules.find(|it| it.id == id && version(it) == seen).context(
            "This rule has changed since this page showed it, so nothing was saved. Reload the page.",
        )?;
        rule.status = status;
        Ok(())
    })
}

/// Removes a job, its rules, and those of its generated cases that the user has not edited.
pub fn forget(project: &Project, id: &str) -> Result<()> {
    let (rule_ids, was_last) = change(project, |rules_file| {
        let rules = rules_file.rules().filter(|(job, _)| job.id == id);
        let rule_ids = Vec::from_iter(rules.map(|(_, rule)| rule.id.clone()));
        ensure!(
            rules_file.jobs.iter().any(|it| it.id == id),
            "there is no job `{id}`"
        );
        rules_file.jobs.retain(|it| it.id != id);
        Ok((rule_ids, rules_file.jobs.is_empty()))
    })?;
    let prefix = format!("{id}.");
    generated::remove(project, "generate", |case| {
        was_last
            || case.id.starts_with(&prefix)
            || case.rules.iter().any(|it| rule_ids.contains(it))
    })?;
    Ok(())
}

/// The effect rules, and then the policy rules with the strongest evidence first.
pub fn ranked(job: &Job) -> Vec<&Rule> {
    let mut rules = Vec::from_iter(&job.rules);
    rules.sort_by_key(|rule| (!rule.is_effect(), u32::MAX - rule.surprise));
    rules
}

/// The file is edited in place, so that the user's comments stay.
pub fn change<T>(project: &Project, edit: impl FnOnce(&mut RulesFile) -> Result<T>) -> Result<T> {
    let (path, lock) = (path(project), home::lock_file("projects")?);
    lock.lock()?;
    let mut rules_file = read(project)?;
    let before = json!(rules_file);
    let done = edit(&mut rules_file)?;
    let mut text = yaml::document(HEADER, &rules_file);
    if !path.exists() {
        schemas::write(&project.folder)?;
        text = FileKind::Rules.labelled(&text);
    } else {
        let source = SourceFile::read(&path)?;
        let mut written: Value = source.single()?;
        text = match copy_statuses(&mut written, before, &json!(rules_file)) {
            true => source.edited(&written)?.text,
            false => comments::with_comments(&source.text, &text),
        };
    }
    fs::write(&path, text).with_context(|| format!("cannot write {}", shown(&path)))?;
    Ok(done)
}

/// Copies the changed statuses into `written`. Returns false if anything else has changed too.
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

/// Sets the status of all these rules, or of none if an id is unknown.
pub fn decide(project: &Project, ids: &[String], status: Status) -> Result<RulesFile> {
    change(project, |rules_file| {
        let known: Vec<String> = rules_file
            .rules()
            .map(|(_, rule)| rule.id.clone())
            .collect();
        match ids.iter().find(|id| !known.contains(id)) {
            _ if known.is_empty() => bail!(UNTAUGHT),
            Some(id) => bail!("there is no rule `{id}`; {}", suggest::instead(id, &known)),
            None => {}
        }
        let rules = rules_file.jobs.iter_mut().flat_map(|job| &mut job.rules);
        rules
            .filter(|it| ids.contains(&it.id))
            .for_each(|it| it.status = status);
        Ok(rules_file.clone())
    })
}
