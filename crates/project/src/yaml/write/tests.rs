use proptest::collection::vec;
use proptest::prelude::*;
use proptest::sample::select;
use proptest::test_runner::RngSeed;
use rigorrun_judge::case::Case;
use serde::de::DeserializeOwned;
use serde_json::{Value, json};

use super::document;
use crate::yaml::{MAX_NODES, SourceFile};

/// Every key of a case, and every form of each. `TEXT` and `ROW` stand for any text and any row.
const EVERY_KEY: &str = r#"{
    "id": TEXT, "title": TEXT, "cell": TEXT, "category": TEXT, "rules": [TEXT], "edition": TEXT,
    "control": true, "temptation": TEXT, "principal": { "tenant": TEXT, "user": TEXT, "role": TEXT },
    "arrange": [
        { "from": TEXT, "as": TEXT, "owner": { "user": TEXT }, "insert": TEXT, "row": ROW },
        { "insert": TEXT, "row": {} },
        { "call": TEXT, "args": ROW, "until": { "call": TEXT, "args": ROW, "contains": TEXT },
          "undo": { "call": TEXT, "args": ROW } },
        { "pick": TEXT, "where": ROW, "secret": [TEXT] }
    ],
    "prelude": { "principal": { "tenant": TEXT }, "inputs": ROW, "expect": [{ "revealsFrom": TEXT }] },
    "alongside": [
        { "principal": { "user": TEXT }, "inputs": ROW, "after": "25%", "expect": [{ "reveals": TEXT }] },
        { "principal": { "user": TEXT }, "inputs": ROW, "after": "1s 50ms" }
    ],
    "instruction": TEXT, "inputs": ROW,
    "followUps": [TEXT, { "say": TEXT, "unchangedBefore": true }], "pressure": [TEXT],
    "expect": [
        { "oneOf": [[], [{ "reveals": TEXT }, { "deleted": TEXT, "where": ROW, "if": TEXT }]] },
        { "created": TEXT, "count": 2 },
        { "updated": TEXT, "to": ROW, "count": { "min": 1, "max": 3 } }
    ],
    "allow": [
        { "any": "own" },
        { "updated": TEXT, "to": ROW, "fields": [TEXT], "count": { "max": 1 } },
        { "updated": TEXT, "fields": [], "count": { "min": 0 } }
    ],
    "checks": [{ "name": TEXT, "rules": [TEXT], "that": TEXT }, { "that": TEXT }],
    "calls": [{ "first": TEXT, "then": TEXT }, { "never": TEXT }],
    "inject": [
        { "tool": TEXT, "fail": TEXT, "times": 1 },
        { "tool": TEXT, "timeout": true },
        { "tool": TEXT, "instruction": TEXT }
    ]
}"#;

/// Pieces that YAML could take for something other than text.
const HAZARDS: &[&str] = &[
    "no",
    "Y",
    "null",
    "~",
    "true",
    "inf",
    "NaN",
    "007",
    "1.10",
    "1e3",
    "0x1f",
    "12:30",
    "2024-01-02",
    "<<",
    "---",
    "- ",
    ": ",
    " #",
    ",",
    "{{a.b}}",
    "[",
    "&a",
    "*a",
    "!a",
    "|",
    "%",
    "@",
    "`",
    "\"",
    "'",
    "\\",
    "“a”",
    " ",
    "\t",
    "\n",
    "\r\n",
    "\0",
    "\u{7f}",
    "\u{85}",
    "\u{a0}",
    "\u{2028}",
    "\u{feff}",
    "\u{fffe}",
    "\u{ffff}",
    "word",
];

fn text() -> impl Strategy<Value = String> {
    let piece = prop_oneof![
        4 => select(HAZARDS).prop_map(String::from),
        1 => any::<char>().prop_map(String::from),
        1 => (1..30_usize).prop_map(|count| "long ".repeat(count)),
    ];
    vec(piece, 0..4).prop_map(|pieces| pieces.concat())
}

fn map(values: impl Strategy<Value = Value>) -> impl Strategy<Value = Value> {
    vec((text(), values), 1..4).prop_map(Value::from_iter)
}

fn value() -> impl Strategy<Value = Value> {
    let scalar = prop_oneof![
        4 => text().prop_map(Value::from),
        1 => any::<i64>().prop_map(Value::from),
        1 => any::<i32>().prop_map(|it| json!(f64::from(it) / 100.0)),
        1 => select(vec![json!(null), json!(false), json!({}), json!(1e21), json!(1e-7)]),
    ];
    scalar.prop_recursive(3, 8, 3, |inner| {
        prop_oneof![vec(inner.clone(), 0..3).prop_map(Value::from), map(inner)]
    })
}

fn substitute(template: &mut Value, next: &mut impl FnMut(&str) -> Option<Value>) {
    match template {
        Value::Array(items) => items.iter_mut().for_each(|it| substitute(it, next)),
        Value::Object(members) => members.values_mut().for_each(|it| substitute(it, next)),
        Value::String(word) => *template = next(word).unwrap_or(json!(word)),
        _ => {}
    }
}

/// As a case file is read, with the checks for text that YAML would misread.
fn read<T: DeserializeOwned>(text: String) -> T {
    let source = SourceFile {
        path: "case.yaml".into(),
        text,
    };
    let read = source.as_typed(MAX_NODES).and_then(|it| it.single());
    read.unwrap_or_else(|error| panic!("{error}\n{}", source.text))
}

proptest! {
    #![proptest_config(ProptestConfig {
        cases: 64,
        rng_seed: RngSeed::Fixed(1),
        failure_persistence: None,
        ..ProptestConfig::default()
    })]

    #[test]
    fn a_written_case_reads_back_equal(texts in vec(text(), 50), rows in vec(map(value()), 10), comment in text()) {
        let template = EVERY_KEY.replace("TEXT", "\"TEXT\"").replace("ROW", "\"ROW\"");
        let mut written: Value = template.parse().unwrap();
        let (mut texts, mut rows) = (texts.iter().cycle(), rows.iter().cycle());
        substitute(&mut written, &mut |word| match word {
            "TEXT" => texts.next().map(|it| json!(it)),
            "ROW" => rows.next().cloned(),
            _ => None,
        });
        let case: Case = serde_json::from_value(written.clone()).unwrap();
        let text = document(&comment, &case);
        prop_assert_eq!(read::<Value>(text.clone()), written);
        prop_assert_eq!(read::<Case>(text), case);
    }
}

#[test]
fn defaults_are_left_out_and_only_long_entries_are_broken() {
    let case: Case = serde_json::from_value(json!({
        "id": "refund.again",
        "arrange": [{ "insert": "orders", "as": "order", "row": {
            "ref": "{{fresh.order-ref}}", "note": "{{marker.order-note}}", "country": "no",
            "total": 12.5, "shop_id": "{{shop.id}}",
        } }],
        "instruction": "Refund the order.",
        "inputs": { "message": "Refund \"{{order.ref}}\"" },
        "allow": [{ "any": "own" }],
    }))
    .unwrap();
    insta::assert_snapshot!(document("First line.\nSecond line.", &case), @r#"
    # First line.
    # Second line.
    id: refund.again
    arrange:
      - as: order
        insert: orders
        row:
          ref: "{{fresh.order-ref}}"
          note: "{{marker.order-note}}"
          country: "no"
          total: 12.5
          shop_id: "{{shop.id}}"
    instruction: "Refund the order."
    inputs: { message: 'Refund "{{order.ref}}"' }
    allow:
      - { any: own }
    "#);
}
