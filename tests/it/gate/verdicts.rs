//! The gate `tests`: verdicts rest on named tests, held against the base's.

use std::fs;

use tempfile::TempDir;

use super::{MENDED, branch_off};
use crate::support::desk::Desk;
use crate::support::project::Files;
use crate::support::reply::{edit, report_done, run, write};
use crate::support::util::holds;

/// Runs each file of `tests/` as a test, and prints TAP.
pub(super) const RUNNER: (&str, &str) = (
    "run.sh",
    "n=0 failed=0\n. ./add.sh\nfor t in tests/*.sh; do\n  n=$((n + 1))\n  case \" $SKIP \" in *\" $t \"*) continue;; esac\n  \
     if (. ./$t); then echo \"ok - $t\"; else echo \"not ok - $t\"; failed=1; fi\n  ran=$((ran + 1))\ndone\n\
     echo \"1..${ran:-0}\"\nexit $failed\n",
);
pub(super) const SETTINGS: (&str, &str) = (".crew/config.toml", "test = 'sh run.sh'\n");
pub(super) const ZERO: (&str, &str) = ("tests/zero.sh", "[ $(add 0 0) = 0 ]\n");
pub(super) const SUM: (&str, &str) = ("tests/sum.sh", "[ $(add 2 3) = 5 ]\n");
pub(super) const BUGGY: (&str, &str) = ("add.sh", "add() {\n  echo $(($1 - $2))\n}\n");
const RED: (&str, &str) = ("tests/red.sh", "false\n");

async fn check(base: Files<'_>, cases: &[(Files<'_>, &str, &[&str])]) {
    let desk = branch_off(base).await;
    for (change, verdict, findings) in cases {
        desk.start_again();
        let output = desk.propose(change).await;

        assert_eq!(output.verdict("tests"), *verdict, "{change:?}");
        assert_eq!(output.findings("tests"), *findings, "{change:?}");
        assert_eq!(output.code == Some(0), !verdict.starts_with(['f', 'e']), "{change:?}");
    }
}

#[tokio::test]
async fn a_tick_says_no_more_than_was_checked() {
    let skips = ("add.sh", "SKIP=tests/sum.sh\nadd() { echo 0; }\n");
    let neutered = ("run.sh", "echo 'ok - tests/sum.sh'; echo 'ok - tests/zero.sh'; echo 1..2\n");
    let cases: &[(Files, _, &[&str])] = &[
        (&[("tests/more.sh", "true\n")], "passed: tests_passed", &[]),
        (&[BUGGY], "failed: tests_failed", &[]),
        (&[("add.sh", "exit 0\n")], "failed: no_report", &[]),
        (&[skips], "failed: tests_missing", &[":0 missing"]),
        (&[BUGGY, neutered], "failed: bases_way_fails", &["run.sh:0 steers-tests"]),
        (&[("run.sh", &format!("# Prints TAP.\nset -f; set +f\n{}", RUNNER.1))], "passed: tests_passed", &[]),
    ];
    check(&[RUNNER, SETTINGS, MENDED, ZERO, SUM], cases).await;
}

#[tokio::test]
async fn a_reported_failure_counts_whatever_the_exit_code() {
    let piped = (".crew/config.toml", "test = 'sh run.sh 2>&1 | tee test.log'\n");
    check(&[RUNNER, piped, MENDED, SUM], &[(&[BUGGY], "failed: tests_failed", &[])]).await;
}

#[tokio::test]
async fn a_red_base_neither_blocks_a_good_change_nor_hides_a_new_failure() {
    let cases: &[(Files, _, &[&str])] = &[
        (&[("tests/more.sh", "true\n")], "warned: no_new_failures", &[":0 fails-on-the-base"]),
        (&[BUGGY], "failed: tests_failed", &[":0 fails-on-the-base"]),
    ];
    check(&[RUNNER, SETTINGS, MENDED, ZERO, SUM, RED], cases).await;
}

#[tokio::test]
async fn a_failure_that_the_base_no_longer_has_excuses_nothing() {
    let outside = TempDir::new().unwrap();
    let needs = format!("[ -f {}/installed ] && [ $(add 2 3) = 5 ]\n", outside.path().display());
    let desk = branch_off(&[RUNNER, SETTINGS, MENDED, ZERO, ("tests/sum.sh", &needs)]).await;
    assert_eq!(desk.propose(&[BUGGY]).await.verdict("tests"), "warned: no_new_failures");

    fs::write(outside.path().join("installed"), "").unwrap();

    assert_eq!(desk.gate(&["--json"]).await.verdict("tests"), "failed: tests_failed");
}

#[tokio::test]
async fn the_base_is_tested_once_for_all_changes_to_it() {
    let notes = TempDir::new().unwrap();
    let noting = format!("test = 'git log -1 --format=%H >> {}/ran; sh run.sh'\n", notes.path().display());
    let desk = branch_off(&[RUNNER, (".crew/config.toml", &noting), MENDED, SUM]).await;

    let commits = [desk.project.git(&["rev-parse", "trunk"]).trim().to_owned()];
    let changes = ["a", "b"].map(|name| (format!("tests/{name}.sh"), "true\n"));
    let mut expected = Vec::new();
    for (path, text) in &changes {
        expected.push(desk.project.commit(&[(path, text)]));
        desk.gate(&[]).await.says(0, &[]);
    }

    expected.insert(1, commits[0].clone());
    assert_eq!(fs::read_to_string(notes.path().join("ran")).unwrap().lines().collect::<Vec<_>>(), expected);
}

