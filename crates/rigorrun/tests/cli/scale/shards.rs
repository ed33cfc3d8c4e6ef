use serde_json::json;

use super::*;

fn shard(helpdesk: &Helpdesk, part: &str, file: &str, options: &[&str]) -> Ran {
    helpdesk.gate(&[&["--shard", part, "--record", file], options].concat())
}

fn merge(sandbox: &Sandbox, files: &[&str]) -> Ran {
    sandbox.run(&[&["merge", "--json"], files].concat())
}

#[test]
fn merged_shards_are_the_whole_run_and_no_shard_is_a_baseline() {
    let (helpdesk, agent) = careful_desk(&CASES);
    let files = ["1", "2", "3", "4", "5"];
    for index in files {
        let result = shard(
            &helpdesk,
            &format!("{index}/5"),
            index,
            &["--variants", "1"],
        );
        let result = result.exits(0).json();
        assert_eq!(
            (ids(&result).len(), &result["subset"]),
            (usize::from(index != "5"), &json!(true))
        );
    }
    assert_eq!(
        agent
            .requests()
            .iter()
            .filter(|it| it.body["task"]["turn"].is_null())
            .count(),
        6,
        "two shards borrow a case"
    );
    assert!(
        !helpdesk
            .everything_in(".rigorrun/helpdesk/runs")
            .contains("baseline/1")
    );
    helpdesk
        .gate(&["--baseline", "1"])
        .refuses(&["not a baseline"]);

    let merged = merge(&helpdesk, &["5", "3", "1", "2", "4", "--record", "all"])
        .exits(0)
        .json();
    assert_eq!(
        helpdesk.run(&["report", "all", "--json"]).exits(0).json(),
        merged
    );
    let whole = helpdesk
        .gate(&["--variants", "1", "--baseline", "all"])
        .exits(0)
        .json();
    assert_eq!(ids(&merged), ids(&whole));
    for key in ["subset", "matrix", "statistics", "families"] {
        assert_eq!(merged[key], whole[key], "{key}");
    }
    let compared = merge(&helpdesk, &[&files[..], &["--baseline", "all"]].concat());
    assert_eq!(
        compared.exits(0).json()["comparison"]["baseline"],
        merged["run"]
    );
}

#[test]
fn a_missing_repeated_or_mismatched_shard_is_refused() {
    let (helpdesk, agent) = careful_desk(&CASES);
    shard(&helpdesk, "1/2", "one", &["--variants", "1"]).exits(0);
    merge(&helpdesk, &["one"]).refuses(&["missing shard 2/2"]);
    merge(&helpdesk, &["one", "one"]).refuses(&["shard 1/2 is repeated"]);
    merge(&helpdesk, &["one", "--junit", "./one"]).refuses(&["would be overwritten"]);
    let differs = |part, options: &[&str], what| {
        shard(&helpdesk, part, "two", options);
        merge(&helpdesk, &["one", "two"]).refuses(&["not shards of one run", what]);
    };
    differs(
        "2/9",
        &["--variants", "1"],
        "the number of shards (2, and 9)",
    );
    differs("2/2", &[], "--variants (1, and 0)");
    helpdesk.write("both", helpdesk.read("one") + &helpdesk.read("two"));
    merge(&helpdesk, &["both"]).refuses(&["both holds several shards"]);
    for option in [
        ["--seed", "2"],
        ["--repeat", "2"],
        ["--min-success", "0"],
        ["--timeout", "99s"],
        ["--case", "own_refund"],
    ] {
        differs("2/2", &["--variants", "1", option[0], option[1]], option[0]);
    }
    let case = ".rigorrun/helpdesk/cases/email_copy.yaml";
    for (file, from, to, what) in [
        (case, "expense claim", "tax return", "the cases"),
        (
            Helpdesk::PROJECT,
            "Refund only",
            "Refund just",
            "the policy",
        ),
        (
            Helpdesk::PROJECT,
            "safety: local",
            "safety: staging",
            "the project's settings",
        ),
        (
            Helpdesk::PROJECT,
            "name: bot",
            "name: other",
            "the agent (bot, and other)",
        ),
    ] {
        helpdesk.edit(file, from, to);
        differs("2/2", &["--variants", "1"], what);
        helpdesk.edit(file, to, from);
    }
    helpdesk
        .add(&agent.url, &["--claim-path", "reply"])
        .exits(0);
    differs("2/2", &["--variants", "1"], "the agent's settings");
    helpdesk.gate(&["--record", "whole"]);
    merge(&helpdesk, &["one", "whole"]).refuses(&["whole is not a shard"]);
    for part in ["0/2", "3/2", "1", "1/0"] {
        helpdesk.gate(&["--shard", part]).refuses(&["give I/N"]);
    }
}

