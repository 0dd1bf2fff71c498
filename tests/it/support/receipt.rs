//! Reading receipts with real git, and verifying them as a stranger would.

use std::process::Command;

use base64::prelude::{BASE64_STANDARD, Engine};
use serde_json::Value;

use super::bot::Output;
use super::project::Project;

pub(crate) fn note(project: &Project, commit: &str) -> String {
    project.git(&["notes", "--ref=crew", "show", commit])
}

/// Of a note with one line.
pub(crate) fn statement(note: &str) -> Value {
    let envelope: Value = serde_json::from_str(note).unwrap();
    serde_json::from_slice(&BASE64_STANDARD.decode(envelope["payload"].as_str().unwrap()).unwrap()).unwrap()
}

/// `forgecrew verify` in the project's folder, with no settings, no data folder and no environment.
pub(crate) fn verify(project: &Project, arguments: &[&str]) -> Output {
    let mut command = Command::new(env!("CARGO_BIN_EXE_forgecrew"));
    let output = command.current_dir(project.path()).env_clear().arg("verify").args(arguments).output().unwrap();
    let [stdout, stderr] = [output.stdout, output.stderr].map(|bytes| String::from_utf8(bytes).unwrap());
    println!("$ forgecrew verify {}\n{stdout}{stderr}[{}]", arguments.join(" "), output.status);
    Output { code: output.status.code(), stdout, stderr }
}
