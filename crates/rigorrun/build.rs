//! Links the code that a run uses into one place. Linux maps code in large pieces, so a few
//! megabytes that are strewn over the binary would load nearly all of it.

use std::env::var;
use std::error::Error;
use std::fs;
use std::process::Command;

fn main() -> Result<(), Box<dyn Error>> {
    println!("cargo::rerun-if-changed=run-code.ld");
    // Cargo keeps a path in there right when the checkout is moved.
    let copy = format!("{}/run-code.ld", var("OUT_DIR")?);
    fs::write(&copy, include_str!("run-code.ld"))?;
    let script = format!("-T{copy}");
    let is_wanted = var("PROFILE")? == "release" && var("CARGO_CFG_TARGET_OS")? == "linux";
    if is_wanted && links_with(&script)? {
        println!("cargo::rustc-link-arg-bins={script}");
    }
    Ok(())
}

/// Rust's own linkers take the script. One that the user has chosen, such as gold, may not.
fn links_with(argument: &str) -> Result<bool, Box<dyn Error>> {
    let (folder, flags) = (var("OUT_DIR")?, var("CARGO_ENCODED_RUSTFLAGS")?);
    let source = format!("{folder}/empty.rs");
    fs::write(&source, "fn main() {}")?;
    let mut rustc = Command::new(var("RUSTC")?);
    rustc
        .args([&source, "--out-dir", &folder, "--target", &var("TARGET")?])
        .args(flags.split_terminator('\x1f'))
        .args(var("RUSTC_LINKER").map(|it| format!("-Clinker={it}")))
        .arg(format!("-Clink-arg={argument}"));
    Ok(rustc.output()?.status.success())
}
