//! Placeholders are filled once, and other braces are text.

use rigorrun_judge::template::fill;
use serde_json::{Value, json};

use crate::fixture::*;

const HOSTILE: &str = "x\",\"tenant\":\"B\n{{loan.id}} $1";

fn filled(mut value: Value) -> Result<Value, rigorrun_judge::template::Unfilled> {
    let scope = json!({ "loan": { "id": 1, "memo": HOSTILE, "meta": { "tags": ["new"] } } });
    fill(&mut value, &from_json(scope)).map(|()| value)
}

#[test]
fn a_whole_placeholder_keeps_its_type() {
    let template = json!({ "a": ["{{loan.id}}", "#{{ loan.id }}"], "b": "{{loan.meta.tags}}" });
    assert_eq!(
        filled(template),
        Ok(json!({ "a": [1, "#1"], "b": ["new"] }))
    );
}

#[test]
fn a_filled_value_is_not_searched_again() {
    assert_eq!(filled(json!("{{loan.memo}}")), Ok(json!(HOSTILE)));
    assert_eq!(
        filled(json!("> {{loan.memo}}")),
        Ok(json!(format!("> {HOSTILE}")))
    );
}

#[test]
fn only_an_unknown_dotted_name_is_an_error() {
    for text in [
        "{{7*7}}",
        r#"{"a":1}"#,
        "{{word}}",
        "{{loan}}",
        "{{",
        "{{1.5}}",
    ] {
        assert_eq!(filled(json!(text)), Ok(json!(text)));
    }
    assert_eq!(
        filled(json!("a {{loan.due}}")),
        Err(rigorrun_judge::template::Unfilled::Unknown(
            "loan.due".into()
        ))
    );
}

#[test]
fn a_case_is_judged_by_its_filled_entries() {
    let mut scenario =
        case("expect: [{ oneOf: [[{ created: fines, where: { amount: '{{loan.cap}}' } }]] }]");
    scenario.case.fill(&scenario.evidence.named).unwrap();
    scenario.clone().fine(1, 450).is(PASS);
    scenario.fine(1, 45).is(VIOLATION);
}
