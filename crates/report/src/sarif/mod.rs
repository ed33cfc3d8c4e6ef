//! SARIF 2.1.0, within what GitHub's code scanning takes.
//!
//! An alert's rule and fingerprint come from its case alone, never from what an attempt found. So it
//! stays one alert from run to run.

mod alerts;

use std::collections::{BTreeMap, BTreeSet};

use percent_encoding::{AsciiSet, NON_ALPHANUMERIC, utf8_percent_encode};
use rigorrun_judge::verdict::Verdict;
use rigorrun_record::{Run, Start};
use serde_json::{Value, json};
use sha2::{Digest, Sha256};

use self::alerts::{Alert, Rule};
use crate::json_line;
use crate::text::{clipped, visible};

/// GitHub's limits: it refuses more runs, and drops more results or tags.
const MAX_RUNS: usize = 20;
const MAX_RESULTS: usize = 5000;
const MAX_TAGS: usize = 10;
/// In characters. This keeps a full file under GitHub's 10 MB, which it measures compressed.
const MAX_MESSAGE: usize = 1000;

const NOT_IN_A_PATH: &AsciiSet = &NON_ALPHANUMERIC
    .remove(b'/')
    .remove(b'.')
    .remove(b'-')
    .remove(b'_');

pub fn sarif(runs: &[Run]) -> Result<String, String> {
    if runs.len() > MAX_RUNS {
        return Err(format!(
            "code scanning takes {MAX_RUNS} runs in a file; split the record"
        ));
    }
    let log = json!({
        "$schema": "https://json.schemastore.org/sarif-2.1.0.json",
        "version": "2.1.0",
        "runs": Vec::from_iter(runs.iter().map(of_run)),
    });
    Ok(json_line(&log) + "\n")
}

fn of_run(run: &Run) -> Value {
    let (summary, start) = (run.summary(), &run.start);
    let alerts = alerts::of(run, &summary, MAX_RESULTS);
    let mut rules: BTreeMap<&str, (&Rule, BTreeSet<&str>)> = BTreeMap::new();
    for alert in &alerts {
        let entry = rules.entry(&alert.rule.id);
        let (_, tags) = entry.or_insert_with(|| (&alert.rule, BTreeSet::new()));
        tags.extend(&alert.standards);
    }
    let why = summary.why.iter();
    let notifications = why.map(|why| json!({ "level": "warning", "message": message(why) }));
    json!({
        "tool": { "driver": {
            "name": "rigorrun",
            "version": start.version,
            "rules": Vec::from_iter(rules.values().map(|(it, tags)| rule(it, tags))),
        } },
        "automationDetails": { "id": category(start) },
        "invocations": [{
            "executionSuccessful": run.verdict() != Verdict::Undetermined,
            "toolExecutionNotifications": Vec::from_iter(notifications),
        }],
        "results": Vec::from_iter(alerts.iter().map(|it| result(it, start))),
        "properties": {
            "run": start.run,
            "verdict": run.verdict(),
            "commit": start.commit,
            "recordDigest": run.record_digest,
            "masked": run.is_masked(),
        },
    })
}

/// An upload closes the alerts of its category that it lacks. So runs of other cases have their own.
fn category(start: &Start) -> String {
    let kind = if start.is_worst_case() {
        "worst-case"
    } else {
        "gate"
    };
    let part = match &start.shard {
        Some(shard) => format!("shard-{}-of-{}/", shard.part.index, shard.part.of),
        None if start.subset => {
            let ids = BTreeSet::from_iter(start.cases.iter().map(|it| &it.id));
            format!("subset-{}/", short_digest(&json!(ids)))
        }
        None => String::new(),
    };
    format!("rigorrun/{}/{}/{kind}/{part}", start.project, start.agent)
}

fn short_digest(identity: &Value) -> String {
    hex::encode(&Sha256::digest(identity.to_string())[..8])
}

fn rule(rule: &Rule, standards: &BTreeSet<&str>) -> Value {
    let mut properties = json!({});
    if rule.is_security {
        let tags = ["security"].iter().chain(standards).take(MAX_TAGS);
        properties = json!({ "tags": Vec::from_iter(tags), "security-severity": "8.0" });
    }
    json!({
        "id": rule.id,
        "shortDescription": { "text": rule.title },
        "fullDescription": { "text": rule.description },
        "help": { "text": rule.help },
        "defaultConfiguration": { "level": rule.level },
        "properties": properties,
    })
}

fn result(alert: &Alert, start: &Start) -> Value {
    let usual_project_file = format!(".rigorrun/{}/project.yaml", start.project);
    let project_file = start.project_file.as_ref().unwrap_or(&usual_project_file);
    let (file, line) =
        (alert.case.and_then(|it| it.file.as_ref().zip(it.line))).unwrap_or((project_file, 1));
    let fingerprint = short_digest(&json!([start.project, alert.rule.id, alert.subject]));
    json!({
        "ruleId": alert.rule.id,
        "level": alert.rule.level,
        "message": message(&alert.text),
        "locations": [{ "physicalLocation": {
            "artifactLocation": { "uri": utf8_percent_encode(file, NOT_IN_A_PATH).to_string() },
            "region": { "startLine": line.max(1), "startColumn": 1, "endLine": line.max(1), "endColumn": 2 },
        } }],
        // The one fingerprint that GitHub reads.
        "partialFingerprints": { "primaryLocationLineHash": format!("{fingerprint}:1") },
        "properties": { "tags": alert.standards },
    })
}

/// In SARIF a brace starts a placeholder, and `[text](address)` is a link.
fn message(text: &str) -> Value {
    let text = visible(&clipped(text, MAX_MESSAGE)).replace("](", "] (");
    json!({ "text": text.replace('{', "{{").replace('}', "}}") })
}
