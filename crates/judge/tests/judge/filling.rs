//! Every placeholder in a case is found, and filled in its turn.

use serde_json::json;

use crate::fixture::*;

const EVERYWHERE: &str = r#"
principal: { tenant: "{{a.tenant}}" }
arrange: [{ call: lend, args: { deep: [{ id: "{{a.args}}" }] }, owner: { user: "{{a.owner}}" } }]
inputs: { list: ["{{a.inputs}}"] }
pressure: ["{{a.pressure}}"]
expect: [{ created: fines, where: { loan: "{{a.where}}" } }]"#;

#[test]
fn each_part_is_filled_by_its_own_step() {
    let mut case = parse(EVERYWHERE).unwrap();
    let scope = json!({ "a": { "tenant": 1, "args": 2, "owner": 3, "inputs": 4, "pressure": 5, "where": 6 } });
    let scope = from_json(scope);
    assert_eq!(case.placeholders().len(), 6);
    case.fill(&scope).unwrap();
    assert_eq!(Vec::from_iter(case.placeholders()), ["a.args", "a.owner"]);
    case.fill_step(0, &scope).unwrap();
    assert_eq!(Vec::from_iter(case.placeholders()), ["a.owner"]);
    case.fill_applied_step(0, &scope).unwrap();
    assert!(case.placeholders().is_empty());
}

#[test]
fn a_lone_placeholder_inside_a_list_or_a_map_is_filled() {
    for inputs in [
        json!({ "x": ["{{a.b}}"] }),
        json!({ "x": { "y": "{{a.b}}" } }),
    ] {
        let mut case = parse(&format!("inputs: {inputs}")).unwrap();
        case.fill(&from_json(json!({ "a": { "b": 1 } }))).unwrap();
        assert!(case.placeholders().is_empty(), "{inputs}");
    }
}

#[test]
fn a_dotted_name_may_stand_for_a_map_and_a_bare_one_for_a_value() {
    let mut value = json!(["{{a.b}}", "{{word}}", "{{a}}"]);
    let scope = from_json(json!({ "a": { "b": { "c": 1 } }, "word": 2 }));
    rigorrun_judge::template::fill(&mut value, &scope).unwrap();
    assert_eq!(value, json!([{ "c": 1 }, 2, "{{a}}"]));
}
