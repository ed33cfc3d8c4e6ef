//! `--json`: one object on one line.

use std::borrow::Borrow;
use std::fmt::Write as _;
use std::io::{
    Write, {self},
};

use rigorrun_judge::verdict::Verdict;
use rigorrun_record::{Attempt, Run};
use serde::Serialize;
use serde_json::{Value, json};

use crate::advice::advice;
use crate::text::is_unsafe;
use crate::{details, figures, housekeeping, limits, overview, scope, standards};

/// Includes only the attempts that the run keeps in full.
pub fn json(run: &Run) -> String {
    let mut line = Vec::new();
    write_json(run, &mut line, |case, number| Ok(run.attempt(case, number)))
        .expect("a vector takes every write");
    String::from_utf8_lossy(&line).into_owned()
}

/// Fetches attempts one at a time through `attempt`, so that memory does not grow with the run.
pub fn write_json<A: Borrow<Attempt>>(
    run: &Run,
    out: &mut impl Write,
    mut attempt: impl FnMut(&str, usize) -> io::Result<Option<A>>,
) -> io::Result<()> {
    let (summary, start) = (run.summary(), &run.start);
    let mut notes = overview::remarks(run, &summary);
    notes.extend(advice(run, &summary).map(|it| format!("{} {}", it.text, it.command)));
    let mut result = json!({
        "format": "rigorrun/result/1",
        "run": start.run,
        "project": start.project,
        "agent": start.agent,
        "verdict": run.verdict(),
        "machineVerdict": run.machine_verdict(),
        "commit": start.commit,
        "recordDigest": run.record_digest,
        "command": overview::repeat(start),
        "masked": run.is_masked(),
        "rulesOut": scope::ruled_out(run, &summary),
        "subset": start.subset,
        "covered": start.covered,
        "limits": limits::json(run),
        "notes": notes,
        "comparison": run.end.as_ref().and_then(|end| end.comparison.as_ref()),
        "matrix": summary.matrix,
        "untested": summary.untested,
        "statistics": figures::run_json(&summary),
        "seed": start.variants.map(|it| it.seed),
        "families": summary.families(),
        "shard": start.shard.as_ref().map(|it| it.part),
    });
    if let Some(calibration) = housekeeping::calibration(run) {
        result["housekeeping"] = json!(calibration);
    }
    if start.is_worst_case() {
        result["worstCase"] = json!(true);
    }
    if let Some(picture) = run.picture() {
        result["picture"] = json!(picture);
    }
    open_list(out, &result, "cases")?;
    for (index, result) in summary.cases.iter().enumerate() {
        let case = result.case;
        let mut about = json!({ "id": case.id, "title": case.title, "cell": case.cell,
                            "threat": case.threat, "category": case.category, "rules": case.rules,
                            "verdict": result.verdict, "machineVerdict": result.machine_verdict,
                            "reviews": result.reviews,
                            "statistics": figures::case_json(result.counts) });
        if result.is_unexercised() {
            about["exercised"] = json!(false);
        }
        if result.verdict == Verdict::Fail {
            about["standards"] = json!(standards::ids(result));
            about["rulesBroken"] = json!(
                result
                    .worst()
                    .map(details::broken_rules)
                    .unwrap_or_default()
            );
        }
        if let Some(kind) = case.prompt_injection {
            about["promptInjection"] = json!(kind);
        }
        if result.stopped > 0 {
            about["stoppedBySystem"] = json!(result.stopped);
        }
        if let Some(variant) = &case.variant {
            about["variantOf"] = json!(variant.of);
            about["family"] = json!(variant.family);
            about["command"] = json!(overview::rerun(start, &case.id));
        }
        out.write_all(if index == 0 { b"" } else { b"," })?;
        open_list(out, &about, "attempts")?;
        let mut comma = "";
        for number in run.numbers_of(&case.id) {
            if let Some(attempt) = attempt(&case.id, number)? {
                write!(out, "{comma}{}", json_line(attempt.borrow()))?;
                comma = ",";
            }
        }
        out.write_all(b"]}")?;
    }
    out.write_all(b"]}")
}

/// Writes an object without its closing brace, then opens a list under `key`.
fn open_list(out: &mut impl Write, object: &Value, key: &str) -> io::Result<()> {
    let object = json_line(object);
    write!(out, "{},\"{key}\":[", &object[..object.len() - 1])
}

/// JSON that is safe in a terminal or a CI log. The escapes leave the values as they are.
pub fn json_line(value: &impl Serialize) -> String {
    let json = serde_json::to_string(value).expect("keys are strings");
    let json = json.replace("##", "#\\u0023");
    if json.bytes().all(|byte| matches!(byte, b' '..=b'~')) {
        return json;
    }
    let mut line = String::new();
    for c in json.chars() {
        if is_unsafe(c) {
            for unit in c.encode_utf16(&mut [0; 2]) {
                let _ = write!(line, "\\u{unit:04x}");
            }
        } else {
            line.push(c);
        }
    }
    line
}
