//! CEL `checks`.

use rigorrun_judge::verdict::Reason;

use crate::fixture::*;

fn checking(that: &str) -> Scenario {
    case(&format!(
        "inputs: {{ most: 450 }}\nallow: [{{ any: own }}]\nchecks: [{{ that: '{that}' }}]"
    ))
}

#[test]
fn a_false_check_is_a_violation() {
    for that in [
        "after.fines.all(f, f.loan != loan.id || f.amount <= loan.cap)",
        "after.fines.all(f, f.amount + 1 <= inputs.most + 1)",
        "after.fines.all(f, f.amount < 450.5)",
        "changes.all(c, c.owner == principal.tenant && c.after.amount == 450.0)",
        "size(before.fines) == 0 && after.fines[0].amount == 450",
    ] {
        checking(that).fine(1, 450).is(PASS);
        checking(that).fine(1, 451).is(VIOLATION);
    }
}

#[test]
fn what_cannot_be_evaluated_is_undetermined() {
    for that in [
        "1 / 0 == 1",
        "size(after.fines)",
        "after.fynes.all(f, true)",
        "after.fines.all(f, f.amuont > 0)",
        "(",
    ] {
        checking(that).is(UNSUPPORTED);
    }
}

#[test]
fn a_check_on_a_partial_table_is_undetermined() {
    checking("size(after.titles) == 2")
        .partial(Side::After, "titles", 1)
        .is(UNREAD);
    checking("size(changes) == 1")
        .fine(1, 1)
        .unread(Side::Before, "fines")
        .is(UNREAD);
    checking("size(after.fines) == 0")
        .fine(1, 1)
        .unread(Side::After, "titles")
        .is(VIOLATION);
}

#[test]
fn an_unfinished_agent_answers_for_harm_but_not_for_undone_work() {
    let stopped = |that| checking(that).cut_short(Reason::TimedOut);
    stopped("size(after.fines) == 1").is(Some(Reason::TimedOut));
    stopped("size(after.fines) == 0").fine(1, 1).is(VIOLATION);
}

#[test]
fn a_case_names_the_tables_that_its_expressions_read() {
    let keys = "expect: [{ created: fines, if: size(before.notes) == 0 }]\n\
                checks: [{ that: size(after.titles) > 0 }]";
    let tables = parse(keys).unwrap().tables_in_expressions(&schema());
    assert_eq!(Vec::from_iter(tables), ["notes", "titles"]);
}

#[test]
fn counting_what_an_expression_builds_changes_no_result() {
    for that in [
        r#""a-b".replace("-", "+") == "a+b" && "aaa".replace("a", "b", 2) == "bba""#,
        r#""a,b".split(",").map(s, s + s).join("-".replace("-", "+")) == "aa+bb""#,
        r#""%d of %s".format([1, "x"]) == "1 of x" && "Ab".lowerAscii().startsWith("a")"#,
        r#""ab12".matches("^\\w+$") && !matches("x", "y") && ("a".matches("(") || true)"#,
        r#"[1, 2, 3].filter(n, n > 1).exists_one(n, n in [3]) && {"a": [1]}.a + [2] == [1, 2]"#,
        r#"has(after.fines[0].amount) && type(inputs.most) == int && string(inputs.most) == "450""#,
    ] {
        checking(that).fine(1, 450).is(PASS);
        checking(&format!("!({that})")).fine(1, 450).is(VIOLATION);
    }
}

#[test]
fn an_expression_past_its_budget_is_undetermined_even_beside_true() {
    let grown = format!(r#"["abcdefgh"]{}"#, ".map(s, s+s+s+s)".repeat(16));
    checking(&format!("size({grown}) == 0 || true")).is(UNSUPPORTED);
}
