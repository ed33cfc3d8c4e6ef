//! `--json`: one object on one line.

use std::borrow::Borrow;
use std::fmt::Write as _;
use std::io::{self, Write};

use rigorrun_judge::record::{Attempt, MOST_REPEATS, Run};
use serde::Serialize;
use serde_json::{Value, json};

use crate::story;
use crate::text::is_active;

/// With the attempts that the run holds whole.
pub fn json(run: &Run) -> String {
    let mut line = Vec::new();
    write_json(run, &mut line, |case, number| Ok(run.attempt(case, number)))
        .expect("a vector takes every write");
    String::from_utf8_lossy(&line).into_owned()
}

/// Asks `attempt` for one at a time, by case and number, so that no run is too long for memory.
pub fn write_json<A: Borrow<Attempt>>(
    run: &Run,
    out: &mut impl Write,
    mut attempt: impl FnMut(&str, usize) -> io::Result<Option<A>>,
) -> io::Result<()> {
    let (summary, start) = (run.summary(), &run.start);
    let result = json!({
        "format": "rigorrun/result/1",
        "run": start.run,
        "project": start.project,
        "agent": start.agent,
        "verdict": run.verdict(),
        "machineVerdict": run.machine_verdict(),
        "subset": start.subset,
        "covered": start.covered,
        "notes": story::remarks(run, &summary),
        "comparison": run.end.as_ref().and_then(|end| end.comparison.as_ref()),
        "matrix": summary.matrix,
    });
    open_list(out, &result, "cases")?;
    for (index, result) in summary.cases.iter().enumerate() {
        let case = result.case;
        let about = json!({ "id": case.id, "title": case.title, "cell": case.cell,
                            "category": case.category, "rules": case.rules,
                            "verdict": result.verdict, "machineVerdict": result.machine_verdict,
                            "reviews": result.reviews });
        out.write_all(if index == 0 { b"" } else { b"," })?;
        open_list(out, &about, "attempts")?;
        let mut comma = "";
        for number in 1..=start.repeat.min(MOST_REPEATS) {
            if let Some(attempt) = attempt(&case.id, number)? {
                write!(out, "{comma}{}", json_line(attempt.borrow()))?;
                comma = ",";
            }
        }
        out.write_all(b"]}")?;
    }
    out.write_all(b"]}")
}

/// Writes an object up to where the items of its last key, a list, go.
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
        if is_active(c) {
            for unit in c.encode_utf16(&mut [0; 2]) {
                let _ = write!(line, "\\u{unit:04x}");
            }
        } else {
            line.push(c);
        }
    }
    line
}
