//! `forgecrew gate`, on a checkout. Unless marked, these need nothing but git and a shell.

mod builds;
mod clones;
mod ecosystems;
mod proof;
mod real_fixes;
mod registry;
mod reports;
mod reviewers;
mod scanners;
mod secrets;
mod setups;
mod verdicts;

use std::fs;

use serde_json::Value;

use crate::support::bot::Output;
use crate::support::desk::Desk;
use crate::support::model::Script;
use crate::support::project::{Files, SHELL};

const MENDED: (&str, &str) = ("add.sh", "add() {\n  echo $(($1 + $2))\n}\n");

fn token() -> String {
    format!("ghp_{}", "aB3dE6gH9jK2mN5pQ8sT1vW4yZ7cF0iL3oR6")
}

/// The branch `work`, off a `trunk` with these files. No model is configured.
async fn branch_off(files: Files<'_>) -> Desk {
    let desk = Desk::with(files, []).await;
    fs::write(desk.bot.config_file(), "sandbox.kind = 'none'").unwrap();
    desk.project.git(&["switch", "--create", "work"]);
    desk
}

/// The same off the shell project, with tests that pass, and these further lines in `.crew/config.toml`.
async fn with_settings(lines: &str, files: Files<'_>) -> Desk {
    let settings = format!("test = 'sh test.sh'\n{lines}");
    branch_off(&[SHELL, &[MENDED, (".crew/config.toml", &settings)], files].concat()).await
}

/// The shell project with its bug, and a model.
async fn with_model(script: Script) -> Desk {
    let desk = Desk::new(script).await;
    desk.project.git(&["switch", "--create", "work"]);
    desk
}

impl Desk {
    async fn gate(&self, options: &[&str]) -> Output {
        self.bot.cli(&[&["gate", "--repo", self.repo(), "--base", "trunk"], options].concat()).await
    }

    /// Commits the files and runs the gates.
    async fn propose(&self, files: Files<'_>) -> Output {
        self.project.commit(files);
        self.gate(&["--json"]).await
    }

    fn start_again(&self) {
        self.project.git(&["reset", "--hard", "trunk"]);
    }
}

impl Output {
    fn evidence(&self, gate: &str) -> Value {
        let result = self.last_json();
        result["gates"].as_array().unwrap().iter().find(|it| it["gate"] == gate).expect(gate).clone()
    }

    /// Such as `failed: found`.
    fn verdict(&self, gate: &str) -> String {
        let evidence = self.evidence(gate);
        format!("{}: {}", evidence["outcome"].as_str().unwrap(), evidence["reason"].as_str().unwrap())
    }

    /// Each as `PATH:LINE RULE`, with 0 for no line.
    fn findings(&self, gate: &str) -> Vec<String> {
        let place = |it: &Value| {
            let [path, rule] = ["path", "rule"].map(|key| it[key].as_str().unwrap_or_default());
            format!("{path}:{} {rule}", it["line"].as_u64().unwrap_or(0)).trim().to_owned()
        };
        self.evidence(gate)["findings"].as_array().into_iter().flatten().map(place).collect()
    }
}
