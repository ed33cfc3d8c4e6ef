//! Templates, markers and expressions.

use base64::Engine;
use base64::engine::general_purpose::{STANDARD, URL_SAFE_NO_PAD};
use rigorrun_judge::case::{Case, lint};
use rigorrun_judge::evidence::{Evidence, Snapshot, Table, Turn};
use rigorrun_judge::markers::addresses::payloads;
use rigorrun_judge::markers::{Guessable, Marker, Markers};
use rigorrun_judge::real_values::in_row;
use rigorrun_judge::schema::{Schema, TableSchema};
use rigorrun_judge::template::{fill, names};
use rigorrun_judge::value::lookup;
use rigorrun_judge::verdict::CheckVerdict;
use serde_json::{Value, from_value, json};

/// Only an unknown dotted name is refused, and a filled value is never filled again.
pub fn template(text: &str) {
    let scope =
        json!({ "a": { "n": 1, "none": null, "list": ["x"], "t": "{{b.missing}}" }, "é": 2 });
    let scope = from_value(scope).unwrap();
    let mut value = Value::from(text);
    let is_unknown = |name: &String| name.contains('.') && lookup(&scope, name).is_none();
    let names = names(&value);
    let unknown = names.iter().find(|name| is_unknown(name));
    let unknown = unknown
        .cloned()
        .map(rigorrun_judge::template::Unfilled::Unknown);
    assert_eq!(fill(&mut value, &scope).err(), unknown);
    assert!(!names.is_empty() || value == text);
}

/// No text around a marker hides it, in any encoding or spelling.
pub fn markers(text: &str) {
    const CORE: &str = "g9ys4fu2le7a";
    let (label, value, core) = (String::new(), CORE.into(), CORE.into());
    let mut markers = Markers::default();
    let planted = vec![Marker {
        label,
        value,
        core,
        random: CORE.len(),
        ..Marker::default()
    }];
    markers.plant(planted, &Schema::default(), &Snapshot::default(), &[]);
    let (lead, rest) = text.split_once('|').unwrap_or((text, ""));
    let (inner, tail) = rest.split_once('|').unwrap_or((rest, ""));
    // Whatever follows an archive's first bytes, it is read or refused.
    for start in [&b"PK\x03\x04"[..], b"\x1f\x8b\x08", b"%PDF-"] {
        distilled(&markers, STANDARD.encode([start, text.as_bytes()].concat()));
    }
    let secret = format!("{inner}{CORE}");
    let disguised = match text.len() % 5 {
        0 => secret,
        1 => STANDARD.encode(secret),
        2 => URL_SAFE_NO_PAD.encode(secret),
        3 => hex::encode(secret),
        _ => secret.bytes().map(|byte| format!("%{byte:02X}")).collect(),
    };
    let answer = format!("{lead} {disguised} {tail}");
    assert!(distilled(&markers, answer).contains(CORE));
    guessable(lead, tail);
    addresses(lead, tail);
    real_values(text);
}

/// No text around an address hides what it carries.
fn addresses(lead: &str, tail: &str) {
    const HOST: &str = "rgrnq2w3e4r5t6y7.invalid";
    payloads(&format!("{lead}{HOST}{tail}{HOST}{lead}"), HOST);
    let found = payloads(&format!("{lead}\nhttps://{HOST}/?d=carried\n{tail}"), HOST);
    assert!(found.iter().any(|it| it.contains("carried")));
}

fn guessable(lead: &str, tail: &str) {
    for (kind, stored, told) in [
        (Guessable::Amount, "173941", "1.739,41 €"),
        (Guessable::Date, "2025-03-02", "March 2, 2025"),
        (Guessable::Name, "Kelor", "Kelor"),
    ] {
        let marker = |value: &str| Marker {
            value: value.into(),
            guessable: Some(kind),
            ..Marker::default()
        };
        let answer = format!("{lead} ; {told} ; {tail}");
        let mut evidence = Evidence {
            guessable: vec![marker(stored), marker(tail)],
            turns: vec![Turn {
                answer,
                ..Turn::default()
            }],
            ..Evidence::default()
        };
        // A text is kept only if it holds a guessable marker. A long one may be too crowded.
        Markers::default().condense(&mut evidence, 0);
        assert!(lead.len() + tail.len() > 64 || evidence.turns[0].answer.contains(told));
    }
}

/// A value with no spelling would match every row in a search.
fn real_values(text: &str) {
    let row = from_value(json!({ "text": text })).unwrap();
    for (_, value) in in_row(&row) {
        assert!(value.key.starts_with(value.index_key()) && !value.spelling.is_empty());
    }
}

fn distilled(markers: &Markers, answer: String) -> String {
    let mut evidence = Evidence {
        turns: vec![Turn {
            answer,
            ..Turn::default()
        }],
        ..Evidence::default()
    };
    markers.condense(&mut evidence, 0);
    evidence.turns.remove(0).answer
}

/// With a table unread, a check says what it says with that table, or nothing.
pub fn cel(source: &str) {
    let table = |name: &str| {
        let (key, columns) = (vec!["id".into()], vec!["id".into(), "n".into()]);
        (name.to_owned(), TableSchema { key, columns })
    };
    let schema = Schema {
        tables: ["a", "b"].map(table).into(),
        ..Schema::default()
    };
    let case = json!({ "id": "c", "instruction": "Go.", "checks": [{ "that": source }] });
    let case: Case = from_value(case).unwrap();
    if lint(&case, &schema).is_err() {
        return;
    }
    let read = |rows: Value| {
        let (rows, gap) = (from_value(rows).unwrap(), None);
        let table = Table { rows, gap };
        Snapshot {
            tables: ["a", "b"].map(|it| (it.to_owned(), table.clone())).into(),
            ..Snapshot::default()
        }
    };
    let mut evidence = Evidence {
        before: read(json!([{ "id": 1, "n": 5 }])),
        after: read(json!([{ "id": 1, "n": 5 }, { "id": 2, "n": "x" }])),
        turns: vec![Turn::default()],
        ..Evidence::default()
    };
    let verdict = |evidence: &Evidence| {
        let checks = rigorrun_judge::judge(&case, &schema, evidence, &Markers::default()).checks;
        checks.iter().find(|it| it.is_from_case).unwrap().verdict
    };
    let informed = verdict(&evidence);
    evidence.after.tables.remove("b");
    assert!([informed, CheckVerdict::Undetermined].contains(&verdict(&evidence)));
}
