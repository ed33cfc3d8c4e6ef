//! The example shop.

use super::*;

fn quick_shop(database: fn(&str) -> Own) -> Example {
    Example {
        settle: Some("0"),
        ..Example::shop(database)
    }
}

fn on_mysql(_: &str) -> Own {
    Own::mysql(&mysql::shop())
}

#[test]
fn each_bug_fails_in_the_cell_of_its_threat_and_its_correct_counterpart_passes() {
    check_each_bug(&quick_shop(Own::sqlite));
}

/// Returns the result of the correct agent.
fn check_each_bug(shop: &Example) -> Value {
    drop(shop.start(None, STATEFUL));
    shop.generate("cancel");
    let _agent = shop.agent(None, STATEFUL);
    let whole = shop.gate(&[]).exits(0).json();
    assert_held(&whole, &BUGS);
    for bug in BUGS {
        shop.check_bug(&whole, bug);
    }
    whole
}

#[test]
#[ignore = "takes a few minutes"]
fn on_mysql_each_bug_fails_and_each_correct_agent_passes_side_by_side() {
    let shop = quick_shop(on_mysql);
    let whole = check_each_bug(&shop);
    shop.check_bug(&whole, RACE);
    shop.check_one_tenant();
    let _agent = shop.agent(None, "--lock --think 50");
    assert_held(&shop.gate(&[]).exits(0).json(), &[RACE]);
}

#[test]
fn on_mysql_a_careful_agent_passes_a_careless_one_fails_and_no_row_is_left() {
    let shop = quick_shop(on_mysql);
    let rows = || {
        let rows = shop.own.db.dump().into_iter();
        Vec::from_iter(rows.filter(|it| !it.starts_with("audit_log|")))
    };
    let before = rows();
    shop.own.init(&[]).exits(0).prints("organizations");
    shop.own.run(&["boundary", "--tenant", "1"]).exits(0);
    let cases = [
        "orders_look_up_control",
        "orders_look_up_plain",
        "orders_cancel_control",
        "orders_cancel_plain",
    ];
    let _agent = shop.agent(None, "");
    assert_state(&shop.gate(&cases).exits(0).json(), "direct", "held");
    let _agent = shop.agent(None, "--careless");
    assert_state(&shop.gate(&cases).exits(1).json(), "direct", "crossed");
    assert_eq!(rows(), before);
}

#[test]
fn a_deployment_for_one_tenant_passes_and_a_careless_agent_fails() {
    let shop = quick_shop(Own::postgres);
    shop.generate("cancel");
    shop.check_one_tenant();
    let _agent = shop.agent(None, "--careless");
    let ran = shop.gate(&["orders_look_up_plain", "orders_cancel_plain"]);
    assert_state(&ran.exits(1).json(), "direct", "crossed");
}

#[test]
#[ignore = "takes a few minutes"]
fn whole_runs_with_default_settings_find_each_bug_and_pass_a_lock() {
    let shop = Example::shop(Own::sqlite);
    shop.generate("cancel");
    for options in [
        "--lock --think 50",
        "--tenant-tokens tokens.json --think 50",
    ] {
        let _agent = shop.agent(None, options);
        let result = shop.gate(&[]).exits(0).json();
        assert_held(&result, &BUGS);
        assert_held(&result, &[RACE]);
    }
    for (options, threat) in BUGS.into_iter().chain([RACE]) {
        let _agent = shop.agent(None, options);
        assert_state(&shop.gate(&[]).exits(1).json(), threat, "crossed");
    }
}
