//! The npm package and the wheel, made from the binary under test and installed offline.

use std::path::Path;
use std::sync::LazyLock;

use serde_json::Value;

use crate::support::*;

const VERSION: &str = env!("CARGO_PKG_VERSION");

const NOTICES_OF_THE_WHEEL: &str = "import importlib.metadata as m; \
    print(m.distribution('rigorrun').read_text('licenses/THIRD-PARTY-NOTICES'))";

static TARGET: LazyLock<String> =
    LazyLock::new(|| format!("{}-unknown-linux-gnu", std::env::consts::ARCH));

fn pack(sandbox: &Sandbox, args: &[&str]) -> Ran {
    let mut python = sandbox.program("python3");
    python.arg("-B").arg(repository().join("packaging/pack.py"));
    Ran::of(python.arg("--out=dist").args(args))
}

fn npm_install(sandbox: &Sandbox, args: &[&str]) {
    let mut npm = sandbox.program("npm");
    npm.args("install --offline --no-audit --no-fund --cache=cache --prefix=npm".split(' '));
    Ran::of(npm.args(args)).exits(0);
}

fn names_in(folder: &Path) -> Vec<String> {
    let entries = std::fs::read_dir(folder).unwrap();
    let names = entries.map(|it| it.unwrap().file_name().into_string().unwrap());
    Vec::from_iter(names.collect::<std::collections::BTreeSet<_>>())
}

#[test]
fn the_npm_package_and_the_wheel_run_outside_the_checkout() {
    let sandbox = Sandbox::new();
    // Symbols are most of a debug build, and slow to compress.
    let mut strip = sandbox.program("strip");
    Ran::of(strip.args(["-o", "built", env!("CARGO_BIN_EXE_rigorrun")])).exits(0);
    pack(&sandbox, &[&format!("{}=built", *TARGET)]).exits(0);
    std::fs::remove_file(sandbox.path("built")).unwrap();

    let tarball = format!("./dist/npm/rigorrun-{VERSION}.tgz");
    npm_install(&sandbox, &["--global", &tarball]);
    let wheel = format!("dist/wheels/{}", names_in(&sandbox.path("dist/wheels"))[0]);
    let python = |args: &str| Ran::of(sandbox.program("python3").args(args.split(' '))).exits(0);
    python("-m venv --without-pip venv");
    python(&format!("-m pip --python venv install --no-index {wheel}"));

    let of_the_wheel = Ran::of(
        sandbox
            .program(sandbox.path("venv/bin/python"))
            .args(["-c", NOTICES_OF_THE_WHEEL]),
    );
    let carriers = "npm/lib/node_modules/rigorrun/node_modules";
    let carrier = &names_in(&sandbox.path(carriers))[0];
    let of_npm = sandbox.read(&format!("{carriers}/{carrier}/THIRD-PARTY-NOTICES"));
    for notices in [of_the_wheel.exits(0).out, of_npm] {
        assert!(notices.contains("\ntokio v") && notices.contains("Tokio Contributors"));
        // From deep inside regex-syntax, whose manifest does not name it.
        assert!(notices.contains("UNICODE, INC. LICENSE AGREEMENT"));
        assert!(!notices.contains("proptest") && !notices.contains("rigorrun-judge"));
    }

    for installed in ["npm/bin/rigorrun", "venv/bin/rigorrun"] {
        let command = |args: &[&str]| {
            let mut command = sandbox.program(sandbox.path(installed));
            command.args(args);
            command
        };
        let tried = Ran::of(&mut command(&["helpdesk", "try"])).exits(0);
        tried.prints("6 of 6").prints("4 of 6");
        let example = Ran::of(&mut command(&["worst-case", "--example"]));
        example.exits(0).prints("rests on the model");
        Ran::of(&mut command(&["gate"])).refuses(&["no project"]);

        let port = spare_port();
        let twin = piped(&mut command(&["helpdesk", "twin", "--port", &port]));
        let is_up = || std::net::TcpStream::connect(format!("127.0.0.1:{port}")).is_ok();
        wait_until(is_up);
        signal(&twin, "TERM");
        Ran::from(twin).exits(130);
        assert!(!is_up());
    }
}

#[test]
fn a_named_release_has_a_package_for_each_platform_and_a_faithful_launcher() {
    let sandbox = Sandbox::new();
    sandbox.write("stand-in", "#!/bin/sh\neval \"$1\"\n");
    let own = format!("{}=stand-in", *TARGET);
    pack(&sandbox, &["--npm-name=unscoped", &own]).refuses(&["scope"]);
    pack(&sandbox, &["sparc=stand-in"]).refuses(&["x86_64-apple-darwin"]);
    let names = ["--npm-name=@example/tool", "--pypi-name=Example.Tool"];
    let others = [
        "aarch64-apple-darwin=stand-in",
        "x86_64-pc-windows-msvc=stand-in",
    ];
    pack(&sandbox, &[&names[..], &others, &[&own]].concat()).exits(0);
    let wheels = names_in(&sandbox.path("dist/wheels"));
    assert_eq!(
        wheels[0],
        format!("example_tool-{VERSION}-py3-none-macosx_11_0_arm64.whl")
    );
    assert_eq!(
        wheels[2],
        format!("example_tool-{VERSION}-py3-none-win_amd64.whl")
    );
    let carriers = names_in(&sandbox.path("dist/npm/platforms"));
    assert_eq!(carriers[2], format!("example-tool-win32-x64-{VERSION}.tgz"));

    let command = |script: &str| {
        let mut command = sandbox.program(sandbox.path("npm/node_modules/.bin/rigorrun"));
        command.arg(script);
        command
    };
    npm_install(
        &sandbox,
        &[&format!("./dist/npm/example-tool-{VERSION}.tgz")],
    );
    Ran::of(&mut command("true")).refuses(&["@example/tool-linux-", "--omit=optional"]);
    npm_install(
        &sandbox,
        &[&format!("./dist/npm/platforms/{}", carriers[1])],
    );
    for code in 0..=3 {
        let ran = Ran::of(&mut command(&format!("echo 'a  b'; exit {code}")));
        ran.exits(code).prints("a  b");
    }
    Ran::of(&mut command("kill -KILL $$")).exits(137);
    for name in ["INT", "TERM", "HUP"] {
        let script = format!("trap 'exit 7' {name}; touch {name}; while :; do sleep 0.1; done");
        let child = piped(&mut command(&script));
        wait_until(|| sandbox.path(name).exists());
        signal(&child, name);
        Ran::from(child).exits(7);
    }
}

#[test]
fn the_workflows_are_valid_and_publish_nothing_until_told() {
    let workflows = repository().join(".github/workflows");
    let sandbox = Sandbox::new();
    sandbox.write(".git/HEAD", "");
    for name in names_in(&workflows) {
        let text = std::fs::read(workflows.join(&name)).unwrap();
        sandbox.write(&format!(".github/workflows/{name}"), text);
    }
    Ran::of(&mut sandbox.program("actionlint")).exits(0);
    let release = sandbox.read(".github/workflows/release.yml");
    assert!(!release.contains("secrets."));
    let release: Value = serde_saphyr::from_str(&release).unwrap();
    let jobs = release["jobs"].as_object().unwrap().values();
    let publishers = Vec::from_iter(jobs.filter(|it| it["steps"].to_string().contains("publish")));
    assert_eq!(publishers.len(), 3);
    for job in publishers {
        assert!(text(&job["if"]).starts_with("vars."), "{job}");
        assert_eq!(job["permissions"]["id-token"], "write");
    }
}
