//! Builds `relay/main.rs`, which has to run in any image and so cannot be part of the main program.

use std::path::PathBuf;
use std::process::Command;
use std::{env, fs};

fn main() {
    println!("cargo::rerun-if-changed=relay");
    let variable = |name| env::var(name).expect("cargo sets it");
    let relay = PathBuf::from(variable("OUT_DIR")).join("relay");
    if variable("CARGO_CFG_TARGET_OS") != "linux"
        || !["x86_64", "aarch64"].contains(&&*variable("CARGO_CFG_TARGET_ARCH"))
    {
        return fs::write(relay, "").expect("the build folder is writable");
    }
    let mut rustc = Command::new(variable("RUSTC"));
    rustc.args(["relay/main.rs", "--edition=2024", "-Dwarnings", "--target", &variable("TARGET"), "-o"]).arg(relay);
    rustc.args(["-Copt-level=s", "-Cpanic=abort", "-Cstrip=symbols", "-Crelocation-model=static"]);
    rustc.arg("-Clink-args=-static -nostdlib");
    if variable("CARGO_CFG_TARGET_ENV") == "musl" {
        rustc.arg("-Clink-self-contained=no");
    }
    rustc.args(env::var("RUSTC_LINKER").map(|linker| format!("-Clinker={linker}")));
    assert!(rustc.status().expect("rustc can be started").success(), "relay/main.rs could not be built");
}
