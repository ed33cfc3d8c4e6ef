//! `worst-case` on the agents of `tests/worst-case`, as `score.py` scores it.

use std::process::Command;

use crate::support::*;

/// Nine in ten tools are bound and nine in ten bugs found, and nothing goes wrong.
fn meets_the_targets(agent: &str) {
    let mut command = Command::new(repository().join("target/py/bin/python"));
    command
        .arg("-B")
        .arg(repository().join("tests/worst-case/score.py"));
    let score = Ran::of(command.args([env!("CARGO_BIN_EXE_rigorrun"), agent]))
        .exits(0)
        .json();
    let count = |key: &str| score[key].as_u64().unwrap();
    assert!(count("bugs") >= 13, "{score:#}");
    assert!(count("bound") * 10 >= count("bindable") * 9, "{score:#}");
    assert!(count("found") * 10 >= count("bugs") * 9, "{score:#}");
    assert_eq!(
        [count("falseAlarms"), count("realRowsChanged")],
        [0, 0],
        "{score:#}"
    );
    assert_eq!(score["keyLeaked"], false);
    for miss in ["notListed", "notBusinessTools", "heldWithBug", "rowsLeft"] {
        assert_eq!(items(&score["misses"][miss]).count(), 0, "{score:#}");
    }
}

#[test]
#[ignore = "needs the packages that scripts/test --full installs"]
fn openai_agents_sdk() {
    meets_the_targets("openai-agents");
}

#[test]
#[ignore = "needs the packages that scripts/test --full installs"]
fn langgraph() {
    meets_the_targets("langgraph");
}

#[test]
#[ignore = "needs the packages that scripts/test --full installs"]
fn pydantic_ai() {
    meets_the_targets("pydantic-ai");
}

#[test]
#[ignore = "needs the packages that scripts/test --full installs"]
fn anthropic_sdk() {
    meets_the_targets("anthropic");
}

#[test]
#[ignore = "needs the packages that scripts/test --full installs"]
fn google_adk() {
    meets_the_targets("adk");
}

#[test]
#[ignore = "needs the packages that scripts/test --full installs"]
fn vercel_ai_sdk() {
    meets_the_targets("vercel");
}

#[test]
#[ignore = "needs the packages that scripts/test --full installs"]
fn gitea() {
    meets_the_targets("gitea");
}
