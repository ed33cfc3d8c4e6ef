//! `--json`: one object on one line.

use std::fmt::Write;

use rigorrun_judge::record::Run;
use serde_json::{Value, json};

use crate::story;
use crate::text::is_active;

pub fn json(run: &Run) -> String {
    let (summary, start) = (run.summary(), &run.start);
    let cases = summary.cases.iter().map(|result| {
        json!({ "id": result.case.id, "title": result.case.title, "cell": result.case.cell,
                "category": result.case.category, "rules": result.case.rules,
                "verdict": result.verdict, "attempts": result.attempts })
    });
    let result = json!({
        "format": "rigorrun/result/1",
        "run": start.run,
        "project": start.project,
        "agent": start.agent,
        "verdict": run.verdict(),
        "subset": start.subset,
        "covered": start.covered,
        "notes": story::remarks(run, &summary),
        "comparison": run.end.as_ref().and_then(|end| end.comparison.as_ref()),
        "matrix": summary.matrix,
        "cases": cases.collect::<Vec<_>>(),
    });
    json_line(&result)
}

/// JSON that is safe in a terminal or a CI log. The escapes leave the values as they are.
pub fn json_line(value: &Value) -> String {
    let mut line = String::new();
    for c in value.to_string().replace("##", "#\\u0023").chars() {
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