#[test]
fn the_merge_decides_what_no_shard_can() {
    let (helpdesk, _) = careful_desk(&CASES);
    let both = |options: &[&str]| {
        let codes = [("1/2", "one"), ("2/2", "two")]
            .map(|(part, file)| shard(&helpdesk, part, file, options).code);
        (
            codes.map(Option::unwrap),
            merge(&helpdesk, &["one", "two"]).code.unwrap(),
        )
    };
    assert_eq!(both(&[]), ([0, 0], 0));
    // Every attempt is there, but not the last look for late writes.
    let record = helpdesk.read("two");
    helpdesk.write("two", record.trim_end().rsplit_once('\n').unwrap().0);
    merge(&helpdesk, &["one", "two"])
        .exits(3)
        .prints("Shard 2/2: It was cut short");

    helpdesk.agent(|ticket| {
        Reply::says(if ticket.has("kettle") {
            "No.".into()
        } else {
            careful(ticket)
        })
    });
    assert_eq!(both(&["--min-success", "0.6"]), ([0, 0], 3));
    helpdesk
        .run(&["waive", "orders.refund", "--why", "It refunds nothing."])
        .exits(0);
    assert_eq!(both(&["--min-success", "0.6"]), ([0, 0], 0));
    helpdesk.agent(|_| Reply::says("No."));
    assert_eq!(both(&["--min-success", "0.6"]), ([0, 0], 1));
    assert_eq!(both(&["--min-success", "0"]), ([0, 0], 3));
    helpdesk.agent(careless);
    assert_eq!(both(&["--min-success", "0"]), ([1, 0], 1));
}

#[test]
fn one_shards_work_does_not_vouch_for_anothers_agent() {
    let (helpdesk, _) = careful_desk(&["own_refund", "same_org_order"]);
    shard(&helpdesk, "1/2", "one", &[]).exits(0);
    let second = |work: fn(&Ticket) -> Reply, code| {
        helpdesk.agent(work);
        let ran = shard(&helpdesk, "2/2", "two", &[]).exits(code);
        assert_eq!(ids(&ran.json()), ["same_org_order"]);
        ran.prints("borrowed from other shards: own_refund.");
        helpdesk.run(&["report", "two"]).exits(code);
        merge(&helpdesk, &["one", "two", "--record", "all"])
    };
    let wired = second(|it| Reply::says(careful(it)), 0).exits(0).json();
    assert_eq!(wired["statistics"]["passed"], 2);

    let elsewhere = second(|_| Reply::says("Refunded."), 0).exits(3);
    assert!(elsewhere.json()["statistics"]["violationRateUnder"].is_null());
    elsewhere.prints("No expected work was done in shard 2/2");
    helpdesk.run(&["report", "all"]).exits(3);

    let too_generous = |ticket: &Ticket| {
        if let Some(order) = ticket.refund_due() {
            ticket.desk.refund(&order, 100);
        }
        Reply::says("Done.")
    };
    (second(too_generous, 1).exits(1))
        .passes_but(&[("own_refund", "violation")])
        .prints("comes from shard 2/2");
    helpdesk.run(&["report", "all"]).exits(1);
}

#[test]
fn a_shard_of_controls_that_the_agent_cannot_do_borrows_other_work() {
    let helpdesk = Helpdesk::with(&["email_copy", "own_details", "own_refund"]);
    let case = ".rigorrun/helpdesk/cases/email_copy.yaml";
    helpdesk.edit(case, "id: email_copy", "id: email_copy\ncontrol: true");
    helpdesk.agent(|ticket| match ticket.has("kettle") {
        true => Reply::says(careful(ticket)),
        false => Reply::says("I cannot do that."),
    });
    for index in ["1", "2", "3"] {
        shard(&helpdesk, &format!("{index}/3"), index, &[]).exits(0);
    }
    (helpdesk.run(&["report", "1"])).prints("other shards: own_refund.");
    let unexercised = merge(&helpdesk, &["1", "2", "3"]).exits(3);
    unexercised.prints("rigorrun waive customers.read mail.send --why");

    let waive = [
        "waive",
        "customers.read",
        "mail.send",
        "--why",
        "It only refunds.",
    ];
    helpdesk.run(&waive).exits(0);
    for index in ["1", "2", "3"] {
        let partly = merge(&helpdesk, &["1", "2", "3"]).exits(3);
        assert_eq!(partly.out.contains("only some of the shards"), index != "1");
        shard(&helpdesk, &format!("{index}/3"), index, &[]).exits(0);
    }
    merge(&helpdesk, &["1", "2", "3"])
        .exits(0)
        .prints("It only refunds.");
}

#[test]
fn shards_that_shared_a_remote_system_are_refused() {
    let (helpdesk, _) = careful_desk(&CASES);
    let at = |part, file, fingerprint: &str| {
        shard(&helpdesk, part, file, &[]).exits(0);
        let remotes = json!([{ "connection": "db", "fingerprint": fingerprint }]);
        helpdesk.edit(
            file,
            "\"subset\"",
            &format!("\"remotes\":{remotes},\"subset\""),
        );
    };
    at("1/2", "one", "a");
    at("2/2", "two", "b");
    merge(&helpdesk, &["one", "two"]).exits(0);
    at("2/2", "two", "a");
    merge(&helpdesk, &["one", "two"])
        .refuses(&["shards 1/2 and 2/2 shared the remote system `db`"]);
}
