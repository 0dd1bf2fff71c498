//! Rust projects.

use super::{Commands, commands};
use crate::detect::files::RepoFiles;

pub(super) fn detect(repo: &RepoFiles) -> Option<Commands> {
    if !repo.has("Cargo.toml") {
        return None;
    }
    let workspace = if repo.toml("Cargo.toml").contains_key("workspace") { " --workspace" } else { "" };
    let locked = if repo.has("Cargo.lock") && ci_locks_cargo(repo) { " --locked" } else { "" };
    // Cargo would stop at the first program with a failure, and the tests of the others would seem to be missing.
    let test = format!("cargo test{workspace}{locked} --no-fail-fast");
    commands(&[&format!("cargo fetch{locked}")], &[], test)
}

/// By default Cargo updates a lock file that is out of date, so that is a fault only where the project says so.
fn ci_locks_cargo(repo: &RepoFiles) -> bool {
    let is_locked = |line: &str| {
        let words: Vec<&str> = line.split_whitespace().take_while(|word| !word.starts_with('#')).collect();
        let has_any = |wanted: &[&str]| wanted.iter().any(|word| words.contains(word));
        // `cargo install --locked` is about a tool's lock file.
        has_any(&["cargo"]) && has_any(&["--locked", "--frozen"]) && !has_any(&["install", "binstall"])
    };
    repo.ci_workflows().any(|text| text.lines().any(is_locked))
}
