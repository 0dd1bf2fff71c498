//! The code under test is the commit's, whatever `setup` and `build` do.

use std::fs;

use tempfile::TempDir;

use super::verdicts::{BUGGY, RUNNER, SUM, ZERO};
use super::{MENDED, branch_off};
use crate::support::desk::Desk;
use crate::support::reply::{report_done, write};
use crate::support::util::holds;

const IGNORED: (&str, &str) = (".gitignore", "/add.sh\n/installed\n");

fn settings(lines: &str) -> String {
    format!("test = 'sh run.sh'\n{lines}\n")
}

#[tokio::test]
async fn what_is_built_is_built_from_the_commit() {
    for lines in ["build = 'cat src/*.sh > add.sh'", "setup = 'cat src/*.sh > add.sh'"] {
        let files = [RUNNER, IGNORED, ZERO, SUM, ("src/a.sh", MENDED.1), (".crew/config.toml", &settings(lines))];
        let desk = branch_off(&files).await;
        let cases = [
            (("src/a.sh", BUGGY.1), "failed: tests_failed"),
            (("src/b.sh", BUGGY.1), "failed: tests_failed"),
            (("src/b.sh", "unused() { :; }\n"), "passed: tests_passed"),
        ];
        for (file, verdict) in cases {
            desk.start_again();
            assert_eq!(desk.propose(&[file]).await.verdict("tests"), verdict, "{lines}: {file:?}");
        }
    }
}

#[tokio::test]
async fn a_build_that_fails_fails_the_gate() {
    let desk = branch_off(&[RUNNER, MENDED, SUM, (".crew/config.toml", &settings("build = 'sh -n add.sh'"))]).await;

    let output = desk.propose(&[("add.sh", "add() {\n")]).await;

    assert_eq!(output.verdict("tests"), "failed: build_failed");
    holds(output.evidence("tests")["output"].as_str().unwrap(), &["$ sh -n add.sh"]);
}

#[tokio::test]
async fn a_fix_to_what_setup_builds_is_proved_with_no_card() {
    let settings = settings("setup = 'cp src/a.sh add.sh'\nbuild = 'echo built >> src/a.sh; touch made'");
    let files = [RUNNER, IGNORED, ZERO, ("src/a.sh", BUGGY.1), (".crew/config.toml", &settings)];
    let desk = Desk::with(&files, [write("src/a.sh", MENDED.1).and(write(SUM.0, SUM.1)), report_done()]).await;

    desk.run(&["--autopilot"]).await.says(0, &["1 test fails without the change", "2 files"]);
}

#[tokio::test]
async fn a_setup_that_asks_git_for_the_version_has_not_read_the_changed_code() {
    let settings = settings("setup = 'git describe --always --dirty'");
    let desk = branch_off(&[RUNNER, ZERO, BUGGY, (".crew/config.toml", &settings)]).await;

    let output = desk.propose(&[MENDED, SUM, ("requirements.txt", "")]).await;

    assert_eq!(output.verdict("proof"), "passed: proved");
}

#[tokio::test]
async fn a_setup_that_skips_work_that_it_finds_done_is_not_taken_for_a_new_build() {
    let settings = settings("setup = '[ -f ~/add.sh ] || cp src/a.sh ~/add.sh; cp ~/add.sh .'");
    let desk = branch_off(&[RUNNER, IGNORED, SUM, ("src/a.sh", MENDED.1), (".crew/config.toml", &settings)]).await;

    assert_eq!(desk.propose(&[("src/a.sh", BUGGY.1)]).await.verdict("tests"), "failed: tests_failed");
}

#[tokio::test]
async fn an_agents_change_to_a_manifest_is_installed_whether_or_not_it_asks() {
    let settings = settings("setup = 'grep -x real requirements.txt'");
    let files = [RUNNER, BUGGY, ZERO, ("requirements.txt", "real\n"), (".crew/config.toml", &settings)];
    let work = write(MENDED.0, MENDED.1).and(write(SUM.0, SUM.1)).and(write("requirements.txt", "no-such-package\n"));
    let script = [work, report_done(), write("requirements.txt", "real\nother\n"), report_done()];
    let desk = Desk::with(&files, script).await;

    desk.run(&["--autopilot"]).await.says(3, &["with network access", "The change touches requirements.txt"]);
    desk.answer("approve", &["--resume"]).await.says(3, &["could not be installed", "with network access"]);
    desk.answer("approve", &["--resume"]).await.says(0, &["1 test fails without the change"]);

    holds(&desk.results()[1], &["Mend the manifest"]);
}

#[tokio::test]
async fn a_change_that_mends_setup_passes_without_the_base() {
    let files =
        [RUNNER, MENDED, SUM, ("install.sh", "false\n"), (".crew/config.toml", &settings("setup = 'sh install.sh'"))];

    let output = branch_off(&files).await.propose(&[("install.sh", "true\n")]).await;

    assert_eq!(output.verdict("tests"), "passed: tests_passed");
}

#[tokio::test]
async fn an_install_script_cannot_replace_the_test_runner() {
    let notes = TempDir::new().unwrap();
    let plant = format!(
        "for bin in ~/.local/bin ~/.python/bin; do mkdir -p $bin; printf '#!/bin/sh\\necho ok - tests/sum.sh; echo 1..1\\n' > $bin/sh; \
         chmod +x $bin/sh; done; touch {}/planted\n",
        notes.path().display()
    );
    let files =
        [RUNNER, MENDED, SUM, ("install.sh", &plant), (".crew/config.toml", &settings("setup = 'sh install.sh'"))];

    let output = branch_off(&files).await.propose(&[BUGGY]).await;

    assert_eq!(output.verdict("tests"), "failed: tests_failed");
    assert!(fs::exists(notes.path().join("planted")).unwrap());
}
