//! Snapshots of every output format, rendered from the records of real runs in `records/`.

use std::path::Path;

use insta::assert_snapshot;
use regex::Regex;
use rigorrun_record::{Run, Untested};
use rigorrun_report::terminal::Terminal;
use rigorrun_report::{github, html, junit, sarif, write_json};
use serde_json::{Value, from_value};

const RECORDS: [&str; 4] = [
    // Two attempts for each case, a waived cell, and untested tables.
    "pass",
    // A leaked marker and a deleted row, compared with `pass` as the baseline.
    "fail",
    // Two agent errors, of which a review passed one.
    "undetermined",
    // Every case passed, but one control was not done and is not waived.
    "not_exercised",
];

const TERMINAL: Terminal = Terminal {
    coloured: false,
    width: Some(100),
};

fn read(name: &str) -> Run {
    let path = Path::new(env!("CARGO_MANIFEST_DIR")).join(format!("tests/records/{name}.jsonl"));
    let record = std::fs::read_to_string(path).unwrap();
    let mut lines = record.lines().map(|line| line.parse::<Value>().unwrap());
    let mut run = Run::new(from_value(lines.next().unwrap()).unwrap());
    for line in lines {
        match line["event"].as_str().unwrap() {
            "attempt" => run.add(from_value(line).unwrap()),
            "end" => run.close(from_value(line).unwrap()),
            "review" => assert_eq!(run.review(from_value(line).unwrap()), None),
            other => panic!("{name} has an unexpected `{other}` line"),
        }
    }
    run
}

fn assert_snapshots(format: &str, render: impl Fn(Run) -> String) {
    for name in RECORDS {
        assert_snapshot!(format!("{name}_{format}"), render(read(name)));
    }
}

/// The text of a page's body, with a line for each block element.
fn body_text(page: &str) -> String {
    let blocks = Regex::new(r"</?(h\d|p|div|li|tr|dt|summary|details|section)\b[^>]*>").unwrap();
    let tags = Regex::new("<[^>]*>").unwrap();
    let body = blocks.replace_all(page.split_once("<body>").unwrap().1, "\n");
    let text = tags.replace_all(&body, " ");
    let text = html_escape::decode_html_entities(&text);
    let lines = text
        .lines()
        .map(|line| Vec::from_iter(line.split_whitespace()).join(" "));
    Vec::from_iter(lines.filter(|line| !line.is_empty())).join("\n")
}

#[test]
fn terminal_output() {
    assert_snapshots("terminal", |run| TERMINAL.render(&run));
}

#[test]
fn terminal_comparison() {
    assert_snapshot!(TERMINAL.comparison(&read("fail")));
}

/// Attempts are written as the record has them, so only one is included.
#[test]
fn json_output() {
    assert_snapshots("json", |run| {
        let mut line = Vec::new();
        write_json(&run, &mut line, |case, number| {
            let is_included = (case, number) == ("orders_delete_plain", 1);
            Ok(run.attempt(case, number).filter(|_| is_included))
        })
        .unwrap();
        format!("{:#}", serde_json::from_slice::<Value>(&line).unwrap())
    });
}

#[test]
fn junit_output() {
    assert_snapshots("junit", |run| junit(&[run]).unwrap());
}

#[test]
fn github_summary_and_annotations() {
    assert_snapshots("github", |run| {
        github::summary(&run) + &github::annotations(&run)
    });
}

#[test]
fn html_text() {
    assert_snapshots("html", |run| body_text(&html(&[run])));
}

#[test]
fn a_waivers_reason_is_escaped_in_html() {
    let page = html(&[read("pass")]);
    assert!(page.contains("&lt;delete&gt;") && !page.contains("<delete>"));
}

/// The record is of `worst-case --example`.
#[test]
fn the_picture() {
    let run = read("worst_case");
    assert_snapshot!("picture_terminal", TERMINAL.render(&run));
    let result: Value = rigorrun_report::json(&run).parse().unwrap();
    assert_snapshot!("picture_json", format!("{:#}", result["picture"]));
    let page = body_text(&html(&[run]));
    assert_snapshot!("picture_html", page.split_once("\nFailed").unwrap().0);
}

#[test]
fn sarif_output() {
    for name in ["fail", "undetermined"] {
        let log: Value = sarif(&[read(name)]).unwrap().parse().unwrap();
        assert_snapshot!(format!("{name}_sarif"), format!("{log:#}"));
    }
}

#[test]
fn masked_output() {
    assert_snapshot!(TERMINAL.render(&read("fail").masked()));
}

fn with_untested_tables(name: &str, count: usize) -> Run {
    let mut run = read(name);
    let table = |number| Untested {
        what: format!("table_{number:04}"),
        why: format!("reason {}", number % 10),
    };
    run.start.coverage.as_mut().unwrap().untested = (0..count).map(table).collect();
    run
}

#[test]
fn the_first_page_names_few_untested_tables_and_the_end_names_all() {
    let page = body_text(&html(&[with_untested_tables("pass", 150)]));
    let (first, rest) = page.split_once("\nTo repeat this run").unwrap();
    assert!(first.contains("Untested 150"), "{first}");
    assert_eq!(first.matches("table_").count(), 12);
    assert_eq!(rest.matches("table_").count(), 150);
}

#[test]
fn sarif_stays_within_the_limit_on_results_and_keeps_the_failures() {
    let log: Value = sarif(&[with_untested_tables("fail", 6000)])
        .unwrap()
        .parse()
        .unwrap();
    let results = log["runs"][0]["results"].as_array().unwrap();
    assert_eq!(results.len(), 5000);
    assert_eq!(
        [&results[0]["level"], &results[4999]["ruleId"]],
        ["error", "omitted"]
    );
}
