//! Works out how to set up, build and test a project that does not say.
//!
//! Only `setup` has network, so it must fetch all that `build` and the tests need, into the workspace or the
//! sandbox's private home. The same commands run on every tree, so they name no dependency: the scripts of
//! `templates/sandbox/`, which every sandbox has in `~/.forgecrew/`, read the manifests.

mod hooks;
mod node;
mod python;
#[cfg(test)]
mod script_tests;
#[cfg(test)]
mod tests;

use std::collections::BTreeSet;

pub(crate) use self::hooks::{Hooks, hooks};

/// This many files of one kind are enough to tell a project's style.
const MAX_SAMPLED_FILES: usize = 200;

/// The commands and the image that a repository's files suggest.
#[derive(Clone, Debug, Default, PartialEq, Eq)]
pub struct Detected {
    pub test: Option<String>,
    /// The commands that install the dependencies. They have network access, and build nothing of the project.
    pub setup: Vec<String>,
    /// The commands that build the project from the tree, without network access.
    pub build: Vec<String>,
    /// An image that has the toolchain, for when Docker is the only sandbox.
    pub image: Option<String>,
    /// The formatter and the linter, which only `RepoConfig::detect` fills in.
    pub hooks: Hooks,
}

/// `files` are all tracked paths, and `read` gives the decoded text of one.
pub fn detect(files: &[String], read: &dyn Fn(&str) -> Option<String>) -> Detected {
    let repo = RepoFiles { files: files.iter().map(String::as_str).collect(), read };
    // Projects in any language keep a few Python scripts, so those decide last.
    let detectors = [cargo, go, python::with_manifest_and_tests, node::detect, make, python::detect];
    detectors.iter().find_map(|detector| detector(&repo)).unwrap_or_default()
}

/// The tracked files of a repository, and a way to read them.
struct RepoFiles<'a> {
    files: BTreeSet<&'a str>,
    read: &'a dyn Fn(&str) -> Option<String>,
}

impl RepoFiles<'_> {
    fn has(&self, path: &str) -> bool {
        self.files.contains(path)
    }

    fn has_any_starting(&self, start: &str) -> bool {
        self.files.range(start..).next().is_some_and(|path| path.starts_with(start))
    }

    fn text(&self, path: &str) -> Option<String> {
        if !self.has(path) {
            return None;
        }
        (self.read)(path)
    }

    /// The table is empty if the file is missing or broken. That is no error, since fixing the file may be the task.
    fn toml(&self, path: &str) -> toml::Table {
        self.text(path).and_then(|text| text.parse().ok()).unwrap_or_default()
    }
}

fn detected(test: impl Into<String>, setup: &[&str], build: &[&str], image: &str) -> Option<Detected> {
    let owned = |commands: &[&str]| commands.iter().map(ToString::to_string).collect();
    Some(Detected {
        test: Some(test.into()),
        setup: owned(setup),
        build: owned(build),
        image: Some(image.into()),
        hooks: Hooks::default(),
    })
}

fn cargo(repo: &RepoFiles) -> Option<Detected> {
    if !repo.has("Cargo.toml") {
        return None;
    }
    let workspace = if repo.toml("Cargo.toml").contains_key("workspace") { " --workspace" } else { "" };
    let locked = if repo.has("Cargo.lock") && ci_locks_cargo(repo) { " --locked" } else { "" };
    // Cargo would stop at the first program with a failure, and the tests of the others would seem to be missing.
    let test = format!("cargo test{workspace}{locked} --no-fail-fast");
    detected(test, &[&format!("cargo fetch{locked}")], &[], "rust:1-bookworm")
}

/// By default Cargo updates a lock file that is out of date, so that is a fault only where the project says so.
fn ci_locks_cargo(repo: &RepoFiles) -> bool {
    let is_ci = |path: &str| {
        path == ".gitlab-ci.yml" || [".github/workflows/", ".gitea/workflows/"].iter().any(|it| path.starts_with(it))
    };
    let is_locked = |line: &str| {
        let words: Vec<&str> = line.split_whitespace().take_while(|word| !word.starts_with('#')).collect();
        let has_any = |wanted: &[&str]| wanted.iter().any(|word| words.contains(word));
        // `cargo install --locked` is about a tool's lock file.
        has_any(&["cargo"]) && has_any(&["--locked", "--frozen"]) && !has_any(&["install", "binstall"])
    };
    let workflows = repo.files.iter().filter(|path| is_ci(path)).take(MAX_SAMPLED_FILES);
    workflows.filter_map(|path| repo.text(path)).any(|text| text.lines().any(is_locked))
}

fn go(repo: &RepoFiles) -> Option<Detected> {
    if !repo.has("go.mod") {
        return None;
    }
    detected("go test ./...", &["go mod download"], &[], "golang:1-bookworm")
}

fn make(repo: &RepoFiles) -> Option<Detected> {
    let makefile = ["GNUmakefile", "makefile", "Makefile"].into_iter().find_map(|name| repo.text(name))?;
    let targets: BTreeSet<&str> = makefile
        .lines()
        .filter(|line| !line.starts_with(['\t', '#']))
        .filter_map(|line| line.split_once(':'))
        .filter(|(targets, rest)| !targets.contains(['=', '#']) && !rest.trim_start_matches(':').starts_with('='))
        .flat_map(|(targets, _)| targets.split_whitespace())
        .collect();
    let target = ["test", "tests", "check"].into_iter().find(|target| targets.contains(target))?;
    detected(format!("make {target}"), &[], &[], "buildpack-deps:bookworm")
}
