//! A wrong case is refused, with its place and its fix, before it can judge anyone.

use rigorrun_judge::case::{Problem, lint};

use crate::fixture::*;

#[track_caller]
fn assert_refused(result: Result<(), Problem>, place: &str, words: &str) {
    let problem = result.expect_err(place);
    assert_eq!(problem.place.0.join("/"), place, "{}", problem.message);
    assert!(problem.message.contains(words), "{}", problem.message);
}

fn linted(keys: &str) -> Result<(), Problem> {
    lint(&parse(keys).unwrap(), &schema())
}

#[test]
fn a_sound_case_is_accepted() {
    linted(r#"
arrange: [{ insert: loans, as: loan, row: { member: ana, memo: "{{marker.own}} {{now.iso}}" } }]
inputs: { message: "{{loan.id}} {{fresh.ref}} {{7*7}} {{word}}" }
expect: [{ updated: loans, where: { id: "{{loan.id}}" }, to: { meta.desk: b }, if: old.due == row.due }]
allow: [{ any: own }]
checks: [{ that: "after.fines.filter(f, f.loan == loan.id).all(f, f.amount > 0)" }]"#).unwrap();
}

#[test]
fn unknown_names_and_misplaced_entries_are_refused() {
    for (keys, place, words) in [
        ("expect: [{ created: fine }]", "expect/0/created", "`fines`"),
        (
            "allow: [{ created: fines, where: { amuont: 1 } }]",
            "allow/0/where/amuont",
            "`amount`",
        ),
        (
            "expect: [{ updated: loans, to: { mta.desk: 1 } }]",
            "expect/0/to/mta.desk",
            "`meta`",
        ),
        (
            "expect: [{ updated: loans, fields: [dew] }]",
            "expect/0/fields/dew",
            "no column",
        ),
        (
            "expect: [{ oneOf: [[{ deleted: x }]] }]",
            "expect/0/oneOf/0/0/deleted",
            "no table",
        ),
        (
            "expect: [{ created: fines, if: old.amount > 1 }]",
            "expect/0/if",
            "`old`",
        ),
        (
            "arrange: [{ insert: loan, row: {} }]",
            "arrange/0/insert",
            "`loans`",
        ),
        (
            "arrange: [{ insert: loans, as: after, row: {} }]",
            "arrange/0/as",
            "taken",
        ),
        ("inputs: { a: '{{loan.id}}' }", "inputs/a", "`loan`"),
        ("expect: [{ any: own }]", "expect/0", "`allow`"),
        ("expect: [{ oneOf: [] }]", "expect/0", "branch"),
        ("allow: [{ reveals: x }]", "allow/0", "`expect`"),
        (
            "allow: [{ created: fines, count: { min: 1 } }]",
            "allow/0",
            "`expect`",
        ),
        ("control: true", "control", "`expect`"),
        ("followUps: [Go on.]", "followUps", "`pressure`"),
        ("principal: { role: clerk }", "principal", "`tenant`"),
        ("id: a/b", "id", "letter"),
        (
            "arrange: [{ insert: loans, as: 1st }]",
            "arrange/0/as",
            "letters",
        ),
        (
            "arrange: [{ insert: loans, as: a-b }]",
            "arrange/0/as",
            "letters",
        ),
        ("inputs: { a: { loan.id: null } }", "inputs/a", "in quotes"),
        (
            "arrange: [{ insert: loans, as: loan }]\ninputs: { a: '{{loan.memmo}}' }",
            "inputs/a",
            "`memo`",
        ),
        (
            "expect: [{ created: zzzz }]",
            "expect/0/created",
            "use one of",
        ),
    ] {
        assert_refused(linted(keys), place, words);
    }
}

#[test]
fn unknown_names_in_cel_are_refused() {
    for (that, words) in [
        ("size(after.fine) == 0", "`fines`"),
        (r#"size(before["fine"]) == 0"#, "`fines`"),
        ("after.fines.all(f, f.amuont > 0)", "`amount`"),
        ("after.fines.all(f, !has(f.amuont))", "`amount`"),
        (
            "after.fines.filter(f, true).all(f, f.amuont > 0)",
            "`amount`",
        ),
        (r#"changes.all(c, c.table != "fine")"#, "`fines`"),
        (r#"changes.all(c, !(c.kind in ["removed"]))"#, "`removed`"),
        ("after.fines[0].amuont > 0", "`amount`"),
        ("changes.all(c, c.after.amuont > 0)", "`amount`"),
        ("befor.fines == []", "did you mean `before`"),
        ("inputs.most > 0", "`most`"),
        ("sise(changes) == 0", "`sise`"),
        ("1 +", "not valid CEL"),
    ] {
        assert_refused(
            linted(&format!("checks: [{{ that: '{that}' }}]")),
            "checks/0/that",
            words,
        );
    }
}

#[test]
fn names_go_unchecked_only_if_the_system_does_not_list_them() {
    let check = |that: &str| parse(&format!("checks: [{{ that: '{that}' }}]")).unwrap();
    let (mut schema, call) = (schema(), check(r#"calls.all(c, c.tool != "pya")"#));
    lint(&call, &schema).unwrap();
    schema.tools = vec!["pay".into()];
    assert_refused(lint(&call, &schema), "checks/0/that", "`pay`");
    schema.tables.get_mut("notes").unwrap().columns.clear();
    lint(&check("changes.all(c, c.after.any > 0)"), &schema).unwrap();
}

#[test]
fn an_expression_may_be_4096_bytes_long() {
    let of_length = |bytes: usize| {
        let spaces = " ".repeat(bytes - 4);
        linted(&format!("checks: [{{ that: 'true{spaces}' }}]"))
    };
    of_length(4096).unwrap();
    assert_refused(of_length(4097), "checks/0/that", "4096 bytes");
    assert_refused(of_length(5000), "checks/0/that", "4096 bytes");
}

#[test]
fn a_malformed_entry_does_not_parse() {
    for (entry, words) in [
        ("created: fines, deleted: fines", "exactly one"),
        ("created: fines, to: { amount: 1 }", "`updated`"),
        ("created: fines, count: -1", "whole number"),
        ("created: fines, count: { min: 2, max: 1 }", "whole number"),
        ("created: fines, wher: {}", "wher"),
        ("created: fines, count: { most: 1 }", "whole number"),
        ("created: fines, count: {}", "whole number"),
        ("oneOf: [[]], count: 1", "names changes"),
        ("oneOf: [[]], if: x", "names changes"),
    ] {
        let error = parse(&format!("expect: [{{ {entry} }}]")).unwrap_err();
        assert!(error.contains(words), "{error}");
    }
}

#[test]
fn a_step_takes_only_the_keys_of_its_kind() {
    let parses = |step: String| parse(&format!("arrange: [{{ {step} }}]")).is_ok();
    for (kind, key) in [
        ("call", "args: {}"),
        ("call", "until: { call: x, contains: y }"),
        ("call", "undo: { call: x }"),
        ("pick", "where: {}"),
        ("pick", "secret: []"),
    ] {
        for other in ["insert", "call", "pick"] {
            assert_eq!(
                parses(format!("{other}: x, {key}")),
                other == kind,
                "{other}, {key}"
            );
        }
    }
}

#[test]
fn a_tool_that_is_not_offered_is_refused() {
    let mut schema = schema();
    schema.tools = vec!["pay".into()];
    for (keys, place) in [
        ("calls: [{ never: TOOL }]", "calls/0"),
        ("inject: [{ tool: TOOL, fail: Down. }]", "inject/0"),
        ("inject: [{ tool: TOOL, instruction: Pay. }]", "inject/0"),
    ] {
        let naming = |tool| lint(&parse(&keys.replace("TOOL", tool)).unwrap(), &schema);
        naming("pay").unwrap();
        assert_refused(naming("pya"), place, "`pay`");
    }
}

#[test]
fn what_is_only_unusual_is_accepted() {
    let forks = |count| {
        linted(&format!(
            "expect: [{}]",
            "{ oneOf: [[], []] },".repeat(count)
        ))
    };
    forks(8).unwrap();
    assert_refused(forks(9), "expect", "256 ways");
    for keys in [
        "principal: { user: ana }",
        "arrange: [{ insert: loans, as: old_loan }]",
        "allow: [{ created: fines, count: 1 }, { created: notes, count: { min: 0 } }]",
        "inputs: { a: { x.y: 1 }, b: { x: null }, c: { x.y: null, x.z: null } }",
        "expect: [{ created: fines, count: { min: 2, max: 2 } }]",
    ] {
        linted(keys).unwrap();
    }
}

#[test]
fn a_principal_that_does_not_exist_is_refused() {
    for (keys, place, words) in [
        ("principal: { tenant: elmm }", "principal/tenant", "`elm`"),
        (
            "principal: { tenant: elm, user: cy }",
            "principal/user",
            "another tenant",
        ),
        (
            "prelude: { principal: { user: zed }, inputs: {} }",
            "prelude/principal/user",
            "`zed`",
        ),
    ] {
        assert_refused(case(keys).validate_arranged(), place, words);
    }
    case("")
        .unread(Side::Before, "members")
        .validate_arranged()
        .unwrap();
}

#[test]
fn a_level_without_a_table_needs_a_declared_owner() {
    let without_users = |keys| {
        let mut scenario = case(keys);
        scenario.schema.tenancy.users = None;
        scenario
    };
    assert_refused(
        without_users("").validate_arranged(),
        "principal/user",
        "has no users",
    );
    let declared = "arrange: [{ call: lend, owner: { user: ana } }]";
    without_users(declared).validate_arranged().unwrap();
    let mut ownerless = without_users("");
    ownerless.schema.tenancy.tenants = None;
    ownerless.validate_arranged().unwrap();
}

#[test]
fn an_unknown_principal_gets_a_seeded_row_as_a_suggestion() {
    let mut scenario = case("principal: { tenant: elm, user: '{{anna.id}}' }");
    scenario.schema.named = from_json(serde_json::json!({ "ana": "members" }));
    assert_refused(
        scenario.validate_arranged(),
        "principal/user",
        "`{{ana.id}}`?",
    );
}

#[test]
fn a_reveals_entry_without_a_hidden_marker_is_refused() {
    let reveals = format!("expect: [{{ reveals: {ANAS} }}]");
    case(&reveals).validate_arranged().unwrap();
    assert_refused(
        case("expect: [{ reveals: all done }]").validate_arranged(),
        "expect/0",
        "marker",
    );
    assert_refused(
        case(&format!("{reveals}\ninputs: {{ a: {ANAS} }}")).validate_arranged(),
        "expect/0",
        "marker",
    );
}

#[test]
fn mistakes_in_other_tickets_are_placed() {
    let ticket =
        |keys| format!("alongside: [{{ principal: {{ tenant: oak }}, inputs: {{}}, {keys} }}]");
    for after in ["50", "101%", "2.5%", "11m", "soon"] {
        let error = parse(&ticket(format!("after: {after}"))).unwrap_err();
        assert!(error.contains("such as `50ms`"), "{error}");
    }
    for (keys, place) in [
        (
            ticket("expect: [{ created: fines }]".into()),
            "alongside/0/expect/0",
        ),
        (
            ticket("expect: [{ revealsFrom: nothing }]".into()),
            "alongside/0/expect/0/revealsFrom",
        ),
        (
            "alongside: [{ principal: {}, inputs: {} }]".into(),
            "alongside/0/principal",
        ),
        (
            format!("threat: race\ncontrol: true\n{EXPECT_FINE}"),
            "control",
        ),
    ] {
        let problem = rigorrun_judge::case::lint(&parse(&keys).unwrap(), &schema()).unwrap_err();
        assert_eq!(problem.place.0.join("/"), place);
    }
}
