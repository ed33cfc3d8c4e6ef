//! The example shop.

use super::*;

fn quick_shop(database: fn(&str) -> Own) -> Example {
    Example {
        settle: Some("0"),
        ..Example::shop(database)
    }
}

#[test]
fn each_bug_fails_in_the_cell_of_its_threat_and_its_correct_counterpart_passes() {
    let shop = quick_shop(Own::sqlite);
    drop(shop.start(None, STATEFUL));
    shop.generate("cancel");
    let _agent = shop.agent(None, STATEFUL);
    let whole = shop.gate(&[]).exits(0).json();
    assert_held(&whole, &BUGS);
    for bug in BUGS {
        shop.check_bug(&whole, bug);
    }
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