#[tokio::test]
async fn a_runner_that_names_no_tests_gives_weak_evidence() {
    let settings = (".crew/config.toml", "test = '. ./add.sh; for t in tests/*.sh; do . ./$t || exit; done'\n");
    let desk = branch_off(&[settings, BUGGY, ZERO, ("tests/true.sh", "true\n")]).await;

    let output = desk.propose(&[MENDED, SUM]).await;
    assert_eq!([output.verdict("tests"), output.verdict("proof")], ["passed: tests_passed", "warned: weak"]);
    output.says(0, &["Only the exit code says so", "`test_report`"]);

    fs::remove_file(desk.project.path().join(ZERO.0)).unwrap();
    let output = desk.propose(&[]).await;
    assert_eq!(output.verdict("tests"), "warned: tests_passed");
    assert_eq!(output.findings("tests"), ["tests/zero.sh:0 deleted"]);
}

#[tokio::test]
async fn a_runner_that_is_not_installed_is_nobodys_fault_and_costs_no_model_call() {
    let files = [(".crew/config.toml", "test = 'no-such-runner tests'\n"), BUGGY];
    let remedy = ["`no-such-runner` is not installed", "Install it on `PATH` or with `setup`"];

    let output = branch_off(&files).await.propose(&[MENDED]).await;
    assert_eq!(output.verdict("tests"), "error: no_runner");
    output.says(1, &remedy);

    let desk = Desk::with(&files, []).await;
    desk.run(&["--autopilot"]).await.says(1, &[&remedy[..], &["origin infra"]].concat());
    assert!(desk.model.requests().is_empty());
}

#[tokio::test]
async fn a_person_decides_on_a_change_that_passes_only_its_own_way_even_on_autopilot() {
    let own_way = edit("run.sh", "n=0 failed=0", "n=0 failed=0; export STRICT=1");
    let work = write(MENDED.0, MENDED.1).and(write(SUM.0, &format!("[ $STRICT ] && {}", SUM.1))).and(own_way);
    let desk = Desk::with(&[RUNNER, SETTINGS, BUGGY, ZERO], [work, report_done(), report_done()]).await;

    desk.run(&["--autopilot"]).await.says(3, &["with run.sh as on the base, they do not", "Only a person"]);
    holds(&desk.results()[1], &["Not accepted", "a person will decide"]);
    assert!(desk.branches().is_empty());

    desk.answer("approve", &["--resume"]).await.says(0, &["dev accepted that.", "1 test fails without the change"]);
}

#[tokio::test]
async fn a_new_file_that_git_ignores_is_named_to_developer_reviewer_and_card() {
    let work = write(MENDED.0, MENDED.1).and(write(SUM.0, SUM.1));
    let leave = run("mkdir lib dist && echo 'spell() { :; }' | tee lib/words.sh dist/all.sh");
    let files = [RUNNER, BUGGY, ZERO, (".gitignore", "lib/\ndist/\n")];
    let settings = (".crew/config.toml", "test = 'sh run.sh'\n");
    let desk = Desk::with(&[&files[..], &[settings]].concat(), [work.and(leave), report_done(), report_done()]).await;
    desk.run(&[]).await.says(3, &["wants to run"]);

    let card = desk.answer("approve", &["--resume"]).await;

    card.says(3, &["Ready to create", "lib/words.sh: Git ignores this new file"]);
    holds(&desk.results()[1], &["left out of your commit", "<files>\nlib/words.sh\n</files>"]);
    holds(&desk.model.requests().last().unwrap().text(), &["lib/words.sh: Git ignores this new file"]);
}

#[tokio::test]
#[ignore = "needs bubblewrap"]
async fn the_developer_starts_while_the_base_is_tested_and_hears_if_that_fails() {
    let slow = ("tests/slow.sh", "git diff --quiet HEAD && [ $(add 2 3) = 5 ] || { sleep 2; false; }\n");
    let script = [run("sleep 5"), write(MENDED.0, MENDED.1), report_done()];
    let desk = Desk::with(&[RUNNER, SETTINGS, BUGGY, ZERO, slow], script).await;

    desk.run(&["--autopilot", "--sandbox", "bubblewrap"]).await.says(0, &["passes now: `tests/slow.sh`"]);

    let requests = desk.model.requests();
    assert!(!requests[0].text().contains("already fail"));
    holds(&requests[2].text(), &["The tests already fail", "<failures>\ntests/slow.sh\n</failures>"]);
}

#[tokio::test]
async fn a_detected_command_that_does_not_run_the_changed_code_is_no_pass() {
    for (recipe, verdict) in
        [("echo All tests pass.", "warned: unnoticed"), ("sh -e tests/check.sh", "passed: tests_passed")]
    {
        let makefile = format!("test:\n\t{recipe}\n");
        let files = [("Makefile", &*makefile), ("tests/check.sh", ". ./add.sh\n"), ("add.sh", "add() { true; }\n")];
        let desk = super::branch_off(&files).await;
        assert_eq!(desk.propose(&[super::MENDED]).await.verdict("tests"), verdict, "{recipe}");
    }
}
