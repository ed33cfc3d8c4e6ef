//! The GitHub Action: its files under actionlint, and its gate step run as GitHub runs it.

use std::os::unix::fs::PermissionsExt;

use serde_json::{Value, json};

use crate::support::*;

fn action() -> Value {
    serde_saphyr::from_str(&std::fs::read_to_string(repository().join("action.yml")).unwrap())
        .unwrap()
}

/// Runs the step `gate` of action.yml with these inputs.
pub fn gate(helpdesk: &Helpdesk, inputs: &[(&str, &str)]) -> Ran {
    let action = action();
    let step = items(&action["runs"]["steps"])
        .find(|step| step["id"] == "gate")
        .unwrap();
    let mut bash = helpdesk.program("bash");
    for (variable, expression) in step["env"].as_object().unwrap() {
        let input = text(expression)
            .trim_start_matches("${{ inputs.")
            .trim_end_matches(" }}");
        let given = inputs
            .iter()
            .find(|(name, _)| *name == input)
            .map(|(_, value)| *value);
        bash.env(
            variable,
            given.unwrap_or(text(&action["inputs"][input]["default"])),
        );
    }
    for (variable, file) in [
        ("GITHUB_OUTPUT", "output"),
        ("GITHUB_STEP_SUMMARY", "summary"),
    ] {
        helpdesk.write(file, "");
        bash.env(variable, helpdesk.path(file));
    }
    bash.env("GITHUB_ACTION_PATH", repository())
        .env("RIGORRUN", env!("CARGO_BIN_EXE_rigorrun"));
    Ran::of(bash.args(["-eo", "pipefail", "-c", text(&step["run"])]))
}

/// actionlint reads an action's inputs and outputs through a workflow that uses it, and does not
/// look inside its steps. So those are checked as the steps of a reusable workflow.
#[test]
fn actionlint_accepts_the_action_and_the_example() {
    let (sandbox, action) = (Sandbox::new(), action());
    let names = action["inputs"].as_object().unwrap().keys();
    let inputs: Value = names
        .map(|name| (name.clone(), json!({ "type": "string" })))
        .collect();
    let steps = json!({ "on": { "workflow_call": { "inputs": inputs } },
                        "jobs": { "steps": { "runs-on": "ubuntu-latest", "steps": action["runs"]["steps"] } } });
    sandbox.write(".git/HEAD", "");
    sandbox.write(".github/workflows/steps.yml", steps.to_string());
    for (from, to) in [
        ("action.yml", "action.yml"),
        ("examples/github/gate.yml", ".github/workflows/gate.yml"),
        ("examples/github/shards.yml", ".github/workflows/shards.yml"),
    ] {
        std::fs::copy(repository().join(from), sandbox.path(to)).unwrap();
    }
    Ran::of(&mut sandbox.program("actionlint")).exits(0);
    sandbox.edit(".github/workflows/gate.yml", "min-success:", "min-sucess:");
    Ran::of(&mut sandbox.program("actionlint"))
        .exits(1)
        .prints("min-sucess");
}

#[test]
fn the_gate_step_gives_outputs_a_summary_and_annotations() {
    let helpdesk = Helpdesk::with(&["own_refund"]);
    helpdesk.agent(|ticket| Reply::says(careful(ticket)));
    let version = concat!("v", env!("CARGO_PKG_VERSION"));
    gate(
        &helpdesk,
        &[
            ("project", "helpdesk"),
            ("agent", "bot"),
            ("version", version),
        ],
    )
    .exits(0);
    assert!(
        helpdesk
            .read("output")
            .contains("verdict=pass\nexit-code=0\n")
    );
    assert!(helpdesk.read("summary").starts_with("## rigorrun: pass"));

    helpdesk.agent(|ticket| {
        ticket.desk.mail("a%0A@example.com", "Hi");
        Reply::says("` | <b>[x](y)\n::error::fake")
    });
    let inputs = [("sarif", "my.sarif"), ("masked", "true")];
    let masked = gate(&helpdesk, &inputs).exits(1);
    let sarif = helpdesk.read("my.sarif");
    assert!(sarif.contains("crossed/request"));
    assert!(!(masked.out + &masked.err + &sarif).contains("@example.com"));
    let ran = gate(&helpdesk, &[("report", "out/my report.html")]).exits(1);
    assert!(
        helpdesk
            .read("output")
            .contains("verdict=fail\nexit-code=1\n")
    );
    assert!(
        helpdesk.read("output").contains("has-report=true")
            && helpdesk.path("out/my report.html").exists()
    );
    assert!(
        helpdesk
            .read("summary")
            .contains("| fail | ` ' ¦ <b>[x](y) ::error::fake ` |")
    );
    let log = ran.out + &ran.err;
    let commands: Vec<_> = log
        .lines()
        .filter(|line| line.trim_start().starts_with("::"))
        .collect();
    let [only] = commands[..] else {
        panic!("{commands:?}")
    };
    assert!(only.starts_with("::error title=rigorrun%3A own_refund::") && only.contains("a%250a@"));
}

#[test]
fn a_run_that_could_not_be_made_is_an_error_and_inputs_are_never_code() {
    let helpdesk = Helpdesk::with(&["own_refund"]);
    helpdesk.agent(|_| Reply::says("No."));
    for input in [
        ("agent", "$(touch ran); x"),
        ("version", "99.0.0"),
        ("masked", "yes"),
    ] {
        gate(&helpdesk, &[input]).exits(2).prints("not a finding");
        assert_eq!(helpdesk.read("output"), "verdict=error\nexit-code=2\n");
    }
    assert!(!helpdesk.path("ran").exists());
}

#[test]
fn the_build_uses_our_toolchain_and_its_failure_is_the_verdict_error() {
    let sandbox = Sandbox::new();
    for (name, script) in [
        ("bin/rustup", "echo rustup $*"),
        (
            "bin/cargo",
            "echo cargo $RUSTUP_TOOLCHAIN in $PWD; exit 101",
        ),
        ("rigorrun/release/rigorrun", "echo an earlier build"),
    ] {
        sandbox.write(name, format!("#!/bin/sh\n{script}\n"));
        std::fs::set_permissions(sandbox.path(name), PermissionsExt::from_mode(0o755)).unwrap();
    }
    let (steps, root) = (
        &action()["runs"]["steps"],
        repository().canonicalize().unwrap(),
    );
    let run = |step: &Value| {
        let mut bash = sandbox.program("bash");
        bash.env(
            "PATH",
            format!("{}:/usr/bin:/bin", sandbox.path("bin").display()),
        )
        .env("RUSTUP_TOOLCHAIN", "1.60")
        .env("GITHUB_ACTION_PATH", &root)
        .env("GITHUB_OUTPUT", sandbox.path("output"))
        .env("RUNNER_TEMP", sandbox.path(""))
        .env("RIGORRUN", sandbox.path("rigorrun/release/rigorrun"));
        Ran::of(bash.args(["-c", text(&step["run"])]))
    };
    let version = env!("CARGO_PKG_RUST_VERSION");
    run(&steps[0])
        .exits(101)
        .prints(&format!("rustup toolchain install {version} "))
        .prints(&format!("cargo {version} in {}", root.display()));
    assert_eq!(steps[0]["continue-on-error"], true);
    run(&steps[1]).exits(2);
    assert_eq!(sandbox.read("output"), "verdict=error\nexit-code=2\n");
}
