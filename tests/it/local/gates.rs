//! What stands between `report_done` and a branch.

use serde_json::json;

use super::{mend, quick_fix};
use crate::support::desk::Desk;
use crate::support::model::{Request, Script};
use crate::support::project::SHELL;
use crate::support::reply::{call, edit, report_blocked, report_done, run, say, verdict, write};
use crate::support::util::holds;

fn review(desk: &Desk) -> String {
    desk.model.requests().into_iter().rfind(Request::is_review).expect("there was no review").text()
}

#[tokio::test]
async fn a_claim_of_success_over_failing_tests_gets_no_branch_even_on_autopilot() {
    let desk = Desk::new([edit("add.sh", "a - b", "a * b"), report_done(), report_done()]).await;

    desk.run(&["--autopilot"]).await.says(3, &["they fail without it too"]);
    holds(&desk.results()[1], &["Not accepted", "add 2 3 gave 6"]);
    desk.answer("deny", &["--resume"]).await.says(1, &["origin policy"]);

    assert!(desk.branches().is_empty());
}

#[tokio::test]
async fn tests_run_on_the_commit_with_the_bases_command() {
    let script = [
        write(".gitignore", "patch.sh\n")
            .and(write("patch.sh", "add() { echo 5; }\n"))
            .and(edit("test.sh", ". ./add.sh", ". ./add.sh\n[ ! -f patch.sh ] || . ./patch.sh"))
            .and(write(".crew/config.toml", "test = \"true\"\n"))
            .and(run("sh test.sh")),
        report_done(),
        report_done(),
        report_blocked("Found out."),
    ];
    let desk = Desk::new(script).await;

    assert_eq!(desk.fix().await["status"], "blocked");

    holds(&desk.results()[0], &["ok 1 - adds"]);
    holds(&desk.results()[1], &["git ignores these new files", "patch.sh"]);
    holds(&desk.results()[2], &["Not accepted", "`sh test.sh` failed"]);
}

#[tokio::test]
async fn no_change_and_no_tests_are_no_pass() {
    let script = [report_done(), write("test.sh", "echo 1..0"), report_done(), report_blocked("No.")];
    let desk = Desk::new(script).await;

    assert_eq!(desk.fix().await["status"], "blocked");

    holds(&desk.results()[0], &["no file has changed"]);
    holds(&desk.results()[2], &["zero tests are no pass"]);
}

#[tokio::test]
async fn a_secret_is_sent_back_unprinted_and_is_in_no_published_history() {
    let secret = format!("ghp_{}", "aB3dE6gH9jK2mN5pQ8sT1vW4yZ7cF0iL3oR6");
    let script =
        [mend().and(write("env.sh", &format!("T={secret}\n"))), report_done(), run("rm env.sh"), report_done()];
    let desk = Desk::new(script).await;

    let output = desk.run(&["--autopilot"]).await;

    output.says(0, &["✗ Sent back by crew/security", "✓ secrets"]);
    holds(&desk.results()[1], &["`env.sh:1`: GitHub token"]);
    assert!(!output.stderr.contains(&secret) && !desk.results()[1].contains(&secret));
    assert!(!desk.project.git(&["log", "--all", "-p"]).contains(&secret));
}

#[tokio::test]
async fn the_installations_own_key_is_never_published_and_a_plain_word_is_no_key() {
    let key = "made-up-key-of-no-known-shape";
    let script = [
        write("form.html", "<input placeholder>")
            .and(write("guess.txt", key))
            .and(run("cp old.env new.env"))
            .and(mend()),
        report_done(),
        run("rm new.env"),
        report_done(),
    ];
    let mut desk = Desk::with(&[SHELL, &[("old.env", key)]].concat(), script).await;
    desk.bot.env("MODEL_KEY", key);
    desk.bot.env("OPENAI_API_KEY", "placeholder");

    assert_eq!(desk.fix().await["status"], "done");

    holds(&desk.model.requests()[1].text(), &["held one of this installation's own keys"]);
    holds(&desk.results()[1], &["`new.env:1`: key of this installation"]);
    assert_eq!(desk.project.file(&desk.branches()[0], "form.html"), "<input placeholder>");
    assert!(!desk.project.tree(&desk.branches()[0]).contains("guess.txt"));
}

#[tokio::test]
async fn work_that_could_not_be_saved_cannot_be_handed_in() {
    let too_large = run("head -c 60000000 /dev/urandom > out.bin");
    let script = [mend(), too_large.and(write("late.txt", "")), report_done(), run("rm out.bin"), report_done()];
    let desk = Desk::new(script).await;

    assert_eq!(desk.fix().await["status"], "done");

    holds(&desk.results()[2], &["have not been saved", "out.bin"]);
    holds(&desk.project.tree(&desk.branches()[0]), &["late.txt"]);
}

#[tokio::test]
async fn the_reviewer_starts_fresh_and_its_changes_are_dropped() {
    let script = Script::new([say("A private thought.").and(mend()), report_done()]).reviewer(|request| {
        if request.turn() == 0 { run("rm test.sh") } else { verdict("approved", "Nothing found.") }
    });
    let desk = Desk::new(script).await;

    desk.run(&[]).await.says(3, &["The reviewer wants to run"]);
    desk.answer("approve", &["--resume"]).await.says(3, &["approved. Nothing found."]);
    desk.answer("approve", &["--resume"]).await;

    holds(&review(&desk), &["+  echo $((a + b))"]);
    assert!(!review(&desk).contains("A private thought."));
    holds(&desk.project.tree(&desk.branches()[0]), &["test.sh"]);
}

#[tokio::test]
async fn a_correction_keeps_its_title_and_the_next_review_is_told_what_changed() {
    let titled = call("report_done", json!({ "title": "Make add() add", "summary": "It adds." }));
    let script = Script::new([mend(), titled, write("NEWS", "It adds."), report_done()]).reviewer(|request| {
        verdict(if request.text().contains("+++ b/NEWS") { "approved" } else { "changes_requested" }, "Mention it.")
    });
    let desk = Desk::new(script).await;

    desk.run(&["--autopilot"]).await.says(0, &["Done: Make add() add"]);

    holds(&review(&desk), &["Mention it.", "last handed it in: NEWS."]);
}

#[tokio::test]
async fn a_review_that_gives_no_verdict_has_not_passed() {
    let desk = Desk::new(Script::from(quick_fix()).reviewer(|_| say("Looks good to me!"))).await;

    let result = desk.fix().await;

    assert_eq!([&result["status"], &result["origin"]], ["failed", "model"]);
    assert!(desk.branches().is_empty());
}

#[tokio::test]
async fn what_a_reviewer_was_not_shown_of_301_files_is_named() {
    let many = "i=0; while [ $i -lt 300 ]; do seq 200 > f$i.txt; i=$((i + 1)); done";
    let desk = Desk::new([mend().and(run(many)), report_done()]).await;

    desk.run(&["--autopilot"]).await.says(0, &["301 files"]);

    let review = review(&desk);
    holds(&review, &["There was no room here"]);
    assert!((0..300).all(|number| review.contains(&format!("f{number}.txt"))));
}

#[tokio::test]
async fn a_setup_that_fails_stops_the_run_before_any_model_call() {
    let settings = "test = \"sh test.sh\"\nsetup = [\"echo no such package; exit 7\"]";
    let desk = Desk::with(&[SHELL, &[(".crew/config.toml", settings)]].concat(), quick_fix()).await;

    desk.run(&[]).await.says(1, &["origin code", "no such package"]);
    assert!(desk.model.requests().is_empty());
}
