//! Holds the manual to the product, with the scripts in `tests/manual`.

use std::env;
use std::path::Path;
use std::process::Command;

use crate::support::{Ran, repository};

/// Runs the script with this build of the binary, and the Gitea of `scripts/test`, on the path.
fn check(script: &str) {
    let binaries = Path::new(env!("CARGO_BIN_EXE_rigorrun")).parent().unwrap();
    let gitea = repository().join("target/gitea/bin");
    let inherited = env::var("PATH").unwrap();
    let path = format!("{}:{}:{inherited}", binaries.display(), gitea.display());
    let script = repository().join("tests/manual").join(script);
    let mut python = Command::new("python3");
    Ran::of(python.arg("-B").arg(script).env("PATH", path)).exits(0);
}

#[test]
fn every_link_and_anchor_resolves() {
    check("links.py");
}

#[test]
fn every_command_names_a_real_subcommand_and_real_options() {
    check("commands.py");
}

#[test]
#[ignore = "takes minutes, on the tutorial's fixed ports"]
fn the_tutorial_runs_as_written() {
    check("tutorial.py");
}
