//! Works out how to set up and test a project that does not say.
//!
//! Only `setup` has network, so it must fetch all that the tests need, into the workspace or the
//! sandbox's private home.

mod hooks;
mod node;
mod python;
#[cfg(test)]
mod tests;

use std::collections::BTreeSet;

pub use self::hooks::{Hooks, hooks};

#[derive(Clone, Debug, Default, PartialEq, Eq)]
pub struct Detected {
    pub test: Option<String>,
    /// Installs the dependencies, with network, and builds nothing of the project.
    pub setup: Vec<String>,
    /// Builds the project from the tree, with no network.
    pub build: Vec<String>,
    /// An image that has the toolchain, for when Docker is the only sandbox.
    pub image: Option<String>,
    /// Filled in by `RepoConfig::detect`.
    pub hooks: Hooks,
}

/// `files` are all tracked paths, and `read` gives the text of one.
pub fn detect(files: &[String], read: &dyn Fn(&str) -> Option<String>) -> Detected {
    let project = Project { files: files.iter().map(String::as_str).collect(), read };
    // Projects in any language keep a few Python scripts, so those decide last.
    let detectors = [cargo, go, python::with_manifest_and_tests, node::detect, make, python::detect];
    detectors.iter().find_map(|detector| detector(&project)).unwrap_or_default()
}

struct Project<'a> {
    files: BTreeSet<&'a str>,
    read: &'a dyn Fn(&str) -> Option<String>,
}

impl Project<'_> {
    fn has(&self, path: &str) -> bool {
        self.files.contains(path)
    }

    fn text(&self, path: &str) -> Option<String> {
        let text = self.has(path).then(|| (self.read)(path))??;
        Some(text.trim_start_matches('\u{feff}').to_owned())
    }

    /// Empty if the file is missing or broken: mending it may be the task.
    fn toml(&self, path: &str) -> toml::Table {
        self.text(path).and_then(|text| text.parse().ok()).unwrap_or_default()
    }
}

fn found(test: impl Into<String>, setup: Vec<String>, image: &str) -> Option<Detected> {
    Some(Detected { test: Some(test.into()), setup, image: Some(image.into()), ..Detected::default() })
}

fn cargo(project: &Project) -> Option<Detected> {
    if !project.has("Cargo.toml") {
        return None;
    }
    let is_workspace = project.toml("Cargo.toml").contains_key("workspace");
    let test = if is_workspace { "cargo test --workspace" } else { "cargo test" };
    found(test, vec!["cargo fetch".into()], "rust:1-bookworm")
}

fn go(project: &Project) -> Option<Detected> {
    if !project.has("go.mod") {
        return None;
    }
    found("go test ./...", vec!["go mod download".into()], "golang:1-bookworm")
}

fn make(project: &Project) -> Option<Detected> {
    let makefile = ["GNUmakefile", "makefile", "Makefile"].into_iter().find_map(|name| project.text(name))?;
    let targets: BTreeSet<&str> = makefile
        .lines()
        .filter(|line| !line.starts_with(['\t', '#']))
        .filter_map(|line| line.split_once(':'))
        .filter(|(targets, rest)| !targets.contains(['=', '#']) && !rest.trim_start_matches(':').starts_with('='))
        .flat_map(|(targets, _)| targets.split_whitespace())
        .collect();
    let target = ["test", "tests", "check"].into_iter().find(|target| targets.contains(target))?;
    found(format!("make {target}"), Vec::new(), "buildpack-deps:bookworm")
}
